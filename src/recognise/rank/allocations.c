#include "recognise/rank/allocations.h"

#include "base/memory.h"
#include "base/quantity.h"
#include "base/text.h"
#include "model/span_name.h"

#include <math.h>
#include <string.h>
#include <strings.h>

/* A curve is thinned to this many pairs of a highest and a last level, which is finer than a
 * screen, so that a thousand ranks' curves take tens of megabytes. */
#define MOST_LEVEL_PAIRS 2048

/* An exbibyte: no level is higher, so that differences fit. */
#define MOST_BYTES 0x1p60

static bool has_word(const char *name, const char *word)
{
    const size_t length = strlen(word);
    while (*name != '\0') {
        const size_t found = strcspn(name, " _-:./()[]");
        if (found == length && strncasecmp(name, word, length) == 0) {
            return true;
        }
        name += found > 0 ? found : 1;
    }
    return false;
}

/* The bytes in one of a counter's units; 0 unless its name says that it is memory in use, and in
 * what unit. */
static double unit_of(const char *name)
{
    static const char *const others[] = {"s",        "bandwidth", "free", "available", "reserved",
                                         "capacity", "limit",     "vms",  "read",      "write"};
    static const struct {
        const char *word;
        double bytes;
    } units[] = {{"gib", 0x1p30}, {"mib", 0x1p20}, {"kib", 0x1p10},  {"gb", 1e9}, {"mb", 1e6},
                 {"kb", 1e3},     {"bytes", 1},    {"allocated", 1}, {"rss", 1}};
    bool in_use = (has_word(name, "memory") || has_word(name, "mem")) && strchr(name, '%') == NULL;
    for (size_t i = 0; in_use && i < COUNT_OF(others); i++) {
        in_use = !has_word(name, others[i]);
    }
    for (size_t i = 0; in_use && i < COUNT_OF(units); i++) {
        if (has_word(name, units[i].word)) {
            return units[i].bytes;
        }
    }
    return 0;
}

static void sum_changes(struct detail *detail, struct track *track)
{
    for (size_t i = 1; i < track->samples.count; i++) {
        track->samples.at[i].value += track->samples.at[i - 1].value;
    }
    const char *name = names_text(&detail->names, track->name);
    struct buffer summed = {0};
    buffer_add(&summed, name, strlen(name) - strlen(MEMORY_CHANGE));
    buffer_add_text(&summed, MEMORY_RELATIVE_LEVEL);
    track->name = track->thread = names_intern_text(&detail->names, buffer_text(&summed));
    buffer_free(&summed);
}

static struct memory_level level_at(const struct track *track, size_t index, double unit)
{
    const struct sample sample = track->samples.at[index];
    return (struct memory_level){sample.time_ns,
                                 llround(fmax(-MOST_BYTES, fmin(sample.value * unit, MOST_BYTES)))};
}

/* The outermost operator and the user's innermost frame, on the thread that began one last. */
static void find_spans(const struct catalog *catalog, int64_t since_ns,
                       struct memory_step_peak *peak)
{
    const struct detail *detail = catalog->detail;
    int64_t latest_ns = INT64_MIN;
    for (size_t track = 0; track < detail->tracks.count; track++) {
        const struct spans *spans = &detail->tracks.at[track].spans;
        const struct span *first = NULL;
        name_id operator_name = NAME_EMPTY;
        name_id frame = NAME_EMPTY;
        size_t at = 0;
        BISECT(at, spans->count, spans->at[at].start_ns <= peak->time_ns);
        while (at-- > 0 && spans->at[at].start_ns >= since_ns) {
            const struct span *span = &spans->at[at];
            const bool is_frame =
                span_end_ns(span) > peak->time_ns && span->role == ROLE_PYTHON &&
                !span_name_is_library_frame(names_text(&detail->names, span->name));
            const bool operates = span_end_ns(span) > peak->time_ns &&
                                  span->role == ROLE_OPERATOR && span->span_class != CLASS_STEP;
            first = first == NULL && (is_frame || operates) ? span : first;
            frame = is_frame && frame == NAME_EMPTY ? span->name : frame;
            operator_name = operates ? span->name : operator_name;
        }
        if (first != NULL && first->start_ns > latest_ns) {
            latest_ns = first->start_ns;
            peak->operator_name = names_carry(&catalog->rank->names, &detail->names, operator_name);
            peak->frame = names_carry(&catalog->rank->names, &detail->names, frame);
        }
    }
}

static struct memory_step_peak describe_peak(const struct catalog *catalog,
                                             const struct drafts *drafts, int64_t since_ns,
                                             int64_t time_ns)
{
    struct memory_step_peak peak = {.time_ns = time_ns};
    size_t after = 0;
    BISECT(after, drafts->count, drafts->at[after].host.start_ns <= time_ns);
    if (after > 0 && drafts->at[after - 1].host.end_ns >= time_ns &&
        !drafts->at[after - 1].in_graph) {
        peak.item =
            names_intern_text(&catalog->rank->names, work_label(&drafts->at[after - 1].work).text);
    }
    find_spans(catalog, since_ns, &peak);
    return peak;
}

