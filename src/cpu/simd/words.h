/* Thin wrappers over one instruction set's vectors of words. */
#ifndef CPU_SIMD_WORDS_H
#define CPU_SIMD_WORDS_H

#include <string.h>

#include "cpu/simd/vec.h"
#include "cpu/simd/word.h"

#define FLOAT_LANES ((i64)LANES * 2)
typedef float float_vec __attribute__((vector_size(sizeof(vec))));

/* Loads and stores need no alignment. */
INLINE float_vec floats_load(const void *values) {
    float_vec all;
    memcpy(&all, values, sizeof all);
    return all;
}

INLINE void floats_store(void *values, float_vec all) {
    memcpy(values, &all, sizeof all);
}

/* Subtracting zero changes no number, so this compiles to a broadcast. */
INLINE float_vec floats_splat(float value) {
    return value - (float_vec){0};
}

INLINE float_vec words_splat(word value) {
    return (float_vec)((i32)value.bits + (int_vec){0});
}

typedef float four_floats __attribute__((vector_size(16)));

/* Lane i of the result sums the lanes that are i modulo 4. */
INLINE four_floats floats_fold(float_vec all) {
    four_floats parts[FLOAT_LANES / 4];
    memcpy(parts, &all, sizeof all);
    for (int i = 1; i < FLOAT_LANES / 4; i++) {
        parts[0] += parts[i];
    }
    return parts[0];
}

INLINE float floats_total(float_vec all) {
    four_floats sums = floats_fold(all);
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

#if defined(__AVX512F__)
#include "cpu/simd/words_avx512.h"
#elif defined(__AVX2__)
#include "cpu/simd/words_avx2.h"
#elif defined(USES_NEON)
#include "cpu/simd/words_neon.h"
#else
#include "cpu/simd/words_generic.h"
#endif

#define HAS_INTEGER_PRODUCTS (HAS_PAIR_PRODUCTS || HAS_DOT_PRODUCTS)

#endif
