/* The engine's calls on a caller's CUDA arrays. */
#ifndef GPU_ARRAYS_H
#define GPU_ARRAYS_H

#include "device/engine.h"

nmst_status gpu_allocate(device *target, call *owner, i64 bytes, void **data, void **handle);
void gpu_free(device *target, void *handle);
nmst_status gpu_copy(device *target, call *owner, const nmst_array *from, const nmst_array *to);
nmst_status gpu_survey(device *target, call *owner, const nmst_array *array, survey *found);
nmst_status gpu_wrap(device *target, call *owner, const nmst_array *rows, const double *period,
                     const nmst_array *wrapped, bool *is_changed);
nmst_status gpu_accumulate(device *target, call *owner, const nmst_array *counts, const nmst_array *offsets,
                           i64 *total);

#endif
