#include "formats/export/exported.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "formats/export/exported_summary.h"
#include "formats/export/exported_words.h"

#include <string.h>

/* Groups are stored as runs, so a few bytes could otherwise ask for any amount of memory. */
#define MOST_GROUP_MEMBERS (1 << 20)

bool exported_read_header(const char *json, size_t length, const char *file,
                          struct recording *recording, struct error *error)
{
    const struct json header = {json, length};
    const int32_t version = exported_number(header, "format_version");
    if (version > EXPORTED_FORMAT_VERSION) {
        return error_set(error,
                         "%s: exported by a newer rankline, in format %d; this one reads up to "
                         "format %d",
                         file, version, EXPORTED_FORMAT_VERSION);
    }
    if (version < 1) {
        return error_set(error, "%s: its \"%s\" key has no format_version", file, EXPORTED_KEY);
    }
    const int nature = exported_choice(json_member(header, "nature"), exported_natures);
    recording->simulated = nature != JOB_MEASURED;
    recording->predicted = nature == JOB_PREDICTED;
    recording->synthetic |= json_is_true(json_member(header, "synthetic"));
    if (exported_number(header, "problems") > 0) {
        problems_note(&recording->problems, "the traces that this was exported from had problems, "
                                            "and what they lost is missing here too");
    }
    struct json_cursor cursor = json_enter(json_member(header, "sources"));
    struct buffer scratch = {0};
    for (struct json source; json_next_element(&cursor, &source);) {
        names_intern_text(&recording->sources, json_text(source, &scratch));
    }
    buffer_free(&scratch);
    return true;
}

enum span_role exported_role(const char *category, size_t length)
{
    for (size_t i = 0; i < STATED_ROW_COUNT; i++) {
        if (strlen(stated_rows[i].category) == length &&
            memcmp(stated_rows[i].category, category, length) == 0) {
            return stated_rows[i].role;
        }
    }
    return ROLE_PLAIN;
}

/* Members come in runs of first, count and stride. False if they pass `*allowed` in number. */
static bool read_members(struct json runs, struct process_group *group, int64_t *allowed)
{
    struct json_cursor cursor = json_enter(runs);
    for (struct json run; json_next_element(&cursor, &run);) {
        int64_t fields[3] = {0};
        for (size_t i = 0; i < COUNT_OF(fields); i++) {
            if (!json_integer(json_element(run, i), &fields[i]) || fields[i] < INT32_MIN ||
                fields[i] > INT32_MAX) {
                return false;
            }
        }
        if (fields[1] < 0 || fields[1] > *allowed) {
            return false;
        }
        *allowed -= fields[1];
        for (int64_t i = 0; i < fields[1]; i++) {
            VECTOR_PUSH(&group->members, (int32_t)(fields[0] + i * fields[2]));
        }
    }
    return true;
}

static void read_groups(struct json list, struct rank *rank, struct problems *problems)
{
    for (size_t i = 0; i < rank->groups.count; i++) {
        VECTOR_FREE(&rank->groups.at[i].members);
    }
    rank->groups.count = 0;
    int64_t allowed = MOST_GROUP_MEMBERS;
    struct json_cursor cursor = json_enter(list);
    for (struct json object; json_next_element(&cursor, &object);) {
        struct process_group group = {.name = exported_name(object, "name", &rank->names),
                                      .description =
                                          exported_name(object, "description", &rank->names)};
        if (!read_members(json_member(object, "members"), &group, &allowed)) {
            VECTOR_FREE(&group.members);
            problems_add(
                problems, PROBLEM_BAD_HEADER, rank_file(rank, 0), PROBLEM_NO_OFFSET, 1,
                "the members of a process group are malformed, or more than %s for one rank",
                quantity_count(MOST_GROUP_MEMBERS).text);
        }
        VECTOR_PUSH(&rank->groups, group);
    }
}

static void free_track(struct track *track)
{
    VECTOR_FREE(&track->spans);
    VECTOR_FREE(&track->marks);
    VECTOR_FREE(&track->samples);
}

struct row {
    int64_t first_tid;
    int64_t lanes;
    struct json object;
    size_t track; /* the first one seen of its lanes, or SIZE_MAX */
};

