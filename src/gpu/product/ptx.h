/* Single PTX instructions that the tensor-core kernels share. */
#ifndef GPU_PRODUCT_PTX_H
#define GPU_PRODUCT_PTX_H

#include "gpu/prelude.h"

INLINE u32 local_address(const void *pointer) {
    return (u32)__cvta_generic_to_shared(pointer);
}

/* In both tensor-core loops, four neighbouring threads hold the same rows. */
INLINE float shuffle_highest(float value) {
    value = fmax(value, __shfl_xor_sync(~0U, value, 1));
    return fmax(value, __shfl_xor_sync(~0U, value, 2));
}

INLINE u32 shuffle_bits(u32 bits) {
#if __CUDA_ARCH__ >= 800
    bits = __reduce_or_sync(~0U, bits);
#endif
    return bits;
}

/* An accumulator, as an operand. Sums of int8 are integers, kept in the bits of floats. */
#if COARSE
#define SUM(value) "+r"((u32 &)value)
#else
#define SUM(value) "+f"(value)
#endif

/* The compiler cannot put this load off beyond the next barrier. */
INLINE uint2 load_early(const uint2 *from) {
    uint2 value;
    asm volatile("ld.global.v2.u32 {%0, %1}, [%2];" : "=r"(value.x), "=r"(value.y) : "l"(from) : "memory");
    return value;
}

/* Starts an asynchronous copy of 16 bytes to shared memory. Before Ampere, it is synchronous. */
INLINE void copy_start(void *to, const void *from) {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(local_address(to)), "l"(from) : "memory");
#else
    *(uint4 *)to = *(const uint4 *)from;
#endif
}

/* The same with no branch, which would keep other instructions from overlapping it. */
INLINE void copy_start_if(bool is_wanted, void *to, const void *from) {
#if __CUDA_ARCH__ >= 800
    asm volatile(
        "{ .reg .pred wanted; setp.ne.b32 wanted, %2, 0; @wanted cp.async.cg.shared.global [%0], [%1], 16; }" ::"r"(
            local_address(to)),
        "l"(from), "r"((u32)is_wanted)
        : "memory");
#else
    if (is_wanted) {
        copy_start(to, from);
    }
#endif
}

INLINE void copies_commit(void) {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

/* Waits for all but the last `count` commits, which must be a constant. */
#if __CUDA_ARCH__ >= 800
#define COPIES_WAIT_BUT(count) asm volatile("cp.async.wait_group %0;" ::"n"(count) : "memory")
#else
#define COPIES_WAIT_BUT(count)
#endif

#endif
