/* The kernels around a matrix's product. split_rows and centre_rows make its operands, with threads mapped as in
 * gpu/product/operand.h. settle_doubts then recomputes the entries in doubt. */
#include "gpu/measure.h"
#include "gpu/product/operand.h"
#include "matrix/gpu/entries.h"

INLINE u16 half_of(float value) {
    u16 bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}

INLINE float float_of_half(u16 bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}

/* Tensor cores give a thread two adjacent positions of every eight. With the right operand permuted like this, those
 * are four adjacent columns of every sixteen, and so one vector store. */
INLINE u32 position_of_column(u32 column) {
    return (column & ~14U) | (column & 12) >> 1 | (column & 2) << 2;
}

/* Splits each value into a high and a low float16, so that one product gives low·high + high·low + high·high. A block
 * starts with pairs, of values or of whole chunks: (low, high) on the left, and (high, low) on the right. The high
 * halves follow again, unless it is folded. So the small terms come first, and each step of an entry sums the same
 * pairs as that of its transpose. A row too large to split gets an infinite norm. */
KERNEL(GROUP_SIZE)
split_rows(round_arguments round, const u8 *RESTRICT source, const double_chunk *RESTRICT centre,
           half_chunk *RESTRICT operand, float *RESTRICT norms) {
    LOCAL row_summary shared[GROUP_SIZE];
    const u8 *row = own_row(round, source);
    bool is_left = round.pack.tile_rows == LEFT_ROWS;
    u32 position = is_left ? own_position() : position_of_column(own_position());
    u32 parts = round.is_folded ? 2 : 3;
    u32 part_chunks = round.depth / CHUNK_COLUMNS / parts;
    row_summary own = {0, 0, 0};
    for (u32 chunk = thread_number() % ROW_THREADS; chunk < round.blocks * part_chunks; chunk += ROW_THREADS) {
        float_chunk values = read_chunk(round, row, 1, centre, chunk, &own.flags);
        half_chunk pairs[2];
        half_chunk highs = {{0}};
        half_chunk lows = {{0}};
        UNROLL
        for (u32 i = 0; i < CHUNK_COLUMNS; i++) {
            u32 high = half_of(values.value[i]);
            u32 low = half_of(values.value[i] - float_of_half((u16)high));
            pairs[i / 4].pairs[i % 4] = is_left ? low | high << 16 : high | low << 16;
            highs.pairs[i / 2] |= high << i % 2 * 16;
            lows.pairs[i / 2] |= low << i % 2 * 16;
            own.norm = fma((double)values.value[i], (double)values.value[i], own.norm);
        }
        if (round.pairs_chunks) {
            pairs[0] = is_left ? lows : highs;
            pairs[1] = is_left ? highs : lows;
        }
        u32 block_start = chunk / part_chunks * parts * part_chunks;
        operand[chunk_at(round, position, block_start + chunk % part_chunks * 2)] = pairs[0];
        operand[chunk_at(round, position, block_start + chunk % part_chunks * 2 + 1)] = pairs[1];
        if (!round.is_folded) {
            operand[chunk_at(round, position, block_start + 2 * part_chunks + chunk % part_chunks)] = highs;
        }
    }
    row_summary all = summarise_row(round, own, shared);
    if (thread_number() % ROW_THREADS == 0) {
        norms[position] = all.flags == ROW_IS_LARGE ? INFINITY : (float)all.norm;
    }
}

/* The operand of centred.cu: centred float64, in tiles of chunks as the others are. */
KERNEL(GROUP_SIZE)
centre_rows(round_arguments round, const u8 *RESTRICT source, const double *RESTRICT centre, double *RESTRICT operand,
            double *RESTRICT norms) {
    LOCAL row_summary shared[GROUP_SIZE];
    const u8 *row = own_row(round, source);
    double *tile = operand + (i64)(own_position() / MATRIX_TILE) * MATRIX_TILE * round.depth;
    row_summary own = {0, 0, 0};
    for (u32 axis = thread_number() % ROW_THREADS; axis < round.depth; axis += ROW_THREADS) {
        const u8 *at = row + layout_offset(round.pack.source, 0, axis);
        double value = axis < (u32)round.pack.d ? element_load(at, round.pack.source.type) - centre[axis] : 0;
        u32 chunk_row = axis / WIDE_CHUNK_COLUMNS * MATRIX_TILE + own_position() % MATRIX_TILE;
        tile[chunk_row * WIDE_CHUNK_COLUMNS + axis % WIDE_CHUNK_COLUMNS] = value;
        own.norm = fma(value, value, own.norm);
    }
    row_summary all = summarise_row(round, own, shared);
    if (thread_number() % ROW_THREADS == 0) {
        norms[own_position()] = all.norm;
    }
}

/* A group takes a tile with at most MOST_DOUBTS doubts. REFERENCE_SUMS threads give each its reference distance. */
KERNEL(GROUP_SIZE)
settle_doubts(matrix_arguments matrix, const u8 *RESTRICT x, const u8 *RESTRICT y, u32 *marks, u8 *RESTRICT out) {
    LOCAL double sums[GROUP_SIZE];
    for (u32 number = group_number(); number < marks[DOUBTED_TILES]; number += group_count()) {
        u32 tile = tile_list(matrix, marks, DOUBTED_TILES)[number];
        u32 count = doubt_counts(marks)[tile] <= MOST_DOUBTS ? doubt_counts(marks)[tile] : 0;
        for (u32 first = 0; first < count; first += GROUP_SIZE / REFERENCE_SUMS) {
            u32 slot = first + thread_number() / REFERENCE_SUMS;
            u32 doubt = tile_doubts(matrix, marks, tile)[MIN(slot, count - 1)];
            u32 row = tile / matrix.tile_pitch * MATRIX_TILE + doubt / MATRIX_TILE;
            u32 column = tile % matrix.tile_pitch * MATRIX_TILE + doubt % MATRIX_TILE;
            row_span span = span_of_row(matrix, out, row);
            bool is_wanted = slot < count && span_holds(span, column);
            sums[thread_number()] = is_wanted ? measure_sum(x, matrix.x, row, y, matrix.y, column, matrix.d) : 0;
            warp_sync();
            if (is_wanted && thread_number() % REFERENCE_SUMS == 0) {
                element_store_real(span_at(matrix, span, column), matrix.out.type,
                                   matrix_report(measure_total(sums), matrix.form, matrix.gamma));
            }
            warp_sync();
        }
    }
}
