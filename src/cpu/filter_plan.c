#include "cpu/filter_plan.h"

enum {
    FEWEST_DIMENSIONS = 8,
    FEWEST_TERMS = 1 << 19,
    POINTS_PER_NEIGHBOR = 32, /* with fewer, workers would queue for the shared lists */
    SPAN_BYTES = 160 << 10,   /* stays in the second-level cache, at either level */
    MOST_SPAN = 1024,
    FEWEST_SHARED_SPAN = 256,
    SPANS_PER_THREAD = 32,
    LEAST_MEMORY_PER_AXIS = 4096,
    LEAST_MEMORY = 1 << 19
};

typedef enum {
    WAY_BLOCKS, /* cpu/brute_search.c */
    WAY_ROWS,
    WAY_FILTER
} way;

/* Compares nanoseconds for each point, as measured with AVX2. */
static way cheapest_way(const call *owner, const search_request *request, i64 query_count) {
    const point_set *points = &request->points;
    if (points->d < FEWEST_DIMENSIONS || points->count < POINTS_PER_NEIGHBOR * request->k ||
        owner->memory < LEAST_MEMORY + (i64)LEAST_MEMORY_PER_AXIS * points->d) {
        return WAY_BLOCKS;
    }
    double d = points->d;
    double m = (double)query_count;
    double by_blocks = 0.75 * d + m * (0.1 + 0.1 * d);
    double by_rows = m * (rows_are_read_in_place(&points->array) ? 7 + 0.2 * d : 20 + 0.5 * d);
    double n = (double)points->count;
    double k = (double)request->k;
    double survivors = k * (1 + log(n / k));
    double by_filter = (40 + 0.7 * d) * (1 + MOST_LEVELS * m / n) + m * (0.25 + 0.014 * d);
    by_filter += m * survivors / n * (40 + 0.6 * d);
    bool repays_setup = n * d * m >= FEWEST_TERMS;
    if (repays_setup && by_filter < MIN(by_blocks, by_rows)) {
        return WAY_FILTER;
    }
    return by_rows < by_blocks ? WAY_ROWS : WAY_BLOCKS;
}

static nmst_status add_level(filter_plan *plan, const filter_kernels *kernels, filter_kind wanted, int d) {
    product_kind kind = PRODUCT_FLOAT32;
    TRY(packing_kind(kernels, wanted, &kind));
    plan->packings[plan->levels++] = packing_of(kind, d);
    return NMST_OK;
}

nmst_status filter_plan_of(const filter_kernels *kernels, const call *owner, const search_request *request,
                           i64 query_count, filter_plan *plan) {
    const point_set *points = &request->points;
    filter_kind wanted = FILTER_BEST;
    TRY(settings_filter(&wanted));
    bool is_forced = wanted == FILTER_FLOAT32 || wanted == FILTER_INT16 || wanted == FILTER_INT8;
    bool is_possible =
        !points->are_places && !points->period && points->count > 0 && points->d <= MOST_FILTER_DIMENSIONS;
    way chosen = is_forced ? WAY_FILTER : cheapest_way(owner, request, query_count);
    *plan = (filter_plan){.is_used = is_possible && wanted != FILTER_OFF && chosen != WAY_BLOCKS};
    if (!plan->is_used) {
        return NMST_OK;
    }
    if (is_forced) {
        TRY(add_level(plan, kernels, wanted, points->d));
    } else if (chosen == WAY_FILTER && kernels->has_integers) {
        /* There is no third level, since float32 separates no more than int16. */
        TRY(add_level(plan, kernels, FILTER_INT8, points->d));
        TRY(add_level(plan, kernels, FILTER_INT16, points->d));
    } else if (chosen == WAY_FILTER) {
        TRY(add_level(plan, kernels, FILTER_FLOAT32, points->d));
    }
    i64 row_bytes = plan->levels ? plan->packings[0].row_words * (i64)sizeof(word) : points->d;
    i64 span = MIN(MIN(SPAN_BYTES, owner->memory / 32) / row_bytes, MOST_SPAN);
    span = MIN(span, MAX(FEWEST_SHARED_SPAN, points->count / SPANS_PER_THREAD / owner->threads));
    plan->span = divide_up(MAX(1, MIN(span, points->count)), MOST_TILE_COLUMNS) * MOST_TILE_COLUMNS;
    return NMST_OK;
}
