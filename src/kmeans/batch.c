#include "kmeans/batch.h"

#include "device/each_cloud.h"
#include "kmeans/loop.h"
#include "kmeans/seeding.h"
#include "kmeans/source.h"

enum {
    USUAL_ITERATIONS = 40,
    USUAL_REFINING_RUNS = 4,
    HELD_ROW_BYTES = 64, /* what holding a clustering takes for each row, and then for each of its values */
    HELD_VALUE_BYTES = 16,
    SPARE_BYTES = 1 << 19 /* for the engine's scratch */
};

/* Whether one state may hold several clouds, so that they share each launch and each wait. */
static bool goes_together(const kmeans_task *task, i64 clouds, const device *on) {
    const cluster_engine *engine = cluster_engine_of(on);
    return clouds > 1 && !task->options.refine && engine->takes_clouds &&
           engine->takes_clouds(on, task->n, task->shape.k, task->shape.d);
}

double kmeans_batch_seconds(const kmeans_task *task, i64 clouds, const device *on) {
    const nmst_kmeans_options *options = &task->options;
    double runs = options->init ? 1 : (double)options->n_init;
    double together = goes_together(task, clouds, on) ? (double)clouds : 1;
    double turns = (double)clouds / (task->shape.is_weighted ? 1 : together);
    double seedings = options->init || options->seeding != NMST_SEEDING_GREEDY ? 0 : runs * turns;
    cluster_workload work = {.n = (double)task->n * together,
                             .k = (double)task->shape.k,
                             .d = (double)task->shape.d,
                             .iterations = (runs + (options->refine ? USUAL_REFINING_RUNS : 0)) * (double)clouds /
                                           together * (double)(1 + MIN(options->max_iter, USUAL_ITERATIONS)),
                             .seeding_rounds = seedings * seeding_rounds((double)task->shape.k)};
    return cluster_engine_of(on)->seconds(on, task->owner->threads, &work);
}

static nmst_array clouds_of(const nmst_array *array, i64 rows, i64 first, i64 count) {
    return array ? array_rows(array, first * rows, count * rows) : (nmst_array){0};
}

/* About the most that holding one cloud takes, for each of its rows. */
static i64 held_row_bytes(const kmeans_task *task) {
    i64 sum_bytes = cluster_sum_count(task->shape.k, task->shape.d, exact_full_format()) * (i64)sizeof(i64);
    return HELD_ROW_BYTES + HELD_VALUE_BYTES * task->shape.d + (kmeans_loop_bytes(task) + 2 * sum_bytes) / task->n;
}

/* The CPU reads each row many times, and rows that lie far apart, or by columns, make poor use of its caches. The
 * cosine has a packed copy anyway. */
static nmst_status pack_if_roomy(const kmeans_task *task, nmst_array *points, owned_array *copy) {
    call *owner = task->owner;
    if (task->seeder->kind != ENGINE_CPU || task->shape.has_unit_rows || array_is_packed(points) ||
        task->n * held_row_bytes(task) + array_bytes(points) > owner->memory - SPARE_BYTES) {
        return NMST_OK;
    }
    owner->memory -= array_bytes(points);
    return owned_copy(copy, owner, NMST_HOST, points);
}

static nmst_status fit_clouds(const kmeans_batch *batch, call *owner, i64 first, i64 count) {
    kmeans_task task = *batch->task;
    task.owner = owner;
    task.shape.clouds = count;
    i64 loop_bytes = kmeans_loop_bytes(&task);
    if (owner->memory <= loop_bytes) {
        return FAIL(NMST_ERROR_MEMORY, "the memory limit is too low: it is %lld bytes, and the centres alone need %lld",
                    (long long)owner->memory, (long long)loop_bytes);
    }
    owner->memory -= loop_bytes;
    nmst_array init = clouds_of(task.options.init, task.shape.k, first, count);
    kmeans_source source = {.owner = owner,
                            .serving = task.seeder,
                            .points = clouds_of(batch->points, task.n, first, count),
                            .weights = clouds_of(task.options.weights, task.n, first, count),
                            .labels = clouds_of(batch->labels, task.n, first, count),
                            .is_whole = true};
    task.options.init = init.data ? &init : NULL;
    task.points = (pass_callback){source_pass, &source};
    task.rows = &source.points;
    void *centres = array_at(&batch->centres, first * task.shape.k, 0);
    owned_array packed = {0};
    nmst_status status = source_open(&source);
    status = status == NMST_OK ? pack_if_roomy(&task, &source.points, &packed) : status;
    status = source_close(&source, status == NMST_OK ? kmeans_loop(&task, centres, batch->results + first) : status);
    owned_free(&packed);
    return status;
}

static nmst_status fit_cloud(void *context, call *part, i64 cloud) {
    return fit_clouds(context, part, cloud, 1);
}

/* As many at once as the memory allows. */
static nmst_status fit_together(const kmeans_batch *batch) {
    call *owner = batch->task->owner;
    for (i64 first = 0, step = batch->clouds; first < batch->clouds;) {
        call part = call_part(owner, 0, owner->threads, owner->memory);
        i64 count = MIN(step, batch->clouds - first);
        nmst_status status = fit_clouds(batch, &part, first, count);
        if (status == NMST_ERROR_MEMORY && count > 1) {
            step = divide_up(count, 2);
            continue;
        }
        TRY(status);
        first += count;
        owner->explanation.notes.method = part.explanation.notes.method;
        owner->explanation.notes.arithmetic = part.explanation.notes.arithmetic;
        owner->explanation.notes.batches++;
        TRY(call_report(owner, first));
    }
    return NMST_OK;
}

nmst_status kmeans_fit_batch(const kmeans_batch *batch) {
    const kmeans_task *task = batch->task;
    if (!task->options.clouds) {
        return fit_clouds(batch, task->owner, 0, 1);
    }
    call_expect(task->owner, batch->clouds);
    if (goes_together(task, batch->clouds, task->seeder)) {
        return fit_together(batch);
    }
    cloud_set rows = {{batch->clouds, task->n}, NULL};
    cloud_set progress = {{batch->clouds, 1}, NULL};
    cloud_loop loop = {task->seeder,         &rows,     &progress,    (int)task->shape.d,
                       held_row_bytes(task), fit_cloud, (void *)batch};
    TRY(each_cloud_run(task->owner, &loop));
    return call_report(task->owner, batch->clouds);
}
