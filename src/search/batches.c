#include "search/batches.h"

#include "search/offsets.h"
#include "search/radius.h"

enum {
    FEWEST_ROWS = 32,
    ROWS_PER_UNIT = 256,
    SMALL_ALLOCATIONS = 1024,
    LONE_QUERY_BYTES = 32 << 10 /* of the stack */
};

typedef struct {
    const search_plan *plan;
    search *opened;
    const search_batch *whole;
    batch_cost cost;
    double *limits;
    /* A batch may still be under way while the next is made, so they take turns. */
    owned_array wrapped[2];
    point_set *wrapped_queries;
    i64 batch_count;
} query_job;

/* The float64 values that are made for each query: its wrapped coordinates, or the cosine's scale. */
static i64 wrapped_columns(const search_plan *plan) {
    return plan->wraps_queries ? plan->request.points.d : plan->scales_queries;
}

/* For the cosine, only the scales are made. */
static nmst_status wrap_queries(query_job *job, search_batch *batch) {
    i64 turn = job->batch_count++ % 2;
    device *home = job->wrapped[turn].home;
    nmst_array given = array_rows(&batch->queries->array, batch->first, batch->count);
    nmst_array wrapped = array_rows(&job->wrapped[turn].array, 0, batch->count);
    job->wrapped_queries[turn] = points_of(&wrapped);
    batch->queries = job->wrapped_queries + turn;
    batch->first = 0;
    if (job->plan->scales_queries) {
        job->wrapped_queries[turn].array = given;
        job->wrapped_queries[turn].d = (int)given.columns;
        job->wrapped_queries[turn].scales = wrapped;
        job->wrapped_queries[turn].metric = METRIC_COSINE;
        i64 first_invalid = 0;
        return home->arrays->normalise(home, job->opened->owner, &given, (normal_rows){&wrapped, 0}, &first_invalid);
    }
    bool is_changed = false;
    return home->arrays->wrap(home, job->opened->owner, &given, job->plan->request.points.period, &wrapped,
                              &is_changed);
}

/* The answers go to `outputs` rows of the whole's outputs, from `first_output` on. */
static nmst_status send(query_job *job, search_batch *batch, i64 first_output, i64 outputs) {
    const search_plan *plan = job->plan;
    batch->distances = array_rows(&job->whole->distances, first_output, outputs);
    batch->indices = array_rows(&job->whole->indices, first_output, outputs);
    batch->limits = job->limits;
    batch->origin = batch->first;
    if (plan->radii) {
        TRY(radius_limits(job->opened->owner, plan->radii, batch->first, batch->count, plan->radius_form, job->limits));
    }
    if (wrapped_columns(plan)) {
        TRY(wrap_queries(job, batch));
    }
    return search_engine_of(job->opened->structure->kind.device)->run(job->opened, batch);
}

static nmst_status run_batch(void *context, i64 first, i64 count) {
    query_job *job = context;
    search_batch batch;
    search_batch_start(&batch, job->whole->queries, first, count);
    return send(job, &batch, first - job->whole->first, count);
}

/* Batches are sized for rows of the usual length, and halved where the rows are longer. */
static nmst_status fill_batch(void *context, i64 first, i64 count) {
    query_job *job = context;
    call *owner = job->opened->owner;
    search_batch batch;
    search_batch_start(&batch, job->whole->queries, first, count);
    batch.offsets = array_rows(&job->whole->offsets, first - job->whole->first, count + 1);
    i64 entries = 0;
    TRY(offsets_span(owner, &batch.offsets, job->whole->indices.rows, &batch.first_entry, &entries));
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
    return send(job, &batch, batch.first_entry, entries);
}

/* What the search itself holds for each row of a batch. Blocks on a GPU are rounded up by as much as a sixteenth. */
static i64 own_row_bytes(const search_plan *plan) {
    return (plan->radii ? RADIUS_BYTES : 0) + 17 * wrapped_columns(plan);
}

/* A batch is one launch. A walk takes as long with fewer queries than fill the device, so only a watchdog is a reason
 * to send fewer. */
