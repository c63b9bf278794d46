/* The few names that let one header be read by the C, CUDA and OpenCL compilers. All three run with floating-point
 * contraction off, so a product is fused with a sum only where the code says fma. */
#ifndef MATH_PORTABLE_H
#define MATH_PORTABLE_H

#if defined(__OPENCL_C_VERSION__)

#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL FP_CONTRACT OFF
typedef char i8;
typedef uchar u8;
typedef short i16;
typedef ushort u16;
typedef int i32;
typedef uint u32;
typedef long i64;
typedef ulong u64;
#define INLINE static inline __attribute__((always_inline))
#define GLOBAL __global
#define leading_zeros(x) ((int)clz((u32)(x)))
#define count_ones(x) ((int)popcount((u32)(x)))

#else

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
typedef int8_t i8;
typedef uint8_t u8;
typedef int16_t i16;
typedef uint16_t u16;
typedef int32_t i32;
typedef uint32_t u32;
typedef int64_t i64;
typedef uint64_t u64;
#define GLOBAL

#if defined(__CUDACC__)
#define INLINE static __device__ __forceinline__
#define leading_zeros(x) __clz((int)(x))
#define count_ones(x) __popc(x)
#else
#define INLINE static inline __attribute__((always_inline))
#define leading_zeros(x) __builtin_clz(x) /* x is never 0 */
#define count_ones(x) __builtin_popcount(x)
#endif

#endif

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

typedef union {
    double value;
    u64 bits;
} double_bits;

typedef union {
    float value;
    u32 bits;
} float_bits;

INLINE u64 bits_of_double(double value) {
    double_bits both;
    both.value = value;
    return both.bits;
}

INLINE double double_of_bits(u64 bits) {
    double_bits both;
    both.bits = bits;
    return both.value;
}

INLINE u32 bits_of_float(float value) {
    float_bits both;
    both.value = value;
    return both.bits;
}

INLINE float float_of_bits(u32 bits) {
    float_bits both;
    both.bits = bits;
    return both.value;
}

/* The driver sets this for an OpenCL device whose float32 arithmetic may take a subnormal for 0. A caller's coordinates
 * and results must then pass through the functions below, which are exact on any device, and never through a cast:
 * see "Devices that flush" in docs/bounds.md. */
#ifndef FLUSHES_FLOAT32
#define FLUSHES_FLOAT32 0
#endif

#if FLUSHES_FLOAT32

#define FLOAT_SIGN 0x80000000U

INLINE double double_of_float(float value) {
    u32 bits = bits_of_float(value);
    if (bits & bits_of_float(INFINITY)) {
        return value;
    }
    return (double)(bits & ~FLOAT_SIGN) * (bits & FLOAT_SIGN ? -0x1p-149 : 0x1p-149);
}

INLINE float float_of_double(double value) {
    if (fabs(value) < 0x1p-126) {
        return float_of_bits((u32)rint(fabs(value) * 0x1p149) | ((u32)(bits_of_double(value) >> 32) & FLOAT_SIGN));
    }
    return (float)value;
}

INLINE bool float_is_zero(float value) {
    return !(bits_of_float(value) & ~FLOAT_SIGN);
}

INLINE u32 float_rank(float value) {
    return bits_of_float(value) ^ (bits_of_float(value) & FLOAT_SIGN ? ~0U : FLOAT_SIGN);
}

/* These two take no NaN. */
INLINE float float_least(float a, float b) {
    return float_of_bits(float_rank(a) < float_rank(b) ? bits_of_float(a) : bits_of_float(b));
}

INLINE float float_most(float a, float b) {
    return float_of_bits(float_rank(a) > float_rank(b) ? bits_of_float(a) : bits_of_float(b));
}

#else

#define double_of_float(value) ((double)(value))
#define float_of_double(value) ((float)(value))
#define float_is_zero(value) ((value) == 0)
#define float_least fmin
#define float_most fmax

#endif

INLINE i64 divide_up(i64 count, i64 size) {
    return (count + size - 1) / size;
}

/* The number of bits that it takes to write `value`. */
INLINE int bit_length(u32 value) {
    return value ? 32 - leading_zeros(value) : 0;
}

#endif
