/* Searching every span of every rank, and stepping through what is found. */
#ifndef RANKLINE_VIEW_NAVIGATE_SEARCH_H
#define RANKLINE_VIEW_NAVIGATE_SEARCH_H

#include "view/navigate/occurrences.h"
#include "view/navigate/open_ranks.h"

struct search {
    struct context *context;
    struct navigator *navigator;
    struct open_ranks *open_ranks;
    char *pattern;       /* NULL before the first search */
    struct regex *regex; /* the same compiled, for the drawing thread */
    uint64_t serial;     /* changes with the pattern */
    bool lit;
    size_t rank_index; /* or SEARCH_ANY_RANK */
    bool found;        /* `matches` are those of this pattern in this job */
    struct occurrences matches;
    bool visited; /* `current` was gone to, and is this far through all matches, from 0 */
    struct occurrence current;
    size_t ordinal;
    int owed_moves; /* asked for while the search was running */
};

/* Searches from the left of the view. A pattern without capitals ignores case. False, with the
 * cause, for a bad pattern. */
bool search_submit(struct search *search, const char *pattern, struct error *error);

/* The same, but only lights the matches, and goes to none. */
bool search_light(struct search *search, const char *pattern, struct error *error);

/* Searches for exactly this name from a time on, in one rank or SEARCH_ANY_RANK. */
void search_for_name(struct search *search, const char *name, size_t rank_index, int64_t from_ns);

/* To the next or previous match from the cursor, going round at the ends. */
redo_set search_move(struct search *search, int direction);

/* Whether the selection is the match last gone to. */
bool search_is_at_match(const struct search *search);

/* Stops a search, or else puts out its highlights. False if there was neither. */
bool search_cancel(struct search *search);

/* Keeps the pattern, for another job. */
void search_forget_matches(struct search *search);
void search_free(struct search *search);

#endif
