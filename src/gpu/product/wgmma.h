/* The main loop on Hopper: a persistent, warp-specialised kernel, with one group on each multiprocessor. One producer
 * thread has the TMA fill a ring of stages, and two consumer warpgroups multiply 64 rows each by all 256 columns.
 *
 * Loading and subtracting the terms would take a warp nearly as long as a product of depth 128. So the tensor cores do
 * that too, in one more step, whose left operand is a constant.
 *
 * Groups come in clusters of two, which take neighbouring tiles of rows through the same columns. Each multicasts half
 * of the columns to both, since the L2 cache could not keep up otherwise. */
#include "gpu/product/hopper.h"

#define PRODUCT_KERNEL extern "C" __global__ __launch_bounds__(WGMMA_GROUP, 1) __cluster_dims__(2, 1, 1) void
#define HELD_ROWS 2
#define HELD_COLUMNS 64
#define COLUMN_THREADS WGMMA_COLUMN_THREADS
#define MULTIPLIERS (2 * WARPGROUP_SIZE)
#define STAGE_CHUNKS 8
#define STAGES (WGMMA_RING_COLUMNS / CHUNK_COLUMNS / STAGE_CHUNKS)
#define FEWEST_PAIRED_TILES 8    /* from here on, repeating an odd tile costs little */
#define MINUS_HALVES 0xBF00BF00U /* -0.5 twice, in bfloat16: the step reads each term twice */

struct held_sums {
    float at[HELD_ROWS][HELD_COLUMNS];
    float terms[HELD_COLUMNS];
    float steps[HELD_ROWS];
};

/* compute-sanitizer assumes that an operand of describe_repeated has the full size, so those must not come last. */
typedef struct {
    half_chunk left[STAGES][STAGE_CHUNKS * LEFT_ROWS];
    product_term terms[STAGES][RIGHT_ROWS]; /* copied with a panel's last stage */
    u32 minus_halves[WARP_SIZE];
    half_chunk right[STAGES][STAGE_CHUNKS * RIGHT_ROWS];
    u64 filled[STAGES];
    u64 emptied[STAGES];
} product_workspace;
static_assert(sizeof(product_workspace) <= WGMMA_LOCAL_BYTES, "the launch must give enough local memory");

#define PRODUCT_WORKSPACE(name) product_workspace &name = *(product_workspace *)sized_local

INLINE u32 column_thread(void) {
    return thread_number() % 4;
}

INLINE u32 held_row(u32 i) {
    return thread_number() / WARP_SIZE * 16 + i * 8 + thread_number() % WARP_SIZE / 4;
}

INLINE u32 held_column(u32 j) {
    return j / 2 * 8 + column_thread() * 2 + j % 2;
}

/* A position in the ring. The producer and the consumers each count the stages that have gone by. */
typedef struct {
    u32 workspace; /* its address in shared memory */
    u32 stage;
    bool is_paired;
    u32 told; /* the `emptied` barriers that this thread signals, or 0. Each warp signals each group once. */
} ring_cursor;

#define FIELD_AT(cursor, field) ((cursor).workspace + (u32)offsetof(product_workspace, field))
#define SLOT_AT(cursor, field)                                                                                         \
    (FIELD_AT(cursor, field) + (cursor).stage % STAGES * (u32)(sizeof(product_workspace::field) / STAGES))

INLINE void copy_columns(ring_cursor cursor, u32 to, const void *from, u32 bytes) {
    u32 offset = group_number() % 2 * (bytes / 2);
    if (cursor.is_paired) {
        bulk_copy_to_both(to + offset, (const u8 *)from + offset, bytes / 2, SLOT_AT(cursor, filled));
    } else {
        bulk_copy(to, from, bytes, SLOT_AT(cursor, filled));
    }
}

INLINE void copy_panel(product_arguments product, product_operands operands, ring_cursor *cursor, product_item item,
                       u32 panel) {
    /* If a panel's stages divide the ring's, a stage always gets the same left chunks, and need not copy them again. */
    u32 chunks = product.depth / CHUNK_COLUMNS;
    u32 stages = (chunks + STAGE_CHUNKS - 1) / STAGE_CHUNKS;
    bool has_left = product_blocks(product) == 1 && (stages <= 2 || stages == STAGES) &&
                    (panel - item.first_panel) * stages >= STAGES;
    const half_chunk *left = left_panel(product, operands, item.row_tile, panel);
    const half_chunk *right = right_panel(product, operands, panel);
    NO_UNROLL
    for (u32 chunk = 0; chunk < chunks; chunk += STAGE_CHUNKS, cursor->stage++) {
        u32 row_bytes = MIN(STAGE_CHUNKS, chunks - chunk) * (u32)sizeof(half_chunk);
        u32 term_bytes = chunk + STAGE_CHUNKS >= chunks ? RIGHT_ROWS * (u32)sizeof(product_term) : 0;
        u32 filled = SLOT_AT(*cursor, filled);
        barrier_wait(SLOT_AT(*cursor, emptied), (cursor->stage / STAGES + 1) % 2);
        barrier_expect(filled, row_bytes * ((has_left ? 0 : LEFT_ROWS) + RIGHT_ROWS) + term_bytes);
        if (!has_left) {
            bulk_copy(SLOT_AT(*cursor, left), left + chunk * LEFT_ROWS, row_bytes * LEFT_ROWS, filled);
        }
        copy_columns(*cursor, SLOT_AT(*cursor, right), right + chunk * RIGHT_ROWS, row_bytes * RIGHT_ROWS);
        if (term_bytes) {
            copy_columns(*cursor, SLOT_AT(*cursor, terms),
                         operands.terms + product_part_at(product, panel, 0).first_column, term_bytes);
        }
    }
}

