/* Distances from a query to a point or a box: a rough one in float32, for the first test, and the reference one. QUADS
 * is the size of a record, or 0 if that is known only at run time. A float64 tree is SHADOWED: walks read the shadows
 * of its records, and only the reference reads the exact ones, which lie in the same order.
 *
 * The buffer of periods holds a float64 for each lane of a record, and then a record of periods for rough distances. */
#ifndef SEARCH_GPU_TREE_DISTANCE_H
#define SEARCH_GPU_TREE_DISTANCE_H

#include "gpu/quad.h"
#include "gpu/shadow.h"
#include "search/gpu/arguments.h"

typedef struct __attribute__((aligned(16))) {
    double lane[4];
} exact_quad;

#define RECORD_PARAMETERS                                                                                              \
    GLOBAL const quad *RESTRICT points, GLOBAL const quad *RESTRICT boxes, GLOBAL const quad *RESTRICT queries,        \
        GLOBAL const exact_quad *RESTRICT exact_points, GLOBAL const exact_quad *RESTRICT exact_boxes,                 \
        GLOBAL const exact_quad *RESTRICT exact_queries, GLOBAL const double *RESTRICT periods
#define RECORD_ARGUMENTS points, boxes, queries, exact_points, exact_boxes, exact_queries, periods

/* A query, and the tree that it searches. */
typedef struct {
    quad held[QUADS + (QUADS == 0)];
    GLOBAL const quad *record;
    int quads;
    GLOBAL const quad *points;
    GLOBAL const quad *boxes;
    GLOBAL const double *periods;
    quad held_periods;
    float wrap_slack;
#if SHADOWED
    GLOBAL const exact_quad *exact;
    GLOBAL const exact_quad *exact_points;
    GLOBAL const exact_quad *exact_boxes;
    double squared_scale;
    float blur;
#endif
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

INLINE quad query_part(const query_point *query, int part) {
    return QUADS ? query->held[part] : query->record[part];
}

INLINE bool holds_coordinate(const query_point *query, int part, int lane) {
    return lane < 3 || part < query_quads(query) - 1;
}

INLINE GLOBAL const quad *point_at(const query_point *query, u32 position) {
    return query->points + (i64)position * query_quads(query);
}

INLINE GLOBAL const quad *box_at(const query_point *query, u32 box) {
    return query->boxes + 2 * (i64)box * query_quads(query);
}

INLINE float query_norm(const query_point *query) {
    float norm = 0;
    for (int part = 0; part < query_quads(query); part++) {
        quad x = query_part(query, part);
        UNROLL
        for (int lane = 0; lane < 4; lane++) {
            norm = holds_coordinate(query, part, lane) ? fma(x.lane[lane], x.lane[lane], norm) : norm;
        }
    }
    return norm;
}

INLINE query_point query_load(search_arguments search, RECORD_PARAMETERS, u32 row) {
    query_point query;
    query.quads = search.quads;
    query.points = points;
    query.boxes = boxes;
    query.periods = periods;
    query.wrap_slack = search.wrap_slack;
    if (PERIODIC) {
        query.held_periods = rough_periods(&query, 0);
    }
    query.record = queries + (i64)row * query_quads(&query);
    UNROLL
    for (int part = 0; part < QUADS; part++) {
        query.held[part] = query.record[part];
    }
#if SHADOWED
    query.exact = exact_queries + (i64)row * query_quads(&query);
    query.exact_points = exact_points;
    query.exact_boxes = exact_boxes;
    query.squared_scale = search.squared_scale;
    query.blur = shadow_blur(query_norm(&query), 4 * query_quads(&query), PERIODIC ? search.wrap_blur : 0);
#else
    (void)exact_points;
    (void)exact_boxes;
    (void)exact_queries;
#endif
    return query;
}

/* The rough distance from the query to a point or a box, and that target's tags. */
typedef struct {
    float rough;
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
            y.nearest.lane[lane] = float_least(float_most(x.lane[lane], y.low.lane[lane]), y.high.lane[lane]);
        }
    }
    return y;
}

/* As exact_way. A rough period is a little short, so the distance across the boundary is clamped at 0. */
INLINE float rough_way(const query_point *query, const target_part *y, target_kind kind, int part, int lane) {
    float x = query_part(query, part).lane[lane];
    float least = x - y->nearest.lane[lane];
    float most = kind == TO_POINT ? fabs(least) : fmax(x - y->low.lane[lane], y->high.lane[lane] - x);
    float straight = kind == TO_FAR_CORNER ? most : least;
    if (!PERIODIC) {
        return straight;
    }
    float period = QUADS == 1 ? query->held_periods.lane[lane] : rough_periods(query, part).lane[lane];
    return fmax(fmin(fabs(straight), period - (kind == TO_FAR_CORNER ? fabs(least) : most)), (float)0);
}

