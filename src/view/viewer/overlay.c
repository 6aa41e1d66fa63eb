#include "view/viewer/overlay.h"

#include "base/memory.h"
#include "base/text.h"

enum {
    KEY_COLUMNS = 11,
    WORD_COLUMNS = 26,
    ENTRY_COLUMNS = KEY_COLUMNS + WORD_COLUMNS,
    GAP_COLUMNS = 2,
    MOST_STACKS = 3,
    PADDING_COLUMNS = 2,
    RUN_FACTS_COLUMNS = 46,
    SHORTEST_RUN_NAME = 24,
};

/* A heading has no keys; a blank line has neither. */
struct help_line {
    char *keys;
    const char *words;
};

struct help_lines {
    VECTOR_FIELDS(struct help_line);
};

/* Two actions that share a line have their keys in pairs: "a d, h l". What does not fit goes on a
 * line of its own. */
static void add_action(struct help_lines *lines, const struct bindings *keymap, enum action action,
                       bool paired)
{
    const char *words = action_at(action)->help;
    struct buffer keys = {0};
    struct buffer pair = {0};
    for (size_t i = 0;; i++) {
        const struct key_name first = input_key_name(keymap_key(keymap, action, i));
        const struct key_name second =
            input_key_name(paired ? keymap_key(keymap, action + 1, i) : 0);
        const bool both = first.text[0] != '\0' && second.text[0] != '\0';
        buffer_cut(&pair, 0);
        buffer_format(&pair, "%s%s%s", first.text, both ? " " : "", second.text);
        if (keys.length > 0 && (pair.length == 0 || keys.length + 2 + pair.length >= KEY_COLUMNS)) {
            VECTOR_PUSH(lines, (struct help_line){buffer_take(&keys), words});
            words = "";
        }
        if (pair.length == 0) {
            break;
        }
        buffer_format(&keys, "%s%s", keys.length > 0 ? "  " : "", pair.bytes);
    }
    buffer_free(&pair);
}

#define ONE(...) +1
#define GROUP(actions, heading) {heading, 0 actions(ONE)},
static const struct {
    const char *heading;
    unsigned count;
} groups[] = {ACTION_GROUPS(GROUP)};

static struct help_lines list_lines(const struct bindings *keymap)
{
    static const char *const mouse[][2] = {
        {"click", "select; open a rank"},
        {"wheel", "zoom, or scroll"},
        {"drag", "pan; on the axis, mark"},
    };
    struct help_lines lines = {0};
    enum action action = 0;
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        VECTOR_PUSH(&lines, (struct help_line){NULL, groups[i].heading});
        for (const enum action end = action + groups[i].count; action < end; action++) {
            if (action_at(action)->help != NULL) {
                add_action(&lines, keymap, action,
                           action + 1 < end && action_at(action + 1)->help == NULL);
            }
        }
        VECTOR_PUSH(&lines, (struct help_line){NULL, NULL});
    }
    VECTOR_PUSH(&lines, (struct help_line){NULL, "Mouse"});
    for (size_t i = 0; i < COUNT_OF(mouse); i++) {
        VECTOR_PUSH(&lines, (struct help_line){memory_copy_text(mouse[i][0]), mouse[i][1]});
    }
    return lines;
}

static void free_lines(struct help_lines *lines)
{
    for (size_t i = 0; i < lines->count; i++) {
        free(lines->at[i].keys);
    }
    VECTOR_FREE(lines);
}

static int count_stacks(int columns)
{
    const int stacks = (columns + GAP_COLUMNS) / (ENTRY_COLUMNS + GAP_COLUMNS);
    return (int)quantity_max(1, quantity_min(stacks, MOST_STACKS));
}

/* Where a stack that begins at `first` ends if it takes whole groups up to `height` lines. */
static size_t end_of_stack(const struct help_lines *lines, size_t first, size_t height)
{
    size_t end = first;
    for (size_t i = first; i <= lines->count && i - first <= height; i++) {
        end = i == lines->count || lines->at[i].words == NULL ? i : end;
    }
    return end;
}

/* The least height at which the groups fit in `stacks` stacks side by side. */
static size_t find_height(const struct help_lines *lines, int stacks)
{
    for (size_t height = 1;; height++) {
        size_t first = 0;
        for (int i = 0; i < stacks && first < lines->count; i++) {
            const size_t end = end_of_stack(lines, first, height);
            first = end > first ? end + 1 : first;
        }
        if (first >= lines->count) {
            return height;
        }
    }
}

static void paint_line(const struct help_line *line, const struct theme *theme,
                       struct canvas *canvas, struct rect room)
{
    if (line->keys == NULL) {
        canvas_text(canvas, room.x, room.y, room.width, theme->styles[THEME_STRONG],
                    line->words != NULL ? line->words : "");
        return;
    }
    canvas_text(canvas, room.x, room.y, room.width, theme->styles[THEME_KEY], line->keys);
    if (line->words[0] != '\0') {
        const int used = canvas_text_width(canvas, line->keys) + 1;
        const int indent = (int)quantity_max(used, KEY_COLUMNS);
        canvas_text(canvas, room.x + indent, room.y, room.width - indent, theme->styles[THEME_TEXT],
                    line->words);
    }
}

