/* What the Chrome reader makes of each kind of event and each writer. All traces are synthetic. */
#include "base/memory.h"
#include "formats/tracks.h"
#include "support/chrome_text.h"
#include "support/unit.h"

#include <string.h>

static void check(const char *written, const char *expected)
{
    struct buffer trace = {0};
    chrome_text_add(&trace, written);
    char *text = chrome_text_describe(&trace, (struct chrome_setting){0});
    assert_string_equal(text, expected);
    free(text);
    buffer_free(&trace);
}

#define PLAIN "process label=process\nthread: thread\n"

TEST(headers_count_before_or_after_the_events)
{
#define HEADER                                                                       \
    "'baseTimeNanoseconds':1711964646000000000,'host_name':'n1','distributedInfo':{" \
    "'rank':3,'world_size':8,'pg_config':[{'pg_name':'1','pg_desc':'pp','ranks':[3,7]}]}"
#define EVENTS "'traceEvents':[{'ph':'X','name':'a','tid':1,'ts':4458676388068.751,'dur':0.001}]"
    const char *expected = "rank rank=3 world=8 host=n1 group=pp,3,7\nthread: thread 1\n"
                           "span a 1716423322388068751+1\n";
    check("{" HEADER "," EVENTS "}", expected);
    check("{" EVENTS "," HEADER "}", expected);
}

TEST(a_kineto_file_is_one_rank_with_roles)
{
    check("[{'ph':'X','cat':'Trace','name':'all','pid':'Spans','tid':'Profiler','ts':1,'dur':9},"
          "{'ph':'X','cat':'Operator','name':'op','pid':50,'tid':'50','ts':1,'dur':3},"
          "{'ph':'X','cat':'cuda_runtime','name':'go','pid':50,'tid':50,'ts':2,'dur':1,"
          "'args':{'correlation':7}},{'ph':'s','id':7,'pid':50,'tid':50,'ts':2},"
          "{'ph':'X','cat':'kernel','name':'k','pid':0,'tid':7,'ts':4,'dur':1,"
          "'args':{'correlation':7}},"
          "{'ph':'X','cat':'gpu_memset','name':'m','pid':1,'tid':'stream 9','ts':4,'dur':1},"
          "{'ph':'M','name':'process_labels','pid':0,'args':{'labels':'GPU 0'}},"
          "{'ph':'M','name':'process_labels','pid':1,'args':{'labels':'GPU 1'}},"
          "{'ph':'M','name':'thread_name','pid':50,'tid':50,'args':{'name':'main '}}]",
          "rank\nthread: main\nspan op 1000+3000 operator\nspan go 2000+1000 launch correlation=7\n"
          "thread: Profiler\nspan all 1000+9000 recording\n"
          "stream: GPU 0: stream 7\nspan k 4000+1000 kernel correlation=7\n"
          "stream: GPU 1: stream 9\nspan m 4000+1000 memory\n");
}

TEST(arguments_give_facts)
{
#define CALL "{'ph':'X','ts':1,'dur':1,'name':"
    check(
        "[" CALL "'a','args':{'Collective name':'allreduce','In msg nelems':4,'Out msg nelems':8,"
        "'dtype':'BFloat16','Seq':5,'Process Group Name':'2','Process Group Ranks':'[0, 1]'}}," CALL
        "'b','args':{'Collective name':'send','Dst Rank':6,'Process Group Ranks':'[2, 6]'}}," CALL
        "'c','args':{'Collective name':'recv','Src Rank':400,'Dst Rank':0,"
        "'Process Group Ranks':'[0, 8, ..., 504]'}}," CALL
        "'c10d::recv_','args':{'Concrete Inputs':['','','3','0']}}," CALL
        "'aten::add','args':{'Concrete Inputs':['','','3']}}," CALL
        "'gloo:send','args':{'Input type':['float'],'Input Dims':[[8,16]]}}," CALL
        "'d','args':{'step':0,'mb_id':-1,'model_chunk':1,'stage':'warmup'}}]",
        PLAIN "span a 1000+1000 op=allreduce bytes=16 seq=5 group=[0, 1] group_name=2\n"
              "span b 1000+1000 op=send peer=1 group=[2, 6]\n"
              "span c 1000+1000 op=recv peer=50 group=[0, 8, ..., 504]\n"
              "span c10d::recv_ 1000+1000 peer=3\nspan aten::add 1000+1000\n"
              "span gloo:send 1000+1000 bytes=512\nspan d 1000+1000 step=0 chunk=1\n");
}

