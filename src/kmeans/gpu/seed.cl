/* Greedy k-means++, as math/seeding.h defines it. A round is two launches, and the host waits for neither. In
 * draw_trials, one group picks the best of the last trial centres and draws new ones. In measure_trials, one thread
 * measures one row against them all. Prefix sums are kept, so that a draw is two binary searches. */
#include "gpu/prelude.h"
#include "kmeans/gpu/arguments.h"

#define WINDOW_TILES 128

/* The buffer `picks` holds each trial's row, and then the number of the last round's best trial. */
#define BEST_TRIAL MOST_TRIALS

INLINE i64 value_position(seed_arguments seed, u32 row, int axis) {
    return ((i64)(row / SEEDING_TILE) * seed.d + axis) * SEEDING_TILE + row % SEEDING_TILE;
}

INLINE double value_at(GLOBAL const u8 *tiles, bool wide, i64 position) {
    return wide ? ((GLOBAL const double *)tiles)[position] : ((GLOBAL const float *)tiles)[position];
}

KERNEL(SEEDING_TILE) transpose_rows(seed_arguments seed, GLOBAL const u8 *RESTRICT source, GLOBAL u8 *RESTRICT tiles) {
    u32 row = (u32)item_number();
    for (int axis = 0; axis < seed.d; axis++) {
        double value =
            element_load(source + layout_offset(seed.source, MIN(row, seed.rows - 1), axis), seed.source.type);
        element_store_real(tiles + value_position(seed, row, axis) * (seed.wide ? 8 : 4),
                           seed.wide ? TYPE_FLOAT64 : TYPE_FLOAT32, value);
    }
}

typedef struct __attribute__((aligned(16))) {
    double at[HELD_TRIALS];
} trial_values;

/* The reference distance from this thread's row to HELD_TRIALS trials. Those are padded with zeros, so that their loads
 * need no bounds check. */
INLINE trial_values measure_row(seed_arguments seed, GLOBAL const u8 *tiles, bool wide,
                                GLOBAL const trial_values *trials) {
    trial_values totals = {{0}};
    for (int first = 0; first < MIN(seed.d, REFERENCE_SUMS); first++) {
        trial_values sums = {{0}};
        for (int start = first; start < seed.d; start += VALUES_IN_FLIGHT * REFERENCE_SUMS) {
            GLOBAL const u8 *own = tiles + value_position(seed, (u32)item_number(), start) * (wide ? 8 : 4);
            GLOBAL const trial_values *others = trials + (i64)start * (MOST_TRIALS / HELD_TRIALS);
            double x[VALUES_IN_FLIGHT];
            UNROLL
            for (int j = 0; j < VALUES_IN_FLIGHT; j++) {
                x[j] = start + j * REFERENCE_SUMS < seed.d ? value_at(own, wide, j * REFERENCE_SUMS * SEEDING_TILE) : 0;
            }
            UNROLL
            for (int j = 0; j < VALUES_IN_FLIGHT; j++) {
                trial_values y = others[j * REFERENCE_SUMS * (MOST_TRIALS / HELD_TRIALS)];
                UNROLL
                for (int i = 0; i < HELD_TRIALS; i++) {
                    sums.at[i] = reference_add(sums.at[i], x[j], y.at[i]);
                }
            }
        }
        UNROLL
        for (int i = 0; i < HELD_TRIALS; i++) {
            totals.at[i] += sums.at[i];
        }
    }
    return totals;
}

INLINE i64 trial_start(seed_arguments seed, u32 trial) {
    return (i64)trial * seed.tiles * SEEDING_TILE;
}

/* A group takes a tile, and a thread a row. For each trial, writes the rows' least D if that trial were chosen, and the
 * prefix sums of those times the weights. */
DENSE_KERNEL(SEEDING_TILE, 2)
measure_trials(seed_arguments seed, GLOBAL const u8 *RESTRICT tiles, GLOBAL const double *RESTRICT weights,
               GLOBAL const trial_values *RESTRICT trials, GLOBAL const u32 *RESTRICT picks,
               GLOBAL const double *RESTRICT before, GLOBAL double *RESTRICT nearest, GLOBAL double *RESTRICT running,
               GLOBAL double *RESTRICT tile_sums) {
    LOCAL double terms[HELD_TRIALS][SEEDING_TILE + 1];
    i64 row = item_number();
    double weight = row < seed.rows ? weights[row] : 0;
    double known = seed.round > 0 ? before[trial_start(seed, picks[BEST_TRIAL]) + row] : INFINITY;
    for (u32 first = 0; first < seed.trials; first += HELD_TRIALS) {
        u32 count = MIN(HELD_TRIALS, seed.trials - first);
        trial_values found = seed.wide ? measure_row(seed, tiles, true, trials + first / HELD_TRIALS)
                                       : measure_row(seed, tiles, false, trials + first / HELD_TRIALS);
        UNROLL
        for (u32 i = 0; i < HELD_TRIALS; i++) {
            terms[i][thread_number()] = weight * fmin(known, found.at[i]);
            if (i < count) {
                nearest[trial_start(seed, first + i) + row] = fmin(known, found.at[i]);
            }
        }
        group_sync();
        if (thread_number() < count) {
            double sum = 0;
            _Pragma("unroll 16") for (u32 i = 0; i < SEEDING_TILE; i++) {
                sum += terms[thread_number()][i];
                terms[thread_number()][i] = sum;
            }
            tile_sums[(first + thread_number()) * seed.tiles + group_number()] = sum;
        }
        group_sync();
        for (u32 i = 0; i < count; i++) {
            running[trial_start(seed, first + i) + row] = terms[i][thread_number()];
        }
        group_sync();
    }
}

