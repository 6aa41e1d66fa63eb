#include "model/axis.h"

#include "base/memory.h"

#include <strings.h>

/* Megatron's descriptions, then the dimensions of a PyTorch device mesh. They are compared whole,
 * because Megatron also has groups that span several axes, with names that hold these. */
static const struct {
    const char *description;
    enum layout_axis axis;
} descriptions[] = {
    {"TENSOR_MODEL_PARALLEL_GROUP", AXIS_TP},
    {"CONTEXT_PARALLEL_GROUP", AXIS_CP},
    {"DATA_PARALLEL_GROUP", AXIS_DP},
    {"PIPELINE_MODEL_PARALLEL_GROUP", AXIS_PP},
    {"mesh_tp", AXIS_TP},
    {"mesh_cp", AXIS_CP},
    {"mesh_dp", AXIS_DP},
    {"mesh_pp", AXIS_PP},
    {"tp", AXIS_TP},
    {"cp", AXIS_CP},
    {"dp", AXIS_DP},
    {"pp", AXIS_PP},
};

enum layout_axis axis_of_description(const char *description)
{
    for (size_t i = 0; i < COUNT_OF(descriptions); i++) {
        if (strcasecmp(description, descriptions[i].description) == 0) {
            return descriptions[i].axis;
        }
    }
    return AXIS_COUNT;
}
