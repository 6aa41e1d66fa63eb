#include "link/kineto.h"

#include "base/quantity.h"
#include "base/text.h"
#include "model/self_time.h"

#include <string.h>

bool kineto_is_step(const char *name)
{
    return text_starts_with(name, "ProfilerStep#");
}

bool kineto_is_open_transfer(const char *name)
{
    return text_starts_with(name, "gloo:send") || text_starts_with(name, "gloo:recv");
}

static bool is_operator(const struct span *span)
{
    return span->role == ROLE_OPERATOR || span->role == ROLE_ANNOTATION;
}

static size_t count_operators(const struct detail *detail)
{
    size_t count = 0;
    for (size_t t = 0; t < detail->tracks.count; t++) {
        const struct spans *spans = &detail->tracks.at[t].spans;
        for (size_t i = 0; i < spans->count; i++) {
            count += is_operator(&spans->at[i]);
        }
    }
    return count;
}

static const struct chrome_id *ids_of(const struct kineto *kineto, const struct span *span)
{
    static const struct chrome_id unknown = {.external_id = UNKNOWN,
                                             .record_function_id = UNKNOWN,
                                             .event_index = UNKNOWN,
                                             .sequence_number = UNKNOWN,
                                             .stream = UNKNOWN};
    const struct chrome_id *ids = chrome_ids_find(&kineto->ids, span_record(span));
    return ids != NULL ? ids : &unknown;
}

static void keep_exclusive(void *context, size_t index, struct nesting nesting)
{
    ((struct host_operator *)context)[index].exclusive_ns = nesting.self_ns;
}

/* Exclusive time leaves out other operators only: launch calls and Python frames have no nodes that
 * could take it. */
static void add_operators(struct kineto *kineto, uint32_t track)
{
    const struct spans *spans = &kineto->rank->detail->tracks.at[track].spans;
    const size_t first = kineto->operators.count;
    struct track stack = {0};
    for (size_t i = 0; i < spans->count; i++) {
        struct span span = spans->at[i];
        const char *name = kineto_text(kineto, span.name);
        if (is_operator(&span) && kineto_is_step(name)) {
            VECTOR_PUSH(&kineto->steps, &spans->at[i]);
            kineto->step_track = track;
        } else if (is_operator(&span)) {
            span.detached = kineto_is_open_transfer(name) && stack.spans.count > 0 &&
                            span_end_ns(&span) > span_end_ns(&VECTOR_LAST(&stack.spans));
            VECTOR_PUSH(&stack.spans, span);

            VECTOR_PUSH(&kineto->operators, (struct host_operator){.span = &spans->at[i],
                                                                   .ids = ids_of(kineto, &span),
                                                                   .track = track,
                                                                   .node = NO_INDEX});
        }
    }
    if (stack.spans.count > 0) {
        self_time_walk(&stack, INTERVAL_EVERYTHING, keep_exclusive, kineto->operators.at + first);
    }
    VECTOR_FREE(&stack.spans);
}

static bool read_recording(struct kineto *kineto, struct source *source,
                           const struct link_inputs *inputs, struct error *error)
{
    struct file_head head = {.path = kineto->file, .locator = source_locator(source)};
    if (!source_peek(source, &head.bytes, &head.length, error)) {
        return false;
    }
    if (!format_chrome.sniff(&head)) {
        const struct format *format = format_sniff(&head);
        return error_set(error, "%s: not a Kineto trace%s%s", kineto->file,
                         format != NULL ? "; its format is " : "",
                         format != NULL ? format->description : "");
    }
    const struct read_options options = {.threads = inputs->threads, .progress = inputs->progress};
    const struct chrome_options chrome = {.ids = &kineto->ids};
    if (!chrome_read(source, &options, &chrome, &kineto->recording, error)) {
        return false;
    }
    size_t most = 0;
    for (size_t i = 0; i < kineto->recording.ranks.count; i++) {
        const size_t count = count_operators(kineto->recording.ranks.at[i]->detail);
        if (count >= most) {
            most = count;
            kineto->rank = kineto->recording.ranks.at[i];
        }
    }
    return true;
}

