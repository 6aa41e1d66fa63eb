#include "io/json_repair.h"

#include "io/json.h"

#include <string.h>

/* Text longer than this is not taken for a key when guessing. */
#define KEY_MOST_BYTES 256

struct mender {
    struct json_window *window;
    const char *at;
    struct json_repair *repair;
    struct json first_key; /* of a record: an object that begins the same is the next record */
    bool is_record;
    bool after_opener;
    bool after_closer;
    size_t depth;
    size_t open_arrays;
    char closers[JSON_MOST_DEPTH];
};

static bool is_one_of(int byte, const char *bytes)
{
    return byte > 0 && strchr(bytes, byte) != NULL;
}

static int peek(const struct mender *mender, const char *at)
{
    return json_window_peek(mender->window, at);
}

static void note_fault(struct mender *mender, const char *fault)
{
    if (mender->repair->fault == NULL) {
        mender->repair->fault = fault;
    }
}

static bool in_array(const struct mender *mender)
{
    return mender->depth > 0 && mender->closers[mender->depth - 1] == ']';
}

/* The end of a run that could be the text of a key. */
static const char *skip_key_text(struct json_window *window, const char *at, const char *stops)
{
    for (int i = 0; i < KEY_MOST_BYTES; i++, at++) {
        int byte = json_window_peek(window, at);
        if (byte < ' ' || is_one_of(byte, stops)) {
            break;
        }
    }
    return at;
}

bool json_key_follows(struct json_window *window, const char *at)
{
    if (json_window_next(window, &at) != '"') {
        return false;
    }
    at = skip_key_text(window, at + 1, "\"");
    return json_window_peek(window, at++) == '"' && json_window_next(window, &at) == ':';
}

bool json_object_follows(struct json_window *window, const char *at)
{
    return json_window_next(window, &at) == '{' && json_key_follows(window, at + 1);
}

/* The same for a key that may lack either of its quotes. */
static bool loose_key_follows(struct json_window *window, const char *at)
{
    if (json_key_follows(window, at)) {
        return true;
    }
    at += is_one_of(json_window_next(window, &at), "\"'");
    const char *end = skip_key_text(window, at, "\"':,{}[]()");
    if (end == at) {
        return false;
    }
    end += is_one_of(json_window_peek(window, end), "\"'");
    return json_window_next(window, &end) == ':' && json_window_peek(window, end + 1) != ':';
}

/* Whether the object at `at` begins with the key that the record being mended did. */
static bool is_like_record(const struct mender *mender, const char *at)
{
    struct json key = mender->first_key;
    if (key.length == 0 || !json_object_follows(mender->window, at)) {
        return false;
    }
    at = json_skip_space(at + 1, mender->window->end);
    size_t same = 0;
    while (same < key.length && peek(mender, at + same) == (unsigned char)key.bytes[same]) {
        same++;
    }
    return same == key.length;
}

/* Whether the brace at `at`, met in a string or word that began at `first`, starts a record. */
static bool interrupts(const struct mender *mender, const char *first, const char *at)
{
    if (!mender->is_record || !json_object_follows(mender->window, at)) {
        return false;
    }
    const char *before = at;
    while (before > first && is_one_of(before[-1], " \t\r,")) {
        before--;
    }
    return (before > first && is_one_of(before[-1], "}\n")) || is_like_record(mender, at);
}

/* Whether what comes next could follow a whole value. */
static bool value_can_end(const struct mender *mender, const char *after)
{
    struct json_window *window = mender->window;
    const char *at = after;
    int byte = json_window_next(window, &at);
    bool comma = byte == ',';
    while (byte == ',') {
        at++;
        byte = json_window_next(window, &at);
    }
    if (byte == '}' || byte == ']') {
        at++;
        byte = json_window_next(window, &at);
        return byte <= 0 || is_one_of(byte, ",}]{") || json_key_follows(window, at);
    }
    if (byte <= 0 || json_key_follows(window, at)) {
        return true;
    }
    if (in_array(mender)) {
        return comma ? is_one_of(byte, "\"{[-0123456789tfn") : byte == '"' && at > after;
    }
    return comma && (loose_key_follows(window, at) || json_object_follows(window, at));
}

/* Writes bytes as a string that decodes to exactly them. */
static void add_literally(struct buffer *out, const char *at, const char *end)
{
    buffer_add_char(out, '"');
    for (; at < end; at++) {
        if ((unsigned char)*at < ' ') {
            buffer_format(out, "\\u%04x", (unsigned)*at);
            continue;
        }
        if (*at == '"' || *at == '\\') {
            buffer_add_char(out, '\\');
        }
        buffer_add_char(out, *at);
    }
    buffer_add_char(out, '"');
}

