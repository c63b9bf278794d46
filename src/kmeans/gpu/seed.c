/* The GPU's table for seeding: the host's side of seed.cl and marks.cl, and for several clouds of seed_clouds.cl. */
#include "base/memory.h"
#include "kmeans/gpu/state.h"
#include "kmeans/seeder.h"

#define USUAL_LARGEST 16 /* this and the next are as in a filtered search */
#define BALANCE 0x1p-10

enum {
    MOST_UNMARKED_TERMS = 128 /* trials × d. A product costs a whole tile of trials, however few there are. */
};

typedef struct {
    seeder base;
    gpu_queue work;
    filter_kind loop;
    bool is_forced;
    seed_arguments arguments;
    gpu_source rows;
    gpu_source trials;
    void *weights;
    void *gaps;
    void *tile_sums;
    void *draws;
    void *scales; /* of several clouds */
    void *found;  /* a seeding_trial for each trial, and then again for each further copy of the gains */
    void *listed;
    void *rivals;
    void *frame; /* the rest are for the product */
    void *row_operand;
    void *row_terms;
    void *thresholds;
    void *trial_operand;
    void *trial_terms;
    void *marks;
    void *columns;
    seeding_trial copies[]; /* the host's copy of `found` */
} gpu_seeder;

static i64 found_bytes(const seeding_job *job) {
    return MAX(MOST_TRIALS, job->clouds * job->most_trials) * (i64)sizeof(seeding_trial);
}

static i64 tile_count(const gpu_seeder *self) {
    return self->arguments.clouds * divide_up(self->arguments.rows, SEEDING_TILE);
}

static void round_rows(gpu_seeder *self, const gpu_source *rows, int tile_rows, void *operand, void *terms) {
    round_arguments round = gpu_round_arguments(rows, self->arguments.bound, tile_rows);
    LAUNCH(&self->work, per_group("filter_round", "round_rows", operand_rows(round.pack.count, tile_rows) / ROUND_ROWS),
           round, rows->values, NULL, self->frame, operand, terms);
}

static bool product_pays(const gpu_seeder *self, i64 trials) {
    return trials * self->arguments.d > MOST_UNMARKED_TERMS;
}

static void open_product(gpu_seeder *self) {
    gpu_queue *work = &self->work;
    const nmst_array *all = &self->base.job.rows;
    i64 depth = product_depth(all->columns);
    i64 rows = operand_rows(all->rows, LEFT_ROWS);
    i64 columns = operand_rows(self->base.job.most_trials, RIGHT_ROWS);
    self->frame = queue_allocate(work, depth * (i64)sizeof(double));
    self->row_operand = queue_allocate(work, rows * depth * 2);
    self->row_terms = queue_allocate(work, rows * (i64)sizeof(term_chunk));
    self->thresholds = queue_allocate(work, rows * (i64)sizeof(float));
    self->trial_operand = queue_allocate(work, columns * depth * 2);
    self->trial_terms = queue_allocate(work, columns * (i64)sizeof(term_chunk));
    self->marks = queue_allocate(work, rows * columns / 8);
    self->columns = queue_allocate(work, RIGHT_ROWS);
    self->arguments.bound = (filter_bound){gpu_frame_fit(work, all, METRIC_EUCLIDEAN, self->frame) * USUAL_LARGEST,
                                           BALANCE, product_error((u32)depth) + 2 * SUBTRACTION_ERROR, 0};
    self->arguments.has_product = true;
    round_rows(self, &self->rows, LEFT_ROWS, self->row_operand, self->row_terms);
    program_name program;
    gpu_product_call(work, self->loop, "kmeans_marks", "", self->arguments.product, &program);
    LAUNCH(work, per_group(program.name, "map_columns", 1), self->arguments, self->columns);
}

