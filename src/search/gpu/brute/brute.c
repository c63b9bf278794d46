#include "search/gpu/brute/brute.h"

/* The points stay in their own type. Those already on the device are not copied. */
static void build(gpu_queue *work, const point_set *points, gpu_structure *built) {
    built->count = (u32)points->count;
    if (points->count > 0) {
        built->rows = transfer_points(work, points, 0, points->count);
        queue_keep(work, built->rows.values, &built->points);
        queue_keep(work, built->rows.latitudes, &built->latitudes);
        gpu_filter_build(work, points, built);
    }
}

static void prepare(gpu_search *self, const gpu_structure *built) {
    gpu_direct_prepare(self);
    gpu_filter_prepare(self, built);
}

static void launch(const gpu_search *self, const gpu_structure *built, gpu_flight *flight) {
    const search_batch *batch = &flight->batch;
    flight->queries = transfer_points(&flight->work, batch->queries, batch->first, batch->count);
    if (self->filter.capacity) {
        gpu_filter_launch(self, built, flight);
    } else {
        gpu_direct_launch(self, built, flight, NULL, (u32)batch->count);
    }
}

static void finish(const gpu_search *self, const gpu_structure *built, gpu_flight *flight) {
    u32 failed = self->filter.capacity ? gpu_filter_finish(self, built, flight) : 0;
    if (failed > 0) {
        gpu_direct_launch(self, built, flight, flight->failures, failed);
    }
}

const gpu_method gpu_brute_method = {build, prepare, launch, finish};
