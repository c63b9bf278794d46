/* The public calls that list pairs. */
#include "base/memory.h"
#include "device/clouds.h"
#include "device/devices.h"
#include "device/owned.h"
#include "device/planner.h"
#include "device/validate.h"
#include "pairs/clouds.h"
#include "search/radius.h"

enum {
    LEAST_PAIR_BYTES = 24, /* two indices, and a distance or a shift */
    USUAL_PAIR_BYTES = 36
};

struct nmst_pairs {
    cell_job job;
    cell_list *list;     /* NULL if there are no points */
    owned_array offsets; /* of each point's pairs, at the points' location */
    i64 count;
    bool may_move; /* to the CPU, should a GPU fail */
};

typedef struct {
    nmst_pairs *pairs;
    call *owner;
    double usual;
    i64 most;
} counting;

typedef struct {
    const nmst_pairs *pairs;
    call *owner;
    pair_arrays out;
} writing;

static void release_list(cell_list *list) {
    if (list) {
        cell_engine_of(list->device)->release(list);
    }
}

static double seconds_on(void *context, const device *on) {
    const counting *self = context;
    const point_set *points = &self->pairs->job.points;
    double moved = points->array.location == NMST_HOST ? points_host_bytes(points) + self->usual * USUAL_PAIR_BYTES : 0;
    return cell_engine_of(on)->seconds(on, self->owner->threads, &self->pairs->job,
                                       self->usual / (double)points->count) +
           transfer_seconds(on, moved);
}

static nmst_status count_on(void *context, device *on) {
    const counting *self = context;
    nmst_pairs *pairs = self->pairs;
    const cell_engine *engine = cell_engine_of(on);
    nmst_array counts = array_rows(&pairs->offsets.array, 1, pairs->job.points.count);
    self->owner->explanation.notes.method = "cells";
    release_list(pairs->list);
    TRY(engine->build(on, self->owner, &pairs->job, &pairs->list));
    return engine->count(pairs->list, self->owner, self->most, &counts);
}

static nmst_status refuse_count(nmst_status status, const device *home, const char *amount, double count) {
    return FAIL(
        status,
        "the radius holds %s %.2g pairs, which is more than could be stored in the %.1f GB of %s; use a smaller "
        "radius, or check that it is in the unit of the points",
        amount, count, (double)home->memory / 1e9, home->kind == ENGINE_CPU ? "the host" : home->name);
}

static nmst_status count_pairs(nmst_pairs *self, call *owner, device *serving, pair_forecast expected) {
    const nmst_array *rows = &self->job.points.array;
    device *home = NULL;
    TRY(device_at(rows->location, &home));
    counting job = {self, owner, expected.usual, home->memory / LEAST_PAIR_BYTES};
    if (expected.fewest > (double)job.most) {
        return refuse_count(NMST_ERROR_VALUE, home, "so many images that there are at least", expected.fewest);
    }
    TRY(owned_allocate(&self->offsets, owner, rows->location, NMST_INT64, rows->rows + 1, 1));
    TRY(planner_run(owner, &(planned_job){"pairs", &job, seconds_on, count_on, false}, serving));
    nmst_array counts = array_rows(&self->offsets.array, 1, rows->rows);
    TRY(home->arrays->accumulate(home, owner, &counts, &self->offsets.array, &self->count));
    if (self->count < 0 || self->count > job.most) {
        return refuse_count(NMST_ERROR_MEMORY, home, "over", (double)job.most);
    }
    return NMST_OK;
}

static nmst_status create(nmst_pairs *self, call *owner, const nmst_pairs_options *options) {
    point_set *points = &self->job.points;
    device *serving = NULL;
    TRY(device_named(options->device, &serving));
    TRY(device_reach(&serving, &points->array, "points"));
    self->may_move = !serving;
    TRY(clouds_read(&points->clouds, owner, options->clouds, options->offsets, points->count, "points"));
    survey found;
    TRY(validate_clouds(owner, &points->array, &points->clouds, "points", NMST_INVALID_RAISE, &found));
    points->clouds.layout =
        options->clouds || options->offsets ? points->clouds.layout : (cloud_layout){1, points->count};
    pair_forecast expected;
    TRY(pairs_fit_frames(&self->job, owner, options, 2 * found.largest, &expected));
    call_expect(owner, points->count);
    TRY(points->count ? count_pairs(self, owner, serving, expected) : NMST_OK);
    return call_report(owner, points->count);
}

static nmst_status check_points(const nmst_array *points) {
    TRY(array_check(points, "points"));
    if (points->columns != 2 && points->columns != 3) {
        return FAIL(NMST_ERROR_VALUE,
                    "pairs takes points of 2 or 3 columns, not %lld; for any other number, use within",
                    (long long)points->columns);
    }
    return points_check_rows(points, "points");
}

