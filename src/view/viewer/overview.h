/* What lies around the timeline: above it the strip of step times, and the measured rows while a
 * prediction is shown; below it the map of ranks. */
#ifndef RANKLINE_VIEW_VIEWER_OVERVIEW_H
#define RANKLINE_VIEW_VIEWER_OVERVIEW_H

#include "view/navigate/navigator.h"
#include "view/timeline/rank_map.h"

struct overview {
    struct navigator *navigator;
    struct rect strip; /* these three have no height while they are not shown */
    struct rect measured_area;
    struct rect map_area;
    struct rows measured_rows;
    struct measure measured; /* of those; empty once it is outdated */
    struct rank_map map;
    struct rect map_room; /* that it was built for; zeroed once it is outdated */
    bool by_host;
    bool focused; /* the keys that move go through the map */
};

/* Drops what it worked out: the first for another measure, the second for another job. */
void overview_outdate(struct overview *overview);
void overview_forget(struct overview *overview);

/* The first takes its lines out of the timeline's room; the second puts the map below the timeline,
 * and gives the line after it. */
struct rect overview_share(struct overview *overview, struct rect room);
int overview_place(struct overview *overview, int top);

redo_set overview_act(struct overview *overview, enum action action);

/* Goes to the step or the rank at a place, if there is one. */
void overview_click(struct overview *overview, int x, int y);

void overview_paint(const struct overview *overview, struct canvas *canvas);

#endif
