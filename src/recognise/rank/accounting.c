#include "recognise/rank/accounting.h"

#include "base/hash.h"
#include "base/map.h"
#include "base/memory.h"
#include "base/quantity.h"
#include "model/span_name.h"

#include <string.h>

/* Every change of part looks at every thread, so their number is bounded. A job has two or three.
 */
enum { MOST_THREADS = 64 };

#define NO_LAUNCH INT64_MAX

/* What a thread does until a span ends, if no span inside that says otherwise. */
struct state {
    int64_t end_ns;
    /* PART_OPERATORS stands for an operator that may only be waiting for a call: on a device any,
     * and on the host one that has posted a call, or is in a label of its own. */
    enum part part;
    bool in_call;
    name_id name; /* as in a site, but from the detail's names */
    name_id inside;
    name_id frame;
};

/* Follows a thread's call stack, but only through the spans that change its state. */
struct thread {
    const struct span *next;
    const struct span *end;
    VECTOR(struct state) stack; /* the first never ends */
    int64_t until_ns;           /* the innermost state holds until then */
};

/* A merged set, asked about ever later times. */
struct cursor {
    struct intervals set;
    size_t next;
};

struct known_name {
    bool is_known;
    bool is_users_frame;
    bool is_label;
    uint8_t part;       /* by the rules; PART_COMPUTE for none */
    uint32_t last_site; /* an index in some step's sites; only a guess */
};

struct sweep {
    struct rank *rank;
    enum account_basis basis;
    struct cursor busy;
    struct cursor calls;      /* on the host, those that are known to run until they end */
    struct cursor open_calls; /* the rest, outside work items */
    struct cursor waits;
    struct cursor unrecorded;

    /* Only where there are spans. */
    struct catalog *catalog;
    struct step_map *steps;
    struct known_name *names;
    VECTOR(struct thread) threads;
    struct map sites; /* their indices in their steps */
};

/* Whether the set holds the start of `time`, whose end is brought forward to the next change. */
static inline bool cursor_holds(struct cursor *cursor, struct interval *time)
{
    for (; cursor->next < cursor->set.count; cursor->next++) {
        const struct interval next = cursor->set.at[cursor->next];
        if (next.end_ns > time->start_ns) {
            const bool holds = next.start_ns <= time->start_ns;
            time->end_ns = quantity_min(time->end_ns, holds ? next.end_ns : next.start_ns);
            return holds;
        }
    }
    return false;
}

static enum part part_of_sense(enum sense sense)
{
    switch (sense) {
    case SENSE_DATA_LOADING:
        return PART_DATA;
    case SENSE_COMPILE:
        return PART_COMPILE;
    case SENSE_GC:
        return PART_GC;
    case SENSE_CHECKPOINT:
        return PART_CHECKPOINT;
    case SENSE_ALLOCATOR:
        return PART_ALLOCATOR;
    case SENSE_SYNC:
        return PART_SYNC;
    default:
        return PART_COMPUTE;
    }
}

static struct known_name learn_name(struct catalog *catalog, const struct span *span)
{
    const char *text = names_text(&catalog->detail->names, span->name);
    const bool is_frame = span->role == ROLE_PYTHON && strstr(text, "): ") != NULL;
    const enum sense sense = catalog_meaning(catalog, span).sense;
    return (struct known_name){true, is_frame && !span_name_is_library_frame(text),
                               sense == SENSE_OPTIMIZER || sense == SENSE_WORK,
                               (uint8_t)part_of_sense(catalog_part_sense(catalog, span->name)), 0};
}

static inline const struct known_name *know_name(struct sweep *sweep, const struct span *span)
{
    struct known_name *known = &sweep->names[span->name];
    if (!known->is_known) {
        *known = learn_name(sweep->catalog, span);
    }
    return known;
}

static bool is_communication(const struct span *span)
{
    return span->span_class == CLASS_COLLECTIVE || span->span_class == CLASS_P2P ||
           span->span_class == CLASS_WAIT;
}

static bool is_operating(enum part part)
{
    return part == PART_COMPUTE || part == PART_OPERATORS;
}

/* Turns the state around a span into that inside it. False if they are the same. Python frames
 * change no part unless a rule names them, so the account is the same without them. */
