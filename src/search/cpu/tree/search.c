/* Searching the tree: put a batch of queries in a coherent order, and divide it among the threads. */
#include <string.h>

#include "base/memory.h"
#include "base/pool.h"
#include "search/cpu/search.h"
#include "search/cpu/tree/slabs.h"

#define MOST_UNMARKED_SHARE 0.98

enum {
    MOST_UNMARKED_QUERIES = 8,
    ORDER_SAMPLES = 64,
    MOST_STEP = 256,
    TILE_STEP = 16,
    TILE_ROWS = 4,
    TILE_COLUMNS = MOST_STEP / TILE_ROWS,
    STEP_NEIGHBORS = 16384,
    FEWEST_SLAB_ROWS = 1 << 18, /* of a batch that is sorted by slabs */
    BEST_BATCH_ROWS = 1 << 24
};

typedef struct {
    const cpu_search *search;
    const ordering *order; /* NULL if the queries are taken as they come */
    walker shared;
    int workers;
    i64 longest;     /* row of a fill */
    neighbor *balls; /* one such row for each worker */
} tree_job;

static i64 frame_bytes(const cpu_tree *tree) {
    return (tree->height + 1) * (i64)sizeof(walk_frame);
}

/* Many dimensions or neighbours make a query slow, and steps must stay short for balance and for cancelling. */
static i64 query_step(const cpu_search *self) {
    int d = self->base.request.points.d;
    return MAX(1, MIN(MOST_STEP >> MIN(8, MAX(0, d - 6)), STEP_NEIGHBORS / self->base.request.k));
}

/* In a fill, long rows do the same. */
static i64 task_rows(const cpu_search *self, const search_batch *batch) {
    if (batch->count <= 1) {
        return 1;
    }
    i64 usual_length = self->base.request.goal == GOAL_FILL ? batch->indices.rows / MAX(1, batch->count) : 0;
    return MAX(1, MIN(query_step(self), STEP_NEIGHBORS / (1 + usual_length)));
}

static const tree_kernels *walks_of(const search_request *request, isa_level isa) {
    static const tree_kernels *const singles[ISA_LEVELS] = ISA_BUILDS(walk_singles);
    static const tree_kernels *const lists[ISA_LEVELS] = ISA_BUILDS(walk_lists);
    static const tree_kernels *const periodic[ISA_LEVELS] = ISA_BUILDS(walk_periodic);
    static const tree_kernels *const balls[ISA_LEVELS] = ISA_BUILDS(walk_balls);
    if (request->goal != GOAL_BEST) {
        return balls[isa];
    }
    if (request->points.period) {
        return periodic[isa];
    }
    return request->k == 1 ? singles[isa] : lists[isa];
}

nmst_status cpu_tree_open(cpu_search *self, const search_batch *like) {
    self->base.owner->explanation.notes.arithmetic = "float64";
    self->walks = walks_of(&self->base.request, self->isa);
    const cpu_tree *tree = (const cpu_tree *)self->base.structure;
    const search_request *request = &self->base.request;
    record_shape shape = {tree->shape.d, points_are_wide(like->queries)};
    self->held_rows = like->count > 2 ? MAX(2, query_step(self)) : 2;
    i64 held_bytes = self->held_rows * (i64)(shape.d * sizeof(double) + sizeof(u32));
    i64 worker_bytes = frame_bytes(tree) + best_capacity(request->k) * (i64)sizeof(neighbor) + held_bytes;
    TRY(cpu_search_hire(self, divide_up(like->count, task_rows(self, like)), worker_bytes, order_worker_bytes(shape)));
    /* A few walks look at the mask as they go, unless it leaves them far to go. */
    bool is_light = like->count <= MOST_UNMARKED_QUERIES && request->left_out < MOST_UNMARKED_SHARE;
    if (request->mask && !is_light) {
        self->alive = memory_allocate(tree->node_count);
        if (!self->alive) {
            return NMST_ERROR_MEMORY;
        }
        TRY(cpu_tree_mark_alive(tree, self->base.owner, request->mask, self->alive));
        self->base.cost.fixed_bytes += tree->node_count;
    }
    self->base.cost.row_bytes = order_row_bytes(shape);
    self->base.cost.best_rows = BEST_BATCH_ROWS;
    return NMST_OK;
}

