/* Assignment by a product. A centre's score is x·c − |c|²/2, highest for the nearest. docs/bounds.md bounds its error.
 *
 * For each row, a thread keeps the highest lower bound on a score that it has met, and the set of its columns whose
 * upper bounds reach that. Nearly always it ends with one. label_rows then compares the threads of a row, and lists the
 * pairs that only the reference can tell apart. */
#include "gpu/kernels/kmeans_arguments.h"
#include "gpu/kernels/product.h"

#define STRIP_COLUMNS MIN(HELD_COLUMNS, 16)
#define STRIPS (HELD_COLUMNS / STRIP_COLUMNS)
#define ROUNDING_SHARE 0x1p-19F

/* A score errs by at most base + slope × norm + ROUNDING_SHARE × norm². No centre with a norm above `cap` is nearest.
 */
typedef struct {
    float base;
    float slope;
    float cap;
} row_bound;

INLINE row_bound bound_of(assign_arguments assign, row_size size, float least_norm) {
    float rounded = size.norm + size.residual;
    row_bound bound = {rounded * assign.flushed + ROUNDING_SHARE * size.norm * size.norm + assign.underflow,
                       (size.residual + rounded * assign.share) * (1 + 0x1p-10F),
                       2.25F * size.norm + 1.01F * least_norm + assign.least_cap};
    return bound;
}

INLINE float error_of(row_bound bound, float norm) {
    float capped = fmin(norm, bound.cap);
    return fma(fma(ROUNDING_SHARE, capped, bound.slope), capped, bound.base);
}

typedef struct {
    row_size size;
    float lower;
    candidate_set latest;
    u32 spills; /* earlier sets that may still matter, and wait in global memory */
} row_state;

struct epilogue {
    assign_arguments assign;
    GLOBAL const row_size *point_sizes;
    GLOBAL const row_size *centre_sizes;
    GLOBAL thread_report *reports;
    GLOBAL candidate_set *spilled;
    float least_norm;
    u32 first_row;
    row_state rows[HELD_ROWS];
};

/* Nothing here uses what it loads, so the products start without waiting for it. */
INLINE void epilogue_begin(epilogue *self, u32 first_row) {
    self->first_row = first_row;
    UNROLL
    for (u32 i = 0; i < HELD_ROWS; i++) {
        row_state state = {
            self->point_sizes[self->assign.first + first_row + held_row(i)], -LARGEST_FLOAT, {0, 0, -INFINITY}, 0};
        self->rows[i] = state;
    }
}

INLINE i64 report_number(const epilogue *self, u32 i) {
    return (i64)(self->first_row + held_row(i)) * COLUMN_THREADS + column_thread();
}

INLINE void spill(epilogue *self, u32 i) {
    row_state *row = self->rows + i;
    if (row->spills < MOST_SPILLS) {
        self->spilled[report_number(self, i) * MOST_SPILLS + row->spills] = row->latest;
    }
    row->spills++;
}

/* Gathers the signs of differences, which takes fewer steps than comparing. */
INLINE u32 bits_reaching(const held_sums *sums, u32 i, u32 first, float threshold) {
    u32 below = 0;
    UNROLL
    for (u32 j = STRIP_COLUMNS; j > 0; j--) {
        below = shift_in_sign(below, bits_of_float(sums->at[i][first + j - 1] - threshold));
    }
    return below ^ ((1U << STRIP_COLUMNS) - 1);
}

