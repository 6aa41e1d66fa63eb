/* A line of progress on standard error, if that is a terminal and the work takes a while. */
#ifndef RANKLINE_CLI_METER_H
#define RANKLINE_CLI_METER_H

#include "base/pool.h"

struct meter {
    struct progress progress; /* for the work to count in */
    const char *activity;
    bool running;
    pthread_t thread;
    int stop_pipe[2];
};

/* `activity` is a word such as "reading". Nothing else may print until meter_stop. */
void meter_start(struct meter *meter, const char *activity);

/* Takes the line away again. */
void meter_stop(struct meter *meter);

#endif
