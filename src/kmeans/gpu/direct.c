/* Labels rows by a direct search of the centres for one neighbour. */
#include "kmeans/gpu/state.h"
#include "search/gpu/brute/brute.h"

#include <float.h>

enum {
    MEMORY_DIVISOR = 8, /* of the limit goes to the rows of a batch */
    MOST_BATCH_BYTES = 256 << 20
};

/* The queue is there only to name the device. */
static void describe_search(const gpu_clustering *self, gpu_search *nearest) {
    const cluster_job *job = &self->base.job;
    *nearest = (gpu_search){.base = {.owner = self->base.owner},
                            .shared = {.device = self->work.device},
                            .arguments = {.indices = {sizeof(u32), 0, TYPE_INT32, true},
                                          .columns = 1,
                                          .limit = DBL_MAX,
                                          .point_count = (u32)job->k,
                                          .first_own = NO_INDEX,
                                          .k = 1,
                                          .d = (i32)job->points.columns,
                                          .wide = job->has_unit_centres || element_is_wide(job->centre_type)}};
    gpu_direct_prepare(nearest);
    nearest->base.cost.row_bytes += sizeof(u32);
    double affordable = (double)MIN(self->base.owner->memory / MEMORY_DIVISOR, MOST_BATCH_BYTES);
    const device *on = &self->work.device->base;
    double prompt =
        launch_seconds(on) / ((double)job->k * pair_seconds(on, gpu_costs.brute.direct, (double)job->points.columns));
    nearest->base.cost.best_rows = 1 + (i64)fmin(affordable / (double)nearest->base.cost.row_bytes, prompt);
}

i64 gpu_label_directly_bytes(const gpu_clustering *self) {
    gpu_search nearest;
    describe_search(self, &nearest);
    batch_cost cost = nearest.base.cost;
    return cost.fixed_bytes + MIN(cost.best_rows, self->base.job.points.rows) * cost.row_bytes;
}

void gpu_label_directly(gpu_clustering *self, i64 count) {
    gpu_search nearest;
    describe_search(self, &nearest);
    gpu_structure centres = {.count = self->arguments.k, .rows = gpu_cluster_centres(self, self->centres)};
    gpu_flight flight = {.work = self->work,
                         .indices = {self->fresh, nearest.arguments.indices},
                         .arguments = nearest.arguments,
                         .queries = self->points};
    gpu_queue *work = &flight.work;
    cluster_arguments stretch = {.is_listed = self->way != NULL};
    for (i64 first = 0; first < count && work->status == NMST_OK; first += stretch.count) {
        stretch.first = (u32)first;
        stretch.count = (u32)MIN(nearest.base.cost.best_rows, count - first);
        void *list = queue_allocate(work, stretch.count * (i64)sizeof(u32));
        LAUNCH(work, per_item("kmeans_rows", "cut_list", stretch.count), stretch, self->failures, list);
        gpu_direct_launch(&nearest, &centres, &flight, list, stretch.count);
        queue_pause(work);
        queue_rewind(work, self->work.block_count);
    }
    self->work = *work;
}
