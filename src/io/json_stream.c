/* The stream moves in steps. Each works on a copy of the state and sees a window of bytes; if it
 * looked past them and more can come, it is forgotten and made again later. */
#include "io/json_stream.h"

#include "base/memory.h"
#include "io/json_repair.h"

#include <stdlib.h>
#include <string.h>

/* How far past damage in the first object its array of records is looked for. */
#define ARRAY_SEARCH_BYTES (1 << 20)

/* A step that starved on fewer bytes than this is tried again on any new ones. */
#define PATIENCE_BYTES 16384

#define QUOTED(text) #text
#define DIGITS(number) QUOTED(number)

enum stream_place {
    AMONG_RECORDS, /* at the top level, or in a bare array */
    IN_DOCUMENT,   /* among the members of the top-level object */
    IN_ARRAY,      /* in its array of records */
    AFTER_DOCUMENT,
    IGNORING,
};

struct state {
    enum stream_place place;
    bool settled;    /* a record was seen, so no object is the document */
    bool bracketed;  /* a bare array was opened */
    bool array_seen; /* the document's array was entered */
    bool lost;       /* inside damage, looking for a place to resume */
    char last;       /* while lost or after the document, the last byte that mattered */
};

struct json_stream {
    const char *array_key;
    struct buffer text;
    size_t position; /* in `text` */
    uint64_t offset; /* of `text` in the file */
    size_t wanted;   /* bytes past the position before a starved step is worth repeating */
    bool finished;
    struct state state;
    struct json_repair repair;
};

struct step {
    struct json_stream *stream;
    struct json_window window;
    const char *at;
    struct state state;
    bool found;
    struct json_item item;
};

struct json_stream *json_stream_new(const char *array_key)
{
    struct json_stream *stream = memory_alloc(1, sizeof *stream);
    stream->array_key = array_key;
    return stream;
}

struct json_stream *json_stream_new_at(uint64_t offset)
{
    struct json_stream *stream = json_stream_new(NULL);
    stream->offset = offset;
    stream->state.settled = true;
    return stream;
}

void json_stream_free(struct json_stream *stream)
{
    if (stream != NULL) {
        buffer_free(&stream->text);
        buffer_free(&stream->repair.text);
        free(stream);
    }
}

static size_t unread(const struct json_stream *stream)
{
    return stream->text.length - stream->position;
}

void json_stream_feed(struct json_stream *stream, const char *bytes, size_t length)
{
    if (stream->position > 0) {
        memmove(stream->text.bytes, stream->text.bytes + stream->position, unread(stream));
        buffer_cut(&stream->text, unread(stream));
        stream->offset += stream->position;
        stream->position = 0;
    }
    buffer_add(&stream->text, bytes, length);
}

void json_stream_finish(struct json_stream *stream)
{
    stream->finished = true;
}

bool json_stream_is_between_records(const struct json_stream *stream)
{
    const struct state *state = &stream->state;
    return unread(stream) == 0 && !state->lost &&
           (state->place == IN_ARRAY || (state->place == AMONG_RECORDS && state->settled));
}

void json_stream_skip(struct json_stream *stream, size_t length)
{
    stream->offset += length;
}

static void emit(struct step *step, enum json_item_kind kind, const char *fault)
{
    step->found = true;
    step->item.kind = kind;
    step->item.fault = fault;
}

static void lose_way(struct step *step, enum json_item_kind kind, const char *fault)
{
    emit(step, kind, fault);
    step->state.lost = true;
    step->state.last = '\0';
}

static struct json slice(const char *first, const char *end)
{
    return (struct json){first, (size_t)(end - first)};
}

static void give_up(struct step *step, enum json_repair_outcome outcome, enum json_item_kind kind)
{
    if (outcome == JSON_NESTED_TOO_DEEP) {
        lose_way(step, JSON_ITEM_OVER_LIMIT,
                 "a record is nested more than " DIGITS(JSON_MOST_DEPTH) " levels deep");
        step->state.last = ':';
    } else if (outcome == JSON_TORN && json_window_peek(&step->window, step->at) <= 0) {
        lose_way(step, JSON_ITEM_CUT, "the text ends in the middle of a record");
    } else {
        lose_way(step, kind, outcome == JSON_TORN ? "a record breaks off" : "it is not JSON");
    }
}

