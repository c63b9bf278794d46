/* Two lanes in the compiler's own vectors, which every 64-bit target has. */
#include <string.h>

#define LANES 2
typedef double vec __attribute__((vector_size(16)));

INLINE vec vec_splat(double value) {
    return (vec){value, value};
}

/* Loads and stores need no alignment beyond their elements'. */
INLINE vec vec_load(const double *values) {
    return (vec){values[0], values[1]};
}

INLINE vec vec_widen(const float *values) {
    return (vec){values[0], values[1]};
}

INLINE void vec_store(double *values, vec all) {
    memcpy(values, &all, sizeof all);
}

/* Where a is a quiet NaN these two give b. Where only b is NaN, they give either. */
INLINE vec vec_min(vec a, vec b) {
    return (vec){MIN(a[0], b[0]), MIN(a[1], b[1])};
}

INLINE vec vec_max(vec a, vec b) {
    return (vec){MAX(a[0], b[0]), MAX(a[1], b[1])};
}

/* A bit for each lane in which a ≤ b. NaN gives 0. */
INLINE u32 vec_at_most(vec a, vec b) {
    return (u32)(a[0] <= b[0]) | (u32)(a[1] <= b[1]) << 1;
}

INLINE vec vec_if_at_most(vec a, vec b, vec then, vec otherwise) {
    __typeof__(a <= b) chosen = a <= b;
    return (vec)((chosen & (__typeof__(chosen))then) | (~chosen & (__typeof__(chosen))otherwise));
}

/* Infinity in each lane whose bit is clear. */
INLINE vec vec_keep(vec all, u32 bits) {
    static const vec lift[4] = {{INFINITY, INFINITY}, {0, INFINITY}, {INFINITY, 0}, {0, 0}};
    return vec_max(all, lift[bits & 3]);
}

/* The lanes whose bits are set come first, in order. The rest hold anything. */
INLINE vec vec_pack(vec all, u32 bits) {
    return (vec){all[~bits & 1], all[1]};
}

INLINE double vec_least(vec all) {
    return MIN(all[0], all[1]);
}
