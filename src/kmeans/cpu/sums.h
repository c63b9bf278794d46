/* Moves a row from one centre's superaccumulators to another's: see math/exact_sum.h. */
#ifndef KMEANS_CPU_SUMS_H
#define KMEANS_CPU_SUMS_H

#include <string.h>

#include "cpu/simd/measure.h"
#include "kmeans/cpu/state.h"

/* Up to this many limbs, vector code updates them all. With more, it is quicker to touch only a term's own three. */
enum {
    MOST_SWEPT_LIMBS = 5
};

typedef u64 limb_vec __attribute__((vector_size(sizeof(vec))));
typedef i64 signed_limb_vec __attribute__((vector_size(sizeof(vec))));

/* exact_add for LANES adjacent columns. `flip` is all ones to take the terms away. */
INLINE void add_lanes(i64 *limbs, i64 stride, sum_format format, vec terms, u64 flip) {
    limb_vec bits = (limb_vec)terms;
    limb_vec field = bits >> 52 & 2047;
    limb_vec is_subnormal = (limb_vec)(field == 0);
    limb_vec mantissa = (bits & (((u64)1 << 52) - 1)) | (~is_subnormal & (u64)1 << 52);
    limb_vec negative = (0 - (bits >> 63)) ^ flip;
    signed_limb_vec offset = (signed_limb_vec)(field - is_subnormal) + (LOWEST_EXPONENT - 1 - format.lowest);
    for (i64 j = 0; j < format.limbs; j++, offset -= LIMB_BITS) {
        limb_vec up = mantissa << (limb_vec)(offset & 63) & (limb_vec)((offset & ~63) == 0);
        limb_vec down = mantissa >> (limb_vec)(-offset & 63) & (limb_vec)((-offset & ~63) == 0);
        limb_vec sums;
        memcpy(&sums, limbs + j * stride, sizeof sums);
        sums += (((up | down) & LIMB_MASK) ^ negative) - negative;
        memcpy(limbs + j * stride, &sums, sizeof sums);
    }
}

/* `terms` is w·x, and then w. */
static void add_terms(const cpu_clustering *self, sum_copy copy, i64 centre, const double *terms, bool takes_away) {
    sum_format format = self->base.job.format;
    i64 columns = self->d + 1;
    i64 *limbs = copy.limbs + cluster_sum_count(centre, self->d, format);
    while (self->copies < self->workers &&
           atomic_exchange_explicit(copy.flags + centre, SUMS_LOCKED, memory_order_acquire) == SUMS_LOCKED) {
        os_yield();
    }
    i64 column = 0;
    for (; LANES > 2 && format.limbs <= MOST_SWEPT_LIMBS && column + LANES <= columns; column += LANES) {
        add_lanes(limbs + column, columns, format, vec_load(terms + column), 0 - (u64)takes_away);
    }
    for (; column < columns; column++) {
        exact_add(limbs + column, columns, format.lowest, takes_away ? -terms[column] : terms[column]);
    }
    atomic_store_explicit(copy.flags + centre, SUMS_CHANGED, memory_order_release);
}

/* Gives the row its label, and returns whether that is new. Overwrites the worker's row. */
INLINE bool relabel(const cpu_clustering *self, i64 row, i32 label, int worker) {
    i32 before = self->labels[row];
    if (label == before) {
        return false;
    }
    self->labels[row] = label;
    double weight = weight_at(&self->base.job.weights, row);
    double *terms = worker_row(self, worker);
    row_view x = row_at(&self->base.job.points, row, terms);
    for (i64 axis = 0, d = self->d; axis < d; axis++) {
        terms[axis] = weight * row_value(x, axis);
    }
    terms[self->d] = weight;
    sum_copy copy = sum_copy_at(self, worker % self->copies);
    add_terms(self, copy, label, terms, false);
    if (before != NO_LABEL) {
        add_terms(self, copy, before, terms, true);
    }
    return true;
}

#endif
