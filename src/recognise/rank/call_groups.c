#include "recognise/rank/call_groups.h"

#include "base/hash.h"
#include "base/quantity.h"

#include <string.h>

/* How many members all of a rank's abridged lists may stand for. Past that a group has only its
 * name, as a few bytes of text could otherwise take megabytes. */
enum { MOST_MEMBERS = 1 << 22 };

/* Kineto abridges a long list to "[0, 1, 2, ..., 511]". */
static bool fill_abridged(struct call_groups *groups, struct process_group *group, int64_t last)
{
    const size_t count = group->members.count;
    if (count < 2) {
        return false;
    }
    const int64_t first = group->members.at[0];
    const int64_t stride = group->members.at[1] - first;
    if (stride <= 0 || (last - first) % stride != 0 ||
        (last - first) / stride > MOST_MEMBERS - groups->filled_in ||
        group->members.at[count - 1] != first + stride * (int64_t)(count - 1)) {
        return false;
    }
    for (int64_t member = first + stride * (int64_t)count; member < last; member += stride) {
        VECTOR_PUSH(&group->members, (int32_t)member);
        groups->filled_in++;
    }
    return true;
}

/* Leaves no members if the text does not give them all. */
static void parse_members(struct call_groups *groups, struct process_group *group, const char *text)
{
    bool abridged = false;
    for (const char *at = text; *at != '\0';) {
        size_t digits = strspn(at, "0123456789");
        if (digits == 0) {
            abridged |= *at++ == '.';
            continue;
        }
        int64_t member = 0;
        if (!quantity_parse_integer(at, digits, &member) || member > INT32_MAX ||
            (abridged && !fill_abridged(groups, group, member))) {
            VECTOR_FREE(&group->members);
            return;
        }
        VECTOR_PUSH(&group->members, (int32_t)member);
        abridged = false;
        at += digits;
    }
    if (abridged) {
        VECTOR_FREE(&group->members);
    }
}

static uint64_t hash_members(const struct process_group *group)
{
    uint64_t hash = group->members.count;
    for (size_t i = 0; i < group->members.count; i++) {
        hash = hash_mix(hash, (uint32_t)group->members.at[i]);
    }
    return hash;
}

static void index_new_groups(struct call_groups *groups, const struct rank *rank)
{
    for (; groups->indexed < rank->groups.count; groups->indexed++) {
        const struct process_group *group = &rank->groups.at[groups->indexed];
        if (group->name != NAME_EMPTY) {
            map_put(&groups->by_name, group->name, groups->indexed);
        }
        uint64_t hash = hash_members(group);
        if (group->members.count > 0 && map_get(&groups->by_members, hash) == MAP_ABSENT) {
            map_put(&groups->by_members, hash, groups->indexed);
        }
    }
}

/* Takes `wanted` over. MAP_ABSENT if it has neither name nor members. */
static size_t find_or_add(struct call_groups *groups, struct rank *rank,
                          struct process_group wanted)
{
    index_new_groups(groups, rank);
    size_t index = map_get(&groups->by_name, wanted.name);
    if (index == MAP_ABSENT && wanted.members.count > 0) {
        index = map_get(&groups->by_members, hash_members(&wanted));
        /* Two groups may have the same members, and then only their names part them. */
        if (index != MAP_ABSENT && wanted.name != NAME_EMPTY &&
            rank->groups.at[index].name != NAME_EMPTY) {
            index = MAP_ABSENT;
        }
    }
    if (index == MAP_ABSENT && (wanted.name != NAME_EMPTY || wanted.members.count > 0)) {
        VECTOR_PUSH(&rank->groups, wanted);
        return rank->groups.count - 1;
    }
    if (index != MAP_ABSENT && rank->groups.at[index].members.count == 0) {
        VECTOR_APPEND(&rank->groups.at[index].members, wanted.members.at, wanted.members.count);
    }
    VECTOR_FREE(&wanted.members);
    return index;
}

int32_t call_groups_find(struct call_groups *groups, struct rank *rank, name_id name,
                         name_id members)
{
    if (name == NAME_EMPTY && members == NAME_EMPTY) {
        return UNKNOWN;
    }
    /* One past the index, so that "none" can be remembered too. */
    size_t answer = map_get(&groups->answers, map_key(name, members));
    if (answer == MAP_ABSENT) {
        const struct names *names = &rank->detail->names;
        struct process_group wanted = {.name = names_carry(&rank->names, names, name)};
        parse_members(groups, &wanted, names_text(names, members));
        size_t index = find_or_add(groups, rank, wanted);
        answer = index == MAP_ABSENT ? 0 : index + 1;
        map_put(&groups->answers, map_key(name, members), answer);
    }
    return (int32_t)answer - 1;
}

void call_groups_free(struct call_groups *groups)
{
    map_free(&groups->answers);
    map_free(&groups->by_name);
    map_free(&groups->by_members);
}
