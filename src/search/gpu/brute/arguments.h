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
    u32 doom;           /* 0, or how many of the maxima must pass for a query to count as doomed to overflow */
    u32 unused;
} decide_arguments;

typedef struct {
    pack_arguments pack;
    u32 pivot; /* a row */
    u32 depth;
} pivot_arguments;

/* Sums over a batch's queries, of the sample's maxima that would pass in int8. */
typedef struct {
    i64 listed;
    i64 measured; /* and would also pass the highest one's threshold */
} coarse_forecast;

/* One step of a mutual search takes the rows at positions [first, first + count) of its order. */
typedef struct {
    filter_bound bound;
    double limit;
    double limit_per_reach;
    row_shuffle unshuffle; /* from a row to its position in the index's operand */
    u32 first;
    u32 count;
    u32 capacity;
    u32 most_carried;
    u32 chunks; /* of a row */
    u32 is_coarse;
} mutual_arguments;

#define REACH_DROPPED_BITS 8

#endif
