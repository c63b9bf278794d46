#include "base/memory.h"

#include <string.h>

#include "base/atomic.h"

enum {
    HEADER_BYTES = 64 /* holds the size, and keeps the alignment */
};

static _Atomic i64 until_failure = -1;
static _Atomic i64 in_use;
static _Atomic i64 peak;

bool memory_admit(i64 bytes) {
    if (until_failure >= 0 && atomic_fetch_sub(&until_failure, 1) == 0) {
        return false;
    }
    atomic_raise(&peak, atomic_fetch_add(&in_use, bytes) + bytes);
    return true;
}

void memory_retire(i64 bytes) {
    atomic_fetch_sub(&in_use, bytes);
}

void *memory_allocate(i64 bytes) {
    if (memory_admit(bytes)) {
        u8 *block = os_allocate((size_t)bytes + HEADER_BYTES);
        if (block) {
            memcpy(block, &bytes, sizeof bytes);
            return block + HEADER_BYTES;
        }
        memory_retire(bytes);
    }
    message_set("out of host memory: cannot allocate %lld bytes", (long long)bytes);
    return NULL;
}

void *memory_allocate_zeroed(i64 bytes) {
    void *memory = memory_allocate(bytes);
    return memory ? memset(memory, 0, (size_t)bytes) : NULL;
}

void memory_free(void *memory) {
    if (memory) {
        u8 *block = (u8 *)memory - HEADER_BYTES;
        i64 bytes = 0;
        memcpy(&bytes, block, sizeof bytes);
        memory_retire(bytes);
        os_free(block);
    }
}

void memory_fail_after(i64 count) {
    until_failure = count;
}

bool memory_failure_is_pending(void) {
    return until_failure >= 0;
}

i64 memory_in_use(void) {
    return in_use;
}

i64 memory_take_peak(void) {
    return atomic_exchange(&peak, in_use);
}
