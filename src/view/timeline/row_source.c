#include "view/timeline/row_source.h"

#include "base/map.h"
#include "base/memory.h"
#include "base/quantity.h"
#include "model/span_name.h"
#include "view/timeline/name_match.h"
#include "view/timeline/strip.h"

#include <stdio.h>
#include <string.h>

#define MOST_PRIMES 3

/* A screen of strips smaller than the first takes less than a frame to index. The second bounds the
 * memory spent on rows that may never be seen. */
#define FEWEST_PREPARED_ENTRIES 2000
#define MOST_PREPARED_ENTRIES 8000000

/* Positions, and what they were looked for with. */
struct found {
    bool valid;
    uint64_t key;
    int64_t step;
    struct positions positions;
};

struct lane_cache {
    struct span_index waits;
    struct found matches;
};

/* A rank's detail may be dropped and read again between frames. It comes back the same, so what is
 * known of its lanes by position stays true. */
struct rank_cache {
    struct span_index strip;
    bool pauses_add_up;
    bool has_traffic;
    struct span_index traffic;
    struct found matches;
    struct found followed;
    struct map lane_slots;
    VECTOR(struct lane_cache *) lanes;
};

struct timeline {
    const struct job *job;
    const struct hang *hang;   /* or NULL */
    struct rank_cache **ranks; /* NULL until first needed */
    struct legend legend;      /* of the last frame */
    /* These last for a frame. */
    struct name_matcher matcher;  /* zeroed until it is needed */
    const struct names *searched; /* the table whose names have `matched` */
    uint8_t *matched;
    struct names kernels; /* whole names, and for each id less one its id in `short_names` */
    VECTOR(name_id) shortened;
    struct names short_names;
};

struct timeline *timeline_new(const struct job *job)
{
    struct timeline *timeline = memory_alloc(1, sizeof *timeline);
    timeline->job = job;
    timeline->ranks = memory_alloc(job->ranks.count, sizeof *timeline->ranks);
    return timeline;
}

static void free_rank_cache(struct rank_cache *cache)
{
    for (size_t i = 0; i < cache->lanes.count; i++) {
        span_index_free(&cache->lanes.at[i]->waits);
        VECTOR_FREE(&cache->lanes.at[i]->matches.positions);
        free(cache->lanes.at[i]);
    }
    VECTOR_FREE(&cache->lanes);
    map_free(&cache->lane_slots);
    span_index_free(&cache->strip);
    span_index_free(&cache->traffic);
    VECTOR_FREE(&cache->matches.positions);
    VECTOR_FREE(&cache->followed.positions);
    free(cache);
}

void timeline_free(struct timeline *timeline)
{
    if (timeline == NULL) {
        return;
    }
    for (size_t i = 0; i < timeline->job->ranks.count; i++) {
        if (timeline->ranks[i] != NULL) {
            free_rank_cache(timeline->ranks[i]);
        }
    }
    free(timeline->ranks);
    row_source_end_frame(timeline);
    names_free(&timeline->kernels);
    VECTOR_FREE(&timeline->shortened);
    names_free(&timeline->short_names);
    free(timeline);
}

void row_source_end_frame(struct timeline *timeline)
{
    if (timeline->matcher.regex != NULL) {
        name_matcher_free(&timeline->matcher);
        timeline->matcher = (struct name_matcher){0};
    }
    free(timeline->matched);
    timeline->matched = NULL;
    timeline->searched = NULL;
}

struct legend *row_source_legend(struct timeline *timeline)
{
    return &timeline->legend;
}

static struct rank_cache *rank_cache_of(struct timeline *timeline, size_t rank_index)
{
    if (timeline->ranks[rank_index] == NULL) {
        struct rank_cache *cache = memory_alloc(1, sizeof *cache);
        cache->strip =
            strip_of_rank(timeline->job->ranks.at[rank_index],
                          timeline->hang != NULL ? timeline->hang->ranks[rank_index].call : NULL);
        cache->pauses_add_up = strip_pauses_add_up(&cache->strip);
        timeline->ranks[rank_index] = cache;
    }
    return timeline->ranks[rank_index];
}

