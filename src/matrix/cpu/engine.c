/* Cuts a matrix up. All threads share a packed chunk of y. Each takes a strip of x, packs it, and crosses a slice of
 * the chunk in blocks that stay in its cache. */
#include "matrix/engine.h"

#include "base/frame.h"
#include "base/memory.h"
#include "base/pool.h"
#include "base/settings.h"
#include "matrix/cpu/kernels.h"
#include "matrix/cpu/store.h"

enum {
    STRIP_ROWS = 96,
    BLOCK_BYTES = 192 << 10, /* of y's panels */
    CHUNK_BYTES = 32 << 20,
    MOST_BLOCK_COLUMNS = 2048,
    BUFFER_COLUMNS = 256,
    BUFFER_PADDING = 64,  /* bytes a row, so that a column does not crowd into a few cache sets */
    TASK_TERMS = 1 << 21, /* less work than this does not repay a thread */
    ENTRY_TERMS = 16,     /* finishing and writing an entry costs as much as this many axes */
    TASKS_PER_WORKER = 8,
    LEAST_PACKED_ROWS = 5,
    LEAST_PRODUCT_ROWS = 64,
    LEAST_PRODUCT_DIMENSIONS = 24,
    /* Beyond this the reference's own rounding nears 1e-12, and only its sums in its order keep up with it. */
    MOST_PACKED_WIDE_DIMENSIONS = 1 << 15
};

#define LARGEST_SCALE 0x1p120 /* it and its inverse are normal in float32 */

typedef struct {
    call *owner;
    const matrix_job *job;
    const matrix_kernels *kernels;
    matrix_frame frame;
    bool is_product;
    bool is_upper;    /* only the entries from the diagonal up are computed */
    bool is_in_place; /* the kernel writes straight to the result */
    int workers;
    i64 row_bytes; /* of one row in a panel */
    i64 strip_rows;
    i64 chunk_columns;
    i64 block_columns;
    i64 buffer_stride;
    i64 worker_bytes;
    u8 *scratch; /* worker_bytes for each worker: a strip's panels, then a buffer for one block */
    matrix_operand chunk;
    i64 strips;
    i64 slice_columns;
    _Atomic i64 entries_done;
} matrix_run;

static i64 round_up(i64 count, i64 step) {
    return divide_up(count, step) * step;
}

/* Progress is counted in rows of x. */
static void advance(matrix_run *self, i64 entries) {
    i64 row_entries = self->is_upper ? self->job->y.rows / 2 + 1 : self->job->y.rows;
    i64 before = atomic_fetch_add(&self->entries_done, entries);
    self->owner->advanced += (before + entries) / row_entries - before / row_entries;
}

static void entries_task(void *context, i64 first, i64 end, int worker) {
    (void)worker;
    matrix_run *self = context;
    const matrix_job *job = self->job;
    /* The longer input is the outer one, and is read once. */
    bool by_rows = job->x.rows >= job->y.rows;
    i64 inner = MIN(job->x.rows, job->y.rows);
    i64 outer_row = first / inner;
    i64 inner_row = first % inner;
    for (i64 entry = first; entry < end; entry++) {
        i64 row = by_rows ? outer_row : inner_row;
        i64 column = by_rows ? inner_row : outer_row;
        inner_row = inner_row + 1 < inner ? inner_row + 1 : 0;
        outer_row += inner_row == 0;
        if (column > row || !job->is_condensed) {
            element_store_real(matrix_at(job, row, column), job->out.type, self->kernels->entry(job, row, column));
        }
    }
    advance(self, end - first);
}

/* Needs no memory, and no packing. */
static nmst_status run_entries(matrix_run *self) {
    const matrix_job *job = self->job;
    i64 step = divide_up(TASK_TERMS / 8, job->x.columns + ENTRY_TERMS);
    self->is_upper = false;
    return pool_run(self->owner, self->owner->threads, job->x.rows * job->y.rows, step, entries_task, self);
}

