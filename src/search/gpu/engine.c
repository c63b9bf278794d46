/* The search engine of GPUs. Batches alternate between two queues, so that one batch's kernels run while
 * the next is uploaded and the last is downloaded. */
#include "base/memory.h"
#include "gpu/sort/order.h"
#include "search/gpu/search.h"

/* Points whose squared distances float32 resolves. Others need shadows, which are scaled. */
#define NARROW_LEAST 0x1p-32
#define NARROW_MOST 0x1p60

enum {
    SMALL_ALLOCATIONS = 16 << 10,
    MOST_BATCH_ROWS = 1 << 27,
    STREAMED_BATCHES = 4,
    FEWEST_STREAMED_ROWS = 1 << 21
};

static const gpu_method *method_named(nmst_method method) {
    return method == NMST_METHOD_TREE ? &gpu_tree_method : method == METHOD_SCAN ? &gpu_scan_method : &gpu_brute_method;
}

static const gpu_method *method_of(const structure *built) {
    return method_named(built->kind.method);
}

static bool gpu_takes_batch(nmst_method method) {
    return method != NMST_METHOD_BRUTE;
}

static search_cost gpu_estimate(const device *on, nmst_method method, const workload *work) {
    search_cost own = method_named(method)->estimate(on, work);
    if (method == METHOD_SCAN) {
        return own;
    }
    return (search_cost){own.setup + cost_seconds(on, gpu_costs.setup),
                         own.call + cost_seconds(on, gpu_costs.call) + work->m * own.query, own.query};
}

/* A tree has queries and points in one type. Brute force widens both as it reads them. */
static bool gpu_needs_wide(nmst_method method, const survey *points, const point_set *queries) {
    bool in_range = points->largest == 0 || (points->largest >= NARROW_LEAST && points->largest <= NARROW_MOST);
    return method == NMST_METHOD_TREE && (points_are_wide(queries) || !in_range);
}

static i64 gpu_point_bytes(structure_kind kind, const point_set *points) {
    i64 record_bytes = record_size(points->d, false) + (kind.wide ? record_size(points->d, true) : 0);
    i64 own = kind.method == NMST_METHOD_TREE ? gpu_order_row_bytes(points->d, kind.wide) + 2 * record_bytes
                                              : product_depth(points->d) * (i64)2 + (i64)sizeof(term_chunk);
    return (transfer_point_bytes(points) + own) * 17 / 16;
}

static void gpu_release(structure *built) {
    gpu_structure *self = (gpu_structure *)built;
    gpu_device *target = (gpu_device *)built->kind.device;
    gpu_give_block(target, self->points);
    gpu_give_block(target, self->boxes);
    gpu_give_block(target, self->lowest);
    gpu_give_block(target, self->parents);
    gpu_give_block(target, self->roots);
    gpu_give_block(target, self->shadow_points);
    gpu_give_block(target, self->shadow_boxes);
    gpu_give_block(target, self->extras);
    gpu_give_block(target, self->filter.centre);
    gpu_give_block(target, self->filter.operand);
    gpu_give_block(target, self->filter.terms);
    gpu_give_block(target, self->copy.operand);
    gpu_give_block(target, self->copy.terms);
    memory_free(self);
}

static nmst_status gpu_build(structure_kind kind, call *owner, const point_set *points, structure **built) {
    gpu_structure *self = memory_allocate_zeroed(sizeof *self);
    if (!self) {
        return NMST_ERROR_MEMORY;
    }
    self->base.kind = kind;
    *built = &self->base;
    gpu_queue work;
    queue_open(&work, kind.device, owner);
    method_of(*built)->build(&work, points, self);
    nmst_status status = queue_close(&work);
    if (status != NMST_OK) {
        gpu_release(*built);
    }
    return status;
}

static nmst_status land(const gpu_search *self, gpu_flight *flight) {
    if (flight->is_pending) {
        const gpu_method *method = method_of(self->base.structure);
        if (method->finish) {
            method->finish(self, (const gpu_structure *)self->base.structure, flight);
        }
        if (collects_balls(self)) {
            gpu_balls_finish(flight);
        }
        transfer_deliver(&flight->work, flight->distances, &flight->batch.distances);
        transfer_deliver(&flight->work, flight->indices, &flight->batch.indices);
        queue_rewind(&flight->work, 0);
        flight->is_pending = false;
    }
    return flight->work.status;
}

static nmst_status gpu_close(search *opened, nmst_status status) {
    gpu_search *self = (gpu_search *)opened;
    for (int i = 0; i < 2; i++) {
        queue_fail(&self->flights[i].work, status);
        land(self, self->flights + i);
        status = queue_close(&self->flights[i].work);
    }
    queue_fail(&self->shared, status);
    status = queue_close(&self->shared);
    memory_free(self);
    return status;
}

