/* Brute force with no filter. A task takes a group of queries through a slice of the points, so few queries still
 * fill every thread. The points are read in place, a block at a time. */
#include "base/pool.h"
#include "search/cpu/brute/batch.h"

enum {
    GROUP_SIZE = 128,
    TASKS_PER_WORKER = 4,
    WORKER_TERMS = 1 << 18, /* the least work that is worth a thread */
    READ_QUERIES = 8        /* reading a point costs as much as measuring it from this many queries */
};

typedef struct {
    brute_batch held;
    i64 groups;
    i64 slices;
} direct_job;

static i64 slice_count(const cpu_search *self, i64 query_count) {
    const search_request *request = &self->base.request;
    i64 wanted = self->workers / divide_up(query_count, GROUP_SIZE);
    i64 room = self->base.owner->memory / 4 / (best_bytes(request->k) * MIN(query_count, GROUP_SIZE));
    return MAX(1, MIN(MIN(wanted, room), request->points.count / best_capacity(request->k)));
}

nmst_status cpu_direct_open(cpu_search *self, const search_batch *like) {
    const search_request *request = &self->base.request;
    i64 d = request->points.d;
    double terms = (double)request->points.count * (double)d * (double)(like->count + READ_QUERIES);
    TRY(cpu_search_hire(self, (i64)fmin(1 + terms / WORKER_TERMS, INT32_MAX), block_scratch_bytes(d), 0));
    /* Sliced batches are small: their lists take at most half the limit, which then is held back. */
    i64 sliced_bytes = MIN(self->base.owner->memory / 2, 2 * (i64)self->workers * GROUP_SIZE * best_bytes(request->k));
    self->base.cost.fixed_bytes += self->workers > 1 && request->goal == GOAL_BEST ? sliced_bytes : 0;
    self->base.cost.row_bytes = brute_row_bytes(request);
    self->base.cost.best_rows = (i64)self->workers * GROUP_SIZE * TASKS_PER_WORKER * 4;
    return NMST_OK;
}

static void load_task(void *context, i64 first, i64 end, int worker) {
    (void)worker;
    brute_batch_load(context, first, end);
}

static void scan_task(void *context, i64 task, i64 end_task, int worker) {
    (void)end_task;
    const direct_job *job = context;
    const brute_batch *held = &job->held;
    const point_set *points = &held->search->base.request.points;
    call *owner = held->search->base.owner;
    i64 group = task % job->groups;
    i64 slice = task / job->groups;
    i64 first_query = held->batch->count * group / job->groups;
    i64 query_count = held->batch->count * (group + 1) / job->groups - first_query;
    i64 end = points->count * (slice + 1) / job->slices;
    double *block = (double *)(held->search->scratch + worker * held->search->worker_bytes);
    i64 terms = 0;
    for (i64 first = points->count * slice / job->slices; first < end; first += BLOCK_SIZE) {
        block_load(points, first, MIN(BLOCK_SIZE, end - first), block);
        held->search->kernels->scan(block, first, held->queries + first_query * points->d,
                                    held->lists + slice % held->list_sets * held->batch->count + first_query,
                                    query_count, points->d);
        terms += query_count * points->d * BLOCK_SIZE;
        if (terms > WORKER_TERMS) {
            terms = 0;
            if (call_should_stop(owner, worker)) {
                return;
            }
        }
    }
    owner->advanced += slice == job->slices - 1 ? query_count : 0;
}

static nmst_status run_job(direct_job *job) {
    const cpu_search *self = job->held.search;
    explanation_count(&self->base.owner->explanation, job->held.batch->count * self->base.request.points.count);
    TRY(pool_run(self->base.owner, self->workers, job->held.batch->count, GROUP_SIZE, load_task, &job->held));
    TRY(pool_run(self->base.owner, self->workers, job->groups * job->slices, 1, scan_task, job));
    return brute_batch_answer(&job->held);
}

nmst_status cpu_direct_run(cpu_search *self, const search_batch *batch) {
    direct_job job = {.slices = slice_count(self, batch->count)};
    /* Tasks are equal, so they come in whole rounds of the workers: one more would double the time. */
    i64 round = self->workers / job.slices;
    job.groups = MIN(batch->count, divide_up(batch->count, GROUP_SIZE * round) * round);
    nmst_status status = brute_batch_open(&job.held, self, batch, job.slices);
    status = status == NMST_OK ? run_job(&job) : status;
    brute_batch_close(&job.held);
    return status;
}
