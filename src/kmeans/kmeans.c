/* The public k-means: its checks, its choice of device, and its arrays. */
#include "kmeans/kmeans.h"

#include <string.h>

#include "base/memory.h"
#include "device/devices.h"
#include "device/validate.h"
#include "kmeans/source.h"
#include "search/choose.h"

/* Seconds on one CPU thread, for each row of an iteration. A GPU counts as device.speed threads. */
#define ROW_SECONDS 8e-9
#define TERM_SECONDS 0.01e-9 /* for each centre and axis, beyond FEW_AXES */
#define PAIR_SECONDS 0.15e-9 /* for each centre, likewise */
#define FEW_AXES 4
#define USUAL_ITERATIONS 40

/* Seconds, whatever the GPU. */
#define GPU_ITERATION 150e-6
#define GPU_SEEDING_ROUND 30e-6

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

device *kmeans_choose_gpu(const kmeans_task *task, const nmst_array *points) {
    const nmst_kmeans_options *options = &task->options;
    double k = (double)task->shape.k;
    double d = (double)task->shape.d;
    double runs = options->init ? 1 : (double)options->n_init;
    double iterations = runs * (double)(1 + MIN(options->max_iter, USUAL_ITERATIONS));
    double row = ROW_SECONDS + (d > FEW_AXES ? k * (PAIR_SECONDS + d * TERM_SECONDS) : 0);
    double work = iterations * (double)task->n * row;
    double waiting = iterations * GPU_ITERATION + (options->init ? 0 : runs * k * GPU_SEEDING_ROUND);
    return choose_faster_gpu(work / task->owner->threads - waiting, (double)array_bytes(points), work);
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

static nmst_status run_on_device(kmeans_task *task, const nmst_array *points, const nmst_array *centres,
                                 const nmst_array *labels, nmst_kmeans_result *result) {
    call *owner = task->owner;
    i64 limit = owner->memory == NMST_DEFAULT ? task->seeder->default_memory : owner->memory;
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
                            .points = *points,
                            .weights = task->options.weights ? *task->options.weights : (nmst_array){0},
                            .labels = labels ? *labels : (nmst_array){0},
                            .is_whole = true};
    nmst_status status = source_close(&source, fit(*task, &source, found.data, result));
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
    if (task->seeder) {
        return run_on_device(task, points, centres, labels, result);
    }
    i64 limit = task->owner->memory;
    task->seeder = kmeans_choose_gpu(task, points);
    if (task->seeder) {
        nmst_status status = run_on_device(task, points, centres, labels, result);
        if (!device_let_down(task->seeder, status)) {
            return status;
        }
        task->owner->memory = limit;
    }
    TRY(device_at(NMST_HOST, &task->seeder));
    return run_on_device(task, points, centres, labels, result);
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