/* Gathers the rows that the draws find, or else the first row. */
static void take_trials(gpu_seeder *self, int count) {
    gpu_queue *work = &self->work;
    i64 all = self->base.job.clouds * count;
    self->arguments.count = self->trials.pack.count = (u32)count;
    self->arguments.copies = (u32)MAX(1, MIN(MOST_TRIALS / all, MOST_GAIN_COPIES));
    LAUNCH(work, per_group("kmeans_seed", "take_trials", all), self->arguments, self->rows.values, self->weights,
           self->gaps, self->draws, self->found, self->trials.values);
}

static void measure_tiles(gpu_seeder *self, seed_arguments arguments, i64 count) {
    static const char *const kernels[] = {"measure_tile_4", "measure_tile_8", "measure_tile_16", "measure_tile_32"};
    if (arguments.clouds > 1) {
        const char *kernel = kernels[bit_length((u32)cloud_width(arguments.d, false)) - 3];
        LAUNCH(&self->work, per_group("kmeans_seed_clouds", kernel, count), arguments, self->rows.values, self->weights,
               self->trials.values, self->listed, self->scales, self->gaps, self->found, self->tile_sums);
    } else {
        LAUNCH(&self->work, per_group("kmeans_seed", "measure_marks", count), arguments, self->rows.values,
               self->weights, self->trials.values, self->marks, self->columns, self->listed, self->row_terms,
               self->gaps, self->thresholds, self->found, self->tile_sums);
    }
}

/* Measures the marked pairs, in launches that a watchdog allows even if every pair is. */
static void measure_marks(gpu_seeder *self, int trials) {
    const device *on = &self->work.device->base;
    seed_arguments arguments = self->arguments;
    double tile_seconds = (double)SEEDING_TILE * trials * arguments.d * cost_seconds(on, gpu_costs.kmeans.seeding_term);
    i64 tiles = tile_count(self);
    i64 step = on->has_watchdog ? (i64)fmin((double)tiles, 1 + launch_seconds(on) / tile_seconds) : tiles;
    for (i64 first = 0; first < tiles; first += step) {
        arguments.first_tile = (u32)first;
        measure_tiles(self, arguments, MIN(step, tiles - first));
    }
}

static nmst_status attempt(seeder *state, const seeding_draw *draws, int count, const double *scales,
                           seeding_trial *trials) {
    gpu_seeder *self = (gpu_seeder *)state;
    gpu_queue *work = &self->work;
    seed_arguments *arguments = &self->arguments;
    i64 all = state->job.clouds * count;
    arguments->scale = *scales;
    arguments->winners = 0;
    if (self->scales) {
        queue_write(work, self->scales, scales, state->job.clouds * (i64)sizeof *scales);
    }
    queue_write(work, self->draws, draws, all * (i64)sizeof *draws);
    take_trials(self, count);
    arguments->has_marks = arguments->has_product && (self->is_forced || product_pays(self, count));
    if (arguments->has_marks) {
        program_name program;
        arguments->product = gpu_product_of(work, arguments->rows, count, product_depth(arguments->d), 1);
        round_rows(self, &self->trials, RIGHT_ROWS, self->trial_operand, self->trial_terms);
        LAUNCH(work, gpu_product_call(work, self->loop, "kmeans_marks", "mark_pairs", arguments->product, &program),
               *arguments, self->row_operand, self->trial_operand, self->trial_terms, self->thresholds, self->marks);
    }
    measure_marks(self, count);
    queue_read(work, self->found, self->copies, arguments->copies * all * (i64)sizeof(seeding_trial));
    for (i64 i = 0; i < all; i++) {
        trials[i] = self->copies[i];
        for (i64 copy = 1; copy < arguments->copies; copy++) {
            trials[i].gain += self->copies[copy * all + i].gain;
        }
    }
    queue_pause(work);
    return work->status;
}

static void list_trials(gpu_seeder *self, const u32 *listed, int count) {
    self->arguments.winners = (u32)count;
    queue_write(&self->work, self->listed, listed, self->base.job.clouds * count * (i64)sizeof *listed);
}

