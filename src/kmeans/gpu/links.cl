/* Assignment in few dimensions, by the reference distance and the triangle inequality. If a row is at r from its
 * centre, no centre more than 2r from that one is nearer. So a group links each centre to its nearest others, and one
 * thread takes one row through the first few links. */
#include "gpu/prelude.h"
#include "kmeans/gpu/arguments.h"

/* For the reference's rounding and underflow in the three sides of the triangle. */
#define REACH_FACTOR (4 * (1 + 0x1p-40))
#define REACH_FLOOR 0x1p-1030

typedef struct __attribute__((aligned(16))) {
    double at[LINKED_COLUMNS];
} position;

INLINE position position_of(GLOBAL const u8 *rows, layout array, i64 row, int d) {
    position found;
    UNROLL
    for (int axis = 0; axis < LINKED_COLUMNS; axis++) {
        found.at[axis] = axis < d ? element_load(rows + layout_offset(array, row, axis), array.type) : 0;
    }
    return found;
}

INLINE double position_distance(position x, position y) {
    double sum = 0;
    UNROLL
    for (int axis = 0; axis < LINKED_COLUMNS; axis++) {
        sum = reference_add(sum, x.at[axis], y.at[axis]);
    }
    return sum;
}

KERNEL(GROUP_SIZE)
load_centres(cluster_arguments cluster, GLOBAL const u8 *RESTRICT centres, GLOBAL position *RESTRICT positions) {
    if (item_number() < cluster.k) {
        positions[item_number()] = position_of(centres, cluster.centres, item_number(), cluster.d);
    }
}

/* A group links one centre. Each thread finds the nearest in its portion of the others, and those are ranked. The last
 * link holds only a distance: every centre nearer than that is among the links. */
KERNEL(GROUP_SIZE)
link_centres(cluster_arguments cluster, GLOBAL const position *RESTRICT positions, GLOBAL centre_link *RESTRICT links) {
    LOCAL double nearest[GROUP_SIZE];
    LOCAL double next[GROUP_SIZE];
    position own = positions[group_number()];
    centre_link best = {INFINITY, group_number(), 0};
    double second = INFINITY;
    for (u32 other = thread_number(); other < cluster.k; other += GROUP_SIZE) {
        double distance = other == group_number() ? INFINITY : position_distance(own, positions[other]);
        second = fmin(second, fmax(distance, best.distance));
        best.centre = distance < best.distance ? other : best.centre;
        best.distance = fmin(distance, best.distance);
    }
    nearest[thread_number()] = best.distance;
    next[thread_number()] = second;
    group_sync();
    u32 rank = 0;
    for (u32 i = 0; i < GROUP_SIZE; i++) {
        rank += reference_precedes(metric_key(nearest[i]), i, metric_key(best.distance), thread_number());
    }
    for (u32 i = 0; rank == CENTRE_LINKS - 1 && i < GROUP_SIZE; i++) {
        best.distance = fmin(best.distance, next[i]);
    }
    if (rank < CENTRE_LINKS) {
        links[(i64)group_number() * CENTRE_LINKS + rank] = best;
    }
}

/* A row moves to nearer and nearer centres until one's links cover twice the row's distance from it. If they never do,
 * the row is listed as a failure, for the direct kernel. */
KERNEL(GROUP_SIZE)
follow_links(cluster_arguments cluster, GLOBAL const u8 *RESTRICT points, GLOBAL const position *RESTRICT positions,
             GLOBAL const centre_link *RESTRICT links, GLOBAL u32 *counts, GLOBAL u32 *RESTRICT failures,
             GLOBAL u32 *RESTRICT fresh) {
    i64 row = item_number();
    if (row >= cluster.count) {
        return;
    }
    position x = position_of(points, cluster.points, row, cluster.d);
    u32 best = fresh[row] == NO_INDEX ? 0 : fresh[row];
    double least = position_distance(x, positions[best]);
    for (u32 start = NO_INDEX; start != best;) {
        start = best;
        GLOBAL const centre_link *own = links + (i64)start * CENTRE_LINKS;
        double reach = least * REACH_FACTOR + REACH_FLOOR;
        for (u32 i = 0; i < CENTRE_LINKS - 1 && own[i].distance <= reach; i++) {
            u32 other = own[i].centre;
            double distance = position_distance(x, positions[other]);
            if (reference_precedes(metric_key(distance), other, metric_key(least), best)) {
                best = other;
                least = distance;
            }
        }
        if (reach < own[CENTRE_LINKS - 1].distance) {
            fresh[row] = best;
            return;
        }
    }
    failures[atomic_add(counts + COUNT_FAILED, 1U)] = (u32)row;
}
