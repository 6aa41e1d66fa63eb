#include "view/navigate/bubbles.h"

enum { MOST_LISTED = 1000 };

static int compare_largest_first(const void *left, const void *right)
{
    const struct bubble *a = left;
    const struct bubble *b = right;
    return COMPARE(interval_length(b->time), interval_length(a->time));
}

static void keep_largest(struct bubbles *bubbles)
{
    VECTOR_SORT(&bubbles->largest, compare_largest_first);
    if (bubbles->largest.count > MOST_LISTED) {
        bubbles->largest.count = MOST_LISTED;
    }
}

static void add_bubble(struct bubbles *bubbles, struct bubble bubble)
{
    /* Once the list has been cut, its first MOST_LISTED are in order. */
    const bool was_cut = ++bubbles->total > (size_t)2 * MOST_LISTED;
    if (was_cut && compare_largest_first(&bubble, &bubbles->largest.at[MOST_LISTED - 1]) >= 0) {
        return;
    }
    VECTOR_PUSH(&bubbles->largest, bubble);
    if (bubbles->largest.count == (size_t)2 * MOST_LISTED) {
        keep_largest(bubbles);
    }
}

static void add_step(struct bubbles *bubbles, const struct job *job, size_t rank_index,
                     const struct step_measure *step)
{
    const struct rank *rank = job->ranks.at[rank_index];
    const struct rank_step *own = rank_find_step(rank, step->number);
    if (own == NULL || rank->busy_from == BUSY_NONE) {
        return;
    }
    struct interval window = job_stored_interval(job, rank, step->window);
    const struct intervals whole = {&window, 1, 1};
    struct intervals gaps = intervals_subtract(&whole, &own->busy);
    struct intervals idle = intervals_subtract(&gaps, &rank->unrecorded);
    for (size_t i = 0; i < idle.count; i++) {
        add_bubble(bubbles, (struct bubble){job_interval(job, rank, idle.at[i]), rank_index});
    }
    VECTOR_FREE(&gaps);
    VECTOR_FREE(&idle);
}

static void list_bubbles(struct bubbles *bubbles, const struct arrangement *arrangement)
{
    for (size_t i = 0; i < arrangement->rows.list.count; i++) {
        const struct row *row = &arrangement->rows.list.at[i];
        for (size_t j = 0; row->kind == ROW_RANK && j < arrangement->measure.steps.count; j++) {
            add_step(bubbles, arrangement->shown->job, row->rank_index,
                     &arrangement->measure.steps.at[j]);
        }
    }
    keep_largest(bubbles);
    bubbles->listed = true;
}

void bubbles_move(struct bubbles *bubbles, struct navigator *navigator, int direction)
{
    const bool first = !bubbles->listed;
    if (first) {
        list_bubbles(bubbles, &navigator->arrangement);
    }
    if (bubbles->largest.count == 0) {
        context_remark(navigator->context,
                       navigator->shown->job->busy_from == BUSY_NONE
                           ? "nothing here has a duration, so idle time is not known"
                           : "no rank is idle here");
        return;
    }
    const size_t next = first ? 0 : bubbles->current + (size_t)direction;
    if (next < bubbles->largest.count) {
        bubbles->current = next;
    } else if (direction > 0) {
        context_remark(navigator->context, "that is the smallest of the %zu largest",
                       bubbles->largest.count);
    }
    /* The steps in view stay as they are, or the list would change while it is gone through. */
    const struct bubble bubble = bubbles->largest.at[bubbles->current];
    navigator_remember(navigator);
    navigator_to_rank(navigator, bubble.rank_index, ROW_NO_LANE);
    position_frame(&navigator->position, bubble.time);
    position_choose(&navigator->position,
                    (struct pick){.kind = PICK_GAP, .ink = INK_IDLE, .time = bubble.time});
}

bool bubbles_is_at_current(const struct bubbles *bubbles, const struct selection *selection)
{
    return bubbles->largest.count > 0 && selection->chosen && selection->pick.kind == PICK_GAP &&
           selection->rank_index == bubbles->largest.at[bubbles->current].rank_index &&
           selection->pick.time.start_ns == bubbles->largest.at[bubbles->current].time.start_ns;
}

void bubbles_forget(struct bubbles *bubbles)
{
    VECTOR_FREE(&bubbles->largest);
    *bubbles = (struct bubbles){0};
}
