/* Every rank as one square, hot by how much longer it is busy than the others of its stage. */
#ifndef RANKLINE_VIEW_TIMELINE_RANK_MAP_H
#define RANKLINE_VIEW_TIMELINE_RANK_MAP_H

#include "analysis/measure/measure.h"
#include "view/canvas/theme.h"

/* A square stands for one rank or, where there is no room, for the busiest of a few neighbours. */
struct rank_square {
    int x; /* from the map's corner */
    int y;
    size_t rank_index;
    bool named; /* the name of its stage or host is at the start of its line */
};

/* Borrows its job. Zeroed is empty. */
struct rank_map {
    const struct job *job;
    bool by_host;
    bool by_waiting; /* without a pipeline, all time counts but that spent waiting for others */
    int width;       /* what it needs of the room that it was given */
    int height;
    int name_columns;
    size_t ranks_per_square;
    struct mapped_rank *members;        /* in reading order */
    struct mapped_rank *peers;          /* by stage */
    VECTOR(struct rank_square) squares; /* in reading order */
    size_t *square_of;                  /* for each rank */
    double *excess;                     /* for each rank: 0.25 for a quarter more than its peers */
    size_t slowest;                     /* the rank with the largest excess */
};

/* Replaces what `map` holds. Ranks go by stage and then replica or, if asked or if there is no
 * pipeline, by host. With too little room it is empty. Free it before its job. */
void rank_map_build(struct rank_map *map, const struct job *job, const struct measure *measure,
                    bool by_host, int columns, int lines);
void rank_map_free(struct rank_map *map);

/* Paints all of `area`, with the map at its top left. `selected` is a rank's index, or SIZE_MAX. */
void rank_map_paint(const struct rank_map *map, size_t selected, const struct theme *theme,
                    struct canvas *canvas, struct rect area);

/* The index of the rank at a place counted from the map's corner, or SIZE_MAX. */
size_t rank_map_at(const struct rank_map *map, int x, int y);

/* The rank that is one square across or down from another; at an edge, the same one. */
size_t rank_map_neighbour(const struct rank_map *map, size_t rank_index, int across, int down);

#endif
