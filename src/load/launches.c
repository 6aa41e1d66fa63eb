#include "load/launches.h"

#include "base/hash.h"
#include "base/memory.h"
#include "base/text.h"

#include <assert.h>
#include <string.h>

#define NONE SIZE_MAX

/* No job is launched again sooner than this after its last mark; steps that overlap leave no pause.
 */
#define LEAST_RELAUNCH_NS (5 * NS_PER_S)

/* A process that makes a new profiler counts its steps anew, but a container gives every launch the
 * same process ids. After this long a pause, a new launch is the likelier. */
#define LONGEST_PROFILER_PAUSE_NS (3600 * NS_PER_S)

/* In a hung job a rank may have stopped a whole timeout before the others, and those run to hours.
 */
#define LONGEST_TIMEOUT_NS (NS_PER_S * 3600 * 4)

/* What a launch may log before its first step, and the launches told apart in a log: both only
 * bound the work. */
#define MOST_SPANS_BEFORE_STEPS 64
#define MOST_LAUNCHES_IN_LOG 256

/* Launches that may be running at once in one set of files; it too bounds the work. */
#define MOST_LAUNCHES_AT_ONCE 8

/* A note names this many files, and there are notes on this many runs. */
#define MOST_NAMED 4

/* What one process recorded: a range of the segments in order of rank. */
struct process {
    size_t first;
    size_t end;
    struct interval extent;
    size_t resumes; /* where the segments begin whose step count it goes on with, or NONE */
};

struct launch {
    struct interval extent;
    int32_t world_size;
    size_t process_count;
    size_t resumed;       /* the launch that its processes resume, or NONE */
    size_t resumer_count; /* of its processes, those that do */
    size_t run;           /* from 1 for the oldest; a launch that resumes another has the same */
};

struct parting {
    struct segments *segments;
    const struct trace_files *files;
    struct segment_order order;
    VECTOR(struct launch) launches; /* by start */
    size_t *launch_at;              /* for each place in the order */
    size_t run_count;
};

static struct segment *segment_at(const struct parting *parting, size_t place)
{
    return &parting->segments->at[parting->order.at[place].index];
}

static bool sizes_differ(int32_t a, int32_t b)
{
    return a != UNKNOWN && b != UNKNOWN && a != b;
}

static bool has_step_numbers(const struct rank *rank)
{
    return rank->steps.count > 1 || (rank->steps.count == 1 && rank->steps.at[0].number != 0);
}

enum sequel { SAME_PROCESS, RESUMED, RESTARTED };

/* How a rank's segment stands to the one before it in time. */
static enum sequel find_sequel(const struct trace_files *files, const struct segment *earlier,
                               const struct segment *later)
{
    const struct rank *a = earlier->rank;
    const struct rank *b = later->rank;
    const struct trace_file *a_file = &files->at[earlier->file];
    const struct trace_file *b_file = &files->at[later->file];
    if (segments_same_time(a->extent, b->extent) || b->extent.start_ns > b->extent.end_ns) {
        return SAME_PROCESS;
    }
    const bool in_folders = a_file->step != UNKNOWN && b_file->step != UNKNOWN;
    const bool is_log = b_file->format->is_log;
    if (sizes_differ(a->world_size, b->world_size) || (is_log && a_file == b_file) ||
        (in_folders && b_file->step < a_file->step)) {
        return RESTARTED;
    }
    const bool new_process =
        a->process_id != 0 && b->process_id != 0 && a->process_id != b->process_id;
    if (!has_step_numbers(a) || b->steps.count == 0) {
        const bool goes_on = has_step_numbers(b) || (in_folders && b_file->step > a_file->step);
        return new_process ? (goes_on ? RESUMED : RESTARTED) : SAME_PROCESS;
    }
    /* A log that was rotated goes on with the step that it was in. */
    const int64_t last = VECTOR_LAST(&a->steps).number;
    if (b->steps.at[0].number > last || (is_log && b->steps.at[0].number == last)) {
        return new_process ? RESUMED : SAME_PROCESS;
    }
    return new_process || is_log || a_file->worker != b_file->worker ||
                   b->extent.start_ns - a->extent.end_ns > LONGEST_PROFILER_PAUSE_NS
               ? RESTARTED
               : SAME_PROCESS;
}

