/* A tile's sum, as math/seeding.h defines it. */
#ifndef KMEANS_GPU_TILE_SUM_H
#define KMEANS_GPU_TILE_SUM_H

#include "gpu/measure.h"
#include "kmeans/gpu/arguments.h"

/* Every thread of the group must call it, with its row's term. `terms` is room for them all. */
INLINE void sum_tile(double term, IN_LOCAL double *terms, GLOBAL double *tile_sum) {
    terms[thread_number()] = term;
    group_sync();
    if (thread_number() < REFERENCE_SUMS) {
        for (u32 i = thread_number() + REFERENCE_SUMS; i < SEEDING_TILE; i += REFERENCE_SUMS) {
            term += terms[i];
        }
        terms[thread_number()] = term;
    }
    group_sync();
    if (thread_number() == 0) {
        *tile_sum = measure_total(terms);
    }
}

#endif
