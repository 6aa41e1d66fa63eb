#include "recognise/rank/call_list.h"

#include "base/hash.h"
#include "base/memory.h"
#include "base/quantity.h"
#include "recognise/rank/activity.h"

#include <string.h>

#define NO_INDEX SIZE_MAX

/* Real calls are wrapped four or five deep; looking no further keeps the cost linear. */
enum { MOST_WRAPPERS = 12 };

/* What is known of one of the catalog's communication spans. */
struct wrapper {
    size_t parent;
    size_t call;     /* that its kernel made, if it is a library's annotation */
    bool has_call;   /* something inside it is the call */
    bool is_batched; /* a batch before this point has taken it in */
};

/* What the spans of one call say, gathered from the innermost outwards. */
struct call_facts {
    enum operation operation;
    struct facts facts;                 /* `work` is what it carries */
    struct move moves[CALL_MOST_MOVES]; /* of a batch, the last posted first */
    size_t move_count;                  /* may be more than fit */
};

/* Finds the process group that a call's arguments name, among its rank's. */
struct call_groups {
    struct map answers; /* by the two names that a call gives */
    struct map by_name;
    struct map by_members; /* by a hash of them; the first group that has them */
    size_t indexed;
    int64_t filled_in; /* members that abridged lists left out, which is capped */
};

struct finder {
    struct catalog *catalog;
    const struct named_spans *spans;
    struct wrapper *wrappers;
    uint8_t *operations; /* by name in facts: one past the operation that it spells */
    struct call_groups groups;
    struct call_list list;
};

/* How many members all of a rank's abridged lists may stand for. Past that a group has only its
 * name, as a few bytes of text could otherwise take megabytes. */
enum { MOST_MEMBERS = 1 << 22 };

/* Kineto abridges a long list to "[0, 1, 2, ..., 511]". */
static bool fill_abridged(struct call_groups *groups, struct process_group *group, int64_t last)
{
    const size_t count = group->members.count;
    if (count < 2) {
        return false;
    }
    const int64_t first = group->members.at[0];
    const int64_t stride = group->members.at[1] - first;
    if (stride <= 0 || (last - first) % stride != 0 ||
        (last - first) / stride > MOST_MEMBERS - groups->filled_in ||
        group->members.at[count - 1] != first + stride * (int64_t)(count - 1)) {
        return false;
    }
    for (int64_t member = first + stride * (int64_t)count; member < last; member += stride) {
        VECTOR_PUSH(&group->members, (int32_t)member);
        groups->filled_in++;
    }
    return true;
}

/* Leaves no members if the text does not give them all. */
static void parse_members(struct call_groups *groups, struct process_group *group, const char *text)
{
    bool abridged = false;
    for (const char *at = text; *at != '\0';) {
        size_t digits = strspn(at, "0123456789");
        if (digits == 0) {
            abridged |= *at++ == '.';
            continue;
        }
        int64_t member = 0;
        if (!quantity_parse_integer(at, digits, &member) || member > INT32_MAX ||
            (abridged && !fill_abridged(groups, group, member))) {
            VECTOR_FREE(&group->members);
            return;
        }
        VECTOR_PUSH(&group->members, (int32_t)member);
        abridged = false;
        at += digits;
    }
    if (abridged) {
        VECTOR_FREE(&group->members);
    }
}

static uint64_t hash_members(const struct process_group *group)
{
    uint64_t hash = group->members.count;
    for (size_t i = 0; i < group->members.count; i++) {
        hash = hash_mix(hash, (uint32_t)group->members.at[i]);
    }
    return hash;
}

static void index_new_groups(struct call_groups *groups, const struct rank *rank)
{
    for (; groups->indexed < rank->groups.count; groups->indexed++) {
        const struct process_group *group = &rank->groups.at[groups->indexed];
        if (group->name != NAME_EMPTY) {
            map_put(&groups->by_name, group->name, groups->indexed);
        }
        uint64_t hash = hash_members(group);
        if (group->members.count > 0 && map_get(&groups->by_members, hash) == MAP_ABSENT) {
            map_put(&groups->by_members, hash, groups->indexed);
        }
    }
}

