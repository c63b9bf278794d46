/* One tile of a round of greedy k-means++: what each trial would gain there, and the gaps to those that win. See
 * math/seeding.h. */
#ifndef KMEANS_CPU_TRIALS_H
#define KMEANS_CPU_TRIALS_H

#include "cpu/product/sift.h"
#include "cpu/simd/measure.h"
#include "kmeans/cpu/seed.h"

enum {
    HELD_OCTETS = LANES / 2 /* that are measured at once, in four vectors */
};

_Static_assert(MARK_BITS % TILE_COLUMNS == 0, "a panel's marks lie in one word");

INLINE i64 tile_rows(const cpu_seeder *self, i64 tile_number) {
    return MIN(SEEDING_TILE, self->base.job.rows.rows - tile_number * SEEDING_TILE);
}

/* D from a trial to the STRIP_ROWS rows from `first_row` on. */
INLINE void measure_strip(const cpu_seeder *self, i64 trial, i64 first_row, int d, octet *distances) {
    for (i64 i = 0; i < STRIP_ROWS / 8; i += HELD_OCTETS) {
        measure_octets(self->trials + trial * d, (const u8 *)(self->strips + first_row * d + 8 * i), STRIP_ROWS, d,
                       WIDE_POINTS, HELD_OCTETS, distances + i);
    }
}

/* seeding_gain, for a vector of rows at once. Adding the rounder leaves a gain in the low bits, where it is summed. */
INLINE void try_by_strips(const cpu_seeder *self, i64 tile_number, i64 *gains, int d) {
    double scale = self->scale;
    for (i64 trial = 0; trial < self->trial_count; trial++) {
        long_vec total = {0};
        long_vec any = {0};
        for (i64 row = tile_number * SEEDING_TILE; row < (tile_number + 1) * SEEDING_TILE; row += STRIP_ROWS) {
            octet distances[STRIP_ROWS / 8];
            measure_strip(self, trial, row, d, distances);
            UNROLLED for (i64 i = 0; i < STRIP_ROWS / LANES; i++) {
                vec gaps = vec_load(self->gaps + row + i * LANES);
                vec saved = gaps - vec_min(distances[i / OCTET_VECS].part[i % OCTET_VECS], gaps);
                vec gain = vec_load(self->weights + row + i * LANES) * saved * scale * scale + GAIN_ROUNDER;
                total += (long_vec)gain - (long_vec)vec_splat(GAIN_ROUNDER);
                any |= (long_vec)saved;
            }
        }
        u32 is_marked = 0;
        for (int lane = 0; lane < LANES; lane++) {
            gains[trial] += total[lane];
            is_marked |= any[lane] != 0;
        }
        *seeder_marks(self, tile_number, trial) = is_marked;
    }
}

/* The filter's bound is symmetric, so the limit may go with either row of a pair. Here it goes with the column. */
INLINE void mark_by_filter(const cpu_seeder *self, i64 tile_number) {
    const packing *packed = &self->arithmetic.packed;
    const word *columns = self->row_panels + tile_number * SEEDING_TILE * packed->row_words;
    i64 end = divide_up(tile_rows(self, tile_number), TILE_COLUMNS);
    u32 *marks = seeder_marks(self, tile_number, 0);
    memset(marks, 0, (size_t)self->trial_count * TILE_MARKS * sizeof *marks);
    for (i64 top = 0; top < self->trial_count; top += TILE_ROWS) {
        const word *rows = self->trial_panels + top * packed->row_words;
        i64 height = MIN(TILE_ROWS, self->trial_count - top);
        float terms[TILE_ROWS];
        u32 passed[TILE_ROWS];
        for (int i = 0; i < TILE_ROWS; i++) {
            terms[i] = i < height ? rows[WORD_TERM * TILE_ROWS + i].real : INFINITY;
        }
        for (i64 panel = 0; (panel = sift(packed, rows, terms, columns, panel, end, passed)) < end; panel++) {
            for (i64 i = 0, first = panel * TILE_COLUMNS; i < height; i++) {
                marks[(top + i) * TILE_MARKS + first / MARK_BITS] |= passed[i] << first % MARK_BITS;
            }
        }
    }
}

INLINE void mark_all(const cpu_seeder *self, i64 tile_number, i64 trials) {
    u32 *marks = seeder_marks(self, tile_number, 0);
    for (i64 i = 0; i < trials * TILE_MARKS; i++) {
        i64 left = MAX(0, tile_rows(self, tile_number) - i % TILE_MARKS * MARK_BITS);
        marks[i] = left >= MARK_BITS ? ~0U : (1U << left) - 1;
    }
}

INLINE double measure_trial(const cpu_seeder *self, i64 trial, i64 row, double *spare) {
    return measure(row_at(&self->base.job.rows, row, spare), wide_row(self->trials + trial * self->d), self->d);
}

