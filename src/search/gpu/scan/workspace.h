/* What a group holds during a scan. TEAM is the number of threads in a team. */
#ifndef SEARCH_GPU_SCAN_WORKSPACE_H
#define SEARCH_GPU_SCAN_WORKSPACE_H

#define STORE STORE_BALL /* it has lists of its own, and no heap */

#include "gpu/quad.h"
#include "search/gpu/ball.h"
#include "search/gpu/scan/arguments.h"

#define QUERIES (GROUP_SIZE / TEAM * HELD_QUERIES)
#define CHUNK (TEAM * HELD_POINTS)
#define ROOM (TEAM * ROOM_PER_THREAD)
#define ENTRIES (QUERIES * ROOM)
#define STAGED_AXES ((TEAM == GROUP_SIZE ? 2 : 8) >> WIDE)
#define USUAL_TYPE (WIDE ? TYPE_FLOAT64 : TYPE_FLOAT32)

/* The extra quads are padding against bank conflicts. */
typedef struct {
    quad points[STAGED_AXES][CHUNK / 4 + 1];
    quad queries[STAGED_AXES][QUERIES / 4 + 1];
} staged_rows;

typedef struct {
    union {
        staged_rows staged;
        u32 minima[ENTRIES];
        u64 exact[ENTRIES];
    } scratch;
    double sums[GROUP_SIZE];
    u64 bound_distances[QUERIES]; /* a neighbour must precede the bound */
    u32 bound_indices[QUERIES];
    u32 rejects[QUERIES]; /* the bits of a float32: a rough distance above it is surely beyond the k-th */
    u32 counts[QUERIES];  /* more than ROOM if the list has overflowed */
    u32 indices[ENTRIES];
    float roughs[ENTRIES];
    u32 overflow_turn;
    u32 longest;
} workspace;

typedef struct {
    GLOBAL const u8 *points;
    GLOBAL const u8 *queries; /* the group's */
    IN_LOCAL workspace *shared;
    u32 first_point; /* of the chunk */
    u32 turn;
    bool is_strict;                           /* rough distances have failed to tell some points apart */
    float pending[HELD_QUERIES][HELD_POINTS]; /* rough distances, or NaN for pairs that are dealt with */
} scanner;

INLINE u32 own_query(u32 i) {
    return thread_number() / TEAM * HELD_QUERIES + i;
}

INLINE u32 own_point(const scanner *self, u32 j) {
    return self->first_point + (j / 4 * TEAM + thread_number() % TEAM) * 4 + j % 4;
}

/* A rough distance is at most this of the exact one, and the other way round: see "The tree's first test" in
 * docs/bounds.md. */
INLINE float scan_ceiling(int d, float distance) {
    return fma(distance, 1 + (float)(d + 8) * FLT_EPSILON, (float)(d + 1) * FLT_MIN);
}

INLINE neighbor bound_of(IN_LOCAL const workspace *shared, u32 query) {
    neighbor bound = {shared->bound_distances[query], shared->bound_indices[query]};
    return bound;
}

#endif
