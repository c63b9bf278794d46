/* The main pass of a filtered search: lists, for each query, the points whose scores reach its threshold. It is an
 * epilogue of gpu/product/loop.h, and each thread tests the scores that it holds, in STRIPS strips.
 *
 * Few pass, so a thread tests the maximum of each strip first. It reserves slots in the list with an atomic add, but
 * stores its finds only after another product, which hides the atomic's latency. */
#include "gpu/product/loop.h"
#include "search/gpu/brute/arguments.h"

#define STRIPS 8
#define HELD_FINDS (COARSE ? 2 : 1) /* int8 finds several times as many */
#define STRIP_COLUMNS (HELD_ROWS * HELD_COLUMNS / STRIPS)

/* The scores of one strip that reach the threshold. */
typedef struct {
    u32 bits;
    u32 strip;
    u32 first_column; /* of the product_part that it came from */
    float highest;
} strip_find;

struct epilogue {
    emit_arguments emit;
    GLOBAL const float *all_thresholds;
    GLOBAL u32 *counts;
    GLOBAL candidate *lists;
    u32 first_row;
    float thresholds[HELD_ROWS]; /* NaN passes nothing */
    strip_find held[HELD_FINDS];
    u32 held_slots[HELD_FINDS];
};

INLINE void epilogue_begin(epilogue *self, u32 first_row) {
    self->first_row = first_row;
    UNROLL
    for (u32 i = 0; i < HELD_ROWS; i++) {
        u32 query = first_row + held_row(i);
        self->thresholds[i] = query < self->emit.product.row_count ? self->all_thresholds[query] : NAN;
    }
}

INLINE u32 query_of(const epilogue *self, strip_find found) {
    return self->first_row + held_row(found.strip % HELD_ROWS);
}

INLINE u32 ask_for_slots(const epilogue *self, strip_find found) {
    return atomic_add(self->counts + query_of(self, found), (u32)count_ones(found.bits));
}

INLINE void put_one(const epilogue *self, strip_find found, u32 slot, float score) {
    u32 j = found.strip / HELD_ROWS * STRIP_COLUMNS + (u32)bit_length(found.bits) - 1;
    candidate one = {score, found.first_column + held_column(j)};
    self->lists[(i64)query_of(self, found) * self->emit.capacity + slot] = one;
}

/* For bits that are not 0. Oclgrind cannot run what its compiler makes of the usual test. */
#ifdef UNDER_OCLGRIND
#define IS_ONE_BIT(bits) (count_ones(bits) == 1)
#else
#define IS_ONE_BIT(bits) (!((bits) & ((bits)-1)))
#endif

/* Only a strip's maximum is kept, so several candidates in one strip get an infinite score, which means "measure this".
 * Once a query's list overflows, its threshold becomes NaN. */
INLINE void put_find(epilogue *self, strip_find found, u32 slot) {
    if (IS_ONE_BIT(found.bits) && slot < self->emit.capacity) {
        put_one(self, found, slot, found.highest);
        return;
    }
    NO_UNROLL
    for (; found.bits && slot < self->emit.capacity; found.bits ^= 1U << (bit_length(found.bits) - 1)) {
        put_one(self, found, slot++, INFINITY);
    }
    UNROLL
    for (u32 i = 0; i < HELD_ROWS; i++) {
        self->thresholds[i] = found.bits && i == found.strip % HELD_ROWS ? NAN : self->thresholds[i];
    }
}

INLINE void put_held(epilogue *self) {
    UNROLL
    for (u32 i = 0; i < HELD_FINDS; i++) {
        if (self->held[i].bits) {
            put_find(self, self->held[i], self->held_slots[i]);
        }
        self->held[i].bits = 0;
    }
}

INLINE strip_find search_strip(const epilogue *self, const held_sums *sums, const float *highest, u32 strip) {
    u32 i = strip % HELD_ROWS;
    strip_find found = {0, strip, 0, highest[strip]};
    UNROLL
    for (u32 j = 0; j < STRIP_COLUMNS; j++) {
        found.bits |= sums->at[i][strip / HELD_ROWS * STRIP_COLUMNS + j] >= self->thresholds[i] ? 1U << j : 0;
    }
    return found;
}

/* Branches on the strip, since registers can only be indexed by constants. */
INLINE strip_find search_any_strip(const epilogue *self, const held_sums *sums, const float *highest, u32 strip) {
#define SEARCH_TWO(first)                                                                                              \
    (strip & 1 ? search_strip(self, sums, highest, (first) + 1) : search_strip(self, sums, highest, first))
#define SEARCH_FOUR(first) (strip & 2 ? SEARCH_TWO((first) + 2) : SEARCH_TWO(first))
    return strip & 4 ? SEARCH_FOUR(4) : SEARCH_FOUR(0);
}

INLINE void epilogue_take(epilogue *self, held_sums *sums, product_part part) {
    float highest[STRIPS];
    u32 strips = 0;
    UNROLL
    for (u32 strip = 0; strip < STRIPS; strip++) {
        highest[strip] = highest_score(sums, strip % HELD_ROWS, strip / HELD_ROWS * STRIP_COLUMNS, STRIP_COLUMNS);
        strips |= highest[strip] >= self->thresholds[strip % HELD_ROWS] ? 1U << strip : 0;
    }
    strips = shuffle_bits(strips);
    if (!strips) {
        return;
    }
    put_held(self);
    do {
        u32 strip = (u32)bit_length(strips) - 1;
        strips ^= 1U << strip;
        strip_find found = search_any_strip(self, sums, highest, strip);
        found.first_column = part.first_column;
        if (found.bits && self->held[HELD_FINDS - 1].bits) {
            put_find(self, found, ask_for_slots(self, found));
        }
        UNROLL
        for (u32 i = HELD_FINDS; i-- > 0;) {
            bool is_next = !self->held[i].bits && (i == 0 || self->held[i - 1].bits);
            self->held[i] = is_next ? found : self->held[i];
        }
    } while (strips);
    UNROLL
    for (u32 i = 0; i < HELD_FINDS; i++) {
        if (self->held[i].bits) {
            self->held_slots[i] = ask_for_slots(self, self->held[i]);
        }
    }
}

INLINE void epilogue_end(epilogue *self, u32 slice) {
    (void)slice;
    put_held(self);
}

PRODUCT_KERNEL
emit_candidates(emit_arguments emit, GLOBAL const half_chunk *RESTRICT queries,
                GLOBAL const half_chunk *RESTRICT points, GLOBAL const term_chunk *RESTRICT terms,
                GLOBAL const term_chunk *RESTRICT query_terms, GLOBAL const float *RESTRICT thresholds,
                GLOBAL u32 *counts, GLOBAL candidate *RESTRICT lists) {
    PRODUCT_WORKSPACE(shared);
    product_operands operands = {queries, points, terms, query_terms};
    epilogue results = {emit, thresholds, counts, lists};
    run_product(emit.product, operands, &shared, &results);
}
