/* Quantises a filter's float16 operands to int8, and converts its terms and thresholds to match: see "Rounding twice"
 * in docs/bounds.md. ROW_THREADS threads take a row, and a warp takes a threshold. */
#include <cuda_fp16.h>

#include "search/gpu/brute/pairs.h"

#define ROW_THREADS (GROUP_SIZE / COARSE_ROWS)
#define BYTE_COLUMNS (2 * CHUNK_COLUMNS)
#define LARGEST_BYTE 127
#define ROUNDER 0x1.8p23F /* adding this rounds to an integer, in the low bits */

INLINE __half2 pair_at(const half_chunk *chunk, u32 i) {
    return *(const __half2 *)(chunk->pairs + i);
}

typedef struct {
    double norm; /* these three are squared */
    double byte_norm;
    double residual;
} coarse_sums;

/* Two chunks of float16 make one of bytes. */
INLINE half_chunk round_to_bytes(const half_chunk *halves, float step, float inverse, coarse_sums *sums) {
    half_chunk bytes = {{0}};
    float norm = 0;
    float byte_norm = 0;
    float residual = 0;
    UNROLL
    for (u32 i = 0; i < BYTE_COLUMNS; i++) {
        float2 pair = __half22float2(pair_at(halves + i / CHUNK_COLUMNS, i % CHUNK_COLUMNS / 2));
        float value = i % 2 ? pair.y : pair.x;
        float shifted = fma(value, inverse, ROUNDER);
        float whole = shifted - ROUNDER;
        float rest = fma(whole, -step, value);
        norm = fma(value, value, norm);
        byte_norm = fma(whole, whole, byte_norm);
        residual = fma(rest, rest, residual);
        bytes.pairs[i / 4] |= (bits_of_float(shifted) & 0xFF) << i % 4 * 8;
    }
    sums->norm += norm;
    sums->byte_norm += byte_norm;
    sums->residual += residual;
    return bytes;
}

/* A group reads its COARSE_ROWS rows to find their steps, and again, from the cache, to quantise them. */
KERNEL(GROUP_SIZE)
coarsen_rows(coarse_arguments coarse, const half_chunk *RESTRICT operand, const term_chunk *RESTRICT terms,
             half_chunk *RESTRICT bytes, term_chunk *RESTRICT coarse_terms) {
    LOCAL u32 largest[COARSE_ROWS];
    LOCAL coarse_sums shared[GROUP_SIZE];
    u32 row = thread_number() % COARSE_ROWS;
    u32 first = thread_number() / COARSE_ROWS;
    u32 position = group_number() * COARSE_ROWS + row;
    u32 chunks = coarse.depth / CHUNK_COLUMNS;
    u32 byte_chunks = coarse_depth(coarse.depth) / CHUNK_COLUMNS;
    i64 pitch = coarse.tile_rows;
    operand += position / coarse.tile_rows * pitch * chunks + position % coarse.tile_rows;
    bytes += position / coarse.tile_rows * pitch * byte_chunks + position % coarse.tile_rows;
    if (first == 0) {
        largest[row] = 0;
    }
    group_sync();
    __half2 most = __float2half2_rn(0);
    _Pragma("unroll 4") for (u32 chunk = first; chunk < chunks; chunk += ROW_THREADS) {
        half_chunk halves = operand[chunk * pitch];
        UNROLL
        for (u32 i = 0; i < CHUNK_COLUMNS / 2; i++) {
            most = __hmax2(most, __habs2(pair_at(&halves, i)));
        }
    }
    atomic_max(largest + row, bits_of_float(fmax(__low2float(most), __high2float(most))));
    group_sync();
    float step = float_of_bits(largest[row]) / LARGEST_BYTE;
    float inverse = step > 0 ? 1 / step : 0;
    coarse_sums all = {0, 0, 0};
    for (u32 chunk = first; chunk < byte_chunks; chunk += ROW_THREADS) {
        half_chunk halves[2] = {{{0}}, {{0}}};
        if (2 * chunk < chunks) {
            halves[0] = operand[2 * chunk * pitch];
            halves[1] = operand[(2 * chunk + 1) * pitch];
        }
        bytes[chunk * pitch] = round_to_bytes(halves, step, inverse, &all);
    }
    shared[thread_number()] = all;
    group_sync();
    if (first == 0) {
        for (u32 other = row + COARSE_ROWS; other < GROUP_SIZE; other += COARSE_ROWS) {
            all.norm += shared[other].norm;
            all.byte_norm += shared[other].byte_norm;
            all.residual += shared[other].residual;
        }
        float term = term_value(terms[position]);
        filter_bound inner = {1, COARSE_INNER_BALANCE, COARSE_PRODUCT_ERROR, coarse.length};
        if (fabs(term) <= LARGEST_FLOAT && coarse.length > 0 && coarse.tile_rows == LEFT_ROWS) {
            term = inner_shortening(inner, all.residual);
            step *= term;
        } else if (fabs(term) <= LARGEST_FLOAT && coarse.length > 0) {
            term = float_below((double)term + inner_term(inner, all.byte_norm * step * step, all.residual));
        } else if (fabs(term) <= LARGEST_FLOAT) {
            filter_bound own = {1, COARSE_BALANCE, COARSE_PRODUCT_ERROR, 0};
            double inherited = (1 + COARSE_BALANCE) * (all.norm / 2 * (1 + 2 * FILTER_NORM_ERROR) - term);
            term = float_below(filter_term(own, all.byte_norm * step * step, all.residual) - inherited);
        }
        coarse_terms[position] = term_with_step(term, step);
    }
}

