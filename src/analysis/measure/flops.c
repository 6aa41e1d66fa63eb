#include "analysis/measure/flops.h"

#include "base/memory.h"
#include "base/quantity.h"

#include <inttypes.h>
#include <string.h>

bool flops_parse_llama(const char *text, struct llama *llama, struct error *error)
{
    *llama = (struct llama){0};
    const struct {
        const char *prefix;
        int64_t *value;
    } fields[] = {{"layers=", &llama->layers},
                  {"hidden=", &llama->hidden},
                  {"mlp=", &llama->mlp},
                  {"vocab=", &llama->vocab}};
    for (const char *at = text; *at != '\0'; at += strspn(at, ", ")) {
        const size_t length = strcspn(at, ", ");
        bool understood = false;
        for (size_t i = 0; i < COUNT_OF(fields); i++) {
            const size_t skip = strlen(fields[i].prefix);
            understood |= strncmp(at, fields[i].prefix, skip) == 0 &&
                          quantity_parse_integer(at + skip, length - skip, fields[i].value);
        }
        if (!understood) {
            return error_set(error, "'%.*s' is not one of layers=N, hidden=N, mlp=N and vocab=N",
                             (int)length, at);
        }
        at += length;
    }
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        if (*fields[i].value <= 0) {
            return error_set(error, "needs %sN, with N above zero", fields[i].prefix);
        }
    }
    return true;
}

/* One forward over `tokens`, in which attention looks at `pairs` pairs of them. */
static double forward_flops(const struct llama *llama, double tokens, double pairs)
{
    const double hidden = (double)llama->hidden;
    const double layer = 4 * tokens * hidden * hidden + 2 * hidden * pairs +
                         3 * tokens * hidden * (double)llama->mlp;
    return 2 * (double)llama->layers * layer + 4 * tokens * (double)llama->vocab * hidden;
}

bool flops_count(const struct llama *llama, const struct workload *workload, double *flops,
                 struct error *error)
{
    const int64_t listed = (int64_t)workload->length_count;
    const int64_t batch = workload->batch > 0 ? workload->batch : listed;
    if (listed == 0) {
        return error_set(error, "--llama needs --seq-len");
    }
    if (listed > 1 && listed != batch) {
        return error_set(error, "--batch is %" PRId64 ", but --seq-len lists %" PRId64 " lengths",
                         batch, listed);
    }
    if (workload->recompute && workload->generated_tokens > 0) {
        return error_set(error, "--recompute is for training, and cannot go with --generate");
    }
    const double copies = (double)batch / (double)listed;
    double tokens = 0;
    double pairs = 0;
    for (int64_t i = 0; i < listed; i++) {
        const double length = (double)workload->lengths[i];
        tokens += copies * length;
        pairs += copies * length * length;
    }
    *flops = forward_flops(llama, tokens, pairs);
    if (workload->generated_tokens == 0) {
        *flops *= workload->recompute ? 4 : 3;
        return true;
    }
    /* Round k of generation, from 1, attends to the prompts and k tokens of each sequence. */
    const double rounds = (double)workload->generated_tokens;
    *flops += forward_flops(llama, rounds * (double)batch,
                            rounds * tokens + (double)batch * rounds * (rounds + 1) / 2);
    return true;
}
