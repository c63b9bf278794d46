/* Runs a job on each cloud of a batch by itself. On the CPU, a large cloud gets all the threads, and small ones share
 * them out. */
#ifndef DEVICE_EACH_CLOUD_H
#define DEVICE_EACH_CLOUD_H

#include "device/device.h"

typedef struct {
    const device *on;
    const cloud_set *clouds;
    const cloud_set *asking; /* NULL, or the other side of the job. Its rows count as the call's progress. */
    int d;
    i64 point_bytes; /* the most temporaries that one step of the job needs, for each point of a cloud */
    /* `part` has the threads and the memory for this cloud. Several may run at once. */
    nmst_status (*run)(void *context, call *part, i64 cloud);
    void *context;
} cloud_loop;

nmst_status each_cloud_run(call *owner, const cloud_loop *loop);

#endif
