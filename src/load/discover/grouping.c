#include "load/discover/grouping.h"

#include "base/hash.h"
#include "base/quantity.h"
#include "base/text.h"

#include <string.h>

#define NO_IDENTITY UINT64_MAX
#define NO_KEY UINT64_MAX
#define DIGITS "0123456789"

/* Files that nothing else ties together are not one run if they were recorded further apart: no
 * cluster's clocks differ by so much, and jobs that follow each other seldom start so close. */
#define MOST_CLOCK_SKEW_NS (NS_PER_S * 60 * 10)

/* A file that cannot be read is taken for a rank's trace if its name begins like theirs. Three
 * letters tell "rank3.json" from "memory_rank3.json", and still allow "rank-3" beside "rank2". */
#define SHARED_PREFIX_BYTES 3

struct grouping {
    struct trace_files *files;
    const struct load_request *request;
    bool by_names;
    struct names *keys;
    struct index_sets runs;
};

static struct trace_file *member(const struct grouping *grouping, const struct index_set *set,
                                 size_t index)
{
    return &grouping->files->at[set->at[index]];
}

static int32_t rank_number(const struct trace_file *file)
{
    return file->hint != HINT_NAMED && file->header_rank != UNKNOWN ? file->header_rank
                                                                    : file->place.rank;
}

/* The part of the job within which its number may count, or 0: a role, or a place in its name. */
static uint64_t part_of_job(const struct trace_file *file)
{
    const struct place *place = &file->place;
    if (file->hint == HINT_NAMED || !trace_file_has_axes(file)) {
        return file->role;
    }
    return hash_mix(map_key((uint32_t)place->pp_rank, (uint32_t)place->dp_rank),
                    (uint32_t)place->tp_rank);
}

/* What tells the file's rank from the others of a run. The top bit sets hashes apart from ranks. */
static uint64_t identity(const struct trace_file *file)
{
    if (part_of_job(file) != 0) {
        return hash_mix(part_of_job(file), (uint32_t)rank_number(file)) | UINT64_C(1) << 63;
    }
    return rank_number(file) != UNKNOWN ? (uint64_t)rank_number(file) : NO_IDENTITY;
}

static void mark_local_ranks(const struct grouping *grouping, const struct index_set *run)
{
    struct map holders = {0};
    bool local = false;
    for (size_t i = 0; i < run->count; i++) {
        const struct trace_file *file = member(grouping, run, i);
        const size_t other = map_get(&holders, (uint32_t)rank_number(file));
        if (rank_number(file) != UNKNOWN && part_of_job(file) != 0) {
            local |= other != MAP_ABSENT &&
                     part_of_job(member(grouping, run, other)) != part_of_job(file);
            map_put(&holders, (uint32_t)rank_number(file), i);
        }
    }
    for (size_t i = 0; i < run->count; i++) {
        member(grouping, run, i)->rank_is_local = local;
    }
    map_free(&holders);
}

/* Ranks and stages count from 0, so numbers that never are 0 are something else. */
static void forget_doubtful_numbers(const struct grouping *grouping, const struct index_set *set)
{
    bool zero[4] = {false};
    for (size_t i = 0; i < set->count; i++) {
        const struct place *place = &member(grouping, set, i)->place;
        zero[0] = zero[0] || place->rank == 0;
        zero[1] = zero[1] || place->pp_rank == 0;
        zero[2] = zero[2] || place->dp_rank == 0;
        zero[3] = zero[3] || place->tp_rank == 0;
    }
    for (size_t i = 0; i < set->count; i++) {
        struct trace_file *file = member(grouping, set, i);
        if (file->hint == HINT_NUMBER && !zero[0]) {
            file->hint = HINT_NONE;
            file->place.rank = UNKNOWN;
        }
        if (file->axes_may_be_sizes) {
            file->place.pp_rank = zero[1] ? file->place.pp_rank : UNKNOWN;
            file->place.dp_rank = zero[2] ? file->place.dp_rank : UNKNOWN;
            file->place.tp_rank = zero[3] ? file->place.tp_rank : UNKNOWN;
        }
    }
}

