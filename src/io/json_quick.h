/* Short cuts for the values that every record repeats, which work on eight bytes at once. They read
 * backwards from a value's end, as far as the start of its `record`, and give exactly what the
 * functions of json.h do. */
#ifndef RANKLINE_IO_JSON_QUICK_H
#define RANKLINE_IO_JSON_QUICK_H

#include "base/names.h"
#include "io/json.h"

#include <string.h>

#define JSON_WORD_BYTES 8
#define JSON_MEMO_BITS 10

/* Remembers the names of values lately seen. Zeroed to begin with; serves one table of names. */
struct json_memo {
    struct json_memo_entry {
        uint64_t head;
        uint64_t tail;
        uint32_t length;
        name_id name;
    } entries[1 << JSON_MEMO_BITS];
    struct buffer decoded;
};

/* Interns a value's text, as json_text gives it; null is empty. `entry`, if not NULL, is made to
 * remember it. */
name_id json_intern(struct json_memo *memo, struct names *names, struct json value,
                    struct json_memo_entry *entry);

/* The eight bytes before `end`, the first lowest. */
static inline uint64_t json_word_before(const char *end)
{
    uint64_t word = 0;
    memcpy(&word, end - sizeof word, sizeof word);
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
    word = __builtin_bswap64(word);
#endif
    return word;
}

/* Keeps the last `count` bytes of a word, from 1 to 8. */
static inline uint64_t json_last_bytes(uint64_t word, size_t count)
{
    return word & UINT64_MAX << 8 * (JSON_WORD_BYTES - count);
}

static inline name_id json_quick_intern(struct json_memo *memo, struct names *names,
                                        struct json record, struct json value)
{
    if (value.length == 0 || value.bytes + value.length - record.bytes < JSON_WORD_BYTES) {
        return json_intern(memo, names, value, NULL);
    }
    size_t count = value.length < JSON_WORD_BYTES ? value.length : JSON_WORD_BYTES;
    uint64_t head = json_last_bytes(json_word_before(value.bytes + count), count);
    uint64_t tail = json_last_bytes(json_word_before(value.bytes + value.length), count);
    uint64_t hash = (head >> 29 ^ head ^ value.length) * UINT64_C(0x9e3779b97f4a7c15) +
                    (tail >> 31 ^ tail) * UINT64_C(0xc2b2ae3d27d4eb4f);
    struct json_memo_entry *entry = &memo->entries[hash >> (64 - JSON_MEMO_BITS)];
    if (entry->head == head && entry->tail == tail && entry->length == value.length &&
        (value.length <= 2 * sizeof head ||
         memcmp(value.bytes + 1, names_text(names, entry->name), value.length - 2) == 0)) {
        return entry->name;
    }
    *entry = (struct json_memo_entry){.head = head, .tail = tail};
    return json_intern(memo, names, value, entry);
}

/* The number that the `count` bytes before `end` spell, from 1 to 8 of them. Sets bits in `wrong`
 * if any is not a digit. */
static inline uint64_t json_word_digits(const char *end, size_t count, uint64_t *wrong)
{
    uint64_t word = json_last_bytes(json_word_before(end) ^ UINT64_C(0x3030303030303030), count);
    *wrong |= (word | (word + UINT64_C(0x0606060606060606))) & UINT64_C(0xf0f0f0f0f0f0f0f0);
    word = (word * 10 + (word >> 8)) & UINT64_C(0x00ff00ff00ff00ff);
    word = (word * 100 + (word >> 16)) & UINT64_C(0x0000ffff0000ffff);
    return (word * 10000 + (word >> 32)) & UINT32_MAX;
}

/* The same for any count; more than 16 are wrong. */
static inline uint64_t json_run_digits(struct json record, struct json run, uint64_t *wrong)
{
    const char *end = run.bytes + run.length;
    if (run.length - 1 >= 2 * sizeof *wrong || run.bytes - record.bytes < JSON_WORD_BYTES) {
        *wrong = 1;
        return 0;
    }
    if (run.length <= JSON_WORD_BYTES) {
        return json_word_digits(end, run.length, wrong);
    }
    uint64_t high = json_word_digits(end - JSON_WORD_BYTES, run.length - JSON_WORD_BYTES, wrong);
    return high * 100000000 + json_word_digits(end, JSON_WORD_BYTES, wrong);
}

/* json_unsigned. */
static inline bool json_quick_unsigned(struct json record, struct json value, uint64_t *number)
{
    uint64_t wrong = value.length == 0;
    uint64_t whole = wrong == 0 ? json_run_digits(record, value, &wrong) : 0;
    if (wrong != 0) {
        return json_unsigned(value, number);
    }
    *number = whole;
    return true;
}

/* json_decimal with a shift of 3. */
static inline bool json_quick_thousandths(struct json record, struct json value, int64_t *number)
{
    const size_t places = 3;
    if (value.length == 0) {
        return false;
    }
    bool has_places = value.length > places && value.bytes[value.length - places - 1] == '.';
    struct json run = {value.bytes, value.length - (has_places ? places + 1 : 0)};
    uint64_t wrong = 0;
    uint64_t sum = json_run_digits(record, run, &wrong) * 1000;
    if (has_places && wrong == 0) {
        sum += json_word_digits(value.bytes + value.length, places, &wrong);
    }
    if (wrong != 0 || sum > INT64_MAX) {
        return json_decimal(value, (int)places, number);
    }
    *number = (int64_t)sum;
    return true;
}

#endif
