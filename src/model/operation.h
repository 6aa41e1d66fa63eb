/* The operations of communication, under one spelling for all libraries. */
#ifndef RANKLINE_MODEL_OPERATION_H
#define RANKLINE_MODEL_OPERATION_H

#include "model/detail.h"

enum call_kind { CALL_COLLECTIVE, CALL_SEND, CALL_RECEIVE, CALL_BATCH, CALL_WAIT };

enum operation {
    OPERATION_UNKNOWN,
    OPERATION_REDUCE_SCATTER,
    OPERATION_ALL_REDUCE,
    OPERATION_ALL_GATHER,
    OPERATION_ALL_TO_ALL,
    OPERATION_BROADCAST,
    OPERATION_BARRIER,
    OPERATION_PERMUTE, /* XLA's: each member sends to one other, and waits for no more */
    OPERATION_SEND_RECEIVE,
    OPERATION_SEND,
    OPERATION_RECEIVE,
    OPERATION_GATHER,
    OPERATION_SCATTER,
    OPERATION_REDUCE,
    OPERATION_COALESCED, /* several calls issued as one, of any sort */
    OPERATION_WAIT,
    OPERATION_COUNT
};

/* Finds the operation in the name of a call, an operator or a kernel, however it is spelt. */
enum operation operation_in_name(const char *name);

/* "all_reduce", "send_recv". */
const char *operation_name(enum operation operation);

enum call_kind operation_call_kind(enum operation operation);

/* CLASS_P2P, CLASS_WAIT or CLASS_COLLECTIVE. */
enum span_class operation_class(enum operation operation);

/* Whether no member of such a collective can finish before all have started. */
static inline bool operation_needs_all(enum operation operation)
{
    return operation == OPERATION_ALL_REDUCE || operation == OPERATION_ALL_GATHER ||
           operation == OPERATION_REDUCE_SCATTER || operation == OPERATION_ALL_TO_ALL ||
           operation == OPERATION_BARRIER;
}

/* Whether a call is a send, a receive or a batch of them. */
static inline bool call_kind_is_transfer(enum call_kind kind)
{
    return kind == CALL_SEND || kind == CALL_RECEIVE || kind == CALL_BATCH;
}

#endif
