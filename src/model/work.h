/* The units of a pipeline's work. */
#ifndef RANKLINE_MODEL_WORK_H
#define RANKLINE_MODEL_WORK_H

#include <stdbool.h>
#include <stdint.h>

/* A rank, stage, microbatch, step, size or the like that is not known. Reports print null. */
#define UNKNOWN (-1)

/* Whether two such numbers are both known, and not the same. */
static inline bool known_to_differ(int32_t a, int32_t b)
{
    return a != UNKNOWN && b != UNKNOWN && a != b;
}

/* Stage numbers from here up are taken for something else. */
#define STAGE_LIMIT (1 << 20)

enum work_kind {
    WORK_NONE,
    WORK_FORWARD,
    WORK_BACKWARD,    /* the whole backward */
    WORK_INPUT_GRAD,  /* the half that the stage before waits for */
    WORK_WEIGHT_GRAD, /* the half that nobody waits for */
    WORK_OVERLAPPED,  /* a forward and a backward run as one */
    WORK_KIND_COUNT
};

/* Which piece of work something is. Any number may be UNKNOWN. */
struct work {
    enum work_kind kind;
    int32_t stage; /* counted through the whole model, so past the pipeline's size if interleaved */
    int32_t chunk; /* which of its rank's stages, from 0 */
    int32_t microbatch;
    int32_t backward_stage; /* of WORK_OVERLAPPED, whose other fields are the forward's */
    int32_t backward_microbatch;
};

#define WORK_UNKNOWN_FIELDS                                    \
    {                                                          \
        WORK_NONE, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN \
    }
#define WORK_UNKNOWN ((struct work)WORK_UNKNOWN_FIELDS)

/* Whether work has every stage and microbatch that its kind calls for. */
static inline bool work_is_numbered(const struct work *work)
{
    return work->stage >= 0 && work->microbatch >= 0 &&
           (work->kind != WORK_OVERLAPPED ||
            (work->backward_stage >= 0 && work->backward_microbatch >= 0));
}

/* Fills what `work` lacks from `other`. */
void work_complete(struct work *work, const struct work *other);

static inline bool work_runs_forward(enum work_kind kind)
{
    return kind == WORK_FORWARD || kind == WORK_OVERLAPPED;
}

/* The part of a backward that the stage before waits for. */
static inline bool work_runs_backward(enum work_kind kind)
{
    return kind == WORK_BACKWARD || kind == WORK_INPUT_GRAD || kind == WORK_OVERLAPPED;
}

/* "F", "B", "I", "W", "FB"; "" for none. */
const char *work_kind_name(enum work_kind kind);

struct work_label {
    char text[32];
};

/* "F3", "F7B3", or "F" where the microbatch is not known. */
struct work_label work_label(const struct work *work);

#endif
