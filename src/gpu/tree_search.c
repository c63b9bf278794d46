/* The host's side of kernels/tree_search.cl. */
#include <stdio.h>

#include "gpu/order.h"
#include "gpu/search.h"

enum {
    MOST_LOCAL_K = 40, /* a group's heaps fit 32 KiB */
    MOST_HELD_QUADS = 3,
    FEWEST_SORTED = 1024,
    TOLERATED_SHARE = 64 /* of the queries may stay unsorted within their ties */
};

static i64 heap_slots(const gpu_search *self) {
    return self->arguments.k > MOST_LOCAL_K ? self->arguments.k : 0;
}

static void prepare(gpu_search *self, const gpu_structure *built) {
    bool wide = built->base.kind.wide;
    self->arguments.quads = record_quads(self->arguments.d);
    self->arguments.leaf_count = built->leaf_count;
    self->lowest = built->lowest.buffer;
    self->base.cost.row_bytes += gpu_order_row_bytes(self->arguments.d, wide) + heap_slots(self) * SLOT_BYTES;
    if (self->arguments.mask.present) {
        i64 box_count = 2 * (i64)built->leaf_count;
        self->lowest = lane_allocate(&self->shared, box_count * (i64)sizeof(u32));
        lane_fill(&self->shared, self->lowest, NO_INDEX, box_count);
        LAUNCH(&self->shared, per_item(wide ? "tree_build_wide" : "tree_build_narrow", "mask_boxes", box_count),
               self->arguments, built->points.buffer, built->boxes.buffer, built->parents.buffer, self->mask,
               self->lowest);
    }
}

static void launch(const gpu_search *self, const gpu_structure *built, gpu_flight *flight) {
    lane *work = &flight->work;
    search_arguments arguments = flight->arguments;
    const search_batch *batch = &flight->batch;
    gpu_order queries = gpu_order_pack(work, batch->queries, batch->first, batch->count, built->base.kind.wide);
    arguments.is_listed = batch->count >= FEWEST_SORTED;
    if (arguments.is_listed) {
        gpu_order_sort(work, &queries, queries.count / TOLERATED_SHARE);
    }
    i64 slots = heap_slots(self) * batch->count;
    void *heap_distances = lane_allocate(work, slots * (i64)sizeof(u64));
    void *heap_indices = lane_allocate(work, slots * (i64)sizeof(u32));
    const char *store = arguments.k == 1 ? "single" : slots ? "global" : "local";
    char program[48];
    snprintf(program, sizeof program, "tree_search_%s_%d_%s", queries.wide ? "wide" : "narrow",
             arguments.quads <= MOST_HELD_QUADS ? arguments.quads : 0, store);
    size_t local_bytes = arguments.k == 1 || slots ? sizeof(u64) : (size_t)arguments.k * (WALK_GROUP + 1) * SLOT_BYTES;
    kernel_call kernel = {program, "search_tree", batch->count, WALK_GROUP, local_bytes};
    LAUNCH(work, kernel, arguments, built->points.buffer, built->boxes.buffer, self->lowest, self->mask,
           queries.records, queries.ordered, heap_distances, heap_indices, flight->distances.buffer,
           flight->indices.buffer);
}

const gpu_method gpu_tree_method = {gpu_tree_build, prepare, launch, NULL};
