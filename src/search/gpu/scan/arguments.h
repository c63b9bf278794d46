/* What the host and the kernel of a scan agree on: see gpu/arguments.h. */
#ifndef SEARCH_GPU_SCAN_ARGUMENTS_H
#define SEARCH_GPU_SCAN_ARGUMENTS_H

#include "search/gpu/arguments.h"

/* A team of threads shares HELD_QUERIES queries, and each of its threads measures HELD_POINTS points at a time. */
#define HELD_QUERIES 4
#define HELD_POINTS 8
#define ROOM_PER_THREAD 2 /* of a team, in each query's list */
#define MOST_SHORT_AXES 4
#define NEAREST_TEAM 16 /* of nearest.cl */
#define FEWEST_MINIMA 16
#define LEAST_PASSING_TEAM 64 /* from here on, a k beyond the team's size is found in several passes */
#define MOST_SCAN_NEIGHBORS 4096
#define LAST_BYTES 16 /* of the neighbour that one pass hands to the next */
#define MOST_SCAN_DIMENSIONS 4096
#define SCAN_LOCAL_BYTES (48 << 10)

typedef struct {
    search_arguments search;
    layout points;
    layout queries;
    cloud_layout point_clouds;
    cloud_layout query_clouds;
    i64 origin;
    u32 minima; /* for each query: a power of two, from twice k to a list's room */
    u32 refuses_invalid;
    u32 is_packed;  /* both sides' rows are, in the type of the rough distances */
    u16 first_rank; /* of this pass, whose own k and columns `search` has */
    u16 has_next;
} scan_arguments;

#endif
