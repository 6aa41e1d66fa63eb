/* Every option, once. Parsing, help, completion and suggestions all come from this list. */
#ifndef RANKLINE_CLI_OPTIONS_H
#define RANKLINE_CLI_OPTIONS_H

#include "base/names.h"

/* X(constant, heading in help) */
#define OPTION_GROUPS(X)                                       \
    X(COMMAND, "Options")                                      \
    X(CHANGING, "Changes to predict")                          \
    X(SIZING, "Size of a schedule")                            \
    X(CHOOSING, "Choosing what to read")                       \
    X(READING, "How to read it")                               \
    X(SHOWING, "Showing")                                      \
    X(COUNTING, "Working out TFLOP/s")                         \
    X(COSTING, "Times for a simulated schedule or task graph") \
    X(GENERAL, "General")

/* What a value can be completed to. */
enum option_values {
    VALUES_ANY,
    VALUES_LISTED, /* the words between the bars of its placeholder */
    VALUES_FILE,
    VALUES_FOLDER,
    VALUES_FORMAT,
    VALUES_SCHEDULE,
    VALUES_THEME,
    VALUES_RULE,
};

/* X(constant, name, letter, placeholder of its value or NULL, values, group, help) */
/* clang-format off */
#define OPTIONS(X) \
    X(MAX_BUBBLE, "max-bubble", 0, "PERCENT", ANY, COMMAND, \
      "exit with 3 if the bubble is larger") \
    X(BY_RANK, "by-rank", 0, NULL, ANY, COMMAND, "give each rank rows of its own") \
    X(BOTTOM_UP, "bottom-up", 0, NULL, ANY, COMMAND, "sort by self time, with callers below") \
    X(DEVICE, "device", 0, NULL, ANY, COMMAND, "count only GPU time") \
    X(FOLDED, "folded", 0, NULL, ANY, COMMAND, "print folded stacks, for flame-graph tools") \
    X(MAX_MEMORY, "max-memory", 0, "SIZE|FACTOR", ANY, COMMAND, \
      "the most memory that a rank may use: 80G, or 1.2x today's peak") \
    X(UNFOLD, "unfold", 0, NULL, ANY, COMMAND, "chart every rank, however many there are") \
    X(FOLLOW, "follow", 0, NULL, ANY, COMMAND, "keep the viewer up to date while the job runs") \
    X(AT, "at", 0, "PLACE;...", ANY, COMMAND, "where the viewer opens: 'step 5;rank 3'") \
    X(LOCAL, "local", 0, NULL, ANY, COMMAND, "the traces are on each node's own disk") \
    X(TO, "to", 0, "chrome|svg|chakra", LISTED, COMMAND, "what to write") \
    X(LEVEL, "level", 0, "full|pipeline", LISTED, COMMAND, \
      "every span, or only work items, steps and communication") \
    X(OUTPUT, "output", 'o', "OUT", FILE, COMMAND, "where to write; - is standard output") \
    X(PYTORCH_ET_FILE, "pytorch-et-file", 0, "FILE", FILE, COMMAND, "the execution trace") \
    X(KINETO_FILE, "kineto-file", 0, "FILE", FILE, COMMAND, "the Kineto trace") \
    X(OUTPUT_FILE, "output-file", 0, "FILE", FILE, COMMAND, "the same as --output") \
    X(CHAKRA_HOST_TRACE, "chakra-host-trace", 0, "FILE", FILE, COMMAND, \
      "the same as --pytorch-et-file") \
    X(CHAKRA_DEVICE_TRACE, "chakra-device-trace", 0, "FILE", FILE, COMMAND, \
      "the same as --kineto-file") \
    X(RANK, "rank", 0, "N", ANY, COMMAND, "the rank to record in the output") \
    X(LOG_LEVEL, "log-level", 0, "LEVEL", ANY, COMMAND, "ignored; chakra_trace_link takes it") \
    X(BALANCE, "balance", 0, NULL, ANY, CHANGING, "give every stage the same work") \
    X(SCALE, "scale", 0, "WHO=FACTOR", ANY, CHANGING, \
      "multiply the time of one rank's or stage's work: rank:2=0.8, stage:3=0.5") \
    X(LAYERS, "layers", 0, "N,...", ANY, CHANGING, "move layers: how many each stage gets") \
    X(LAYERS_NOW, "layers-now", 0, "N,...", ANY, CHANGING, \
      "layers on each stage today, if the trace does not say") \
    X(SCHEDULE, "schedule", 0, "NAME", SCHEDULE, CHANGING, "use another schedule") \
    X(PIPELINE, "pipeline", 'p', "RANKS", ANY, SIZING, "ranks in the pipeline (4)") \
    X(MICROBATCHES, "microbatches", 'm', "N", ANY, SIZING, "microbatches in a step") \
    X(CHUNKS, "chunks", 'v', "N", ANY, SIZING, "stages on each rank") \
    X(FORWARD, "forward", 0, "TIME,...", ANY, COSTING, \
      "a forward: one time, or one for each stage (1ms)") \
    X(BACKWARD, "backward", 0, "TIME,...", ANY, COSTING, "a whole backward (2ms)") \
    X(WEIGHT_GRAD, "weight-grad", 0, "TIME,...", ANY, COSTING, \
      "the part of it that computes weight gradients (half)") \
    X(OVERLAPPED, "overlapped", 0, "TIME,...", ANY, COSTING, \
      "a forward and a backward run as one (their sum)") \
    X(LATENCY, "latency", 0, "TIME", ANY, COSTING, "a transfer between ranks") \
    X(TFLOPS, "tflops", 0, "N", ANY, COSTING, "a worker's speed, for tasks given in flops") \
    X(LLAMA, "llama", 0, "SIZES", ANY, COUNTING, \
      "the model: layers=32,hidden=4096,mlp=11008,vocab=32000") \
    X(BATCH, "batch", 0, "N", ANY, COUNTING, "sequences in a step of the whole job") \
    X(SEQ_LEN, "seq-len", 0, "N,...", ANY, COUNTING, "one length for all sequences, or a list") \
    X(RECOMPUTE, "recompute", 0, NULL, ANY, COUNTING, "training runs each forward twice") \
    X(GENERATE, "generate", 0, "N", ANY, COUNTING, "the step generates N tokens for each prompt") \
    X(FLOPS, "flops", 0, "N", ANY, COUNTING, "floating-point operations in a step, as 3.2e15") \
    X(PEAK_TFLOPS, "peak-tflops", 0, "N", ANY, COUNTING, "the peak of one GPU, for utilisation") \
    X(PATTERN, "pattern", 0, "REGEX", ANY, CHOOSING, \
      "read only files that match; named groups give their rank, pp, dp, tp and step") \
    X(RUN, "run", 0, "NAME", ANY, CHOOSING, "which run to open, if a folder holds several") \
    X(INPUT_FORMAT, "input-format", 0, "NAME", FORMAT, CHOOSING, \
      "the format, if rankline cannot tell") \
    X(RANKS, "ranks", 0, "LIST", ANY, CHOOSING, "only these ranks: 0-3,8") \
    X(STEP, "step", 0, "N[-M]", ANY, CHOOSING, "only these steps") \
    X(FROM, "from", 0, "TIME", ANY, CHOOSING, "only from this time on: 1.5s, 250us") \
    X(UNTIL, "until", 0, "TIME", ANY, CHOOSING, "only up to this time") \
    X(ONLY, "only", 0, "NAME,...", ANY, CHOOSING, "only these identifiers of a time-mark log") \
    X(DATA_DIR, "data-dir", 0, "DIR", FOLDER, CHOOSING, "the same as a PATH") \
    X(PP_SIZE, "pp-size", 0, "N", ANY, CHOOSING, "the Megatron run with this pipeline size") \
    X(VPP_SIZE, "vpp-size", 0, "N", ANY, CHOOSING, "the Megatron run with this virtual size") \
    X(PORT, "port", 0, "N", ANY, CHOOSING, "ignored; Megatron's plot script takes it") \
    X(RULE, "rule", 0, "CLASS=REGEX", RULE, READING, \
      "say what the spans with matching names are, as in 'forward=^fwd(?<mb>\\d+)'") \
    X(PAIR, "pair", 0, "START=END", ANY, READING, "make spans from these two marks of a log") \
    X(LAYOUT, "layout", 0, "AXES", ANY, READING, \
      "how the job numbers its ranks, innermost axis first: tp=8,cp=1,dp=2,pp=4") \
    X(ALIGN, "align", 0, "auto|none", LISTED, READING, "whether to correct clocks that disagree") \
    X(WINDOW, "window", 0, "work|trace|own", LISTED, READING, "what the bubble is measured over") \
    X(JOBS, "jobs", 'j', "N", ANY, READING, "threads to use") \
    X(MEMORY, "memory", 0, "SIZE", ANY, READING, "how much memory to keep spans in: 512M, 4G") \
    X(STRICT, "strict", 0, NULL, ANY, READING, "exit with 1 if the input has any problem") \
    X(JSON, "json", 0, NULL, ANY, SHOWING, "print one JSON object") \
    X(CSV, "csv", 0, NULL, ANY, SHOWING, "print the main table as CSV") \
    X(WIDTH, "width", 0, "N", ANY, SHOWING, "columns to print in") \
    X(THEME, "theme", 0, "NAME|FILE", THEME, SHOWING, "colours and glyphs") \
    X(ASCII, "ascii", 0, NULL, ANY, SHOWING, "print only ASCII") \
    X(COLOR, "color", 0, "auto|always|never", LISTED, SHOWING, "whether to use colour") \
    X(HELP, "help", 'h', NULL, ANY, GENERAL, "print this help") \
    X(VERSION, "version", 0, NULL, ANY, GENERAL, "print the version")
/* clang-format on */

enum option_group {
#define X(constant, heading) GROUP_##constant,
    OPTION_GROUPS(X)
#undef X
        GROUP_COUNT
};

enum option {
#define X(constant, ...) OPTION_##constant,
    OPTIONS(X)
#undef X
        OPTION_COUNT
};

__extension__ typedef unsigned __int128 option_set;

_Static_assert(OPTION_COUNT <= 128, "an option_set has a bit for each option");

#define OPTION_BIT(option) ((option_set)1 << (option))
#define TAKES(constant) OPTION_BIT(OPTION_##constant)
#define TAKES_GROUP(constant) (1U << GROUP_##constant)

struct option_entry {
    const char *name;
    const char *placeholder; /* NULL for an option without a value */
    const char *help;
    enum option_values values;
    enum option_group group;
    char letter; /* 0 for none */
};

const struct option_entry *option_entry(enum option option);
const char *option_group_heading(enum option_group group);

/* The options in the groups whose bits are set. */
option_set options_in_groups(unsigned groups);

/* Adds the words that such a value can be, with ids from 1 in the order of their list.
 * `placeholder` matters only for VALUES_LISTED. */
void option_values_list(enum option_values values, const char *placeholder, struct names *words);

#endif
