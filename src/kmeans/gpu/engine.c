/* The GPU's table for k-means. The centres, labels and sums stay on the device. */
#include "kmeans/gpu/state.h"

#include <string.h>

#include "base/memory.h"
#include "gpu/sort/order.h"

enum {
    SMALL_ALLOCATIONS = 16 << 10,
    FEWEST_BUCKETS = 1024,
    FEWEST_LONE_PAIRS = 1 << 20,
    ROW_BYTES = 5 * sizeof(u32) + 2 * sizeof(row_pair) + sizeof(i64) /* the last is a label on its way out */
};

static i64 centre_count(const cluster_job *job) {
    return job->clouds * job->k;
}

/* Of each cloud's sum, to lessen contention on the atomics. */
static i64 inertia_copies(const cluster_job *job) {
    return divide_up(GROUP_SIZE, job->clouds);
}

static i64 inertia_bytes(const cluster_job *job) {
    return job->clouds * FULL_LIMBS * inertia_copies(job) * (i64)sizeof(i64);
}

static nmst_array stored_array(const cluster_job *job) {
    return nmst_host_array(NULL, job->centre_type, centre_count(job), job->points.columns);
}

/* The centres as rows are measured against them. */
static nmst_array centre_array(const cluster_job *job) {
    return nmst_host_array(NULL, job->has_unit_centres ? NMST_FLOAT64 : job->centre_type, centre_count(job),
                           job->points.columns);
}

static i64 stored_bytes(const cluster_job *job) {
    nmst_array stored = stored_array(job);
    return array_bytes(&stored);
}

static i64 sum_bytes(const cluster_job *job) {
    return cluster_sum_count(centre_count(job), job->points.columns, job->format) * (i64)sizeof(i64);
}

static i64 report_bytes(const cluster_job *job) {
    return (i64)sizeof(iteration_report) + centre_count(job) * (i64)sizeof(double);
}

static i64 bucket_copies(const cluster_job *job) {
    return divide_up(FEWEST_BUCKETS, centre_count(job));
}

static i64 bucket_bytes(const cluster_job *job) {
    return 2 * centre_count(job) * bucket_copies(job) * (i64)sizeof(u32);
}

/* Links weaken with each column, and at the last lose to tensor cores. */
static bool links_pay(filter_kind loop, i64 d) {
    return d <= (loop >= FILTER_MMA ? LINKED_COLUMNS - 1 : LINKED_COLUMNS);
}

static double seconds_of(const device *on, int threads, const cluster_workload *work) {
    (void)threads;
    filter_kind loop = gpu_likely_loop(on);
    double products = links_pay(loop, (i64)work->d) ? 0 : work->k * gpu_product_seconds(on, loop, work->d);
    double rows = work->n * (row_seconds(on, gpu_costs.kmeans.row, work->d) + products);
    return work->iterations * (cost_seconds(on, gpu_costs.kmeans.iteration) + rows) +
           work->seeding_rounds * cost_seconds(on, gpu_costs.kmeans.seeding_round);
}

/* Where a cloud's own iteration would spend longer on launches and waits than a float32 product takes. */
static bool takes_clouds(const device *on, i64 n, i64 k, i64 d) {
    double seconds = (double)n * (double)k * pair_seconds(on, gpu_costs.product.plain, cloud_width((int)d, false));
    return d <= MOST_SHORT_COLUMNS &&
           (seconds < cost_seconds(on, gpu_costs.kmeans.iteration) || n * k < FEWEST_LONE_PAIRS);
}

/* Opens the queue, and chooses the way. */
static void start(gpu_clustering *self, device *target, call *owner, const cluster_job *job) {
    *self = (gpu_clustering){.base = {.owner = owner, .job = *job}, .moved_centres = -1};
    queue_open(&self->work, target, owner);
    self->loop = gpu_product_loop(&self->work, &self->is_forced);
    if (job->clouds > 1) {
        self->way = &gpu_label_by_clouds;
    } else if (self->loop != FILTER_OFF && job->points.columns <= MOST_FILTER_DIMENSIONS) {
        self->way = links_pay(self->loop, job->points.columns) && !self->is_forced ? &gpu_label_by_links
                                                                                   : &gpu_label_by_product;
    }
}