/* Takes `wanted` over. MAP_ABSENT if it has neither name nor members. */
static size_t find_or_add(struct call_groups *groups, struct rank *rank,
                          struct process_group wanted)
{
    index_new_groups(groups, rank);
    size_t index = map_get(&groups->by_name, wanted.name);
    if (index == MAP_ABSENT && wanted.members.count > 0) {
        index = map_get(&groups->by_members, hash_members(&wanted));
        /* Two groups may have the same members, and then only their names part them. */
        if (index != MAP_ABSENT && wanted.name != NAME_EMPTY &&
            rank->groups.at[index].name != NAME_EMPTY) {
            index = MAP_ABSENT;
        }
    }
    if (index == MAP_ABSENT && (wanted.name != NAME_EMPTY || wanted.members.count > 0)) {
        VECTOR_PUSH(&rank->groups, wanted);
        return rank->groups.count - 1;
    }
    if (index != MAP_ABSENT && rank->groups.at[index].members.count == 0) {
        VECTOR_APPEND(&rank->groups.at[index].members, wanted.members.at, wanted.members.count);
    }
    VECTOR_FREE(&wanted.members);
    return index;
}

/* The index in the rank's groups of the one with this name or, without a name, these members, as in
 * "[0, 1]". Both are names of the rank's detail. A new group is added; UNKNOWN if neither tells. */
static int32_t find_group(struct call_groups *groups, struct rank *rank, name_id name,
                          name_id members)
{
    if (name == NAME_EMPTY && members == NAME_EMPTY) {
        return UNKNOWN;
    }
    /* One past the index, so that "none" can be remembered too. */
    size_t answer = map_get(&groups->answers, map_key(name, members));
    if (answer == MAP_ABSENT) {
        const struct names *names = &rank->detail->names;
        struct process_group wanted = {.name = names_carry(&rank->names, names, name)};
        parse_members(groups, &wanted, names_text(names, members));
        size_t index = find_or_add(groups, rank, wanted);
        answer = index == MAP_ABSENT ? 0 : index + 1;
        map_put(&groups->answers, map_key(name, members), answer);
    }
    return (int32_t)answer - 1;
}

static enum sense sense_at(const struct finder *finder, size_t index)
{
    const struct named_span *named = &finder->spans->at[index];
    return named->span->role == ROLE_COMMUNICATION ? SENSE_CALL
                                                   : named_meaning(finder->catalog, named)->sense;
}

static enum operation spelt_operation(struct finder *finder, name_id name)
{
    if (finder->operations[name] == 0) {
        const char *text = names_text(&finder->catalog->detail->names, name);
        finder->operations[name] = (uint8_t)(operation_in_name(text) + 1);
    }
    return (enum operation)(finder->operations[name] - 1);
}

static bool is_specific(enum operation operation)
{
    return operation != OPERATION_UNKNOWN && operation != OPERATION_SEND_RECEIVE &&
           operation != OPERATION_COALESCED && operation != OPERATION_WAIT;
}

static struct call_facts facts_of(struct finder *finder, const struct span *span,
                                  const struct meaning *meaning)
{
    struct call_facts known = {.operation = meaning->operation,
                               .facts = *detail_facts(finder->catalog->detail, span)};
    name_id spelling = known.facts.operation;
    if (spelling == NAME_EMPTY && span->role == ROLE_COMMUNICATION) {
        spelling = known.facts.operation = span->name;
    }
    enum operation spelt = spelt_operation(finder, spelling);
    if (is_specific(spelt) || known.operation == OPERATION_UNKNOWN) {
        known.operation = spelt;
    }
    if (meaning->sense != SENSE_WORK) {
        work_complete(&known.facts.work, &meaning->work);
    }
    if (known.facts.peer == UNKNOWN) {
        known.facts.peer = meaning->peer;
    }
    return known;
}

static struct call_facts facts_at(struct finder *finder, size_t index)
{
    const struct named_span *named = &finder->spans->at[index];
    return facts_of(finder, named->span, named_meaning(finder->catalog, named));
}

static void complete_facts(struct call_facts *known, const struct call_facts *other)
{
    struct facts *facts = &known->facts;
    if (!is_specific(known->operation) && other->operation != OPERATION_UNKNOWN &&
        other->operation != OPERATION_WAIT) {
        known->operation = other->operation;
    }
    work_complete(&facts->work, &other->facts.work);
    facts->bytes = facts->bytes != UNKNOWN ? facts->bytes : other->facts.bytes;
    facts->sequence = facts->sequence != UNKNOWN ? facts->sequence : other->facts.sequence;
    facts->peer = facts->peer != UNKNOWN ? facts->peer : other->facts.peer;
    facts->group = facts->group != NAME_EMPTY ? facts->group : other->facts.group;
    facts->group_name =
        facts->group_name != NAME_EMPTY ? facts->group_name : other->facts.group_name;
}

