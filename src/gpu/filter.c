/* The host's side of kernels/filter_*.cl: sample, guess a threshold, emit the candidates, and decide. */
#include "gpu/brute.h"

#define SHARE 0x1p-10        /* λ in docs/bounds.md */
#define USUAL_LARGEST 16     /* leaves float16 room for values 4,000 times larger, and 250,000 times smaller */
#define CANDIDATE_COST 400.0 /* in pairs of 128 columns */
#define GOLDEN_SECTION 0.6180339887498949

enum {
    FEWEST_POINTS = 1024,
    POINTS_PER_NEIGHBOR = 32, /* with fewer, the sample has too few maxima to guess from */
    MAXIMA_PER_RANK = 3,
    SPARE_CANDIDATES = 1024,   /* for near-duplicates */
    POINTS_PER_CANDIDATE = 64, /* of a ball: with more, measuring them one by one saves little over the direct kernel */
    SAMPLE_ITEMS_PER_UNIT = 8,
    MEMORY_SHARE = 16, /* of the limit goes to the maxima of extra slices */
    BATCH_BYTES = 512 << 20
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

static void round_rows(lane *work, round_arguments round, void *values, void *centre, void *operand, void *terms) {
    i64 groups = operand_rows(round.pack.count, (int)round.pack.tile_rows) / ROUND_ROWS;
    LAUNCH(work, per_group("filter_round", "round_rows", groups), round, values, centre, operand, terms);
}

void gpu_filter_build(lane *work, const point_set *points, gpu_structure *built) {
    gpu_filter *filter = &built->filter;
    bool is_forced = false;
    filter_kind loop = gpu_product_loop(work, &is_forced);
    if (loop == FILTER_OFF || points->are_places || points->period || points->d > MOST_FILTER_DIMENSIONS ||
        (points->count < FEWEST_POINTS && !is_forced)) {
        return;
    }
    u32 depth = product_depth(points->d);
    i64 places = operand_rows(points->count, RIGHT_ROWS);
    void *centre = lane_allocate_lasting(work, depth * (i64)sizeof(double), &filter->centre);
    void *operand = lane_allocate_lasting(work, places * depth * 2, &filter->operand);
    void *terms = lane_allocate_lasting(work, places * (i64)sizeof(term_chunk), &filter->terms);
    filter->loop = loop;
    filter->is_forced = is_forced;
    filter->bound = (filter_bound){gpu_frame_fit(work, &points->array, centre) * USUAL_LARGEST, SHARE,
                                   product_error(depth) + 2 * SUBTRACTION_ERROR};
    filter->shuffle = shuffle_of(built->count);
    round_arguments round = gpu_round_arguments(&built->rows, filter->bound, RIGHT_ROWS);
    round.shuffle = filter->shuffle;
    round_rows(work, round, built->rows.values, centre, operand, terms);
}

/* The sample holds about `fraction` of the k best. Its rank is five deviations above that, so a guess is seldom too
 * high, and the capacity is six above what such a guess lets through. */
static filter_plan plan_of(i64 n, int d, i64 k) {
    i64 tiles = divide_up(n, RIGHT_ROWS);
    double usual_rank = fmin((double)k, 10 + (double)k / 16);
    double wanted = sqrt(CANDIDATE_COST * usual_rank / (double)n / fmax(1, d / 128.0));
    for (i64 sampled = MIN(tiles, 1 + (i64)(wanted * (double)tiles));; sampled = MIN(tiles, 2 * sampled)) {
        double fraction = (double)sampled / (double)tiles;
        double expected = fraction * (double)k;
        double rank = fmin((double)k, ceil(expected + 5 * sqrt(expected) + 3));
        i64 slices = divide_up(MAXIMA_PER_RANK * (i64)rank, SAMPLE_STRIPS);
        if (slices <= sampled || sampled == tiles) {
            double most = 1.5 * (rank + 6 * sqrt(rank) + 8) / fraction + SPARE_CANDIDATES;
            return (filter_plan){.sample_tiles = (u32)sampled,
                                 .slices = (u32)MIN(slices, sampled),
                                 .rank = (u32)rank,
                                 .capacity = (u32)fmin(most, (double)n)};
        }
    }
}

static i64 maxima_bytes(i64 slices) {
    return slices * SAMPLE_STRIPS * (i64)sizeof(float);
}

static decide_arguments decide_arguments_of(const gpu_search *self, const gpu_structure *built) {
    return (decide_arguments){.search = self->arguments,
                              .points = built->rows.pack.source,
                              .bound = built->filter.bound,
                              .shuffle = built->filter.shuffle,
                              .capacity = self->filter.capacity,
                              .rank = self->filter.rank};
}

void gpu_filter_prepare(gpu_search *self, const gpu_structure *built) {
    const gpu_filter *filter = &built->filter;
    i64 k = self->arguments.k + (i64)self->base.request.skip_own_index;
    if (!filter->operand.buffer || (built->count < k * POINTS_PER_NEIGHBOR && !filter->is_forced)) {
        return;
    }
    filter_plan plan = {.capacity = MIN(built->count, SPARE_CANDIDATES + built->count / POINTS_PER_CANDIDATE)};
    plan = collects_balls(self) ? plan : plan_of(built->count, self->arguments.d, k);
    i64 candidate_bytes = (i64)sizeof(candidate) + (collects_balls(self) ? 0 : SLOT_BYTES);
    i64 places = operand_rows(built->count, RIGHT_ROWS);
    i64 operand_bytes = product_depth(self->arguments.d) * (i64)2 + (i64)sizeof(term_chunk);
    i64 row_bytes = operand_bytes + maxima_bytes(plan.slices) + plan.capacity * candidate_bytes + 3 * (i64)sizeof(u32);
    i64 fixed_bytes = self->base.owner->memory / MEMORY_SHARE + LEFT_ROWS * operand_bytes;
    i64 mask_bytes = self->mask ? places * (i64)sizeof(term_chunk) : 0;
    batch_cost *cost = &self->base.cost;
    /* A limit that leaves no room for a few queries at once is the direct kernel's. */
    if (cost->fixed_bytes + fixed_bytes + mask_bytes + 8 * (cost->row_bytes + row_bytes) >
        self->base.owner->memory / 3) {
        return;
    }
    cost->row_bytes += row_bytes;
    cost->fixed_bytes += fixed_bytes;
    cost->best_rows = MAX(LEFT_ROWS, BATCH_BYTES / row_bytes);
    plan.terms = self->mask ? lane_allocate(&self->shared, mask_bytes) : filter->terms.buffer;
    self->filter = plan;
    if (self->mask) {
        decide_arguments decide = decide_arguments_of(self, built);
        LAUNCH(&self->shared, per_item("filter_round", "mask_terms", places), decide, self->mask, filter->terms.buffer,
               plan.terms);
    }
}

static product_arguments sample_of(const gpu_search *self, product_arguments whole) {
    i64 items = (i64)self->shared.device->facts.units * SAMPLE_ITEMS_PER_UNIT;
    i64 wanted = MIN(items / divide_up(whole.row_count, LEFT_ROWS), self->shared.device->facts.units);
    i64 affordable = self->base.owner->memory / MEMORY_SHARE / maxima_bytes(whole.row_count);
    whole.column_tiles = self->filter.sample_tiles;
    whole.slices = (u32)MAX(self->filter.slices, MIN(whole.column_tiles, MIN(wanted, affordable)));
    return whole;
}

/* What the steps of one batch pass to each other. */
typedef struct {
    emit_arguments emit;
    decide_arguments decide;
    void *queries;
    void *terms;
    void *thresholds;
    void *counts;
    void *lists;
} filter_batch;

static kernel_call per_query(const char *program, const char *name, const gpu_flight *flight) {
    return (kernel_call){program, name, flight->batch.count * DECIDE_GROUP, DECIDE_GROUP, 0};
}

static void emit_candidates(const gpu_search *self, const gpu_filter *filter, lane *work, filter_batch *batch) {
    program_name program;
    LAUNCH(work, gpu_product_call(work, filter->loop, "filter_emit", "emit_candidates", batch->emit.product, &program),
           batch->emit, batch->queries, filter->operand.buffer, self->filter.terms, batch->thresholds, batch->counts,
           batch->lists);
}

static void find_best(const gpu_search *self, const gpu_structure *built, gpu_flight *flight, filter_batch *batch) {
    lane *work = &flight->work;
    const gpu_filter *filter = &built->filter;
    i64 count = flight->batch.count;
    product_arguments sample = sample_of(self, batch->emit.product);
    batch->decide.maxima = sample.slices * SAMPLE_STRIPS;
    void *maxima = lane_allocate(work, count * maxima_bytes(sample.slices));
    void *slot_distances = lane_allocate(work, count * batch->decide.capacity * (i64)sizeof(u64));
    void *slot_indices = lane_allocate(work, count * batch->decide.capacity * (i64)sizeof(u32));
    program_name program;
    LAUNCH(work, gpu_product_call(work, filter->loop, "filter_sample", "sample_scores", sample, &program), sample,
           batch->queries, filter->operand.buffer, self->filter.terms, maxima);
    LAUNCH(work, per_query("filter_decide", "guess_thresholds", flight), batch->decide, maxima, batch->terms,
           batch->thresholds, batch->counts, flight->failure_count);
    emit_candidates(self, filter, work, batch);
    LAUNCH(work, per_query("filter_decide", "decide_neighbors", flight), batch->decide, built->rows.values,
           flight->queries.values, batch->terms, batch->thresholds, batch->counts, batch->lists, slot_distances,
           slot_indices, flight->failure_count, flight->failures, flight->distances.buffer, flight->indices.buffer);
}

static void find_balls(const gpu_search *self, const gpu_structure *built, gpu_flight *flight, filter_batch *batch) {
    lane *work = &flight->work;
    lane_fill(work, batch->counts, 0, flight->batch.count);
    lane_fill(work, flight->failure_count, 0, 1);
    LAUNCH(work, per_item("filter_balls", "set_thresholds", flight->batch.count), batch->decide, batch->terms,
           flight->balls.limits, batch->thresholds);
    emit_candidates(self, &built->filter, work, batch);
    LAUNCH(work, per_query("filter_balls", "decide_balls", flight), batch->decide, built->rows.values,
           flight->queries.values, batch->terms, batch->counts, batch->lists, flight->failure_count, flight->failures,
           BALL_BUFFERS(flight->balls));
}

void gpu_filter_launch(const gpu_search *self, const gpu_structure *built, gpu_flight *flight) {
    lane *work = &flight->work;
    i64 count = flight->batch.count;
    round_arguments round = gpu_round_arguments(&flight->queries, built->filter.bound, LEFT_ROWS);
    filter_batch batch = {.emit = {gpu_product_of(work, count, built->count, round.depth, 1), self->filter.capacity, 0},
                          .decide = decide_arguments_of(self, built)};
    batch.decide.search = flight->arguments;
    batch.decide.queries = round.pack.source;
    batch.queries = lane_allocate(work, operand_rows(count, LEFT_ROWS) * round.depth * 2);
    batch.terms = lane_allocate(work, operand_rows(count, LEFT_ROWS) * (i64)sizeof(term_chunk));
    batch.thresholds = lane_allocate(work, count * (i64)sizeof(float));
    batch.counts = lane_allocate(work, count * (i64)sizeof(u32));
    batch.lists = lane_allocate(work, count * self->filter.capacity * (i64)sizeof(candidate));
    flight->failure_count = lane_allocate(work, sizeof(u32));
    flight->failures = lane_allocate(work, count * (i64)sizeof(u32));
    round_rows(work, round, flight->queries.values, built->filter.centre.buffer, batch.queries, batch.terms);
    (collects_balls(self) ? find_balls : find_best)(self, built, flight, &batch);
}