/* Blocks are rounded up by as much as a sixteenth. */
static nmst_status cost_of(device *target, call *owner, const cluster_job *job, batch_cost *cost) {
    gpu_clustering self;
    start(&self, target, owner, job);
    nmst_array centres = centre_array(job);
    *cost =
        (batch_cost){.fixed_bytes = 2 * array_bytes(&centres) + sum_bytes(job) + 3 * report_bytes(job) +
                                    bucket_bytes(job) + MAX(gpu_label_directly_bytes(&self), 2 * inertia_bytes(job)),
                     .row_bytes = transfer_row_bytes(&job->points) + transfer_row_bytes(&job->weights) + ROW_BYTES,
                     .best_rows = MOST_POINTS};
    cost->fixed_bytes += job->has_unit_centres ? 2 * stored_bytes(job) : 0;
    if (self.way) {
        self.way->add_cost(&self, cost);
    }
    cost->fixed_bytes += cost->fixed_bytes / 16 + SMALL_ALLOCATIONS;
    cost->row_bytes += cost->row_bytes / 16 + 1;
    return queue_close(&self.work);
}

static nmst_status close_state(clustering *state, nmst_status status) {
    gpu_clustering *self = (gpu_clustering *)state;
    queue_fail(&self->work, status);
    status = queue_close(&self->work);
    memory_free(self);
    return status;
}

static nmst_status open_state(device *target, call *owner, const cluster_job *job, clustering **opened) {
    gpu_clustering *self = memory_allocate((i64)sizeof *self + report_bytes(job) + centre_count(job));
    if (!self) {
        return NMST_ERROR_MEMORY;
    }
    start(self, target, owner, job);
    gpu_queue *work = &self->work;
    point_set points = points_of(&job->points);
    nmst_array centres = centre_array(job);
    nmst_array stored = stored_array(job);
    self->points = transfer_points(work, &points, 0, points.count);
    gpu_view weights = job->weights.data ? transfer_input(work, &job->weights) : (gpu_view){0};
    self->arguments = gpu_cluster_arguments((gpu_view){NULL, self->points.pack.source}, weights, &job->points);
    self->arguments.centres = array_layout(&centres);
    self->arguments.stored = array_layout(&stored);
    self->arguments.format = job->format;
    self->arguments.k = (u32)centre_count(job);
    self->arguments.cloud_rows = (u32)(points.count / job->clouds);
    self->arguments.cloud_centres = (u32)job->k;
    self->arguments.copies = (u32)bucket_copies(job);
    self->arguments.centre_threads = (u32)MIN(MAX(1 << bit_length((u32)points.d - 1), REFERENCE_SUMS), GROUP_SIZE);
    self->report = (iteration_report *)(self + 1);
    self->flags = memset((u8 *)self->report + report_bytes(job), 0, (size_t)centre_count(job));
    self->weights = weights.buffer;
    self->centres = queue_allocate(work, array_bytes(&centres));
    self->sums = queue_allocate(work, sum_bytes(job));
    self->next_centres = queue_allocate(work, array_bytes(&centres));
    self->stored = job->has_unit_centres ? queue_allocate(work, stored_bytes(job)) : self->centres;
    self->next_stored = job->has_unit_centres ? queue_allocate(work, stored_bytes(job)) : self->next_centres;
    self->labels = queue_allocate(work, points.count * (i64)sizeof(u32));
    self->fresh = queue_allocate(work, points.count * (i64)sizeof(u32));
    self->failures = queue_allocate(work, points.count * (i64)sizeof(u32));
    self->buckets = queue_allocate(work, bucket_bytes(job));
    self->ranks = queue_allocate(work, 2 * points.count * (i64)sizeof(u32));
    self->entries = queue_allocate(work, 2 * points.count * (i64)sizeof(row_pair));
    self->counts = queue_allocate(work, report_bytes(job));
    queue_fill(work, self->buckets, 0, bucket_bytes(job) / 4);
    queue_fill(work, self->sums, 0, sum_bytes(job) / 4);
    queue_fill(work, self->labels, NO_INDEX, points.count);
    queue_fill(work, self->fresh, NO_INDEX, points.count);
    if (self->way) {
        self->way->open(self);
    }
    queue_wait(work);
    *opened = &self->base;
    return work->status == NMST_OK ? NMST_OK : close_state(*opened, work->status);
}

static nmst_status set_centres(clustering *state, const void *centres) {
    gpu_clustering *self = (gpu_clustering *)state;
    self->is_prepared = self->has_next = false;
    self->moved_centres = -1;
    queue_write(&self->work, self->stored, centres, stored_bytes(&state->job));
    if (state->job.has_unit_centres) {
        LAUNCH(&self->work, per_item("kmeans_units", "load_units", centre_count(&state->job) * REFERENCE_SUMS),
               self->arguments, self->stored, self->centres);
    }
    return self->work.status;
}

