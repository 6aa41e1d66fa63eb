#include "model/missing_stages.h"

#include "base/text.h"

#define MOST_LISTED_RUNS 8

void missing_stages_describe(struct buffer *text, const struct job *job)
{
    const int32_t *stages = job->missing_stages.at;
    const size_t count = job->missing_stages.count;
    if (count == 0 || job->pp_size == UNKNOWN) {
        buffer_add_text(text, "some stages of the pipeline are missing");
        return;
    }
    buffer_format(text, "stage%s ", text_plural(count));
    size_t first = 0;
    for (size_t runs = 0; first < count && runs < MOST_LISTED_RUNS; runs++) {
        size_t last = first;
        while (last + 1 < count && stages[last + 1] == stages[last] + 1) {
            last++;
        }
        buffer_format(text, "%s%d", first > 0 ? ", " : "", stages[first]);
        if (last > first) {
            buffer_format(text, "-%d", stages[last]);
        }
        first = last + 1;
    }
    buffer_format(text, "%s of %d %s missing", first < count ? " and more" : "", job->pp_size,
                  count == 1 ? "is" : "are");
}
