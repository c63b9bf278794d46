/* Whether a search is filtered, and by what plan; and the rounding of its points. */
#include "search/gpu/brute/filter.h"

#include "search/gpu/brute/brute.h"

#define BALANCE 0x1p-10   /* λ in docs/bounds.md */
#define INNER_LENGTH 1024 /* X, which leaves what float16 flushes to 0 no weight */
#define INNER_BALANCE 0x1.1p-11
#define CANDIDATE_COST 400.0 /* in pairs of 128 columns */
#define COARSE_COST 6.0      /* of a candidate in float16, for those that it brings in int8 */
#define COARSE_CROWD 8.0     /* those that the lists have room for */
#define GOLDEN_SECTION 0.6180339887498949

enum {
    FEWEST_POINTS = 1024,
    POINTS_PER_NEIGHBOR = 32,  /* with fewer, the sample has too few maxima to guess from */
    SPARE_CANDIDATES = 1024,   /* for near-duplicates */
    POINTS_PER_CANDIDATE = 64, /* of a ball: with more, measuring them one by one saves little over the direct kernel */
    SPARE_SURVIVORS = 8,
    AXIS_LEVELS = 700, /* the points along one axis that the filter tells apart */
    BATCH_BYTES = 512 << 20,
    COARSE_BATCH_GROWTH = 4 /* for the longer lists of int8 */
};

static u32 common_divisor(u32 a, u32 b) {
    return b ? common_divisor(b, a % b) : a;
}

static row_shuffle shuffle_of(u32 count) {
    u32 step = MAX(1, (u32)(count * GOLDEN_SECTION));
    while (common_divisor(count, step) != 1) {
        step++;
    }
    return (row_shuffle){count, step};
}

static bool may_filter(const point_set *points) {
    return points_traits(points).has_product && points->d <= MOST_FILTER_DIMENSIONS;
}

static i64 ball_capacity(i64 count) {
    return MIN(count, SPARE_CANDIDATES + count / POINTS_PER_CANDIDATE);
}

bool gpu_filter_estimate(const device *on, const workload *work, search_cost *estimate) {
    const point_set *points = work->points;
    double n = (double)points->count;
    double d = points->d;
    double most_k = work->goal == GOAL_BEST ? n / POINTS_PER_NEIGHBOR : (double)ball_capacity(points->count);
    if (!may_filter(points) || n < FEWEST_POINTS || work->k > most_k ||
        log(n / fmax(work->k, 1)) >= d * log(AXIS_LEVELS)) {
        return false;
    }
    estimate->setup = n * d * cost_seconds(on, gpu_costs.brute.rounding);
    double pair = gpu_product_seconds(on, gpu_likely_loop(on), d) +
                  (work->goal == GOAL_BEST ? cost_seconds(on, gpu_costs.brute.ranking) : 0);
    estimate->query = cost_seconds(on, gpu_costs.brute.query) + n * pair +
                      (work->k + SPARE_SURVIVORS) * pair_seconds(on, gpu_costs.brute.survivor, d);
    return true;
}

void gpu_filter_round(gpu_queue *work, const gpu_structure *built, const filter_frame *frame) {
    round_arguments round = gpu_round_arguments(&built->rows, frame->bound, RIGHT_ROWS);
    round.shuffle = built->filter.shuffle;
    round.is_clamped = frame->bound.length == 0;
    round_rows(work, round, &built->rows, frame->centre, frame->operand, frame->terms);
}

void gpu_filter_build(gpu_queue *work, const point_set *points, gpu_structure *built) {
    gpu_filter *filter = &built->filter;
    bool is_forced = false;
    filter_kind loop = gpu_product_loop(work, &is_forced);
    filter_kind wanted = FILTER_BEST;
    filter->is_coarse = loop >= FILTER_MMA && settings_filter(&wanted) == NMST_OK &&
                        (wanted == FILTER_INT8 || wanted == FILTER_MMA_INT8);
    is_forced |= filter->is_coarse;
    if (loop == FILTER_OFF || !may_filter(points) || (points->count < FEWEST_POINTS && !is_forced)) {
        return;
    }
    u32 depth = product_depth(points->d);
    i64 positions = operand_rows(points->count, RIGHT_ROWS);
    void *centre = queue_allocate_lasting(work, depth * (i64)sizeof(double), &filter->centre);
    void *operand = queue_allocate_lasting(work, positions * depth * 2, &filter->operand);
    void *terms = queue_allocate_lasting(work, positions * (i64)sizeof(term_chunk), &filter->terms);
    filter->loop = loop;
    filter->is_forced = is_forced;
    filter->copy = &built->copy;
    bool is_inner = points->metric == METRIC_INNER;
    filter->bound = (filter_bound){gpu_frame_fit(work, &points->array, points->metric, centre) * USUAL_LARGEST,
                                   is_inner ? INNER_BALANCE : BALANCE, product_error(depth) + 2 * SUBTRACTION_ERROR,
                                   is_inner ? INNER_LENGTH : 0};
    filter->shuffle = shuffle_of(built->count);
    gpu_filter_round(work, built, &(filter_frame){filter->bound, centre, operand, terms});
}

