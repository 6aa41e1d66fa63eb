/* Gives every rank of a job a number of its own, and makes a step's number mean the same on all. */
#ifndef RANKLINE_RECOGNISE_LAYOUT_NUMBERS_H
#define RANKLINE_RECOGNISE_LAYOUT_NUMBERS_H

#include "recognise/layout/layout.h"

/* The ranks that the user asked for. Zeroed means all. */
struct rank_choice {
    bool (*wants)(const void *context, int32_t number);
    const void *context;
    int32_t highest_skipped; /* of the ranks that were not even loaded, or UNKNOWN */
};

/* Numbers the ranks that lack a number, or all if two claim the same: by their place, or else in
 * the order given. Sorts them. Returns whether the files had numbered every rank. */
bool numbers_give_ranks(struct job *job, const struct layout *layout);

/* Takes the ranks that were not asked for out of the job's list, and keeps what they tell of its
 * size. `numbered` is what numbers_give_ranks returned. Fails if none is left. */
bool numbers_choose_ranks(struct job *job, const struct rank_choice *choice, bool numbered,
                          struct error *error);

/* Renumbers a rank whose steps are the first rank's, at the same times, under other numbers. Notes
 * that, and steps that only some ranks have. */
void numbers_line_up_steps(struct job *job);

#endif
