/* The host's side of direct.cl. The points are packed a run at a time, so that no second copy is kept. */
#include "base/memory.h"
#include "search/gpu/brute/brute.h"

enum {
    GROUPS_PER_UNIT = 16,
    POINTS_PER_SLOT = 16, /* a slice must be long beside its heap, or merging costs more than scanning */
    MEMORY_DIVISOR = 16,  /* of the limit goes to a run, and as much to the heaps of extra slices */
    MOST_RUN_BYTES = 256 << 20
};

static i64 tile_bytes(i64 rows, int d, int tile_rows, bool wide) {
    return divide_up(rows, tile_rows) * tile_rows * d * (wide ? 8 : 4);
}

static void pack_tiles(gpu_queue *work, gpu_source source, void *list, int tile_rows, bool wide, void *tiles) {
    source.pack.tile_rows = (u32)tile_rows;
    source.pack.wide = wide;
    source.pack.is_listed = list != NULL;
    i64 groups = divide_up(source.pack.count, tile_rows) * divide_up(source.pack.d, TILE_COLUMNS);
    LAUNCH(work, per_group("direct", "pack_tiles", groups), source.pack, source.values, source.extras, list, tiles);
}

/* A search's first test reads shadows, which float32 points need not have. */
static bool shades_points(const search_arguments *arguments) {
    return arguments->wide && arguments->form != FORM_SIGNED;
}

static i64 run_bytes(const search_arguments *arguments, i64 count) {
    return tile_bytes(count, arguments->d, TILE_POINTS, arguments->wide) +
           (shades_points(arguments) ? tile_bytes(count, arguments->d, TILE_POINTS, false) : 0);
}

static void shade_tiles(gpu_queue *work, const search_arguments *arguments, i64 rows, int tile_rows, void *tiles,
                        void *queries, void *shadows) {
    shade_arguments shade = {divide_up(rows, tile_rows) * tile_rows * arguments->d, arguments->d, (u16)tile_rows,
                             (u16)arguments->wide};
    LAUNCH(work, per_item("direct", "shade_tiles", shade.count), shade, tiles, queries, shadows);
}

static i64 budget(const gpu_search *self) {
    return self->base.owner->memory / MEMORY_DIVISOR;
}

static i64 run_points(const gpu_search *self) {
    const search_arguments *arguments = &self->arguments;
    i64 tiles = MIN(budget(self), MOST_RUN_BYTES) / run_bytes(arguments, 1);
    return MIN(MAX(tiles, 1) * TILE_POINTS, MAX(arguments->point_count, 1));
}

static void send_periods(gpu_search *self) {
    const point_set *points = &self->base.request.points;
    i64 bytes = points->d * (i64)sizeof(double);
    double *packed = memory_allocate(bytes);
    if (!packed) {
        queue_fail(&self->shared, NMST_ERROR_MEMORY);
        return;
    }
    for (int axis = 0; axis < points->d; axis++) {
        packed[packed_column(points->d, axis)] = points->period[axis];
    }
    self->arguments.wrap_blur = gpu_wrap_blur(points, 1);
    self->periods = queue_upload(&self->shared, packed, bytes);
    memory_free(packed);
}

void gpu_direct_prepare(gpu_search *self) {
    int d = self->arguments.d;
    if (self->base.request.points.period) {
        send_periods(self);
    }
    i64 query_bytes = d * (i64)(sizeof(double) + sizeof(float));
    self->base.cost.row_bytes += query_bytes + (i64)self->arguments.k * SLOT_BYTES;
    self->base.cost.fixed_bytes +=
        budget(self) + TILE_QUERIES * query_bytes + run_bytes(&self->arguments, run_points(self));
}

static u32 slice_count(const gpu_search *self, const search_arguments *arguments) {
    i64 groups = (i64)self->shared.device->facts.units * GROUPS_PER_UNIT;
    i64 wanted =
        MIN(divide_up(groups, divide_up(arguments->query_count, TILE_QUERIES)), run_points(self) / TILE_POINTS);
    i64 worthwhile = arguments->point_count / ((i64)arguments->k * POINTS_PER_SLOT);
    i64 affordable = 1 + budget(self) / ((i64)arguments->query_count * arguments->k * SLOT_BYTES);
    return (u32)MAX(1, MIN(wanted, MIN(worthwhile, affordable)));
}

