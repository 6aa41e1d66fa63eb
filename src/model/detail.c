#include "model/detail.h"

#include "base/memory.h"

static struct span repack(struct detail *detail, const struct span *span,
                          const struct span_fields *fields)
{
    struct span packed;
    span_pack(&packed, fields, &detail->overflows);
    packed.detached = span->detached;
    return packed;
}

void detail_set_facts(struct detail *detail, struct span *span, uint32_t facts)
{
    struct span_fields fields = span_unpack(span);
    fields.facts = facts;
    *span = repack(detail, span, &fields);
}

void detail_set_correlation(struct detail *detail, struct span *span, uint32_t correlation)
{
    struct span_fields fields = span_unpack(span);
    fields.correlation = correlation;
    *span = repack(detail, span, &fields);
}

struct detail *detail_new(void)
{
    return memory_alloc(1, sizeof(struct detail));
}

void detail_free(struct detail *detail)
{
    if (detail == NULL) {
        return;
    }
    for (size_t i = 0; i < detail->tracks.count; i++) {
        struct track *track = &detail->tracks.at[i];
        VECTOR_FREE(&track->spans);
        VECTOR_FREE(&track->marks);
        VECTOR_FREE(&track->samples);
    }
    VECTOR_FREE(&detail->tracks);
    VECTOR_FREE(&detail->facts);
    arena_free(&detail->overflows);
    names_free(&detail->names);
    free(detail);
}

size_t detail_add_track(struct detail *detail, enum track_kind kind, const char *name)
{
    struct track track = {.kind = kind, .name = names_intern_text(&detail->names, name)};
    VECTOR_PUSH(&detail->tracks, track);
    return detail->tracks.count - 1;
}

uint32_t detail_add_facts(struct detail *detail, const struct facts *facts)
{
    const struct facts copy = *facts;
    VECTOR_PUSH(&detail->facts, copy);
    return (uint32_t)detail->facts.count;
}

const struct facts *detail_facts(const struct detail *detail, const struct span *span)
{
    static const struct facts unknown = FACTS_UNKNOWN_FIELDS;
    return span_facts(span) > 0 ? &detail->facts.at[span_facts(span) - 1] : &unknown;
}

static inline int compare_spans(const void *left, const void *right)
{
    const struct span *a = left;
    const struct span *b = right;
    if (a->start_ns != b->start_ns) {
        return COMPARE(a->start_ns, b->start_ns);
    }
    return span_length_ns(a) != span_length_ns(b) ? COMPARE(span_length_ns(b), span_length_ns(a))
                                                  : COMPARE(span_record(a), span_record(b));
}

static int compare_samples(const void *a, const void *b)
{
    return COMPARE(((const struct sample *)a)->time_ns, ((const struct sample *)b)->time_ns);
}

void track_sort(struct track *track)
{
    VECTOR_SORT_INLINE(&track->spans, compare_spans);
    VECTOR_SORT(&track->marks, compare_spans);
    VECTOR_SORT(&track->samples, compare_samples);
}

void detail_sort(struct detail *detail)
{
    for (size_t i = 0; i < detail->tracks.count; i++) {
        track_sort(&detail->tracks.at[i]);
    }
}

void facts_carry(struct facts *facts, struct names *to, const struct names *from)
{
    name_id *const ids[] = {&facts->operation, &facts->group, &facts->group_name, &facts->marker,
                            &facts->extra};
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        *ids[i] = names_carry(to, from, *ids[i]);
    }
}

struct span detail_carry_span(struct detail *into, const struct detail *from,
                              const struct span *span)
{
    struct span_fields fields = span_unpack(span);
    fields.name = names_carry(&into->names, &from->names, span->name);
    if (fields.facts > 0) {
        struct facts facts = *detail_facts(from, span);
        facts_carry(&facts, &into->names, &from->names);
        fields.facts = detail_add_facts(into, &facts);
    }
    return repack(into, span, &fields);
}

static void carry_spans(struct spans *spans, struct detail *into, const struct detail *from)
{
    for (size_t i = 0; i < spans->count; i++) {
        spans->at[i] = detail_carry_span(into, from, &spans->at[i]);
    }
}

void detail_take_track(struct detail *into, struct detail *from, size_t track)
{
    struct track taken = from->tracks.at[track];
    from->tracks.at[track] = (struct track){.kind = taken.kind};
    name_id *const ids[] = {&taken.name, &taken.process, &taken.thread};
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        *ids[i] = names_carry(&into->names, &from->names, *ids[i]);
    }
    carry_spans(&taken.spans, into, from);
    carry_spans(&taken.marks, into, from);
    VECTOR_PUSH(&into->tracks, taken);
}

size_t detail_bytes(const struct detail *detail)
{
    size_t bytes = sizeof *detail + detail->facts.count * sizeof(struct facts) +
                   arena_bytes(&detail->overflows) +
                   detail->names.slot_count * sizeof(struct name_slot);
    for (name_id id = 1; id < names_count(&detail->names); id++) {
        bytes += sizeof(struct name) + names_length(&detail->names, id) + 1;
    }
    for (size_t i = 0; i < detail->tracks.count; i++) {
        const struct track *track = &detail->tracks.at[i];
        bytes += sizeof *track + (track->spans.count + track->marks.count) * sizeof(struct span) +
                 track->samples.count * sizeof(struct sample);
    }
    return bytes;
}

static void unshare_spans(struct detail *detail, struct spans *spans)
{
    VECTOR_UNSHARE(spans);
    for (size_t i = 0; i < spans->count; i++) {
        const struct span_fields fields = span_unpack(&spans->at[i]);
        spans->at[i] = repack(detail, &spans->at[i], &fields);
    }
}

struct detail *detail_copy(const struct detail *detail)
{
    struct detail *copy = detail_new();
    copy->names = names_copy(&detail->names);
    VECTOR_APPEND(&copy->facts, detail->facts.at, detail->facts.count);
    VECTOR_APPEND(&copy->tracks, detail->tracks.at, detail->tracks.count);
    for (size_t i = 0; i < copy->tracks.count; i++) {
        unshare_spans(copy, &copy->tracks.at[i].spans);
        unshare_spans(copy, &copy->tracks.at[i].marks);
        VECTOR_UNSHARE(&copy->tracks.at[i].samples);
    }
    return copy;
}
