/* A dump of PyTorch's flight recorder: one rank's latest calls, as a pickle or as JSON. Any field
 * may be missing. A record's id comes from its entry's dict, which the same bytes always give. */
#include "base/hash.h"
#include "base/memory.h"
#include "base/quantity.h"
#include "base/text.h"
#include "formats/flight/calls.h"
#include "formats/flight/pickle.h"
#include "formats/json_file.h"
#include "formats/path_numbers.h"
#include "formats/tracks.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

#define MOST_DUMP_MIB 512
#define READ_BYTES (1 << 17)
#define PICKLE_FIRST_BYTE 0x80

/* A job's summaries must take less room than its dumps, and a hang shows in the last few steps. So
 * the summary has only this many of the latest entries, and every one that is unfinished. */
#define KEPT_ENTRIES 500

/* Entries may share their values, so what is read of each is bounded. */
enum {
    MOST_KEYS = 64,
    MOST_FRAMES = 128,
    MOST_SHOWN_SHAPES = 8,
    MOST_SHAPE_NUMBERS = 256,
    MOST_TEXT_BYTES = 200,
    MOST_FETCHED_VALUES = 2000,
    MOST_MEMBER_BYTES = 32 << 20,
    ENTRY_DEPTH = 4
};

// clang-format off
#define KEYS(X) \
    X(entries) X(pg_config) X(desc) X(ranks) X(name) X(filename) X(line) X(record_id) X(pg_id) \
    X(process_group) X(collective_seq_id) X(seq_id) X(p2p_seq_id) X(profiling_name) X(state) \
    X(retired) X(input_sizes) X(input_dtypes) X(frames) X(time_created_ns) \
    X(time_discovered_completed_ns) X(completed)
// clang-format on

/* These are the pickle's first names. */
enum key {
    KEY_NONE,
#define X(key) KEY_##key,
    KEYS(X)
#undef X
        KEY_COUNT
};

/* What a value of "profiling_name" says. */
struct spelling {
    struct call call;
    const char *text; /* without its backend */
    name_id name;     /* the builder's */
    bool is_gloo;
    bool closes_batch;
};

struct entry {
    struct pickle_value dict;
    uint32_t spelling;
    uint32_t group;
    int64_t record_id;
    int64_t sequence;
    int64_t p2p_sequence;
    struct interval time; /* of no length if its end is not known */
    bool unfinished;
    bool is_closer; /* it stands for the batch before it */
    bool repeats;   /* it is a later member of a batch of collectives */
};

struct group {
    size_t track;
    bool batches; /* its transfers */
};

struct dump {
    struct pickle pickle;
    struct pickle_value config;
    struct pickle_value entry_list;
    struct track_builder builder;
    struct rank *header; /* holds the groups until there is a rank */
    VECTOR(struct group) groups;
    VECTOR(struct spelling) spellings;
    VECTOR(struct entry) entries;
    struct map group_of;    /* by name */
    struct map spelling_of; /* by name */
    struct map texts;       /* by a hash of what a frame or tensors hold: their name in the rank */
    struct buffer text;
};

static void read_fields(const struct pickle *pickle, struct pickle_value dict,
                        struct pickle_value fields[static KEY_COUNT])
{
    memset(fields, 0, KEY_COUNT * sizeof *fields);
    struct pickle_cursor cursor = pickle_enter(pickle, dict, PICKLE_DICT);
    /* A block holds whole pairs. */
    for (size_t keys = 0; keys < MOST_KEYS && pickle_next(&cursor) != NULL;
         cursor.at = cursor.end) {
        const struct pickle_value *key = cursor.at - 1;
        const size_t count = (size_t)quantity_min((cursor.end - key) / 2, MOST_KEYS);
        for (const struct pickle_value *end = key + 2 * count; key < end; key += 2) {
            if (key->id < KEY_COUNT && key->type == PICKLE_TEXT) {
                fields[key->id] = key[1];
            }
        }
        keys += count + 1;
    }
}

static int64_t count_of(struct pickle_value value)
{
    return value.type == PICKLE_INTEGER && value.integer >= 0 ? value.integer : UNKNOWN;
}

static struct pickle_value next_or_none(struct pickle_cursor *cursor)
{
    const struct pickle_value *value = pickle_next(cursor);
    return value != NULL ? *value : (struct pickle_value){0};
}

/* Reading either form. */

