#include "view/status_line.h"

#include "view/describe.h"
#include "view/keymap.h"
#include "view/state.h"

#include <string.h>

enum { GAP_COLUMNS = 2, SHORTEST_NAME = 20, MOST_HINTS = 9, MOST_LINES = 3 };

struct hint {
    enum action first;
    enum action second; /* or ACTION_COUNT */
    const char *word;
};

/* From the right of the line, so the most needed first. */
struct hints {
    struct hint at[MOST_HINTS];
    size_t count;
};

/* Only `name` may be cut short to make room. */
struct message {
    struct buffer name;
    struct buffer rest;
    enum theme_role role;
    bool wraps; /* it is worth more lines than one */
};

static void add_pair(struct hints *hints, enum action first, enum action second, const char *word)
{
    hints->at[hints->count++] = (struct hint){first, second, word};
}

static void add_hint(struct hints *hints, enum action action, const char *word)
{
    add_pair(hints, action, ACTION_COUNT, word);
}

static void add_selection_hints(struct hints *hints, const struct viewer *viewer)
{
    const struct span *span = selection_span(viewer);
    if (search_is_at_match(viewer)) {
        add_pair(hints, ACTION_NEXT_MATCH, ACTION_PREVIOUS_MATCH, "next");
    } else if (viewer->following.microbatch != UNKNOWN) {
        add_pair(hints, ACTION_FOLLOW_BACK, ACTION_FOLLOW_ON, "follow");
    } else if (selection_has_cause(viewer)) {
        add_hint(hints, ACTION_PARTNER, "cause");
    } else if (span != NULL && viewer->panes.current != PANE_DETAILS) {
        add_hint(hints, ACTION_DETAILS, "details");
    }
    if (viewer->arrangement.folded) {
        add_hint(hints, ACTION_FOLD, "unfold");
    }
    add_pair(hints, ACTION_ZOOM_IN, ACTION_ZOOM_OUT, "zoom");
    add_pair(hints, ACTION_PAN_LEFT, ACTION_PAN_RIGHT, "pan");
    add_hint(hints, ACTION_SEARCH, "search");
    if (state_job(viewer)->busy_from != BUSY_NONE) {
        add_hint(hints, ACTION_NEXT_BUBBLE,
                 job_has_pipeline(state_job(viewer)) ? "bubbles" : "gaps");
    }
    const bool open = viewer->subject->views[viewer->position.selection.rank_index].open;
    add_hint(hints, ACTION_OPEN, open ? "close" : "lanes");
}

static struct hints choose_hints(const struct viewer *viewer)
{
    struct hints hints = {0};
    if (viewer->overlay.kind == OVERLAY_HELP) {
        add_hint(&hints, ACTION_CANCEL, "close");
        add_pair(&hints, ACTION_DOWN, ACTION_UP, "scroll");
        return hints;
    }
    add_hint(&hints, ACTION_QUIT, "quit");
    if (viewer->overlay.kind == OVERLAY_RUNS) {
        add_hint(&hints, ACTION_OPEN, "open");
        add_pair(&hints, ACTION_DOWN, ACTION_UP, "choose");
        return hints;
    }
    add_hint(&hints, ACTION_HELP, "help");
    if (background_busy(&viewer->background, SLOT_LOAD) ||
        background_busy(&viewer->background, SLOT_SEARCH)) {
        add_hint(&hints, ACTION_CANCEL, "cancel");
    } else if (viewer->subject == NULL) {
        return hints;
    } else if (marking_under_way(&viewer->marking)) {
        add_hint(&hints, ACTION_MARK, "end");
        add_pair(&hints, ACTION_PREVIOUS_SPAN, ACTION_NEXT_SPAN, "by span");
        add_pair(&hints, ACTION_CURSOR_LEFT, ACTION_CURSOR_RIGHT, "by column");
    } else if (viewer->panes.focused) {
        add_hint(&hints, ACTION_FOCUS, "timeline");
        add_hint(&hints, ACTION_OPEN, "go there");
        add_hint(&hints, ACTION_ORDER, "sort");
        add_hint(&hints, ACTION_PANE_SIZE, "enlarge");
    } else {
        add_selection_hints(&hints, viewer);
    }
    return hints;
}

/* False if there is nothing going on that the user waits for. */
static bool describe_activity(struct buffer *out, const struct viewer *viewer)
{
    const struct background *background = &viewer->background;
    const struct progress *search = background_progress(background, SLOT_SEARCH);
    if (background_busy(background, SLOT_LOAD)) {
        loading_describe(out, viewer);
    } else if (search != NULL) {
        buffer_format(out, "searching: %s of %s ranks",
                      quantity_count((int64_t)search->files_done).text,
                      quantity_count((int64_t)state_job(viewer)->ranks.count).text);
    } else if (viewer->open_ranks.jumping) {
        const size_t rank_index = viewer->open_ranks.target.rank_index;
        buffer_format(out, "reading rank %d...",
                      state_job(viewer)->ranks.at[rank_index]->place.rank);
    } else if (background_busy(background, SLOT_FORECAST)) {
        buffer_add_text(out, "replaying the run with a change...");
    } else if (background_busy(background, SLOT_CRITICAL_PATH)) {
        buffer_add_text(out, "finding the critical path...");
    }
    return out->length > 0;
}