static int compare_processes(const void *a, const void *b)
{
    return COMPARE(((const struct process *)a)->extent.start_ns,
                   ((const struct process *)b)->extent.start_ns);
}

/* Processes come by start, so only the latest few launches can still be running. */
static size_t find_launch(const struct parting *parting, const struct map *members,
                          const struct process *process)
{
    const struct segment *segment = segment_at(parting, process->first);
    const int64_t start_ns = process->extent.start_ns;
    const size_t count = parting->launches.count;
    const int64_t apart_ns =
        segment->rank->calls_from != CALLS_TRACED ? LONGEST_TIMEOUT_NS : MOST_CLOCK_OFFSET_NS;
    for (size_t i = count; i-- > 0 && count - i <= MOST_LAUNCHES_AT_ONCE;) {
        const struct launch *launch = &parting->launches.at[i];
        const int64_t end_ns = launch->extent.end_ns;
        /* One that recorded nothing comes last. Parts of a job may each have a world of their own.
         */
        if (start_ns > process->extent.end_ns ||
            (map_get(members, map_key((uint32_t)i, segment->identity)) == MAP_ABSENT &&
             (start_ns <= end_ns || !sizes_differ(launch->world_size, segment->rank->world_size)) &&
             (!time_is_date(end_ns) || start_ns - end_ns <= apart_ns))) {
            return i;
        }
    }
    return count;
}

static void find_launches(struct parting *parting)
{
    VECTOR(struct process) processes = {0};
    for (size_t i = 0; i < parting->order.count; i++) {
        const struct segment *segment = segment_at(parting, i);
        const enum sequel sequel =
            i > 0 && segment_at(parting, i - 1)->identity == segment->identity
                ? find_sequel(parting->files, segment_at(parting, i - 1), segment)
                : RESTARTED;
        if (i == 0 || sequel != SAME_PROCESS) {
            VECTOR_PUSH(&processes,
                        (struct process){i, i, INTERVAL_NOTHING, sequel == RESUMED ? i - 1 : NONE});
        }
        VECTOR_LAST(&processes).end = i + 1;
        VECTOR_LAST(&processes).extent =
            interval_cover(VECTOR_LAST(&processes).extent, segment->rank->extent);
    }
    VECTOR_SORT(&processes, compare_processes);
    struct map members = {0};
    for (size_t i = 0; i < processes.count; i++) {
        const struct process *process = &processes.at[i];
        const struct segment *segment = segment_at(parting, process->first);
        const size_t index = find_launch(parting, &members, process);
        if (index == parting->launches.count) {
            VECTOR_PUSH(&parting->launches, (struct launch){.extent = INTERVAL_NOTHING,
                                                            .world_size = UNKNOWN,
                                                            .resumed = NONE});
        }
        assert(parting->launches.at != NULL);
        struct launch *launch = &parting->launches.at[index];
        map_put(&members, map_key((uint32_t)index, segment->identity), i);
        launch->extent = interval_cover(launch->extent, process->extent);
        launch->world_size = (int32_t)quantity_max(launch->world_size, segment->rank->world_size);
        launch->process_count++;
        const size_t resumed =
            process->resumes != NONE ? parting->launch_at[process->resumes] : NONE;
        launch->resumed = launch->resumed == NONE && resumed < index ? resumed : launch->resumed;
        launch->resumer_count += resumed != NONE && resumed == launch->resumed;
        for (size_t place = process->first; place < process->end; place++) {
            parting->launch_at[place] = index;
        }
    }
    map_free(&members);
    VECTOR_FREE(&processes);
}

