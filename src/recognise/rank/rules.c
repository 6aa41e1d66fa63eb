#include "recognise/rank/rules.h"

#include "base/buffer.h"
#include "base/memory.h"
#include "base/vector.h"

#include <assert.h>
#include <string.h>

enum {
    IN_LABELS = 1 << SCOPE_LABEL,
    IN_OPERATORS = 1 << SCOPE_OPERATOR,
    IN_KERNELS = 1 << SCOPE_DEVICE,
    IN_LAUNCHES = 1 << SCOPE_LAUNCH,
    IN_PARTS = 1 << SCOPE_PART,
    IN_HINTS = 1 << SCOPE_HINT,
    /* Older profilers file labels as operators. */
    ON_HOST = IN_LABELS | IN_OPERATORS,
    ANYWHERE = ON_HOST | IN_KERNELS,
};

/* What a match means, but for the numbers that its groups give. */
struct effect {
    unsigned scopes;
    enum sense sense;
    enum work_kind kind;
    unsigned traits;
    enum operation operation; /* if unknown, it is looked for in the name */
};

// clang-format off
#define WORK(scopes, kind, traits) {scopes, SENSE_WORK, WORK_##kind, traits, OPERATION_UNKNOWN}
#define CALL(scopes, operation) {scopes, SENSE_CALL, WORK_NONE, 0, OPERATION_##operation}
#define CARRIER(sense, kind) {ON_HOST, SENSE_##sense, WORK_##kind, 0, OPERATION_UNKNOWN}
#define MEANS(scopes, sense, traits) {scopes, SENSE_##sense, WORK_NONE, traits, OPERATION_UNKNOWN}

#define STAGE "(?<stage>\\d+)"
#define CHUNK "(?<chunk>\\d+)"
#define MB "(?<mb>\\d+)"
#define EXPERTS "^(?:void )?(?:dpsk::ep|deep_ep|hybrid_ep)::(?:\\w+::)*"
#define BACKWARD_HALF "(?<backward_stage>\\d+)[BI](?<backward_mb>\\d+)"

