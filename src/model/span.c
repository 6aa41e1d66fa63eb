#include "model/span.h"

#include <assert.h>

struct span_fields span_unpack(const struct span *span)
{
    return (struct span_fields){
        span->start_ns,         span_end_ns(span), span_record(span), span->name,
        span_correlation(span), span_facts(span),  span_node(span),   span->role,
        span->span_class};
}

void span_shorten(struct span *span, int64_t end_ns)
{
    assert(span->start_ns <= end_ns && end_ns <= span_end_ns(span));
    if (span->short_ns != SPAN_OVERFLOWS) {
        span->short_ns = (uint32_t)(end_ns - span->start_ns) & SPAN_OVERFLOWS;
    } else {
        span->overflow->length_ns = end_ns - span->start_ns;
    }
}

static const struct {
    enum span_class span_class;
    const char *name;
} of_work[WORK_KIND_COUNT] = {
    [WORK_NONE] = {CLASS_OTHER, "task"},
    [WORK_FORWARD] = {CLASS_FORWARD, "forward"},
    [WORK_BACKWARD] = {CLASS_BACKWARD, "backward"},
    [WORK_INPUT_GRAD] = {CLASS_BACKWARD, "input gradient"},
    [WORK_WEIGHT_GRAD] = {CLASS_WEIGHT_GRAD, "weight gradient"},
    [WORK_OVERLAPPED] = {CLASS_OVERLAPPED, "forward with backward"},
};

enum span_class span_class_of_work(enum work_kind kind)
{
    return of_work[kind].span_class;
}

const char *span_name_of_work(enum work_kind kind)
{
    return of_work[kind].name;
}
