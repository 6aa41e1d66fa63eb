/* One rank: who it is, and the summary of what it did, which is always held.
 * Times are as stored: see job_time. Names are in the rank's own table. */
#ifndef RANKLINE_MODEL_RANK_H
#define RANKLINE_MODEL_RANK_H

#include "model/account.h"
#include "model/call_tree.h"
#include "model/memory_use.h"
#include "model/operation.h"
#include "model/self_time.h"

/* What a rank's busy time rests on, weakest first. */
enum busy_source { BUSY_NONE, BUSY_SPANS, BUSY_KERNELS, BUSY_INFERRED, BUSY_LABELS };

/* Where the microbatch numbers of a rank's items come from, surest first. */
enum numbering {
    NUMBERING_LABELLED,
    NUMBERING_BY_ORDER,
    NUMBERING_INTERLEAVED, /* it seems to hold several stages, so order gives no numbers */
};

/* What a rank's times are counted from. */
enum time_base {
    TIME_SHARED,    /* the epoch, or any other origin that the job's ranks share */
    TIME_FROM_ZERO, /* a shared zero, which is also the job's origin */
    TIME_OWN,       /* the process's own start, so ranks do not line up */
    TIME_ORDER,     /* nothing: times only give the order of events */
};

enum rank_kind {
    RANK_OF_JOB,
    RANK_PROCESS, /* of a plain trace, numbered only by its order */
    RANK_WORKER,  /* of a simulation: names mean nothing, and all but communication is busy */
};

/* What a rank's spans tell of when its work ran, most first. */
enum timing {
    TIMING_RUNS,
    TIMING_LAUNCHES, /* a device ran the work, and the trace shows only when it was launched */
    TIMING_NONE,     /* its format has no durations */
};

/* What a rank's calls were read from. */
enum call_source {
    CALLS_TRACED,
    CALLS_DUMPED, /* a flight recorder's: the latest, or only the unfinished ones */
    CALLS_LOGGED, /* a watchdog's lines: only those that timed out */
};

/* Where a rank sits in the job. Any number may be UNKNOWN. */
struct place {
    int32_t rank;
    int32_t pp_rank;
    int32_t dp_rank;
    int32_t tp_rank;
    int32_t cp_rank;
};

#define PLACE_UNKNOWN ((struct place){UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN})

struct process_group {
    name_id name;
    name_id description;
    VECTOR(int32_t) members; /* global ranks, in the group's order */
    /* NO_MEMBER_LIST while the rank owns `members`. Otherwise they are the job's and never change,
     * and groups with the same members have the same number here: see member_lists.h. */
    uint32_t member_list;
};

#define NO_MEMBER_LIST 0

/* What shows a model's layers: the kernels or operators that repeat, or the frames of modules. */
enum layer_source { LAYERS_UNTOLD, LAYERS_KERNELS, LAYERS_OPERATORS, LAYERS_FRAMES };

#define LAYER_NAMES 3

/* What one of a rank's layers is made of, to know it again on a rank where it does not repeat. */
struct layer {
    enum layer_source from;
    int32_t length;             /* in kernels or operators */
    name_id names[LAYER_NAMES]; /* its longest of those, or its module's class; then empty ones */
};

/* The part of an item that repeats; zeroed if none does. Read it through model/layers.h. */
struct item_layers {
    int64_t time_ns;
    int32_t count;
    int32_t length; /* of each, in kernels or operators */
};

struct work_item {
    struct work work;
    int64_t start_ns;
    int64_t end_ns;
    int64_t busy_ns; /* its length less the rank's waits inside it */
    int64_t step;
    name_id name; /* of its label; empty if inferred */
    /* Of a backward without a number in the trace: which of its step's forwards it undoes, from 0,
     * where autograd's sequence numbers say. Else UNKNOWN. An overlapped pair is one of each. */
    int32_t undoes;
    struct item_layers layers;
};

/* One direction and peer of a transfer. Several tensors for one known peer are one move. */
struct __attribute__((packed)) move {
    int32_t peer; /* rank within the group, or UNKNOWN */
    bool sends;
};

/* A stage has two neighbours, and may send to and receive from both at once. */
#define CALL_MOST_MOVES 4

/* A call, by its indices in the job's ranks and that rank's calls. */
struct call_ref {
    int32_t rank;
    int32_t call;
};

/* One communication call, timed by its kernel where it has one. */
struct call {
    enum call_kind kind; /* the operation's, or a collective if the exchange is part of a layer */
    enum operation operation;
    int64_t start_ns;
    int64_t end_ns;
    int64_t posted_ns; /* when the host issued it; the start, if nothing else is known */
    int64_t step;
    int64_t bytes;    /* or UNKNOWN */
    int64_t sequence; /* or UNKNOWN */
    record_id record; /* of its span; with `file`, that is how the two find each other */
    uint32_t file;    /* index in the rank's files */
    name_id name;     /* to show: the operation's, or the file's own word for an unknown one */
    name_id marker;
    name_id tensors; /* their types and sizes, where a dump or log gives them: "Float[16, 64]" */
    name_id frame;   /* the user's own code that made it, if known: "mlp (train.py:42)" */
    int32_t group;   /* index in the rank's groups, or UNKNOWN */
    int32_t peer;    /* rank within the group, or UNKNOWN */
    /* What a transfer carries, where a label says: WORK_FORWARD for activations and WORK_BACKWARD
     * for gradients, with this rank's stage and the microbatch. */
    struct work carries;
    struct move moves[CALL_MOST_MOVES]; /* of a transfer or an exchange, as posted */
    uint8_t move_count;                 /* 0 where the trace does not say which way it goes */
    bool unfinished; /* it had not ended, or had failed, when the recording did */
    bool on_device;
    bool open_ended; /* its end is when the host waited, or only finished posting it */

