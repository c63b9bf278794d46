/* Rounds a row to float16, and measures its norm and the rounding's residual. */
#ifndef GPU_PRODUCT_ROUND_H
#define GPU_PRODUCT_ROUND_H

#include "gpu/product/operand.h"

#define LEAST_HALF 0x1p-14F

/* The bound on a tensor core's sums holds only for normal numbers, so smaller ones become 0. */
INLINE float round_to_half(float value) {
    return fabs(value) < LEAST_HALF ? 0 : float_of_bits((bits_of_float(value) + 0x1000) & ~0x1FFFU);
}

INLINE u32 half_bits(float rounded) {
    u32 bits = bits_of_float(rounded);
    return rounded == 0 ? 0 : (bits >> 16 & 0x8000) | ((bits >> 13 & 0x3FFFF) - (112U << 10));
}

/* `norm_after` measures the norm after rounding, not before. Every thread of the group must call it. */
INLINE row_summary round_row(round_arguments round, GLOBAL const u8 *row, double own_scale,
                             GLOBAL const double_chunk *centre, GLOBAL half_chunk *operand, bool norm_after,
                             IN_LOCAL row_summary *shared) {
    row_summary own = {0, 0, 0};
    for (u32 chunk = thread_number() % ROW_THREADS; chunk < round.depth / CHUNK_COLUMNS; chunk += ROW_THREADS) {
        float_chunk values = read_chunk(round, row, own_scale, centre, chunk, &own.flags);
        half_chunk halves = {{0}};
        float norm = 0;
        float residual = 0;
        UNROLL
        for (u32 i = 0; i < CHUNK_COLUMNS; i++) {
            float rounded = round_to_half(values.value[i]);
            float measured = norm_after ? rounded : values.value[i];
            norm = fma(measured, measured, norm);
            residual = fma(values.value[i] - rounded, values.value[i] - rounded, residual);
            halves.pairs[i / 2] |= half_bits(rounded) << i % 2 * 16;
        }
        operand[chunk_at(round, own_position(), chunk)] = halves;
        own.norm += norm;
        own.residual += residual;
    }
    return summarise_row(round, own, shared);
}

#endif
