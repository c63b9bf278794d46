/* A chunk of a larger set, as the rest of the library reads points. */
#ifndef CHUNKS_CHUNK_H
#define CHUNKS_CHUNK_H

#include "base/points.h"
#include "chunks/private.h"

INLINE nmst_status chunk_points(const nmst_private_chunk *chunk, point_set *points) {
    if (chunk->latitudes) {
        nmst_places places = {chunk->values, *chunk->latitudes};
        return points_of_places(&places, "places", points);
    }
    *points = points_of(&chunk->values);
    return array_check(&chunk->values, "points");
}

#endif
