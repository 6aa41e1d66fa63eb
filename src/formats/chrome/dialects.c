#include "formats/chrome/dialects.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "base/text.h"
#include "formats/chrome/merged.h"

#include <string.h>

static const struct track *track_at(const struct chrome_trace *trace, size_t track)
{
    return &trace->detail->tracks.at[track];
}

static const char *thread_name(const struct chrome_trace *trace, size_t track)
{
    return chrome_text(trace, track_at(trace, track)->name);
}

static const char *thread_id(const struct chrome_trace *trace, size_t track)
{
    return chrome_text(trace, track_at(trace, track)->thread);
}

static const char *process_name(const struct chrome_trace *trace, size_t track)
{
    return chrome_text(trace, chrome_process_of(trace, track)->name);
}

/* Reads `prefix` and then a number. Returns what follows, or NULL, which may be passed on. */
static const char *take_number(const char *text, const char *prefix, int32_t *number)
{
    if (text == NULL || !text_starts_with(text, prefix)) {
        return NULL;
    }
    text += strlen(prefix);
    size_t length = strspn(text, "0123456789");
    int64_t value = 0;
    if (!quantity_parse_integer(text, length, &value) || value >= INT32_MAX) {
        return NULL;
    }
    *number = (int32_t)value;
    return text + length;
}

static bool is_number(const char *text, const char *prefix, int32_t *number)
{
    int32_t found = 0;
    const char *rest = take_number(text, prefix, &found);
    if (rest == NULL || *rest != '\0') {
        return false;
    }
    *number = found;
    return true;
}

static size_t count_processes_with(const struct chrome_trace *trace, unsigned signs)
{
    size_t count = 0;
    for (size_t i = 0; i < trace->processes.count; i++) {
        count += (trace->processes.at[i].signs & signs) != 0;
    }
    return count;
}

typedef bool owner_finder(const struct chrome_trace *, size_t, struct chrome_owner *);

/* Whether `find` gives an owner to some track with spans or, with `all`, to every one. */
static bool owns_spans(const struct chrome_trace *trace, owner_finder *find, bool all)
{
    bool some = false;
    for (size_t i = 0; i < trace->threads.count; i++) {
        struct chrome_owner owner = {0};
        if (track_at(trace, i)->spans.count > 0) {
            bool found = find(trace, i, &owner);
            if (found != all) {
                return found;
            }
            some = found;
        }
    }
    return some;
}

/* A trace that rankline wrote: a process is a rank, and says who it is itself. */

static bool exported_owner(const struct chrome_trace *trace, size_t track,
                           struct chrome_owner *owner)
{
    owner->process = chrome_process_of(trace, track);
    return owner->process->is_exported;
}

static bool is_exported(const struct chrome_trace *trace)
{
    for (size_t i = 0; i < trace->processes.count; i++) {
        if (trace->processes.at[i].is_exported) {
            return true;
        }
    }
    return false;
}

/* ByteDance: the process is "DP rank [0]" and the thread "PP rank 1, TP rank 0, compute". */

static bool bytedance_owner(const struct chrome_trace *trace, size_t track,
                            struct chrome_owner *owner)
{
    struct place *place = &owner->place;
    const char *rest = take_number(thread_name(trace, track), "PP rank ", &place->pp_rank);
    if (take_number(process_name(trace, track), "DP rank [", &place->dp_rank) == NULL &&
        !is_number(chrome_text(trace, track_at(trace, track)->process), "", &place->dp_rank)) {
        owner->process = chrome_process_of(trace, track);
    }
    take_number(rest, ", TP rank ", &place->tp_rank);
    return rest != NULL;
}

static bool is_bytedance(const struct chrome_trace *trace)
{
    return owns_spans(trace, bytedance_owner, false);
}

static void count_stages(struct chrome_trace *trace)
{
    for (size_t i = 0; i < trace->threads.count; i++) {
        int32_t stage = 0;
        if (take_number(thread_name(trace, i), "PP rank ", &stage) != NULL &&
            stage >= trace->header->pp_size) {
            trace->header->pp_size = stage + 1;
        }
    }
}

/* veScale: the process is "dp rank[0]" and threads begin "rank[3]". */

