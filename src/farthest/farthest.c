/* The public call of farthest point sampling. */
#include "device/clouds.h"
#include "device/devices.h"
#include "device/planner.h"
#include "device/validate.h"
#include "farthest/engine.h"

typedef struct {
    call *owner;
    const farthest_job *job;
} planned_choice;

static const farthest_engine *engine_of(const device *on) {
    return on->kind == ENGINE_CPU ? &cpu_farthest_engine : &gpu_farthest_engine;
}

static double seconds_on(void *context, const device *on) {
    const planned_choice *self = context;
    double moved = array_host_bytes(&self->job->points.array) + array_host_bytes(&self->job->indices);
    return engine_of(on)->seconds(on, self->owner->threads, self->job) + transfer_seconds(on, moved);
}

static nmst_status choose_on(void *context, device *on) {
    const planned_choice *self = context;
    return engine_of(on)->choose(on, self->owner, self->job);
}

static nmst_status measure_clouds(farthest_job *job, bool is_batch) {
    const cloud_set *clouds = &job->points.clouds;
    for (i64 cloud = 0; cloud < (clouds->layout.size == RAGGED ? clouds->layout.count : 1); cloud++) {
        long long size = clouds_size(clouds, cloud);
        if (size > 0 && job->start >= size) {
            return is_batch ? FAIL(NMST_ERROR_VALUE,
                                   "start counts within each cloud, and is %lld, but cloud %lld has only %lld rows",
                                   (long long)job->start, (long long)cloud, size)
                            : FAIL(NMST_ERROR_VALUE, "start must be one of the %lld rows, counted from 0, not %lld",
                                   size, (long long)job->start);
        }
        job->longest = MAX(job->longest, size);
    }
    return NMST_OK;
}

static nmst_status choose(call *owner, farthest_job *job, const nmst_farthest_options *options) {
    const nmst_array *rows = &job->points.array;
    cloud_set *clouds = &job->points.clouds;
    device *serving = NULL;
    TRY(device_named(options->device, &serving));
    TRY(device_reach(&serving, rows, "points"));
    TRY(device_reach(&serving, &job->indices, "indices"));
    TRY(clouds_read(clouds, owner, options->clouds, options->offsets, rows->rows, "points"));
    const cloud_set given = *clouds;
    bool is_batch = options->clouds || options->offsets;
    clouds->layout = is_batch ? clouds->layout : (cloud_layout){1, rows->rows};
    TRY(array_check_output(&job->indices, "indices", NMST_INT64, NMST_INT32, clouds->layout.count,
                           job->indices.columns));
    TRY(measure_clouds(job, is_batch));
    i64 total = array_size(&job->indices);
    call_expect(owner, total);
    survey found;
    job->refuses_invalid = !validate_skips(rows, options->invalid);
    if (job->refuses_invalid && (rows->location == NMST_HOST || total == 0)) {
        TRY(validate_clouds(owner, rows, &given, "points", options->invalid, &found));
        job->refuses_invalid = false;
    }
    if (total > 0) {
        planned_job planned = {"farthest", &(planned_choice){owner, job}, seconds_on, choose_on, false};
        nmst_status status = planner_run(owner, &planned, serving);
        if (status == NMST_ERROR_VALUE) {
            TRY(validate_clouds(owner, rows, &given, "points", options->invalid, &found)); /* names the row */
        }
        TRY(status);
    }
    return call_report(owner, total);
}

nmst_status nmst_farthest_points(const nmst_array *points, const nmst_farthest_options *options,
                                 const nmst_call_options *call_options, const nmst_array *indices) {
    nmst_farthest_options chosen = NMST_FARTHEST_OPTIONS_INIT;
    TRY(options_read(&chosen, options, "nmst_farthest_options"));
    TRY(array_check(points, "points"));
    TRY(points_check_columns(points, "points"));
    TRY(array_check(indices, "indices"));
    TRY(validate_rule(chosen.invalid));
    TRY(points_check_rows(points, "points"));
    if (chosen.start < 0) {
        return FAIL(NMST_ERROR_VALUE, "start must be 0 or more, not %lld", (long long)chosen.start);
    }
    call owner;
    TRY(call_begin_unwaited(&owner, call_options));
    farthest_job job = {.points = points_of(points),
                        .indices = *indices,
                        .start = chosen.start,
                        .has_limit = owner.memory != NMST_DEFAULT};
    nmst_status status = choose(&owner, &job, &chosen);
    clouds_free(&job.points.clouds);
    return call_end(&owner, status);
}