static walker walker_of(const tree_job *job, int worker) {
    u8 *scratch = job->search->scratch + worker * job->search->worker_bytes;
    walker own = job->shared;
    own.frames = (walk_frame *)scratch;
    own.items = (neighbor *)(scratch + frame_bytes(own.tree));
    own.queries = (double *)(own.items + best_capacity(own.request->k));
    own.rows = (u32 *)(own.queries + job->search->held_rows * own.tree->shape.d);
    own.items = job->balls ? job->balls + worker * job->longest : own.items;
    return own;
}

INLINE void hold_records(const walker *own, const u8 *records, i64 count, record_shape shape) {
    for (i64 i = 0; i < count; i++, records += record_bytes(shape)) {
        own->rows[i] = record_row(records, shape);
        for (int axis = 0; axis < shape.d; axis++) {
            own->queries[i * shape.d + axis] = real_load(records, axis, shape.wide);
        }
    }
}

/* A tile is a few rows of an image, held column by column so that neighbouring queries are close both ways. */
static i64 hold_tile(const walker *own, i64 tile, i64 pitch) {
    const search_batch *batch = own->batch;
    i64 across = divide_up(pitch, TILE_COLUMNS);
    i64 column = tile % across * TILE_COLUMNS;
    i64 corner = tile / across * TILE_ROWS * pitch + column;
    i64 width = MIN(TILE_COLUMNS, pitch - column);
    double lines[TILE_ROWS][TILE_COLUMNS][3];
    for (i64 line = 0; line < TILE_ROWS; line++) {
        i64 first = corner + line * pitch;
        points_read(batch->queries, batch->first + first, MIN(width, batch->count - first), lines[line][0]);
    }
    i64 count = 0;
    for (i64 i = 0; i < width; i++) {
        for (i64 line = 0; line < TILE_ROWS && corner + line * pitch + i < batch->count; line++) {
            memcpy(own->queries + 3 * count, lines[line][i], sizeof lines[line][i]);
            own->rows[count++] = (u32)(corner + line * pitch + i);
        }
    }
    return count;
}

static void walk_held(const tree_job *job, walker *own, i64 count) {
    call *owner = job->search->base.owner;
    i64 visited = 0;
    own->visited = &visited;
    job->search->walks->walk(own, count);
    explanation_count(&owner->explanation, visited);
    owner->advanced += count;
}

static void tile_task(void *context, i64 first, i64 end, int worker) {
    const tree_job *job = context;
    walker own = walker_of(job, worker);
    for (i64 tile = first; tile < end; tile++) {
        walk_held(job, &own, hold_tile(&own, tile, own.batch->queries->array.columns));
    }
}

static void walk_task(void *context, i64 first, i64 end, int worker) {
    const tree_job *job = context;
    walker own = walker_of(job, worker);
    i64 count = end - first;
    if (job->order) {
        record_shape shape = job->order->shape;
        WITH_SHAPE(shape, hold_records, &own, job->order->records + first * record_bytes(shape), count);
    } else {
        points_read(own.batch->queries, own.batch->first + first, count, own.queries);
        for (i64 i = 0; i < count; i++) {
            own.rows[i] = (u32)(first + i);
        }
    }
    walk_held(job, &own, count);
}

static double squared_step(const search_batch *batch, i64 row, i64 other_row, double *pair) {
    int d = batch->queries->d;
    points_read(batch->queries, batch->first + row, 1, pair);
    points_read(batch->queries, batch->first + other_row, 1, pair + d);
    return point_distance(pair, pair + d, d);
}

/* The rows of an image or a scan move in small steps, so that one step is much shorter than many. */
static bool is_coherent(const search_batch *batch, double *pair) {
    if (batch->count <= (i64)QUERY_CELL * ORDER_SAMPLES) {
        return batch->count <= QUERY_CELL;
    }
    int jumps = 0;
    for (i64 sample = 0; sample < ORDER_SAMPLES; sample++) {
        i64 row = sample * ((batch->count - QUERY_CELL) / ORDER_SAMPLES | 1) % (batch->count - QUERY_CELL);
        jumps += 64 * squared_step(batch, row, row + 1, pair) > squared_step(batch, row, row + QUERY_CELL, pair);
    }
    return jumps <= ORDER_SAMPLES / 8;
}

