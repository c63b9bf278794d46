/* How many dimensions a set of rows really fills: a surface fills two, however many columns it has. */
#ifndef SEARCH_DIMENSION_H
#define SEARCH_DIMENSION_H

#include "search/engine.h"

/* About how long dimension_filled takes. */
double dimension_seconds(i64 columns);

/* From a sample. Since it only guides a choice, it gives the number of columns wherever it cannot tell. */
double dimension_filled(call *owner, const nmst_array *rows);

#endif
