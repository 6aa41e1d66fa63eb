#include "analysis/plan/flags.h"

#define TITAN "--parallelism.pipeline_parallel_"

bool flags_for_megatron(const struct plan *plan, struct buffer *out)
{
    if (plan->has_own_order || !plan->schedule->in_megatron) {
        return false;
    }
    buffer_add_text(out, "--pipeline-model-parallel-layout \"E");
    for (size_t i = 0; i < plan->split.count; i++) {
        const int32_t layers = plan->split.at[i];
        buffer_add_text(out, i > 0 ? "|" : "");
        if (layers > 0) {
            buffer_format(out, layers > 1 ? "t*%d" : "t", layers);
        }
    }
    buffer_add_text(out, "L\"");
    return true;
}

bool flags_need_csv(const struct plan *plan)
{
    return plan->has_own_order || plan->schedule->torch_name == NULL;
}

/* torchtitan spreads layers evenly, counting the embedding and the head as some more each. */
static bool add_even_split(const struct plan *plan, struct buffer *out)
{
    const struct split *split = &plan->split;
    int32_t most = 0;
    for (size_t i = 0; i < split->count; i++) {
        most = split->at[i] > most ? split->at[i] : most;
    }
    for (size_t i = 1; i + 1 < split->count; i++) {
        if (split->at[i] != most) {
            return false;
        }
    }
    buffer_format(out, " " TITAN "first_stage_less_layers %d " TITAN "last_stage_less_layers %d",
                  most - split->at[0], most - VECTOR_LAST(split));
    if (plan->chunks > 1) {
        buffer_format(out, " " TITAN "layers_per_stage %d", most);
    }
    return true;
}

static void add_modules(const struct split *split, struct buffer *out)
{
    buffer_add_text(
        out, ", and in its parallelism settings module_fqns_per_model_part = [[\"tok_embeddings\"");
    int32_t layer = 0;
    for (size_t i = 0; i < split->count; i++) {
        buffer_add_text(out, i > 0 ? "], [" : "");
        for (int32_t j = 0; j < split->at[i]; j++) {
            buffer_format(out, "%s\"layers.%d\"", i == 0 || j > 0 ? ", " : "", layer++);
        }
    }
    buffer_format(out, "%s\"norm\", \"output\"]]", VECTOR_LAST(split) > 0 ? ", " : "");
}

/* Beside a CSV, the schedule's name only says where the stages lie. */
void flags_for_torchtitan(const struct plan *plan, const char *csv_path, struct buffer *out)
{
    const char *name = plan->schedule->torch_name;
    buffer_format(out, TITAN "schedule %s", name != NULL ? name : schedule_1f1b.torch_name);
    if (flags_need_csv(plan)) {
        buffer_format(out, " " TITAN "schedule_csv %s", csv_path);
    }
    if (!add_even_split(plan, out)) {
        add_modules(&plan->split, out);
    }
}

void flags_write_csv(const struct plan *plan, int32_t ranks, struct buffer *out)
{
    for (int32_t rank = 0; rank < ranks; rank++) {
        const struct works *order = &plan->orders[rank];
        for (size_t i = 0; i < order->count; i++) {
            graph_name_work(&order->at[i], out);
            buffer_add_char(out, i + 1 < order->count ? ',' : '\n');
        }
    }
}