struct json_entries {
    struct dump *dump;
    VECTOR(struct pickle_value) list;
};

static bool take_json_entry(void *context, struct json record, uint64_t offset)
{
    (void)offset;
    struct json_entries *entries = context;
    struct pickle *pickle = &entries->dump->pickle;
    /* An object without entries comes as a record itself. */
    const struct json config =
        entries->list.count == 0 ? json_member(record, "pg_config") : (struct json){0};
    if (config.length > 0) {
        entries->dump->config = pickle_from_json(pickle, config, ENTRY_DEPTH);
    } else {
        VECTOR_PUSH(&entries->list, pickle_from_json(pickle, record, ENTRY_DEPTH));
    }
    return pickle->values.count < PICKLE_MOST_VALUES;
}

static bool take_json_member(void *context, struct json key, struct json value, uint64_t offset)
{
    (void)offset;
    struct dump *dump = ((struct json_entries *)context)->dump;
    dump->config = json_is(key, "pg_config") ? pickle_from_json(&dump->pickle, value, ENTRY_DEPTH)
                                             : dump->config;
    return true;
}

static bool load_json(struct dump *dump, struct source *source, struct problems *problems,
                      struct error *error)
{
    struct json_entries entries = {.dump = dump};
    const struct json_visitor visitor = {"entries", take_json_entry, take_json_member, &entries};
    const bool read = json_file_read(source, &visitor, problems, error) &&
                      (dump->pickle.values.count < PICKLE_MOST_VALUES ||
                       error_set(error, "%s: has over %s values, which is the limit",
                                 source_name(source), quantity_count(PICKLE_MOST_VALUES).text));
    dump->entry_list =
        pickle_contain(&dump->pickle, PICKLE_LIST, entries.list.at, entries.list.count);
    VECTOR_FREE(&entries.list);
    return read;
}

static bool load_pickle(struct dump *dump, struct source *source, struct problems *problems,
                        struct error *error)
{
    const char *file = source_name(source);
    VECTOR(uint8_t) bytes = {0};
    bool read = true;
    for (size_t added = READ_BYTES; read && added == READ_BYTES; bytes.count += read ? added : 0) {
        VECTOR_RESERVE(&bytes, bytes.count + READ_BYTES + PICKLE_PADDING);
        read = source_read(source, (char *)bytes.at + bytes.count, READ_BYTES, &added, error) &&
               (bytes.count < (size_t)MOST_DUMP_MIB << 20 ||
                error_set(error, "%s: a dump of over %d MiB, which is the limit", file,
                          MOST_DUMP_MIB));
    }
    memset(bytes.at + bytes.count, 0, PICKLE_PADDING);
    /* The first dumps were a bare list of entries. Of one that is cut, whole entries are kept. */
    const size_t list_depth =
        read && memchr(bytes.at, ']', (size_t)quantity_min((int64_t)bytes.count, 3)) != NULL ? 1
                                                                                             : 2;
    struct pickle_fault fault = {0};
    read = read && (pickle_read(&dump->pickle, bytes.at, bytes.count, list_depth, &dump->entry_list,
                                &fault, error) ||
                    error_set(error, "%s: %s", file, error->message));
    VECTOR_FREE(&bytes);
    if (read && fault.message != NULL) {
        problems_add(problems,
                     fault.is_cut          ? PROBLEM_TRUNCATED_FILE
                     : fault.is_over_limit ? PROBLEM_OVER_LIMIT
                                           : PROBLEM_BAD_RECORD,
                     file, (int64_t)fault.offset, 1, "%s", fault.message);
    }
    if (dump->entry_list.type == PICKLE_DICT) {
        struct pickle_value fields[KEY_COUNT];
        read_fields(&dump->pickle, dump->entry_list, fields);
        dump->config = fields[KEY_pg_config];
        dump->entry_list = fields[KEY_entries];
    }
    return read;
}

static bool load(struct dump *dump, struct source *source, struct problems *problems,
                 struct error *error)
{
#define X(key) names_intern_text(&dump->pickle.names, #key);
    KEYS(X)
#undef X
    const char *head = NULL;
    size_t length = 0;
    return source_peek(source, &head, &length, error) &&
           ((uint8_t)head[0] == PICKLE_FIRST_BYTE ? load_pickle : load_json)(dump, source, problems,
                                                                             error);
}

