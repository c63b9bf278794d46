/* A search that has been checked and given its device, method and structure, and can be run on any queries. */
#ifndef SEARCH_PLAN_H
#define SEARCH_PLAN_H

#include "search/choose.h"

typedef struct {
    search_request request;
    const nmst_array *radii; /* NULL, or one for each query */
    int radius_form;
    i64 usual_neighbors; /* of a search by radius, once they have been counted */
    bool wraps_queries;
    bool scales_queries;
    const point_set *unchecked_queries; /* until the method is known: a scan checks them as it goes */
    choice chosen;
    const structure *built;
    i64 part_points; /* if not 0, there is no such structure: see parts.h */
} search_plan;

/* The type and location of the queries as the engine will get them. */
INLINE point_set engine_queries(const search_plan *plan, const point_set *queries) {
    point_set seen = *queries;
    if (plan->wraps_queries) {
        seen.array = nmst_host_array(NULL, NMST_FLOAT64, queries->count, queries->d);
        seen.array.location = queries->array.location;
    }
    if (plan->scales_queries) {
        seen.metric = METRIC_COSINE;
        seen.scales = nmst_host_array(NULL, NMST_FLOAT64, queries->count, 1);
        seen.scales.location = queries->array.location;
    }
    return seen;
}

#endif
