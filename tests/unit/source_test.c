/* Byte sources, and records read again from them. */
#include "base/memory.h"
#include "formats/json_records.h"
#include "io/json.h"
#include "io/source.h"
#include "support/unit.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>

static void add_gzip(struct buffer *out, const char *bytes, size_t length, int level)
{
    z_stream stream = {.next_in = (const Bytef *)bytes, .avail_in = (uInt)length};
    assert_int_equal(deflateInit2(&stream, level, Z_DEFLATED, 31, 8, Z_DEFAULT_STRATEGY), Z_OK);
    size_t room = deflateBound(&stream, length) + 64;
    char *packed = memory_alloc(room, 1);
    stream.next_out = (Bytef *)packed;
    stream.avail_out = (uInt)room;
    assert_int_equal(deflate(&stream, Z_FINISH), Z_STREAM_END);
    buffer_add(out, packed, stream.total_out);
    deflateEnd(&stream);
    free(packed);
}

static void add_zeros(struct buffer *out, size_t count)
{
    for (; count > 0; count--) {
        buffer_add_char(out, '\0');
    }
}

static struct buffer numbered_lines(int count)
{
    struct buffer text = {0};
    for (int i = 0; i < count; i++) {
        buffer_format(&text, "{\"ph\":\"i\",\"cat\":\"c\",\"args\":{\"n\":%d}}\n", i);
    }
    return text;
}

/* Reads in uneven pieces and closes. Returns whether there was damage. */
static bool read_all(struct source *source, struct buffer *out)
{
    assert_non_null(source);
    struct error error;
    const char *peeked = NULL;
    size_t length = 0;
    assert_true(source_peek(source, &peeked, &length, &error));
    assert_true(length <= SOURCE_PEEK_BYTES && peeked[length] == '\0');
    struct buffer first = {0};
    buffer_add(&first, peeked, length);
    uint64_t seed = 1;
    char piece[30000];
    size_t wanted = 0;
    do {
        wanted = 1 + (size_t)unit_random_below(&seed, sizeof piece);
        assert_true(source_read(source, piece, wanted, &length, &error));
        buffer_add(out, piece, length);
    } while (length == wanted);
    assert_memory_equal(buffer_text(out), buffer_text(&first), first.length);
    bool damaged = source_damage(source) != NULL;
    source_close(source);
    buffer_free(&first);
    return damaged;
}

static void assert_gives(const struct buffer *stored, const struct buffer *text, bool damaged)
{
    struct error error;
    struct buffer found = {0};
    struct source *source = source_open_memory("m", stored->bytes, stored->length, &error);
    assert_int_equal(read_all(source, &found), damaged);
    assert_int_equal(found.length, text->length);
    assert_memory_equal(buffer_text(&found), buffer_text(text), text->length);
    buffer_free(&found);
}

TEST(gzip_may_have_many_members_and_padding)
{
    struct buffer text = numbered_lines(9000);
    add_zeros(&text, 200000); /* stored, these look like padding until more follows */
    buffer_add_text(&text, "end");
    assert_gives(&text, &text, false);
    struct buffer stored = {0};
    add_gzip(&stored, text.bytes, 1000, 9);
    add_zeros(&stored, 512);
    add_gzip(&stored, text.bytes + 1000, text.length - 1000, 0);
    assert_gives(&stored, &text, false);
    add_gzip(&stored, "", 0, 6);
    assert_gives(&stored, &text, false);
    add_zeros(&stored, 100000);
    assert_gives(&stored, &text, false);
    buffer_add_text(&stored, "junk");
    assert_gives(&stored, &text, true);
    buffer_free(&stored);
    buffer_free(&text);
}

