#include "view/actions.h"

#include "base/memory.h"
#include "view/arrange.h"
#include "view/focus.h"
#include "view/follow.h"
#include "view/general.h"
#include "view/navigate.h"
#include "view/state.h"

#include <string.h>

#define ENTRY(constant, name, keys, handler, amount, help) {name, keys, handler, amount, help},
#define ENTRIES(actions, heading) actions(ENTRY)
static const struct action_entry entries[ACTION_COUNT] = {ACTION_GROUPS(ENTRIES)};

#define ONE(...) +1
#define GROUP(actions, heading) {heading, 0 actions(ONE)},
static const struct {
    const char *heading;
    unsigned count;
} groups[] = {ACTION_GROUPS(GROUP)};

const struct action_entry *action_at(enum action action)
{
    return &entries[action];
}

enum action action_named(const char *name)
{
    enum action action = 0;
    while (action < ACTION_COUNT && strcmp(entries[action].name, name) != 0) {
        action++;
    }
    return action;
}

size_t action_group_count(void)
{
    return COUNT_OF(groups);
}

struct action_group action_group_at(size_t index)
{
    enum action first = 0;
    for (size_t i = 0; i < index; i++) {
        first += groups[i].count;
    }
    return (struct action_group){groups[index].heading, first, first + groups[index].count};
}

void action_run(struct viewer *viewer, enum action action)
{
    const bool general = action >= action_group_at(COUNT_OF(groups) - 1).first;
    if (general || viewer->subject != NULL) {
        entries[action].handler(viewer, entries[action].amount);
    }
}
