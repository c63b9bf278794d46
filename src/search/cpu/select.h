/* Sorting and selecting neighbours by (distance, index), with few branches that depend on the data. */
#ifndef SEARCH_CPU_SELECT_H
#define SEARCH_CPU_SELECT_H

#include <string.h>

#include "base/pool.h"
#include "cpu/simd/vec.h"
#include "search/cpu/search.h"

enum {
    RANK_BITS = 6,
    MOST_RANKED = 1 << RANK_BITS,
    LONG_LIST = 1 << 14
};

/* Only brute force meets negative distances, and says so before it includes this. */
INLINE u64 neighbor_key(double distance) {
#ifdef HAS_SIGNED_DISTANCES
    return metric_signed_key(distance);
#else
    return metric_key(distance);
#endif
}

INLINE bool neighbor_precedes(neighbor a, neighbor b) {
    return reference_precedes(neighbor_key(a.distance), (u32)a.index, neighbor_key(b.distance), (u32)b.index);
}

INLINE void insertion_sort(const neighbor *from, neighbor *items, i64 count) {
    for (i64 i = 0; i < count; i++) {
        neighbor item = from[i];
        i64 position = i;
        for (; position > 0 && neighbor_precedes(item, items[position - 1]); position--) {
            items[position] = items[position - 1];
        }
        items[position] = item;
    }
}

/* A rank sort: counts, in vectors, how many truncated keys are below each. An insertion sort then mends near-ties. */
static void rank_sort(neighbor *items, int count) {
    u64 least = UINT64_MAX;
    u64 most = 0;
    for (int i = 0; i < count; i++) {
        least = MIN(least, neighbor_key(items[i].distance));
        most = MAX(most, neighbor_key(items[i].distance));
    }
    int shift = MAX(0, 64 - __builtin_clzll((most - least) | 1) - (31 - RANK_BITS));
    _Alignas(64) i32 keys[MOST_RANKED] = {0};
    _Alignas(64) i32 ranks[MOST_RANKED];
    for (int i = 0; i < count; i++) {
        i32 key = (i32)((neighbor_key(items[i].distance) - least) >> shift);
        keys[i] = key << RANK_BITS | i;
    }
    for (int first = 0; first < count; first += 2 * INT_LANES) {
        int_vec own[2];
        int_vec below[2] = {{0}, {0}};
        memcpy(own, keys + first, sizeof own);
        for (int i = 0; i < count; i++) {
            below[0] -= own[0] > keys[i];
            below[1] -= own[1] > keys[i];
        }
        memcpy(ranks + first, below, sizeof below);
    }
    neighbor ranked[MOST_RANKED];
    for (int i = 0; i < count; i++) {
        ranked[ranks[i]] = items[i];
    }
    insertion_sort(ranked, items, count);
}

/* Partitions, and returns the pivot's position. The pivot is chosen by a hash, so that no order of input is slow. */
static i64 partition(neighbor *items, i64 count) {
    u64 hash = (neighbor_key(items[0].distance) ^ items[count / 2].index ^ (u64)count) * 0x9E3779B97F4A7C15U;
    i64 drawn = (i64)((hash >> 32) % (u64)count);
    neighbor pivot = items[drawn];
    items[drawn] = items[count - 1];
    i64 below = 0;
    for (i64 i = 0; i < count - 1; i++) {
        neighbor item = items[i];
        items[i] = items[below];
        items[below] = item;
        below += neighbor_precedes(item, pivot);
    }
    items[count - 1] = items[below];
    items[below] = pivot;
    return below;
}

/* A partial quicksort: puts the items of ranks [first, end) in position, with all lower ones before them. A cancelled
 * call may leave them in any order. */
static void sort_ranks(neighbor *items, i64 count, i64 first, i64 end) {
    while (count > MOST_RANKED && end > 0) {
        if (count >= LONG_LIST && pool_should_stop()) {
            return;
        }
        i64 pivot = partition(items, count);
        if (pivot + 1 < end) {
            sort_ranks(items + pivot + 1, count - pivot - 1, first - pivot - 1, end - pivot - 1);
        }
        count = first < pivot ? pivot : 0;
        end = MIN(end, pivot);
    }
    if (count > 3 && count <= MOST_RANKED) {
        rank_sort(items, (int)count);
    } else if (count <= 3) {
        insertion_sort(items, items, count);
    }
}

#endif
