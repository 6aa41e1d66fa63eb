#include "formats/chrome/dialects.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "base/text.h"
#include "formats/chrome/merged.h"
#include "formats/devices.h"
#include "formats/export/summary_reader.h"

#include <string.h>
#include <strings.h>

/* Kineto gives a device its number as a process id. One this high was given by something else. */
#define DEVICE_ID_LIMIT 256

typedef bool owner_finder(const struct chrome_trace *, size_t track, struct track_owner *);

struct dialect {
    bool (*applies)(const struct chrome_trace *trace);
    /* Fills in an owner that knows nothing. False if the track names none, and joins another. */
    owner_finder *find_owner;
    /* These may be NULL. The first corrects roles and the like, before the tracks are parted; the
     * second completes the ranks. */
    void (*adjust)(struct chrome_trace *trace);
    void (*complete)(const struct chrome_trace *trace, struct rank **ranks, size_t count);
};

static struct track *track_at(const struct chrome_trace *trace, size_t track)
{
    return tracks_at(&trace->builder, track);
}

static const struct chrome_process *process_of(const struct chrome_trace *trace, size_t track)
{
    return &trace->processes.at[chrome_process_of(trace, track)];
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
    return chrome_text(trace, trace->builder.processes.at[chrome_process_of(trace, track)].name);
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
    /* A trace that went through a data frame has 3.0 for 3. */
    if (rest == NULL || (*rest != '\0' && strcmp(rest, ".0") != 0)) {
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

/* Whether `find` gives an owner to some track with spans or, with `all`, to every one. */
static bool owns_spans(const struct chrome_trace *trace, owner_finder *find, bool all)
{
    bool some = false;
    for (size_t i = 0; i < trace->signs.count; i++) {
        struct track_owner owner = {0};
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

/* For the files that are one rank, unless adjusting them gave their tracks owners. */
static bool given_owner(const struct chrome_trace *trace, size_t track, struct track_owner *owner)
{
    *owner = trace->builder.origins.at[track].owner;
    return trace->builder.origins.at[track].is_owned;
}

/* A trace that rankline wrote: a process is a rank, and says who it is itself. */

static bool exported_owner(const struct chrome_trace *trace, size_t track,
                           struct track_owner *owner)
{
    owner->process = chrome_process_of(trace, track);
    return process_of(trace, track)->exported != NULL;
}

static bool is_exported(const struct chrome_trace *trace)
{
    for (size_t i = 0; i < trace->processes.count; i++) {
        if (trace->processes.at[i].exported != NULL) {
            return true;
        }
    }
    return false;
}

static void read_exported(const struct chrome_trace *trace, struct rank **ranks, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const int32_t process = trace->builder.owners.at[i].process;
        if (process != UNKNOWN) {
            const char *json = trace->processes.at[process].exported;
            summary_read_rank((struct json){json, strlen(json)}, ranks[i],
                              &trace->builder.recording->problems);
        }
        /* At once, since thousands of ranks may each list all the others. */
        if (trace->member_lists != NULL) {
            member_lists_share(trace->member_lists, ranks[i]);
        }
    }
}

/* ByteDance: the process is "DP rank [0]" and the thread "PP rank 1, TP rank 0, compute". */

static bool bytedance_owner(const struct chrome_trace *trace, size_t track,
                            struct track_owner *owner)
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

/* A stage counts even if its thread is only named. */
static void count_stages(struct chrome_trace *trace)
{
    for (size_t i = 0; i < trace->signs.count; i++) {
        int32_t stage = 0;
        if (take_number(thread_name(trace, i), "PP rank ", &stage) != NULL &&
            stage >= trace->pp_size) {
            trace->pp_size = stage + 1;
        }
    }
}

/* veScale: the process is "dp rank[0]" and threads begin "rank[3]". */

static bool vescale_owner(const struct chrome_trace *trace, size_t track, struct track_owner *owner)
{
    take_number(process_name(trace, track), "dp rank[", &owner->place.dp_rank);
    return take_number(thread_name(trace, track), "rank[", &owner->place.rank) != NULL;
}

static bool is_vescale(const struct chrome_trace *trace)
{
    return owns_spans(trace, vescale_owner, false);
}

/* Paddle: the thread is one past the stage or, in a static graph, "GPU0". */

static bool paddle_owner(const struct chrome_trace *trace, size_t track, struct track_owner *owner)
{
    int32_t number = 0;
    if ((trace->signs.at[track] & SIGN_PADDLE) == 0) {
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

static bool pippy_owner(const struct chrome_trace *trace, size_t track, struct track_owner *owner)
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

/* Monarch: a process is a worker, whose number ends its name or else is its id. "Device 1 [4-7]"
 * stands for several that do the same. */

static bool is_controller(const struct chrome_trace *trace, size_t process)
{
    return strcmp(chrome_text(trace, trace->builder.processes.at[process].name), "Controller") == 0;
}

static bool monarch_owner(const struct chrome_trace *trace, size_t track, struct track_owner *owner)
{
    owner->process = chrome_process_of(trace, track);
    const char *members = strchr(process_name(trace, track), '[');
    if (take_number(members, "[", &owner->place.rank) != NULL) {
        struct buffer label = {0};
        buffer_format(&label, "ranks %.*s", (int)strcspn(members + 1, "]"), members + 1);
        owner->label = names_intern_text(&trace->builder.detail->names, label.bytes);
        buffer_free(&label);
    } else if (!is_number(strrchr(process_name(trace, track), ' '), " ", &owner->place.rank) &&
               *process_name(trace, track) == '\0') {
        is_number(chrome_text(trace, track_at(trace, track)->process), "", &owner->place.rank);
    }
    return process_of(trace, track)->has_spans && !is_controller(trace, (size_t)owner->process);
}

static bool is_monarch(const struct chrome_trace *trace)
{
    return count_processes_with(trace, SIGN_MONARCH) > 0;
}

/* Makes a call of a span whose name begins with one, before the user's tags. */
static void find_monarch_call(struct detail *detail, struct span *span)
{
    static const char *const calls[] = {"SendTensor",     "RecvTensor", "all_gather",
                                        "reduce_scatter", "all_reduce", "all_to_all"};
    const char *name = names_text(&detail->names, span->name);
    const size_t length = strcspn(name, " ");
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        if (strlen(calls[i]) == length && text_starts_with(name, calls[i])) {
            struct facts facts = *detail_facts(detail, span);
            facts.operation = names_intern_text(&detail->names, calls[i]);
            detail_set_facts(detail, span, detail_add_facts(detail, &facts));
            span->role = ROLE_COMMUNICATION;
        }
    }
}

static void adjust_monarch(struct chrome_trace *trace)
{
    for (size_t i = 0; i < trace->signs.count; i++) {
        const struct spans *spans = &track_at(trace, i)->spans;
        for (size_t j = 0; j < spans->count; j++) {
            find_monarch_call(trace->builder.detail, &spans->at[j]);
        }
    }
    /* Tags in a plain name could come from anywhere, so it takes a second sign. */
    bool is_simulator = count_processes_with(trace, SIGN_TAG_ARRAY) > 0;
    for (size_t i = 0; i < trace->processes.count; i++) {
        is_simulator |= is_controller(trace, i);
    }
    trace->builder.recording->simulated |= is_simulator;
}

static int64_t first_forward_ns(const struct detail *detail)
{
    int64_t first_ns = INT64_MAX;
    for (size_t i = 0; i < detail->tracks.count; i++) {
        const struct spans *spans = &detail->tracks.at[i].spans;
        for (size_t j = 0; j < spans->count && spans->at[j].start_ns < first_ns; j++) {
            if (spans->at[j].role != ROLE_COMMUNICATION &&
                detail_facts(detail, &spans->at[j])->work.kind == WORK_FORWARD) {
                first_ns = spans->at[j].start_ns;
            }
        }
    }
    return first_ns;
}

/* Groups leave gaps among the ranks, which would pass for missing stages. Times are simulated, so
 * the groups of one stage begin their forwards together. */
static void place_groups(const struct chrome_trace *trace, struct rank **ranks, size_t count)
{
    VECTOR(int64_t) starts_ns = {0};
    bool grouped = false;
    for (size_t i = 0; i < count; i++) {
        grouped |= trace->builder.owners.at[i].label != NAME_EMPTY;
        VECTOR_PUSH(&starts_ns, first_forward_ns(ranks[i]->detail));
    }
    VECTOR_SORT(&starts_ns, vector_compare_int64);
    struct map stages = {0};
    for (size_t i = 0; i < count && grouped && starts_ns.at[i] != INT64_MAX; i++) {
        map_number(&stages, (uint64_t)starts_ns.at[i]);
    }
    for (size_t i = 0; i < count && stages.count > 1; i++) {
        const size_t stage = map_get(&stages, (uint64_t)first_forward_ns(ranks[i]->detail));
        ranks[i]->place.pp_rank = stage != MAP_ABSENT ? (int32_t)stage : UNKNOWN;
        ranks[i]->pp_size = (int32_t)stages.count;
    }
    if (grouped) {
        problems_note(
            &trace->builder.recording->problems,
            "Monarch grouped devices that do the same work: a row stands for several ranks and has "
            "the first one's number, and stages come from the order of work");
    }
    map_free(&stages);
    VECTOR_FREE(&starts_ns);
}

/* Horovod: the file is one rank, with a process for each tensor. All must negotiate a call before
 * it runs, and what lies inside either only details it. */

static bool is_horovod(const struct chrome_trace *trace)
{
    for (size_t i = 0; i < trace->signs.count; i++) {
        const struct spans *spans = &track_at(trace, i)->spans;
        for (size_t j = 0; j < spans->count && track_at(trace, i)->thread == NAME_EMPTY; j++) {
            if (text_starts_with(chrome_text(trace, spans->at[j].name), "NEGOTIATE_")) {
                return true;
            }
        }
    }
    return false;
}

static void adjust_horovod(struct chrome_trace *trace)
{
    for (size_t i = 0; i < trace->signs.count; i++) {
        struct track *track = track_at(trace, i);
        track_sort(track);
        track->name =
            track->kind == TRACK_THREAD ? tracks_name(&trace->builder, "calls") : track->name;
        int64_t end_ns = INT64_MIN;
        for (size_t j = 0; j < track->spans.count; j++) {
            struct span *span = &track->spans.at[j];
            span->role = span->start_ns < end_ns ? ROLE_DEVICE_NOTE : ROLE_COMMUNICATION;
            end_ns = quantity_max(end_ns, span_end_ns(span));
            struct facts facts = FACTS_UNKNOWN;
            if (text_starts_with(chrome_text(trace, span->name), "NEGOTIATE_")) {
                facts.operation = tracks_name(&trace->builder, operation_name(OPERATION_WAIT));
                detail_set_facts(trace->builder.detail, span,
                                 detail_add_facts(trace->builder.detail, &facts));
            }
        }
    }
    problems_note(&trace->builder.recording->problems,
                  "Horovod's timeline holds no compute, only its calls and the wait for other "
                  "ranks before each");
}

/* Ray: the process is a node, and the thread "worker:<id>" or "driver:<id>". */

static bool ray_owner(const struct chrome_trace *trace, size_t track, struct track_owner *owner)
{
    owner->process = chrome_process_of(trace, track);
    owner->is_process = true;
    owner->label = track_at(trace, track)->thread;
    return text_starts_with(thread_id(trace, track), "worker:") ||
           text_starts_with(thread_id(trace, track), "driver:");
}

static bool is_ray(const struct chrome_trace *trace)
{
    return owns_spans(trace, ray_owner, false);
}

/* A thread for each stage, which its spans' arguments give, or else its name. */

static bool stage_owner(const struct chrome_trace *trace, size_t track, struct track_owner *owner)
{
    const struct spans *spans = &track_at(trace, track)->spans;
    int32_t *stage = &owner->place.pp_rank;
    *stage = UNKNOWN;
    owner->process = chrome_process_of(trace, track);
    for (size_t i = 0; i < spans->count; i++) {
        const int32_t own = detail_facts(trace->builder.detail, &spans->at[i])->work.stage;
        if (known_to_differ(own, *stage)) {
            return false;
        }
        *stage = own != UNKNOWN ? own : *stage;
    }
    const char *name =
        *thread_name(trace, track) != '\0' ? thread_name(trace, track) : thread_id(trace, track);
    return *stage != UNKNOWN ||
           (strncasecmp(name, "stage", strlen("stage")) == 0 &&
            is_number(name + strlen("stage") + strspn(name + strlen("stage"), " _-"), "", stage));
}

/* Threads that hold only some of a pipeline's stages are the chunks of one rank. */
static bool has_stage_threads(const struct chrome_trace *trace)
{
    struct map held = {0};
    bool whole = count_processes_with(trace, SIGN_KINETO) == 0;
    bool several = false;
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < trace->signs.count && whole; i++) {
            struct track_owner owner;
            if (track_at(trace, i)->spans.count == 0 || !stage_owner(trace, i, &owner)) {
                continue;
            }
            const uint64_t key = map_key((uint32_t)owner.process, (uint32_t)owner.place.pp_rank);
            if (pass == 0) {
                map_put(&held, key, i);
            } else if (owner.place.pp_rank > 0) {
                whole = map_get(&held, key - 1) != MAP_ABSENT;
                several = true;
            }
        }
    }
    map_free(&held);
    return whole && several;
}

/* AReaL's tracer, and any other that gives each process's rank in its events' arguments. */

static bool ranked_owner(const struct chrome_trace *trace, size_t track, struct track_owner *owner)
{
    const struct chrome_process *process = process_of(trace, track);
    owner->place.rank = process->rank;
    return process->rank != UNKNOWN && !process->ranks_differ;
}

/* Each role, as in "[actor] Rank 0, Process", counts its ranks from 0, so it labels them. */
static bool areal_owner(const struct chrome_trace *trace, size_t track, struct track_owner *owner)
{
    const char *name = process_name(trace, track);
    if (*name == '[' && strchr(name, ']') != NULL) {
        struct buffer label = {0};
        buffer_format(&label, "%.*s %d", (int)strcspn(name + 1, "]"), name + 1,
                      process_of(trace, track)->rank);
        owner->label = names_intern_text(&trace->builder.detail->names, label.bytes);
        buffer_free(&label);
    }
    return ranked_owner(trace, track, owner);
}

static void mark_own_zeros(const struct chrome_trace *trace, struct rank **ranks, size_t count)
{
    for (size_t i = 0; i < count && !trace->builder.from_epoch; i++) {
        ranks[i]->time_base = TIME_OWN;
    }
}

static bool is_areal(const struct chrome_trace *trace)
{
    for (size_t i = 0; i < trace->processes.count; i++) {
        const struct chrome_process *process = &trace->processes.at[i];
        bool named =
            text_ends_with(chrome_text(trace, trace->builder.processes.at[i].name), ", Process");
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
    /* These only order the streams, or are HCCL's tasks, which its collectives restate. */
    static const char *const others[] = {
        "EVENT_", "NOTIFY_",     "PROFILING_",  "Notify",        "SDMA",
        "RDMA",   "Write Value", "WRITE_VALUE", "Reduce_Inline", "Reduce Inline"};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        if (text_starts_with(span, others[i])) {
            return ROLE_DEVICE_NOTE;
        }
    }
    return ROLE_KERNEL;
}

static void adjust_kineto(struct chrome_trace *trace)
{
    for (size_t i = 0; i < trace->signs.count; i++) {
        const char *process = process_name(trace, i);
        if (ascend_role(process, "") == ROLE_PLAIN) {
            continue;
        }
        trace->signs.at[i] |= SIGN_DEVICE;
        struct spans *spans = &track_at(trace, i)->spans;
        for (size_t j = 0; j < spans->count; j++) {
            const char *name = chrome_text(trace, spans->at[j].name);
            /* The collective as a whole is work; the tasks listed under it only restate it. */
            bool is_collective = text_starts_with(name, "hcom_") && *process != 'A';
            const enum span_role role = is_collective ? ROLE_KERNEL : ascend_role(process, name);
            spans->at[j].role = role;
        }
    }
    if (count_processes_with(trace, SIGN_OPERATOR) > 1) {
        problems_note(
            &trace->builder.recording->problems,
            chrome_find_hosts(trace)
                ? "a Kineto file has operators in several processes, so each process is taken as a "
                  "rank"
                : "a Kineto file merges several processes whose GPU streams cannot be told apart, "
                  "so it is taken as one rank; open the ranks' own files");
    }
}

static void part_devices(const struct chrome_trace *trace, struct rank **ranks, size_t count)
{
    bool numbered = count == 1 && count_processes_with(trace, SIGN_OPERATOR) <= 1;
    for (size_t i = 0; numbered && i < ranks[0]->detail->tracks.count; i++) {
        const struct track *track = &ranks[0]->detail->tracks.at[i];
        int32_t id = 0;
        numbered = track->kind != TRACK_STREAM ||
                   (is_number(names_text(&ranks[0]->detail->names, track->process), "", &id) &&
                    id < DEVICE_ID_LIMIT);
    }
    if (numbered) {
        devices_part(trace->builder.recording, "GPU");
    }
}

/* Any other trace: a row for each process. */

static bool process_owner(const struct chrome_trace *trace, size_t track, struct track_owner *owner)
{
    owner->process = chrome_process_of(trace, track);
    owner->is_process = true;
    return process_of(trace, track)->has_spans;
}

static const struct dialect dialects[] = {
    {is_exported, exported_owner, NULL, read_exported},
    {is_bytedance, bytedance_owner, count_stages, NULL},
    {is_vescale, vescale_owner, NULL, NULL},
    {is_paddle, paddle_owner, NULL, NULL},
    {is_pippy, pippy_owner, NULL, NULL},
    {is_areal, areal_owner, NULL, mark_own_zeros},
    {is_monarch, monarch_owner, adjust_monarch, place_groups},
    {is_horovod, given_owner, adjust_horovod, NULL},
    {is_ranked, ranked_owner, NULL, NULL},
    {is_kineto, given_owner, adjust_kineto, part_devices},
    {is_ray, ray_owner, NULL, NULL},
    {has_stage_threads, stage_owner, NULL, NULL},
    {NULL, process_owner, NULL, NULL},
};

bool chrome_part_ranks(struct chrome_trace *trace, struct error *error)
{
    struct track_builder *builder = &trace->builder;
    for (size_t i = 0; i < trace->signs.count; i++) {
        struct chrome_process *process = &trace->processes.at[chrome_process_of(trace, i)];
        process->signs |= trace->signs.at[i];
        process->has_spans |= track_holds_work(track_at(trace, i));
    }
    const struct dialect *dialect = dialects;
    while (dialect->applies != NULL && !dialect->applies(trace)) {
        dialect++;
    }
    if (dialect->adjust != NULL) {
        dialect->adjust(trace);
    }
    for (size_t i = 0; i < trace->signs.count; i++) {
        struct track *track = track_at(trace, i);
        if (track->kind == TRACK_THREAD && (trace->signs.at[i] & SIGN_DEVICE) != 0) {
            track->kind = TRACK_STREAM;
        }
        /* Kineto names a device's process after the host's, and only the label tells which it is.
         */
        if ((process_of(trace, i)->signs & SIGN_DEVICE) == 0) {
            builder->processes.at[chrome_process_of(trace, i)].label = NAME_EMPTY;
        }
        struct track_owner owner = TRACK_OWNER_UNKNOWN;
        if (!track_is_empty(track) && dialect->find_owner(trace, i, &owner)) {
            tracks_set_owner(builder, i, owner);
        }
    }
    if (!tracks_part(builder, error)) {
        return false;
    }
    const struct ranks *ranks = &builder->recording->ranks;
    for (size_t i = 0; i < ranks->count && trace->pp_size > 0; i++) {
        ranks->at[i]->pp_size = trace->pp_size;
    }
    if (ranks->count == 1) {
        chrome_trace_describe(trace, ranks->at[0]);
    }
    if (dialect->complete != NULL) {
        dialect->complete(trace, ranks->at, ranks->count);
    }
    return true;
}