static void help_paint(const struct bindings *keymap, const struct theme *theme, size_t top,
                       struct canvas *canvas, struct rect area)
{
    struct help_lines lines = list_lines(keymap);
    const size_t height = find_height(&lines, count_stacks(area.width));
    const int width = (int)quantity_min(area.width, ENTRY_COLUMNS);
    int x = area.x;
    for (size_t first = 0, end = 0; first < lines.count; first = end + 1) {
        end = end_of_stack(&lines, first, height);
        for (int y = 0; y < area.height && first + top + (size_t)y < end; y++) {
            paint_line(&lines.at[first + top + (size_t)y], theme, canvas,
                       (struct rect){x, area.y + y, width, 1});
        }
        x += ENTRY_COLUMNS + GAP_COLUMNS;
    }
    free_lines(&lines);
}

struct box {
    struct rect inside;
    size_t lines; /* of its contents */
    size_t top;
};

static int widest_run_name(const struct overlay *overlay)
{
    const struct discovery *discovery = overlay->loading->discovery;
    size_t widest = 0;
    for (size_t i = 0; i < discovery->runs.count; i++) {
        const size_t width =
            text_width(discovery->runs.at[i].name, overlay->context->options.ascii);
        widest = width > widest ? width : widest;
    }
    return (int)widest;
}

static struct box place_box(const struct overlay *overlay)
{
    const struct rect body = *overlay->body;
    const int most_columns = (int)quantity_max(body.width - 2 * PADDING_COLUMNS, 1);
    struct rect size = {0};
    if (overlay->kind == OVERLAY_HELP) {
        struct help_lines lines = list_lines(&overlay->context->keymap);
        const int stacks = count_stacks(most_columns);
        size.width =
            (int)quantity_min(stacks * (ENTRY_COLUMNS + GAP_COLUMNS) - GAP_COLUMNS, most_columns);
        size.height = (int)find_height(&lines, stacks);
        free_lines(&lines);
    } else {
        size.width = (int)quantity_min(widest_run_name(overlay) + RUN_FACTS_COLUMNS, most_columns);
        size.height = (int)overlay->loading->discovery->runs.count;
    }
    const int height = (int)quantity_max(quantity_min(size.height, body.height - 2), 1);
    const size_t line = overlay->line;
    const int64_t wanted_top =
        overlay->kind == OVERLAY_HELP ? (int64_t)line : (int64_t)line - height / 2;
    return (struct box){
        .inside = {(body.width - size.width) / 2, body.y + (body.height - height) / 2, size.width,
                   height},
        .lines = (size_t)size.height,
        .top = (size_t)quantity_max(quantity_min(wanted_top, size.height - height), 0),
    };
}

void overlay_open(struct overlay *overlay, enum overlay_kind kind)
{
    if (kind == OVERLAY_RUNS && !loading_has_runs(overlay->loading)) {
        context_remark(overlay->context, "there is no other run here");
        return;
    }
    overlay->kind = kind;
    overlay->line = kind == OVERLAY_RUNS ? overlay->loading->wanted.run : 0;
}

/* With no job and none on its way, there is nothing to go back to but the choice of one. */
static void close_box(struct overlay *overlay)
{
    if (!loading_awaits_choice(overlay->loading)) {
        overlay->kind = OVERLAY_NONE;
    } else if (overlay->kind != OVERLAY_RUNS) {
        overlay_open(overlay, OVERLAY_RUNS);
    }
}

static void move_line(struct overlay *overlay, int64_t lines)
{
    const struct box box = place_box(overlay);
    const bool scrolls = overlay->kind == OVERLAY_HELP;
    const int64_t last = (int64_t)box.lines - (scrolls ? box.inside.height : 1);
    const int64_t from = (int64_t)(scrolls ? box.top : overlay->line);
    overlay->line = (size_t)quantity_max(quantity_min(from + lines, last), 0);
}

static void choose_run(struct overlay *overlay)
{
    overlay->kind = OVERLAY_NONE;
    loading_choose_run(overlay->loading,
                       index_moved(overlay->line, 0, overlay->loading->discovery->runs.count));
}

void overlay_act(struct overlay *overlay, enum action action)
{
    const bool help = overlay->kind == OVERLAY_HELP;
    switch (action) {
    case ACTION_DOWN:
    case ACTION_UP:
    case ACTION_FIRST:
    case ACTION_LAST:
        move_line(overlay, action_at(action)->amount);
        break;
    case ACTION_PAGE_DOWN:
    case ACTION_PAGE_UP:
        move_line(overlay, (int64_t)action_at(action)->amount * place_box(overlay).inside.height);
        break;
    case ACTION_THEME:
    case ACTION_REPAINT:
        context_act(overlay->context, action);
        break;
    default:
        if (help || action == ACTION_CANCEL || action == ACTION_RUNS) {
            close_box(overlay);
        } else if (action == ACTION_OPEN) {
            choose_run(overlay);
        } else if (action == ACTION_HELP) {
            overlay_open(overlay, OVERLAY_HELP);
        } else if (action == ACTION_QUIT) {
            context_act(overlay->context, action);
        }
    }
}

