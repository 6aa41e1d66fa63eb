#include "model/memory_use.h"

#include "base/quantity.h"

#include <string.h>

const struct memory_level *memory_use_highest(const struct memory_curve *curve,
                                              struct interval range)
{
    const struct memory_level *levels = curve->levels.at;
    size_t at = 0;
    BISECT(at, curve->levels.count, levels[at].time_ns < range.start_ns);
    at -= at > 0 && (at == curve->levels.count || levels[at].time_ns > range.start_ns);
    const struct memory_level *highest = NULL;
    for (; at < curve->levels.count && levels[at].time_ns < range.end_ns; at++) {
        highest = highest == NULL || levels[at].bytes > highest->bytes ? &levels[at] : highest;
    }
    return highest;
}

void memory_use_finish(struct memory_use *use, const struct names *names)
{
    bool on_device = false;
    for (size_t i = 0; i < use->curves.count; i++) {
        const struct memory_curve *curve = &use->curves.at[i];
        const bool is_device = strcmp(names_text(names, curve->device), MEMORY_HOST) != 0;
        const int64_t bytes = memory_use_highest(curve, INTERVAL_EVERYTHING)->bytes;
        if (i == 0 || is_device > on_device ||
            (is_device == on_device && bytes > use->peak_bytes)) {
            use->main = i;
            use->peak_bytes = bytes;
            on_device = is_device;
        }
    }
}

static int compare_levels(const void *a, const void *b)
{
    return COMPARE(((const struct memory_level *)a)->time_ns,
                   ((const struct memory_level *)b)->time_ns);
}

void memory_use_absorb(struct memory_use *use, struct names *names, const struct memory_use *other,
                       const struct names *other_names)
{
    for (size_t i = 0; i < other->curves.count; i++) {
        const struct memory_curve *added = &other->curves.at[i];
        const name_id device = names_carry(names, other_names, added->device);
        size_t at = 0;
        while (at < use->curves.count && use->curves.at[at].device != device) {
            at++;
        }
        if (at == use->curves.count) {
            VECTOR_PUSH(&use->curves, (struct memory_curve){.device = device});
        }
        struct memory_curve *curve = &use->curves.at[at];
        curve->relative |= added->relative;
        VECTOR_APPEND(&curve->levels, added->levels.at, added->levels.count);
        VECTOR_SORT(&curve->levels, compare_levels);
        VECTOR_APPEND(&curve->holdings, added->holdings.at, added->holdings.count);
        for (size_t j = 0; j < added->peaks.count; j++) {
            const struct memory_step_peak peak = added->peaks.at[j];
            VECTOR_PUSH(&curve->peaks, (struct memory_step_peak){
                                           peak.time_ns, names_carry(names, other_names, peak.item),
                                           names_carry(names, other_names, peak.operator_name),
                                           names_carry(names, other_names, peak.frame)});
        }
    }
    for (size_t i = 0; i < other->failures.count; i++) {
        struct memory_failure failure = other->failures.at[i];
        failure.operator_name = names_carry(names, other_names, failure.operator_name);
        VECTOR_PUSH(&use->failures, failure);
    }
    use->capacity_bytes = quantity_max(use->capacity_bytes, other->capacity_bytes);
    memory_use_finish(use, names);
}

void memory_use_free(struct memory_use *use)
{
    for (size_t i = 0; i < use->curves.count; i++) {
        VECTOR_FREE(&use->curves.at[i].levels);
        VECTOR_FREE(&use->curves.at[i].peaks);
        VECTOR_FREE(&use->curves.at[i].holdings);
    }
    VECTOR_FREE(&use->curves);
    VECTOR_FREE(&use->failures);
}