static struct json_repair *begin_repair(struct step *step)
{
    struct json_repair *repair = &step->stream->repair;
    buffer_cut(&repair->text, 0);
    repair->fault = NULL;
    return repair;
}

static bool must_wait(const struct step *step)
{
    const struct json_stream *stream = step->stream;
    return step->window.starved &&
           (!stream->finished || step->window.end < stream->text.bytes + stream->text.length);
}

static void read_record(struct step *step)
{
    const char *first = step->at;
    enum json_soundness soundness = json_window_skip(&step->window, &step->at);
    step->state.settled = true;
    if (soundness == JSON_WELL_FORMED) {
        step->item.value = slice(first, step->at);
        emit(step, JSON_ITEM_RECORD, NULL);
    } else if (soundness == JSON_TOO_DEEP) {
        give_up(step, JSON_NESTED_TOO_DEEP, JSON_ITEM_BAD_RECORD);
    } else if (!must_wait(step)) {
        struct json_repair *repair = begin_repair(step);
        step->at = first;
        enum json_repair_outcome outcome = json_repair_record(&step->window, &step->at, repair);
        if (outcome == JSON_REPAIRED) {
            step->item.value = (struct json){repair->text.bytes, repair->text.length};
            emit(step, JSON_ITEM_RECORD, repair->fault != NULL ? repair->fault : "it is malformed");
        } else {
            give_up(step, outcome, JSON_ITEM_BAD_RECORD);
        }
    }
}

/* Steps over a well-formed key and its colon. */
static bool take_key(struct json_window *window, const char **cursor, struct json *key)
{
    if (json_window_next(window, cursor) != '"') {
        return false;
    }
    const char *first = *cursor;
    if (json_window_skip(window, cursor) != JSON_WELL_FORMED) {
        return false;
    }
    *key = slice(first, *cursor);
    if (json_window_next(window, cursor) != ':') {
        return false;
    }
    ++*cursor;
    return true;
}

/* Steps over a well-formed value that the next member or the object's end follows. */
static bool take_value(struct json_window *window, const char **cursor, struct json *value)
{
    json_window_next(window, cursor);
    const char *first = *cursor;
    if (json_window_skip(window, cursor) != JSON_WELL_FORMED) {
        return false;
    }
    *value = slice(first, *cursor);
    if (json_window_next(window, cursor) != ',') {
        return json_window_peek(window, *cursor) == '}';
    }
    ++*cursor;
    return json_window_next(window, cursor) == '"';
}

static bool opens_array(struct step *step, struct json key, const char **cursor)
{
    const char *array_key = step->stream->array_key;
    return array_key != NULL && json_window_next(&step->window, cursor) == '[' &&
           json_is_any_case(key, array_key);
}

/* Whether the key of the array of records is at `at`, however it is quoted. */
static bool names_array(struct step *step, const char *at)
{
    struct json_window *window = &step->window;
    for (const char *key = step->stream->array_key; *key != '\0'; key++, at++) {
        if (json_window_peek(window, at) != *key) {
            return false;
        }
    }
    at += json_window_peek(window, at) == '"';
    if (json_window_next(window, &at) != ':') {
        return false;
    }
    at++;
    return json_window_next(window, &at) == '[';
}

/* Whether the object at the step's place holds the array of records, and so is not a record. */
static bool is_document(struct step *step)
{
    if (step->stream->array_key == NULL) {
        return !step->state.bracketed;
    }
    const char *at = step->at + 1;
    const char *member = at;
    struct json key;
    struct json value;
    while (take_key(&step->window, &at, &key)) {
        if (opens_array(step, key, &at)) {
            return true;
        }
        if (!take_value(&step->window, &at, &value)) {
            break;
        }
        if (*at == '}') {
            return false;
        }
        member = at;
    }
    const char *damage = at;
    for (; member - damage < ARRAY_SEARCH_BYTES && !must_wait(step) &&
           json_window_peek(&step->window, member) != JSON_WINDOW_END;
         member++) {
        if (names_array(step, member)) {
            return true;
        }
    }
    return false;
}