INLINE void epilogue_take(epilogue *self, held_sums *sums, product_part part) {
    float norms[STRIPS];
    UNROLL
    for (u32 strip = 0; strip < STRIPS; strip++) {
        u32 last = part.first_column + held_column((strip + 1) * STRIP_COLUMNS - 1);
        norms[strip] = self->centre_sizes[MIN(last, self->assign.k - 1)].norm;
    }
    subtract_terms(sums);
    /* Each step is done for all the rows, with no branch, so that their chains of instructions overlap. */
    float errors[HELD_ROWS][STRIPS];
    candidate_set found[HELD_ROWS];
    UNROLL
    for (u32 i = 0; i < HELD_ROWS; i++) {
        row_state *row = self->rows + i;
        use_no_sooner(row->size.norm);
        use_no_sooner(row->size.residual);
        row_bound bound = bound_of(self->assign, row->size, self->least_norm);
        candidate_set none = {0, part.first_column + held_column(0), row->latest.upper};
        found[i] = none;
        UNROLL
        for (u32 strip = 0; strip < STRIPS; strip++) {
            float highest = highest_score(sums, i, strip * STRIP_COLUMNS, STRIP_COLUMNS);
            errors[i][strip] = error_of(bound, norms[strip]);
            row->lower = fmax(row->lower, highest - errors[i][strip]);
            found[i].upper = fmax(found[i].upper, highest + errors[i][strip]);
        }
        row->lower = share_highest(row->lower);
    }
    UNROLL
    for (u32 pair = 0; pair < HELD_ROWS * STRIPS; pair++) {
        u32 i = pair / STRIPS;
        u32 first = pair % STRIPS * STRIP_COLUMNS;
        found[i].bits |= (u64)bits_reaching(sums, i, first, self->rows[i].lower - errors[i][pair % STRIPS]) << first;
    }
    UNROLL
    for (u32 i = 0; i < HELD_ROWS; i++) {
        row_state *row = self->rows + i;
        bool is_stale = row->latest.upper < row->lower;
        if (found[i].bits && !is_stale) {
            spill(self, i);
        }
        row->spills = is_stale ? 0 : row->spills;
        row->latest = found[i].bits ? found[i] : row->latest;
    }
}

INLINE u32 bit_count(u64 bits) {
    return (u32)(count_ones((u32)bits) + count_ones((u32)(bits >> 32)));
}

INLINE u32 first_candidate(candidate_set set) {
    return set.first_place + held_column(bit_count(~set.bits & (set.bits - 1))) - held_column(0);
}

INLINE void epilogue_end(epilogue *self, u32 slice) {
    (void)slice;
    UNROLL
    for (u32 i = 0; i < HELD_ROWS; i++) {
        candidate_set latest = self->rows[i].latest;
        if (latest.upper >= self->rows[i].lower && (self->rows[i].spills > 0 || bit_count(latest.bits) > 1)) {
            spill(self, i);
        }
        thread_report report = {self->rows[i].lower, latest.upper, first_candidate(latest), self->rows[i].spills};
        self->reports[report_number(self, i)] = report;
    }
}

PRODUCT_KERNEL
score_centres(assign_arguments assign, GLOBAL const half_chunk *RESTRICT points,
              GLOBAL const half_chunk *RESTRICT centres, GLOBAL const float *RESTRICT terms,
              GLOBAL const row_size *RESTRICT point_sizes, GLOBAL const row_size *RESTRICT centre_sizes,
              GLOBAL thread_report *RESTRICT reports, GLOBAL candidate_set *RESTRICT spilled,
              GLOBAL u32 *RESTRICT counts) {
    PRODUCT_WORKSPACE(shared);
    if (item_number() == 0) {
        counts[COUNT_UNDECIDED] = 0;
        counts[COUNT_PAIRS] = 0;
    }
    product_operands operands = {points + (i64)assign.first * (assign.product.depth / CHUNK_COLUMNS), centres, terms};
    epilogue results = {assign, point_sizes, centre_sizes, reports, spilled, centre_sizes[0].norm};
    run_product(assign.product, operands, &shared, &results);
}

