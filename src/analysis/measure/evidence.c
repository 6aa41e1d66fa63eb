#include "analysis/measure/evidence.h"

#include "base/memory.h"
#include "base/vector.h"

#include <math.h>

/* An excess counts if chance gives it to any of the ranks less often than this. The bound that is
 * held against it is several times the true chance. */
#define MOST_CHANCE 0.001

/* Jitter seldom keeps up an excess of this share of a round, so that needs less proof. */
#define LARGE_EXCESS 0.25
#define MOST_CHANCE_IF_LARGE 0.02

/* Healthy ranks differ a little for good. An excess must be this many of their median deviations,
 * which is three standard ones. */
#define LEAST_DEVIATIONS 4.5

struct rounds rounds_make(size_t ranks, size_t count)
{
    return (struct rounds){ranks, count, memory_alloc(ranks * count, sizeof(double))};
}

static int compare_values(const void *a, const void *b)
{
    return COMPARE(*(const double *)a, *(const double *)b);
}

double evidence_median(double *values, size_t count)
{
    vector_sort(values, count, sizeof *values, compare_values);
    return values[(count - 1) / 2];
}

/* Between the middle two, since the lower would make every excess look larger. */
static double middle(double *values, size_t count)
{
    const double lower = evidence_median(values, count);
    return (lower + values[count / 2]) / 2;
}

/* The standard deviation of what neither its rank nor its round explains of a time. */
static double find_jitter(const struct rounds *rounds, const double *rank_means, double freedom)
{
    double squares = 0;
    for (size_t round = 0; round < rounds->count; round++) {
        double mean = 0;
        for (size_t rank = 0; rank < rounds->ranks; rank++) {
            mean += (rounds_of(rounds, rank)[round] - rank_means[rank]) / (double)rounds->ranks;
        }
        for (size_t rank = 0; rank < rounds->ranks; rank++) {
            squares += pow(rounds_of(rounds, rank)[round] - rank_means[rank] - mean, 2);
        }
    }
    return sqrt(squares / freedom);
}

/* The lesser of the mean and the median over the rounds, so that one bad round decides nothing. */
static double find_excess(const struct rounds *rounds, size_t suspect, double *others)
{
    double *excesses = memory_alloc(rounds->count, sizeof *excesses);
    double mean = 0;
    for (size_t round = 0; round < rounds->count; round++) {
        for (size_t i = 0; i + 1 < rounds->ranks; i++) {
            others[i] = rounds_of(rounds, i + (i >= suspect))[round];
        }
        excesses[round] = rounds_of(rounds, suspect)[round] - middle(others, rounds->ranks - 1);
        mean += excesses[round] / (double)rounds->count;
    }
    const double median = evidence_median(excesses, rounds->count);
    free(excesses);
    return fmin(mean, median);
}

static double find_spread(const double *rank_means, size_t ranks, size_t suspect, double *others)
{
    for (size_t i = 0; i + 1 < ranks; i++) {
        others[i] = rank_means[i + (i >= suspect)];
    }
    const double median = evidence_median(others, ranks - 1);
    for (size_t i = 0; i + 1 < ranks; i++) {
        others[i] = fabs(others[i] - median);
    }
    return evidence_median(others, ranks - 1);
}

bool evidence_is_slow(const struct rounds *rounds, size_t suspect)
{
    if (rounds->ranks < 2 || rounds->count < 2) {
        return false;
    }
    const double ranks = (double)rounds->ranks;
    const double count = (double)rounds->count;
    double *means = memory_alloc(rounds->ranks, sizeof *means);
    double *others = memory_alloc(rounds->ranks, sizeof *others);
    for (size_t i = 0; i < rounds->ranks * rounds->count; i++) {
        means[i / rounds->count] += rounds->times[i] / count;
    }
    const double freedom = (ranks - 1) * (count - 1);
    const double error = find_jitter(rounds, means, freedom) * sqrt(ranks / (ranks - 1) / count);
    const double excess = find_excess(rounds, suspect, others);
    const double spread = find_spread(means, rounds->ranks, suspect, others);
    const bool is_large = excess > LARGE_EXCESS * (means[suspect] - excess);
    free(means);
    free(others);
    /* A bound on the tail of Student's t. */
    const double chance = error > 0 ? pow(1 + pow(excess / error, 2) / freedom, -freedom / 2) : 0;
    return excess > LEAST_DEVIATIONS * spread &&
           ranks * chance < (is_large ? MOST_CHANCE_IF_LARGE : MOST_CHANCE);
}
