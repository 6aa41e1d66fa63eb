/* The grid of ranks: tensor, context, data and pipeline axes, and how it is numbered. */
#ifndef RANKLINE_RECOGNISE_LAYOUT_LAYOUT_H
#define RANKLINE_RECOGNISE_LAYOUT_LAYOUT_H

#include "model/axis.h"
#include "model/job.h"

/* How ranks are numbered, fastest-varying axis first. Zeroed means that the user gave none. */
struct layout {
    size_t count;
    enum layout_axis axes[AXIS_COUNT];
    int32_t sizes[AXIS_COUNT];
};

/* The most ranks that a layout may describe. */
#define LAYOUT_MOST_RANKS (1 << 24)

/* Reads "tp=8,cp=1,dp=2,pp=4", fastest-varying axis first. An axis left out has size 1. */
bool layout_parse(const char *text, struct layout *layout, struct error *error);

/* The number of ranks that a layout describes. */
int32_t layout_size(const struct layout *layout);

int32_t layout_axis_size(const struct layout *layout, enum layout_axis axis);

/* The place of a rank below layout_size. */
struct place layout_place(const struct layout *layout, int32_t rank);

/* The reverse, counting unknown coordinates as 0. UNKNOWN if the place is outside the layout. */
int32_t layout_rank(const struct layout *layout, const struct place *place);

/* A key for maps, equal for places that differ at most in their rank. */
uint64_t layout_place_key(const struct place *place);

#endif
