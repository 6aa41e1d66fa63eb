/* Where each rank sits in the job. */
#ifndef RANKLINE_RECOGNISE_LAYOUT_PLACES_H
#define RANKLINE_RECOGNISE_LAYOUT_PLACES_H

#include "recognise/layout/layout.h"

/* Takes numbered, sorted ranks. Fills in their places, and the job's sizes and missing stages, each
 * from the first source that gives it: the layout, names, process groups, labels, the order of
 * work. Fails if the job cannot have the given layout. */
bool places_settle(struct job *job, const struct layout *layout, struct error *error);

#endif
