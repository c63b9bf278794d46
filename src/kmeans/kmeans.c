/* The public k-means: its checks, its choice of device, and its arrays. */
#include "kmeans/kmeans.h"

#include <string.h>

#include "base/memory.h"
#include "device/devices.h"
#include "device/planner.h"
#include "device/validate.h"
#include "kmeans/source.h"

enum {
    USUAL_ITERATIONS = 40
};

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
    return NMST_OK;
}

static nmst_status check_points(const nmst_array *points, i64 k) {
    TRY(points_check_columns(points, "points"));
    if (points->rows > MOST_POINTS) {
        return FAIL(NMST_ERROR_VALUE, "points must have at most %d rows, not %lld", MOST_POINTS,
                    (long long)points->rows);
    }
    if (k < 1 || k > points->rows) {
        return FAIL(NMST_ERROR_VALUE, "k must be from 1 to the number of points, %lld, not %lld",
                    (long long)points->rows, (long long)k);
    }
    return NMST_OK;
}

static nmst_status check_centres(const nmst_array *points, const nmst_kmeans_options *options,
                                 const nmst_array *centres) {
    TRY(array_check(centres, "centers"));
    TRY(check_points(points, centres->rows));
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
    task->n = points->rows;
    task->shape = (pass_header){.point_type = points->type,
                                .centre_type = centres->type,
                                .is_weighted = task->options.weights != NULL,
                                .k = centres->rows,
                                .d = points->columns};
    return NMST_OK;
}

nmst_status kmeans_check_values(const kmeans_task *task, bool has_weight) {
    if (!has_weight) {
        return FAIL(NMST_ERROR_VALUE, "weights must not all be 0");
    }
    survey found;
    return task->options.init ? validate_rows(task->owner, task->options.init, "init", NMST_INVALID_RAISE, &found)
                              : NMST_OK;
}

double kmeans_seconds(const kmeans_task *task, const nmst_array *points, const device *on) {
    const nmst_kmeans_options *options = &task->options;
    double runs = options->init ? 1 : (double)options->n_init;
    cluster_workload work = {.n = (double)task->n,
                             .k = (double)task->shape.k,
                             .d = (double)task->shape.d,
                             .iterations = runs * (double)(1 + MIN(options->max_iter, USUAL_ITERATIONS)),
                             .seedings = options->init ? 0 : runs};
    return cluster_engine_of(on)->seconds(on, task->owner->threads, &work) +
           transfer_seconds(on, array_host_bytes(points));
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

/* `room` holds the centres; and before that, a GPU's `init`, whose type is no wider. */
static nmst_status fit(kmeans_task task, kmeans_source *source, void *room, nmst_kmeans_result *result) {
    TRY(source_open(source));
    TRY(kmeans_check_values(&task, source->has_weight));
    nmst_array staged;
    if (task.options.init && task.options.init->location != NMST_HOST) {
        staged = array_packed(task.options.init, room, NMST_HOST);
        TRY(device_copy(task.owner, task.options.init, &staged));
        task.options.init = &staged;
    }
    task.points = (pass_callback){source_pass, source};
    return kmeans_loop(&task, room, result);
}

typedef struct {
    kmeans_task *task;
    const nmst_array *points;
    const nmst_array *centres;
    const nmst_array *labels;
    nmst_kmeans_result *result;
} planned_fit;

static double seconds_on(void *context, const device *on) {
    const planned_fit *self = context;
    return kmeans_seconds(self->task, self->points, on);
}

static nmst_status run_on(void *context, device *on) {
    const planned_fit *self = context;
    kmeans_task *task = self->task;
    const nmst_array *centres = self->centres;
    call *owner = task->owner;
    task->seeder = on;
    i64 limit = owner->memory;
    i64 loop_bytes = kmeans_loop_bytes(&task->shape);
    if (limit <= loop_bytes) {
        return FAIL(NMST_ERROR_MEMORY, "the memory limit is too low: it is %lld bytes, and the centres alone need %lld",
                    (long long)limit, (long long)loop_bytes);
    }
    owner->memory = limit - loop_bytes;
    nmst_array found = array_packed(centres, memory_allocate(array_bytes(centres)), NMST_HOST);
    if (!found.data) {
        return NMST_ERROR_MEMORY;
    }
    kmeans_source source = {.owner = owner,
                            .serving = task->seeder,
                            .points = *self->points,
                            .weights = task->options.weights ? *task->options.weights : (nmst_array){0},
                            .labels = self->labels ? *self->labels : (nmst_array){0},
                            .is_whole = true};
    nmst_status status = source_close(&source, fit(*task, &source, found.data, self->result));
    if (status == NMST_OK) {
        status = centres->location == NMST_HOST ? array_unpack(owner, centres, 0, array_size(centres), found.data)
                                                : device_copy(owner, &found, centres);
    }
    memory_free(found.data);
    return status;
}

static nmst_status run(kmeans_task *task, const nmst_array *points, const nmst_array *centres, const nmst_array *labels,
                       nmst_kmeans_result *result) {
    TRY(find_device(task, points, centres, labels));
    planned_job planned = {"kmeans", &(planned_fit){task, points, centres, labels, result}, seconds_on, run_on, false};
    return planner_run(task->owner, &planned, task->seeder);
}

nmst_status nmst_kmeans(const nmst_array *points, const nmst_kmeans_options *options,
                        const nmst_call_options *call_options, const nmst_array *centers, const nmst_array *labels,
                        nmst_kmeans_result *result) {
    call owner;
    kmeans_task task = {.owner = &owner};
    nmst_kmeans_result found = NMST_KMEANS_RESULT_INIT;
    TRY(options_read(&found, result, "nmst_kmeans_result"));
    TRY(array_check(points, "points"));
    TRY(kmeans_prepare(&task, points, options, centers));
    if (task.options.weights) {
        TRY(array_check_shape(task.options.weights, "weights", points->rows, 1));
    }
    if (labels) {
        TRY(array_check_output(labels, "labels", NMST_INT64, NMST_INT32, points->rows, 1));
    }
    TRY(call_begin(&owner, call_options));
    TRY(call_end(&owner, run(&task, points, centers, labels, &found)));
    if (result) {
        memcpy(result, &found, found.size);
    }
    return NMST_OK;
}