/* Adds what a span and those around it say, and returns the outermost operator's start. */
static int64_t complete_from_wrappers(struct finder *finder, struct call_facts *known, size_t index)
{
    int64_t posted_ns = INT64_MAX;
    for (size_t depth = 0; index != NO_INDEX && depth < MOST_WRAPPERS; depth++) {
        struct call_facts outer = facts_at(finder, index);
        complete_facts(known, &outer);
        finder->wrappers[index].has_call = true;
        if (finder->spans->at[index].span->role == ROLE_OPERATOR) {
            posted_ns = finder->spans->at[index].span->start_ns;
        }
        index = finder->wrappers[index].parent;
    }
    return posted_ns;
}

/* The span at `index`, or the nearest around it, that is under way at a time on a track. */
static size_t find_running(const struct finder *finder, size_t index, uint32_t track,
                           int64_t time_ns)
{
    for (size_t depth = 0; index != NO_INDEX && depth < MOST_WRAPPERS; depth++) {
        const struct named_span *named = &finder->spans->at[index];
        if (named->track != track) {
            break;
        }
        if (!named->span->detached && named->span->role != ROLE_COMMUNICATION &&
            time_ns < span_end_ns(named->span)) {
            return index;
        }
        index = finder->wrappers[index].parent;
    }
    return NO_INDEX;
}

/* Spans that are calls by their own name overlap by chance, so nothing wraps those. */
static void find_parents(struct finder *finder)
{
    for (size_t i = 0; i < finder->spans->count; i++) {
        const struct named_span *named = &finder->spans->at[i];
        bool may_be_wrapped = i > 0 && sense_at(finder, i) != SENSE_CALL;
        size_t parent = may_be_wrapped
                            ? find_running(finder, i - 1, named->track, named->span->start_ns)
                            : NO_INDEX;
        finder->wrappers[i] = (struct wrapper){parent, NO_INDEX, false, named->span->detached};
        named->span->span_class = operation_class(facts_at(finder, i).operation);
    }
}

static bool is_single_transfer(enum operation operation)
{
    return operation == OPERATION_SEND || operation == OPERATION_RECEIVE;
}

static void set_moves(struct call *call, const struct call_facts *known)
{
    if (call->kind != CALL_BATCH) {
        call->moves[call->move_count++] = (struct move){call->peer, call->kind == CALL_SEND};
        return;
    }
    for (size_t i = known->move_count <= CALL_MOST_MOVES ? known->move_count : 0; i-- > 0;) {
        call->moves[call->move_count++] = known->moves[i];
    }
}

static struct found_call *add_call(struct finder *finder, const struct call_facts *known,
                                   struct span *span, uint32_t track, int64_t posted_ns)
{
    struct rank *rank = finder->catalog->rank;
    const struct names *names = &finder->catalog->detail->names;
    const struct facts *facts = &known->facts;
    bool keeps_spelling = known->operation == OPERATION_UNKNOWN && facts->operation != NAME_EMPTY;
    struct call call = {
        .kind = operation_call_kind(known->operation),
        .start_ns = span->start_ns,
        .end_ns = span_end_ns(span),
        .posted_ns = posted_ns,
        .bytes = facts->bytes,
        .sequence = facts->sequence,
        .record = span_record(span),
        .operation = known->operation,
        .name = keeps_spelling ? names_carry(&rank->names, names, facts->operation)
                               : names_intern_text(&rank->names, operation_name(known->operation)),
        .marker = names_carry(&rank->names, names, facts->marker),
        .group = find_group(&finder->groups, rank, facts->group_name, facts->group),
        .peer = UNKNOWN,
        .carries = WORK_UNKNOWN,
        .open_ended = span->detached,
        .transfer_ns = span_length_ns(span),
        .partner = {UNKNOWN, UNKNOWN},
    };
    if (call_kind_is_transfer(call.kind)) {
        call.peer = call.kind == CALL_BATCH ? UNKNOWN : facts->peer;
        call.carries = facts->work;
        set_moves(&call, known);
    }
    span->span_class = operation_class(known->operation);
    VECTOR_PUSH(&finder->list, (struct found_call){call, span, track});
    return &VECTOR_LAST(&finder->list);
}

static void add_move(struct call_facts *batch, struct move move)
{
    for (size_t i = 0; i < batch->move_count && i < CALL_MOST_MOVES; i++) {
        if (move.peer != UNKNOWN && batch->moves[i].peer == move.peer &&
            batch->moves[i].sends == move.sends) {
            return;
        }
    }
    if (batch->move_count < CALL_MOST_MOVES) {
        batch->moves[batch->move_count] = move;
    }
    batch->move_count++;
}

