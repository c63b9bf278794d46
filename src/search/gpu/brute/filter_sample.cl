/* The first pass of a filtered search: scores the queries against a sample of the points. It is an epilogue of
 * gpu/product/loop.h. Each thread keeps running maxima of the scores that it holds, which makes SAMPLE_STRIPS maxima
 * for each query and slice. */
#include "gpu/product/loop.h"
#include "search/gpu/brute/arguments.h"

#define HELD_STRIPS (SAMPLE_STRIPS / COLUMN_THREADS)
#define STRIP_COLUMNS (HELD_COLUMNS / HELD_STRIPS)

struct epilogue {
    product_arguments product;
    GLOBAL float *maxima;
    u32 first_row;
    float highest[HELD_ROWS][HELD_STRIPS];
};

INLINE void epilogue_begin(epilogue *self, u32 first_row) {
    self->first_row = first_row;
    UNROLL
    for (u32 i = 0; i < HELD_ROWS * HELD_STRIPS; i++) {
        self->highest[i / HELD_STRIPS][i % HELD_STRIPS] = -INFINITY;
    }
}

INLINE void epilogue_take(epilogue *self, held_sums *sums, product_part part) {
    (void)part;
    UNROLL
    for (u32 strip = 0; strip < HELD_STRIPS; strip++) {
        UNROLL
        for (u32 i = 0; i < HELD_ROWS; i++) {
            self->highest[i][strip] =
                fmax(self->highest[i][strip], highest_score(sums, i, strip * STRIP_COLUMNS, STRIP_COLUMNS));
        }
    }
}

INLINE void epilogue_end(epilogue *self, u32 slice) {
    UNROLL
    for (u32 i = 0; i < HELD_ROWS; i++) {
        u32 query = self->first_row + held_row(i);
        if (query < self->product.row_count) {
            GLOBAL float *own = self->maxima + ((i64)query * self->product.slices + slice) * SAMPLE_STRIPS;
            UNROLL
            for (u32 strip = 0; strip < HELD_STRIPS; strip++) {
                own[strip * COLUMN_THREADS + column_thread()] = self->highest[i][strip];
            }
        }
    }
}

PRODUCT_KERNEL
sample_scores(product_arguments product, GLOBAL const half_chunk *RESTRICT queries,
              GLOBAL const half_chunk *RESTRICT points, GLOBAL const term_chunk *RESTRICT terms,
              GLOBAL float *RESTRICT maxima) {
    PRODUCT_WORKSPACE(shared);
    product_operands operands = {queries, points, terms};
    epilogue results = {product, maxima};
    run_product(product, operands, &shared, &results);
}
