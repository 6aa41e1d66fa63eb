#include "analysis/measure/totals.h"

#include "base/quantity.h"
#include "base/text.h"
#include "model/span_name.h"

#include <string.h>

static void add_total(struct totals *totals, const struct names *names,
                      const struct name_total *added)
{
    const name_id name =
        totals->without_addresses
            ? span_name_intern_alike(&totals->names, names_text(names, added->name))
            : names_carry(&totals->names, names, added->name);
    while (totals->rows.count <= name) {
        const struct name_total empty = {.name = (name_id)totals->rows.count};
        VECTOR_PUSH(&totals->rows, empty);
    }
    struct name_total *row = &totals->rows.at[name];
    row->min_ns = row->count > 0 ? quantity_min(row->min_ns, added->min_ns) : added->min_ns;
    row->max_ns = quantity_max(row->max_ns, added->max_ns);
    row->count += added->count;
    row->total_ns = quantity_add(row->total_ns, added->total_ns);
    row->self_ns = quantity_add(row->self_ns, added->self_ns);
    row->is_kernel |= added->is_kernel;
    row->is_step |= added->is_step;
}

static bool add_range(struct totals *totals, const struct job *job, size_t rank_index,
                      struct interval stored, struct error *error)
{
    const struct detail *detail = job_acquire_detail(job, rank_index, error);
    if (detail == NULL) {
        return false;
    }
    struct name_totals found = self_time_totals(detail, stored);
    for (size_t i = 0; i < found.count; i++) {
        add_total(totals, &detail->names, &found.at[i]);
    }
    VECTOR_FREE(&found);
    job_release_detail(job, rank_index, detail);
    return true;
}

/* The spans that outlast a step, each with as many of its parts as were chosen. */
struct cut_spans {
    struct name_totals joined;
    struct map indices;
};

static void join_part(struct cut_spans *cut, const struct name_total *part)
{
    const size_t index = map_number(&cut->indices, map_key(part->name, part->part_of));
    if (index >= cut->joined.count) {
        VECTOR_PUSH(&cut->joined, (struct name_total){.name = part->name, .count = 1});
    }
    struct name_total *span = &cut->joined.at[index];
    span->min_ns = span->max_ns = span->total_ns = quantity_add(span->total_ns, part->total_ns);
    span->self_ns = quantity_add(span->self_ns, part->self_ns);
}

bool totals_add_rank(struct totals *totals, const struct job *job, size_t rank_index,
                     const struct question *question, struct error *error)
{
    if (progress_cancelled(question->progress)) {
        return error_set(error, "cancelled");
    }
    const struct rank *rank = job->ranks.at[rank_index];
    if (question->only != NULL && question->only != rank) {
        return true;
    }
    const struct scope *scope = &question->scope;
    struct interval range = job_stored_interval(job, rank, scope->range);
    struct interval chosen = INTERVAL_NOTHING;
    struct cut_spans cut = {0};
    for (size_t i = 0; i < rank->steps.count; i++) {
        const struct rank_step *step = &rank->steps.at[i];
        if (!scope_has_step(scope, step->number)) {
            continue;
        }
        chosen = interval_cover(chosen, step->extent);
        for (size_t j = 0; j < step->totals.count && !scope_has_range(scope); j++) {
            if (step->totals.at[j].part_of == 0) {
                add_total(totals, &rank->names, &step->totals.at[j]);
            } else {
                join_part(&cut, &step->totals.at[j]);
            }
        }
    }
    for (size_t i = 0; i < cut.joined.count; i++) {
        add_total(totals, &rank->names, &cut.joined.at[i]);
    }
    VECTOR_FREE(&cut.joined);
    map_free(&cut.indices);
    /* One more nanosecond takes in a mark at the very end. */
    chosen.end_ns = quantity_add(chosen.end_ns, 1);
    range = interval_clip(range, chosen);
    return !scope_has_range(scope) || interval_length(range) == 0 ||
           add_range(totals, job, rank_index, range, error);
}

bool totals_add_job(struct totals *totals, const struct job *job, const struct question *question,
                    struct error *error)
{
    for (size_t i = 0; i < job->ranks.count; i++) {
        if (!totals_add_rank(totals, job, i, question, error)) {
            return false;
        }
    }
    return true;
}

static int compare_longest_first(const void *left, const void *right)
{
    const struct named_total *a = left;
    const struct named_total *b = right;
    const int order = COMPARE(b->total->total_ns, a->total->total_ns);
    return order != 0 ? order : strcmp(a->name, b->name);
}

struct named_totals totals_longest_first(const struct totals *totals)
{
    struct named_totals ranked = {0};
    for (size_t i = 0; i < totals->rows.count; i++) {
        const struct name_total *total = &totals->rows.at[i];
        if (total->count > 0) {
            VECTOR_PUSH(&ranked,
                        (struct named_total){total, names_text(&totals->names, total->name)});
        }
    }
    VECTOR_SORT(&ranked, compare_longest_first);
    return ranked;
}

void totals_add_short_name(struct buffer *out, const struct totals *totals, name_id name)
{
    if (totals->rows.at[name].is_kernel) {
        span_name_add_short(out, names_text(&totals->names, name));
    } else {
        buffer_add_text(out, names_text(&totals->names, name));
    }
}

void totals_free(struct totals *totals)
{
    names_free(&totals->names);
    VECTOR_FREE(&totals->rows);
}