/* Cycles whose steps go on counting are one run, if every rank goes on. */
static void number_runs(struct parting *parting)
{
    for (size_t i = 0; i < parting->launches.count; i++) {
        struct launch *launch = &parting->launches.at[i];
        const bool resumes =
            launch->resumer_count == launch->process_count &&
            parting->launches.at[launch->resumed].process_count == launch->process_count;
        launch->run = resumes ? parting->launches.at[launch->resumed].run : ++parting->run_count;
    }
}

/* Whether nothing but time parts the launches, and each has calls that might show a clock wrong. */
static bool may_be_clocks(const struct parting *parting)
{
    struct map with_calls = {0};
    bool may = true;
    for (size_t i = 0; i < parting->order.count; i++) {
        const size_t launch = parting->launch_at[i];
        may = may &&
              !sizes_differ(parting->launches.at[launch].world_size,
                            parting->launches.at[0].world_size) &&
              (i == 0 || segment_at(parting, i)->identity != segment_at(parting, i - 1)->identity ||
               launch == parting->launch_at[i - 1]);
        if (segment_at(parting, i)->rank->calls.count > 0) {
            map_put(&with_calls, launch, i);
        }
    }
    may = may && with_calls.count == parting->launches.count;
    map_free(&with_calls);
    return may;
}

static size_t run_at(const struct parting *parting, size_t place)
{
    return parting->launches.at[parting->launch_at[place]].run;
}

static int64_t run_start_ns(const struct parting *parting, size_t run)
{
    size_t i = 0;
    while (parting->launches.at[i].run != run) {
        i++;
    }
    return parting->launches.at[i].extent.start_ns;
}

/* Says nothing if only one of the two has a date: the difference would be decades. */
static void add_how_far(struct buffer *text, int64_t start_ns, int64_t opened_ns)
{
    if (time_is_date(start_ns) != time_is_date(opened_ns)) {
        return;
    }
    const int64_t apart_ns = llabs(opened_ns - start_ns);
    const double minutes = (double)apart_ns / (double)(60 * NS_PER_S);
    if (minutes < 2) {
        buffer_format(text, " from %s", quantity_time(apart_ns).text);
    } else if (minutes < 2 * 60) {
        buffer_format(text, " from %.0f minutes", minutes);
    } else if (minutes < 2 * 24 * 60) {
        buffer_format(text, " from %.0f hours", minutes / 60);
    } else {
        buffer_format(text, " from %.0f days", minutes / (24 * 60));
    }
    buffer_add_text(text, start_ns <= opened_ns ? " earlier" : " later");
}

static void note_left_out(const struct parting *parting, size_t run, size_t chosen,
                          const char *run_name, struct job *job)
{
    struct buffer text = {0};
    struct map named = {0};
    buffer_format(&text, "the files hold %zu runs, and %s is opened; --run %s@%zu opens another",
                  parting->run_count,
                  chosen == parting->launches.at[parting->launches.count - 1].run ? "the newest"
                                                                                  : "an older one",
                  run_name, run);
    add_how_far(&text, run_start_ns(parting, run), run_start_ns(parting, chosen));
    buffer_add_text(&text, ", in");
    for (size_t i = 0; i < parting->order.count; i++) {
        const size_t index = segment_at(parting, i)->file;
        if (run_at(parting, i) == run && map_get(&named, index) == MAP_ABSENT) {
            const struct trace_file *file = &parting->files->at[index];
            if (named.count < MOST_NAMED) {
                buffer_format(&text, "%s %s", named.count > 0 ? "," : "",
                              file->locator.path + file->root_bytes);
            }
            map_put(&named, index, i);
        }
    }
    if (named.count > MOST_NAMED) {
        buffer_format(&text, " and %zu more", named.count - MOST_NAMED);
    }
    problems_note(&job->problems, "%s", text.bytes);
    map_free(&named);
    buffer_free(&text);
}

