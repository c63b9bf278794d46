/* The CPU's table for seeding. Its threads share out the tiles. */
#include "kmeans/cpu/seed.h"

#include <string.h>

#include "base/memory.h"
#include "base/pool.h"

enum {
    ALWAYS_DIRECT_AXES = 4,
    MOST_DIRECT_AXES = 32,
    MOST_DIRECT_TERMS = 1024, /* k·d. With few centres, a trial gains so many rows that a filter saves little. */
    FEWEST_FILTERED_CENTRES = 3,
    STEP_VALUES = 1 << 19,
    ROW_VALUES = 4, /* what a pair costs, apart from its axes */
    RIVAL_STEP_VALUES = 1 << 16
};

static void pack_task(void *context, i64 first_tile, i64 end_tile, int worker) {
    const cpu_seeder *self = context;
    const nmst_array *all = &self->base.job.rows;
    const packing *packed = &self->arithmetic.packed;
    i64 first = first_tile * SEEDING_TILE;
    i64 end = MIN(end_tile * SEEDING_TILE, all->rows);
    nmst_array rows = array_rows(all, first, end - first);
    self->arithmetic.filter->pack(packed, &rows, NULL, SIDE_COLUMNS, self->row_panels + first * packed->row_words,
                                  seeder_room(self, worker));
    for (i64 row = first; row < end; row++) {
        self->terms[row] = *packing_term(packed, self->row_panels, self->arithmetic.filter->tile_columns, row);
    }
}

/* The last row stands in for the padding. */
static void transpose_task(void *context, i64 first_tile, i64 end_tile, int worker) {
    const cpu_seeder *self = context;
    const nmst_array *rows = &self->base.job.rows;
    i64 d = self->d;
    for (i64 row = first_tile * SEEDING_TILE; row < end_tile * SEEDING_TILE; row++) {
        row_view x = row_at(rows, MIN(row, rows->rows - 1), seeder_room(self, worker));
        for (i64 axis = 0; axis < d; axis++) {
            self->strips[(row / STRIP_ROWS * d + axis) * STRIP_ROWS + row % STRIP_ROWS] = row_value(x, axis);
        }
    }
}

static void try_task(void *context, i64 first_tile, i64 end_tile, int worker) {
    const cpu_seeder *self = context;
    for (i64 tile = first_tile; tile < end_tile; tile++) {
        self->arithmetic.kernels->try_tile(self, tile, worker);
    }
}

static void lower_task(void *context, i64 first_tile, i64 end_tile, int worker) {
    const cpu_seeder *self = context;
    for (i64 tile = first_tile; tile < end_tile; tile++) {
        self->arithmetic.kernels->lower_tile(self, tile, worker);
    }
}

static i64 tile_step(const cpu_seeder *self, i64 trials) {
    return divide_up(STEP_VALUES, SEEDING_TILE * trials * (self->d + ROW_VALUES));
}

static nmst_status over_tiles(cpu_seeder *self, i64 trials, pool_task *task) {
    return pool_run(self->base.owner, self->workers, self->tiles, tile_step(self, trials), task, self);
}

static i64 find_row(const cpu_seeder *self, seeding_draw draw) {
    i64 first = draw.tile * SEEDING_TILE;
    seeding_search search = {0};
    for (int i = 0; i < SEEDING_TILE; i++) {
        seeding_pass_over(&search, draw, i, self->weights[first + i] * self->gaps[first + i]);
    }
    return first + search.found;
}

static nmst_status attempt(seeder *state, const seeding_draw *draws, int count, const double *scales,
                           seeding_trial *trials) {
    cpu_seeder *self = (cpu_seeder *)state;
    i64 d = self->d;
    self->trial_count = count;
    self->scale = *scales;
    for (i64 i = 0; i < count; i++) {
        trials[i] = (seeding_trial){0, find_row(self, draws[i])};
        array_read(&state->job.rows, trials[i].row * d, d, self->trials + i * d);
        self->trial_gaps[i] = self->gaps[trials[i].row];
    }
    if (self->way == SEED_BY_FILTER) {
        nmst_array rows = nmst_host_array(self->trials, NMST_FLOAT64, count, d);
        self->arithmetic.filter->pack(&self->arithmetic.packed, &rows, NULL, SIDE_ROWS, self->trial_panels,
                                      seeder_room(self, 0));
    }
    for (int worker = 0; worker < self->workers; worker++) {
        memset(seeder_gains(self, worker), 0, (size_t)count * sizeof(i64));
    }
    TRY(over_tiles(self, count, try_task));
    for (int worker = 0; worker < self->workers; worker++) {
        for (int i = 0; i < count; i++) {
            trials[i].gain += seeder_gains(self, worker)[i];
        }
    }
    return NMST_OK;
}

typedef struct {
    const cpu_seeder *state;
    const u32 *listed;
    i64 count;
    u8 *are_rivals;
} rival_job;

