#include "matrix/gpu/block.h"

#include <stdlib.h>

#include "base/settings.h"
#include "math/matrix.h"

/* A longer job repays a survey, whose scale keeps data of any magnitude in float32. */
#define MOST_UNSURVEYED_SECONDS 2e-3

enum {
    MOST_SIDE = 1 << 30,
    MOST_TILES = 1 << 20,
    MOST_HOST_BYTES = 256 << 20, /* of one block of the result */
    CONDENSED_BANDS = 8,         /* a band starts at the diagonal, so that little below it is computed */
    SHORT_ROW = 32,
    MOST_UNWAITED_ROWS = 4096,
    SMALL_ALLOCATIONS = 4 << 10
};

typedef struct {
    gpu_queue work;
    matrix_job job;
    i64 total; /* the rows that progress counts */
    matrix_plan plan;
    i64 rows; /* of a block */
    i64 columns;
} matrix_run;

/* Threads run along the rows of the result, which should be long, and contiguous if either direction is. */
static bool is_better_transposed(const nmst_array *out) {
    bool runs_down = out->location != NMST_HOST && out->rows > 1 && llabs(out->row_stride) < llabs(out->column_stride);
    return runs_down || (out->columns < SHORT_ROW && out->rows > out->columns);
}

static matrix_job oriented(matrix_job job) {
    nmst_array out = job.out;
    if (!job.is_condensed && job.clouds == 1 && is_better_transposed(&out)) {
        nmst_array x = job.x;
        job.x = job.y;
        job.y = x;
        job.out =
            (nmst_array){out.data, out.type, out.location, out.columns, out.rows, out.column_stride, out.row_stride};
    }
    return job;
}

/* For so much of each of some clouds. Blocks of memory are rounded up by as much as a sixteenth. */
static i64 block_bytes(const matrix_run *self, i64 clouds, i64 rows, i64 columns) {
    const matrix_job *job = &self->job;
    rows = MIN(rows, job->x.rows);
    columns = MIN(columns, job->y.rows);
    i64 bytes = rows * transfer_row_bytes(&job->x) + columns * transfer_row_bytes(&job->y) +
                gpu_matrix_side_bytes(&self->plan, rows) + gpu_matrix_side_bytes(&self->plan, columns) +
                gpu_matrix_mark_bytes(&self->plan, rows, columns);
    bytes += job->out.location == NMST_HOST ? rows * columns * element_size(job->out.type) : 0;
    bytes = clouds * bytes + product_depth(job->x.columns) * (i64)sizeof(double);
    return bytes + bytes / 16 + SMALL_ALLOCATIONS;
}

static bool is_comfortable(const matrix_run *self, i64 clouds, i64 rows, i64 columns) {
    const matrix_job *job = &self->job;
    double pairs = (double)clouds * (double)MIN(rows, job->x.rows) * (double)MIN(columns, job->y.rows);
    const device *on = &self->work.device->base;
    return clouds * MAX(rows, columns) <= MOST_SIDE && clouds <= MOST_TILES &&
           pairs <= (double)MOST_TILES * MATRIX_TILE * MATRIX_TILE &&
           pairs * gpu_matrix_pair_seconds(on, job, &self->plan) <= launch_seconds(on) &&
           (job->out.location != NMST_HOST || pairs * element_size(job->out.type) <= MOST_HOST_BYTES) &&
           block_bytes(self, clouds, rows, columns) <= self->work.owner->memory;
}

/* Both sides are multiples of one grain, so that mirrored tiles hold the same pairs. */
static void size_blocks(matrix_run *self) {
    i64 limit = self->work.owner->memory;
    if (block_bytes(self, 1, RIGHT_ROWS, RIGHT_ROWS) > limit) {
        self->plan.method = MATRIX_DIRECT;
    }
    i64 grain = RIGHT_ROWS;
    while (grain > 1 && block_bytes(self, 1, grain, grain) > limit) {
        grain /= 2;
    }
    if (block_bytes(self, 1, grain, grain) > limit) {
        queue_fail(&self->work,
                   FAIL(NMST_ERROR_MEMORY, "the memory limit is too low: %lld bytes, for a step that needs %lld",
                        (long long)limit, (long long)block_bytes(self, 1, grain, grain)));
    }
    i64 most_rows = self->job.x.rows / (self->job.is_condensed ? CONDENSED_BANDS : 1);
    self->rows = self->columns = grain;
    while (grain >= MATRIX_TILE && self->columns < self->job.y.rows &&
           is_comfortable(self, 1, grain, 2 * self->columns)) {
        self->columns *= 2;
    }
    while (grain >= MATRIX_TILE && self->rows < most_rows && is_comfortable(self, 1, 2 * self->rows, self->columns)) {
        self->rows *= 2;
    }
}

