/* See vec_generic.h for what each wrapper does. */
#include <arm_neon.h>

#define LANES 2
typedef double vec __attribute__((vector_size(16)));

INLINE vec vec_splat(double value) {
    return vdupq_n_f64(value);
}

INLINE vec vec_load(const double *values) {
    return vld1q_f64(values);
}

INLINE vec vec_widen(const float *values) {
    return vcvt_f64_f32(vld1_f32(values));
}

INLINE void vec_store(double *values, vec all) {
    vst1q_f64(values, all);
}

INLINE vec vec_min(vec a, vec b) {
    return vminnmq_f64(a, b);
}

INLINE vec vec_max(vec a, vec b) {
    return vmaxnmq_f64(a, b);
}

/* NEON has no instruction that gathers a bit from each lane of a comparison, so these add up the lanes' bits. */
INLINE u32 bits_of_two(uint64x2_t lanes) {
    return (u32)vaddvq_u64(lanes & (uint64x2_t){1, 2});
}

INLINE u32 bits_of_four(uint32x4_t lanes) {
    return vaddvq_u32(lanes & (uint32x4_t){1, 2, 4, 8});
}

INLINE u32 vec_at_most(vec a, vec b) {
    return bits_of_two(vcleq_f64(a, b));
}

/* As vec_at_most, for four vectors. Narrowing the comparisons first leaves one sum to take. */
INLINE u32 four_vecs_at_most(const vec *all, vec limit) {
    uint32x4_t low = vuzp1q_u32((uint32x4_t)vcleq_f64(all[0], limit), (uint32x4_t)vcleq_f64(all[1], limit));
    uint32x4_t high = vuzp1q_u32((uint32x4_t)vcleq_f64(all[2], limit), (uint32x4_t)vcleq_f64(all[3], limit));
    return vaddvq_u16(vuzp1q_u16((uint16x8_t)low, (uint16x8_t)high) & (uint16x8_t){1, 2, 4, 8, 16, 32, 64, 128});
}

INLINE vec vec_if_at_most(vec a, vec b, vec then, vec otherwise) {
    return vbslq_f64(vcleq_f64(a, b), then, otherwise);
}

INLINE vec vec_keep(vec all, u32 bits) {
    static const uint64x2_t kept[4] = {{0, 0}, {UINT64_MAX, 0}, {0, UINT64_MAX}, {UINT64_MAX, UINT64_MAX}};
    return vbslq_f64(kept[bits & 3], all, vec_splat(INFINITY));
}

INLINE vec vec_pack(vec all, u32 bits) {
    return vbslq_f64(vdupq_n_u64(-(u64)(bits & 1)), all, vdupq_laneq_f64(all, 1));
}

INLINE double vec_least(vec all) {
    return vminnmvq_f64(all);
}