void timeline_prepare(struct timeline *timeline, const struct hang *hang)
{
    timeline->hang = hang;
    size_t entries = 0;
    for (size_t i = 0; i < timeline->job->ranks.count && entries < MOST_PREPARED_ENTRIES; i++) {
        const struct rank *rank = timeline->job->ranks.at[i];
        size_t size = rank->items.count + rank->calls.count;
        for (size_t step = 0; step < rank->steps.count; step++) {
            size += rank->steps.at[step].busy.count;
        }
        if (size >= FEWEST_PREPARED_ENTRIES) {
            struct row_source source;
            row_source_of_traffic(timeline, &(struct row){.kind = ROW_RANK, .rank_index = i},
                                  &source);
            entries += timeline->ranks[i]->strip.entries.count + source.index->entries.count;
        }
    }
}

static bool communicates(uint8_t span_class)
{
    return span_class == CLASS_COLLECTIVE || span_class == CLASS_P2P;
}

static int compare_ids(const void *left, const void *right)
{
    return COMPARE(((const struct span_entry *)left)->id, ((const struct span_entry *)right)->id);
}

/* For each span that is one of the rank's calls, its wait, with the span's position as the id. */
static struct span_index find_waits(const struct rank *rank, const struct span_index *lane)
{
    bool any = false;
    for (size_t i = 0; i < lane->group_count; i++) {
        any |= communicates(lane->groups[i]);
    }
    struct span_index found = {0};
    for (size_t i = 0; any && i < rank->calls.count; i++) {
        const struct call *call = &rank->calls.at[i];
        const struct interval wait = strip_call_wait(call);
        if (interval_length(wait) == 0 || wait.end_ns > call->end_ns) {
            continue;
        }
        const size_t at = span_index_find(lane, 0, call->end_ns - 1);
        if (at < lane->entries.count && lane->entries.at[at].start_ns == call->start_ns &&
            lane->entries.at[at].end_ns == call->end_ns &&
            communicates(lane->entries.at[at].group)) {
            VECTOR_PUSH(&found.entries,
                        (struct span_entry){wait.start_ns, wait.end_ns, (uint32_t)at,
                                            lane->entries.at[at].group});
        }
    }
    VECTOR_SORT(&found.entries, compare_ids);
    struct span_index waits = {0};
    for (size_t i = 0; i < found.entries.count; i++) {
        if (i == 0 || found.entries.at[i].id != found.entries.at[i - 1].id) {
            span_index_add(&waits, found.entries.at[i]);
        }
    }
    span_index_free(&found);
    span_index_finish(&waits);
    return waits;
}

static struct lane_cache *lane_cache_of(struct timeline *timeline, const struct row *row)
{
    struct rank_cache *cache = rank_cache_of(timeline, row->rank_index);
    const size_t slot = map_get(&cache->lane_slots, row->lane);
    if (slot < cache->lanes.count) {
        return cache->lanes.at[slot];
    }
    struct lane_cache *lane = memory_alloc(1, sizeof *lane);
    lane->waits =
        find_waits(timeline->job->ranks.at[row->rank_index], &row->lanes->list.at[row->lane].index);
    map_put(&cache->lane_slots, row->lane, cache->lanes.count);
    VECTOR_PUSH(&cache->lanes, lane);
    return lane;
}

struct row_source row_source_of(struct timeline *timeline, const struct row *row)
{
    const struct rank *rank = timeline->job->ranks.at[row->rank_index];
    const struct rank_cache *cache = rank_cache_of(timeline, row->rank_index);
    struct row_source source = {.timeline = timeline,
                                .job = timeline->job,
                                .rank = rank,
                                .index = &cache->strip,
                                .pauses_add_up = row->kind == ROW_RANK && cache->pauses_add_up,
                                .shift_ns = -job_time(timeline->job, rank, 0),
                                .picked = INTERVAL_NOTHING};
    for (uint8_t group = 0; group < SPAN_INDEX_GROUPS; group++) {
        const bool is_class = row->kind == ROW_LANE && group < CLASS_COUNT;
        source.inks[group] = is_class ? (uint8_t)strip_ink_of_class(group) : group;
    }
    if (row->kind == ROW_LANE) {
        const struct span_index *waits = &lane_cache_of(timeline, row)->waits;
        source.lanes = row->lanes;
        source.lane = row->lane;
        source.index = &row->lanes->list.at[row->lane].index;
        source.waits = waits->entries.count > 0 ? waits : NULL;
    }
    return source;
}

