/* Reads the rows that a run of entries names, for sums.cl and narrow_sums.cl. */
#ifndef KMEANS_GPU_ENTRIES_H
#define KMEANS_GPU_ENTRIES_H

#include "gpu/prelude.h"
#include "kmeans/gpu/arguments.h"

INLINE bool is_usual(cluster_arguments cluster) {
    return cluster.points.type == TYPE_FLOAT32 && !cluster.weights.present;
}

/* The same arguments with constants in them, so that the compiler specialises the usual case. */
INLINE cluster_arguments as_usual(cluster_arguments cluster) {
    cluster.points.type = TYPE_FLOAT32;
    cluster.weights.present = false;
    return cluster;
}

/* The bits of one value: its own if it is float32, which then needs no float64 at all, and else those of a float64. */
INLINE u64 value_bits(cluster_arguments cluster, GLOBAL const u8 *points, i64 row, int column) {
    GLOBAL const u8 *at = points + layout_offset(cluster.points, row, column);
    return is_usual(cluster) ? ELEMENT(u32, at) : bits_of_double(element_load(at, cluster.points.type));
}

typedef struct {
    u32 row;
    u32 centre;
    u64 values[MAX(RUN_COLUMNS, NARROW_RUN_COLUMNS)];
} loaded_entry;

/* Issues all the loads of ENTRIES_IN_FLIGHT entries, for `count` columns of each. The last entry, and the last column,
 * stand in for any beyond them. */
INLINE void load_entries(cluster_arguments cluster, GLOBAL const u8 *points, GLOBAL const row_pair *entries, u32 first,
                         u32 end, const int *columns, int count, loaded_entry *some) {
    UNROLL
    for (u32 i = 0; i < ENTRIES_IN_FLIGHT; i++) {
        row_pair entry = entries[MIN(first + i, end - 1)];
        some[i].row = entry.row;
        some[i].centre = entry.centre;
        UNROLL
        for (int j = 0; j < count; j++) {
            some[i].values[j] = value_bits(cluster, points, entry.row, MIN(columns[j], cluster.d - 1));
        }
    }
}

#endif
