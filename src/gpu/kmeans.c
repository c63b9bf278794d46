/* The GPU's table for k-means. The centres, labels and sums stay on the device. */
#include "gpu/kmeans.h"

#include "base/memory.h"

enum {
    SMALL_ALLOCATIONS = 16 << 10,
    INERTIA_BYTES = FULL_LIMBS * GROUP_SIZE * 8
};

static nmst_array centre_array(const cluster_job *job, const void *data) {
    return nmst_host_array(data, job->centre_type, job->k, job->points.columns);
}

static i64 sum_bytes(const cluster_job *job) {
    return cluster_sum_count(job->k, job->points.columns, job->format) * (i64)sizeof(i64);
}

/* Opens the lane, and chooses the way. */
static void start(gpu_clustering *self, device *target, call *owner, const cluster_job *job) {
    *self = (gpu_clustering){.base = {owner, *job}};
    lane_open(&self->work, target, owner);
    bool is_forced = false;
    self->loop = gpu_product_loop(&self->work, &is_forced);
    if (self->loop != FILTER_OFF && job->points.columns <= MOST_FILTER_DIMENSIONS) {
        self->way = job->points.columns <= LINKED_COLUMNS && !is_forced ? &gpu_label_by_links : &gpu_label_by_product;
    }
}

/* Blocks are rounded up by as much as a sixteenth. */
static nmst_status cost_of(device *target, call *owner, const cluster_job *job, batch_cost *cost) {
    gpu_clustering self;
    start(&self, target, owner, job);
    nmst_array centres = centre_array(job, NULL);
    *cost = (batch_cost){array_bytes(&centres) + sum_bytes(job) + job->k * (i64)sizeof(double) +
                             MAX(gpu_label_directly_bytes(&self), 2 * (i64)INERTIA_BYTES),
                         transfer_row_bytes(&job->points) + transfer_row_bytes(&job->weights) + 3 * (i64)sizeof(u32) +
                             (i64)sizeof(row_pair) + (i64)sizeof(i64),
                         MOST_POINTS};
    if (self.way) {
        self.way->add_cost(&self, cost);
    }
    cost->fixed_bytes += cost->fixed_bytes / 16 + SMALL_ALLOCATIONS;
    cost->row_bytes += cost->row_bytes / 16 + 1;
    return lane_close(&self.work);
}

static nmst_status close_state(clustering *state, nmst_status status) {
    gpu_clustering *self = (gpu_clustering *)state;
    lane_fail(&self->work, status);
    status = lane_close(&self->work);
    memory_free(self);
    return status;
}

static nmst_status open_state(device *target, call *owner, const cluster_job *job, clustering **opened) {
    gpu_clustering *self = memory_allocate(sizeof *self);
    if (!self) {
        return NMST_ERROR_MEMORY;
    }
    start(self, target, owner, job);
    lane *work = &self->work;
    point_set points = points_of(&job->points);
    nmst_array centres = centre_array(job, NULL);
    self->points = transfer_points(work, &points, 0, points.count);
    gpu_view weights = job->weights.data ? transfer_input(work, &job->weights) : (gpu_view){0};
    self->arguments = gpu_cluster_arguments((gpu_view){NULL, self->points.pack.source}, weights, &job->points);
    self->arguments.centres = array_layout(&centres);
    self->arguments.format = job->format;
    self->arguments.k = (u32)job->k;
    self->weights = weights.buffer;
    self->centres = lane_allocate(work, array_bytes(&centres));
    self->sums = lane_allocate(work, sum_bytes(job));
    self->shifts = lane_allocate(work, job->k * (i64)sizeof(double));
    self->labels = lane_allocate(work, points.count * (i64)sizeof(u32));
    self->fresh = lane_allocate(work, points.count * (i64)sizeof(u32));
    self->failures = lane_allocate(work, points.count * (i64)sizeof(u32));
    self->moves = lane_allocate(work, points.count * (i64)sizeof(row_pair));
    self->counts = lane_allocate(work, COUNT_KINDS * sizeof(u32));
    lane_fill(work, self->sums, 0, sum_bytes(job) / 4);
    lane_fill(work, self->labels, NO_INDEX, points.count);
    lane_fill(work, self->fresh, NO_INDEX, points.count);
    if (self->way) {
        self->way->open(self);
    }
    lane_wait(work);
    *opened = &self->base;
    return work->status == NMST_OK ? NMST_OK : close_state(*opened, work->status);
}

static nmst_status set_centres(clustering *state, const void *centres) {
    gpu_clustering *self = (gpu_clustering *)state;
    nmst_array array = centre_array(&state->job, centres);
    lane_write(&self->work, self->centres, centres, array_bytes(&array));
    return self->work.status;
}

static nmst_status get_centres(clustering *state, void *centres) {
    gpu_clustering *self = (gpu_clustering *)state;
    nmst_array array = centre_array(&state->job, centres);
    lane_read(&self->work, self->centres, centres, array_bytes(&array));
    return self->work.status;
}

