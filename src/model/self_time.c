#include "model/self_time.h"

#include "base/memory.h"

#include <string.h>

/* Older profilers cut starts and lengths to whole microseconds, each on its own. */
#define ROUNDING_NS NS_PER_US

/* Far more than any library needs to open a label; it keeps the walk linear. */
enum { MOST_OPENING_FRAMES = 64 };

struct frame {
    size_t index;
    size_t parent;
    int64_t end_ns;
    int64_t covered_until_ns; /* by its children so far, which come by start */
    int64_t self_ns;
};

struct walk {
    const struct span *spans;
    VECTOR(struct frame) stack;
    void (*visit)(void *context, size_t index, struct nesting nesting);
    void *context;
};

static void leave_frame(struct walk *walk)
{
    struct frame left = walk->stack.at[--walk->stack.count];
    walk->visit(walk->context, left.index, (struct nesting){left.parent, left.self_ns});
}

static void cover(struct frame *parent, struct interval child)
{
    struct interval fresh =
        interval_clip(child, (struct interval){parent->covered_until_ns, parent->end_ns});
    parent->self_ns -= interval_length(fresh);
    parent->covered_until_ns = quantity_max(parent->covered_until_ns, fresh.end_ns);
}

static bool holds(const struct frame *frame, const struct span *span)
{
    int64_t inside_ns = frame->end_ns - span->start_ns;
    return inside_ns > 0 &&
           span_end_ns(span) - frame->end_ns <= quantity_min(inside_ns, ROUNDING_NS);
}

static bool is_label_and_frame(const struct span *label, const struct span *frame)
{
    return label->role == ROLE_ANNOTATION && frame->role == ROLE_PYTHON;
}

/* Leaves the frames that are over. False if the span crosses the end of the one that remains. */
static bool find_parent(struct walk *walk, const struct span *span, struct interval inside)
{
    while (walk->stack.count > 0 && !holds(&VECTOR_LAST(&walk->stack), span)) {
        struct frame *top = &VECTOR_LAST(&walk->stack);
        if (top->end_ns - span->start_ns > ROUNDING_NS) {
            if (!is_label_and_frame(&walk->spans[top->index], span)) {
                return false;
            }
            cover(top, inside);
        }
        leave_frame(walk);
    }
    return true;
}

/* Puts a label on the stack beneath the Python frames that opened it, which it outlasts. False if
 * it crosses anything else. */
static bool enter_label(struct walk *walk, size_t index, struct interval inside)
{
    const struct span *span = &walk->spans[index];
    struct frame label = {index, NESTING_NO_PARENT, span_end_ns(span), span->start_ns,
                          interval_length(inside)};
    size_t depth = walk->stack.count;
    for (; depth > 0 && !holds(&walk->stack.at[depth - 1], span); depth--) {
        const struct frame *crossed = &walk->stack.at[depth - 1];
        if (!is_label_and_frame(span, &walk->spans[crossed->index]) ||
            walk->stack.count - depth == MOST_OPENING_FRAMES) {
            return false;
        }
        cover(&label, interval_clip(inside, (struct interval){INT64_MIN, crossed->end_ns}));
    }
    if (depth > 0) {
        cover(&walk->stack.at[depth - 1], inside);
        label.parent = walk->stack.at[depth - 1].index;
    }
    VECTOR_PUSH(&walk->stack, label);
    memmove(&walk->stack.at[depth + 1], &walk->stack.at[depth],
            (walk->stack.count - 1 - depth) * sizeof label);
    walk->stack.at[depth] = label;
    return true;
}

