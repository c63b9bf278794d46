/* Moves a row from one centre's superaccumulators to another's: see math/exact_sum.h.
 *
 * A term is cut into limbs from the top down, by floating-point additions. Adding a limb's rounder leaves the nearest
 * whole number of that limb's units in the low bits of the sum, and the remainder is exact. The pieces may differ in
 * sign, unlike exact_split's, but have the same total and keep to the same bound. */
#ifndef KMEANS_CPU_SUMS_H
#define KMEANS_CPU_SUMS_H

#include <string.h>

#include "cpu/simd/measure.h"
#include "kmeans/cpu/state.h"

enum {
    MOST_SWEPT_LIMBS = 6 /* with more, it is quicker to touch only a term's own three */
};

/* Two centres' sums. `from` is NULL for a row that had no label. */
typedef struct {
    i64 *to;
    i64 *from;
    i64 stride;
    sum_format format;
} sum_move;

/* 1.5 × 2⁵² of the limb's units. It is finite, since the format holds a weight, and none is above 2⁵⁰⁰. */
INLINE double limb_rounder(sum_format format, i32 limb) {
    return double_of_bits((u64)(format.lowest + LIMB_BITS * limb + 52 + 1023) << 52 | (u64)1 << 51);
}

INLINE void add_pieces(i64 *limbs, long_vec pieces) {
    long_vec sums;
    memcpy(&sums, limbs, sizeof sums);
    sums += pieces;
    memcpy(limbs, &sums, sizeof sums);
}

/* The terms of LANES adjacent columns. */
INLINE void sweep_terms(sum_move move, i64 column, vec terms) {
    for (i32 limb = move.format.limbs - 1; limb >= 0; limb--) {
        vec rounder = vec_splat(limb_rounder(move.format, limb));
        vec rounded = terms + rounder;
        long_vec pieces = (long_vec)rounded - (long_vec)rounder;
        terms -= rounded - rounder;
        add_pieces(move.to + limb * move.stride + column, pieces);
        if (move.from) {
            add_pieces(move.from + limb * move.stride + column, -pieces);
        }
    }
}

INLINE void sweep_term(sum_move move, i64 column, double term) {
    for (i32 limb = move.format.limbs - 1; limb >= 0; limb--) {
        double rounder = limb_rounder(move.format, limb);
        double rounded = term + rounder;
        i64 piece = (i64)bits_of_double(rounded) - (i64)bits_of_double(rounder);
        term -= rounded - rounder;
        move.to[limb * move.stride + column] += piece;
        if (move.from) {
            move.from[limb * move.stride + column] -= piece;
        }
    }
}

/* A constant number of limbs keeps their rounders in registers. */
INLINE void sweep_row(sum_move move, row_view x, double weight, i64 d, i32 limbs) {
    move.format.limbs = limbs;
    i64 axis = 0;
    for (; axis + LANES <= d; axis += LANES) {
        sweep_terms(move, axis, weight * row_load(x, axis));
    }
    for (; axis < d; axis++) {
        sweep_term(move, axis, weight * row_value(x, axis));
    }
    sweep_term(move, d, weight);
}

INLINE void move_terms(sum_move move, row_view x, double weight, i64 d) {
    i32 limbs = move.format.limbs;
    if (limbs > MOST_SWEPT_LIMBS) {
        for (i64 column = 0; column <= d; column++) {
            double term = column < d ? weight * row_value(x, column) : weight;
            exact_add(move.to + column, move.stride, move.format.lowest, term);
            if (move.from) {
                exact_add(move.from + column, move.stride, move.format.lowest, -term);
            }
        }
    } else if (limbs == 2) {
        sweep_row(move, x, weight, d, 2);
    } else if (limbs == 3) {
        sweep_row(move, x, weight, d, 3);
    } else {
        sweep_row(move, x, weight, d, limbs);
    }
}

INLINE void lock_sums(sum_copy copy, i32 centre) {
    while (centre != NO_LABEL &&
           atomic_exchange_explicit(copy.flags + centre, SUMS_LOCKED, memory_order_acquire) == SUMS_LOCKED) {
        os_yield();
    }
}

INLINE void release_sums(sum_copy copy, i32 centre) {
    if (centre != NO_LABEL) {
        atomic_store_explicit(copy.flags + centre, SUMS_CHANGED, memory_order_release);
    }
}

/* Every worker locks the lower centre first, so no two can wait for each other. */
static void move_row(const cpu_clustering *self, i64 row, i32 from, i32 to, int worker) {
    const cluster_job *job = &self->base.job;
    bool is_shared = self->copies < self->workers;
    sum_copy copy = sum_copy_at(self, is_shared ? worker % self->copies : worker);
    i64 each = cluster_sum_count(1, self->d, job->format);
    sum_move move = {copy.limbs + to * each, from == NO_LABEL ? NULL : copy.limbs + from * each, self->d + 1,
                     job->format};
    row_view x = row_at(&job->points, row, worker_row(self, worker));
    if (is_shared) {
        lock_sums(copy, MIN(from, to));
        lock_sums(copy, MAX(from, to));
    }
    move_terms(move, x, weight_at(&job->weights, row), self->d);
    release_sums(copy, from);
    release_sums(copy, to);
}

/* Gives the row its label, and returns whether that is new. Overwrites the worker's row. */
INLINE bool relabel(const cpu_clustering *self, i64 row, i32 label, int worker) {
    i32 before = self->labels[row];
    if (label != before) {
        self->labels[row] = label;
        move_row(self, row, before, label, worker);
    }
    return label != before;
}

#endif
