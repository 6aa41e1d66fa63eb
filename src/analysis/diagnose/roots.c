#include "analysis/diagnose/roots.h"

#include "base/memory.h"
#include "base/text.h"
#include "model/span_name.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

/* A name is cut to this, so that the sentence around it can still be read. */
enum { NAME_COLUMNS = 60 };

/* With this share in one step, something is an event in that step and no cost of each. */
#define ONE_STEP_SHARE 0.8

/* Walks over the sites and the compute kernels of one group in one step. */
struct site_walk {
    const struct rank_step *step;
    enum part group;
    size_t next;
    struct site site;
    name_id name;
    bool is_kernel;
};

static bool next_site(struct site_walk *walk)
{
    const struct rank_step *step = walk->step;
    while (walk->next < step->sites.count) {
        walk->site = step->sites.at[walk->next++];
        walk->name = walk->site.name != NAME_EMPTY ? walk->site.name : walk->site.frame;
        if (diagnosis_group_of(walk->site.part) == walk->group && walk->name != NAME_EMPTY) {
            return true;
        }
    }
    while (walk->group == GROUP_WORK && walk->next < step->sites.count + step->totals.count) {
        const struct name_total *total = &step->totals.at[walk->next++ - step->sites.count];
        if (total->computes) {
            walk->site = (struct site){.time_ns = total->total_ns, .longest = INTERVAL_NOTHING};
            walk->name = total->name;
            walk->is_kernel = true;
            return true;
        }
    }
    return false;
}

static struct site_walk walk_step(const struct rank_account *account, size_t index, enum part group)
{
    return (struct site_walk){rank_find_step(account->rank, account->steps.at[index].number), group,
                              .next = 0};
}

/* One for each name that occurs, in no order. */
static struct roots add_up(const struct diagnosis *diagnosis, size_t rank_index, enum part group,
                           int64_t step)
{
    const struct rank_account *account = &diagnosis->accounts[rank_index];
    struct roots roots = {0};
    struct map rows = {0};
    for (size_t i = 0; i < account->steps.count; i++) {
        if (step != UNKNOWN && account->steps.at[i].number != step) {
            continue;
        }
        for (struct site_walk walk = walk_step(account, i, group); next_site(&walk);) {
            const size_t row = map_number(&rows, walk.name);
            if (row >= roots.count) {
                VECTOR_PUSH(&roots, (struct root){rank_index, group, walk.name, walk.is_kernel,
                                                  walk.site, .step = walk.step->number});
            }
            struct root *root = &roots.at[row];
            root->time_ns += (double)walk.site.time_ns;
            if (walk.site.time_ns > root->site.time_ns) {
                root->site = walk.site;
                root->step = walk.step->number;
            }
        }
    }
    map_free(&rows);
    return roots;
}

static void compare_with(struct roots *roots, const struct diagnosis *diagnosis,
                         const struct rank_indices *peers, int64_t step)
{
    const struct root first = roots->at[0];
    const struct names *names = &diagnosis->job->ranks.at[first.rank_index]->names;
    struct map rows = {0};
    for (size_t i = 0; i < roots->count; i++) {
        map_put(&rows, roots->at[i].name, i);
    }
    double count = 0;
    for (size_t i = 0; i < peers->count; i++) {
        const size_t peer = (size_t)peers->at[i];
        if (peer == first.rank_index) {
            continue;
        }
        const struct names *own = &diagnosis->job->ranks.at[peer]->names;
        struct roots theirs = add_up(diagnosis, peer, first.group, step);
        for (size_t j = 0; j < theirs.count; j++) {
            const struct root *their = &theirs.at[j];
            name_id name = NAME_EMPTY;
            names_find(names, names_text(own, their->name), names_length(own, their->name), &name);
            const size_t row = map_get(&rows, name);
            if (row < roots->count) {
                roots->at[row].peers_ns += their->time_ns;
                roots->at[row].most_ns = fmax(roots->at[row].most_ns, their->time_ns);
            }
        }
        VECTOR_FREE(&theirs);
        count++;
    }
    for (size_t i = 0; i < roots->count; i++) {
        roots->at[i].peers_ns /= fmax(count, 1);
    }
    map_free(&rows);
}

