/* For kernels that turn a caller's rows into an operand. A group takes ROUND_ROWS rows, with ROW_THREADS threads for
 * each, and a thread takes a chunk at a time. */
#ifndef GPU_PRODUCT_OPERAND_H
#define GPU_PRODUCT_OPERAND_H

#include "gpu/product/arguments.h"
#include "gpu/source.h"

#define ROW_THREADS (GROUP_SIZE / ROUND_ROWS)

typedef struct __attribute__((aligned(16))) {
    float value[CHUNK_COLUMNS];
} float_chunk;

typedef struct __attribute__((aligned(16))) {
    double value[CHUNK_COLUMNS];
} double_chunk;

enum {
    ROW_IS_LARGE = 1, /* too large for float16 */
    ROW_IS_INVALID = 2
};

INLINE u32 shuffled_row(row_shuffle shuffle, u32 position) {
    return shuffle.step == 1 ? position : (u32)((u64)position * shuffle.step % shuffle.count);
}

INLINE u32 own_position(void) {
    return group_number() * ROUND_ROWS + thread_number() / ROW_THREADS;
}

/* Positions past the end read the last row, and count as invalid. */
INLINE i64 own_row_number(round_arguments round) {
    return round.pack.first + shuffled_row(round.shuffle, MIN(own_position(), round.pack.count - 1));
}

INLINE GLOBAL const u8 *own_row(round_arguments round, GLOBAL const u8 *source) {
    return source + layout_offset(round.pack.source, own_row_number(round), 0);
}

INLINE i64 chunk_at(round_arguments round, u32 position, u32 chunk) {
    u32 tile = position / round.pack.tile_rows;
    i64 tile_chunks = round.blocks * round.depth / CHUNK_COLUMNS;
    return (tile * tile_chunks + chunk) * round.pack.tile_rows + position % round.pack.tile_rows;
}

/* One chunk of a row, centred and scaled. Values past the last column, and those that set a flag, become 0. The row's
 * own scale, which is mostly a constant 1, comes first. */
INLINE float_chunk read_chunk(round_arguments round, GLOBAL const u8 *row, double own_scale,
                              GLOBAL const double_chunk *centre, u32 chunk, u32 *flags) {
    u32 first = chunk * CHUNK_COLUMNS;
    float_chunk scaled = {{0}};
    if (first >= (u32)round.pack.d) {
        return scaled;
    }
    double_chunk middle = centre[chunk];
    double_chunk values;
    if (round.is_aligned && first + CHUNK_COLUMNS <= (u32)round.pack.d) {
        float_chunk narrow = ((GLOBAL const float_chunk *)row)[chunk];
        UNROLL
        for (u32 i = 0; i < CHUNK_COLUMNS; i++) {
            values.value[i] = double_of_float(narrow.value[i]);
        }
    } else {
        UNROLL
        for (u32 i = 0; i < CHUNK_COLUMNS; i++) {
            GLOBAL const u8 *at = row + layout_offset(round.pack.source, 0, MIN(first + i, (u32)round.pack.d - 1));
            values.value[i] = first + i < (u32)round.pack.d ? element_load(at, round.pack.source.type) : 0;
        }
    }
    UNROLL
    for (u32 i = 0; i < CHUNK_COLUMNS; i++) {
        float value = (float)((values.value[i] * own_scale - middle.value[i]) * round.bound.scale);
        value = round.is_clamped ? fmin(fmax(value, -LARGEST_HALF), LARGEST_HALF) : value;
        u32 flag = !coordinate_is_valid(values.value[i]) || isnan(own_scale) ? ROW_IS_INVALID
                   : fabs(value) > LARGEST_HALF                              ? ROW_IS_LARGE
                                                                             : 0;
        scaled.value[i] = flag ? 0 : value;
        *flags |= flag;
    }
    return scaled;
}

typedef struct {
    double norm;     /* squared */
    double residual; /* squared */
    u32 flags;
} row_summary;

/* Reduces over a row's threads, for the first of them. Every thread of the group must call it. */
INLINE row_summary summarise_row(round_arguments round, row_summary own, IN_LOCAL row_summary *shared) {
    shared[thread_number()] = own;
    group_sync();
    row_summary all = {0, 0, own_position() < round.pack.count ? 0U : ROW_IS_INVALID};
    for (u32 i = 0; i < ROW_THREADS && thread_number() % ROW_THREADS == 0; i++) {
        all.norm += shared[thread_number() + i].norm;
        all.residual += shared[thread_number() + i].residual;
        all.flags |= shared[thread_number() + i].flags;
    }
    return all;
}

#endif
