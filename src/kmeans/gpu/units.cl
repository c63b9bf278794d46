/* The centres of spherical k-means. Each is stored in the result's type, and rows are measured against the float64 unit
 * vector of that. REFERENCE_SUMS threads take a centre, and each touches only the columns of its own accumulator. */
#include "gpu/measure.h"
#include "kmeans/gpu/arguments.h"

INLINE i64 own_centre(void) {
    return item_number() / REFERENCE_SUMS;
}

/* A thread past the last centre has none. */
INLINE int first_axis(cluster_arguments cluster) {
    return own_centre() < cluster.k ? (int)(thread_number() % REFERENCE_SUMS) : cluster.d;
}

INLINE double own_value(GLOBAL const u8 *centres, layout array, int axis) {
    return element_load(centres + layout_offset(array, own_centre(), axis), array.type);
}

/* Gives each of a centre's threads the total of their accumulators. Every thread of the group must call it. */
INLINE double shared_total(double sum, IN_LOCAL double *sums) {
    sums[thread_number()] = sum;
    warp_sync();
    double total = measure_total(sums - thread_number() % REFERENCE_SUMS);
    warp_sync();
    return total;
}

/* As point_scale: NaN for a centre with no direction, or an invalid value. */
INLINE double own_scale(cluster_arguments cluster, GLOBAL const u8 *centres, layout array, IN_LOCAL double *sums) {
    double sum = 0;
    _Pragma("unroll 8") for (int axis = first_axis(cluster); axis < cluster.d; axis += REFERENCE_SUMS) {
        double x = own_value(centres, array, axis);
        sum = coordinate_is_valid(x) ? reference_add(sum, x, 0) : NAN;
    }
    return metric_scale(shared_total(sum, sums));
}

INLINE void write_unit(cluster_arguments cluster, GLOBAL const u8 *stored, GLOBAL double *units,
                       IN_LOCAL double *sums) {
    double scale = own_scale(cluster, stored, cluster.stored, sums);
    _Pragma("unroll 8") for (int axis = first_axis(cluster); axis < cluster.d; axis += REFERENCE_SUMS) {
        units[own_centre() * cluster.d + axis] = own_value(stored, cluster.stored, axis) * scale;
    }
}

KERNEL(GROUP_SIZE)
load_units(cluster_arguments cluster, GLOBAL const u8 *RESTRICT stored, GLOBAL double *RESTRICT units) {
    LOCAL double sums[GROUP_SIZE];
    write_unit(cluster, stored, units, sums);
}

/* Follows move_centres, which leaves float64 means in `units`, and in the report says which centres have no rows. */
KERNEL(GROUP_SIZE)
store_units(cluster_arguments cluster, GLOBAL const u8 *RESTRICT stored, GLOBAL u8 *RESTRICT next,
            GLOBAL double *RESTRICT units, GLOBAL iteration_report *RESTRICT report) {
    LOCAL double sums[GROUP_SIZE];
    GLOBAL double *shifts = (GLOBAL double *)(report + 1);
    bool has_rows = own_centre() < cluster.k && shifts[own_centre()] != SHIFT_OF_EMPTY;
    double scale = own_scale(cluster, (GLOBAL const u8 *)units, layout_as(cluster.centres, TYPE_FLOAT64), sums);
    bool is_full = has_rows && !isnan(scale);
    double shift = 0;
    double differences = 0;
    _Pragma("unroll 8") for (int axis = first_axis(cluster); axis < cluster.d; axis += REFERENCE_SUMS) {
        double old = own_value(stored, cluster.stored, axis);
        double x = is_full ? exact_mean(units[own_centre() * cluster.d + axis] * scale, 1, cluster.stored.type) : old;
        element_store_real(next + layout_offset(cluster.stored, own_centre(), axis), cluster.stored.type, x);
        shift = reference_add(shift, old, x);
        differences += x != old;
    }
    shift = shared_total(shift, sums);
    differences = shared_total(differences, sums);
    write_unit(cluster, next, units, sums);
    group_sync_all();
    if (own_centre() < cluster.k && thread_number() % REFERENCE_SUMS == 0) {
        shifts[own_centre()] = is_full ? exact_shift(shift, differences > 0) : SHIFT_OF_EMPTY;
    }
}
