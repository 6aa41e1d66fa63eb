/* The measured job replayed with a change, to be shown in its place. */
#ifndef RANKLINE_VIEW_VIEWER_PREDICTION_H
#define RANKLINE_VIEW_VIEWER_PREDICTION_H

#include "view/common/context.h"

struct prediction {
    struct context *context;
    struct shown_job *measured;  /* NULL until a job is loaded */
    struct shown_job *predicted; /* NULL until it is first asked for */
    bool on;                     /* the predicted job is the one to show */
};

/* Lets go of both jobs, and keeps a new measured one, which may be NULL. */
void prediction_reset(struct prediction *prediction, struct shown_job *measured);

/* Switches between the two, or starts or cancels the replay. */
void prediction_toggle(struct prediction *prediction);

#endif
