/* What k-means needs from a device. The loop itself is in lloyd.c, and seeding has seeder.h.
 *
 * Points and weights have any type and strides, and each is on the host or at the device's location. They are valid,
 * and not empty. Weights are one column, with no data if every weight is 1. Plain pointers are host memory.
 * Every call has finished when it returns. None reports progress, but a long one asks call_should_stop. */
#ifndef KMEANS_ENGINE_H
#define KMEANS_ENGINE_H

#include "device/batch.h"
#include "device/costs.h"
#include "math/exact_sum.h"

/* One part of the points. Its arrays outlive the state. */
typedef struct {
    nmst_array points;
    nmst_array weights;
    i64 clouds;            /* of one size, each with its own centres; mostly 1 */
    i64 k;                 /* for each cloud. It may be 1, and may exceed the rows of a part. */
    nmst_type centre_type; /* float64; or float32, if the points are not wide */
    sum_format format;     /* holds every w·x and w */
    bool has_unit_centres; /* for the cosine, where the engine `makes_units`: see there */
} cluster_job;

/* Sums are laid out [centre][limb][column], and column d is the weight. */
INLINE i64 cluster_sum_count(i64 k, i64 d, sum_format format) {
    return k * format.limbs * (d + 1);
}

/* Engines extend this with the centres, an i32 label for each row, and the sums. At first no row has a label, and the
 * sums are 0. From then on they are those of w·x and w, by label, whatever becomes of the centres. */
typedef struct {
    call *owner;
    cluster_job job;
    bool will_go_on; /* the caller's hint to `assign`: an update and another assignment are likely to follow */
} clustering;

/* The size of a fit, for an estimate. */
typedef struct {
    double n;
    double k;
    double d;
    double iterations;
    double seeding_rounds;
} cluster_workload;

typedef struct {
    /* Whether a job may have unit centres. Rows are then measured against the centres' float64 unit vectors, and an
     * update follows kmeans_store_centre, for which a mean with no direction is empty. */
    bool makes_units;

    /* An estimate, without transfers. */
    double (*seconds)(const device *self, int threads, const cluster_workload *work);

    /* Whether a job had better have several clouds of this shape. NULL if it never may. */
    bool (*takes_clouds)(const device *self, i64 n, i64 k, i64 d);

    /* Widens `range` by every float64 product w·x, and every w. Keeps to the memory limit. A looser range than
     * exact_widen's is right too, and costs only limbs. */
    nmst_status (*range)(device *self, call *owner, const nmst_array *points, const nmst_array *weights,
                         exponent_range *range);
    /* Copies the listed rows of an array at the device's own location to packed rows of the same type. */
    nmst_status (*gather)(device *self, call *owner, const nmst_array *array, const i64 *rows, i64 count, void *packed);

    /* Of a state over any run of the job's rows, with all its calls. Parts are as large as owner->memory allows, so
     * `best_rows` is a hard limit here: INT64_MAX if there is none. */
    nmst_status (*cost)(device *self, call *owner, const cluster_job *job, batch_cost *cost);
    /* Leaves nothing to close if it fails. */
    nmst_status (*open)(device *self, call *owner, const cluster_job *job, clustering **opened);
    /* Passes on a failed `status`. */
    nmst_status (*close)(clustering *state, nmst_status status);

    /* Packed rows of the centres' type. Setting them comes first, may come again, and keeps the labels and sums. */
    nmst_status (*set_centres)(clustering *state, const void *centres);
    nmst_status (*get_centres)(clustering *state, void *centres);
    /* Labels each row with its first centre in (D, index) order, and counts the rows whose label changed. */
    nmst_status (*assign)(clustering *state, i64 *moved);
    /* Moves each centre to the exact_mean of its sums, and writes its exact_shift. One whose weight is 0 stays, and
     * gets SHIFT_OF_EMPTY. */
    nmst_status (*update)(clustering *state, double *shifts);
    /* For several clouds: assignments keep the labels of those whose byte is not 0. At first none is. */
    nmst_status (*rest)(clustering *state, const u8 *is_resting);

    /* The rest follow an assignment, and change nothing. D is from a row to where its label's centre is now. */
    nmst_status (*sums)(clustering *state, i64 *sums);
    /* D for `count` rows, from `first` on; and, for one cloud, their labels unless that is NULL. */
    nmst_status (*distances)(clustering *state, i64 first, i64 count, double *distances, i32 *labels);
    /* Writes each cloud's sum of the float64 products w·D, as FULL_LIMBS limbs of exact_full_format. */
    nmst_status (*inertia)(clustering *state, i64 *limbs);
    /* Counted within each cloud. To one column of int64 or int32, on the host or at the device's location. */
    nmst_status (*labels)(clustering *state, const nmst_array *labels);
} cluster_engine;

extern const cluster_engine cpu_cluster_engine;
extern const cluster_engine gpu_cluster_engine;

INLINE const cluster_engine *cluster_engine_of(const device *serving) {
    return serving->kind == ENGINE_CPU ? &cpu_cluster_engine : &gpu_cluster_engine;
}

#endif
