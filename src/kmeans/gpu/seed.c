/* The GPU's table for seeding: the host's side of seed.cl and marks.cl. */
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
    void *found; /* a seeding_trial for each trial, and then again for each further copy of the gains */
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
    seeding_trial copies[MOST_TRIALS];
} gpu_seeder;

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
    self->arguments.count = self->trials.pack.count = (u32)count;
    self->arguments.copies = (u32)MIN(MOST_TRIALS / count, MOST_GAIN_COPIES);
    LAUNCH(work, per_group("kmeans_seed", "take_trials", count), self->arguments, self->rows.values, self->weights,
           self->gaps, self->draws, self->found, self->trials.values);
}

/* Measures the marked pairs, in launches that a watchdog allows even if every pair is. */
static void measure_marks(gpu_seeder *self, int trials) {
    gpu_queue *work = &self->work;
    const device *on = &work->device->base;
    seed_arguments arguments = self->arguments;
    double tile_seconds = (double)SEEDING_TILE * trials * arguments.d * cost_seconds(on, gpu_costs.kmeans.seeding_term);
    i64 tiles = divide_up(arguments.rows, SEEDING_TILE);
    i64 step = on->has_watchdog ? (i64)fmin((double)tiles, 1 + launch_seconds(on) / tile_seconds) : tiles;
    for (i64 first = 0; first < tiles; first += step) {
        arguments.first_tile = (u32)first;
        LAUNCH(work, per_group("kmeans_seed", "measure_marks", MIN(step, tiles - first)), arguments, self->rows.values,
               self->weights, self->trials.values, self->marks, self->columns, self->listed, self->row_terms,
               self->gaps, self->thresholds, self->found, self->tile_sums);
    }
}

static nmst_status attempt(seeder *state, const seeding_draw *draws, int count, double scale, seeding_trial *trials) {
    gpu_seeder *self = (gpu_seeder *)state;
    gpu_queue *work = &self->work;
    seed_arguments *arguments = &self->arguments;
    arguments->scale = scale;
    arguments->winners = 0;
    queue_write(work, self->draws, draws, count * (i64)sizeof *draws);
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
    queue_read(work, self->found, self->copies, (i64)arguments->copies * count * (i64)sizeof(seeding_trial));
    for (i64 i = 0; i < count; i++) {
        trials[i] = self->copies[i];
        for (i64 copy = 1; copy < arguments->copies; copy++) {
            trials[i].gain += self->copies[copy * count + i].gain;
        }
    }
    queue_pause(work);
    return work->status;
}

static void list_trials(gpu_seeder *self, const u32 *listed, int count) {
    self->arguments.winners = (u32)count;
    queue_write(&self->work, self->listed, listed, count * (i64)sizeof *listed);
}

static nmst_status find_rivals(seeder *state, const u32 *listed, int count, u8 *are_rivals) {
    gpu_seeder *self = (gpu_seeder *)state;
    list_trials(self, listed, count);
    LAUNCH(&self->work, per_item("kmeans_seed", "find_rivals", (i64)count * count * REFERENCE_SUMS), self->arguments,
           self->trials.values, self->listed, self->found, self->gaps, self->rivals);
    queue_read(&self->work, self->rivals, are_rivals, (i64)count * count);
    return self->work.status;
}

static nmst_status choose(seeder *state, const u32 *listed, int count) {
    gpu_seeder *self = (gpu_seeder *)state;
    list_trials(self, listed, count);
    measure_marks(self, count);
    queue_read(&self->work, self->tile_sums, state->tile_sums,
               divide_up(self->arguments.rows, SEEDING_TILE) * (i64)sizeof(double));
    return self->work.status;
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
    nmst_array trials = nmst_host_array(NULL, job->rows.type, job->most_trials, points.d);
    self->rows = transfer_points(work, &points, 0, points.count);
    self->trials = (gpu_source){
        queue_allocate(work, array_bytes(&trials)), NULL, {.source = array_layout(&trials), .d = points.d}};
    self->weights = queue_upload(work, job->weights, points.count * (i64)sizeof(double));
    self->gaps = queue_allocate(work, points.count * (i64)sizeof(double));
    self->tile_sums = queue_allocate(work, divide_up(points.count, SEEDING_TILE) * (i64)sizeof(double));
    self->draws = queue_allocate(work, trials.rows * (i64)sizeof(seeding_draw));
    self->found = queue_allocate(work, sizeof self->copies);
    self->listed = queue_allocate(work, MOST_LISTED * sizeof(u32));
    self->rivals = queue_allocate(work, (i64)MOST_LISTED * MOST_LISTED);
    self->arguments = (seed_arguments){.source = self->rows.pack.source,
                                       .trials = self->trials.pack.source,
                                       .rows = (u32)points.count,
                                       .d = points.d,
                                       .first_row = (u32)job->first};
}

static nmst_status open_seeder(device *target, const seeder *wanted, seeder **opened) {
    gpu_seeder *self = memory_allocate_zeroed(sizeof *self);
    if (!self) {
        return NMST_ERROR_MEMORY;
    }
    self->base = *wanted;
    queue_open(&self->work, target, wanted->owner);
    self->loop = gpu_product_loop(&self->work, &self->is_forced);
    allocate(self);
    if (self->loop != FILTER_OFF && self->arguments.d <= MOST_FILTER_DIMENSIONS &&
        (self->is_forced || product_pays(self, wanted->job.most_trials))) {
        open_product(self);
    }
    take_trials(self, 1);
    nmst_status status = choose(&self->base, &(u32){0}, 1);
    self->arguments.first_row = NO_INDEX;
    *opened = &self->base;
    return status == NMST_OK ? status : close_seeder(*opened, status);
}

const seeding_engine gpu_seeding_engine = {open_seeder, close_seeder, attempt, find_rivals, choose};
