#include "view/overlay.h"

#include "base/quantity.h"
#include "base/text.h"
#include "view/help.h"
#include "view/state.h"

enum { PADDING_COLUMNS = 2, RUN_FACTS_COLUMNS = 46, SHORTEST_RUN_NAME = 24 };

struct box {
    struct rect inside;
    size_t lines; /* of its contents */
    size_t top;
};

static int widest_run_name(const struct viewer *viewer)
{
    const struct discovery *discovery = viewer->loading.discovery;
    size_t widest = 0;
    for (size_t i = 0; i < discovery->runs.count; i++) {
        const size_t width = text_width(discovery->runs.at[i].name, viewer->options.ascii);
        widest = width > widest ? width : widest;
    }
    return (int)widest;
}

static struct box place_box(const struct viewer *viewer)
{
    const struct rect body = viewer->screen.body;
    const int most_columns = (int)quantity_max(body.width - 2 * PADDING_COLUMNS, 1);
    struct rect size = {0};
    if (viewer->overlay.kind == OVERLAY_HELP) {
        size = help_size(&viewer->keymap, most_columns);
    } else {
        size.width = (int)quantity_min(widest_run_name(viewer) + RUN_FACTS_COLUMNS, most_columns);
        size.height = (int)viewer->loading.discovery->runs.count;
    }
    const int height = (int)quantity_max(quantity_min(size.height, body.height - 2), 1);
    const size_t line = viewer->overlay.line;
    const int64_t wanted_top =
        viewer->overlay.kind == OVERLAY_HELP ? (int64_t)line : (int64_t)line - height / 2;
    return (struct box){
        .inside = {(body.width - size.width) / 2, body.y + (body.height - height) / 2, size.width,
                   height},
        .lines = (size_t)size.height,
        .top = (size_t)quantity_max(quantity_min(wanted_top, size.height - height), 0),
    };
}

static bool has_runs_to_choose(const struct viewer *viewer)
{
    return viewer->loading.discovery != NULL && viewer->loading.discovery->runs.count > 1;
}

void overlay_open(struct viewer *viewer, int kind)
{
    if (kind == OVERLAY_RUNS && !has_runs_to_choose(viewer)) {
        state_remark(viewer, "there is no other run here");
        return;
    }
    viewer->overlay = (struct overlay){(enum overlay_kind)kind,
                                       kind == OVERLAY_RUNS ? viewer->loading.wanted.run : 0};
}

/* With no job and none on its way, there is nothing to go back to but the choice of one. */
static void close_box(struct viewer *viewer)
{
    if (viewer->subject != NULL || background_busy(&viewer->background, SLOT_LOAD) ||
        !has_runs_to_choose(viewer)) {
        viewer->overlay.kind = OVERLAY_NONE;
    } else if (viewer->overlay.kind != OVERLAY_RUNS) {
        overlay_open(viewer, OVERLAY_RUNS);
    }
}

static void move_line(struct viewer *viewer, int64_t lines)
{
    const struct box box = place_box(viewer);
    const bool scrolls = viewer->overlay.kind == OVERLAY_HELP;
    const int64_t last = (int64_t)box.lines - (scrolls ? box.inside.height : 1);
    const int64_t from = (int64_t)(scrolls ? box.top : viewer->overlay.line);
    viewer->overlay.line = (size_t)quantity_max(quantity_min(from + lines, last), 0);
}

static void choose_run(struct viewer *viewer)
{
    viewer->overlay.kind = OVERLAY_NONE;
    loading_choose_run(viewer, viewer->overlay.line);
}

void overlay_act(struct viewer *viewer, enum action action)
{
    const bool help = viewer->overlay.kind == OVERLAY_HELP;
    switch (action) {
    case ACTION_DOWN:
    case ACTION_UP:
    case ACTION_FIRST:
    case ACTION_LAST:
        move_line(viewer, action_at(action)->amount);
        break;
    case ACTION_PAGE_DOWN:
    case ACTION_PAGE_UP:
        move_line(viewer, (int64_t)action_at(action)->amount * place_box(viewer).inside.height);
        break;
    case ACTION_THEME:
    case ACTION_REPAINT:
        action_run(viewer, action);
        break;
    default:
        if (help || action == ACTION_CANCEL || action == ACTION_RUNS) {
            close_box(viewer);
        } else if (action == ACTION_OPEN) {
            choose_run(viewer);
        } else if (action == ACTION_QUIT || action == ACTION_HELP) {
            action_run(viewer, action);
        }
    }
}

