/* Where the clouds of a batch lie among its rows. */
#ifndef MATH_CLOUDS_H
#define MATH_CLOUDS_H

#include "math/portable.h"

#define RAGGED (-1)

/* Ragged clouds come with count + 1 `starts`. */
typedef struct {
    i64 count;
    i64 size; /* the rows of each, or RAGGED */
} cloud_layout;

INLINE i64 cloud_start(cloud_layout clouds, GLOBAL const i64 *starts, i64 cloud) {
    return clouds.size == RAGGED ? starts[cloud] : cloud * clouds.size;
}

INLINE i64 cloud_of_row(cloud_layout clouds, GLOBAL const i64 *starts, i64 row) {
    if (clouds.size != RAGGED) {
        return row < clouds.size ? 0 : row / clouds.size;
    }
    i64 low = 0;
    for (i64 high = clouds.count; high - low > 1;) {
        i64 middle = low + (high - low) / 2;
        low = starts[middle] <= row ? middle : low;
        high = starts[middle] <= row ? high : middle;
    }
    return low;
}

/* How an engine's row numbers become the caller's. */
typedef struct {
    u32 shift;
    u32 cycle; /* if not 0, they count within clouds of this size */
} numbering;

INLINE u32 renumbered(numbering rule, u32 row) {
    return row == 0xFFFFFFFFU ? row : rule.cycle ? row % rule.cycle : row + rule.shift;
}

#endif
