/* What a group holds during a scan. TEAM is the number of threads in a team. */
#ifndef SEARCH_GPU_SCAN_WORKSPACE_H
#define SEARCH_GPU_SCAN_WORKSPACE_H

#define STORE STORE_BALL /* it has lists of its own, and no heap */

#include "gpu/hints.h"
#include "gpu/quad.h"
#include "search/gpu/ball.h"
#include "search/gpu/scan/arguments.h"

#define QUERIES (GROUP_SIZE / TEAM * HELD_QUERIES)
#define CHUNK (TEAM * HELD_POINTS)
#define ROOM (TEAM * ROOM_PER_THREAD)
#define ENTRIES (QUERIES * ROOM)
#define HAS_PASSES (TEAM >= LEAST_PASSING_TEAM)
#define USUAL_TYPE (WIDE ? TYPE_FLOAT64 : TYPE_FLOAT32)

/* Long rows are staged a chunk and a few axes at a time. Short ones are staged whole, and several chunks at once. */
#define STAGED_AXES (MIN(16, 512 / TEAM) >> WIDE)
#define SHORT_AXES (STAGED_AXES < MOST_SHORT_AXES ? 0 : MOST_SHORT_AXES)
#define SHORT_POINTS (TEAM == 4 ? 128 : 1024 >> WIDE)
/* An axis of staged rows, in quads. The extra one is padding against bank conflicts. */
#define PITCH(rows) ((rows) / 4 + 1)

typedef struct {
    quad points[MAX(STAGED_AXES * PITCH(CHUNK), SHORT_AXES *PITCH(SHORT_POINTS))];
    quad queries[STAGED_AXES * PITCH(QUERIES)];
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
    u32 overflow_turn[2]; /* by parity, so that a slow thread can still read the last */
    u32 longest;
} workspace;

typedef struct {
    GLOBAL const u8 *points;
    GLOBAL const u8 *queries; /* the group's */
    IN_LOCAL workspace *shared;
    u32 first_point;  /* of the chunk */
    u32 staged_first; /* short rows from here on are in the scratch, unless `staged_end` is 0 */
    u32 staged_end;
    u32 turn;
    bool is_strict;                           /* rough distances have failed to tell some points apart */
    float pending[HELD_QUERIES][HELD_POINTS]; /* rough distances, or NaN for pairs that are dealt with */
} scanner;

/* The group's queries [low, high) ask one cloud. */
typedef struct {
    u32 low;
    u32 high;
    u32 first_point;
    u32 end_point;
} cloud_turn;

INLINE cloud_turn next_turn(scan_arguments scan, GLOBAL const i64 *point_starts, GLOBAL const i64 *query_starts,
                            u32 first_query, u32 count, u32 low) {
    i64 origin = scan.origin + first_query;
    i64 cloud = cloud_of_row(scan.query_clouds, query_starts, origin + low);
    cloud_turn turn = {low, (u32)MIN((i64)count, cloud_start(scan.query_clouds, query_starts, cloud + 1) - origin),
                       (u32)cloud_start(scan.point_clouds, point_starts, cloud),
                       (u32)cloud_start(scan.point_clouds, point_starts, cloud + 1)};
    return turn;
}

INLINE u32 own_query(u32 i) {
    return thread_here() / TEAM * HELD_QUERIES + i;
}

/* From a thread's first point to its others. */
INLINE u32 point_step(u32 j) {
    return j / 4 * 4 * TEAM + j % 4;
}

INLINE u32 own_point(const scanner *self, u32 j) {
    return self->first_point + thread_here() % TEAM * 4 + point_step(j);
}

INLINE void team_sync(void) {
    if (TEAM <= WARP_SIZE) {
        warp_sync();
    } else {
        group_sync();
    }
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