static int compare_tid_to_row(const void *key, const void *element)
{
    const int64_t tid = *(const int64_t *)key;
    const struct row *row = element;
    return tid < row->first_tid ? -1 : tid >= row->first_tid + row->lanes;
}

/* Spans that overlap were spread over several tids, for Perfetto's sake. Joins them again. */
static void join_lanes(struct json list, struct detail *detail)
{
    VECTOR(struct row) rows = {0};
    VECTOR_RESERVE(&rows, 1);
    struct json_cursor cursor = json_enter(list);
    for (struct json object; json_next_element(&cursor, &object);) {
        VECTOR_PUSH(&rows, (struct row){exported_number(object, "tid"),
                                        exported_number(object, "lanes"), object, SIZE_MAX});
    }
    size_t kept = 0;
    for (size_t i = 0; i < detail->tracks.count; i++) {
        struct track track = detail->tracks.at[i];
        int64_t tid = 0;
        struct row *row = NULL;
        if (track.kind != TRACK_COUNTER &&
            quantity_parse_integer(names_text(&detail->names, track.thread),
                                   names_length(&detail->names, track.thread), &tid)) {
            row = bsearch(&tid, rows.at, rows.count, sizeof *rows.at, compare_tid_to_row);
        }
        if (row != NULL && row->track != SIZE_MAX) {
            struct track *whole = &detail->tracks.at[row->track];
            VECTOR_APPEND(&whole->spans, track.spans.at, track.spans.count);
            VECTOR_APPEND(&whole->marks, track.marks.at, track.marks.count);
            free_track(&track);
            continue;
        }
        if (row != NULL) {
            row->track = kept;
            track.name = exported_name(row->object, "name", &detail->names);
            track.kind = (enum track_kind)exported_choice(json_member(row->object, "kind"),
                                                          exported_track_kinds);
        }
        detail->tracks.at[kept++] = track;
    }
    detail->tracks.count = kept;
    detail_sort(detail);
    VECTOR_FREE(&rows);
}

void exported_read_rank(const char *json, size_t length, struct rank *rank,
                        struct problems *problems)
{
    const struct json object = {json, length};
    rank->has_summary = true;
    rank->place = (struct place){.rank = exported_number(object, "rank"),
                                 .pp_rank = exported_number(object, "pp_rank"),
                                 .dp_rank = exported_number(object, "dp_rank"),
                                 .tp_rank = exported_number(object, "tp_rank"),
                                 .cp_rank = exported_number(object, "cp_rank")};
    rank->world_size = exported_number(object, "world_size");
    rank->pp_size = exported_number(object, "pp_size");
    rank->chunks = exported_number(object, "chunks");
    rank->host = exported_name(object, "host", &rank->names);
    rank->label = exported_name(object, "label", &rank->names);
    rank->timing = json_is_true(json_member(object, "timeless")) ? TIMING_NONE : TIMING_RUNS;
    rank->kind = json_is_true(json_member(object, "is_worker"))    ? RANK_WORKER
                 : json_is_true(json_member(object, "is_process")) ? RANK_PROCESS
                                                                   : RANK_OF_JOB;
    rank->time_base =
        (enum time_base)exported_choice(json_member(object, "time_base"), exported_time_bases);
    rank->numbering =
        (enum numbering)exported_choice(json_member(object, "numbering"), exported_numberings);
    rank->busy_from = BUSY_LABELS;
    while (rank->busy_from != BUSY_NONE &&
           !json_is(json_member(object, "busy_from"), busy_source_name(rank->busy_from))) {
        rank->busy_from--;
    }
    read_groups(json_member(object, "groups"), rank, problems);
    join_lanes(json_member(object, "rows"), rank->detail);
    exported_summary_read(rank, problems);

    struct interval extent;
    if (json_integer(json_member(object, "first_ns"), &extent.start_ns) &&
        json_integer(json_member(object, "last_ns"), &extent.end_ns) &&
        extent.start_ns >= -TIME_LIMIT_NS && extent.start_ns <= extent.end_ns &&
        extent.end_ns <= TIME_LIMIT_NS) {
        rank->extent = interval_cover(rank->extent, extent);
    }
}
