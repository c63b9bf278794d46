/* The public k-means: its checks, its choice of device, and its arrays. */
#include "kmeans/kmeans.h"

#include <string.h>

#include "base/memory.h"
#include "device/clouds.h"
#include "device/devices.h"
#include "device/owned.h"
#include "device/planner.h"
#include "device/validate.h"
#include "kmeans/batch.h"
#include "kmeans/checks.h"

static nmst_status check_options(const nmst_kmeans_options *options) {
    if (options->seeding != NMST_SEEDING_GREEDY && options->seeding != NMST_SEEDING_RANDOM) {
        return FAIL(NMST_ERROR_VALUE, "seeding is not an nmst_seeding: %d", (int)options->seeding);
    }
    if (options->n_init < 1) {
        return FAIL(NMST_ERROR_VALUE, "n_init must be at least 1, not %lld", (long long)options->n_init);
    }
    if (options->max_iter < 0) {
        return FAIL(NMST_ERROR_VALUE, "max_iter must be 0 or more, not %lld", (long long)options->max_iter);
    }
    if (!isfinite(options->tol) || options->tol < 0) {
        return FAIL(NMST_ERROR_VALUE, "tol must be finite and 0 or more, not %g", options->tol);
    }
    metric_kind metric = METRIC_EUCLIDEAN;
    TRY(validate_metric(options->metric, &metric));
    if (metric == METRIC_INNER) {
        return FAIL(NMST_ERROR_VALUE, "k-means takes the Euclidean metric or the cosine, and not the inner product");
    }
    return NMST_OK;
}

static i64 cloud_count(const nmst_kmeans_options *options) {
    return MAX(options->clouds, 1);
}

static nmst_status check_counts(const nmst_array *points, const nmst_kmeans_options *options, i64 centres) {
    cloud_set even;
    TRY(clouds_read(&even, NULL, options->clouds, NULL, points->rows, "points"));
    TRY(clouds_read(&even, NULL, options->clouds, NULL, centres, "centers"));
    i64 n = points->rows / cloud_count(options);
    i64 k = centres / cloud_count(options);
    TRY(points_check_columns(points, "points"));
    if (points->rows > MOST_POINTS) {
        return FAIL(NMST_ERROR_VALUE, "points must have at most %d rows, not %lld", MOST_POINTS,
                    (long long)points->rows);
    }
    if (k < 1 || k > n) {
        return FAIL(NMST_ERROR_VALUE, "k must be from 1 to the number of points, %lld, not %lld", (long long)n,
                    (long long)k);
    }
    return NMST_OK;
}

static nmst_status check_centres(const nmst_array *points, const nmst_kmeans_options *options,
                                 const nmst_array *centres) {
    TRY(array_check(centres, "centers"));
    TRY(check_counts(points, options, centres->rows));
    if (options->init) {
        TRY(array_check_shape(options->init, "init", centres->rows, points->columns));
    }
    bool is_wide = element_is_wide(points->type) || (options->init && element_is_wide(options->init->type));
    TRY(array_check_output(centres, "centers", is_wide ? NMST_FLOAT64 : NMST_FLOAT32, NMST_FLOAT64, centres->rows,
                           points->columns));
    if (centres->location != NMST_HOST && !array_is_packed(centres)) {
        return FAIL(NMST_ERROR_VALUE, "centers must be packed, row by row, when they are on a GPU");
    }
    return NMST_OK;
}

nmst_status kmeans_prepare(kmeans_task *task, const nmst_array *points, const nmst_kmeans_options *options,
                           const nmst_array *centres) {
    task->options = (nmst_kmeans_options)NMST_KMEANS_OPTIONS_INIT;
    TRY(options_read(&task->options, options, "nmst_kmeans_options"));
    TRY(check_options(&task->options));
    TRY(check_centres(points, &task->options, centres));
    bool is_cosine = task->options.metric == NMST_METRIC_COSINE;
    task->n = points->rows / cloud_count(&task->options);
    task->shape = (pass_header){.point_type = points->type,
                                .centre_type = centres->type,
                                .is_weighted = task->options.weights != NULL,
                                .has_unit_rows = is_cosine,
                                .has_unit_centres = is_cosine,
                                .clouds = 1,
                                .k = centres->rows / cloud_count(&task->options),
                                .d = points->columns};
    return NMST_OK;
}

/* Leaves the device NULL if nothing decides it. */
static nmst_status find_device(kmeans_task *task, const nmst_array *points, const nmst_array *centres,
                               const nmst_array *labels) {
    device **serving = &task->seeder;
    TRY(device_named(task->options.device, serving));
    TRY(device_reach(serving, points, "points"));
    TRY(device_reach(serving, task->options.weights, "weights"));
    TRY(device_reach(serving, task->options.init, "init"));
    TRY(device_reach(serving, centres, "centers"));
    return device_reach(serving, labels, "labels");
}

typedef struct {
    kmeans_task *task;
    kmeans_batch batch;
    const nmst_array *centres;
} planned_fit;

