/* A packed array that the library owns, on the host or on a CUDA device. */
#ifndef DEVICE_OWNED_H
#define DEVICE_OWNED_H

#include "device/device.h"

typedef struct {
    nmst_array array;
    device *home;
    void *handle;
} owned_array;

/* `self` starts as zeros, and must be freed whatever the status. */
nmst_status owned_allocate(owned_array *self, call *owner, int location, nmst_type type, i64 rows, i64 columns);
/* The same, for a copy of `rows` at that location. `rows` then describes the copy. */
nmst_status owned_copy(owned_array *self, call *owner, int location, nmst_array *rows);
/* The same, for valid rows as the cosine reads them: float64 unit vectors, at their location. */
nmst_status owned_units(owned_array *self, call *owner, const nmst_array *rows);
void owned_free(owned_array *self);

#endif
