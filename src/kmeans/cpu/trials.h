/* One tile of a round of greedy k-means++: which trial centres would be nearest to which rows, and each trial's
 * potential over the tile. See math/seeding.h. */
#ifndef KMEANS_CPU_TRIALS_H
#define KMEANS_CPU_TRIALS_H

#include "cpu/product/sift.h"
#include "cpu/simd/measure.h"
#include "kmeans/cpu/state.h"

/* The filter's bound is symmetric, so the limit may go with either row of a pair. Here it goes with the column. */
INLINE void suspect_by_filter(const seeding_round *round, i64 first, i64 count, u16 *suspects) {
    const packing *packed = round->packed;
    const word *columns = round->row_panels + first * packed->row_words;
    i64 end = divide_up(count, TILE_COLUMNS);
    memset(suspects, 0, SEEDING_TILE * sizeof *suspects);
    for (int top = 0; top < round->job->trials; top += TILE_ROWS) {
        const word *rows = round->trial_panels + top * packed->row_words;
        int height = MIN(TILE_ROWS, round->job->trials - top);
        float terms[TILE_ROWS];
        u32 passed[TILE_ROWS];
        for (int i = 0; i < TILE_ROWS; i++) {
            terms[i] = i < height ? rows[WORD_TERM * TILE_ROWS + i].real : INFINITY;
        }
        for (i64 panel = 0; (panel = sift(packed, rows, terms, columns, panel, end, passed)) < end; panel++) {
            for (int i = 0; i < height; i++) {
                for (u32 bits = passed[i]; bits; bits &= bits - 1) {
                    suspects[panel * TILE_COLUMNS + __builtin_ctz(bits)] |= (u16)(1 << (top + i));
                }
            }
        }
    }
}

INLINE void suspect_directly(const seeding_round *round, i64 first, i64 count, u16 *suspects, double *spare, int d) {
    const seeding_job *job = round->job;
    double few[SEEDING_TILE * 4];
    if (d <= 4) {
        array_read(&job->rows, first * d, count * d, few);
    }
    for (i64 i = 0; i < count; i++) {
        if (d > 4) {
            array_read(&job->rows, (first + i) * d, d, spare);
        }
        u32 bits = 0;
        for (int top = 0; top < job->trials; top += 8) {
            octet some;
            measure_octets(d <= 4 ? few + i * d : spare, (const u8 *)(round->octets + top), MOST_TRIALS, d, WIDE_POINTS,
                           1, &some);
            bits |= octet_within(some, round->nearest[first + i]) << top;
        }
        suspects[i] = (u16)(bits & ((1U << job->trials) - 1));
    }
}

INLINE u32 sum_trials(const seeding_round *round, i64 first, i64 count, double *spare, double *sums) {
    const seeding_job *job = round->job;
    int d = (int)job->rows.columns;
    vec totals[MOST_TRIALS / LANES] = {0};
    u32 all_gains = 0;
    for (i64 row = first; row < first + count; row++) {
        double nearest = round->nearest[row];
        vec term = vec_splat(job->weights[row] * nearest);
        if (!round->gains[row]) {
            UNROLLED for (i64 i = 0; i < MOST_TRIALS / LANES; i++) {
                totals[i] += term;
            }
            continue;
        }
        double terms[MOST_TRIALS];
        UNROLLED for (i64 i = 0; i < MOST_TRIALS / LANES; i++) {
            vec_store(terms + i * LANES, term);
        }
        row_view x = row_at(&job->rows, row, spare);
        u32 gains = 0;
        for (u32 bits = round->gains[row]; bits; bits &= bits - 1) {
            i64 trial = __builtin_ctz(bits);
            double distance = measure(x, wide_row(round->trials + trial * d), d);
            terms[trial] = job->weights[row] * MIN(distance, nearest);
            gains |= (u32)(distance < nearest) << trial;
        }
        UNROLLED for (i64 i = 0; i < MOST_TRIALS / LANES; i++) {
            totals[i] += vec_load(terms + i * LANES);
        }
        round->gains[row] = (u16)gains;
        all_gains |= gains;
    }
    UNROLLED for (i64 i = 0; i < MOST_TRIALS / LANES; i++) {
        vec_store(sums + i * LANES, totals[i]);
    }
    return all_gains;
}

static u32 try_tile(const seeding_round *round, i64 tile_number, double *spare, double *sums) {
    const nmst_array *rows = &round->job->rows;
    i64 first = tile_number * SEEDING_TILE;
    i64 count = MIN(SEEDING_TILE, rows->rows - first);
    u16 *suspects = round->gains + first;
    if (round->packed) {
        suspect_by_filter(round, first, count, suspects);
    } else if (rows->columns == 2) {
        suspect_directly(round, first, count, suspects, spare, 2);
    } else if (rows->columns == 3) {
        suspect_directly(round, first, count, suspects, spare, 3);
    } else {
        suspect_directly(round, first, count, suspects, spare, (int)rows->columns);
    }
    u16 any = 0;
    for (i64 i = 0; i < count; i++) {
        any |= suspects[i];
        if (round->packed && suspects[i]) {
            prefetch_point(rows, first + i);
        }
    }
    return any ? sum_trials(round, first, count, spare, sums) : 0;
}

#endif
