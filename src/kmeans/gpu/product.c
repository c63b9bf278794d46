/* The host's side of round.cl and assign.cl.
 *
 * Late iterations come in epochs. The centres that have moved in one are active, and the others still. Every row is
 * scored against the active ones. Its ceiling bounds its scores for the still ones, and holds until the epoch ends. */
#include <float.h>

#include "kmeans/gpu/state.h"

#define USUAL_LARGEST 64
#define ROUNDING_COLUMNS 768 /* rounding a row again costs as much as scoring it against this many centres */

enum {
    PAIRS_PER_ROW = 2,
    DOUBTFUL_DIVISOR = 4, /* of the rows are rounded again at once */
    MEMORY_DIVISOR = 8,   /* of the limit goes to one batch of rows */
    MOST_BATCH_BYTES = 448 << 20
};

static u32 slice_count(i64 centres) {
    return (u32)divide_up(centres, (i64)MOST_SLICE_TILES * RIGHT_ROWS);
}

static i64 report_bytes(const gpu_clustering *self) {
    i64 threads = self->loop == FILTER_WGMMA ? WGMMA_COLUMN_THREADS : MOST_COLUMN_THREADS;
    return slice_count(self->base.job.k) * threads * (i64)sizeof(thread_report);
}

static i64 batch_row_bytes(const gpu_clustering *self) {
    return report_bytes(self) + PAIRS_PER_ROW * (i64)(sizeof(row_pair) + sizeof(double)) + (i64)sizeof(undecided_row);
}

static double row_product_seconds(const gpu_clustering *self) {
    const cluster_job *job = &self->base.job;
    return (double)job->k * gpu_product_seconds(&self->work.device->base, self->loop, (double)job->points.columns);
}

static i64 batch_size(const gpu_clustering *self) {
    i64 rows = MIN(self->base.owner->memory / MEMORY_DIVISOR, MOST_BATCH_BYTES) / batch_row_bytes(self);
    rows = (i64)fmin((double)rows, launch_seconds(&self->work.device->base) / row_product_seconds(self));
    return operand_rows(MAX(1, MIN(rows, self->base.job.points.rows)), LEFT_ROWS);
}

static u32 depth_of(const gpu_clustering *self) {
    return product_depth(self->base.job.points.columns);
}

/* The share of a whole assignment that is left to do, if so many centres have moved, with their share of the rows. */
static double skipping_share(const gpu_clustering *self, i64 moved) {
    double k = (double)operand_rows(self->base.job.k, RIGHT_ROWS);
    double whole_seconds = (double)self->base.job.points.rows * row_product_seconds(self);
    return (double)operand_rows(moved, RIGHT_ROWS) / k +
           (double)moved / (double)self->base.job.k * (1 + ROUNDING_COLUMNS / k) +
           cost_seconds(&self->work.device->base, gpu_costs.kmeans.screening) / whole_seconds;
}

static bool skipping_pays(const gpu_clustering *self, i64 moved) {
    return moved <= self->base.job.k / 2 && (self->is_forced || skipping_share(self, moved) < 1);
}

static i64 doubtful_batch_size(const gpu_clustering *self) {
    return MIN(batch_size(self), operand_rows(divide_up(self->base.job.points.rows, DOUBTFUL_DIVISOR), LEFT_ROWS));
}

static void add_cost(const gpu_clustering *self, batch_cost *cost) {
    i64 row_bytes = depth_of(self) * (i64)2 + (i64)sizeof(row_size);
    i64 centre_bytes = row_bytes + (i64)(sizeof(term_chunk) + sizeof(u32));
    cost->row_bytes += row_bytes + (i64)sizeof(float);
    cost->fixed_bytes += batch_size(self) * batch_row_bytes(self) + LEFT_ROWS * row_bytes +
                         operand_rows(self->base.job.k, RIGHT_ROWS) * centre_bytes +
                         depth_of(self) * (i64)sizeof(double);
    if (skipping_pays(self, 1)) {
        cost->row_bytes += divide_up(row_bytes, DOUBTFUL_DIVISOR) + (i64)(sizeof(u32) + sizeof(float));
        cost->fixed_bytes +=
            2 * (i64)LEFT_ROWS * row_bytes + 2 * operand_rows(self->base.job.k, RIGHT_ROWS) * centre_bytes;
    }
}

