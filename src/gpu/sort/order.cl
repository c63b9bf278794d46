/* Sorts records by Morton code, in rounds. The first round fits the code to the bounding box of all the records. Each
 * later round takes only the long runs of equal keys, and fits a code to each run's own box. In a round, measure_runs
 * finds the boxes, fit_runs and make_keys make the keys, radix.cl sorts them, scatter_items stores the order, and
 * gather_ties compacts what is still tied. A thread takes one item, one run, or STRIP_SIZE items of its group's tile.
 *
 * A round's items are described by `rows` (the record), `runs` (its run) and `slots` (its position in the final order).
 * The first round reads none of these: item i is record i, in run 0, at position i. */
#include "gpu/pixels.h"
#include "gpu/quad.h"
#include "gpu/scan.h"
#include "gpu/sort/arguments.h"
#include "gpu/source.h"

#define ZERO_REACH 0x80000000U

INLINE void store_record(pack_arguments pack, source_row point, i64 row, GLOBAL quad *records) {
    bool valid = true;
    for (int part = 0; part < pack.quads; part++) {
        quad values;
        UNROLL
        for (int lane = 0; lane < 4; lane++) {
            int axis = 4 * part + lane;
            double x = axis < pack.d ? source_coordinate(pack, point, axis) : 0;
            valid &= coordinate_is_valid(x);
            values.lane[lane] = real_of_double(x);
        }
        if (part == pack.quads - 1) {
            values.lane[3] = real_of_tag((u32)row | (valid ? 0 : INVALID_ROW));
        }
        records[row * pack.quads + part] = values;
    }
}

/* One thread turns one row into a record, tagged with its number. */
KERNEL(GROUP_SIZE)
pack_records(pack_arguments pack, GLOBAL const u8 *RESTRICT source, GLOBAL const u8 *RESTRICT extras,
             GLOBAL quad *RESTRICT records) {
    if (item_number() < pack.count) {
        store_record(pack, source_open(pack, source, extras, item_number()), item_number(), records);
    }
}

/* The same for the pixels of a grid. */
KERNEL(GROUP_SIZE)
pack_pixels(pack_arguments pack, GLOBAL const double *RESTRICT words, GLOBAL const i32 *RESTRICT map,
            GLOBAL quad *RESTRICT records) {
    LOCAL warp_pixels shared[GROUP_SIZE / WARP_SIZE];
    fitted_pixel own = fitted_find(pack.grid, map, pack.first + MIN(item_number(), (i64)pack.count - 1));
    source_row point = {0, pixel_vector(words, own, shared + thread_number() / WARP_SIZE), 1};
    if (item_number() < pack.count) {
        store_record(pack, point, item_number(), records);
    }
}

/* A run's box is stored as offsets, or reaches, below and above an anchor, which is one of its records. A reach is
 * rounded up to a word that sorts as an integer. That needs only 32-bit atomics, and still resolves a tiny run far from
 * the origin. */
INLINE u32 encode_reach(double reach) {
    u64 bits = bits_of_double(fabs(reach));
    return reach >= 0 ? ZERO_REACH + (u32)((bits + 0xFFFFFFFFU) >> 32) : ZERO_REACH - (u32)(bits >> 32);
}

INLINE double decode_reach(u32 word) {
    return word >= ZERO_REACH ? double_of_bits((u64)(word - ZERO_REACH) << 32)
                              : -double_of_bits((u64)(ZERO_REACH - word) << 32);
}

INLINE double anchor_of(order_arguments order, GLOBAL const quad *records, GLOBAL const u32 *anchors, u32 run,
                        int axis) {
    return order.round_number ? double_of_real(records[(i64)anchors[run] * order.quads + axis / 4].lane[axis % 4]) : 0;
}

INLINE u32 run_of(order_arguments order, GLOBAL const u32 *runs, u32 item) {
    return order.round_number ? runs[item] : 0;
}