static bool vescale_owner(const struct chrome_trace *trace, size_t track,
                          struct chrome_owner *owner)
{
    take_number(process_name(trace, track), "dp rank[", &owner->place.dp_rank);
    return take_number(thread_name(trace, track), "rank[", &owner->place.rank) != NULL;
}

static bool is_vescale(const struct chrome_trace *trace)
{
    return owns_spans(trace, vescale_owner, false);
}

/* Paddle: the thread is one past the stage or, in a static graph, "GPU0". */

static bool paddle_owner(const struct chrome_trace *trace, size_t track, struct chrome_owner *owner)
{
    int32_t number = 0;
    if ((trace->threads.at[track].signs & SIGN_PADDLE) == 0) {
        const struct track *found = track_at(trace, track);
        const char *name = chrome_text(trace, found->spans.count > 0 ? found->spans.at[0].name : 0);
        owner->process = chrome_process_of(trace, track);
        return is_number(strrchr(name, '_'), "_", &number) &&
               is_number(thread_id(trace, track), "GPU", &owner->place.rank);
    }
    if (!is_number(thread_id(trace, track), "", &number) || number == 0) {
        return false;
    }
    owner->place.pp_rank = number - 1;
    return true;
}

static bool is_paddle(const struct chrome_trace *trace)
{
    return owns_spans(trace, paddle_owner, true);
}

/* PiPPy's visualiser: spans are "F_1,3" and the thread is the stage. */

static bool pippy_owner(const struct chrome_trace *trace, size_t track, struct chrome_owner *owner)
{
    const struct spans *spans = &track_at(trace, track)->spans;
    for (size_t i = 0; i < spans->count; i++) {
        const char *name = chrome_text(trace, spans->at[i].name);
        int32_t number = 0;
        if (*name != '\0' && take_number(take_number(name + 1, "_", &number), ",", &number)) {
            return is_number(thread_id(trace, track), "", &owner->place.pp_rank);
        }
    }
    return false;
}

static bool is_pippy(const struct chrome_trace *trace)
{
    return count_processes_with(trace, SIGN_KINETO) == 0 && owns_spans(trace, pippy_owner, true);
}

/* Monarch: a process is a worker, whose number ends its name or else is its id. */

static bool is_controller(const struct chrome_trace *trace, const struct chrome_process *process)
{
    return strcmp(chrome_text(trace, process->name), "Controller") == 0;
}

static bool monarch_owner(const struct chrome_trace *trace, size_t track,
                          struct chrome_owner *owner)
{
    owner->process = chrome_process_of(trace, track);
    if (!is_number(strrchr(process_name(trace, track), ' '), " ", &owner->place.rank) &&
        owner->process->name == NAME_EMPTY) {
        is_number(chrome_text(trace, owner->process->id), "", &owner->place.rank);
    }
    return owner->process->has_spans && !is_controller(trace, owner->process);
}

static bool is_monarch(const struct chrome_trace *trace)
{
    return count_processes_with(trace, SIGN_MONARCH) > 0;
}

/* Tags in a plain name could come from anywhere, so it takes a second sign. */
static void mark_simulated(struct chrome_trace *trace)
{
    bool is_simulator = count_processes_with(trace, SIGN_TAG_ARRAY) > 0;
    for (size_t i = 0; i < trace->processes.count; i++) {
        is_simulator |= is_controller(trace, &trace->processes.at[i]);
    }
    trace->recording->simulated |= is_simulator;
}

/* AReaL's tracer, and any other that gives each process's rank in its events' arguments. */

static bool ranked_owner(const struct chrome_trace *trace, size_t track, struct chrome_owner *owner)
{
    const struct chrome_process *process = chrome_process_of(trace, track);
    owner->place.rank = process->rank;
    return process->rank != UNKNOWN && !process->ranks_differ;
}

static bool areal_owner(const struct chrome_trace *trace, size_t track, struct chrome_owner *owner)
{
    owner->has_own_zero = !trace->from_epoch;
    return ranked_owner(trace, track, owner);
}

static bool is_areal(const struct chrome_trace *trace)
{
    for (size_t i = 0; i < trace->processes.count; i++) {
        const struct chrome_process *process = &trace->processes.at[i];
        bool named = text_ends_with(chrome_text(trace, process->name), ", Process");
        if (process->rank != UNKNOWN && !process->ranks_differ &&
            (named || (process->signs & SIGN_AREAL) != 0)) {
            return !trace->has_kineto_header;
        }
    }
    return false;
}

