/* The scan in float64. Each lane holds a query and its sorted list, and the points come in order, so the earlier of two
 * that tie stays ahead. */
#ifndef SEARCH_CPU_SCAN_DIRECT_H
#define SEARCH_CPU_SCAN_DIRECT_H

#include "cpu/simd/distance.h"
#include "search/cpu/scan/scanner.h"

enum {
    GROUP_OCTETS = LANES / 2, /* as many queries at once as stay in registers */
    GROUP_VECS = GROUP_OCTETS * OCTET_VECS
};

/* An invalid coordinate becomes infinite, and so its query is too far from everything. */
static void transpose(scanner *self) {
    i64 d = self->request->points.d;
    points_read(self->batch->queries, self->batch->first + self->first, self->count, self->rows);
    vec largest = vec_splat(LARGEST_COORDINATE);
    for (i64 i = self->count * d; i < TILE_QUERIES * d; i++) {
        self->rows[i] = 0;
    }
    for (i64 axis = 0; axis < d; axis++) {
        for (i64 first = 0; first < TILE_QUERIES; first += LANES) {
            vec x = {0};
            for (int lane = 0; lane < LANES; lane++) {
                x[lane] = self->rows[(first + lane) * d + axis];
            }
            self->has_invalid |= vec_at_most(vec_size(x), largest) != (1U << LANES) - 1;
            vec_store(self->columns + axis * TILE_QUERIES + first,
                      vec_if_at_most(vec_size(x), largest, x, vec_splat(INFINITY)));
        }
    }
}

/* Each rank keeps its neighbour, takes the new one, or takes that of the rank before. */
INLINE void insert_in_lanes(double *distances, double *indices, i64 k, vec distance, vec index) {
    i64 at = (k - 1) * TILE_QUERIES;
    vec own = vec_load(distances + at);
    if (vec_at_most(own, distance) == (1U << LANES) - 1) {
        return;
    }
    vec own_index = vec_load(indices + at);
    for (; at > 0; at -= TILE_QUERIES) {
        vec before = vec_load(distances + at - TILE_QUERIES);
        vec before_index = vec_load(indices + at - TILE_QUERIES);
        vec_store(distances + at, vec_min(own, vec_max(before, distance)));
        vec_store(indices + at,
                  vec_if_at_most(own, distance, own_index, vec_if_at_most(before, distance, index, before_index)));
        own = before;
        own_index = before_index;
    }
    vec_store(distances, vec_min(own, distance));
    vec_store(indices, vec_if_at_most(own, distance, own_index, index));
}

INLINE void offer_to_group(const scanner *self, i64 first, const double *period, int d, bool is_single) {
    const scanner own = *self;
    i64 k = own.request->k;
    vec least[GROUP_VECS];
    vec nearest[GROUP_VECS];
    for (i64 i = 0; i < GROUP_VECS; i++) {
        least[i] = vec_load(own.distances + first + i * LANES);
        nearest[i] = vec_load(own.indices + first + i * LANES);
    }
    for (i64 point = 0; point < own.held; point++) {
        octet some[GROUP_OCTETS];
        measure_ways(own.points + point * d, period, (const u8 *)(own.columns + first), TILE_QUERIES, d, WIDE_POINTS,
                     GROUP_OCTETS, some);
        vec index = vec_splat(own.numbers[point]);
        u64 own_lane = (u64)(own.numbers[point] - own.first_own - first);
#pragma GCC unroll 4
        for (i64 i = 0; i < GROUP_VECS; i++) {
            vec distance = some[i / OCTET_VECS].part[i % OCTET_VECS];
            if (own_lane < TILE_QUERIES) {
                distance = vec_keep(distance, ~(1U << own_lane) >> i * LANES);
            }
            if (is_single) {
                nearest[i] = vec_if_at_most(least[i], distance, nearest[i], index);
                least[i] = vec_min(least[i], distance);
            } else if (first + i * LANES < own.count) {
                insert_in_lanes(own.distances + first + i * LANES, own.indices + first + i * LANES, k, distance, index);
            }
        }
    }
    for (i64 i = 0; is_single && i < GROUP_VECS; i++) {
        vec_store(own.distances + first + i * LANES, least[i]);
        vec_store(own.indices + first + i * LANES, nearest[i]);
    }
}

static void offer(scanner *self) {
    const double *period = self->request->points.period;
    int d = self->request->points.d;
    for (i64 first = 0; first < self->count; first += (i64)GROUP_VECS * LANES) {
        if (period) {
            offer_to_group(self, first, period, d, false);
        } else if (self->request->k > 1) {
            offer_to_group(self, first, NULL, d, false);
        } else if (d == 3) {
            offer_to_group(self, first, NULL, 3, true);
        } else {
            offer_to_group(self, first, NULL, d, true);
        }
    }
    self->measured += self->count * self->held;
}

#endif