/* Groups. */

static uint32_t find_group(struct dump *dump, name_id name, struct pickle_value description)
{
    struct rank *header = dump->header;
    size_t index = map_get(&dump->group_of, name);
    if (index == MAP_ABSENT) {
        index = dump->groups.count;
        map_put(&dump->group_of, name, index);
        VECTOR_PUSH(&dump->groups, (struct group){.track = TRACK_NONE});
        VECTOR_PUSH(
            &header->groups,
            (struct process_group){.name = names_carry(&header->names, &dump->pickle.names, name)});
    }
    const char *text = pickle_text(&dump->pickle, description);
    if (header->groups.at[index].description == NAME_EMPTY && strcmp(text, "undefined") != 0) {
        header->groups.at[index].description =
            names_intern(&header->names, text, strnlen(text, MOST_TEXT_BYTES));
    }
    return (uint32_t)index;
}

/* Members are a list, or the text of one. `*allowed` bounds the work over all groups. */
static void read_members(const struct pickle *pickle, struct pickle_value ranks,
                         struct process_group *group, size_t *allowed)
{
    group->members.count = 0;
    struct pickle_cursor cursor = pickle_enter(pickle, ranks, PICKLE_LIST);
    for (const struct pickle_value *member; *allowed > 0 && (member = pickle_next(&cursor)) != NULL;
         --*allowed) {
        VECTOR_PUSH(&group->members,
                    (int32_t)quantity_min(quantity_max(count_of(*member), 0), INT32_MAX - 1));
    }
    int64_t number = UNKNOWN;
    for (const char *at = pickle_text(pickle, ranks); *allowed > 0 && *at != '\0';
         at++, --*allowed) {
        if (json_is_digit(*at)) {
            number = quantity_min(quantity_max(number, 0) * 10 + (*at - '0'), INT32_MAX - 1);
        } else if (number != UNKNOWN) {
            VECTOR_PUSH(&group->members, (int32_t)number);
            number = UNKNOWN;
        }
    }
    group->members.count = *allowed > 0 ? group->members.count : 0;
}

static void read_config(struct dump *dump)
{
    size_t allowed = MOST_MEMBER_BYTES;
    struct pickle_cursor cursor = pickle_enter(&dump->pickle, dump->config, PICKLE_DICT);
    for (struct pickle_value key; (key = next_or_none(&cursor)).type == PICKLE_TEXT;) {
        struct pickle_value fields[KEY_COUNT];
        read_fields(&dump->pickle, next_or_none(&cursor), fields);
        /* Gloo names no group, and lists members only while it has the default one alone. */
        if (key.id == NAME_EMPTY &&
            strpbrk(pickle_text(&dump->pickle, fields[KEY_ranks]), "0") == NULL) {
            continue;
        }
        const uint32_t index = find_group(
            dump, key.id != NAME_EMPTY ? key.id : names_intern_text(&dump->pickle.names, "0"),
            fields[KEY_desc]);
        read_members(&dump->pickle, fields[KEY_ranks], &dump->header->groups.at[index], &allowed);
    }
    if (allowed == 0) {
        problems_add(&dump->builder.recording->problems, PROBLEM_OVER_LIMIT, dump->builder.file,
                     PROBLEM_NO_OFFSET, 1, "the lists of its groups' members are over 32 MiB long");
    }
}

static uint32_t group_of_entry(struct dump *dump, const struct pickle_value *fields)
{
    struct pickle_cursor pair = pickle_enter(&dump->pickle, fields[KEY_process_group], PICKLE_LIST);
    const struct pickle_value name = next_or_none(&pair);
    if (name.type == PICKLE_TEXT) {
        return find_group(dump, name.id, next_or_none(&pair));
    }
    buffer_cut(&dump->text, 0);
    buffer_format(&dump->text, "%" PRId64, quantity_max(count_of(fields[KEY_pg_id]), 0));
    return find_group(dump, names_intern_text(&dump->pickle.names, dump->text.bytes), name);
}

/* Entries. */