/* A slab that ties have made too large goes in pieces. */
static nmst_status run_by_slabs(tree_job job, i64 step) {
    const search_batch *batch = job.shared.batch;
    call *owner = job.search->base.owner;
    nmst_array rows = array_rows(&batch->queries->array, batch->first, batch->count);
    i64 ends[SLAB_COUNT];
    i64 most = batch->count / SLAB_COUNT * 5 / 4;
    ordering order = {0};
    job.order = &order;
    u32 *list = memory_allocate(batch->count * (i64)sizeof *list);
    nmst_status status = list ? slabs_list(owner, job.search->workers, &rows, list, ends) : NMST_ERROR_MEMORY;
    record_shape shape = {batch->queries->d, points_are_wide(batch->queries)};
    status = status == NMST_OK ? order_allocate(&order, shape, most) : status;
    for (i64 first = 0, slab = 0; status == NMST_OK && first < batch->count; slab += first == ends[slab]) {
        i64 count = MIN(ends[slab] - first, most);
        status = order_listed(owner, job.search->workers, &rows, list + first, count, &order);
        status = status == NMST_OK ? pool_run(owner, job.workers, count, step, walk_task, &job) : status;
        first += count;
    }
    order_free(&order);
    memory_free(list);
    return status;
}

static nmst_status run_job(tree_job *job) {
    const cpu_search *self = job->search;
    const search_batch *batch = job->shared.batch;
    call *owner = self->base.owner;
    i64 step = task_rows(self, batch);
    i64 pitch = batch->queries->array.columns;
    job->shared.is_in_order = is_coherent(batch, walker_of(job, 0).queries);
    if (job->shared.is_in_order && batch->queries->are_places && pitch >= TILE_COLUMNS &&
        batch->count >= TILE_ROWS * pitch && step == MOST_STEP) {
        i64 tiles = divide_up(batch->count, TILE_ROWS * pitch) * divide_up(pitch, TILE_COLUMNS);
        return pool_run(owner, job->workers, tiles, TILE_STEP, tile_task, job);
    }
    if (!job->shared.is_in_order && batch->count >= FEWEST_SLAB_ROWS && !batch->queries->are_places &&
        !points_are_scaled(batch->queries)) {
        return run_by_slabs(*job, step);
    }
    ordering order = {0};
    nmst_status status = NMST_OK;
    if (!job->shared.is_in_order) {
        job->order = &order;
        status = order_points(owner, self->workers, batch->queries, batch->first, batch->count,
                              points_are_wide(batch->queries), ORDER_FOR_QUERIES, &order);
    }
    if (status == NMST_OK) {
        status = pool_run(owner, job->workers, batch->count, step, walk_task, job);
    }
    job->order = NULL;
    order_free(&order);
    return status;
}

nmst_status cpu_tree_run(cpu_search *self, const search_batch *batch) {
    tree_job job;
    memory_clear(&job, sizeof job);
    job.search = self;
    job.workers = self->workers;
    job.shared.tree = (const cpu_tree *)self->base.structure;
    job.shared.request = &self->base.request;
    job.shared.batch = batch;
    job.shared.alive = self->alive;
    job.shared.is_mismatched = &self->is_mismatched;
    if (self->base.request.goal != GOAL_FILL) {
        return run_job(&job);
    }
    for (i64 row = 0; row < batch->count; row++) {
        job.longest = MAX(job.longest, batch_row_length(batch, row));
    }
    /* The batch's cost has room for all its entries, and no more. */
    i64 entries = batch->indices.rows;
    job.workers = job.longest ? (int)MIN(job.workers, entries / job.longest) : job.workers;
    job.balls = call_allocate(self->base.owner, job.workers * job.longest * (i64)sizeof(neighbor));
    nmst_status status = job.balls ? run_job(&job) : NMST_ERROR_MEMORY;
    call_free(self->base.owner, job.balls);
    return status;
}
