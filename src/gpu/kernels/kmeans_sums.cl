/* The exact sums of k-means, and the passes over rows and centres that go with them. */
#include "gpu/kernels/kmeans_arguments.h"
#include "gpu/kernels/measure.h"

#define NO_LABEL NO_INDEX

INLINE i64 item_count(void) {
    return (i64)group_count() * GROUP_SIZE;
}

INLINE double weight_of(cluster_arguments cluster, GLOBAL const u8 *weights, i64 row) {
    return cluster.weights.present
               ? element_load(weights + layout_offset(cluster.weights, row, 0), cluster.weights.type)
               : 1;
}

/* Column d is the weight itself. */
INLINE double term_of(cluster_arguments cluster, GLOBAL const u8 *points, i64 row, int column, double weight) {
    return column < cluster.d
               ? weight * element_load(points + layout_offset(cluster.points, row, column), cluster.points.type)
               : weight;
}

/* `row_threads` threads share a row. */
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
    for (i64 row = item_number() / cluster.row_threads; row < cluster.count;
         row += item_count() / cluster.row_threads) {
        double weight = weight_of(cluster, weights, row);
        for (int column = (int)(thread_number() % cluster.row_threads); column <= cluster.d;
             column += (int)cluster.row_threads) {
            range = exact_widen(range, term_of(cluster, points, row, column, weight));
        }
    }
    atomic_min(shared, range.lowest);
    atomic_max(shared + 1, range.highest);
    group_sync();
    if (thread_number() == 0) {
        atomic_min(extremes, shared[0]);
        atomic_max(extremes + 1, shared[1]);
    }
}

KERNEL(GROUP_SIZE)
gather_rows(cluster_arguments cluster, GLOBAL const u8 *RESTRICT points, GLOBAL const i64 *RESTRICT rows,
            GLOBAL u8 *RESTRICT packed) {
    int size = element_size(cluster.points.type);
    i64 i = item_number();
    if (i < (i64)cluster.count * cluster.d) {
        element_copy(packed + i * size, points + layout_offset(cluster.points, rows[i / cluster.d], i % cluster.d),
                     size);
    }
}

/* Gives rows their fresh labels, and lists those that change, each with its old one. */
KERNEL(GROUP_SIZE)
list_moves(cluster_arguments cluster, GLOBAL const u32 *RESTRICT fresh, GLOBAL u32 *RESTRICT labels, GLOBAL u32 *counts,
           GLOBAL row_pair *RESTRICT moves) {
    i64 row = item_number();
    if (row < cluster.count && fresh[row] != labels[row]) {
        row_pair move = {(u32)row, labels[row]};
        moves[atomic_add(counts + COUNT_MOVED, 1U)] = move;
        labels[row] = fresh[row];
    }
}

INLINE void add_term(GLOBAL i64 *limbs, i64 stride, sum_term term, i64 sign) {
    UNROLL
    for (int i = 0; i < 3; i++) {
        if (term.pieces[i]) {
            atomic_add_wide(limbs + (term.first + i) * stride, sign * term.pieces[i]);
        }
    }
}

KERNEL(GROUP_SIZE)
apply_moves(cluster_arguments cluster, GLOBAL const u8 *RESTRICT points, GLOBAL const u8 *RESTRICT weights,
            GLOBAL const u32 *RESTRICT labels, GLOBAL const u32 *RESTRICT counts, GLOBAL const row_pair *RESTRICT moves,
            GLOBAL i64 *sums) {
    i64 stride = cluster.d + 1;
    for (i64 i = item_number() / cluster.row_threads; i < counts[COUNT_MOVED];
         i += item_count() / cluster.row_threads) {
        row_pair move = moves[i];
        double weight = weight_of(cluster, weights, move.row);
        GLOBAL i64 *to = sums + labels[move.row] * stride * cluster.format.limbs;
        for (int column = (int)(thread_number() % cluster.row_threads); column <= cluster.d;
             column += (int)cluster.row_threads) {
            sum_term term = exact_split(term_of(cluster, points, move.row, column, weight), cluster.format.lowest);
            add_term(to + column, stride, term, 1);
            if (move.centre != NO_LABEL) {
                add_term(sums + move.centre * stride * cluster.format.limbs + column, stride, term, -1);
            }
        }
    }
}

/* A group moves one centre, a stretch of columns at a time. Its first threads keep the reference's sums of the shift.
 */
