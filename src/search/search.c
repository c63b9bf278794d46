#include "search/search.h"

#include "base/memory.h"
#include "device/batch.h"
#include "device/devices.h"
#include "device/validate.h"
#include "search/offsets.h"
#include "search/parts.h"
#include "search/radius.h"

/* A GPU batch cannot be interrupted, so it is kept to about this long, but never too small to fill the device. */
#define BATCH_SECONDS 0.25
enum {
    FEWEST_TREE_ROWS = 1 << 15,
    FEWEST_BRUTE_ROWS = 32,
    SMALL_ALLOCATIONS = 1024
};

typedef struct {
    const search_plan *plan;
    search *opened;
    search_batch whole;
    batch_cost cost;
    double *limits;
    /* A batch may still be under way while the next is made, so they take turns. */
    owned_array wrapped[2];
    point_set wrapped_queries[2];
    i64 batch_count;
} query_job;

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
    int form = points->are_places ? FORM_ARC : options->squared ? FORM_SQUARED : FORM_PLAIN;
    *request = (search_request){.points = *points,
                                .mask = points->count ? options->mask : NULL,
                                .limit = radius_limit(options->max_distance, form),
                                .k = MIN(k, MAX(points->count, 1)),
                                .form = form};
    return NMST_OK;
}

/* The type and location of the queries as the engine will get them. */
static point_set engine_queries(const search_plan *plan, const point_set *queries) {
    point_set seen = *queries;
    if (plan->wraps_queries) {
        seen.array = nmst_host_array(NULL, NMST_FLOAT64, queries->count, queries->d);
        seen.array.location = queries->array.location;
    }
    return seen;
}

nmst_status search_prepare(search_plan *plan, nmst_index *index, call *owner, device *serving,
                           const point_set *queries) {
    TRY(choose_reach(&serving, &index->points.array, "points"));
    TRY(choose_reach(&serving, &queries->array, "queries"));
    TRY(choose_reach(&serving, plan->request.mask, "mask"));
    point_set seen = engine_queries(plan, queries);
    plan->chosen = choose_search(index, owner, serving, &seen, MAX(plan->request.k, plan->usual_neighbors));
    plan->preferred = serving ? NULL : plan->chosen.kind.device;
    owner->memory = owner->memory == NMST_DEFAULT ? plan->chosen.kind.device->default_memory : owner->memory;
    plan->radius_form = plan->request.form;
    return parts_prepare(plan, index, owner);
}

static nmst_status wrap_queries(query_job *job, search_batch *batch) {
    i64 turn = job->batch_count++ % 2;
    device *home = job->wrapped[turn].home;
    nmst_array given = array_rows(&batch->queries->array, batch->first, batch->count);
    nmst_array wrapped = array_rows(&job->wrapped[turn].array, 0, batch->count);
    job->wrapped_queries[turn] = points_of(&wrapped);
    batch->queries = job->wrapped_queries + turn;
    batch->first = 0;
    bool is_changed = false;
    return home->engine->wrap(home, job->opened->owner, &given, job->plan->request.points.period, &wrapped,
                              &is_changed);
}

/* The answers go to `outputs` rows of the whole's outputs, from `first_output` on. */
static nmst_status send(query_job *job, search_batch batch, i64 first_output, i64 outputs) {
    const search_plan *plan = job->plan;
    batch.queries = job->whole.queries;
    batch.distances = array_rows(&job->whole.distances, first_output, outputs);
    batch.indices = array_rows(&job->whole.indices, first_output, outputs);
    batch.limits = job->limits;
    if (plan->radii) {
        TRY(radius_limits(job->opened->owner, plan->radii, batch.first, batch.count, plan->radius_form, job->limits));
    }
    if (plan->wraps_queries) {
        TRY(wrap_queries(job, &batch));
    }
    return job->opened->structure->kind.device->engine->run(job->opened, &batch);
}

static nmst_status run_batch(void *context, i64 first, i64 count) {
    query_job *job = context;
    return send(job, (search_batch){.first = first, .count = count}, first - job->whole.first, count);
}

/* Batches are sized for rows of the usual length, and halved where the rows are longer. */
static nmst_status fill_batch(void *context, i64 first, i64 count) {
    query_job *job = context;
    call *owner = job->opened->owner;
    search_batch batch = {.first = first,
                          .count = count,
                          .offsets = array_rows(&job->whole.offsets, first - job->whole.first, count + 1)};
    i64 entries = 0;
    TRY(offsets_span(owner, &batch.offsets, job->whole.indices.rows, &batch.first_entry, &entries));
    if (divide_up(entries, count) > job->plan->request.points.count) {
        return refuse_offsets();
    }
    batch_cost cost = job->cost;
    i64 affordable = (owner->memory - cost.fixed_bytes - count * cost.row_bytes) / job->opened->entry_bytes;
    if (count > 1 && entries > MIN(affordable, job->opened->most_entries)) {
        return batch_loop(owner, first, first + count, divide_up(count, 2), fill_batch, job);
    }
    if (entries > affordable) {
        return batch_refuse(owner, cost.fixed_bytes + cost.row_bytes + entries * job->opened->entry_bytes);
    }
    return send(job, batch, batch.first_entry, entries);
}

