/* The main pass of a filtered search: lists, for each query, the points whose scores reach its threshold.
 *
 * Few do, so a thread tests the highest score of each strip first. It holds its first find back, and asks for a slot
 * in the list that it does not use until after the next product: nobody waits for the answer. */
#include "gpu/kernels/product.h"

#define STRIP_COLUMNS MIN(HELD_COLUMNS, 16)

struct epilogue {
    emit_arguments emit;
    GLOBAL const float *all_thresholds;
    GLOBAL u32 *counts;
    GLOBAL candidate *lists;
    u32 first_row;
    float thresholds[HELD_ROWS]; /* NaN passes nothing */
    u32 held_query;              /* or NO_INDEX */
    u32 held_slot;
    candidate held;
};

INLINE void epilogue_begin(epilogue *self, u32 first_row) {
    self->first_row = first_row;
    self->held_query = NO_INDEX;
    UNROLL
    for (u32 i = 0; i < HELD_ROWS; i++) {
        u32 query = first_row + held_row(i);
        self->thresholds[i] = query < self->emit.product.row_count ? self->all_thresholds[query] : NAN;
    }
}

/* False if the list has overflowed. */
INLINE bool put_candidate(const epilogue *self, u32 query, u32 slot, candidate found) {
    if (slot < self->emit.capacity) {
        self->lists[(i64)query * self->emit.capacity + slot] = found;
    }
    return slot < self->emit.capacity;
}

INLINE void put_held(epilogue *self) {
    if (self->held_query != NO_INDEX) {
        put_candidate(self, self->held_query, self->held_slot, self->held);
        self->held_query = NO_INDEX;
    }
}

INLINE void emit_strip(epilogue *self, const held_sums *sums, product_part part, u32 i, u32 first, float highest) {
    u32 bits = 0;
    UNROLL
    for (u32 j = 0; j < STRIP_COLUMNS; j++) {
        bits |= sums->at[i][first + j] >= self->thresholds[i] ? 1U << j : 0;
    }
    u32 query = self->first_row + held_row(i);
    if (count_ones(bits) == 1 && self->held_query == NO_INDEX) {
        self->held_query = query;
        self->held.score = highest;
        self->held.place = part.first_column + held_column(first + (u32)bit_length(bits) - 1);
        return;
    }
    u32 slot = atomic_add(self->counts + query, (u32)count_ones(bits));
    for (; bits; bits &= bits - 1) {
        u32 lowest = bits & -bits;
        candidate found = {0, part.first_column + held_column(first + (u32)bit_length(lowest) - 1)};
        UNROLL
        for (u32 j = 0; j < STRIP_COLUMNS; j++) {
            found.score = lowest >> j & 1 ? sums->at[i][first + j] : found.score;
        }
        if (!put_candidate(self, query, slot++, found)) {
            self->thresholds[i] = NAN;
            return;
        }
    }
}

INLINE void epilogue_take(epilogue *self, held_sums *sums, product_part part) {
    float highest[HELD_ROWS][HELD_COLUMNS / STRIP_COLUMNS];
    bool any = false;
    subtract_terms(sums);
    UNROLL
    for (u32 strip = 0; strip < HELD_ROWS * HELD_COLUMNS / STRIP_COLUMNS; strip++) {
        u32 i = strip % HELD_ROWS;
        highest[i][strip / HELD_ROWS] = highest_score(sums, i, strip / HELD_ROWS * STRIP_COLUMNS, STRIP_COLUMNS);
        any |= highest[i][strip / HELD_ROWS] >= self->thresholds[i];
    }
    if (any) {
        put_held(self);
        UNROLL
        for (u32 strip = 0; strip < HELD_ROWS * HELD_COLUMNS / STRIP_COLUMNS; strip++) {
            u32 i = strip % HELD_ROWS;
            if (highest[i][strip / HELD_ROWS] >= self->thresholds[i]) {
                emit_strip(self, sums, part, i, strip / HELD_ROWS * STRIP_COLUMNS, highest[i][strip / HELD_ROWS]);
            }
        }
        if (self->held_query != NO_INDEX) {
            self->held_slot = atomic_add(self->counts + self->held_query, 1U);
        }
    }
}

INLINE void epilogue_end(epilogue *self, u32 slice) {
    (void)slice;
    put_held(self);
}

PRODUCT_KERNEL
emit_candidates(emit_arguments emit, GLOBAL const half_chunk *RESTRICT queries,
                GLOBAL const half_chunk *RESTRICT points, GLOBAL const float *RESTRICT terms,
                GLOBAL const float *RESTRICT thresholds, GLOBAL u32 *counts, GLOBAL candidate *RESTRICT lists) {
    PRODUCT_WORKSPACE(shared);
    product_operands operands = {queries, points, terms};
    epilogue results = {emit, thresholds, counts, lists};
    run_product(emit.product, operands, &shared, &results);
}
