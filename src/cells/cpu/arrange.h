/* Orders one query's neighbours by (D, second, shift). They are sorted by a short key, which rises with D, and then
 * each run of equal keys is sorted exactly. In a crystal most are in such runs. */
#ifndef CELLS_CPU_ARRANGE_H
#define CELLS_CPU_ARRANGE_H

#include <string.h>

#include "base/pool.h"
#include "cells/cpu/list.h"
#include "cpu/simd/vec.h"

enum {
    RANK_BITS = 7,
    MOST_RANKED = 1 << RANK_BITS,
    KEY_BITS = 24,
    DIGIT_BITS = 8,
    RANKED_VECS = 4,
    LOOSEST_LIMIT = 64,
    LONG_RUN = 1 << 14
};

INLINE bool entry_precedes(const pair_row *row, u32 a, u32 b) {
    if (row->distances[a] != row->distances[b]) {
        return row->distances[a] < row->distances[b];
    }
    u64 one = bits_of_double(row->labels[a]);
    u64 other = bits_of_double(row->labels[b]);
    if (label_row(one) != label_row(other)) {
        return one < other;
    }
    /* Two images of one point, so the row has its shifts. */
    return shift_precedes(row->shifts[a], row->shifts[b]);
}

static void insert_entries(const pair_row *row, u32 *order, i64 count) {
    for (i64 i = 1; i < count; i++) {
        u32 entry = order[i];
        i64 position = i;
        for (; position > 0 && entry_precedes(row, entry, order[position - 1]); position--) {
            order[position] = order[position - 1];
        }
        order[position] = entry;
    }
}

/* A rank sort by (D, second), which leaves only the images of one point to be inserted. */
static void rank_entries(const pair_row *row, u32 *order, int count) {
    i64 distances[MOST_RANKED + LANES];
    i64 labels[MOST_RANKED + LANES];
    i64 ranks[MOST_RANKED + LANES];
    memset(distances + count, 0, sizeof(long_vec));
    memset(labels + count, 0, sizeof(long_vec));
    for (int i = 0; i < count; i++) {
        distances[i] = (i64)bits_of_double(row->distances[order[i]]);
        labels[i] = (i64)label_row(bits_of_double(row->labels[order[i]])) << 32 | order[i];
    }
    for (int first = 0; first < count; first += LANES) {
        long_vec own_distances;
        long_vec own_labels;
        long_vec below = {0};
        memcpy(&own_distances, distances + first, sizeof own_distances);
        memcpy(&own_labels, labels + first, sizeof own_labels);
        for (int i = 0; i < count; i++) {
            /* One less where the label is lower, and then the sign of the difference. */
            long_vec gap = distances[i] - own_distances + ((labels[i] - own_labels) >> 63);
            below -= gap >> 63;
        }
        memcpy(ranks + first, &below, sizeof below);
    }
    for (int i = 0; i < count; i++) {
        order[ranks[i]] = (u32)labels[i];
    }
    if (row->may_repeat) {
        insert_entries(row, order, count);
    }
}

/* A merge sort, down to what can be ranked. A cancelled call may leave them in any order. */
static void sort_entries(const pair_row *row, u32 *order, i64 count) {
    if (count <= 3) {
        insert_entries(row, order, count);
    } else if (count <= MOST_RANKED) {
        rank_entries(row, order, (int)count);
    } else if (count < LONG_RUN || !pool_should_stop()) {
        i64 half = count / 2;
        sort_entries(row, order, half);
        sort_entries(row, order + half, count - half);
        const u32 *left = memcpy(row->spare, order, (size_t)half * sizeof *order);
        const u32 *right = order + half;
        for (u32 *next = order; left < row->spare + half; next++) {
            *next = right < order + count && entry_precedes(row, *right, *left) ? *right++ : *left++;
        }
    }
}

INLINE void rank_some(const i32 *keys, int count, int first, int vectors, i32 *ranks) {
    int_vec own[RANKED_VECS];
    int_vec below[RANKED_VECS] = {{0}};
    memcpy(own, keys + first, (size_t)vectors * sizeof *own);
    for (int i = 0; i < count; i += 2) {
        for (int part = 0; part < vectors; part++) {
            below[part] = ints_count_below(ints_count_below(below[part], keys[i], own[part]), keys[i + 1], own[part]);
        }
    }
    memcpy(ranks + first, below, (size_t)vectors * sizeof *below);
}

