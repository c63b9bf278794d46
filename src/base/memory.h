/* The one allocator. Device allocations are counted here too, so that tests can make any allocation fail. */
#ifndef BASE_MEMORY_H
#define BASE_MEMORY_H

#include <string.h>

#include "base/os.h"
#include "base/status.h"
#include "math/portable.h"

/* Aligned to a cache line. On failure, NULL with the message set: the caller returns NMST_ERROR_MEMORY. */
void *memory_allocate(i64 bytes);
void *memory_allocate_zeroed(i64 bytes);
void memory_free(void *memory);

/* Rounds up to whole cache lines, for parts of one allocation that different threads write. */
INLINE i64 memory_lines(i64 bytes) {
    return divide_up(bytes, 64) * 64;
}

/* Zeros a struct on the path of every call, in plain stores. For an initialiser or one long memset, GCC uses a string
 * instruction, which is slow to start. */
INLINE void memory_clear(void *memory, size_t bytes) {
#pragma GCC unroll 16
    for (size_t done = 0; done < bytes; done += 64) {
        memset((u8 *)memory + done, 0, MIN(64, bytes - done));
    }
}

/* For allocators of other memory: count a block as taken (false if it must fail), or as given back. */
bool memory_admit(i64 bytes);
void memory_retire(i64 bytes);

/* For tests: fail the allocation that follows `count` good ones, once. A negative count fails none. */
void memory_fail_after(i64 count);
bool memory_failure_is_pending(void);
i64 memory_in_use(void);
/* The most bytes in use since the last call. */
i64 memory_take_peak(void);

#endif