/* The float16 score of a point that would just reach this one in int8, if its term fell as much as the query's. */
INLINE float coarse_equal(decide_arguments decide, float term, float coarse_term, float score) {
    if (is_inner(decide)) {
        return float_below(score - inner_slack(decide, 0.75 * COARSE_INNER_BALANCE * (1 + 1 / coarse_term), score));
    }
    return float_below(score - COARSE_BALANCE * ((double)term - score) - 2 * fmax((double)term - coarse_term, 0.0));
}

/* A warp converts one query's threshold, and adds to the forecast. */
KERNEL(GROUP_SIZE)
coarsen_thresholds(decide_arguments decide, const float *RESTRICT maxima, const term_chunk *RESTRICT terms,
                   const term_chunk *RESTRICT coarse_terms, const float *RESTRICT thresholds,
                   float *RESTRICT coarse_thresholds, coarse_forecast *forecast) {
    u32 query = (u32)(item_number() / WARP_SIZE);
    if (query >= decide.search.query_count) {
        return;
    }
    float term = term_value(terms[query]);
    float coarse_term = term_value(coarse_terms[query]);
    float threshold = thresholds[query];
    double reach = (double)term - threshold;
    maxima += (i64)query * decide.maxima;
    float highest = threshold;
    for (u32 i = thread_number() % WARP_SIZE; i < decide.maxima; i += WARP_SIZE) {
        highest = fmax(highest, maxima[i]);
    }
    for (int gap = 1; gap < WARP_SIZE; gap *= 2) {
        highest = fmax(highest, __shfl_xor_sync(~0U, highest, gap));
    }
    float least_listed = coarse_equal(decide, term, coarse_term, threshold);
    float least_measured = coarse_equal(decide, term, coarse_term, highest);
    u32 listed = 0;
    u32 measured = 0;
    for (u32 i = thread_number() % WARP_SIZE; !isnan(threshold) && i < decide.maxima; i += WARP_SIZE) {
        listed += maxima[i] >= least_listed;
        measured += maxima[i] >= least_measured;
    }
    for (int gap = 1; gap < WARP_SIZE; gap *= 2) {
        listed += __shfl_xor_sync(~0U, listed, gap);
        measured += __shfl_xor_sync(~0U, measured, gap);
    }
    if (thread_number() % WARP_SIZE == 0) {
        float guess = float_below(coarse_term - (1 + COARSE_BALANCE) * reach);
        if (is_inner(decide)) {
            guess = float_below((double)threshold * coarse_term);
        } else if (threshold <= filter_threshold(decide.bound, term, decide.search.limit)) {
            guess = filter_threshold(coarse_bound(decide.bound), coarse_term, decide.search.limit);
        }
        coarse_thresholds[query] = isnan(threshold) ? threshold : guess;
        atomic_add_wide(&forecast->listed, listed);
        atomic_add_wide(&forecast->measured, measured);
    }
}