/* Widens one quad of a run's box, in `shared` or in `reaches`. */
INLINE void report_range(order_arguments order, GLOBAL const quad *records, GLOBAL const u32 *anchors, u32 run,
                         int part, quad_range range, GLOBAL u32 *reaches, IN_LOCAL u32 *shared, bool is_shared) {
    UNROLL
    for (int lane = 0; lane < 4; lane++) {
        if (4 * part + lane < order.d) {
            double anchor = anchor_of(order, records, anchors, run, 4 * part + lane);
            u32 below = encode_reach(anchor - double_of_real(range.low.lane[lane]));
            u32 above = encode_reach(double_of_real(range.high.lane[lane]) - anchor);
            if (is_shared) {
                atomic_max(&shared[2 * lane], below);
                atomic_max(&shared[2 * lane + 1], above);
            } else {
                atomic_max(&reaches[2 * ((i64)run * order.d + 4 * part + lane)], below);
                atomic_max(&reaches[2 * ((i64)run * order.d + 4 * part + lane) + 1], above);
            }
        }
    }
}

/* Finds each run's bounding box. A thread takes a strip of items. The tile's first run may be long, so it is reduced in
 * shared memory first; any other begins inside the tile, and goes straight to global atomics. */
KERNEL(GROUP_SIZE)
measure_runs(order_arguments order, GLOBAL const quad *RESTRICT records, GLOBAL const u32 *RESTRICT rows,
             GLOBAL const u32 *RESTRICT runs, GLOBAL const u32 *RESTRICT anchors, GLOBAL u32 *reaches) {
    LOCAL u32 shared[8];
    u32 tile = group_number() * STRIP_TILE;
    u32 group_run = run_of(order, runs, tile);
    /* A tile with one run needs no strips, and its loads can coalesce. */
    bool is_one_run = run_of(order, runs, MIN(tile + STRIP_TILE, order.count) - 1) == group_run;
    u32 own_rows[STRIP_SIZE];
    u32 own_runs[STRIP_SIZE];
    UNROLL
    for (u32 i = 0; i < STRIP_SIZE; i++) {
        u32 item = tile + (is_one_run ? i * GROUP_SIZE + thread_number() : thread_number() * STRIP_SIZE + i);
        item = MIN(item, order.count - 1);
        own_rows[i] = order.round_number ? rows[item] : item;
        own_runs[i] = run_of(order, runs, item);
    }
    for (int part = 0; 4 * part < order.d; part++) {
        if (thread_number() < 8) {
            shared[thread_number()] = 0;
        }
        group_sync();
        /* Runs are longer than strips, so a strip meets at most two. */
        quad_range first = range_empty();
        quad_range last = range_empty();
        UNROLL
        for (u32 i = 0; i < STRIP_SIZE; i++) {
            GLOBAL const quad *record = records + (i64)own_rows[i] * order.quads;
            quad values = record[part];
            bool valid = !(record_tag(record, order.quads) & INVALID_ROW);
            if (valid && own_runs[i] == own_runs[0]) {
                range_grow(&first, values, values);
            } else if (valid) {
                range_grow(&last, values, values);
            }
        }
        report_range(order, records, anchors, own_runs[0], part, first, reaches, shared, own_runs[0] == group_run);
        if (own_runs[STRIP_SIZE - 1] != own_runs[0]) {
            report_range(order, records, anchors, own_runs[STRIP_SIZE - 1], part, last, reaches, shared, false);
        }
        group_sync();
        if (thread_number() < 2 * (u32)MIN(4, order.d - 4 * part)) {
            atomic_max(&reaches[2 * ((i64)group_run * order.d + 4 * part) + thread_number()], shared[thread_number()]);
        }
    }
}

/* Plans the deposit of a cell number into `key_bits`. Each bit moves left in steps of a power of two, largest first. A
 * higher bit moves at least as far as a lower one, so no two collide. */
INLINE bit_spread plan_spread(u32 key_bits) {
    bit_spread spread = {{0}};
    for (int bit = 0; key_bits; bit++, key_bits &= key_bits - 1) {
        u32 rise = lowest_bit(key_bits) - (u32)bit;
        UNROLL
        for (int step = 0; step < SPREAD_STEPS; step++) {
            /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): no bit has to fall */
            spread.moves[step] |= (rise >> step & 1) << (bit + (rise >> step << step));
        }
    }
    return spread;
}

INLINE u32 spread_cell(u32 cell, GLOBAL const bit_spread *spread, u32 key_bits) {
    UNROLL
    for (int step = SPREAD_STEPS - 1; step >= 0; step--) {
        cell = (cell & ~spread->moves[step]) | (cell << (1 << step) & spread->moves[step]);
    }
    return cell & key_bits;
}

