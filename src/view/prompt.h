/* The line in which a search, a filter or a place to go to is typed. */
#ifndef RANKLINE_VIEW_PROMPT_H
#define RANKLINE_VIEW_PROMPT_H

#include "view/canvas/canvas.h"

struct viewer;

enum prompt_kind { PROMPT_NONE, PROMPT_SEARCH, PROMPT_FILTER, PROMPT_GO_TO, PROMPT_KIND_COUNT };

struct prompt {
    enum prompt_kind kind;
    struct buffer before; /* the text on either side of the caret */
    struct buffer after;
    char *last[PROMPT_KIND_COUNT]; /* what was last accepted, for Up to bring back; or NULL */
};

/* The action; `kind` is an enum prompt_kind. */
void prompt_open(struct viewer *viewer, int kind);

/* Edits, submits or cancels. A text that is refused stays, with the cause as the remark. */
void prompt_key(struct viewer *viewer, uint32_t key);

void prompt_paint(const struct viewer *viewer, struct canvas *canvas, struct rect line);

void prompt_free(struct prompt *prompt);

#endif
