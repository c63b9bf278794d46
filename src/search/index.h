/* An index: checked points, and the structures built over them so far. */
#ifndef SEARCH_INDEX_H
#define SEARCH_INDEX_H

#include "base/fork.h"
#include "device/owned.h"
#include "search/engine.h"

struct nmst_index {
    point_set points; /* wrapped, if there is a period */
    nmst_array given; /* the points as they came */
    double *period;
    owned_array wrapped; /* only if some point lies outside the box */
    survey survey;
    nmst_method method;
    nmst_invalid invalid;
    device *device;        /* NULL for auto */
    device *home;          /* where the points live */
    owned_array copies[2]; /* of the points, or of the longitudes and latitudes */
    gate building;
    structure *_Atomic structures; /* only grows, so it is read without the gate */
    _Atomic i64 spent_nanoseconds; /* estimated, over all queries so far: what `auto` may invest in set-up */
};

/* Refuses NULL, and an index of the other kind. */
nmst_status index_check(const nmst_index *index, bool of_places);

/* Checks the shape of some queries. */
nmst_status index_queries(const nmst_index *index, const nmst_array *rows, point_set *queries);

/* Whether some of the rows lie outside the index's box. */
nmst_status index_must_wrap(const nmst_index *index, call *owner, const nmst_array *rows, bool *must);

/* The structure of this kind, or NULL if it is not built. */
const structure *index_find(const nmst_index *index, structure_kind kind);

/* The structure of this kind, built on first use. */
nmst_status index_structure(nmst_index *index, call *owner, structure_kind kind, const structure **found);

#endif
