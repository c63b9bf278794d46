/* Which query a thread takes, and where its walk starts. */
#ifndef SEARCH_GPU_TREE_QUERIES_H
#define SEARCH_GPU_TREE_QUERIES_H

#include "search/gpu/tree/distance.h"

#define ROOT_BOX 1

/* The first buffers of a kernel that walks. */
#define WALK_PARAMETERS                                                                                                \
    RECORD_PARAMETERS, GLOBAL const u32 *RESTRICT lowest, GLOBAL const u8 *RESTRICT mask,                              \
        GLOBAL const u32 *RESTRICT ordered, GLOBAL const u32 *RESTRICT clouds, GLOBAL const cloud_root *RESTRICT roots
#define WALK_ARGUMENTS RECORD_ARGUMENTS, lowest, mask, ordered, clouds, roots

/* The pixels of a grid need no sort. They go in bands of rows, column by column, so that a group has a square. */
INLINE u32 record_at(search_arguments search, GLOBAL const u32 *ordered, u32 position) {
    if (position < search.banded_count) {
        u32 within = position % (BAND_ROWS * search.pitch);
        return position - within + within % BAND_ROWS * search.pitch + within / BAND_ROWS;
    }
    return search.is_listed ? ordered[position] : position;
}

INLINE cloud_root root_of(search_arguments search, GLOBAL const u32 *clouds, GLOBAL const cloud_root *roots, u32 row) {
    cloud_root whole = {search.point_count > 0 ? ROOT_BOX : 0U, 0};
    return search.is_forest ? roots[clouds[row]] : whole;
}

/* In its batch. */
INLINE u32 query_row(const query_point *query) {
    return quad_tag(query_part(query, query_quads(query) - 1)) & ~INVALID_ROW;
}

INLINE bool query_is_valid(const query_point *query) {
    return !(quad_tag(query_part(query, query_quads(query) - 1)) & INVALID_ROW);
}

#endif