/* What is wrong with a file that is left out whole, or was assumed of it, is not the job's. */
static void keep_run(const struct parting *parting, size_t chosen, const struct problems *problems,
                     struct job *job)
{
    struct names names = {0};
    struct map kept = {0};
    uint64_t kept_notes = 0;
    uint64_t dropped_notes = 0;
    for (size_t i = 0; i < parting->order.count; i++) {
        struct segment *segment = segment_at(parting, i);
        const name_id file =
            names_intern_text(&names, trace_file_name(&parting->files->at[segment->file]));
        if (run_at(parting, i) == chosen) {
            map_put(&kept, file, i);
            kept_notes |= segment->notes;
        } else {
            dropped_notes |= segment->notes;
            segment_drop(segment);
        }
    }
    for (size_t i = 0; i < problems->list.count; i++) {
        const struct problem *problem = &problems->list.at[i];
        name_id file = NAME_EMPTY;
        if (problem->file == NULL ||
            !names_find(&names, problem->file, strlen(problem->file), &file) ||
            map_get(&kept, file) != MAP_ABSENT) {
            problems_add_copy(&job->problems, problem);
        }
    }
    for (name_id id = 1; id < names_count(&problems->notes); id++) {
        if ((segment_note_bit(id) & dropped_notes & ~kept_notes) == 0) {
            names_carry(&job->problems.notes, &problems->notes, id);
        }
    }
    map_free(&kept);
    names_free(&names);
}

bool launches_choose(struct launch_choice *choice, struct segments *segments,
                     const struct trace_files *files, const struct problems *problems,
                     struct job *job, struct error *error)
{
    struct parting parting = {.segments = segments,
                              .files = files,
                              .order = segments_by_rank(segments),
                              .launch_at = memory_alloc(segments->count, sizeof(size_t))};
    /* The ranks that one file holds ran together, and times that were made up tell nothing. */
    bool comparable = files->count > 1 || (files->count == 1 && trace_file_is_log(&files->at[0]));
    for (size_t i = 0; i < segments->count; i++) {
        comparable = comparable && segments->at[i].rank->time_base == TIME_SHARED &&
                     files->at[segments->at[i].file].shift_ns == 0;
    }
    if (comparable) {
        find_launches(&parting);
        number_runs(&parting);
    }
    const size_t wanted = choice->discovery->launch;
    choice->try_clocks =
        choice->try_clocks && wanted == 0 && parting.run_count > 1 && may_be_clocks(&parting);
    const size_t count = parting.run_count > 0 ? parting.run_count : 1;
    if (count == 1 || choice->try_clocks || wanted > count) {
        problems_merge(&job->problems, problems);
    } else {
        const size_t chosen = wanted > 0 ? wanted : VECTOR_LAST(&parting.launches).run;
        for (size_t run = count; run > 0 && count - run <= MOST_NAMED; run--) {
            if (run != chosen) {
                note_left_out(&parting, run, chosen, choice->discovery->run_name, job);
            }
        }
        keep_run(&parting, chosen, problems, job);
    }
    free(parting.launch_at);
    VECTOR_FREE(&parting.launches);
    VECTOR_FREE(&parting.order);
    return wanted <= count || error_set(error, "%s: holds %zu run%s, so --run has no @%zu",
                                        job->title, count, text_plural(count), wanted);
}

bool launches_agree(const struct job *job)
{
    struct interval shared = INTERVAL_EVERYTHING; /* inverted by a pause between ranks */
    for (size_t i = 0; i < job->ranks.count; i++) {
        const struct rank *rank = job->ranks.at[i];
        if (rank->extent.start_ns <= rank->extent.end_ns) {
            shared = interval_clip(shared, job_interval(job, rank, rank->extent));
        }
    }
    return shared.start_ns <= quantity_add(shared.end_ns, MOST_CLOCK_OFFSET_NS);
}