static sized_operand allocate_operand(gpu_clustering *self, i64 count, int tile_rows) {
    gpu_queue *work = &self->work;
    i64 rows = operand_rows(count, tile_rows);
    sized_operand made = {0};
    made.values = queue_allocate(work, rows * depth_of(self) * 2);
    made.sizes = queue_allocate(work, rows * (i64)sizeof(row_size));
    if (tile_rows == RIGHT_ROWS) {
        made.terms = queue_allocate(work, rows * (i64)sizeof(term_chunk));
        made.order = queue_allocate(work, rows * (i64)sizeof(u32));
    }
    return made;
}

static void round_rows(gpu_clustering *self, round_arguments round, void *values, sized_operand to) {
    i64 groups = operand_rows(round.pack.count, (int)round.pack.tile_rows) / ROUND_ROWS;
    LAUNCH(&self->work, per_group("kmeans_round", "round_sized", groups), round, values, self->product.centre, to.order,
           to.values, to.sizes, to.terms);
}

/* Takes `count` of the rows that the operand's order lists, from `first` on. */
static void round_listed(gpu_clustering *self, gpu_source rows, int tile_rows, i64 first, i64 count, sized_operand to) {
    round_arguments round = gpu_round_arguments(&rows, self->product.bound, tile_rows);
    round.pack.is_listed = true;
    round.pack.first = first;
    round.pack.count = (u32)count;
    round_rows(self, round, rows.values, to);
}

static void open_product(gpu_clustering *self) {
    gpu_queue *work = &self->work;
    product_buffers *own = &self->product;
    i64 n = self->arguments.count;
    i64 batch = batch_size(self);
    own->centre = queue_allocate(work, depth_of(self) * (i64)sizeof(double));
    own->points = allocate_operand(self, n, LEFT_ROWS);
    own->centres = allocate_operand(self, self->arguments.k, RIGHT_ROWS);
    own->lowers = queue_allocate(work, n * (i64)sizeof(float));
    own->reports = queue_allocate(work, batch * report_bytes(self));
    own->pairs = queue_allocate(work, batch * PAIRS_PER_ROW * (i64)sizeof(row_pair));
    own->distances = queue_allocate(work, batch * PAIRS_PER_ROW * (i64)sizeof(double));
    own->undecided = queue_allocate(work, batch * (i64)sizeof(undecided_row));
    own->bound.scale = gpu_frame_fit(work, &self->base.job.points, METRIC_EUCLIDEAN, own->centre) * USUAL_LARGEST;
    round_arguments round = gpu_round_arguments(&self->points, own->bound, LEFT_ROWS);
    LAUNCH(work, per_group("kmeans_round", "refine_centre", self->arguments.d), round, self->points.values,
           own->centre);
    round_rows(self, round, self->points.values, own->points);
}

/* See docs/bounds.md. */
static assign_arguments bounds_of(const gpu_clustering *self) {
    double scale = self->product.bound.scale;
    double underflow = fmin(REFERENCE_UNDERFLOW * scale * scale + FILTER_UNDERFLOW, FLT_MAX);
    return (assign_arguments){
        .relative = (float)(0x1p-11 + product_error(depth_of(self)) * (1 + 0x1p-10)),
        .flushed = (float)(1.05 * sqrt(self->arguments.d) * 0x1p-14),
        .least_error = (float)fmin(underflow + 1.3 * SUBTRACTION_ERROR * score_lift(self->arguments.d), FLT_MAX),
        .least_cap = (float)(8 * sqrt(underflow)),
        .k = self->arguments.k,
        .most_pairs = (u32)(batch_size(self) * PAIRS_PER_ROW),
        .first_listed = NO_INDEX};
}