static const char *trim_end(const char *first, const char *end)
{
    while (end > first && json_is_space(end[-1])) {
        end--;
    }
    return end;
}

static const char *string_fault(const char *at, const char *end)
{
    size_t length = (size_t)(end - at);
    if (memchr(at, '"', length) != NULL) {
        return "a string holds bare quotes";
    }
    return memchr(at, '\\', length) != NULL ? "a string holds a bad escape"
                                            : "a string holds a control character";
}

/* A writer that fails to escape one thing escapes nothing, so a malformed string is taken as it
 * stands, up to the first quote that could end a value. */
static enum json_repair_outcome mend_string(struct mender *mender)
{
    struct buffer *out = &mender->repair->text;
    const char *at = mender->at;
    if (json_window_skip(mender->window, &at) == JSON_WELL_FORMED && value_can_end(mender, at)) {
        buffer_add(out, mender->at, (size_t)(at - mender->at));
        mender->at = at;
        return JSON_REPAIRED;
    }
    const char *first = mender->at + 1;
    size_t inner_objects = 0;
    for (at = first; peek(mender, at) > 0 && !(*at == '{' && interrupts(mender, first, at)); at++) {
        if (*at == '{' && json_object_follows(mender->window, at)) {
            inner_objects++;
        } else if (inner_objects > 0) {
            inner_objects -= *at == '}';
        } else if (*at == '"' && value_can_end(mender, at + 1)) {
            note_fault(mender, string_fault(first, at));
            add_literally(out, first, at);
            mender->at = at + 1;
            return JSON_REPAIRED;
        } else if (*at == ',' && json_key_follows(mender->window, at + 1)) {
            note_fault(mender, "a string is not closed");
            add_literally(out, first, at);
            mender->at = at;
            return JSON_REPAIRED;
        }
    }
    mender->at = at;
    return JSON_TORN;
}

static const char *skip_word(const struct mender *mender, const char *at)
{
    while (peek(mender, at) >= ' ' && !is_one_of(*at, ",{}[]") &&
           !(*at == '"' && json_key_follows(mender->window, at))) {
        at++;
    }
    return at;
}

/* A number, a literal, or something unquoted, which becomes a string. */
static enum json_repair_outcome mend_word(struct mender *mender)
{
    struct buffer *out = &mender->repair->text;
    const char *first = mender->at;
    const char *end = skip_word(mender, first);
    const char *comma = NULL;
    if (!in_array(mender) && end > first && json_is_digit(end[-1]) && peek(mender, end) == ',' &&
        json_is_digit(peek(mender, end + 1)) && !loose_key_follows(mender->window, end + 1)) {
        note_fault(mender, "a number has a decimal comma");
        comma = end;
        end = skip_word(mender, end + 1);
    }
    mender->at = end;
    if (peek(mender, end) <= 0 || *end == '{') {
        return JSON_TORN;
    }
    end = trim_end(first, end);
    size_t start = out->length;
    size_t length = (size_t)(end - first);
    buffer_add(out, first, length);
    if (comma != NULL) {
        out->bytes[start + (size_t)(comma - first)] = '.';
    }
    if (json_parse(buffer_text(out) + start, length).length == 0) {
        note_fault(mender, length == 0 ? "a value is missing" : "a value is a bare word");
        buffer_cut(out, start);
        add_literally(out, first + (length > 0 && *first == '\''),
                      end - (length > 1 && is_one_of(end[-1], "\"'")));
    }
    return JSON_REPAIRED;
}

static enum json_repair_outcome mend_key(struct mender *mender)
{
    struct buffer *out = &mender->repair->text;
    const char *first = mender->at;
    const char *end = first;
    bool whole =
        peek(mender, first) == '"' && json_window_skip(mender->window, &end) == JSON_WELL_FORMED;
    const char *colon = end;
    if (whole && json_window_next(mender->window, &colon) == ':') {
        buffer_add(out, first, (size_t)(end - first));
        mender->at = colon + 1;
        return JSON_REPAIRED;
    }
    colon = skip_key_text(mender->window, first, ":,{}[]");
    if (whole && colon >= end && !loose_key_follows(mender->window, end) &&
        !json_object_follows(mender->window, end) && peek(mender, end) > 0) {
        note_fault(mender, "a colon is missing");
        buffer_add(out, first, (size_t)(end - first));
        mender->at = end;
        return JSON_REPAIRED;
    }
    if (json_window_next(mender->window, &colon) != ':') {
        mender->at = colon;
        return peek(mender, colon) <= 0 || *colon == '{' ? JSON_TORN : JSON_HOPELESS;
    }
    note_fault(mender, "a key is not properly quoted");
    first += is_one_of(*first, "\"'");
    end = trim_end(first, colon);
    add_literally(out, first, end - (end > first && is_one_of(end[-1], "\"'")));
    mender->at = colon + 1;
    return JSON_REPAIRED;
}

