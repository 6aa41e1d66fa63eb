#include "view/common/context.h"

#include "base/machine.h"
#include "base/memory.h"

#include <string.h>

enum {
    DEFAULT_MEMORY_DIVISOR = 4,
    MOST_COPIED_BYTES = 64 << 10, /* terminals drop a longer OSC 52 sequence whole */
};

bool context_open(struct context *context, const struct viewer_options *options,
                  struct error *error)
{
    if (!theme_load(&context->theme, options->theme, options->depth, options->ascii, error) ||
        !background_open(&context->background, error)) {
        return false;
    }
    context->options = *options;
    if (options->memory_bytes == 0) {
        context->options.memory_bytes = machine_available_bytes() / DEFAULT_MEMORY_DIVISOR;
    }
    context->keymap = keymap_build(options->config != NULL ? &options->config->keys : NULL);
    context->requests.mouse = options->config == NULL || !options->config->no_mouse;
    context->theme_name = memory_copy_text(options->theme);
    return true;
}

void context_free(struct context *context)
{
    VECTOR_FREE(&context->keymap);
    buffer_free(&context->remark);
    free(context->requests.copy);
    free(context->theme_name);
}

void context_say(struct context *context, bool warns, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buffer_cut(&context->remark, 0);
    buffer_vformat(&context->remark, format, arguments);
    context->remark_warns = warns;
    va_end(arguments);
}

bool context_load_theme(struct context *context)
{
    struct error error;
    const bool loaded = theme_load(&context->theme, context->theme_name, context->options.depth,
                                   context->options.ascii, &error);
    if (!loaded) {
        context_warn(context, "%s", error.message);
    }
    return loaded;
}

static void next_theme(struct context *context)
{
    struct names names = {0};
    theme_list(&names);
    /* A theme that was given by its path takes its turn after the others. */
    const char *given =
        context->options.theme != NULL ? context->options.theme : THEME_DEFAULT_NAME;
    names_intern_text(&names, given);
    const name_id now =
        names_intern_text(&names, context->theme_name != NULL ? context->theme_name : given);
    const char *next = names_text(&names, now + 1 < names_count(&names) ? now + 1 : 1);
    free(context->theme_name);
    context->theme_name = memory_copy_text(next);

    if (context_load_theme(context)) {
        context_remark(context, "theme: %s", next);
    }
    names_free(&names);
}

redo_set context_act(struct context *context, enum action action)
{
    struct viewer_requests *requests = &context->requests;
    switch (action) {
    case ACTION_THEME:
        next_theme(context);
        break;
    case ACTION_MOUSE:
        requests->mouse = !requests->mouse;
        context_remark(context,
                       requests->mouse ? "mouse on" : "mouse off: the terminal selects text again");
        break;
    case ACTION_REPAINT:
        requests->repaint = true;
        break;
    case ACTION_QUIT:
        requests->quit = true;
        break;
    default:
        return REDO_IGNORED;
    }
    return REDO_NOTHING;
}

void context_copy(struct context *context, struct buffer *text)
{
    if (text->length == 0 || text->length > MOST_COPIED_BYTES) {
        context_warn(context, text->length == 0 ? "nothing to copy" : "too long to copy");
        buffer_free(text);
        return;
    }
    context_remark(context, "copied: %.*s", (int)strcspn(text->bytes, "\n"), text->bytes);
    for (size_t i = 0; i < context->remark.length; i++) {
        if (context->remark.bytes[i] == '\t') {
            context->remark.bytes[i] = ' ';
        }
    }
    free(context->requests.copy);
    context->requests.copy = buffer_take(text);
}