void overlay_mouse(struct overlay *overlay, struct input input)
{
    const struct box box = place_box(overlay);
    const int lines = overlay->kind == OVERLAY_HELP ? INPUT_WHEEL_LINES : 1;
    if (input.kind == INPUT_WHEEL_UP || input.kind == INPUT_WHEEL_DOWN) {
        move_line(overlay, input.kind == INPUT_WHEEL_UP ? -lines : lines);
    } else if (input.kind != INPUT_PRESS) {
        return;
    } else if (overlay->kind == OVERLAY_RUNS && rect_holds(box.inside, input.column, input.row)) {
        overlay->line = box.top + (size_t)(input.row - box.inside.y);
        choose_run(overlay);
    } else {
        close_box(overlay);
    }
}

static void paint_border(const struct overlay *overlay, struct canvas *canvas,
                         const struct box *box, const char *title)
{
    const uint32_t *glyphs = overlay->context->theme.glyphs;
    const struct style border = context_style(overlay->context, THEME_BORDER);
    const struct rect inside = box->inside;
    const struct rect outside = {inside.x - PADDING_COLUMNS, inside.y - 1,
                                 inside.width + 2 * PADDING_COLUMNS, inside.height + 2};
    const int right = outside.x + outside.width - 1;
    const int bottom = outside.y + outside.height - 1;
    canvas_fill(canvas, outside, glyphs[GLYPH_HORIZONTAL], border);
    canvas_fill(canvas, (struct rect){outside.x, inside.y, outside.width, inside.height},
                glyphs[GLYPH_VERTICAL], border);
    canvas_fill(canvas, (struct rect){outside.x + 1, inside.y, outside.width - 2, inside.height},
                ' ', context_style(overlay->context, THEME_TEXT));
    canvas_put(canvas, outside.x, outside.y, glyphs[GLYPH_TOP_LEFT], border);
    canvas_put(canvas, right, outside.y, glyphs[GLYPH_TOP_RIGHT], border);
    canvas_put(canvas, outside.x, bottom, glyphs[GLYPH_BOTTOM_LEFT], border);
    canvas_put(canvas, right, bottom, glyphs[GLYPH_BOTTOM_RIGHT], border);
    canvas_text(canvas, inside.x, outside.y, inside.width,
                context_style(overlay->context, THEME_STRONG), title);
    const size_t below = box->lines - box->top - (size_t)inside.height;
    if (below > 0) {
        canvas_format(canvas, inside.x, bottom, inside.width,
                      context_style(overlay->context, THEME_DIM), " %zu more line%s ", below,
                      text_plural(below));
    }
}

static void paint_run(const struct overlay *overlay, struct canvas *canvas, size_t index,
                      struct rect line)
{
    const struct run *run = &overlay->loading->discovery->runs.at[index];
    const bool selected = index == overlay->line;
    const struct style style =
        context_style(overlay->context, selected ? THEME_SELECTED : THEME_TEXT);
    const int name_columns = (int)quantity_max(
        line.width - RUN_FACTS_COLUMNS, quantity_min(widest_run_name(overlay), SHORTEST_RUN_NAME));
    canvas_fill(canvas, (struct rect){line.x - 1, line.y, line.width + 2, 1}, ' ', style);
    if (selected) {
        canvas_put(canvas, line.x - 1, line.y, overlay->context->theme.glyphs[GLYPH_POINTER],
                   style);
    }
    canvas_text(canvas, line.x, line.y, (int)quantity_min(name_columns, line.width), style,
                run->name);
    canvas_format(canvas, line.x + name_columns, line.y, line.width - name_columns,
                  selected ? style : context_style(overlay->context, THEME_DIM),
                  " %6s file%-1s %9s  %s", quantity_count((int64_t)run->file_count).text,
                  text_plural(run->file_count), quantity_size(run->bytes).text, run->format_name);
}

void overlay_paint(const struct overlay *overlay, struct canvas *canvas)
{
    if (overlay->kind == OVERLAY_NONE) {
        return;
    }
    const struct box box = place_box(overlay);
    if (overlay->kind == OVERLAY_HELP) {
        paint_border(overlay, canvas, &box, " Keys ");
        help_paint(&overlay->context->keymap, &overlay->context->theme, box.top, canvas,
                   box.inside);
        return;
    }
    paint_border(overlay, canvas, &box, " Choose a run ");
    for (int y = 0; y < box.inside.height; y++) {
        paint_run(overlay, canvas, box.top + (size_t)y,
                  (struct rect){box.inside.x, box.inside.y + y, box.inside.width, 1});
    }
}