/* Finds the first two members, by position, that are different workers with the same identity. */
static bool find_clash(const struct grouping *grouping, const struct index_set *set,
                       size_t *earlier, size_t *later)
{
    struct map seen = {0};
    bool found = false;
    for (size_t i = 0; i < set->count && !found; i++) {
        const struct trace_file *file = member(grouping, set, i);
        if (identity(file) == NO_IDENTITY) {
            continue;
        }
        *earlier = map_get(&seen, identity(file));
        *later = i;
        if (*earlier != MAP_ABSENT) {
            const struct trace_file *other = member(grouping, set, *earlier);
            found = other->worker != file->worker && other->step == file->step;
        }
        map_put(&seen, identity(file), i);
    }
    map_free(&seen);
    return found;
}

static int compare_indices(const void *a, const void *b)
{
    return COMPARE(*(const size_t *)a, *(const size_t *)b);
}

static void add_run(struct grouping *grouping, const size_t *members, size_t count)
{
    struct index_set run = {0};
    VECTOR_APPEND(&run, members, count);
    VECTOR_SORT(&run, compare_indices);
    VECTOR_PUSH(&grouping->runs, run);
}

struct dated {
    int64_t time;
    size_t index;
};

static int compare_dated(const void *a, const void *b)
{
    return COMPARE(((const struct dated *)a)->time, ((const struct dated *)b)->time);
}

/* Jobs that wrote to one folder in turn part at the longest pause between two files of one rank. */
static void part_by_time(struct grouping *grouping, struct index_set *set)
{
    VECTOR(struct dated) dates = {0};
    for (size_t i = 0; i < set->count; i++) {
        const struct trace_file *file = member(grouping, set, i);
        VECTOR_PUSH(&dates,
                    (struct dated){file->stamp != 0 ? file->stamp : file->modified_ns, set->at[i]});
    }
    VECTOR_SORT(&dates, compare_dated);
    for (size_t i = 0; i < dates.count; i++) {
        set->at[i] = dates.at[i].index;
    }
    for (size_t first = 0; first < dates.count;) {
        struct index_set rest = {.at = set->at + first, .count = set->count - first};
        size_t earlier = 0;
        size_t later = 0;
        size_t cut = rest.count;
        if (find_clash(grouping, &rest, &earlier, &later)) {
            uint64_t longest = 0;
            for (size_t i = earlier + 1; i <= later; i++) {
                uint64_t pause =
                    (uint64_t)dates.at[first + i].time - (uint64_t)dates.at[first + i - 1].time;
                cut = pause >= longest ? i : cut;
                longest = pause >= longest ? pause : longest;
            }
        }
        add_run(grouping, rest.at, cut);
        first += cut;
    }
    VECTOR_FREE(&dates);
}

/* Whether each rank's files were recorded one after another, and by the same process. */
static bool follow_in_time(const struct grouping *grouping, const struct index_set *set,
                           bool *same_processes)
{
    VECTOR(struct dated) dates = {0};
    for (size_t i = 0; i < set->count; i++) {
        VECTOR_PUSH(&dates,
                    (struct dated){member(grouping, set, i)->head_extent.start_ns, set->at[i]});
    }
    VECTOR_SORT(&dates, compare_dated);
    struct map latest = {0};
    bool follow = !grouping->by_names && dates.count > 0 && time_is_date(dates.at[0].time);
    *same_processes = true;
    /* Those that showed no time come last, and will be reported when they are read. */
    for (size_t i = 0; i < dates.count && follow && time_is_date(dates.at[i].time); i++) {
        const struct trace_file *file = &grouping->files->at[dates.at[i].index];
        const size_t before = map_get(&latest, identity(file));
        if (before != MAP_ABSENT && identity(file) != NO_IDENTITY) {
            const bool same = grouping->files->at[dates.at[before].index].process == file->process;
            /* Two jobs may have run at once. */
            follow = dates.at[i].time - dates.at[before].time > (same ? 0 : MOST_CLOCK_OFFSET_NS);
            *same_processes &= same && file->process != 0;
        }
        map_put(&latest, identity(file), i);
    }
    map_free(&latest);
    VECTOR_FREE(&dates);
    return follow;
}

