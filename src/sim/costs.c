#include "sim/costs.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "base/text.h"

#include <string.h>

#define DEFAULT_FORWARD_NS NS_PER_MS
#define DEFAULT_BACKWARD_NS (2 * NS_PER_MS)

bool costs_parse_list(const char *text, struct cost_list *list, struct error *error)
{
    list->count = 0;
    for (const char *cursor = text;; cursor++) {
        cursor += strspn(cursor, " ");
        const size_t length = strcspn(cursor, ",");
        char *entry = memory_copy_bytes(cursor, length);
        int64_t time_ns = 0;
        const bool valid = quantity_parse_time(entry, &time_ns) && time_ns >= 0;
        free(entry);
        if (!valid) {
            return error_set(error, "'%.*s' is not a time of zero or more with a unit, such as 2ms",
                             (int)length, cursor);
        }
        VECTOR_PUSH(list, time_ns);
        cursor += length;
        if (*cursor == '\0') {
            return true;
        }
    }
}

static int64_t cost_at(const struct cost_list *list, int32_t stage, int64_t default_ns)
{
    return list->count == 0 ? default_ns : list->at[list->count == 1 ? 0 : stage];
}

static int64_t backward_ns(const struct costs *costs, int32_t stage)
{
    return cost_at(&costs->backward, stage, DEFAULT_BACKWARD_NS);
}

static int64_t weight_grad_ns(const struct costs *costs, int32_t stage)
{
    return cost_at(&costs->weight_grad, stage, backward_ns(costs, stage) / 2);
}

static bool check_length(const struct cost_list *list, const char *option, int32_t stages,
                         struct error *error)
{
    if (list->count > 1 && list->count != (size_t)stages) {
        return error_set(error, "%s has %zu times for %d stage%s; give one, or one for each stage",
                         option, list->count, stages, text_plural((size_t)stages));
    }
    return true;
}

bool costs_check(const struct costs *costs, int32_t stages, struct error *error)
{
    if (!check_length(&costs->forward, "--forward", stages, error) ||
        !check_length(&costs->backward, "--backward", stages, error) ||
        !check_length(&costs->weight_grad, "--weight-grad", stages, error) ||
        !check_length(&costs->overlapped, "--overlapped", stages, error)) {
        return false;
    }
    const bool by_stage = costs->backward.count > 1 || costs->weight_grad.count > 1;
    for (int32_t stage = 0; stage < (by_stage ? stages : 1); stage++) {
        if (weight_grad_ns(costs, stage) > backward_ns(costs, stage)) {
            return error_set(error,
                             "--weight-grad (%s) is a part of --backward (%s), so cannot exceed it",
                             quantity_time(weight_grad_ns(costs, stage)).text,
                             quantity_time(backward_ns(costs, stage)).text);
        }
    }
    return costs->latency_ns >= 0 || error_set(error, "--latency cannot be negative");
}

int64_t costs_of(const struct costs *costs, const struct work *work)
{
    const int64_t forward_ns = cost_at(&costs->forward, work->stage, DEFAULT_FORWARD_NS);
    switch (work->kind) {
    case WORK_FORWARD:
        return forward_ns;
    case WORK_BACKWARD:
        return backward_ns(costs, work->stage);
    case WORK_INPUT_GRAD:
        return backward_ns(costs, work->stage) - weight_grad_ns(costs, work->stage);
    case WORK_WEIGHT_GRAD:
        return weight_grad_ns(costs, work->stage);
    case WORK_OVERLAPPED:
        return cost_at(&costs->overlapped, work->stage,
                       quantity_add(forward_ns, backward_ns(costs, work->backward_stage)));
    default:
        return 0;
    }
}

void costs_free(struct costs *costs)
{
    VECTOR_FREE(&costs->forward);
    VECTOR_FREE(&costs->backward);
    VECTOR_FREE(&costs->weight_grad);
    VECTOR_FREE(&costs->overlapped);
}
