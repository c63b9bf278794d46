/* What the host and the kernels of a sort agree on: see gpu/arguments.h. */
#ifndef GPU_SORT_ARGUMENTS_H
#define GPU_SORT_ARGUMENTS_H

#include "gpu/arguments.h"
#include "math/clouds.h"
#include "math/curve.h"

#define DIGIT_BITS 8
#define DIGIT_COUNT (1 << DIGIT_BITS)
#define SORT_ITEMS 16
enum {
    SORT_TILE = GROUP_SIZE * SORT_ITEMS
};

/* A run of equal keys is sorted again if it covers two positions that are multiples of this. */
#define TIE_SPAN 32
#define INVALID_ROW 0x80000000U

typedef struct {
    u32 count;
    u32 tiles;
    u32 shift;
} sort_arguments;

/* A bit deposit, like x86's pdep, which moves a cell number's bits to their positions in a Morton code. In step j, the
 * bits in moves[j] come from 2^j positions lower. */
#define SPREAD_STEPS 5
typedef struct {
    u32 moves[SPREAD_STEPS];
} bit_spread;

typedef struct {
    u32 count;
    u32 run_count;
    i32 d;
    i32 quads;
    i32 round_number;
    i32 curve_bits; /* the Morton code's, at the low end of a key; the run's number is above them */
    i32 cloud_bits; /* above those in the first round, for the number of a batch's cloud */
} order_arguments;

typedef struct {
    cloud_layout clouds;
    i64 first;
    i64 count;
} cloud_arguments;

/* Positions in the small buffer that the host reads between steps. */
enum {
    TOTAL_ITEMS,
    TOTAL_RUNS,
    TOTAL_VALID,
    TOTAL_COUNT
};

#endif
