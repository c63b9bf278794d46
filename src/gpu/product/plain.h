/* The main loop in float32, for any device. A group is 16 × 16 threads with 8 × 8 accumulators each, so the 256 columns
 * of a panel take two passes. */
#include "gpu/float_four.h"

#define PRODUCT_KERNEL KERNEL(GROUP_SIZE)
#define HELD_ROWS 8
#define HELD_COLUMNS 8
#define COLUMN_THREADS MOST_COLUMN_THREADS
#define PASS_ROWS LEFT_ROWS

struct held_sums {
    float at[HELD_ROWS][HELD_COLUMNS];
};

typedef struct {
    float_four sides[2][STEP_COLUMNS][PASS_ROWS / 4];
} product_workspace;

#define PRODUCT_WORKSPACE(name) LOCAL product_workspace name

INLINE u32 column_thread(void) {
    return thread_number() % COLUMN_THREADS;
}

/* A thread's rows are two runs of four, half a pass apart, which avoids bank conflicts in a warp's loads. */
INLINE u32 held_position(u32 thread, u32 i) {
    return thread * 4 + i % 4 + i / 4 * (PASS_ROWS / 2);
}

INLINE u32 held_row(u32 i) {
    return held_position(thread_number() / COLUMN_THREADS, i);
}

INLINE u32 held_column(u32 j) {
    return held_position(column_thread(), j);
}

/* OpenCL 1.2 has no warp shuffles, so these two are the identity. */
INLINE float shuffle_highest(float value) {
    return value;
}

INLINE u32 shuffle_bits(u32 bits) {
    return bits;
}

/* Converts the float16 in the high half of a word, which must be 0 or normal. */
INLINE float widen_high(u32 word) {
    u32 magnitude = word >> 3 & 0x0FFFE000U;
    return float_of_bits((word & 0x80000000U) | (magnitude ? magnitude + (112U << 23) : 0));
}

INLINE void stage_chunk(IN_LOCAL product_workspace *shared, int side, half_chunk chunk) {
    u32 row = thread_number() % PASS_ROWS;
    u32 first = thread_number() / PASS_ROWS * CHUNK_COLUMNS;
    UNROLL
    for (u32 i = 0; i < CHUNK_COLUMNS; i++) {
        shared->sides[side][first + i][row / 4].at[row % 4] = widen_high(chunk.pairs[i / 2] << (i % 2 ? 0 : 16));
    }
}

INLINE void multiply_step(held_sums *sums, IN_LOCAL const product_workspace *shared) {
    UNROLL
    for (u32 column = 0; column < STEP_COLUMNS; column++) {
        float_four x[2] = {shared->sides[0][column][held_row(0) / 4], shared->sides[0][column][held_row(4) / 4]};
        float_four y[2] = {shared->sides[1][column][held_column(0) / 4], shared->sides[1][column][held_column(4) / 4]};
        UNROLL
        for (u32 pair = 0; pair < HELD_ROWS * HELD_COLUMNS; pair++) {
            u32 i = pair / HELD_COLUMNS;
            u32 j = pair % HELD_COLUMNS;
            sums->at[i][j] = fma(x[i / 4].at[i % 4], y[j / 4].at[j % 4], sums->at[i][j]);
        }
    }
}

INLINE void run_product(product_arguments product, product_operands operands, IN_LOCAL product_workspace *shared,
                        epilogue *results) {
    product_item item = product_item_at(product, group_number());
    bool has_rows = item.row_tile * LEFT_ROWS + held_row(0) < product.row_count;
    u32 steps = product.depth / STEP_COLUMNS;
    epilogue_begin(results, item.row_tile * LEFT_ROWS);
    for (u32 pass = 2 * item.first_panel; pass < 2 * item.end_panel; pass++) {
        GLOBAL const half_chunk *left = left_panel(product, operands, item.row_tile, pass / 2) + thread_number();
        GLOBAL const half_chunk *right = right_panel(product, operands, pass / 2) + pass % 2 * PASS_ROWS +
                                         thread_number() / PASS_ROWS * RIGHT_ROWS + thread_number() % PASS_ROWS;
        half_chunk x = *left;
        half_chunk y = *right;
        held_sums sums = {{{0}}};
        for (u32 step = 1; step <= steps; step++) {
            stage_chunk(shared, 0, x);
            stage_chunk(shared, 1, y);
            group_sync();
            x = left[MIN(step, steps - 1) * 2 * LEFT_ROWS];
            y = right[MIN(step, steps - 1) * 2 * RIGHT_ROWS];
            if (has_rows) {
                multiply_step(&sums, shared);
            }
            group_sync();
        }
        if (has_rows) {
            product_part part = product_part_at(product, pass / 2, pass % 2 * PASS_ROWS);
            take_terms(&sums, operands.terms + part.first_column);
            epilogue_take(results, &sums, part);
        }
    }
    after_synced_loop();
    epilogue_end(results, item.slice);
}
