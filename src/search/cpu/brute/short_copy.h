/* All the points in the filter's shortest type, so that a few queries read a quarter of the bytes, and pack nothing. */
#ifndef SEARCH_CPU_BRUTE_SHORT_COPY_H
#define SEARCH_CPU_BRUTE_SHORT_COPY_H

#include "cpu/product/packing.h"
#include "search/engine.h"

/* One block of memory, with the centre and the panels. */
typedef struct {
    structure base;
    const filter_kernels *kernels;
    packing packed;
    word *panels;
} short_copy;

nmst_status short_copy_build(structure_kind kind, call *owner, const point_set *points, structure **built);

#endif