/* A block that does not hold its rows whole is not one stretch of a condensed result, and goes back row by row. */
static void deliver_rows(matrix_run *self, gpu_view view, i64 row, i64 rows, i64 column, i64 columns) {
    const matrix_job *job = &self->job;
    for (i64 i = 0; i < rows && row + i + 1 < column + columns; i++) {
        i64 first = MAX(column, row + i + 1);
        nmst_array part =
            array_rows(&job->out, condensed_position(job->x.rows, row + i, first), column + columns - first);
        transfer_deliver_from(&self->work, view, i * columns + first - column, &part);
    }
}

static void run_block(matrix_run *self, const matrix_side *x, i64 row, const matrix_side *y, i64 column) {
    const matrix_job *job = &self->job;
    i64 n = job->y.rows;
    i64 rows = x->rows.pack.count;
    i64 columns = y->rows.pack.count;
    matrix_arguments arguments = self->plan.arguments;
    bool is_scattered = job->is_condensed && job->out.location == NMST_HOST && (column > row || column + columns < n);
    nmst_array part = nmst_host_array(NULL, job->out.type, rows, columns);
    if (!job->is_condensed) {
        nmst_array band = array_rows(&job->out, row, rows);
        part = array_columns(&band, column, columns);
    } else if (!is_scattered) {
        arguments.condensed_rows = n;
        arguments.origin = condensed_position(n, row, row + 1);
        arguments.first_row = row;
        arguments.first_column = column;
        part = array_rows(&job->out, arguments.origin,
                          condensed_position(n, row + rows, row + rows + 1) - arguments.origin);
    }
    gpu_view view = transfer_output(&self->work, &part);
    arguments.out = view.layout;
    arguments.out.column_stride = arguments.condensed_rows ? view.layout.row_stride : view.layout.column_stride;
    gpu_matrix_block(&self->work, &self->plan, arguments, x, y, view.buffer);
    if (is_scattered) {
        deliver_rows(self, view, row, rows, column, columns);
    } else {
        transfer_deliver(&self->work, view, &part);
    }
}

static matrix_side side_of(matrix_run *self, const nmst_array *array, i64 first, i64 most, int tile_rows) {
    nmst_array rows = array_rows(array, first, MIN(most, array->rows - first));
    return gpu_matrix_side(&self->work, &self->plan, &rows, tile_rows);
}

static void run_blocks(matrix_run *self) {
    gpu_queue *work = &self->work;
    const matrix_job *job = &self->job;
    bool keeps_y = !job->is_condensed && self->columns >= job->y.rows;
    matrix_side y = keeps_y ? side_of(self, &job->y, 0, self->columns, RIGHT_ROWS) : (matrix_side){0};
    int kept_blocks = work->block_count;
    for (i64 row = 0; row < job->x.rows - job->is_condensed && work->status == NMST_OK; row += self->rows) {
        if (row > 0) {
            work->status = call_report(work->owner, (i64)((double)row / (double)job->x.rows * (double)self->total));
        }
        matrix_side x = side_of(self, &job->x, row, self->rows, LEFT_ROWS);
        int band_blocks = work->block_count;
        for (i64 column = job->is_condensed ? row : 0; column < job->y.rows && work->status == NMST_OK;
             column += self->columns) {
            y = keeps_y ? y : side_of(self, &job->y, column, self->columns, RIGHT_ROWS);
            work->owner->explanation.notes.batches++;
            run_block(self, &x, row, &y, column);
            queue_pause(work);
            queue_rewind(work, band_blocks);
        }
        queue_rewind(work, kept_blocks);
    }
}

static void run_some_clouds(matrix_run *self, const matrix_job *part) {
    gpu_queue *work = &self->work;
    matrix_side x = gpu_matrix_side(work, &self->plan, &part->x, LEFT_ROWS);
    matrix_side y = part->is_symmetric ? x : gpu_matrix_side(work, &self->plan, &part->y, RIGHT_ROWS);
    gpu_view view = transfer_output(work, &part->out);
    nmst_array one = matrix_clouds(part, 0, 1).out;
    bool is_transposed = is_better_transposed(&one);
    matrix_arguments arguments = self->plan.arguments;
    arguments.clouds = (u32)part->clouds;
    arguments.cloud_stride = one.rows * view.layout.row_stride;
    arguments.out = view.layout;
    if (is_transposed) {
        arguments.out.row_stride = view.layout.column_stride;
        arguments.out.column_stride = view.layout.row_stride;
    }
    gpu_matrix_block(work, &self->plan, arguments, is_transposed ? &y : &x, is_transposed ? &x : &y, view.buffer);
    transfer_deliver(work, view, &part->out);
}