/* With an odd number of tiles, the last one's partner in the cluster repeats it, and drops the results. */
INLINE product_arguments with_partners(product_arguments product, ring_cursor cursor) {
    product.row_count += cursor.is_paired ? product_row_tiles(product) % 2 * LEFT_ROWS : 0;
    return product;
}

INLINE void copy_items(product_arguments product, product_operands operands, ring_cursor cursor) {
    for (u32 number = group_number(); number < product_item_count(with_partners(product, cursor));
         number += group_count()) {
        product_item item = product_item_at(with_partners(product, cursor), number);
        item.row_tile = MIN(item.row_tile, product_row_tiles(product) - 1);
        for (u32 panel = item.first_panel; panel < item.end_panel; panel++) {
            copy_panel(product, operands, &cursor, item, panel);
        }
    }
}

INLINE void release_stage(ring_cursor cursor) {
    if (cursor.told) {
        barrier_arrive(cursor.told + cursor.stage % STAGES * (u32)sizeof(u64));
    }
}

/* Ping-pong scheduling: where a panel fits the ring, the warpgroups take turns, so that one's epilogue overlaps the
 * other's products. The shortest products are not worth waiting for. */
INLINE bool takes_turns(product_arguments product) {
    return product.depth >= STAGE_CHUNKS * CHUNK_COLUMNS && product.depth <= WGMMA_RING_COLUMNS;
}

INLINE u32 own_left(ring_cursor cursor, u32 warpgroup) {
    return SLOT_AT(cursor, left) + warpgroup * (LEFT_ROWS / 2 * (u32)sizeof(half_chunk));
}

/* `chunks` is how many are left of the panel. */
INLINE void multiply_stage(held_sums *sums, ring_cursor cursor, u32 warpgroup, u32 chunks, bool is_first) {
    u64 left = describe_rows(own_left(cursor, warpgroup), LEFT_ROWS);
    u64 right = describe_rows(SLOT_AT(cursor, right), RIGHT_ROWS);
    if (chunks >= STAGE_CHUNKS) {
        products_begin();
        UNROLL
        for (u32 i = 0; i < STAGE_CHUNKS; i += 2) {
            product_start(sums->at, left + i * LEFT_ROWS, right + i * RIGHT_ROWS, i > 0 || !is_first);
        }
        products_commit();
        return;
    }
    NO_UNROLL
    for (u32 i = 0; i < chunks; i += 2) {
        products_begin();
        product_start(sums->at, left + i * LEFT_ROWS, right + i * RIGHT_ROWS, i > 0 || !is_first);
        products_commit();
    }
}

/* A folded panel fits the ring, and its chunks alternate: the low and the high halves of some values on the left, and
 * the high and the low on the right. A second pass over its stages multiplies the high halves, and frees all but the
 * last. */
INLINE void multiply_highs(held_sums *sums, ring_cursor cursor, u32 warpgroup, u32 chunks) {
    NO_UNROLL
    for (u32 chunk = 0; chunk < chunks; chunk += 4) {
        ring_cursor own = cursor;
        own.stage += chunk / STAGE_CHUNKS;
        u64 left = describe_rows(own_left(own, warpgroup), 2 * LEFT_ROWS) + (chunk % STAGE_CHUNKS + 1) * LEFT_ROWS;
        u64 right = describe_rows(SLOT_AT(own, right), 2 * RIGHT_ROWS) + chunk % STAGE_CHUNKS * RIGHT_ROWS;
        products_begin();
        product_start(sums->at, left, right, true);
        products_commit();
        if (chunk > 0 && chunk % STAGE_CHUNKS == 0) {
            products_wait_but_last();
            own.stage--;
            release_stage(own);
        }
    }
}

/* Turns the sums of int8 products into scores. */
INLINE void scale_sums(held_sums *sums, const term_chunk *terms) {
    UNROLL
    for (u32 j = 0; j < HELD_COLUMNS; j++) {
        float2 term_and_step = *(const float2 *)(terms[held_column(j)].pairs + 2);
        UNROLL
        for (u32 i = 0; i < HELD_ROWS; i++) {
            sums->at[i][j] = coarse_score(sums->at[i][j], sums->steps[i], term_and_step.y, term_and_step.x);
        }
    }
}

