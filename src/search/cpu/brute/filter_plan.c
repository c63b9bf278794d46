#include "search/cpu/brute/filter_plan.h"

enum {
    FEWEST_TERMS = 1 << 19,
    POINTS_PER_NEIGHBOR = 32, /* with fewer, workers would queue for the shared lists */
    SPAN_BYTES = 160 << 10,   /* stays in the second-level cache, at either level */
    MOST_SPAN = 1024,
    FEWEST_SHARED_SPAN = 256,
    SPANS_PER_THREAD = 32,
    TASKS_PER_WORKER = 8,
    FEWEST_GROUP_QUERIES = 96,
    LEAST_MEMORY_PER_AXIS = 4096,
    LEAST_MEMORY = 1 << 19
};

typedef enum {
    WAY_BLOCKS, /* search/cpu/brute/direct.c */
    WAY_ROWS,
    WAY_FILTER
} way;

/* Times are in nanoseconds on one thread, with AVX2. */
#define SHARING_TIME 100.0    /* what a survivor adds, roughly, if another core last wrote to its list */
#define PACKING_FRACTION 0.05 /* of the time, which is worth spending on more and smaller tasks */

/* How many points enter a query's list, if they come in random order. */
static double survivors(const search_request *request) {
    double k = (double)request->k;
    return k * (1 + log(fmax(1, (double)request->points.count / k)));
}

static double packing_time(double rows, double d) {
    return rows * (40 + 0.7 * d);
}

/* For one query. The keeping of its list is left out, since every way pays for that. */
static double sifting_time(const search_request *request) {
    double d = request->points.d;
    return (double)request->points.count * (0.3 + 0.0135 * d) + survivors(request) * (30 + 0.4 * d);
}

static way cheapest_way(const call *owner, const search_request *request, i64 query_count) {
    const point_set *points = &request->points;
    if (points->count < POINTS_PER_NEIGHBOR * request->k ||
        owner->memory < LEAST_MEMORY + (i64)LEAST_MEMORY_PER_AXIS * points->d) {
        return WAY_BLOCKS;
    }
    double d = points->d;
    double m = (double)query_count;
    double n = (double)points->count;
    double by_blocks = n * (0.75 * d + m * (0.1 + 0.1 * d));
    double by_rows = n * m * (rows_are_read_in_place(&points->array) ? 7 + 0.2 * d : 20 + 0.5 * d);
    double by_filter = packing_time(n + MOST_LEVELS * m, d) + m * sifting_time(request);
    bool repays_setup = n * d * m >= FEWEST_TERMS;
    /* A ball may turn out large, and then a filter only adds to the direct kernel's time. */
    double wanted_gain = request->goal == GOAL_BEST ? 1 : 1.5;
    if (repays_setup && by_filter < MIN(by_blocks / wanted_gain, by_rows)) {
        return WAY_FILTER;
    }
    return by_rows < by_blocks ? WAY_ROWS : WAY_BLOCKS;
}

static nmst_status add_level(filter_plan *plan, const filter_kernels *kernels, filter_kind wanted, int d) {
    return packing_choose(kernels, wanted, d, plan->packings + plan->levels++);
}

nmst_status filter_plan_of(const filter_kernels *kernels, const call *owner, const search_request *request,
                           i64 query_count, filter_plan *plan) {
    const point_set *points = &request->points;
    filter_kind wanted = FILTER_BEST;
    TRY(settings_filter(&wanted));
    bool is_forced = packing_is_named(wanted);
    bool is_possible = points_traits(points).has_product && points->count > 0 && points->d <= MOST_FILTER_DIMENSIONS;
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

/* Every group packs all the points. So a group for each worker costs more packing than a few that they share, but no
 * list then moves between cores, and each span starts from the limits that all the earlier ones left. */
filter_tasks filter_tasks_of(const filter_plan *plan, const search_request *request, i64 query_count, int workers) {
    i64 spans = divide_up(request->points.count, plan->span);
    i64 fewest = divide_up(query_count, MOST_GROUP_QUERIES);
    i64 wanted = workers > 1 ? divide_up((i64)workers * TASKS_PER_WORKER, spans) : 1;
    i64 shared = MAX(fewest, MIN(wanted, query_count / FEWEST_GROUP_QUERIES));

    double m = (double)query_count;
    double packing_all = packing_time((double)request->points.count, request->points.d);
    i64 affordable = (i64)fmin(PACKING_FRACTION * m * sifting_time(request) / packing_all / workers, TASKS_PER_WORKER);
    i64 own = workers * MAX(divide_up(fewest, workers), affordable);
    bool is_own = workers > 1 && query_count >= own * MOST_TILE_ROWS &&
                  (double)(own - shared) * packing_all <= m * survivors(request) * SHARING_TIME;
    i64 panels = divide_up(divide_up(query_count, is_own ? own : shared), MOST_TILE_ROWS);
    return (filter_tasks){panels * MOST_TILE_ROWS, spans, is_own ? spans : 1};
}
