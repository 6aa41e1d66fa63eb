/* The line in which a search, a filter or a place to go to is typed. */
#ifndef RANKLINE_VIEW_VIEWER_PROMPT_H
#define RANKLINE_VIEW_VIEWER_PROMPT_H

#include "view/common/context.h"

enum prompt_kind { PROMPT_NONE, PROMPT_SEARCH, PROMPT_FILTER, PROMPT_GO_TO, PROMPT_KIND_COUNT };

struct prompt {
    enum prompt_kind kind;
    struct buffer before; /* the text on either side of the caret */
    struct buffer after;
    char *last[PROMPT_KIND_COUNT]; /* what was last accepted, for Up to bring back; or NULL */
};

/* PROMPT_NONE closes it. */
void prompt_open(struct prompt *prompt, enum prompt_kind kind);

/* Edits or cancels, and gives NULL; for Enter, gives the text, which stays until it is accepted. */
const char *prompt_key(struct prompt *prompt, uint32_t key);

/* Closes it, and remembers a text that was taken. */
void prompt_accept(struct prompt *prompt, enum prompt_kind kind, const char *text);

/* The context's remark is why the text was refused. */
void prompt_paint(const struct prompt *prompt, const struct context *context, struct canvas *canvas,
                  struct rect line);

void prompt_free(struct prompt *prompt);

#endif
