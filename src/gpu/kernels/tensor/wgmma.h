/* The main loop on Hopper. Each multiprocessor keeps one group for the whole launch. One thread has the copy engine
 * fill a ring of stages, and two warpgroups multiply 64 rows each by all 256 columns. */
#include "gpu/kernels/tensor/hopper.h"

#define PRODUCT_KERNEL DENSE_KERNEL(WGMMA_GROUP, 1)
#define HELD_ROWS 2
#define HELD_COLUMNS 64
#define COLUMN_THREADS WGMMA_COLUMN_THREADS
#define MULTIPLIERS (2 * WARPGROUP_SIZE)
#define STAGE_CHUNKS 8
#define STAGES 4
/* The copier is at most STAGES + 1 panels ahead of an epilogue, so terms need no barriers of their own. */
#define TERM_SLOTS 8

struct held_sums {
    float at[HELD_ROWS][HELD_COLUMNS];
    float terms[HELD_COLUMNS];
};

typedef struct {
    half_chunk left[STAGES][STAGE_CHUNKS * LEFT_ROWS];
    half_chunk right[STAGES][STAGE_CHUNKS * RIGHT_ROWS];
    float terms[TERM_SLOTS][RIGHT_ROWS];
    u64 filled[STAGES];
    u64 emptied[STAGES];
} product_workspace;
static_assert(sizeof(product_workspace) <= WGMMA_LOCAL_BYTES, "the launch must give enough local memory");

#define PRODUCT_WORKSPACE(name) product_workspace &name = *(product_workspace *)sized_local

INLINE u32 column_thread(void) {
    return thread_number() % 4;
}

INLINE u32 held_row(u32 i) {
    return thread_number() / TEAM_SIZE * 16 + i * 8 + thread_number() % TEAM_SIZE / 4;
}

INLINE u32 held_column(u32 j) {
    return j / 2 * 8 + column_thread() * 2 + j % 2;
}

/* How many stages and panels have gone by. Both sides count alike. */
typedef struct {
    u32 stages;
    u32 panels;
} ring_place;

INLINE void copy_panel(product_arguments product, product_operands operands, product_workspace *shared,
                       ring_place *place, product_item item, u32 panel) {
    /* Where panels divide the ring evenly, each stage meets the same rows again, and still has them. */
    u32 stages = (product.depth / CHUNK_COLUMNS + STAGE_CHUNKS - 1) / STAGE_CHUNKS;
    bool has_left = product_blocks(product) == 1 && (stages <= 2 || stages == STAGES) &&
                    (panel - item.first_panel) * stages >= STAGES;
    const half_chunk *left = left_panel(product, operands, item.row_tile, panel);
    const half_chunk *right = right_panel(product, operands, panel);
    for (u32 chunk = 0; chunk < product.depth / CHUNK_COLUMNS; chunk += STAGE_CHUNKS, place->stages++) {
        u32 slot = place->stages % STAGES;
        u32 row_bytes = MIN(STAGE_CHUNKS, product.depth / CHUNK_COLUMNS - chunk) * (u32)sizeof(half_chunk);
        u32 term_bytes = chunk == 0 ? (u32)sizeof shared->terms[0] : 0;
        u64 *filled = shared->filled + slot;
        barrier_wait(shared->emptied + slot, (place->stages / STAGES + 1) % 2);
        barrier_expect(filled, row_bytes * ((has_left ? 0 : LEFT_ROWS) + RIGHT_ROWS) + term_bytes);
        if (!has_left) {
            bulk_copy(shared->left[slot], left + chunk * LEFT_ROWS, row_bytes * LEFT_ROWS, filled);
        }
        bulk_copy(shared->right[slot], right + chunk * RIGHT_ROWS, row_bytes * RIGHT_ROWS, filled);
        if (term_bytes) {
            bulk_copy(shared->terms[place->panels % TERM_SLOTS],
                      operands.terms + product_part_at(product, panel, 0).first_column, term_bytes, filled);
        }
    }
    place->panels++;
}

INLINE void copy_items(product_arguments product, product_operands operands, product_workspace *shared) {
    ring_place place = {0, 0};
    for (u32 number = group_number(); number < product_item_count(product); number += group_count()) {
        product_item item = product_item_at(product, number);
        for (u32 panel = item.first_panel; panel < item.end_panel; panel++) {
            copy_panel(product, operands, shared, &place, item, panel);
        }
    }
}