/* Whether two names are the same, but for a number that follows a word for a host. */
static bool differ_only_in_host(const char *a, const char *b)
{
    size_t same = 0;
    while (a[same] != '\0' && a[same] == b[same]) {
        same++;
    }
    if (a[same] == b[same]) {
        return true;
    }
    size_t word_end = same;
    while (word_end > 0 && strchr(DIGITS "-_", a[word_end - 1]) != NULL) {
        word_end--;
    }
    const char *word = a + word_end - (word_end >= strlen("node") ? strlen("node") : word_end);
    return (text_starts_with(word, "node") || text_starts_with(word, "host")) &&
           strcmp(a + same + strspn(a + same, DIGITS), b + same + strspn(b + same, DIGITS)) == 0;
}

/* Each host may count its own ranks from 0; then only headers or order can number them. */
static void forget_local_ranks(const struct grouping *grouping, const struct index_set *set)
{
    size_t earlier = 0;
    size_t later = 0;
    bool same_processes = false;
    if (!find_clash(grouping, set, &earlier, &later)) {
        return;
    }
    const struct trace_file *a = member(grouping, set, earlier);
    const struct trace_file *b = member(grouping, set, later);
    const bool headers_differ =
        a->header_rank != UNKNOWN && b->header_rank != UNKNOWN && a->header_rank != b->header_rank;
    if (b->hint == HINT_NONE ||
        (!headers_differ &&
         (follow_in_time(grouping, set, &same_processes) ||
          !differ_only_in_host(path_base_name(names_text(grouping->keys, a->worker)),
                               path_base_name(names_text(grouping->keys, b->worker)))))) {
        return;
    }
    for (size_t i = 0; i < set->count; i++) {
        member(grouping, set, i)->hint = HINT_NONE;
        member(grouping, set, i)->place.rank = UNKNOWN;
    }
}

/* Whether the names part the files into whole runs, as in run1_rank0.json and run2_rank0.json. */
static bool names_tell_runs(const struct grouping *grouping, const struct index_sets *series)
{
    const uint64_t first = identity(member(grouping, &series->at[0], 0));
    bool tell = series->count > 1;
    for (size_t i = 1; i < series->count; i++) {
        tell = tell && identity(member(grouping, &series->at[i], 0)) == first;
    }
    return tell;
}

static void part_clashes(struct grouping *grouping, const struct index_set *set)
{
    size_t earlier = 0;
    size_t later = 0;
    if (!find_clash(grouping, set, &earlier, &later)) {
        add_run(grouping, set->at, set->count);
        return;
    }
    struct index_sets series = {0};
    struct map index = {0};
    for (size_t i = 0; i < set->count; i++) {
        index_sets_add(&series, &index, member(grouping, set, i)->series, set->at[i]);
    }
    bool same_processes = false;
    const bool together = follow_in_time(grouping, set, &same_processes) &&
                          (same_processes || !names_tell_runs(grouping, &series));
    if (together) {
        add_run(grouping, set->at, set->count);
    }
    /* A number that differs in every name, such as a process id, does not tell runs apart. */
    if (series.count == set->count) {
        for (size_t i = 1; i < series.count; i++) {
            VECTOR_PUSH(&series.at[0], set->at[i]);
            series.at[i].count = 0;
        }
    }
    for (size_t i = 0; i < series.count && !together; i++) {
        part_by_time(grouping, &series.at[i]);
    }
    map_free(&index);
    index_sets_free(&series);
}

