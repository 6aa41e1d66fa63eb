/* Parts the tracks of a file into ranks, and names and orders both. */
#include "base/memory.h"
#include "base/text.h"
#include "formats/chrome/dialects.h"
#include "formats/export/exported.h"

#include <string.h>

/* A track on its way to a rank. */
struct member {
    const struct chrome_trace *trace;
    struct chrome_owner owner;
    bool is_owned; /* it named the owner itself */
    size_t track;
};

struct members {
    VECTOR_FIELDS(struct member);
};

static struct track *track_of(const struct member *member)
{
    return &member->trace->detail->tracks.at[member->track];
}

static int compare_processes(const struct chrome_trace *trace, const struct chrome_process *a,
                             const struct chrome_process *b)
{
    if (a == b || a == NULL || b == NULL) {
        return COMPARE(a != NULL, b != NULL);
    }
    if (a->order != b->order) {
        return COMPARE(a->order, b->order);
    }
    int by_id = text_compare_natural(chrome_text(trace, a->id), chrome_text(trace, b->id));
    return by_id != 0 ? by_id : COMPARE(a, b);
}

static int compare_owners(const struct member *a, const struct member *b)
{
    const struct place *x = &a->owner.place;
    const struct place *y = &b->owner.place;
    const int orders[] = {COMPARE(x->rank, y->rank), COMPARE(x->pp_rank, y->pp_rank),
                          COMPARE(x->dp_rank, y->dp_rank), COMPARE(x->tp_rank, y->tp_rank)};
    for (size_t i = 0; i < COUNT_OF(orders); i++) {
        if (orders[i] != 0) {
            return orders[i];
        }
    }
    return compare_processes(a->trace, a->owner.process, b->owner.process);
}

static int compare_members(const void *left, const void *right)
{
    const struct member *a = left;
    const struct member *b = right;
    const struct chrome_trace *trace = a->trace;
    int order = compare_owners(a, b);
    order = order != 0 ? order : COMPARE(track_of(a)->kind, track_of(b)->kind);
    if (order == 0) {
        order = compare_processes(trace, chrome_process_of(trace, a->track),
                                  chrome_process_of(trace, b->track));
    }
    return order != 0 ? order
                      : text_compare_natural(chrome_text(trace, track_of(a)->thread),
                                             chrome_text(trace, track_of(b)->thread));
}

static bool holds_work(const struct track *track)
{
    return track->spans.count > 1 ||
           (track->spans.count == 1 && track->spans.at[0].role != ROLE_RECORDING);
}

static void sum_up_processes(struct chrome_trace *trace)
{
    for (size_t i = 0; i < trace->threads.count; i++) {
        struct chrome_process *process = &trace->processes.at[trace->threads.at[i].process];
        process->signs |= trace->threads.at[i].signs;
        process->has_spans |= holds_work(&trace->detail->tracks.at[i]);
    }
}

/* A track that names no owner joins the first rank of its process, or else of the file. */
static void adopt_strays(const struct chrome_trace *trace, struct members *members)
{
    const struct member **firsts = memory_alloc(trace->processes.count, sizeof *firsts);
    const struct member *first_of_all = NULL;
    for (size_t i = 0; i < members->count; i++) {
        const struct member *member = &members->at[i];
        const struct member **first = &firsts[trace->threads.at[member->track].process];
        if (member->is_owned && (*first == NULL || compare_owners(member, *first) < 0)) {
            *first = member;
        }
        if (member->is_owned &&
            (first_of_all == NULL || compare_owners(member, first_of_all) < 0)) {
            first_of_all = member;
        }
    }
    const struct chrome_owner nobody = {.place = PLACE_UNKNOWN};
    for (size_t i = 0; i < members->count; i++) {
        struct member *member = &members->at[i];
        const struct member *first = firsts[trace->threads.at[member->track].process];
        first = first != NULL ? first : first_of_all;
        if (!member->is_owned) {
            member->owner = first != NULL ? first->owner : nobody;
        }
    }
    free(firsts);
}

static struct members list_members(struct chrome_trace *trace)
{
    sum_up_processes(trace);
    const struct chrome_dialect *dialect = chrome_dialect_of(trace);
    if (dialect->adjust != NULL) {
        dialect->adjust(trace);
    }
    struct members members = {0};
    for (size_t i = 0; i < trace->threads.count; i++) {
        struct track *track = &trace->detail->tracks.at[i];
        if (track->spans.count + track->marks.count + track->samples.count == 0) {
            continue;
        }
        if (track->kind == TRACK_THREAD && (trace->threads.at[i].signs & SIGN_DEVICE) != 0) {
            track->kind = TRACK_STREAM;
        }
        struct member member = {.trace = trace, .owner.place = PLACE_UNKNOWN, .track = i};
        member.is_owned = dialect->find_owner(trace, i, &member.owner);
        VECTOR_PUSH(&members, member);
    }
    adopt_strays(trace, &members);
    VECTOR_SORT(&members, compare_members);
    return members;
}

static bool is_numeric(const char *id)
{
    return *id != '\0' && id[strspn(id, "-0123456789")] == '\0';
}

/* Adds a given name without its trailing spaces, or else one made from an id. */
static void add_name(struct buffer *out, const char *given, const char *noun, const char *id)
{
    size_t length = strlen(given);
    while (length > 0 && given[length - 1] == ' ') {
        length--;
    }
    if (length > 0) {
        buffer_add(out, given, length);
    } else if (is_numeric(id)) {
        buffer_format(out, "%s %s", noun, id);
    } else {
        buffer_add_text(out, *id != '\0' ? id : noun);
    }
}