/* A batch is posted call by call, and its one kernel launched afterwards, inside the span `around`.
 * Those calls give its moves and its group, and make it a plain send or receive if they agree. */
static void complete_from_batch(struct finder *finder, struct call_facts *known, size_t last,
                                size_t around, uint32_t track)
{
    const struct call_facts nothing = {.facts = FACTS_UNKNOWN_FIELDS};
    struct call_facts posted = nothing;
    struct call_facts move = nothing;
    bool agree = true;
    int64_t bytes = 0;
    for (size_t i = last;
         i != NO_INDEX && finder->spans->at[i].track == track && !finder->wrappers[i].is_batched;
         i--) {
        finder->wrappers[i].is_batched = true;
        const struct call_facts one = facts_at(finder, i);
        if (i != around && sense_at(finder, i) == SENSE_BACKEND &&
            one.operation == OPERATION_COALESCED) {
            break; /* an earlier batch, whose kernel is lost */
        }
        if (is_single_transfer(one.operation)) {
            complete_facts(&move, &one);
        }
        const size_t parent = finder->wrappers[i].parent;
        if (move.operation == OPERATION_UNKNOWN ||
            (parent != NO_INDEX && finder->spans->at[parent].span->role == ROLE_OPERATOR)) {
            continue;
        }
        complete_facts(&posted, &move);
        agree &= move.operation == posted.operation &&
                 (move.facts.peer == UNKNOWN || move.facts.peer == posted.facts.peer);
        bytes = quantity_add(bytes, quantity_max(move.facts.bytes, 0));
        if (finder->spans->at[i].span->role == ROLE_OPERATOR) {
            add_move(known, (struct move){move.facts.peer, move.operation == OPERATION_SEND});
        }
        move = nothing;
    }
    posted.facts.bytes = bytes > 0 ? bytes : UNKNOWN;
    posted.facts.sequence = UNKNOWN;
    if (!agree) {
        posted.operation = OPERATION_SEND_RECEIVE;
        posted.facts.work = WORK_UNKNOWN;
    }
    complete_facts(known, &posted);
}

static bool precedes_launch(const struct named_span *named, const struct activity *kernel)
{
    return named->track < kernel->track ||
           (named->track == kernel->track && named->span->start_ns <= kernel->host_ns);
}

/* The last communication span to start on a launch's thread before it, or NO_INDEX. */
static size_t find_last_before(const struct finder *finder, const struct activity *kernel)
{
    const size_t count = kernel->track != NO_TRACK ? finder->spans->count : 0;
    size_t index = 0;
    BISECT(index, count, precedes_launch(&finder->spans->at[index], kernel));
    return index > 0 && finder->spans->at[index - 1].track == kernel->track ? index - 1 : NO_INDEX;
}

static struct call_facts facts_of_kernel(struct finder *finder, const struct activity *kernel,
                                         size_t last, size_t around)
{
    struct meaning meaning = catalog_meaning(finder->catalog, kernel->span);
    struct call_facts known = facts_of(finder, kernel->span, &meaning);
    /* One kernel serves several collectives: a barrier runs as an all-reduce. */
    if (around != NO_INDEX && sense_at(finder, around) == SENSE_BACKEND &&
        known.facts.operation == NAME_EMPTY) {
        enum operation announced = facts_at(finder, around).operation;
        known.operation = is_specific(announced) ? announced : known.operation;
    }
    bool is_batch = !is_specific(known.operation);
    complete_from_wrappers(finder, &known, around);
    if (is_batch && operation_class(known.operation) == CLASS_P2P) {
        complete_from_batch(finder, &known, last, around, kernel->track);
    } else if (last != NO_INDEX) {
        /* Inside one of NCCL's groups, a call is over before its kernel is launched. */
        const struct call_facts posted = facts_at(finder, last);
        if (!finder->wrappers[last].is_batched && posted.operation == known.operation) {
            complete_facts(&known, &posted);
        }
        finder->wrappers[last].is_batched = true;
    }
    return known;
}

