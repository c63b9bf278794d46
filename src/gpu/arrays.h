/* The engine's calls on a caller's CUDA arrays. */
#ifndef GPU_ARRAYS_H
#define GPU_ARRAYS_H

#include "engine.h"

nmst_status gpu_survey(device *target, call *owner, const nmst_array *array, survey *found);
nmst_status gpu_clone(device *target, call *owner, const nmst_array *array, nmst_array *copy, void **handle);
void gpu_free_clone(device *target, void *handle);
nmst_status gpu_fetch(device *target, call *owner, const nmst_array *array, const nmst_array *host);

#endif
