#include "view/viewer/go_to.h"

#include "base/memory.h"
#include "base/text.h"
#include "view/navigate/describe.h"
#include "view/navigate/moves.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

static bool go_to_step(struct navigator *navigator, struct loading *loading, int64_t number,
                       struct error *error)
{
    const struct measure *steps = &navigator->shown->steps;
    const size_t index = shown_find_step(navigator->shown, number);
    if (index < steps->steps.count && steps->steps.at[index].number == number) {
        navigator_to_step(navigator, index);
        return true;
    }
    if (loading_numbered_folder(loading, number)) {
        return true;
    }
    const struct run *run = loading_folders(loading);
    if (run == NULL && steps->steps.count == 0) {
        return error_set(error, "this trace has no steps");
    }
    return error_set(error, "no step %" PRId64 "; they run from %" PRId64 " to %" PRId64, number,
                     run != NULL ? run->step_folders.at[0] : steps->steps.at[0].number,
                     run != NULL ? VECTOR_LAST(&run->step_folders)
                                 : VECTOR_LAST(&steps->steps).number);
}

static bool show_rank(struct navigator *navigator, size_t rank_index)
{
    navigator_remember(navigator);
    navigator_to_rank(navigator, rank_index, ROW_NO_LANE);
    return true;
}

static bool go_to_rank(struct navigator *navigator, int64_t number, struct error *error)
{
    const struct job *job = navigator->shown->job;
    const size_t index = number <= INT32_MAX ? job_find_rank(job, (int32_t)number) : SIZE_MAX;
    if (index == SIZE_MAX) {
        return error_set(error, "no rank %" PRId64 " is loaded; they run from %d to %d", number,
                         job->ranks.at[0]->place.rank, VECTOR_LAST(&job->ranks)->place.rank);
    }
    return show_rank(navigator, index);
}

static bool go_to_stage(struct navigator *navigator, int64_t number, struct error *error)
{
    const struct rows *rows = &navigator->arrangement.rows;
    for (size_t i = 0; i < rows->list.count; i++) {
        if (rows->job->ranks.at[rows->list.at[i].rank_index]->place.pp_rank == number) {
            return show_rank(navigator, rows->list.at[i].rank_index);
        }
    }
    return error_set(error, "no row shows stage %" PRId64, number);
}

static bool go_to_lane(struct navigator *navigator, int64_t number, struct error *error)
{
    const size_t rank_index = navigator->position.selection.rank_index;
    const struct lanes *lanes = navigator->shown->held[rank_index].lanes;
    if (lanes == NULL || number >= (int64_t)lanes->list.count) {
        return error_set(error, "the selected rank is not open, or has no lane %" PRId64, number);
    }
    navigator_to_rank(navigator, rank_index, (size_t)number);
    return true;
}

static bool light_microbatch(struct navigator *navigator, int64_t number, struct error *error)
{
    const struct interval cursor = {navigator->position.cursor_ns, navigator->position.cursor_ns};
    const struct step_measure *step = shown_step_near(navigator->shown, cursor);
    const struct rank *rank = selection_rank(&navigator->position.selection);
    for (size_t i = 0; step != NULL && i < rank->items.count; i++) {
        if (rank->items.at[i].step == step->number && rank->items.at[i].work.microbatch == number) {
            navigator_light(navigator, (int32_t)number, step->number);
            return true;
        }
    }
    return error_set(error, "the selected rank has no microbatch %" PRId64 " in this step", number);
}

/* `pane` is NULL for the timeline. What is selected stays in view. */
static void scroll_to(struct navigator *navigator, struct pane *pane, size_t top)
{
    if (pane != NULL) {
        pane->scroll.top = top;
    } else {
        arrangement_scroll(&navigator->arrangement, top, navigator->arrangement.selected_row);
    }
}

/* A time with a sign counts from `from_ns`. */
static bool read_time(const char *text, int64_t from_ns, int64_t *time_ns, struct error *error)
{
    const int sign = (text[0] == '+') - (text[0] == '-');
    if (!quantity_parse_time(text + (sign != 0), time_ns)) {
        return error_set(error,
                         "type a time with its unit (1.5s, 250us), step N, rank N or stage N");
    }
    if (sign != 0) {
        *time_ns = quantity_add(from_ns, sign * *time_ns);
    }
    return true;
}

