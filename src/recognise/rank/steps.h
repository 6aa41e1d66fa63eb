/* Which step each span of a rank belongs to. */
#ifndef RANKLINE_RECOGNISE_RANK_STEPS_H
#define RANKLINE_RECOGNISE_RANK_STEPS_H

#include "recognise/rank/call_list.h"
#include "recognise/rank/draft.h"

struct step_edge {
    int64_t start_ns;
    int64_t number;
    size_t step; /* index in the rank's steps */
};

struct step_map {
    const struct rank *rank;
    VECTOR(struct step_edge) edges; /* by time; the first is at INT64_MIN */
    bool from_facts;                /* a span's own argument goes before its time */
    struct interval current;        /* the stretch between edges that was last asked for */
    size_t current_step;
};

/* Makes the rank's steps, from markers, else arguments, else repeats among the drafts, and gives
 * each draft its own. In a pipeline whose items have no numbers, the optimizer ends a step.
 * The caller frees the map's edges. */
struct step_map steps_find(struct catalog *catalog, struct drafts *drafts,
                           const struct call_list *calls, bool is_pipeline);

size_t steps_look_up(struct step_map *map, const struct span *span, int64_t host_ns);

/* The index of the step of a span, which may be NULL, that began or was launched at `host_ns`. */
static inline size_t steps_index(struct step_map *map, const struct span *span, int64_t host_ns)
{
    bool is_current =
        !map->from_facts && host_ns >= map->current.start_ns && host_ns < map->current.end_ns;
    return is_current ? map->current_step : steps_look_up(map, span, host_ns);
}

#endif
