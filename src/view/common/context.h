/* What every part of the viewer shares, whichever job is shown. Only the drawing thread touches it.
 */
#ifndef RANKLINE_VIEW_COMMON_CONTEXT_H
#define RANKLINE_VIEW_COMMON_CONTEXT_H

#include "view/common/background.h"
#include "view/common/config.h"

struct changes;

/* Start from VIEWER_OPTIONS_DEFAULTS. What it points to must outlive the viewer. */
struct viewer_options {
    struct question question;      /* steps and range to keep to, window, operation counts */
    const struct changes *changes; /* what a prediction changes; NULL for the best plan */
    const struct changes *given;   /* what the user has said of today's layers; may be NULL */
    const struct config *config;   /* its keys and mouse setting; may be NULL */
    const char *theme;             /* as theme_load takes it, after the configuration's say */
    /* For a copy to reopen its view: the shell command that opened the viewer, and the places to go
     * to once it is open, parted by semicolons. Either may be NULL. */
    const char *command;
    const char *places;
    enum colour_depth depth;
    bool ascii;
    bool follows;          /* keeps looking for new files and lines */
    uint64_t memory_bytes; /* for details and lanes; 0 for a quarter of what is available */
};

#define VIEWER_OPTIONS_DEFAULTS ((struct viewer_options){.question.scope = SCOPE_EVERYTHING})

/* What the viewer wants of the terminal. */
struct viewer_requests {
    bool quit;    /* the user asked, or viewer_failure has a cause; stays true */
    bool mouse;   /* whether the mouse should be captured now; a state, not an event */
    bool repaint; /* send the whole screen again */
    char *copy;   /* safe text for the clipboard, which the caller frees; or NULL */
};

struct context {
    struct viewer_options options;
    struct theme theme;
    char *theme_name; /* what `theme` was loaded as; NULL for the default */
    struct bindings keymap;
    struct background background;
    struct viewer_requests requests;
    struct buffer remark; /* in the status line, until the next key */
    bool remark_warns;
};

/* Fills a zeroed context. False, with nothing to free, for a bad theme or a lack of pipes. */
bool context_open(struct context *context, const struct viewer_options *options,
                  struct error *error);

/* Once its tasks are closed. */
void context_free(struct context *context);

/* The theme, the mouse, repainting and quitting. */
redo_set context_act(struct context *context, enum action action);

/* Loads the theme again, after its name or the depth has changed; warns if it cannot. */
bool context_load_theme(struct context *context);

/* Sends safe text, which it takes, to the clipboard, and shows its first line. */
void context_copy(struct context *context, struct buffer *text);

/* Sets the remark. */
void context_say(struct context *context, bool warns, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
#define context_remark(context, ...) context_say(context, false, __VA_ARGS__)
#define context_warn(context, ...) context_say(context, true, __VA_ARGS__)

static inline struct style context_style(const struct context *context, enum theme_role role)
{
    return context->theme.styles[role];
}

#endif
