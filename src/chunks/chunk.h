/* A chunk of a larger set, as the rest of the library reads points. */
#ifndef CHUNKS_CHUNK_H
#define CHUNKS_CHUNK_H

#include "base/points.h"
#include "chunks/private.h"
#include "math/metric.h"

INLINE nmst_status chunk_points(const nmst_private_chunk *chunk, point_set *points) {
    if (chunk->latitudes) {
        nmst_places places = {chunk->values, *chunk->latitudes};
        return points_of_places(&places, "places", points);
    }
    *points = points_of(&chunk->values);
    return array_check(&chunk->values, "points");
}

INLINE int chunk_form(bool of_places, bool is_squared) {
    return metric_form(of_places ? METRIC_ARC : METRIC_EUCLIDEAN, is_squared);
}

#endif
