/* Each query's list of candidates, in shared memory. The whole group calls these together, and each ends with a
 * barrier. */
#ifndef SEARCH_GPU_SCAN_LISTS_H
#define SEARCH_GPU_SCAN_LISTS_H

#include "search/gpu/scan/measure.h"

typedef struct __attribute__((aligned(16))) {
    u32 lane[4];
} quad_of_words;

#define SLOT_BITS 9 /* of a minimum, which hold its number so that no two are equal */
#define RANKED_QUADS (MIN(ROOM, FEWEST_MINIMA) / 4)
#define NO_MINIMUM 0x7FFFFE00U
#define MOST_SHORT_ROW 16 /* one thread measures a pair up to here, and eight do beyond */

INLINE u32 list_length(IN_LOCAL const workspace *shared, u32 query) {
    return MIN(shared->counts[query], ROOM);
}

INLINE void lower_reject(IN_LOCAL workspace *shared, int d, u32 query, float rough) {
    atomic_min(&shared->rejects[query], bits_of_float(scan_ceiling(d, scan_ceiling(d, rough))));
}

/* Drops the entries that are NaN or beyond the reject. */
INLINE void compact_lists(IN_LOCAL workspace *shared) {
    float roughs[ENTRIES / GROUP_SIZE];
    u32 indices[ENTRIES / GROUP_SIZE];
    UNROLL
    for (u32 i = 0; i < ENTRIES / GROUP_SIZE; i++) {
        u32 entry = i * GROUP_SIZE + thread_here();
        bool exists = entry % ROOM < shared->counts[entry / ROOM];
        roughs[i] = exists ? shared->roughs[entry] : NAN;
        indices[i] = exists ? shared->indices[entry] : 0;
    }
    group_sync();
    if (thread_here() < QUERIES) {
        shared->counts[thread_here()] = 0;
    }
    group_sync();
    UNROLL
    for (u32 i = 0; i < ENTRIES / GROUP_SIZE; i++) {
        u32 query = (i * GROUP_SIZE + thread_here()) / ROOM;
        if (roughs[i] <= float_of_bits(shared->rejects[query])) {
            u32 entry = query * ROOM + atomic_add(&shared->counts[query], 1U);
            shared->roughs[entry] = roughs[i];
            shared->indices[entry] = indices[i];
        }
    }
    group_sync();
}

INLINE void offer_minimum(IN_LOCAL workspace *shared, u32 minima, u32 query, u32 slot, float rough) {
    slot &= minima - 1;
    if (rough <= FLT_MAX) {
        u32 rounded_up = ((bits_of_float(rough) >> SLOT_BITS) + 1) << SLOT_BITS;
        atomic_min(&shared->scratch.minima[query * minima + slot], rounded_up | slot);
    }
}

/* Deals each query's listed and pending points into a few sets. At least k points are as near as the k-th least of
 * those sets' minima, and seldom many more are. */
INLINE void lower_rejects(scanner *self, scan_arguments scan, bool is_wanted) {
    IN_LOCAL workspace *shared = self->shared;
    u32 minima = scan.minima;
    u32 lane = thread_here() % TEAM;
    self->staged_end = 0;
    group_sync();
    NO_UNROLL
    for (u32 entry = thread_here(); entry < QUERIES * minima; entry += GROUP_SIZE) {
        shared->scratch.minima[entry] = NO_MINIMUM | (entry & (minima - 1));
    }
    group_sync();
    UNROLL
    for (u32 i = 0; i < HELD_QUERIES; i++) {
        u32 query = own_query(i);
        UNROLL
        for (u32 j = 0; j < 4; j++) {
            offer_minimum(shared, minima, query, lane + j * (minima / 4),
                          fmin(self->pending[i][j], self->pending[i][j + 4]));
        }
        NO_UNROLL
        for (u32 slot = lane; slot < list_length(shared, query); slot += TEAM) {
            offer_minimum(shared, minima, query, slot, shared->roughs[query * ROOM + slot]);
        }
    }
    group_sync();
    NO_UNROLL
    for (u32 entry = thread_here(); is_wanted && entry < QUERIES * minima; entry += GROUP_SIZE) {
        IN_LOCAL const quad_of_words *others =
            (IN_LOCAL const quad_of_words *)(shared->scratch.minima + (entry & ~(minima - 1)));
        u32 own = shared->scratch.minima[entry];
        u32 rank = 0;
        NO_UNROLL
        for (u32 i = 0; own < bits_of_float(INFINITY) && i < minima / 4; i += RANKED_QUADS) {
            UNROLL
            for (u32 part = 0; part < RANKED_QUADS; part++) {
                quad_of_words four = others[i + part];
                UNROLL
                for (u32 j = 0; j < 4; j++) {
                    rank += (four.lane[j] - own) >> 31;
                }
            }
        }
        if (own < bits_of_float(INFINITY) && rank + 1 == scan.search.k) {
            lower_reject(shared, scan.search.d, entry >> lowest_bit(minima), float_of_bits(own));
        }
    }
    group_sync();
}

