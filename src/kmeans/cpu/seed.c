/* Greedy k-means++, as math/seeding.h states it. A trial is nearer than the chosen rows to few of the sample's, so a
 * coarse filter finds those, and only their tiles are summed again. */
#include <string.h>

#include "base/memory.h"
#include "base/pool.h"
#include "kmeans/cpu/state.h"

enum {
    FEWEST_FILTERED_AXES = 5,
    FEWEST_FILTERED_ROUNDS = 8, /* packing costs about as much as these save */
    STEP_VALUES = 1 << 16,
    ROW_VALUES = 16 /* what a row costs, apart from its axes */
};

typedef struct {
    seeding_round round;
    cluster_arithmetic arithmetic;
    call *owner;
    int d;
    int workers;
    i64 tiles;
    i64 step;
    i64 worker_bytes;
    int winner;
    u8 *scratch;
    double *frame;
    double *trials;
    double *octets;
    double *nearest;
    double *tile_sums;
    double *trial_sums; /* MOST_TRIALS for each tile */
    u32 *tile_gains;
    float *terms;
    word *trial_panels;
    word *row_panels;
} seeder;

static void *scratch_of(const seeder *self, int worker) {
    return self->scratch + worker * self->worker_bytes;
}

static float *threshold_at(const seeder *self, i64 row) {
    return packing_term(self->round.packed, self->row_panels, self->arithmetic.filter->tile_columns, row);
}

static void pack_task(void *context, i64 first_tile, i64 end_tile, int worker) {
    const seeder *self = context;
    i64 first = first_tile * SEEDING_TILE;
    i64 end = MIN(end_tile * SEEDING_TILE, self->round.job->rows.rows);
    nmst_array rows = array_rows(&self->round.job->rows, first, end - first);
    const packing *packed = self->round.packed;
    self->arithmetic.filter->pack(packed, &rows, NULL, SIDE_COLUMNS, self->row_panels + first * packed->row_words,
                                  scratch_of(self, worker));
    for (i64 row = first; row < end; row++) {
        self->terms[row] = *threshold_at(self, row);
    }
}

/* Brings the rows that the winning trial gained up to date. */
static void accept_task(void *context, i64 first_tile, i64 end_tile, int worker) {
    const seeder *self = context;
    const seeding_job *job = self->round.job;
    row_view chosen = wide_row(self->trials + (i64)self->winner * self->d);
    for (i64 tile = first_tile; tile < end_tile; tile++) {
        if (!(self->tile_gains[tile] >> self->winner & 1)) {
            continue;
        }
        double sum = 0;
        for (i64 row = tile * SEEDING_TILE; row < MIN((tile + 1) * SEEDING_TILE, job->rows.rows); row++) {
            if (self->round.gains[row] >> self->winner & 1) {
                row_view x = row_at(&job->rows, row, scratch_of(self, worker));
                double nearest = self->nearest[row] = self->arithmetic.filter->measure(x, chosen, self->d);
                if (self->round.packed) {
                    *threshold_at(self, row) =
                        nearest > 0 ? filter_threshold(self->round.packed->bound, self->terms[row], nearest) : NAN;
                }
            }
            sum += job->weights[row] * self->nearest[row];
        }
        self->tile_sums[tile] = sum;
    }
}

static void try_task(void *context, i64 first_tile, i64 end_tile, int worker) {
    const seeder *self = context;
    for (i64 tile = first_tile; tile < end_tile; tile++) {
        self->tile_gains[tile] = self->arithmetic.kernels->try_tile(&self->round, tile, scratch_of(self, worker),
                                                                    self->trial_sums + tile * MOST_TRIALS);
    }
}

static void load_trials(const seeder *self, const i64 *rows) {
    const seeding_job *job = self->round.job;
    i64 d = self->d;
    for (i64 trial = 0; trial < job->trials; trial++) {
        array_read(&job->rows, rows[trial] * d, d, self->trials + trial * d);
        for (i64 axis = 0; !self->round.packed && axis < d; axis++) {
            self->octets[axis * MOST_TRIALS + trial] = self->trials[trial * d + axis];
        }
    }
    if (self->round.packed) {
        nmst_array trials = nmst_host_array(self->trials, NMST_FLOAT64, job->trials, d);
        self->arithmetic.filter->pack(self->round.packed, &trials, NULL, SIDE_ROWS, self->trial_panels, self->scratch);
    }
}

