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

INLINE double vec_least(vec all) {
    __m128d half = _mm_min_pd(_mm256_castpd256_pd128(all), _mm256_extractf128_pd(all, 1));
    return _mm_cvtsd_f64(_mm_min_sd(half, _mm_unpackhi_pd(half, half)));
}