bool kineto_load(struct kineto *kineto, const struct link_inputs *inputs, struct problems *problems,
                 struct error *error)
{
    *kineto = (struct kineto){.file = inputs->kineto};
    struct source *source = source_open(kineto->file, NULL, inputs->progress, error);
    const bool read = source != NULL && read_recording(kineto, source, inputs, error);
    source_close(source);
    if (!read) {
        return false;
    }
    problems_merge(problems, &kineto->recording.problems);
    for (uint32_t track = 0; track < kineto->rank->detail->tracks.count; track++) {
        add_operators(kineto, track);
    }
    return kineto->operators.count > 0 ||
           error_set(error, "%s: holds no CPU operator; record with ProfilerActivity.CPU",
                     kineto->file);
}

static bool is_over(const struct span *span, const struct span *launch)
{
    return span_end_ns(span) < launch->start_ns ||
           (span_end_ns(span) == launch->start_ns && span_end_ns(launch) > span_end_ns(span));
}

/* Maps the correlation of each launch on a track to the innermost linked operator around it.
 * `*next` is the track's first operator, and becomes the next track's. */
static void find_launchers(const struct kineto *kineto, uint32_t track, size_t *next,
                           struct map *launchers)
{
    const struct spans *spans = &kineto->rank->detail->tracks.at[track].spans;
    const struct host_operator *operators = kineto->operators.at;
    size_t end = *next;
    while (end < kineto->operators.count && operators[end].track == track) {
        end++;
    }
    VECTOR(const struct host_operator *) open = {0};
    for (size_t i = 0; i < spans->count; i++) {
        const struct span *launch = &spans->at[i];
        if (launch->role != ROLE_LAUNCH || span_correlation(launch) == 0) {
            continue;
        }
        for (; *next < end && operators[*next].span->start_ns <= launch->start_ns; ++*next) {
            if (operators[*next].node != NO_INDEX &&
                !kineto_is_open_transfer(kineto_text(kineto, operators[*next].span->name))) {
                VECTOR_PUSH(&open, &operators[*next]);
            }
        }
        while (open.count > 0 && is_over(VECTOR_LAST(&open)->span, launch)) {
            open.count--;
        }
        if (open.count > 0) {
            map_put(launchers, span_correlation(launch), VECTOR_LAST(&open)->node);
        }
    }
    VECTOR_FREE(&open);
    *next = end;
}

static int compare_launched(const void *left, const void *right)
{
    const struct device_operator *a = left;
    const struct device_operator *b = right;
    return a->launcher != b->launcher ? COMPARE(a->launcher, b->launcher)
                                      : COMPARE(a->span->start_ns, b->span->start_ns);
}

/* Fills are left out, as chakra_trace_link leaves them out. */
static size_t add_launched(struct kineto *kineto, uint32_t index, const struct map *launchers)
{
    const struct track *track = &kineto->rank->detail->tracks.at[index];
    const char *thread = kineto_text(kineto, track->thread);
    int64_t own_stream = index;
    quantity_parse_integer(thread, strlen(thread), &own_stream);
    size_t left = 0;
    for (size_t i = 0; i < track->spans.count; i++) {
        const struct span *span = &track->spans.at[i];
        if (!span_is_on_device(span)) {
            continue;
        }
        const struct chrome_id *ids = ids_of(kineto, span);
        const char *category = names_text(&kineto->ids.categories, ids->category);
        const size_t launcher = map_get(launchers, span_correlation(span));
        if (strcasestr(category, "memset") != NULL) {
            continue;
        }
        if (launcher == MAP_ABSENT) {
            left++;
            continue;
        }
        VECTOR_PUSH(&kineto->launched,
                    (struct device_operator){span, category[0] != '\0' ? category : "kernel",
                                             ids->stream != UNKNOWN ? ids->stream : own_stream,
                                             index, (uint32_t)launcher});
    }
    return left;
}

size_t kineto_find_launched(struct kineto *kineto)
{
    const size_t track_count = kineto->rank->detail->tracks.count;
    struct map launchers = {0};
    size_t next = 0;
    for (uint32_t track = 0; track < track_count; track++) {
        find_launchers(kineto, track, &next, &launchers);
    }
    size_t left = 0;
    for (uint32_t track = 0; track < track_count; track++) {
        left += add_launched(kineto, track, &launchers);
    }
    map_free(&launchers);
    VECTOR_SORT(&kineto->launched, compare_launched);
    return left;
}

void kineto_free(struct kineto *kineto)
{
    recording_free(&kineto->recording);
    chrome_ids_free(&kineto->ids);
    VECTOR_FREE(&kineto->operators);
    VECTOR_FREE(&kineto->steps);
    VECTOR_FREE(&kineto->launched);
}