void overlay_mouse(struct viewer *viewer, struct input input)
{
    const struct box box = place_box(viewer);
    const int lines = viewer->overlay.kind == OVERLAY_HELP ? INPUT_WHEEL_LINES : 1;
    if (input.kind == INPUT_WHEEL_UP || input.kind == INPUT_WHEEL_DOWN) {
        move_line(viewer, input.kind == INPUT_WHEEL_UP ? -lines : lines);
    } else if (input.kind != INPUT_PRESS) {
        return;
    } else if (viewer->overlay.kind == OVERLAY_RUNS &&
               rect_holds(box.inside, input.column, input.row)) {
        viewer->overlay.line = box.top + (size_t)(input.row - box.inside.y);
        choose_run(viewer);
    } else {
        close_box(viewer);
    }
}

static void paint_border(const struct viewer *viewer, struct canvas *canvas, const struct box *box,
                         const char *title)
{
    const uint32_t *glyphs = viewer->theme.glyphs;
    const struct style border = state_style(viewer, THEME_BORDER);
    const struct rect inside = box->inside;
    const struct rect outside = {inside.x - PADDING_COLUMNS, inside.y - 1,
                                 inside.width + 2 * PADDING_COLUMNS, inside.height + 2};
    const int right = outside.x + outside.width - 1;
    const int bottom = outside.y + outside.height - 1;
    canvas_fill(canvas, outside, glyphs[GLYPH_HORIZONTAL], border);
    canvas_fill(canvas, (struct rect){outside.x, inside.y, outside.width, inside.height},
                glyphs[GLYPH_VERTICAL], border);
    canvas_fill(canvas, (struct rect){outside.x + 1, inside.y, outside.width - 2, inside.height},
                ' ', state_style(viewer, THEME_TEXT));
    canvas_put(canvas, outside.x, outside.y, glyphs[GLYPH_TOP_LEFT], border);
    canvas_put(canvas, right, outside.y, glyphs[GLYPH_TOP_RIGHT], border);
    canvas_put(canvas, outside.x, bottom, glyphs[GLYPH_BOTTOM_LEFT], border);
    canvas_put(canvas, right, bottom, glyphs[GLYPH_BOTTOM_RIGHT], border);
    canvas_text(canvas, inside.x, outside.y, inside.width, state_style(viewer, THEME_STRONG),
                title);
    const size_t below = box->lines - box->top - (size_t)inside.height;
    if (below > 0) {
        canvas_format(canvas, inside.x, bottom, inside.width, state_style(viewer, THEME_DIM),
                      " %zu more line%s ", below, text_plural(below));
    }
}

static void paint_run(const struct viewer *viewer, struct canvas *canvas, size_t index,
                      struct rect line)
{
    const struct run *run = &viewer->loading.discovery->runs.at[index];
    const bool selected = index == viewer->overlay.line;
    const struct style style = state_style(viewer, selected ? THEME_SELECTED : THEME_TEXT);
    const int name_columns = (int)quantity_max(
        line.width - RUN_FACTS_COLUMNS, quantity_min(widest_run_name(viewer), SHORTEST_RUN_NAME));
    canvas_fill(canvas, (struct rect){line.x - 1, line.y, line.width + 2, 1}, ' ', style);
    if (selected) {
        canvas_put(canvas, line.x - 1, line.y, viewer->theme.glyphs[GLYPH_POINTER], style);
    }
    canvas_text(canvas, line.x, line.y, (int)quantity_min(name_columns, line.width), style,
                run->name);
    canvas_format(canvas, line.x + name_columns, line.y, line.width - name_columns,
                  selected ? style : state_style(viewer, THEME_DIM), " %6s file%-1s %9s  %s",
                  quantity_count((int64_t)run->file_count).text, text_plural(run->file_count),
                  quantity_size(run->bytes).text, run->format_name);
}

void overlay_paint(const struct viewer *viewer, struct canvas *canvas)
{
    if (viewer->overlay.kind == OVERLAY_NONE) {
        return;
    }
    const struct box box = place_box(viewer);
    if (viewer->overlay.kind == OVERLAY_HELP) {
        paint_border(viewer, canvas, &box, " Keys ");
        help_paint(&viewer->keymap, &viewer->theme, box.top, canvas, box.inside);
        return;
    }
    paint_border(viewer, canvas, &box, " Choose a run ");
    for (int y = 0; y < box.inside.height; y++) {
        paint_run(viewer, canvas, box.top + (size_t)y,
                  (struct rect){box.inside.x, box.inside.y + y, box.inside.width, 1});
    }
}
