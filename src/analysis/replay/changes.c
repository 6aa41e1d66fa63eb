#include "analysis/replay/changes.h"

#include "base/quantity.h"
#include "base/text.h"

#include <string.h>
#include <strings.h>

/* Factors are read to this many decimals, and may be at most MOST_FACTOR. */
enum { FACTOR_DECIMALS = 9, MOST_FACTOR = 1000000 };

#define FACTOR_UNIT 1e9

static const char *const target_names[] = {[SCALE_RANK] = "rank", [SCALE_STAGE] = "stage"};

static bool parse_scale(const char *text, size_t length, struct scale *scale)
{
    const char *colon = memchr(text, ':', length);
    const char *equals = memchr(text, '=', length);
    if (colon == NULL || equals == NULL || equals < colon) {
        return false;
    }
    scale->target = (*text | 0x20) == 's' ? SCALE_STAGE : SCALE_RANK;
    const char *name = target_names[scale->target];
    int64_t number = 0;
    int64_t factor = 0;
    if ((size_t)(colon - text) != strlen(name) || strncasecmp(text, name, strlen(name)) != 0 ||
        !quantity_parse_integer(colon + 1, (size_t)(equals - colon - 1), &number) ||
        !quantity_parse_decimal(equals + 1, length - (size_t)(equals + 1 - text), FACTOR_DECIMALS,
                                &factor)) {
        return false;
    }
    scale->number = (int32_t)number;
    scale->factor = (double)factor / FACTOR_UNIT;
    return number >= 0 && number <= INT32_MAX && factor > 0 && scale->factor <= MOST_FACTOR;
}

bool changes_add_scale(struct changes *changes, const char *text, struct error *error)
{
    do {
        text += strspn(text, " ");
        const size_t length = strcspn(text, ",");
        struct scale scale;
        if (!parse_scale(text, length, &scale)) {
            return error_set(error,
                             "'%.*s' is not a rank or stage with a factor above 0 for its time, "
                             "such as rank:2=0.8 or stage:3=0.5",
                             (int)length, text);
        }
        VECTOR_PUSH(&changes->scales, scale);
        text += length;
    } while (*text++ == ',');
    return true;
}

void changes_free(struct changes *changes)
{
    VECTOR_FREE(&changes->scales);
    VECTOR_FREE(&changes->layers);
    VECTOR_FREE(&changes->layers_now);
}

bool changes_reorder(const struct changes *changes)
{
    return changes->schedule != NULL || changes->microbatches > 0 || changes->chunks > 0 ||
           changes->layers.count > 0;
}

bool changes_only_scale_ranks(const struct changes *changes)
{
    bool only = !changes->balance && !changes->even_microbatches && !changes->has_latency &&
                !changes_reorder(changes);
    for (size_t i = 0; i < changes->scales.count; i++) {
        only = only && changes->scales.at[i].target == SCALE_RANK;
    }
    return only;
}

bool changes_check(const struct changes *changes, const struct job *job, int32_t stages,
                   struct error *error)
{
    for (size_t i = 0; i < changes->scales.count; i++) {
        const struct scale *scale = &changes->scales.at[i];
        if (scale->target == SCALE_RANK && job_find_rank(job, scale->number) == SIZE_MAX) {
            return error_set(error, "%s: no rank %d to scale; it holds %zu, from %d to %d",
                             job->title, scale->number, job->ranks.count,
                             job->ranks.at[0]->place.rank, VECTOR_LAST(&job->ranks)->place.rank);
        }
        if (scale->target == SCALE_STAGE && scale->number >= stages) {
            return error_set(error, "%s: no stage %d to scale; they run from 0 to %d", job->title,
                             scale->number, stages - 1);
        }
    }
    return true;
}

static struct buffer *next_clause(struct buffer *out, size_t start)
{
    buffer_add_text(out, out->length > start ? " and " : "");
    return out;
}

void changes_describe(const struct changes *changes, struct buffer *out)
{
    const size_t start = out->length;
    if (changes->balance) {
        buffer_add_text(out, "stages balanced");
    }
    if (changes->even_microbatches) {
        buffer_add_text(next_clause(out, start), "microbatches of equal length");
    }
    for (size_t i = 0; i < changes->scales.count; i++) {
        const struct scale *scale = &changes->scales.at[i];
        buffer_format(next_clause(out, start), "%s %d taking %.3g times as long",
                      target_names[scale->target], scale->number, scale->factor);
    }
    if (changes->layers.count > 0) {
        buffer_add_text(next_clause(out, start), "layers ");
        split_describe(&changes->layers, out);
    }
    if (changes->orders != NULL) {
        buffer_add_text(next_clause(out, start), "a custom order of work");
    } else if (changes->schedule != NULL) {
        buffer_format(next_clause(out, start), "the %s schedule", changes->schedule->title);
    }
    if (changes->chunks > 0) {
        buffer_format(next_clause(out, start), "%d stage%s on each rank", changes->chunks,
                      text_plural((size_t)changes->chunks));
    }
    if (changes->microbatches > 0) {
        buffer_format(next_clause(out, start), "%d microbatch%s", changes->microbatches,
                      changes->microbatches == 1 ? "" : "es");
    }
    if (changes->has_latency) {
        buffer_format(next_clause(out, start), "a latency of %s",
                      quantity_time(changes->latency_ns).text);
    }
    if (out->length == start) {
        buffer_add_text(out, "no change");
    }
}
