#include "formats/flight/calls.h"

#include "base/quantity.h"

#include <string.h>

struct call flight_call(const char *spelling)
{
    /* NCCL runs a barrier as an all-reduce, and says both. */
    enum operation operation =
        strstr(spelling, "barrier") != NULL ? OPERATION_BARRIER : operation_in_name(spelling);
    struct call call = {.kind = operation_call_kind(operation),
                        .operation = operation,
                        .bytes = UNKNOWN,
                        .sequence = UNKNOWN,
                        .record = RECORD_NONE,
                        .group = UNKNOWN,
                        .peer = UNKNOWN,
                        .carries = WORK_UNKNOWN,
                        .partner = {UNKNOWN, UNKNOWN}};
    if (call.kind == CALL_SEND || call.kind == CALL_RECEIVE) {
        const char *arrow = strstr(spelling, call.kind == CALL_SEND ? "->" : "<-");
        const char *digits = arrow != NULL ? arrow + strlen("->") : "";
        int64_t peer = UNKNOWN;
        quantity_parse_integer(digits, strspn(digits, "0123456789"), &peer);
        call.peer = peer < INT32_MAX ? (int32_t)peer : UNKNOWN;
        call.moves[call.move_count++] = (struct move){call.peer, call.kind == CALL_SEND};
    }
    return call;
}

void flight_add_call(struct rank *rank, struct call call, const char *spelling)
{
    call.name = names_intern_text(&rank->names, call.operation != OPERATION_UNKNOWN
                                                    ? operation_name(call.operation)
                                                    : spelling);
    call.posted_ns = call.start_ns;
    call.transfer_ns = call.end_ns - call.start_ns;
    VECTOR_PUSH(&rank->calls, call);
}

static void cover(struct rank *rank, const struct spans *spans)
{
    for (size_t i = 0; i < spans->count; i++) {
        rank->extent = interval_cover(rank->extent, span_interval(&spans->at[i]));
    }
    rank->span_count += (int64_t)spans->count;
}

void flight_finish_rank(struct rank *rank, enum call_source source)
{
    rank->calls_from = source;
    rank->timing = TIMING_NONE;
    for (size_t i = 0; i < rank->detail->tracks.count; i++) {
        cover(rank, &rank->detail->tracks.at[i].spans);
        cover(rank, &rank->detail->tracks.at[i].marks);
    }
    rank_ensure_step(rank, 0)->extent = rank->extent;
}
