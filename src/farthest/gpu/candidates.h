/* The best of many threads' candidates: the greatest gap, and then the lowest row. */
#ifndef FARTHEST_GPU_CANDIDATES_H
#define FARTHEST_GPU_CANDIDATES_H

#include "farthest/gpu/arguments.h"
#include "gpu/prelude.h"

#define WARPS (GROUP_SIZE / WARP_SIZE)

typedef struct {
    candidate warps[2][WARPS]; /* taken in turn, which saves a barrier */
#ifndef __CUDACC__
    candidate threads[GROUP_SIZE];
#endif
} contest;

INLINE candidate candidate_of(u64 gap, u32 row) {
    candidate own = {gap, row, 0};
    return own;
}

INLINE candidate better_of(candidate one, candidate other) {
    bool wins = reference_precedes(other.gap, one.row, one.gap, other.row);
    return candidate_of(wins ? one.gap : other.gap, wins ? one.row : other.row);
}

/* For the first thread of each warp. The whole group must call it. */
INLINE candidate best_in_warp(candidate own, IN_LOCAL contest *shared) {
#ifdef __CUDACC__
    UNROLL
    for (int step = WARP_SIZE / 2; step > 0; step /= 2) {
        own = better_of(own, candidate_of(__shfl_xor_sync(~0U, own.gap, step), __shfl_xor_sync(~0U, own.row, step)));
    }
#else
    shared->threads[thread_number()] = own;
    group_sync();
    for (u32 lane = 1; lane < (thread_number() % WARP_SIZE ? 0 : WARP_SIZE); lane++) {
        own = better_of(own, shared->threads[thread_number() + lane]);
    }
    group_sync();
#endif
    return own;
}

/* For every thread. `turn` must rise by one from call to call. */
INLINE candidate best_in_group(candidate own, IN_LOCAL contest *shared, u32 turn) {
    IN_LOCAL candidate *warps = shared->warps[turn % 2];
    own = best_in_warp(own, shared);
    if (thread_number() % WARP_SIZE == 0) {
        warps[thread_number() / WARP_SIZE] = own;
    }
    group_sync_all();
    return better_of(better_of(better_of(warps[0], warps[1]), better_of(warps[2], warps[3])),
                     better_of(better_of(warps[4], warps[5]), better_of(warps[6], warps[7])));
}

#endif