static inline bool enter(struct sweep *sweep, const struct span *span, struct state *state)
{
    const struct known_name *known = know_name(sweep, span);
    state->frame = known->is_users_frame ? span->name : state->frame;
    if (known->part != PART_COMPUTE &&
        !(part_is_named(state->part) && state->part <= known->part)) {
        state->inside = is_operating(state->part) ? state->name : NAME_EMPTY;
        state->part = (enum part)known->part;
        state->name = span->name;
        return true;
    }
    if (span->role == ROLE_PYTHON) {
        state->name =
            known->is_users_frame && state->part == PART_PYTHON ? NAME_EMPTY : state->name;
        return known->is_users_frame;
    }
    /* Older profilers file labels as operators. */
    const bool labels = span->role == ROLE_ANNOTATION || span->role == ROLE_PLAIN ||
                        (span->role == ROLE_OPERATOR && known->is_label);
    const bool operates = !labels && (span->role == ROLE_OPERATOR || span->role == ROLE_LAUNCH);
    const bool on_host = sweep->basis == ACCOUNT_OF_OPERATORS;
    if (part_is_named(state->part) || state->in_call || span->span_class == CLASS_STEP ||
        span->detached || !(operates || labels)) {
        return false;
    }
    const enum part before = state->part;
    state->name = before == PART_PYTHON ? span->name : state->name;
    if (on_host && is_communication(span)) {
        state->in_call = true;
        state->part = span->span_class == CLASS_WAIT && labels ? PART_WAIT : PART_OPERATORS;
    } else if (operates) {
        state->part = on_host ? PART_COMPUTE : PART_OPERATORS;
    } else if (before == PART_COMPUTE) {
        state->part = PART_OPERATORS;
    }
    return state->part != before || before == PART_PYTHON || state->in_call;
}

static void push_state(struct thread *thread, struct state state)
{
    for (size_t i = thread->stack.count;
         state.in_call && i-- > 0 && thread->stack.at[i].part == PART_COMPUTE;) {
        thread->stack.at[i].part = PART_OPERATORS;
    }
    VECTOR_PUSH(&thread->stack, state);
}

static void advance(struct sweep *sweep, struct thread *thread, int64_t time_ns)
{
    while (thread->until_ns <= time_ns) {
        const struct span *span = thread->next;
        struct state state = VECTOR_LAST(&thread->stack);
        if (span == thread->end || span->start_ns >= state.end_ns) {
            thread->until_ns = state.end_ns;
            thread->stack.count -= state.end_ns <= time_ns;
        } else if (span_end_ns(span) <= time_ns || !enter(sweep, span, &state)) {
            thread->next++;
        } else if (span->start_ns > time_ns) {
            thread->until_ns = span->start_ns;
        } else {
            state.end_ns = span_end_ns(thread->next++);
            push_state(thread, state);
        }
    }
}

/* The state that comes first among the threads', as cursor_holds gives its answer. */
static inline const struct state *find_state(struct sweep *sweep, struct interval *time)
{
    static const struct state between_operators = {.part = PART_PYTHON};
    const struct state *first = &between_operators;
    for (size_t i = 0; i < sweep->threads.count; i++) {
        struct thread *thread = &sweep->threads.at[i];
        if (thread->until_ns <= time->start_ns) {
            advance(sweep, thread, time->start_ns);
        }
        time->end_ns = quantity_min(time->end_ns, thread->until_ns);
        const struct state *state = &VECTOR_LAST(&thread->stack);
        if (state->part < first->part ||
            (state->part == first->part && (first->name | first->frame) == NAME_EMPTY)) {
            first = state;
        }
    }
    return first;
}

static size_t find_site(struct sweep *sweep, const struct state *state, enum part part,
                        size_t index)
{
    struct rank_step *step = &sweep->rank->steps.at[index];
    const uint64_t key =
        hash_mix(hash_mix(map_key(state->name, state->frame), index), map_key(state->inside, part));
    size_t row = map_get(&sweep->sites, key);
    if (row >= step->sites.count) {
        row = step->sites.count;
        map_put(&sweep->sites, key, row);
        VECTOR_PUSH(&step->sites, (struct site){part, state->name, state->inside, state->frame, 0,
                                                INTERVAL_NOTHING});
    }
    return row;
}

static bool is_site_of(const struct site *site, const struct state *state, enum part part)
{
    return site->name == state->name && site->frame == state->frame &&
           site->inside == state->inside && site->part == part;
}

static void add_to_site(struct sweep *sweep, const struct state *state, enum part part,
                        struct interval time)
{
    const size_t index = steps_index(sweep->steps, NULL, time.start_ns);
    struct rank_step *step = &sweep->rank->steps.at[index];
    /* Most stretches go to the site that their name went to last. */
    uint32_t *last =
        &sweep->names[state->name != NAME_EMPTY ? state->name : state->frame].last_site;
    if (*last >= step->sites.count || !is_site_of(&step->sites.at[*last], state, part)) {
        *last = (uint32_t)find_site(sweep, state, part, index);
    }
    struct site *site = &step->sites.at[*last];
    site->time_ns = quantity_add(site->time_ns, interval_length(time));
    site->longest = interval_length(time) > interval_length(site->longest) ? time : site->longest;
}

