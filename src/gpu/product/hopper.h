/* Wrappers for Hopper's PTX: mbarriers, bulk copies by the Tensor Memory Accelerator (TMA), and warpgroup products
 * (wgmma). They take 32-bit addresses in shared memory. */
#ifndef GPU_PRODUCT_HOPPER_H
#define GPU_PRODUCT_HOPPER_H

#include "gpu/product/ptx.h"

#define WARPGROUP_SIZE 128

INLINE void barrier_create(u32 barrier, u32 arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

/* Makes this thread's writes to shared memory visible to the TMA and the tensor cores. */
INLINE void publish_writes(void) {
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

/* Maps a shared-memory address to the same one in a given group of the cluster. */
INLINE u32 address_in(u32 address, u32 group) {
    asm volatile("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(group));
    return address;
}

/* The barrier may be another group's. */
INLINE void barrier_arrive(u32 barrier) {
    asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(barrier) : "memory");
}

/* Arrives, and holds the phase open until copies of this many bytes have landed. */
INLINE void barrier_expect(u32 barrier, u32 bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes) : "memory");
}

/* Waits for the end of the phase of this parity. On a new barrier, parity 1 has ended. */
INLINE void barrier_wait(u32 barrier, u32 parity) {
    asm volatile("{ .reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1; "
                 "@!done bra again; }" ::"r"(barrier),
                 "r"(parity)
                 : "memory");
}

INLINE void bulk_copy(u32 to, const void *from, u32 bytes, u32 barrier) {
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(to),
                 "l"(from), "r"(bytes), "r"(barrier)
                 : "memory");
}

/* A multicast to both groups of a cluster of two. Each group's own barrier is signalled. */
INLINE void bulk_copy_to_both(u32 to, const void *from, u32 bytes, u32 barrier) {
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster "
                 "[%0], [%1], %2, [%3], %4;" ::"r"(to),
                 "l"(from), "r"(bytes), "r"(barrier), "h"((u16)3)
                 : "memory");
}

/* For every thread of the cluster that has not ended. */
INLINE void cluster_sync(void) {
    asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

/* Two warpgroups take turns, through named barriers 1 and 2. */
INLINE void turn_wait(u32 warpgroup) {
    asm volatile("bar.sync %0, 256;" ::"r"(1 + warpgroup) : "memory");
}

INLINE void turn_give(u32 warpgroup) {
    asm volatile("bar.arrive %0, 256;" ::"r"(1 + warpgroup) : "memory");
}

INLINE void registers_give_up(void) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
}

INLINE void registers_take(void) {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
}

INLINE void products_begin(void) {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

INLINE void products_commit(void) {
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

INLINE void products_wait_but_last(void) {
    asm volatile("wgmma.wait_group.sync.aligned 1;" ::: "memory");
}

#define SUMS_4(s, j) SUM(s[0][j]), SUM(s[0][(j) + 1]), SUM(s[1][j]), SUM(s[1][(j) + 1])
#define SUMS_16(s, j) SUMS_4(s, j), SUMS_4(s, (j) + 2), SUMS_4(s, (j) + 4), SUMS_4(s, (j) + 6)
#define SUMS_64(s, j) SUMS_16(s, j), SUMS_16(s, (j) + 8), SUMS_16(s, (j) + 16), SUMS_16(s, (j) + 24)

/* Lists the accumulators as operands, so that the compiler reads none of them before the wait. */
INLINE void products_wait(float (*sums)[64]) {
    asm volatile("wgmma.wait_group.sync.aligned 0;" : SUMS_64(sums, 0), SUMS_64(sums, 32)::"memory");
}

/* A wgmma matrix descriptor with no swizzle: blocks of 8 rows are 128 bytes apart, and chunks `tile_rows` rows. */
INLINE u64 describe_rows(u32 address, u32 tile_rows) {
    return (address >> 4 & 0x3FFF) | tile_rows << 16 | (u64)8 << 32;
}

/* A descriptor with a stride of 0, which reads one chunk twice. A `step` of 0 also repeats one block of 8 rows. */
INLINE u64 describe_repeated(u32 address, u32 step) {
    return (address >> 4 & 0x3FFF) | (u64)step << 32;
}

#define PRODUCT_START(kind, signs, sums, left, right, accumulates)                                                     \
    asm volatile("{ .reg .pred adds; setp.ne.b32 adds, %130, 0; "                                                      \
                 "wgmma.mma_async.sync.aligned.m64n256" kind " "                                                       \
                 "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "                             \
                 "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, "                    \
                 "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, "                    \
                 "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63, "                    \
                 "%64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, "                    \
                 "%80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, "                    \
                 "%96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, "        \
                 "%112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127}, "   \
                 "%128, %129, adds" signs "; }"                                                                        \
                 : SUMS_64(sums, 0), SUMS_64(sums, 32)                                                                 \
                 : "l"(left), "l"(right), "r"(accumulates))

#define AS_GIVEN ", 1, 1, 0, 0" /* neither side is negated or transposed */

/* Starts an asynchronous product of 64 left rows and 256 right rows, two chunks deep. */
INLINE void product_start(float (*sums)[64], u64 left, u64 right, u32 accumulates) {
#if COARSE
    PRODUCT_START("k32.s32.s8.s8", "", sums, left, right, accumulates);
#else
    PRODUCT_START("k16.f32.f16.f16", AS_GIVEN, sums, left, right, accumulates);
#endif
}

INLINE void bfloat_product_start(float (*sums)[64], u64 left, u64 right) {
    PRODUCT_START("k16.f32.bf16.bf16", AS_GIVEN, sums, left, right, 1);
}

#endif
