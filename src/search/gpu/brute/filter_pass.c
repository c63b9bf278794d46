/* The host's side of filter_*.cl: sample, guess a threshold, emit the candidates, and decide. */
#include "base/memory.h"
#include "search/gpu/brute/brute.h"
#include "search/gpu/brute/filter.h"

#define HOPELESS_SHARE 0.75 /* of the queries, whose doom makes a main pass not worth running */
#define SATURATED_SHARE 0.9 /* of the maxima: a count that nears their number says only that there is a crowd */

enum {
    SAMPLE_ITEMS_PER_UNIT = 8,
    CALLS_PER_CHECKED_PASS = 4 /* the time of a main pass that is worth waiting for the sample's verdict */
};

static product_arguments sample_of(const gpu_search *self, const filter_plan *plan, product_arguments whole) {
    i64 items = (i64)self->shared.device->facts.units * SAMPLE_ITEMS_PER_UNIT;
    i64 wanted = MIN(items / divide_up(whole.row_count, LEFT_ROWS), self->shared.device->facts.units);
    i64 affordable = self->base.owner->memory / MEMORY_DIVISOR / maxima_bytes(whole.row_count);
    whole.column_tiles = plan->sample_tiles;
    whole.slices = (u32)MAX(plan->slices, MIN(whole.column_tiles, MIN(wanted, affordable)));
    return whole;
}

void gpu_filter_emit(const gpu_structure *built, gpu_queue *work, filter_batch *batch) {
    program_name program;
    batch->decide.capacity = batch->emit.capacity;
    batch->lists = queue_allocate(work, (i64)batch->rows.pack.count * batch->emit.capacity * (i64)sizeof(candidate));
    kernel_call kernel =
        gpu_product_call(work, built->filter.loop, batch->program, "emit_candidates", batch->emit.product, &program);
    if (batch->emit.product.column_tiles > 0) {
        LAUNCH(work, kernel, batch->emit, batch->queries, batch->points, batch->point_terms, batch->terms,
               batch->thresholds, batch->counts, batch->lists);
    }
}

void *gpu_filter_guess(const gpu_search *self, const gpu_structure *built, gpu_flight *flight, const filter_pass *pass,
                       filter_batch *batch) {
    gpu_queue *work = &flight->work;
    const device *on = &work->device->base;
    i64 count = pass->queries.pack.count;
    product_arguments sample = sample_of(self, &pass->plan, batch->emit.product);
    batch->decide.maxima = sample.slices * SAMPLE_STRIPS;
    double seconds = (double)count * built->count * gpu_product_seconds(on, built->filter.loop, self->arguments.d);
    if (pass->may_give_up && seconds >= CALLS_PER_CHECKED_PASS * cost_seconds(on, gpu_costs.call)) {
        double overflowing = pass->plan.rank * (double)pass->plan.fine_capacity / usual_candidates(&pass->plan, built);
        batch->decide.doom = (u32)ceil(fmin(overflowing, SATURATED_SHARE * batch->decide.maxima));
        batch->doomed = queue_allocate(work, sizeof(u32));
        queue_fill(work, batch->doomed, 0, 1);
    }
    void *maxima = queue_allocate(work, count * maxima_bytes(sample.slices));
    program_name program;
    LAUNCH(work, gpu_product_call(work, built->filter.loop, "filter_sample", "sample_scores", sample, &program), sample,
           batch->queries, batch->points, batch->point_terms, maxima);
    LAUNCH(work, per_query("filter_decide", "guess_thresholds", batch), batch->decide, maxima, batch->terms,
           batch->rows.extras, batch->thresholds, batch->counts, flight->failure_count, batch->doomed);
    return maxima;
}

void gpu_filter_decide(const gpu_structure *built, gpu_flight *flight, const filter_pass *pass, filter_batch *batch) {
    gpu_queue *work = &flight->work;
    i64 slots = (i64)batch->rows.pack.count * batch->decide.capacity;
    void *slot_distances = queue_allocate(work, slots * (i64)sizeof(u64));
    void *slot_indices = queue_allocate(work, slots * (i64)sizeof(u32));
    LAUNCH(work, per_query("filter_decide", "decide_neighbors", batch), batch->decide, built->rows.values,
           built->rows.extras, batch->rows.values, batch->rows.extras, batch->terms, batch->thresholds, batch->counts,
           batch->lists, slot_distances, slot_indices, pass->list, flight->failure_count, flight->failures,
           flight->distances.buffer, flight->indices.buffer);
}

/* If most lists would overflow, there is no main pass, and every query fails. */
static void give_up_if_doomed(gpu_queue *work, filter_batch *batch) {
    u32 doomed = 0;
    queue_read(work, batch->doomed, &doomed, sizeof doomed);
    if (doomed > HOPELESS_SHARE * batch->rows.pack.count) {
        queue_fill(work, batch->thresholds, bits_of_float(NAN), batch->rows.pack.count);
        batch->emit.product.column_tiles = 0;
    }
}

static void find_best(const gpu_search *self, const gpu_structure *built, gpu_flight *flight, const filter_pass *pass,
                      filter_batch *batch) {
    gpu_queue *work = &flight->work;
    void *maxima = gpu_filter_guess(self, built, flight, pass, batch);
    flight->is_coarse = false;
    if (pass->plan.allowance > 0) {
        filter_batch coarse = gpu_coarse_batch(self, work, batch);
        flight->is_coarse = gpu_coarse_crowd(self, built, work, maxima, batch, &coarse) < INFINITY;
        *batch = flight->is_coarse ? coarse : *batch;
    }
    if (batch->doomed && !flight->is_coarse) {
        give_up_if_doomed(work, batch);
    }
    gpu_filter_emit(built, work, batch);
    gpu_filter_decide(built, flight, pass, batch);
}

