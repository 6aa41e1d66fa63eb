/* Finding things in the timeline's rows: at a time, next to another, or under the mouse. */
#include "view/timeline/timeline.h"

#include "base/quantity.h"
#include "view/timeline/row_cells.h"
#include "view/timeline/strip.h"

#define NO_PICK ((struct pick){.kind = PICK_NOTHING, .time = {INT64_MAX, INT64_MIN}})

static const struct track *track_of(const struct row_source *source)
{
    return &source->lanes->detail->tracks.at[source->lanes->list.at[source->lane].track];
}

static struct pick pick_sample(const struct row_source *source, size_t index)
{
    const struct track *track = track_of(source);
    if (index >= track->samples.count) {
        return NO_PICK;
    }
    const size_t next = index + 1 < track->samples.count ? index + 1 : index;
    const struct interval time = {track->samples.at[index].time_ns,
                                  track->samples.at[next].time_ns};
    return (struct pick){PICK_SAMPLE, index, INK_COUNTER, row_source_job_time(source, time)};
}

static struct pick pick_item(const struct row_source *source, size_t index)
{
    if (index >= source->rank->items.count) {
        return NO_PICK;
    }
    const struct work_item *item = &source->rank->items.at[index];
    const struct interval time = {item->start_ns, item->end_ns};
    return (struct pick){PICK_ITEM, index, strip_ink_of_work(item->work.kind),
                         row_source_job_time(source, time)};
}

static struct pick pick_entry(const struct row_source *source, size_t entry)
{
    if (entry >= source->index->entries.count) {
        return NO_PICK;
    }
    const struct span_entry *at = &source->index->entries.at[entry];
    if (row_source_item(source, entry) != NULL) {
        return pick_item(source, at->id);
    }
    const struct call *call = row_source_call(source, entry);
    if (call != NULL && at->start_ns < at->end_ns) {
        return (struct pick){
            PICK_STRETCH, entry, strip_ink_of_call(call->kind),
            row_source_job_time(source, (struct interval){call->start_ns, call->end_ns})};
    }
    const struct interval time = {at->start_ns, at->end_ns};
    return (struct pick){source->lanes != NULL ? PICK_SPAN : PICK_STRETCH, entry,
                         source->inks[at->group], row_source_job_time(source, time)};
}

/* In a rank row a wait is part of a gap, not a thing of its own. So is whatever the host does in a
 * pipeline's bubble, and anywhere its many short turns between operators and Python. */
static bool is_pickable(const struct row_source *source, size_t entry)
{
    const struct span_entry *at = &source->index->entries.at[entry];
    const bool in_gap =
        at->group == INK_WAIT ||
        (ink_is_host(at->group) && (at->group >= INK_LAUNCH || strip_shows_pipeline(source->rank)));
    return source->lanes != NULL || !in_gap || at->start_ns == at->end_ns;
}

/* The nearest pickable entry at or after `entry`, or before it; NO_ENTRY if there is none. */
static size_t pickable_from(const struct row_source *source, size_t entry, int direction)
{
    const size_t step = direction < 0 ? SIZE_MAX : 1;
    for (entry -= direction < 0; entry < source->index->entries.count; entry += step) {
        if (is_pickable(source, entry)) {
            return entry;
        }
    }
    return NO_ENTRY;
}

static struct pick pick_gap(const struct row_source *source, size_t next)
{
    const struct span_entry *entries = source->index->entries.at;
    const size_t before = pickable_from(source, next, -1);
    const size_t after = pickable_from(source, next, 1);
    struct interval time = row_source_stored(source, (struct interval){0, source->job->length_ns});
    time.start_ns = before != NO_ENTRY ? entries[before].end_ns : time.start_ns;
    time.end_ns = after != NO_ENTRY ? entries[after].start_ns : time.end_ns;
    time.end_ns = quantity_max(time.start_ns, time.end_ns);
    return (struct pick){PICK_GAP, 0, INK_IDLE, row_source_job_time(source, time)};
}

