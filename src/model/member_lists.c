#include "model/member_lists.h"

#include "base/memory.h"

#include <pthread.h>

/* A list is interned as the bytes of its numbers, and its id is the index of its array. */
struct member_lists {
    pthread_mutex_t lock;
    struct names ids;
    VECTOR(int32_t *) arrays;
    struct names runs;             /* likewise, of the lists that were given as runs */
    VECTOR(name_id) lists_of_runs; /* by the id of the runs */
};

struct member_lists *member_lists_new(void)
{
    struct member_lists *lists = memory_alloc(1, sizeof *lists);
    pthread_mutex_init(&lists->lock, NULL);
    VECTOR_PUSH(&lists->arrays, NULL); /* ids begin at 1 */
    VECTOR_PUSH(&lists->lists_of_runs, NO_MEMBER_LIST);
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
    names_free(&lists->runs);
    VECTOR_FREE(&lists->lists_of_runs);
    pthread_mutex_destroy(&lists->lock);
    free(lists);
}

/* Takes the array. The caller holds the lock. */
static name_id add_list(struct member_lists *lists, int32_t *members, size_t count)
{
    const name_id id = names_intern(&lists->ids, (const char *)members, count * sizeof *members);
    if (id == lists->arrays.count) {
        VECTOR_PUSH(&lists->arrays, members);
    } else {
        free(members);
    }
    return id;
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
        group->member_list = add_list(lists, group->members.at, group->members.count);
        group->members.at = lists->arrays.at[group->member_list];
        pthread_mutex_unlock(&lists->lock);
    }
}

bool member_lists_share_runs(struct member_lists *lists, struct process_group *group,
                             const struct member_run *runs, size_t run_count)
{
    size_t count = 0;
    for (size_t i = 0; i < run_count; i++) {
        count += (size_t)runs[i].length;
    }
    pthread_mutex_lock(&lists->lock);
    const name_id id = names_intern(&lists->runs, (const char *)runs, run_count * sizeof *runs);
    const bool is_new = id == lists->lists_of_runs.count;
    if (is_new) {
        int32_t *members = memory_resize(NULL, count, sizeof *members);
        for (size_t i = 0, index = 0; i < run_count; i++) {
            for (int32_t j = 0; j < runs[i].length; j++) {
                members[index++] = runs[i].first + j * runs[i].stride;
            }
        }
        VECTOR_PUSH(&lists->lists_of_runs, add_list(lists, members, count));
    }
    group->member_list = lists->lists_of_runs.at[id];
    group->members.at = lists->arrays.at[group->member_list];
    group->members.count = count;
    pthread_mutex_unlock(&lists->lock);
    return is_new;
}
