/* The host's side of kernels/brute.cl. */
#include "gpu/search.h"

enum {
    GROUPS_PER_UNIT = 16,
    POINTS_PER_SLOT = 16, /* a slice must be long beside its heap, or merging costs more than scanning */
    SLICE_SHARE = 8       /* of the memory limit goes to the heaps of extra slices */
};

static i64 tile_bytes(i64 rows, int d, int tile_rows, bool wide) {
    return divide_up(rows, tile_rows) * tile_rows * d * (wide ? 8 : 4);
}

static void pack_tiles(lane *work, const point_set *points, i64 first, i64 count, int tile_rows, bool wide,
                       void *tiles) {
    gpu_source source = transfer_points(work, points, first, count);
    source.pack.tile_rows = (u32)tile_rows;
    source.pack.wide = wide;
    i64 groups = divide_up(count, tile_rows) * divide_up(points->d, TILE_COLUMNS);
    LAUNCH(work, per_group("brute", "pack_tiles", groups), source.pack, source.values, source.latitudes, tiles);
}

static void build(lane *work, const point_set *points, gpu_structure *built) {
    bool wide = built->base.kind.wide;
    void *tiles = lane_allocate_lasting(work, tile_bytes(points->count, points->d, TILE_POINTS, wide), &built->points);
    pack_tiles(work, points, 0, points->count, TILE_POINTS, wide, tiles);
    built->count = (u32)points->count;
}

static i64 slice_budget(const gpu_search *self) {
    return self->base.owner->memory / SLICE_SHARE;
}

static void prepare(gpu_search *self, const gpu_structure *built) {
    (void)built;
    self->base.cost.row_bytes += (i64)self->arguments.d * 8 + (i64)self->arguments.k * SLOT_BYTES;
    self->base.cost.fixed_bytes += slice_budget(self) + tile_bytes(1, self->arguments.d, TILE_QUERIES, true);
}

static u32 slice_count(const gpu_search *self, const search_arguments *arguments) {
    i64 groups = (i64)self->shared.device->facts.units * GROUPS_PER_UNIT;
    i64 wanted = divide_up(groups, divide_up(arguments->query_count, TILE_QUERIES));
    i64 worthwhile = arguments->point_count / MAX(TILE_POINTS, (i64)arguments->k * POINTS_PER_SLOT);
    i64 affordable = 1 + slice_budget(self) / ((i64)arguments->query_count * arguments->k * SLOT_BYTES);
    return (u32)MAX(1, MIN(wanted, MIN(worthwhile, affordable)));
}

static void launch(const gpu_search *self, const gpu_structure *built, gpu_flight *flight, search_arguments arguments) {
    lane *work = &flight->work;
    const search_batch *batch = &flight->batch;
    void *queries = lane_allocate(work, tile_bytes(batch->count, arguments.d, TILE_QUERIES, true));
    pack_tiles(work, batch->queries, batch->first, batch->count, TILE_QUERIES, true, queries);
    arguments.slices = slice_count(self, &arguments);
    i64 slots = arguments.slices * batch->count * arguments.k;
    void *heap_distances = lane_allocate(work, slots * (i64)sizeof(u64));
    void *heap_indices = lane_allocate(work, slots * (i64)sizeof(u32));
    i64 groups = divide_up(batch->count, TILE_QUERIES) * arguments.slices;
    kernel_call scan = {"brute", "scan_tiles", groups * BRUTE_GROUP, BRUTE_GROUP, 0};
    LAUNCH(work, scan, arguments, built->points.buffer, queries, self->mask, heap_distances, heap_indices);
    i64 heaps = arguments.slices;
    arguments.merge_step = 1;
    do {
        heaps = divide_up(heaps, MERGE_FAN);
        kernel_call merge = {"brute", "merge_heaps", heaps * batch->count, BRUTE_GROUP, 0};
        LAUNCH(work, merge, arguments, heap_distances, heap_indices, flight->distances.buffer, flight->indices.buffer);
        arguments.merge_step *= MERGE_FAN;
    } while (heaps > 1);
}

const gpu_method gpu_brute_method = {build, prepare, launch};
