/* Assigns rows to centres by a float16 product. A centre's score is x·c − |c|²/2 plus score_lift, and is highest for
 * the nearest. docs/bounds.md bounds its error.
 *
 * score_centres is an epilogue of gpu/product/loop.h, and finds the argmax without tracking indices. A thread sees its
 * scores for a row as a grid, whose lines are strips and whose columns are positions, and keeps only the maximum of
 * each strip and of each position. Candidates lie where a near-best strip crosses a near-best position, and nearly
 * always there is just one. In label_rows, one thread merges the reports for one row, and lists the candidates if only
 * the reference distance can tell them apart.
 *
 * Late in a run, only the active centres are scored, and label_rows lists the rows that need the others too. */
#include "gpu/product/loop.h"
#include "kmeans/gpu/arguments.h"

#define POSITIONS (32 / HELD_ROWS)
#define HELD_STRIPS (HELD_COLUMNS / POSITIONS)
#define NORM_COLUMNS MIN(HELD_COLUMNS, 16) /* columns that use one bound on their norms */
#define ROUNDING_FRACTION 0x1p-19F

/* A score errs by at most base + slope × norm. No centre with a norm above `cap` is nearest. */
typedef struct {
    float base;
    float slope;
    float cap;
} row_bound;

INLINE row_bound bound_of(assign_arguments assign, row_size size, float least_norm) {
    float rounded = size.norm + size.residual;
    float cap = 2.25F * size.norm + 1.01F * least_norm + assign.least_cap;
    row_bound bound = {rounded * assign.flushed + ROUNDING_FRACTION * size.norm * size.norm + assign.least_error,
                       (size.residual + rounded * assign.relative + ROUNDING_FRACTION * cap) * (1 + 0x1p-10F), cap};
    return bound;
}

INLINE float error_of(row_bound bound, float norm) {
    return fma(bound.slope, fmin(norm, bound.cap), bound.base);
}

/* The maximum if either is positive, and else one of the two. As integers, since Hopper has a three-way integer max. */
INLINE float higher(float a, float b) {
    return float_of_bits((u32)max((i32)bits_of_float(a), (i32)bits_of_float(b)));
}

typedef struct {
    row_size size;
    float lower;
    float upper;
    float error; /* of the last strip in `strips`, which is the largest */
    u32 strips;
    float highest[POSITIONS];
} row_state;

struct epilogue {
    assign_arguments assign;
    GLOBAL const row_size *point_sizes;
    GLOBAL const row_size *centre_sizes;
    GLOBAL thread_report *reports;
    float least_norm;
    u32 first_row;
    u32 strips_taken;
    row_state rows[HELD_ROWS];
};

/* Nothing here uses what it loads, so the products start without waiting for it. */
INLINE void epilogue_begin(epilogue *self, u32 first_row) {
    self->first_row = first_row;
    self->strips_taken = 0;
    UNROLL
    for (u32 i = 0; i < HELD_ROWS; i++) {
        row_state state = {self->point_sizes[self->assign.first + first_row + held_row(i)], 0, 0, 0, 0, {0}};
        self->rows[i] = state;
    }
}

INLINE void take_row(row_state *row, const float *scores, const float *errors, u32 strips_taken) {
    float uppers[HELD_STRIPS];
    UNROLL
    for (u32 strip = 0; strip < HELD_STRIPS; strip++) {
        float halves[2] = {scores[strip * POSITIONS], scores[strip * POSITIONS + 1]};
        UNROLL
        for (u32 j = 2; j < POSITIONS; j++) {
            halves[j > POSITIONS / 2] = higher(halves[j > POSITIONS / 2], scores[strip * POSITIONS + j]);
        }
        float highest = higher(halves[0], halves[1]);
        uppers[strip] = highest + errors[strip];
        row->lower = higher(row->lower, highest - errors[strip]);
    }
    UNROLL
    for (u32 j = 0; j < HELD_COLUMNS; j++) {
        row->highest[j % POSITIONS] = higher(row->highest[j % POSITIONS], scores[j]);
    }
    row->strips = row->upper < row->lower ? 0 : row->strips;
    UNROLL
    for (u32 strip = 0; strip < HELD_STRIPS; strip++) {
        row->upper = higher(row->upper, uppers[strip]);
        if (uppers[strip] >= row->lower) {
            row->strips |= 1U << (strips_taken + strip);
            row->error = errors[strip];
        }
    }
}

