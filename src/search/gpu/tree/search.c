/* The host's side of search.cl. */
#include <float.h>
#include <stdio.h>

#include "base/memory.h"
#include "gpu/sort/order.h"
#include "search/gpu/search.h"

enum {
    MOST_HEAP_BYTES = 224 << 10,
    SPARE_LOCAL_BYTES = 1 << 10, /* for a driver's own use */
    MOST_HELD_QUADS = 3,
    NAME_BYTES = 48,
    FEWEST_SORTED = 1024,
    TOLERATED_DIVISOR = 64 /* of the queries may stay unsorted within their ties */
};

static i64 local_heap_bytes(const gpu_search *self) {
    return (i64)self->arguments.k * (WALK_GROUP + 1) * SLOT_BYTES;
}

/* Of a query, in global memory. Shared memory is faster even when it leaves room for only one group at a time. */
static i64 heap_slots(const gpu_search *self) {
    i64 room = MIN(self->shared.device->facts.local_bytes - SPARE_LOCAL_BYTES, MOST_HEAP_BYTES);
    return local_heap_bytes(self) > room ? self->arguments.k : 0;
}

/* As distance.h reads them. See "Periodic boxes" in docs/bounds.md for the float32 ones. */
static void send_periods(gpu_search *self, bool wide) {
    const point_set *points = &self->base.request.points;
    i64 lanes = 4 * (i64)record_quads(points->d);
    i64 bytes = record_size(points->d, true) + record_size(points->d, wide);
    double *exact = memory_allocate(bytes);
    if (!exact) {
        queue_fail(&self->shared, NMST_ERROR_MEMORY);
        return;
    }
    double slack = 0;
    for (i64 axis = 0; axis < lanes; axis++) {
        double period = exact[axis] = axis < points->d ? points->period[axis] : INFINITY;
        if (wide) {
            exact[lanes + axis] = period;
        } else if (period == INFINITY) {
            ((float *)(exact + lanes))[axis] = INFINITY;
        } else {
            ((float *)(exact + lanes))[axis] = (float)fmin(period * (1 - 2 * FLT_EPSILON), FLT_MAX);
            slack += pow(4 * FLT_EPSILON * period, 2) / WRAP_BALANCE;
        }
    }
    self->arguments.wrap_slack = slack < FLT_MAX ? (float)slack : INFINITY;
    self->periods = queue_upload(&self->shared, exact, bytes);
    memory_free(exact);
}

static void prepare(gpu_search *self, const gpu_structure *built) {
    bool wide = built->base.kind.wide;
    self->base.owner->explanation.notes.arithmetic = wide ? "float64" : "float32";
    self->arguments.quads = record_quads(self->arguments.d);
    self->arguments.leaf_count = built->leaf_count;
    self->lowest = built->lowest.buffer;
    self->base.cost.row_bytes += gpu_order_row_bytes(self->arguments.d, wide) + heap_slots(self) * SLOT_BYTES;
    if (self->base.request.points.period) {
        send_periods(self, wide);
    }
    if (self->arguments.mask.present) {
        i64 box_count = 2 * (i64)built->leaf_count;
        self->lowest = queue_allocate(&self->shared, box_count * (i64)sizeof(u32));
        queue_fill(&self->shared, self->lowest, NO_INDEX, box_count);
        LAUNCH(&self->shared, per_item(wide ? "tree_build_wide" : "tree_build_narrow", "mask_boxes", box_count),
               self->arguments, built->points.buffer, built->boxes.buffer, built->parents.buffer, self->mask,
               self->lowest);
    }
}

