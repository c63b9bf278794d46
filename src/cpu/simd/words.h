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

#if defined(__AVX512F__)
#include "cpu/simd/words_avx512.h"
#elif defined(__AVX2__)
#include "cpu/simd/words_avx2.h"
#else
#include "cpu/simd/words_generic.h"
#endif

#endif
