/* Whether names match a search. Counting matches and lighting them both go by this. */
#ifndef RANKLINE_VIEW_TIMELINE_NAME_MATCH_H
#define RANKLINE_VIEW_TIMELINE_NAME_MATCH_H

#include "base/names.h"
#include "base/pool.h"
#include "base/regex.h"
#include "model/work.h"

/* Borrows the regex, and belongs to one thread. */
struct name_matcher {
    const struct regex *regex;
    const struct progress *progress; /* once it is cancelled nothing matches; may be NULL */
    struct regex_match *scratch;
    bool too_costly;     /* for some name, and from then on nothing matches */
    struct names labels; /* of items, with a result for each */
    VECTOR(uint8_t) label_results;
};

enum name_match { NAME_MATCH_UNTRIED, NAME_MATCH_NO, NAME_MATCH_YES, NAME_MATCH_COUNT };

struct name_matcher name_matcher_make(const struct regex *regex, const struct progress *progress);
void name_matcher_free(struct name_matcher *matcher);

/* A name's entry in `results`, which has one for each of `names`, filled in if it was untried. A
 * kernel also matches by the short name that is shown. */
uint8_t name_matcher_try(struct name_matcher *matcher, uint8_t *results, const struct names *names,
                         name_id id);

/* Whether an item's label, such as "F3", matches. */
bool name_matcher_has_label(struct name_matcher *matcher, const struct work *work);

#endif
