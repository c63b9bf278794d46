#include "search/cpu/brute/filter_plan.h"

enum {
    FEWEST_TERMS = 1 << 19,
    POINTS_PER_NEIGHBOR = 32, /* with fewer, workers would queue for the shared lists */
    FEWEST_COLUMNS = 3,       /* with fewer, short integers cannot tell neighbours apart */
    FEWEST_COPY_COLUMNS = 16,
    MOST_COPY_QUERIES = 256,
    SPAN_BYTES = 160 << 10, /* stays in the second-level cache, at either level */
    FEWEST_SHARED_SPAN = 256,
    SPANS_PER_THREAD = 32,
    TASKS_PER_WORKER = 8,
    FEWEST_GROUP_QUERIES = 96,
    SPANS_PER_PANELS = 3, /* so many make whole panels of queries too */
    MUTUAL_GROUPS = 16,   /* the rows of one meet each other twice */
    LEAST_MEMORY_PER_AXIS = 4096,
    LEAST_MEMORY = 1 << 19
};

typedef enum {
    WAY_BLOCKS, /* search/cpu/brute/direct.c */
    WAY_ROWS,
    WAY_FILTER
} way;

#define PACKING_FRACTION 0.05 /* of the time, which is worth spending on more and smaller tasks */

/* How many points enter a query's list, if they come in random order. */
static double survivors(const workload *work) {
    if (work->goal != GOAL_BEST) {
        return work->k;
    }
    return work->k * (1 + log(fmax(1, (double)work->points->count / work->k)));
}

/* These times are of one thread, and leave out the keeping of lists, since every way pays for that. */
static double packing_seconds(const device *cpu, const workload *work, double rows) {
    return rows * row_seconds(cpu, cpu_costs.brute.packing, work->points->d);
}

/* For one query. */
static double sifting_seconds(const device *cpu, const workload *work) {
    double d = work->points->d;
    return (double)work->points->count * pair_seconds(cpu, cpu_costs.brute.product, d) +
           survivors(work) * pair_seconds(cpu, cpu_costs.brute.survivor, d);
}

static double way_seconds(const device *cpu, const workload *work, way taken) {
    double n = (double)work->points->count;
    double d = work->points->d;
    if (taken == WAY_BLOCKS) {
        return n * (row_seconds(cpu, cpu_costs.brute.transposing, d) +
                    work->m * pair_seconds(cpu, cpu_costs.brute.direct, d));
    }
    if (taken == WAY_ROWS) {
        bool is_in_place = rows_are_read_in_place(&work->points->array) && !points_are_scaled(work->points);
        return n * work->m *
               (work->left_out * cost_seconds(cpu, cpu_costs.brute.skipping) +
                (1 - work->left_out) *
                    pair_seconds(cpu, is_in_place ? cpu_costs.brute.in_place : cpu_costs.brute.converted, d));
    }
    return packing_seconds(cpu, work, n + MOST_LEVELS * work->m) + work->m * sifting_seconds(cpu, work);
}

static bool may_filter(const point_set *points) {
    return points_traits(points).has_product && points->count > 0 && points->d <= MOST_FILTER_DIMENSIONS;
}

static way cheapest_way(const device *cpu, const workload *work) {
    const point_set *points = work->points;
    if (!may_filter(points) || (double)points->count < POINTS_PER_NEIGHBOR * work->k ||
        work->memory < LEAST_MEMORY + (i64)LEAST_MEMORY_PER_AXIS * points->d) {
        return WAY_BLOCKS;
    }
    double by_blocks = way_seconds(cpu, work, WAY_BLOCKS);
    double by_rows = way_seconds(cpu, work, WAY_ROWS);
    bool repays_setup = points->d >= FEWEST_COLUMNS && (double)points->count * points->d * work->m >= FEWEST_TERMS;
    /* A ball may turn out large, and then a filter only adds to the direct kernel's time. */
    double wanted_gain = work->goal == GOAL_BEST ? 1 : 1.5;
    if (repays_setup && way_seconds(cpu, work, WAY_FILTER) < MIN(by_blocks / wanted_gain, by_rows)) {
        return WAY_FILTER;
    }
    return by_rows < by_blocks ? WAY_ROWS : WAY_BLOCKS;
}

static double list_seconds(const device *cpu, const workload *work) {
    step_cost kept = work->goal == GOAL_COUNT ? cpu_costs.brute.counting : cpu_costs.brute.listing;
    double queries = work->m * row_seconds(cpu, cpu_costs.brute.query, work->points->d);
    double lists = work->m * survivors(work) * cost_seconds(cpu, kept);
    return lists + queries;
}

double brute_thread_seconds(const device *cpu, const workload *work) {
    return way_seconds(cpu, work, cheapest_way(cpu, work)) + list_seconds(cpu, work);
}

