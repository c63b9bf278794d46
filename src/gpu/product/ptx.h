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

/* Starts an asynchronous copy of 16 bytes to shared memory. Before Ampere, it is synchronous. */
INLINE void copy_start(void *to, const void *from) {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(local_address(to)), "l"(from) : "memory");
#else
    *(uint4 *)to = *(const uint4 *)from;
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
