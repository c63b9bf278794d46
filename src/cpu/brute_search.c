/* Brute force with no filter. A task takes a group of queries through a slice of the points, so few queries still
 * fill every thread. The points are read in place, a block at a time. */
#include "base/memory.h"
#include "base/pool.h"
#include "cpu/search.h"

enum {
    GROUP_SIZE = 128,
    TASKS_PER_WORKER = 4,
    WORKER_TERMS = 1 << 18, /* the least work that is worth a thread */
    READ_QUERIES = 8        /* reading a point costs as much as measuring it from this many queries */
};

typedef struct {
    const cpu_search *search;
    const search_batch *batch;
    i64 groups;
    i64 slices;
    i64 list_sets; /* one for each slice, or one that they share */
    atomic_bool *is_mismatched;
    double *queries;
    best_list *lists; /* in each set, one for each query */
    neighbor *items;
} brute_job;

static i64 slice_count(const cpu_search *self, i64 query_count) {
    const search_request *request = &self->base.request;
    i64 wanted = divide_up(self->workers, divide_up(query_count, GROUP_SIZE));
    i64 room = self->base.owner->memory / 4 / (best_bytes(request->k) * MIN(query_count, GROUP_SIZE));
    return MAX(1, MIN(MIN(wanted, room), request->points.count / best_capacity(request->k)));
}

nmst_status cpu_brute_open(cpu_search *self, const search_batch *like) {
    const search_request *request = &self->base.request;
    TRY(filter_plan_of(&self->kernels->filter, self->base.owner, request, like->count, &self->filter));
    if (self->filter.is_used) {
        return cpu_filter_open(self, like);
    }
    i64 d = request->points.d;
    double terms = (double)request->points.count * (double)d * (double)(like->count + READ_QUERIES);
    TRY(cpu_search_hire(self, (i64)fmin(1 + terms / WORKER_TERMS, INT32_MAX), block_scratch_bytes(d), 0));
    /* Sliced batches are small: their lists take at most half the limit, which then is held back. */
    i64 sliced_bytes = MIN(self->base.owner->memory / 2, 2 * (i64)self->workers * GROUP_SIZE * best_bytes(request->k));
    self->base.cost.fixed_bytes += self->workers > 1 && request->goal == GOAL_BEST ? sliced_bytes : 0;
    self->base.cost.row_bytes = best_bytes(request->k) + d * 8;
    self->base.cost.best_rows = (i64)self->workers * GROUP_SIZE * TASKS_PER_WORKER * 4;
    return NMST_OK;
}

void block_load(const point_set *points, i64 first, i64 count, double *block) {
    i64 d = points->d;
    double *rows = block + d * BLOCK_SIZE;
    points_read(points, first, count, rows);
    for (i64 axis = 0; axis < d; axis++) {
        for (i64 i = 0; i < count; i++) {
            double x = rows[i * d + axis];
            block[axis * BLOCK_SIZE + i] = coordinate_is_valid(x) ? x : NAN;
        }
        for (i64 i = count; i < BLOCK_SIZE; i++) {
            block[axis * BLOCK_SIZE + i] = NAN;
        }
    }
}

static void load_task(void *context, i64 first, i64 end, int worker) {
    (void)worker;
    const brute_job *job = context;
    const search_request *request = &job->search->base.request;
    int d = request->points.d;
    points_read(job->batch->queries, job->batch->first + first, end - first, job->queries + first * d);
    for (i64 row = first; row < end; row++) {
        double *query = job->queries + row * d;
        query[0] = point_is_valid(query, d) ? query[0] : NAN;
        for (i64 list = row; list < job->list_sets * job->batch->count; list += job->batch->count) {
            job->lists[list] = batch_list(request, job->batch, list, job->items);
        }
    }
}

static void scan_task(void *context, i64 task, i64 end_task, int worker) {
    (void)end_task;
    const brute_job *job = context;
    const point_set *points = &job->search->base.request.points;
    call *owner = job->search->base.owner;
    i64 group = task % job->groups;
    i64 slice = task / job->groups;
    i64 first_query = job->batch->count * group / job->groups;
    i64 query_count = job->batch->count * (group + 1) / job->groups - first_query;
    i64 end = points->count * (slice + 1) / job->slices;
    double *block = (double *)(job->search->scratch + worker * job->search->worker_bytes);
    i64 terms = 0;
    for (i64 first = points->count * slice / job->slices; first < end; first += BLOCK_SIZE) {
        block_load(points, first, MIN(BLOCK_SIZE, end - first), block);
        job->search->kernels->scan(block, first, job->queries + first_query * points->d,
                                   job->lists + slice % job->list_sets * job->batch->count + first_query, query_count,
                                   points->d);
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

static void answer_task(void *context, i64 first, i64 end, int worker) {
    (void)worker;
    const brute_job *job = context;
    for (i64 row = first; row < end; row++) {
        job->search->kernels->answer(job->lists + row, job->list_sets, job->batch->count, job->batch, row,
                                     job->is_mismatched);
    }
}

static nmst_status run_job(brute_job *job) {
    call *owner = job->search->base.owner;
    int workers = job->search->workers;
    TRY(pool_run(owner, workers, job->batch->count, GROUP_SIZE, load_task, job));
    TRY(pool_run(owner, workers, job->groups * job->slices, 1, scan_task, job));
    return pool_run(owner, workers, job->batch->count, GROUP_SIZE, answer_task, job);
}

nmst_status cpu_brute_run(cpu_search *self, const search_batch *batch) {
    if (self->filter.is_used) {
        return cpu_filter_run(self, batch);
    }
    const search_request *request = &self->base.request;
    brute_job job = {.search = self, .batch = batch, .slices = slice_count(self, batch->count)};
    job.groups = divide_up(batch->count, GROUP_SIZE);
    if (job.slices == 1) {
        job.groups = MIN(batch->count, divide_up(job.groups, self->workers) * self->workers);
    }
    job.list_sets = request->goal == GOAL_BEST ? job.slices : 1;
    job.is_mismatched = &self->is_mismatched;
    i64 list_count = job.list_sets * batch->count;
    job.queries = memory_allocate(batch->count * request->points.d * 8);
    job.lists = memory_allocate(list_count * (i64)sizeof(best_list));
    job.items = memory_allocate(batch_items(request, batch, job.slices) * (i64)sizeof(neighbor));
    nmst_status status = job.queries && job.lists && job.items ? run_job(&job) : NMST_ERROR_MEMORY;
    memory_free(job.queries);
    memory_free(job.lists);
    memory_free(job.items);
    return status;
}