static bool refuse_time(const struct navigator *navigator, struct error *error)
{
    const struct interval bounds = navigator->shown->bounds;
    return error_set(error, "that lies outside the trace, which runs from %s to %s",
                     describe_instant(navigator, bounds.start_ns).text,
                     describe_instant(navigator, bounds.end_ns).text);
}

static bool go_to_range(struct navigator *navigator, const char *start, const char *end,
                        struct error *error)
{
    const bool views = text_starts_with(start, "view");
    const bool selects = text_starts_with(start, "select");
    start += views ? strlen("view") : selects ? strlen("select") : 0;
    struct interval range;
    /* A view may begin before zero. */
    if (!read_time(start, views || selects ? 0 : navigator->position.cursor_ns, &range.start_ns,
                   error) ||
        !read_time(end, end[0] == '+' ? range.start_ns : 0, &range.end_ns, error)) {
        return false;
    }
    if (range.end_ns < range.start_ns + !selects) {
        return error_set(error, "a range must end after it starts");
    }
    const struct interval inside = interval_clip(range, navigator->shown->bounds);
    if (inside.end_ns < inside.start_ns + !selects) {
        return refuse_time(navigator, error);
    }
    if (views) {
        navigator_remember(navigator);
        position_fit(&navigator->position, range);
        position_follow_steps(&navigator->position);
    } else if (selects) {
        navigator_select(navigator, range);
    } else {
        navigator_mark(navigator, range);
        moves_act(navigator, ACTION_FIT_SELECTION);
    }
    return true;
}

static bool go_to_time(struct navigator *navigator, const char *text, struct error *error)
{
    const struct interval bounds = navigator->shown->bounds;
    int64_t time_ns = 0;
    if (!read_time(text, navigator->position.cursor_ns, &time_ns, error)) {
        return false;
    }
    if (time_ns < bounds.start_ns || time_ns > bounds.end_ns) {
        return refuse_time(navigator, error);
    }
    navigator_remember(navigator);
    navigator_to_time(navigator, time_ns);
    return true;
}

static bool read_numbered(const char *text, const char *word, int64_t *number)
{
    const size_t length = strlen(word);
    return text_starts_with(text, word) && isdigit((unsigned char)text[length]) &&
           quantity_parse_integer(text + length, strlen(text + length), number);
}

/* `text` is in small letters and without spaces, and may be changed. */
static bool go_to_place(struct navigator *navigator, struct panes *panes, struct loading *loading,
                        char *text, struct error *error)
{
    int64_t number = 0;
    if (read_numbered(text, "step", &number) || read_numbered(text, "s", &number)) {
        return go_to_step(navigator, loading, number, error);
    }
    if (read_numbered(text, "rank", &number) || read_numbered(text, "r", &number)) {
        return go_to_rank(navigator, number, error);
    }
    if (read_numbered(text, "stage", &number)) {
        return go_to_stage(navigator, number, error);
    }
    if (read_numbered(text, "folder", &number)) {
        return loading_numbered_folder(loading, number) ||
               error_set(error, "there is no step folder %" PRId64, number);
    }
    if (read_numbered(text, "lane", &number)) {
        return go_to_lane(navigator, number, error);
    }
    if (read_numbered(text, "microbatch", &number)) {
        return light_microbatch(navigator, number, error);
    }
    if (read_numbered(text, "line", &number)) {
        panes->list[panes->current].scroll.line = (size_t)number;
        panes->list[panes->current].seek_row = false;
        return true;
    }
    if (read_numbered(text, "top", &number)) {
        scroll_to(navigator, panes_focused(panes), (size_t)number);
        return true;
    }
    char *dots = strstr(text, "..");
    char *parting = dots != NULL ? dots : strchr(text + 1, '-');
    if (parting == NULL) {
        return go_to_time(navigator, text, error);
    }
    *parting = '\0';
    return go_to_range(navigator, text, parting + (dots != NULL ? 2 : 1), error);
}

bool go_to_submit(struct navigator *navigator, struct panes *panes, struct loading *loading,
                  const char *text, enum action *action, struct error *error)
{
    struct buffer plain = {0};
    for (; *text != '\0'; text++) {
        if (*text != ' ') {
            buffer_add_char(&plain, (char)tolower((unsigned char)*text));
        }
    }
    *action =
        strcmp(buffer_text(&plain), "q") == 0 ? ACTION_QUIT : action_named(buffer_text(&plain));
    const bool done = *action != ACTION_COUNT || plain.length == 0 ||
                      go_to_place(navigator, panes, loading, plain.bytes, error);
    buffer_free(&plain);
    return done;
}
