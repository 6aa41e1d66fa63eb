#include "model/layers.h"

#include "base/memory.h"
#include "recognise/rank/layer_search.h"
#include "recognise/rank/recognise_rank.h"
#include "support/unit.h"

#include <stdio.h>
#include <string.h>

enum { MAIN, STREAM, MICROBATCHES = 3, RANKS = 4, COST_NS = 1000 };

/* Each letter of a part is an operator that costs the same. A lone layer repeats within itself, and
 * the head shares some of its names. */
static const char embedding[] = "e";
static const char layer[] = "ngggagdngsgd";
static const char head[] = "ngxxyzggggw";
static const char layer_backward[] = "DGGSGGNDGGAGGN";

struct model {
    int32_t split[2 * RANKS];
    int32_t stages;
    enum layer_source from;
    bool recomputes;
};

struct writer {
    const struct model *model;
    struct rank *rank;
    int64_t now_ns;
};

static struct span *add(struct writer *writer, enum span_role role, const char *name,
                        int64_t start_ns)
{
    struct detail *detail = writer->rank->detail;
    struct spans *spans = &detail->tracks.at[role == ROLE_KERNEL ? STREAM : MAIN].spans;
    detail_add_span(detail, spans,
                    &(struct span_fields){.start_ns = start_ns,
                                          .end_ns = writer->now_ns,
                                          .name = names_intern_text(&detail->names, name),
                                          .role = role});
    return &VECTOR_LAST(spans);
}

static void run(struct writer *writer, const char *part, const char *module, int32_t number)
{
    const int64_t start_ns = writer->now_ns;
    for (const char *letter = part; *letter != '\0'; letter++) {
        const char name[] = {*letter, '\0'};
        const int64_t at_ns = writer->now_ns;
        writer->now_ns += COST_NS;
        add(writer, ROLE_OPERATOR, name, at_ns);
        if (writer->model->from == LAYERS_KERNELS) {
            detail_set_correlation(writer->rank->detail,
                                   add(writer, ROLE_LAUNCH, "cudaLaunchKernel", at_ns + 1),
                                   (uint32_t)writer->now_ns);
            detail_set_correlation(writer->rank->detail, add(writer, ROLE_KERNEL, name, at_ns),
                                   (uint32_t)writer->now_ns);
        }
        if (writer->model->from == LAYERS_FRAMES && module != NULL && *letter == 'g') {
            add(writer, ROLE_PYTHON, "nn.Module: Linear_0", at_ns);
        }
    }
    if (writer->model->from == LAYERS_FRAMES && module != NULL) {
        char name[64];
        snprintf(name, sizeof name, "nn.Module: %s_%d", module, number);
        add(writer, ROLE_PYTHON, name, start_ns);
    }
}

/* Returns the share of the item that its layers are. */
static double add_item(struct writer *writer, int32_t stage, int32_t microbatch, bool forward)
{
    const struct model *model = writer->model;
    const bool is_last = stage == model->stages - 1;
    const int64_t start_ns = writer->now_ns;
    run(writer, forward ? (stage == 0 ? embedding : "") : (is_last ? "WZYXHIJKLMOP" : ""), NULL, 0);
    int64_t layers_ns = -writer->now_ns;
    for (int32_t i = 0; i < model->split[stage]; i++) {
        run(writer, forward || model->recomputes ? layer : "", forward ? "Block" : NULL, i);
        run(writer, forward ? "" : layer_backward, NULL, 0);
    }
    layers_ns += writer->now_ns;
    run(writer, forward ? (is_last ? head : "") : (stage == 0 ? "E" : ""), NULL, 0);
    char label[32];
    snprintf(label, sizeof label, "PP:%d%c%d", stage, forward ? 'F' : 'B', microbatch);
    add(writer, ROLE_ANNOTATION, label, start_ns);
    const double share = (double)layers_ns / (double)(writer->now_ns - start_ns);
    writer->now_ns += COST_NS;
    add(writer, ROLE_ANNOTATION, "gloo:barrier", writer->now_ns - COST_NS);
    return share;
}

