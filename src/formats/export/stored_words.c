#include "formats/export/stored_words.h"

const struct summary_row_words summary_rows[SUMMARY_ROW_COUNT] = {
    [SUMMARY_STEPS] = {"steps", "rankline.step", ROLE_SUMMARY_STEP, CLASS_STEP},
    [SUMMARY_ITEMS] = {"work items", "rankline.item", ROLE_SUMMARY_ITEM, CLASS_OTHER},
    [SUMMARY_WAITS] = {"wait", "rankline.wait", ROLE_SUMMARY_WAIT, CLASS_WAIT},
    [SUMMARY_CALLS] = {"communication", "rankline.call", ROLE_SUMMARY_CALL, CLASS_P2P},
    [SUMMARY_BUSY] = {"busy", "rankline.time", ROLE_SUMMARY_BUSY, CLASS_COMPUTE},
    [SUMMARY_OPTIMIZER] = {"optimizer", "rankline.time", ROLE_SUMMARY_BUSY, CLASS_OPTIMIZER},
    [SUMMARY_EXPOSED] = {"exposed collective", "rankline.time", ROLE_SUMMARY_BUSY,
                         CLASS_COLLECTIVE},
    [SUMMARY_UNRECORDED] = {"unrecorded", "rankline.time", ROLE_SUMMARY_BUSY, CLASS_OTHER},
};

const char *const stored_natures[] = {"measured", "simulated", "predicted", NULL};
const char *const stored_time_bases[] = {"shared", "from_zero", "own", "order", NULL};
const char *const stored_numberings[] = {"stated", "by_order", "interleaved", NULL};
const char *const stored_call_kinds[] = {"collective", "send", "receive", "batch", "wait", NULL};
const char *const stored_track_kinds[] = {"thread", "stream", "async", "counter", NULL};

const struct intervals *summary_row_set(const struct rank *rank, enum summary_row row)
{
    const struct intervals *const sets[SUMMARY_ROW_COUNT] = {[SUMMARY_WAITS] = &rank->waits,
                                                             [SUMMARY_OPTIMIZER] = &rank->optimizer,
                                                             [SUMMARY_EXPOSED] = &rank->exposed,
                                                             [SUMMARY_UNRECORDED] =
                                                                 &rank->unrecorded};
    return sets[row];
}

struct intervals summary_usual_busy(const struct rank *rank, struct intervals *items)
{
    intervals_merge(items);
    const struct interval extent = intervals_extent(items, INTERVAL_EVERYTHING);
    const size_t first = intervals_find(&rank->waits, extent.start_ns);
    struct intervals waits = {0};
    for (size_t i = first; i < rank->waits.count && rank->waits.at[i].start_ns < extent.end_ns;
         i++) {
        VECTOR_PUSH(&waits, rank->waits.at[i]);
    }
    const struct intervals busy = intervals_subtract(items, &waits);
    VECTOR_FREE(&waits);
    VECTOR_FREE(items);
    return busy;
}
