/* A rank's summary flattened into one row without overlap. Times are as stored and groups are inks.
 * An entry's id is STRIP_NO_ID, or its index in the rank's items or calls: strip_id_is_item
 * tells which. */
#ifndef RANKLINE_VIEW_TIMELINE_STRIP_H
#define RANKLINE_VIEW_TIMELINE_STRIP_H

#include "model/rank.h"
#include "model/span_index.h"
#include "view/canvas/theme.h"

#define STRIP_NO_ID UINT32_MAX

/* Idle time below this share, as between kernels that run back to back, may be drawn as busy. */
#define STRIP_NEGLIGIBLE_SHARE (1.0 / 32)

/* Between any two items of a real run lies a moment's pause. It is tiny if the work beside it
 * is this many times as long. */
#define STRIP_TINY_PAUSE_RATIO 16

/* Work items, waits and the optimizer; or, without a pipeline, work by phase, calls, and the parts
 * of the account; or, without durations, calls. `hung` is the call that it hangs in, or NULL. */
struct span_index strip_of_rank(const struct rank *rank, const struct call *hung);

/* Kernels that communicate or copy, whether or not compute hides them. */
struct span_index strip_of_traffic(const struct rank *rank);

/* Whether the tiny pauses in a rank's strip together are more than negligible. */
bool strip_pauses_add_up(const struct span_index *strip);

/* The part of a call that was spent waiting for the other side; may be empty. */
struct interval strip_call_wait(const struct call *call);

enum ink strip_ink_of_work(enum work_kind kind);
enum ink strip_ink_of_class(enum span_class span_class);
enum ink strip_ink_of_call(enum call_kind kind);
enum ink strip_ink_of_part(enum part part);

static inline bool ink_is_work(enum ink ink)
{
    return ink >= INK_FORWARD && ink <= INK_OVERLAPPED;
}

/* An item whose kind could not be told is drawn as plain busy time. */
static inline bool strip_id_is_item(enum ink ink)
{
    return ink_is_work(ink) || ink == INK_NAMED;
}

static inline bool ink_is_traffic(enum ink ink)
{
    return (ink >= INK_COLLECTIVE && ink <= INK_MISC) || ink == INK_CALL_WAIT;
}

/* What the host does, or fails to do, while no work runs. */
static inline bool ink_is_host(enum ink ink)
{
    return ink >= INK_DATA && ink <= INK_PYTHON;
}

static inline bool strip_shows_pipeline(const struct rank *rank)
{
    return rank->busy_from >= BUSY_INFERRED;
}

static inline bool strip_shows_kernels(const struct rank *rank)
{
    return rank->busy_from == BUSY_KERNELS;
}

#endif
