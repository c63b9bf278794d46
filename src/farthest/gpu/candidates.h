/* The best of many threads' candidates: the greatest gap, and then the lowest row. */
#ifndef FARTHEST_GPU_CANDIDATES_H
#define FARTHEST_GPU_CANDIDATES_H

#include "farthest/gpu/arguments.h"
#include "gpu/prelude.h"

#ifdef __CUDACC__
#define MOST_THREADS LARGE_GROUP_SIZE
#else
#define MOST_THREADS GROUP_SIZE
#endif
#define MOST_WARPS (MOST_THREADS / WARP_SIZE)

typedef struct {
    candidate warps[2][MOST_WARPS]; /* taken in turn, which saves a barrier */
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

#ifdef __CUDACC__

/* Of the first `width` lanes, whose candidates the other lanes repeat. The gaps' high words seldom tie. */
INLINE candidate best_in_lanes(candidate own, int width) {
    u32 high = (u32)(own.gap >> 32);
#if __CUDA_ARCH__ >= 800
    u32 highest = __reduce_max_sync(~0U, high);
#else
    u32 highest = high;
    UNROLL
    for (int step = width / 2; step > 0; step /= 2) {
        highest = max(highest, __shfl_xor_sync(~0U, highest, step));
    }
#endif
    u32 tied = __ballot_sync(~0U, high == highest && own.gap > 0) & ~0U >> (WARP_SIZE - width);
    if (!(tied & (tied - 1))) {
        int lane = MAX(bit_length(tied) - 1, 0);
        return candidate_of(__shfl_sync(~0U, own.gap, lane), __shfl_sync(~0U, own.row, lane));
    }
    UNROLL
    for (int step = width / 2; step > 0; step /= 2) {
        own = better_of(own, candidate_of(__shfl_xor_sync(~0U, own.gap, step), __shfl_xor_sync(~0U, own.row, step)));
    }
    return own;
}

#define best_in_warp(own, shared) best_in_lanes(own, WARP_SIZE)

INLINE candidate best_of_warps(const candidate *warps) {
    u32 lane = thread_number();
    return group_size() == GROUP_SIZE ? best_in_lanes(warps[lane % (GROUP_SIZE / WARP_SIZE)], GROUP_SIZE / WARP_SIZE)
                                      : best_in_lanes(warps[lane % MOST_WARPS], MOST_WARPS);
}

#else

/* For the first thread of each warp. The whole group must call it. */
INLINE candidate best_in_warp(candidate own, IN_LOCAL contest *shared) {
    shared->threads[thread_number()] = own;
    group_sync();
    for (u32 lane = 1; lane < (thread_number() % WARP_SIZE ? 0 : WARP_SIZE); lane++) {
        own = better_of(own, shared->threads[thread_number() + lane]);
    }
    group_sync();
    return own;
}

INLINE candidate best_of_warps(IN_LOCAL const candidate *warps) {
    candidate best = warps[0];
    for (int warp = 1; warp < MOST_WARPS; warp++) {
        best = better_of(best, warps[warp]);
    }
    return best;
}

#endif

/* For every thread. `turn` must rise by one from call to call. */
INLINE candidate best_in_group(candidate own, IN_LOCAL contest *shared, u32 turn) {
    IN_LOCAL candidate *warps = shared->warps[turn % 2];
    own = best_in_warp(own, shared);
    if (thread_number() % WARP_SIZE == 0) {
        warps[thread_number() / WARP_SIZE] = own;
    }
    group_sync_all();
    return best_of_warps(warps);
}

#endif
