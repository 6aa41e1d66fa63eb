/* The ways in which a job is split over its ranks. */
#ifndef RANKLINE_MODEL_AXIS_H
#define RANKLINE_MODEL_AXIS_H

enum layout_axis { AXIS_TP, AXIS_CP, AXIS_DP, AXIS_PP, AXIS_COUNT };

/* The axis that a process group with this description runs along, or AXIS_COUNT. */
enum layout_axis axis_of_description(const char *description);

#endif