/* Adds the pauses after which a track repeats a step that it had left behind. */
static void find_restarts(const struct detail *detail, const struct spans *spans,
                          struct intervals *restarts)
{
    struct map seen = {0};
    int64_t highest = UNKNOWN;
    for (size_t i = 0; i < spans->count; i++) {
        const struct span *span = &spans->at[i];
        const int64_t step = detail_facts(detail, span)->step;
        const uint64_t key = hash_mix(hash_mix(0, span->name), (uint64_t)step);
        if (step != UNKNOWN && step < highest && map_get(&seen, key) != MAP_ABSENT) {
            size_t first = i;
            /* What the new launch did before its first step belongs to it. */
            while (first > 1 && i - first < MOST_SPANS_BEFORE_STEPS &&
                   detail_facts(detail, &spans->at[first - 1])->step == UNKNOWN &&
                   spans->at[first].start_ns - span_end_ns(&spans->at[first - 1]) <
                       LEAST_RELAUNCH_NS) {
                first--;
            }
            /* The span before may be one that the old launch never ended. */
            const struct span *before = &spans->at[first - 1];
            const struct interval pause = {span_end_ns(before) <= spans->at[first].start_ns
                                               ? span_end_ns(before)
                                               : before->start_ns,
                                           spans->at[first].start_ns};
            if (interval_length(pause) >= LEAST_RELAUNCH_NS) {
                intervals_add(restarts, pause);
                map_free(&seen);
                highest = UNKNOWN;
            }
        }
        map_put(&seen, key, i);
        highest = quantity_max(highest, step);
    }
    map_free(&seen);
}

static void move_spans(struct detail *to, struct spans *moved, const struct detail *from,
                       struct spans *spans, int64_t from_ns)
{
    size_t first = 0;
    BISECT(first, spans->count, spans->at[first].start_ns < from_ns);
    for (size_t i = first; i < spans->count; i++) {
        VECTOR_PUSH(moved, detail_carry_span(to, from, &spans->at[i]));
    }
    spans->count = first;
}

/* Moves all from `from_ns` on to a new rank of the recording. */
static void part_rank(struct recording *recording, struct rank *rank, int64_t from_ns)
{
    struct rank *later = rank_copy(rank);
    later->detail = detail_new();
    VECTOR_PUSH(&recording->ranks, later);
    const struct detail *from = rank->detail;
    struct detail *to = later->detail;
    for (size_t i = 0; i < from->tracks.count; i++) {
        struct track *track = &from->tracks.at[i];
        detail_add_track(to, track->kind, names_text(&from->names, track->name));
        struct track *moved = &VECTOR_LAST(&to->tracks);
        moved->process = names_carry(&to->names, &from->names, track->process);
        moved->thread = names_carry(&to->names, &from->names, track->thread);
        move_spans(to, &moved->spans, from, &track->spans, from_ns);
        move_spans(to, &moved->marks, from, &track->marks, from_ns);
        size_t first = 0;
        BISECT(first, track->samples.count, track->samples.at[first].time_ns < from_ns);
        if (first < track->samples.count) {
            VECTOR_APPEND(&moved->samples, track->samples.at + first, track->samples.count - first);
        }
        track->samples.count = first;
    }
}

void launches_part_log(struct recording *recording)
{
    for (size_t i = 0, count = recording->ranks.count; i < count; i++) {
        struct rank *rank = recording->ranks.at[i];
        struct intervals restarts = {0};
        for (size_t j = 0; j < rank->detail->tracks.count && restarts.count == 0; j++) {
            find_restarts(rank->detail, &rank->detail->tracks.at[j].spans, &restarts);
        }
        for (size_t j = restarts.count; j-- > 0 && restarts.count - j <= MOST_LAUNCHES_IN_LOG;) {
            part_rank(recording, rank,
                      restarts.at[j].start_ns + interval_length(restarts.at[j]) / 2);
        }
        VECTOR_FREE(&restarts);
    }
}
