/* How many of the model's layers each stage holds, and how much of its work they are. The rest is
 * the embedding, the head and the loss. */
#ifndef RANKLINE_MODEL_LAYERS_H
#define RANKLINE_MODEL_LAYERS_H

#include "model/job.h"

struct stage_layers {
    int32_t count;         /* may be 0; UNKNOWN if it cannot be told, and then the rest is zero */
    double forward_share;  /* of the busy time of its forwards */
    double backward_share; /* of its backwards, weight gradients included */
    enum layer_source from;
};

/* "frames", "operators", "kernels"; NULL for none. */
const char *layer_source_name(enum layer_source source);

/* The rank that spends longest in forwards that are mostly layers, which shows what a layer is.
 * NULL if there is none, as where no stage has two layers. */
const struct rank *layers_find_example(const struct job *job);

/* Of one of a rank's stages. Where the example's layer does not repeat, it has one or none, which
 * the rank's totals by name tell; but not if two of its stages are like that. */
struct stage_layers layers_of_stage(const struct rank *example, const struct rank *rank,
                                    int32_t stage);

#endif
