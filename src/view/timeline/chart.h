/* The timeline once, for a log, a chat or a report. */
#ifndef RANKLINE_VIEW_TIMELINE_CHART_H
#define RANKLINE_VIEW_TIMELINE_CHART_H

#include "analysis/analysis.h"
#include "view/timeline/timeline.h"

#include <stdio.h>

#define CHART_FEWEST_COLUMNS 20
#define CHART_MOST_COLUMNS 10000

/* The theme for an SVG unless the user names one. */
#define CHART_SVG_THEME "light"

/* Nothing in it is owned. */
struct chart_request {
    const struct job *job;
    /* The chart shows the scope's range or steps, and the first step if it chooses neither. Its
     * bubbles are those of what it shows. */
    struct scope scope;
    const struct theme *theme; /* for an SVG, loaded for COLOURS_256 */
    int columns;               /* of text; an SVG has its own width */
    bool unfolded;             /* a row for every rank, however many there are */
};

/* What a chart shows, whether it ends up as text or as a picture. */
struct chart {
    struct measure measure; /* of what is shown */
    struct interval time;
    struct rows rows;
    struct timeline *timeline;
    struct legend *legend; /* the timeline's */
    struct buffer caption; /* goes after the job's title: ranks, steps and the bubble */
};

void chart_make(struct chart *chart, const struct chart_request *request);
void chart_free(struct chart *chart);

/* A title, an axis, rows and a legend. There are escape sequences only if the theme has colours.
 * Write errors stay in the stream. */
void chart_write_text(FILE *stream, const struct chart_request *request);
void chart_write_svg(FILE *stream, const struct chart_request *request);

#endif
