#include "formats/export/exported_words.h"

const struct stated_row_words stated_rows[STATED_ROW_COUNT] = {
    [STATED_STEPS] = {"steps", "rankline.step", ROLE_SUMMARY_STEP, CLASS_STEP},
    [STATED_ITEMS] = {"work items", "rankline.item", ROLE_SUMMARY_ITEM, CLASS_OTHER},
    [STATED_WAITS] = {"wait", "rankline.wait", ROLE_SUMMARY_WAIT, CLASS_WAIT},
    [STATED_CALLS] = {"communication", "rankline.call", ROLE_SUMMARY_CALL, CLASS_P2P},
    [STATED_BUSY] = {"busy", "rankline.time", ROLE_SUMMARY_BUSY, CLASS_COMPUTE},
    [STATED_OPTIMIZER] = {"optimizer", "rankline.time", ROLE_SUMMARY_BUSY, CLASS_OPTIMIZER},
    [STATED_EXPOSED] = {"exposed collective", "rankline.time", ROLE_SUMMARY_BUSY, CLASS_COLLECTIVE},
    [STATED_UNRECORDED] = {"unrecorded", "rankline.time", ROLE_SUMMARY_BUSY, CLASS_OTHER},
};

const char *const exported_natures[] = {"measured", "simulated", "predicted", NULL};
const char *const exported_time_bases[] = {"shared", "from_zero", "own", "order", NULL};
const char *const exported_numberings[] = {"stated", "by_order", "interleaved", NULL};
const char *const exported_call_kinds[] = {"collective", "send", "receive", "batch", "wait", NULL};
const char *const exported_track_kinds[] = {"thread", "stream", "async", "counter", NULL};

const struct intervals *stated_row_set(const struct rank *rank, enum stated_row row)
{
    const struct intervals *const sets[STATED_ROW_COUNT] = {[STATED_WAITS] = &rank->waits,
                                                            [STATED_OPTIMIZER] = &rank->optimizer,
                                                            [STATED_EXPOSED] = &rank->exposed,
                                                            [STATED_UNRECORDED] =
                                                                &rank->unrecorded};
    return sets[row];
}

struct intervals stated_usual_busy(const struct rank *rank, struct intervals *items)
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
