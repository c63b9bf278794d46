/* A search of the points against themselves, in which each product serves both of its rows.
 *
 * The sample first gives every row a limit on its k-th distance, and the rows are sorted by that. They then take their
 * turns in steps, from the highest limit down, against the columns that have not yet had theirs. A row's limit is at
 * least that of any such column, so its list has all that the column needs of it, and hands that on.
 *
 * A stray, whose list overflowed, has handed on nothing. So it stays among the columns. */
#include "gpu/sort/radix.h"
#include "search/gpu/brute/brute.h"
#include "search/gpu/brute/filter.h"

#define CARRIED_PER_CANDIDATE 5.0 /* the room of a row, over the candidates that it is likely to have */
#define FEWEST_CARRIED_PER_CANDIDATE 3.0

enum {
    STEPS = 32, /* one step's rows meet each other twice */
    FEWEST_STEP_ROWS = 4096,
    FEWEST_STEPS = 12,
    OWN_ROW_BYTES = KEYED_ROW_BYTES + 4 * sizeof(u32) + sizeof(term_chunk) + 2 * sizeof(double)
};

typedef struct {
    const gpu_search *search;
    const gpu_structure *built;
    gpu_flight *flight;
    mutual_arguments step;
    gpu_keyed order;
    void *columns;
    void *column_terms;
    void *column_rows;
    void *carried;
    void *carried_counts;
    void *strays;
    void *stray_count;
} mutual;

void gpu_mutual_prepare(gpu_search *self, const gpu_structure *built) {
    if (!self->filter.capacity || !self->is_own || self->mask || collects_balls(self) ||
        built->filter.bound.length > 0) {
        return;
    }
    const device *on = &self->shared.device->base;
    batch_cost *cost = &self->base.cost;
    i64 n = built->count;
    int d = self->arguments.d;
    /* Blocks are rounded up, and the index's own operand in int8 is a temporary. */
    i64 room = self->base.owner->memory / 9 * 8 - cost->fixed_bytes -
               (n + RIGHT_ROWS) * (OWN_ROW_BYTES + self->answer_bytes + product_depth(d) * (i64)2 +
                                   (self->filter.allowance > 0 ? gpu_coarse_row_bytes(d) : 0));
    i64 row_bytes = cost->row_bytes + (d + 1) * (i64)sizeof(double);
    double timely = launch_seconds(on) / ((double)n * gpu_product_seconds(on, built->filter.loop, d));
    i64 rows = MIN(MAX(n / STEPS, built->filter.is_forced ? RIGHT_ROWS : FEWEST_STEP_ROWS), room / 3 / row_bytes);
    rows = (i64)fmin((double)rows, timely) / RIGHT_ROWS * RIGHT_ROWS;
    i64 carried = MIN((room - rows * row_bytes) / n / (i64)sizeof(candidate), self->filter.capacity);
    double needed = fmin(FEWEST_CARRIED_PER_CANDIDATE * usual_candidates(&self->filter, built), self->filter.capacity);
    if (rows > 0 && (double)carried >= needed &&
        (built->filter.is_forced || n >= (i64)FEWEST_STEPS * FEWEST_STEP_ROWS)) {
        self->filter.step_rows = (u32)rows;
        self->filter.most_carried = (u32)carried;
        self->base.takes_all = true;
    }
}

/* The shuffle that undoes another, by the extended Euclidean algorithm. */
static row_shuffle inverse_of(row_shuffle shuffle) {
    i64 rests[2] = {shuffle.count, shuffle.step};
    i64 factors[2] = {0, 1};
    for (int i = 0; rests[1 - i] > 0; i = 1 - i) {
        factors[i] -= rests[i] / rests[1 - i] * factors[1 - i];
        rests[i] %= rests[1 - i];
    }
    i64 factor = factors[rests[0] == 0];
    return (row_shuffle){shuffle.count, (u32)(factor < 0 ? factor + shuffle.count : factor)};
}