static double seconds_on(void *context, const device *on) {
    const planned_fit *self = context;
    return kmeans_batch_seconds(self->task, self->batch.clouds, on) +
           transfer_seconds(on, array_host_bytes(self->batch.points));
}

static nmst_status check_values(const kmeans_task *task, const nmst_array *points) {
    const nmst_kmeans_options *options = &task->options;
    cloud_set of_points = {{options->clouds, task->n}, NULL};
    cloud_set of_centres = {{options->clouds, task->shape.k}, NULL};
    const cloud_set *clouds = options->clouds ? &of_points : NULL;
    bool is_cosine = task->shape.has_unit_rows;
    i64 weightless = -1;
    TRY(kmeans_check_rows(task->owner, points, clouds, "points", is_cosine));
    TRY(options->weights ? kmeans_check_weights(task->owner, options->weights, clouds, &weightless) : NMST_OK);
    TRY(weightless >= 0 ? kmeans_refuse_weightless(clouds, weightless) : NMST_OK);
    return options->init ? kmeans_check_rows(task->owner, options->init, &of_centres, "init", is_cosine) : NMST_OK;
}

/* A batch's centres could outgrow the memory limit, so they are found in the caller's array where that is possible. A
 * second try would need `init` again. */
static bool is_found_in_place(const nmst_kmeans_options *options, const nmst_array *centres) {
    return options->clouds > 1 && centres->location == NMST_HOST && array_is_packed(centres) &&
           !(options->init && options->init->data == centres->data);
}

/* Otherwise they are found in `found`. A GPU's `init` of another type is read from `staged`. The caller frees both. */
static nmst_status fit(const planned_fit *self, kmeans_task task, owned_array *found, owned_array *staged) {
    call *owner = task.owner;
    const nmst_array *centres = self->centres;
    nmst_array init = task.options.init ? *task.options.init : (nmst_array){.location = NMST_HOST};
    TRY(check_values(&task, self->batch.points));
    if (init.location != NMST_HOST && init.type != centres->type) {
        TRY(owned_copy(staged, owner, NMST_HOST, &init));
        task.options.init = &init;
    }
    kmeans_batch batch = self->batch;
    batch.task = &task;
    if (is_found_in_place(&task.options, centres)) {
        batch.centres = array_packed(centres, centres->data, NMST_HOST);
        return kmeans_fit_batch(&batch);
    }
    TRY(owned_allocate(found, owner, NMST_HOST, centres->type, centres->rows, centres->columns));
    batch.centres = found->array;
    TRY(kmeans_fit_batch(&batch));
    return centres->location == NMST_HOST ? array_unpack(owner, centres, 0, array_size(centres), found->array.data)
                                          : device_copy(owner, &found->array, centres);
}

static nmst_status run_on(void *context, device *on) {
    const planned_fit *self = context;
    owned_array found = {0};
    owned_array staged = {0};
    self->task->seeder = on;
    nmst_status status = fit(self, *self->task, &found, &staged);
    owned_free(&found);
    owned_free(&staged);
    return status;
}

/* The `size` of the caller's first result is also the stride of the others. */
static nmst_status run(kmeans_task *task, const nmst_array *points, const nmst_array *centres, const nmst_array *labels,
                       nmst_kmeans_result *results) {
    TRY(find_device(task, points, centres, labels));
    i64 clouds = cloud_count(&task->options);
    nmst_kmeans_result *found = memory_allocate(clouds * (i64)sizeof *found);
    if (!found) {
        return NMST_ERROR_MEMORY;
    }
    planned_fit own = {task, {.clouds = clouds, .points = points, .labels = labels, .results = found}, centres};
    nmst_status status =
        planner_run(task->owner, &(planned_job){"kmeans", &own, seconds_on, run_on, false}, task->seeder);
    for (i64 cloud = 0; status == NMST_OK && results && cloud < clouds; cloud++) {
        found[cloud].size = results->size;
        memcpy((u8 *)results + (size_t)cloud * results->size, found + cloud, results->size);
    }
    memory_free(found);
    return status;
}

nmst_status nmst_kmeans(const nmst_array *points, const nmst_kmeans_options *options,
                        const nmst_call_options *call_options, const nmst_array *centers, const nmst_array *labels,
                        nmst_kmeans_result *result) {
    call owner;
    kmeans_task task = {.owner = &owner};
    TRY(options_read(&(nmst_kmeans_result)NMST_KMEANS_RESULT_INIT, result, "nmst_kmeans_result"));
    TRY(array_check(points, "points"));
    TRY(kmeans_prepare(&task, points, options, centers));
    if (task.options.weights) {
        TRY(array_check_shape(task.options.weights, "weights", points->rows, 1));
    }
    if (labels) {
        TRY(array_check_output(labels, "labels", NMST_INT64, NMST_INT32, points->rows, 1));
    }
    TRY(call_begin(&owner, call_options));
    return call_end(&owner, run(&task, points, centers, labels, result));
}