static enum part choose_on_host(struct sweep *sweep, enum part doing, struct interval *time)
{
    if (doing == PART_COMPUTE) {
        return PART_COMPUTE;
    }
    if (cursor_holds(&sweep->calls, time)) {
        return PART_TRANSFER;
    }
    if (part_is_named(doing)) {
        return doing;
    }
    if (cursor_holds(&sweep->open_calls, time)) {
        return PART_TRANSFER;
    }
    if (cursor_holds(&sweep->waits, time)) {
        return PART_WAIT;
    }
    return doing == PART_OPERATORS ? PART_COMPUTE : doing;
}

static enum part choose_by_busy_time(struct sweep *sweep, enum part doing, struct interval *time)
{
    if (part_is_named(doing)) {
        return doing;
    }
    if (cursor_holds(&sweep->busy, time)) {
        return PART_COMPUTE;
    }
    if (cursor_holds(&sweep->calls, time) || cursor_holds(&sweep->open_calls, time)) {
        return PART_TRANSFER;
    }
    return cursor_holds(&sweep->waits, time) ? PART_WAIT : PART_UNKNOWN;
}

static enum part choose_for_device(struct sweep *sweep, enum part doing, struct interval *time,
                                   bool has_launch)
{
    if (part_is_named(doing)) {
        return doing;
    }
    if (cursor_holds(&sweep->open_calls, time)) {
        return PART_TRANSFER;
    }
    return has_launch ? doing : PART_UNKNOWN;
}

/* Accounts for a stretch in which no device event runs. The next was launched at `launch_ns`. */
static void add_host_time(struct sweep *sweep, struct interval rest, int64_t launch_ns)
{
    const bool has_device = sweep->basis == ACCOUNT_OF_KERNELS;
    while (rest.start_ns < rest.end_ns) {
        struct interval time = rest;
        enum part part = PART_LAUNCH;
        if (has_device && cursor_holds(&sweep->calls, &time)) {
            part = PART_TRANSFER;
        } else if (cursor_holds(&sweep->unrecorded, &time)) {
            part = PART_UNKNOWN;
        } else if (time.start_ns < launch_ns) {
            time.end_ns = quantity_min(time.end_ns, launch_ns);
            const struct state *state = find_state(sweep, &time);
            part = has_device ? choose_for_device(sweep, state->part, &time, launch_ns != NO_LAUNCH)
                   : sweep->basis == ACCOUNT_OF_OPERATORS
                       ? choose_on_host(sweep, state->part, &time)
                       : choose_by_busy_time(sweep, state->part, &time);
            if (part == state->part && part != PART_WAIT) {
                add_to_site(sweep, state, part, time);
            }
        }
        account_add(&sweep->rank->account, time, part);
        rest.start_ns = time.end_ns;
    }
}

/* The same for a rank of which only busy time is known, as in the files of the largest jobs. */
static bool add_busy_time_alone(struct sweep *sweep)
{
    if (sweep->basis != ACCOUNT_OF_BUSY_TIME || sweep->threads.count + sweep->rank->calls.count +
                                                        sweep->waits.set.count +
                                                        sweep->unrecorded.set.count >
                                                    0) {
        return false;
    }
    struct interval rest = sweep->rank->extent;
    for (size_t i = 0; i < sweep->busy.set.count; i++) {
        const struct interval busy = interval_clip(sweep->busy.set.at[i], rest);
        if (interval_length(busy) > 0) {
            account_add(&sweep->rank->account, (struct interval){rest.start_ns, busy.start_ns},
                        PART_UNKNOWN);
            account_add(&sweep->rank->account, busy, PART_COMPUTE);
            rest.start_ns = busy.end_ns;
        }
    }
    account_add(&sweep->rank->account, rest, PART_UNKNOWN);
    return true;
}

static int64_t launch_of(const struct activity *kernel)
{
    return kernel->track != NO_TRACK ? kernel->host_ns : NO_LAUNCH;
}

static inline int compare_starts(const void *left, const void *right)
{
    const struct activity *a = *(const struct activity *const *)left;
    const struct activity *b = *(const struct activity *const *)right;
    return a->span->start_ns != b->span->start_ns ? COMPARE(a->span->start_ns, b->span->start_ns)
                                                  : COMPARE(launch_of(a), launch_of(b));
}

