/* The self-test's kernel: an epilogue that stores one tile of scores unchanged, for probe.c to check. Each thread
 * stores the scores that it holds. */
#include "gpu/product/loop.h"

struct epilogue {
    float *products;
};

INLINE void epilogue_begin(epilogue *, u32) {
}

INLINE void epilogue_take(epilogue *self, held_sums *sums, product_part) {
    UNROLL
    for (u32 pair = 0; pair < HELD_ROWS * HELD_COLUMNS; pair++) {
        u32 i = pair / HELD_COLUMNS;
        u32 j = pair % HELD_COLUMNS;
        self->products[held_row(i) * RIGHT_ROWS + held_column(j)] = sums->at[i][j];
    }
}

INLINE void epilogue_end(epilogue *, u32) {
}

PRODUCT_KERNEL store_products(product_arguments product, const half_chunk *left, const half_chunk *right,
                              const term_chunk *terms, float *products) {
    PRODUCT_WORKSPACE(shared);
    product_operands operands = {left, right, terms};
    epilogue results = {products};
    run_product(product, operands, &shared, &results);
}
