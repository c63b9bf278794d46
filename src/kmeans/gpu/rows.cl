/* The small kernels of k-means: gathering rows, measuring rows against centres, picking the nearest candidate, and
 * writing labels. One thread takes one element or one row, except that REFERENCE_SUMS threads measure a pair. */
#include "gpu/measure.h"
#include "kmeans/gpu/arguments.h"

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

/* The reference distance of the listed pairs, or else of each row to its own centre. */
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
        warp_sync();
        if (i < count && thread_number() % REFERENCE_SUMS == 0) {
            distances[i] = measure_total(sums);
        }
        warp_sync();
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
            bool is_nearer = reference_precedes(metric_key(distances[pair]), pairs[pair].centre,
                                                metric_key(distances[best]), pairs[best].centre);
            best = is_nearer ? pair : best;
        }
        if (own.pair_count > 0) {
            fresh[own.row] = pairs[best].centre;
        }
    }
}

KERNEL(GROUP_SIZE) write_labels(cluster_arguments cluster, GLOBAL const u32 *RESTRICT labels, GLOBAL u8 *RESTRICT out) {
    i64 row = item_number();
    if (row < cluster.count) {
        element_store_index(out + layout_offset(cluster.labels, row, 0), cluster.labels.type,
                            labels[row] % cluster.cloud_centres);
    }
}

/* Copies a range of the listed row numbers, or of all row numbers, to a list of its own. */
KERNEL(GROUP_SIZE) cut_list(cluster_arguments cluster, GLOBAL const u32 *RESTRICT rows, GLOBAL u32 *RESTRICT stretch) {
    i64 i = item_number();
    if (i < cluster.count) {
        stretch[i] = cluster.is_listed ? rows[cluster.first + i] : cluster.first + (u32)i;
    }
}