/* Returns the mean crowd in int8, which is infinite where that would not pay. */
static double key_rows(mutual *self) {
    gpu_queue *work = &self->flight->work;
    const filter_plan *plan = &self->search->filter;
    mutual_arguments step = self->step;
    int kept = work->block_count;
    double crowd = 0;
    double coarse_rows = 0;
    for (; step.first < self->built->count && work->status == NMST_OK; step.first += step.count) {
        filter_pass pass = gpu_filter_first_pass(self->search, self->built, self->flight);
        pass.queries.pack.first += step.first;
        pass.queries.pack.count = step.count = MIN(plan->step_rows, self->built->count - step.first);
        filter_batch batch = gpu_filter_open(self->search, self->built, self->flight, &pass);
        void *maxima = gpu_filter_guess(self->search, self->built, self->flight, &pass, &batch);
        LAUNCH(work, per_item("filter_mutual", "key_rows", step.count), step, batch.terms, batch.thresholds,
               self->order.keys[0], self->order.rows[0]);
        if (plan->allowance > 0) {
            filter_batch coarse = gpu_coarse_batch(self->search, work, &batch);
            double own = gpu_coarse_crowd(self->search, self->built, work, maxima, &batch, &coarse);
            crowd += own < INFINITY ? own * step.count : 0;
            coarse_rows += own < INFINITY ? step.count : 0;
        }
        queue_rewind(work, kept);
        queue_pause(work);
    }
    return 2 * coarse_rows > self->built->count ? crowd / coarse_rows : INFINITY;
}

static void choose_arithmetic(mutual *self, double crowd) {
    const filter_plan *plan = &self->search->filter;
    mutual_arguments *step = &self->step;
    double usual = usual_candidates(plan, self->built);
    step->is_coarse = self->flight->is_coarse =
        plan->allowance == INFINITY || FEWEST_CARRIED_PER_CANDIDATE * usual * crowd <= plan->most_carried;
    double wanted = CARRIED_PER_CANDIDATE * usual * (step->is_coarse ? fmax(crowd, 1) : 1);
    step->most_carried = (u32)fmin(wanted, plan->most_carried);
    step->capacity = step->is_coarse ? plan->capacity : plan->fine_capacity;
    step->bound = step->is_coarse ? coarse_bound(step->bound) : step->bound;
    u32 depth = product_depth(self->search->arguments.d);
    step->chunks = (step->is_coarse ? coarse_depth(depth) : depth) / CHUNK_COLUMNS;
}

static void place_columns(const mutual *self, void *list, u32 first, u32 count) {
    const filter_plan *plan = &self->search->filter;
    mutual_arguments step = self->step;
    step.first = first;
    step.count = count;
    if (count > 0) {
        LAUNCH(&self->flight->work,
               per_item("filter_mutual", "place_columns", operand_rows(count, RIGHT_ROWS) * step.chunks), step, list,
               step.is_coarse ? plan->coarse_points : self->built->filter.operand.buffer,
               step.is_coarse ? plan->coarse_terms : plan->terms, self->columns, self->column_terms, self->column_rows);
    }
}

static void *slice_list(gpu_queue *work, void *list, u32 first, u32 count) {
    mutual_arguments step = {.first = first, .count = count};
    void *slice = queue_allocate(work, count * (i64)sizeof(u32));
    LAUNCH(work, per_item("filter_mutual", "slice_list", count), step, list, slice);
    return slice;
}