KERNEL(GROUP_SIZE)
move_centres(cluster_arguments cluster, GLOBAL const i64 *RESTRICT sums, GLOBAL u8 *RESTRICT centres,
             GLOBAL double *RESTRICT shifts) {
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
        if (column < cluster.d && weight != 0) {
            GLOBAL u8 *at = centres + layout_offset(cluster.centres, group_number(), column);
            double mean = exact_mean(exact_round(own + column, stride, cluster.format), weight, cluster.centres.type);
            step = mean - element_load(at, cluster.centres.type);
            element_store_real(at, cluster.centres.type, mean);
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
        shifts[group_number()] = weight == 0 ? SHIFT_OF_EMPTY : exact_shift(measure_total(steps), differs);
    }
}

/* The listed pairs, or else each row with its label's centre. */
KERNEL(GROUP_SIZE)
measure_pairs(cluster_arguments cluster, GLOBAL const u8 *RESTRICT points, GLOBAL const u8 *RESTRICT centres,
              GLOBAL const u32 *RESTRICT labels, GLOBAL const u32 *RESTRICT counts,
              GLOBAL const row_pair *RESTRICT pairs, GLOBAL double *RESTRICT distances) {
    LOCAL double sums[GROUP_SIZE];
    const u32 step = GROUP_SIZE / REFERENCE_SUMS;
    u32 count = cluster.is_listed ? MIN(counts[COUNT_PAIRS], cluster.count) : cluster.count;
    for (i64 first = (i64)group_number() * step; first < count; first += (i64)group_count() * step) {
        u32 i = (u32)first + thread_number() / REFERENCE_SUMS;
        if (i < count) {
            u32 row = cluster.is_listed ? pairs[i].row : cluster.first + i;
            u32 centre = cluster.is_listed ? pairs[i].centre : labels[row];
            sums[thread_number()] =
                measure_sum(points, cluster.points, row, centres, cluster.centres, centre, cluster.d);
        }
        team_sync();
        if (i < count && thread_number() % REFERENCE_SUMS == 0) {
            distances[i] = measure_total(sums);
        }
        team_sync();
    }
}

KERNEL(GROUP_SIZE)
pick_centres(cluster_arguments cluster, GLOBAL const u32 *RESTRICT counts, GLOBAL const undecided_row *RESTRICT rows,
             GLOBAL const row_pair *RESTRICT pairs, GLOBAL const double *RESTRICT distances,
             GLOBAL u32 *RESTRICT fresh) {
    (void)cluster;
    for (i64 i = item_number(); i < counts[COUNT_UNDECIDED]; i += item_count()) {
        undecided_row own = rows[i];
        u32 best = own.first_pair;
        for (u32 pair = best + 1; pair < own.first_pair + own.pair_count; pair++) {
            bool is_nearer = reference_precedes(bits_of_double(distances[pair]), pairs[pair].centre,
                                                bits_of_double(distances[best]), pairs[best].centre);
            best = is_nearer ? pair : best;
        }
        fresh[own.row] = pairs[best].centre;
    }
}

/* Each thread number has a sum of its own, which the host adds up. */
KERNEL(GROUP_SIZE)
add_inertia(cluster_arguments cluster, GLOBAL const u8 *RESTRICT weights, GLOBAL const double *RESTRICT distances,
            GLOBAL i64 *limbs) {
    i64 row = item_number();
    if (row < cluster.count) {
        double term = weight_of(cluster, weights, row) * distances[row];
        add_term(limbs + thread_number(), GROUP_SIZE, exact_split(term, LOWEST_EXPONENT), 1);
    }
}

KERNEL(GROUP_SIZE) write_labels(cluster_arguments cluster, GLOBAL const u32 *RESTRICT labels, GLOBAL u8 *RESTRICT out) {
    i64 row = item_number();
    if (row < cluster.count) {
        element_store_index(out + layout_offset(cluster.labels, row, 0), cluster.labels.type, labels[row]);
    }
}

/* A stretch of the listed rows, or of all rows, as a list of its own. */
KERNEL(GROUP_SIZE) cut_list(cluster_arguments cluster, GLOBAL const u32 *RESTRICT rows, GLOBAL u32 *RESTRICT stretch) {
    i64 i = item_number();
    if (i < cluster.count) {
        stretch[i] = cluster.is_listed ? rows[cluster.first + i] : cluster.first + (u32)i;
    }
}
