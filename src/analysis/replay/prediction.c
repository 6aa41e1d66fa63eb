#include "analysis/replay/prediction.h"

#include "model/self_time.h"
#include "model/work_span.h"

struct job *prediction_new(const struct job *measured)
{
    struct job *job = job_new(measured->title);
    job->nature = JOB_PREDICTED;
    job->synthetic = measured->synthetic;
    job->world_size = measured->world_size;
    job->pp_size = measured->pp_size;
    for (size_t i = 0; i < measured->ranks.count; i++) {
        const struct rank *original = measured->ranks.at[i];
        struct rank *rank = rank_new(NULL);
        rank->place = original->place;
        rank->world_size = original->world_size;
        rank->pp_size = original->pp_size;
        rank->host = names_carry(&rank->names, &original->names, original->host);
        rank->label = names_carry(&rank->names, &original->names, original->label);
        rank->time_base = TIME_FROM_ZERO;
        detail_add_track(rank->detail, TRACK_THREAD, "predicted");
        VECTOR_PUSH(&job->ranks, rank);
    }
    return job;
}

static void add_span(struct detail *detail, const struct work_item *item)
{
    struct facts facts = FACTS_UNKNOWN;
    facts.work = item->work;
    facts.step = item->step;
    const struct span span = {
        .start_ns = item->start_ns,
        .end_ns = item->end_ns,
        .record = RECORD_NONE,
        .name = names_intern_text(&detail->names, work_span_name(item->work.kind)),
        .facts = detail_add_facts(detail, &facts),
        .span_class = (uint8_t)work_span_class(item->work.kind),
    };
    VECTOR_PUSH(&detail->tracks.at[0].spans, span);
}

static struct name_total *total_named(struct rank_step *step, name_id name)
{
    for (size_t i = 0; i < step->totals.count; i++) {
        if (step->totals.at[i].name == name) {
            return &step->totals.at[i];
        }
    }
    VECTOR_PUSH(&step->totals, (struct name_total){.name = name});
    return &VECTOR_LAST(&step->totals);
}

void prediction_add_work(struct rank *rank, const struct work *work, int64_t step,
                         struct interval time, struct interval extent)
{
    const name_id name = names_intern_text(&rank->names, work_span_name(work->kind));
    const struct work_item item = {.work = *work,
                                   .start_ns = time.start_ns,
                                   .end_ns = time.end_ns,
                                   .busy_ns = interval_length(time),
                                   .step = step,
                                   .name = name};
    struct rank_step *own = rank_ensure_step(rank, step);
    own->extent = interval_cover(own->extent, extent);
    intervals_add(&own->busy, time);
    self_time_count(total_named(own, name), item.busy_ns, item.busy_ns);
    if (work->kind != WORK_NONE) {
        VECTOR_PUSH(&rank->items, item);
    }
    add_span(rank->detail, &item);
    rank->extent = interval_cover(rank->extent, extent);
    rank->chunks = (int32_t)quantity_max(rank->chunks, work->chunk + 1);
    rank->busy_from = work->kind != WORK_NONE ? BUSY_LABELS : BUSY_SPANS;
    rank->span_count++;
}