/* One thread fits the Morton code to one run's box. */
KERNEL(GROUP_SIZE)
fit_runs(order_arguments order, GLOBAL const quad *RESTRICT records, GLOBAL const u32 *RESTRICT anchors,
         GLOBAL const u32 *RESTRICT reaches, GLOBAL curve_axis *axes, GLOBAL bit_spread *RESTRICT spreads,
         GLOBAL u8 *RESTRICT has_extent) {
    i64 run = item_number();
    if (run >= order.run_count) {
        return;
    }
    for (int axis = 0; axis < order.d; axis++) {
        i64 entry = run * order.d + axis;
        double below = decode_reach(reaches[2 * entry]);
        axes[entry].low = anchor_of(order, records, anchors, (u32)run, axis) - below;
        axes[entry].width = below + decode_reach(reaches[2 * entry + 1]);
    }
    has_extent[run] = curve_fit(axes + run * order.d, order.d, order.curve_bits);
    for (i64 entry = run * order.d; entry < (run + 1) * order.d; entry++) {
        spreads[entry] = plan_spread((u32)axes[entry].key_bits);
    }
}

/* The first round keeps its highest key for invalid rows. */
INLINE u32 invalid_key(order_arguments order) {
    return 0xFFFFFFFFU >> (32 - order.curve_bits - order.cloud_bits);
}

KERNEL(GROUP_SIZE)
make_keys(order_arguments order, GLOBAL const quad *RESTRICT records, GLOBAL u32 *RESTRICT rows,
          GLOBAL const u32 *RESTRICT runs, GLOBAL const curve_axis *RESTRICT axes,
          GLOBAL const bit_spread *RESTRICT spreads, GLOBAL const u32 *RESTRICT clouds, GLOBAL u32 *RESTRICT keys) {
    u32 item = (u32)item_number();
    if (item >= order.count) {
        return;
    }
    u32 run = run_of(order, runs, item);
    GLOBAL const quad *record = records + (i64)(order.round_number ? rows[item] : item) * order.quads;
    u32 key = 0;
    bool valid = !(record_tag(record, order.quads) & INVALID_ROW);
    for (int part = 0; valid && 4 * part < order.d; part++) {
        quad values = record[part];
        UNROLL
        for (int lane = 0; lane < 4; lane++) {
            if (4 * part + lane < order.d) {
                i64 entry = (i64)run * order.d + 4 * part + lane;
                u32 cell = curve_cell(axes + entry, double_of_real(values.lane[lane]));
                key |= spread_cell(cell, spreads + entry, (u32)axes[entry].key_bits);
            }
        }
    }
    if (order.round_number) {
        keys[item] = (u32)((u64)run << order.curve_bits) | key;
    } else {
        key |= order.cloud_bits ? clouds[item] << order.curve_bits : 0;
        keys[item] = valid ? MIN(key, invalid_key(order) - 1) : invalid_key(order);
        rows[item] = item;
    }
}

INLINE u32 run_of_key(order_arguments order, u32 key) {
    return (u32)((u64)key >> (order.curve_bits + order.cloud_bits));
}

/* Whether another round could tell apart the records that have this key. */
INLINE bool may_differ(order_arguments order, GLOBAL const u8 *has_extent, u32 key) {
    return has_extent[run_of_key(order, key)] && (order.round_number || key != invalid_key(order));
}

#define IS_TIED 1U
#define STARTS_RUN 0x10000U

/* Whether a sorted item is in a long run of equal keys, and whether it starts one. Summing the flags counts both. */
INLINE u32 tie_flags(order_arguments order, GLOBAL const u32 *keys, GLOBAL const u8 *has_extent, u32 item) {
    u32 key = keys[item];
    u32 mark = item - item % TIE_SPAN;
    bool behind = mark >= TIE_SPAN && keys[mark - TIE_SPAN] == key;
    bool ahead = mark + TIE_SPAN < order.count && keys[mark + TIE_SPAN] == key;
    bool tied =
        behind ||
        (ahead && (keys[mark] == key || (mark + 2 * TIE_SPAN < order.count && keys[mark + 2 * TIE_SPAN] == key)));
    if (!tied || !may_differ(order, has_extent, key)) {
        return 0;
    }
    return item == 0 || keys[item - 1] != key ? IS_TIED | STARTS_RUN : IS_TIED;
}

