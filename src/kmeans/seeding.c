/* A round draws trials with odds that follow their terms, and ranks them by how much each alone would lower the
 * potential. It then takes the best few, but none that is a rival of one taken: its gain would mostly be gone. While
 * few centres are chosen, or few are left to choose, a round takes just one. */
#include "kmeans/seeding.h"

#include "base/memory.h"
#include "kmeans/pass.h"

enum {
    TRIALS_PER_CENTRE = 8,
    CHOSEN_PER_WANTED = 8,
    LEFT_PER_WANTED = 4,
    MOST_WANTED = (MOST_LISTED + 1) / 2
};

_Static_assert(MOST_WANTED *TRIALS_PER_CENTRE <= MOST_TRIALS, "a round's trials fit");

typedef struct {
    const seeding_engine *engine;
    seeder *state;
    u64 stream;
    i64 tiles;
    i64 drawn;
    seeding_draw draws[MOST_TRIALS];
    seeding_trial trials[MOST_TRIALS];
    ranked_row ranks[MOST_TRIALS];
    u32 listed[MOST_LISTED];
    u8 are_rivals[MOST_LISTED * MOST_LISTED];
    double tile_sums[];
} seeding;

static int wanted_after(i64 chosen, i64 k) {
    return (int)MAX(1, MIN(MIN(chosen / CHOSEN_PER_WANTED, (k - chosen) / LEFT_PER_WANTED), MOST_WANTED));
}

double seeding_rounds(double k) {
    double rounds = 0;
    double tail = (double)MOST_WANTED * (CHOSEN_PER_WANTED + LEFT_PER_WANTED);
    for (i64 chosen = 1, some = (i64)fmin(k, tail); chosen < some; chosen += wanted_after(chosen, some)) {
        rounds++;
    }
    return rounds + fmax(k - tail, 0) / MOST_WANTED;
}

static double sum_in_order(const double *terms, i64 count) {
    double total = 0;
    for (i64 i = 0; i < count; i++) {
        total += terms[i];
    }
    return total;
}

/* Stratified draws along the running sum of `terms`: one from each of `count` equal stretches of their total. */
static void draw_along(seeding *self, const double *terms, double total, int count) {
    double before = 0;
    i64 position = 0;
    for (int i = 0; i < count; i++) {
        double target = (i + random_draw(self->stream, self->drawn++)) / count * total;
        target = target < total ? target : nextafter(total, 0);
        while (before + terms[position] <= target) {
            before += terms[position++];
        }
        self->draws[i] = (seeding_draw){target - before, position};
    }
}

/* A gain has fewer bits than a float64. */
static void list_best(seeding *self, int trials, int count) {
    for (int trial = 0; trial < trials; trial++) {
        self->ranks[trial] = (ranked_row){.key = (double)self->trials[trial].gain, .row = trial};
    }
    ranking_sort(self->ranks, trials);
    for (int i = 0; i < count; i++) {
        self->listed[i] = (u32)self->ranks[i].row;
    }
}

/* Cuts the list down to at most `wanted` trials with no rivals among them, and returns how many that leaves. */
static int drop_rivals(seeding *self, int count, int wanted) {
    bool is_out[MOST_LISTED] = {false};
    int taken = 0;
    for (int a = 0; a < count && taken < wanted; a++) {
        if (!is_out[a]) {
            self->listed[taken++] = self->listed[a];
            for (int b = a + 1; b < count; b++) {
                is_out[b] |= self->are_rivals[a * count + b];
            }
        }
    }
    return taken;
}

/* Leaves the trials that it takes in the list. */
static nmst_status run_round(seeding *self, double potential, int wanted, int *taken) {
    int trials = wanted * TRIALS_PER_CENTRE;
    int count = 2 * wanted - 1;
    double scale = ldexp(1, (GAIN_BITS - ilogb(potential) - 2 * LOWEST_EXPONENT) / 2 + LOWEST_EXPONENT);
    draw_along(self, self->tile_sums, potential, trials);
    TRY(self->engine->attempt(self->state, self->draws, trials, scale, self->trials));
    list_best(self, trials, count);
    TRY(count > 1 ? self->engine->find_rivals(self->state, self->listed, count, self->are_rivals) : NMST_OK);
    *taken = drop_rivals(self, count, wanted);
    return NMST_OK;
}

/* Where rivals leave a round few centres, the next asks for no more than twice as many. */
static nmst_status run_rounds(seeding *self, i64 k, i64 *chosen) {
    i64 done = 1;
    int taken = 1;
    while (done < k) {
        double potential = sum_in_order(self->tile_sums, self->tiles);
        if (potential == 0) {
            break;
        }
        TRY(run_round(self, potential, MIN(wanted_after(done, k), 2 * taken), &taken));
        for (int i = 0; i < taken; i++) {
            chosen[done++] = self->trials[self->listed[i]].row;
        }
        TRY(done < k ? self->engine->choose(self->state, self->listed, taken) : NMST_OK);
    }
    while (done < k) {
        chosen[done++] = chosen[0];
    }
    return NMST_OK;
}

nmst_status seeding_run(device *on, call *owner, seeding_job job, u64 stream, i64 *chosen) {
    i64 tiles = divide_up(job.rows.rows, SEEDING_TILE);
    seeding *self = memory_allocate((i64)sizeof *self + tiles * (i64)sizeof(double));
    if (!self) {
        return NMST_ERROR_MEMORY;
    }
    self->engine = on->kind == ENGINE_CPU ? &cpu_seeding_engine : &gpu_seeding_engine;
    self->stream = stream;
    self->tiles = tiles;
    self->drawn = 0;
    draw_along(self, job.weights, sum_in_order(job.weights, job.rows.rows), 1);
    job.first = chosen[0] = self->draws[0].tile;
    i64 most_wanted = MIN(job.k / (CHOSEN_PER_WANTED + LEFT_PER_WANTED) + 1, MOST_WANTED);
    job.most_trials = (int)most_wanted * TRIALS_PER_CENTRE;
    nmst_status status = NMST_OK;
    if (job.k > 1) {
        status = self->engine->open(on, &(seeder){owner, job, self->tile_sums}, &self->state);
        status = status == NMST_OK ? self->engine->close(self->state, run_rounds(self, job.k, chosen)) : status;
    }
    memory_free(self);
    return status;
}