/* Counts a row's candidates, and writes the first `room` of them. NO_INDEX if a thread had too many. */
INLINE u32 list_candidates(GLOBAL const thread_report *reports, GLOBAL const candidate_set *spilled, float lower,
                           GLOBAL const u32 *order, row_pair *last, GLOBAL row_pair *pairs, u32 room) {
    u32 count = 0;
    for (u32 thread = 0; thread < COLUMN_THREADS; thread++) {
        thread_report report = reports[thread];
        if (report.upper >= lower && report.spills > MOST_SPILLS) {
            return NO_INDEX;
        }
        for (u32 i = 0; report.upper >= lower && i < MAX(report.spills, 1U); i++) {
            candidate_set set = {1, report.place, report.upper};
            if (report.spills) {
                set = spilled[thread * MOST_SPILLS + i];
            }
            for (; set.upper >= lower && set.bits; set.bits &= set.bits - 1, count++) {
                last->centre = order[first_candidate(set)];
                if (count < room) {
                    pairs[count] = *last;
                }
            }
        }
    }
    return count;
}

/* A centre too large to round has no score, which is safe only if it lies beyond the cap. */
INLINE bool is_bounded(assign_arguments assign, row_size size, GLOBAL const row_size *centre_sizes) {
    float cap = bound_of(assign, size, centre_sizes[0].norm).cap;
    return cap < (centre_sizes[assign.k - 1].norm < INFINITY ? 0x1p30F : LARGEST_HALF);
}

/* A group asks for room in the lists once, for all its rows. */
KERNEL(GROUP_SIZE)
label_rows(assign_arguments assign, GLOBAL const row_size *RESTRICT point_sizes,
           GLOBAL const row_size *RESTRICT centre_sizes, GLOBAL const u32 *RESTRICT order,
           GLOBAL const thread_report *RESTRICT reports, GLOBAL const candidate_set *RESTRICT spilled,
           GLOBAL u32 *counts, GLOBAL row_pair *RESTRICT pairs, GLOBAL undecided_row *RESTRICT undecided,
           GLOBAL u32 *RESTRICT failures, GLOBAL u32 *RESTRICT fresh) {
    LOCAL u32 wanted[2];
    LOCAL u32 starts[2];
    if (thread_number() < 2) {
        wanted[thread_number()] = 0;
    }
    group_sync();
    u32 own = (u32)MIN(item_number(), (i64)assign.product.row_count - 1);
    row_pair pair = {assign.first + own, 0};
    reports += (i64)own * COLUMN_THREADS;
    spilled += (i64)own * COLUMN_THREADS * MOST_SPILLS;
    float lower = -LARGEST_FLOAT;
    UNROLL
    for (u32 thread = 0; thread < COLUMN_THREADS; thread++) {
        lower = fmax(lower, reports[thread].lower);
    }
    u32 count = own < item_number() ? 0 : NO_INDEX;
    if (count && is_bounded(assign, point_sizes[pair.row], centre_sizes)) {
        count = list_candidates(reports, spilled, lower, order, &pair, pairs, 0);
    }
    bool is_undecided = count > 1 && count <= MOST_ROW_PAIRS;
    u32 slot = is_undecided ? atomic_add(wanted, 1U) : 0;
    undecided_row entry = {pair.row, is_undecided ? atomic_add(wanted + 1, count) : 0, count};
    group_sync();
    if (thread_number() < 2) {
        starts[thread_number()] = atomic_add(counts + COUNT_UNDECIDED + thread_number(), wanted[thread_number()]);
    }
    group_sync();
    if (is_undecided) {
        /* A row that finds the list nearly full still writes what fits, so that the list has no gaps. */
        entry.first_pair += starts[1];
        if (entry.first_pair < assign.most_pairs) {
            list_candidates(reports, spilled, lower, order, &pair, pairs + entry.first_pair,
                            assign.most_pairs - entry.first_pair);
        }
        is_undecided = entry.first_pair + count <= assign.most_pairs;
        entry.pair_count = is_undecided ? count : 0;
        undecided[starts[0] + slot] = entry;
    }
    if (count == 1) {
        fresh[pair.row] = pair.centre;
    } else if (count > 1 && !is_undecided) {
        failures[atomic_add(counts + COUNT_FAILED, 1U)] = pair.row;
    }
}
