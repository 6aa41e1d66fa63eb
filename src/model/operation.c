#include "model/operation.h"

#include <string.h>

/* Enough for any namespace and prefix that comes before the operation. */
enum { MOST_LETTERS = 127 };

/* Tried in the order of the enumeration, so "allgather" comes before "gather". */
static const struct {
    const char *name;
    enum call_kind kind;
    const char *spellings[2];
} operations[OPERATION_COUNT] = {
    [OPERATION_UNKNOWN] = {"collective", CALL_COLLECTIVE, {NULL}},
    [OPERATION_REDUCE_SCATTER] = {"reduce_scatter", CALL_COLLECTIVE, {"reducescatter"}},
    [OPERATION_ALL_REDUCE] = {"all_reduce", CALL_COLLECTIVE, {"allreduce"}},
    [OPERATION_ALL_GATHER] = {"all_gather", CALL_COLLECTIVE, {"allgather"}},
    [OPERATION_ALL_TO_ALL] = {"all_to_all", CALL_COLLECTIVE, {"alltoall", "all2all"}},
    [OPERATION_BROADCAST] = {"broadcast", CALL_COLLECTIVE, {"broadcast", "bcast"}},
    [OPERATION_BARRIER] = {"barrier", CALL_COLLECTIVE, {"barrier"}},
    [OPERATION_PERMUTE] = {"collective_permute", CALL_COLLECTIVE, {"collectivepermute"}},
    [OPERATION_SEND_RECEIVE] = {"send_recv", CALL_BATCH, {NULL}},
    [OPERATION_SEND] = {"send", CALL_SEND, {"send"}},
    [OPERATION_RECEIVE] = {"recv", CALL_RECEIVE, {"recv", "receive"}},
    [OPERATION_GATHER] = {"gather", CALL_COLLECTIVE, {"gather"}},
    [OPERATION_SCATTER] = {"scatter", CALL_COLLECTIVE, {"scatter"}},
    [OPERATION_REDUCE] = {"reduce", CALL_COLLECTIVE, {"reduce"}},
    [OPERATION_COALESCED] = {"send_recv", CALL_BATCH, {"coalesced", "batchopissue"}},
    [OPERATION_WAIT] = {"wait", CALL_WAIT, {"wait"}},
};

static bool is_spelt_in(const char *letters, enum operation operation)
{
    const char *const *spellings = operations[operation].spellings;
    return (spellings[0] != NULL && strstr(letters, spellings[0]) != NULL) ||
           (spellings[1] != NULL && strstr(letters, spellings[1]) != NULL);
}

enum operation operation_in_name(const char *name)
{
    char letters[MOST_LETTERS + 1];
    size_t count = 0;
    for (const char *at = name; *at != '\0' && count < MOST_LETTERS; at++) {
        if (*at >= 'A' && *at <= 'Z') {
            letters[count++] = (char)(*at - 'A' + 'a');
        } else if ((*at >= 'a' && *at <= 'z') || (*at >= '0' && *at <= '9')) {
            letters[count++] = *at;
        }
    }
    letters[count] = '\0';

    for (enum operation operation = 0; operation < OPERATION_COUNT; operation++) {
        if (is_spelt_in(letters, operation)) {
            bool both = operation == OPERATION_SEND && is_spelt_in(letters, OPERATION_RECEIVE);
            return both ? OPERATION_SEND_RECEIVE : operation;
        }
    }
    return OPERATION_UNKNOWN;
}

const char *operation_name(enum operation operation)
{
    return operations[operation].name;
}

enum call_kind operation_call_kind(enum operation operation)
{
    return operations[operation].kind;
}

enum span_class operation_class(enum operation operation)
{
    if (operation == OPERATION_WAIT) {
        return CLASS_WAIT;
    }
    return call_kind_is_transfer(operations[operation].kind) ? CLASS_P2P : CLASS_COLLECTIVE;
}