/* Stores sorted items at their final positions, with their split depths, and counts each tile's long ties. */
KERNEL(GROUP_SIZE)
scatter_items(order_arguments order, GLOBAL const u32 *RESTRICT keys, GLOBAL const u32 *RESTRICT rows,
              GLOBAL const u32 *RESTRICT slots, GLOBAL const u8 *RESTRICT has_extent, GLOBAL u32 *RESTRICT ordered,
              GLOBAL u16 *RESTRICT depths, GLOBAL u32 *RESTRICT counts, GLOBAL u32 *RESTRICT totals) {
    LOCAL u32 words[SCAN_WORDS];
    u32 flags = 0;
    for (u32 i = 0; i < STRIP_SIZE; i++) {
        u32 item = group_number() * STRIP_TILE + i * GROUP_SIZE + thread_number();
        if (item >= order.count) {
            break;
        }
        u32 key = keys[item];
        u32 previous = keys[item ? item - 1 : 0];
        u32 slot = order.round_number ? slots[item] : item;
        ordered[slot] = rows[item];
        if (slot == 0) {
            depths[slot] = 0;
        } else if (item > 0 && run_of_key(order, key) == run_of_key(order, previous)) {
            depths[slot] = key == previous ? DEPTH_TIED : curve_depth(order.round_number, previous, key);
        }
        if (order.round_number == 0) {
            bool invalid = key == invalid_key(order);
            if (invalid ? item == 0 || previous != key : item + 1 == order.count) {
                totals[TOTAL_VALID] = invalid ? item : order.count;
            }
        }
        flags += tie_flags(order, keys, has_extent, item);
    }
    u32 total;
    group_scan(flags, words, &total);
    if (thread_number() == 0) {
        counts[TOTAL_ITEMS * group_count() + group_number()] = total % STARTS_RUN;
        counts[TOTAL_RUNS * group_count() + group_number()] = total / STARTS_RUN;
    }
}

/* Compacts the long ties into the next round's items. Only the prefix sum goes by strips, so that loads coalesce. */
KERNEL(GROUP_SIZE)
gather_ties(order_arguments order, GLOBAL const u32 *RESTRICT keys, GLOBAL const u32 *RESTRICT rows,
            GLOBAL const u32 *RESTRICT slots, GLOBAL const u8 *RESTRICT has_extent, GLOBAL const u32 *RESTRICT counts,
            GLOBAL u32 *RESTRICT next_rows, GLOBAL u32 *RESTRICT next_runs, GLOBAL u32 *RESTRICT next_slots,
            GLOBAL u32 *RESTRICT anchors) {
    LOCAL u32 words[SCAN_WORDS];
    LOCAL u32 sums[STRIP_TILE];
    u32 first = group_number() * STRIP_TILE + thread_number();
    u32 flags[STRIP_SIZE];
    UNROLL
    for (u32 i = 0; i < STRIP_SIZE; i++) {
        u32 item = first + i * GROUP_SIZE;
        flags[i] = item < order.count ? tie_flags(order, keys, has_extent, item) : 0;
        sums[i * GROUP_SIZE + thread_number()] = flags[i];
    }
    group_sync();
    IN_LOCAL u32 *strip = sums + thread_number() * STRIP_SIZE;
    u32 sum = 0;
    for (u32 i = 0; i < STRIP_SIZE; i++) {
        sum += strip[i];
    }
    u32 total;
    sum = group_scan(sum, words, &total);
    for (u32 i = 0; i < STRIP_SIZE; i++) {
        sum += strip[i];
        strip[i] = sum;
    }
    group_sync();
    UNROLL
    for (u32 i = 0; i < STRIP_SIZE; i++) {
        u32 item = first + i * GROUP_SIZE;
        sum = sums[i * GROUP_SIZE + thread_number()];
        u32 next = counts[TOTAL_ITEMS * group_count() + group_number()] + sum % STARTS_RUN - 1;
        u32 run = counts[TOTAL_RUNS * group_count() + group_number()] + sum / STARTS_RUN - 1;
        if (flags[i] & STARTS_RUN) {
            anchors[run] = rows[item];
        }
        if (flags[i]) {
            next_rows[next] = rows[item];
            next_runs[next] = run;
            next_slots[next] = order.round_number ? slots[item] : item;
        }
    }
}
