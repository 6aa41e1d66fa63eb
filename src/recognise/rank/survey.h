/* The first pass over a rank: it classes every span by its name, and sets aside the few that the
 * later steps of recognition work on. It points into the rank's detail. */
#ifndef RANKLINE_RECOGNISE_RANK_SURVEY_H
#define RANKLINE_RECOGNISE_RANK_SURVEY_H

#include "model/problems.h"
#include "model/rank.h"
#include "recognise/rank/meaning.h"

#define NO_TRACK UINT32_MAX

/* A host span that a rule or its facts explain. */
struct sighting {
    struct span *span;
    uint32_t track;
    uint32_t meaning; /* index in the survey's meanings */
};

struct sightings {
    VECTOR_FIELDS(struct sighting);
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

struct track_survey {
    bool has_labels;
    bool runs_autograd;
    bool posts_transfers;
};

struct survey {
    struct rank *rank;
    struct detail *detail;
    struct problems *problems;
    size_t threads; /* that later steps may use; 1 where there is too little to share */

    /* These are in order of track, then start. */
    struct sightings labels;
    struct sightings markers;
    struct sightings optimizers;
    struct sightings communication; /* a track's marks follow its spans */
    struct sightings captures;      /* where the recording of a device graph begins and ends */
    struct activities kernels;      /* until launches_link puts them in order of launch */
    VECTOR(struct launch) launches;

    struct intervals autograd; /* both merged, over all threads */
    struct intervals waiting;
    struct track_survey *tracks;
    bool has_compute_kernels;
    bool has_operators;

    /* The meaning of each name in each scope, worked out when it is first asked for. */
    const struct rules *rules;
    struct regex_match *match;
    VECTOR(struct meaning) meanings;
    uint32_t (*known)[SCOPE_COUNT]; /* one past an index in `meanings` */
};

/* Also sets the rank's span count and extent. */
struct survey survey_rank(struct rank *rank, const struct rules *rules, size_t threads,
                          struct problems *problems);
void survey_free(struct survey *survey);

/* What the rules say of a span's name. */
enum sense survey_sense(struct survey *survey, const struct span *span);
struct meaning survey_meaning(struct survey *survey, const struct span *span);

static inline const struct meaning *sighting_meaning(const struct survey *survey,
                                                     const struct sighting *sighting)
{
    return &survey->meanings.at[sighting->meaning];
}

/* Orders sightings as the spans of one track are: by start, longer first. */
int sighting_compare(const void *a, const void *b);

/* The path of the file that a track came from, for problems; NULL if there is none. */
const char *survey_file(const struct survey *survey, uint32_t track);

/* Fills the numbers that `work` lacks from `other`. */
void survey_complete_work(struct work *work, const struct work *other);

/* The stretch of a merged set that holds an instant, or NULL. */
const struct interval *survey_stretch_at(const struct intervals *set, int64_t time_ns);

#endif