struct pick timeline_pick(struct timeline *timeline, const struct row *row, struct interval time)
{
    if (row->kind == ROW_MESSAGE || time.start_ns > time.end_ns) {
        return NO_PICK;
    }
    const struct row_source source = row_source_of(timeline, row);
    time = row_source_stored(&source, time);
    time.end_ns = quantity_max(time.end_ns, quantity_add(time.start_ns, 1));
    if (row_is_counter(row)) {
        return pick_sample(&source,
                           lanes_samples_until(row->lanes, row->lane, time.end_ns - 1) - 1);
    }
    const struct span_index *index = source.index;
    const size_t first = span_index_find(index, 0, time.start_ns);
    size_t longest = NO_ENTRY;
    int64_t longest_ns = -1;
    for (size_t entry = first;
         entry < index->entries.count && index->entries.at[entry].start_ns < time.end_ns; entry++) {
        const struct interval whole = {index->entries.at[entry].start_ns,
                                       index->entries.at[entry].end_ns};
        const int64_t inside_ns = interval_length(interval_clip(whole, time));
        if (inside_ns > longest_ns && is_pickable(&source, entry)) {
            longest = entry;
            longest_ns = inside_ns;
        }
    }
    return longest != NO_ENTRY ? pick_entry(&source, longest) : pick_gap(&source, first);
}

struct pick timeline_pick_index(struct timeline *timeline, const struct row *row, size_t index)
{
    if (row->kind == ROW_MESSAGE) {
        return NO_PICK;
    }
    const struct row_source source = row_source_of(timeline, row);
    if (row_is_counter(row)) {
        return pick_sample(&source, index);
    }
    return row->kind == ROW_LANE ? pick_entry(&source, index) : pick_item(&source, index);
}

/* The first entry that starts at or after a time. */
static size_t first_starting(const struct span_index *index, int64_t time_ns)
{
    const size_t entry = span_index_find(index, 0, time_ns);
    return entry + (entry < index->entries.count && index->entries.at[entry].start_ns < time_ns);
}

struct pick timeline_neighbour(struct timeline *timeline, const struct row *row, struct pick from,
                               int direction)
{
    if (row->kind == ROW_MESSAGE) {
        return NO_PICK;
    }
    const struct row_source source = row_source_of(timeline, row);
    const size_t beside = direction < 0 ? from.index - 1 : from.index + 1;
    const struct interval time = {quantity_add(from.time.start_ns, source.shift_ns),
                                  quantity_add(from.time.end_ns, source.shift_ns)};
    if (row_is_counter(row)) {
        const size_t until = lanes_samples_until(row->lanes, row->lane, time.start_ns);
        return pick_sample(&source, from.kind == PICK_SAMPLE ? beside : until - (direction < 0));
    }
    /* In a pipeline every item gets its turn, even one that is too short to be in the strip. */
    if (from.kind == PICK_ITEM && strip_shows_pipeline(source.rank)) {
        return pick_item(&source, beside);
    }
    size_t entry = from.index + (direction >= 0);
    if (from.kind != PICK_SPAN && from.kind != PICK_STRETCH) {
        const bool past_item = from.kind == PICK_ITEM && direction >= 0;
        const int64_t after_ns = quantity_max(time.end_ns, quantity_add(time.start_ns, 1));
        entry = first_starting(source.index, past_item ? after_ns : time.start_ns);
    }
    entry = pickable_from(&source, entry, direction);
    /* A call's wait and its transfer are one stop. */
    const struct call *left = from.kind == PICK_STRETCH && from.index < source.index->entries.count
                                  ? row_source_call(&source, from.index)
                                  : NULL;
    while (left != NULL && row_source_call(&source, entry) == left) {
        entry = pickable_from(&source, entry + (direction >= 0), direction);
    }
    return pick_entry(&source, entry);
}

struct hit timeline_hit(const struct scene *scene, int x, int y)
{
    const struct rows *rows = scene->rows;
    const struct rect plot = timeline_plot(rows, scene->area);
    const int column = (int)quantity_max(0, quantity_min(x - plot.x, plot.width - 1));
    struct hit hit = {HIT_NOTHING, SIZE_MAX, viewport_cell(&scene->viewport, column)};
    if (!rect_holds(scene->area, x, y)) {
        return hit;
    }
    if (y < plot.y) {
        hit.part = HIT_AXIS;
        return hit;
    }
    hit.row = rows_shown_at(rows, scene->first_row, y - plot.y);
    if (hit.row == SIZE_MAX) {
        return hit;
    }
    hit.part = x < plot.x ? HIT_NAME : x < plot.x + plot.width ? HIT_CELL : HIT_BUBBLE;

    return hit;
}
