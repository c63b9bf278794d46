#include "search/index.h"

#include "base/memory.h"
#include "device/clouds.h"
#include "device/devices.h"
#include "device/validate.h"
#include "search/each_structure.h"

static nmst_status check_arguments(const point_set *points, const nmst_index_options *options) {
    TRY(points->are_places ? NMST_OK : points_check_columns(&points->array, "points"));
    if (points->count > MOST_POINTS) {
        return FAIL(NMST_ERROR_VALUE, "an index holds at most %d points, not %lld", MOST_POINTS,
                    (long long)points->count);
    }
    if ((unsigned)options->method > NMST_METHOD_BRUTE) {
        return FAIL(NMST_ERROR_VALUE, "unknown method %d", (int)options->method);
    }
    TRY(validate_rule(options->invalid));
    if (options->metric && (points->are_places || options->period)) {
        return FAIL(NMST_ERROR_VALUE, "%s only with the Euclidean metric",
                    options->period ? "a period goes" : "places go");
    }
    if (options->metric == NMST_METRIC_INNER_PRODUCT && options->method == NMST_METHOD_TREE) {
        return FAIL(NMST_ERROR_VALUE, "a tree cannot search by inner product; leave the method to auto");
    }
    if (points->are_places && (options->clouds || options->offsets)) {
        return FAIL(NMST_ERROR_VALUE, "places cannot be a batch of clouds");
    }
    return NMST_OK;
}

/* Leaves the index with no period if every axis is open. */
static nmst_status read_period(nmst_index *index, const nmst_array *period) {
    int d = index->points.d;
    TRY(array_check(period, "period"));
    if (index->points.are_places) {
        return FAIL(NMST_ERROR_VALUE, "places cannot have a period");
    }
    if (period->location != NMST_HOST || period->columns != 1 || (period->rows != 1 && period->rows != d)) {
        return FAIL(NMST_ERROR_VALUE, "period must be one number, or one for each of the %d axes, on the host", d);
    }
    index->period = memory_allocate(d * (i64)sizeof(double));
    if (!index->period) {
        return NMST_ERROR_MEMORY;
    }
    for (int axis = 0; axis < d; axis++) {
        double length = array_value(period, period->rows == 1 ? 0 : axis, 0);
        if (!(length > 0 && (length <= LARGEST_COORDINATE || length == INFINITY))) {
            return FAIL(NMST_ERROR_VALUE,
                        "period must be more than 0 and at most 1e150, or inf for an open axis, not %g", length);
        }
        index->period[axis] = length;
        index->points.period = length < INFINITY ? index->period : index->points.period;
    }
    return NMST_OK;
}

nmst_status index_must_wrap(const nmst_index *index, call *owner, const nmst_array *rows, bool *must) {
    *must = false;
    if (!index->points.period || rows->rows == 0) {
        return NMST_OK;
    }
    device *home = NULL;
    TRY(device_at(rows->location, &home));
    return home->arrays->wrap(home, owner, rows, index->period, NULL, must);
}

/* Points that are inside the box keep their type. A wrapped value may need float64, whatever it came from. */
static nmst_status wrap_points(nmst_index *index, call *owner) {
    const nmst_array *given = &index->given;
    bool must = false;
    TRY(index_must_wrap(index, owner, given, &must));
    if (!must) {
        return NMST_OK;
    }
    TRY(owned_allocate(&index->wrapped, owner, given->location, NMST_FLOAT64, given->rows, given->columns));
    index->points.array = index->wrapped.array;
    return index->home->arrays->wrap(index->home, owner, given, index->period, &index->wrapped.array, &must);
}

nmst_status index_validate(nmst_index *index, call *owner) {
    if (index->is_unchecked) {
        const point_set *points = &index->points;
        TRY(validate_clouds(owner, &points->array, &points->clouds, "points", index->invalid, &index->survey));
        index->is_unchecked = false;
    }
    return NMST_OK;
}

/* Finds the cosine's scales, and refuses invalid points on the way. */
static nmst_status scale_points(nmst_index *index, call *owner) {
    point_set *points = &index->points;
    TRY(owned_allocate(index->copies + 1, owner, points->array.location, NMST_FLOAT64, points->count, 1));
    points->scales = index->copies[1].array;
    return validate_directions(owner, &points->array, &points->clouds, "points", index->invalid,
                               (normal_rows){&points->scales, 0});
}

static nmst_status fill_index(nmst_index *index, call *owner, const point_set *points,
                              const nmst_index_options *options, bool is_kept) {
    index->points = *points;
    if (points->grid) {
        grid_hold(points->grid);
    }
    TRY(validate_metric(options->metric, &index->points.metric));
    index->method = points_traits(&index->points).has_tree ? options->method : NMST_METHOD_BRUTE;
    index->invalid = options->invalid;
    index->is_kept = is_kept;
    if (options->period) {
        TRY(read_period(index, options->period));
    }
    TRY(device_named(options->device, &index->device));
    TRY(device_at(points->array.location, &index->home));
    device *serving = index->device;
    TRY(device_reach(&serving, &points->array, "points"));
    TRY(clouds_read(&index->points.clouds, owner, options->clouds, options->offsets, points->count, "points"));
    index->is_unchecked = !points->are_places && !points_are_scaled(&index->points);
    TRY(points_are_scaled(&index->points) ? scale_points(index, owner) : NMST_OK);
    if (is_kept || index->points.period || points->array.location == NMST_HOST) {
        TRY(index_validate(index, owner));
    }
    if (options->copy && (!points->are_places || points_are_degrees(points))) {
        TRY(owned_copy(index->copies, owner, points->array.location, &index->points.array));
    }
    if (options->copy && points_are_degrees(points)) {
        TRY(owned_copy(index->copies + 1, owner, points->latitudes.location, &index->points.latitudes));
    }
    index->given = index->points.array;
    return wrap_points(index, owner);
}

