#include "view/viewer/prompt.h"

#include "base/memory.h"
#include "base/text.h"

enum { MOST_TYPED_BYTES = 4096 };

static const struct {
    const char *label;
    const char *examples;
} kinds[PROMPT_KIND_COUNT] = {
    [PROMPT_SEARCH] = {"search:", "a regex for names of spans, or an item such as B3"},
    [PROMPT_FILTER] = {"ranks:", "0-3,8 or stage 2 or dp 0 or a regex for hosts; empty for all"},
    [PROMPT_GO_TO] = {"go to:", "1.5s or +20ms or 1s..2s or step 5 or rank 3 or stage 2"},
};

static void set_text(struct prompt *prompt, const char *text)
{
    buffer_cut(&prompt->before, 0);
    buffer_cut(&prompt->after, 0);
    buffer_add_text(&prompt->before, text != NULL ? text : "");
}

void prompt_open(struct prompt *prompt, enum prompt_kind kind)
{
    prompt->kind = kind;
    set_text(prompt, NULL);
}

static size_t last_character_start(const struct buffer *text)
{
    size_t start = text->length;
    while (start > 0 && ((unsigned char)text->bytes[--start] & 0xc0U) == 0x80) {
    }
    return start;
}

static size_t first_character_length(const struct buffer *text)
{
    const char *rest = buffer_text(text);
    if (text->length > 0) {
        text_decode(&rest, rest + text->length);
    }
    return (size_t)(rest - buffer_text(text));
}

static size_t last_word_start(const struct buffer *text)
{
    size_t start = text->length;
    while (start > 0 && text->bytes[start - 1] == ' ') {
        start--;
    }
    while (start > 0 && text->bytes[start - 1] != ' ') {
        start--;
    }
    return start;
}

/* Puts the caret after `position` bytes of the whole text. */
static void move_caret(struct prompt *prompt, size_t position)
{
    buffer_add_text(&prompt->before, buffer_text(&prompt->after));
    buffer_cut(&prompt->after, 0);
    buffer_add_text(&prompt->after, buffer_text(&prompt->before) + position);
    buffer_cut(&prompt->before, position);
}

void prompt_accept(struct prompt *prompt, enum prompt_kind kind, const char *text)
{
    if (text[0] != '\0') {
        free(prompt->last[kind]);
        prompt->last[kind] = memory_copy_text(text);
    }
    prompt->kind = PROMPT_NONE;
}

static void edit(struct prompt *prompt, uint32_t key)
{
    const size_t caret = prompt->before.length;
    char bytes[4];
    switch (key) {
    case INPUT_KEY_LEFT:
        move_caret(prompt, last_character_start(&prompt->before));
        break;
    case INPUT_KEY_RIGHT:
        move_caret(prompt, caret + first_character_length(&prompt->after));
        break;
    case INPUT_KEY_HOME:
    case INPUT_KEY_CONTROL('A'):
        move_caret(prompt, 0);
        break;
    case INPUT_KEY_END:
    case INPUT_KEY_CONTROL('E'):
        move_caret(prompt, caret + prompt->after.length);
        break;
    case INPUT_KEY_UP:
        set_text(prompt, prompt->last[prompt->kind]);
        break;
    case INPUT_KEY_BACKSPACE:
        buffer_cut(&prompt->before, last_character_start(&prompt->before));
        break;
    case INPUT_KEY_DELETE:
        move_caret(prompt, caret + first_character_length(&prompt->after));
        buffer_cut(&prompt->before, caret);
        break;
    case INPUT_KEY_CONTROL('W'):
        buffer_cut(&prompt->before, last_word_start(&prompt->before));
        break;
    case INPUT_KEY_CONTROL('U'):
        buffer_cut(&prompt->before, 0);
        break;
    default:
        if (input_key_is_text(key) && caret + prompt->after.length < MOST_TYPED_BYTES) {
            buffer_add(&prompt->before, bytes, text_encode(key, bytes));
        }
    }
}

const char *prompt_key(struct prompt *prompt, uint32_t key)
{
    const size_t length = prompt->before.length + prompt->after.length;
    if (key == INPUT_KEY_ENTER) {
        move_caret(prompt, length);
        return buffer_text(&prompt->before);
    }
    if (key == INPUT_KEY_ESCAPE || (key == INPUT_KEY_BACKSPACE && length == 0)) {
        prompt->kind = PROMPT_NONE;
    } else {
        edit(prompt, key);
    }
    return NULL;
}

void prompt_paint(const struct prompt *prompt, const struct context *context, struct canvas *canvas,
                  struct rect line)
{
    const struct style style = context_style(context, THEME_BAR);
    const int right = line.x + line.width;
    canvas_fill(canvas, line, ' ', style);
    int x = line.x + 1;
    x += 1 + canvas_text(canvas, x, line.y, right - x, context_style(context, THEME_BAR_KEY),
                         kinds[prompt->kind].label);

    const char *shown = canvas_text_tail(canvas, buffer_text(&prompt->before), right - x - 1);
    x += canvas_text(canvas, x, line.y, right - x, style, shown);
    struct style caret = style;
    caret.attributes ^= STYLE_REVERSE;
    const int after = canvas_text(canvas, x, line.y, right - x, style, buffer_text(&prompt->after));
    canvas_restyle(canvas, (struct rect){x, line.y, 1, 1}, caret);
    x += after + 2;

    /* A long text would leave no room for why it was refused, so that gets a line of its own. */
    if (context->remark.length > 0) {
        const struct style warning = context_style(context, THEME_BAR_WARNING);
        canvas_fill(canvas, (struct rect){line.x, line.y - 1, line.width, 1}, ' ', style);
        canvas_text(canvas, line.x + 1, line.y - 1, line.width - 1, warning, context->remark.bytes);
    } else if (prompt->before.length + prompt->after.length == 0) {
        canvas_text(canvas, x, line.y, right - x, context_style(context, THEME_BAR_DIM),
                    kinds[prompt->kind].examples);
    }
}

void prompt_free(struct prompt *prompt)
{
    buffer_free(&prompt->before);
    buffer_free(&prompt->after);
    for (size_t i = 0; i < COUNT_OF(prompt->last); i++) {
        free(prompt->last[i]);
    }
}