#define B(name, time) "{'ph':'B','name':'" name "','ts':" #time "}"
#define E(name, time) "{'ph':'E','name':'" name "','ts':" #time "}"

TEST(beginnings_pair_with_ends_however_they_nest)
{
    check(E("a", 9) E("b", 8) B("a", 1) B("b", 2), PLAIN "span a 1000+8000\nspan b 2000+6000\n");
    check(B("a", 1) B("b", 2) E("a", 3) E("b", 4), PLAIN "span a 1000+2000\nspan b 2000+2000\n");
    check(B("a", 1) B("a", 2) E("", 3) E("z", 4), PLAIN "span a 1000+3000\nspan a 2000+1000\n");
    check(B("a", 1) E("b", 2) B("b", 2) E("a", 4), PLAIN "span a 1000+3000\nspan b 2000+0\n");
    check(B("a", 1) E("lost", 2) E("a", 4), PLAIN "span a 1000+3000\nproblem unpaired_event\n");
    check(B("a", 1) B("hung", 2) E("a", 4),
          PLAIN "span a 1000+3000\nmark hung 2000+0\nproblem unpaired_event\n");
}

TEST(async_events_instants_and_counters)
{
    check("[{'ph':'b','cat':'net','name':'get','id':'0x1','tid':1,'ts':1},"
          "{'ph':'b','cat':'net','name':'get','id2':{'local':2},'tid':1,'ts':2},"
          "{'ph':'e','cat':'net','name':'get','id':'0x1','tid':2,'ts':3},"
          "{'ph':'n','cat':'net','name':'byte','id':'0x1','ts':2},"
          "{'ph':'e','cat':'net','name':'get','id2':{'local':2},'ts':9},"
          "{'ph':'i','name':'now','ts':5,'pid':'','tid':''},{'ph':'P','ts':1},"
          "{'ph':'C','name':'memory','ts':7,'args':{'used':1.5,'unit':'GB'}},"
          "{'ph':'C','name':'memory','ts':6,'args':{'used':'2','value':3}}]",
          "process label=process\nthread: events\nmark now 5000+0\n"
          "async: net\nspan get 1000+2000\nspan get 2000+7000\nmark byte 2000+0\n"
          "counter: memory\nsample 6000 3\ncounter: memory: used\nsample 6000 2\nsample 7000 1.5\n"
          "note events of phase \"P\" are not shown\n");
}

#define X(time, length) "{'ph':'X','name':'a','ts':" #time ",'dur':" #length "}"
#define EPOCH X(1700000000000000, 1)
#define EPOCH_SPAN "span a 1700000000000000000+1000\n"

TEST(impossible_times_are_dropped_and_counted)
{
    check(X(0, 1) X(5, 1), PLAIN "span a 0+1000\nspan a 5000+1000\n");
    check(X(0, 0) X(0, 1) X(0, 2) EPOCH, PLAIN EPOCH_SPAN "problem absurd_time count=3\n");
    check(EPOCH EPOCH X(2700000000000000, 1) X(1700000000000000, 1700000000000000) X(1e30, 1)
              X(-4e15, 9e15) X(5, 1),
          PLAIN EPOCH_SPAN EPOCH_SPAN "problem absurd_time count=5\n");
    check(EPOCH X(1700000000000000, -1) X(1700000000000000, -1e30),
          PLAIN EPOCH_SPAN "problem negative_duration count=2\n");
    check("{'baseTimeNanoseconds':1699000000000000000,'traceEvents':[" X(0, 1) X(1e12, 1) "]}",
          PLAIN EPOCH_SPAN "problem absurd_time\n");
    check("{'baseTimeNanoseconds':1700000000000000000,'traceEvents':[" X(0, 1) "]}",
          PLAIN EPOCH_SPAN);
}

#define ON(pid, tid, name) "{'ph':'X','pid':" #pid ",'tid':" #tid ",'name':" name ",'ts':1,'dur':1}"
#define NAMED(what, pid, tid, name) \
    "{'ph':'M','name':'" what "_name','pid':" #pid ",'tid':" #tid ",'args':{'name':'" name "'}}"

TEST(a_plain_trace_has_a_row_for_each_process)
{
    check(ON(10, 1, "'a'") ON(9, 140000000000000123, "'b'") ON(9, 140000000000000124, "'c'")
              NAMED("process", 10, 0, "grad/w") NAMED("process", 11, 0, "unused"),
          "process label=process 9\nthread: thread 140000000000000123\nspan b 1000+1000\n"
          "thread: thread 140000000000000124\nspan c 1000+1000\n"
          "process label=grad/w\nthread: thread 1\nspan a 1000+1000\n");
}