/* Measures the marked pairs, and unmarks those that gain nothing. */
INLINE void try_marked(const cpu_seeder *self, i64 tile_number, i64 *gains, double *spare) {
    u32 *marks = seeder_marks(self, tile_number, 0);
    for (i64 at = 0; at < TILE_MARKS; at++) {
        u32 any = 0;
        for (i64 trial = 0; trial < self->trial_count; trial++) {
            any |= marks[trial * TILE_MARKS + at];
        }
        for (; any; any &= any - 1) {
            prefetch_point(&self->base.job.rows, tile_number * SEEDING_TILE + at * MARK_BITS + __builtin_ctz(any));
        }
    }
    for (i64 at = 0; at < (i64)self->trial_count * TILE_MARKS; at++) {
        for (u32 bits = marks[at]; bits; bits &= bits - 1) {
            i64 row = tile_number * SEEDING_TILE + at % TILE_MARKS * MARK_BITS + __builtin_ctz(bits);
            double distance = measure_trial(self, at / TILE_MARKS, row, spare);
            gains[at / TILE_MARKS] += (i64)seeding_gain(self->weights[row], self->gaps[row], distance, self->scale);
            marks[at] ^= distance < self->gaps[row] ? 0 : bits & -bits;
        }
    }
}

static void try_tile(const cpu_seeder *self, i64 tile_number, int worker) {
    if (self->way == SEED_BY_STRIPS) {
        WITH_AXES(self->d, try_by_strips, self, tile_number, seeder_gains(self, worker));
        return;
    }
    if (self->way == SEED_BY_FILTER) {
        mark_by_filter(self, tile_number);
    } else {
        mark_all(self, tile_number, self->trial_count);
    }
    try_marked(self, tile_number, seeder_gains(self, worker), seeder_room(self, worker));
}

/* This and the next return whether a gap may have changed. */
INLINE bool lower_by_strips(const cpu_seeder *self, i64 tile_number, i64 trial, int d) {
    if (self->winners && !*seeder_marks(self, tile_number, trial)) {
        return false;
    }
    for (i64 row = tile_number * SEEDING_TILE; row < (tile_number + 1) * SEEDING_TILE; row += STRIP_ROWS) {
        octet distances[STRIP_ROWS / 8];
        measure_strip(self, trial, row, d, distances);
        UNROLLED for (i64 i = 0; i < STRIP_ROWS / LANES; i++) {
            double *gaps = self->gaps + row + i * LANES;
            vec_store(gaps, vec_min(distances[i / OCTET_VECS].part[i % OCTET_VECS], vec_load(gaps)));
        }
    }
    return true;
}

INLINE bool lower_marked(const cpu_seeder *self, i64 tile_number, i64 trial, double *spare) {
    const packing *packed = &self->arithmetic.packed;
    const u32 *marks = seeder_marks(self, tile_number, trial);
    u32 any = 0;
    if (!self->winners) {
        mark_all(self, tile_number, 1);
    }
    for (i64 at = 0; at < TILE_MARKS; at++) {
        any |= marks[at];
        for (u32 bits = marks[at]; bits; bits &= bits - 1) {
            i64 row = tile_number * SEEDING_TILE + at * MARK_BITS + __builtin_ctz(bits);
            double distance = measure_trial(self, trial, row, spare);
            double gap = self->gaps[row] = MIN(self->gaps[row], distance);
            if (self->way == SEED_BY_FILTER) {
                *packing_term(packed, self->row_panels, TILE_COLUMNS, row) =
                    gap > 0 ? filter_threshold(packed->bound, self->terms[row], gap) : NAN;
            }
        }
    }
    return any;
}

INLINE double sum_tile(const cpu_seeder *self, i64 tile_number) {
    octet sums = {0};
    for (i64 row = tile_number * SEEDING_TILE; row < (tile_number + 1) * SEEDING_TILE; row += REFERENCE_SUMS) {
        for (i64 i = 0; i < OCTET_VECS; i++) {
            sums.part[i] += vec_load(self->weights + row + i * LANES) * vec_load(self->gaps + row + i * LANES);
        }
    }
    double total = 0;
    for (int i = 0; i < REFERENCE_SUMS; i++) {
        total += sums.part[i / LANES][i % LANES];
    }
    return total;
}

static void lower_tile(const cpu_seeder *self, i64 tile_number, int worker) {
    bool is_changed = false;
    for (int i = 0; i < self->winner_count; i++) {
        i64 trial = self->winners ? self->winners[i] : 0;
        is_changed |= self->way == SEED_BY_STRIPS ? WITH_AXES(self->d, lower_by_strips, self, tile_number, trial)
                                                  : lower_marked(self, tile_number, trial, seeder_room(self, worker));
    }
    if (is_changed) {
        self->base.tile_sums[tile_number] = sum_tile(self, tile_number);
    }
}

#endif