static bool is_whole_run(const struct trace_file *file)
{
    return (file->format != NULL && file->format->whole_run) ||
           (file->many_ranks && !file->exported && file->hint != HINT_NAMED &&
            file->step == UNKNOWN);
}

static bool is_loadable(const struct trace_file *file, const struct load_request *request)
{
    return file->format != NULL &&
           (file->format->use == FORMAT_TIMED || file->format->use == FORMAT_GRAPH) &&
           (request->pp_size == UNKNOWN || request->pp_size == file->pp_size) &&
           (request->vpp_size == UNKNOWN || request->vpp_size == file->chunks);
}

static void add_similar(struct grouping *grouping, const struct index_set *set,
                        struct index_set *named)
{
    struct index_sets parts = {0};
    struct map index = {0};
    bool whole = false;
    for (size_t i = 0; i < set->count; i++) {
        whole = whole || is_whole_run(member(grouping, set, i));
    }
    for (size_t i = 0; i < set->count; i++) {
        const struct trace_file *file = member(grouping, set, i);
        if (file->named && (file->pp_size == UNKNOWN || is_loadable(file, grouping->request))) {
            VECTOR_PUSH(named, set->at[i]);
        } else if (is_loadable(file, grouping->request)) {
            /* Graphs have no times by which one step could follow another. */
            bool graph = file->format->use == FORMAT_GRAPH;
            uint64_t key = whole ? i : (graph ? (uint32_t)file->step : file->exported);
            index_sets_add(&parts, &index, key, set->at[i]);
        }
    }
    for (size_t i = 0; i < parts.count; i++) {
        for (size_t j = 0; j < parts.at[i].count; j++) {
            member(grouping, &parts.at[i], j)->many_ranks |= whole;
        }
        forget_doubtful_numbers(grouping, &parts.at[i]);
        forget_local_ranks(grouping, &parts.at[i]);
        part_clashes(grouping, &parts.at[i]);
    }
    map_free(&index);
    index_sets_free(&parts);
}

/* Where runs must lie to be joined. */
enum reach { SAME_FOLDER, SIBLING_FOLDERS, ANYWHERE };

/* What runs must be like to be joined, besides having no rank in common. */
enum fit {
    FIT_NAMELESS, /* no name gives a rank, or they are logs, whose lines give their own */
    FIT_COMPLETE, /* together they hold every rank from 0 to the last */
    FIT_ROLES,    /* each says what role it has in the job */
    FIT_DUMPS,    /* the rank at fault is often the one that left none */
    FIT_CYCLES,   /* or with ranks in common: the same processes, in folders named by numbers */
    FIT_ANY,
};

/* "10", "2026-01-31T12-00-00Z". */
static bool is_in_numbered_folder(const struct trace_file *file)
{
    const char *path = file->locator.path;
    const char *name = path_base_name(path);
    const char *at = name > path ? name - 1 : name;
    while (at > path && strchr(DIGITS "-_.: TZ", at[-1]) != NULL) {
        at--;
    }
    return at + 1 < name && (at == path || at[-1] == '/');
}

static bool are_cycles(const struct grouping *grouping, const struct index_set *candidates)
{
    struct index_set all = {0};
    for (size_t i = 0; i < candidates->count; i++) {
        const struct index_set *run = &grouping->runs.at[candidates->at[i]];
        VECTOR_APPEND(&all, run->at, run->count);
    }
    bool same_processes = false;
    const bool follow = follow_in_time(grouping, &all, &same_processes);
    VECTOR_FREE(&all);
    return follow && same_processes;
}

