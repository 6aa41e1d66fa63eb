/* The kinds of time that a picture shows. */
#ifndef RANKLINE_VIEW_TIMELINE_LEGEND_H
#define RANKLINE_VIEW_TIMELINE_LEGEND_H

#include "model/job.h"
#include "view/canvas/theme.h"

struct legend_entry {
    enum ink ink;
    bool later;
    const char *words;
};

/* Zeroed has nothing drawn. */
struct legend {
    int64_t cells[INK_COUNT];
    bool later;    /* some work is of a rank's later chunks */
    bool inferred; /* some forward has no label, and is known by the backward that follows it */
    bool mixed;    /* some row is in the colour that stands for several kinds */

    /* Set by legend_finish. */
    struct legend_entry at[INK_COUNT + 1];
    size_t count;
    bool marks; /* the job has no durations, so nothing is known to be idle */
};

void legend_finish(struct legend *legend, const struct job *job);

/* Leaves out the kinds that have the fewest cells until the rest fit on a line. */
void legend_fit(struct legend *legend, int columns);

/* The style of one of the few cells that show an entry, counted from 0. */
struct style legend_style(const struct legend_entry *entry, const struct theme *theme, size_t cell);

/* Paints as many entries as fit on a line, from `*next` on, and returns the columns used. */
int legend_paint(const struct legend *legend, size_t *next, const struct theme *theme,
                 struct canvas *canvas, struct rect line);

#endif