/* Two batches are under way at once, and blocks are rounded up by as much as a sixteenth. */
static void settle_cost(gpu_search *self, const search_batch *like) {
    batch_cost *cost = &self->base.cost;
    i64 streamed_bytes = transfer_point_bytes(like->queries) + self->answer_bytes;
    cost->row_bytes = (cost->row_bytes + streamed_bytes) * 17 / 8 + 1;
    self->base.entry_bytes = (self->base.entry_bytes + self->answer_bytes) * 17 / 8 + 1;
    cost->fixed_bytes += like->queries->grid ? (i64)points_host_bytes(like->queries) : 0;
    cost->fixed_bytes = cost->fixed_bytes * 17 / 8 + SMALL_ALLOCATIONS;
    for (int i = 0; i < self->shared.block_count; i++) {
        cost->fixed_bytes += self->shared.blocks[i].bytes;
    }
    i64 streamed_rows = MAX(FEWEST_STREAMED_ROWS, divide_up(like->count, STREAMED_BATCHES));
    cost->best_rows = MIN(cost->best_rows, streamed_bytes ? streamed_rows : like->count);
}

static nmst_status gpu_open(const structure *built, call *owner, const search_request *request,
                            const search_batch *like, search **opened) {
    gpu_search *self = memory_allocate_zeroed(sizeof *self);
    if (!self) {
        return NMST_ERROR_MEMORY;
    }
    self->base = (search){.owner = owner, .structure = built, .request = *request, .cost.best_rows = MOST_BATCH_ROWS};
    *opened = &self->base;
    queue_open(&self->shared, built->kind.device, owner);
    gpu_view mask = request->mask ? transfer_input(&self->shared, request->mask) : (gpu_view){0};
    self->mask = mask.buffer;
    self->query_count = like->count;
    self->answer_bytes = transfer_row_bytes(&like->distances) + transfer_row_bytes(&like->indices);
    self->is_own = searches_itself(request, like);
    self->arguments = (search_arguments){.mask = mask.layout,
                                         .columns = like->indices.columns,
                                         .limit = request->limit,
                                         .point_count = ((const gpu_structure *)built)->count,
                                         .k = (u32)request->k,
                                         .form = request->form,
                                         .d = request->points.d,
                                         .wide = built->kind.wide,
                                         .is_fill = request->goal == GOAL_FILL,
                                         .is_ball = request->goal != GOAL_BEST,
                                         .numbering = request->numbering};
    self->query_starts = transfer_starts(&self->shared, &request->query_clouds);
    if (collects_balls(self)) {
        gpu_balls_prepare(self);
    }
    method_of(built)->prepare(self, (const gpu_structure *)built);
    settle_cost(self, like);
    queue_settle(&self->shared);
    return self->shared.status == NMST_OK ? NMST_OK : gpu_close(*opened, self->shared.status);
}

static nmst_status gpu_run(search *opened, const search_batch *batch) {
    gpu_search *self = (gpu_search *)opened;
    gpu_flight *flight = self->flights + self->batch_count % 2;
    if (!flight->work.device) {
        queue_open(&flight->work, opened->structure->kind.device, opened->owner);
    }
    flight->batch = *batch;
    flight->distances = transfer_output(&flight->work, &batch->distances);
    flight->indices = transfer_output(&flight->work, &batch->indices);
    flight->is_pending = true;
    flight->arguments = self->arguments;
    flight->arguments.distances = flight->distances.layout;
    flight->arguments.indices = flight->indices.layout;
    flight->arguments.query_count = (u32)batch->count;
    flight->arguments.first_own = opened->request.skip_own_index ? (u32)batch->first : NO_INDEX;
    if (collects_balls(self)) {
        gpu_balls_begin(flight);
    }
    method_of(opened->structure)->launch(self, (const gpu_structure *)opened->structure, flight);
    TRY(flight->work.status);
    return land(self, self->flights + ++self->batch_count % 2);
}

const search_engine gpu_search_engine = {.estimate = gpu_estimate,
                                         .can_scan = gpu_can_scan,
                                         .takes_batch = gpu_takes_batch,
                                         .needs_wide = gpu_needs_wide,
                                         .point_bytes = gpu_point_bytes,
                                         .build = gpu_build,
                                         .release = gpu_release,
                                         .count_visits = gpu_count_visits,
                                         .open = gpu_open,
                                         .run = gpu_run,
                                         .close = gpu_close};
