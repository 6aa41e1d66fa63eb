/* What the name of a span means: the built-in rules, and the user's, which win. Once made, a table
 * may be shared by threads. */
#ifndef RANKLINE_RECOGNISE_RANK_RULES_H
#define RANKLINE_RECOGNISE_RANK_RULES_H

#include "base/regex.h"
#include "model/operation.h"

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

/* Where a name was found. Each rule applies in some of these. */
enum name_scope {
    SCOPE_LABEL,
    SCOPE_OPERATOR,
    SCOPE_DEVICE,
    SCOPE_LAUNCH,
    SCOPE_PART, /* any span of a thread, Python frames too, as the account sees it */
    SCOPE_HINT, /* a compute kernel, asked about only where items are inferred */
    SCOPE_COUNT
};

enum sense {
    SENSE_NONE,
    SENSE_WORK,
    SENSE_OPTIMIZER,
    SENSE_STEP,
    SENSE_WAIT,
    SENSE_CALL,    /* communication, timed by this span unless it launches a kernel */
    SENSE_BACKEND, /* the same, written by a communication library */
    SENSE_POSTING, /* only hands a call to such a library */
    SENSE_AUTOGRAD,
    SENSE_DATA_LOADING,
    SENSE_COMPILE,
    SENSE_GC,
    SENSE_CHECKPOINT,
    SENSE_ALLOCATOR,
    SENSE_SYNC,
    SENSE_COMPUTE,
    SENSE_MEMORY,
    SENSE_MISC,
    SENSE_IGNORED,
    SENSE_ENQUEUE, /* a runtime call that a kernel should follow */
    SENSE_CAPTURE_BEGIN,
    SENSE_CAPTURE_END,
};

enum trait {
    TRAIT_PHASE = 1 << 0,        /* a label that jobs without a pipeline have too */
    TRAIT_TERSE = 1 << 1,        /* a label so short that it may be chance */
    TRAIT_PART = 1 << 2,         /* less than a whole item or optimizer step; part of a layer */
    TRAIT_SERIAL = 1 << 3,       /* its whole name comes once in a step; kind and number may not */
    TRAIT_COUNTS_TURNS = 1 << 4, /* where it occurs, no label's number is a microbatch */
    TRAIT_OPEN_ENDED = 1 << 5,   /* as a transfer, it runs until the host waits for it */
    TRAIT_ENQUEUES = 1 << 6,     /* the call runs on a device, later */
    TRAIT_USERS = 1 << 7,        /* the rule is the user's */
    TRAIT_FILLS = 1 << 8,        /* a kernel that only sets a tensor to a constant */
    TRAIT_LOSS = 1 << 9,         /* a kernel that computes a loss */
    TRAIT_BACKWARD = 1 << 10,    /* a kernel that only a backward runs */
};

struct meaning {
    enum sense sense;
    unsigned traits;
    struct work work; /* of a label, or what a transfer carries */
    int32_t step;     /* these two may be UNKNOWN */
    int32_t peer;
    enum operation operation;
};

#define MEANING_NONE ((struct meaning){.work = WORK_UNKNOWN, .step = UNKNOWN, .peer = UNKNOWN})

/* The first rule's that matches, or MEANING_NONE. A rule that gives up for its cost is passed over,
 * and its text, valid as long as the table, is put in `*too_costly`. */
struct meaning rules_match(const struct rules *rules, enum name_scope scope, const char *name,
                           size_t length, struct regex_match *match, const char **too_costly);

#endif