/* Puts the reference distances of all the entries in the scratch, and returns the length of the longest list. */
INLINE u32 measure_lists(scanner *self, scan_arguments scan, bool is_wanted) {
    IN_LOCAL workspace *shared = self->shared;
    self->staged_end = 0;
    if (thread_here() == 0) {
        shared->longest = 1;
    }
    group_sync();
    if (is_wanted && thread_here() < QUERIES && list_length(shared, thread_here()) > 1) {
        atomic_max(&shared->longest, list_length(shared, thread_here()));
    }
    group_sync();
    u32 longest = shared->longest;
    bool is_short = scan.search.d <= MOST_SHORT_ROW;
    u32 sharing = is_short ? 1 : REFERENCE_SUMS;
    u32 first = 0;
    do {
        u32 item = first + thread_here() / sharing;
        u32 query = item % QUERIES;
        u32 entry = query * ROOM + item / QUERIES;
        bool exists = item / QUERIES < list_length(shared, query);
        if (exists && is_short) {
            shared->scratch.exact[entry] = exact_key(self, scan, query, shared->indices[entry]);
        } else if (exists) {
            shared->sums[thread_here()] =
                exact_sum(self, scan, query, shared->indices[entry], (int)(thread_here() % REFERENCE_SUMS), 8);
        }
        warp_sync();
        if (exists && !is_short && thread_here() % REFERENCE_SUMS == 0) {
            double total = 0;
            for (u32 i = 0; i < REFERENCE_SUMS; i++) {
                total += shared->sums[thread_here() + i];
            }
            shared->scratch.exact[entry] = metric_key(total);
        }
        warp_sync();
        first += GROUP_SIZE / sharing;
    } while (first < QUERIES * longest);
    group_sync();
    return longest;
}

INLINE neighbor list_entry(IN_LOCAL const workspace *shared, u32 query, u32 slot) {
    neighbor item = {shared->scratch.exact[query * ROOM + slot], shared->indices[query * ROOM + slot]};
    return item;
}

INLINE u32 rank_in_list(IN_LOCAL const workspace *shared, u32 query, neighbor item) {
    u32 rank = 0;
    for (u32 slot = 0, length = list_length(shared, query); slot < length; slot++) {
        rank += neighbor_precedes(list_entry(shared, query, slot), item);
    }
    return rank;
}

/* Marks all but the k best of each measured list as NaN, and makes the k-th its bound. */
INLINE void cut_lists(IN_LOCAL workspace *shared, scan_arguments scan, bool is_wanted) {
    NO_UNROLL
    for (u32 entry = thread_here(); is_wanted && entry < ENTRIES; entry += GROUP_SIZE) {
        u32 query = entry / ROOM;
        if (entry % ROOM < shared->counts[query]) {
            neighbor item = list_entry(shared, query, entry % ROOM);
            u32 rank = rank_in_list(shared, query, item);
            if (rank >= scan.search.k) {
                shared->roughs[entry] = NAN;
            } else if (rank + 1 == scan.search.k && neighbor_precedes(item, bound_of(shared, query))) {
                shared->bound_distances[query] = item.distance;
                shared->bound_indices[query] = item.index;
                lower_reject(shared, scan.search.d, query, shared->roughs[entry]);
            }
        }
    }
    group_sync();
}

#endif