/* `start` is a multiple of the panels' width. */
static matrix_operand operand_part(const matrix_run *self, const matrix_operand *whole, i64 start, i64 count) {
    return (matrix_operand){whole->first + start, MIN(count, whole->count - start),
                            whole->plain + start * self->row_bytes, whole->centred + start * self->row_bytes};
}

static i64 operand_bytes(const matrix_run *self, i64 rows) {
    return memory_lines(rows * self->row_bytes) * (1 + self->is_product);
}

static matrix_operand operand_at(const matrix_run *self, u8 *memory, i64 rows) {
    return (matrix_operand){.plain = memory,
                            .centred = memory + (self->is_product ? operand_bytes(self, rows) / 2 : 0)};
}

static void pack_task(void *context, i64 first, i64 end, int worker) {
    (void)worker;
    const matrix_run *self = context;
    matrix_operand part = operand_part(self, &self->chunk, first, end - first);
    self->kernels->pack(&self->frame, &self->job->y, &part, self->kernels->tile_columns);
}

static nmst_type work_type(const matrix_job *job) {
    return job->is_wide ? NMST_FLOAT64 : NMST_FLOAT32;
}

static bool is_narrowed(const matrix_job *job) {
    return job->out.type != work_type(job);
}

static void fill_block(matrix_run *self, const matrix_operand *x, const matrix_operand *y, u8 *buffer) {
    const nmst_array *out = &self->job->out;
    if (self->is_in_place) {
        self->kernels->fill(&self->frame, x, y, array_at(out, x->first, y->first), out->row_stride);
    } else {
        nmst_array block = nmst_host_array(buffer, out->type, x->count, y->count);
        block.row_stride = self->buffer_stride;
        self->kernels->fill(&self->frame, x, y, buffer, block.row_stride);
        if (is_narrowed(self->job)) {
            matrix_narrow(&block);
        }
        (self->is_upper ? matrix_store_upper : matrix_store)(self->job, &block, x->first, y->first);
    }
    advance(self, x->count * y->count);
}

/* Tasks that run together are in different strips, so that threads do not fault in the same pages of a new result. */
static void strip_task(void *context, i64 task, i64 next_task, int worker) {
    (void)next_task;
    matrix_run *self = context;
    int width = self->kernels->tile_columns;
    u8 *scratch = self->scratch + worker * self->worker_bytes;
    matrix_operand strip = operand_at(self, scratch, self->strip_rows);
    strip.first = task % self->strips * self->strip_rows;
    strip.count = MIN(self->strip_rows, self->job->x.rows - strip.first);
    i64 start = task / self->strips * self->slice_columns;
    i64 end = MIN(start + self->slice_columns, self->chunk.count);
    if (self->is_upper) {
        start = MAX(start, (strip.first - self->chunk.first) / width * width);
    }
    if (start < end) {
        self->kernels->pack(&self->frame, &self->job->x, &strip, self->kernels->tile_rows);
    }
    /* Blocks have the same edges however many slices there are, so the bits do not depend on the threads. */
    while (start < end && !call_should_stop(self->owner, worker)) {
        i64 count = self->block_columns - start % self->block_columns;
        matrix_operand block = operand_part(self, &self->chunk, start, count);
        fill_block(self, &strip, &block, scratch + operand_bytes(self, self->strip_rows));
        start += count;
    }
}

/* Mirror images would have every thread fault in the same pages at once, each clearing a copy of its own. */
static void touch_task(void *context, i64 first, i64 end, int worker) {
    (void)worker;
    const nmst_array *out = context;
    for (i64 row = first; row < end; row++) {
        element_store_real(array_at(out, row, row), out->type, 0);
    }
}

