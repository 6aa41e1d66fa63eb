#include "model/work.h"

#include <inttypes.h>
#include <stdio.h>

static const char *const kind_names[WORK_KIND_COUNT] = {"", "F", "B", "I", "W", "FB"};

static void complete_number(int32_t *number, int32_t other)
{
    *number = *number != UNKNOWN ? *number : other;
}

void work_complete(struct work *work, const struct work *other)
{
    work->kind = work->kind != WORK_NONE ? work->kind : other->kind;
    complete_number(&work->stage, other->stage);
    complete_number(&work->chunk, other->chunk);
    complete_number(&work->microbatch, other->microbatch);
    complete_number(&work->backward_stage, other->backward_stage);
    complete_number(&work->backward_microbatch, other->backward_microbatch);
}

const char *work_kind_name(enum work_kind kind)
{
    return kind_names[kind];
}

struct work_label work_label(const struct work *work)
{
    struct work_label label;
    if (work->microbatch == UNKNOWN) {
        snprintf(label.text, sizeof label.text, "%s", kind_names[work->kind]);
    } else if (work->kind == WORK_OVERLAPPED && work->backward_microbatch != UNKNOWN) {
        snprintf(label.text, sizeof label.text, "F%" PRId32 "B%" PRId32, work->microbatch,
                 work->backward_microbatch);
    } else {
        snprintf(label.text, sizeof label.text, "%s%" PRId32, kind_names[work->kind],
                 work->microbatch);
    }
    return label;
}