void self_time_walk(const struct track *track, struct interval within,
                    void (*visit)(void *context, size_t index, struct nesting nesting),
                    void *context)
{
    struct walk walk = {.spans = track->spans.at, .visit = visit, .context = context};
    for (size_t i = 0; i < track->spans.count && track->spans.at[i].start_ns < within.end_ns; i++) {
        const struct span *span = &track->spans.at[i];
        struct interval inside = interval_clip(span_interval(span), within);
        struct nesting nesting = {NESTING_NO_PARENT, interval_length(inside)};
        bool is_apart = span->detached || span->role == ROLE_RECORDING;
        if (is_apart || !find_parent(&walk, span, inside)) {
            if (is_apart || !enter_label(&walk, i, inside)) {
                visit(context, i, nesting);
            }
            continue;
        }
        if (walk.stack.count > 0) {
            cover(&VECTOR_LAST(&walk.stack), inside);
            nesting.parent = VECTOR_LAST(&walk.stack).index;
        }
        bool childless = span_is_on_device(span) || i + 1 == track->spans.count ||
                         span[1].start_ns >= span_end_ns(span);
        if (childless) {
            visit(context, i, nesting);
        } else {
            VECTOR_PUSH(&walk.stack, (struct frame){i, nesting.parent, span_end_ns(span),
                                                    span->start_ns, nesting.self_ns});
        }
    }
    while (walk.stack.count > 0) {
        leave_frame(&walk);
    }
    VECTOR_FREE(&walk.stack);
}

int64_t self_time_of_part(const struct track *track, size_t *next, struct interval part)
{
    const struct spans *spans = &track->spans;
    struct frame frame = {
        .end_ns = part.end_ns, .covered_until_ns = part.start_ns, .self_ns = interval_length(part)};
    while (*next < spans->count && spans->at[*next].start_ns < part.end_ns) {
        const struct span *child = &spans->at[*next];
        if (!child->detached) {
            cover(&frame, span_interval(child));
            if (span_end_ns(child) > part.end_ns) {
                break;
            }
        }
        ++*next;
    }
    return frame.self_ns;
}

struct wanted_span {
    size_t index;
    struct nesting nesting;
};

static void keep_if_wanted(void *context, size_t index, struct nesting nesting)
{
    struct wanted_span *wanted = context;
    if (index == wanted->index) {
        wanted->nesting = nesting;
    }
}

struct nesting self_time_of_span(const struct track *track, size_t index)
{
    struct wanted_span wanted = {.index = index};
    struct interval until_its_end = {INT64_MIN, span_end_ns(&track->spans.at[index]) + 1};
    self_time_walk(track, until_its_end, keep_if_wanted, &wanted);
    return wanted.nesting;
}

struct tally {
    struct name_totals totals;
    uint32_t *rows; /* by name: one past its index in the totals */
    struct interval within;
    const struct track *track;
};

static void tally_span(struct tally *tally, const struct span *span, int64_t self_ns)
{
    if (!span_reaches_into(span, tally->within) || !self_time_is_counted(span)) {
        return;
    }
    if (tally->rows[span->name] == 0) {
        VECTOR_PUSH(&tally->totals, (struct name_total){.name = span->name});
        tally->rows[span->name] = (uint32_t)tally->totals.count;
    }
    struct name_total *total = &tally->totals.at[tally->rows[span->name] - 1];
    total->is_kernel |= span->role == ROLE_KERNEL;
    total->is_step |= span->span_class == CLASS_STEP;
    self_time_count(total, interval_length(interval_clip(span_interval(span), tally->within)),
                    self_ns);
}

static void tally_visited(void *context, size_t index, struct nesting nesting)
{
    struct tally *tally = context;
    tally_span(tally, &tally->track->spans.at[index], nesting.self_ns);
}

struct name_totals self_time_totals(const struct detail *detail, struct interval within)
{
    struct tally tally = {.rows = memory_alloc(names_count(&detail->names), sizeof *tally.rows),
                          .within = within};
    for (size_t t = 0; t < detail->tracks.count; t++) {
        tally.track = &detail->tracks.at[t];
        self_time_walk(tally.track, within, tally_visited, &tally);
        for (size_t i = 0; i < tally.track->marks.count; i++) {
            if (tally.track->marks.at[i].role == ROLE_COMMUNICATION) {
                tally_span(&tally, &tally.track->marks.at[i], 0);
            }
        }
    }
    free(tally.rows);
    return tally.totals;
}