static void add_kernel_call(struct finder *finder, size_t index)
{
    const struct activity *kernel = &finder->catalog->kernels.at[index];
    size_t last = find_last_before(finder, kernel);
    size_t around = find_running(finder, last, kernel->track, kernel->host_ns);
    bool is_annotated = around != NO_INDEX && sense_at(finder, around) == SENSE_BACKEND;
    if (is_annotated && finder->wrappers[around].call < finder->list.count) {
        struct found_call *first = &finder->list.at[finder->wrappers[around].call];
        first->call.start_ns = quantity_min(first->call.start_ns, kernel->span->start_ns);
        first->call.end_ns = quantity_max(first->call.end_ns, span_end_ns(kernel->span));
        first->call.transfer_ns = first->call.end_ns - first->call.start_ns;
        kernel->span->span_class = first->span->span_class;
        return;
    }
    if (is_annotated) {
        finder->wrappers[around].call = finder->list.count;
    }
    struct call_facts known = facts_of_kernel(finder, kernel, last, around);
    if (known.operation == OPERATION_WAIT) {
        known.operation = OPERATION_UNKNOWN;
    }
    add_call(finder, &known, kernel->span, kernel->track, kernel->host_ns)->call.on_device = true;
}

/* A kernel is recorded when it ends. So where the device's work stops at calls that were launched,
 * and have no kernel, those were still running when the recording ended. */
static void add_unfinished_calls(struct finder *finder)
{
    const struct catalog *catalog = finder->catalog;
    const struct activity *computed = NULL;
    for (size_t i = catalog->launches.count > 0 ? catalog->kernels.count : 0;
         i-- > 0 && computed == NULL;) {
        computed =
            activity_is_linked_compute(&catalog->kernels.at[i]) ? &catalog->kernels.at[i] : NULL;
    }
    for (size_t i = 0; i < catalog->launches.count && computed != NULL; i++) {
        const struct launch *launch = &catalog->launches.at[i];
        struct activity lost = {NULL, launch->start_ns, launch->track, launch->correlation};
        if (lost.host_ns < computed->host_ns) {
            continue;
        }
        const size_t last = find_last_before(finder, &lost);
        const size_t around = find_running(finder, last, lost.track, lost.host_ns);
        if (around == NO_INDEX || sense_at(finder, around) != SENSE_BACKEND) {
            return;
        }
        if (!finder->wrappers[around].has_call) {
            lost.span = finder->spans->at[around].span;
            const struct call_facts known = facts_of_kernel(finder, &lost, last, around);
            struct call *call =
                &add_call(finder, &known, lost.span, lost.track, lost.host_ns)->call;
            call->start_ns = quantity_max(lost.host_ns, span_end_ns(computed->span));
            call->end_ns = catalog->rank->extent.end_ns;
            call->transfer_ns = call->end_ns - call->start_ns;
            call->on_device = call->unfinished = true;
        }
    }
}

/* The operators that posted a collective and have nothing inside to show for it, in order. */
struct queues {
    struct named_spans waiting[OPERATION_COUNT]; /* `meaning` holds the index of the span */
    size_t served[OPERATION_COUNT];
};

static void fill_queues(struct finder *finder, struct queues *queues)
{
    for (size_t i = finder->spans->count; i-- > 0;) {
        struct wrapper *wrapper = &finder->wrappers[i];
        if (wrapper->parent != NO_INDEX) {
            finder->wrappers[wrapper->parent].has_call |=
                wrapper->has_call || sense_at(finder, i) == SENSE_BACKEND;
        }
    }
    for (size_t i = 0; i < finder->spans->count; i++) {
        struct named_span posting = finder->spans->at[i];
        size_t parent = finder->wrappers[i].parent;
        if (sense_at(finder, i) == SENSE_POSTING && !finder->wrappers[i].has_call &&
            (parent == NO_INDEX || sense_at(finder, parent) != SENSE_POSTING)) {
            enum operation operation = facts_at(finder, i).operation;
            posting.meaning = (uint32_t)i;
            VECTOR_PUSH(&queues->waiting[operation], posting);
        }
    }
    for (size_t i = 0; i < OPERATION_COUNT; i++) {
        VECTOR_SORT(&queues->waiting[i], named_compare);
    }
}

/* A collective on a worker thread was posted by the oldest operator still waiting for one. */
static size_t find_poster(struct finder *finder, struct queues *queues, size_t index,
                          enum operation operation)
{
    const struct named_spans *waiting = &queues->waiting[operation];
    size_t *served = &queues->served[operation];
    if (finder->wrappers[index].parent != NO_INDEX || sense_at(finder, index) != SENSE_BACKEND ||
        *served == waiting->count ||
        waiting->at[*served].span->start_ns > finder->spans->at[index].span->start_ns) {
        return finder->wrappers[index].parent;
    }
    return waiting->at[(*served)++].meaning;
}

