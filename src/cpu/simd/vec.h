/* Thin wrappers over one instruction set's vectors of float64. Sums, differences and products use C's operators. */
#ifndef CPU_SIMD_VEC_H
#define CPU_SIMD_VEC_H

#include "math/portable.h"

#if defined(__AVX512F__)
#include "cpu/simd/vec_avx512.h"
#elif defined(__AVX2__)
#include "cpu/simd/vec_avx2.h"
#elif defined(USES_NEON)
#include "cpu/simd/vec_neon.h"
#else
#include "cpu/simd/vec_generic.h"
#endif

/* A vector of int32 of the same size. */
typedef i32 int_vec __attribute__((vector_size(sizeof(vec))));
#define INT_LANES (2 * LANES)
/* These have a lane for each float64. */
typedef i64 long_vec __attribute__((vector_size(sizeof(vec))));
typedef i32 half_ints __attribute__((vector_size(sizeof(vec) / 2)));

/* Adds 1 in each lane whose key is more than `value`. */
INLINE int_vec ints_count_below(int_vec counts, i32 value, int_vec keys) {
#ifdef __AVX512F__
    __mmask16 is_below = _mm512_cmpgt_epi32_mask((__m512i)keys, _mm512_set1_epi32(value));
    return (int_vec)_mm512_mask_sub_epi32((__m512i)counts, is_below, (__m512i)counts, _mm512_set1_epi32(-1));
#else
    return counts - (keys > value);
#endif
}

/* The absolute values. */
INLINE vec vec_size(vec all) {
    return (vec)((int_vec)all & ~(int_vec)vec_splat(-0.0));
}

/* Eight values, whatever the width of a vector. */
#define OCTET_VECS (8 / LANES)
typedef struct {
    vec part[OCTET_VECS];
} octet;

INLINE octet octet_load(const double *values) {
    octet all;
    for (i64 i = 0; i < OCTET_VECS; i++) {
        all.part[i] = vec_load(values + i * LANES);
    }
    return all;
}

INLINE void octet_store(double *values, octet all) {
    for (i64 i = 0; i < OCTET_VECS; i++) {
        vec_store(values + i * LANES, all.part[i]);
    }
}

/* A bit for each value that is at most `limit`. */
INLINE u32 octet_within(octet all, double limit) {
#ifdef USES_NEON
    return four_vecs_at_most(all.part, vec_splat(limit));
#else
    u32 bits = 0;
    for (int i = 0; i < OCTET_VECS; i++) {
        bits |= vec_at_most(all.part[i], vec_splat(limit)) << i * LANES;
    }
    return bits;
#endif
}

/* The least of the values whose bits are set, lane by lane. */
INLINE vec octet_fold(octet all, u32 bits) {
    vec least = vec_keep(all.part[0], bits);
    for (int i = 1; i < OCTET_VECS; i++) {
        least = vec_min(least, vec_keep(all.part[i], bits >> i * LANES));
    }
    return least;
}

#endif