/* As many points as one launch can take these queries through in time, but a tile for each slice. */
static i64 launch_points(const gpu_search *self, const search_arguments *arguments) {
    const device *on = &self->shared.device->base;
    double tile = (double)TILE_POINTS * arguments->query_count * pair_seconds(on, gpu_costs.brute.direct, arguments->d);
    double tiles = fmax(floor(launch_seconds(on) / tile), arguments->slices);
    return (i64)fmin((double)run_points(self), tiles * TILE_POINTS);
}

static void scan_runs(const gpu_search *self, const gpu_structure *built, gpu_flight *flight,
                      search_arguments arguments, void *queries, void *list, void *heap_distances, void *heap_indices) {
    gpu_queue *work = &flight->work;
    i64 length = launch_points(self, &arguments);
    void *points = queue_allocate(work, tile_bytes(length, arguments.d, TILE_POINTS, arguments.wide));
    void *shadow_points =
        shades_points(&arguments) ? queue_allocate(work, tile_bytes(length, arguments.d, TILE_POINTS, false)) : points;
    void *shadow_queries = queue_allocate(work, tile_bytes(arguments.query_count, arguments.d, TILE_QUERIES, false));
    shade_tiles(work, &arguments, arguments.query_count, TILE_QUERIES, queries, queries, shadow_queries);
    i64 groups = divide_up(arguments.query_count, TILE_QUERIES) * arguments.slices;
    static const char *const programs[][2] = {
        {"direct", "direct_ball"}, {"direct_periodic", "direct_periodic_ball"}, {"direct_inner", "direct_inner_ball"}};
    kernel_call scan = {programs[arguments.form == FORM_SIGNED ? 2 : self->periods != NULL][collects_balls(self)],
                        collects_balls(self) ? "scan_balls" : "scan_tiles", groups * DIRECT_GROUP, DIRECT_GROUP, 0};
    for (i64 first = 0; first < MAX(built->count, 1) && work->status == NMST_OK; first += length) {
        gpu_source run = built->rows;
        run.pack.first += first;
        run.pack.count = arguments.point_count = (u32)MIN(length, built->count - first);
        arguments.first_point = (u32)first;
        pack_tiles(work, run, NULL, TILE_POINTS, arguments.wide, points);
        if (shades_points(&arguments)) {
            shade_tiles(work, &arguments, run.pack.count, TILE_POINTS, points, queries, shadow_points);
        }
        if (first > 0) {
            queue_pause(work);
        }
        if (collects_balls(self)) {
            LAUNCH(work, scan, arguments, points, queries, shadow_points, shadow_queries, self->periods, list,
                   self->mask, BALL_BUFFERS(flight->balls));
        } else {
            LAUNCH(work, scan, arguments, points, queries, shadow_points, shadow_queries, self->periods, list,
                   self->mask, heap_distances, heap_indices);
        }
    }
}

void gpu_direct_launch(const gpu_search *self, const gpu_structure *built, gpu_flight *flight, void *list, u32 count) {
    gpu_queue *work = &flight->work;
    search_arguments arguments = flight->arguments;
    gpu_source source = flight->queries;
    source.pack.count = arguments.query_count = count;
    arguments.is_listed = list != NULL;
    arguments.slices = slice_count(self, &arguments);
    void *queries = queue_allocate(work, tile_bytes(count, arguments.d, TILE_QUERIES, true));
    pack_tiles(work, source, list, TILE_QUERIES, true, queries);
    if (collects_balls(self)) {
        scan_runs(self, built, flight, arguments, queries, list, NULL, NULL);
        return;
    }
    i64 slots = (i64)arguments.slices * count * arguments.k;
    void *heap_distances = queue_allocate(work, slots * (i64)sizeof(u64));
    void *heap_indices = queue_allocate(work, slots * (i64)sizeof(u32));
    scan_runs(self, built, flight, arguments, queries, list, heap_distances, heap_indices);
    i64 heaps = arguments.slices;
    arguments.merge_step = 1;
    do {
        heaps = divide_up(heaps, MERGE_FAN);
        kernel_call merge = {"direct", "merge_heaps", heaps * count, DIRECT_GROUP, 0};
        LAUNCH(work, merge, arguments, list, heap_distances, heap_indices, flight->distances.buffer,
               flight->indices.buffer);
        arguments.merge_step *= MERGE_FAN;
    } while (heaps > 1);
}
