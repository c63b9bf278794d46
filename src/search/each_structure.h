/* Builds and frees a structure of any kind. For a batch that its engine does not take whole, that is one for each
 * cloud. */
#ifndef SEARCH_EACH_STRUCTURE_H
#define SEARCH_EACH_STRUCTURE_H

#include "search/engine.h"

typedef struct {
    structure base;
    i64 count;
    structure *each[];
} cloud_structures;

nmst_status structure_build(structure_kind kind, call *owner, const point_set *points, structure **built);
void structure_release(structure *built);

#endif
