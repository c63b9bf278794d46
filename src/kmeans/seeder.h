/* What greedy k-means++ needs from a device. The rounds themselves are in seeding.c, and math/seeding.h has the
 * arithmetic. Plain pointers are host memory, and every call has finished when it returns.
 *
 * A job has several clouds only where `takes_clouds` of engine.h allows. Every array of a call then holds the entries
 * of each cloud in turn, and `count` is for one. Rows and trials are numbered within their cloud. */
#ifndef KMEANS_SEEDER_H
#define KMEANS_SEEDER_H

#include "device/device.h"
#include "math/seeding.h"

/* A seed must give the same centres under any memory limit, so none binds the sample. */
typedef struct {
    nmst_array rows;       /* valid, of any type and strides; on the host or at the device's location */
    i64 clouds;            /* of one size; mostly 1 */
    const double *weights; /* of one cloud, and the same for all; scaled so that no potential overflows */
    i64 k;                 /* at least 2; there may be fewer rows */
    i64 first;             /* the row that is chosen from the start */
    int most_trials;       /* of a round */
} seeding_job;

/* Engines extend this with each row's gap, and the trials of the last round. */
typedef struct {
    call *owner;
    seeding_job job;
    double *tile_sums; /* the caller's. `open` and `choose` keep them up to date. */
} seeder;

typedef struct {
    /* Leaves nothing to close if it fails. */
    nmst_status (*open)(device *self, const seeder *wanted, seeder **opened);
    /* Passes on a failed `status`. */
    nmst_status (*close)(seeder *state, nmst_status status);
    /* Makes a trial of the row that each draw finds, and sums its seeding_gain over all rows. */
    nmst_status (*attempt)(seeder *state, const seeding_draw *draws, int count, const double *scales,
                           seeding_trial *trials);
    /* Of these trials, a and b are rivals if D between them is less than b's gap. For each a before b in the list, sets
     * byte a × count + b to whether they are. */
    nmst_status (*find_rivals)(seeder *state, const u32 *listed, int count, u8 *are_rivals);
    /* Lowers the gaps to the listed trials. */
    nmst_status (*choose)(seeder *state, const u32 *listed, int count);
} seeding_engine;

extern const seeding_engine cpu_seeding_engine;
extern const seeding_engine gpu_seeding_engine;

#endif
