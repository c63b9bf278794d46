/* One spelling of what CUDA and OpenCL 1.2 both have. A group is a CUDA thread block or an OpenCL work-group. LOCAL is
 * CUDA's shared memory, which OpenCL calls local memory. A warp is 32 neighbouring threads of a group; OpenCL can only
 * synchronise whole groups, so every warp must reach each warp_sync. */
#ifndef GPU_PRELUDE_H
#define GPU_PRELUDE_H

#include "gpu/arguments.h"

/* Whether the program is built for the periodic metric. */
#ifndef PERIODIC
#define PERIODIC 0
#endif
#ifndef METRIC
#define METRIC (PERIODIC ? METRIC_PERIODIC : METRIC_EUCLIDEAN)
#endif

/* Whether the device is an OpenCL CPU. */
#if !defined(__CUDACC__) && (defined(__x86_64__) || defined(__aarch64__))
#define ON_PROCESSOR 1
#else
#define ON_PROCESSOR 0
#endif

/* Unrolling keeps arrays in a GPU's registers. For an OpenCL CPU device it only makes compiling several times slower,
 * and each branch round a barrier doubles that time. So steps under worth_syncing must do no harm if it is false. */
#if ON_PROCESSOR
#define UNROLL
#define worth_syncing(condition) true
#else
#define UNROLL _Pragma("unroll")
#define worth_syncing(condition) (condition)
#endif
#define NO_UNROLL _Pragma("unroll 1")

#ifdef __CUDACC__

#include <float.h>

#define KERNEL(threads) extern "C" __global__ __launch_bounds__(threads) void
/* Also caps the registers, so that this many groups fit a multiprocessor. */
#define DENSE_KERNEL(threads, groups) extern "C" __global__ __launch_bounds__(threads, groups) void
#define LOCAL __shared__ /* declares shared memory */
#define IN_LOCAL         /* points into it */
#define RESTRICT __restrict__
/* Dynamic shared memory: a last parameter, `sized_local`, whose size the launch sets. */
#define SIZED_LOCAL_PARAMETER
extern __shared__ __align__(128) u64 sized_local[];

#define thread_number() threadIdx.x
#define group_number() blockIdx.x
#define group_count() gridDim.x
#define group_size() blockDim.x
#define group_sync() __syncthreads()
#define group_sync_all() __syncthreads() /* orders global memory too */
#define warp_sync() __syncwarp()
#define after_synced_loop()
#define atomic_add atomicAdd
#define atomic_or atomicOr
#define atomic_min atomicMin
#define atomic_max atomicMax
#define use_no_sooner(value) asm volatile("" : "+f"(value)) /* delays the wait for a load until here */
#define store_streaming __stcs                              /* evict first: nobody will read it soon */

INLINE void atomic_add_wide(i64 *sum, i64 value) {
    atomicAdd((unsigned long long *)sum, (unsigned long long)value);
}

/* Within a few units in the last place, for normal numbers. */
INLINE float rough_sqrt(float value) {
    asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(value));
    return value;
}

INLINE float rough_exp2(float value) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(value));
    return value;
}

#else

#define KERNEL(threads) __kernel __attribute__((reqd_work_group_size(threads, 1, 1))) void
#define DENSE_KERNEL(threads, groups) KERNEL(threads)
#define LOCAL __local
#define IN_LOCAL __local
#ifdef UNDER_OCLGRIND
#define RESTRICT /* it cannot run what inlining makes of such a parameter */
#else
#define RESTRICT restrict
#endif
#define SIZED_LOCAL_PARAMETER , __local u64 *sized_local

#define thread_number() ((u32)get_local_id(0))
#define group_number() ((u32)get_group_id(0))
#define group_count() ((u32)get_num_groups(0))
#define group_size() ((u32)get_local_size(0))
#define group_sync() barrier(CLK_LOCAL_MEM_FENCE)
#define group_sync_all() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define warp_sync() barrier(CLK_LOCAL_MEM_FENCE)
/* PoCL 7 miscompiles a branch that only some threads take, if it follows a loop with a barrier in it. */
#define after_synced_loop() barrier(CLK_LOCAL_MEM_FENCE)
#define use_no_sooner(value)
#define store_streaming(at, value) (*(at) = (value))
#define rough_sqrt sqrt
#define rough_exp2 exp2

/* A 64-bit atomic add from OpenCL 1.2's 32-bit ones. The sum is right only once every thread has added its carry. */
INLINE void atomic_add_wide(GLOBAL i64 *sum, i64 value) {
    GLOBAL u32 *halves = (GLOBAL u32 *)sum;
    u32 low = (u32)value;
    u32 high = (u32)((u64)value >> 32) + (atomic_add(halves, low) > ~low);
    if (high) {
        atomic_add(halves + 1, high);
    }
}

#endif

INLINE u32 lowest_bit(u32 bits) {
    return (u32)bit_length(bits & -bits) - 1;
}

INLINE i64 item_count(void) {
    return (i64)group_count() * group_size();
}

INLINE i64 item_number(void) {
    return (i64)group_number() * group_size() + thread_number();
}

#endif
