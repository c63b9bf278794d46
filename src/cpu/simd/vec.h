/* Thin wrappers over one instruction set's vectors of float64. Sums, differences and products use C's operators. */
#ifndef CPU_SIMD_VEC_H
#define CPU_SIMD_VEC_H

#include "math/portable.h"

#if defined(__AVX512F__)
#include "cpu/simd/vec_avx512.h"
#elif defined(__AVX2__)
#include "cpu/simd/vec_avx2.h"
#else
#include "cpu/simd/vec_generic.h"
#endif

/* A vector of int32 of the same size. */
typedef i32 int_vec __attribute__((vector_size(sizeof(vec))));
#define INT_LANES (2 * LANES)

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
    u32 bits = 0;
    for (int i = 0; i < OCTET_VECS; i++) {
        bits |= vec_at_most(all.part[i], vec_splat(limit)) << i * LANES;
    }
    return bits;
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