/* The first that matches wins. */
static const struct {
    const char *pattern;
    struct effect effect;
} built_in[] = {
    /* PyTorch itself */
    {"^ProfilerStep ?#(?<step>\\d+)$", MEANS(ON_HOST, STEP, 0)},
    {"^autograd::engine::evaluate_function", MEANS(ON_HOST, AUTOGRAD, 0)},
    {"^(?:\\w+Backward\\d*$|torch::autograd::(?:AccumulateGrad|CppNode|CopySlices))",
     MEANS(IN_OPERATORS, AUTOGRAD, 0)},

    /* Optimizers: PyTorch, TorchRec, Megatron's timers, AReaL */
    {"^(?:Optimizer\\.step#|## optimizer ##$|optimizer(?:[_.-]step)?$|OptimizerStep$|"
     "fsdp_engine\\.step$|DeepSpeedEngine\\.step$)", MEANS(ON_HOST, OPTIMIZER, 0)},
    {"^(?:Optimizer\\.zero_grad#|## zero_grad ##$|optimizer-[a-z-]+$)",
     MEANS(ON_HOST, OPTIMIZER, TRAIT_PART)},

    /* torch.distributed.pipelining, whose runtime names the stage, then PiPPy and its visualiser */
    {"^(?:(?:PP:)?" STAGE "F|[Ff]orward[ -]|F_" STAGE ",)" MB "$", WORK(ON_HOST, FORWARD, 0)},
    {"^(?:(?:PP:)?" STAGE "BW?|[Bb]ackward[ -]|B_" STAGE ",)" MB "$", WORK(ON_HOST, BACKWARD, 0)},
    {"^(?:PP:)?" STAGE "I" MB "$", WORK(ON_HOST, INPUT_GRAD, 0)},
    {"^(?:PP:)?" STAGE "W" MB "$", WORK(ON_HOST, WEIGHT_GRAD, 0)},
    {"^(?:PP:)?\\((?:" STAGE "F" MB ";" BACKWARD_HALF "|" BACKWARD_HALF ";" STAGE "F" MB ")\\)"
     "OVERLAP_F_B$", WORK(ON_HOST, OVERLAPPED, 0)},
    {"^(?:PP:" STAGE "(?:SEND|RECV)_F" MB "$|PP::fwd_(?:send|recv)(?: \\(stage " STAGE ")?)",
     CARRIER(POSTING, FORWARD)},
    {"^(?:PP:" STAGE "(?:SEND|RECV)_B" MB "$|PP::bwd_(?:send|recv)(?: \\(stage " STAGE ")?)",
     CARRIER(POSTING, BACKWARD)},
    {"^1F1B \\d+$", WORK(ON_HOST, OVERLAPPED, TRAIT_SERIAL | TRAIT_COUNTS_TURNS)},
    {"^Cooldown \\d+$", WORK(ON_HOST, BACKWARD, TRAIT_SERIAL | TRAIT_COUNTS_TURNS)},

    /* NVTX ranges of Megatron, Megatron-Bridge, Transformer Engine and NCCL */
    {"^megatron\\.[\\w.]+\\.training_step_(?<step>\\d+)$", MEANS(IN_LABELS, STEP, 0)},
    {"^megatron\\.[\\w.]+\\.optimizer_step$", MEANS(IN_LABELS, OPTIMIZER, 0)},
    {"^megatron\\.[\\w.]+\\.p2p_communication\\.(?:(?:send|recv)_forward_?)+$",
     CARRIER(POSTING, FORWARD)},
    {"^megatron\\.[\\w.]+\\.p2p_communication\\.(?:(?:send|recv)_backward_?)+$",
     CARRIER(POSTING, BACKWARD)},
    {"^megatron\\.[\\w.]+\\.p2p_communication\\.send_", MEANS(IN_LABELS, POSTING, 0)},
    {"^(?:transformer_engine\\.)?_[A-Z]\\w+[._]backward$", MEANS(IN_LABELS, AUTOGRAD, 0)},
    {"^nccl(?:Send|Recv|All\\w+|Reduce\\w*|Broadcast|Bcast|Gather|Scatter)$",
     MEANS(ON_HOST, POSTING, 0)},

    /* Megatron's timers (also veScale's and ByteDance's), AReaL, PiPPy's looped schedule */
    {"^(?:forward-compute|ForwardPass|Stage " CHUNK " Forward)$", WORK(ON_HOST, FORWARD, 0)},
    {"^(?:backward-compute|BackwardPass|Stage " CHUNK " Backward)$", WORK(ON_HOST, BACKWARD, 0)},
    {"^(?:forward-(?:send|recv|send-forward-recv)|(?:Send|Recv)Activation)$",
     CARRIER(CALL, FORWARD)},
    {"^(?:backward-(?:send|recv|send-backward-recv)|(?:Send|Recv)Grad)$", CARRIER(CALL, BACKWARD)},
    {"^(?:(?:forward-|backward-)+send-(?:forward-|backward-)+recv|(?:Send|Recv)NextTokens|"
     "(?:[a-z]+-)+(?:all-reduce|all-gather|reduce-scatter))$", CALL(ON_HOST, UNKNOWN)},
    {"^Reduce(?:Tied)?Grads$", CALL(IN_LABELS, ALL_REDUCE)},

    /* Zero Bubble: microbatch, chunk, part of the sequence. R recomputes for the backward. */
    {"^F" MB "\\." CHUNK "\\.\\d+$", WORK(IN_LABELS, FORWARD, TRAIT_SERIAL)},
    {"^[BR]" MB "\\." CHUNK "\\.\\d+$", WORK(IN_LABELS, BACKWARD, TRAIT_SERIAL)},
    {"^W" MB "\\." CHUNK "\\.\\d+$", WORK(IN_LABELS, WEIGHT_GRAD, TRAIT_SERIAL)},
    {"^W_clear\\." CHUNK "\\.\\d+$", WORK(IN_LABELS, WEIGHT_GRAD, 0)},

    /* Paddle, whose static graphs number jobs, and Zero Bubble's plain letters */
    {"^F" MB "_VP" CHUNK "$", WORK(IN_LABELS, FORWARD, 0)},
    {"^B" MB "_VP" CHUNK "$", WORK(IN_LABELS, BACKWARD, 0)},
    {"^forward_\\d+$", WORK(IN_LABELS, FORWARD, TRAIT_SERIAL)},
    {"^backward_\\d+$", WORK(IN_LABELS, BACKWARD, TRAIT_SERIAL)},
    {"^F" MB "?$", WORK(IN_LABELS, FORWARD, TRAIT_TERSE)},
    {"^B" MB "?$", WORK(IN_LABELS, BACKWARD, TRAIT_TERSE)},
    {"^W" MB "?$", WORK(IN_LABELS, WEIGHT_GRAD, TRAIT_TERSE)},

    /* torchtitan's structured log */
    {"^training step$", MEANS(IN_LABELS, STEP, 0)},
    {"^optim$", MEANS(IN_LABELS, OPTIMIZER, 0)},
    {"^fetching_batch$", MEANS(IN_LABELS | IN_PARTS, DATA_LOADING, 0)},

    /* Ray's workers, and Monarch's streams */
    {"^(?:worker_idle$|waiting for )", MEANS(IN_LABELS, WAIT, 0)},

    /* DualPipe */
    {"^1F1B$", WORK(IN_LABELS, OVERLAPPED, 0)},
    {"^(?:attn|mlp)\\(F\\)$", WORK(IN_LABELS, FORWARD, TRAIT_PHASE | TRAIT_PART)},
    {"^(?:attn|mlp)\\(B\\)$", WORK(IN_LABELS, INPUT_GRAD, TRAIT_PHASE | TRAIT_PART)},
    {"^(?:attn|mlp)\\(W\\)$", WORK(IN_LABELS, WEIGHT_GRAD, TRAIT_PHASE | TRAIT_PART)},
    {"^(?:dispatch|combine)\\([FB]\\)$",
     {IN_LABELS, SENSE_POSTING, WORK_NONE, 0, OPERATION_ALL_TO_ALL}},

    /* Phases of any training loop. TorchScript has an operator named "forward", which is none. */
    {"^(?:## forward ##|(?:DeepSpeedEngine|fsdp_engine)\\.forward|(?:[\\w.]+\\.)?forward_step)$",
     WORK(ON_HOST, FORWARD, TRAIT_PHASE)},
    {"^(?:## backward ##|(?:DeepSpeedEngine|fsdp_engine)\\.backward|(?:[\\w.]+\\.)?backward_step)$",
     WORK(ON_HOST, BACKWARD, TRAIT_PHASE)},
    {"^[Ff]orward$", WORK(IN_LABELS, FORWARD, TRAIT_PHASE)},
    {"^[Bb]ackward$", WORK(IN_LABELS, BACKWARD, TRAIT_PHASE)},

    /* Process groups. nccl2's names are bare, so count only inside a posting operator. */
    {"^(?:gloo|mpi):\\w", MEANS(ON_HOST, BACKEND, TRAIT_OPEN_ENDED)},
    {"^ucc:\\w", MEANS(ON_HOST, BACKEND, 0)},
    {"^[nrhx]ccl:\\w+(?: \\d+ ?(?:->|<-) ?(?<peer>\\d+))?",
     MEANS(ON_HOST, BACKEND, TRAIT_ENQUEUES)},
    {"^batch_op_issue$", MEANS(IN_LABELS, BACKEND, TRAIT_ENQUEUES)},
    {"^(?:send|recv|broadcast|barrier|gather|scatter|reduce|all_?(?i:reduce|gather|to_?all)\\w*|"
     "reduce_?[Ss]catter\\w*)$", MEANS(IN_LABELS, BACKEND, TRAIT_ENQUEUES | TRAIT_TERSE)},
    {"^(?:_?c10d(?:_functional\\w*)?::|record_param_comms$)", MEANS(ON_HOST, POSTING, 0)},

    /* Kernels: NCCL and RCCL, HCCL */
    {"^(?:void |_Z\\d+)?(?:[nr]ccl|msccl)\\w*[Kk]ernel", CALL(IN_KERNELS, UNKNOWN)},
    {"^(?:hcom_|[Hh]ccl(?::|_?[A-Za-z]))", CALL(IN_KERNELS, UNKNOWN)},
    {"^hcom_", MEANS(IN_LABELS, BACKEND, 0)},

    /* DeepEP, whose epilogues only copy and add up what has arrived, and HybridEP */
    {EXPERTS "\\w*_epilogue", MEANS(IN_KERNELS, COMPUTE, 0)},
    {EXPERTS "(?:(?:notify_|hybrid_)?(?:dispatch|combine)|cached_notify)",
     CALL(IN_KERNELS, ALL_TO_ALL)},
    {EXPERTS "(?:barrier|device_sync)", CALL(IN_KERNELS, BARRIER)},
    {EXPERTS "pp_send", CALL(IN_KERNELS, SEND)},
    {EXPERTS "pp_recv", CALL(IN_KERNELS, RECEIVE)},

    /* Transformer Engine's overlap of tensor parallelism, and inference servers' all-reduces */
    {"^(?:void )?userbuffers_\\w*_rs", CALL(IN_KERNELS, REDUCE_SCATTER)},
    {"^(?:void )?userbuffers_\\w*_ag", CALL(IN_KERNELS, ALL_GATHER)},
    {"^(?:void )?userbuffers_\\w*_sum_", CALL(IN_KERNELS, ALL_REDUCE)},
    {"^(?:void )?kuserbuffers_(?:push|pull)",
     {IN_KERNELS, SENSE_CALL, WORK_NONE, TRAIT_PART, OPERATION_UNKNOWN}},
    {"^[^<]{0,80}(?:cross_device_reduce_|(?:one_shot|two_shot|multimem)_all_reduce|"
     "allreduce_fusion_kernel)", CALL(IN_KERNELS, ALL_REDUCE)},

    /* Copies, and the kernels that show where an item begins when nothing else does */
    {"^(?:(?i:mem(?:cpy|set))|dma_request$|__amd_rocclr_(?:copy|fill)Buffer)",
     MEANS(IN_KERNELS, MEMORY, 0)},
    {"^(?:event_(?:wait|record)|(?:EVENT|NOTIFY)_(?:WAIT|RECORD))$", MEANS(IN_KERNELS, IGNORED, 0)},
    {"FillFunctor", MEANS(IN_HINTS, COMPUTE, TRAIT_FILLS)},
    {"(?i)backward|bwd|bprop|[dw]grad", MEANS(IN_HINTS, COMPUTE, TRAIT_BACKWARD)},
    {"(?i)nll_loss|cross_?entropy|log_?softmax|cunn_SoftMax", MEANS(IN_HINTS, COMPUTE, TRAIT_LOSS)},

    /* Calls of the device's runtime */
    {"^(?:cuda|cu|hip)\\w*(?:Launch(?:Cooperative)?Kernel|GraphLaunch)",
     MEANS(IN_LAUNCHES, ENQUEUE, 0)},
    {"StreamBeginCapture", MEANS(IN_LAUNCHES, CAPTURE_BEGIN, 0)},
    {"StreamEndCapture", MEANS(IN_LAUNCHES, CAPTURE_END, 0)},
    {"^(?:cuda|cu|hip)(?:Event|Stream|Device|Get|Occupancy|Func|Peek|Pointer)",
     MEANS(IN_LAUNCHES, IGNORED, 0)},

    /* Parts of the account. A name may be a label's, or follow a Python frame's "file.py(12): ". */
    {"^enumerate\\(DataLoader\\)|^IteratorGetNext|(?:^|: |\\.)(?i:get_batch(?:_on_this_\\w+)?|"
     "(?:next|fetch(?:ing)?|load)_(?:batch|data)|data[_ ]?load(?:er|ing)|batch[-_]generator)$",
     MEANS(ON_HOST | IN_PARTS, DATA_LOADING, 0)},
    {"\\(dynamo_timed\\)$|^(?:_compile\\.|compile_fx|entire_frame_compile$|backend_compile$)|"
     "_dynamo/convert_frame\\.py\\(\\d+\\): _compile$", MEANS(IN_PARTS, COMPILE, 0)},
    {"^(?:Python GC|gc\\.collect|<built-in function collect>)$", MEANS(IN_PARTS, GC, 0)},
    {"(?:^|: |\\.)_?(?:save[-_]checkpoint\\w*|checkpoint[-_]save|save_pretrained)$|^torch\\.save$|"
     "(?:torch/serialization|checkpoint/state_dict_saver)\\.py\\(\\d+\\): (?:async_)?save$",
     MEANS(IN_PARTS, CHECKPOINT, 0)},
    {"^(?:(?:cuda|hip)(?:Malloc|Free|Host(?:Alloc|Malloc|Free))|"
     "cuMem(?:Alloc|Free|Create|Map|Unmap|Release|SetAccess))", MEANS(IN_PARTS, ALLOCATOR, 0)},
    {"^(?:cuda|cu|hip)(?:(?:Device|Stream|Event|Ctx)Synchronize|"
     "Memcpy(?:2D|3D|DtoH|HtoD|WithStream)?(?:_\\w+)?$)", MEANS(IN_PARTS, SYNC, 0)},
};