nmst_status nmst_pairs_create(const nmst_array *points, const nmst_pairs_options *options,
                              const nmst_call_options *call_options, nmst_pairs **pairs, int64_t *count) {
    if (!pairs || !count) {
        return FAIL(NMST_ERROR_VALUE, "%s is NULL", pairs ? "count" : "pairs");
    }
    *pairs = NULL;
    nmst_pairs_options chosen = NMST_PAIRS_OPTIONS_INIT;
    TRY(options_read(&chosen, options, "nmst_pairs_options"));
    TRY(check_points(points));
    int form = metric_form(METRIC_EUCLIDEAN, chosen.squared);
    if (!radius_is_valid(chosen.radius, form)) {
        return FAIL(NMST_ERROR_VALUE, "radius must be %s, not %g", radius_rule(form), chosen.radius);
    }
    call owner;
    TRY(call_begin(&owner, call_options));
    nmst_pairs *made = memory_allocate_zeroed(sizeof *made);
    if (!made) {
        return call_end(&owner, NMST_ERROR_MEMORY);
    }
    made->job = (cell_job){
        .points = points_of(points), .limit = radius_limit(chosen.radius, form), .form = form, .is_half = chosen.half};
    nmst_status status = create(made, &owner, &chosen);
    if (status == NMST_OK) {
        *pairs = made;
        *count = made->count;
    } else {
        nmst_pairs_destroy(made);
    }
    return call_end(&owner, status);
}

/* On another device than the one that counted, it builds the list again. */
static nmst_status write_on(void *context, device *on) {
    const writing *self = context;
    const nmst_pairs *pairs = self->pairs;
    const cell_engine *engine = cell_engine_of(on);
    cell_list *own = NULL;
    self->owner->explanation.notes.method = "cells";
    nmst_status status = on == pairs->list->device ? NMST_OK : engine->build(on, self->owner, &pairs->job, &own);
    if (status == NMST_OK) {
        status = engine->fill(own ? own : pairs->list, self->owner, &pairs->offsets.array, pairs->count, &self->out);
    }
    release_list(own);
    return status;
}

static nmst_status write_pairs(writing *self) {
    const nmst_pairs *pairs = self->pairs;
    planned_job job = {"write pairs", self, NULL, write_on, false};
    device *on = pairs->list->device;
    return pairs->may_move ? planner_resume(self->owner, &job, on) : planner_run(self->owner, &job, on);
}

static nmst_status take_output(const nmst_pairs *pairs, const nmst_array *given, const char *name, nmst_type type,
                               nmst_type other_type, i64 columns, nmst_array *taken) {
    if (!given) {
        return NMST_OK;
    }
    TRY(array_check_output(given, name, type, other_type, pairs->count, columns));
    if (given->rows && given->location != pairs->job.points.array.location) {
        return FAIL(NMST_ERROR_DEVICE, "%s must be on the same device as the points", name);
    }
    *taken = *given;
    return NMST_OK;
}

nmst_status nmst_pairs_write(const nmst_pairs *pairs, const nmst_call_options *call_options, const nmst_array *first,
                             const nmst_array *second, const nmst_array *distances, const nmst_array *shifts) {
    if (!pairs) {
        return FAIL(NMST_ERROR_VALUE, "pairs is NULL");
    }
    call owner;
    writing job = {.pairs = pairs, .owner = &owner};
    TRY(take_output(pairs, first, "first", NMST_INT64, NMST_INT32, 1, &job.out.first));
    TRY(take_output(pairs, second, "second", NMST_INT64, NMST_INT32, 1, &job.out.second));
    TRY(take_output(pairs, distances, "distances", NMST_FLOAT32, NMST_FLOAT64, 1, &job.out.distances));
    TRY(take_output(pairs, shifts, "shifts", NMST_INT32, NMST_INT32, pairs->job.points.d, &job.out.shifts));
    TRY(call_begin(&owner, call_options));
    call_expect(&owner, pairs->job.points.count);
    nmst_status status = pairs->count ? write_pairs(&job) : NMST_OK;
    return call_end(&owner, status == NMST_OK ? call_report(&owner, pairs->job.points.count) : status);
}

void nmst_pairs_destroy(nmst_pairs *pairs) {
    if (pairs) {
        release_list(pairs->list);
        owned_free(&pairs->offsets);
        clouds_free(&pairs->job.points.clouds);
        memory_free(pairs->job.frames);
        memory_free(pairs);
    }
}