static uint32_t find_spelling(struct dump *dump, struct pickle_value name)
{
    size_t index = map_get(&dump->spelling_of, name.id);
    if (index == MAP_ABSENT) {
        const char *whole = pickle_text(&dump->pickle, name);
        const char *text = strchr(whole, ':') != NULL ? strchr(whole, ':') + 1 : whole;
        index = dump->spellings.count;
        map_put(&dump->spelling_of, name.id, index);
        const name_id shown =
            names_intern(&dump->builder.detail->names, text, strnlen(text, MOST_TEXT_BYTES));
        text = tracks_text(&dump->builder, shown);
        VECTOR_PUSH(&dump->spellings, (struct spelling){flight_call(text), text, shown,
                                                        text_starts_with(whole, "gloo:"),
                                                        text_ends_with(text, "coalesced")});
    }
    return (uint32_t)index;
}

static bool is_time(struct pickle_value value)
{
    return count_of(value) > 0 && value.integer <= TIME_LIMIT_NS;
}

static void read_entry(struct dump *dump, struct pickle_value dict)
{
    struct pickle_value fields[KEY_COUNT];
    read_fields(&dump->pickle, dict, fields);
    if (fields[KEY_profiling_name].type != PICKLE_TEXT) {
        problems_add(&dump->builder.recording->problems, PROBLEM_BAD_RECORD, dump->builder.file,
                     PROBLEM_NO_OFFSET, 1, "an entry names no call");
        return;
    }
    struct entry entry = {.dict = dict,
                          .spelling = find_spelling(dump, fields[KEY_profiling_name]),
                          .record_id = count_of(fields[KEY_record_id]),
                          .sequence = quantity_max(count_of(fields[KEY_collective_seq_id]),
                                                   count_of(fields[KEY_seq_id])),
                          .p2p_sequence = count_of(fields[KEY_p2p_seq_id])};
    entry.group = group_of_entry(dump, fields);
    /* Gloo never moves an entry's state on. Elsewhere, one that is retired too early has failed. */
    if (dump->spellings.at[entry.spelling].is_gloo || fields[KEY_state].type != PICKLE_TEXT) {
        entry.unfinished =
            fields[KEY_retired].type == PICKLE_FLAG && fields[KEY_retired].integer == 0;
    } else {
        entry.unfinished = fields[KEY_state].id != KEY_completed;
    }
    const int64_t before_ns =
        dump->entries.count > 0 ? VECTOR_LAST(&dump->entries).time.start_ns : 0;
    entry.time.start_ns =
        is_time(fields[KEY_time_created_ns]) ? fields[KEY_time_created_ns].integer : before_ns;
    entry.time.end_ns =
        quantity_max(entry.time.start_ns, is_time(fields[KEY_time_discovered_completed_ns])
                                              ? fields[KEY_time_discovered_completed_ns].integer
                                              : 0);
    VECTOR_PUSH(&dump->entries, entry);
}

static bool is_transfer(const struct dump *dump, const struct entry *entry)
{
    const enum call_kind kind = dump->spellings.at[entry->spelling].call.kind;
    return kind == CALL_SEND || kind == CALL_RECEIVE;
}

/* Whether `next` is the same batch's next member, or closes it. */
static bool goes_on(const struct dump *dump, const struct entry *member, const struct entry *next)
{
    if (member->group != next->group || dump->spellings.at[member->spelling].closes_batch) {
        return false;
    }
    const bool closes = dump->spellings.at[next->spelling].closes_batch;
    if (is_transfer(dump, member)) {
        return (closes || is_transfer(dump, next)) && member->p2p_sequence > 0 &&
               member->p2p_sequence == next->p2p_sequence;
    }
    return !is_transfer(dump, next) && member->sequence > 0 && member->sequence == next->sequence &&
           member->p2p_sequence == next->p2p_sequence;
}

/* Only the entry that closes a batch is ever finished, so members take its state. A dump of
 * unfinished entries alone keeps old members and drops their closers. */
