#include "view/marking.h"

#include "base/quantity.h"
#include "view/keymap.h"
#include "view/state.h"

/* What an end of a range rests on: something that the user went to counts whole. */
static struct interval range_end(const struct viewer *viewer)
{
    const struct position *position = &viewer->position;
    return position->selection.chosen ? position->selection.pick.time
                                      : (struct interval){position->cursor_ns, position->cursor_ns};
}

bool marking_under_way(const struct marking *marking)
{
    return marking->anchor.start_ns <= marking->anchor.end_ns;
}

struct interval marking_range(const struct viewer *viewer)
{
    return marking_under_way(&viewer->marking)
               ? interval_cover(viewer->marking.anchor, range_end(viewer))
               : viewer->marking.range;
}

void marking_set(struct viewer *viewer, struct interval range)
{
    range = interval_clip(range, viewer->subject->bounds);
    viewer->marking = MARKING_NONE;
    if (interval_length(range) == 0) {
        state_warn(viewer, "the range is empty");
        return;
    }
    viewer->marking.range = range;
    state_remark(viewer, "%s marked; the figures are for this range until %s",
                 quantity_time(interval_length(range)).text,
                 keymap_hint(&viewer->keymap, ACTION_CANCEL).text);
}

void marking_toggle(struct viewer *viewer, int unused)
{
    (void)unused;
    if (marking_under_way(&viewer->marking)) {
        marking_set(viewer, marking_range(viewer));
    } else {
        viewer->marking = (struct marking){range_end(viewer), INTERVAL_NOTHING};
    }
}