/* Binary search: the first of `count` non-decreasing sums for which start + sum exceeds the target. */
INLINE u32 first_passing(GLOBAL const double *sums, u32 count, double start, double target) {
    u32 low = 0;
    for (u32 high = count - 1; low < high;) {
        u32 middle = (low + high) / 2;
        bool passes = start + sums[middle] > target;
        low = passes ? low : middle + 1;
        high = passes ? middle : high;
    }
    return low;
}

/* Turns each trial's tile sums into prefix sums, and gives thread t the potential of trial t. */
INLINE double run_tile_sums(seed_arguments seed, GLOBAL double *tile_sums,
                            IN_LOCAL double (*window)[WINDOW_TILES + 1]) {
    double sum = 0;
    for (u32 first = 0; first < seed.tiles; first += WINDOW_TILES) {
        u32 own = first + thread_number() % WINDOW_TILES;
        for (u32 trial = thread_number() / WINDOW_TILES; trial < seed.trials; trial += GROUP_SIZE / WINDOW_TILES) {
            window[trial][own - first] = own < seed.tiles ? tile_sums[trial * seed.tiles + own] : 0;
        }
        group_sync();
        if (thread_number() < seed.trials) {
            _Pragma("unroll 16") for (u32 i = 0; i < WINDOW_TILES; i++) {
                sum += window[thread_number()][i];
                window[thread_number()][i] = sum;
            }
        }
        group_sync();
        for (u32 trial = thread_number() / WINDOW_TILES; trial < seed.trials && own < seed.tiles;
             trial += GROUP_SIZE / WINDOW_TILES) {
            tile_sums[trial * seed.tiles + own] = window[trial][own - first];
        }
    }
    return sum;
}

/* One group ends the round before, and draws the trials of this one. The sums start as zeros, which makes every trial
 * of round 0 the first row. */
KERNEL(GROUP_SIZE)
draw_trials(seed_arguments seed, GLOBAL const u8 *RESTRICT tiles, GLOBAL const double *RESTRICT draws,
            GLOBAL const double *RESTRICT running, GLOBAL double *tile_sums, GLOBAL u32 *picks,
            GLOBAL double *RESTRICT trials, GLOBAL i64 *RESTRICT chosen) {
    LOCAL double window[MOST_TRIALS][WINDOW_TILES + 1];
    LOCAL double potentials[MOST_TRIALS];
    u32 trial = thread_number();
    double own = run_tile_sums(seed, tile_sums, window);
    if (trial < seed.trials) {
        potentials[trial] = own;
    }
    group_sync_all();
    u32 best = 0;
    for (u32 i = 1; i < seed.trials; i++) {
        /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): other threads wrote these. */
        best = potentials[i] < potentials[best] ? i : best;
    }
    u32 row = seed.first_row;
    if (trial < seed.trials && seed.round < seed.k && potentials[best] > 0) {
        double target = seeding_target(potentials[best], draws[(i64)(seed.round - 1) * seed.trials + trial]);
        GLOBAL const double *sums = tile_sums + best * seed.tiles;
        u32 tile = first_passing(sums, seed.tiles, 0, target);
        row = tile * SEEDING_TILE;
        row += first_passing(running + trial_start(seed, best) + row, SEEDING_TILE, tile ? sums[tile - 1] : 0, target);
    }
    if (trial == best && seed.round > 0) {
        chosen[seed.round - 1] = picks[best];
        picks[BEST_TRIAL] = best;
    }
    if (trial < MOST_TRIALS) {
        picks[trial] = row;
    }
    group_sync_all();
    for (i64 i = thread_number(); i < (i64)seed.d * MOST_TRIALS; i += GROUP_SIZE) {
        trials[i] = value_at(tiles, seed.wide, value_position(seed, picks[i % MOST_TRIALS], (int)(i / MOST_TRIALS)));
    }
}