static const struct {
    struct rule_class_help help;
    struct effect effect;
} classes[] = {
    {{"forward", "a label around one forward"}, WORK(ON_HOST, FORWARD, 0)},
    {{"backward", "a label around one whole backward"}, WORK(ON_HOST, BACKWARD, 0)},
    {{"input_grad", "a label around the half of a backward that the stage before waits for"},
     WORK(ON_HOST, INPUT_GRAD, 0)},
    {{"weight_grad", "a label around the other half"}, WORK(ON_HOST, WEIGHT_GRAD, 0)},
    {{"overlapped", "a label around a forward and a backward run as one"},
     WORK(ON_HOST, OVERLAPPED, 0)},
    {{"optimizer", "a label around the optimizer"}, MEANS(ON_HOST, OPTIMIZER, 0)},
    {{"step", "a label around one training step"}, MEANS(ON_HOST, STEP, 0)},
    {{"wait", "a span or kernel that only waits"}, MEANS(ANYWHERE, WAIT, 0)},
    {{"send", "a span or kernel that sends to another stage"}, CALL(ANYWHERE, SEND)},
    {{"recv", "a span or kernel that receives from another stage"}, CALL(ANYWHERE, RECEIVE)},
    {{"p2p", "a span or kernel that may do both"}, CALL(ANYWHERE, SEND_RECEIVE)},
    {{"collective", "a span or kernel that runs a collective"}, CALL(ANYWHERE, UNKNOWN)},
    {{"compute", "a kernel that computes, as any does that no rule knows"},
     MEANS(IN_KERNELS, COMPUTE, 0)},
    {{"memory", "a kernel that copies or fills memory"}, MEANS(IN_KERNELS, MEMORY, 0)},
    {{"misc", "a kernel to count apart from all others"}, MEANS(IN_KERNELS, MISC, 0)},
    {{"data", "a span or Python frame that loads data"},
     MEANS(ON_HOST | IN_PARTS, DATA_LOADING, 0)},
    {{"compile", "one that compiles"}, MEANS(IN_PARTS, COMPILE, 0)},
    {{"gc", "one that collects garbage"}, MEANS(IN_PARTS, GC, 0)},
    {{"checkpoint", "one that saves a checkpoint"}, MEANS(IN_PARTS, CHECKPOINT, 0)},
    {{"allocator", "one that allocates or frees memory"}, MEANS(IN_PARTS, ALLOCATOR, 0)},
    {{"sync", "one that waits for the device"}, MEANS(IN_PARTS, SYNC, 0)},
    {{"other", "a span or kernel that is none of these, whatever a built-in rule says"},
     MEANS(ANYWHERE | IN_PARTS, IGNORED, 0)},
};
// clang-format on