static uint64_t join_key(struct grouping *grouping, const struct index_set *run, enum reach reach,
                         enum fit fit)
{
    const struct trace_file *file = member(grouping, run, 0);
    bool log = trace_file_is_log(file);
    if (is_whole_run(file) ||
        (fit == FIT_DUMPS && (file->format == NULL || !file->format->is_dump)) ||
        (fit == FIT_CYCLES && (identity(file) == NO_IDENTITY || !is_in_numbered_folder(file))) ||
        (fit == FIT_ROLES && (file->role == 0 || grouping->by_names)) ||
        (fit == FIT_NAMELESS && !log && !file->exported && file->hint == HINT_NAMED) ||
        (fit == FIT_NAMELESS && file->hint == HINT_NUMBER && run->count > 1 && !log)) {
        return NO_KEY;
    }
    const char *folder = reach == ANYWHERE ? "" : names_text(grouping->keys, file->folder);
    size_t length = strlen(folder);
    if (reach == SIBLING_FOLDERS) {
        const char *slash = length > 1 ? memrchr(folder, '/', length - 1) : NULL;
        length = slash != NULL ? (size_t)(slash - folder) : 0;
    }
    const struct format *format = file->format != NULL && file->format->converts_to != NULL
                                      ? file->format->converts_to
                                      : file->format;
    struct buffer key = {0};
    buffer_format(&key, "%.*s %s %d %d %d %u %d", (int)length, folder,
                  format != NULL ? format->name : "", file->exported, file->pp_size, file->chunks,
                  reach == SIBLING_FOLDERS ? file->pattern : 0,
                  fit == FIT_NAMELESS && !log && identity(file) == NO_IDENTITY);
    name_id id = names_intern_text(grouping->keys, key.bytes);
    buffer_free(&key);
    return id;
}

static bool runs_fit(const struct grouping *grouping, const struct index_set *candidates,
                     enum fit fit)
{
    struct map owners = {0};
    uint64_t highest = 0;
    struct interval shared = INTERVAL_EVERYTHING; /* inverted by a pause between recordings */
    bool fits = true;
    for (size_t i = 0; i < candidates->count && fits; i++) {
        const struct index_set *run = &grouping->runs.at[candidates->at[i]];
        for (size_t j = 0; j < run->count && fits; j++) {
            const struct trace_file *file = member(grouping, run, j);
            uint64_t rank = identity(file);
            highest = rank > highest ? rank : highest;
            if (rank == NO_IDENTITY && file->head_extent.start_ns <= file->head_extent.end_ns) {
                shared = interval_clip(shared, file->head_extent);
            }
            if (rank != NO_IDENTITY && (fit != FIT_NAMELESS || !trace_file_is_log(file))) {
                size_t owner = map_get(&owners, rank);
                fits = owner == MAP_ABSENT || owner == i;
                map_put(&owners, rank, i);
            }
        }
    }
    fits = fits && (fit != FIT_COMPLETE || (owners.count > 0 && highest == owners.count - 1));
    map_free(&owners);
    return fits && (fit != FIT_NAMELESS || shared.start_ns <= shared.end_ns ||
                    shared.start_ns - shared.end_ns <= MOST_CLOCK_SKEW_NS);
}

static void join_runs(struct grouping *grouping, enum reach reach, enum fit fit)
{
    struct index_sets *runs = &grouping->runs;
    struct index_sets candidates = {0};
    struct map index = {0};
    for (size_t i = 0; i < runs->count; i++) {
        uint64_t key = join_key(grouping, &runs->at[i], reach, fit);
        if (key != NO_KEY) {
            index_sets_add(&candidates, &index, key, i);
        }
    }
    for (size_t i = 0; i < candidates.count; i++) {
        const struct index_set *joined = &candidates.at[i];
        if (joined->count > 1 &&
            (fit == FIT_CYCLES ? are_cycles(grouping, joined) : runs_fit(grouping, joined, fit))) {
            struct index_set *first = &runs->at[joined->at[0]];
            for (size_t j = 1; j < joined->count; j++) {
                struct index_set *other = &runs->at[joined->at[j]];
                VECTOR_APPEND(first, other->at, other->count);
                VECTOR_FREE(other);
            }
            VECTOR_SORT(first, compare_indices);
        }
    }
    size_t kept = 0;
    for (size_t i = 0; i < runs->count; i++) {
        if (runs->at[i].count > 0) {
            runs->at[kept++] = runs->at[i];
        }
    }
    runs->count = kept;
    map_free(&index);
    index_sets_free(&candidates);
}

