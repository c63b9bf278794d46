/* The 32-bit unit of a packed row, and the kinds of arithmetic that a product can use. */
#ifndef CPU_SIMD_WORD_H
#define CPU_SIMD_WORD_H

#include "math/portable.h"

/* One float32, two int16 or four int8. */
typedef union {
    float real;
    u32 bits;
} word;

/* The DOT kinds multiply and add a whole word in one instruction: x86's VNNI, or Arm's SDOT. */
typedef enum {
    PRODUCT_FLOAT32,
    PRODUCT_INT16,
    PRODUCT_INT8, /* summed in the two 16-bit halves of a word */
    PRODUCT_INT16_DOT,
    PRODUCT_INT8_DOT
} product_kind;

#endif