struct rule {
    struct regex *regex;
    struct effect effect;
    char *text; /* as the user gave it; NULL if built in */
};

/* Tried from the last to the first. */
struct rules {
    VECTOR_FIELDS(struct rule);
};

struct rules *rules_new(void)
{
    struct rules *rules = memory_alloc(1, sizeof *rules);
    for (size_t i = COUNT_OF(built_in); i-- > 0;) {
        struct error error;
        struct regex *regex = regex_compile(built_in[i].pattern, REGEX_BYTES, &error);
        assert(regex != NULL);
        VECTOR_PUSH(rules, (struct rule){regex, built_in[i].effect, NULL});
    }
    return rules;
}

void rules_free(struct rules *rules)
{
    if (rules == NULL) {
        return;
    }
    for (size_t i = 0; i < rules->count; i++) {
        regex_free(rules->at[i].regex);
        free(rules->at[i].text);
    }
    VECTOR_FREE(rules);
    free(rules);
}

size_t rules_class_count(void)
{
    return COUNT_OF(classes);
}

struct rule_class_help rules_class_help(size_t index)
{
    return classes[index].help;
}

/* A hyphen stands for an underscore, as options are spelt with hyphens. */
static const struct effect *find_class(const char *name, size_t length)
{
    for (size_t i = 0; i < COUNT_OF(classes); i++) {
        const char *known = classes[i].help.name;
        size_t same = 0;
        while (same < length && known[same] == (name[same] == '-' ? '_' : name[same])) {
            same++;
        }
        if (same == length && known[same] == '\0') {
            return &classes[i].effect;
        }
    }
    return NULL;
}

