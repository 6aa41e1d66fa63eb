/* What the name of a span means: the built-in rules, and the user's, which win. Once made, a table
 * may be shared by threads. */
#ifndef RANKLINE_RECOGNISE_RANK_RULES_H
#define RANKLINE_RECOGNISE_RANK_RULES_H

#include "base/error.h"

#include <stddef.h>

struct rules;

/* The built-in rules. */
struct rules *rules_new(void);
void rules_free(struct rules *rules);

/* Adds "CLASS=REGEX". Of the user's rules, the one added last wins. The pattern is searched for
 * anywhere in a name, and may have the groups `mb`, `stage` and `chunk` (and `step`, for a step).
 * Fails on an unknown class, naming the right ones, or a bad pattern. */
bool rules_add(struct rules *rules, const char *rule, struct error *error);

struct rule_class_help {
    const char *name;
    const char *description;
};

/* The classes that a user's rule may name. */
size_t rules_class_count(void);
struct rule_class_help rules_class_help(size_t index);

#endif
