/* The engine's calls on places and images on the host. */
#ifndef GEO_CPU_ENGINE_H
#define GEO_CPU_ENGINE_H

#include "device/engine.h"

nmst_status cpu_unit_vectors(device *target, call *owner, const point_set *places, i64 first,
                             const nmst_array *vectors);
nmst_status cpu_blend(device *target, call *owner, const blend_job *job);
nmst_status cpu_mark_missing(device *target, call *owner, const blend_job *job);

#endif