static nmst_status find_rivals(seeder *state, const u32 *listed, int count, u8 *are_rivals) {
    gpu_seeder *self = (gpu_seeder *)state;
    list_trials(self, listed, count);
    i64 pairs = state->job.clouds * count * count;
    LAUNCH(&self->work, per_item("kmeans_seed", "find_rivals", pairs * REFERENCE_SUMS), self->arguments,
           self->trials.values, self->listed, self->found, self->gaps, self->rivals);
    queue_read(&self->work, self->rivals, are_rivals, pairs);
    return self->work.status;
}

/* To the trials that are listed already. */
static nmst_status lower_gaps(gpu_seeder *self) {
    measure_marks(self, (int)self->arguments.winners);
    queue_read(&self->work, self->tile_sums, self->base.tile_sums, tile_count(self) * (i64)sizeof(double));
    return self->work.status;
}

static nmst_status choose(seeder *state, const u32 *listed, int count) {
    gpu_seeder *self = (gpu_seeder *)state;
    list_trials(self, listed, count);
    return lower_gaps(self);
}

static nmst_status close_seeder(seeder *state, nmst_status status) {
    gpu_seeder *self = (gpu_seeder *)state;
    queue_fail(&self->work, status);
    status = queue_close(&self->work);
    memory_free(self);
    return status;
}

static void allocate(gpu_seeder *self) {
    gpu_queue *work = &self->work;
    const seeding_job *job = &self->base.job;
    point_set points = points_of(&job->rows);
    nmst_array trials = nmst_host_array(NULL, job->rows.type, job->clouds * job->most_trials, points.d);
    i64 listed = MIN(job->most_trials, MOST_LISTED);
    self->rows = transfer_points(work, &points, 0, points.count);
    self->trials = (gpu_source){
        queue_allocate(work, array_bytes(&trials)), NULL, {.source = array_layout(&trials), .d = points.d}};
    self->arguments = (seed_arguments){.source = self->rows.pack.source,
                                       .trials = self->trials.pack.source,
                                       .rows = (u32)(points.count / job->clouds),
                                       .d = points.d,
                                       .first_row = (u32)job->first,
                                       .clouds = (u32)job->clouds,
                                       .is_aligned = gpu_is_in_fours(&self->rows)};
    self->weights = queue_upload(work, job->weights, self->arguments.rows * (i64)sizeof(double));
    self->gaps = queue_allocate(work, points.count * (i64)sizeof(double));
    self->tile_sums = queue_allocate(work, tile_count(self) * (i64)sizeof(double));
    self->draws = queue_allocate(work, trials.rows * (i64)sizeof(seeding_draw));
    self->scales = job->clouds > 1 ? queue_allocate(work, job->clouds * (i64)sizeof(double)) : NULL;
    self->found = queue_allocate(work, found_bytes(job));
    self->listed = queue_allocate(work, job->clouds * listed * (i64)sizeof(u32));
    self->rivals = queue_allocate(work, job->clouds * listed * listed);
}

static nmst_status open_seeder(device *target, const seeder *wanted, seeder **opened) {
    gpu_seeder *self = memory_allocate_zeroed((i64)sizeof *self + found_bytes(&wanted->job));
    if (!self) {
        return NMST_ERROR_MEMORY;
    }
    self->base = *wanted;
    queue_open(&self->work, target, wanted->owner);
    self->loop = gpu_product_loop(&self->work, &self->is_forced);
    allocate(self);
    if (wanted->job.clouds == 1 && self->loop != FILTER_OFF && self->arguments.d <= MOST_FILTER_DIMENSIONS &&
        (self->is_forced || product_pays(self, wanted->job.most_trials))) {
        open_product(self);
    }
    take_trials(self, 1);
    self->arguments.winners = 1;
    queue_fill(&self->work, self->listed, 0, wanted->job.clouds);
    nmst_status status = lower_gaps(self);
    self->arguments.first_row = NO_INDEX;
    *opened = &self->base;
    return status == NMST_OK ? status : close_seeder(*opened, status);
}

const seeding_engine gpu_seeding_engine = {open_seeder, close_seeder, attempt, find_rivals, choose};
