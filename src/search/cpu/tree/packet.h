/* Packet traversal for k = 1, as in ray tracing. Nearby queries lie across the vector lanes, and walk the tree once, as
 * their bounding box and under the loosest of their bounds. */
#ifndef SEARCH_CPU_TREE_PACKET_H
#define SEARCH_CPU_TREE_PACKET_H

#include "cpu/simd/distance.h"
#include "search/cpu/best.h"

#define PACKET_SIZE 16
#define PACKET_VECS (PACKET_SIZE / LANES)
#define PACKET_AXES 3
/* With more leaves to scan than this, the packet is spread too widely, and its queries walk alone. */
#define PACKET_LEAVES 48
/* A packet scans about this many leaves in the time that its queries would take alone. */
#define PACKET_WORTH MIN(8 * LANES, PACKET_LEAVES)

typedef struct {
    _Alignas(64) double queries[PACKET_AXES][PACKET_SIZE];
    double distances[PACKET_SIZE]; /* each lane's bound */
    double indices[PACKET_SIZE];
    double low[PACKET_AXES];
    double high[PACKET_AXES];
    int leaves_left;
} packet;

/* False if no query is valid. The lanes of invalid ones repeat a valid one. */
INLINE bool packet_start(packet *self, const double *queries, const best_list *start, int d) {
    const double *spare = queries;
    while (!point_is_valid(spare, d)) {
        spare += d;
        if (spare == queries + (i64)PACKET_SIZE * d) {
            return false;
        }
    }
    for (int axis = 0; axis < d; axis++) {
        self->low[axis] = self->high[axis] = spare[axis];
    }
    for (i64 lane = 0; lane < PACKET_SIZE; lane++) {
        const double *query = point_is_valid(queries + lane * d, d) ? queries + lane * d : spare;
        for (int axis = 0; axis < d; axis++) {
            self->queries[axis][lane] = query[axis];
            self->low[axis] = MIN(self->low[axis], query[axis]);
            self->high[axis] = MAX(self->high[axis], query[axis]);
        }
        self->distances[lane] = start->limit;
        self->indices[lane] = start->limit_index;
    }
    self->leaves_left = PACKET_LEAVES;
    return true;
}

/* As measure_octets, from the packet's box: no query's reference distance is less. */
INLINE octet packet_gaps(const packet *self, const u8 *targets, i64 stride, int d, target_kind kind) {
    octet gaps;
    for (i64 i = 0; i < OCTET_VECS; i++) {
        gaps.part[i] = vec_splat(0);
        for (int axis = 0; axis < d; axis++) {
            i64 position = axis * stride + i * LANES;
            vec low = target_load(targets, position, kind);
            vec high = kind == BOXES ? target_load(targets, position + 8, kind) : low;
            vec gap = vec_max(vec_max(low - self->high[axis], self->low[axis] - high), vec_splat(0));
            gaps.part[i] += gap * gap;
        }
    }
    return gaps;
}

/* The loosest bound, which decides what the walk may skip. */
INLINE void packet_bound(const packet *self, best_list *shared) {
    vec most = vec_load(self->distances);
    vec highest = vec_load(self->indices);
    for (i64 i = 1; i < PACKET_VECS; i++) {
        most = vec_max(most, vec_load(self->distances + i * LANES));
        highest = vec_max(highest, vec_load(self->indices + i * LANES));
    }
    shared->limit = -vec_least(-most);
    shared->limit_index = (u32)-vec_least(-highest);
}

INLINE void packet_offer(packet *self, const double *point, u32 row, int d) {
    vec index = vec_splat(row);
    for (i64 i = 0; i < PACKET_VECS; i++) {
        vec distance = vec_splat(0);
        for (int axis = 0; axis < d; axis++) {
            vec difference = vec_load(self->queries[axis] + i * LANES) - point[axis];
            distance = axis ? (vec)(distance + difference * difference) : (vec)(difference * difference);
        }
        vec bound = vec_load(self->distances + i * LANES);
        vec held = vec_load(self->indices + i * LANES);
        vec tied = vec_if_at_most(distance, bound, vec_min(index, held), held);
        vec_store(self->indices + i * LANES, vec_if_at_most(bound, distance, tied, index));
        vec_store(self->distances + i * LANES, vec_min(distance, bound));
    }
}

/* A bit for each point of a leaf that is within `limit` of the packet's box. */
INLINE u32 packet_reached(const packet *self, const u8 *coordinates, int size, double limit, record_shape shape) {
    u32 bits = 0;
    for (int first = 0; first < size; first += 8) {
        octet gaps = packet_gaps(self, coordinates + first * real_bytes(shape.wide), size, shape.d,
                                 shape.wide ? WIDE_POINTS : NARROW_POINTS);
        bits |= octet_within(gaps, limit) << first;
    }
    return bits & (u32)(((u64)1 << size) - 1);
}

INLINE void packet_scan(packet *self, const u8 *coordinates, const u32 *rows, int size, best_list *shared,
                        record_shape shape) {
    const nmst_array *mask = shared->request->mask;
    for (u32 bits = packet_reached(self, coordinates, size, shared->limit, shape); bits; bits &= bits - 1) {
        int position = __builtin_ctz(bits);
        double point[PACKET_AXES];
        for (int axis = 0; axis < shape.d; axis++) {
            point[axis] = real_load(coordinates, axis * size + position, shape.wide);
        }
        if (!mask || !*array_at(mask, rows[position], 0)) {
            packet_offer(self, point, rows[position], shape.d);
        }
    }
    packet_bound(self, shared);
    self->leaves_left--;
}

#endif
