#include "model/work_span.h"

static const struct {
    enum span_class span_class;
    const char *name;
} spans[WORK_KIND_COUNT] = {
    [WORK_NONE] = {CLASS_OTHER, "task"},
    [WORK_FORWARD] = {CLASS_FORWARD, "forward"},
    [WORK_BACKWARD] = {CLASS_BACKWARD, "backward"},
    [WORK_INPUT_GRAD] = {CLASS_BACKWARD, "input gradient"},
    [WORK_WEIGHT_GRAD] = {CLASS_WEIGHT_GRAD, "weight gradient"},
    [WORK_OVERLAPPED] = {CLASS_OVERLAPPED, "forward with backward"},
};

enum span_class work_span_class(enum work_kind kind)
{
    return spans[kind].span_class;
}

const char *work_span_name(enum work_kind kind)
{
    return spans[kind].name;
}