/* Accounts for the events that have begun, from `time_ns` until they have all ended or it is
 * `until_ns`, which it returns. `ends_ns` has the latest end in each class. */
static inline int64_t add_running(struct sweep *sweep, const int64_t *ends_ns, int64_t time_ns,
                                  int64_t until_ns)
{
    static const enum part part_of_class[DEVICE_CLASS_COUNT] = {
        [CLASS_COMPUTE] = PART_COMPUTE, [CLASS_COLLECTIVE] = PART_TRANSFER,
        [CLASS_P2P] = PART_TRANSFER,    [CLASS_MEMORY] = PART_COPY,
        [CLASS_MISC] = PART_COMPUTE,
    };
    for (size_t i = 0; i < DEVICE_CLASS_COUNT; i++) {
        const int64_t end_ns = quantity_min(ends_ns[i], until_ns);
        if (end_ns > time_ns) {
            account_add(&sweep->rank->account, (struct interval){time_ns, end_ns},
                        part_of_class[i]);
            time_ns = end_ns;
        }
    }
    return time_ns;
}

static void add_device_time(struct sweep *sweep)
{
    const struct activities *kernels = &sweep->catalog->kernels;
    VECTOR(const struct activity *) by_start = {0};
    VECTOR_RESERVE(&by_start, kernels->count);
    for (size_t i = 0; i < kernels->count; i++) {
        if (kernels->at[i].span->span_class < DEVICE_CLASS_COUNT) {
            by_start.at[by_start.count++] = &kernels->at[i];
        }
    }
    VECTOR_SORT_INLINE(&by_start, compare_starts);
    int64_t ends_ns[DEVICE_CLASS_COUNT];
    int64_t time_ns = by_start.count > 0 ? by_start.at[0]->span->start_ns : 0;
    for (size_t i = 0; i < DEVICE_CLASS_COUNT; i++) {
        ends_ns[i] = time_ns;
    }
    for (size_t i = 0; i < by_start.count; i++) {
        const struct span *span = by_start.at[i]->span;
        const struct interval gap = {add_running(sweep, ends_ns, time_ns, span->start_ns),
                                     span->start_ns};
        add_host_time(sweep, gap, launch_of(by_start.at[i]));
        time_ns = span->start_ns;
        ends_ns[span->span_class] = quantity_max(ends_ns[span->span_class], span_end_ns(span));
    }
    add_running(sweep, ends_ns, time_ns, INT64_MAX);
    VECTOR_FREE(&by_start);
}

/* Without operators, only a span that a rule names adds anything to the summary. */
static bool tells_of_work(struct sweep *sweep, const struct track *track)
{
    const bool by_operators = sweep->basis == ACCOUNT_OF_OPERATORS;
    for (size_t i = 0; i < track->spans.count && track->kind != TRACK_STREAM; i++) {
        const struct span *span = &track->spans.at[i];
        if (by_operators
                ? span->role == ROLE_OPERATOR
                : span->span_class == CLASS_OTHER && know_name(sweep, span)->part != PART_COMPUTE) {
            return true;
        }
    }
    return false;
}

/* The threads that launch work, or on the host do it. */
static void choose_threads(struct sweep *sweep)
{
    const struct catalog *catalog = sweep->catalog;
    bool *works = memory_alloc(catalog->detail->tracks.count, sizeof *works);
    for (size_t i = 0; i < catalog->kernels.count && sweep->basis == ACCOUNT_OF_KERNELS; i++) {
        if (catalog->kernels.at[i].track != NO_TRACK) {
            works[catalog->kernels.at[i].track] = true;
        }
    }
    for (size_t i = 0; i < catalog->detail->tracks.count; i++) {
        const struct track *track = &catalog->detail->tracks.at[i];
        works[i] |= sweep->basis != ACCOUNT_OF_KERNELS &&
                    ((sweep->basis == ACCOUNT_OF_OPERATORS && catalog->tracks[i].has_labels) ||
                     tells_of_work(sweep, track));
        if (!works[i] || track->spans.count == 0) {
            continue;
        }
        if (sweep->threads.count == MOST_THREADS) {
            problems_note(catalog->problems,
                          "only the first %d threads of a rank count in where its time goes",
                          MOST_THREADS);
            break;
        }
        struct thread thread = {track->spans.at, track->spans.at + track->spans.count,
                                .until_ns = INT64_MIN};
        VECTOR_PUSH(&thread.stack, (struct state){.end_ns = INT64_MAX, .part = PART_PYTHON});
        VECTOR_PUSH(&sweep->threads, thread);
    }
    free(works);
}

