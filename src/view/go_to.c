#include "view/go_to.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "base/text.h"
#include "view/describe.h"
#include "view/general.h"
#include "view/navigate.h"
#include "view/state.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

static bool go_to_step(struct viewer *viewer, int64_t number, struct error *error)
{
    const struct measure *steps = &viewer->subject->steps;
    const size_t index = subject_find_step(viewer->subject, number);
    if (index < steps->steps.count && steps->steps.at[index].number == number) {
        navigate_to_steps(viewer, index, index);
        return true;
    }
    if (loading_numbered_folder(viewer, number)) {
        return true;
    }
    const struct run *run = loading_folders(&viewer->loading);
    if (run == NULL && steps->steps.count == 0) {
        return error_set(error, "this trace has no steps");
    }
    return error_set(error, "no step %" PRId64 "; they run from %" PRId64 " to %" PRId64, number,
                     run != NULL ? run->step_folders.at[0] : steps->steps.at[0].number,
                     run != NULL ? VECTOR_LAST(&run->step_folders)
                                 : VECTOR_LAST(&steps->steps).number);
}

static bool show_rank(struct viewer *viewer, size_t rank_index)
{
    navigate_remember(viewer);
    selection_go_to_rank(viewer, rank_index, SELECTION_NO_LANE);
    return true;
}

static bool go_to_rank(struct viewer *viewer, int64_t number, struct error *error)
{
    const struct job *job = state_job(viewer);
    const size_t index = number <= INT32_MAX ? job_find_rank(job, (int32_t)number) : SIZE_MAX;
    if (index == SIZE_MAX) {
        return error_set(error, "no rank %" PRId64 " is loaded; they run from %d to %d", number,
                         job->ranks.at[0]->place.rank, VECTOR_LAST(&job->ranks)->place.rank);
    }
    return show_rank(viewer, index);
}

static bool go_to_stage(struct viewer *viewer, int64_t number, struct error *error)
{
    const struct rows *rows = &viewer->arrangement.rows;
    for (size_t i = 0; i < rows->list.count; i++) {
        if (rows->job->ranks.at[rows->list.at[i].rank_index]->place.pp_rank == number) {
            return show_rank(viewer, rows->list.at[i].rank_index);
        }
    }
    return error_set(error, "no row shows stage %" PRId64, number);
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

static bool refuse_time(const struct viewer *viewer, struct error *error)
{
    const struct interval bounds = viewer->subject->bounds;
    return error_set(error, "that lies outside the trace, which runs from %s to %s",
                     describe_instant(viewer, bounds.start_ns).text,
                     describe_instant(viewer, bounds.end_ns).text);
}

static bool go_to_range(struct viewer *viewer, const char *start, const char *end,
                        struct error *error)
{
    struct interval range;
    if (!read_time(start, viewer->position.cursor_ns, &range.start_ns, error) ||
        !read_time(end, range.start_ns, &range.end_ns, error)) {
        return false;
    }
    if (range.end_ns <= range.start_ns) {
        return error_set(error, "a range must end after it starts");
    }
    if (interval_length(interval_clip(range, viewer->subject->bounds)) == 0) {
        return refuse_time(viewer, error);
    }
    marking_set(viewer, range);
    navigate_fit_selection(viewer, 0);
    return true;
}

static bool go_to_time(struct viewer *viewer, const char *text, struct error *error)
{
    const struct interval bounds = viewer->subject->bounds;
    int64_t time_ns = 0;
    if (!read_time(text, viewer->position.cursor_ns, &time_ns, error)) {
        return false;
    }
    if (time_ns < bounds.start_ns || time_ns > bounds.end_ns) {
        return refuse_time(viewer, error);
    }
    navigate_remember(viewer);
    navigate_to_time(viewer, time_ns);
    return true;
}

/* `text` is in small letters and without spaces, and may be changed. */
static bool go_to_place(struct viewer *viewer, char *text, struct error *error)
{
    static const struct {
        const char *word;
        bool (*go)(struct viewer *viewer, int64_t number, struct error *error);
    } places[] = {{"step", go_to_step},
                  {"s", go_to_step},
                  {"rank", go_to_rank},
                  {"r", go_to_rank},
                  {"stage", go_to_stage}};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        const size_t length = strlen(places[i].word);
        int64_t number = 0;
        if (text_starts_with(text, places[i].word) && isdigit((unsigned char)text[length]) &&
            quantity_parse_integer(text + length, strlen(text + length), &number)) {
            return places[i].go(viewer, number, error);
        }
    }
    char *dots = strstr(text, "..");
    char *parting = dots != NULL ? dots : strchr(text + 1, '-');
    if (parting == NULL) {
        return go_to_time(viewer, text, error);
    }
    *parting = '\0';
    return go_to_range(viewer, text, parting + (dots != NULL ? 2 : 1), error);
}

bool go_to_submit(struct viewer *viewer, const char *text, struct error *error)
{
    struct buffer plain = {0};
    for (; *text != '\0'; text++) {
        if (*text != ' ') {
            buffer_add_char(&plain, (char)tolower((unsigned char)*text));
        }
    }
    bool done = true;
    if (strcmp(buffer_text(&plain), "q") == 0) {
        general_quit(viewer, 0);
    } else if (plain.length > 0) {
        done = go_to_place(viewer, plain.bytes, error);
    }
    buffer_free(&plain);
    return done;
}
