#include "ops/search.h"

#include <float.h>

#include "ops/batch.h"

/* A GPU batch cannot be interrupted, so it is kept to about this long, but never too small to fill the device. */
#define BATCH_SECONDS 0.25
enum {
    FEWEST_TREE_ROWS = 1 << 15,
    FEWEST_BRUTE_ROWS = 32
};

typedef struct {
    search *opened;
    search_batch whole;
} query_job;

/* The largest finite D that the contract's test admits. */
static double squared_limit(double max_distance, bool squared) {
    if (squared) {
        return fmin(fabs(max_distance), DBL_MAX);
    }
    double limit = fmin(max_distance * max_distance, DBL_MAX);
    while (sqrt(limit) > max_distance) {
        limit = nextafter(limit, 0);
    }
    while (limit < DBL_MAX && sqrt(nextafter(limit, DBL_MAX)) <= max_distance) {
        limit = nextafter(limit, DBL_MAX);
    }
    return limit;
}

/* From half way round there is no limit: rounding could make the longest chord exceed 2. */
static double chord_of(double metres) {
    double half_angle = metres / (2 * SPHERE_RADIUS);
    return half_angle < M_PI / 2 ? 2 * sin(half_angle) : INFINITY;
}

nmst_status search_request_of(const nmst_index *index, const nmst_query_options *options, i64 k,
                              search_request *request) {
    const point_set *points = &index->points;
    if (k < 1) {
        return FAIL(NMST_ERROR_VALUE, "k must be at least 1");
    }
    if (!(options->max_distance >= 0)) {
        return FAIL(NMST_ERROR_VALUE, "max_distance must be 0 or more, not %g", options->max_distance);
    }
    if (options->squared && points->are_places) {
        return FAIL(NMST_ERROR_VALUE, "distances between places cannot be squared");
    }
    if (options->mask) {
        TRY(array_check_shape(options->mask, "mask", points->count, 1));
        if (options->mask->type != NMST_BOOL) {
            return FAIL(NMST_ERROR_TYPE, "mask must be bool, not %s", array_type_name(options->mask->type));
        }
    }
    double distance = points->are_places ? chord_of(options->max_distance) : options->max_distance;
    *request = (search_request){.points = *points,
                                .mask = points->count ? options->mask : NULL,
                                .limit = squared_limit(distance, options->squared),
                                .k = MIN(k, MAX(points->count, 1)),
                                .form = options->squared ? FORM_SQUARED : FORM_PLAIN};
    request->form = points->are_places ? FORM_ARC : request->form;
    return NMST_OK;
}

nmst_status search_prepare(search_plan *plan, nmst_index *index, call *owner, device *serving,
                           const point_set *queries) {
    TRY(choose_reach(&serving, &index->points.array, "points"));
    TRY(choose_reach(&serving, &queries->array, "queries"));
    TRY(choose_reach(&serving, plan->request.mask, "mask"));
    plan->chosen = choose_search(index, owner, serving, queries, plan->request.k);
    owner->memory = owner->memory == NMST_DEFAULT ? plan->chosen.kind.device->default_memory : owner->memory;
    return index_structure(index, owner, plan->chosen.kind, &plan->built);
}

static nmst_status run_batch(void *context, i64 first, i64 count) {
    const query_job *job = context;
    i64 row = first - job->whole.first;
    search_batch batch = {job->whole.queries, first, count, array_rows(&job->whole.distances, row, count),
                          array_rows(&job->whole.indices, row, count)};
    return job->opened->structure->kind.device->engine->run(job->opened, &batch);
}

nmst_status search_run(const search_plan *plan, call *owner, const search_batch *whole) {
    const device *serving = plan->chosen.kind.device;
    query_job job = {.whole = *whole};
    TRY(serving->engine->open(plan->built, owner, &plan->request, whole, &job.opened));
    batch_cost cost = job.opened->cost;
    if (serving->speed > 0) {
        double fewest = plan->chosen.kind.method == NMST_METHOD_TREE ? FEWEST_TREE_ROWS : FEWEST_BRUTE_ROWS;
        cost.best_rows = (i64)fmin((double)cost.best_rows, fmax(BATCH_SECONDS / plan->chosen.query_seconds, fewest));
    }
    i64 rows = 0;
    nmst_status status = batch_rows(owner, cost, whole->count, &rows);
    if (status == NMST_OK) {
        status = batch_loop(owner, whole->first, whole->first + whole->count, rows, run_batch, &job);
    }
    return serving->engine->close(job.opened, status);
}
