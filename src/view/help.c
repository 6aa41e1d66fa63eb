#include "view/help.h"

#include "base/memory.h"
#include "view/keymap.h"

enum {
    KEY_COLUMNS = 11,
    WORD_COLUMNS = 26,
    ENTRY_COLUMNS = KEY_COLUMNS + WORD_COLUMNS,
    GAP_COLUMNS = 2,
    MOST_STACKS = 3,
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

static struct help_lines list_lines(const struct bindings *keymap)
{
    static const char *const mouse[][2] = {
        {"click", "select; open a rank"},
        {"wheel", "zoom, or scroll"},
        {"drag", "pan; on the axis, mark"},
    };
    struct help_lines lines = {0};
    for (size_t i = 0; i < action_group_count(); i++) {
        const struct action_group group = action_group_at(i);
        VECTOR_PUSH(&lines, (struct help_line){NULL, group.heading});
        for (enum action action = group.first; action < group.end; action++) {
            if (action_at(action)->help != NULL) {
                add_action(&lines, keymap, action,
                           action + 1 < group.end && action_at(action + 1)->help == NULL);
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
    return stacks < 1 ? 1 : (stacks < MOST_STACKS ? stacks : MOST_STACKS);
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

struct rect help_size(const struct bindings *keymap, int most_columns)
{
    struct help_lines lines = list_lines(keymap);
    const int stacks = count_stacks(most_columns);
    const int width = stacks * (ENTRY_COLUMNS + GAP_COLUMNS) - GAP_COLUMNS;
    const int height = (int)find_height(&lines, stacks);
    free_lines(&lines);
    return (struct rect){0, 0, width < most_columns ? width : most_columns, height};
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
        const int indent = used > KEY_COLUMNS ? used : KEY_COLUMNS;
        canvas_text(canvas, room.x + indent, room.y, room.width - indent, theme->styles[THEME_TEXT],
                    line->words);
    }
}

void help_paint(const struct bindings *keymap, const struct theme *theme, size_t top,
                struct canvas *canvas, struct rect area)
{
    struct help_lines lines = list_lines(keymap);
    const size_t height = find_height(&lines, count_stacks(area.width));
    const int width = area.width < ENTRY_COLUMNS ? area.width : ENTRY_COLUMNS;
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