static void settle_batches(struct dump *dump)
{
    struct entry *entries = dump->entries.at;
    const size_t count = dump->entries.count;
    bool has_gaps = false;
    for (size_t i = 1; i < count; i++) {
        has_gaps |= entries[i].record_id - 1 > entries[i - 1].record_id;
        dump->groups.at[entries[i].group].batches |=
            is_transfer(dump, &entries[i - 1]) && goes_on(dump, &entries[i - 1], &entries[i]);
    }
    for (size_t first = 0, last = 0; first < count; first = ++last) {
        while (last + 1 < count && goes_on(dump, &entries[last], &entries[last + 1])) {
            last++;
        }
        const bool transfers = is_transfer(dump, &entries[first]);
        const bool gap_follows =
            last + 1 < count ? entries[last + 1].record_id - 1 > entries[last].record_id : has_gaps;
        entries[last].is_closer =
            last > first && dump->spellings.at[entries[last].spelling].closes_batch;
        const bool lost_closer =
            !entries[last].is_closer && gap_follows &&
            (transfers ? dump->groups.at[entries[first].group].batches : last > first);
        for (size_t i = first; i <= last; i++) {
            entries[i].repeats = i > first && !transfers;
            if (entries[last].is_closer) {
                entries[i].unfinished = entries[last].unfinished;
                entries[i].time.end_ns =
                    quantity_max(entries[i].time.end_ns, entries[last].time.end_ns);
            }
            entries[i].unfinished &= !lost_closer;
        }
    }
}

/* An unfinished call lasts as far as the dump tells of. */
static void add_spans(struct dump *dump)
{
    struct track_builder *builder = &dump->builder;
    int64_t last_ns = 0;
    for (size_t i = 0; i < dump->entries.count; i++) {
        last_ns = quantity_max(last_ns, dump->entries.at[i].time.end_ns);
    }
    for (size_t i = 0; i < dump->entries.count; i++) {
        struct entry *entry = &dump->entries.at[i];
        struct group *group = &dump->groups.at[entry->group];
        if (group->track == TRACK_NONE) {
            const struct process_group *named = &dump->header->groups.at[entry->group];
            const char *description = names_text(&dump->header->names, named->description);
            buffer_cut(&dump->text, 0);
            buffer_format(&dump->text, "group %.*s%s%s", MOST_TEXT_BYTES,
                          names_text(&dump->header->names, named->name),
                          *description != '\0' ? ", " : "", description);
            group->track = tracks_find(builder, TRACK_THREAD, NAME_EMPTY,
                                       tracks_name(builder, dump->text.bytes));
        }
        if (entry->is_closer || group->track == TRACK_NONE) {
            continue;
        }
        const struct spelling *spelling = &dump->spellings.at[entry->spelling];
        entry->time.end_ns = entry->unfinished ? last_ns : entry->time.end_ns;
        const struct span_fields span = {entry->time.start_ns,
                                         entry->time.end_ns,
                                         RECORD_NO_OFFSET + entry->dict.id,
                                         spelling->name,
                                         .role = ROLE_COMMUNICATION,
                                         .span_class = operation_class(spelling->call.operation)};
        tracks_add(builder, group->track, &span,
                   !entry->unfinished && interval_length(entry->time) == 0);
    }
}

/* Walks the types and shapes of the inputs, for their hash or, with `out`, as "Float[16, 64]". */
static uint64_t walk_tensors(const struct pickle *pickle, const struct pickle_value *fields,
                             struct buffer *out)
{
    struct pickle_cursor shapes = pickle_enter(pickle, fields[KEY_input_sizes], PICKLE_LIST);
    struct pickle_cursor types = pickle_enter(pickle, fields[KEY_input_dtypes], PICKLE_LIST);
    uint64_t hash = KEY_input_sizes;
    size_t numbers = 0;
    size_t count = 0;
    for (const struct pickle_value *shape;
         numbers++ < MOST_SHAPE_NUMBERS && (shape = pickle_next(&shapes)) != NULL; count++) {
        const struct pickle_value type = next_or_none(&types);
        const bool shown = out != NULL && count < MOST_SHOWN_SHAPES;
        hash = hash_mix(hash, UINT64_MAX - type.id);
        if (shown) {
            buffer_format(out, "%s%.40s[", count > 0 ? ", " : "", pickle_text(pickle, type));
        }
        struct pickle_cursor lengths = pickle_enter(pickle, *shape, PICKLE_LIST);
        const char *separator = "";
        for (const struct pickle_value *length;
             numbers++ < MOST_SHAPE_NUMBERS && (length = pickle_next(&lengths)) != NULL;
             separator = ", ") {
            hash = hash_mix(hash, (uint64_t)count_of(*length));
            if (shown) {
                buffer_format(out, "%s%" PRId64, separator, count_of(*length));
            }
        }
        if (shown) {
            buffer_add_char(out, ']');
        }
    }
    if (out != NULL && count > MOST_SHOWN_SHAPES) {
        buffer_format(out, " and %zu more", count - MOST_SHOWN_SHAPES);
    }
    return hash;
}

