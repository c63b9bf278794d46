/* The host's side of round.cl and assign.cl. */
#include <float.h>

#include "kmeans/gpu/state.h"

#define USUAL_LARGEST 64

enum {
    PAIRS_PER_ROW = 2,
    MEMORY_DIVISOR = 8, /* of the limit goes to one batch of rows */
    MOST_BATCH_BYTES = 448 << 20
};

static u32 slice_count(const gpu_clustering *self) {
    return (u32)divide_up(self->base.job.k, (i64)MOST_SLICE_TILES * RIGHT_ROWS);
}

static i64 report_bytes(const gpu_clustering *self) {
    i64 threads = self->loop == FILTER_WGMMA ? WGMMA_COLUMN_THREADS : MOST_COLUMN_THREADS;
    return slice_count(self) * threads * (i64)sizeof(thread_report);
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

static void add_cost(const gpu_clustering *self, batch_cost *cost) {
    i64 row_bytes = depth_of(self) * (i64)2 + (i64)sizeof(row_size);
    cost->row_bytes += row_bytes;
    cost->fixed_bytes +=
        batch_size(self) * batch_row_bytes(self) + LEFT_ROWS * row_bytes +
        operand_rows(self->base.job.k, RIGHT_ROWS) * (row_bytes + (i64)(sizeof(term_chunk) + sizeof(u32))) +
        depth_of(self) * (i64)sizeof(double);
}

static void round_rows(gpu_clustering *self, round_arguments round, void *values, void *operand, void *sizes) {
    i64 groups = operand_rows(round.pack.count, (int)round.pack.tile_rows) / ROUND_ROWS;
    LAUNCH(&self->work, per_group("kmeans_round", "round_sized", groups), round, values, self->product.centre,
           self->product.order, operand, sizes, self->product.terms);
}

static void open_product(gpu_clustering *self) {
    gpu_queue *work = &self->work;
    product_buffers *own = &self->product;
    i64 depth = depth_of(self);
    i64 rows = operand_rows(self->arguments.count, LEFT_ROWS);
    i64 columns = operand_rows(self->arguments.k, RIGHT_ROWS);
    i64 batch = batch_size(self);
    own->centre = queue_allocate(work, depth * (i64)sizeof(double));
    own->points = queue_allocate(work, rows * depth * 2);
    own->point_sizes = queue_allocate(work, rows * (i64)sizeof(row_size));
    own->centres = queue_allocate(work, columns * depth * 2);
    own->centre_sizes = queue_allocate(work, columns * (i64)sizeof(row_size));
    own->terms = queue_allocate(work, columns * (i64)sizeof(term_chunk));
    own->order = queue_allocate(work, columns * (i64)sizeof(u32));
    own->reports = queue_allocate(work, batch * report_bytes(self));
    own->pairs = queue_allocate(work, batch * PAIRS_PER_ROW * (i64)sizeof(row_pair));
    own->distances = queue_allocate(work, batch * PAIRS_PER_ROW * (i64)sizeof(double));
    own->undecided = queue_allocate(work, batch * (i64)sizeof(undecided_row));
    own->bound.scale = gpu_frame_fit(work, &self->base.job.points, METRIC_EUCLIDEAN, own->centre) * USUAL_LARGEST;
    round_arguments round = gpu_round_arguments(&self->points, own->bound, LEFT_ROWS);
    LAUNCH(work, per_group("kmeans_round", "refine_centre", self->arguments.d), round, self->points.values,
           own->centre);
    round_rows(self, round, self->points.values, own->points, own->point_sizes);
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
        .most_pairs = (u32)(batch_size(self) * PAIRS_PER_ROW)};
}

/* The first rounding serves only to find the norms. */
static void prepare(gpu_clustering *self, void *values) {
    assign_arguments assign = bounds_of(self);
    const product_buffers *own = &self->product;
    gpu_source centres = gpu_cluster_centres(self, values);
    round_arguments round = gpu_round_arguments(&centres, own->bound, RIGHT_ROWS);
    round_rows(self, round, values, own->centres, own->centre_sizes);
    LAUNCH(&self->work, per_item("kmeans_round", "order_centres", (i64)assign.k * ORDER_THREADS), assign,
           own->centre_sizes, own->order);
    round.pack.is_listed = true;
    round_rows(self, round, values, own->centres, own->centre_sizes);
}

static void label_batch(gpu_clustering *self, assign_arguments assign) {
    gpu_queue *work = &self->work;
    const product_buffers *own = &self->product;
    i64 rows = assign.product.row_count;
    program_name program;
    LAUNCH(work, gpu_product_call(work, self->loop, "kmeans_assign", "score_centres", assign.product, &program), assign,
           own->points, own->centres, own->terms, own->point_sizes, own->centre_sizes, own->reports, self->counts);
    LAUNCH(work, per_item(program.name, "label_rows", rows), assign, own->point_sizes, own->centre_sizes, own->order,
           own->reports, self->counts, own->pairs, own->undecided, self->failures, self->fresh);
    cluster_arguments arguments = self->arguments;
    arguments.count = assign.most_pairs;
    arguments.is_listed = true;
    LAUNCH(work, gpu_cluster_strided(work, "kmeans_rows", "measure_pairs", rows * REFERENCE_SUMS), arguments,
           self->points.values, self->centres, NULL, self->counts, own->pairs, own->distances);
    LAUNCH(work, gpu_cluster_strided(work, "kmeans_rows", "pick_centres", rows), arguments, self->counts,
           own->undecided, own->pairs, own->distances, self->fresh);
}

static void label(gpu_clustering *self) {
    assign_arguments assign = bounds_of(self);
    i64 batch = batch_size(self);
    double unpaused = 0; /* seconds */
    for (i64 first = 0; first < self->arguments.count; first += batch) {
        if (unpaused > launch_seconds(&self->work.device->base) / 2) {
            unpaused = 0;
            queue_pause(&self->work);
        }
        assign.first = (u32)first;
        assign.product =
            gpu_product_of(&self->work, MIN(batch, self->arguments.count - first), assign.k, depth_of(self), 1);
        assign.product.slices = slice_count(self);
        label_batch(self, assign);
        unpaused += (double)batch * row_product_seconds(self);
    }
}

const labelling gpu_label_by_product = {add_cost, open_product, prepare, label};