/* A block is then some whole clouds. */
static void run_clouds(matrix_run *self) {
    gpu_queue *work = &self->work;
    const matrix_job *job = &self->job;
    i64 m = job->x.rows / job->clouds;
    i64 step = job->clouds;
    while (step > 1 && !is_comfortable(self, step, m, job->out.columns)) {
        step = divide_up(step, 2);
    }
    int kept_blocks = work->block_count;
    for (i64 first = 0; first < job->clouds && work->status == NMST_OK; first += step) {
        if (first > 0) {
            work->status = call_report(work->owner, first * m);
        }
        matrix_job part = matrix_clouds(job, first, MIN(step, job->clouds - first));
        work->owner->explanation.notes.batches++;
        run_some_clouds(self, &part);
        queue_rewind(work, kept_blocks);
    }
}

static void note_plan(const matrix_plan *plan, attempt_notes *notes) {
    notes->method = plan->method == MATRIX_DIRECT ? "direct" : "product";
    notes->arithmetic = plan->method == MATRIX_SPLIT ? "float16" : plan->is_wide ? "float64" : "float32";
}

static nmst_status gpu_matrix(device *target, call *owner, const matrix_job *job) {
    matrix_run self = {.job = oriented(*job), .total = job->x.rows};
    queue_open(&self.work, target, owner);
    bool is_forced = false;
    filter_kind loop = job->is_swept ? FILTER_OFF : gpu_product_loop(&self.work, &is_forced);
    self.plan = gpu_matrix_plan(target, &self.job, loop, is_forced);
    if (job->clouds == 1) {
        size_blocks(&self);
    }
    note_plan(&self.plan, &owner->explanation.notes);
    gpu_matrix_frame(&self.work, &self.job, &self.plan);
    (job->clouds == 1 ? run_blocks : run_clouds)(&self);
    return queue_close(&self.work);
}

/* The seconds of a job that is swept, and of one that takes the best kernel for each cloud in turn. */
static double swept_seconds(const device *on, const matrix_job *job) {
    matrix_plan plan = gpu_matrix_plan(on, job, FILTER_OFF, false);
    return (double)array_size(&job->out) * gpu_matrix_pair_seconds(on, job, &plan);
}

static double surveyed_seconds(const device *on, const matrix_job *job) {
    matrix_job one = matrix_clouds(job, 0, 1);
    matrix_plan plan = gpu_matrix_plan(on, &one, gpu_likely_loop(on), false);
    return (double)job->clouds * cost_seconds(on, gpu_costs.call) +
           (double)array_size(&job->out) * gpu_matrix_pair_seconds(on, job, &plan);
}

/* NEARMOST_FILTER asks for a particular product, or for none. */
static bool gpu_can_sweep(device *target, const call *owner, const matrix_job *job) {
    matrix_run trial = {.work = {.device = (gpu_device *)target, .owner = (call *)owner}, .job = *job};
    trial.plan = gpu_matrix_plan(target, job, FILTER_OFF, false);
    i64 m = job->x.rows / job->clouds;
    i64 n = job->y.rows / job->clouds;
    filter_kind wanted = FILTER_BEST;
    if ((job->clouds > 1 && !is_comfortable(&trial, 1, m, n)) || settings_filter(&wanted) != NMST_OK) {
        return false;
    }
    if (device_is_captured(target, owner) ||
        (owner->no_wait && !job->refuses_invalid && MAX(m, n) <= MOST_UNWAITED_ROWS)) {
        return true;
    }
    double seconds = swept_seconds(target, job);
    return wanted == FILTER_BEST && seconds <= surveyed_seconds(target, job) &&
           (job->clouds > 1 || seconds <= MOST_UNSURVEYED_SECONDS);
}

static double gpu_matrix_seconds(const device *on, int threads, const matrix_job *job) {
    (void)threads;
    return fmin(cost_seconds(on, gpu_costs.call) + swept_seconds(on, job), surveyed_seconds(on, job));
}

const matrix_engine gpu_matrix_engine = {gpu_matrix_seconds, gpu_matrix, gpu_can_sweep};