bool row_source_of_traffic(struct timeline *timeline, const struct row *row,
                           struct row_source *source)
{
    *source = row_source_of(timeline, row);
    struct rank_cache *cache = rank_cache_of(timeline, row->rank_index);
    if (!cache->has_traffic && strip_shows_kernels(source->rank)) {
        cache->traffic = strip_of_traffic(source->rank);
        cache->has_traffic = true;
    }
    source->index = &cache->traffic;
    return cache->traffic.entries.count > 0;
}

void row_source_drop_traffic(struct row_source *source)
{
    for (enum ink ink = 0; ink < INK_COUNT; ink++) {
        source->inks[ink] = (uint8_t)(ink_is_traffic(ink) ? INK_IDLE : ink);
    }
}

struct interval row_source_stored(const struct row_source *source, struct interval job_time)
{
    return shifted_by(job_time, source->shift_ns);
}

struct interval row_source_job_time(const struct row_source *source, struct interval stored)
{
    return shifted_by(stored, -source->shift_ns);
}

static uint32_t strip_id(const struct row_source *source, size_t entry)
{
    return source->lanes != NULL || entry == NO_ENTRY ? STRIP_NO_ID
                                                      : source->index->entries.at[entry].id;
}

const struct work_item *row_source_item(const struct row_source *source, size_t entry)
{
    const uint32_t id = strip_id(source, entry);
    return id != STRIP_NO_ID && strip_id_is_item(source->index->entries.at[entry].group)
               ? &source->rank->items.at[id]
               : NULL;
}

const struct call *row_source_call(const struct row_source *source, size_t entry)
{
    const uint32_t id = strip_id(source, entry);
    return id != STRIP_NO_ID && !strip_id_is_item(source->index->entries.at[entry].group)
               ? &source->rank->calls.at[id]
               : NULL;
}

bool row_source_same(const struct row_source *source, size_t first, size_t second)
{
    return first == second ||
           (source->lanes == NULL && strip_id(source, first) == strip_id(source, second));
}

uint32_t row_source_shade(const struct row_source *source, size_t entry)
{
    if (source->lanes != NULL) {
        const struct detail *detail = source->lanes->detail;
        const struct span *span = lanes_span(source->lanes, source->lane, entry);
        const int32_t microbatch = detail_facts(detail, span)->work.microbatch;
        if (microbatch != UNKNOWN) {
            return (uint32_t)microbatch;
        }
        return span->name == NAME_EMPTY ? 0 : detail->names.entries.at[span->name - 1].hash;
    }
    const struct work_item *item = row_source_item(source, entry);
    if (item == NULL || item->work.kind == WORK_NONE) {
        return 0;
    }
    return item->work.microbatch != UNKNOWN ? (uint32_t)item->work.microbatch
                                            : source->index->entries.at[entry].id % 2;
}

/* Shortening may demangle, which is too slow to do in every frame. */
static const char *short_kernel_name(struct timeline *timeline, const char *name)
{
    const name_id id = names_intern_text(&timeline->kernels, name);
    if (id == NAME_EMPTY) {
        return name;
    }
    if (id > timeline->shortened.count) {
        struct buffer text = {0};
        span_name_add_short(&text, name);
        const name_id short_id = names_intern_text(&timeline->short_names, buffer_text(&text));
        VECTOR_PUSH(&timeline->shortened, short_id);
        buffer_free(&text);
    }
    return names_text(&timeline->short_names, timeline->shortened.at[id - 1]);
}

/* "F3''" for a rank's third chunk, which looks like its second; then "F3"; then "3". */
static struct entry_label label_of_work(const struct work *work)
{
    struct entry_label label = {0};
    const struct work_label plain = work_label(work);
    const int primes = work->chunk > 1 && work->chunk <= MOST_PRIMES ? work->chunk : 0;
    const size_t length = strlen(plain.text);
    memcpy(label.forms[0], plain.text, length);
    memset(label.forms[0] + length, '\'', (size_t)primes);
    memcpy(label.forms[1], plain.text, length);
    const char *number = plain.text + strcspn(plain.text, "0123456789");
    memcpy(label.forms[2], number, strspn(number, "0123456789"));
    return label;
}

