/* Distances from a query to a point or a box: a rough one in the records' type, and the reference one.
 * QUADS is the size of a record, or 0 if only the launch knows it. */
#ifndef GPU_KERNELS_METRIC_H
#define GPU_KERNELS_METRIC_H

#include "gpu/kernels/quad.h"

typedef struct {
    quad held[QUADS + (QUADS == 0)];
    GLOBAL const quad *record;
    int quads;
} query_point;

INLINE int query_quads(const query_point *query) {
    return QUADS ? QUADS : query->quads;
}

INLINE query_point query_load(GLOBAL const quad *records, u32 row, int quads) {
    query_point query;
    query.quads = quads;
    query.record = records + (i64)row * query_quads(&query);
    UNROLL
    for (int part = 0; part < QUADS; part++) {
        query.held[part] = query.record[part];
    }
    return query;
}

INLINE quad query_part(const query_point *query, int part) {
    return QUADS ? query->held[part] : query->record[part];
}

/* A point or a box, as seen from the query. */
typedef struct {
    real rough;
    u32 tag;
    u32 high_tag;
} sighting;

/* The nearest place to the query in one quad of the target, whose tags go to `seen`. */
INLINE quad nearest_place(const query_point *query, GLOBAL const quad *target, bool is_box, int part, sighting *seen) {
    quad place = target[part];
    seen->tag = quad_tag(place);
    if (is_box) {
        quad x = query_part(query, part);
        quad high = target[query_quads(query) + part];
        seen->high_tag = quad_tag(high);
        UNROLL
        for (int lane = 0; lane < 4; lane++) {
            place.lane[lane] = fmin(fmax(x.lane[lane], place.lane[lane]), high.lane[lane]);
        }
    }
    return place;
}

INLINE bool holds_coordinate(const query_point *query, int part, int lane) {
    return lane < 3 || part < query_quads(query) - 1;
}

INLINE sighting sight(const query_point *query, GLOBAL const quad *target, bool is_box) {
    sighting seen = {0, 0, 0};
    for (int part = 0; part < query_quads(query); part++) {
        quad x = query_part(query, part);
        quad y = nearest_place(query, target, is_box, part, &seen);
        UNROLL
        for (int lane = 0; lane < 4; lane++) {
            real difference = holds_coordinate(query, part, lane) ? x.lane[lane] - y.lane[lane] : 0;
            seen.rough = holds_coordinate(query, part, lane) ? fma(difference, difference, seen.rough) : seen.rough;
        }
    }
    return seen;
}

/* The bits of the reference distance. Padding adds zeros, which change nothing. */
INLINE u64 exact_distance(const query_point *query, GLOBAL const quad *target, bool is_box) {
    double sums[REFERENCE_SUMS] = {0};
    sighting unused;
    for (int pair = 0; pair < query_quads(query); pair += 2) {
        UNROLL
        for (int odd = 0; odd < 2; odd++) {
            if (pair + odd < query_quads(query)) {
                quad x = query_part(query, pair + odd);
                quad y = nearest_place(query, target, is_box, pair + odd, &unused);
                UNROLL
                for (int lane = 0; lane < 4; lane++) {
                    if (holds_coordinate(query, pair + odd, lane)) {
                        sums[4 * odd + lane] = reference_add(sums[4 * odd + lane], x.lane[lane], y.lane[lane]);
                    }
                }
            }
        }
    }
    double total = sums[0];
    UNROLL
    for (int i = 1; i < (QUADS == 1 ? 3 : REFERENCE_SUMS); i++) {
        total += sums[i];
    }
    return bits_of_double(total);
}

/* A rough distance lies between rough_floor and rough_ceiling of the exact one: see "The first test" in
 * docs/architecture.md. Only rough_ceiling affects answers. */
INLINE real rough_slack(const query_point *query) {
    return (real)(4 * query_quads(query) + 8) * REAL_EPSILON;
}

INLINE real rough_underflow(const query_point *query) {
    return (real)(4 * query_quads(query)) * REAL_MIN;
}

INLINE real rough_ceiling(const query_point *query, real distance) {
    return fma(distance, 1 + rough_slack(query), rough_underflow(query));
}

INLINE real rough_floor(const query_point *query, real distance) {
    return fma(fmin(distance, REAL_MAX), 1 - rough_slack(query), -rough_underflow(query));
}

#endif
