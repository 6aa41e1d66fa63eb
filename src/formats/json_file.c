#include "formats/json_file.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

/* Small enough to come from the heap, and not from a fresh mapping for every file. */
#define BLOCK_BYTES 65536

#define MICROSECOND_DIGITS 3

void json_file_report(const struct json_item *item, const char *file, struct problems *problems)
{
    static const enum problem_kind kinds[] = {
        [JSON_ITEM_RECORD] = PROBLEM_REPAIRED_RECORD, [JSON_ITEM_MEMBER] = PROBLEM_REPAIRED_RECORD,
        [JSON_ITEM_BAD_RECORD] = PROBLEM_BAD_RECORD,  [JSON_ITEM_BAD_HEADER] = PROBLEM_BAD_HEADER,
        [JSON_ITEM_CUT] = PROBLEM_TRUNCATED_FILE,     [JSON_ITEM_OVER_LIMIT] = PROBLEM_OVER_LIMIT,
    };
    if (item->fault != NULL) {
        problems_add(problems, kinds[item->kind], file, (int64_t)item->offset, 1, "%s",
                     item->fault);
    }
}

void json_file_report_end(const struct source *source, uint64_t offset, struct problems *problems)
{
    const char *damage = source_damage(source);
    const char *file = source_name(source);
    if (damage == NULL) {
        return;
    }
    /* If the text was found to be cut, this is the cause of that and not a second loss. */
    for (size_t i = 0; i < problems->list.count; i++) {
        struct problem *cut = &problems->list.at[i];
        if (cut->kind == PROBLEM_TRUNCATED_FILE && cut->file != NULL &&
            strcmp(cut->file, file) == 0) {
            struct buffer message = {0};
            buffer_format(&message, "%s: %s", cut->message, damage);
            free(cut->message);
            cut->message = buffer_take(&message);
            return;
        }
    }
    problems_add(problems, PROBLEM_TRUNCATED_FILE, file, (int64_t)offset, 1, "%s", damage);
}

static bool visit(const struct json_visitor *visitor, const struct json_item *item)
{
    if (item->kind == JSON_ITEM_RECORD && visitor->record != NULL) {
        return visitor->record(visitor->context, item->value, item->offset);
    }
    if (item->kind == JSON_ITEM_MEMBER && visitor->member != NULL) {
        return visitor->member(visitor->context, item->key, item->value, item->offset);
    }
    return true;
}

bool json_file_read(struct source *source, const struct json_visitor *visitor,
                    struct problems *problems, struct error *error)
{
    struct json_stream *stream = json_stream_new(visitor->array_key);
    char *block = memory_resize(NULL, BLOCK_BYTES, 1);
    uint64_t total = 0;
    bool wanted = true;
    bool read = true;
    for (size_t length = BLOCK_BYTES; wanted && length == BLOCK_BYTES; total += length) {
        read = source_read(source, block, BLOCK_BYTES, &length, error);
        if (!read) {
            break;
        }
        json_stream_feed(stream, block, length);
        if (length < BLOCK_BYTES) {
            json_stream_finish(stream);
        }
        struct json_item item;
        while (wanted && json_stream_next(stream, &item)) {
            json_file_report(&item, source_name(source), problems);
            wanted = visit(visitor, &item);
        }
    }
    if (read && wanted) {
        json_file_report_end(source, total, problems);
    }
    free(block);
    json_stream_free(stream);
    return read;
}

bool json_file_read_time(struct json start_us, struct json length_us, struct interval *time)
{
    int64_t start_ns = 0;
    int64_t length_ns = 0;
    if (!json_decimal(start_us, MICROSECOND_DIGITS, &start_ns) ||
        !json_decimal(length_us, MICROSECOND_DIGITS, &length_ns) || length_ns < 0 ||
        start_ns < -TIME_LIMIT_NS || quantity_add(start_ns, length_ns) > TIME_LIMIT_NS) {
        return false;
    }
    *time = (struct interval){start_ns, start_ns + length_ns};
    return true;
}

void json_file_read_groups(struct json list, const char *name_key, const char *description_key,
                           struct rank *rank)
{
    struct json_cursor groups = json_enter(list);
    for (struct json object; json_next_element(&groups, &object);) {
        if (json_type(object) != JSON_OBJECT) {
            continue;
        }
        struct process_group group = {.name =
                                          json_name(json_member(object, name_key), &rank->names)};
        group.description = json_name(json_member(object, description_key), &rank->names);
        struct json_cursor members = json_enter(json_member(object, "ranks"));
        for (struct json member; json_next_element(&members, &member);) {
            VECTOR_PUSH(&group.members, json_index(member));
            if (VECTOR_LAST(&group.members) == UNKNOWN) {
                /* With one missing, the places of the rest would be wrong. */
                group.members.count = 0;
                break;
            }
        }
        VECTOR_PUSH(&rank->groups, group);
    }
}

static const char *skip_space(const char *at)
{
    return at + strspn(at, " \t\r\n");
}

struct key_walk key_walk_start(const struct file_head *head)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    const char *at = head->bytes;
    at = skip_space(text_starts_with(at, byte_order_mark) ? at + strlen(byte_order_mark) : at);
    if (*at != '{' && *at != '[') {
        return (struct key_walk){.at = at, .end = at};
    }
    return (struct key_walk){.at = at, .end = head->bytes + head->length, .opening = *at};
}

/* Just past the string that opens at `at`, or NULL if it does not close. */
static const char *end_of_string(const char *at, const char *end)
{
    for (at++; at < end; at++) {
        if (*at == '"') {
            return at + 1;
        }
        at += *at == '\\' && at + 1 < end;
    }
    return NULL;
}

bool key_walk_next(struct key_walk *walk, struct json *key)
{
    while (walk->at < walk->end) {
        const char *start = walk->at++;
        if (*start != '"') {
            walk->depth += (*start == '{' || *start == '[') - (*start == '}' || *start == ']');
            continue;
        }
        const char *after = end_of_string(start, walk->end);
        walk->at = after != NULL ? skip_space(after) : walk->end;
        if (*walk->at == ':') {
            walk->at = skip_space(walk->at + 1);
            *key = (struct json){start, (size_t)(after - start)};
            return true;
        }
    }
    return false;
}

struct json key_walk_scalar(const struct key_walk *walk)
{
    const char *after = *walk->at == '"' ? end_of_string(walk->at, walk->end)
                                         : walk->at + strspn(walk->at, "+-.0123456789eE");
    if (after == NULL || after == walk->end) {
        return (struct json){0};
    }
    return json_parse(walk->at, (size_t)(after - walk->at));
}
