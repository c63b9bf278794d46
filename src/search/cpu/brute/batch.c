#include "search/cpu/brute/batch.h"

#include "base/pool.h"

enum {
    ANSWER_STEP = 48
};

nmst_status brute_batch_open(brute_batch *self, cpu_search *opened, const search_batch *batch, i64 slices) {
    const search_request *request = &opened->base.request;
    /* Slices share their balls. */
    *self = (brute_batch){.search = opened, .batch = batch, .list_sets = request->goal == GOAL_BEST ? slices : 1};
    i64 lists = self->list_sets * batch->count;
    i64 entries = request->goal == GOAL_FILL ? batch->indices.rows : 0;
    i64 items = request->goal == GOAL_BEST ? lists * best_capacity(request->k) : entries;
    if (!opened->filter.is_mutual) {
        self->queries = call_allocate(opened->base.owner, batch->count * request->points.d * (i64)sizeof(double));
    }
    self->lists = call_allocate(opened->base.owner, lists * (i64)sizeof(best_list));
    self->items = call_allocate(opened->base.owner, items * (i64)sizeof(neighbor));
    return (self->queries || opened->filter.is_mutual) && self->lists && self->items ? NMST_OK : NMST_ERROR_MEMORY;
}

void brute_batch_close(brute_batch *self) {
    call_free(self->search->base.owner, self->queries);
    call_free(self->search->base.owner, self->lists);
    call_free(self->search->base.owner, self->items);
}

static best_list start_list(const brute_batch *self, i64 row, i64 list) {
    const search_request *request = &self->search->base.request;
    if (request->goal == GOAL_BEST) {
        return best_start(request, self->batch->first + row, self->items + list * best_capacity(request->k));
    }
    i64 start = request->goal == GOAL_FILL ? array_index(&self->batch->offsets, row) - self->batch->first_entry : 0;
    return ball_start(request, self->batch, row, self->items + start);
}

void brute_batch_load(const brute_batch *self, i64 first, i64 end) {
    const search_batch *batch = self->batch;
    int d = batch->queries->d;
    if (self->queries) {
        points_read(batch->queries, batch->first + first, end - first, self->queries + first * d);
    }
    for (i64 row = first; row < end; row++) {
        if (self->queries && !point_is_valid(self->queries + row * d, d)) {
            self->queries[row * d] = NAN;
        }
        for (i64 list = row; list < self->list_sets * batch->count; list += batch->count) {
            self->lists[list] = start_list(self, row, list);
        }
    }
}

static void answer_task(void *context, i64 first, i64 end, int worker) {
    (void)worker;
    const brute_batch *self = context;
    for (i64 row = first; row < end; row++) {
        self->search->kernels->answer(self->lists + row, self->list_sets, self->batch->count, self->batch, row,
                                      &self->search->is_mismatched);
    }
}

nmst_status brute_batch_answer(brute_batch *self) {
    return pool_run(self->search->base.owner, self->search->workers, self->batch->count, ANSWER_STEP, answer_task,
                    self);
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