static enum json_repair_outcome mend_value(struct mender *mender)
{
    const char *before = mender->at;
    int byte = json_window_next(mender->window, &mender->at);
    mender->after_closer = false;
    if (byte != '{' && byte != '[') {
        return byte == '"' ? mend_string(mender) : mend_word(mender);
    }
    bool new_line = memchr(before, '\n', (size_t)(mender->at - before)) != NULL;
    if (mender->depth > 0 && (new_line || in_array(mender)) && is_like_record(mender, mender->at)) {
        return JSON_TORN;
    }
    if (mender->depth == JSON_MOST_DEPTH) {
        return JSON_NESTED_TOO_DEEP;
    }
    mender->closers[mender->depth++] = byte == '{' ? '}' : ']';
    mender->open_arrays += byte == '[';
    mender->after_opener = true;
    buffer_add_char(&mender->repair->text, *mender->at++);
    return JSON_REPAIRED;
}

static void close_container(struct mender *mender)
{
    mender->open_arrays -= in_array(mender);
    buffer_add_char(&mender->repair->text, mender->closers[--mender->depth]);
    mender->after_opener = false;
    mender->after_closer = true;
}

static void mend_closer(struct mender *mender)
{
    if (*mender->at == mender->closers[mender->depth - 1]) {
        close_container(mender);
        mender->at++;
        return;
    }
    note_fault(mender, "its brackets do not match");
    if (*mender->at == ']' && mender->open_arrays == 0 && mender->depth > 1) {
        mender->at++;
    } else {
        close_container(mender);
    }
}

/* The next thing inside a container: an element, a member or the end. */
static enum json_repair_outcome mend_next(struct mender *mender)
{
    size_t commas = 0;
    for (; json_window_next(mender->window, &mender->at) == ','; mender->at++) {
        commas++;
    }
    int byte = peek(mender, mender->at);
    if (byte <= 0) {
        return JSON_TORN;
    }
    if (byte < ' ') {
        return JSON_HOPELESS;
    }
    bool closes = byte == '}' || byte == ']';
    bool left_open = in_array(mender) ? json_key_follows(mender->window, mender->at) : byte == '{';
    if (left_open) {
        /* Without a comma or bracket after it, the last number may have lost digits. */
        if (byte == '{' && (!mender->is_record || (commas == 0 && !mender->after_closer))) {
            return mender->is_record ? JSON_TORN : JSON_HOPELESS;
        }
        note_fault(mender, "a closing bracket is missing");
        close_container(mender);
        return JSON_REPAIRED;
    }
    size_t wanted = !closes && !mender->after_opener;
    if (commas != wanted) {
        note_fault(mender, commas < wanted ? "a comma is missing" : "there is a comma too many");
    }
    if (closes) {
        mend_closer(mender);
        return JSON_REPAIRED;
    }
    buffer_add(&mender->repair->text, ",", wanted);
    mender->after_opener = false;
    if (!in_array(mender)) {
        enum json_repair_outcome outcome = mend_key(mender);
        if (outcome != JSON_REPAIRED) {
            return outcome;
        }
        buffer_add_char(&mender->repair->text, ':');
    }
    return mend_value(mender);
}

static enum json_repair_outcome mend(struct mender *mender, const char **cursor)
{
    enum json_repair_outcome outcome = mend_value(mender);
    while (outcome == JSON_REPAIRED && mender->depth > 0) {
        outcome = mend_next(mender);
    }
    *cursor = mender->at;
    return outcome;
}

enum json_repair_outcome json_repair_record(struct json_window *window, const char **cursor,
                                            struct json_repair *repair)
{
    struct mender mender = {.window = window, .at = *cursor, .repair = repair, .is_record = true};
    if (json_object_follows(window, *cursor)) {
        const char *key = json_skip_space(*cursor + 1, window->end);
        const char *last = skip_key_text(window, key + 1, "\"");
        mender.first_key = (struct json){key, (size_t)(last + 1 - key)};
    }
    return mend(&mender, cursor);
}

enum json_repair_outcome json_repair_key(struct json_window *window, const char **cursor,
                                         struct json_repair *repair)
{
    struct mender mender = {.window = window, .at = *cursor, .repair = repair};
    enum json_repair_outcome outcome = mend_key(&mender);
    *cursor = mender.at;
    return outcome;
}

enum json_repair_outcome json_repair_value(struct json_window *window, const char **cursor,
                                           struct json_repair *repair)
{
    struct mender mender = {.window = window, .at = *cursor, .repair = repair};
    return mend(&mender, cursor);
}
