/* The first pass over a rank: it classes every span by its name, and sets aside the few that the
 * later steps of recognition work on. It points into the rank's detail. */
#ifndef RANKLINE_RECOGNISE_RANK_CATALOG_H
#define RANKLINE_RECOGNISE_RANK_CATALOG_H

#include "model/problems.h"
#include "model/rank.h"
#include "recognise/rank/rules.h"

#define NO_TRACK UINT32_MAX

/* A host span that a rule or its facts explain. */
struct named_span {
    struct span *span;
    uint32_t track;
    uint32_t meaning; /* index in the catalog's meanings */
};

struct named_spans {
    VECTOR_FIELDS(struct named_span);
};

/* Something that runs: a kernel or copy, or an outermost operator. */
struct activity {
    struct span *span;
    int64_t host_ns; /* when it was launched, or else its start */
    uint32_t track;  /* of the thread that launched or ran it; NO_TRACK if that is not known */
    uint32_t correlation;
};

struct activities {
    VECTOR_FIELDS(struct activity);
};

struct launch {
    int64_t start_ns;
    uint32_t correlation;
    uint32_t track : 31;
    uint32_t expects_kernel : 1;
};

struct track_uses {
    bool has_labels;
    bool runs_autograd;
    bool posts_transfers;
};

struct catalog {
    struct rank *rank;
    struct detail *detail;
    struct problems *problems;
    size_t threads; /* that later steps may use; 1 where there is too little to share */

    /* In order of track, then start. Later passes sort some by start alone, never `communication`.
     */
    struct named_spans labels;
    struct named_spans markers;
    struct named_spans optimizers;
    struct named_spans communication; /* a track's marks follow its spans */
    struct named_spans captures;      /* where the recording of a device graph begins and ends */
    struct named_spans data_loading;
    struct activities kernels;      /* until launches_link puts them in order of launch */
    VECTOR(struct launch) launches; /* set by launches_link: those whose kernels are missing */

    struct intervals autograd; /* both merged, over all threads */
    struct intervals waiting;
    struct map runaways; /* by address: the kernels whose false end was cut off */
    struct track_uses *tracks;
    bool has_compute_kernels;
    bool has_operators;
    bool has_pipeline_group; /* of several ranks, by its description; set by exchanges_find */

    /* The meaning of each name in each scope, worked out when it is first asked for. */
    const struct rules *rules;
    struct regex_match *match;
    const char *first_file; /* for problems, while another thread adds to the rank's names */
    VECTOR(struct meaning) meanings;
    uint32_t (*known)[SCOPE_COUNT]; /* one past an index in `meanings` */
    uint16_t *plain_roles; /* by name: a bit for each role in which it has no class and no list */
};

/* Also sets the rank's span count and extent, and cuts short the spans whose ends are false. */
struct catalog catalog_build(struct rank *rank, const struct rules *rules, size_t threads,
                             struct problems *problems);
void catalog_free(struct catalog *catalog);

/* Finds a track's first span from `*next` on that may launch kernels, and moves past it. */
bool catalog_next_launch(struct catalog *catalog, uint32_t track, size_t *next,
                         struct launch *launch);

/* What the rules say of a span's name. */
struct meaning catalog_meaning(struct catalog *catalog, const struct span *span);

/* Whether a span is a kernel whose name shows a fill, a loss or a backward, as `trait` asks. */
bool catalog_hints_at(struct catalog *catalog, const struct span *span, enum trait trait);
enum sense catalog_part_sense(struct catalog *catalog, name_id name);

static inline const struct meaning *named_meaning(const struct catalog *catalog,
                                                  const struct named_span *named)
{
    return &catalog->meanings.at[named->meaning];
}

/* Orders named spans as the spans of one track are: by start, longer first. */
int named_compare(const void *a, const void *b);

/* When any of them runs. Merged; the caller frees it with VECTOR_FREE. */
struct intervals named_times(const struct named_spans *spans);

/* The path of the file that a track came from, for problems; NULL if there is none. */
const char *catalog_file(const struct catalog *catalog, uint32_t track);

#endif
