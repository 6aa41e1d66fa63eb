#include "formats/logs/log_lines.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "base/text.h"
#include "formats/path_numbers.h"
#include "io/json_syntax.h"

#include <fnmatch.h>
#include <string.h>

#define READ_BYTES 65536

struct line_reader {
    log_line_taker *take;
    void *context;
    bool wanted;
    struct buffer plain; /* the current line without its colour codes */
    int64_t offset;      /* of the current line */
};

bool slice_skip_past(struct slice *text, const char *words)
{
    const char *found = memmem(text->at, slice_length(*text), words, strlen(words));
    if (found != NULL) {
        text->at = found + strlen(words);
    }
    return found != NULL;
}

static struct slice without_colours(struct slice line, struct buffer *plain)
{
    if (memchr(line.at, '\033', slice_length(line)) == NULL) {
        return line;
    }
    buffer_cut(plain, 0);
    for (const char *at = line.at; at < line.end;) {
        if (at[0] != '\033' || at + 1 == line.end || at[1] != '[') {
            buffer_add_char(plain, *at++);
            continue;
        }
        for (at += 2; at < line.end && (json_is_digit(*at) || *at == ';' || *at == ':');) {
            at++;
        }
        at += at < line.end;
    }
    return (struct slice){buffer_text(plain), buffer_text(plain) + plain->length};
}

static void read_line(struct line_reader *reader, struct slice raw)
{
    reader->wanted =
        reader->wanted &&
        reader->take(reader->context, without_colours(raw, &reader->plain), reader->offset);
    reader->offset += (int64_t)slice_length(raw) + 1;
}

/* Reads the whole lines of `text`, whose first `known` bytes end none, and returns their length. */
static size_t read_lines(struct line_reader *reader, struct slice text, size_t known)
{
    const char *start = text.at;
    const char *next = text.at + known;
    const char ending = memchr(next, '\n', (size_t)(text.end - next)) != NULL ? '\n' : '\r';
    while ((next = memchr(next, ending, (size_t)(text.end - next))) != NULL) {
        for (const char *back; (back = memchr(start, '\r', (size_t)(next - start))) != NULL;) {
            read_line(reader, (struct slice){start, back});
            start = back + 1;
        }
        read_line(reader, (struct slice){start, next});
        start = ++next;
    }
    return (size_t)(start - text.at);
}

bool log_lines_read(struct source *source, log_line_taker *take, void *context,
                    struct problems *problems, struct error *error)
{
    struct line_reader reader = {take, context, .wanted = true};
    VECTOR(char) held = {0};
    bool readable = true;
    for (size_t added = READ_BYTES; added == READ_BYTES && reader.wanted;) {
        VECTOR_RESERVE(&held, held.count + READ_BYTES);
        readable = source_read(source, held.at + held.count, READ_BYTES, &added, error);
        if (!readable) {
            break;
        }
        const struct slice text = {held.at, held.at + held.count + added};
        const size_t used = read_lines(&reader, text, held.count);
        held.count += added - used;
        if (used > 0) {
            memmove(held.at, held.at + used, held.count);
        }
        if (held.count > LOG_MOST_LINE_BYTES) {
            problems_add(problems, PROBLEM_OVER_LIMIT, source_name(source), reader.offset, 1,
                         "a line is over %s long, so what it says may be missed",
                         quantity_size(LOG_MOST_LINE_BYTES).text);
        }
        if (held.count > LOG_MOST_LINE_BYTES || added < READ_BYTES) {
            read_line(&reader, (struct slice){held.at, held.at + held.count});
            reader.offset--; /* no line end was read */
            held.count = 0;
        }
    }
    if (readable && reader.wanted && source_damage(source) != NULL) {
        problems_add(problems, PROBLEM_TRUNCATED_FILE, source_name(source), reader.offset, 1, "%s",
                     source_damage(source));
    }
    buffer_free(&reader.plain);
    VECTOR_FREE(&held);
    return readable;
}

static bool matches_any(const char *name, const char *const *patterns, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (fnmatch(patterns[i], name, 0) == 0) {
            return true;
        }
    }
    return false;
}

bool log_is_quoted(const struct file_head *head)
{
    static const char *const quoting[] = {"*.md", "*.rst", "*.html", "*.py", "*.ipynb", "*README"};
    return matches_any(path_base_name(head->path), quoting, COUNT_OF(quoting));
}

/* Also once it is rotated or compressed. PBS and Grid Engine write NAME.o123 and NAME.e123. */
static bool is_named_as_log(const struct file_head *head)
{
    static const char *const logs[] = {"*.log",   "*.log.*", "*.out",   "*.out.*", "*.err",
                                       "*.err.*", "*.txt",   "*stdout", "*stderr", "*.[oe][0-9]*"};
    return matches_any(path_base_name(head->path), logs, COUNT_OF(logs));
}

bool log_is_text(const struct file_head *head)
{
    return is_named_as_log(head) || memchr(head->bytes, 0, head->length) == NULL;
}

bool log_goes_on(const struct file_head *head, bool looks_so)
{
    return head->length >= SOURCE_PEEK_BYTES && log_is_text(head) &&
           (looks_so || is_named_as_log(head) || text_ends_with(head->path, "-"));
}
