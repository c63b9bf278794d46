/* The fuzzer's arguments. A view may be foolish, but what it addresses lies inside a buffer that the case owns. */
#ifndef TESTS_FUZZ_DRAW_H
#define TESTS_FUZZ_DRAW_H

#include "support.h"

/* Everything drawn between these two follows from the seed. The second checks that nothing has leaked, and that only
 * the elements of outputs were written. */
void case_begin(u64 seed);
void case_end(void);

i64 draw_below(i64 end);
bool draw_one_in(i64 odds);
double draw_unit(void);
/* Mostly small, and often beside a power of two. */
i64 draw_size(i64 least, i64 most);

/* Whether to do something foolish now. From then on, the case's calls may fail. */
bool draw_folly(void);
/* `usual`, unless a folly comes up. */
double draw_real(double usual);
i64 draw_integer(i64 usual);
const char *draw_device(const char *usual);

nmst_type draw_type(void);
nmst_type draw_real_type(void);
nmst_type draw_index_type(void);

/* Where the arrays to come are. A case starts with ANYWHERE: the host or, if it is installed, the located device. */
#define ANYWHERE (-2)
void draw_at(int location);

/* Any strides and alignment, and arbitrary contents. */
nmst_array draw_output(nmst_type type, i64 rows, i64 columns);
/* Arrays of one case share their scale, and are full of ties. */
nmst_array draw_points(nmst_type type, i64 rows, i64 columns);
/* From `low` to `high`, as far as the type allows, or else from 0 to 100. */
nmst_array draw_between(nmst_type type, i64 rows, i64 columns, double low, double high);

/* The view, for as long as the case lasts. */
const nmst_array *kept(nmst_array view);
/* The view, after a folly if one comes up. The second may also be NULL. */
const nmst_array *bent(nmst_array view);
const nmst_array *bent_or_null(nmst_array view);

/* The options as an older program would pass them, in a block of just their size. What that leaves out is reset to
 * the defaults in `options` too. */
void *draw_options(void *options, const void *defaults);
/* Limits, a callback and a failing allocation, for the next call. */
const nmst_call_options *draw_call(void);

/* Checks the status of a call that took draw_call's options, and tells whether there are results to check. */
bool succeeded(nmst_status status);
i64 success_count(void);

INLINE i64 index_at(const nmst_array *array, i64 row, i64 column) {
    return element_load_index(host_at(array, row, column), array->type);
}

#endif
