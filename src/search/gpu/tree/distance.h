/* Distances from a query to a point or a box: a rough one in the records' type, for the first test, and the reference
 * one. QUADS is the size of a record, or 0 if that is known only at run time.
 *
 * The buffer of periods holds a float64 for each lane of a record, and then a record of periods for rough distances. */
#ifndef SEARCH_GPU_TREE_DISTANCE_H
#define SEARCH_GPU_TREE_DISTANCE_H

#include "gpu/quad.h"
#include "search/gpu/arguments.h"

typedef struct {
    quad held[QUADS + (QUADS == 0)];
    GLOBAL const quad *record;
    int quads;
    GLOBAL const double *periods;
    quad held_periods;
    real wrap_slack;
} query_point;

typedef enum {
    TO_POINT,
    TO_BOX,
    TO_FAR_CORNER /* of a box: none of its points is farther */
} target_kind;

INLINE int query_quads(const query_point *query) {
    return QUADS ? QUADS : query->quads;
}

INLINE quad rough_periods(const query_point *query, int part) {
    return ((GLOBAL const quad *)(query->periods + 4 * query_quads(query)))[part];
}

INLINE query_point query_load(search_arguments search, GLOBAL const quad *records, GLOBAL const double *periods,
                              u32 row) {
    query_point query;
    query.quads = search.quads;
    query.periods = periods;
    query.wrap_slack = search.wrap_slack;
    if (PERIODIC) {
        query.held_periods = rough_periods(&query, 0);
    }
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

/* The rough distance from the query to a point or a box, and that target's tags. */
typedef struct {
    real rough;
    u32 tag;
    u32 high_tag;
} sighting;

/* One quad of a target. For a point, all three are the same. */
typedef struct {
    quad low;
    quad high;
    quad nearest; /* the query clamped to the box, ignoring periods */
} target_part;

/* The target's tags go to `seen`. */
INLINE target_part target_load(const query_point *query, GLOBAL const quad *target, target_kind kind, int part,
                               sighting *seen) {
    target_part y;
    y.low = y.high = y.nearest = target[part];
    seen->tag = quad_tag(y.low);
    if (kind != TO_POINT) {
        quad x = query_part(query, part);
        y.high = target[query_quads(query) + part];
        seen->high_tag = quad_tag(y.high);
        UNROLL
        for (int lane = 0; lane < 4; lane++) {
            y.nearest.lane[lane] = real_least(real_most(x.lane[lane], y.low.lane[lane]), y.high.lane[lane]);
        }
    }
    return y;
}

/* As exact_way. A rough period is a little short, so the distance across the boundary is clamped at 0. */
INLINE real rough_way(const query_point *query, const target_part *y, target_kind kind, int part, int lane) {
    real x = query_part(query, part).lane[lane];
    real least = x - y->nearest.lane[lane];
    real most = kind == TO_POINT ? fabs(least) : fmax(x - y->low.lane[lane], y->high.lane[lane] - x);
    real straight = kind == TO_FAR_CORNER ? most : least;
    if (!PERIODIC) {
        return straight;
    }
    real period = QUADS == 1 ? query->held_periods.lane[lane] : rough_periods(query, part).lane[lane];
    return fmax(fmin(fabs(straight), period - (kind == TO_FAR_CORNER ? fabs(least) : most)), (real)0);
}

/* The reference's difference on one axis, or for a box a bound on it. Its sign means nothing. */
INLINE double exact_way(const query_point *query, const target_part *y, target_kind kind, int part, int lane) {
    double x = double_of_real(query_part(query, part).lane[lane]);
    double least = x - double_of_real(y->nearest.lane[lane]);
    double most = kind == TO_POINT
                      ? fabs(least)
                      : fmax(x - double_of_real(y->low.lane[lane]), double_of_real(y->high.lane[lane]) - x);
    double straight = kind == TO_FAR_CORNER ? most : least;
    if (!PERIODIC) {
        return straight;
    }
    return reference_way(fabs(straight), kind == TO_FAR_CORNER ? fabs(least) : most, query->periods[4 * part + lane]);
}

INLINE bool holds_coordinate(const query_point *query, int part, int lane) {
    return lane < 3 || part < query_quads(query) - 1;
}

INLINE sighting sight(const query_point *query, GLOBAL const quad *target, target_kind kind) {
    sighting seen = {0, 0, 0};
    for (int part = 0; part < query_quads(query); part++) {
        target_part y = target_load(query, target, kind, part, &seen);
        UNROLL
        for (int lane = 0; lane < 4; lane++) {
            real difference = holds_coordinate(query, part, lane) ? rough_way(query, &y, kind, part, lane) : 0;
            seen.rough = holds_coordinate(query, part, lane) ? fma(difference, difference, seen.rough) : seen.rough;
        }
    }
    return seen;
}

/* The key of the reference distance. Padding adds zeros, which change nothing. */
INLINE u64 exact_distance(const query_point *query, GLOBAL const quad *target, target_kind kind) {
    double sums[REFERENCE_SUMS] = {0};
    sighting unused;
    for (int pair = 0; pair < query_quads(query); pair += 2) {
        UNROLL
        for (int odd = 0; odd < 2; odd++) {
            if (pair + odd < query_quads(query)) {
                target_part y = target_load(query, target, kind, pair + odd, &unused);
                UNROLL
                for (int lane = 0; lane < 4; lane++) {
                    if (holds_coordinate(query, pair + odd, lane)) {
                        double way = exact_way(query, &y, kind, pair + odd, lane);
                        sums[4 * odd + lane] += way * way;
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
    return metric_key(total);
}

/* A rough distance lies between rough_floor and rough_ceiling of the exact one: see "The tree's first test" in
 * docs/bounds.md. Only counts rely on rough_floor for their answers. */
INLINE real rough_slack(const query_point *query) {
    return (real)(4 * query_quads(query) + 8) * REAL_EPSILON;
}

INLINE real rough_underflow(const query_point *query) {
    return (real)((FLUSHES_FLOAT32 ? 8 : 4) * query_quads(query)) * REAL_MIN;
}

INLINE real rough_ceiling(const query_point *query, real distance) {
    return fma(distance, 1 + rough_slack(query), rough_underflow(query));
}

/* No point at this rough distance has a greater D. */
INLINE real exact_ceiling(const query_point *query, real rough) {
    /* NOLINTNEXTLINE(clang-diagnostic-constant-logical-operand): the build chooses it. */
    if (PERIODIC != 0 && WIDE == 0) {
        return rough_ceiling(query, (rough + query->wrap_slack) * (1 + 2 * WRAP_BALANCE));
    }
    return rough_ceiling(query, rough);
}

INLINE real rough_floor(const query_point *query, real distance) {
    /* NOLINTNEXTLINE(clang-diagnostic-constant-logical-operand): the build chooses it. */
    if (PERIODIC != 0 && WIDE == 0) {
        return fma(fmin(distance, REAL_MAX), 1 - rough_slack(query) - WRAP_BALANCE,
                   -rough_underflow(query) - query->wrap_slack);
    }
    return fma(fmin(distance, REAL_MAX), 1 - rough_slack(query), -rough_underflow(query));
}

#endif