/* Counts, in vectors, how many keys are below each. Its own number makes each differ. Returns whether any tie. */
INLINE bool rank_keys(const pair_row *row, int count) {
    _Alignas(64) i32 keys[MOST_RANKED + 2 * INT_LANES];
    _Alignas(64) i32 ranks[MOST_RANKED];
    _Alignas(64) i32 sorted[MOST_RANKED + 2 * INT_LANES];
    int_vec lanes;
    for (int lane = 0; lane < INT_LANES; lane++) {
        lanes[lane] = lane;
    }
    for (int first = 0; first < MIN(count + 2 * INT_LANES, MOST_RANKED + 1); first += INT_LANES) {
        int_vec own;
        memcpy(&own, row->keys + first, sizeof own);
        int_vec is_spare = lanes + first >= count;
        own = ((own & ~is_spare) << RANK_BITS | (lanes + first)) | (is_spare & INT32_MAX);
        memcpy(keys + first, &own, sizeof own);
        memcpy(sorted + first, &own, sizeof own);
    }
    int first = 0;
    for (; first + 2 * INT_LANES < count; first += RANKED_VECS * INT_LANES) {
        rank_some(keys, count, first, RANKED_VECS, ranks);
    }
    if (first < count) {
        rank_some(keys, count, first, 2, ranks);
    }
    for (int i = 0; i < count; i++) {
        sorted[ranks[i]] = keys[i];
    }
    int_vec ties = {0};
    for (first = 0; first < count; first += INT_LANES) {
        int_vec pair[2];
        memcpy(pair, sorted + first, sizeof *pair);
        memcpy(pair + 1, sorted + first + 1, sizeof *pair);
        ties |= ((pair[0] ^ pair[1]) < MOST_RANKED) & (lanes + first < count);
        pair[0] &= MOST_RANKED - 1;
        memcpy(row->order + first, pair, sizeof *pair);
    }
    /* A tie has every bit set, which makes NaN of the high half of a lane, and a positive number of the low. */
    return vec_at_most((vec)ties, vec_splat(0)) != (1U << LANES) - 1;
}

/* Least significant digit first. An odd number of passes ends in `order`. */
static void radix_sort_keys(const pair_row *row, i64 count) {
    u32 starts[KEY_BITS / DIGIT_BITS][1 << DIGIT_BITS] = {{0}};
    u32 *from = row->spare;
    u32 *to = row->order;
    for (i64 i = 0; i < count; i++) {
        from[i] = (u32)i;
        for (int pass = 0; pass < KEY_BITS / DIGIT_BITS; pass++) {
            starts[pass][(u8)(row->keys[i] >> pass * DIGIT_BITS)]++;
        }
    }
    for (int pass = 0; pass < KEY_BITS / DIGIT_BITS; pass++) {
        for (u32 digit = 0, position = 0; digit < 1 << DIGIT_BITS; digit++) {
            u32 next = position + starts[pass][digit];
            starts[pass][digit] = position;
            position = next;
        }
        for (i64 i = 0; i < count; i++) {
            to[starts[pass][(u8)(row->keys[from[i]] >> pass * DIGIT_BITS)]++] = from[i];
        }
        u32 *emptied = from;
        from = to;
        to = emptied;
    }
}

/* The limit, unless the row is far within it. */
INLINE double farthest_of(const pair_row *row, i64 count, double limit) {
    double farthest = MAX(row->distances[0], MAX(row->distances[count / 2], row->distances[count - 1]));
    if (farthest * LOOSEST_LIMIT >= limit) {
        return limit;
    }
    for (i64 i = 0; i < count; i++) {
        farthest = MAX(farthest, row->distances[i]);
    }
    return farthest;
}

/* Sets the row's `order`. */
INLINE void arrange(const pair_row *row, i64 count, double limit) {
    double farthest = farthest_of(row, count, limit);
    u32 *keys = row->keys;
    u32 *order = row->order;
    vec top = vec_splat((1 << KEY_BITS) - 2);
    double scale = top[0] / MAX(farthest, 0x1p-900);
    for (i64 first = 0; first < count; first += LANES) {
        half_ints own = __builtin_convertvector(
            vec_max(vec_min(vec_load(row->distances + first) * scale, top), vec_splat(0)), half_ints);
        memcpy(keys + first, &own, sizeof own);
    }
    if (count > MOST_RANKED) {
        radix_sort_keys(row, count);
    } else if (!rank_keys(row, (int)count)) {
        return;
    }
    for (i64 first = 0, end = 1; first < count; first = end++) {
        for (u32 key = keys[order[first]]; end < count && keys[order[end]] == key;) {
            end++;
        }
        if (end - first > 1) {
            sort_entries(row, order + first, end - first);
        }
    }
}

#endif