INLINE void multiply_panel(held_sums *sums, product_arguments product, product_workspace *shared, ring_cursor *cursor,
                           u32 warpgroup) {
    const bool is_folded = KEEPS_TERMS && product.is_folded;
    const ring_cursor first = *cursor;
    barrier_wait(SLOT_AT(*cursor, filled), cursor->stage / STAGES % 2);
    if (takes_turns(product)) {
        turn_wait(warpgroup);
    }
    multiply_stage(sums, *cursor, warpgroup, product.depth / CHUNK_COLUMNS, true);
    NO_UNROLL
    for (u32 chunks = product.depth / CHUNK_COLUMNS; chunks > STAGE_CHUNKS; chunks -= STAGE_CHUNKS) {
        ring_cursor before = *cursor;
        cursor->stage++;
        barrier_wait(SLOT_AT(*cursor, filled), cursor->stage / STAGES % 2);
        multiply_stage(sums, *cursor, warpgroup, chunks - STAGE_CHUNKS, false);
        if (!is_folded) {
            products_wait_but_last();
            release_stage(before);
        }
    }
    if (is_folded) {
        multiply_highs(sums, first, warpgroup, product.depth / CHUNK_COLUMNS);
    }
    if (!KEEPS_TERMS && !COARSE) {
        products_begin();
        bfloat_product_start(sums->at, describe_repeated(FIELD_AT(*cursor, minus_halves), 0),
                             describe_repeated(SLOT_AT(*cursor, terms), 8));
        products_commit();
    }
    if (takes_turns(product)) {
        turn_give(1 - warpgroup);
    }
    if (KEEPS_TERMS) {
        take_terms(sums, shared->terms[cursor->stage % STAGES]);
        warp_sync();
    }
    products_wait(sums->at);
#if COARSE
    scale_sums(sums, shared->terms[cursor->stage % STAGES]);
    warp_sync();
#endif
    release_stage(*cursor);
    cursor->stage++;
}

INLINE void multiply_items(product_arguments product, product_operands operands, product_workspace *shared,
                           ring_cursor cursor, epilogue *results, u32 warpgroup) {
    held_sums sums = {{{0}}};
    if (takes_turns(product) && warpgroup == 1) {
        turn_give(0);
    }
    for (u32 number = group_number(); number < product_item_count(with_partners(product, cursor));
         number += group_count()) {
        product_item item = product_item_at(with_partners(product, cursor), number);
        bool is_wanted = item.row_tile < product_row_tiles(product);
        if (is_wanted) {
            epilogue_begin(results, item.row_tile * LEFT_ROWS);
            take_steps(&sums, operands, item.row_tile);
        }
        for (u32 panel = item.first_panel; panel < item.end_panel; panel++) {
            multiply_panel(&sums, product, shared, &cursor, warpgroup);
            if (is_wanted) {
                epilogue_take(results, &sums, product_part_at(product, panel, 0));
            }
            warp_sync();
        }
        if (is_wanted) {
            epilogue_end(results, item.slice);
        }
    }
    if (takes_turns(product) && warpgroup == 0) {
        turn_wait(0);
    }
}

INLINE void run_product(product_arguments product, product_operands operands, product_workspace *shared,
                        epilogue *results) {
    bool is_paired = product_row_tiles(product) >= FEWEST_PAIRED_TILES;
    if (thread_number() < STAGES) {
        barrier_create(local_address(shared->filled + thread_number()), 1);
        barrier_create(local_address(shared->emptied + thread_number()), (1 + is_paired) * MULTIPLIERS / WARP_SIZE);
    }
    if (thread_number() < WARP_SIZE) {
        shared->minus_halves[thread_number()] = MINUS_HALVES;
        publish_writes();
    }
    cluster_sync();
    /* A shuffle tells the compiler that a value is uniform in the warp, and keeps it from recomputing the value. */
    u32 warpgroup = __shfl_sync(~0U, thread_number() / WARPGROUP_SIZE, 0);
    ring_cursor start = {__shfl_sync(~0U, local_address(shared), 0), 0, is_paired, 0};
    u32 lane = thread_number() % WARP_SIZE;
    start.told = lane <= is_paired ? address_in(FIELD_AT(start, emptied), (group_number() ^ lane) % 2) : 0;
    if (warpgroup == MULTIPLIERS / WARPGROUP_SIZE) {
        registers_give_up();
        if (thread_number() == MULTIPLIERS) {
            copy_items(product, operands, start);
        }
    } else {
        registers_take();
        multiply_items(product, operands, shared, start, results, warpgroup);
    }
    /* A group must not exit while its partner may still signal its barriers. */
    cluster_sync();
}
