/* The update of k-means: exact sums in superaccumulators (math/exact_sum.h), the new centres, and the inertia.
 *
 * A row that changes label makes two entries: an arrival at its new centre, and a departure from the old. count_moves
 * and sort_moves, with a thread for each row, are a counting sort of the entries by centre. In apply_moves a thread can
 * then add up RUN_ENTRIES entries, for RUN_COLUMNS columns, in registers, with few atomics. */
#include "gpu/measure.h"
#include "kmeans/gpu/arguments.h"

#define NO_LABEL NO_INDEX
#define ENTRIES_IN_FLIGHT 4
#define HELD_LIMBS 4
#define MOST_HELD_EXPONENT 800

INLINE double weight_of(cluster_arguments cluster, GLOBAL const u8 *weights, i64 row) {
    return cluster.weights.present
               ? element_load(weights + layout_offset(cluster.weights, row, 0), cluster.weights.type)
               : 1;
}

INLINE bool is_usual(cluster_arguments cluster) {
    return cluster.points.type == TYPE_FLOAT32 && !cluster.weights.present;
}

/* The same arguments with constants in them, so that the compiler specialises the usual case. */
INLINE cluster_arguments as_usual(cluster_arguments cluster) {
    cluster.points.type = TYPE_FLOAT32;
    cluster.weights.present = false;
    return cluster;
}