TEST(thread_names_part_a_file_into_ranks)
{
    check(
        ON(5, 1, "'a'") ON(5, 2, "'b'") NAMED("process", 5, 0, "DP rank [1]")
            NAMED("thread", 5, 1, "PP rank 1, TP rank 2, compute")
                NAMED("thread", 5, 2, "PP rank 0, TP rank 2, compute")
                    NAMED("thread", 5, 3, "PP rank 2, TP rank 2, misc"),
        "rank pp=0 dp=1 tp=2 stages=3\nthread: PP rank 0, TP rank 2, compute\nspan b 1000+1000\n"
        "rank pp=1 dp=1 tp=2 stages=3\nthread: PP rank 1, TP rank 2, compute\nspan a 1000+1000\n");
    check(ON(0, 30, "'a'") ON(0, 31, "'b'") NAMED("process", 0, 0, "dp rank[0]")
              NAMED("thread", 0, 30, "rank[3] main") NAMED("thread", 0, 31, "rank[3] send"),
          "rank rank=3 dp=0\nthread: rank[3] main\nspan a 1000+1000\n"
          "thread: rank[3] send\nspan b 1000+1000\n");
}

TEST(thread_ids_are_stages_for_pippy_and_paddle)
{
    check(ON(0, 1, "'F_1,0'") ON(0, 0, "'B_0,3'"),
          "rank pp=0\nthread: thread 0\nspan B_0,3 1000+1000\n"
          "rank pp=1\nthread: thread 1\nspan F_1,0 1000+1000\n");
    check("{'name':'F3','cat':'pipeline timeline','ph':'B','pid':0,'tid':2,'ts':1700000000000}\n"
          "{'name':'F3','cat':'pipeline timeline','ph':'E','pid':0,'tid':2,'ts':1700000000005}\n",
          "rank pp=1\nthread: thread 2\nspan F3 1700000000000000000+5000000\n");
    check("{'ph':'X','pid':'Main','tid':'GPU1','name':'forward_5','ts':1,'dur':1}",
          "rank rank=1\nthread: GPU1\nspan forward_5 1000+1000\n");
}

TEST(areal_ranks_have_their_own_clocks)
{
    check(
        "{'ph':'X','cat':'compute','name':'f','pid':77,'tid':1,'ts':1,'dur':1,'args':{'rank':3}}\n",
        "rank rank=3 own clock\nthread: thread 1\nspan f 1000+1000\n");
}

TEST(areal_names_its_communication)
{
    check(ON(7, 1, "'sync','cat':'comm','args':{'rank':0}"),
          "rank rank=0 own clock\nthread: thread 1\nspan sync 1000+1000 comm\n");
}

TEST(monarch_tags_give_work)
{
    check(ON(1, 1, "['call: torch.ops.aten.mm.default','bw','3']") ON(0, 0, "['send','fw','2']"),
          "rank rank=0\nthread: thread 0\nspan send fw 2 1000+1000\nrank rank=1\nthread: thread 1\n"
          "span call: torch.ops.aten.mm.default bw 3 1000+1000 B step=0 mb=3\n");
    check(NAMED("process", 0, 0, "Controller") NAMED("process", 1, 0, "Device 0")
              ON(1, 0, "'mm fw 2','cat':'compute'") ON(1, 0, "'waiting for fw 2','cat':'compute'"),
          "rank rank=0\nthread: thread 0\nspan mm fw 2 1000+1000 F step=0 mb=2\n"
          "span waiting for fw 2 1000+1000\n");
}

TEST(ascend_processes_give_roles)
{
    check(ON(1, 1, "'aten::mm','cat':'cpu_op'") ON(2, 3, "'MatMul'") ON(2, 3, "'EVENT_WAIT'")
              ON(3, 0, "'Free'") NAMED("process", 2, 0, "Ascend Hardware")
                  NAMED("process", 3, 0, "Overlap Analysis"),
          "rank\nthread: thread 1\nspan aten::mm 1000+1000 operator\n"
          "stream: Ascend Hardware: stream 3\nspan MatMul 1000+1000 kernel\n"
          "span EVENT_WAIT 1000+1000 note\n"
          "stream: Overlap Analysis: stream 0\nspan Free 1000+1000 note\n");
}