/* The sample holds about `fraction` of the k best. Its rank is five deviations above that, so a guess is seldom too
 * high, and the capacity is six above what such a guess lets through. */
static filter_plan plan_of(const gpu_search *self, i64 n, i64 k, double allowance) {
    i64 tiles = divide_up(n, RIGHT_ROWS);
    double usual_rank = fmin((double)k, 10 + (double)k / 16);
    /* In a search of the points themselves, most pairs are listed once for both rows. */
    double candidate_cost = CANDIDATE_COST * (allowance > 0 ? COARSE_COST : 1) / (self->is_own ? 2 : 1);
    double wanted = sqrt(candidate_cost * usual_rank / (double)n / fmax(1, self->arguments.d / 128.0));
    for (i64 sampled = MIN(tiles, 1 + (i64)(wanted * (double)tiles));; sampled = MIN(tiles, 2 * sampled)) {
        double fraction = (double)sampled / (double)tiles;
        double expected = fraction * (double)k;
        double rank = fmin((double)k, ceil(expected + 5 * sqrt(expected) + 3));
        i64 slices = divide_up(MAXIMA_PER_RANK * (i64)rank, SAMPLE_STRIPS);
        if (slices <= sampled || sampled == tiles) {
            double crowd = fmax(1, fmin(allowance, COARSE_CROWD));
            double most = 1.5 * (rank + 6 * sqrt(rank) + 8) / fraction;
            return (filter_plan){.sample_tiles = (u32)sampled,
                                 .slices = (u32)MIN(slices, sampled),
                                 .rank = (u32)rank,
                                 .capacity = (u32)fmin(crowd * most + SPARE_CANDIDATES, (double)n),
                                 .fine_capacity = (u32)fmin(most + SPARE_CANDIDATES, (double)n),
                                 .allowance = allowance};
        }
    }
}

/* Takes the plan if the memory limit leaves room for a few queries at once. */
static bool adopt(gpu_search *self, const gpu_structure *built, filter_plan plan) {
    i64 candidate_bytes = (i64)sizeof(candidate) + (collects_balls(self) ? 0 : SLOT_BYTES);
    i64 positions = operand_rows(built->count, RIGHT_ROWS);
    i64 coarse_bytes = plan.allowance > 0 ? gpu_coarse_row_bytes(self->arguments.d) : 0;
    i64 operand_bytes = product_depth(self->arguments.d) * (i64)2 + (i64)sizeof(term_chunk) + coarse_bytes;
    i64 row_bytes = operand_bytes + maxima_bytes(plan.slices) + plan.capacity * candidate_bytes + 3 * (i64)sizeof(u32) +
                    (i64)sizeof(query_aim);
    i64 fixed_bytes = self->base.owner->memory / MEMORY_DIVISOR + LEFT_ROWS * operand_bytes;
    i64 point_bytes = positions * (coarse_bytes + (self->mask ? (i64)sizeof(term_chunk) : 0));
    batch_cost *cost = &self->base.cost;
    if (cost->fixed_bytes + fixed_bytes + point_bytes + 8 * (cost->row_bytes + row_bytes) >
        self->base.owner->memory / 3) {
        return false;
    }
    cost->row_bytes += row_bytes;
    cost->fixed_bytes += fixed_bytes;
    cost->best_rows = MAX(LEFT_ROWS, (i64)BATCH_BYTES * (plan.allowance > 0 ? COARSE_BATCH_GROWTH : 1) / row_bytes);
    self->filter = plan;
    return true;
}

static bool choose_plan(gpu_search *self, const gpu_structure *built, i64 k) {
    if (collects_balls(self)) {
        u32 capacity = (u32)ball_capacity(built->count);
        return adopt(self, built, (filter_plan){.capacity = capacity, .fine_capacity = capacity});
    }
    gpu_coarse_earn_copy(self, built);
    return adopt(self, built, plan_of(self, built->count, k, gpu_coarse_allowance(self, built))) ||
           adopt(self, built, plan_of(self, built->count, k, 0));
}

void *gpu_filter_mask(const gpu_search *self, const gpu_structure *built, gpu_queue *work, void *terms) {
    if (!self->mask) {
        return terms;
    }
    i64 positions = operand_rows(built->count, RIGHT_ROWS);
    decide_arguments decide = {.search = self->arguments, .shuffle = built->filter.shuffle};
    void *masked = queue_allocate(work, positions * (i64)sizeof(term_chunk));
    LAUNCH(work, per_item("filter_round", "mask_terms", positions), decide, self->mask, terms, masked);
    return masked;
}

void gpu_filter_prepare(gpu_search *self, const gpu_structure *built) {
    const gpu_filter *filter = &built->filter;
    i64 k = self->arguments.k + (i64)self->base.request.skip_own_index;
    if (!filter->operand.buffer || (built->count < k * POINTS_PER_NEIGHBOR && !filter->is_forced) ||
        !choose_plan(self, built, k)) {
        return;
    }
    self->filter.terms = gpu_filter_mask(self, built, &self->shared, filter->terms.buffer);
    if (self->filter.allowance > 0) {
        gpu_coarse_prepare(self, built);
    }
}
