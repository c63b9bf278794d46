/* How an exact walk takes the points of a leaf: with a team that divides them, or with one thread. */
#ifndef SEARCH_GPU_TREE_LEAVES_H
#define SEARCH_GPU_TREE_LEAVES_H

#include "search/gpu/tree/walker.h"

#if IS_TEAM

INLINE void keep_listed(walker *self, u32 count) {
    self->listed_count = count;
    if (thread_number() == 0) {
        *self->listed = count;
    }
    team_sync_all();
}

/* Each thread offers one point. The list is cut to k as soon as it has that many, and then whenever it is full. */
INLINE void scan_points(walker *self, search_arguments search, u32 start, u32 count) {
    for (u32 i = thread_number(); i < count; i += TEAM_THREADS) {
        GLOBAL const quad *point = point_at(&self->query, start + i);
        neighbor item = {exact_distance(&self->query, point, TO_POINT), record_tag(point, query_quads(&self->query))};
        if (neighbor_precedes(item, self->best.bound) &&
            !is_left_out(search, self->mask, self->own_index, item.index)) {
            heap_set(&self->best, atomic_add(self->listed, 1U), item);
        }
    }
    team_sync_all();
    u32 listed = *self->listed;
    bool cuts = listed >= (self->best.vacant ? search.k : team_capacity(search.k) - LEAF_POINTS);
    group_sort(&self->best, cuts ? listed : 0, TEAM_THREADS);
    if (cuts) {
        self->best.vacant = 0;
        self->best.bound = heap_get(&self->best, search.k - 1);
        follow_bound(self);
    }
    team_sync_all();
    keep_listed(self, cuts ? search.k : listed);
}

#else

INLINE void offer_point(walker *self, search_arguments search, GLOBAL const quad *point) {
    neighbor item = {exact_distance(&self->query, point, TO_POINT), record_tag(point, query_quads(&self->query))};
    if (neighbor_precedes(item, self->best.bound) && !is_left_out(search, self->mask, self->own_index, item.index)) {
        if (STORE == STORE_BALL) {
            ball_put(self->ball, self->ball_count++, item);
        } else {
            best_take(&self->best, item);
        }
    }
}

/* Offers up to 32 points: first the rough test, with no divergence, and then the exact test on the few that pass. The
 * rough test reads SCAN_STEP points at a time, for which the points are padded. */
INLINE void scan_points(walker *self, search_arguments search, u32 start, u32 count) {
    int quads = query_quads(&self->query);
    GLOBAL const quad *points = point_at(&self->query, start);
    u32 passed = 0;
    u32 sure = 0;
    float least = INFINITY;
    for (u32 first = 0; first < count; first += SCAN_STEP) {
        float rough[SCAN_STEP];
        float step_least = least;
        UNROLL
        for (u32 i = 0; i < SCAN_STEP; i++) {
            rough[i] = sight(&self->query, points + (first + i) * quads, TO_POINT).rough;
            step_least = fmin(step_least, first + i < count ? rough[i] : step_least);
        }
        /* With one neighbour and nothing left out, the least rough distance is itself a bound. */
        float reject = self->reject;
        if (STORE == STORE_SINGLE && !search.mask.present && search.first_own == NO_INDEX) {
            reject = fmin(reject, rough_ceiling(&self->query, rough_ceiling(&self->query, step_least)));
            passed = least > reject ? 0 : passed;
            least = step_least;
        }
        u32 bits = 0;
        u32 sure_bits = 0;
        UNROLL
        for (u32 i = 0; i < SCAN_STEP; i++) {
            bits |= rough[i] <= reject ? 1U << i : 0;
            sure_bits |= rough[i] < self->accept ? 1U << i : 0;
        }
        passed |= bits << first;
        sure |= sure_bits << first;
    }
    passed &= (u32)(((u64)1 << count) - 1);
    if (takes_whole(search)) {
        self->ball_count += (u32)count_ones(passed & sure);
        passed &= ~sure;
    }
    if (passed) {
        do {
            u32 point = (u32)bit_length(passed) - 1;
            passed ^= 1U << point;
            offer_point(self, search, points + point * quads);
        } while (passed);
        if (STORE != STORE_BALL) {
            follow_bound(self);
        }
    }
}

#endif

#endif
