/* The host's side of filter_coarse.cu. Products of int8 take half the time of float16, and let more candidates
 * through. So they serve large searches of long rows, batch by batch as the sample advises. They also halve what a few
 * queries must read, once an index keeps the operand. */
#include "search/gpu/brute/filter.h"

#define POINTS_PER_MEASURED 2500.0 /* whose products save twice what measuring one candidate costs */
#define LEAST_ALLOWANCE 4.0
#define MOST_ALLOWANCE 20.0

enum {
    FEWEST_MMA_COLUMNS = 128, /* with fewer than these two, scaling the sums takes what the products save */
    FEWEST_WGMMA_COLUMNS = 384,
    FEWEST_QUERIES = 2048, /* that repay rounding the points again */
    SEARCHES_PER_COPY = 8, /* of a few queries, which save what making it takes */
    FEWEST_COPY_COLUMNS = 64
};

i64 gpu_coarse_row_bytes(int d) {
    return coarse_depth(product_depth(d)) * (i64)2 + (i64)(sizeof(term_chunk) + sizeof(float));
}

/* Replaces an operand and its terms with new temporaries. */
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

static bool reads_copy(const gpu_search *self, const gpu_structure *built) {
    return !self->mask && built->filter.copy->is_ready;
}

static bool may_coarsen(const gpu_search *self, const gpu_structure *built) {
    return built->filter.loop >= FILTER_MMA && !collects_balls(self);
}

static double usual_allowance(const gpu_search *self, const gpu_structure *built) {
    double allowance = fmin(MOST_ALLOWANCE, built->count / POINTS_PER_MEASURED / self->arguments.k);
    return allowance >= LEAST_ALLOWANCE ? allowance : 0;
}

static bool copy_pays(const gpu_search *self, const gpu_structure *built) {
    const device *on = &self->shared.device->base;
    double saved = (double)built->count * self->arguments.d / on->rates.bandwidth;
    return usual_allowance(self, built) > 0 && self->arguments.d >= FEWEST_COPY_COLUMNS &&
           saved >= cost_seconds(on, gpu_costs.call) / 2;
}

void gpu_coarse_earn_copy(gpu_search *self, const gpu_structure *built) {
    if (!may_coarsen(self, built) || !(built->filter.is_coarse || copy_pays(self, built)) ||
        self->query_count >= FEWEST_QUERIES || self->mask) {
        return;
    }
    gpu_queue *work = &self->shared;
    device *on = &work->device->base;
    gpu_coarse_copy *copy = built->filter.copy;
    i64 bytes = built->count * gpu_coarse_row_bytes(self->arguments.d);
    if (++copy->asked != SEARCHES_PER_COPY || bytes > self->base.owner->memory / 2 || gpu_free_memory(on) < 2 * bytes) {
        return;
    }
    void *operand = built->filter.operand.buffer;
    void *terms = built->filter.terms.buffer;
    coarsen(work, &built->filter.bound, self->arguments.d, built->count, RIGHT_ROWS, &operand, &terms);
    queue_wait(work);
    if (work->status == NMST_OK) {
        queue_keep(work, operand, &copy->operand);
        queue_keep(work, terms, &copy->terms);
        copy->is_ready = true;
    }
}

double gpu_coarse_allowance(const gpu_search *self, const gpu_structure *built) {
    if (!may_coarsen(self, built)) {
        return 0;
    }
    if (built->filter.is_coarse) {
        return INFINITY;
    }
    bool is_long = self->arguments.d >= (built->filter.loop == FILTER_MMA ? FEWEST_MMA_COLUMNS : FEWEST_WGMMA_COLUMNS);
    bool is_kept = copy_pays(self, built) && reads_copy(self, built) && (self->query_count <= LEFT_ROWS || is_long);
    return is_kept || (is_long && self->query_count >= FEWEST_QUERIES) ? usual_allowance(self, built) : 0;
}

void gpu_coarse_prepare(gpu_search *self, const gpu_structure *built) {
    filter_plan *plan = &self->filter;
    const gpu_coarse_copy *copy = built->filter.copy;
    bool is_kept = reads_copy(self, built);
    plan->coarse_points = is_kept ? copy->operand.buffer : built->filter.operand.buffer;
    plan->coarse_terms = is_kept ? copy->terms.buffer : plan->terms;
    if (!is_kept) {
        coarsen(&self->shared, &built->filter.bound, self->arguments.d, built->count, RIGHT_ROWS, &plan->coarse_points,
                &plan->coarse_terms);
    }
}

filter_batch gpu_coarse_batch(const gpu_search *self, gpu_queue *work, const filter_batch *fine) {
    i64 count = fine->rows.pack.count;
    filter_batch coarse = *fine;
    coarsen(work, &fine->decide.bound, self->arguments.d, count, LEFT_ROWS, &coarse.queries, &coarse.terms);
    coarse.thresholds = queue_allocate(work, count * (i64)sizeof(float));
    coarse.program = "filter_emit_coarse";
    coarse.points = self->filter.coarse_points;
    coarse.point_terms = self->filter.coarse_terms;
    coarse.decide.bound = coarse_bound(fine->decide.bound);
    coarse.emit.capacity = self->filter.capacity;
    coarse.emit.product =
        gpu_product_of(work, count, self->arguments.point_count, coarse_depth(fine->emit.product.depth), 1);
    return coarse;
}

double gpu_coarse_crowd(const gpu_search *self, const gpu_structure *built, gpu_queue *work, void *maxima,
                        const filter_batch *fine, filter_batch *coarse) {
    const filter_plan *plan = &self->filter;
    double count = fine->rows.pack.count;
    coarse_forecast found = {0};
    void *totals = queue_allocate(work, sizeof found);
    queue_fill(work, totals, 0, sizeof found / sizeof(u32));
    LAUNCH(work, per_item("filter_coarse", "coarsen_thresholds", (i64)count * WARP_SIZE), fine->decide, maxima,
           fine->terms, coarse->terms, fine->thresholds, coarse->thresholds, totals);
    queue_read(work, totals, &found, sizeof found);
    /* A maximum hides the others of its strip, so a count that nears their number says too little. */
    double most = fmin(plan->allowance * plan->rank, fine->decide.maxima / 2.0);
    double measured = (double)found.measured / count / plan->rank * usual_candidates(plan, built);
    bool pays = (double)found.listed <= most * count && measured <= built->count / POINTS_PER_MEASURED;
    return pays || plan->allowance == INFINITY ? (double)found.listed / count / plan->rank : INFINITY;
}
