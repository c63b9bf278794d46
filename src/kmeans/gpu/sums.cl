/* The update of k-means: exact sums in superaccumulators (math/exact_sum.h), the new centres, and the inertia.
 *
 * A row that changes label makes two entries: an arrival at its new centre, and a departure from the old. count_moves
 * and sort_moves, with a thread for each row, are a counting sort of the entries by centre. In apply_moves a thread can
 * then add up RUN_ENTRIES entries, for RUN_COLUMNS columns, in registers, with few atomics. */
#include "gpu/measure.h"
#include "kmeans/gpu/entries.h"

#define NO_LABEL NO_INDEX
#define HELD_LIMBS 4

INLINE double weight_of(cluster_arguments cluster, GLOBAL const u8 *weights, i64 row) {
    return cluster.weights.present
               ? element_load(weights + layout_offset(cluster.weights, row, 0), cluster.weights.type)
               : 1;
}

INLINE exact_parts term_of(cluster_arguments cluster, double weight, u64 bits) {
    return is_usual(cluster) ? exact_parts_of_float((u32)bits) : exact_parts_of(weight * double_of_bits(bits));
}

INLINE exponent_range widen_by_rows(cluster_arguments cluster, GLOBAL const u8 *points, GLOBAL const u8 *weights) {
    exponent_range range = exact_no_range();
    for (i64 row = item_number() / cluster.row_threads; row < cluster.count;
         row += item_count() / cluster.row_threads) {
        double weight = weight_of(cluster, weights, row);
        range = exact_widen(range, weight);
        _Pragma("unroll 4") for (int column = (int)(thread_number() % cluster.row_threads); column < cluster.d;
                                 column += (int)cluster.row_threads) {
            range = exact_widen_by(range, term_of(cluster, weight, value_bits(cluster, points, row, column)));
        }
    }
    return range;
}

/* Finds the range of the terms' exponents, which sets the number of limbs. `row_threads` threads read a row. */
KERNEL(GROUP_SIZE)
widen_range(cluster_arguments cluster, GLOBAL const u8 *RESTRICT points, GLOBAL const u8 *RESTRICT weights,
            GLOBAL i32 *extremes) {
    LOCAL i32 shared[2];
    exponent_range range = exact_no_range();
    if (thread_number() == 0) {
        shared[0] = range.lowest;
        shared[1] = range.highest;
    }
    group_sync();
    range =
        is_usual(cluster) ? widen_by_rows(as_usual(cluster), points, weights) : widen_by_rows(cluster, points, weights);
    atomic_min(shared, range.lowest);
    atomic_max(shared + 1, range.highest);
    group_sync();
    if (thread_number() == 0) {
        atomic_min(extremes, shared[0]);
        atomic_max(extremes + 1, shared[1]);
    }
}

INLINE void add_term(GLOBAL i64 *limbs, i64 stride, sum_term term) {
    UNROLL
    for (int i = 0; i < 3; i++) {
        if (term.pieces[i]) {
            atomic_add_wide(limbs + (term.first + i) * stride, term.pieces[i]);
        }
    }
}

/* Buckets of arrivals come first. With few centres each has several buckets, to lessen contention on the atomics. */
INLINE u32 bucket_of(cluster_arguments cluster, u32 centre, bool leaves) {
    return ((leaves ? cluster.k : 0) + centre) * cluster.copies + group_number() % cluster.copies;
}

KERNEL(GROUP_SIZE)
count_moves(cluster_arguments cluster, GLOBAL const u32 *RESTRICT fresh, GLOBAL const u32 *RESTRICT labels,
            GLOBAL u32 *buckets, GLOBAL u32 *RESTRICT ranks) {
    i64 row = item_number();
    if (row < cluster.count && fresh[row] != labels[row]) {
        u32 arrival = atomic_add(buckets + bucket_of(cluster, fresh[row], false), 1U);
        ranks[2 * row + 1] =
            labels[row] == NO_LABEL ? 0 : atomic_add(buckets + bucket_of(cluster, labels[row], true), 1U);
        ranks[2 * row] = arrival;
    }
}