search_cost filter_copy_cost(const device *cpu, const workload *work) {
    const point_set *points = work->points;
    double values = (double)points->count * points->d;
    filter_kind wanted = FILTER_OFF;
    if (values < FEWEST_TERMS || work->m > MOST_COPY_QUERIES || points->d < FEWEST_COPY_COLUMNS ||
        cheapest_way(cpu, work) == WAY_BLOCKS || settings_filter(&wanted) != NMST_OK || wanted != FILTER_BEST) {
        return (search_cost){0, INFINITY, INFINITY};
    }
    double setup =
        packing_seconds(cpu, work, (double)points->count) + values * cost_seconds(cpu, cpu_costs.brute.fresh_byte);
    double tile_rows = packing_kernels(isa_best())->tile_rows; /* as the rates are the best instruction set's */
    double sifting = ceil(work->m / tile_rows) * tile_rows * sifting_seconds(cpu, work);
    double seconds =
        threaded_seconds(cpu, fmax(sifting, values / cpu->rates.bandwidth) + list_seconds(cpu, work), work->threads);
    return (search_cost){threaded_seconds(cpu, setup, work->threads), seconds, seconds / work->m};
}

static workload workload_of(const search *opened, i64 query_count) {
    const search_request *request = &opened->request;
    return (workload){.points = &request->points,
                      .m = (double)query_count,
                      .k = (double)request->k,
                      .goal = request->goal,
                      .left_out = request->left_out,
                      .memory = opened->owner->memory};
}

static nmst_status add_level(filter_plan *plan, const filter_kernels *kernels, filter_kind wanted, int d) {
    return packing_choose(kernels, wanted, d, plan->packings + plan->levels++);
}

nmst_status filter_plan_of(const filter_kernels *kernels, const search *opened, i64 query_count, filter_plan *plan) {
    const call *owner = opened->owner;
    const point_set *points = &opened->request.points;
    workload work = workload_of(opened, query_count);
    filter_kind wanted = FILTER_BEST;
    TRY(settings_filter(&wanted));
    bool is_forced = packing_is_named(wanted);
    way chosen = is_forced ? WAY_FILTER : cheapest_way(opened->structure->kind.device, &work);
    *plan = (filter_plan){.is_used = may_filter(points) && wanted != FILTER_OFF && chosen != WAY_BLOCKS};
    if (opened->structure->kind.method == METHOD_COPY) {
        const short_copy *copy = (const short_copy *)opened->structure;
        *plan = (filter_plan){.is_used = true, .levels = 1, .packings = {copy->packed}, .copy = copy};
    } else if (!plan->is_used) {
        return NMST_OK;
    } else if (is_forced) {
        TRY(add_level(plan, kernels, wanted, points->d));
    } else if (chosen == WAY_FILTER) {
        if (packing_offered(kernels, FILTER_INT8) == FILTER_INT8) {
            TRY(add_level(plan, kernels, FILTER_INT8, points->d));
        }
        /* There is no third level, since float32 separates no more than int16. */
        TRY(add_level(plan, kernels, packing_offered(kernels, FILTER_INT16), points->d));
    }
    i64 row_bytes = plan->levels ? plan->packings[0].row_words * (i64)sizeof(word) : points->d;
    i64 span = MIN(MIN(SPAN_BYTES, owner->memory / 32) / row_bytes, MOST_SPAN);
    span = MIN(span, MAX(FEWEST_SHARED_SPAN, points->count / SPANS_PER_THREAD / owner->threads));
    plan->span = divide_up(MAX(1, MIN(span, points->count)), MOST_TILE_COLUMNS) * MOST_TILE_COLUMNS;
    return NMST_OK;
}

i64 filter_mutual_span(const filter_plan *plan, i64 count) {
    i64 most = MIN(MOST_GROUP_QUERIES, count / MUTUAL_GROUPS) / SPANS_PER_PANELS;
    return MIN(plan->span, MAX(most / MOST_TILE_COLUMNS, 1) * MOST_TILE_COLUMNS);
}

/* Every group packs all the points. So a group for each worker costs more packing than a few that they share, but no
 * list then moves between cores, and each span starts from the limits that all the earlier ones left. */
filter_tasks filter_tasks_of(const filter_plan *plan, const search *opened, i64 query_count, int workers) {
    const device *cpu = opened->structure->kind.device;
    workload work = workload_of(opened, query_count);
    i64 spans = divide_up(work.points->count, plan->span);
    if (plan->is_mutual) {
        i64 least = SPANS_PER_PANELS * plan->span;
        i64 most = MIN(MOST_GROUP_QUERIES, query_count / MAX(MUTUAL_GROUPS, 2 * workers));
        return (filter_tasks){MAX(most / least, 1) * least, spans, 1};
    }
    i64 fewest = divide_up(query_count, MOST_GROUP_QUERIES);
    i64 wanted = workers > 1 ? divide_up((i64)workers * TASKS_PER_WORKER, spans) : 1;
    i64 shared = MAX(fewest, MIN(wanted, query_count / FEWEST_GROUP_QUERIES));

    double m = (double)query_count;
    double packing_all = packing_seconds(cpu, &work, (double)work.points->count);
    i64 affordable =
        (i64)fmin(PACKING_FRACTION * m * sifting_seconds(cpu, &work) / packing_all / workers, TASKS_PER_WORKER);
    i64 own = workers * MAX(divide_up(fewest, workers), affordable);
    bool is_own =
        workers > 1 && query_count >= own * MOST_TILE_ROWS &&
        (double)(own - shared) * packing_all <= m * survivors(&work) * cost_seconds(cpu, cpu_costs.brute.sharing);
    i64 panels = divide_up(divide_up(query_count, is_own ? own : shared), MOST_TILE_ROWS);
    return (filter_tasks){panels * MOST_TILE_ROWS, spans, is_own ? spans : 1};
}