static void enter_array(struct step *step)
{
    step->state.place = IN_ARRAY;
    step->state.array_seen = true;
}

static void repair_member(struct step *step)
{
    struct json_repair *repair = begin_repair(step);
    enum json_repair_outcome outcome = json_repair_key(&step->window, &step->at, repair);
    size_t key_length = repair->text.length;
    if (outcome == JSON_REPAIRED) {
        if (opens_array(step, (struct json){repair->text.bytes, key_length}, &step->at)) {
            step->at++;
            enter_array(step);
            return;
        }
        outcome = json_repair_value(&step->window, &step->at, repair);
    }
    if (outcome != JSON_REPAIRED) {
        give_up(step, outcome, JSON_ITEM_BAD_HEADER);
        return;
    }
    const char *text = repair->text.bytes;
    step->item.key = slice(text, text + key_length);
    step->item.value = slice(text + key_length, text + repair->text.length);
    emit(step, JSON_ITEM_MEMBER, repair->fault);
}

static void read_member(struct step *step)
{
    const char *at = step->at;
    bool keyed = take_key(&step->window, &at, &step->item.key);
    if (keyed && opens_array(step, step->item.key, &at)) {
        step->at = at + 1;
        enter_array(step);
    } else if (keyed && take_value(&step->window, &at, &step->item.value)) {
        step->at = at;
        emit(step, JSON_ITEM_MEMBER, NULL);
    } else if (!must_wait(step)) {
        repair_member(step);
    }
}

static void step_among_records(struct step *step)
{
    struct state *state = &step->state;
    char byte = *step->at;
    if (byte == '{') {
        if (state->place == AMONG_RECORDS && !state->settled && is_document(step)) {
            state->place = IN_DOCUMENT;
            step->at++;
        } else {
            read_record(step);
        }
        return;
    }
    step->at++;
    if (byte == ']' && state->place == IN_ARRAY) {
        state->place = IN_DOCUMENT;
    } else if (byte == '[' || byte == ']') {
        state->bracketed = true;
    } else if (byte == '\0') {
        lose_way(step, JSON_ITEM_CUT, "part of the text is replaced by zero bytes");
    } else if (byte == '\xef' && json_window_peek(&step->window, step->at) == 0xbb &&
               json_window_peek(&step->window, step->at + 1) == 0xbf) {
        step->at += 2; /* a byte-order mark */
    } else {
        lose_way(step, JSON_ITEM_BAD_RECORD, "there is text that is not a record");
    }
}

static void step_in_document(struct step *step)
{
    char byte = *step->at;
    if (byte == '}' || byte == ']') {
        step->state.place = AFTER_DOCUMENT;
        step->state.last = byte;
        step->at++;
    } else if (byte == '{' && step->state.array_seen) {
        enter_array(step); /* a stray bracket only seemed to close it */
    } else if (byte == '{' || byte == '[') {
        step->at++;
        lose_way(step, JSON_ITEM_BAD_HEADER, "a value has no key");
    } else {
        read_member(step);
    }
}

/* Damage can seem to close the document early, which what follows gives away. */
static void step_after_document(struct step *step)
{
    char byte = *step->at;
    if (byte == ',' || byte == '"') {
        step->state.last = byte;
        step->at += byte == ',';
        step->state.place = byte == '"' ? IN_DOCUMENT : AFTER_DOCUMENT;
    } else if (byte == '}' || byte == ']' || byte == '\0' || json_is_space(byte)) {
        step->at++;
    } else if (byte == '{' && step->state.array_seen && step->state.last == ',') {
        enter_array(step);
    } else {
        emit(step, JSON_ITEM_BAD_HEADER, "more follows the end of the document, and is not read");
        step->state.place = IGNORING;
    }
}