INLINE sighting sight(const query_point *query, GLOBAL const quad *target, target_kind kind) {
    sighting seen = {0, 0, 0};
    for (int part = 0; part < query_quads(query); part++) {
        target_part y = target_load(query, target, kind, part, &seen);
        UNROLL
        for (int lane = 0; lane < 4; lane++) {
            float difference = holds_coordinate(query, part, lane) ? rough_way(query, &y, kind, part, lane) : 0;
            seen.rough = holds_coordinate(query, part, lane) ? fma(difference, difference, seen.rough) : seen.rough;
        }
    }
    return seen;
}

/* As target_part, with the query, in float64. */
typedef struct {
    exact_quad x;
    exact_quad low;
    exact_quad high;
    exact_quad nearest;
} exact_part;

INLINE void exact_load(const query_point *query, GLOBAL const quad *target, target_kind kind, int part, exact_part *y) {
#if SHADOWED
    GLOBAL const exact_quad *exact = kind == TO_POINT ? query->exact_points + (target - query->points)
                                                      : query->exact_boxes + (target - query->boxes);
    y->x = query->exact[part];
    y->low = y->high = y->nearest = exact[part];
    if (kind != TO_POINT) {
        y->high = exact[query_quads(query) + part];
        UNROLL
        for (int lane = 0; lane < 4; lane++) {
            y->nearest.lane[lane] = fmin(fmax(y->x.lane[lane], y->low.lane[lane]), y->high.lane[lane]);
        }
    }
#else
    sighting unused;
    target_part narrow = target_load(query, target, kind, part, &unused);
    UNROLL
    for (int lane = 0; lane < 4; lane++) {
        y->x.lane[lane] = double_of_float(query_part(query, part).lane[lane]);
        y->low.lane[lane] = double_of_float(narrow.low.lane[lane]);
        y->high.lane[lane] = double_of_float(narrow.high.lane[lane]);
        y->nearest.lane[lane] = double_of_float(narrow.nearest.lane[lane]);
    }
#endif
}

/* The reference's difference on one axis, or for a box a bound on it. Its sign means nothing. */
INLINE double exact_way(const query_point *query, const exact_part *y, target_kind kind, int part, int lane) {
    double x = y->x.lane[lane];
    double least = x - y->nearest.lane[lane];
    double most = kind == TO_POINT ? fabs(least) : fmax(x - y->low.lane[lane], y->high.lane[lane] - x);
    double straight = kind == TO_FAR_CORNER ? most : least;
    if (!PERIODIC) {
        return straight;
    }
    return reference_way(fabs(straight), kind == TO_FAR_CORNER ? fabs(least) : most, query->periods[4 * part + lane]);
}

/* The key of the reference distance. Padding adds zeros, which change nothing. */
INLINE u64 exact_distance(const query_point *query, GLOBAL const quad *target, target_kind kind) {
    double sums[REFERENCE_SUMS] = {0};
    for (int pair = 0; pair < query_quads(query); pair += 2) {
        UNROLL
        for (int odd = 0; odd < 2; odd++) {
            if (pair + odd < query_quads(query)) {
                exact_part y;
                exact_load(query, target, kind, pair + odd, &y);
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
INLINE float rough_slack(const query_point *query) {
    return SHADOWED ? shadow_slack(4 * query_quads(query)) : (float)(4 * query_quads(query) + 8) * FLT_EPSILON;
}

INLINE float rough_underflow(const query_point *query) {
    return (float)((FLUSHES_FLOAT32 || SHADOWED ? 8 : 4) * query_quads(query)) * FLT_MIN;
}

#if SHADOWED

/* D, in the units of rough distances. */
INLINE float rough_of(const query_point *query, double distance) {
    return (float)(distance * query->squared_scale);
}

INLINE float rough_ceiling(const query_point *query, float distance) {
    return fma(blurred(distance, query->blur), 1 + rough_slack(query), rough_underflow(query));
}

INLINE float rough_floor(const query_point *query, float distance) {
    float shortened = fmin(distance, FLT_MAX) * (1 - rough_slack(query));
    return blurred(shortened, -query->blur) - rough_underflow(query);
}

#define exact_ceiling rough_ceiling

#else

#define rough_of(query, distance) ((float)(distance))

INLINE float rough_ceiling(const query_point *query, float distance) {
    return fma(distance, 1 + rough_slack(query), rough_underflow(query));
}

/* No point at this rough distance has a greater D. */
INLINE float exact_ceiling(const query_point *query, float rough) {
    if (PERIODIC) {
        return rough_ceiling(query, (rough + query->wrap_slack) * (1 + 2 * WRAP_BALANCE));
    }
    return rough_ceiling(query, rough);
}

INLINE float rough_floor(const query_point *query, float distance) {
    if (PERIODIC) {
        return fma(fmin(distance, FLT_MAX), 1 - rough_slack(query) - WRAP_BALANCE,
                   -rough_underflow(query) - query->wrap_slack);
    }
    return fma(fmin(distance, FLT_MAX), 1 - rough_slack(query), -rough_underflow(query));
}

#endif

#endif