static bool refuse_class(const char *rule, const char *cause, struct error *error)
{
    struct buffer names = {0};
    for (size_t i = 0; i < COUNT_OF(classes); i++) {
        buffer_format(&names, "%s%s", i > 0 ? ", " : "", classes[i].help.name);
    }
    error_format(error, "rule '%.200s' %s; the classes are %s", rule, cause, buffer_text(&names));
    buffer_free(&names);
    return false;
}

bool rules_add(struct rules *rules, const char *rule, struct error *error)
{
    const char *equals = strchr(rule, '=');
    if (equals == NULL || equals[1] == '\0') {
        return refuse_class(rule, "is not CLASS=REGEX", error);
    }
    const struct effect *effect = find_class(rule, (size_t)(equals - rule));
    if (effect == NULL) {
        return refuse_class(rule, "has an unknown class", error);
    }
    struct regex *regex = regex_compile(equals + 1, REGEX_EXACT_CASE, error);
    if (regex == NULL) {
        return error_set(error, "rule '%.200s': %s", rule, error->message);
    }
    VECTOR_PUSH(rules, (struct rule){regex, *effect, memory_copy_text(rule)});
    return true;
}

static enum operation operation_of(const struct rule *rule, const char *name)
{
    if (rule->effect.operation != OPERATION_UNKNOWN) {
        return rule->effect.operation;
    }
    enum operation named = operation_in_name(name);
    bool contradicts_user = rule->text != NULL && operation_class(named) != CLASS_COLLECTIVE;
    return contradicts_user ? OPERATION_UNKNOWN : named;
}

