#include "cli/meter.h"

#include "base/buffer.h"
#include "base/quantity.h"
#include "term/term.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#define METER_PERIOD_MS 200

static void describe(struct buffer *line, const struct meter *meter)
{
    const struct progress *progress = &meter->progress;
    uint64_t done = progress->bytes_done;
    uint64_t total = progress->bytes_total;
    uint64_t files = progress->files_total;
    buffer_format(line, "rankline: %s", meter->activity);
    if (total > 0) {
        buffer_format(line, " %s of %s", quantity_size(done < total ? done : total).text,
                      quantity_size(total).text);
    } else if (done > 0) {
        buffer_format(line, " %s", quantity_size(done).text);
    }
    if (files > 1) {
        buffer_format(line, ", %" PRIu64 " of %" PRIu64 " files", (uint64_t)progress->files_done,
                      files);
    }
    if (progress->plans_tried > 0) {
        buffer_format(line, ", %s plans tried",
                      quantity_count((int64_t)progress->plans_tried).text);
    }
}

/* Spaces and carriage returns work on every terminal, and leave nothing to restore. */
static void *show(void *argument)
{
    const struct meter *meter = argument;
    struct pollfd stop = {.fd = meter->stop_pipe[0], .events = POLLIN};
    int shown = 0;
    while (poll(&stop, 1, METER_PERIOD_MS) == 0) {
        /* A job in the background would write over the shell's prompt. */
        pid_t foreground = tcgetpgrp(STDERR_FILENO);
        if (foreground > 0 && foreground != getpgrp()) {
            continue;
        }
        struct buffer line = {0};
        describe(&line, meter);
        buffer_cut(&line, (size_t)term_columns(STDERR_FILENO, 80) - 1);
        fprintf(stderr, "\r%-*s", shown, buffer_text(&line));
        shown = (int)line.length;
        buffer_free(&line);
    }
    if (shown > 0) {
        fprintf(stderr, "\r%*s\r", shown, "");
    }
    return NULL;
}

void meter_start(struct meter *meter, const char *activity)
{
    *meter = (struct meter){.activity = activity};
    if (!isatty(STDERR_FILENO) || pipe(meter->stop_pipe) != 0) {
        return;
    }
    meter->running = pool_start_thread(&meter->thread, show, meter);
    if (!meter->running) {
        close(meter->stop_pipe[0]);
        close(meter->stop_pipe[1]);
    }
}

void meter_stop(struct meter *meter)
{
    if (meter->running) {
        close(meter->stop_pipe[1]);
        pthread_join(meter->thread, NULL);
        close(meter->stop_pipe[0]);
        meter->running = false;
    }
}
