/* The kinds of time that a job's rank rows hold. */
#ifndef RANKLINE_VIEW_TIMELINE_LEGEND_H
#define RANKLINE_VIEW_TIMELINE_LEGEND_H

#include "model/job.h"
#include "view/canvas/theme.h"

struct legend_entry {
    enum ink ink;
    bool later;
    const char *words;
};

struct legend {
    struct legend_entry at[INK_COUNT + 1];
    size_t count;
    bool marks; /* the job has no durations, so nothing is known to be idle */
    bool mixed; /* the last frame had rows in the colour that stands for several kinds */
};

/* What an ink is called: "forward", "collective". */
const char *timeline_ink_name(enum ink ink);

/* Costs a pass over every item. */
struct legend legend_of_job(const struct job *job);

/* The style of one of the few cells that show an entry, counted from 0. */
struct style legend_style(const struct legend_entry *entry, const struct theme *theme, size_t cell);

/* Paints as many entries as fit on a line, from `*next` on, and returns the columns used. */
int legend_paint(const struct legend *legend, size_t *next, const struct theme *theme,
                 struct canvas *canvas, struct rect line);

#endif
