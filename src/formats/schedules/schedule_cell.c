#include "formats/schedules/schedule_cell.h"

#include "base/memory.h"
#include "base/quantity.h"

#include <string.h>
#include <strings.h>

static const struct action {
    const char *name;
    enum work_kind kind;
} actions[] = {
    {"F", WORK_FORWARD},    {"B", WORK_BACKWARD},    {"BW", WORK_BACKWARD},
    {"I", WORK_INPUT_GRAD}, {"W", WORK_WEIGHT_GRAD}, {"SEND_F", WORK_NONE},
    {"RECV_F", WORK_NONE},  {"SEND_B", WORK_NONE},   {"RECV_B", WORK_NONE},
    {"UNSHARD", WORK_NONE}, {"RESHARD", WORK_NONE},  {"REDUCE_GRAD", WORK_NONE},
};

static bool take_number(const char **cursor, int32_t *number)
{
    const size_t length = strspn(*cursor, "0123456789");
    int64_t value = 0;
    if (!quantity_parse_integer(*cursor, length, &value) || value >= INT32_MAX) {
        return false;
    }
    *cursor += length;
    *number = (int32_t)value;
    return true;
}

static bool take_action(const char **cursor, struct work *work)
{
    *work = WORK_UNKNOWN;
    if (!take_number(cursor, &work->stage)) {
        return false;
    }
    const size_t length = strcspn(*cursor, "0123456789;)");
    for (size_t i = 0; i < COUNT_OF(actions); i++) {
        if (strlen(actions[i].name) == length &&
            strncasecmp(*cursor, actions[i].name, length) == 0) {
            *cursor += length;
            work->kind = actions[i].kind;
            return take_number(cursor, &work->microbatch) || work->kind == WORK_NONE;
        }
    }
    return false;
}

/* What follows the parenthesis in "(0F7;7B3)OVERLAP_F_B". */
static bool parse_overlap(const char *cursor, struct work *work)
{
    struct work halves[2];
    if (!take_action(&cursor, &halves[0]) || *cursor++ != ';' ||
        !take_action(&cursor, &halves[1]) || strcasecmp(cursor, ")OVERLAP_F_B") != 0) {
        return false;
    }
    const bool forward_first = halves[0].kind == WORK_FORWARD;
    const struct work *backward = &halves[forward_first];
    *work = halves[!forward_first];
    if (work->kind != WORK_FORWARD ||
        (backward->kind != WORK_BACKWARD && backward->kind != WORK_INPUT_GRAD)) {
        return false;
    }
    work->kind = WORK_OVERLAPPED;
    work->backward_stage = backward->stage;
    work->backward_microbatch = backward->microbatch;
    return true;
}

enum schedule_cell schedule_cell_parse(const char *text, struct work *work)
{
    if (*text == '(') {
        return parse_overlap(text + 1, work) ? SCHEDULE_CELL_WORK : SCHEDULE_CELL_INVALID;
    }
    if (!take_action(&text, work) || *text != '\0') {
        return SCHEDULE_CELL_INVALID;
    }
    return work->kind != WORK_NONE ? SCHEDULE_CELL_WORK : SCHEDULE_CELL_OTHER;
}
