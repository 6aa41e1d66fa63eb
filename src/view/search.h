/* Searching every span of every rank, and stepping through what is found. */
#ifndef RANKLINE_VIEW_SEARCH_H
#define RANKLINE_VIEW_SEARCH_H

#include "view/matches.h"

struct viewer;

struct search {
    char *pattern;       /* NULL before the first search */
    struct regex *regex; /* the same compiled, for the drawing thread */
    uint64_t serial;     /* changes with the pattern */
    bool lit;
    size_t rank_index; /* or MATCHES_ANY_RANK */
    bool found;        /* `matches` are those of this pattern in this job */
    struct matches matches;
    bool visited; /* `current` was gone to, and is this far through all matches, from 0 */
    struct match current;
    size_t ordinal;
    int owed_moves; /* asked for while the search was running */
};

/* Searches from the left of the view. A pattern without capitals ignores case, and an empty one
 * repeats the last. False, with the cause, for a bad pattern. */
bool search_submit(struct viewer *viewer, const char *pattern, struct error *error);

/* Searches for exactly this name from a time on, in one rank or MATCHES_ANY_RANK. */
void search_for_name(struct viewer *viewer, const char *name, size_t rank_index, int64_t from_ns);

/* The action: the next or previous match from the cursor, going round at the ends. */
void search_move(struct viewer *viewer, int direction);

/* Whether the selection is the match last gone to. */
bool search_is_at_match(const struct viewer *viewer);

/* Stops a search, or else puts out its highlights. False if there was neither. */
bool search_cancel(struct viewer *viewer);

/* Keeps the pattern, for another job. */
void search_forget_matches(struct viewer *viewer);
void search_free(struct search *search);

#endif