/* A file of no known format joins its folder's run, to be reported when it is read, if it looks
 * like a trace that failed: JSON by its name, and named for a missing rank, or else unreadable or
 * empty. An empty one without a rank among files with ranks is rather the report being written. */
static void adopt_damaged_files(struct grouping *grouping)
{
    struct map folders = {0};
    struct map ranks = {0};
    for (size_t i = 0; i < grouping->runs.count; i++) {
        const struct index_set *run = &grouping->runs.at[i];
        for (size_t j = 0; j < run->count; j++) {
            const struct trace_file *file = member(grouping, run, j);
            size_t other = map_get(&folders, file->folder);
            map_put(&folders, file->folder, other == MAP_ABSENT ? i : other);
            map_put(&ranks, map_key(file->folder, (uint32_t)identity(file)), i);
        }
    }
    for (size_t i = 0; i < grouping->files->count; i++) {
        const struct trace_file *file = &grouping->files->at[i];
        size_t run = map_get(&folders, file->folder);
        const char *ending = strstr(path_base_name(file->locator.path), ".json");
        if (file->format != NULL || file->named || file->exported || run >= grouping->runs.count ||
            ending == NULL) {
            continue;
        }
        const struct trace_file *first = member(grouping, &grouping->runs.at[run], 0);
        bool missing =
            file->hint == HINT_NAMED && first->hint == HINT_NAMED &&
            strncmp(path_base_name(file->locator.path), path_base_name(first->locator.path),
                    SHARED_PREFIX_BYTES) == 0 &&
            map_get(&ranks, map_key(file->folder, (uint32_t)identity(file))) == MAP_ABSENT;
        bool json = source_plain_length(file->locator.path) ==
                    (size_t)(ending - file->locator.path) + strlen(".json");
        bool empty = file->bytes == 0 && (file->hint != HINT_NONE || first->hint == HINT_NONE);
        if (missing || (json && (empty || file->unreadable))) {
            VECTOR_PUSH(&grouping->runs.at[run], i);
        }
    }
    map_free(&folders);
    map_free(&ranks);
}

struct index_sets grouping_make_runs(struct trace_files *files, const struct index_sets *similar,
                                     const struct load_request *request, bool by_names,
                                     struct names *keys)
{
    struct grouping grouping = {
        .files = files, .request = request, .by_names = by_names, .keys = keys};
    struct index_set named = {0};
    for (size_t i = 0; i < similar->count; i++) {
        add_similar(&grouping, &similar->at[i], &named);
    }
    join_runs(&grouping, SAME_FOLDER, FIT_NAMELESS);
    join_runs(&grouping, SAME_FOLDER, request->pattern != NULL ? FIT_ANY : FIT_COMPLETE);
    join_runs(&grouping, SAME_FOLDER, FIT_DUMPS);
    join_runs(&grouping, SIBLING_FOLDERS, FIT_COMPLETE);
    join_runs(&grouping, SIBLING_FOLDERS, FIT_ROLES);
    adopt_damaged_files(&grouping);
    join_runs(&grouping, SIBLING_FOLDERS, FIT_CYCLES);
    if (named.count > 0) {
        forget_doubtful_numbers(&grouping, &named);
        add_run(&grouping, named.at, named.count);
    }
    if (request->pattern != NULL || request->path_count > 1) {
        join_runs(&grouping, ANYWHERE, FIT_ANY);
    }
    for (size_t i = 0; i < grouping.runs.count; i++) {
        mark_local_ranks(&grouping, &grouping.runs.at[i]);
    }
    VECTOR_FREE(&named);
    return grouping.runs;
}