/* Brings the labels and sums up to the fresh labels, and reads the counts. */
static void move_rows(gpu_clustering *self, u32 counts[COUNT_KINDS]) {
    lane *work = &self->work;
    cluster_arguments arguments = self->arguments;
    LAUNCH(work, per_item("kmeans_sums", "list_moves", arguments.count), arguments, self->fresh, self->labels,
           self->counts, self->moves);
    LAUNCH(work, gpu_cluster_strided(work, "apply_moves", (i64)arguments.count * arguments.row_threads), arguments,
           self->points.values, self->weights, self->labels, self->counts, self->moves, self->sums);
    lane_read(work, self->counts, counts, COUNT_KINDS * sizeof(u32));
}

/* A failure keeps its label through the first moves, so that the usual iteration waits for the device only once. */
static nmst_status assign(clustering *state, i64 *moved) {
    gpu_clustering *self = (gpu_clustering *)state;
    u32 counts[COUNT_KINDS] = {[COUNT_FAILED] = self->arguments.count};
    if (self->way) {
        lane_fill(&self->work, self->counts, 0, COUNT_KINDS);
        self->way->label(self);
        move_rows(self, counts);
    }
    *moved = counts[COUNT_MOVED];
    if (counts[COUNT_FAILED] > 0) {
        gpu_label_directly(self, counts[COUNT_FAILED]);
        lane_fill(&self->work, self->counts, 0, COUNT_KINDS);
        move_rows(self, counts);
        *moved += counts[COUNT_MOVED];
    }
    return self->work.status;
}

static nmst_status update(clustering *state, double *shifts) {
    gpu_clustering *self = (gpu_clustering *)state;
    LAUNCH(&self->work, per_group("kmeans_sums", "move_centres", state->job.k), self->arguments, self->sums,
           self->centres, self->shifts);
    lane_read(&self->work, self->shifts, shifts, state->job.k * (i64)sizeof(double));
    return self->work.status;
}

static nmst_status read_sums(clustering *state, i64 *sums) {
    gpu_clustering *self = (gpu_clustering *)state;
    lane_read(&self->work, self->sums, sums, sum_bytes(&state->job));
    return self->work.status;
}

static void measure_rows(gpu_clustering *self, i64 first, i64 count) {
    cluster_arguments arguments = self->arguments;
    arguments.first = (u32)first;
    arguments.count = (u32)count;
    LAUNCH(&self->work, gpu_cluster_strided(&self->work, "measure_pairs", count * REFERENCE_SUMS), arguments,
           self->points.values, self->centres, self->labels, NULL, NULL, self->moves);
}

static nmst_status read_distances(clustering *state, i64 first, i64 count, double *distances) {
    gpu_clustering *self = (gpu_clustering *)state;
    measure_rows(self, first, count);
    lane_read(&self->work, self->moves, distances, count * (i64)sizeof(double));
    return self->work.status;
}

static nmst_status read_inertia(clustering *state, i64 *limbs) {
    gpu_clustering *self = (gpu_clustering *)state;
    lane *work = &self->work;
    i64 *copies = memory_allocate(INERTIA_BYTES);
    if (!copies) {
        return NMST_ERROR_MEMORY;
    }
    int block_count = work->block_count;
    void *buffer = lane_allocate(work, INERTIA_BYTES);
    lane_fill(work, buffer, 0, INERTIA_BYTES / 4);
    measure_rows(self, 0, self->arguments.count);
    LAUNCH(work, per_item("kmeans_sums", "add_inertia", self->arguments.count), self->arguments, self->weights,
           self->moves, buffer);
    lane_read(work, buffer, copies, INERTIA_BYTES);
    lane_rewind(work, block_count);
    for (int limb = 0; limb < FULL_LIMBS; limb++) {
        limbs[limb] = 0;
        for (int copy = 0; copy < GROUP_SIZE; copy++) {
            limbs[limb] += copies[limb * GROUP_SIZE + copy];
        }
    }
    memory_free(copies);
    return work->status;
}

static nmst_status write_labels(clustering *state, const nmst_array *labels) {
    gpu_clustering *self = (gpu_clustering *)state;
    lane *work = &self->work;
    int block_count = work->block_count;
    gpu_view view = transfer_output(work, labels);
    cluster_arguments arguments = self->arguments;
    arguments.labels = view.layout;
    LAUNCH(work, per_item("kmeans_sums", "write_labels", arguments.count), arguments, self->labels, view.buffer);
    transfer_deliver(work, view, labels);
    lane_rewind(work, block_count);
    return work->status;
}

const cluster_engine gpu_clusters = {.range = gpu_cluster_range,
                                     .gather = gpu_cluster_gather,
                                     .seed = gpu_cluster_seed,
                                     .cost = cost_of,
                                     .open = open_state,
                                     .close = close_state,
                                     .set_centres = set_centres,
                                     .get_centres = get_centres,
                                     .assign = assign,
                                     .update = update,
                                     .sums = read_sums,
                                     .distances = read_distances,
                                     .inertia = read_inertia,
                                     .labels = write_labels};
