/* Giving kernels a caller's arrays: in place if they are on the device, and through pinned memory if not. */
#ifndef GPU_TRANSFER_H
#define GPU_TRANSFER_H

#include "gpu/queue.h"

/* An array with no elements gives a view that is not present. */
gpu_view transfer_input(gpu_queue *self, const nmst_array *array);

/* For a host array, an empty buffer, which transfer_deliver later copies to it. */
gpu_view transfer_output(gpu_queue *self, const nmst_array *array);
void transfer_deliver(gpu_queue *self, gpu_view view, const nmst_array *array);
/* The same, from element `start` of the buffer on. */
void transfer_deliver_from(gpu_queue *self, gpu_view view, i64 start, const nmst_array *array);

/* A read-back in two steps, as queue_read. Work that is queued between them need not finish, and may not transfer. */
typedef struct {
    void *marker;
    void *host;
    i64 bytes;
} gpu_report;

gpu_report transfer_report_begin(gpu_queue *self, void *buffer, void *host, i64 bytes);
void transfer_report_end(gpu_queue *self, gpu_report report);

/* Points [first, first + count), for a kernel that reads them through source.h. */
typedef struct {
    void *values;
    void *extras; /* the latitudes, a grid's map, or the scales */
    pack_arguments pack;
} gpu_source;

gpu_source transfer_points(gpu_queue *self, const point_set *points, i64 first, i64 count);

/* The starts of ragged clouds, or NULL for any others. */
void *transfer_starts(gpu_queue *self, const cloud_set *clouds);

/* The device memory that one row, or one point, takes while it passes through. */
i64 transfer_row_bytes(const nmst_array *array);
i64 transfer_point_bytes(const point_set *points);

#endif
