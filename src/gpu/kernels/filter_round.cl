/* Rounds rows to float16 for a filter, and gives each its term: +inf if it must never pass, and -inf if it is too
 * large to judge. See docs/bounds.md. */
#include "gpu/kernels/operand.h"

#define LEAST_HALF 0x1p-14F

/* The bound on a tensor core's sums holds only for normal numbers, so smaller ones become 0. */
INLINE float round_to_half(float value) {
    return fabs(value) < LEAST_HALF ? 0 : float_of_bits((bits_of_float(value) + 0x1000) & ~0x1FFFU);
}

INLINE u32 half_bits(float rounded) {
    u32 bits = bits_of_float(rounded);
    return rounded == 0 ? 0 : (bits >> 16 & 0x8000) | ((bits >> 13 & 0x3FFFF) - (112U << 10));
}

KERNEL(GROUP_SIZE)
round_rows(round_arguments round, GLOBAL const u8 *RESTRICT source, GLOBAL const double_chunk *RESTRICT centre,
           GLOBAL half_chunk *RESTRICT operand, GLOBAL float *RESTRICT terms) {
    LOCAL row_summary shared[GROUP_SIZE];
    GLOBAL const u8 *row = own_row(round, source);
    row_summary own = {0, 0, 0};
    for (u32 chunk = thread_number() % ROW_THREADS; chunk < round.depth / CHUNK_COLUMNS; chunk += ROW_THREADS) {
        float_chunk values = read_chunk(round, row, centre, chunk, &own.flags);
        half_chunk halves = {{0}};
        float norm = 0;
        float residual = 0;
        UNROLL
        for (u32 i = 0; i < CHUNK_COLUMNS; i++) {
            float rounded = round_to_half(values.value[i]);
            norm = fma(rounded, rounded, norm);
            residual = fma(values.value[i] - rounded, values.value[i] - rounded, residual);
            halves.pairs[i / 2] |= half_bits(rounded) << i % 2 * 16;
        }
        operand[own_chunk(round, chunk)] = halves;
        own.norm += norm;
        own.residual += residual;
    }
    row_summary all = summarise_row(round, own, shared);
    if (thread_number() % ROW_THREADS == 0) {
        float flagged = all.flags & ROW_IS_INVALID ? INFINITY : -INFINITY;
        terms[own_place()] = all.flags ? flagged : filter_term(round.bound, all.norm, all.residual);
    }
}

KERNEL(GROUP_SIZE)
mask_terms(decide_arguments decide, GLOBAL const u8 *RESTRICT mask, GLOBAL const float *RESTRICT terms,
           GLOBAL float *RESTRICT masked) {
    u32 place = (u32)item_number();
    bool is_out = place >= decide.shuffle.count ||
                  mask[layout_offset(decide.search.mask, shuffled_row(decide.shuffle, place), 0)];
    masked[place] = is_out ? INFINITY : terms[place];
}