INLINE void epilogue_take(epilogue *self, held_sums *sums, product_part part) {
    float norms[HELD_COLUMNS / NORM_COLUMNS];
    UNROLL
    for (u32 j = 0; j < HELD_COLUMNS; j += NORM_COLUMNS) {
        u32 last = part.first_column + held_column(j + NORM_COLUMNS - 1);
        norms[j / NORM_COLUMNS] = self->centre_sizes[MIN(last, self->assign.k - 1)].norm;
    }
    UNROLL
    for (u32 i = 0; i < HELD_ROWS; i++) {
        row_state *row = self->rows + i;
        use_no_sooner(row->size.norm);
        use_no_sooner(row->size.residual);
        row_bound bound = bound_of(self->assign, row->size, self->least_norm);
        float errors[HELD_STRIPS];
        UNROLL
        for (u32 strip = 0; strip < HELD_STRIPS; strip++) {
            errors[strip] = error_of(bound, norms[strip * POSITIONS / NORM_COLUMNS]);
        }
        take_row(row, sums->at[i], errors, self->strips_taken);
    }
    self->strips_taken += HELD_STRIPS;
}

INLINE void epilogue_end(epilogue *self, u32 slice) {
    product_arguments product = self->assign.product;
    u32 first_column = slice_start(product, slice) * RIGHT_ROWS + held_column(0);
    UNROLL
    for (u32 i = 0; i < HELD_ROWS; i++) {
        const row_state *row = self->rows + i;
        float lower = shuffle_highest(row->lower);
        float least = lower - row->error;
        u32 positions = 0;
        UNROLL
        for (u32 j = 0; j < POSITIONS; j++) {
            positions |= row->highest[j] >= least ? 1U << j : 0;
        }
        thread_report report = {lower, row->upper, first_column, (u16)row->strips, (u16)positions};
        self->reports[((i64)(self->first_row + held_row(i)) * product.slices + slice) * COLUMN_THREADS +
                      column_thread()] = report;
    }
}

PRODUCT_KERNEL
score_centres(assign_arguments assign, GLOBAL const half_chunk *RESTRICT points,
              GLOBAL const half_chunk *RESTRICT centres, GLOBAL const term_chunk *RESTRICT terms,
              GLOBAL const row_size *RESTRICT point_sizes, GLOBAL const row_size *RESTRICT centre_sizes,
              GLOBAL thread_report *RESTRICT reports, GLOBAL u32 *RESTRICT counts) {
    PRODUCT_WORKSPACE(shared);
    if (item_number() == 0) {
        counts[COUNT_UNDECIDED] = 0;
        counts[COUNT_PAIRS] = 0;
    }
    product_operands operands = {points + (i64)assign.first * (assign.product.depth / CHUNK_COLUMNS), centres, terms};
    epilogue results = {assign, point_sizes, centre_sizes, reports, centre_sizes[0].norm};
    run_product(assign.product, operands, &shared, &results);
}

INLINE u32 column_of(thread_report report, u32 strip, u32 position) {
    u32 held = strip % HELD_STRIPS * POSITIONS + position;
    return report.first_column + strip / HELD_STRIPS * HELD_COLUMNS * COLUMN_THREADS + held_column(held) -
           held_column(0);
}

/* Counts a row's candidates, and writes the first `room` of them. */
INLINE u32 list_candidates(assign_arguments assign, GLOBAL const thread_report *reports, float lower,
                           GLOBAL const u32 *order, row_pair *last, GLOBAL row_pair *pairs, u32 room) {
    u32 count = 0;
    for (u32 i = 0; i < assign.product.slices * COLUMN_THREADS; i++) {
        thread_report report = reports[i];
        for (u32 strips = report.upper >= lower ? report.strips : 0; strips; strips &= strips - 1) {
            for (u32 positions = report.positions; positions; positions &= positions - 1) {
                last->centre = order[MIN(column_of(report, lowest_bit(strips), lowest_bit(positions)), assign.k - 1)];
                if (count < room) {
                    pairs[count] = *last;
                }
                count++;
            }
        }
    }
    return count;
}

/* The row's error bound holds for scores above this. `higher` is right only for positive scores. And a centre too large
 * for float16 has no score, which is safe only if it lies beyond the cap. */
INLINE float least_bounded(assign_arguments assign, row_size size, GLOBAL const row_size *centre_sizes) {
    row_bound bound = bound_of(assign, size, centre_sizes[0].norm);
    return bound.cap < (centre_sizes[assign.k - 1].norm < INFINITY ? 0x1p30F : LARGEST_HALF)
               ? error_of(bound, bound.cap)
               : INFINITY;
}

/* Bounds on a row's best score. */
typedef struct {
    float lower; /* 0 if there is none */
    float upper;
} score_range;

INLINE score_range best_range(assign_arguments assign, GLOBAL const thread_report *reports, row_size size,
                              GLOBAL const row_size *centre_sizes) {
    float least = least_bounded(assign, size, centre_sizes);
    score_range best = {0, least >= 0 ? least : INFINITY};
    for (u32 i = 0; i < assign.product.slices * COLUMN_THREADS; i++) {
        best.lower = fmax(best.lower, reports[i].lower);
        best.upper = fmax(best.upper, reports[i].upper);
    }
    best.lower = best.lower > least ? best.lower : 0;
    return best;
}