/* Returns the number of failures so far. */
static u32 take_step(const mutual *self, u32 stray_count) {
    gpu_flight *flight = self->flight;
    gpu_queue *work = &flight->work;
    mutual_arguments step = self->step;
    filter_pass pass = gpu_filter_first_pass(self->search, self->built, flight);
    gpu_filter_select(work, &pass, slice_list(work, self->order.rows[0], step.first, step.count), step.count);
    filter_batch batch = gpu_filter_open(self->search, self->built, flight, &pass);
    batch = step.is_coarse ? gpu_coarse_batch(self->search, work, &batch) : batch;
    batch.points = self->columns;
    batch.point_terms = self->column_terms;
    batch.emit.product =
        gpu_product_of(work, step.count, (i64)step.first + step.count + stray_count, batch.emit.product.depth, 1);
    batch.decide.shuffle.step = 1;
    LAUNCH(work, per_item("filter_mutual", "open_lists", step.count), step, self->order.keys[0], batch.terms,
           batch.thresholds, batch.counts);
    gpu_filter_emit(self->built, work, &batch);
    LAUNCH(work, per_query("filter_mutual", "exchange_candidates", &batch), step, self->order.keys[0],
           self->column_rows, batch.terms, batch.thresholds, batch.counts, batch.lists, self->carried_counts,
           self->carried, self->stray_count, self->strays);
    gpu_filter_decide(self->built, flight, &pass, &batch);
    return gpu_filter_wait(self->search, flight, &pass);
}

/* Returns the number of failures. */
static u32 take_steps(mutual *self) {
    gpu_queue *work = &self->flight->work;
    mutual_arguments *step = &self->step;
    u32 n = self->built->count;
    u32 step_rows = self->search->filter.step_rows;
    i64 positions = operand_rows(n, RIGHT_ROWS);
    self->columns = queue_allocate(work, positions * step->chunks * (i64)sizeof(half_chunk));
    self->column_terms = queue_allocate(work, positions * (i64)sizeof(term_chunk));
    self->column_rows = queue_allocate(work, positions * (i64)sizeof(u32));
    self->carried = queue_allocate(work, (i64)n * step->most_carried * (i64)sizeof(candidate));
    self->carried_counts = queue_allocate(work, n * (i64)sizeof(u32));
    self->strays = queue_allocate(work, n * (i64)sizeof(u32));
    self->stray_count = queue_allocate(work, sizeof(u32));
    queue_fill(work, self->carried_counts, 0, n);
    queue_fill(work, self->stray_count, 0, 1);
    place_columns(self, self->order.rows[0], 0, n);
    int kept = work->block_count;
    u32 failed = 0;
    u32 stray_count = 0;
    for (u32 end = n; end > 0 && work->status == NMST_OK; end = step->first) {
        step->first = (end - 1) / step_rows * step_rows;
        step->count = end - step->first;
        place_columns(self, self->strays, end, stray_count);
        failed = take_step(self, stray_count);
        queue_read(work, self->stray_count, &stray_count, sizeof stray_count);
        queue_rewind(work, kept);
        work->owner->explanation.notes.batches += step->first > 0;
        work->owner->advanced = n - (i64)((double)step->first * step->first / n);
        queue_pause(work);
    }
    return failed;
}

void gpu_mutual_run(const gpu_search *opened, const gpu_structure *built, gpu_flight *flight) {
    gpu_queue *work = &flight->work;
    filter_bound bound = built->filter.bound;
    flight->queries = built->rows;
    flight->failure_count = queue_allocate(work, sizeof(u32));
    void *failures = flight->failures = queue_allocate(work, built->count * (i64)sizeof(u32));
    int kept = work->block_count;
    mutual self = {.search = opened,
                   .built = built,
                   .flight = flight,
                   .step = {.bound = bound,
                            .limit = opened->arguments.limit,
                            .limit_per_reach = 2 / (1 + bound.balance) / bound.scale / bound.scale,
                            .unshuffle = inverse_of(built->filter.shuffle)},
                   .order = gpu_keyed_allocate(work, built->count)};
    choose_arithmetic(&self, key_rows(&self));
    gpu_keyed_sort(work, &self.order, built->count, REACH_DROPPED_BITS, 32);
    u32 failed = take_steps(&self);
    for (u32 first = 0; first < failed && work->status == NMST_OK; first += opened->filter.step_rows) {
        u32 count = MIN(opened->filter.step_rows, failed - first);
        queue_rewind(work, kept);
        queue_pause(work);
        flight->failures = slice_list(work, failures, first, count);
        flight->filter_rows = opened->filter.step_rows;
        flight->block_count = work->block_count;
        gpu_filter_rescue(opened, built, flight, count);
    }
}
