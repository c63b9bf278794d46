/* See vec_generic.h for what each wrapper does. */
#include <immintrin.h>

#define LANES 4
typedef __m256d vec;

INLINE vec vec_splat(double value) {
    return _mm256_set1_pd(value);
}

INLINE vec vec_load(const double *values) {
    return _mm256_loadu_pd(values);
}

INLINE vec vec_widen(const float *values) {
    return _mm256_cvtps_pd(_mm_loadu_ps(values));
}

INLINE void vec_store(double *values, vec all) {
    _mm256_storeu_pd(values, all);
}

INLINE vec vec_min(vec a, vec b) {
    return _mm256_min_pd(a, b);
}

INLINE vec vec_max(vec a, vec b) {
    return _mm256_max_pd(a, b);
}

INLINE u32 vec_at_most(vec a, vec b) {
    return (u32)_mm256_movemask_pd(_mm256_cmp_pd(a, b, _CMP_LE_OQ));
}

INLINE vec vec_if_at_most(vec a, vec b, vec then, vec otherwise) {
    return _mm256_blendv_pd(otherwise, then, _mm256_cmp_pd(a, b, _CMP_LE_OQ));
}

INLINE vec vec_keep(vec all, u32 bits) {
    __m256i signs = _mm256_sllv_epi64(_mm256_set1_epi32((int)bits), _mm256_setr_epi64x(63, 62, 61, 60));
    return _mm256_blendv_pd(vec_splat(INFINITY), all, _mm256_castsi256_pd(signs));
}

INLINE vec vec_pack(vec all, u32 bits) {
    /* For each choice, a byte for each half of a lane, which says where it comes from. */
    static const u64 sources[16] = {0x0,       0x100,         0x302,         0x3020100,        0x504,     0x5040100,
                                    0x5040302, 0x50403020100, 0x706,         0x7060100,        0x7060302, 0x70603020100,
                                    0x7060504, 0x70605040100, 0x70605040302, 0x706050403020100};
    __m256i halves = _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)(sources + bits)));
    return _mm256_castps_pd(_mm256_permutevar8x32_ps(_mm256_castpd_ps(all), halves));
}

INLINE double vec_least(vec all) {
    __m128d half = _mm_min_pd(_mm256_castpd256_pd128(all), _mm256_extractf128_pd(all, 1));
    return _mm_cvtsd_f64(_mm_min_sd(half, _mm_unpackhi_pd(half, half)));
}