static struct job *make_job(const struct model *model, double shares[][2])
{
    struct rules *rules = rules_new();
    struct job *job = job_new("layers");
    for (int32_t number = 0; number < RANKS; number++) {
        struct writer writer = {model, rank_new("file"), 0};
        detail_add_track(writer.rank->detail, TRACK_THREAD, "main");
        detail_add_track(writer.rank->detail, TRACK_STREAM, "stream");
        for (int32_t turn = 0; turn < 2 * MICROBATCHES; turn++) {
            for (int32_t stage = number; stage < model->stages; stage += RANKS) {
                shares[stage][turn % 2] = add_item(&writer, stage, turn / 2, turn % 2 == 0);
            }
        }
        writer.rank->pp_size = RANKS;
        detail_sort(writer.rank->detail);
        recognise_rank(writer.rank, rules, 1, &job->problems);
        VECTOR_PUSH(&job->ranks, writer.rank);
    }
    rules_free(rules);
    return job;
}

static void expect_layers(const struct model *model)
{
    double shares[2 * RANKS][2];
    struct job *job = make_job(model, shares);
    const struct rank *example = layers_find_example(job);
    for (int32_t stage = 0; stage < model->stages; stage++) {
        const struct stage_layers found =
            layers_of_stage(example, job->ranks.at[stage % RANKS], stage);
        assert_int_equal(found.count, model->split[stage]);
        assert_int_equal(found.from, model->from);
        assert_float_equal(found.forward_share, shares[stage][0], 0.001);
        assert_float_equal(found.backward_share, shares[stage][1], 0.001);
    }
    job_free(job);
}

TEST(every_stage_has_its_layers_whatever_shows_them)
{
    static const struct model splits[] = {
        {.split = {4, 4, 4, 4}, .stages = 4},
        {.split = {5, 5, 5, 1}, .stages = 4},
        {.split = {0, 1, 13, 2}, .stages = 4},
        {.split = {2, 3, 3, 3, 2, 2, 1, 0}, .stages = 8},
    };
    for (size_t i = 0; i < 2 * COUNT_OF(splits); i++) {
        struct model model = splits[i / 2];
        model.recomputes = i % 2 == 1;
        for (model.from = LAYERS_KERNELS; model.from <= LAYERS_FRAMES; model.from++) {
            expect_layers(&model);
        }
    }
}

TEST(two_stages_of_a_rank_without_a_repeat_are_not_told)
{
    const struct model model = {{3, 3, 3, 1, 3, 3, 3, 0}, 8, LAYERS_KERNELS, false};
    double shares[2 * RANKS][2];
    struct job *job = make_job(&model, shares);
    for (int32_t stage = 3; stage < model.stages; stage += RANKS) {
        assert_int_equal(layers_of_stage(layers_find_example(job), job->ranks.at[3], stage).count,
                         UNKNOWN);
    }
    job_free(job);
}

TEST(what_repeats_inside_a_lone_layer_is_no_layer)
{
    const struct model model = {{1, 1, 1, 1}, 4, LAYERS_KERNELS, false};
    double shares[RANKS][2];
    struct job *job = make_job(&model, shares);
    assert_null(layers_find_example(job));
    job_free(job);
}

/* The most spans that whole periods cover, by trying every start and period. */
static size_t longest_repeat(const struct span *spans, size_t count)
{
    size_t most = 0;
    for (size_t first = 0; first < count; first++) {
        for (size_t period = 1; first + 2 * period <= count; period++) {
            size_t end = first + period;
            while (end < count && spans[end].name == spans[end - period].name) {
                end++;
            }
            const size_t covered = (end - first) / period * period;
            most = covered > period && covered > most ? covered : most;
        }
    }
    return most;
}

TEST(the_search_finds_what_trying_everything_does)
{
    uint64_t seed = 11;
    for (int round = 0; round < 2000; round++) {
        struct span spans[120];
        const struct span *pointers[COUNT_OF(spans)];
        const size_t before = (size_t)unit_random_below(&seed, 10);
        const size_t period = 3 + (size_t)unit_random_below(&seed, 15);
        const size_t end = before + period * (2 + (size_t)unit_random_below(&seed, 4));
        const size_t count = end + (size_t)unit_random_below(&seed, 10);
        for (size_t i = 0; i < count; i++) {
            spans[i] =
                (struct span){.short_ns = COST_NS, .name = (name_id)unit_random_below(&seed, 5)};
            spans[i].name =
                i >= before + period && i < end ? spans[i - period].name : spans[i].name;
            pointers[i] = &spans[i];
        }
        const struct repeat found = layer_search_repeat(pointers, count);
        assert_int_equal(found.count * found.period, longest_repeat(spans, count));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_stage_has_its_layers_whatever_shows_them),
        cmocka_unit_test(two_stages_of_a_rank_without_a_repeat_are_not_told),
        cmocka_unit_test(what_repeats_inside_a_lone_layer_is_no_layer),
        cmocka_unit_test(the_search_finds_what_trying_everything_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
