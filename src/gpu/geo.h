/* The engine's calls on places and images on a CUDA device. */
#ifndef GPU_GEO_H
#define GPU_GEO_H

#include "engine.h"

nmst_status gpu_unit_vectors(device *target, call *owner, const point_set *places, i64 first,
                             const nmst_array *vectors);
nmst_status gpu_blend(device *target, call *owner, const blend_job *job);
nmst_status gpu_mark_missing(device *target, call *owner, const blend_job *job);

#endif
