/* The apply_moves of sums.cl, for float32 rows with no weights, whose sums need at most MOST_NARROW_LIMBS. It cuts each
 * value into digits with a few float32 additions, and sums those as integers, which keeps up with the memory.
 *
 * narrow_run_threads(d) threads divide the columns of each run of entries. */
#include "kmeans/gpu/entries.h"

#define DIGIT_BITS 16
#define MOST_DIGITS (MOST_NARROW_LIMBS * LIMB_BITS / DIGIT_BITS)

/* The sums of a thread's columns for one centre, in signed digits. Each still includes its rounder, once an entry. */
typedef struct {
    u32 digits[NARROW_RUN_COLUMNS][MOST_DIGITS];
    u32 centre;
    u32 entries;
    i32 weight;
} digit_sums;

/* Adding this rounds a value to a multiple of the digit's unit, and leaves that multiple in the low bits. */
INLINE float rounder_of(int digit) {
    return float_of_bits(bits_of_float(0x1.8p23F) + ((u32)(DIGIT_BITS * digit) << 23));
}

/* `value` is a whole number. Every step is exact, and its negative has the opposite digits. */
INLINE void add_digits(u32 *sums, float value, int digits) {
    UNROLL
    for (int digit = digits - 1; digit >= 0; digit--) {
        float rounded = value + rounder_of(digit);
        sums[digit] += bits_of_float(rounded);
        value -= rounded - rounder_of(digit);
    }
}

INLINE void flush_digits(cluster_arguments cluster, digit_sums *own, u32 thread, int digits, GLOBAL i64 *sums) {
    i64 stride = cluster.d + 1;
    sums += (i64)own->centre * cluster.format.limbs * stride;
    UNROLL
    for (u32 j = 0; j < NARROW_RUN_COLUMNS; j++) {
        u32 column = thread + j * narrow_run_threads(cluster.d);
        i64 piece = 0;
        UNROLL
        for (int digit = digits - 1; digit >= 0; digit--) {
            piece = piece * (1 << DIGIT_BITS) +
                    (i32)(own->digits[j][digit] - own->entries * bits_of_float(rounder_of(digit)));
            own->digits[j][digit] = 0;
            if (digit % 2 == 0 && digit / 2 < cluster.format.limbs) {
                if (piece != 0 && column < (u32)cluster.d) {
                    atomic_add_wide(sums + digit / 2 * stride + column, piece);
                }
                piece = 0;
            }
        }
    }
    if (thread == 0) {
        u32 place = (u32)-cluster.format.lowest;
        atomic_add_wide(sums + place / LIMB_BITS * stride + cluster.d, own->weight * ((i64)1 << place % LIMB_BITS));
    }
    own->entries = 0;
    own->weight = 0;
}

INLINE void add_narrow_run(cluster_arguments cluster, GLOBAL const u8 *points, GLOBAL const row_pair *entries,
                           u32 first, u32 arrivals, u32 count, u32 thread, int digits, GLOBAL i64 *sums) {
    const float scale = float_of_bits((u32)(FLT_MAX_EXP - 1 - cluster.format.lowest) << 23);
    digit_sums own = {{{0}}, entries[first].centre, 0, 0};
    int columns[NARROW_RUN_COLUMNS];
    UNROLL
    for (u32 j = 0; j < NARROW_RUN_COLUMNS; j++) {
        columns[j] = (int)(thread + j * narrow_run_threads(cluster.d));
    }
    NO_UNROLL
    for (u32 end = MIN(first + RUN_ENTRIES, count); first < end; first += ENTRIES_IN_FLIGHT) {
        loaded_entry some[ENTRIES_IN_FLIGHT];
        load_entries(as_usual(cluster), points, entries, first, end, columns, NARROW_RUN_COLUMNS, some);
        UNROLL
        for (u32 i = 0; i < ENTRIES_IN_FLIGHT; i++) {
            if (some[i].centre != own.centre) {
                flush_digits(cluster, &own, thread, digits, sums);
                own.centre = some[i].centre;
            }
            i32 sign = first + i >= end ? 0 : first + i < arrivals ? 1 : -1;
            own.entries++;
            own.weight += sign;
            UNROLL
            for (u32 j = 0; j < NARROW_RUN_COLUMNS; j++) {
                add_digits(own.digits[j],
                           float_of_bits((u32)some[i].values[j]) * (sign > 0   ? scale
                                                                    : sign < 0 ? -scale
                                                                               : 0),
                           digits);
            }
        }
    }
    flush_digits(cluster, &own, thread, digits, sums);
}

INLINE void apply_narrow_moves(cluster_arguments cluster, GLOBAL const u8 *points, GLOBAL const u32 *counts,
                               GLOBAL const row_pair *entries, GLOBAL i64 *sums, int digits) {
    u32 count = counts[COUNT_MOVED] + counts[COUNT_LEFT];
    u32 threads = narrow_run_threads(cluster.d);
    for (i64 i = item_number(); i < divide_up(count, RUN_ENTRIES) * threads; i += item_count()) {
        add_narrow_run(cluster, points, entries, (u32)(i / threads) * RUN_ENTRIES, counts[COUNT_MOVED], count,
                       (u32)(i % threads), digits, sums);
    }
}

#define APPLY_NARROW_MOVES(limbs)                                                                                      \
    DENSE_KERNEL(GROUP_SIZE, 3)                                                                                        \
    apply_narrow_moves_##limbs(cluster_arguments cluster, GLOBAL const u8 *RESTRICT points,                            \
                               GLOBAL const u32 *RESTRICT counts, GLOBAL const row_pair *RESTRICT entries,             \
                               GLOBAL i64 *sums) {                                                                     \
        apply_narrow_moves(cluster, points, counts, entries, sums, (limbs)*LIMB_BITS / DIGIT_BITS);                    \
    }

APPLY_NARROW_MOVES(2)
APPLY_NARROW_MOVES(3)
