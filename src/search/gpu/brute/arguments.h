/* What the host and the kernels of a filter agree on: see gpu/arguments.h. */
#ifndef SEARCH_GPU_BRUTE_ARGUMENTS_H
#define SEARCH_GPU_BRUTE_ARGUMENTS_H

#include "gpu/product/arguments.h"
#include "search/gpu/arguments.h"

#define SAMPLE_STRIPS 32 /* maxima that one slice gives for each row */
#define DECIDE_GROUP 128

typedef struct __attribute__((aligned(8))) {
    float score;
    u32 position;
} candidate;

typedef struct {
    product_arguments product;
    u32 capacity; /* the most candidates that a query's list holds */
    u32 unused;
} emit_arguments;

typedef struct {
    search_arguments search;
    layout points;
    layout queries;
    layout point_scales;
    layout query_scales; /* of the cosine */
    filter_bound bound;
    row_shuffle shuffle;
    u32 capacity;
    u32 rank; /* which of the sample's maxima, from the highest, sets the threshold */
    u32 maxima;
    float usual_length; /* a low guess at that of a rounded point */
} decide_arguments;

typedef struct {
    pack_arguments pack;
    u32 pivot; /* a row */
    u32 depth;
} pivot_arguments;

typedef struct {
    double distance; /* squared */
    u32 row;
    u32 unused;
} pivot_distance;

#endif