static int compare_roots(const void *left, const void *right)
{
    const struct root *a = left;
    const struct root *b = right;
    return COMPARE(b->time_ns - b->peers_ns, a->time_ns - a->peers_ns);
}

struct roots roots_find(const struct diagnosis *diagnosis, size_t rank_index, enum part group,
                        const struct rank_indices *peers, int64_t step)
{
    struct roots roots = add_up(diagnosis, rank_index, group, step);
    if (peers != NULL && roots.count > 0) {
        compare_with(&roots, diagnosis, peers, step);
    }
    for (size_t i = 0; i < roots.count; i++) {
        struct root *root = &roots.at[i];
        if (diagnosis->measure.steps.count < 2 ||
            (double)root->site.time_ns < ONE_STEP_SHARE * root->time_ns) {
            root->step = step;
        }
    }
    VECTOR_SORT(&roots, compare_roots);
    return roots;
}

struct root roots_find_first(const struct diagnosis *diagnosis, size_t rank_index, enum part group,
                             const struct rank_indices *peers, int64_t step)
{
    struct roots roots = roots_find(diagnosis, rank_index, group, peers, step);
    const struct root first =
        roots.count > 0 ? roots.at[0] : (struct root){rank_index, group, .step = step};
    VECTOR_FREE(&roots);
    return first;
}

bool root_is_unique(const struct root *root)
{
    return root->time_ns > UNIQUE_FACTOR * root->most_ns;
}

struct rounds root_by_step(const struct diagnosis *diagnosis, const struct root *root,
                           const struct rank_indices *peers)
{
    const struct rank_account *own = &diagnosis->accounts[root->rank_index];
    const struct names *names = &own->rank->names;
    struct rounds rounds = rounds_make(peers->count, own->steps.count);
    for (size_t i = 0; i < peers->count; i++) {
        const struct rank_account *account = &diagnosis->accounts[peers->at[i]];
        name_id name = NAME_EMPTY;
        names_find(&account->rank->names, names_text(names, root->name),
                   names_length(names, root->name), &name);
        for (size_t j = 0; j < rounds.count; j++) {
            for (struct site_walk walk = walk_step(account, j, root->group); next_site(&walk);) {
                rounds_of(&rounds, i)[j] += walk.name == name ? (double)walk.site.time_ns : 0;
            }
        }
    }
    return rounds;
}

/* A frame, "train.py(30): log", becomes "log (train.py:30)", as editors and terminals take it. */
static void add_name(struct buffer *text, const char *name)
{
    static const char autograd[] = "autograd::engine::evaluate_function: ";
    const char *function = strstr(name, "): ");
    const char *line = function;
    while (line != NULL && line > name && isdigit((unsigned char)line[-1])) {
        line--;
    }
    if (line != function && line > name && *--line == '(') {
        buffer_format(text, "%s (%.*s:%.*s)", function + strlen("): "), (int)(line - name), name,
                      (int)(function - line - 1), line + 1);
    } else if (text_starts_with(name, "enumerate(DataLoader)")) {
        buffer_add_text(text, "DataLoader");
    } else {
        name += text_starts_with(name, autograd) ? strlen(autograd) : 0;
        span_name_add_fitted(text, name, NAME_COLUMNS, false);
    }
}

void root_describe(struct buffer *text, const struct job *job, const struct root *root)
{
    const struct names *names = &job->ranks.at[root->rank_index]->names;
    struct buffer kernel = {0};
    if (root->is_kernel) {
        span_name_add_short(&kernel, names_text(names, root->name));
    }
    add_name(text, root->is_kernel ? buffer_text(&kernel) : names_text(names, root->name));
    buffer_free(&kernel);
    if (root->site.inside != NAME_EMPTY) {
        buffer_add_text(text, " under ");
        add_name(text, names_text(names, root->site.inside));
    }
    if (root->site.frame != NAME_EMPTY && root->site.frame != root->name) {
        buffer_add_text(text, " at ");
        add_name(text, names_text(names, root->site.frame));
    }
}

void root_attach(struct finding *finding, const struct job *job, const struct root *root)
{
    const struct rank *rank = job->ranks.at[root->rank_index];
    finding->place_rank = (int32_t)root->rank_index;
    if (root->name != NAME_EMPTY) {
        finding->name = memory_copy_text(names_text(&rank->names, root->name));
        finding->place = job_interval(job, rank, root->site.longest);
    }
}