static struct meaning meaning_of(const struct rule *rule, const char *name,
                                 const struct regex_match *match)
{
    struct meaning meaning = MEANING_NONE;
    meaning.sense = rule->effect.sense;
    meaning.traits = rule->effect.traits | (rule->text != NULL ? TRAIT_USERS : 0);
    meaning.work.kind = rule->effect.kind;
    regex_group_number(match, "mb", &meaning.work.microbatch);
    regex_group_number(match, "stage", &meaning.work.stage);
    regex_group_number(match, "chunk", &meaning.work.chunk);
    if (meaning.work.kind == WORK_OVERLAPPED) {
        regex_group_number(match, "backward_stage", &meaning.work.backward_stage);
        regex_group_number(match, "backward_mb", &meaning.work.backward_microbatch);
    } else if (meaning.sense == SENSE_STEP) {
        regex_group_number(match, "step", &meaning.step);
    } else if (meaning.sense == SENSE_CALL || meaning.sense == SENSE_BACKEND ||
               meaning.sense == SENSE_POSTING) {
        regex_group_number(match, "peer", &meaning.peer);
        meaning.operation = operation_of(rule, name);
    }
    return meaning;
}

struct meaning rules_match(const struct rules *rules, enum name_scope scope, const char *name,
                           size_t length, struct regex_match *match, const char **too_costly)
{
    for (size_t i = rules->count; i-- > 0;) {
        const struct rule *rule = &rules->at[i];
        if ((rule->effect.scopes & 1U << scope) == 0) {
            continue;
        }
        enum regex_result result = regex_search(rule->regex, name, length, match);
        if (result == REGEX_MATCH) {
            return meaning_of(rule, name, match);
        }
        if (result == REGEX_TOO_COSTLY && rule->text != NULL) {
            *too_costly = rule->text;
        }
    }
    return MEANING_NONE;
}
