/* nmst_geo_corners. */
#include "geo/corners.h"

#include "device/batch.h"
#include "device/devices.h"
#include "device/planner.h"
#include "search/radius.h"

/* A squared chord of under a quarter turn: the view from a target cannot tell the far side from the near one. */
#define GREATEST_REACH 1.9

enum {
    BATCH_ROWS = 1 << 24
};

nmst_status corner_shape_of(const point_set *source, double radius, corner_shape *shape) {
    if (!(radius >= 0)) {
        return FAIL(NMST_ERROR_VALUE, "radius must be 0 or more, not %g", radius);
    }
    if (source->count > MOST_POINTS) {
        return FAIL(NMST_ERROR_VALUE, "the source may have at most %d pixels, not %lld", MOST_POINTS,
                    (long long)source->count);
    }
    bool is_empty = source->count == 0;
    *shape = (corner_shape){fmin(radius_limit(2 * radius, FORM_ARC), GREATEST_REACH),
                            is_empty ? 0 : (i32)source->array.rows, is_empty ? 1 : (i32)source->array.columns};
    return NMST_OK;
}

nmst_status corners_find(device *on, call *owner, const corner_job *job) {
    const nmst_array *arrays[] = {&job->source->array, &job->targets->array, &job->nearest, &job->corners,
                                  &job->fractions};
    bool is_on_host = true;
    for (size_t i = 0; i < sizeof arrays / sizeof(void *); i++) {
        is_on_host &= arrays[i]->location == NMST_HOST;
    }
    if (is_on_host && 2 * points_host_bytes(job->source) > (double)owner->memory) {
        TRY(device_at(NMST_HOST, &on));
    }
    return geo_engine_of(on)->find_corners(on, owner, job);
}

typedef struct {
    call *owner;
    device *serving;
    corner_job whole;
} corner_search;

static nmst_status find_batch(void *context, i64 first, i64 count) {
    const corner_search *self = context;
    corner_job part = self->whole;
    part.first = first;
    part.nearest = array_rows(&part.nearest, first, count);
    part.corners = array_rows(&part.corners, first, count);
    part.fractions = array_rows(&part.fractions, first, count);
    return corners_find(self->serving, self->owner, &part);
}

static nmst_status find_all(void *context, device *on) {
    corner_search *self = context;
    i64 total = self->whole.nearest.rows;
    self->serving = on;
    call_expect(self->owner, total);
    TRY(batch_loop(self->owner, 0, total, BATCH_ROWS, find_batch, self));
    return call_report(self->owner, total);
}

nmst_status nmst_geo_corners(const nmst_places *source, const nmst_places *places, const nmst_array *nearest,
                             const nmst_corner_options *options, const nmst_call_options *call_options,
                             const nmst_array *corners, const nmst_array *fractions) {
    nmst_corner_options chosen = NMST_CORNER_OPTIONS_INIT;
    point_set pixels;
    point_set targets;
    TRY(options_read(&chosen, options, "nmst_corner_options"));
    TRY(points_of_places(source, "source", &pixels));
    TRY(points_of_places(places, "places", &targets));
    TRY(array_check_output(nearest, "nearest", NMST_INT64, NMST_INT32, targets.count, 1));
    TRY(array_check_output(corners, "corners", NMST_INT64, NMST_INT32, targets.count, 1));
    TRY(array_check_output(fractions, "fractions", NMST_FLOAT64, NMST_FLOAT64, targets.count, 2));
    call owner;
    corner_search self = {&owner, NULL, {&pixels, &targets, 0, *nearest, *corners, *fractions, {0, 0, 0}}};
    TRY(device_named(chosen.device, &self.serving));
    TRY(device_reach(&self.serving, &pixels.array, "source"));
    TRY(device_reach(&self.serving, &targets.array, "places"));
    TRY(device_reach(&self.serving, nearest, "nearest"));
    TRY(device_reach(&self.serving, corners, "corners"));
    TRY(device_reach(&self.serving, fractions, "fractions"));
    TRY(self.serving ? device_check(self.serving) : device_at(NMST_HOST, &self.serving));
    TRY(call_begin(&owner, call_options));
    nmst_status status = corner_shape_of(&pixels, chosen.radius, &self.whole.shape);
    planned_job planned = {.name = "corners", .context = &self, .run = find_all};
    return call_end(&owner, status == NMST_OK ? planner_run(&owner, &planned, self.serving) : status);
}