static void add_host_call(struct finder *finder, struct queues *queues, size_t index)
{
    const struct named_span *named = &finder->spans->at[index];
    struct span *span = named->span;
    struct call_facts known = facts_at(finder, index);
    size_t poster = find_poster(finder, queues, index, known.operation);
    int64_t posted_ns = complete_from_wrappers(finder, &known, poster);
    /* "embedding-grads-all-reduce" and "grads-all-reduce" are different collectives. */
    if (sense_at(finder, index) == SENSE_CALL && span->role != ROLE_COMMUNICATION &&
        operation_class(known.operation) == CLASS_COLLECTIVE && known.facts.marker == NAME_EMPTY) {
        known.facts.marker = span->name;
    }
    posted_ns = quantity_min(posted_ns, span->start_ns);
    struct call *call = &add_call(finder, &known, span, named->track, posted_ns)->call;
    if (named_meaning(finder->catalog, named)->traits & TRAIT_ENQUEUES) {
        finder->list.lacks_kernels = true;
        call->open_ended = true;
    }
}

/* Where calls have kernels, one without is lost or did nothing, and its host time means nothing. */
static void add_host_calls(struct finder *finder)
{
    bool calls_have_kernels = finder->list.count > 0;
    struct queues queues = {0};
    fill_queues(finder, &queues);
    struct named_spans calls = {0};
    for (size_t i = 0; i < finder->spans->count; i++) {
        struct named_span named = finder->spans->at[i];
        bool runs_on_host = named.span->role == ROLE_COMMUNICATION ||
                            (named_meaning(finder->catalog, &named)->traits & TRAIT_OPEN_ENDED);
        if (sense_at(finder, i) != SENSE_POSTING && !finder->wrappers[i].has_call &&
            (runs_on_host || !calls_have_kernels)) {
            named.meaning = (uint32_t)i;
            VECTOR_PUSH(&calls, named);
        }
    }
    VECTOR_SORT(&calls, named_compare);
    for (size_t i = 0; i < calls.count; i++) {
        add_host_call(finder, &queues, calls.at[i].meaning);
    }
    VECTOR_FREE(&calls);
    for (size_t i = 0; i < OPERATION_COUNT; i++) {
        VECTOR_FREE(&queues.waiting[i]);
    }
}

static int compare_posting(const void *a, const void *b)
{
    const struct call *left = &((const struct found_call *)a)->call;
    const struct call *right = &((const struct found_call *)b)->call;
    if (left->posted_ns != right->posted_ns) {
        return COMPARE(left->posted_ns, right->posted_ns);
    }
    /* The calls of a graph are all posted at once. */
    if (left->on_device && right->on_device && left->start_ns != right->start_ns) {
        return COMPARE(left->start_ns, right->start_ns);
    }
    return COMPARE(left->record, right->record);
}

struct call_list call_list_find(struct catalog *catalog)
{
    struct finder finder = {.catalog = catalog, .spans = &catalog->communication};
    finder.wrappers = memory_alloc(finder.spans->count, sizeof *finder.wrappers);
    finder.operations = memory_alloc(names_count(&catalog->detail->names), 1);
    find_parents(&finder);
    for (size_t i = 0; i < catalog->kernels.count; i++) {
        enum span_class class = catalog->kernels.at[i].span->span_class;
        if (class == CLASS_COLLECTIVE || class == CLASS_P2P) {
            add_kernel_call(&finder, i);
        }
    }
    add_unfinished_calls(&finder);
    add_host_calls(&finder);
    VECTOR_SORT(&finder.list, compare_posting);
    free(finder.wrappers);
    free(finder.operations);
    map_free(&finder.groups.answers);
    map_free(&finder.groups.by_name);
    map_free(&finder.groups.by_members);
    return finder.list;
}

void call_list_rename(struct found_call *found, struct rank *rank, enum operation operation)
{
    found->call.kind = operation_call_kind(operation);
    found->call.operation = operation;
    found->call.name = names_intern_text(&rank->names, operation_name(operation));
    found->span->span_class = operation_class(operation);
}

void call_list_count_transfers(struct call_list *calls, struct catalog *catalog)
{
    for (size_t i = 0; i < calls->count; i++) {
        const struct found_call *found = &calls->at[i];
        if (call_kind_is_transfer(found->call.kind)) {
            calls->transfer_count++;
            if (found->track != NO_TRACK) {
                catalog->tracks[found->track].posts_transfers = true;
            }
        }
    }
}
