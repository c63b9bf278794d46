/* Bounding boxes of a chunk's points. */
#include "chunks/boxes.h"

#include "base/memory.h"

enum {
    BLOCK_VALUES = 768,
    PATCH_LINES = 8,
    PATCH_COLUMNS = 32,
    STEP_VALUES = 1 << 15
};
#define ROUNDING_SLACK 1e-13 /* far over the 1e-15 of a unit vector, and the rounding of the slack itself */
#define LOOSEST_FRACTION 0.1

/* A rectangle of points: `columns` consecutive ones from each of `lines` lines of an image. */
typedef struct {
    i64 first;
    i64 columns;
    i64 lines;
} window;

static i64 line_start(const box_job *job, window some, i64 line) {
    return some.first + line * job->points.array.columns;
}

static window window_of(const box_job *job, i64 run) {
    const nmst_private_boxes *runs = job->runs;
    if (!runs->lines) {
        return (window){run * runs->run, run_end(job, run) - run * runs->run, 1};
    }
    const nmst_array *image = &job->points.array;
    i64 across = divide_up(image->columns, runs->run);
    i64 top = run / across * runs->lines;
    i64 left = run % across * runs->run;
    return (window){top * image->columns + left, MIN(runs->run, image->columns - left),
                    MIN(runs->lines, image->rows - top)};
}

typedef struct {
    double least;
    double most;
} interval;

/* The range of a patch's angles, ignoring NaN. It is kept for each column, so that the comparisons vectorise. */
static interval range_of(const box_job *job, const nmst_array *angles, window patch) {
    double least[PATCH_COLUMNS];
    double most[PATCH_COLUMNS];
    for (i64 i = 0; i < PATCH_COLUMNS; i++) {
        least[i] = INFINITY;
        most[i] = -INFINITY;
    }
    double values[PATCH_COLUMNS];
    for (i64 line = 0; line < patch.lines; line++) {
        array_read(angles, line_start(job, patch, line), patch.columns, values);
        for (i64 i = 0; i < patch.columns; i++) {
            least[i] = values[i] < least[i] ? values[i] : least[i];
            most[i] = values[i] > most[i] ? values[i] : most[i];
        }
    }
    interval range = {INFINITY, -INFINITY};
    for (i64 i = 0; i < patch.columns; i++) {
        range = (interval){MIN(range.least, least[i]), MAX(range.most, most[i])};
    }
    return range;
}

/* Two corners of a box round a patch of places, from their ranges of longitude and latitude. False if it would be
 * loose.
 *
 * No component of the unit vector has a second derivative over 1, in radians. So within those ranges none leaves the
 * bilinear blend of its values at the four corners by over (Δlon² + Δlat²)/8. */
static bool bound_patch(const box_job *job, window patch, double *edges) {
    interval lon = range_of(job, &job->points.array, patch);
    interval lat = range_of(job, &job->points.latitudes, patch);
    empty(edges, 3);
    for (int corner = 0; corner < 4; corner++) {
        unit_vector vector = sphere_vector(corner % 2 ? lon.most : lon.least, corner / 2 ? lat.most : lat.least);
        if (isnan(vector.x)) {
            return false;
        }
        widen(edges, edges + 3, (double[]){vector.x, vector.y, vector.z}, 1, 3);
    }
    double east = (lon.most - lon.least) * RADIANS_PER_DEGREE;
    double north = (lat.most - lat.least) * RADIANS_PER_DEGREE;
    double slack = (east * east + north * north) / 8 + ROUNDING_SLACK;
    for (int axis = 0; axis < 3; axis++) {
        edges[axis] -= slack;
        edges[3 + axis] += slack;
    }
    return slack < LOOSEST_FRACTION * longest_side((box){edges, edges + 3}, 3);
}

static void widen_by_patch(const box_job *job, window patch, double *block, double *low) {
    int d = job->points.d;
    if (points_are_degrees(&job->points) && bound_patch(job, patch, block)) {
        widen(low, low + 3, block, 2, 3);
        return;
    }
    for (i64 line = 0; line < patch.lines; line++) {
        read_block(job, line_start(job, patch, line), patch.columns, block);
        widen(low, low + d, block, patch.columns, d);
    }
}

static void bound_task(void *context, i64 first, i64 end, int worker) {
    const box_job *job = context;
    i64 width = job->points.are_places ? PATCH_COLUMNS : job->block_rows;
    for (i64 run = first; run < end; run++) {
        double *low = job->runs->edges + 2 * run * job->points.d;
        empty(low, job->points.d);
        window whole = window_of(job, run);
        for (i64 top = 0; top < whole.lines; top += PATCH_LINES) {
            for (i64 left = 0; left < whole.columns; left += width) {
                window patch = {line_start(job, whole, top) + left, MIN(width, whole.columns - left),
                                MIN(PATCH_LINES, whole.lines - top)};
                widen_by_patch(job, patch, block_of(job, worker), low);
            }
        }
    }
}

nmst_status for_each_run(call *owner, box_job *job, pool_task *task) {
    int d = job->points.d;
    job->block_rows = divide_up(BLOCK_VALUES, d);
    job->scratch_bytes = memory_lines(8 * (job->block_rows * d + (job->sources ? job->sources->count : 0)));
    job->scratch = memory_allocate(owner->threads * job->scratch_bytes);
    i64 step = divide_up(STEP_VALUES, job->runs->run * MAX(1, job->runs->lines) * d);
    nmst_status status =
        job->scratch ? pool_run(owner, owner->threads, job->runs->count, step, task, job) : NMST_ERROR_MEMORY;
    memory_free(job->scratch);
    return status;
}

nmst_status nmst_private_bound(const nmst_private_chunk *chunk, const nmst_call_options *call_options,
                               const nmst_private_boxes *boxes) {
    box_job job = {.period = chunk->period, .runs = boxes};
    TRY(chunk_points(chunk, &job.points));
    call owner;
    TRY(call_begin(&owner, call_options));
    return call_end(&owner, for_each_run(&owner, &job, bound_task));
}
