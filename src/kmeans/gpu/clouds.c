/* The host's side of clouds.cl. */
#include "kmeans/gpu/state.h"

static i64 staged_bytes(const cluster_job *job) {
    return job->clouds * cloud_staged_floats((u32)job->k, (int)job->points.columns) * (i64)sizeof(float);
}

static void add_cost(const gpu_clustering *self, batch_cost *cost) {
    cost->fixed_bytes += staged_bytes(&self->base.job) + self->base.job.clouds + 4;
}

static void open_clouds(gpu_clustering *self) {
    i64 words = divide_up(self->base.job.clouds, 4);
    self->clouds.staged = queue_allocate(&self->work, staged_bytes(&self->base.job));
    self->clouds.is_resting = queue_allocate(&self->work, 4 * words);
    queue_fill(&self->work, self->clouds.is_resting, 0, words);
    self->arguments.is_aligned =
        gpu_round_arguments(&self->points, (filter_bound){0}, LEFT_ROWS).is_aligned && self->arguments.d % 4 == 0;
}

static void prepare(gpu_clustering *self, void *centres) {
    LAUNCH(&self->work, per_group("kmeans_clouds", "stage_centres", self->base.job.clouds), self->arguments, centres,
           self->clouds.staged);
}

static void label(gpu_clustering *self) {
    gpu_queue *work = &self->work;
    cluster_arguments arguments = self->arguments;
    static const char *const kernels[] = {"score_rows_4", "score_rows_8", "score_rows_16", "score_rows_32"};
    const char *kernel = kernels[bit_length((u32)cloud_width(arguments.d)) - 3];
    i64 groups = self->base.job.clouds * cloud_groups(arguments.cloud_rows, arguments.d);
    LAUNCH(work, per_group("kmeans_clouds", kernel, groups), arguments, self->points.values, self->clouds.staged,
           self->clouds.is_resting, self->counts, self->failures, self->fresh);
    LAUNCH(work, gpu_cluster_strided(work, "kmeans_clouds", "settle_rows", (i64)arguments.count * WARP_SIZE), arguments,
           self->points.values, self->centres, self->counts, self->failures, self->fresh);
}

const labelling gpu_label_by_clouds = {add_cost, open_clouds, prepare, label};
