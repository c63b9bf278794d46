/* A few of a search's own queries, which are run ahead of it to see what the data does to each method. */
#ifndef SEARCH_PROBES_H
#define SEARCH_PROBES_H

#include "search/engine.h"

enum {
    PROBES = 32
};

/* What is asked of a search. */
typedef struct {
    const search_request *request;
    const point_set *queries; /* as the caller gave them */
    const nmst_array *radii;  /* NULL, or one for each query */
    int radius_form;
} search_subject;

/* The means over one query. The fields are as in a workload. */
typedef struct {
    double visited;
    double found;
    double unfiltered;
    bool is_uneven; /* walks have visited far fewer points than they would in even data */
} query_size;

typedef struct {
    call quiet;     /* a call of their own, so that the caller's progress and explanation hear nothing of them */
    point_set rows; /* float64, on the host, and wrapped */
    double limits[PROBES];
} probe_set;

/* In a search of the points themselves, takes only rows that follow a multiple of `step`. `self` must be freed whatever
 * the status. */
nmst_status probes_read(probe_set *self, const call *owner, const search_subject *subject, i64 step);
void probes_free(probe_set *self);

/* Searches a structure for `k` neighbours each; or, if k is 0, counts those within the limits. With `narrows`, each
 * limit becomes the distance of the k-th. */
nmst_status probes_search(probe_set *self, const structure *built, const point_set *points, i64 k, bool narrows,
                          query_size *seen);

/* Every `step`-th row. */
INLINE nmst_array spaced_rows(const nmst_array *rows, i64 first, i64 step, i64 count) {
    nmst_array spaced = array_rows(rows, first, count);
    spaced.row_stride *= step;
    return spaced;
}

/* The greatest prime step that leaves `count` rows. It seldom keeps time with a pattern in them. */
i64 spaced_step(i64 rows, i64 count);

#endif