/* Whether reading can go on at the step's place, which is a brace, bracket or quote. */
static bool can_resume(struct step *step)
{
    const struct state *state = &step->state;
    const char *at = step->at;
    if (*at == '"') {
        return state->place == IN_DOCUMENT && json_key_follows(&step->window, at);
    }
    if (*at == '{') {
        return state->place != IN_DOCUMENT && state->last != ':' &&
               (state->last != '[' || !state->settled) && json_object_follows(&step->window, at);
    }
    at++;
    int next = json_window_next(&step->window, &at);
    return state->place == IN_ARRAY && state->last == '}' &&
           (next == '}' || (next == ',' && json_key_follows(&step->window, at + 1)));
}

static void step_while_lost(struct step *step)
{
    const char *first = step->at;
    for (; step->at < step->window.end; step->at++) {
        char byte = *step->at;
        if (byte == '{' || byte == ']' || byte == '"') {
            if (step->at > first) {
                return; /* what was passed is kept, even if the next step starves */
            }
            if (can_resume(step)) {
                step->state.lost = false;
                return;
            }
        }
        if (!json_is_space(byte)) {
            step->state.last = byte;
        }
    }
}

static void take_step(struct step *step)
{
    if (step->state.lost) {
        step_while_lost(step);
    } else if (step->state.place == IGNORING) {
        step->at = step->window.end;
    } else if (step->state.place == AFTER_DOCUMENT) {
        step_after_document(step);
    } else if (json_is_separator(*step->at)) {
        while (step->at < step->window.end && json_is_separator(*step->at)) {
            step->at++;
        }
    } else if (step->state.place == IN_DOCUMENT) {
        step_in_document(step);
    } else {
        step_among_records(step);
    }
}

/* Replaces a step that could not be made within the limit. */
static void refuse_step(struct step *step, const char *first)
{
    step->state = step->stream->state;
    step->found = false;
    if (step->state.place == AMONG_RECORDS && !step->state.settled && !step->state.lost &&
        step->stream->array_key != NULL) {
        step->state.place = IN_DOCUMENT; /* with a long header, perhaps */
        step->at = first + 1;
        return;
    }
    step->at = step->window.end;
    lose_way(step, JSON_ITEM_OVER_LIMIT,
             "a record is longer than " DIGITS(JSON_MOST_RECORD_MIB) " MiB");
}

static bool report_open_end(struct json_stream *stream, struct json_item *item)
{
    struct state last = stream->state;
    stream->state = (struct state){.place = IGNORING};
    *item = (struct json_item){.kind = JSON_ITEM_CUT,
                               .offset = stream->offset + stream->position,
                               .fault = "the text ends before the document does"};
    return !last.lost && (last.place == IN_DOCUMENT || last.place == IN_ARRAY);
}

bool json_stream_next(struct json_stream *stream, struct json_item *item)
{
    while (unread(stream) > 0 && (stream->finished || unread(stream) >= stream->wanted)) {
        const char *first = stream->text.bytes + stream->position;
        bool limited = unread(stream) > JSON_MOST_RECORD_BYTES;
        size_t length = limited ? JSON_MOST_RECORD_BYTES : unread(stream);
        struct step step = {.stream = stream,
                            .window = {.end = first + length},
                            .at = first,
                            .state = stream->state,
                            .item = {.offset = stream->offset + stream->position}};
        take_step(&step);
        if (must_wait(&step) && !limited) {
            /* Waiting for twice as much keeps the cost of a long record linear. */
            size_t doubled =
                2 * length < JSON_MOST_RECORD_BYTES ? 2 * length : JSON_MOST_RECORD_BYTES;
            stream->wanted = 1 + (length < PATIENCE_BYTES ? length : doubled);
            return false;
        }
        if (must_wait(&step)) {
            refuse_step(&step, first);
        }
        stream->wanted = 0;
        stream->state = step.state;
        stream->position += (size_t)(step.at - first);
        if (step.found) {
            *item = step.item;
            return true;
        }
    }
    return stream->finished && report_open_end(stream, item);
}