static nmst_status run_chunk(matrix_run *self) {
    int width = self->kernels->tile_columns;
    i64 columns = self->chunk.count;
    i64 pack_step = round_up(divide_up(TASK_TERMS / 32, self->job->y.columns + ENTRY_TERMS), width);
    TRY(pool_run(self->owner, self->workers, columns, pack_step, pack_task, self));
    self->strips = divide_up(self->is_upper ? self->chunk.first + columns : self->job->x.rows, self->strip_rows);
    i64 slices = self->workers > 1 ? divide_up((i64)self->workers * TASKS_PER_WORKER, self->strips) : 1;
    self->slice_columns = round_up(MAX(divide_up(columns, slices), BUFFER_COLUMNS), self->block_columns);
    i64 tasks = self->strips * divide_up(columns, self->slice_columns);
    return pool_run(self->owner, self->workers, tasks, 1, strip_task, self);
}

static nmst_status run_chunks(matrix_run *self) {
    const matrix_job *job = self->job;
    if (self->is_upper && !job->is_condensed) {
        TRY(pool_run(self->owner, self->workers, job->x.rows, STRIP_ROWS, touch_task, (void *)&job->out));
    }
    for (i64 first = 0; first < job->y.rows; first += self->chunk_columns) {
        if (first > 0) {
            TRY(call_report(self->owner, 0));
        }
        self->chunk.first = first;
        self->chunk.count = MIN(self->chunk_columns, job->y.rows - first);
        TRY(run_chunk(self));
    }
    return NMST_OK;
}

/* Half of the memory is for the workers and half for the chunk. False if that leaves too little for one tile. */
static bool fit_memory(matrix_run *self, i64 memory) {
    const matrix_job *job = self->job;
    int height = self->kernels->tile_rows;
    int width = self->kernels->tile_columns;
    i64 panel_bytes = operand_bytes(self, width);
    i64 panels = MIN(memory / 2 / panel_bytes, MAX(CHUNK_BYTES / panel_bytes, BUFFER_COLUMNS / width));
    self->chunk_columns = MIN(panels * width, round_up(job->y.rows, width));
    self->block_columns = MIN(self->chunk_columns, round_up(divide_up(BLOCK_BYTES, self->row_bytes), width));
    self->block_columns = MIN(self->block_columns, self->is_in_place ? MOST_BLOCK_COLUMNS : BUFFER_COLUMNS);
    if (!self->is_in_place) {
        self->buffer_stride = memory_lines(self->block_columns * element_size(work_type(job))) + BUFFER_PADDING;
    }
    i64 tiles = MIN(STRIP_ROWS / height, memory / 2 / (operand_bytes(self, height) + height * self->buffer_stride));
    if (tiles == 0 || panels == 0) {
        return false;
    }
    self->strip_rows = MIN(tiles * height, round_up(job->x.rows, height));
    self->worker_bytes = operand_bytes(self, self->strip_rows) + self->strip_rows * self->buffer_stride;
    i64 worthwhile = divide_up(array_size(&job->out), divide_up(TASK_TERMS, job->x.columns + ENTRY_TERMS));
    self->workers = (int)MIN(MIN(self->owner->threads, worthwhile), memory / 2 / self->worker_bytes);
    return true;
}

/* The centre is y's, and the scale that of the wider spread. float64 holds the square of any coordinate unscaled. */
static matrix_frame fit_frame(const matrix_run *self, double *centre) {
    const matrix_job *job = self->job;
    nmst_array x = frame_sample(&job->x);
    nmst_array y = frame_sample(&job->y);
    bool is_scaled = !job->is_wide;
    double x_scale = is_scaled && !job->is_symmetric ? frame_fit(&x, METRIC_EUCLIDEAN, centre) : LARGEST_SCALE;
    double y_scale = is_scaled || self->is_product ? frame_fit(&y, METRIC_EUCLIDEAN, centre) : 1;
    double scale = fmax(1 / LARGEST_SCALE, fmin(fmin(x_scale, y_scale), LARGEST_SCALE));
    return (matrix_frame){job, self->is_product ? centre : NULL, is_scaled ? scale : 1};
}

