/* What the host and the kernels of farthest point sampling agree on: see gpu/arguments.h. */
#ifndef FARTHEST_GPU_ARGUMENTS_H
#define FARTHEST_GPU_ARGUMENTS_H

#include "gpu/arguments.h"
#include "math/clouds.h"

#define HELD_POINTS 4 /* that a thread measures at once, if they have FEW_AXES */
#define FEW_AXES 3
#define MOST_LEAVES (8 * GROUP_SIZE) /* of a slice */
#define LARGE_GROUP_SIZE 512         /* under CUDA, for a slice with more leaves than GROUP_SIZE */
#define MOST_BOXED_AXES REFERENCE_SUMS

/* A point's gap is one more than the key of its least D to the chosen points, or 0 if it cannot be chosen. */
typedef struct __attribute__((aligned(16))) {
    u64 gap;
    u32 row;
    u32 unused;
} candidate;

/* Rows are counted from `origin`, which starts the launch's first cloud. Step 0 finds the first choice, and step i
 * makes choice i - 1 and finds the next. */
typedef struct {
    layout points;
    layout sorted; /* the valid points in Morton order, as float32 or float64 */
    layout boxes;  /* of the same type, with columns for each axis's low and high edge */
    layout indices;
    cloud_layout clouds;
    i64 first_cloud;
    i64 origin;
    i64 start;
    i64 columns;
    u32 choices;
    u32 first_step;
    u32 end_step;
    u32 turn; /* the launches so far */
    u32 slices;
    u32 leaf_size;
    u32 valid; /* the sorted points */
    i32 d;
    u32 has_quads; /* the points are float32 in whole, aligned quads */
    u32 threads;
} farthest_arguments;

#endif