INLINE void release_stage(product_workspace *shared, u32 stage) {
    if (thread_number() % TEAM_SIZE == 0) {
        barrier_arrive(shared->emptied + stage % STAGES);
    }
}

/* Where a panel fits the ring, the warpgroups take turns, so that one's epilogue overlaps the other's products. The
 * shortest products are not worth waiting for. */
INLINE bool takes_turns(product_arguments product) {
    return product.depth >= STAGE_CHUNKS * CHUNK_COLUMNS && product.depth <= STAGES * STAGE_CHUNKS * CHUNK_COLUMNS;
}

INLINE void multiply_panel(held_sums *sums, product_arguments product, product_workspace *shared, ring_place *place,
                           u32 warpgroup) {
    u32 chunks = product.depth / CHUNK_COLUMNS;
    if (takes_turns(product)) {
        turn_wait(warpgroup);
    }
    for (u32 chunk = 0; chunk < chunks; chunk += STAGE_CHUNKS, place->stages++) {
        u32 slot = place->stages % STAGES;
        u64 left = describe_rows(shared->left[slot] + warpgroup * (LEFT_ROWS / 2), LEFT_ROWS);
        u64 right = describe_rows(shared->right[slot], RIGHT_ROWS);
        barrier_wait(shared->filled + slot, place->stages / STAGES % 2);
        /* A stage early, so that the other side is ready when this one is done. */
        if (takes_turns(product) && chunk + STAGE_CHUNKS >= chunks) {
            turn_give(1 - warpgroup);
        }
        if (chunk + STAGE_CHUNKS <= chunks) {
            products_begin();
            UNROLL
            for (u32 i = 0; i < STAGE_CHUNKS; i += 2) {
                product_start(sums->at, left + i * LEFT_ROWS, right + i * RIGHT_ROWS, i > 0 || chunk > 0);
            }
            products_commit();
        } else {
            NO_UNROLL
            for (u32 i = 0; i < chunks - chunk; i += 2) {
                products_begin();
                product_start(sums->at, left + i * LEFT_ROWS, right + i * RIGHT_ROWS, chunk + i);
                products_commit();
            }
        }
        products_wait_but_last();
        if (chunk > 0) {
            release_stage(shared, place->stages - 1);
        }
    }
    load_terms(sums, shared->terms[place->panels++ % TERM_SLOTS]);
    products_wait(sums->at);
    release_stage(shared, place->stages - 1);
}

INLINE void multiply_items(product_arguments product, product_workspace *shared, epilogue *results, u32 warpgroup) {
    ring_place place = {0, 0};
    held_sums sums = {{{0}}};
    if (takes_turns(product) && warpgroup == 1) {
        turn_give(0);
    }
    for (u32 number = group_number(); number < product_item_count(product); number += group_count()) {
        product_item item = product_item_at(product, number);
        epilogue_begin(results, item.row_tile * LEFT_ROWS);
        for (u32 panel = item.first_panel; panel < item.end_panel; panel++) {
            multiply_panel(&sums, product, shared, &place, warpgroup);
            epilogue_take(results, &sums, product_part_at(product, panel, 0));
        }
        epilogue_end(results, item.slice);
    }
    if (takes_turns(product) && warpgroup == 0) {
        turn_wait(0);
    }
}

INLINE void run_product(product_arguments product, product_operands operands, product_workspace *shared,
                        epilogue *results) {
    if (thread_number() < STAGES) {
        barrier_create(shared->filled + thread_number(), 1);
        barrier_create(shared->emptied + thread_number(), MULTIPLIERS / TEAM_SIZE);
        barriers_publish();
    }
    group_sync();
    /* The shuffle tells the compiler that a whole warp agrees. */
    u32 warpgroup = __shfl_sync(~0U, thread_number() / WARPGROUP_SIZE, 0);
    if (warpgroup == MULTIPLIERS / WARPGROUP_SIZE) {
        registers_give_up();
        if (thread_number() == MULTIPLIERS) {
            copy_items(product, operands, shared);
        }
    } else {
        registers_take();
        multiply_items(product, shared, results, warpgroup);
    }
}
