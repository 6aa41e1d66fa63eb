#include "view/general.h"

#include "base/memory.h"
#include "view/arrange.h"
#include "view/filter.h"
#include "view/state.h"

void general_cancel(struct viewer *viewer, int unused)
{
    (void)unused;
    if (loading_cancel(viewer) || viewer->subject == NULL) {
        return;
    }
    if (background_busy(&viewer->background, SLOT_FORECAST)) {
        forecast_toggle(viewer, 0);
    } else if (viewer->open_ranks.jumping) {
        viewer->open_ranks.jumping = false;
    } else if (background_busy(&viewer->background, SLOT_SEARCH)) {
        search_cancel(viewer);
    } else if (viewer->panes.focused) {
        viewer->panes.focused = false;
    } else if (marking_under_way(&viewer->marking)) {
        viewer->marking = MARKING_NONE;
    } else if (viewer->following.microbatch != UNKNOWN) {
        viewer->following.microbatch = UNKNOWN;
    } else if (search_cancel(viewer)) {
        return;
    } else if (viewer->critical_path.on) {
        critical_path_toggle(viewer, 0);
    } else if (interval_length(viewer->marking.range) > 0) {
        viewer->marking.range = INTERVAL_NOTHING;
    } else if (!arrange_unpin(viewer) && viewer->arrangement.filtered) {
        filter_clear(viewer);
    }
}

void general_next_theme(struct viewer *viewer, int unused)
{
    (void)unused;
    struct names names = {0};
    theme_list(&names);
    /* A theme that was given by its path takes its turn after the others. */
    const char *given = viewer->options.theme != NULL ? viewer->options.theme : THEME_DEFAULT_NAME;
    names_intern_text(&names, given);
    const name_id now =
        names_intern_text(&names, viewer->theme_name != NULL ? viewer->theme_name : given);
    const char *next = names_text(&names, now + 1 < names_count(&names) ? now + 1 : 1);
    free(viewer->theme_name);
    viewer->theme_name = memory_copy_text(next);

    struct error error;
    if (theme_load(&viewer->theme, next, viewer->options.depth, viewer->options.ascii, &error)) {
        state_remark(viewer, "theme: %s", next);
    } else {
        state_warn(viewer, "%s", error.message);
    }
    names_free(&names);
}

void general_toggle_mouse(struct viewer *viewer, int unused)
{
    (void)unused;
    viewer->requests.mouse = !viewer->requests.mouse;
    state_remark(viewer, viewer->requests.mouse ? "mouse on"
                                                : "mouse off: the terminal selects text again");
}

void general_repaint(struct viewer *viewer, int unused)
{
    (void)unused;
    viewer->requests.repaint = true;
}

void general_quit(struct viewer *viewer, int unused)
{
    (void)unused;
    viewer->requests.quit = true;
}
