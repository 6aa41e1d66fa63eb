#include "recognise/rank/rules.h"

#include "base/memory.h"
#include "support/unit.h"

#include <stdio.h>
#include <string.h>

static struct meaning meaning_in(const struct rules *rules, enum name_scope scope, const char *name)
{
    struct regex_match *match = regex_match_new();
    const char *too_costly = NULL;
    struct meaning meaning = rules_match(rules, scope, name, strlen(name), match, &too_costly);
    regex_match_free(match);
    assert_null(too_costly);
    return meaning;
}

TEST(labels_give_kind_stage_chunk_and_microbatch)
{
    static const char *const cases[][2] = {
        {"Forward 3", "F3 -1 -1"},
        {"Backward 12", "B12 -1 -1"},
        {"PP:0F3", "F3 0 -1"},
        {"PP:1I2", "I2 1 -1"},
        {"PP:6W0", "W0 6 -1"},
        {"PP:(0F7;7B3)OVERLAP_F_B", "F7B3 0 -1"},
        {"F_1,3", "F3 1 -1"},
        {"B_2,0", "B0 2 -1"},
        {"Stage 1 Backward", "B -1 1"},
        {"F3.1.0", "F3 -1 1"},
        {"W_clear.1.0", "W -1 1"},
        {"B3", "B3 -1 -1"},
        {"forward_5", "F -1 -1"},
        {"forward-compute", "F -1 -1"},
        {"BackwardPass", "B -1 -1"},
        {"DeepSpeedEngine.backward", "B -1 -1"},
        {"## forward ##", "F -1 -1"},
        {"mlp(W)", "W -1 -1"},
        {"fsdp_engine.forward", "F -1 -1"},
    };
    struct rules *rules = rules_new();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct meaning meaning = meaning_in(rules, SCOPE_LABEL, cases[i][0]);
        char found[64];
        snprintf(found, sizeof found, "%s %d %d", work_label(&meaning.work).text,
                 meaning.work.stage, meaning.work.chunk);
        assert_string_equal(found, cases[i][1]);
        assert_int_equal(meaning.sense, SENSE_WORK);
    }
    rules_free(rules);
}

TEST(names_that_only_look_like_work_are_none)
{
    static const char *const names[] = {
        "DistributedDataParallel.forward",
        "PP:2UNSHARD",
        "PP:1REDUCE_GRAD",
        "S_3,3",
        "megatron_engine.forward_backward",
        "module_forward",
        "FSDP::pre_forward",
        "megatron.core.pipeline_parallel.schedules.forward_backward_pipelining.warmup"};
    struct rules *rules = rules_new();
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        assert_int_equal(meaning_in(rules, SCOPE_LABEL, names[i]).sense, SENSE_NONE);
    }
    assert_int_equal(meaning_in(rules, SCOPE_OPERATOR, "forward").sense, SENSE_NONE);
    assert_int_equal(meaning_in(rules, SCOPE_DEVICE, "Forward 3").sense, SENSE_NONE);
    assert_int_equal(meaning_in(rules, SCOPE_DEVICE, "void reduce_kernel<512>()").sense,
                     SENSE_NONE);
    assert_int_equal(meaning_in(rules, SCOPE_DEVICE, "deep_ep::layout::get_dispatch_layout").sense,
                     SENSE_NONE);
    rules_free(rules);
}

