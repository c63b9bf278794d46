/* The engine's calls on host arrays. */
#ifndef CPU_ARRAYS_H
#define CPU_ARRAYS_H

#include "device/engine.h"

nmst_status cpu_allocate(device *target, call *owner, i64 bytes, void **data, void **handle);
void cpu_free(device *target, void *handle);
nmst_status cpu_copy(device *target, call *owner, const nmst_array *from, const nmst_array *to);
nmst_status cpu_survey(device *target, call *owner, const nmst_array *array, survey *found);
nmst_status cpu_wrap(device *target, call *owner, const nmst_array *rows, const double *period,
                     const nmst_array *wrapped, bool *is_changed);
nmst_status cpu_accumulate(device *target, call *owner, const nmst_array *counts, const nmst_array *offsets,
                           i64 *total);

#endif
