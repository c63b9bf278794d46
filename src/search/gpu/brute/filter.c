/* The host's side of filter_*.cl: sample, guess a threshold, emit the candidates, and decide. */
#include "search/gpu/brute/filter.h"

#include "base/memory.h"
#include "search/gpu/brute/brute.h"

#define BALANCE 0x1p-10   /* λ in docs/bounds.md */
#define USUAL_LARGEST 16  /* leaves float16 room for values 4,000 times larger, and 250,000 times smaller */
#define INNER_LENGTH 1024 /* X, which leaves what float16 flushes to 0 no weight */
#define INNER_BALANCE 0x1.1p-11
#define CANDIDATE_COST 400.0 /* in pairs of 128 columns */
#define COARSE_COST 6.0      /* of a candidate in float16, for those that it brings in int8 */
#define COARSE_CROWD 8.0     /* those that the lists have room for */
#define GOLDEN_SECTION 0.6180339887498949

enum {
    FEWEST_POINTS = 1024,
    POINTS_PER_NEIGHBOR = 32, /* with fewer, the sample has too few maxima to guess from */
    MAXIMA_PER_RANK = 3,
    SPARE_CANDIDATES = 1024,   /* for near-duplicates */
    POINTS_PER_CANDIDATE = 64, /* of a ball: with more, measuring them one by one saves little over the direct kernel */
    SPARE_SURVIVORS = 8,
    AXIS_LEVELS = 700, /* the points along one axis that the filter tells apart */
    SAMPLE_ITEMS_PER_UNIT = 8,
    MEMORY_DIVISOR = 16, /* of the limit goes to the maxima of extra slices */
    BATCH_BYTES = 512 << 20,
    QUERIES_PER_FAILURE = 256 /* with fewer, a whole batch in float16 is faster than the failures' direct kernel */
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

static void round_rows(gpu_queue *work, round_arguments round, const gpu_source *rows, void *centre, void *operand,
                       void *terms) {
    i64 groups = operand_rows(round.pack.count, (int)round.pack.tile_rows) / ROUND_ROWS;
    LAUNCH(work, per_group("filter_round", "round_rows", groups), round, rows->values, rows->extras, centre, operand,
           terms);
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

void gpu_filter_build(gpu_queue *work, const point_set *points, gpu_structure *built) {
    gpu_filter *filter = &built->filter;
    bool is_forced = false;
    filter_kind loop = gpu_product_loop(work, &is_forced);
    filter_kind wanted = FILTER_BEST;
    filter->is_coarse = loop == FILTER_WGMMA && settings_filter(&wanted) == NMST_OK && wanted == FILTER_INT8;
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
    bool is_inner = points->metric == METRIC_INNER;
    filter->bound = (filter_bound){gpu_frame_fit(work, &points->array, points->metric, centre) * USUAL_LARGEST,
                                   is_inner ? INNER_BALANCE : BALANCE, product_error(depth) + 2 * SUBTRACTION_ERROR,
                                   is_inner ? INNER_LENGTH : 0};
    filter->shuffle = shuffle_of(built->count);
    round_arguments round = gpu_round_arguments(&built->rows, filter->bound, RIGHT_ROWS);
    round.shuffle = filter->shuffle;
    round_rows(work, round, &built->rows, centre, operand, terms);
}

/* The sample holds about `fraction` of the k best. Its rank is five deviations above that, so a guess is seldom too
 * high, and the capacity is six above what such a guess lets through. */
static filter_plan plan_of(i64 n, int d, i64 k, double allowance) {
    i64 tiles = divide_up(n, RIGHT_ROWS);
    double usual_rank = fmin((double)k, 10 + (double)k / 16);
    double wanted =
        sqrt(CANDIDATE_COST * (allowance > 0 ? COARSE_COST : 1) * usual_rank / (double)n / fmax(1, d / 128.0));
    for (i64 sampled = MIN(tiles, 1 + (i64)(wanted * (double)tiles));; sampled = MIN(tiles, 2 * sampled)) {
        double fraction = (double)sampled / (double)tiles;
        double expected = fraction * (double)k;
        double rank = fmin((double)k, ceil(expected + 5 * sqrt(expected) + 3));
        i64 slices = divide_up(MAXIMA_PER_RANK * (i64)rank, SAMPLE_STRIPS);
        if (slices <= sampled || sampled == tiles) {
            double crowd = fmax(1, fmin(allowance, COARSE_CROWD));
            double most = 1.5 * crowd * (rank + 6 * sqrt(rank) + 8) / fraction + SPARE_CANDIDATES;
            return (filter_plan){.sample_tiles = (u32)sampled,
                                 .slices = (u32)MIN(slices, sampled),
                                 .rank = (u32)rank,
                                 .capacity = (u32)fmin(most, (double)n),
                                 .allowance = allowance};
        }
    }
}

static i64 maxima_bytes(i64 slices) {
    return slices * SAMPLE_STRIPS * (i64)sizeof(float);
}

static decide_arguments decide_arguments_of(const gpu_search *self, const gpu_structure *built) {
    return (decide_arguments){.search = self->arguments,
                              .points = built->rows.pack.source,
                              .point_scales = built->rows.pack.scales,
                              .bound = built->filter.bound,
                              .shuffle = built->filter.shuffle,
                              .capacity = self->filter.capacity,
                              .rank = self->filter.rank,
                              .usual_length = USUAL_LARGEST / 4.0F * sqrtf((float)self->arguments.d)};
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
    cost->best_rows = MAX(LEFT_ROWS, (i64)BATCH_BYTES * (plan.allowance > 0 ? 2 : 1) / row_bytes);
    self->filter = plan;
    return true;
}

static bool choose_plan(gpu_search *self, const gpu_structure *built, i64 k) {
    if (collects_balls(self)) {
        return adopt(self, built, (filter_plan){.capacity = (u32)ball_capacity(built->count)});
    }
    int d = self->arguments.d;
    return adopt(self, built, plan_of(built->count, d, k, gpu_coarse_allowance(self, built))) ||
           adopt(self, built, plan_of(built->count, d, k, 0));
}

void gpu_filter_prepare(gpu_search *self, const gpu_structure *built) {
    const gpu_filter *filter = &built->filter;
    i64 k = self->arguments.k + (i64)self->base.request.skip_own_index;
    if (!filter->operand.buffer || (built->count < k * POINTS_PER_NEIGHBOR && !filter->is_forced) ||
        !choose_plan(self, built, k)) {
        return;
    }
    self->filter.terms = filter->terms.buffer;
    if (self->mask) {
        i64 positions = operand_rows(built->count, RIGHT_ROWS);
        decide_arguments decide = decide_arguments_of(self, built);
        self->filter.terms = queue_allocate(&self->shared, positions * (i64)sizeof(term_chunk));
        LAUNCH(&self->shared, per_item("filter_round", "mask_terms", positions), decide, self->mask,
               filter->terms.buffer, self->filter.terms);
    }
    if (self->filter.allowance > 0) {
        gpu_coarse_prepare(self, built);
    }
}

static product_arguments sample_of(const gpu_search *self, product_arguments whole) {
    i64 items = (i64)self->shared.device->facts.units * SAMPLE_ITEMS_PER_UNIT;
    i64 wanted = MIN(items / divide_up(whole.row_count, LEFT_ROWS), self->shared.device->facts.units);
    i64 affordable = self->base.owner->memory / MEMORY_DIVISOR / maxima_bytes(whole.row_count);
    whole.column_tiles = self->filter.sample_tiles;
    whole.slices = (u32)MAX(self->filter.slices, MIN(whole.column_tiles, MIN(wanted, affordable)));
    return whole;
}

static kernel_call per_query(const char *program, const char *name, const gpu_flight *flight) {
    return (kernel_call){program, name, flight->batch.count * DECIDE_GROUP, DECIDE_GROUP, 0};
}

static void emit_candidates(const gpu_filter *filter, gpu_queue *work, filter_batch *batch) {
    program_name program;
    LAUNCH(work, gpu_product_call(work, filter->loop, batch->program, "emit_candidates", batch->emit.product, &program),
           batch->emit, batch->queries, batch->points, batch->point_terms, batch->terms, batch->thresholds,
           batch->counts, batch->lists);
}

static void find_best(const gpu_search *self, const gpu_structure *built, gpu_flight *flight, filter_batch *batch) {
    gpu_queue *work = &flight->work;
    const gpu_filter *filter = &built->filter;
    i64 count = flight->batch.count;
    product_arguments sample = sample_of(self, batch->emit.product);
    batch->decide.maxima = sample.slices * SAMPLE_STRIPS;
    void *maxima = queue_allocate(work, count * maxima_bytes(sample.slices));
    void *slot_distances = queue_allocate(work, count * batch->decide.capacity * (i64)sizeof(u64));
    void *slot_indices = queue_allocate(work, count * batch->decide.capacity * (i64)sizeof(u32));
    program_name program;
    LAUNCH(work, gpu_product_call(work, filter->loop, "filter_sample", "sample_scores", sample, &program), sample,
           batch->queries, batch->points, batch->point_terms, maxima);
    LAUNCH(work, per_query("filter_decide", "guess_thresholds", flight), batch->decide, maxima, batch->terms,
           batch->rows.extras, batch->thresholds, batch->counts, flight->failure_count);
    flight->is_coarse = flight->is_coarse && gpu_coarse_switch(self, work, maxima, batch);
    emit_candidates(filter, work, batch);
    LAUNCH(work, per_query("filter_decide", "decide_neighbors", flight), batch->decide, built->rows.values,
           built->rows.extras, batch->rows.values, batch->rows.extras, batch->terms, batch->thresholds, batch->counts,
           batch->lists, slot_distances, slot_indices, flight->failure_count, flight->failures,
           flight->distances.buffer, flight->indices.buffer);
}

static void find_balls(const gpu_structure *built, gpu_flight *flight, filter_batch *batch) {
    gpu_queue *work = &flight->work;
    queue_fill(work, batch->counts, 0, flight->batch.count);
    queue_fill(work, flight->failure_count, 0, 1);
    LAUNCH(work, per_item("filter_balls", "set_thresholds", flight->batch.count), batch->decide, batch->terms,
           batch->rows.extras, flight->balls.limits, batch->thresholds);
    emit_candidates(&built->filter, work, batch);
    LAUNCH(work, per_query("filter_balls", "decide_balls", flight), batch->decide, built->rows.values,
           built->rows.extras, batch->rows.values, batch->rows.extras, batch->terms, batch->counts, batch->lists,
           flight->failure_count, flight->failures, BALL_BUFFERS(flight->balls));
}

/* The queries of an inner product each have their own scale. Returns their centre, which is the origin. */
static void *aim_queries(gpu_queue *work, round_arguments *round, gpu_source *rows, void *centre) {
    rows->extras = queue_allocate(work, round->pack.count * (i64)sizeof(query_aim));
    LAUNCH(work, per_group("filter_round", "aim_queries", divide_up(round->pack.count, ROUND_ROWS)), *round,
           rows->values, centre, rows->extras);
    round->pack.scales = (layout){sizeof(query_aim), 0, TYPE_FLOAT64, 1};
    round->bound.scale = 1;
    round->is_aimed = true;
    void *origin = queue_allocate(work, round->depth * (i64)sizeof(double));
    queue_fill(work, origin, 0, round->depth * (i64)(sizeof(double) / sizeof(u32)));
    return origin;
}

static void launch(const gpu_search *self, const gpu_structure *built, gpu_flight *flight) {
    gpu_queue *work = &flight->work;
    i64 count = flight->batch.count;
    round_arguments round = gpu_round_arguments(&flight->queries, built->filter.bound, LEFT_ROWS);
    filter_batch batch = {.program = "filter_emit",
                          .emit = {gpu_product_of(work, count, built->count, round.depth, 1), self->filter.capacity, 0},
                          .decide = decide_arguments_of(self, built),
                          .points = built->filter.operand.buffer,
                          .point_terms = self->filter.terms};
    batch.decide.search = flight->arguments;
    batch.decide.queries = round.pack.source;
    batch.decide.query_scales = round.pack.scales;
    batch.rows = flight->queries;
    batch.queries = queue_allocate(work, operand_rows(count, LEFT_ROWS) * round.depth * 2);
    batch.terms = queue_allocate(work, operand_rows(count, LEFT_ROWS) * (i64)sizeof(term_chunk));
    batch.thresholds = queue_allocate(work, count * (i64)sizeof(float));
    batch.counts = flight->candidate_counts = queue_allocate(work, count * (i64)sizeof(u32));
    batch.lists = queue_allocate(work, count * self->filter.capacity * (i64)sizeof(candidate));
    flight->failure_count = queue_allocate(work, sizeof(u32));
    flight->failures = queue_allocate(work, count * (i64)sizeof(u32));
    void *centre = built->filter.centre.buffer;
    if (round.bound.length > 0) {
        centre = aim_queries(work, &round, &batch.rows, centre);
    }
    round_rows(work, round, &batch.rows, centre, batch.queries, batch.terms);
    if (collects_balls(self)) {
        find_balls(built, flight, &batch);
    } else {
        find_best(self, built, flight, &batch);
    }
}

void gpu_filter_launch(const gpu_search *self, const gpu_structure *built, gpu_flight *flight) {
    flight->block_count = flight->work.block_count;
    flight->is_coarse = self->filter.allowance > 0;
    launch(self, built, flight);
}

/* Costs a read-back, so it is done only for a caller who asked. */
static void explain_batch(const gpu_search *self, gpu_flight *flight) {
    explanation *told = &self->base.owner->explanation;
    i64 bytes = flight->batch.count * (i64)sizeof(u32);
    u32 *counts = told->text ? memory_allocate(bytes) : NULL;
    if (counts) {
        queue_read(&flight->work, flight->candidate_counts, counts, bytes);
        for (i64 row = 0; row < flight->batch.count; row++) {
            explanation_count(told, MIN(counts[row], self->filter.capacity));
        }
    }
    memory_free(counts);
    told->notes.arithmetic = flight->is_coarse ? "int8" : told->notes.arithmetic;
}

u32 gpu_filter_finish(const gpu_search *self, const gpu_structure *built, gpu_flight *flight) {
    u32 failed = 0;
    queue_read(&flight->work, flight->failure_count, &failed, sizeof failed);
    if (flight->is_coarse && failed > flight->batch.count / QUERIES_PER_FAILURE) {
        queue_rewind(&flight->work, flight->block_count);
        flight->is_coarse = false;
        launch(self, built, flight);
        queue_read(&flight->work, flight->failure_count, &failed, sizeof failed);
    }
    explain_batch(self, flight);
    return failed;
}