TEST(mtia_waits_and_copies_are_not_kernels)
{
#define MTIA(name) ON(1, 1, "'" name "','cat':'mtia_ccp_events'")
    check(MTIA("pe_exe") MTIA("event_wait") MTIA("dma_request"),
          "rank\nstream: stream 1\nspan pe_exe 1000+1000 kernel\nspan event_wait 1000+1000 note\n"
          "span dma_request 1000+1000 memory\n");
}

TEST(ids_are_given_when_asked_for)
{
    struct buffer trace = {0};
    chrome_text_add(&trace, "[" X(1, 1) "," ON(1, 1,
                                               "'a','cat':'cpu_op','args':{'external id':4,"
                                               "'Record function id':5,'Ev Idx':6}") "]");
    struct chrome_ids ids = {0};
    struct recording recording = {0};
    struct error error;
    assert_true(
        chrome_text_read(&trace, (struct chrome_setting){.options.ids = &ids}, &recording, &error));
    const struct chrome_id *id = chrome_ids_find(&ids, sizeof X(1, 1) + 1);
    assert_non_null(id);
    const int64_t found[] = {id->external_id, id->record_function_id, id->event_index, id->stream};
    assert_memory_equal(found, ((const int64_t[]){4, 5, 6, UNKNOWN}), sizeof found);
    assert_string_equal(names_text(&ids.categories, id->category), "cpu_op");
    assert_null(chrome_ids_find(&ids, 2));
    chrome_ids_free(&ids);
    recording_free(&recording);
    buffer_free(&trace);
}

static void check_limit(const char *key, int count, const char *expected)
{
    struct buffer trace = {0};
    for (int i = 0; i < count; i++) {
        buffer_format(&trace, "{\"ph\":\"X\",\"%s\":%d,\"ts\":1,\"dur\":1}", key, i);
    }
    check(trace.bytes, expected);
    buffer_free(&trace);
}

TEST(tracks_and_ranks_have_limits)
{
    check_limit("pid", TRACKS_MOST_RANKS + 1,
                "error t: has more than 65536 ranks or processes, which is the limit\n");
    check_limit("tid", TRACKS_MOST + 1,
                "error t: has more than 1048576 threads and counters, which is the limit\n");
}

static bool sniffs(const char *head, const char *filler)
{
    struct buffer text = {0};
    chrome_text_add(&text, head);
    while (*filler != '\0' && text.length < SOURCE_PEEK_BYTES) {
        chrome_text_add(&text, filler);
    }
    buffer_cut(&text, SOURCE_PEEK_BYTES);
    bool found = format_chrome.sniff(&(struct file_head){text.bytes, text.length, "t", NULL});
    buffer_free(&text);
    return found;
}

TEST(only_traces_are_taken_for_traces)
{
    assert_true(sniffs("\xef\xbb\xbf {'traceEvents' : [", ""));
    assert_true(sniffs("[{},{'name':'a','ph':'M'}", ""));
    assert_true(sniffs("{'ts':1,'ph':'i'}\n", ""));
    assert_true(sniffs("{'distributedInfo':{'pg_config':[", "{'ranks':[0,1]},"));
    assert_false(sniffs("{'name':'app','schemaVersion':2,'keywords':['traceEvents']}", ""));
    assert_false(sniffs("{'0':[", X(1, 1) ","));
    assert_false(sniffs("{'0':[" X(1, 1) "," X(1, 1) "]}", ""));
    assert_false(sniffs("[{'site':'lake','ph':7}]", ""));
    assert_false(sniffs("events = trace['traceEvents']", ""));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(headers_count_before_or_after_the_events),
        cmocka_unit_test(a_kineto_file_is_one_rank_with_roles),
        cmocka_unit_test(arguments_give_facts),
        cmocka_unit_test(beginnings_pair_with_ends_however_they_nest),
        cmocka_unit_test(async_events_instants_and_counters),
        cmocka_unit_test(impossible_times_are_dropped_and_counted),
        cmocka_unit_test(a_plain_trace_has_a_row_for_each_process),
        cmocka_unit_test(thread_names_part_a_file_into_ranks),
        cmocka_unit_test(thread_ids_are_stages_for_pippy_and_paddle),
        cmocka_unit_test(areal_ranks_have_their_own_clocks),
        cmocka_unit_test(areal_names_its_communication),
        cmocka_unit_test(monarch_tags_give_work),
        cmocka_unit_test(ascend_processes_give_roles),
        cmocka_unit_test(mtia_waits_and_copies_are_not_kernels),
        cmocka_unit_test(ids_are_given_when_asked_for),
        cmocka_unit_test(tracks_and_ranks_have_limits),
        cmocka_unit_test(only_traces_are_taken_for_traces),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
