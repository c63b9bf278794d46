/* The offsets of rows of different lengths. */
#ifndef SEARCH_OFFSETS_H
#define SEARCH_OFFSETS_H

#include "search/engine.h"

/* Refuses all but one column of int64 or int32, with this many rows. */
nmst_status offsets_check(const nmst_array *array, const char *name, i64 rows);

/* Reads the first and the last of some offsets, wherever they are. Refuses a span that leaves `room` entries. */
nmst_status offsets_span(call *owner, const nmst_array *offsets, i64 room, i64 *first, i64 *length);

#endif