TEST(gzip_cut_at_any_byte_gives_only_what_was_written)
{
    struct buffer text = numbered_lines(200);
    struct buffer stored = {0};
    add_gzip(&stored, text.bytes, text.length, 6);
    const size_t length_zeros = 2; /* that end the trailer, so padding would put them back */
    for (size_t length = stored.length - length_zeros - 1; length >= 2; length--) {
        buffer_cut(&stored, length);
        add_zeros(&stored, length % 2 * 4096);
        struct error error;
        struct buffer found = {0};
        struct source *source = source_open_memory("m", stored.bytes, stored.length, &error);
        if (source == NULL) {
            assert_non_null(strstr(error.message, "m: the gzip stream is"));
            continue;
        }
        assert_true(read_all(source, &found));
        assert_in_range(found.length, 1, text.length);
        assert_memory_equal(found.bytes, text.bytes, found.length);
        buffer_free(&found);
    }
    buffer_free(&stored);
    buffer_free(&text);
}

TEST(a_wrong_checksum_is_damage)
{
    struct buffer text = numbered_lines(10);
    struct buffer stored = {0};
    add_gzip(&stored, text.bytes, text.length, 6);
    stored.bytes[stored.length - 6] ^= 1;
    assert_gives(&stored, &text, true);
    buffer_free(&stored);
    buffer_free(&text);
}

TEST(utf16_is_recoded_in_either_order_with_or_without_a_mark)
{
    for (int way = 0; way < 8; way++) {
        struct buffer text = numbered_lines(3000);
        VECTOR(uint16_t) units = {0};
        VECTOR_APPEND(&units, &(uint16_t){0xfeff}, (size_t)(way & 1));
        for (size_t i = 0; i < text.length; i++) {
            VECTOR_PUSH(&units, (uint16_t)text.bytes[i]);
        }
        for (int i = 0; i < 5000; i++) {
            VECTOR_APPEND(&units, ((const uint16_t[]){0xd83d, 0xde00, 0x6f22}), 3);
            buffer_add_text(&text, "\U0001f600\u6f22");
        }
        struct buffer wide = {0};
        struct buffer packed = {0};
        for (size_t i = 0; i < 2 * units.count; i++) {
            bool high = (i % 2 == 0) == ((way & 2) != 0);
            buffer_add_char(&wide, (char)(units.at[i / 2] >> (high ? 8 : 0)));
        }
        add_gzip(&packed, wide.bytes, wide.length, 1);
        assert_gives((way & 4) != 0 ? &packed : &wide, &text, false);
        VECTOR_FREE(&units);
        buffer_free(&packed);
        buffer_free(&wide);
        buffer_free(&text);
    }
}

TEST(pipes_are_read_counted_and_cancelled)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    char path[32];
    snprintf(path, sizeof path, "/dev/fd/%d", ends[0]);
    struct error error;
    struct progress progress = {.cancelled = true};
    assert_null(source_open(path, "pipe", &progress, &error));
    assert_string_equal(error.message, "pipe: reading was cancelled");

    progress.cancelled = false;
    assert_int_equal(write(ends[1], "text", 4), 4);
    close(ends[1]);
    struct buffer found = {0};
    assert_false(read_all(source_open(path, NULL, &progress, &error), &found));
    assert_string_equal(found.bytes, "text");
    assert_int_equal(progress.bytes_done, 4);
    buffer_free(&found);
    close(ends[0]);
}

TEST(what_cannot_be_opened_is_named_with_the_cause)
{
    struct error error;
    assert_null(source_open("no such file", NULL, NULL, &error));
    assert_string_equal(error.message, "no such file: No such file or directory");
    assert_null(source_open(".", "here", NULL, &error));
    assert_string_equal(error.message, "here: is a folder, not a file");
}

static bool add_record(void *context, size_t index, const struct record *record)
{
    (void)index;
    buffer_add_text(context, record->category[0] != '\0' ? record->category : "-");
    struct json_cursor cursor = json_enter((struct json){record->arguments, record->length});
    for (struct json key, value; json_next_member(&cursor, &key, &value);) {
        buffer_add_char(context, '|');
        json_add_line(context, key);
        buffer_add_char(context, '=');
        json_add_line(context, value);
    }
    return true;
}

static void assert_records(const char *path, const record_id *ids, size_t count,
                           const char *expected)
{
    struct error error;
    struct buffer text = {0};
    struct source *source = source_open(path, NULL, NULL, &error);
    const struct record_request request = {
        .ids = ids, .count = count, .take = add_record, .context = &text};
    assert_true(json_records_fetch(source, &request, &error));
    assert_string_equal(text.bytes, expected);
    buffer_free(&text);
    source_close(source);
}