static double launch_rows(const choice *chosen) {
    const device *on = chosen->kind.device;
    bool must_fill = chosen->kind.method == NMST_METHOD_TREE && !on->has_watchdog;
    return fmax(launch_seconds(on) / chosen->cost.query, must_fill ? (double)on->units * ROWS_PER_UNIT : FEWEST_ROWS);
}

static nmst_status choose_rows(const query_job *job, i64 *rows) {
    const search_plan *plan = job->plan;
    const call *owner = job->opened->owner;
    batch_cost cost = job->cost;
    if (job->opened->takes_all) {
        *rows = job->whole->count;
        return NMST_OK;
    }
    if (plan->chosen.kind.device->kind == ENGINE_GPU) {
        cost.best_rows = (i64)fmin((double)cost.best_rows, launch_rows(&plan->chosen));
    }
    cost.row_bytes += own_row_bytes(plan);
    if (plan->request.goal == GOAL_FILL) {
        cost.row_bytes += plan->usual_neighbors * job->opened->entry_bytes;
        cost.best_rows = MIN(cost.best_rows, job->opened->most_entries / MAX(plan->usual_neighbors, 1));
    }
    return batch_rows(owner, cost, job->whole->count, rows);
}

static nmst_status run_job(query_job *job) {
    const search_plan *plan = job->plan;
    const point_set *queries = job->whole->queries;
    call *owner = job->opened->owner;
    job->cost = job->opened->cost;
    job->cost.fixed_bytes += own_row_bytes(plan) ? SMALL_ALLOCATIONS : 0;
    i64 rows = 0;
    TRY(choose_rows(job, &rows));
    job->cost.fixed_bytes += rows * own_row_bytes(plan);
    if (plan->radii) {
        job->limits = call_allocate(owner, rows * (i64)sizeof(double));
        TRY(job->limits ? NMST_OK : NMST_ERROR_MEMORY);
    }
    for (int i = 0; wrapped_columns(plan) && i < 1 + (rows < job->whole->count || plan->request.goal == GOAL_FILL);
         i++) {
        TRY(owned_allocate(job->wrapped + i, owner, queries->array.location, NMST_FLOAT64, rows,
                           wrapped_columns(plan)));
    }
    return batch_loop(owner, job->whole->first, job->whole->first + job->whole->count, rows,
                      plan->request.goal == GOAL_FILL ? fill_batch : run_batch, job);
}

static nmst_status open_and_run(const search_plan *plan, call *owner, const search_batch *whole) {
    const search_engine *serving = search_engine_of(plan->chosen.kind.device);
    point_set wrapped_queries[2];
    query_job job;
    memory_clear(&job, sizeof job);
    job.plan = plan;
    job.whole = whole;
    job.wrapped_queries = wrapped_queries;
    search_batch like;
    point_set seen;
    if (wrapped_columns(plan)) {
        seen = engine_queries(plan, whole->queries);
        like = *whole;
        like.queries = &seen;
    }
    TRY(serving->open(plan->built, owner, &plan->request, wrapped_columns(plan) ? &like : whole, &job.opened));
    nmst_status status = serving->close(job.opened, run_job(&job));
    call_free(owner, job.limits);
    owned_free(job.wrapped);
    owned_free(job.wrapped + 1);
    return status;
}

/* A lone query allocates from the stack. This is not inlined, so that other searches do not reserve that room. */
__attribute__((noinline)) static nmst_status run_lone(const search_plan *plan, call *owner, const search_batch *whole) {
    _Alignas(64) u8 room[LONE_QUERY_BYTES];
    stack_room before = owner->room;
    owner->room = (stack_room){room, sizeof room, 0};
    nmst_status status = open_and_run(plan, owner, whole);
    owner->room = before;
    return status;
}

nmst_status batches_run(const search_plan *plan, call *owner, const search_batch *whole) {
    return whole->count == 1 ? run_lone(plan, owner, whole) : open_and_run(plan, owner, whole);
}
