/* One run of Lloyd's algorithm, for each cloud of a task. It knows its points only through passes. docs/kmeans.md
 * states its rules. */
#ifndef KMEANS_LLOYD_H
#define KMEANS_LLOYD_H

#include "kmeans/task.h"

typedef struct {
    double tolerance; /* on the sum of the squared shifts */
    double inertia;
    i64 iterations;
} cloud_run;

typedef struct {
    const kmeans_task *task;
    pass_header header;
    i64 work_before; /* the call's progress as a run starts; negative if its iterations do not count */

    /* The rest start as zeros. */
    bool is_held;
    bool is_current;     /* `centres` is up to date; otherwise only the source's are */
    nmst_array previous; /* `centres` follows it in memory */
    nmst_array centres;  /* the caller sets these before a run */
    cloud_run *runs;
    u8 *is_resting; /* for each cloud: its run has stopped */
    double *shifts;
    i64 *sums;
    i64 *inertias;
} lloyd;

/* What a run allocates, apart from the result of PASS_SUMS. */
i64 lloyd_bytes(const pass_header *shape);

/* Asks the source to hold the clustering, if `may_hold`. */
nmst_status lloyd_open(lloyd *self, bool may_hold);
/* Follows lloyd_open, whatever its status. Passes on a failed `status`. */
nmst_status lloyd_close(lloyd *self, nmst_status status);

/* Asks again, after the source has served another run. */
nmst_status lloyd_hold(lloyd *self);
/* Frees the host's sums while another run needs the room. lloyd_hold must follow. */
void lloyd_pause(lloyd *self);

nmst_status lloyd_iterate(lloyd *self, i64 most_iterations);
/* Labels the rows once more for a pass of this kind, and brings `centres` up to date. */
nmst_status lloyd_conclude(lloyd *self, pass_kind kind, void *result);
/* The same with PASS_FINISH, which gives each cloud's inertia. */
nmst_status lloyd_finish(lloyd *self, bool wants_labels);

/* Moves each centre to the mean of its rows, with no regard for empty ones. */
nmst_status lloyd_step(lloyd *self);

#endif