static name_id name_tensors(struct dump *dump, const struct pickle_value *fields, struct rank *rank)
{
    const uint64_t hash = walk_tensors(&dump->pickle, fields, NULL);
    if (map_get(&dump->texts, hash) == MAP_ABSENT) {
        buffer_cut(&dump->text, 0);
        walk_tensors(&dump->pickle, fields, &dump->text);
        map_put(&dump->texts, hash, names_intern_text(&rank->names, buffer_text(&dump->text)));
    }
    return (name_id)map_get(&dump->texts, hash);
}

/* Whether a frame is in Python, and neither PyTorch's nor the standard library's. */
static bool is_users(const char *file)
{
    const char *library = strstr(file, "/lib/python");
    return *file != '\0' && *file != '<' && *file != '?' && !text_starts_with(file, "torch/") &&
           strstr(file, "/torch/") == NULL &&
           (library == NULL || strstr(library, "-packages/") != NULL) &&
           !text_ends_with(file, ".cpp") && !text_ends_with(file, ".c") &&
           !text_ends_with(file, ".h") && !text_ends_with(file, ".so");
}

/* The innermost frame that is the user's, as "mlp (train.py:42)". */
static name_id name_frame(struct dump *dump, struct pickle_value frames, struct rank *rank)
{
    struct pickle_cursor cursor = pickle_enter(&dump->pickle, frames, PICKLE_LIST);
    size_t name = NAME_EMPTY;
    size_t count = 0;
    for (const struct pickle_value *frame;
         name == NAME_EMPTY && count++ < MOST_FRAMES && (frame = pickle_next(&cursor)) != NULL;) {
        const uint64_t key = map_key(frame->type, frame->id);
        if ((name = map_get(&dump->texts, key)) != MAP_ABSENT) {
            continue;
        }
        struct pickle_value fields[KEY_COUNT];
        read_fields(&dump->pickle, *frame, fields);
        const char *file = pickle_text(&dump->pickle, fields[KEY_filename]);
        buffer_cut(&dump->text, 0);
        if (strnlen(file, PATH_MAX) < PATH_MAX && is_users(file)) {
            buffer_format(&dump->text, "%.*s (%.*s:%" PRId64 ")", MOST_TEXT_BYTES,
                          pickle_text(&dump->pickle, fields[KEY_name]), MOST_TEXT_BYTES,
                          path_base_name(file), count_of(fields[KEY_line]));
        }
        name = names_intern_text(&rank->names, buffer_text(&dump->text));
        map_put(&dump->texts, key, name);
    }
    return (name_id)name;
}

static void add_calls(struct dump *dump, struct rank *rank)
{
    const size_t count = dump->entries.count;
    VECTOR_RESERVE(&rank->calls, (size_t)quantity_min((int64_t)count, KEPT_ENTRIES));
    for (size_t i = 0; i < count; i++) {
        const struct entry *entry = &dump->entries.at[i];
        if (entry->is_closer || entry->repeats ||
            (!entry->unfinished && i + KEPT_ENTRIES < count)) {
            continue;
        }
        const struct spelling *spelling = &dump->spellings.at[entry->spelling];
        struct pickle_value fields[KEY_COUNT];
        read_fields(&dump->pickle, entry->dict, fields);
        struct call call = spelling->call;
        call.start_ns = entry->time.start_ns;
        call.end_ns = entry->time.end_ns;
        call.sequence = call_kind_is_transfer(call.kind) && entry->p2p_sequence != UNKNOWN
                            ? entry->p2p_sequence
                            : entry->sequence;
        call.record = RECORD_NO_OFFSET + entry->dict.id;
        call.group = (int32_t)entry->group;
        call.unfinished = entry->unfinished;
        call.tensors = name_tensors(dump, fields, rank);
        call.frame = name_frame(dump, fields[KEY_frames], rank);
        flight_add_call(rank, call, spelling->text);
    }
    if (count > KEPT_ENTRIES) {
        problems_note(
            &dump->builder.recording->problems,
            "reports count only the last %d calls of a dump, and those that are unfinished",
            KEPT_ENTRIES);
    }
}