static nmst_status get_centres(clustering *state, void *centres) {
    gpu_clustering *self = (gpu_clustering *)state;
    queue_read(&self->work, self->stored, centres, stored_bytes(&state->job));
    return self->work.status;
}

/* A weight of 1 is within the format, so its lowest place is from 1 down to 2⁻⁹⁵, and far from any subnormal. */
static bool has_narrow_sums(const cluster_arguments *arguments) {
    return arguments->points.type == TYPE_FLOAT32 && !arguments->weights.present &&
           arguments->format.limbs <= MOST_NARROW_LIMBS;
}

/* Brings the labels and sums up to the fresh labels. */
static void move_rows(gpu_clustering *self) {
    gpu_queue *work = &self->work;
    cluster_arguments arguments = self->arguments;
    LAUNCH(work, per_item("kmeans_sums", "count_moves", arguments.count), arguments, self->fresh, self->labels,
           self->buckets, self->ranks);
    gpu_scan_rows(work, self->buckets, 2, arguments.k * arguments.copies, self->counts);
    LAUNCH(work, per_item("kmeans_sums", "sort_moves", arguments.count), arguments, self->fresh, self->labels,
           self->buckets, self->ranks, self->counts, self->entries);
    i64 runs = divide_up(arguments.count, RUN_ENTRIES);
    if (has_narrow_sums(&arguments)) {
        const char *kernel = arguments.format.limbs <= 2 ? "apply_narrow_moves_2" : "apply_narrow_moves_3";
        LAUNCH(work, gpu_cluster_strided(work, "kmeans_narrow_sums", kernel, runs * narrow_run_threads(arguments.d)),
               arguments, self->points.values, self->counts, self->entries, self->sums);
    } else {
        LAUNCH(work, gpu_cluster_strided(work, "kmeans_sums", "apply_moves", runs * run_threads(arguments.d)),
               arguments, self->points.values, self->weights, self->counts, self->entries, self->sums);
    }
}

/* Does an update's work, but keeps the centres as they are. While the report is on its way, and the host reads it, the
 * device goes on with what the next assignment needs. */
static void find_next(gpu_clustering *self, bool may_look_ahead) {
    gpu_queue *work = &self->work;
    cluster_arguments arguments = self->arguments;
    LAUNCH(work, per_item("kmeans_sums", "move_centres", (i64)arguments.k * arguments.centre_threads), arguments,
           self->sums, self->centres, self->next_centres, self->buckets, self->counts);
    if (self->base.job.has_unit_centres) {
        LAUNCH(work, per_item("kmeans_units", "store_units", (i64)arguments.k * REFERENCE_SUMS), arguments,
               self->stored, self->next_stored, self->next_centres, self->counts);
    }
    gpu_report report = transfer_report_begin(work, self->counts, self->report, report_bytes(&self->base.job));
    if (self->way) {
        self->way->prepare(self, self->next_centres);
    }
    self->is_ahead = may_look_ahead && self->way && self->way->look_ahead && self->way->look_ahead(self);
    transfer_report_end(work, report);
    self->is_prepared = false;
    self->has_next = true;
    self->moved_centres = -1;
}

/* The usual iteration waits for the device only once. So its update is worked out here, and failures keep their labels
 * until the report shows that there are some. */
static nmst_status assign(clustering *state, i64 *moved) {
    gpu_clustering *self = (gpu_clustering *)state;
    attempt_notes *notes = &state->owner->explanation.notes;
    i64 failed = self->arguments.count;
    *moved = 0;
    queue_fill(&self->work, self->counts, 0, COUNT_KINDS);
    if (self->way) {
        if (!self->is_prepared) {
            self->way->prepare(self, self->centres);
            self->is_ahead = false;
        }
        self->way->label(self);
        move_rows(self);
        find_next(self, state->will_go_on && !self->had_failures);
        *moved = self->report->counts[COUNT_MOVED];
        failed = self->report->counts[COUNT_FAILED];
        notes->unfiltered += failed;
        self->had_failures = failed > 0;
    }
    bool has_product = self->way && self->way != &gpu_label_by_links;
    notes->method = has_product ? "product" : self->way ? "links" : "direct";
    notes->arithmetic = self->way == &gpu_label_by_product ? gpu_loop_arithmetic(self->loop)
                        : has_product                      ? "float32"
                                                           : "float64";
    if (failed > 0) {
        gpu_label_directly(self, failed);
        move_rows(self);
        find_next(self, false);
        *moved += self->report->counts[COUNT_MOVED];
    }
    return self->work.status;
}

