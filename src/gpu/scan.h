/* The prefix sum over one group of GROUP_SIZE threads. */
#ifndef GPU_SCAN_H
#define GPU_SCAN_H

#include "gpu/prelude.h"

#define SCAN_ROW 16
#define SCAN_PITCH (SCAN_ROW + 1) /* the last word holds the row's sum, and avoids bank conflicts */
#define SCAN_WORDS (GROUP_SIZE / SCAN_ROW * SCAN_PITCH)

/* Returns the exclusive prefix sum. Every thread of the group must call it. */
INLINE u32 group_scan(u32 value, IN_LOCAL u32 *words, u32 *total) {
    u32 row = thread_number() / SCAN_ROW;
    words[thread_number() + row] = value;
    group_sync();
    if (thread_number() < GROUP_SIZE / SCAN_ROW) {
        IN_LOCAL u32 *own = words + thread_number() * SCAN_PITCH;
        u32 sum = 0;
        for (int i = 0; i < SCAN_ROW; i++) {
            u32 next = own[i];
            own[i] = sum;
            sum += next;
        }
        own[SCAN_ROW] = sum;
    }
    group_sync();
    u32 before = words[thread_number() + row];
    *total = 0;
    for (u32 other = 0; other < GROUP_SIZE / SCAN_ROW; other++) {
        u32 sum = words[other * SCAN_PITCH + SCAN_ROW];
        before += other < row ? sum : 0;
        *total += sum;
    }
    group_sync();
    return before;
}

#endif
