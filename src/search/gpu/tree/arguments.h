/* What the host and the kernels of a search by selection agree on: see gpu/arguments.h. */
#ifndef SEARCH_GPU_TREE_ARGUMENTS_H
#define SEARCH_GPU_TREE_ARGUMENTS_H

#include "search/gpu/arguments.h"

#define MOST_FOUND_LEAVES 8
#define GATHER_GROUP 128
#define LEAF_THREADS 8 /* that read one leaf together; no team has fewer */

/* Rough distances are compared by grade: see grades.h. This is one, but for its low bits,
 * which count the points of a leaf. */
typedef struct __attribute__((aligned(8))) {
    u32 grade;
    u32 child;
} graded_box;

/* What a walk found for one query: every neighbour lies in one of its leaves, with a grade from `least` to `reject`. */
typedef struct __attribute__((aligned(16))) {
    u32 least;
    u32 reject;
    u32 leaf_count; /* NO_INDEX if the walk gave up */
    u32 record;
} walk_result;

typedef struct {
    search_arguments search;
    u32 first_leaves; /* that a walk finds before it scans them */
    u32 later_leaves;
    u32 most_leaves; /* that it notes */
    u32 capacity;    /* of a query's candidates: a multiple of 4 */
    u32 buckets;     /* a multiple of the team's threads */
    u32 team_bits;
} selection_arguments;

/* A team's shared memory: a key, a row number and two short positions for each candidate, and then counters. */
INLINE u32 team_words(selection_arguments job) {
    return 4 * job.capacity + job.buckets + (1U << job.team_bits) + 4;
}

#endif