static void swap(void **a, void **b) {
    void *first = *a;
    *a = *b;
    *b = first;
}

static nmst_status update(clustering *state, double *shifts) {
    gpu_clustering *self = (gpu_clustering *)state;
    bool is_assigned = self->has_next;
    if (!is_assigned) {
        find_next(self, false);
    }
    swap(&self->centres, &self->next_centres);
    swap(&self->stored, &self->next_stored);
    self->is_prepared = true;
    self->has_next = false;
    memcpy(shifts, report_shifts(self->report), self->arguments.k * sizeof *shifts);
    i64 moved = 0;
    for (i64 centre = 0; centre < self->arguments.k; centre++) {
        moved += shifts[centre] > 0;
    }
    self->moved_centres = is_assigned ? moved : -1;
    return self->work.status;
}

static nmst_status read_sums(clustering *state, i64 *sums) {
    gpu_clustering *self = (gpu_clustering *)state;
    queue_read(&self->work, self->sums, sums, sum_bytes(&state->job));
    return self->work.status;
}

static void measure_rows(gpu_clustering *self, i64 first, i64 count) {
    cluster_arguments arguments = self->arguments;
    arguments.first = (u32)first;
    arguments.count = (u32)count;
    LAUNCH(&self->work, gpu_cluster_strided(&self->work, "kmeans_rows", "measure_pairs", count * REFERENCE_SUMS),
           arguments, self->points.values, self->centres, self->labels, NULL, NULL, self->ranks);
}

static nmst_status read_distances(clustering *state, i64 first, i64 count, double *distances, i32 *labels) {
    gpu_clustering *self = (gpu_clustering *)state;
    measure_rows(self, first, count);
    queue_read(&self->work, self->ranks, distances, count * (i64)sizeof(double));
    if (labels) {
        cluster_arguments stretch = {.first = (u32)first, .count = (u32)count, .is_listed = true};
        LAUNCH(&self->work, per_item("kmeans_rows", "cut_list", count), stretch, self->labels, self->failures);
        queue_read(&self->work, self->failures, labels, count * (i64)sizeof *labels);
    }
    return self->work.status;
}

static nmst_status read_inertia(clustering *state, i64 *limbs) {
    gpu_clustering *self = (gpu_clustering *)state;
    gpu_queue *work = &self->work;
    i64 bytes = inertia_bytes(&state->job);
    i64 *copies = memory_allocate(bytes);
    if (!copies) {
        return NMST_ERROR_MEMORY;
    }
    cluster_arguments arguments = self->arguments;
    arguments.copies = (u32)inertia_copies(&state->job);
    int block_count = work->block_count;
    void *buffer = queue_allocate(work, bytes);
    queue_fill(work, buffer, 0, bytes / 4);
    measure_rows(self, 0, arguments.count);
    LAUNCH(work, per_item("kmeans_sums", "add_inertia", arguments.count), arguments, self->weights, self->ranks,
           buffer);
    queue_read(work, buffer, copies, bytes);
    queue_rewind(work, block_count);
    for (i64 limb = 0; limb < state->job.clouds * FULL_LIMBS; limb++) {
        limbs[limb] = 0;
        for (i64 copy = 0; copy < arguments.copies; copy++) {
            limbs[limb] += copies[limb * arguments.copies + copy];
        }
    }
    memory_free(copies);
    return work->status;
}

static nmst_status write_labels(clustering *state, const nmst_array *labels) {
    gpu_clustering *self = (gpu_clustering *)state;
    gpu_queue *work = &self->work;
    int block_count = work->block_count;
    gpu_view view = transfer_output(work, labels);
    cluster_arguments arguments = self->arguments;
    arguments.labels = view.layout;
    LAUNCH(work, per_item("kmeans_rows", "write_labels", arguments.count), arguments, self->labels, view.buffer);
    transfer_deliver(work, view, labels);
    queue_rewind(work, block_count);
    return work->status;
}

const cluster_engine gpu_cluster_engine = {.makes_units = true,
                                           .seconds = seconds_of,
                                           .takes_clouds = takes_clouds,
                                           .range = gpu_cluster_range,
                                           .gather = gpu_cluster_gather,
                                           .cost = cost_of,
                                           .open = open_state,
                                           .close = close_state,
                                           .set_centres = set_centres,
                                           .get_centres = get_centres,
                                           .assign = assign,
                                           .update = update,
                                           .rest = gpu_rest_clouds,
                                           .sums = read_sums,
                                           .distances = read_distances,
                                           .inertia = read_inertia,
                                           .labels = write_labels};