TEST(communication_has_one_spelling)
{
    static const struct {
        enum name_scope scope;
        const char *name;
        const char *operation;
    } cases[] = {
        {SCOPE_DEVICE, "ncclKernel_AllReduce_RING_LL_Sum_float(ncclDevComm*)", "all_reduce"},
        {SCOPE_DEVICE, "ncclDevKernel_ReduceScatter_Sum_bf16_RING_LL(Args)", "reduce_scatter"},
        {SCOPE_DEVICE, "_Z22ncclDevKernel_SendRecvP11ncclDevComm", "send_recv"},
        {SCOPE_DEVICE, "void rccl_main_kernel<false>(ncclDevComm*)", "collective"},
        {SCOPE_DEVICE, "hcom_allGather__503_1_1", "all_gather"},
        {SCOPE_DEVICE, "hcom_receive__503_0_1", "recv"},
        {SCOPE_DEVICE, "void dpsk::ep::internode::notify_dispatch<false, 8>(int)", "all_to_all"},
        {SCOPE_DEVICE, "void deep_ep::intranode::combine<float>(int)", "all_to_all"},
        {SCOPE_DEVICE, "void deep_ep::elastic::hybrid_combine_impl<true>(void*)", "all_to_all"},
        {SCOPE_DEVICE, "void deep_ep::elastic::pp_recv_impl<1>(void*)", "recv"},
        {SCOPE_DEVICE, "void hybrid_ep::device_sync_kernel(int*)", "barrier"},
        {SCOPE_DEVICE, "void userbuffers_fp16_sum_inplace_gpu_rr_ag<8>(int)", "all_gather"},
        {SCOPE_DEVICE, "void userbuffers_fp16_sum_inplace_gpu_mc<8>(int)", "all_reduce"},
        {SCOPE_DEVICE, "ncclSymkDevKernel_ReduceScatter_LL_sum_bf16(Args)", "reduce_scatter"},
        {SCOPE_LABEL, "allGatherSingleImpl", "all_gather"},
        {SCOPE_LABEL, "batch_op_issue", "send_recv"},
        {SCOPE_LABEL, "nccl:_all_gather_base", "all_gather"},
        {SCOPE_LABEL, "nccl:send 0->1", "send"},
        {SCOPE_LABEL, "gloo:barrier", "barrier"},
        {SCOPE_LABEL, "forward-recv", "recv"},
        {SCOPE_LABEL, "forward-send-backward-recv", "send_recv"},
        {SCOPE_LABEL, "embedding-grads-all-reduce", "all_reduce"},
        {SCOPE_LABEL, "SendActivation", "send"},
        {SCOPE_LABEL, "ReduceGrads", "all_reduce"},
        {SCOPE_LABEL, "PP:0RECV_B1", "recv"},
        {SCOPE_OPERATOR, "c10d::alltoall_base_", "all_to_all"},
    };
    struct rules *rules = rules_new();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct meaning meaning = meaning_in(rules, cases[i].scope, cases[i].name);
        assert_string_equal(operation_name(meaning.operation), cases[i].operation);
        assert_in_range(meaning.sense, SENSE_CALL, SENSE_POSTING);
    }
    assert_int_equal(meaning_in(rules, SCOPE_LABEL, "nccl:recv 3<-2").peer, 2);
    rules_free(rules);
}

TEST(the_last_of_the_users_rules_wins)
{
    struct rules *rules = rules_new();
    struct error error;
    assert_true(rules_add(rules, "misc=nccl", &error));
    assert_int_equal(meaning_in(rules, SCOPE_DEVICE, "ncclKernel_Broadcast").sense, SENSE_MISC);
    assert_true(rules_add(rules, "memory=Broad", &error));
    assert_int_equal(meaning_in(rules, SCOPE_DEVICE, "ncclKernel_Broadcast").sense, SENSE_MEMORY);
    assert_true(rules_add(rules, "weight-grad=w=(?<chunk>\\d)", &error));
    assert_int_equal(meaning_in(rules, SCOPE_OPERATOR, "w=4").work.chunk, 4);
    assert_true(rules_add(rules, "collective=send_all", &error));
    assert_int_equal(operation_class(meaning_in(rules, SCOPE_DEVICE, "send_all").operation),
                     CLASS_COLLECTIVE);
    rules_free(rules);
}

TEST(bad_rules_are_refused_with_the_cause)
{
    struct rules *rules = rules_new();
    struct error error;
    assert_false(rules_add(rules, "forward=(", &error));
    assert_non_null(strstr(error.message, "parenthesis"));
    assert_false(rules_add(rules, "forward", &error));
    assert_false(rules_add(rules, "forward=", &error));
    assert_false(rules_add(rules, "=x", &error));
    assert_false(rules_add(rules, "forwards=x", &error));
    for (size_t i = 0; i < rules_class_count(); i++) {
        assert_non_null(strstr(error.message, rules_class_help(i).name));
    }
    rules_free(rules);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(labels_give_kind_stage_chunk_and_microbatch),
        cmocka_unit_test(names_that_only_look_like_work_are_none),
        cmocka_unit_test(communication_has_one_spelling),
        cmocka_unit_test(the_last_of_the_users_rules_wins),
        cmocka_unit_test(bad_rules_are_refused_with_the_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