static void assert_arguments(const char *path, record_id id, const char *expected)
{
    assert_records(path, &id, 1, expected);
}

static void check_records_near_and_far(const char *path, const struct buffer *text, size_t end)
{
    VECTOR(record_id) ids = {0};
    struct buffer expected = {0};
    uint64_t seed = 4;
    for (size_t from = 0; from < end - 99;
         from += (size_t)unit_random_below(&seed, ids.count % 20 == 0 ? 100000 : 3000)) {
        const char *line = strchr(text->bytes + from, '\n') + 1;
        const char *arguments = strchr(strchr(line + 1, '{'), ':') + 1;
        VECTOR_PUSH(&ids, (record_id)(line - text->bytes));
        buffer_format(&expected, "c|n=%.*s", (int)strcspn(arguments, "}"), arguments);
    }
    assert_records(path, ids.at, ids.count, expected.bytes);
    buffer_free(&expected);
    VECTOR_FREE(&ids);
}

TEST(arguments_are_read_again_by_offset)
{
    struct buffer text = numbered_lines(9000);
    const size_t damaged = text.length;
    buffer_add_text(&text, "{\"ph\":\"X\",\"args\":{\"id\":10159970886766084423,\"rate\":inf,"
                           "\"dims\":[[1,\n  2]],\"s\":\"\\u00e9\"}}\n");
    const size_t other = text.length;
    buffer_add_text(&text, "{\"comms\":\"wait\",\"req\":[7,\n  8]}");
    struct buffer packed = {0};
    add_gzip(&packed, text.bytes, text.length, 1);
    const struct buffer *const files[] = {&text, &packed};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        char path[] = "/tmp/rankline-source-XXXXXX";
        int descriptor = mkstemp(path);
        assert_int_equal(write(descriptor, files[i]->bytes, files[i]->length), files[i]->length);
        close(descriptor);
        assert_arguments(path, 0, "c|n=0");
        assert_arguments(path, damaged, "-|id=10159970886766084423|rate=inf|dims=[[1,2]]|s=\u00e9");
        assert_arguments(path, other, "-|comms=wait|req=[7, 8]");
        assert_arguments(path, 1, "-");
        assert_arguments(path, text.length + 5, "-");
        check_records_near_and_far(path, &text, damaged);
        unlink(path);
    }
    buffer_free(&packed);
    buffer_free(&text);
}

TEST(any_source_can_be_made_seekable)
{
    struct buffer text = numbered_lines(9000);
    struct buffer packed = {0};
    add_gzip(&packed, text.bytes, text.length, 1);
    struct error error;
    struct source *source = source_open_memory("m", packed.bytes, packed.length, &error);
    uint64_t size = 0;
    assert_true(source_make_seekable(source, &error) && source_is_seekable(source, &size));
    assert_int_equal(size, text.length);
    char bytes[100];
    size_t length = 0;
    assert_true(source_read_at(source, size - 60, bytes, sizeof bytes, &length, &error));
    assert_int_equal(length, 60);
    assert_memory_equal(bytes, text.bytes + size - 60, 60);
    assert_true(source_read(source, bytes, sizeof bytes, &length, &error));
    assert_memory_equal(bytes, text.bytes, sizeof bytes);
    source_close(source);
    buffer_free(&packed);
    buffer_free(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gzip_may_have_many_members_and_padding),
        cmocka_unit_test(gzip_cut_at_any_byte_gives_only_what_was_written),
        cmocka_unit_test(a_wrong_checksum_is_damage),
        cmocka_unit_test(utf16_is_recoded_in_either_order_with_or_without_a_mark),
        cmocka_unit_test(pipes_are_read_counted_and_cancelled),
        cmocka_unit_test(what_cannot_be_opened_is_named_with_the_cause),
        cmocka_unit_test(arguments_are_read_again_by_offset),
        cmocka_unit_test(any_source_can_be_made_seekable),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