struct entry_label row_source_label(const struct row_source *source, size_t entry, enum ink ink)
{
    struct entry_label label = {.length_ns = INT64_MAX};
    const struct work_item *item = row_source_item(source, entry);
    const struct call *call = row_source_call(source, entry);
    const bool pipeline = strip_shows_pipeline(source->rank);
    if (source->lanes != NULL && entry != NO_ENTRY) {
        const struct span *span = lanes_span(source->lanes, source->lane, entry);
        const char *name = names_text(&source->lanes->detail->names, span->name);
        label.name = span->role == ROLE_KERNEL ? short_kernel_name(source->timeline, name) : name;
    } else if (item != NULL && (pipeline || item->work.microbatch != UNKNOWN)) {
        label = label_of_work(&item->work);
        label.length_ns = item->end_ns - item->start_ns;
    } else if (call != NULL && ink == INK_CALL_WAIT) {
        const char *name = names_text(&source->rank->names, call->name);
        if (call->operation != OPERATION_UNKNOWN && call->kind != CALL_WAIT) {
            snprintf(label.forms[0], sizeof label.forms[0], "waiting in %.24s", name);
            snprintf(label.forms[1], sizeof label.forms[1], "%.24s", name);
        }
        snprintf(label.forms[2], sizeof label.forms[2], "%s", theme_ink_name(ink));
    } else if (call != NULL && ink != INK_IDLE) {
        label.name = names_text(&source->rank->names, call->name);
    } else if (source->lanes == NULL && ink != INK_IDLE && ink != INK_NAMED && ink != INK_WAIT &&
               !(pipeline && ink_is_work(ink))) {
        snprintf(label.forms[0], sizeof label.forms[0], "%s", theme_ink_name(ink));
    }
    return label;
}

static bool name_matches(struct timeline *timeline, const struct names *names, name_id name)
{
    if (timeline->searched != names) {
        free(timeline->matched);
        timeline->searched = names;
        timeline->matched = memory_alloc(names_count(names), sizeof *timeline->matched);
    }
    return name_matcher_try(&timeline->matcher, timeline->matched, names, name) == NAME_MATCH_YES;
}

static bool entry_matches(const struct row_source *source, const struct highlights *highlights,
                          size_t entry)
{
    struct timeline *timeline = source->timeline;
    if (timeline->matcher.regex == NULL) {
        timeline->matcher = name_matcher_make(highlights->search, NULL);
    }
    if (source->lanes != NULL) {
        return name_matches(timeline, &source->lanes->detail->names,
                            lanes_span(source->lanes, source->lane, entry)->name);
    }
    const struct work_item *item = row_source_item(source, entry);
    return item != NULL && (name_matches(timeline, &source->rank->names, item->name) ||
                            name_matcher_has_label(&timeline->matcher, &item->work));
}

static bool entry_is_followed(const struct row_source *source, const struct highlights *highlights,
                              size_t entry)
{
    const struct work_item *item = row_source_item(source, entry);
    return item != NULL && (highlights->step == UNKNOWN || item->step == highlights->step) &&
           (item->work.microbatch == highlights->microbatch ||
            (item->work.kind == WORK_OVERLAPPED &&
             item->work.backward_microbatch == highlights->microbatch));
}

typedef bool entry_test(const struct row_source *source, const struct highlights *highlights,
                        size_t entry);

static const struct positions *find(struct found *found, uint64_t key, int64_t step,
                                    const struct row_source *source,
                                    const struct highlights *highlights, entry_test *test)
{
    if (!found->valid || found->key != key || found->step != step) {
        *found = (struct found){true, key, step, found->positions};
        found->positions.count = 0;
        for (size_t entry = 0; entry < source->index->entries.count; entry++) {
            if (test(source, highlights, entry)) {
                VECTOR_PUSH(&found->positions, (uint32_t)entry);
            }
        }
    }
    return &found->positions;
}

void row_source_highlight(struct row_source *source, const struct row *row,
                          const struct highlights *highlights, bool selected)
{
    struct rank_cache *cache = rank_cache_of(source->timeline, row->rank_index);
    if (selected) {
        source->picked = row_source_stored(source, highlights->picked);
    }
    if (highlights->search != NULL) {
        struct found *found = row->kind == ROW_LANE ? &lane_cache_of(source->timeline, row)->matches
                                                    : &cache->matches;
        source->matches =
            find(found, highlights->search_serial, UNKNOWN, source, highlights, entry_matches);
    }
    if (row->kind == ROW_RANK && highlights->microbatch != UNKNOWN) {
        source->followed = find(&cache->followed, (uint64_t)highlights->microbatch,
                                highlights->step, source, highlights, entry_is_followed);
    }
    if (row->kind == ROW_RANK && highlights->critical != NULL) {
        source->critical = &highlights->critical[row->rank_index];
    }
}
