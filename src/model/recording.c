#include "model/recording.h"

void ranks_free(struct ranks *ranks)
{
    for (size_t i = 0; i < ranks->count; i++) {
        rank_free(ranks->at[i]);
    }
    VECTOR_FREE(ranks);
}

struct rank *recording_add_rank(struct recording *recording, const char *file)
{
    struct rank *rank = rank_new(file);
    VECTOR_PUSH(&recording->ranks, rank);
    return rank;
}

void recording_free(struct recording *recording)
{
    ranks_free(&recording->ranks);
    graph_free(&recording->graph);
    problems_free(&recording->problems);
    names_free(&recording->sources);
    *recording = (struct recording){0};
}
