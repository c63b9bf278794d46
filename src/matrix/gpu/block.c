/* The host's side of direct.cl, split.cu and centred.cu. docs/bounds.md explains the fractions. */
#include "matrix/gpu/block.h"

#define USUAL_LARGEST 64   /* of a split row */
#define SPLIT_FLOOR 0x1p-9 /* for each column; below it, the low halves' underflow would show */
#define WIDE_FLOOR 0x1p-900
#define SPLIT_BUDGET 1.5e-5 /* of the contract's error in D, for the product */
#define WIDE_BUDGET 1.5e-12
#define ORDINARY_LEAST 0x1p-10
#define ORDINARY_MOST 0x1p40

enum {
    MOST_DIRECT_COLUMNS = 8, /* up to here, direct differences are about as fast as a product */
    FEWEST_PRODUCT_ROWS = 32,
    MOST_NARROW_COLUMNS = 1 << 14, /* beyond, float32 sums could miss the contract's error */
    MOST_BLOCK_COLUMNS = 768,
    REPAIR_GROUPS_PER_UNIT = 8
};

static void plan_split(matrix_plan *plan, i64 d, int capability) {
    /* Cards before Hopper keep one bit less as they add. */
    int coarseness = capability >= 90 ? 1 : 2;
    plan->method = MATRIX_SPLIT;
    plan->blocks = (u32)divide_up(d, MOST_BLOCK_COLUMNS / coarseness);
    u32 columns = product_depth(divide_up(d, plan->blocks));
    double error = 5e-7 + 2.6e-8 * coarseness * columns + 3e-8 * plan->blocks;
    plan->is_folded = plan->loop == FILTER_WGMMA && 2 * columns <= WGMMA_RING_COLUMNS;
    plan->depth = (plan->is_folded ? 2 : 3) * columns;
    plan->arguments.doubt_fraction = error / (error + SPLIT_BUDGET);
    plan->arguments.doubt_floor = SPLIT_FLOOR * (double)d;
}

static void plan_wide(matrix_plan *plan, i64 d) {
    double error = (double)(d + 8) * 0x1p-53;
    plan->method = MATRIX_WIDE;
    plan->depth = product_depth(d);
    plan->arguments.doubt_fraction = error / (error + WIDE_BUDGET);
    plan->arguments.doubt_floor = WIDE_FLOOR;
}

matrix_plan gpu_matrix_plan(const device *on, const matrix_job *job, filter_kind loop, bool is_forced) {
    i64 d = job->x.columns;
    matrix_plan plan = {.loop = loop,
                        .is_wide = job->is_wide || d > MOST_NARROW_COLUMNS,
                        .refuses_invalid = job->refuses_invalid,
                        .blocks = 1,
                        .arguments = {.gamma = job->gamma, .clouds = 1, .d = (i32)d, .form = job->form}};
    bool pays = d > MOST_DIRECT_COLUMNS && MIN(job->x.rows, job->y.rows) >= FEWEST_PRODUCT_ROWS;
    if (plan.loop < FILTER_MMA || !(pays || is_forced) || d > MOST_FILTER_DIMENSIONS || job->has_invalid) {
        return plan;
    }
    if (!job->is_wide) {
        plan_split(&plan, d, on->capability);
    } else if (on->rates.wide_tensor > 0 && gpu_has_program("matrix_centred")) {
        plan_wide(&plan, d);
    }
    return plan;
}

double gpu_matrix_pair_seconds(const device *on, const matrix_job *job, const matrix_plan *plan) {
    double d = (double)job->x.columns;
    double writing = element_size(job->out.type) * cost_seconds(on, gpu_costs.matrix.byte);
    if (plan->method == MATRIX_SPLIT) {
        return writing + gpu_product_seconds(on, plan->loop, 3 * d);
    }
    if (plan->method == MATRIX_WIDE) {
        return writing + d * cost_seconds(on, gpu_costs.matrix.wide_product_term);
    }
    return writing + d * cost_seconds(on, plan->is_wide ? gpu_costs.matrix.wide_term : gpu_costs.matrix.narrow_term);
}

void gpu_matrix_frame(gpu_queue *work, const matrix_job *job, matrix_plan *plan) {
    double scale = 1;
    bool is_ordinary = job->largest >= ORDINARY_LEAST && job->largest <= ORDINARY_MOST;
    if (plan->method != MATRIX_DIRECT || !(plan->is_wide || is_ordinary)) {
        plan->centre = queue_allocate(work, product_depth(job->x.columns) * (i64)sizeof(double));
        scale = gpu_frame_fit(work, job->y.rows > job->x.rows ? &job->y : &job->x, METRIC_EUCLIDEAN, plan->centre) *
                USUAL_LARGEST;
        scale = fmin(fmax(scale, 0x1p-126), 0x1p126);
    }
    plan->arguments.scale = scale;
    plan->arguments.factor =
        (float)fmin((job->form == FORM_RBF ? sqrt(job->gamma) * sqrt(M_LOG2E) : 1) / scale, 0x1p127);
}

static i64 operand_row_bytes(const matrix_plan *plan) {
    return (i64)plan->blocks * plan->depth * (plan->method == MATRIX_WIDE ? 8 : 2);
}

i64 gpu_matrix_side_bytes(const matrix_plan *plan, i64 rows) {
    return plan->method == MATRIX_DIRECT ? 0 : operand_rows(rows, RIGHT_ROWS) * (operand_row_bytes(plan) + 8);
}