/* The first rounding serves only to find the norms. */
static void prepare(gpu_clustering *self, void *values) {
    assign_arguments assign = bounds_of(self);
    const product_buffers *own = &self->product;
    gpu_source centres = gpu_cluster_centres(self, values);
    round_rows(self, gpu_round_arguments(&centres, own->bound, RIGHT_ROWS), values, own->centres);
    LAUNCH(&self->work, per_item("kmeans_round", "order_centres", (i64)assign.k * ORDER_THREADS), assign,
           own->centres.sizes, own->centres.order);
    round_listed(self, centres, RIGHT_ROWS, 0, assign.k, own->centres);
}

/* One product after another, with the pauses that a watchdog and the progress callback need. */
typedef struct {
    assign_arguments assign;
    program_name program;
    double unpaused;  /* seconds */
    bool is_launched; /* the next product, by look_ahead */
} scoring;

/* Fills the reports for `count` of the operand's rows, from `first` on. */
static void score(gpu_clustering *self, scoring *run, sized_operand rows, i64 first, i64 count, sized_operand centres) {
    gpu_queue *work = &self->work;
    assign_arguments *assign = &run->assign;
    if (run->unpaused > launch_seconds(&work->device->base) / 2) {
        run->unpaused = 0;
        queue_pause(work);
    }
    run->unpaused += (double)count * row_product_seconds(self);
    assign->first = (u32)first;
    assign->product = gpu_product_of(work, count, assign->k, depth_of(self), 1);
    assign->product.slices = slice_count(assign->k);
    kernel_call kernel =
        gpu_product_call(work, self->loop, "kmeans_assign", "score_centres", assign->product, &run->program);
    if (!run->is_launched) {
        LAUNCH(work, kernel, *assign, rows.values, centres.values, centres.terms, rows.sizes, centres.sizes,
               self->product.reports, self->counts);
    }
    run->is_launched = false;
}

static void label_batch(gpu_clustering *self, scoring *run, sized_operand rows, i64 first, i64 count) {
    gpu_queue *work = &self->work;
    const product_buffers *own = &self->product;
    sized_operand centres = run->assign.is_screening ? own->active : own->centres;
    score(self, run, rows, first, count, centres);
    LAUNCH(work, per_item(run->program.name, "label_rows", count), run->assign, rows.sizes, centres.sizes,
           centres.order, own->reports, own->is_active, own->ceilings, self->counts, own->pairs, own->undecided,
           own->doubtful.order, self->failures, own->lowers, self->fresh);
    cluster_arguments arguments = self->arguments;
    arguments.count = run->assign.most_pairs;
    arguments.is_listed = true;
    LAUNCH(work, gpu_cluster_strided(work, "kmeans_rows", "measure_pairs", count * REFERENCE_SUMS), arguments,
           self->points.values, self->centres, NULL, self->counts, own->pairs, own->distances);
    LAUNCH(work, gpu_cluster_strided(work, "kmeans_rows", "pick_centres", count), arguments, self->counts,
           own->undecided, own->pairs, own->distances, self->fresh);
}

static void label_all(gpu_clustering *self, scoring *run) {
    i64 n = self->arguments.count;
    for (i64 first = 0, batch = batch_size(self); first < n; first += batch) {
        label_batch(self, run, self->product.points, first, MIN(batch, n - first));
    }
}

/* Short runs never need this room. */
static void open_skipping(gpu_clustering *self) {
    product_buffers *own = &self->product;
    i64 n = self->arguments.count;
    own->active = allocate_operand(self, self->arguments.k / 2, RIGHT_ROWS);
    own->still = allocate_operand(self, self->arguments.k, RIGHT_ROWS);
    own->doubtful = allocate_operand(self, doubtful_batch_size(self), LEFT_ROWS);
    own->doubtful.order = queue_allocate(&self->work, n * (i64)sizeof(u32));
    own->ceilings = queue_allocate(&self->work, n * (i64)sizeof(float));
    own->is_active = queue_allocate(&self->work, self->arguments.k);
}

/* Adds the centres that have just moved to the active ones. Where that would take the product another tile, they start
 * a new epoch alone, and it returns true. */