static bool is_ranked(const struct chrome_trace *trace)
{
    return !trace->has_kineto_header && owns_spans(trace, ranked_owner, true);
}

/* Kineto, and Ascend's profiler after it: the file is one rank, with a process for each device,
 * unless it was merged from several. */

static bool kineto_owner(const struct chrome_trace *trace, size_t track, struct chrome_owner *owner)
{
    if (!trace->is_merged) {
        return true;
    }
    owner->process = trace->threads.at[track].host;
    if (owner->process == NULL) {
        return false;
    }
    owner->place.rank = owner->process->rank;
    owner->is_process = owner->place.rank == UNKNOWN;
    return true;
}

static bool is_kineto(const struct chrome_trace *trace)
{
    return trace->has_kineto_header || count_processes_with(trace, SIGN_KINETO) > 0 ||
           count_processes_with(trace, SIGN_DEVICE) == 1;
}

/* Ascend's spans have no category; the process says what they are. */
static enum span_role ascend_role(const char *process, const char *span)
{
    if (strcmp(process, "Ascend Hardware") != 0) {
        bool restates = strcmp(process, "Overlap Analysis") == 0 || strcmp(process, "HCCL") == 0 ||
                        strcmp(process, "Communication") == 0;
        return restates ? ROLE_DEVICE_NOTE : ROLE_PLAIN;
    }
    if (text_starts_with(span, "MEMCPY") || text_starts_with(span, "MEMSET")) {
        return ROLE_DEVICE_MEMORY;
    }
    bool only_orders = text_starts_with(span, "EVENT_") || text_starts_with(span, "NOTIFY_") ||
                       text_starts_with(span, "PROFILING_");
    return only_orders ? ROLE_DEVICE_NOTE : ROLE_KERNEL;
}

static void adjust_kineto(struct chrome_trace *trace)
{
    for (size_t i = 0; i < trace->threads.count; i++) {
        const char *process = process_name(trace, i);
        if (ascend_role(process, "") == ROLE_PLAIN) {
            continue;
        }
        trace->threads.at[i].signs |= SIGN_DEVICE;
        struct spans *spans = &trace->detail->tracks.at[i].spans;
        for (size_t j = 0; j < spans->count; j++) {
            const char *name = chrome_text(trace, spans->at[j].name);
            /* The collective as a whole is work; the tasks listed under it only restate it. */
            bool is_collective = text_starts_with(name, "hcom_") && *process != 'A';
            spans->at[j].role = (uint8_t)(is_collective ? ROLE_KERNEL : ascend_role(process, name));
        }
    }
    if (count_processes_with(trace, SIGN_OPERATOR) > 1) {
        trace->is_merged = chrome_find_hosts(trace);
        problems_note(
            &trace->recording->problems,
            trace->is_merged
                ? "a Kineto file with operators in several processes is taken as a rank for each"
                : "a Kineto file merges several processes whose GPU streams cannot be told apart, "
                  "so it is taken as one rank; open the ranks' own files");
    }
}

/* Any other trace: a row for each process. */

static bool process_owner(const struct chrome_trace *trace, size_t track,
                          struct chrome_owner *owner)
{
    owner->process = chrome_process_of(trace, track);
    owner->is_process = true;
    return owner->process->has_spans;
}

static const struct chrome_dialect dialects[] = {
    {is_exported, exported_owner, NULL},
    {is_bytedance, bytedance_owner, count_stages},
    {is_vescale, vescale_owner, NULL},
    {is_paddle, paddle_owner, NULL},
    {is_pippy, pippy_owner, NULL},
    {is_areal, areal_owner, NULL},
    {is_monarch, monarch_owner, mark_simulated},
    {is_ranked, ranked_owner, NULL},
    {is_kineto, kineto_owner, adjust_kineto},
};

const struct chrome_dialect *chrome_dialect_of(const struct chrome_trace *trace)
{
    static const struct chrome_dialect plain = {NULL, process_owner, NULL};
    for (size_t i = 0; i < COUNT_OF(dialects); i++) {
        if (dialects[i].applies(trace)) {
            return &dialects[i];
        }
    }
    return &plain;
}
