/* The one batch loop. It bounds a call's temporaries, reports progress, and stops when cancelled. */
#ifndef DEVICE_BATCH_H
#define DEVICE_BATCH_H

#include "device/device.h"

/* A batch of m rows needs fixed_bytes + m × row_bytes of temporaries. */
typedef struct {
    i64 fixed_bytes;
    i64 row_bytes;
    i64 best_rows; /* more than this gains nothing */
} batch_cost;

typedef nmst_status batch_step(void *context, i64 first, i64 count);

/* Fails, for a step that needs more bytes than the limit. */
nmst_status batch_refuse(const call *owner, i64 needed);

INLINE nmst_status refuse_offsets(void) {
    return FAIL(NMST_ERROR_VALUE, "offsets do not match the counts of these queries");
}

/* The rows of each batch: as many as fit the memory limit, evened out over `total`. */
nmst_status batch_rows(const call *owner, batch_cost cost, i64 total, i64 *rows);

/* Reports progress between batches. The caller reports the end, once its results are complete. */
nmst_status batch_loop(call *owner, i64 start, i64 end, i64 rows, batch_step *step, void *context);

#endif
