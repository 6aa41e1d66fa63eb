/* One stray time would squeeze a whole run into a single column, so times are held against the
 * file's typical time, the median of a sample. */
#include "base/quantity.h"
#include "formats/chrome/trace.h"

#define SAMPLE_SIZE 255

#define DAY_NS (86400 * NS_PER_S)
#define FARTHEST_NS (365 * DAY_NS)

/* 2001: no machine has been up this long, so a later time counts from the epoch. */
#define EPOCH_LEAST_NS (1000000000 * NS_PER_S)

struct times {
    VECTOR_FIELDS(int64_t);
};

/* Times as written. */
struct bounds {
    int64_t earliest_ns;
    int64_t latest_ns;
    bool zero_is_unset;
};

static size_t time_count(const struct track *track, bool of_spans)
{
    return of_spans ? track->spans.count : track->marks.count + track->samples.count;
}

static int64_t time_at(const struct track *track, bool of_spans, size_t index)
{
    if (of_spans) {
        return track->spans.at[index].start_ns;
    }
    return index < track->marks.count ? track->marks.at[index].start_ns
                                      : track->samples.at[index - track->marks.count].time_ns;
}

/* Takes times at even strides, passing over zeros, which may be unset however many there are. */
static void take_sample(const struct detail *detail, bool of_spans, struct times *sample)
{
    size_t total = 0;
    for (size_t i = 0; i < detail->tracks.count; i++) {
        total += time_count(&detail->tracks.at[i], of_spans);
    }
    size_t next = 0;
    for (size_t i = 0; i < detail->tracks.count; i++) {
        const struct track *track = &detail->tracks.at[i];
        size_t count = time_count(track, of_spans);
        while (next < count) {
            int64_t time_ns = time_at(track, of_spans, next);
            if (time_ns != 0) {
                VECTOR_PUSH(sample, time_ns);
                next += total / SAMPLE_SIZE;
            }
            next++;
        }
        next -= count;
    }
}

static int64_t typical_time(const struct detail *detail)
{
    struct times sample = {0};
    take_sample(detail, true, &sample);
    if (sample.count == 0) {
        take_sample(detail, false, &sample);
    }
    VECTOR_SORT(&sample, vector_compare_int64);
    int64_t typical_ns = sample.count > 0 ? sample.at[(sample.count - 1) / 2] : 0;
    VECTOR_FREE(&sample);
    return typical_ns;
}

static inline bool is_possible(const struct bounds *bounds, int64_t start_ns, int64_t end_ns)
{
    return start_ns >= bounds->earliest_ns && end_ns <= bounds->latest_ns &&
           !(start_ns == 0 && bounds->zero_is_unset);
}

static void report(const struct chrome_trace *trace, int64_t offset, name_id name, int64_t time_ns)
{
    problems_add(&trace->recording->problems, PROBLEM_ABSURD_TIME, trace->file, offset, 1,
                 "\"%.100s\" %s", chrome_text(trace, name),
                 time_ns == 0 ? "is at time zero, far from the rest"
                              : "lies more than a year from the rest");
}

static void settle_spans(const struct chrome_trace *trace, struct bounds bounds,
                         struct spans *spans)
{
    const int64_t base_ns = trace->base_ns;
    size_t kept = 0;
    for (size_t i = 0; i < spans->count; i++) {
        struct span *span = &spans->at[i];
        if (!is_possible(&bounds, span->start_ns, span->end_ns)) {
            report(trace, (int64_t)span->record, span->name, span->start_ns);
            continue;
        }
        if (kept != i) {
            spans->at[kept] = *span;
        }
        spans->at[kept].start_ns += base_ns;
        spans->at[kept++].end_ns += base_ns;
    }
    spans->count = kept;
}

static void settle_samples(const struct chrome_trace *trace, struct bounds bounds,
                           struct track *track)
{
    size_t kept = 0;
    for (size_t i = 0; i < track->samples.count; i++) {
        struct sample sample = track->samples.at[i];
        if (is_possible(&bounds, sample.time_ns, sample.time_ns)) {
            sample.time_ns += trace->base_ns;
            track->samples.at[kept++] = sample;
        } else {
            report(trace, PROBLEM_NO_OFFSET, track->thread, sample.time_ns);
        }
    }
    track->samples.count = kept;
}

void chrome_settle_times(struct chrome_trace *trace)
{
    int64_t typical_ns = typical_time(trace->detail);
    if (typical_ns >= EPOCH_LEAST_NS && trace->base_ns >= EPOCH_LEAST_NS) {
        problems_note(&trace->recording->problems,
                      "times already count from the epoch, so baseTimeNanoseconds is not added");
        trace->base_ns = 0;
    }
    trace->from_epoch = typical_ns + trace->base_ns >= EPOCH_LEAST_NS;
    const struct bounds bounds = {
        .earliest_ns = typical_ns - FARTHEST_NS,
        .latest_ns = quantity_min(typical_ns + FARTHEST_NS, TIME_LIMIT_NS - trace->base_ns),
        .zero_is_unset = trace->from_epoch && typical_ns > DAY_NS,
    };
    for (size_t i = 0; i < trace->detail->tracks.count; i++) {
        struct track *track = &trace->detail->tracks.at[i];
        settle_spans(trace, bounds, &track->spans);
        settle_spans(trace, bounds, &track->marks);
        settle_samples(trace, bounds, track);
    }
}