/* Scatters the entries, once a prefix sum has turned the buckets' counts into offsets. Also stores the new labels. */
KERNEL(GROUP_SIZE)
sort_moves(cluster_arguments cluster, GLOBAL const u32 *RESTRICT fresh, GLOBAL u32 *RESTRICT labels,
           GLOBAL const u32 *RESTRICT buckets, GLOBAL const u32 *RESTRICT ranks, GLOBAL const u32 *RESTRICT counts,
           GLOBAL row_pair *RESTRICT entries) {
    i64 row = item_number();
    if (row < cluster.count && fresh[row] != labels[row]) {
        row_pair arrival = {(u32)row, fresh[row]};
        row_pair departure = {(u32)row, labels[row]};
        entries[buckets[bucket_of(cluster, arrival.centre, false)] + ranks[2 * row]] = arrival;
        if (departure.centre != NO_LABEL) {
            entries[counts[COUNT_MOVED] + buckets[bucket_of(cluster, departure.centre, true)] + ranks[2 * row + 1]] =
                departure;
        }
        labels[row] = arrival.centre;
    }
}

/* The limbs of one centre and column, in registers. */
typedef struct {
    i64 limbs[HELD_LIMBS];
} held_sum;

INLINE void flush_sum(cluster_arguments cluster, held_sum *sum, GLOBAL i64 *column, u32 centre) {
    UNROLL
    for (int i = 0; i < HELD_LIMBS; i++) {
        if (sum->limbs[i] != 0) {
            atomic_add_wide(column + ((i64)centre * cluster.format.limbs + i) * (cluster.d + 1), sum->limbs[i]);
            sum->limbs[i] = 0;
        }
    }
}

/* Adds the pieces that exact_split would give, without indexing the registers. */
INLINE void hold_term(cluster_arguments cluster, held_sum *sum, exact_parts term) {
    UNROLL
    for (int i = 0; i < HELD_LIMBS; i++) {
        if (i < cluster.format.limbs) {
            u32 down = (u32)(cluster.format.lowest + LIMB_BITS * i - term.exponent);
            u32 piece = down < 64 ? (u32)(term.mantissa >> down) : -down < LIMB_BITS ? (u32)term.mantissa << -down : 0;
            sum->limbs[i] += term.is_negative ? -(i64)piece : (i64)piece;
        }
    }
}

/* A thread's columns of one run. Column d is the weight, and any beyond it add nothing. */
typedef struct {
    int columns[RUN_COLUMNS];
    held_sum sums[RUN_COLUMNS];
    u32 centre;
} run_portion;

INLINE void flush_portion(cluster_arguments cluster, run_portion *own, GLOBAL i64 *sums) {
    UNROLL
    for (int j = 0; j < RUN_COLUMNS; j++) {
        flush_sum(cluster, own->sums + j, sums + own->columns[j], own->centre);
    }
}

INLINE void add_entry(cluster_arguments cluster, run_portion *own, u32 centre, double weight, const u64 *values,
                      bool leaves, bool is_held, GLOBAL i64 *sums) {
    if (centre != own->centre) {
        flush_portion(cluster, own, sums);
        own->centre = centre;
    }
    UNROLL
    for (int j = 0; j < RUN_COLUMNS; j++) {
        u64 one = is_usual(cluster) ? bits_of_float(1) : bits_of_double(1);
        exact_parts term = term_of(cluster, weight,
                                   own->columns[j] < cluster.d    ? values[j]
                                   : own->columns[j] == cluster.d ? one
                                                                  : 0);
        term.is_negative ^= leaves;
        if (is_held) {
            hold_term(cluster, own->sums + j, term);
        } else {
            add_term(sums + own->columns[j] + (i64)centre * cluster.format.limbs * (cluster.d + 1), cluster.d + 1,
                     exact_split_parts(term, cluster.format.lowest));
        }
    }
}

INLINE void add_run(cluster_arguments cluster, GLOBAL const u8 *points, GLOBAL const u8 *weights,
                    GLOBAL const row_pair *entries, u32 first, u32 arrivals, u32 count, int thread, bool is_held,
                    GLOBAL i64 *sums) {
    run_portion own = {{0}, {{{0}}}, entries[first].centre};
    UNROLL
    for (int j = 0; j < RUN_COLUMNS; j++) {
        own.columns[j] = thread + j * run_threads(cluster.d);
    }
    NO_UNROLL
    for (u32 end = MIN(first + RUN_ENTRIES, count); first < end; first += ENTRIES_IN_FLIGHT) {
        loaded_entry some[ENTRIES_IN_FLIGHT];
        load_entries(cluster, points, entries, first, end, own.columns, RUN_COLUMNS, some);
        UNROLL
        for (u32 i = 0; i < ENTRIES_IN_FLIGHT; i++) {
            if (first + i < end) {
                add_entry(cluster, &own, some[i].centre, weight_of(cluster, weights, some[i].row), some[i].values,
                          first + i >= arrivals, is_held, sums);
            }
        }
    }
    flush_portion(cluster, &own, sums);
}

