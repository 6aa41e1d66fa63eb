#include "view/navigate/describe.h"

#include "base/memory.h"
#include "model/span_name.h"

#include <inttypes.h>
#include <stdio.h>

struct quantity_text describe_time(int64_t time_ns, int64_t resolution_ns)
{
    static const struct {
        uint64_t ns;
        const char *name;
    } units[] = {{NS_PER_S, "s"}, {NS_PER_MS, "ms"}, {NS_PER_US, "us"}};
    const uint64_t size_ns = time_ns < 0 ? -(uint64_t)time_ns : (uint64_t)time_ns;
    size_t unit = 0;
    while (unit < COUNT_OF(units) && size_ns < units[unit].ns) {
        unit++;
    }
    if (unit == COUNT_OF(units)) {
        return quantity_time(time_ns);
    }
    uint64_t digit_ns = units[unit].ns;
    int decimals = 0;
    for (; digit_ns > 1 && (digit_ns > (uint64_t)resolution_ns || size_ns / digit_ns < 100);
         digit_ns /= 10) {
        decimals++;
    }
    for (; decimals > 0 && size_ns % (digit_ns * 10) == 0 && size_ns / digit_ns >= 1000;
         digit_ns *= 10) {
        decimals--;
    }
    const uint64_t digits = (size_ns + digit_ns / 2) / digit_ns;
    const uint64_t per_unit = units[unit].ns / digit_ns;
    struct buffer written = {0};
    buffer_format(&written, "%s%" PRIu64, time_ns < 0 ? "-" : "", digits / per_unit);
    if (decimals > 0) {
        buffer_format(&written, ".%0*" PRIu64, decimals, digits % per_unit);
    }
    struct quantity_text text;
    snprintf(text.text, sizeof text.text, "%s %s", written.bytes, units[unit].name);
    buffer_free(&written);
    return text;
}

struct quantity_text describe_instant(const struct navigator *navigator, int64_t time_ns)
{
    return describe_time(time_ns, navigator->position.viewport.cell_ns);
}

void describe_span_name(struct buffer *out, const struct detail *detail, const struct span *span,
                        enum describe_length length)
{
    const char *name = names_text(&detail->names, span->name);
    if (span->role != ROLE_KERNEL) {
        buffer_add_text(out, name[0] != '\0' ? name : "(no name)");
    } else {
        (length == DESCRIBE_BRIEF ? span_name_add_short : span_name_add_whole)(out, name);
    }
}

static void add_numbers(struct buffer *out, int32_t stage, int32_t microbatch)
{
    if (stage != UNKNOWN) {
        buffer_format(out, ", stage %d", stage);
    }
    if (microbatch != UNKNOWN) {
        buffer_format(out, ", microbatch %d", microbatch);
    }
}

static void add_item(struct buffer *out, const struct selection *selection, const struct work *work)
{
    const bool numbered = work->microbatch != UNKNOWN;
    buffer_add_text(out, numbered ? work_label(work).text : theme_ink_name(selection->pick.ink));
    add_numbers(out, job_has_pipeline(selection->shown->job) ? work->stage : UNKNOWN,
                work->microbatch);
    if (work->kind == WORK_OVERLAPPED && work->backward_microbatch != UNKNOWN) {
        buffer_add_text(out, ", with backward");
        add_numbers(out, work->backward_stage, work->backward_microbatch);
    }
    buffer_add_text(out, job_caveat(selection->shown->job));
}

static const char *gap_name(const struct selection *selection)
{
    if (selection->lane != ROW_NO_LANE || selection->shown->job->busy_from == BUSY_NONE) {
        return "gap";
    }
    if (selection_is_bubble(selection)) {
        return job_has_pipeline(selection->shown->job) ? "bubble" : "idle";
    }
    return "idle, outside any step's window";
}

void describe_selection_name(struct buffer *out, const struct navigator *navigator,
                             enum describe_length length)
{
    const struct selection *selection = &navigator->position.selection;
    const struct pick *pick = &selection->pick;
    const struct track *track = selection_track(selection);
    const struct call *call = pick->kind == PICK_STRETCH ? selection_call(selection) : NULL;
    switch (pick->kind) {
    case PICK_ITEM:
        add_item(out, selection, &selection_item(selection)->work);
        break;
    case PICK_STRETCH:
        buffer_add_text(out, call != NULL
                                 ? names_text(&selection_rank(selection)->names, call->name)
                                 : theme_ink_name(pick->ink));
        break;
    case PICK_GAP:
        buffer_add_text(out, gap_name(selection));
        break;
    case PICK_SPAN:
        describe_span_name(out, selection_lanes(selection)->detail, selection_span(selection),
                           length);
        break;
    case PICK_SAMPLE:
        buffer_format(out, "%s = %.10g",
                      names_text(&selection_lanes(selection)->detail->names, track->name),
                      track->samples.at[pick->index].value);
        break;
    case PICK_NOTHING:
        rows_add_name(out, &navigator->arrangement.rows, navigator->arrangement.selected_row);
    }
}

void describe_hang(struct buffer *out, const struct selection *selection)
{
    const struct hang *hang = &selection->shown->hang;
    const struct hang_rank *state = &hang->ranks[selection->rank_index];
    const int32_t number = selection_rank(selection)->place.rank;
    const bool awaited_is_absent =
        state->fault == HANG_NONE &&
        job_find_rank(selection->shown->job, state->waits_for) == SIZE_MAX;
    if (state->fault == HANG_NONE) {
        buffer_format(out, "rank %d waits", number);
        if (state->waits_for != UNKNOWN) {
            buffer_format(out, " for rank %d", state->waits_for);
        } else {
            buffer_add_text(out, ", but the files do not tell for whom");
        }
    }
    for (size_t i = 0; i < hang->suspects.count; i++) {
        if (hang->suspects.at[i].rank == number) {
            buffer_format(out, "rank %d %s", number, hang->suspects.at[i].reason);
        } else if (awaited_is_absent && hang->suspects.at[i].rank == state->waits_for) {
            buffer_format(out, ", which %s", hang->suspects.at[i].reason);
        }
    }
}

void describe_selection_time(struct buffer *out, const struct navigator *navigator)
{
    const struct selection *selection = &navigator->position.selection;
    const struct pick *pick = &selection->pick;
    const int64_t length_ns = interval_length(pick->time);
    if (pick->kind == PICK_NOTHING) {
        buffer_format(out, ": nothing at %s",
                      describe_instant(navigator, navigator->position.cursor_ns).text);
    } else if (selection_rank(selection)->time_base == TIME_ORDER) {
        buffer_add_text(out, " (in order only; not timed)");
    } else if (length_ns == 0) {
        buffer_format(out, ": at %s", describe_instant(navigator, pick->time.start_ns).text);
    } else {
        buffer_format(out, ": %s from %s", quantity_time(length_ns).text,
                      describe_instant(navigator, pick->time.start_ns).text);
    }
    /* The rank's own row may have scrolled out of sight. */
    if (selection_lanes(selection) != NULL && selection->shown->job->ranks.count > 1 &&
        selection_rank(selection)->kind != RANK_PROCESS) {
        buffer_format(out, ", rank %d", selection_rank(selection)->place.rank);
    }
    const struct bubble_cause *cause = navigator_cause(navigator);
    if (cause != NULL) {
        buffer_format(out, "; %s", cause->text);
    } else if (selection_hang(selection) != NULL) {
        buffer_add_text(out, "; ");
        describe_hang(out, selection);
    }
}
