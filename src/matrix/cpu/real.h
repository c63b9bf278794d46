/* Vectors of the type that a matrix is computed in: float32 or float64, as REAL_BITS says. */
#ifndef MATRIX_CPU_REAL_H
#define MATRIX_CPU_REAL_H

#include <float.h>

#include "cpu/simd/words.h"

#if REAL_BITS == 32
typedef float real;
#define BY_TYPE(narrow, wide) narrow
#else
typedef double real;
#define BY_TYPE(narrow, wide) wide
#endif

#define REAL_LANES ((i64)(sizeof(vec) / sizeof(real)))
typedef real real_vec __attribute__((vector_size(sizeof(vec))));
typedef real unaligned_vec __attribute__((vector_size(sizeof(vec)), aligned(1), may_alias));
typedef BY_TYPE(u32, u64) real_bits __attribute__((vector_size(sizeof(vec))));

#if defined(__AVX512F__)
#define INTRINSIC(name) BY_TYPE(_mm512_##name##_ps, _mm512_##name##_pd)
#elif defined(__AVX2__)
#define INTRINSIC(name) BY_TYPE(_mm256_##name##_ps, _mm256_##name##_pd)
#elif defined(USES_NEON)
#define INTRINSIC(name) BY_TYPE(v##name##q_f32, v##name##q_f64)
#endif

INLINE real_vec real_splat(real value) {
    return value - (real_vec){0};
}

INLINE real_vec real_load(const real *values) {
    return *(const unaligned_vec *)values;
}

INLINE void real_store(void *values, real_vec all) {
    *(unaligned_vec *)values = all;
}

/* Fused where that is fast. */
INLINE real_vec real_multiply_add(real_vec a, real_vec b, real_vec c) {
#if defined(USES_NEON)
    return INTRINSIC(fma)(c, a, b);
#elif defined(INTRINSIC)
    return INTRINSIC(fmadd)(a, b, c);
#else
    return a * b + c;
#endif
}

/* line[row]·b + c. The line holds whole vectors, from which NEON takes a lane. */
INLINE real_vec real_multiply_add_row(const real *line, i64 row, real_vec b, real_vec c) {
#if defined(USES_NEON) && REAL_BITS == 32
    return words_multiply_add((const word *)line, row, b, c, PRODUCT_FLOAT32);
#elif defined(USES_NEON)
    real_vec a = real_load(line + row / 2 * 2);
    return row % 2 ? vfmaq_laneq_f64(c, b, a, 1) : vfmaq_laneq_f64(c, b, a, 0);
#else
    return real_multiply_add(real_splat(line[row]), b, c);
#endif
}

INLINE real_vec real_sqrt(real_vec all) {
#ifdef INTRINSIC
    return INTRINSIC(sqrt)(all);
#else
    for (int i = 0; i < REAL_LANES; i++) {
        all[i] = BY_TYPE(sqrtf, sqrt)(all[i]);
    }
    return all;
#endif
}

/* A bit for each lane that is NaN, or not from `low` to `high`. */
INLINE u32 real_outside(real_vec all, real_vec low, real_vec high) {
#if defined(__AVX512F__)
    return BY_TYPE(_mm512_cmp_ps_mask, _mm512_cmp_pd_mask)(all, low, _CMP_NGE_UQ) |
           BY_TYPE(_mm512_cmp_ps_mask, _mm512_cmp_pd_mask)(all, high, _CMP_NLE_UQ);
#elif defined(__AVX2__)
    return (u32)INTRINSIC(movemask)(
        INTRINSIC(or)(INTRINSIC(cmp)(all, low, _CMP_NGE_UQ), INTRINSIC(cmp)(all, high, _CMP_NLE_UQ)));
#elif defined(USES_NEON)
    return BY_TYPE(bits_of_four, bits_of_two)(~(INTRINSIC(cge)(all, low) & INTRINSIC(cle)(all, high)));
#else
    real_bits inside = (real_bits)((all >= low) & (all <= high));
    u32 bits = 0;
    for (int i = 0; i < REAL_LANES; i++) {
        bits |= ~(u32)inside[i] & 1U << i;
    }
    return bits;
#endif
}

/* For powers up to 0, and exactly 1 at 0. A result too small to be normal is 0. */
INLINE real_vec real_exp(real_vec power) {
    static const double taylor[] = {
        1.0,        1.0,         1.0 / 2,      1.0 / 6,       1.0 / 24,       1.0 / 120,      1.0 / 720,
        1.0 / 5040, 1.0 / 40320, 1.0 / 362880, 1.0 / 3628800, 1.0 / 39916800, 1.0 / 479001600};
    enum {
        DEGREE = BY_TYPE(6, 12),
        FRACTION_BITS = BY_TYPE(FLT_MANT_DIG, DBL_MANT_DIG) - 1
    };
    real_bits is_normal = (real_bits)(power > real_splat(BY_TYPE(-86, -707)));
    power = (real_vec)((real_bits)power & is_normal);
    /* Adding this rounds to a whole number, and leaves it in the lowest bits. */
    real_vec rounder = real_splat(BY_TYPE(0x1.8p23F, 0x1.8p52));
    real_vec doublings = real_multiply_add(power, real_splat((real)M_LOG2E), rounder);
    real_vec rest = real_multiply_add(rounder - doublings, real_splat((real)M_LN2), power);
    real_vec sum = real_splat((real)taylor[DEGREE]);
#pragma GCC unroll 12
    for (int i = DEGREE - 1; i >= 0; i--) {
        sum = real_multiply_add(sum, rest, real_splat((real)taylor[i]));
    }
    return (real_vec)(((real_bits)sum + ((real_bits)doublings << FRACTION_BITS)) & is_normal);
}

#endif