    /* Set by the pass over the job. */
    bool matched;
    int64_t transfer_ns; /* the last part of its run, the rest being wait; all of it if unmatched */
    /* The other end of a transfer; the last to start of a batch's other ends; or a collective's
     * last member to arrive, which may be this call. */
    struct call_ref partner;
};

/* Every span of a rank belongs to exactly one of its steps; a trace without steps has one, 0. */
struct rank_step {
    int64_t number;
    struct interval extent;        /* its marker, if it has one, and all its spans */
    struct interval device_extent; /* first to last device event, or INTERVAL_NOTHING */
    /* Merged. If it has no capacity it is borrowed from the device's compute time, and then neither
     * may change, except through rank_absorb. */
    struct intervals busy;
    VECTOR(struct name_total) totals; /* in no order; a name may come more than once */
    VECTOR(struct site) sites;        /* of the account, likewise */
};

struct rank {
    /* Set by the reader, as far as the file tells; loading and recognition fill in the rest. */
    struct names names;
    struct place place;
    int32_t world_size; /* these three may be UNKNOWN */
    int32_t pp_size;
    int32_t chunks;
    int32_t device_number; /* on its host, of the GPU or TPU whose work it shows; or UNKNOWN */
    name_id host;
    uint64_t process_id; /* set by loading, from its first thread; 0 if none is known */
    name_id label; /* what to call it in place of "rank N": a process name or a log's identifier */
    VECTOR(name_id) files; /* the paths it came from, at least one; empty for none */
    enum time_base time_base;
    /* Its capabilities: what its files can tell. */
    enum rank_kind kind;
    enum timing timing;
    enum call_source calls_from;
    bool has_summary; /* its spans restate an exported summary, `busy_from` included */
    VECTOR(struct process_group) groups;
    struct detail *detail; /* owned; NULL once dropped. After loading, use job_acquire_detail */

    /* The summary, set by recognition of this rank alone. */
    enum busy_source busy_from;
    enum numbering numbering;
    int64_t span_count;
    struct interval extent;         /* of every span kept */
    VECTOR(struct work_item) items; /* by start */
    VECTOR(struct rank_step) steps; /* by number, each number once */
    VECTOR(struct call) calls;      /* in the order posted */
    struct intervals waits;         /* cut out of items, or off their beginnings; merged */
    struct intervals optimizer;     /* merged, as are the rest */
    struct intervals exposed;       /* collectives inside items while no compute runs */
    struct intervals unrecorded;    /* where kernels were launched but are missing */
    struct intervals forward;       /* these two are inferred, for a rank without items */
    struct intervals backward;
    struct intervals device[DEVICE_CLASS_COUNT]; /* whole kernels; matching does not cut these */
    struct account account;
    struct layer layer;
    struct memory_use memory;
    struct tree_nodes tree; /* of all its spans; only a stored summary has it */

    /* Set by the pass over the job. */
    int64_t clock_offset_ns; /* added to its times */
    int64_t clock_uncertainty_ns;
};

/* A rank about which nothing is known, with an empty detail. `file` may be NULL. */
struct rank *rank_new(const char *file);
void rank_free(struct rank *rank);

static inline const char *rank_file(const struct rank *rank, size_t index)
{
    return names_text(&rank->names, rank->files.at[index]);
}

/* "labels", "inferred", "kernels", "spans" or "none". */
const char *busy_source_name(enum busy_source source);

/* The weaker of two, where BUSY_NONE gives way to any other. */
static inline enum busy_source busy_source_weaker(enum busy_source a, enum busy_source b)
{
    return a == BUSY_NONE || (b != BUSY_NONE && b < a) ? b : a;
}

/* Each of the rank's sets of intervals in turn, for code that treats them alike. */
#define RANK_SET_COUNT (DEVICE_CLASS_COUNT + 6)
struct intervals *rank_set(struct rank *rank, size_t index);

/* Whether two ranks hold shards of one stage in one replica, and so work in lockstep. */
bool rank_are_peers(const struct rank *a, const struct rank *b);

/* Puts the items in the order they ran: by start, and one of no length before the one that starts
 * at the same instant. Other ties keep their order. */
void rank_sort_items(struct rank *rank);

/* Walks over a rank's items of one step, in order. The next item is NULL at the end. */
struct item_walk {
    const struct rank *rank;
    int64_t step;
    int64_t last_start_ns;
    size_t next;
};

struct item_walk rank_walk_step(const struct rank *rank, int64_t step);
const struct work_item *rank_next_item(struct item_walk *walk);

/* The lowest stage that its items name, or UNKNOWN. */
int32_t rank_lowest_stage(const struct rank *rank);

/* Adds to the number of every step, wherever the summary holds one. */
void rank_shift_steps(struct rank *rank, int64_t shift);

/* The step with this number, or NULL. */
const struct rank_step *rank_find_step(const struct rank *rank, int64_t number);

/* The same, added empty if it is new. Adding moves the others. */
struct rank_step *rank_ensure_step(struct rank *rank, int64_t number);

/* Adds the summary of `later`, another file of the same rank, and frees it. Details are dropped.
 * The members of both ranks' groups must be the job's already. */
void rank_absorb(struct rank *rank, struct rank *later);

/* A copy, without the detail, of a rank that the pass over the job has not seen. It owns its
 * groups. What comes before `groups` is copied as it is, and the summary as rank_absorb would add
 * it. */
struct rank *rank_copy(const struct rank *rank);

#endif
