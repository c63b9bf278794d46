/* A round draws trials with odds that follow their terms, and ranks them by how much each alone would lower the
 * potential. It then takes the best few, but none that is a rival of one taken: its gain would mostly be gone. While
 * few centres are chosen, or few are left to choose, a round takes just one.
 *
 * Several clouds share each round. The lists of those that want fewer are padded, with entries that change nothing. */
#include "kmeans/seeding.h"

#include <string.h>

#include "kmeans/carver.h"
#include "kmeans/pass.h"

enum {
    TRIALS_PER_CENTRE = 8,
    CHOSEN_PER_WANTED = 8,
    LEFT_PER_WANTED = 4,
    MOST_WANTED = (MOST_LISTED + 1) / 2
};

_Static_assert(MOST_WANTED *TRIALS_PER_CENTRE <= MOST_TRIALS, "a round's trials fit");

typedef struct {
    i64 drawn;
    i64 done;
    double potential;
    int wanted; /* in this round; 0 once the cloud has finished */
    int taken;
} seeded_cloud;

typedef struct {
    const seeding_engine *engine;
    seeder *state;
    seeding_job job;
    u64 stream;
    i64 tiles; /* of one cloud */
    seeded_cloud *clouds;
    double *scales;
    double *tile_sums;
    seeding_draw *draws;
    seeding_trial *trials;
    u32 *listed;
    u8 *are_rivals;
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

/* Stratified draws along the running sum of `terms`: one from each of `count` equal stretches of their total. They use
 * the random numbers from `drawn` on. */
static void draw_along(const seeding *self, i64 drawn, const double *terms, double total, int count,
                       seeding_draw *draws) {
    double before = 0;
    i64 position = 0;
    for (int i = 0; i < count; i++) {
        double target = (i + random_draw(self->stream, drawn + i)) / count * total;
        target = target < total ? target : nextafter(total, 0);
        while (before + terms[position] <= target) {
            before += terms[position++];
        }
        draws[i] = (seeding_draw){target - before, position};
    }
}

static int listed_for(int wanted) {
    return MAX(2 * wanted - 1, 0);
}

/* Returns the most centres that any cloud wants. Where rivals left a round few, the next asks for no more than twice as
 * many. */
static int plan_round(const seeding *self) {
    i64 k = self->job.k;
    int most = 0;
    for (i64 cloud = 0; cloud < self->job.clouds; cloud++) {
        seeded_cloud *own = self->clouds + cloud;
        own->potential = own->done < k ? sum_in_order(self->tile_sums + cloud * self->tiles, self->tiles) : 0;
        own->wanted = own->potential > 0 ? MIN(wanted_after(own->done, k), 2 * own->taken) : 0;
        most = MAX(most, own->wanted);
    }
    return most;
}

static double gain_scale(double potential) {
    return ldexp(1, (GAIN_BITS - ilogb(potential) - 2 * LOWEST_EXPONENT) / 2 + LOWEST_EXPONENT);
}

static nmst_status try_rows(const seeding *self, int trials) {
    memset(self->draws, 0, (size_t)(self->job.clouds * trials) * sizeof *self->draws);
    for (i64 cloud = 0; cloud < self->job.clouds; cloud++) {
        seeded_cloud *own = self->clouds + cloud;
        int count = own->wanted * TRIALS_PER_CENTRE;
        draw_along(self, own->drawn, self->tile_sums + cloud * self->tiles, own->potential, count,
                   self->draws + cloud * trials);
        own->drawn += count;
        self->scales[cloud] = count ? gain_scale(own->potential) : 0;
    }
    return self->engine->attempt(self->state, self->draws, trials, self->scales, self->trials);
}

/* By insertion, since most trials miss the list. Of equal gains, the earlier trial comes first. */
static void list_best(const seeding_trial *trials, int wanted, u32 *listed, int count) {
    i64 gains[MOST_LISTED + 1];
    u32 best[MOST_LISTED + 1];
    for (int trial = 0; trial < wanted * TRIALS_PER_CENTRE; trial++) {
        int position = MIN(trial, listed_for(wanted));
        for (; position > 0 && gains[position - 1] < trials[trial].gain; position--) {
            gains[position] = gains[position - 1];
            best[position] = best[position - 1];
        }
        gains[position] = trials[trial].gain;
        best[position] = (u32)trial;
    }
    for (int i = 0; i < count; i++) {
        listed[i] = i < listed_for(wanted) ? best[i] : 0;
    }
}

/* Cuts the list down to at most `wanted` trials with no rivals among them, and returns how many that leaves. */
static int drop_rivals(u32 *listed, const u8 *are_rivals, int count, int wanted) {
    bool is_out[MOST_LISTED] = {false};
    int taken = 0;
    for (int a = 0; a < listed_for(wanted) && taken < wanted; a++) {
        if (!is_out[a]) {
            listed[taken++] = listed[a];
            for (int b = a + 1; b < count; b++) {
                is_out[b] |= are_rivals[a * count + b];
            }
        }
    }
    return taken;
}

/* Shortens each cloud's list from `count` entries to `most`. One that took fewer repeats its first. */
static void pack_taken(const seeding *self, int count, int most) {
    for (i64 cloud = 0; cloud < self->job.clouds; cloud++) {
        u32 first = self->listed[cloud * count];
        for (int i = 0; i < most; i++) {
            self->listed[cloud * most + i] = i < self->clouds[cloud].taken ? self->listed[cloud * count + i] : first;
        }
    }
}

static nmst_status run_round(const seeding *self, int most_wanted, i64 *chosen) {
    int trials = most_wanted * TRIALS_PER_CENTRE;
    int count = listed_for(most_wanted);
    TRY(try_rows(self, trials));
    for (i64 cloud = 0; cloud < self->job.clouds; cloud++) {
        list_best(self->trials + cloud * trials, self->clouds[cloud].wanted, self->listed + cloud * count, count);
    }
    TRY(count > 1 ? self->engine->find_rivals(self->state, self->listed, count, self->are_rivals) : NMST_OK);
    int most_taken = 0;
    for (i64 cloud = 0; cloud < self->job.clouds; cloud++) {
        seeded_cloud *own = self->clouds + cloud;
        u32 *listed = self->listed + cloud * count;
        own->taken = drop_rivals(listed, self->are_rivals + cloud * count * count, count, own->wanted);
        for (int i = 0; i < own->taken; i++) {
            chosen[cloud * self->job.k + own->done++] = self->trials[cloud * trials + listed[i]].row;
        }
        most_taken = MAX(most_taken, own->done < self->job.k ? own->taken : 0);
    }
    pack_taken(self, count, most_taken);
    return most_taken ? self->engine->choose(self->state, self->listed, most_taken) : NMST_OK;
}

static nmst_status run_rounds(const seeding *self, i64 *chosen) {
    for (i64 cloud = 0; cloud < self->job.clouds; cloud++) {
        self->clouds[cloud] = (seeded_cloud){.drawn = 1, .done = 1, .taken = 1};
    }
    for (int wanted = plan_round(self); wanted > 0; wanted = plan_round(self)) {
        TRY(run_round(self, wanted, chosen));
    }
    return NMST_OK;
}

static i64 lay_out(seeding *self, u8 *block) {
    carver all = {.block = block};
    i64 clouds = self->job.clouds;
    i64 trials = self->job.most_trials;
    i64 listed = listed_for(self->job.most_trials / TRIALS_PER_CENTRE);
    self->clouds = carve(&all, clouds, sizeof(seeded_cloud));
    self->scales = carve(&all, clouds, sizeof(double));
    self->tile_sums = carve(&all, clouds * self->tiles, sizeof(double));
    self->draws = carve(&all, clouds * trials, sizeof(seeding_draw));
    self->trials = carve(&all, clouds * trials, sizeof(seeding_trial));
    self->listed = carve(&all, clouds * listed, sizeof(u32));
    self->are_rivals = carve(&all, clouds * listed * listed, 1);
    return all.used;
}

nmst_status seeding_run(device *on, call *owner, seeding_job job, u64 stream, i64 *chosen) {
    i64 rows = job.rows.rows / job.clouds;
    i64 most_wanted = MIN(job.k / (CHOSEN_PER_WANTED + LEFT_PER_WANTED) + 1, MOST_WANTED);
    seeding self = {.engine = on->kind == ENGINE_CPU ? &cpu_seeding_engine : &gpu_seeding_engine,
                    .job = job,
                    .stream = stream,
                    .tiles = divide_up(rows, SEEDING_TILE)};
    seeding_draw first;
    draw_along(&self, 0, job.weights, sum_in_order(job.weights, rows), 1, &first);
    self.job.first = first.tile;
    self.job.most_trials = (int)most_wanted * TRIALS_PER_CENTRE;
    for (i64 i = 0; i < job.clouds * job.k; i++) {
        chosen[i] = self.job.first;
    }
    if (job.k == 1) {
        return NMST_OK;
    }
    u8 *block = memory_allocate(lay_out(&self, NULL));
    if (!block) {
        return NMST_ERROR_MEMORY;
    }
    lay_out(&self, block);
    nmst_status status = self.engine->open(on, &(seeder){owner, self.job, self.tile_sums}, &self.state);
    status = status == NMST_OK ? self.engine->close(self.state, run_rounds(&self, chosen)) : status;
    memory_free(block);
    return status;
}
