/* Reads and writes one element of an array of any type, on any device. */
#ifndef MATH_ELEMENT_H
#define MATH_ELEMENT_H

#include "math/portable.h"

/* The values of nmst_type, for kernels, which cannot read nearmost.h. */
enum {
    TYPE_FLOAT32 = 1,
    TYPE_FLOAT64,
    TYPE_FLOAT16,
    TYPE_BFLOAT16,
    TYPE_BOOL,
    TYPE_INT8,
    TYPE_UINT8,
    TYPE_INT16,
    TYPE_UINT16,
    TYPE_INT32,
    TYPE_UINT32,
    TYPE_INT64,
    TYPE_UINT64
};

#define LARGEST_COORDINATE 1e150
#define LARGEST_EXACT_INTEGER 9007199254740992L

#if defined(__OPENCL_C_VERSION__) || defined(__CUDACC__)
#define ELEMENT(type, at) (*(GLOBAL type *)(at))
#else
/* Host arrays may be unaligned. */
#define ELEMENT(type, at) (((struct __attribute__((packed, may_alias)) { type value; } *)(at))->value)
#endif

/* An array's strides and type, as a kernel gets them. Its address is passed apart. */
typedef struct {
    i64 row_stride;
    i64 column_stride;
    i32 type;
    i32 present;
} layout;

INLINE i64 layout_offset(layout array, i64 row, i64 column) {
    return row * array.row_stride + column * array.column_stride;
}

/* The offset of an element, counted in row-major order. */
INLINE i64 layout_element(layout array, i64 columns, i64 element) {
    if (array.row_stride == columns * array.column_stride) {
        return element * array.column_stride;
    }
    return layout_offset(array, element / columns, element % columns);
}

INLINE int element_size(int type) {
    switch (type) {
    case TYPE_BOOL:
    case TYPE_INT8:
    case TYPE_UINT8:
        return 1;
    case TYPE_FLOAT16:
    case TYPE_BFLOAT16:
    case TYPE_INT16:
    case TYPE_UINT16:
        return 2;
    case TYPE_FLOAT32:
    case TYPE_INT32:
    case TYPE_UINT32:
        return 4;
    default:
        return 8;
    }
}

/* Whether the type has values that float32 cannot hold. */
INLINE bool element_is_wide(int type) {
    return type != TYPE_FLOAT32 && element_size(type) >= 4;
}

INLINE double double_of_half(u32 half_bits) {
    u32 exponent = half_bits >> 10 & 31;
    u32 fraction = half_bits & 1023;
    u32 wide_exponent = exponent == 31 ? 255 : exponent + 112;
    float magnitude = exponent ? float_of_bits(wide_exponent << 23 | fraction << 13) : (float)fraction / 16777216.0F;
    return half_bits >> 15 ? -magnitude : magnitude;
}

/* The exact value, or infinity for an integer beyond 2^53. */
INLINE double element_load(GLOBAL const u8 *at, int type) {
    if (type == TYPE_FLOAT32) {
        return double_of_float(ELEMENT(float, at));
    }
    if (type == TYPE_FLOAT64) {
        return ELEMENT(double, at);
    }
    switch (type) {
    case TYPE_FLOAT16:
        return double_of_half(ELEMENT(u16, at));
    case TYPE_BFLOAT16:
        return double_of_float(float_of_bits((u32)ELEMENT(u16, at) << 16));
    case TYPE_BOOL:
        return *at != 0;
    case TYPE_INT8:
        return (i8)*at;
    case TYPE_UINT8:
        return *at;
    case TYPE_INT16:
        return ELEMENT(i16, at);
    case TYPE_UINT16:
        return ELEMENT(u16, at);
    case TYPE_INT32:
        return ELEMENT(i32, at);
    case TYPE_UINT32:
        return ELEMENT(u32, at);
    case TYPE_INT64: {
        i64 value = ELEMENT(i64, at);
        return value >= -LARGEST_EXACT_INTEGER && value <= LARGEST_EXACT_INTEGER ? (double)value : (double)INFINITY;
    }
    default: {
        u64 value = ELEMENT(u64, at);
        return value <= LARGEST_EXACT_INTEGER ? (double)value : (double)INFINITY;
    }
    }
}

INLINE bool coordinate_is_valid(double value) {
    return fabs(value) <= LARGEST_COORDINATE;
}

/* Rounds once to float32 or float64. */
INLINE void element_store_real(GLOBAL u8 *at, int type, double value) {
    if (type == TYPE_FLOAT32) {
        ELEMENT(float, at) = float_of_double(value);
    } else {
        ELEMENT(double, at) = value;
    }
}

/* Stores a row number as int32 or int64. NO_INDEX becomes -1. */
INLINE void element_store_index(GLOBAL u8 *at, int type, u32 index) {
    if (type == TYPE_INT32) {
        ELEMENT(i32, at) = (i32)index;
    } else {
        ELEMENT(i64, at) = (i32)index;
    }
}

INLINE void element_store_count(GLOBAL u8 *at, int type, i64 count) {
    if (type == TYPE_INT32) {
        ELEMENT(i32, at) = (i32)count;
    } else {
        ELEMENT(i64, at) = count;
    }
}

INLINE i64 element_load_index(GLOBAL const u8 *at, int type) {
    return type == TYPE_INT32 ? ELEMENT(i32, at) : ELEMENT(i64, at);
}

INLINE void element_copy(GLOBAL u8 *to, GLOBAL const u8 *from, int size) {
    if (size == 4) {
        ELEMENT(u32, to) = ELEMENT(u32, from);
    } else if (size == 8) {
        ELEMENT(u64, to) = ELEMENT(u64, from);
    } else if (size == 2) {
        ELEMENT(u16, to) = ELEMENT(u16, from);
    } else {
        *to = *from;
    }
}

#endif
