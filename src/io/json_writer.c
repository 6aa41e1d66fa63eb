#include "io/json_writer.h"

#include "base/memory.h"
#include "base/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static void write_escape(FILE *stream, uint32_t character)
{
    if (character == '"' || character == '\\') {
        fprintf(stream, "\\%c", (char)character);
    } else if (character == '\n') {
        fputs("\\n", stream);
    } else {
        fprintf(stream, "\\u%04" PRIx32, character);
    }
}

static void write_string(FILE *stream, const char *text)
{
    const char *const end = text + strlen(text);
    const char *unwritten = text;
    putc('"', stream);
    while (text < end) {
        const char *const start = text;
        const uint32_t character = text_decode(&text, end);
        if (character == '"' || character == '\\' ||
            text_safe_character(character, false) == TEXT_REPLACEMENT) {
            fwrite(unwritten, 1, (size_t)(start - unwritten), stream);
            write_escape(stream, character);
            unwritten = text;
        }
    }
    fwrite(unwritten, 1, (size_t)(end - unwritten), stream);
    putc('"', stream);
}

static void start_line(const struct json_writer *writer)
{
    fprintf(writer->stream, "\n%*s", 2 * writer->depth, "");
}

static void begin_value(struct json_writer *writer, const char *key)
{
    const bool own_line = writer->depth > 0 && writer->depth <= writer->line_depth;
    if (writer->needs_comma) {
        fputs(own_line ? "," : ", ", writer->stream);
    }
    if (own_line) {
        start_line(writer);
    }
    if (key != NULL) {
        write_string(writer->stream, key);
        fputs(": ", writer->stream);
    }
    writer->needs_comma = true;
}

static void begin_container(struct json_writer *writer, const char *key, char bracket)
{
    begin_value(writer, key);
    putc(bracket, writer->stream);
    writer->depth++;
    writer->needs_comma = false;
}

static void end_container(struct json_writer *writer, char bracket)
{
    writer->depth--;
    if (writer->needs_comma && writer->depth < writer->line_depth) {
        start_line(writer);
    }
    putc(bracket, writer->stream);
    writer->needs_comma = writer->depth > 0;
    if (writer->depth == 0 && writer->line_depth > 0) {
        putc('\n', writer->stream);
    }
}

void json_begin_object(struct json_writer *writer, const char *key)
{
    begin_container(writer, key, '{');
}

void json_end_object(struct json_writer *writer)
{
    end_container(writer, '}');
}

void json_begin_array(struct json_writer *writer, const char *key)
{
    begin_container(writer, key, '[');
}

void json_end_array(struct json_writer *writer)
{
    end_container(writer, ']');
}

void json_write_raw(struct json_writer *writer, const char *key, const char *json, size_t length)
{
    begin_value(writer, key);
    fwrite(json, 1, length, writer->stream);
}

void json_write_text(struct json_writer *writer, const char *key, const char *text)
{
    begin_value(writer, key);
    write_string(writer->stream, text);
}

void json_write_integer(struct json_writer *writer, const char *key, int64_t value)
{
    begin_value(writer, key);
    fprintf(writer->stream, "%" PRId64, value);
}

void json_write_real(struct json_writer *writer, const char *key, double value)
{
    begin_value(writer, key);
    if (isfinite(value)) {
        fprintf(writer->stream, "%.15g", value);
    } else {
        fputs("null", writer->stream);
    }
}

void json_write_flag(struct json_writer *writer, const char *key, bool value)
{
    begin_value(writer, key);
    fputs(value ? "true" : "false", writer->stream);
}

void json_write_null(struct json_writer *writer, const char *key)
{
    begin_value(writer, key);
    fputs("null", writer->stream);
}

void json_write_microseconds(struct json_writer *writer, const char *key, int64_t time_ns)
{
    const uint64_t size_ns = time_ns < 0 ? -(uint64_t)time_ns : (uint64_t)time_ns;
    begin_value(writer, key);
    fprintf(writer->stream, "%s%" PRIu64, time_ns < 0 ? "-" : "", size_ns / 1000);
    if (size_ns % 1000 != 0) {
        fprintf(writer->stream, ".%03" PRIu64, size_ns % 1000);
    }
}

struct json_writer *json_draft_begin(struct json_draft *draft)
{
    FILE *stream = draft->writer.stream;
    if (stream == NULL && (stream = open_memstream(&draft->bytes, &draft->length)) == NULL) {
        memory_exhausted();
    }
    rewind(stream);
    draft->writer = (struct json_writer){.stream = stream};
    json_begin_object(&draft->writer, NULL);
    return &draft->writer;
}

struct json json_draft_end(struct json_draft *draft)
{
    json_end_object(&draft->writer);
    if (fflush(draft->writer.stream) != 0 || ferror(draft->writer.stream)) {
        memory_exhausted();
    }
    return (struct json){draft->bytes, draft->length};
}

void json_draft_free(struct json_draft *draft)
{
    if (draft->writer.stream != NULL) {
        fclose(draft->writer.stream);
    }
    free(draft->bytes);
    *draft = (struct json_draft){0};
}

void json_write_copy(struct json_writer *writer, const char *key, struct json value)
{
    if (value.length > 0) {
        json_write_raw(writer, key, value.bytes, value.length);
    }
}
