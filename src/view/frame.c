#include "view/frame.h"

#include "view/state.h"
#include "view/status_line.h"
#include "view/tabs.h"
#include "view/title_bar.h"

static void paint_job(const struct viewer *viewer, struct canvas *canvas)
{
    const struct screen *screen = &viewer->screen;
    const struct scene scene = state_scene(viewer);
    timeline_paint(viewer->subject->timeline, &scene, canvas);
    if (screen->legend.height > 0) {
        const struct rect plot = timeline_plot(scene.rows, scene.area);
        timeline_legend(viewer->subject->timeline, &viewer->theme, canvas, plot.x, screen->legend.y,
                        screen->legend.width - plot.x);
    }
    if (screen->tabs.height == 0) {
        return;
    }
    tabs_paint(viewer, canvas);
    const struct pane_state *pane = &viewer->panes.states[viewer->panes.current];
    if (pane->page != NULL) {
        const struct page_look look = {&viewer->theme, viewer->panes.focused,
                                       panes_is_outdated(viewer)};
        page_paint(pane->page, &pane->scroll, look, canvas, screen->pane);
    }
}

void frame_paint(const struct viewer *viewer, struct canvas *canvas)
{
    const struct screen *screen = &viewer->screen;
    canvas_reset(canvas, screen->columns, screen->lines, viewer->options.ascii);
    canvas_fill(canvas, (struct rect){0, 0, screen->columns, screen->lines}, ' ',
                state_style(viewer, THEME_TEXT));
    if (viewer->subject != NULL) {
        paint_job(viewer, canvas);
    } else {
        loading_paint(viewer, canvas);
    }
    overlay_paint(viewer, canvas);
    if (screen->title.height > 0) {
        title_bar_paint(viewer, canvas, screen->title);
    }
    if (viewer->prompt.kind != PROMPT_NONE) {
        prompt_paint(viewer, canvas, (struct rect){0, screen->lines - 1, screen->columns, 1});
    } else if (screen->status.height > 0) {
        status_line_paint(viewer, canvas, screen->status);
    }
}