static void rival_task(void *context, i64 first, i64 end, int worker) {
    (void)worker;
    const rival_job *job = context;
    const cpu_seeder *self = job->state;
    for (i64 a = first; a < end; a++) {
        row_view x = wide_row(self->trials + (i64)job->listed[a] * self->d);
        for (i64 b = a + 1; b < job->count; b++) {
            i64 other = job->listed[b];
            double distance = self->arithmetic.filter->measure(x, wide_row(self->trials + other * self->d), self->d);
            job->are_rivals[a * job->count + b] = distance < self->trial_gaps[other];
        }
    }
}

static nmst_status find_rivals(seeder *state, const u32 *listed, int count, u8 *are_rivals) {
    rival_job job = {(cpu_seeder *)state, listed, count, NULL};
    job.are_rivals = are_rivals;
    return pool_run(state->owner, job.state->workers, count, divide_up(RIVAL_STEP_VALUES, job.count * job.state->d),
                    rival_task, &job);
}

static nmst_status choose(seeder *state, const u32 *listed, int count) {
    cpu_seeder *self = (cpu_seeder *)state;
    self->winners = listed;
    self->winner_count = count;
    return over_tiles(self, count + 1, lower_task);
}

static i64 lay_out(cpu_seeder *self, u8 *block) {
    carver all = {.block = block};
    i64 rows = self->tiles * SEEDING_TILE;
    i64 trials = self->base.job.most_trials;
    carve(&all, 1, sizeof *self);
    self->scratch = carve(&all, self->workers * self->worker_bytes, 1);
    self->weights = carve(&all, rows, sizeof(double));
    self->gaps = carve(&all, rows, sizeof(double));
    self->trials = carve(&all, trials * self->d, sizeof(double));
    self->trial_gaps = carve(&all, trials, sizeof(double));
    self->marks = carve(&all, self->tiles * trials * seeder_mark_words(self), sizeof(u32));
    if (self->way == SEED_BY_FILTER) {
        i64 words = self->arithmetic.packed.row_words;
        self->frame = carve(&all, self->d, sizeof(double));
        self->terms = carve(&all, rows, sizeof(float));
        self->trial_panels = carve(&all, (trials + MOST_TILE_ROWS) * words, sizeof(word));
        self->row_panels = carve(&all, rows * words, sizeof(word));
    } else if (self->way == SEED_BY_STRIPS) {
        self->strips = carve(&all, rows * self->d, sizeof(double));
    }
    return all.used;
}

static nmst_status plan(cpu_seeder *self) {
    const seeding_job *job = &self->base.job;
    int d = self->d = (int)job->rows.columns;
    bool is_short = d <= ALWAYS_DIRECT_AXES || (d <= MOST_DIRECT_AXES && job->k * d <= MOST_DIRECT_TERMS);
    TRY(cpu_cluster_arithmetic(d, FILTER_INT8, !is_short && job->k >= FEWEST_FILTERED_CENTRES, &self->arithmetic));
    self->way = self->arithmetic.has_filter ? SEED_BY_FILTER : d <= MOST_DIRECT_AXES ? SEED_BY_STRIPS : SEED_BY_PAIRS;
    self->tiles = divide_up(job->rows.rows, SEEDING_TILE);
    self->worker_bytes = packing_padded(job->most_trials) * (i64)sizeof(i64) + packing_scratch_bytes(d);
    self->workers = (int)MAX(1, MIN(self->base.owner->threads, self->tiles / tile_step(self, job->most_trials) / 2));
    return NMST_OK;
}

static nmst_status begin(cpu_seeder *self) {
    const seeding_job *job = &self->base.job;
    for (i64 row = 0; row < self->tiles * SEEDING_TILE; row++) {
        self->weights[row] = row < job->rows.rows ? job->weights[row] : 0;
        self->gaps[row] = row < job->rows.rows ? INFINITY : 0;
    }
    if (self->way == SEED_BY_FILTER) {
        packing_fit(&self->arithmetic.packed, &job->rows, METRIC_EUCLIDEAN, self->frame);
    }
    if (self->way != SEED_BY_PAIRS) {
        TRY(over_tiles(self, 8, self->way == SEED_BY_FILTER ? pack_task : transpose_task));
    }
    array_read(&job->rows, job->first * self->d, self->d, self->trials);
    return choose(&self->base, NULL, 1);
}

static nmst_status close_seeder(seeder *state, nmst_status status) {
    memory_free(state);
    return status;
}

static nmst_status open_seeder(device *target, const seeder *wanted, seeder **opened) {
    (void)target;
    cpu_seeder planned = {.base = *wanted};
    TRY(plan(&planned));
    cpu_seeder *self = memory_allocate(lay_out(&planned, NULL));
    if (!self) {
        return NMST_ERROR_MEMORY;
    }
    *self = planned;
    lay_out(self, (u8 *)self);
    *opened = &self->base;
    nmst_status status = begin(self);
    return status == NMST_OK ? status : close_seeder(*opened, status);
}

const seeding_engine cpu_seeding_engine = {open_seeder, close_seeder, attempt, find_rivals, choose};