static void take_groups(struct rank *rank, struct rank *header)
{
    for (size_t i = 0; i < header->groups.count; i++) {
        struct process_group group = header->groups.at[i];
        const bool is_default =
            strcmp(names_text(&header->names, group.name), "0") == 0 ||
            strcmp(names_text(&header->names, group.description), "default_pg") == 0;
        rank->world_size =
            is_default && group.members.count > 0 ? (int32_t)group.members.count : rank->world_size;
        group.name = names_carry(&rank->names, &header->names, group.name);
        group.description = names_carry(&rank->names, &header->names, group.description);
        VECTOR_PUSH(&rank->groups, group);
    }
    header->groups.count = 0;
}

static void close_dump(struct dump *dump)
{
    pickle_free(&dump->pickle);
    tracks_close(&dump->builder);
    rank_free(dump->header);
    VECTOR_FREE(&dump->groups);
    VECTOR_FREE(&dump->spellings);
    VECTOR_FREE(&dump->entries);
    map_free(&dump->group_of);
    map_free(&dump->spelling_of);
    map_free(&dump->texts);
    buffer_free(&dump->text);
}

static bool read_dump(struct source *source, const struct read_options *options,
                      struct recording *recording, struct error *error)
{
    (void)options;
    struct dump dump = {.header = rank_new(NULL)};
    struct track_builder *builder = &dump.builder;
    tracks_open(builder, source_name(source), recording);
    bool read = load(&dump, source, &recording->problems, error);
    if (read) {
        read_config(&dump);
        struct pickle_cursor cursor = pickle_enter(&dump.pickle, dump.entry_list, PICKLE_LIST);
        for (const struct pickle_value *entry; (entry = pickle_next(&cursor)) != NULL;) {
            read_entry(&dump, *entry);
        }
        settle_batches(&dump);
        add_spans(&dump);
        if (dump.entries.count == 0) {
            tracks_set_owner(
                builder,
                tracks_find(builder, TRACK_THREAD, NAME_EMPTY, tracks_name(builder, "calls")),
                TRACK_OWNER_UNKNOWN);
        }
        read = (dump.config.type == PICKLE_DICT || dump.entries.count > 0 ||
                error_set(error, "%s: holds no call and no process group of a flight recorder",
                          builder->file)) &&
               tracks_settle(builder, error) && tracks_part(builder, error);
    }
    if (read && recording->ranks.count > 0) {
        struct rank *rank = recording->ranks.at[0];
        take_groups(rank, dump.header);
        add_calls(&dump, rank);
        flight_finish_rank(rank, CALLS_DUMPED);
    }
    close_dump(&dump);
    return read;
}

static bool fetch_entries(struct source *source, const struct record_request *request,
                          struct error *error)
{
    struct dump dump = {0};
    struct problems known = {0};
    struct json_draft draft = {0};
    const bool read = load(&dump, source, &known, error);
    for (size_t i = 0; read && i < request->count &&
                       request->ids[i] - RECORD_NO_OFFSET < dump.pickle.blocks.count;
         i++) {
        const struct pickle_value dict = {PICKLE_DICT,
                                          .id = (uint32_t)(request->ids[i] - RECORD_NO_OFFSET)};
        size_t budget = MOST_FETCHED_VALUES;
        pickle_write(&dump.pickle, json_draft_begin(&draft), "entry", dict, &budget);
        const struct json entry = json_member(json_draft_end(&draft), "entry");
        if (!request->take(request->context, i,
                           &(struct record){"", entry.bytes, entry.length, false})) {
            break;
        }
    }
    json_draft_free(&draft);
    problems_free(&known);
    close_dump(&dump);
    return read;
}

static bool sniff_dump(const struct file_head *head)
{
    if ((uint8_t)head->bytes[0] == PICKLE_FIRST_BYTE) {
        return file_head_holds(head, "pg_config") || file_head_holds(head, "profiling_name");
    }
    struct key_walk walk = key_walk_start(head);
    struct json key;
    for (int seen = 0; seen < MOST_KEYS && key_walk_next(&walk, &key); seen++) {
        if (walk.depth == 1 ? json_is(key, "pg_config")
                            : walk.depth <= 3 && json_is(key, "profiling_name")) {
            return true;
        }
    }
    return false;
}

const struct format format_flight_recorder = {
    .name = "flight-recorder",
    .description = "a dump of PyTorch's flight recorder",
    .use = FORMAT_TIMED,
    .is_dump = true,
    .sniff = sniff_dump,
    .read = read_dump,
    .fetch = fetch_entries,
};
