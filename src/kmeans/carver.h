/* Cuts arrays from one allocation. With no block, it only counts. */
#ifndef KMEANS_CARVER_H
#define KMEANS_CARVER_H

#include "base/memory.h"

typedef struct {
    u8 *block;
    i64 used;
} carver;

INLINE void *carve(carver *self, i64 count, size_t size) {
    void *start = self->block ? self->block + self->used : NULL;
    self->used += memory_lines(count * (i64)size);
    return start;
}

#endif
