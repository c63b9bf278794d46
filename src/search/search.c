#include "search/search.h"

#include "device/devices.h"
#include "device/validate.h"
#include "search/batches.h"
#include "search/parts.h"
#include "search/radius.h"

nmst_status search_request_of(const nmst_index *index, const nmst_query_options *options, i64 k,
                              search_request *request) {
    const point_set *points = &index->points;
    if (k < 1) {
        return FAIL(NMST_ERROR_VALUE, "k must be at least 1");
    }
    if (!(options->max_distance >= 0)) {
        return FAIL(NMST_ERROR_VALUE, "max_distance must be 0 or more, not %g", options->max_distance);
    }
    if (options->squared && !points_traits(points).may_square) {
        return FAIL(NMST_ERROR_VALUE, "distances between places cannot be squared");
    }
    if (options->mask) {
        TRY(array_check_shape(options->mask, "mask", points->count, 1));
        if (options->mask->type != NMST_BOOL) {
            return FAIL(NMST_ERROR_TYPE, "mask must be bool, not %s", array_type_name(options->mask->type));
        }
    }
    int form = metric_form(points_metric(points), options->squared);
    *request = (search_request){.points = *points,
                                .mask = points->count ? options->mask : NULL,
                                .limit = radius_limit(options->max_distance, form),
                                .k = MIN(k, MAX(points->count, 1)),
                                .form = form};
    return NMST_OK;
}

nmst_status search_prepare(search_plan *plan, nmst_index *index, call *owner, device *serving,
                           const point_set *queries) {
    TRY(device_reach(&serving, &index->points.array, "points"));
    TRY(device_reach(&serving, &queries->array, "queries"));
    TRY(device_reach(&serving, plan->request.mask, "mask"));
    point_set seen = engine_queries(plan, queries);
    plan->chosen = choose_search(index, owner, serving, &seen, MAX(plan->request.k, plan->usual_neighbors));
    plan->preferred = serving ? NULL : plan->chosen.kind.device;
    owner->memory = owner->memory == NMST_DEFAULT ? plan->chosen.kind.device->default_memory : owner->memory;
    plan->radius_form = plan->request.form;
    return parts_prepare(plan, index, owner);
}

nmst_status search_run(const search_plan *plan, call *owner, const search_batch *whole) {
    return plan->part_points ? parts_run(plan, owner, whole) : batches_run(plan, owner, whole);
}

static nmst_status prepare_and_run(search_plan *plan, nmst_index *index, call *owner, device *serving,
                                   const search_batch *whole) {
    TRY(search_prepare(plan, index, owner, serving, whole->queries));
    return search_run(plan, owner, whole);
}

nmst_status search_answer(search_plan *plan, nmst_index *index, call *owner, const search_batch *whole) {
    const point_set *queries = whole->queries;
    device *serving = index->device;
    TRY(device_reach(&serving, &queries->array, "queries"));
    TRY(device_reach(&serving, whole->offsets.rows ? &whole->offsets : NULL, "offsets"));
    TRY(device_reach(&serving, whole->distances.columns ? &whole->distances : NULL, "distances"));
    TRY(device_reach(&serving, &whole->indices, plan->request.goal == GOAL_COUNT ? "counts" : "indices"));
    call_expect(owner, queries->count);
    plan->request.skip_own_index = queries == &index->points;
    if (!plan->request.skip_own_index && !queries->are_places) {
        survey found;
        TRY(validate_rows(owner, &queries->array, "queries", index->invalid, &found));
        TRY(index_must_wrap(index, owner, &queries->array, &plan->wraps_queries));
    }
    if (queries->count > 0) {
        i64 limit = owner->memory;
        nmst_status status = prepare_and_run(plan, index, owner, serving, whole);
        if (device_let_down(plan->preferred, status)) {
            owner->memory = limit;
            status = prepare_and_run(plan, index, owner, index->home, whole);
        }
        TRY(status);
    }
    return call_report(owner, queries->count);
}