static void find_balls(const gpu_structure *built, gpu_flight *flight, filter_batch *batch) {
    gpu_queue *work = &flight->work;
    queue_fill(work, batch->counts, 0, flight->batch.count);
    queue_fill(work, flight->failure_count, 0, 1);
    LAUNCH(work, per_item("filter_balls", "set_thresholds", flight->batch.count), batch->decide, batch->terms,
           batch->rows.extras, flight->balls.limits, batch->thresholds);
    gpu_filter_emit(built, work, batch);
    LAUNCH(work, per_query("filter_balls", "decide_balls", batch), batch->decide, built->rows.values,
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

filter_batch gpu_filter_open(const gpu_search *self, const gpu_structure *built, gpu_flight *flight,
                             const filter_pass *pass) {
    gpu_queue *work = &flight->work;
    i64 count = pass->queries.pack.count;
    round_arguments round = gpu_round_arguments(&pass->queries, pass->frame.bound, LEFT_ROWS);
    filter_batch batch = {
        .program = "filter_emit",
        .emit = {gpu_product_of(work, count, built->count, round.depth, 1), pass->plan.fine_capacity, 0},
        .decide = {.search = flight->arguments,
                   .points = built->rows.pack.source,
                   .queries = round.pack.source,
                   .point_scales = built->rows.pack.scales,
                   .query_scales = round.pack.scales,
                   .bound = pass->frame.bound,
                   .shuffle = built->filter.shuffle,
                   .rank = pass->plan.rank,
                   .usual_length = USUAL_LARGEST / 4.0F * sqrtf((float)self->arguments.d)},
        .rows = pass->queries,
        .points = pass->frame.operand,
        .point_terms = pass->frame.terms};
    batch.decide.search.query_count = (u32)count;
    batch.decide.search.is_listed = pass->list != NULL;
    batch.queries = queue_allocate(work, operand_rows(count, LEFT_ROWS) * round.depth * 2);
    batch.terms = queue_allocate(work, operand_rows(count, LEFT_ROWS) * (i64)sizeof(term_chunk));
    batch.thresholds = queue_allocate(work, count * (i64)sizeof(float));
    batch.counts = flight->candidate_counts = queue_allocate(work, count * (i64)sizeof(u32));
    void *centre = pass->frame.centre;
    if (round.bound.length > 0) {
        centre = aim_queries(work, &round, &batch.rows, centre);
    }
    round_rows(work, round, &batch.rows, centre, batch.queries, batch.terms);
    return batch;
}

void gpu_filter_pass(const gpu_search *self, const gpu_structure *built, gpu_flight *flight, const filter_pass *pass) {
    filter_batch batch = gpu_filter_open(self, built, flight, pass);
    flight->failure_count = queue_allocate(&flight->work, sizeof(u32));
    flight->failures = queue_allocate(&flight->work, pass->queries.pack.count * (i64)sizeof(u32));
    if (collects_balls(self)) {
        find_balls(built, flight, &batch);
    } else {
        find_best(self, built, flight, pass, &batch);
    }
}

filter_pass gpu_filter_first_pass(const gpu_search *self, const gpu_structure *built, const gpu_flight *flight) {
    const gpu_filter *filter = &built->filter;
    return (filter_pass){flight->queries,
                         NULL,
                         self->filter,
                         {filter->bound, filter->centre.buffer, filter->operand.buffer, self->filter.terms},
                         false};
}

static void *gather(gpu_queue *work, void *values, layout *rows, void *list, i64 count, i64 columns) {
    i64 size = element_size(rows->type);
    array_arguments arguments = {*rows, count, columns};
    void *packed = queue_allocate(work, count * columns * size);
    LAUNCH(work, per_item("arrays", "gather_rows", count * columns), arguments, values, list, packed);
    *rows = (layout){columns * size, size, rows->type, 1};
    return packed;
}

void gpu_filter_select(gpu_queue *work, filter_pass *pass, void *list, u32 count) {
    gpu_source *queries = &pass->queries;
    pass->list = list;
    queries->pack.count = count;
    queries->values = gather(work, queries->values, &queries->pack.source, list, count, queries->pack.d);
    if (queries->pack.scales.present) {
        queries->extras = gather(work, queries->extras, &queries->pack.scales, list, count, 1);
    }
}

void gpu_filter_launch(const gpu_search *self, const gpu_structure *built, gpu_flight *flight) {
    filter_pass pass = gpu_filter_first_pass(self, built, flight);
    pass.may_give_up = true;
    flight->filter_rows = flight->batch.count;
    flight->block_count = flight->work.block_count;
    flight->is_coarse = false;
    gpu_filter_pass(self, built, flight, &pass);
}

/* Costs a read-back, so it is done only for a caller who asked. */
static void explain_pass(const gpu_search *self, gpu_flight *flight, const filter_pass *pass) {
    explanation *told = &self->base.owner->explanation;
    i64 bytes = pass->queries.pack.count * (i64)sizeof(u32);
    u32 *counts = told->text ? memory_allocate(bytes) : NULL;
    if (counts) {
        queue_read(&flight->work, flight->candidate_counts, counts, bytes);
        for (i64 row = 0; row < pass->queries.pack.count; row++) {
            explanation_count(told,
                              MIN(counts[row], flight->is_coarse ? pass->plan.capacity : pass->plan.fine_capacity));
        }
    }
    memory_free(counts);
    told->notes.arithmetic = flight->is_coarse ? "int8" : told->notes.arithmetic;
}

u32 gpu_filter_wait(const gpu_search *self, gpu_flight *flight, const filter_pass *pass) {
    u32 failed = 0;
    queue_read(&flight->work, flight->failure_count, &failed, sizeof failed);
    explain_pass(self, flight, pass);
    return failed;
}
