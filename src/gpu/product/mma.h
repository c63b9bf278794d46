/* The main loop on mma.sync, from Turing on. A group is 2 × 4 warps with 64 × 64 accumulators each.
 *
 * It is a software pipeline at two levels. From Ampere on, cp.async fills the later stages of a ring in shared memory.
 * And each batch of products runs while ldmatrix loads the fragments of the next, across the barrier too. */
#include "gpu/product/ptx.h"

#define PRODUCT_KERNEL DENSE_KERNEL(GROUP_SIZE, 1)
#define HELD_ROWS 8
#define HELD_COLUMNS 16
#define COLUMN_THREADS MOST_COLUMN_THREADS
#define WARP_SIDE 64
#define FRAGMENT_ROWS 16
#define WARP_FRAGMENTS (WARP_SIDE / FRAGMENT_ROWS)
#define STAGE_CHUNKS 4
#define STAGES MMA_STAGES(__CUDA_ARCH__ / 10, EPILOGUE_LOCAL_BYTES)
#if COARSE
#define STEP_KIND "k32.row.col.s32.s8.s8.s32"
#else
#define STEP_KIND "k16.row.col.f32.f16.f16.f32"
#endif

struct held_sums {
    float at[HELD_ROWS][HELD_COLUMNS];
    float terms[HELD_COLUMNS];
    float steps[HELD_ROWS];
};

typedef struct {
    half_chunk left[STAGE_CHUNKS * LEFT_ROWS];
    half_chunk right[STAGE_CHUNKS * RIGHT_ROWS];
} product_stage;

typedef struct {
    product_stage stages[STAGES];
} product_workspace;
static_assert(sizeof(product_stage) == MMA_STAGE_BYTES, "the launch must give enough local memory");
static_assert(STAGES >= 2, "the epilogue must leave room for a ring");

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

/* Four 8 × 8 matrices: two chunks of 16 rows. */
typedef struct {
    u32 words[4];
} fragment;

/* ldmatrix: each thread gives the address of one of 32 rows, and gets two columns of every eighth row. */
INLINE fragment load_matrices(u32 row_address) {
    fragment four;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(four.words[0]), "=r"(four.words[1]), "=r"(four.words[2]), "=r"(four.words[3])
                 : "r"(row_address)
                 : "memory");
    return four;
}

/* What a warp multiplies in one step. */
typedef struct {
    fragment x[WARP_FRAGMENTS];
    fragment y[WARP_FRAGMENTS];
} step_fragments;

/* Both ldmatrix and mma take consecutive registers, so the matrices must arrive in mma's order, or moves would
 * outnumber the products. On the left that is by chunk and then by row, and on the right by row and then by chunk. */
INLINE step_fragments load_step(const product_stage *stage, u32 step) {
    u32 lane = thread_number() % WARP_SIZE;
    u32 left = local_address(stage->left + (lane / 16 * LEFT_ROWS + warp_row() + lane % 16));
    u32 right = local_address(stage->right + (lane / 8 % 2 * RIGHT_ROWS + warp_column() + lane / 16 * 8 + lane % 8));
    step_fragments all;
    UNROLL
    for (u32 i = 0; i < WARP_FRAGMENTS; i++) {
        all.x[i] = load_matrices(left + (2 * step * LEFT_ROWS + i * FRAGMENT_ROWS) * (u32)sizeof(half_chunk));
        all.y[i] = load_matrices(right + (2 * step * RIGHT_ROWS + i * FRAGMENT_ROWS) * (u32)sizeof(half_chunk));
    }
    return all;
}

