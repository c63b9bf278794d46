/* One pass of a stable least-significant-digit radix sort of (key, value) pairs: histogram, prefix sum, scatter. A
 * group takes a tile of SORT_TILE pairs, and no group waits for another. `counts` has a row for each digit and a column
 * for each tile. */
#include "gpu/scan.h"
#include "gpu/sort/arguments.h"

#define WARP_COUNT (GROUP_SIZE / WARP_SIZE)

INLINE u32 digit_of(u32 key, u32 shift) {
    return key >> shift & (DIGIT_COUNT - 1);
}

/* Past the end, the highest key: those items then sort last, and are dropped. */
INLINE u32 load_item(GLOBAL const u32 *items, u32 position, u32 count) {
    return position < count ? items[position] : 0xFFFFFFFFU;
}

KERNEL(GROUP_SIZE) count_digits(sort_arguments pass, GLOBAL const u32 *RESTRICT keys, GLOBAL u32 *RESTRICT counts) {
    LOCAL u32 shared[DIGIT_COUNT];
    u32 first = group_number() * SORT_TILE + thread_number();
    u32 own[SORT_ITEMS];
    UNROLL
    for (u32 i = 0; i < SORT_ITEMS; i++) {
        own[i] = load_item(keys, first + i * GROUP_SIZE, pass.count);
    }
    shared[thread_number()] = 0;
    group_sync();
    UNROLL
    for (u32 i = 0; i < SORT_ITEMS; i++) {
        atomic_add(&shared[digit_of(own[i], pass.shift)], 1U);
    }
    group_sync();
    counts[thread_number() * pass.tiles + group_number()] = shared[thread_number()];
}

/* A group turns one row of `counts` into its exclusive prefix sums, and gives the row's total. */
KERNEL(GROUP_SIZE) scan_rows(sort_arguments pass, GLOBAL u32 *counts, GLOBAL u32 *totals) {
    LOCAL u32 words[SCAN_WORDS];
    GLOBAL u32 *row = counts + group_number() * pass.tiles;
    u32 portion = (pass.tiles + GROUP_SIZE - 1) / GROUP_SIZE;
    u32 first = thread_number() * portion;
    u32 end = MIN(first + portion, pass.tiles);
    u32 sum = 0;
    for (u32 i = first; i < end; i++) {
        sum += row[i];
    }
    u32 total;
    sum = group_scan(sum, words, &total);
    for (u32 i = first; i < end; i++) {
        u32 count = row[i];
        row[i] = sum;
        sum += count;
    }
    if (thread_number() == 0) {
        totals[group_number()] = total;
    }
}

/* How many earlier keys of this warp have the same digit. `holders` is a mask of the lanes with that digit, in place of
 * CUDA's match_any. It is zero before and after. */
INLINE u32 rank_in_warp(IN_LOCAL u32 *holders, IN_LOCAL u32 *count) {
    u32 lane = thread_number() % WARP_SIZE;
    atomic_or(holders, 1U << lane);
    warp_sync();
    u32 peers = *holders;
    u32 rank = *count + (u32)count_ones(peers & ((1U << lane) - 1));
    warp_sync();
    if (peers >> lane == 1) {
        *holders = 0;
        *count = rank + 1;
    }
    warp_sync();
    return rank;
}

/* Each warp ranks its part of the tile. The tile is then sorted in shared memory, so that the writes coalesce. */
DENSE_KERNEL(GROUP_SIZE, 3)
scatter_digits(sort_arguments pass, GLOBAL const u32 *RESTRICT keys, GLOBAL const u32 *RESTRICT values,
               GLOBAL const u32 *RESTRICT counts, GLOBAL const u32 *RESTRICT totals, GLOBAL u32 *RESTRICT sorted_keys,
               GLOBAL u32 *RESTRICT sorted_values) {
    LOCAL u32 staged[SORT_TILE];
    LOCAL u32 warp_counts[WARP_COUNT * DIGIT_COUNT];
    LOCAL u32 offsets[DIGIT_COUNT];
    LOCAL u32 words[SCAN_WORDS];
    u32 thread = thread_number();
    u32 warp = thread / WARP_SIZE;
    u32 tile = group_number() * SORT_TILE;
    u32 first = tile + warp * WARP_SIZE * SORT_ITEMS + thread % WARP_SIZE;
    u32 items[SORT_ITEMS];
    u32 ranks[SORT_ITEMS];
    UNROLL
    for (u32 i = 0; i < SORT_ITEMS; i++) {
        items[i] = load_item(keys, first + i * WARP_SIZE, pass.count);
    }
    u32 in_earlier_tiles = counts[thread * pass.tiles + group_number()];
    for (u32 other = 0; other < WARP_COUNT; other++) {
        staged[other * DIGIT_COUNT + thread] = 0;
        warp_counts[other * DIGIT_COUNT + thread] = 0;
    }
    u32 total;
    u32 in_lower_digits = group_scan(totals[thread], words, &total);
    UNROLL
    for (u32 i = 0; i < SORT_ITEMS; i++) {
        u32 cell = warp * DIGIT_COUNT + digit_of(items[i], pass.shift);
        ranks[i] = rank_in_warp(staged + cell, warp_counts + cell);
    }
    group_sync();

    u32 in_tile = 0;
    for (u32 other = 0; other < WARP_COUNT; other++) {
        in_tile += warp_counts[other * DIGIT_COUNT + thread];
    }
    u32 start = group_scan(in_tile, words, &total);
    offsets[thread] = in_lower_digits + in_earlier_tiles - start;
    for (u32 other = 0; other < WARP_COUNT; other++) {
        u32 count = warp_counts[other * DIGIT_COUNT + thread];
        warp_counts[other * DIGIT_COUNT + thread] = start;
        start += count;
    }
    group_sync();

    UNROLL
    for (u32 i = 0; i < SORT_ITEMS; i++) {
        ranks[i] += warp_counts[warp * DIGIT_COUNT + digit_of(items[i], pass.shift)];
        staged[ranks[i]] = items[i];
        items[i] = load_item(values, first + i * WARP_SIZE, pass.count);
    }
    group_sync();
    u32 digits[SORT_ITEMS / 4] = {0};
    UNROLL
    for (u32 i = 0; i < SORT_ITEMS; i++) {
        u32 position = i * GROUP_SIZE + thread;
        /* Unless it is volatile, PoCL 7 repeats this read after the barriers, and gets a value for the key. */
        u32 key = ((volatile IN_LOCAL u32 *)staged)[position];
        u32 digit = digit_of(key, pass.shift);
        digits[i / 4] |= digit << i % 4 * DIGIT_BITS;
        if (tile + position < pass.count) {
            sorted_keys[offsets[digit] + position] = key;
        }
    }
    group_sync();
    UNROLL
    for (u32 i = 0; i < SORT_ITEMS; i++) {
        staged[ranks[i]] = items[i];
    }
    group_sync();
    UNROLL
    for (u32 i = 0; i < SORT_ITEMS; i++) {
        u32 position = i * GROUP_SIZE + thread;
        if (tile + position < pass.count) {
            sorted_values[offsets[digit_of(digits[i / 4], i % 4 * DIGIT_BITS)] + position] = staged[position];
        }
    }
}

/* One thread finds one row's cloud, which leads its key. */
KERNEL(GROUP_SIZE) number_clouds(cloud_arguments rows, GLOBAL const i64 *RESTRICT starts, GLOBAL u32 *RESTRICT clouds) {
    if (item_number() < rows.count) {
        clouds[item_number()] = (u32)cloud_of_row(rows.clouds, starts, rows.first + item_number());
    }
}
