#include "model/member_lists.h"

#include "base/memory.h"

#include <pthread.h>

/* A list is interned as the bytes of its numbers, and its id is the index of its array. */
struct member_lists {
    pthread_mutex_t lock;
    struct names ids;
    VECTOR(int32_t *) arrays;
};

struct member_lists *member_lists_new(void)
{
    struct member_lists *lists = memory_alloc(1, sizeof *lists);
    pthread_mutex_init(&lists->lock, NULL);
    VECTOR_PUSH(&lists->arrays, NULL); /* ids begin at 1 */
    return lists;
}

void member_lists_free(struct member_lists *lists)
{
    if (lists == NULL) {
        return;
    }
    for (size_t i = 0; i < lists->arrays.count; i++) {
        free(lists->arrays.at[i]);
    }
    VECTOR_FREE(&lists->arrays);
    names_free(&lists->ids);
    pthread_mutex_destroy(&lists->lock);
    free(lists);
}

void member_lists_share(struct member_lists *lists, struct rank *rank)
{
    for (size_t i = 0; i < rank->groups.count; i++) {
        struct process_group *group = &rank->groups.at[i];
        if (group->members.count == 0) {
            VECTOR_FREE(&group->members);
        }
        if (group->members.count == 0 || group->member_list != NO_MEMBER_LIST) {
            continue;
        }
        pthread_mutex_lock(&lists->lock);
        const name_id id = names_intern(&lists->ids, (const char *)group->members.at,
                                        group->members.count * sizeof *group->members.at);
        if (id == lists->arrays.count) {
            VECTOR_PUSH(&lists->arrays, group->members.at);
        } else {
            free(group->members.at);
        }
        group->members.at = lists->arrays.at[id];
        pthread_mutex_unlock(&lists->lock);
        group->member_list = id;
    }
}