/* Adds the samples from `first` up to `end`, and returns the highest. */
static struct memory_level add_levels(struct memory_curve *curve, const struct track *track,
                                      double unit, size_t first, size_t end)
{
    const size_t stride = track->samples.count / MOST_LEVEL_PAIRS + 1;
    struct memory_level peak = level_at(track, first, unit);
    for (; first < end; first += stride) {
        const size_t last = (end - first < stride ? end : first + stride) - 1;
        size_t highest = first;
        for (size_t i = first; i <= last; i++) {
            highest = track->samples.at[i].value > track->samples.at[highest].value ? i : highest;
        }
        const struct memory_level level = level_at(track, highest, unit);
        peak = level.bytes > peak.bytes ? level : peak;
        VECTOR_PUSH(&curve->levels, level);
        if (highest != last) {
            VECTOR_PUSH(&curve->levels, level_at(track, last, unit));
        }
    }
    return peak;
}

static void add_holdings(struct memory_curve *curve, const struct track *track, double unit,
                         const struct drafts *drafts)
{
    for (size_t i = 0; i < drafts->count; i++) {
        const struct draft *draft = &drafts->at[i];
        size_t first = 0;
        BISECT(first, track->samples.count,
               track->samples.at[first].time_ns < draft->host.start_ns);
        size_t end = first;
        BISECT(end, track->samples.count, track->samples.at[end].time_ns <= draft->host.end_ns);
        if (draft->work.kind == WORK_FORWARD && !draft->in_graph && end > first &&
            (first > 0 || curve->relative)) {
            const int64_t before = first > 0 ? level_at(track, first - 1, unit).bytes : 0;
            VECTOR_PUSH(&curve->holdings,
                        (struct memory_holding){draft->work.chunk,
                                                level_at(track, end - 1, unit).bytes - before});
        }
    }
}

static struct memory_curve make_curve(const struct catalog *catalog, const struct track *track,
                                      double unit, const struct drafts *drafts,
                                      struct step_map *steps)
{
    const char *name = names_text(&catalog->detail->names, track->name);
    const char *suffix = strstr(name, MEMORY_LEVEL);
    struct memory_curve curve = {
        .device =
            names_intern(&catalog->rank->names, name,
                         suffix != NULL && suffix > name ? (size_t)(suffix - name) : strlen(name)),
        .relative = text_ends_with(name, MEMORY_RELATIVE_LEVEL)};
    for (size_t first = 0, end = 0; first < track->samples.count; first = end) {
        const size_t step = steps_index(steps, NULL, track->samples.at[first].time_ns);
        while (end < track->samples.count &&
               steps_index(steps, NULL, track->samples.at[end].time_ns) == step) {
            end++;
        }
        const struct memory_level peak = add_levels(&curve, track, unit, first, end);
        VECTOR_PUSH(&curve.peaks,
                    describe_peak(catalog, drafts, catalog->rank->steps.at[step].extent.start_ns,
                                  peak.time_ns));
    }
    add_holdings(&curve, track, unit, drafts);
    return curve;
}

static void add_failure(const struct catalog *catalog, const struct span *mark,
                        struct step_map *steps)
{
    struct rank *rank = catalog->rank;
    struct memory_step_peak moment = {.time_ns = mark->start_ns};
    find_spans(catalog, rank->steps.at[steps_index(steps, NULL, mark->start_ns)].extent.start_ns,
               &moment);
    VECTOR_PUSH(&rank->memory.failures,
                (struct memory_failure){mark->start_ns, detail_facts(catalog->detail, mark)->bytes,
                                        moment.operator_name});
}

void allocations_find(struct catalog *catalog, const struct drafts *drafts, struct step_map *steps)
{
    struct detail *detail = catalog->detail;
    struct memory_use *use = &catalog->rank->memory;
    name_id failure_name = NAME_EMPTY;
    const bool failed =
        names_find(&detail->names, MEMORY_FAILURE, strlen(MEMORY_FAILURE), &failure_name);
    for (size_t i = 0; i < detail->tracks.count; i++) {
        struct track *track = &detail->tracks.at[i];
        for (size_t mark = 0; failed && mark < track->marks.count; mark++) {
            if (track->marks.at[mark].name == failure_name) {
                add_failure(catalog, &track->marks.at[mark], steps);
            }
        }
        if (track->samples.count == 0) {
            continue;
        }
        if (text_ends_with(names_text(&detail->names, track->name), MEMORY_CHANGE)) {
            sum_changes(detail, track);
        }
        const double unit = unit_of(names_text(&detail->names, track->name));
        if (unit > 0) {
            const struct memory_curve curve = make_curve(catalog, track, unit, drafts, steps);
            VECTOR_PUSH(&use->curves, curve);
        }
    }
    memory_use_finish(use, &catalog->rank->names);
}