static void describe_position(struct message *message, const struct viewer *viewer)
{
    if (marking_under_way(&viewer->marking)) {
        const struct interval range = marking_range(viewer);
        buffer_format(&message->name, "marking %s from %s",
                      quantity_time(interval_length(range)).text,
                      describe_instant(viewer, range.start_ns).text);
        return;
    }
    if (search_is_at_match(viewer)) {
        buffer_format(&message->name, "%s/%s  ",
                      quantity_count((int64_t)viewer->search.ordinal + 1).text,
                      quantity_count((int64_t)viewer->search.matches.total).text);
    } else if (bubbles_is_at_current(viewer)) {
        buffer_format(&message->name, "%zu/%s  ", viewer->bubbles.current + 1,
                      quantity_count((int64_t)viewer->bubbles.total).text);
    }
    describe_selection_name(&message->name, viewer, DESCRIBE_BRIEF);
    describe_selection_time(&message->rest, viewer);
    /* A bubble that the cursor only passes over must not make the line grow and shrink. */
    message->wraps = viewer->position.selection.chosen && selection_is_bubble(viewer);
}

static struct message compose(const struct viewer *viewer)
{
    struct message message = {.role = THEME_BAR};
    if (viewer->remark.text.length > 0) {
        buffer_add_text(&message.name, viewer->remark.text.bytes);
        message.wraps = true;
        message.role = viewer->remark.warning ? THEME_BAR_WARNING : THEME_BAR;
    } else if (viewer->subject != NULL && viewer->overlay.kind == OVERLAY_NONE &&
               !describe_activity(&message.name, viewer)) {
        describe_position(&message, viewer);
    }
    return message;
}

/* Paints hints leftwards from `right` for as long as they stay clear of `left`. */
static void paint_hints(const struct viewer *viewer, struct canvas *canvas, int y, int left,
                        int right)
{
    const struct hints hints = choose_hints(viewer);
    struct buffer keys = {0};
    for (size_t i = 0; i < hints.count; i++) {
        const struct hint *hint = &hints.at[i];
        buffer_cut(&keys, 0);
        buffer_add_text(&keys, keymap_hint(&viewer->keymap, hint->first).text);
        if (keys.length == 0) {
            continue;
        }
        if (hint->second != ACTION_COUNT) {
            buffer_format(&keys, " %s", keymap_hint(&viewer->keymap, hint->second).text);
        }
        const int word_x = right - (int)strlen(hint->word);
        const int keys_x = word_x - 1 - canvas_text_width(canvas, keys.bytes);
        if (keys_x < left) {
            break;
        }
        canvas_text(canvas, keys_x, y, right, state_style(viewer, THEME_BAR_KEY), keys.bytes);
        canvas_text(canvas, word_x, y, right, state_style(viewer, THEME_BAR_DIM), hint->word);
        right = keys_x - GAP_COLUMNS;
    }
    buffer_free(&keys);
}

/* What is too long for the line grows upwards, over the pane. Returns where its last line ends. */
static int paint_wrapped(struct canvas *canvas, struct rect line, struct style style,
                         struct style background, const char *text)
{
    struct page *page = page_new(line.width - 2, canvas->ascii);
    page_add_text(page, &page->head, THEME_TEXT, text);
    const int count =
        (int)quantity_min((int64_t)page->head.count, quantity_min(MOST_LINES, line.y + 1));
    int used = 0;
    for (int i = 0; i < count; i++) {
        const int y = line.y + 1 - count + i;
        canvas_fill(canvas, (struct rect){line.x, y, line.width, 1}, ' ', background);
        used = canvas_text(canvas, line.x + 1, y, line.width - 1, style, page->head.at[i].text);
    }
    page_free(page);
    return line.x + 1 + used;
}

void status_line_paint(const struct viewer *viewer, struct canvas *canvas, struct rect line)
{
    struct message message = compose(viewer);
    const struct style style = state_style(viewer, message.role);
    const struct style background = state_style(viewer, THEME_BAR);
    const int right = line.x + line.width - 1;
    int x = line.x + 1;
    if (message.wraps && viewer->screen.body.height > 3 * MOST_LINES) {
        buffer_add_text(&message.name, buffer_text(&message.rest));
        x = paint_wrapped(canvas, line, style, background, buffer_text(&message.name));
    } else {
        const int beside_rest = right - x - canvas_text_width(canvas, buffer_text(&message.rest));
        const int name_columns =
            (int)quantity_min(quantity_max(beside_rest, SHORTEST_NAME), right - x);
        canvas_fill(canvas, line, ' ', background);
        x += canvas_text(canvas, x, line.y, name_columns, style, buffer_text(&message.name));
        x += canvas_text(canvas, x, line.y, right - x, style, buffer_text(&message.rest));
    }
    paint_hints(viewer, canvas, line.y, x + GAP_COLUMNS, right);
    buffer_free(&message.name);
    buffer_free(&message.rest);
}