/* run_threads(d) threads divide the columns of each run of entries. */
KERNEL(GROUP_SIZE)
apply_moves(cluster_arguments cluster, GLOBAL const u8 *RESTRICT points, GLOBAL const u8 *RESTRICT weights,
            GLOBAL const u32 *RESTRICT counts, GLOBAL const row_pair *RESTRICT entries, GLOBAL i64 *sums) {
    bool is_held = cluster.format.limbs <= HELD_LIMBS;
    u32 count = counts[COUNT_MOVED] + counts[COUNT_LEFT];
    for (i64 i = item_number(); i < divide_up(count, RUN_ENTRIES) * run_threads(cluster.d); i += item_count()) {
        u32 first = (u32)(i / run_threads(cluster.d)) * RUN_ENTRIES;
        int thread = (int)(i % run_threads(cluster.d));
        add_run(cluster, points, weights, entries, first, counts[COUNT_MOVED], count, thread, is_held, sums);
    }
}

/* A team of `centre_threads` computes one new centre, with a thread for each column. Its first REFERENCE_SUMS threads
 * also accumulate the centre's shift. The kernel ends an iteration, and so zeroes the buckets for the next. */
KERNEL(GROUP_SIZE)
move_centres(cluster_arguments cluster, GLOBAL const i64 *RESTRICT sums, GLOBAL const u8 *RESTRICT centres,
             GLOBAL u8 *RESTRICT next, GLOBAL u32 *RESTRICT buckets, GLOBAL iteration_report *RESTRICT report) {
    LOCAL double steps[GROUP_SIZE];
    LOCAL u32 differs[GROUP_SIZE / REFERENCE_SUMS];
    const u32 member = thread_number() & (cluster.centre_threads - 1);
    const u32 team = thread_number() >> lowest_bit(cluster.centre_threads);
    const i64 centre = item_number() >> lowest_bit(cluster.centre_threads);
    const i64 stride = cluster.d + 1;
    GLOBAL const i64 *own = sums + centre * stride * cluster.format.limbs;
    double weight = centre < cluster.k ? exact_round(own + cluster.d, stride, cluster.format) : 0;
    double shift = 0;
    if (member == 0) {
        differs[team] = 0;
    }
    for (int first = 0; first < cluster.d; first += (int)cluster.centre_threads) {
        int column = first + (int)member;
        double step = 0;
        if (column < cluster.d && centre < cluster.k) {
            i64 position = layout_offset(cluster.centres, centre, column);
            double old = element_load(centres + position, cluster.centres.type);
            double mean = weight == 0 ? old
                                      : exact_mean(exact_round(own + column, stride, cluster.format), weight,
                                                   cluster.centres.type);
            step = mean - old;
            element_store_real(next + position, cluster.centres.type, mean);
        }
        steps[thread_number()] = step;
        group_sync();
        if (step != 0) {
            atomic_or(differs + team, 1U);
        }
        for (u32 i = 0; member < REFERENCE_SUMS && i < cluster.centre_threads; i += REFERENCE_SUMS) {
            shift = reference_add(shift, steps[thread_number() + i], 0);
        }
        group_sync();
    }
    steps[thread_number()] = shift;
    group_sync();
    if (member == 0 && centre < cluster.k) {
        ((GLOBAL double *)(report + 1))[centre] =
            /* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): other threads wrote the steps. */
            weight == 0 ? SHIFT_OF_EMPTY : exact_shift(measure_total(steps), differs[team]);
    }
    for (i64 i = item_number(); i < 2 * (i64)cluster.k * cluster.copies; i += item_count()) {
        buckets[i] = 0;
    }
}

/* One thread adds one row's term. Each cloud has several copies of its sum, which the host adds up. */
KERNEL(GROUP_SIZE)
add_inertia(cluster_arguments cluster, GLOBAL const u8 *RESTRICT weights, GLOBAL const double *RESTRICT distances,
            GLOBAL i64 *limbs) {
    i64 row = item_number();
    if (row < cluster.count) {
        double term = weight_of(cluster, weights, row) * distances[row];
        limbs += (i64)((u32)row / cluster.cloud_rows) * FULL_LIMBS * cluster.copies;
        add_term(limbs + thread_number() % cluster.copies, cluster.copies, exact_split(term, LOWEST_EXPONENT));
    }
}
