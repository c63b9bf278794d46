/* Ways to keep a long kernel's code short, and its values in registers. */
#ifndef GPU_HINTS_H
#define GPU_HINTS_H

#include "gpu/prelude.h"

#ifdef __CUDACC__

#define OUTLINED static __device__ __noinline__
#define UNROLL_TWICE _Pragma("unroll 2")

/* As thread_number. What is worked out from it cannot be moved ahead of the loops round it, where it would spill. */
INLINE u32 thread_here(void) {
    u32 number;
    asm volatile("mov.u32 %0, %%tid.x;" : "=r"(number));
    return number;
}

#else

#define OUTLINED static __attribute__((noinline))
#define UNROLL_TWICE
#define thread_here() thread_number()

#endif

#endif
