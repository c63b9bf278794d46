/* See vec_generic.h for what each wrapper does. */
#include <immintrin.h>

#define LANES 8
typedef __m512d vec;

INLINE vec vec_splat(double value) {
    return _mm512_set1_pd(value);
}

INLINE vec vec_load(const double *values) {
    return _mm512_loadu_pd(values);
}

INLINE vec vec_widen(const float *values) {
    return _mm512_cvtps_pd(_mm256_loadu_ps(values));
}

INLINE void vec_store(double *values, vec all) {
    _mm512_storeu_pd(values, all);
}

INLINE vec vec_min(vec a, vec b) {
    return _mm512_min_pd(a, b);
}

INLINE vec vec_max(vec a, vec b) {
    return _mm512_max_pd(a, b);
}

INLINE u32 vec_at_most(vec a, vec b) {
    return _mm512_cmp_pd_mask(a, b, _CMP_LE_OQ);
}

INLINE vec vec_if_at_most(vec a, vec b, vec then, vec otherwise) {
    return _mm512_mask_mov_pd(otherwise, _mm512_cmp_pd_mask(a, b, _CMP_LE_OQ), then);
}

INLINE vec vec_keep(vec all, u32 bits) {
    return _mm512_mask_mov_pd(vec_splat(INFINITY), (__mmask8)bits, all);
}

INLINE vec vec_pack(vec all, u32 bits) {
    return _mm512_mask_compress_pd(all, (__mmask8)bits, all);
}

INLINE double vec_least(vec all) {
    return _mm512_reduce_min_pd(all);
}
