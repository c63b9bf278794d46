/* The main loop on mma.sync, from Turing on. A group is 2 × 4 warps with 64 × 64 accumulators each. From Ampere on,
 * cp.async fills the next stages of shared memory while they multiply this one. */
#include "gpu/product/ptx.h"

#define PRODUCT_KERNEL DENSE_KERNEL(GROUP_SIZE, 1)
#define HELD_ROWS 8
#define HELD_COLUMNS 16
#define COLUMN_THREADS MOST_COLUMN_THREADS
#define WARP_SIDE 64
#define STAGE_CHUNKS 4
#define STAGES MMA_STAGES(__CUDA_ARCH__ / 10)

struct held_sums {
    float at[HELD_ROWS][HELD_COLUMNS];
    float terms[HELD_COLUMNS];
};

typedef struct {
    half_chunk left[STAGE_CHUNKS * LEFT_ROWS];
    half_chunk right[STAGE_CHUNKS * RIGHT_ROWS];
} product_stage;

typedef struct {
    product_stage stages[STAGES];
} product_workspace;
static_assert(sizeof(product_stage) == MMA_STAGE_BYTES, "the launch must give enough local memory");

#define PRODUCT_WORKSPACE(name) product_workspace &name = *(product_workspace *)sized_local

INLINE u32 warp_row(void) {
    return thread_number() / WARP_SIZE / 4 * WARP_SIDE;
}

INLINE u32 warp_column(void) {
    return thread_number() / WARP_SIZE % 4 * WARP_SIDE;
}

INLINE u32 column_thread(void) {
    return warp_column() / WARP_SIDE * 4 + thread_number() % 4;
}

INLINE u32 held_row(u32 i) {
    return warp_row() + i * 8 + thread_number() % WARP_SIZE / 4;
}

INLINE u32 held_column(u32 j) {
    return warp_column() + j / 2 * 8 + thread_number() % 4 * 2 + j % 2;
}

/* ldmatrix: each thread gives the address of one of 32 rows, and gets two columns of every eighth row. */
INLINE void load_matrices(u32 *words, const half_chunk *row) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "r"(local_address(row))
                 : "memory");
}

/* A warp's 64 rows for one step of the product: two chunks, as 8 × 8 fragments. */
typedef struct {
    u32 words[2][WARP_SIDE / 8];
} warp_fragments;

INLINE warp_fragments load_fragments(const half_chunk *first, u32 tile_rows) {
    warp_fragments all;
    UNROLL
    for (u32 i = 0; i < 4; i++) {
        load_matrices(all.words[i / 2] + i % 2 * 4,
                      first + i / 2 * tile_rows + i % 2 * WARP_SIZE + thread_number() % WARP_SIZE);
    }
    return all;
}

/* Adds to held rows i and i + 1, and columns 2j and 2j + 1. */
INLINE void multiply_fragments(held_sums *sums, const warp_fragments *x, const warp_fragments *y, u32 i, u32 j) {
    float *upper = sums->at[i] + 2 * j;
    float *lower = sums->at[i + 1] + 2 * j;
#if __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
        "{%0, %1, %2, %3};"
        : "+f"(upper[0]), "+f"(upper[1]), "+f"(lower[0]), "+f"(lower[1])
        : "r"(x->words[0][i]), "r"(x->words[0][i + 1]), "r"(x->words[1][i]), "r"(x->words[1][i + 1]),
          "r"(y->words[0][j]), "r"(y->words[1][j]));
#else
    UNROLL
    for (u32 chunk = 0; chunk < 2; chunk++) {
        asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
            : "+f"(upper[0]), "+f"(upper[1]), "+f"(lower[0]), "+f"(lower[1])
            : "r"(x->words[chunk][i]), "r"(x->words[chunk][i + 1]), "r"(y->words[chunk][j]));
    }
#endif
}

INLINE void multiply_stage(held_sums *sums, const product_stage *stage, u32 chunks) {
    UNROLL
    for (u32 chunk = 0; chunk < STAGE_CHUNKS; chunk += 2) {
        if (chunk < chunks) {
            warp_fragments x = load_fragments(stage->left + chunk * LEFT_ROWS + warp_row(), LEFT_ROWS);
            warp_fragments y = load_fragments(stage->right + chunk * RIGHT_ROWS + warp_column(), RIGHT_ROWS);
            UNROLL
            for (u32 pair = 0; pair < HELD_ROWS * HELD_COLUMNS / 4; pair++) {
                multiply_fragments(sums, &x, &y, pair / (HELD_COLUMNS / 2) * 2, pair % (HELD_COLUMNS / 2));
            }
        }
    }
}

INLINE void copy_chunks(half_chunk *to, const half_chunk *from, u32 tile_rows, u32 chunks) {
    UNROLL
    for (u32 first = 0; first < STAGE_CHUNKS * tile_rows; first += GROUP_SIZE) {
        if (first < chunks * tile_rows) {
            copy_start(to + first + thread_number(), from + first + thread_number());
        }
    }
}

/* The next stage to copy. */
typedef struct {
    const half_chunk *left;
    const half_chunk *right;
    u32 panel;
    u32 chunks; /* left to copy of the panel */
    u32 slot;
} copy_cursor;

INLINE u32 next_slot(u32 slot) {
    return slot + 1 < STAGES ? slot + 1 : 0;
}

INLINE void copy_stage(copy_cursor *next, product_arguments product, product_operands operands, product_item item,
                       product_workspace *shared) {
    if (next->chunks == 0 && next->panel < item.end_panel) {
        next->left = left_panel(product, operands, item.row_tile, next->panel);
        next->right = right_panel(product, operands, next->panel++);
        next->chunks = product.depth / CHUNK_COLUMNS;
    }
    copy_chunks(shared->stages[next->slot].left, next->left, LEFT_ROWS, next->chunks);
    copy_chunks(shared->stages[next->slot].right, next->right, RIGHT_ROWS, next->chunks);
    copies_commit();
    next->left += STAGE_CHUNKS * LEFT_ROWS;
    next->right += STAGE_CHUNKS * RIGHT_ROWS;
    next->chunks -= MIN(next->chunks, STAGE_CHUNKS);
    next->slot = next_slot(next->slot);
}

INLINE void run_product(product_arguments product, product_operands operands, product_workspace *shared,
                        epilogue *results) {
    product_item item = product_item_at(product, group_number());
    copy_cursor next = {NULL, NULL, item.first_panel, 0, 0};
    for (u32 stage = 1; stage < STAGES; stage++) {
        copy_stage(&next, product, operands, item, shared);
    }
    u32 chunks = product.depth / CHUNK_COLUMNS;
    u32 slot = 0;
    epilogue_begin(results, item.row_tile * LEFT_ROWS);
    for (u32 panel = item.first_panel; panel < item.end_panel; panel++) {
        held_sums sums = {{{0}}};
        for (u32 chunk = 0; chunk < chunks; chunk += STAGE_CHUNKS, slot = next_slot(slot)) {
            COPIES_WAIT_BUT(STAGES - 2);
            group_sync();
            copy_stage(&next, product, operands, item, shared);
            multiply_stage(&sums, shared->stages + slot, chunks - chunk);
        }
        product_part part = product_part_at(product, panel, 0);
        take_terms(&sums, operands.terms + part.first_column);
        epilogue_take(results, &sums, part);
    }
    epilogue_end(results, item.slice);
}