/* So small that packing would take longer than measuring. */
static bool is_tiny(const matrix_job *job) {
    return !job->is_condensed && !is_narrowed(job) && job->form != FORM_RBF &&
           array_size(&job->out) <= MOST_TINY_ENTRIES &&
           round_up(MAX(job->x.rows, job->y.rows), 8) * job->x.columns <= MOST_TINY_VALUES;
}

static nmst_status cpu_matrix(device *target, call *owner, const matrix_job *job) {
    (void)target;
    matrix_run self = {.owner = owner, .job = job};
    attempt_notes *notes = &owner->explanation.notes;
    filter_kind filter = FILTER_BEST;
    static const matrix_kernels *const builds[][ISA_LEVELS] = {ISA_BUILDS(matrix_32), ISA_BUILDS(matrix_64)};
    isa_level isa = ISA_GENERIC;
    TRY(settings_filter(&filter));
    TRY(isa_named(owner->isa, &isa));
    self.kernels = builds[job->is_wide][isa];
    if (filter == FILTER_BEST && is_tiny(job)) {
        notes->method = "direct";
        notes->arithmetic = "float64";
        self.kernels->fill_tiny(job);
        return NMST_OK;
    }
    i64 d = job->x.columns;
    i64 fewer_rows = MIN(job->x.rows, job->y.rows);
    int size = element_size(work_type(job));
    self.is_product = filter == FILTER_BEST ? d >= LEAST_PRODUCT_DIMENSIONS && fewer_rows >= LEAST_PRODUCT_ROWS
                                            : filter != FILTER_OFF;
    /* Direct differences are symmetric by themselves, and cheaper than a mirror image. */
    self.is_upper = job->is_condensed || (job->is_symmetric && self.is_product);
    self.is_in_place = !self.is_upper && !is_narrowed(job) && job->out.column_stride == size;
    self.row_bytes = (d + PANEL_EXTRA_LINES) * size;
    i64 centre_bytes = memory_lines(d * (i64)sizeof(double));
    if ((filter == FILTER_BEST && fewer_rows < LEAST_PACKED_ROWS) ||
        (job->is_wide && d > MOST_PACKED_WIDE_DIMENSIONS) || !fit_memory(&self, MAX(0, owner->memory - centre_bytes))) {
        notes->method = "direct";
        notes->arithmetic = "float64";
        return run_entries(&self);
    }
    notes->method = self.is_product ? "product" : "direct";
    notes->arithmetic = array_type_name(work_type(job));
    i64 chunk_bytes = operand_bytes(&self, self.chunk_columns);
    u8 *memory = memory_allocate(centre_bytes + chunk_bytes + self.workers * self.worker_bytes);
    if (!memory) {
        return NMST_ERROR_MEMORY;
    }
    self.frame = fit_frame(&self, (double *)memory);
    self.chunk = operand_at(&self, memory + centre_bytes, self.chunk_columns);
    self.scratch = memory + centre_bytes + chunk_bytes;
    nmst_status status = run_chunks(&self);
    memory_free(memory);
    return status;
}

/* An invalid row spoils no entries but its own. */
static nmst_status cpu_matrix_skipping(device *target, call *owner, const matrix_job *job) {
    TRY(cpu_matrix(target, owner, job));
    return job->has_invalid ? matrix_blank_invalid(owner, job) : NMST_OK;
}

static double cpu_matrix_seconds(const device *on, int threads, const matrix_job *job) {
    step_cost term = job->is_wide ? cpu_costs.matrix.wide_term : cpu_costs.matrix.narrow_term;
    double pairs = (double)job->x.rows * (double)job->y.rows / (double)job->clouds / (job->is_symmetric ? 2 : 1);
    double alone = pairs * (double)job->x.columns * cost_seconds(on, term) +
                   (double)array_bytes(&job->out) * cost_seconds(on, cpu_costs.matrix.byte);
    return threaded_seconds(on, alone, threads);
}

const matrix_engine cpu_matrix_engine = {cpu_matrix_seconds, cpu_matrix_skipping, NULL};
