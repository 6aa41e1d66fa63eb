/* Gives every rank of a job a number of its own. */
#ifndef RANKLINE_RECOGNISE_LAYOUT_NUMBERING_H
#define RANKLINE_RECOGNISE_LAYOUT_NUMBERING_H

#include "recognise/recognise.h"

/* The first part of recognise_job, for a caller that picks ranks by number before the rest runs.
 * Numbers the ranks that lack one, by their place or else in the order given, frees those that
 * repeat another, and sorts them. A second call changes nothing. */
void recognise_numbers(struct job *job, const struct job_options *options);

#endif
