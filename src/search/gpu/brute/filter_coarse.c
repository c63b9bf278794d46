/* The host's side of filter_coarse.cu. Products of int8 take half the time of float16, and let more
 * candidates through. So they serve large searches of long rows, batch by batch as the sample advises. */
#include "search/gpu/brute/filter.h"

#define POINTS_PER_MEASURED 2500.0 /* whose products save twice what measuring one candidate costs */
#define LEAST_ALLOWANCE 4.0
#define MOST_ALLOWANCE 20.0

enum {
    FEWEST_COLUMNS = 384, /* with fewer, scaling the sums takes what the products save */
    FEWEST_QUERIES = 2048 /* that repay rounding the points again */
};

double gpu_coarse_allowance(const gpu_search *self, const gpu_structure *built) {
    if (built->filter.loop != FILTER_WGMMA || collects_balls(self)) {
        return 0;
    }
    if (built->filter.is_forced) {
        return built->filter.is_coarse ? INFINITY : 0;
    }
    double allowance = fmin(MOST_ALLOWANCE, built->count / POINTS_PER_MEASURED / self->arguments.k);
    bool is_large = self->arguments.d >= FEWEST_COLUMNS && self->query_count >= FEWEST_QUERIES;
    return is_large && allowance >= LEAST_ALLOWANCE ? allowance : 0;
}

i64 gpu_coarse_row_bytes(int d) {
    return coarse_depth(product_depth(d)) * (i64)2 + (i64)(sizeof(term_chunk) + sizeof(float));
}

/* Replaces an operand and its terms with new ones. */
static void coarsen(gpu_queue *work, const filter_bound *bound, int d, i64 count, int tile_rows, void **operand,
                    void **terms) {
    coarse_arguments coarse = {bound->length, product_depth(d), (u32)tile_rows};
    i64 positions = operand_rows(count, tile_rows);
    void *bytes = queue_allocate(work, positions * coarse_depth(coarse.depth) * 2);
    void *coarse_terms = queue_allocate(work, positions * (i64)sizeof(term_chunk));
    LAUNCH(work, per_group("filter_coarse", "coarsen_rows", positions / COARSE_ROWS), coarse, *operand, *terms, bytes,
           coarse_terms);
    *operand = bytes;
    *terms = coarse_terms;
}

void gpu_coarse_prepare(gpu_search *self, const gpu_structure *built) {
    filter_plan *plan = &self->filter;
    plan->coarse_points = built->filter.operand.buffer;
    plan->coarse_terms = plan->terms;
    coarsen(&self->shared, &built->filter.bound, self->arguments.d, built->count, RIGHT_ROWS, &plan->coarse_points,
            &plan->coarse_terms);
}

bool gpu_coarse_switch(const gpu_search *self, gpu_queue *work, void *maxima, filter_batch *batch) {
    const filter_plan *plan = &self->filter;
    i64 count = batch->emit.product.row_count;
    filter_batch coarse = *batch;
    coarsen(work, &batch->decide.bound, self->arguments.d, count, LEFT_ROWS, &coarse.queries, &coarse.terms);
    coarse.thresholds = queue_allocate(work, count * (i64)sizeof(float));
    i64 crowd = 0;
    void *total = queue_allocate(work, sizeof crowd);
    queue_fill(work, total, 0, sizeof crowd / sizeof(u32));
    LAUNCH(work, per_item("filter_coarse", "coarsen_thresholds", count * WARP_SIZE), batch->decide, maxima,
           batch->terms, coarse.terms, batch->thresholds, coarse.thresholds, total);
    queue_read(work, total, &crowd, sizeof crowd);
    /* A maximum hides the others of its strip, so a count that nears their number says too little. */
    double most = fmin(plan->allowance * plan->rank, batch->decide.maxima / 2.0);
    if (plan->allowance < INFINITY && (double)crowd > most * (double)count) {
        return false;
    }
    coarse.program = "filter_emit_coarse";
    coarse.points = plan->coarse_points;
    coarse.point_terms = plan->coarse_terms;
    coarse.decide.bound = coarse_bound(batch->decide.bound);
    coarse.emit.product =
        gpu_product_of(work, count, self->arguments.point_count, coarse_depth(batch->emit.product.depth), 1);
    *batch = coarse;
    return true;
}
