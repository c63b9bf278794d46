/* The public queries, of points and of places. */
#include "search/query.h"

#include "search/answer.h"

/* `given` is NULL for a search of the points themselves. */
static nmst_status answer(nmst_index *index, call *owner, const point_set *given, const nmst_query_options *options,
                          const nmst_array *distances, const nmst_array *indices) {
    const point_set *queries = given ? given : &index->points;
    nmst_query_options chosen = NMST_QUERY_OPTIONS_INIT;
    search_plan plan;
    TRY(options_read(&chosen, options, "nmst_query_options"));
    TRY(array_check(indices, "indices"));
    TRY(search_plan_start(index, &chosen, indices->columns, &plan));
    TRY(array_check_output(indices, "indices", NMST_INT64, NMST_INT32, queries->count, indices->columns));
    if (distances) {
        TRY(array_check_output(distances, "distances", NMST_FLOAT32, NMST_FLOAT64, queries->count, indices->columns));
    }
    search_batch whole;
    search_batch_start(&whole, queries, 0, queries->count);
    whole.distances = distances ? *distances : whole.distances;
    whole.indices = *indices;
    return search_answer(&plan, index, owner, &whole, chosen.offsets);
}

nmst_status nmst_index_query(nmst_index *index, const nmst_array *queries, const nmst_query_options *options,
                             const nmst_call_options *call_options, const nmst_array *distances,
                             const nmst_array *indices) {
    point_set rows;
    TRY(index_check(index, false));
    if (queries) {
        TRY(index_queries(index, queries, &rows));
    }
    call owner;
    TRY(call_begin(&owner, call_options));
    return call_end(&owner, answer(index, &owner, queries ? &rows : NULL, options, distances, indices));
}

nmst_status search_once(call *owner, const nmst_array *points, const nmst_array *queries,
                        const nmst_index_options *index_options, const nmst_query_options *options,
                        const nmst_array *distances, const nmst_array *indices) {
    point_set indexed = points_of(points);
    nmst_index *index = NULL;
    point_set rows;
    TRY(index_make(owner, &indexed, index_options, false, &index));
    nmst_status status = queries ? index_queries(index, queries, &rows) : NMST_OK;
    status = status == NMST_OK ? answer(index, owner, queries ? &rows : NULL, options, distances, indices) : status;
    nmst_index_destroy(index);
    return status;
}

nmst_status nmst_knn(const nmst_array *points, const nmst_array *queries, const nmst_index_options *index_options,
                     const nmst_query_options *options, const nmst_call_options *call_options,
                     const nmst_array *distances, const nmst_array *indices) {
    TRY(array_check(points, "points"));
    call owner;
    TRY(call_begin_unwaited(&owner, call_options));
    return call_end(&owner, search_once(&owner, points, queries, index_options, options, distances, indices));
}

nmst_status nmst_geo_index_query(nmst_index *index, const nmst_places *queries, const nmst_query_options *options,
                                 const nmst_call_options *call_options, const nmst_array *distances,
                                 const nmst_array *indices) {
    point_set places;
    TRY(index_check(index, true));
    if (queries) {
        TRY(points_of_places(queries, "queries", &places));
    }
    call owner;
    TRY(call_begin(&owner, call_options));
    return call_end(&owner, answer(index, &owner, queries ? &places : NULL, options, distances, indices));
}
