/* Searching the tree: sort a batch of queries along the curve, and share it among the threads. */
#include "base/memory.h"
#include "base/pool.h"
#include "cpu/search.h"

enum {
    QUERY_CELL = 64, /* queries need only be near their predecessors */
    MOST_STEP = 256,
    STEP_NEIGHBORS = 16384,
    BEST_BATCH_ROWS = 1 << 24
};

typedef struct {
    const cpu_search *search;
    walker shared;
} tree_job;

static i64 frame_bytes(const cpu_tree *tree) {
    return (tree->height + 1) * (i64)sizeof(walk_frame);
}

/* Many dimensions or neighbours make a query slow, and steps must stay short for balance and for cancelling. */
static i64 query_step(const cpu_search *self) {
    int d = self->base.request.points.d;
    return MAX(1, MIN(MOST_STEP >> MIN(8, MAX(0, d - 6)), STEP_NEIGHBORS / self->base.request.k));
}

nmst_status cpu_tree_open(cpu_search *self, const search_batch *like) {
    const cpu_tree *tree = (const cpu_tree *)self->base.structure;
    const search_request *request = &self->base.request;
    record_shape shape = {tree->shape.d, points_are_wide(like->queries)};
    i64 worker_bytes = frame_bytes(tree) + best_capacity(request->k) * (i64)sizeof(neighbor) + (i64)shape.d * 8;
    TRY(cpu_search_hire(self, divide_up(like->count, query_step(self)), worker_bytes, order_worker_bytes(shape)));
    if (request->mask) {
        self->alive = memory_allocate(tree->node_count);
        if (!self->alive) {
            return NMST_ERROR_MEMORY;
        }
        cpu_tree_mark_alive(tree, request->mask, self->alive);
        self->base.cost.fixed_bytes += tree->node_count;
    }
    self->base.cost.row_bytes = order_row_bytes(shape);
    self->base.cost.best_rows = BEST_BATCH_ROWS;
    return NMST_OK;
}

static void walk_task(void *context, i64 first, i64 end, int worker) {
    const tree_job *job = context;
    u8 *scratch = job->search->scratch + worker * job->search->worker_bytes;
    walker own = job->shared;
    own.frames = (walk_frame *)scratch;
    own.items = (neighbor *)(scratch + frame_bytes(own.tree));
    own.query = (double *)(own.items + best_capacity(own.request->k));
    job->search->kernels->walk(&own, first, end);
    job->search->base.owner->advanced += end - first;
}

nmst_status cpu_tree_run(cpu_search *self, const search_batch *batch) {
    call *owner = self->base.owner;
    ordering queries;
    nmst_status status = order_points(owner, self->workers, batch->queries, batch->first, batch->count,
                                      points_are_wide(batch->queries), QUERY_CELL, &queries);
    if (status == NMST_OK) {
        tree_job job = {self, {.tree = (const cpu_tree *)self->base.structure,
                               .request = &self->base.request,
                               .batch = batch,
                               .queries = &queries,
                               .alive = self->alive}};
        status = pool_run(owner, self->workers, batch->count, query_step(self), walk_task, &job);
    }
    order_free(&queries);
    return status;
}
