/* The host's side of clouds.cl and split.cu. */
#include "kmeans/gpu/state.h"

#define SPLIT_SPEED 6 /* three products in bfloat16 pay where tensor cores are this many times as fast as float32 */

static bool are_split(const gpu_clustering *self) {
    const device *on = &self->work.device->base;
    const cluster_job *job = &self->base.job;
    bool pays = on->rates.tensor >= SPLIT_SPEED * on->rates.float32 && job->points.columns > 4 && job->k >= SPLIT_STRIP;
    return self->loop >= FILTER_MMA && on->capability >= 80 && (pays || self->is_forced);
}

static i64 staged_bytes(const gpu_clustering *self) {
    const cluster_job *job = &self->base.job;
    bool is_split = are_split(self);
    int width = cloud_width((int)job->points.columns, is_split);
    return job->clouds * cloud_staged_floats((u32)job->k, width, is_split) * (i64)sizeof(float);
}

static void add_cost(const gpu_clustering *self, batch_cost *cost) {
    cost->fixed_bytes += staged_bytes(self) + self->base.job.clouds + 4;
}

static void open_clouds(gpu_clustering *self) {
    i64 words = divide_up(self->base.job.clouds, 4);
    self->clouds.staged = queue_allocate(&self->work, staged_bytes(self));
    self->clouds.is_resting = queue_allocate(&self->work, 4 * words);
    queue_fill(&self->work, self->clouds.is_resting, 0, words);
    self->arguments.is_split = are_split(self);
    self->arguments.is_aligned = gpu_is_in_fours(&self->points);
}

static void prepare(gpu_clustering *self, void *centres) {
    LAUNCH(&self->work, per_group("kmeans_clouds", "stage_centres", self->base.job.clouds), self->arguments, centres,
           self->clouds.staged);
}

static void find_fresh(gpu_clustering *self, void *centres) {
    gpu_queue *work = &self->work;
    cluster_arguments arguments = self->arguments;
    static const char *const kernels[] = {"score_rows_4", "score_rows_8", "score_rows_16", "score_rows_32"};
    int width = cloud_width(arguments.d, arguments.is_split);
    const char *kernel = kernels[bit_length((u32)width) - 3];
    i64 groups = self->base.job.clouds * cloud_groups(arguments.cloud_rows, width, arguments.is_split);
    LAUNCH(work, per_group(arguments.is_split ? "kmeans_split" : "kmeans_clouds", kernel, groups), arguments,
           self->points.values, self->clouds.staged, self->clouds.is_resting, self->counts, self->entries, self->fresh);
    LAUNCH(work, gpu_cluster_strided(work, "kmeans_clouds", "settle_rows", (i64)arguments.count * SETTLE_THREADS),
           arguments, self->points.values, centres, self->counts, self->entries, self->fresh);
}

static void label(gpu_clustering *self) {
    if (!self->is_ahead) {
        find_fresh(self, self->centres);
    }
}

static bool look_ahead(gpu_clustering *self) {
    queue_fill(&self->work, self->counts, 0, COUNT_KINDS);
    find_fresh(self, self->next_centres);
    return true;
}

/* Work that was done ahead has labelled the clouds that now rest, and not those that now wake. */
nmst_status gpu_rest_clouds(clustering *state, const u8 *is_resting) {
    gpu_clustering *self = (gpu_clustering *)state;
    for (i64 cloud = 0; cloud < state->job.clouds; cloud++) {
        self->is_ahead &= is_resting[cloud] || !self->flags[cloud];
        self->flags[cloud] = is_resting[cloud];
    }
    queue_write(&self->work, self->clouds.is_resting, is_resting, state->job.clouds);
    LAUNCH(&self->work, per_item("kmeans_clouds", "keep_labels", self->arguments.count), self->arguments,
           self->clouds.is_resting, self->labels, self->fresh);
    return self->work.status;
}

const labelling gpu_label_by_clouds = {add_cost, open_clouds, prepare, label, look_ahead};