static bool activate(gpu_clustering *self) {
    product_buffers *own = &self->product;
    const double *shifts = report_shifts(self->report);
    i64 k = self->arguments.k;
    i64 joined = 0;
    for (i64 centre = 0; own->active_count && centre < k; centre++) {
        joined += self->flags[centre] || shifts[centre] > 0;
    }
    bool is_new = !joined || joined > MIN(k / 2, operand_rows(self->moved_centres, RIGHT_ROWS));
    if (is_new || joined > own->active_count) {
        for (i64 centre = 0; centre < k; centre++) {
            self->flags[centre] = (!is_new && self->flags[centre]) || shifts[centre] > 0;
        }
        own->active_count = is_new ? self->moved_centres : joined;
        queue_write(&self->work, own->is_active, self->flags, k);
    }
    if (is_new) {
        queue_fill(&self->work, own->ceilings, bits_of_float(INFINITY), self->arguments.count);
    }
    return is_new;
}

/* Labels the rows that the active centres settle, and counts the others. */
static i64 screen(gpu_clustering *self) {
    const product_buffers *own = &self->product;
    scoring run = {.assign = bounds_of(self)};
    LAUNCH(&self->work, per_group("kmeans_round", "divide_centres", 1), run.assign, own->centres.order, own->is_active,
           own->active.order, own->still.order);
    run.assign.k = (u32)own->active_count;
    run.assign.is_screening = true;
    round_listed(self, gpu_cluster_centres(self, self->centres), RIGHT_ROWS, 0, run.assign.k, own->active);
    label_all(self, &run);
    iteration_report report;
    queue_read(&self->work, self->counts, &report, sizeof report);
    return report.counts[COUNT_DOUBTFUL];
}

static void label_doubtful(gpu_clustering *self, i64 count, bool sets_ceilings) {
    const product_buffers *own = &self->product;
    i64 k = self->arguments.k;
    scoring run = {.assign = bounds_of(self)};
    if (sets_ceilings && count > 0) {
        round_listed(self, gpu_cluster_centres(self, self->centres), RIGHT_ROWS, 0, k - own->active_count, own->still);
    }
    for (i64 first = 0, batch = doubtful_batch_size(self); first < count; first += batch) {
        i64 rows = MIN(batch, count - first);
        run.assign.first_listed = (u32)first;
        run.assign.k = (u32)k;
        round_listed(self, self->points, LEFT_ROWS, first, rows, own->doubtful);
        label_batch(self, &run, own->doubtful, 0, rows);
        if (sets_ceilings) {
            run.assign.k = (u32)(k - own->active_count);
            score(self, &run, own->doubtful, 0, rows, own->still);
            LAUNCH(&self->work, per_item(run.program.name, "set_ceilings", rows), run.assign, own->doubtful.sizes,
                   own->still.sizes, own->reports, own->doubtful.order, own->ceilings);
        }
    }
}

/* Ceilings cost a product, so an epoch gets them only once it has outlasted its first iteration. */
static void label(gpu_clustering *self) {
    i64 k = self->arguments.k;
    if (self->moved_centres == 0) {
        return;
    }
    if (self->is_ahead || self->moved_centres < 0 || !skipping_pays(self, self->moved_centres)) {
        self->product.active_count = 0;
    } else {
        if (!self->product.ceilings) {
            open_skipping(self);
        }
        bool is_new = activate(self);
        i64 count = screen(self);
        if (!is_new || self->is_forced ||
            (double)count * (double)(k + ROUNDING_COLUMNS) < (double)self->arguments.count * (double)k) {
            label_doubtful(self, count, !is_new);
            return;
        }
    }
    label_all(self, &(scoring){.assign = bounds_of(self), .is_launched = self->is_ahead});
}

/* While most centres move, the next assignment is likely to be a whole one too. */
static bool look_ahead(gpu_clustering *self) {
    if (self->moved_centres <= 0 || skipping_pays(self, self->moved_centres)) {
        return false;
    }
    i64 count = MIN(batch_size(self), self->arguments.count);
    score(self, &(scoring){.assign = bounds_of(self)}, self->product.points, 0, count, self->product.centres);
    return true;
}

const labelling gpu_label_by_product = {add_cost, open_product, prepare, label, look_ahead};
