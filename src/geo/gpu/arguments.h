/* What the host and the kernels of resampling agree on. */
#ifndef GEO_GPU_ARGUMENTS_H
#define GEO_GPU_ARGUMENTS_H

#include "gpu/arguments.h"
#include "math/cell_estimate.h"
#include "math/corners.h"

/* In the order of the BLEND_ names. */
#define BLEND_PARAMETERS                                                                                               \
    GLOBAL u8 *source, GLOBAL u8 *source_masked, GLOBAL u8 *indices, GLOBAL u8 *distances, GLOBAL u8 *columns,         \
        GLOBAL u8 *excluded, GLOBAL u8 *target, GLOBAL u8 *target_masked, GLOBAL u8 *spoiled
#define BLEND_BUFFERS source, source_masked, indices, distances, columns, excluded, target, target_masked, spoiled

typedef struct {
    pack_arguments source;
    pack_arguments targets;
    corner_arguments job;
} corner_launch;

typedef struct {
    pack_arguments places;
    cell_arguments job;
} cell_launch;

#endif
