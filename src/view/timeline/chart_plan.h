/* What a chart shows, whether it ends up as text or as a picture. */
#ifndef RANKLINE_VIEW_TIMELINE_CHART_PLAN_H
#define RANKLINE_VIEW_TIMELINE_CHART_PLAN_H

#include "view/timeline/chart.h"
#include "view/timeline/legend.h"
#include "view/timeline/timeline.h"

struct chart_plan {
    struct measure measure; /* of what is shown */
    struct interval time;
    struct rows rows;
    struct timeline *timeline;
    struct legend legend;
    struct buffer caption; /* goes after the job's title: ranks, steps and the bubble */
};

void chart_plan_make(struct chart_plan *plan, const struct chart_request *request);
void chart_plan_free(struct chart_plan *plan);

#endif
