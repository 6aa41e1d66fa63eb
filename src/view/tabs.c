#include "view/tabs.h"

#include "base/quantity.h"
#include "base/text.h"
#include "view/keymap.h"
#include "view/state.h"

#include <stdio.h>

struct tab {
    char text[40];
    int x;
    int width;
};

/* Where the line is too short for every name, only the pane in view has its own. */
static void place_tabs(const struct viewer *viewer, struct tab tabs[static PANE_COUNT])
{
    for (int brief = 0; brief < 2; brief++) {
        int x = 1;
        for (enum pane pane = 0; pane < PANE_COUNT; pane++) {
            struct tab *tab = &tabs[pane];
            const struct key_name key =
                keymap_hint(&viewer->keymap, (enum action)(ACTION_STATS + pane));
            if (brief && pane != viewer->panes.current) {
                snprintf(tab->text, sizeof tab->text, "%s", key.text);
            } else {
                snprintf(tab->text, sizeof tab->text, " %s%s%s ", key.text,
                         key.text[0] != '\0' ? " " : "", panes_name(pane));
            }
            tab->x = x;
            tab->width = (int)text_width(tab->text, viewer->options.ascii);
            x += tab->width + 1;
        }
        if (x <= viewer->screen.tabs.width) {
            return;
        }
    }
}

static void paint_place(const struct viewer *viewer, struct canvas *canvas, int left)
{
    const struct pane_state *state = &viewer->panes.states[viewer->panes.current];
    const size_t lines = state->page != NULL ? page_line_count(state->page) : 0;
    const size_t end = state->scroll.top + (size_t)viewer->screen.pane.height;
    struct buffer text = {0};
    if (background_busy(&viewer->background, (enum slot)(SLOT_PANES + viewer->panes.current))) {
        buffer_add_text(&text, " working ");
    } else if (lines > end) {
        buffer_format(&text, " +%s ", quantity_count((int64_t)(lines - end)).text);
    }
    const int room = viewer->screen.tabs.width - 1 - left;
    if (text.length > 0 && (int)text.length <= room) {
        canvas_text_right(canvas, left, viewer->screen.tabs.y, room, state_style(viewer, THEME_DIM),
                          text.bytes);
    }
    buffer_free(&text);
}

void tabs_paint(const struct viewer *viewer, struct canvas *canvas)
{
    const struct rect line = viewer->screen.tabs;
    const enum theme_role chosen = viewer->panes.focused ? THEME_TAB_FOCUSED : THEME_TAB_ACTIVE;
    struct tab tabs[PANE_COUNT];
    place_tabs(viewer, tabs);
    canvas_fill(canvas, line, viewer->theme.glyphs[GLYPH_HORIZONTAL],
                state_style(viewer, THEME_BORDER));
    for (enum pane pane = 0; pane < PANE_COUNT; pane++) {
        const bool warns = pane == PANE_PROBLEMS && subject_problem_count(viewer->measured) > 0;
        const enum theme_role other = warns ? THEME_WARNING : THEME_TAB;
        const struct tab *tab = &tabs[pane];
        const struct style style =
            state_style(viewer, pane == viewer->panes.current ? chosen : other);
        canvas_text(canvas, tab->x, line.y, line.width - tab->x, style, tab->text);
        if (pane == viewer->panes.current && viewer->theme.depth == COLOURS_NONE) {
            canvas_put(canvas, tab->x, line.y, '[', style);
            canvas_put(canvas, tab->x + tab->width - 1, line.y, ']', style);
        }
    }
    paint_place(viewer, canvas, tabs[PANE_COUNT - 1].x + tabs[PANE_COUNT - 1].width);
}

enum pane tabs_at(const struct viewer *viewer, int x)
{
    struct tab tabs[PANE_COUNT];
    place_tabs(viewer, tabs);
    enum pane pane = 0;
    while (pane < PANE_COUNT && (x < tabs[pane].x || x >= tabs[pane].x + tabs[pane].width)) {
        pane++;
    }
    return pane;
}