/* One thread labels one row, or lists it as undecided or failed. A group reserves list space once for all its rows.
 *
 * When screening, a row keeps a still centre that beats every active one, and chooses among the active ones if they
 * beat its ceiling. Otherwise it is listed as doubtful. */
KERNEL(GROUP_SIZE)
label_rows(assign_arguments assign, GLOBAL const row_size *RESTRICT point_sizes,
           GLOBAL const row_size *RESTRICT centre_sizes, GLOBAL const u32 *RESTRICT order,
           GLOBAL const thread_report *RESTRICT reports, GLOBAL const u8 *RESTRICT is_active,
           GLOBAL const float *RESTRICT ceilings, GLOBAL u32 *counts, GLOBAL row_pair *RESTRICT pairs,
           GLOBAL undecided_row *RESTRICT undecided, GLOBAL u32 *RESTRICT doubtful, GLOBAL u32 *RESTRICT failures,
           GLOBAL float *RESTRICT lowers, GLOBAL u32 *RESTRICT fresh) {
    LOCAL u32 wanted[COUNT_KINDS];
    LOCAL u32 starts[COUNT_KINDS];
    if (thread_number() < COUNT_KINDS) {
        wanted[thread_number()] = 0;
    }
    group_sync();
    u32 own = (u32)MIN(item_number(), (i64)assign.product.row_count - 1);
    row_pair pair = {assign.first_listed == NO_INDEX ? assign.first + own : doubtful[assign.first_listed + own], 0};
    reports += (i64)own * assign.product.slices * COLUMN_THREADS;
    score_range best = best_range(assign, reports, point_sizes[assign.first + own], centre_sizes);
    float lower = best.lower;
    u32 count = own < item_number() ? 0 : NO_INDEX;
    bool is_doubtful = false;
    if (count && assign.is_screening && lower <= ceilings[pair.row]) {
        count = 0;
        is_doubtful = is_active[fresh[pair.row]] || best.upper >= lowers[pair.row];
    }
    if (count) {
        lowers[pair.row] = lower;
        count = lower > 0 ? list_candidates(assign, reports, lower, order, &pair, pairs, 0) : count;
    }
    bool is_undecided = count > 1 && count <= MOST_ROW_PAIRS;
    u32 slot =
        is_undecided || is_doubtful ? atomic_add(wanted + (is_doubtful ? COUNT_DOUBTFUL : COUNT_UNDECIDED), 1U) : 0;
    undecided_row entry = {pair.row, is_undecided ? atomic_add(wanted + COUNT_PAIRS, count) : 0, count};
    group_sync();
    if (thread_number() >= COUNT_DOUBTFUL && thread_number() < COUNT_KINDS) {
        starts[thread_number()] = atomic_add(counts + thread_number(), wanted[thread_number()]);
    }
    group_sync();
    if (is_doubtful) {
        /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): another thread wrote it. */
        doubtful[starts[COUNT_DOUBTFUL] + slot] = pair.row;
    }
    if (is_undecided) {
        /* A row that finds the list nearly full still writes what fits, so that the list has no gaps. */
        entry.first_pair += starts[COUNT_PAIRS];
        if (entry.first_pair < assign.most_pairs) {
            list_candidates(assign, reports, lower, order, &pair, pairs + entry.first_pair,
                            assign.most_pairs - entry.first_pair);
        }
        is_undecided = entry.first_pair + count <= assign.most_pairs;
        entry.pair_count = is_undecided ? count : 0;
        undecided[starts[COUNT_UNDECIDED] + slot] = entry;
    }
    if (count == 1) {
        fresh[pair.row] = pair.centre;
    } else if (count > 1 && !is_undecided) {
        failures[atomic_add(counts + COUNT_FAILED, 1U)] = pair.row;
    }
}

/* One thread takes one doubtful row, whose reports are for the still centres. */
KERNEL(GROUP_SIZE)
set_ceilings(assign_arguments assign, GLOBAL const row_size *RESTRICT point_sizes,
             GLOBAL const row_size *RESTRICT centre_sizes, GLOBAL const thread_report *RESTRICT reports,
             GLOBAL const u32 *RESTRICT doubtful, GLOBAL float *RESTRICT ceilings) {
    i64 own = item_number();
    if (own < assign.product.row_count) {
        reports += own * assign.product.slices * COLUMN_THREADS;
        ceilings[doubtful[assign.first_listed + own]] =
            best_range(assign, reports, point_sizes[own], centre_sizes).upper;
    }
}
