/* What one picture of the timeline shows. Times are job time. */
#ifndef RANKLINE_VIEW_TIMELINE_SCENE_H
#define RANKLINE_VIEW_TIMELINE_SCENE_H

#include "analysis/diagnose/hang.h"
#include "base/regex.h"
#include "view/canvas/theme.h"
#include "view/timeline/rows.h"
#include "view/timeline/viewport.h"

#define TIMELINE_NO_CURSOR INT64_MIN

/* Nothing in it is owned. Start from HIGHLIGHTS_NONE. */
struct highlights {
    size_t row; /* the selected one, or SIZE_MAX */
    bool focused;
    struct interval picked; /* the selection within that row, or INTERVAL_NOTHING */
    int64_t cursor_ns;
    int32_t microbatch; /* lit on every rank while the rest fade; or UNKNOWN */
    int64_t step;       /* of that microbatch, or UNKNOWN for every step */
    /* Lights spans by name, and items by name or by label ("F3"). Matches are remembered until
     * `search_serial` changes. */
    const struct regex *search;
    uint64_t search_serial;
    const struct intervals *critical; /* one merged set for each rank, or NULL */
    struct interval range;            /* the marked one, or INTERVAL_NOTHING */
};

#define HIGHLIGHTS_NONE                                    \
    ((struct highlights){.row = SIZE_MAX,                  \
                         .picked = {INT64_MAX, INT64_MIN}, \
                         .cursor_ns = TIMELINE_NO_CURSOR,  \
                         .microbatch = UNKNOWN,            \
                         .step = UNKNOWN,                  \
                         .range = {INT64_MAX, INT64_MIN}})

/* Nothing in it is owned. */
struct scene {
    const struct rows *rows;
    const struct theme *theme;
    struct rect area;
    struct viewport viewport; /* with the width of timeline_plot for its columns */
    size_t first_row;
    const struct measure *steps; /* whose beginnings are marked; may be NULL */
    const struct hang *hang;     /* NULL unless one was found; it needs `steps` */
    const char *heading;         /* above the names of the rows; may be NULL */
    bool figures_lag;            /* the rows' bubbles are for what was in view before */
    struct highlights highlights;
    bool unmetered; /* keep every shade and edge, however many bytes a terminal would need */
};

#endif