/* Only the open search for the k best has a program for every size of record, and one for k = 1. */
static const char *program_of(const gpu_search *self, char *name) {
    const search_arguments *arguments = &self->arguments;
    bool is_tuned = !collects_balls(self) && !self->periods;
    const char *store = heap_slots(self) ? "global" : arguments->k == 1 && is_tuned ? "single" : "local";
    int most_quads = is_tuned ? MOST_HELD_QUADS : heap_slots(self) ? 0 : 1;
    snprintf(name, NAME_BYTES, "tree_%s_%s_%d_%s", self->periods ? "periodic" : "search",
             arguments->wide ? "wide" : "narrow", arguments->quads <= most_quads ? arguments->quads : 0,
             collects_balls(self) ? "ball" : store);
    return name;
}

static void launch(const gpu_search *self, const gpu_structure *built, gpu_flight *flight) {
    gpu_queue *work = &flight->work;
    search_arguments arguments = flight->arguments;
    const search_batch *batch = &flight->batch;
    gpu_order queries = gpu_order_pack(work, batch->queries, batch->first, batch->count, built->base.kind.wide);
    gpu_order_divide(work, &queries, self->base.request.query_clouds.layout, self->query_starts, batch->origin);
    arguments.is_forest = built->roots.buffer != NULL;
    arguments.is_listed = batch->count >= FEWEST_SORTED && !batch->queries->grid;
    if (batch->queries->grid) {
        i64 pitch = batch->queries->array.columns;
        arguments.pitch = (u32)pitch;
        arguments.banded_count = (u32)(batch->count - batch->count % (BAND_ROWS * pitch));
    }
    if (arguments.is_listed) {
        gpu_order_sort(work, &queries, queries.count / TOLERATED_DIVISOR);
    }
    char program[NAME_BYTES];
    kernel_call kernel = {program_of(self, program), "search_balls", batch->count, WALK_GROUP, 0};
    if (collects_balls(self)) {
        LAUNCH(work, kernel, arguments, built->points.buffer, built->boxes.buffer, self->lowest, self->mask,
               self->periods, queries.records, queries.ordered, queries.clouds, built->roots.buffer,
               BALL_BUFFERS(flight->balls));
        return;
    }
    i64 slots = heap_slots(self) * batch->count;
    void *heap_distances = queue_allocate(work, slots * (i64)sizeof(u64));
    void *heap_indices = queue_allocate(work, slots * (i64)sizeof(u32));
    bool is_local = !slots && (arguments.k > 1 || self->periods);
    kernel.name = "search_tree";
    kernel.local_bytes = is_local ? (size_t)local_heap_bytes(self) : sizeof(u64);
    LAUNCH(work, kernel, arguments, built->points.buffer, built->boxes.buffer, self->lowest, self->mask, self->periods,
           queries.records, queries.ordered, queries.clouds, built->roots.buffer, heap_distances, heap_indices,
           flight->distances.buffer, flight->indices.buffer);
}

static search_cost estimate(const device *on, const workload *work) {
    double d = work->points->d;
    bool is_tuned = work->goal == GOAL_BEST && !work->points->period;
    bool is_held = record_quads(work->points->d) <= (is_tuned ? MOST_HELD_QUADS : 1);
    double visit = pair_seconds(on, gpu_costs.tree.visit, d) * (is_held ? 1 : gpu_costs.tree.long_rows);
    double bytes = (double)(work->points->count * record_size(work->points->d, points_are_wide(work->points)));
    visit *= record_quads(work->points->d) > 2 && bytes > gpu_costs.tree.cached_bytes ? gpu_costs.tree.uncached : 1;
    double listed = work->goal == GOAL_COUNT ? 0 : work->k;
    double walk = work->visited * visit + listed * cost_seconds(on, gpu_costs.tree.neighbor);
    double sorting = cost_seconds(on, gpu_costs.tree.sorting);
    return (search_cost){sorting + work->all.points * row_seconds(on, gpu_costs.tree.build, d),
                         (work->m >= FEWEST_SORTED ? sorting : 0) + walk * gpu_costs.tree.fill * on->units,
                         row_seconds(on, gpu_costs.tree.query, d) + walk * heap_crowding(work)};
}

const gpu_method gpu_tree_method = {estimate, gpu_tree_build, prepare, launch, NULL};
