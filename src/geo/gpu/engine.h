/* The engine's calls on places and images on a CUDA device. */
#ifndef GEO_GPU_ENGINE_H
#define GEO_GPU_ENGINE_H

#include "device/engine.h"

nmst_status gpu_unit_vectors(device *target, call *owner, const point_set *places, i64 first,
                             const nmst_array *vectors);
nmst_status gpu_blend(device *target, call *owner, const blend_job *job);
nmst_status gpu_mark_missing(device *target, call *owner, const blend_job *job);

#endif