/* The busy time, optimizer included, in which no collective is known to be exposed. */
static struct intervals find_work(const struct rank *rank)
{
    struct intervals work = {0};
    VECTOR_APPEND(&work, rank->optimizer.at, rank->optimizer.count);
    for (size_t i = 0; i < rank->steps.count; i++) {
        VECTOR_APPEND(&work, rank->steps.at[i].busy.at, rank->steps.at[i].busy.count);
    }
    intervals_merge(&work);
    intervals_remove(&work, &rank->exposed);
    return work;
}

/* A call that stays open until the host asks about it holds nobody up during a work item. */
static struct sweep begin_sweep(struct rank *rank, enum account_basis basis)
{
    struct sweep sweep = {.rank = rank,
                          .basis = basis,
                          .waits = {rank->waits, 0},
                          .unrecorded = {rank->unrecorded, 0}};
    for (size_t i = 0; i < rank->calls.count; i++) {
        const struct call *call = &rank->calls.at[i];
        if (!call->on_device || basis == ACCOUNT_OF_BUSY_TIME) {
            intervals_add(call->open_ended ? &sweep.open_calls.set : &sweep.calls.set,
                          (struct interval){call->start_ns, call->end_ns});
        }
    }
    intervals_merge(&sweep.calls.set);
    intervals_merge(&sweep.open_calls.set);
    if (basis == ACCOUNT_OF_BUSY_TIME ||
        (sweep.open_calls.set.count > 0 && rank->busy_from >= BUSY_INFERRED)) {
        sweep.busy.set = find_work(rank);
        intervals_remove(&sweep.open_calls.set, &sweep.busy.set);
    }
    account_free(&rank->account);
    rank->account.basis = basis;
    return sweep;
}

static void end_sweep(struct sweep *sweep)
{
    for (size_t i = 0; i < sweep->threads.count; i++) {
        VECTOR_FREE(&sweep->threads.at[i].stack);
    }
    VECTOR_FREE(&sweep->threads);
    VECTOR_TRIM(&sweep->rank->account);
    VECTOR_FREE(&sweep->busy.set);
    VECTOR_FREE(&sweep->calls.set);
    VECTOR_FREE(&sweep->open_calls.set);
    map_free(&sweep->sites);
    free(sweep->names);
}

static void apply_operators(struct rank *rank)
{
    struct intervals compute = account_times_of(&rank->account, PART_COMPUTE);
    intervals_remove(&rank->exposed, &compute);
    for (size_t i = 0; i < rank->steps.count && rank->busy_from == BUSY_SPANS; i++) {
        intervals_keep(&rank->steps.at[i].busy, &compute);
    }
    VECTOR_FREE(&compute);
}

void accounting_find(struct catalog *catalog, struct step_map steps, bool on_device)
{
    struct rank *rank = catalog->rank;
    if (rank->busy_from == BUSY_NONE) {
        return;
    }
    struct sweep sweep =
        begin_sweep(rank, on_device && catalog->kernels.count > 0 ? ACCOUNT_OF_KERNELS
                          : !on_device && catalog->has_operators  ? ACCOUNT_OF_OPERATORS
                                                                  : ACCOUNT_OF_BUSY_TIME);
    sweep.catalog = catalog;
    sweep.steps = &steps;
    sweep.names = memory_alloc(names_count(&catalog->detail->names), sizeof *sweep.names);
    choose_threads(&sweep);
    if (sweep.basis == ACCOUNT_OF_KERNELS) {
        add_device_time(&sweep);
    } else if (!add_busy_time_alone(&sweep)) {
        add_host_time(&sweep, rank->extent, NO_LAUNCH);
    }
    if (sweep.basis == ACCOUNT_OF_OPERATORS) {
        apply_operators(rank);
    }
    end_sweep(&sweep);
}

void accounting_carry_names(struct rank *rank)
{
    for (size_t i = 0; i < rank->steps.count; i++) {
        for (size_t j = 0; j < rank->steps.at[i].sites.count; j++) {
            site_carry(&rank->steps.at[i].sites.at[j], &rank->names, &rank->detail->names);
        }
    }
}

void accounting_complete_export(struct rank *rank)
{
    if (rank->account.count > 0 || rank->busy_from == BUSY_NONE) {
        return;
    }
    struct sweep sweep = begin_sweep(rank, ACCOUNT_OF_BUSY_TIME);
    add_host_time(&sweep, rank->extent, NO_LAUNCH);
    end_sweep(&sweep);
}