static void add_process_name(const struct chrome_trace *trace, const struct chrome_process *process,
                             struct buffer *out)
{
    /* Kineto names a device's process after the host's, and only the label tells which it is. */
    bool by_label = (process->signs & SIGN_DEVICE) != 0 && process->label != NAME_EMPTY;
    add_name(out, chrome_text(trace, by_label ? process->label : process->name), "process",
             chrome_text(trace, process->id));
}

/* Tracks say which process they are in where a rank has their kind in several. */
static void name_tracks(struct chrome_trace *trace, const struct member *members, size_t count)
{
    static const char *const nouns[] = {[TRACK_THREAD] = "thread",
                                        [TRACK_STREAM] = "stream",
                                        [TRACK_ASYNC] = "async",
                                        [TRACK_COUNTER] = "counter"};
    const struct chrome_process *firsts[COUNT_OF(nouns)] = {0};
    bool mixed[COUNT_OF(nouns)] = {0};
    for (size_t i = 0; i < count; i++) {
        const struct track *track = track_of(&members[i]);
        const struct chrome_process *process = chrome_process_of(trace, members[i].track);
        if (holds_work(track) || track->kind == TRACK_COUNTER) {
            mixed[track->kind] |= firsts[track->kind] != NULL && firsts[track->kind] != process;
            firsts[track->kind] = process;
        }
    }
    struct buffer name = {0};
    for (size_t i = 0; i < count; i++) {
        struct track *track = track_of(&members[i]);
        buffer_cut(&name, 0);
        if (mixed[track->kind] && track->process != NAME_EMPTY) {
            add_process_name(trace, chrome_process_of(trace, members[i].track), &name);
            buffer_add_text(&name, ": ");
        }
        bool is_global =
            track->kind == TRACK_THREAD && track->process == NAME_EMPTY && track->spans.count == 0;
        add_name(&name, chrome_text(trace, track->name), is_global ? "events" : nouns[track->kind],
                 chrome_text(trace, track->thread));
        track->name = names_intern(&trace->detail->names, name.bytes, name.length);
    }
    buffer_free(&name);
}

static void describe_rank(const struct chrome_trace *trace, const struct chrome_owner *owner,
                          bool is_alone, struct rank *rank)
{
    rank->place = owner->place;
    rank->pp_size = trace->header->pp_size;
    rank->time_base = owner->has_own_zero ? TIME_OWN : TIME_SHARED;
    if (is_alone) {
        chrome_header_apply(trace, rank);
    }
    if (owner->is_process) {
        struct buffer label = {0};
        add_name(&label, chrome_text(trace, owner->process->name), "process",
                 chrome_text(trace, owner->process->id));
        rank->kind = RANK_PROCESS;
        rank->label = names_intern_text(&rank->names, buffer_text(&label));
        buffer_free(&label);
    }
}

/* A file's only rank takes the detail as it is, which spares a pass over every span. */
static void give_whole_detail(struct chrome_trace *trace, const struct member *members,
                              size_t count, struct rank *rank)
{
    struct detail *from = trace->detail;
    struct detail *into = rank->detail;
    for (size_t i = 0; i < count; i++) {
        VECTOR_PUSH(&into->tracks, *track_of(&members[i]));
        *track_of(&members[i]) = (struct track){0};
    }
    into->names = from->names;
    into->facts = from->facts;
    *from = (struct detail){.tracks = from->tracks};
}

static void add_rank(struct chrome_trace *trace, const struct member *members, size_t count,
                     bool is_alone)
{
    struct rank *rank = recording_add_rank(trace->recording, trace->file);
    const struct chrome_owner *owner = &members[0].owner;
    describe_rank(trace, owner, is_alone, rank);
    name_tracks(trace, members, count);
    bool is_exported = owner->process != NULL && owner->process->is_exported;
    const char *exported = is_exported ? chrome_text(trace, owner->process->exported) : NULL;
    if (is_alone) {
        give_whole_detail(trace, members, count, rank);
    } else {
        for (size_t i = 0; i < count; i++) {
            detail_take_track(rank->detail, trace->detail, members[i].track);
        }
    }
    detail_sort(rank->detail);
    if (is_exported) {
        exported_read_rank(exported, strlen(exported), rank, &trace->recording->problems);
    }
    if (trace->member_lists != NULL) {
        member_lists_share(trace->member_lists, rank);
    }
}

static bool explain_emptiness(const struct chrome_trace *trace, struct error *error)
{
    const struct problems *problems = &trace->recording->problems;
    if (problems->list.count == 0) {
        return error_set(error, "%s: holds no trace events with times", trace->file);
    }
    return error_set(error, "%s: holds no usable trace events: %s", trace->file,
                     problems->list.at[0].message);
}

bool chrome_part_ranks(struct chrome_trace *trace, struct error *error)
{
    struct members members = list_members(trace);
    VECTOR(size_t) starts = {0};
    for (size_t i = 0; i < members.count; i++) {
        if (i == 0 || compare_owners(&members.at[i - 1], &members.at[i]) != 0) {
            VECTOR_PUSH(&starts, i);
        }
    }
    size_t rank_count = starts.count;
    VECTOR_PUSH(&starts, members.count);
    for (size_t i = 0; i < rank_count && rank_count <= CHROME_MOST_RANKS; i++) {
        add_rank(trace, &members.at[starts.at[i]], starts.at[i + 1] - starts.at[i],
                 rank_count == 1);
    }
    VECTOR_FREE(&starts);
    VECTOR_FREE(&members);
    if (rank_count > CHROME_MOST_RANKS) {
        return error_set(error, "%s: has more than %d ranks or processes, which is the limit",
                         trace->file, CHROME_MOST_RANKS);
    }
    return rank_count > 0 || explain_emptiness(trace, error);
}
