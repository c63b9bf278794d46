/* What the host and the kernels of a sort agree on: see gpu/arguments.h. */
#ifndef GPU_SORT_ARGUMENTS_H
#define GPU_SORT_ARGUMENTS_H

#include "gpu/arguments.h"
#include "math/curve.h"

#define DIGIT_BITS 8
#define DIGIT_COUNT (1 << DIGIT_BITS)
#define SORT_ITEMS 16
enum {
    SORT_TILE = GROUP_SIZE * SORT_ITEMS
};

/* A tie is keyed again when it covers two multiples of this. */
#define TIE_SPAN 32
#define INVALID_ROW 0x80000000U

typedef struct {
    u32 count;
    u32 tiles;
    u32 shift;
} sort_arguments;

/* How to move a cell number's bits to their positions in a key: in step j, the bits of moves[j] come from 2^j below. */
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
    i32 curve_bits; /* the low bits of a key; the run's number stands above them */
} order_arguments;

/* Positions in the small buffer that the host reads between steps. */
enum {
    TOTAL_ITEMS,
    TOTAL_RUNS,
    TOTAL_VALID,
    TOTAL_COUNT
};

#endif