/* What the search itself holds for each row of a batch. Blocks on a GPU are rounded up by as much as a sixteenth. */
static i64 own_row_bytes(const search_plan *plan) {
    return (plan->radii ? RADIUS_BYTES : 0) + (plan->wraps_queries ? 17 * (i64)plan->request.points.d : 0);
}

static nmst_status choose_rows(const query_job *job, i64 *rows) {
    const search_plan *plan = job->plan;
    const call *owner = job->opened->owner;
    batch_cost cost = job->cost;
    if (plan->chosen.kind.device->speed > 0) {
        double fewest = plan->chosen.kind.method == NMST_METHOD_TREE ? FEWEST_TREE_ROWS : FEWEST_BRUTE_ROWS;
        cost.best_rows = (i64)fmin((double)cost.best_rows, fmax(BATCH_SECONDS / plan->chosen.query_seconds, fewest));
    }
    cost.row_bytes += own_row_bytes(plan);
    if (plan->request.goal == GOAL_FILL) {
        cost.row_bytes += plan->usual_neighbors * job->opened->entry_bytes;
        cost.best_rows = MIN(cost.best_rows, job->opened->most_entries / MAX(plan->usual_neighbors, 1));
    }
    return batch_rows(owner, cost, job->whole.count, rows);
}

static nmst_status run_job(query_job *job) {
    const search_plan *plan = job->plan;
    const point_set *queries = job->whole.queries;
    call *owner = job->opened->owner;
    job->cost = job->opened->cost;
    job->cost.fixed_bytes += own_row_bytes(plan) ? SMALL_ALLOCATIONS : 0;
    i64 rows = 0;
    TRY(choose_rows(job, &rows));
    job->cost.fixed_bytes += rows * own_row_bytes(plan);
    if (plan->radii) {
        job->limits = memory_allocate(rows * (i64)sizeof(double));
        TRY(job->limits ? NMST_OK : NMST_ERROR_MEMORY);
    }
    for (int i = 0; plan->wraps_queries && i < 1 + (rows < job->whole.count || plan->request.goal == GOAL_FILL); i++) {
        TRY(owned_allocate(job->wrapped + i, owner, queries->array.location, NMST_FLOAT64, rows, queries->d));
    }
    return batch_loop(owner, job->whole.first, job->whole.first + job->whole.count, rows,
                      plan->request.goal == GOAL_FILL ? fill_batch : run_batch, job);
}

nmst_status search_run(const search_plan *plan, call *owner, const search_batch *whole) {
    if (plan->part_points) {
        return parts_run(plan, owner, whole);
    }
    const engine *serving = plan->chosen.kind.device->engine;
    query_job job = {.plan = plan, .whole = *whole};
    point_set seen = engine_queries(plan, whole->queries);
    search_batch like = *whole;
    like.queries = &seen;
    TRY(serving->open(plan->built, owner, &plan->request, &like, &job.opened));
    nmst_status status = serving->close(job.opened, run_job(&job));
    memory_free(job.limits);
    owned_free(job.wrapped);
    owned_free(job.wrapped + 1);
    return status;
}

static nmst_status prepare_and_run(search_plan *plan, nmst_index *index, call *owner, device *serving,
                                   const search_batch *whole) {
    TRY(search_prepare(plan, index, owner, serving, whole->queries));
    return search_run(plan, owner, whole);
}

nmst_status search_answer(search_plan *plan, nmst_index *index, call *owner, const search_batch *whole) {
    const point_set *queries = whole->queries;
    device *serving = index->device;
    TRY(choose_reach(&serving, &queries->array, "queries"));
    TRY(choose_reach(&serving, whole->offsets.rows ? &whole->offsets : NULL, "offsets"));
    TRY(choose_reach(&serving, whole->distances.columns ? &whole->distances : NULL, "distances"));
    TRY(choose_reach(&serving, &whole->indices, plan->request.goal == GOAL_COUNT ? "counts" : "indices"));
    call_expect(owner, queries->count);
    plan->request.skip_own_index = queries == &index->points;
    if (!plan->request.skip_own_index && !queries->are_places) {
        survey found;
        TRY(validate_rows(owner, &queries->array, "queries", index->invalid, &found));
        TRY(index_must_wrap(index, owner, &queries->array, &plan->wraps_queries));
    }
    if (queries->count > 0) {
        i64 limit = owner->memory;
        nmst_status status = prepare_and_run(plan, index, owner, serving, whole);
        if (device_let_down(plan->preferred, status)) {
            owner->memory = limit;
            status = prepare_and_run(plan, index, owner, index->home, whole);
        }
        TRY(status);
    }
    return call_report(owner, queries->count);
}
