/* Counts the floating-point operations of one step of a Llama-like model. */
#ifndef RANKLINE_ANALYSIS_MEASURE_FLOPS_H
#define RANKLINE_ANALYSIS_MEASURE_FLOPS_H

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

struct llama {
    int64_t layers;
    int64_t hidden;
    int64_t mlp;
    int64_t vocab;
};

/* What one step of the whole job does. */
struct workload {
    int64_t batch;          /* sequences; 0 means as many as there are lengths */
    const int64_t *lengths; /* in tokens: one for all sequences, or one each; not owned */
    size_t length_count;
    bool recompute;           /* training runs the forward a second time */
    int64_t generated_tokens; /* for each prompt; 0 means training */
};

/* Reads "layers=32,hidden=4096,mlp=11008,vocab=32000", in any order. */
bool flops_parse_llama(const char *text, struct llama *llama, struct error *error);

/* Fails if the workload contradicts itself. */
bool flops_count(const struct llama *llama, const struct workload *workload, double *flops,
                 struct error *error);

#endif