static i64 tile_pitch(const matrix_plan *plan, i64 columns) {
    return operand_rows(columns, plan->method == MATRIX_SPLIT ? RIGHT_ROWS : MATRIX_TILE) / MATRIX_TILE;
}

i64 gpu_matrix_mark_bytes(const matrix_plan *plan, i64 rows, i64 columns) {
    i64 tile_bytes = 3 * (i64)sizeof(u32) + (plan->method == MATRIX_DIRECT ? 0 : MOST_DOUBTS * (i64)sizeof(u16));
    return MARK_TOTALS * (i64)sizeof(u32) + divide_up(rows, MATRIX_TILE) * tile_pitch(plan, columns) * tile_bytes;
}

matrix_side gpu_matrix_side(gpu_queue *work, const matrix_plan *plan, const nmst_array *rows, int tile_rows) {
    point_set points = points_of(rows);
    matrix_side side = {transfer_points(work, &points, 0, points.count), NULL, NULL};
    if (plan->method != MATRIX_DIRECT) {
        i64 positions = operand_rows(points.count, tile_rows);
        round_arguments round =
            gpu_round_arguments(&side.rows, (filter_bound){.scale = plan->arguments.scale}, tile_rows);
        round.depth = plan->depth;
        round.blocks = plan->blocks;
        round.pairs_chunks = gpu_pair_gap(plan->loop) == CHUNK_COLUMNS;
        round.is_folded = plan->is_folded;
        side.operand = queue_allocate(work, positions * operand_row_bytes(plan));
        side.norms = queue_allocate(work, positions * (i64)sizeof(double));
        const char *kernel = plan->method == MATRIX_WIDE ? "centre_rows" : "split_rows";
        LAUNCH(work, per_group("matrix_support", kernel, positions / ROUND_ROWS), round, side.rows.values, plan->centre,
               side.operand, side.norms);
    }
    return side;
}

static void multiply(gpu_queue *work, const matrix_plan *plan, matrix_arguments arguments, const matrix_side *x,
                     const matrix_side *y, void *marks, void *out) {
    program_name program;
    arguments.product = gpu_product_of(work, arguments.rows, arguments.columns, plan->depth, plan->blocks);
    arguments.product.epilogue_bytes = TURNING_BYTES;
    arguments.product.is_folded = plan->is_folded;
    kernel_call kernel = per_group("matrix_centred", "multiply_rows", 2 * (i64)arguments.tile_count);
    if (plan->method == MATRIX_SPLIT) {
        kernel = gpu_product_call(work, plan->loop, "matrix_split", kernel.name, arguments.product, &program);
    }
    LAUNCH(work, kernel, arguments, x->operand, y->operand, x->norms, y->norms, marks, out);
}

/* Each kernel leaves to the next what it cannot do accurately. */
void gpu_matrix_block(gpu_queue *work, const matrix_plan *plan, matrix_arguments arguments, const matrix_side *x,
                      const matrix_side *y, void *out) {
    arguments.x = x->rows.pack.source;
    arguments.y = y->rows.pack.source;
    arguments.rows = x->rows.pack.count / arguments.clouds;
    arguments.columns = y->rows.pack.count / arguments.clouds;
    arguments.tile_pitch = (u32)tile_pitch(plan, arguments.columns);
    arguments.cloud_tiles = (u32)divide_up(arguments.rows, MATRIX_TILE) * arguments.tile_pitch;
    arguments.tile_count = arguments.clouds * arguments.cloud_tiles;
    void *marks =
        queue_allocate(work, arguments.clouds * gpu_matrix_mark_bytes(plan, arguments.rows, arguments.columns));
    queue_fill(work, marks, 0, MARK_TOTALS + (plan->method == MATRIX_DIRECT ? 0 : arguments.tile_count));
    i64 few_groups = MIN(arguments.tile_count, (i64)work->device->facts.units * REPAIR_GROUPS_PER_UNIT);
    i64 groups = arguments.tile_count;
    if (plan->method != MATRIX_DIRECT) {
        multiply(work, plan, arguments, x, y, marks, out);
        LAUNCH(work, per_group("matrix_support", "settle_doubts", few_groups), arguments, x->rows.values,
               y->rows.values, marks, out);
        arguments.selection = SELECT_CROWDED;
        groups = few_groups;
    }
    static const char *const programs[2][2] = {{"matrix_narrow_0", "matrix_narrow_1"},
                                               {"matrix_wide_0", "matrix_wide_1"}};
    /* A job that must wait anyway learns whether it needs the second launch. */
    for (int wide = plan->is_wide; wide < 2; wide++) {
        void *unfit_flag = plan->refuses_invalid ? queue_flag(work) : NULL;
        LAUNCH(work, per_group(programs[wide][arguments.d <= FEW_COLUMNS], "compute_tiles", groups), arguments,
               x->rows.values, y->rows.values, marks, out, unfit_flag);
        if (plan->refuses_invalid && !queue_flag_is_set(work, unfit_flag)) {
            return;
        }
        arguments.selection = SELECT_UNFIT;
        groups = few_groups;
    }
    if (plan->refuses_invalid) {
        queue_fail(work, FAIL(NMST_ERROR_VALUE, "a row is invalid"));
    }
}
