/* nmst_index_query: check, choose, then search batch by batch. */
#include <float.h>

#include "ops/batch.h"
#include "ops/choose.h"
#include "ops/validate.h"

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

static nmst_status check_arguments(const nmst_index *index, const nmst_array *queries,
                                   const nmst_query_options *options, const nmst_array *distances,
                                   const nmst_array *indices) {
    TRY(array_check(queries, "queries"));
    if (queries->columns != index->points.d) {
        return FAIL(NMST_ERROR_VALUE, "queries have %lld columns, but the points have %d", (long long)queries->columns,
                    index->points.d);
    }
    if (!(options->max_distance >= 0)) {
        return FAIL(NMST_ERROR_VALUE, "max_distance must be 0 or more, not %g", options->max_distance);
    }
    if (options->mask) {
        TRY(array_check_shape(options->mask, "mask", index->points.count, 1));
        if (options->mask->type != NMST_BOOL) {
            return FAIL(NMST_ERROR_TYPE, "mask must be bool, not %s", array_type_name(options->mask->type));
        }
    }
    TRY(array_check(indices, "indices"));
    if (indices->columns < 1) {
        return FAIL(NMST_ERROR_VALUE, "k must be at least 1");
    }
    TRY(array_check_output(indices, "indices", NMST_INT64, NMST_INT32, queries->rows, indices->columns));
    if (distances) {
        TRY(array_check_output(distances, "distances", NMST_FLOAT32, NMST_FLOAT64, queries->rows, indices->columns));
    }
    return NMST_OK;
}

static nmst_status run_batch(void *context, i64 first, i64 count) {
    const query_job *job = context;
    search_batch batch = {job->whole.queries, first, count, array_rows(&job->whole.distances, first, count),
                          array_rows(&job->whole.indices, first, count)};
    return job->opened->structure->kind.device->engine->run(job->opened, &batch);
}

static nmst_status run_search(nmst_index *index, call *owner, choice chosen, const search_request *request,
                              const search_batch *whole) {
    const device *serving = chosen.kind.device;
    const structure *built = NULL;
    query_job job = {.whole = *whole};
    owner->memory = owner->memory == NMST_DEFAULT ? serving->default_memory : owner->memory;
    TRY(index_structure(index, owner, chosen.kind, &built));
    TRY(serving->engine->open(built, owner, request, whole, &job.opened));
    batch_cost cost = job.opened->cost;
    if (serving->speed > 0) {
        double fewest = chosen.kind.method == NMST_METHOD_TREE ? FEWEST_TREE_ROWS : FEWEST_BRUTE_ROWS;
        cost.best_rows = (i64)fmin((double)cost.best_rows, fmax(BATCH_SECONDS / chosen.query_seconds, fewest));
    }
    i64 rows = 0;
    nmst_status status = batch_rows(owner, cost, whole->count, &rows);
    if (status == NMST_OK) {
        status = batch_loop(owner, whole->count, rows, run_batch, &job);
    }
    return serving->engine->close(job.opened, status);
}

static nmst_status query(nmst_index *index, call *owner, const nmst_array *given, const nmst_query_options *options,
                         const nmst_array *distances, const nmst_array *indices) {
    const nmst_array *array = given ? given : &index->points.array;
    TRY(check_arguments(index, array, options, distances, indices));
    device *serving = index->device;
    TRY(choose_reach(&serving, &index->points.array, "points"));
    TRY(choose_reach(&serving, array, "queries"));
    TRY(choose_reach(&serving, options->mask, "mask"));
    TRY(choose_reach(&serving, distances, "distances"));
    TRY(choose_reach(&serving, indices, "indices"));
    point_set queries = points_of(array);
    owner->progress.total = queries.count;
    if (given) {
        survey found;
        TRY(validate_rows(owner, given, "queries", index->invalid, &found));
    }
    if (queries.count > 0) {
        search_request request = {.points = index->points,
                                  .mask = index->points.count ? options->mask : NULL,
                                  .limit = squared_limit(options->max_distance, options->squared),
                                  .k = MIN(indices->columns, MAX(index->points.count, 1)),
                                  .form = options->squared ? FORM_SQUARED : FORM_PLAIN,
                                  .skip_own_index = !given};
        search_batch whole = {&queries, 0, queries.count, distances ? *distances : (nmst_array){0}, *indices};
        TRY(run_search(index, owner, choose_search(index, owner, serving, &queries, request.k), &request, &whole));
    }
    return call_report(owner, queries.count, queries.count);
}

nmst_status nmst_index_query(nmst_index *index, const nmst_array *queries, const nmst_query_options *options,
                             const nmst_call_options *call_options, const nmst_array *distances,
                             const nmst_array *indices) {
    if (!index) {
        return FAIL(NMST_ERROR_VALUE, "index is NULL");
    }
    nmst_query_options chosen = NMST_QUERY_OPTIONS_INIT;
    TRY(options_read(&chosen, options, "nmst_query_options"));
    call owner;
    TRY(call_begin(&owner, call_options));
    return call_end(&owner, query(index, &owner, queries, &chosen, distances, indices));
}