/* Adds to two columns of two held rows, from a whole fragment on the left and half of one on the right. */
INLINE void multiply_fragments(float *upper, float *lower, const u32 *x, const u32 *y) {
#if __CUDA_ARCH__ >= 800
    asm volatile("mma.sync.aligned.m16n8" STEP_KIND " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : SUM(upper[0]), SUM(upper[1]), SUM(lower[0]), SUM(lower[1])
                 : "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]), "r"(y[0]), "r"(y[1]));
#elif COARSE
    UNROLL
    for (u32 part = 0; part < 4; part++) {
        float *sums = part % 2 ? lower : upper;
        asm volatile("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0, %1}, {%2}, {%3}, {%0, %1};"
                     : SUM(sums[0]), SUM(sums[1])
                     : "r"(x[part]), "r"(y[part / 2]));
    }
#else
    UNROLL
    for (u32 chunk = 0; chunk < 2; chunk++) {
        asm volatile(
            "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
            : SUM(upper[0]), SUM(upper[1]), SUM(lower[0]), SUM(lower[1])
            : "r"(x[2 * chunk]), "r"(x[2 * chunk + 1]), "r"(y[chunk]));
    }
#endif
}

INLINE void multiply_step(held_sums *sums, const step_fragments *step) {
    UNROLL
    for (u32 pair = 0; pair < HELD_ROWS * HELD_COLUMNS / 4; pair++) {
        u32 i = pair % WARP_FRAGMENTS * 2;
        u32 j = pair / WARP_FRAGMENTS * 2;
        multiply_fragments(sums->at[i] + j, sums->at[i + 1] + j, step->x[i / 2].words, step->y[j / 4].words + j % 4);
    }
}

/* The next stage to copy. Pointers are this thread's own. */
typedef struct {
    const half_chunk *left; /* at the start of the tile */
    const half_chunk *right;
    u32 left_chunk;
    u32 left_stages; /* that must still copy their left rows */
    u32 chunks;      /* that are left of the panel, or 0 after the last */
    u32 panels;      /* after this one */
} copy_cursor;

/* If a panel's stages divide the ring's, a stage always gets the same left chunks, and need not copy them again. */
INLINE copy_cursor first_copy(product_arguments product, product_operands operands, product_item item) {
    u32 chunks = product.depth / CHUNK_COLUMNS;
    bool keeps_left = product_blocks(product) == 1 && STAGES % ((chunks + STAGE_CHUNKS - 1) / STAGE_CHUNKS) == 0;
    copy_cursor next = {left_panel(product, operands, item.row_tile, item.first_panel) + thread_number(),
                        right_panel(product, operands, item.first_panel) + thread_number(),
                        0,
                        keeps_left ? STAGES : NO_INDEX,
                        item.first_panel < item.end_panel ? chunks : 0,
                        item.end_panel - item.first_panel - 1};
    return next;
}

INLINE void copy_chunks(half_chunk *to, const half_chunk *from, u32 tile_rows, u32 chunks) {
    UNROLL
    for (u32 first = 0; first < STAGE_CHUNKS * tile_rows; first += GROUP_SIZE) {
        copy_start_if(first / tile_rows / 2 * 2 < chunks, to + first + thread_number(), from + first);
    }
}

INLINE void copy_stage(copy_cursor *next, product_arguments product, product_stage *stage) {
    u32 panel_chunks = product.depth / CHUNK_COLUMNS;
    u32 chunks = MIN(next->chunks, STAGE_CHUNKS);
    copy_chunks(stage->left, next->left + next->left_chunk * LEFT_ROWS, LEFT_ROWS, next->left_stages ? chunks : 0);
    copy_chunks(stage->right, next->right, RIGHT_ROWS, chunks);
    copies_commit();
    next->left_stages -= next->left_stages > 0;
    next->left_chunk =
        next->left_chunk + chunks < panel_chunks * product_blocks(product) ? next->left_chunk + chunks : 0;
    next->right += chunks * RIGHT_ROWS;
    bool goes_on = next->chunks == chunks && chunks > 0 && next->panels > 0;
    next->chunks = goes_on ? panel_chunks : next->chunks - chunks;
    next->panels -= goes_on;
}

typedef struct {
    copy_cursor next;
    u32 slot;
    step_fragments first; /* of the stage in that slot */
} pipeline;

/* Once every warp has its last fragments of this stage, starts to load those of the next, and refills this one. */
INLINE void advance(pipeline *self, product_arguments product, product_workspace *shared) {
    product_stage *spent = shared->stages + self->slot;
    self->slot = self->slot + 1 < STAGES ? self->slot + 1 : 0;
    COPIES_WAIT_BUT(STAGES - 2);
    group_sync();
    self->first = load_step(shared->stages + self->slot, 0);
    copy_stage(&self->next, product, spent);
}

/* The first step stands outside the loop, where its sums are known to be 0 and need no clearing. A panel's last stage
 * may have only one step. */
INLINE void multiply_panel(held_sums *sums, pipeline *self, product_arguments product, product_workspace *shared) {
    UNROLL
    for (u32 i = 0; i < HELD_ROWS * HELD_COLUMNS; i++) {
        sums->at[i / HELD_COLUMNS][i % HELD_COLUMNS] = 0;
    }
    step_fragments second = load_step(shared->stages + self->slot, 1);
    multiply_step(sums, &self->first);
    u32 chunks = product.depth / CHUNK_COLUMNS;
    NO_UNROLL
    for (; chunks > STAGE_CHUNKS; chunks -= STAGE_CHUNKS) {
        advance(self, product, shared);
        multiply_step(sums, &second);
        second = load_step(shared->stages + self->slot, 1);
        multiply_step(sums, &self->first);
    }
    advance(self, product, shared);
    if (chunks == STAGE_CHUNKS) {
        multiply_step(sums, &second);
    }
}

/* Each lane fetches the terms of two of its warp's columns while the products run. */
typedef struct {
    uint2 words[2];
} lane_terms;

INLINE lane_terms fetch_terms(const product_term *terms) {
    terms += warp_column() + thread_number() % WARP_SIZE * 2;
    lane_terms own = {{load_early((const uint2 *)terms + COARSE), {0, 0}}};
    if (!KEEPS_TERMS) {
        own.words[1] = load_early((const uint2 *)(terms + 1) + COARSE);
    }
    return own;
}

INLINE float lane_term(lane_terms own, u32 which) {
    uint2 words = own.words[KEEPS_TERMS ? 0 : which];
    term_chunk split = {{words.x, words.y}};
    return KEEPS_TERMS ? float_of_bits(which ? words.y : words.x) : COARSE ? float_of_bits(words.x) : term_value(split);
}

INLINE void share_terms(held_sums *sums, lane_terms own) {
    UNROLL
    for (u32 j = 0; j < HELD_COLUMNS; j++) {
        int holder = (int)(j / 2 * 4 + thread_number() % 4);
        float term = sums->terms[j] = __shfl_sync(~0U, lane_term(own, j % 2), holder);
        float step = COARSE ? __shfl_sync(~0U, float_of_bits(own.words[j % 2].y), holder) : 0;
        UNROLL
        for (u32 i = 0; i < HELD_ROWS && !KEEPS_TERMS; i++) {
            sums->at[i][j] = COARSE ? coarse_score(sums->at[i][j], sums->steps[i], step, term) : sums->at[i][j] - term;
        }
    }
}

INLINE void run_product(product_arguments product, product_operands operands, product_workspace *shared,
                        epilogue *results) {
    product_item item = product_item_at(product, group_number());
    pipeline ring = {first_copy(product, operands, item), 0};
    for (u32 slot = 0; slot < STAGES; slot++) {
        copy_stage(&ring.next, product, shared->stages + slot);
    }
    held_sums sums;
    epilogue_begin(results, item.row_tile * LEFT_ROWS);
    take_steps(&sums, operands, item.row_tile);
    COPIES_WAIT_BUT(STAGES - 1);
    group_sync();
    ring.first = load_step(shared->stages, 0);
    for (u32 panel = item.first_panel; panel < item.end_panel; panel++) {
        product_part part = product_part_at(product, panel, 0);
        lane_terms terms = fetch_terms(operands.terms + part.first_column);
        multiply_panel(&sums, &ring, product, shared);
        share_terms(&sums, terms);
        epilogue_take(results, &sums, part);
        warp_sync();
    }
    epilogue_end(results, item.slice);
}
