#include "matrix/gpu/block.h"

#include <stdlib.h>

#include "math/matrix.h"

enum {
    MOST_SIDE = 1 << 30,
    MOST_TILES = 1 << 20,
    MOST_HOST_BYTES = 256 << 20, /* of one block of the result */
    CONDENSED_BANDS = 8,         /* a band starts at the diagonal, so that little below it is computed */
    SHORT_ROW = 32,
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
static matrix_job oriented(matrix_job job) {
    nmst_array out = job.out;
    bool runs_down = out.location != NMST_HOST && out.rows > 1 && llabs(out.row_stride) < llabs(out.column_stride);
    if (!job.is_condensed && (runs_down || (out.columns < SHORT_ROW && out.rows > out.columns))) {
        nmst_array x = job.x;
        job.x = job.y;
        job.y = x;
        job.out =
            (nmst_array){out.data, out.type, out.location, out.columns, out.rows, out.column_stride, out.row_stride};
    }
    return job;
}

/* Blocks of memory are rounded up by as much as a sixteenth. */
static i64 block_bytes(const matrix_run *self, i64 rows, i64 columns) {
    const matrix_job *job = &self->job;
    rows = MIN(rows, job->x.rows);
    columns = MIN(columns, job->y.rows);
    i64 bytes = rows * transfer_row_bytes(&job->x) + columns * transfer_row_bytes(&job->y) +
                gpu_matrix_side_bytes(&self->plan, rows) + gpu_matrix_side_bytes(&self->plan, columns) +
                gpu_matrix_mark_bytes(&self->plan, rows, columns) + product_depth(job->x.columns) * (i64)sizeof(double);
    bytes += job->out.location == NMST_HOST ? rows * columns * element_size(job->out.type) : 0;
    return bytes + bytes / 16 + SMALL_ALLOCATIONS;
}

static bool is_comfortable(const matrix_run *self, i64 rows, i64 columns) {
    const matrix_job *job = &self->job;
    double pairs = (double)MIN(rows, job->x.rows) * (double)MIN(columns, job->y.rows);
    const device *on = &self->work.device->base;
    return MAX(rows, columns) <= MOST_SIDE && pairs <= (double)MOST_TILES * MATRIX_TILE * MATRIX_TILE &&
           pairs * gpu_matrix_pair_seconds(on, job, &self->plan) <= launch_seconds(on) &&
           (job->out.location != NMST_HOST || pairs * element_size(job->out.type) <= MOST_HOST_BYTES) &&
           block_bytes(self, rows, columns) <= self->work.owner->memory;
}

/* Both sides are multiples of one grain, so that mirrored tiles hold the same pairs. */
static void size_blocks(matrix_run *self) {
    i64 limit = self->work.owner->memory;
    if (block_bytes(self, RIGHT_ROWS, RIGHT_ROWS) > limit) {
        self->plan.method = MATRIX_DIRECT;
    }
    i64 grain = RIGHT_ROWS;
    while (grain > 1 && block_bytes(self, grain, grain) > limit) {
        grain /= 2;
    }
    if (block_bytes(self, grain, grain) > limit) {
        queue_fail(&self->work,
                   FAIL(NMST_ERROR_MEMORY, "the memory limit is too low: %lld bytes, for a step that needs %lld",
                        (long long)limit, (long long)block_bytes(self, grain, grain)));
    }
    i64 most_rows = self->job.x.rows / (self->job.is_condensed ? CONDENSED_BANDS : 1);
    self->rows = self->columns = grain;
    while (grain >= MATRIX_TILE && self->columns < self->job.y.rows && is_comfortable(self, grain, 2 * self->columns)) {
        self->columns *= 2;
    }
    while (grain >= MATRIX_TILE && self->rows < most_rows && is_comfortable(self, 2 * self->rows, self->columns)) {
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

static void note_plan(const matrix_plan *plan, attempt_notes *notes) {
    notes->method = plan->method == MATRIX_DIRECT ? "direct" : "product";
    notes->arithmetic = plan->method == MATRIX_SPLIT ? "float16" : plan->is_wide ? "float64" : "float32";
}

static nmst_status gpu_matrix(device *target, call *owner, const matrix_job *job) {
    matrix_run self = {.job = oriented(*job), .total = job->x.rows};
    queue_open(&self.work, target, owner);
    bool is_forced = false;
    filter_kind loop = gpu_product_loop(&self.work, &is_forced);
    self.plan = gpu_matrix_plan(target, &self.job, loop, is_forced);
    size_blocks(&self);
    note_plan(&self.plan, &owner->explanation.notes);
    gpu_matrix_frame(&self.work, &self.job, &self.plan);
    run_blocks(&self);
    return queue_close(&self.work);
}

static double gpu_matrix_seconds(const device *on, int threads, const matrix_job *job) {
    (void)threads;
    matrix_plan plan = gpu_matrix_plan(on, job, gpu_likely_loop(on), false);
    return cost_seconds(on, gpu_costs.call) + (double)array_size(&job->out) * gpu_matrix_pair_seconds(on, job, &plan);
}

const matrix_engine gpu_matrix_engine = {gpu_matrix_seconds, gpu_matrix};
