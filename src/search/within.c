/* The public searches by radius, of points and of places. */
#include "search/answer.h"
#include "search/offsets.h"
#include "search/radius.h"

/* A count has only `indices`, which takes the counts. */
typedef struct {
    search_goal goal;
    const nmst_array *offsets;
    const nmst_array *distances;
    const nmst_array *indices;
} answers;

static nmst_status read_options(const nmst_index *index, nmst_radius_options chosen, i64 query_count,
                                search_plan *plan) {
    int form = points_traits(&index->points).form;
    if (chosen.radii) {
        TRY(array_check_shape(chosen.radii, "radii", query_count, 1));
    } else if (!radius_is_valid(chosen.radius, form)) {
        return FAIL(NMST_ERROR_VALUE, "radius must be %s, not %g", radius_rule(form), chosen.radius);
    }
    nmst_query_options query = {sizeof query, chosen.radii ? INFINITY : chosen.radius, chosen.mask, chosen.squared,
                                NULL};
    TRY(search_plan_start(index, &query, 1, plan));
    plan->radii = chosen.radii;
    return NMST_OK;
}

static nmst_status check_fill(call *owner, answers out, search_batch *whole, i64 *entries) {
    TRY(offsets_check(out.offsets, "offsets", whole->count + 1));
    TRY(array_check(out.indices, "indices"));
    TRY(array_check_output(out.indices, "indices", NMST_INT64, NMST_INT32, out.indices->rows, 1));
    if (out.distances) {
        TRY(array_check_output(out.distances, "distances", NMST_FLOAT32, NMST_FLOAT64, out.indices->rows, 1));
        whole->distances = *out.distances;
    }
    whole->offsets = *out.offsets;
    return offsets_span(owner, out.offsets, out.indices->rows, &whole->first_entry, entries);
}

static nmst_status answer(nmst_index *index, call *owner, const point_set *queries, const nmst_radius_options *options,
                          answers out) {
    search_plan plan;
    search_batch whole;
    search_batch_start(&whole, queries, 0, queries->count);
    nmst_radius_options chosen = NMST_RADIUS_OPTIONS_INIT;
    TRY(options_read(&chosen, options, "nmst_radius_options"));
    TRY(read_options(index, chosen, queries->count, &plan));
    plan.request.goal = out.goal;
    if (out.goal == GOAL_FILL) {
        i64 entries = 0;
        TRY(check_fill(owner, out, &whole, &entries));
        plan.usual_neighbors = divide_up(entries, MAX(queries->count, 1));
    } else {
        TRY(array_check_output(out.indices, "counts", NMST_INT64, NMST_INT32, queries->count, 1));
    }
    plan.usual_neighbors = MIN(plan.usual_neighbors, index->points.count);
    whole.indices = *out.indices;
    return search_answer(&plan, index, owner, &whole, chosen.offsets);
}

/* `given` is NULL for a search of the points themselves. */
static nmst_status make_call(nmst_index *index, const point_set *given, const nmst_radius_options *options,
                             const nmst_call_options *call_options, answers out) {
    call owner;
    TRY(call_begin(&owner, call_options));
    return call_end(&owner, answer(index, &owner, given ? given : &index->points, options, out));
}

static nmst_status search_rows(nmst_index *index, const nmst_array *queries, const nmst_radius_options *options,
                               const nmst_call_options *call_options, answers out) {
    point_set rows;
    TRY(index_check(index, false));
    TRY(queries ? index_queries(index, queries, &rows) : NMST_OK);
    return make_call(index, queries ? &rows : NULL, options, call_options, out);
}

static nmst_status search_places(nmst_index *index, const nmst_places *queries, const nmst_radius_options *options,
                                 const nmst_call_options *call_options, answers out) {
    point_set places;
    TRY(index_check(index, true));
    TRY(queries ? points_of_places(queries, "queries", &places) : NMST_OK);
    return make_call(index, queries ? &places : NULL, options, call_options, out);
}

nmst_status nmst_index_count(nmst_index *index, const nmst_array *queries, const nmst_radius_options *options,
                             const nmst_call_options *call_options, const nmst_array *counts) {
    return search_rows(index, queries, options, call_options, (answers){.goal = GOAL_COUNT, .indices = counts});
}

nmst_status nmst_index_within(nmst_index *index, const nmst_array *queries, const nmst_radius_options *options,
                              const nmst_call_options *call_options, const nmst_array *offsets,
                              const nmst_array *distances, const nmst_array *indices) {
    return search_rows(index, queries, options, call_options, (answers){GOAL_FILL, offsets, distances, indices});
}

nmst_status nmst_geo_index_count(nmst_index *index, const nmst_places *queries, const nmst_radius_options *options,
                                 const nmst_call_options *call_options, const nmst_array *counts) {
    return search_places(index, queries, options, call_options, (answers){.goal = GOAL_COUNT, .indices = counts});
}

nmst_status nmst_geo_index_within(nmst_index *index, const nmst_places *queries, const nmst_radius_options *options,
                                  const nmst_call_options *call_options, const nmst_array *offsets,
                                  const nmst_array *distances, const nmst_array *indices) {
    return search_places(index, queries, options, call_options, (answers){GOAL_FILL, offsets, distances, indices});
}