static int best_trial(const seeder *self) {
    double potentials[MOST_TRIALS] = {0};
    int trials = self->round.job->trials;
    for (i64 tile = 0; tile < self->tiles; tile++) {
        for (int trial = 0; trial < trials; trial++) {
            potentials[trial] +=
                self->tile_gains[tile] ? self->trial_sums[tile * MOST_TRIALS + trial] : self->tile_sums[tile];
        }
    }
    int best = 0;
    for (int trial = 1; trial < trials; trial++) {
        best = potentials[trial] < potentials[best] ? trial : best;
    }
    return best;
}

static nmst_status over_tiles(seeder *self, pool_task *task) {
    return pool_run(self->owner, self->workers, self->tiles, self->step, task, self);
}

static nmst_status run_rounds(seeder *self, i64 *chosen) {
    const seeding_job *job = self->round.job;
    if (self->round.packed) {
        packing_fit(&self->arithmetic.packed, &job->rows, METRIC_EUCLIDEAN, self->frame);
        TRY(over_tiles(self, pack_task));
    }
    /* The first row wins a round in which it gains every row. */
    array_read(&job->rows, chosen[0] * self->d, self->d, self->trials);
    memset(self->round.gains, 1, (size_t)job->rows.rows * sizeof(u16));
    memset(self->tile_gains, 1, (size_t)self->tiles * sizeof(u32));
    for (i64 round = 1; round < job->k; round++) {
        TRY(over_tiles(self, accept_task));
        if (seeding_potential(self->tile_sums, self->tiles) == 0) {
            while (round < job->k) {
                chosen[round++] = chosen[0];
            }
            break;
        }
        i64 rows[MOST_TRIALS] = {0};
        for (int trial = 0; trial < job->trials; trial++) {
            rows[trial] = seeding_draw(self->tile_sums, job->weights, self->nearest, job->rows.rows,
                                       job->draws[(round - 1) * job->trials + trial], chosen[0]);
        }
        load_trials(self, rows);
        TRY(over_tiles(self, try_task));
        self->winner = best_trial(self);
        chosen[round] = rows[self->winner];
    }
    return NMST_OK;
}

static i64 lay_out(seeder *self, u8 *block) {
    carver all = {.block = block};
    i64 rows = self->tiles * SEEDING_TILE;
    i64 trial_values = (i64)MOST_TRIALS * self->d;
    seeding_round *round = &self->round;
    self->scratch = carve(&all, self->workers * self->worker_bytes, 1);
    round->trials = self->trials = carve(&all, trial_values, sizeof(double));
    round->nearest = self->nearest = carve(&all, rows, sizeof(double));
    round->gains = carve(&all, rows, sizeof(u16));
    self->tile_sums = carve(&all, self->tiles, sizeof(double));
    self->trial_sums = carve(&all, self->tiles * MOST_TRIALS, sizeof(double));
    self->tile_gains = carve(&all, self->tiles, sizeof(u32));
    if (round->packed) {
        i64 words = round->packed->row_words;
        self->frame = carve(&all, self->d, sizeof(double));
        self->terms = carve(&all, rows, sizeof(float));
        round->trial_panels = self->trial_panels = carve(&all, (MOST_TRIALS + MOST_TILE_ROWS) * words, sizeof(word));
        round->row_panels = self->row_panels = carve(&all, rows * words, sizeof(word));
    } else {
        round->octets = self->octets = carve(&all, trial_values, sizeof(double));
    }
    return all.used;
}

nmst_status cpu_cluster_seed(device *target, call *owner, const seeding_job *job, i64 *chosen) {
    (void)target;
    int d = (int)job->rows.columns;
    seeder self = {.round = {.job = job},
                   .owner = owner,
                   .d = d,
                   .tiles = divide_up(job->rows.rows, SEEDING_TILE),
                   .step = divide_up(STEP_VALUES, (i64)SEEDING_TILE * (d + ROW_VALUES)),
                   .worker_bytes = packing_scratch_bytes(d)};
    bool pays = d >= FEWEST_FILTERED_AXES && job->k >= FEWEST_FILTERED_ROUNDS;
    TRY(cpu_cluster_arithmetic(d, FILTER_INT8, pays, &self.arithmetic));
    self.round.packed = self.arithmetic.has_filter ? &self.arithmetic.packed : NULL;
    self.workers = (int)MAX(1, MIN(owner->threads, self.tiles / self.step / 2));
    u8 *block = memory_allocate(lay_out(&self, NULL));
    if (!block) {
        return NMST_ERROR_MEMORY;
    }
    lay_out(&self, block);
    if (self.octets) {
        memset(self.octets, 0, (size_t)d * MOST_TRIALS * sizeof(double));
    }
    nmst_status status = run_rounds(&self, chosen);
    memory_free(block);
    return status;
}