INLINE exponent_range widen_by_rows(cluster_arguments cluster, GLOBAL const u8 *points, GLOBAL const u8 *weights) {
    exponent_range range = exact_no_range();
    for (i64 row = item_number() / cluster.row_threads; row < cluster.count;
         row += item_count() / cluster.row_threads) {
        double weight = weight_of(cluster, weights, row);
        range = exact_widen(range, weight);
        _Pragma("unroll 4") for (int column = (int)(thread_number() % cluster.row_threads); column < cluster.d;
                                 column += (int)cluster.row_threads) {
            range = exact_widen(
                range, weight * element_load(points + layout_offset(cluster.points, row, column), cluster.points.type));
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

/* The limbs of one centre and column, in registers. Each is a multiple of its unit, and short enough to add exactly. */
typedef struct {
    double limbs[HELD_LIMBS];
} held_sum;

INLINE double power_of_two(int exponent) {
    return double_of_bits((u64)(exponent + 1023) << 52);
}

INLINE void flush_sum(cluster_arguments cluster, held_sum *sum, GLOBAL i64 *column, u32 centre) {
    UNROLL
    for (int i = 0; i < HELD_LIMBS; i++) {
        if (sum->limbs[i] != 0) {
            i64 limb = (i64)centre * cluster.format.limbs + i;
            atomic_add_wide(column + limb * (cluster.d + 1), (i64)(sum->limbs[i] * power_of_two(-LIMB_BITS * i)));
            sum->limbs[i] = 0;
        }
    }
}

/* Splits a term into limbs in floating point. Adding and subtracting a large constant rounds it to a limb's unit, and
 * the remainder is exact. The pieces may have either sign, and are no larger than exact_split's. */
INLINE void hold_term(cluster_arguments cluster, held_sum *sum, double term) {
    double rest = term * power_of_two(-cluster.format.lowest);
    UNROLL
    for (int i = HELD_LIMBS - 1; i > 0; i--) {
        if (i < cluster.format.limbs) {
            double large = 1.5 * power_of_two(52 + LIMB_BITS * i);
            double piece = (rest + large) - large;
            sum->limbs[i] += piece;
            rest -= piece;
        }
    }
    sum->limbs[0] += rest;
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

INLINE void add_entry(cluster_arguments cluster, run_portion *own, u32 centre, double weight, const double *values,
                      bool is_held, GLOBAL i64 *sums) {
    if (centre != own->centre) {
        flush_portion(cluster, own, sums);
        own->centre = centre;
    }
    UNROLL
    for (int j = 0; j < RUN_COLUMNS; j++) {
        double term = weight * (own->columns[j] < cluster.d ? values[j] : own->columns[j] == cluster.d);
        if (is_held) {
            hold_term(cluster, own->sums + j, term);
        } else {
            add_term(sums + own->columns[j] + (i64)centre * cluster.format.limbs * (cluster.d + 1), cluster.d + 1,
                     exact_split(term, cluster.format.lowest));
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
        row_pair some[ENTRIES_IN_FLIGHT];
        double values[ENTRIES_IN_FLIGHT][RUN_COLUMNS];
        UNROLL
        for (u32 i = 0; i < ENTRIES_IN_FLIGHT; i++) {
            some[i] = entries[MIN(first + i, end - 1)];
            UNROLL
            for (int j = 0; j < RUN_COLUMNS; j++) {
                i64 offset = layout_offset(cluster.points, some[i].row, MIN(own.columns[j], cluster.d - 1));
                values[i][j] = element_load(points + offset, cluster.points.type);
            }
        }
        UNROLL
        for (u32 i = 0; i < ENTRIES_IN_FLIGHT; i++) {
            double weight = weight_of(cluster, weights, some[i].row);
            weight = first + i >= end ? 0 : first + i < arrivals ? weight : -weight;
            add_entry(cluster, &own, some[i].centre, weight, values[i], is_held, sums);
        }
    }
    flush_portion(cluster, &own, sums);
}

/* run_threads(d) threads divide the columns of each run of entries. They also zero the buckets for the next time. */
KERNEL(GROUP_SIZE)
apply_moves(cluster_arguments cluster, GLOBAL const u8 *RESTRICT points, GLOBAL const u8 *RESTRICT weights,
            GLOBAL const u32 *RESTRICT counts, GLOBAL const row_pair *RESTRICT entries, GLOBAL u32 *RESTRICT buckets,
            GLOBAL i64 *sums) {
    bool is_held = cluster.format.limbs <= HELD_LIMBS && cluster.format.lowest >= -MOST_HELD_EXPONENT &&
                   cluster.format.lowest <= MOST_HELD_EXPONENT;
    u32 count = counts[COUNT_MOVED] + counts[COUNT_LEFT];
    for (i64 i = item_number(); i < divide_up(count, RUN_ENTRIES) * run_threads(cluster.d); i += item_count()) {
        u32 first = (u32)(i / run_threads(cluster.d)) * RUN_ENTRIES;
        int thread = (int)(i % run_threads(cluster.d));
        if (is_held && is_usual(cluster)) {
            add_run(as_usual(cluster), points, weights, entries, first, counts[COUNT_MOVED], count, thread, true, sums);
        } else {
            add_run(cluster, points, weights, entries, first, counts[COUNT_MOVED], count, thread, is_held, sums);
        }
    }
    for (i64 i = item_number(); i < 2 * (i64)cluster.k * cluster.copies; i += item_count()) {
        buckets[i] = 0;
    }
}

/* A group computes one new centre, with a thread for each column. Its first REFERENCE_SUMS threads also accumulate the
 * centre's shift. */
KERNEL(GROUP_SIZE)
move_centres(cluster_arguments cluster, GLOBAL const i64 *RESTRICT sums, GLOBAL const u8 *RESTRICT centres,
             GLOBAL u8 *RESTRICT next, GLOBAL iteration_report *RESTRICT report) {
    LOCAL double steps[GROUP_SIZE];
    LOCAL u32 differs;
    i64 stride = cluster.d + 1;
    GLOBAL const i64 *own = sums + group_number() * stride * cluster.format.limbs;
    double weight = exact_round(own + cluster.d, stride, cluster.format);
    double shift = 0;
    if (thread_number() == 0) {
        differs = 0;
    }
    for (int first = 0; first < cluster.d; first += GROUP_SIZE) {
        int column = first + (int)thread_number();
        double step = 0;
        if (column < cluster.d) {
            i64 position = layout_offset(cluster.centres, group_number(), column);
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
            atomic_or(&differs, 1U);
        }
        for (u32 i = thread_number(); thread_number() < REFERENCE_SUMS && i < GROUP_SIZE; i += REFERENCE_SUMS) {
            shift = reference_add(shift, steps[i], 0);
        }
        group_sync();
    }
    steps[thread_number()] = shift;
    group_sync();
    if (thread_number() == 0) {
        ((GLOBAL double *)(report + 1))[group_number()] =
            /* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): other threads wrote the steps. */
            weight == 0 ? SHIFT_OF_EMPTY : exact_shift(measure_total(steps), differs);
    }
}

/* One thread adds one row's term. To lessen contention there are GROUP_SIZE sums, which the host adds up. */
KERNEL(GROUP_SIZE)
add_inertia(cluster_arguments cluster, GLOBAL const u8 *RESTRICT weights, GLOBAL const double *RESTRICT distances,
            GLOBAL i64 *limbs) {
    i64 row = item_number();
    if (row < cluster.count) {
        double term = weight_of(cluster, weights, row) * distances[row];
        add_term(limbs + thread_number(), GROUP_SIZE, exact_split(term, LOWEST_EXPONENT));
    }
}