nmst_status index_make(call *owner, const point_set *points, const nmst_index_options *options, bool is_kept,
                       nmst_index **index) {
    nmst_index_options chosen = NMST_INDEX_OPTIONS_INIT;
    TRY(options_read(&chosen, options, "nmst_index_options"));
    TRY(check_arguments(points, &chosen));
    chosen.copy = chosen.copy && is_kept;
    nmst_index *made = memory_allocate_zeroed(sizeof *made);
    nmst_status status = made ? fill_index(made, owner, points, &chosen, is_kept) : NMST_ERROR_MEMORY;
    if (status == NMST_OK) {
        *index = made;
    } else {
        nmst_index_destroy(made);
    }
    return status;
}

nmst_status index_make_like(const nmst_index *model, call *owner, owned_array *rows, bool is_kept, nmst_index **index) {
    nmst_array period = nmst_host_array(model->period, NMST_FLOAT64, model->points.d, 1);
    nmst_index_options options = NMST_INDEX_OPTIONS_INIT;
    options.device = model->device ? model->device->name : NULL;
    options.method = model->method;
    options.invalid = model->invalid;
    options.copy = false;
    options.period = model->period ? &period : NULL;
    options.metric = points_are_scaled(&model->points)      ? NMST_METRIC_COSINE
                     : model->points.metric == METRIC_INNER ? NMST_METRIC_INNER_PRODUCT
                                                            : NMST_METRIC_EUCLIDEAN;
    point_set points = points_of(&rows->array);
    nmst_status status = index_make(owner, &points, &options, is_kept, index);
    if (status == NMST_OK) {
        (*index)->copies[0] = *rows;
        *rows = (owned_array){0};
    }
    owned_free(rows);
    return status;
}

static nmst_status create(const point_set *points, const nmst_index_options *options,
                          const nmst_call_options *call_options, nmst_index **index) {
    call owner;
    TRY(call_begin(&owner, call_options));
    return call_end(&owner, index_make(&owner, points, options, true, index));
}

static nmst_status clear_handle(nmst_index **index) {
    if (!index) {
        return FAIL(NMST_ERROR_VALUE, "index is NULL");
    }
    *index = NULL;
    return NMST_OK;
}

nmst_status nmst_index_create(const nmst_array *points, const nmst_index_options *options,
                              const nmst_call_options *call_options, nmst_index **index) {
    TRY(clear_handle(index));
    TRY(array_check(points, "points"));
    point_set rows = points_of(points);
    return create(&rows, options, call_options, index);
}

nmst_status nmst_geo_index_create(const nmst_places *places, const nmst_index_options *options,
                                  const nmst_call_options *call_options, nmst_index **index) {
    point_set points;
    TRY(clear_handle(index));
    TRY(points_of_places(places, "places", &points));
    return create(&points, options, call_options, index);
}

nmst_status index_check(const nmst_index *index, bool of_places) {
    if (!index) {
        return FAIL(NMST_ERROR_VALUE, "index is NULL");
    }
    if (index->points.are_places != of_places) {
        return FAIL(NMST_ERROR_TYPE, "this call needs an index from %s",
                    of_places ? "nmst_geo_index_create" : "nmst_index_create");
    }
    return NMST_OK;
}

nmst_status index_queries(const nmst_index *index, const nmst_array *rows, point_set *queries) {
    TRY(array_check(rows, "queries"));
    if (rows->columns != index->points.d) {
        return FAIL(NMST_ERROR_VALUE, "queries have %lld columns, but the points have %d", (long long)rows->columns,
                    index->points.d);
    }
    *queries = points_of(rows);
    return NMST_OK;
}

nmst_status index_copy_out(call *owner, const nmst_array *own, const nmst_array *host, const char *name) {
    TRY(array_check_output(host, name, own->type, own->type, own->rows, own->columns));
    if (host->location != NMST_HOST) {
        return FAIL(NMST_ERROR_VALUE, "%s must be a host array", name);
    }
    return array_size(own) ? device_copy(owner, own, host) : NMST_OK;
}

nmst_status nmst_geo_index_places(const nmst_index *index, const nmst_call_options *call_options,
                                  const nmst_places *places) {
    TRY(index_check(index, true));
    if (!places) {
        return FAIL(NMST_ERROR_VALUE, "places is NULL");
    }
    if (!points_are_degrees(&index->points)) {
        return FAIL(NMST_ERROR_TYPE, "an index of a grid has no longitudes and latitudes");
    }
    call owner;
    TRY(call_begin(&owner, call_options));
    nmst_status status = index_copy_out(&owner, &index->points.array, &places->lon, "lon");
    return call_end(&owner,
                    status == NMST_OK ? index_copy_out(&owner, &index->points.latitudes, &places->lat, "lat") : status);
}

void segment_release(segment *self) {
    nmst_index_destroy(self->rows);
    if (self->removed && self->removed->sharers-- == 0) {
        memory_free(self->removed);
    }
    *self = (segment){0};
}

void nmst_index_destroy(nmst_index *index) {
    if (!index || index->sharers-- > 0) {
        return;
    }
    for (int i = 0; i < index->segment_count; i++) {
        segment_release(index->segments + i);
    }
    memory_free(index->segments);
    nmst_index_destroy(index->merged);
    for (structure *built = index->structures; built;) {
        structure *next = built->next;
        structure_release(built);
        built = next;
    }
    owned_free(index->copies);
    owned_free(index->copies + 1);
    owned_free(&index->wrapped);
    grid_release(index->points.grid);
    clouds_free(&index->points.clouds);
    memory_free(index->period);
    memory_free(index);
}
