/* What the rule table says about one name. For recognition of a rank only. */
#ifndef RANKLINE_RECOGNISE_RANK_MEANING_H
#define RANKLINE_RECOGNISE_RANK_MEANING_H

#include "base/regex.h"
#include "model/operation.h"
#include "model/work.h"
#include "recognise/rank/rules.h"

/* Where a name was found. Each rule applies in some of these. */
enum name_scope { SCOPE_LABEL, SCOPE_OPERATOR, SCOPE_DEVICE, SCOPE_LAUNCH, SCOPE_COUNT };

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
    TRAIT_PART = 1 << 2,         /* less than a whole forward, backward or optimizer step */
    TRAIT_SERIAL = 1 << 3,       /* its whole name comes once in a step; kind and number may not */
    TRAIT_COUNTS_TURNS = 1 << 4, /* where it occurs, no label's number is a microbatch */
    TRAIT_OPEN_ENDED = 1 << 5,   /* as a transfer, it runs until the host waits for it */
    TRAIT_ENQUEUES = 1 << 6,     /* the call runs on a device, later */
    TRAIT_USERS = 1 << 7,        /* the rule is the user's */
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
