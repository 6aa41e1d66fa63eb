#include "model/account.h"

#include "base/quantity.h"

static const struct {
    const char *name;
    const char *meaning;
} parts[PART_COUNT] = {
#define X(constant, name, meaning) {name, meaning},
    PARTS(X)
#undef X
};

const char *part_name(enum part part)
{
    return parts[part].name;
}

const char *part_meaning(enum part part)
{
    return parts[part].meaning;
}

void site_carry(struct site *site, struct names *to, const struct names *from)
{
    site->name = names_carry(to, from, site->name);
    site->inside = names_carry(to, from, site->inside);
    site->frame = names_carry(to, from, site->frame);
}

static uint32_t make_run(int64_t length_ns, enum part part)
{
    return (uint32_t)quantity_min(length_ns, LONGEST_RUN_NS) << PART_BITS | part;
}

void account_add(struct account *account, struct interval time, enum part part)
{
    const int64_t length_ns = interval_length(time);
    if (length_ns == 0) {
        return;
    }
    if (account->count > 0 && VECTOR_LAST(account).time.end_ns == time.start_ns) {
        struct account_block *block = &VECTOR_LAST(account);
        uint32_t *last = &block->runs[block->count - 1];
        if (account_run_part(*last) == part) {
            *last = make_run(quantity_add(*last >> PART_BITS, length_ns), part);
            block->time.end_ns = time.end_ns;
            return;
        }
        if (block->count < RUNS_IN_A_BLOCK && *last >> PART_BITS < LONGEST_RUN_NS) {
            block->runs[block->count++] = make_run(length_ns, part);
            block->time.end_ns = time.end_ns;
            return;
        }
    }
    VECTOR_PUSH(account, (struct account_block){time, 1, {make_run(length_ns, part)}});
}

static void add_part_of(struct account *account, const struct account *from, struct interval within)
{
    for (struct account_walk walk = account_walk(from, within); account_next(&walk);) {
        account_add(account, walk.time, walk.part);
    }
}

void account_absorb(struct account *account, const struct account *other)
{
    const bool comes_later =
        account->count == 0 ||
        (other->count > 0 && other->at[0].time.start_ns >= VECTOR_LAST(account).time.end_ns);
    account->basis = other->basis > account->basis ? other->basis : account->basis;
    if (comes_later) {
        VECTOR_APPEND(account, other->at, other->count);
        return;
    }
    struct account joined = {.basis = account->basis};
    int64_t reached_ns = INT64_MIN;
    for (size_t i = 0; i < account->count; i++) {
        add_part_of(&joined, other, (struct interval){reached_ns, account->at[i].time.start_ns});
        VECTOR_PUSH(&joined, account->at[i]);
        reached_ns = account->at[i].time.end_ns;
    }
    add_part_of(&joined, other, (struct interval){reached_ns, INT64_MAX});
    account_free(account);
    *account = joined;
}

struct account_walk account_walk(const struct account *account, struct interval within)
{
    size_t index = 0;
    BISECT(index, account->count, account->at[index].time.end_ns <= within.start_ns);
    return (struct account_walk){.account = account, .rest = within, .block = index};
}

bool account_next(struct account_walk *walk)
{
    while (walk->block < walk->account->count && walk->rest.start_ns < walk->rest.end_ns) {
        const struct account_block *block = &walk->account->at[walk->block];
        const uint32_t run = block->runs[walk->run];
        struct interval time = {walk->run == 0 ? block->time.start_ns : walk->run_start_ns,
                                block->time.end_ns};
        if (++walk->run < block->count) {
            time.end_ns = walk->run_start_ns = time.start_ns + (run >> PART_BITS);
        } else {
            walk->block++;
            walk->run = 0;
        }
        walk->time = interval_clip(time, walk->rest);
        walk->part = account_run_part(run);
        walk->rest.start_ns = quantity_max(walk->rest.start_ns, time.end_ns);
        if (walk->time.start_ns < walk->time.end_ns) {
            return true;
        }
    }
    return false;
}

void account_sum(const struct account *account, struct interval within,
                 int64_t times_ns[PART_COUNT])
{
    for (size_t i = account_walk(account, within).block;
         i < account->count && account->at[i].time.start_ns < within.end_ns; i++) {
        const struct account_block *block = &account->at[i];
        struct interval time = {0, block->time.start_ns};
        size_t j = 0;
        if (block->time.start_ns >= within.start_ns && block->time.end_ns <= within.end_ns) {
            for (; j + 1 < block->count; j++) {
                times_ns[account_run_part(block->runs[j])] += block->runs[j] >> PART_BITS;
                time.end_ns += block->runs[j] >> PART_BITS;
            }
        }
        for (; j < block->count && time.end_ns < within.end_ns; j++) {
            time.start_ns = time.end_ns;
            time.end_ns = j + 1 < block->count ? time.start_ns + (block->runs[j] >> PART_BITS)
                                               : block->time.end_ns;
            times_ns[account_run_part(block->runs[j])] +=
                interval_length(interval_clip(time, within));
        }
    }
}

struct intervals account_times_of(const struct account *account, enum part part)
{
    struct intervals times = {0};
    for (struct account_walk walk = account_walk(account, INTERVAL_EVERYTHING);
         account_next(&walk);) {
        if (walk.part == part) {
            intervals_add(&times, walk.time);
        }
    }
    return times;
}

void account_free(struct account *account)
{
    VECTOR_FREE(account);
}
