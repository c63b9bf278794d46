/* Further passes, for the queries that a filter has failed to answer. The direct kernel comes last.
 *
 * A guess from a sample may let a crowd through, so they first try a threshold from all the points, in float16. The
 * error of rounding grows with the distance from the centre, so those that fail again go in groups, each about one of
 * its own queries, for as long as that repays rounding the points again. Longer lists then serve rows that tie. */
#include "base/memory.h"
#include "gpu/sort/radix.h"
#include "search/gpu/brute/brute.h"
#include "search/gpu/brute/filter.h"

#define GROUP_GROWTH 1.4
#define GOOD_SHARE 0.3  /* of a trial's queries, whose success makes the same worth trying for the rest */
#define MOST_CREDIT 3.0 /* the rounds that may go by with no gain */

enum {
    POINTS_PER_CANDIDATE = 32, /* with fewer, the direct kernel is as fast */
    FIRST_GROUPS = 12,
    UNSORTED_BITS = 16, /* of a distance's high word, which leaves it good to a sixteenth */
    MOST_EXPONENT = 900
};

typedef struct {
    const gpu_search *search;
    const gpu_structure *built;
    gpu_flight *flight;
    u32 count;
    u32 *rows; /* in the flight, of the queries that have no answer yet */
    u32 *keys; /* room for as many */
} retry;

/* What the direct kernel would take for one query. */
static double direct_seconds(const retry *self) {
    return self->built->count *
           pair_seconds(&self->flight->work.device->base, gpu_costs.brute.direct, self->search->arguments.d);
}

static double pass_seconds(const retry *self, u32 count) {
    const device *on = &self->flight->work.device->base;
    double product = gpu_product_seconds(on, self->built->filter.loop, self->search->arguments.d);
    return cost_seconds(on, gpu_costs.call) + (double)operand_rows(count, LEFT_ROWS) * self->built->count * product;
}

/* Takes the last `count` queries through a pass, keeps those that fail, and returns how many did not. */
static u32 try_last(retry *self, filter_pass pass, u32 count) {
    gpu_queue *work = &self->flight->work;
    u32 *rows = self->rows + self->count - count;
    gpu_filter_select(work, &pass, queue_upload(work, rows, count * (i64)sizeof *rows), count);
    pass.plan.allowance = 0;
    gpu_filter_pass(self->search, self->built, self->flight, &pass);
    u32 failed = gpu_filter_wait(self->search, self->flight, &pass);
    if (failed > 0) {
        queue_read(work, self->flight->failures, rows, failed * (i64)sizeof *rows);
    }
    queue_rewind(work, self->flight->block_count);
    self->count -= count - failed;
    return count - failed;
}

/* Lists may grow to `longest`, in the memory that the whole batch's had. */
static u32 try_thoroughly(retry *self, u32 count, i64 longest) {
    filter_pass pass = gpu_filter_first_pass(self->search, self->built, self->flight);
    filter_plan *plan = &pass.plan;
    i64 longer = MIN(plan->capacity * self->flight->filter_rows / count / 2, longest);
    plan->fine_capacity = (u32)MAX(longest ? plan->capacity : plan->fine_capacity, longer);
    plan->sample_tiles = (u32)divide_up(self->built->count, RIGHT_ROWS);
    plan->rank = self->search->arguments.k + self->search->base.request.skip_own_index;
    plan->slices = (u32)MIN(divide_up((i64)MAXIMA_PER_RANK * plan->rank, SAMPLE_STRIPS), plan->sample_tiles);
    return try_last(self, pass, count);
}

static void try_all_thoroughly(retry *self, i64 longest) {
    u32 tried = MIN(self->count, LEFT_ROWS);
    u32 rest = self->count - tried;
    if (tried > 0 && try_thoroughly(self, tried, longest) >= GOOD_SHARE * tried && rest > 0) {
        /* Those that have just failed swap with as many untried ones. */
        for (u32 i = 0, failed = self->count - rest; i < MIN(failed, rest); i++) {
            u32 row = self->rows[i];
            self->rows[i] = self->rows[self->count - 1 - i];
            self->rows[self->count - 1 - i] = row;
        }
        try_thoroughly(self, rest, longest);
    }
}

/* Makes one query the centre, and puts those that are nearest to it last. Returns a scale that suits `size` of them. */
static double centre_on(retry *self, u32 pivot, u32 size, void *centre) {
    gpu_queue *work = &self->flight->work;
    const gpu_source *queries = &self->flight->queries;
    pivot_arguments arguments = {queries->pack, pivot, product_depth(queries->pack.d)};
    arguments.pack.count = self->count;
    void *list = queue_upload(work, self->rows, self->count * (i64)sizeof *self->rows);
    gpu_keyed order = gpu_keyed_allocate(work, self->count);
    LAUNCH(work, per_item("filter_round", "measure_from_pivot", (i64)self->count * REFERENCE_SUMS), arguments,
           queries->values, queries->extras, list, order.keys[0], order.rows[0], centre);
    gpu_keyed_sort(work, &order, self->count, UNSORTED_BITS, 32);
    queue_read(work, order.rows[0], self->rows, self->count * (i64)sizeof(u32));
    queue_read(work, order.keys[0], self->keys, self->count * (i64)sizeof(u32));
    /* A group that reaches too far should still serve its nearest members. */
    double near = double_of_bits((u64)~self->keys[self->count - 1 - MIN(size - 1, size / 8 + 1)] << 32);
    int exponent = 0;
    frexp(sqrt(near / queries->pack.d), &exponent);
    return near > 0 ? ldexp(USUAL_LARGEST, MIN(-exponent, MOST_EXPONENT)) : self->built->filter.bound.scale;
}

static u32 try_group(retry *self, u32 pivot, u32 size) {
    gpu_queue *work = &self->flight->work;
    filter_pass pass = gpu_filter_first_pass(self->search, self->built, self->flight);
    filter_frame *frame = &pass.frame;
    i64 depth = product_depth(self->search->arguments.d);
    i64 positions = operand_rows(self->built->count, RIGHT_ROWS);
    frame->centre = queue_allocate(work, depth * (i64)sizeof(double));
    frame->operand = queue_allocate(work, positions * depth * 2);
    frame->terms = queue_allocate(work, positions * (i64)sizeof(term_chunk));
    frame->bound.scale = centre_on(self, pivot, size, frame->centre);
    gpu_filter_round(work, self->built, frame);
    frame->terms = gpu_filter_mask(self->search, self->built, work, frame->terms);
    return try_last(self, pass, size);
}

static void try_in_groups(retry *self) {
    const device *on = &self->flight->work.device->base;
    double values = (double)self->built->count * self->search->arguments.d;
    double rounding = values * cost_seconds(on, gpu_costs.brute.rounding);
    double usual = self->built->filter.is_forced ? direct_seconds(self) : rounding + pass_seconds(self, 1);
    double credit = MOST_CREDIT * usual;
    double size = (double)self->count / FIRST_GROUPS;
    for (u32 round = 1; credit > 0 && self->count > 0 && self->count * direct_seconds(self) >= usual; round++) {
        u32 count = (u32)MIN(operand_rows((i64)size + 1, LEFT_ROWS), self->count);
        u32 answered = try_group(self, self->rows[round * 0x9E3779B1U % self->count], count);
        credit = fmin(credit + answered * direct_seconds(self) - usual, MOST_CREDIT * usual);
        size = fmax(GROUP_GROWTH * answered, count / 2.0);
        queue_pause(&self->flight->work);
        credit = self->flight->work.status == NMST_OK ? credit : 0;
    }
}

/* Whether the memory limit leaves room for this, beside the batches. */
static bool has_room(const retry *self, i64 bytes) {
    batch_cost cost = self->search->base.cost;
    i64 row_bytes = (i64)(3 * sizeof(u32) + KEYED_ROW_BYTES + (self->search->arguments.d + 1) * sizeof(double)) +
                    maxima_bytes(1 + self->search->arguments.k / 8);
    return cost.fixed_bytes + cost.row_bytes * self->flight->filter_rows +
               (bytes + self->count * row_bytes) * 17 / 16 <=
           self->search->base.owner->memory;
}

/* Returns how many are left. */
static u32 try_again(const gpu_search *opened, const gpu_structure *built, gpu_flight *flight, u32 failed) {
    gpu_queue *work = &flight->work;
    retry self = {opened, built, flight, failed, NULL, NULL};
    /* The direct kernel takes as long for one query as for a tile of them. */
    bool pays = built->filter.is_forced ||
                2 * pass_seconds(&self, self.count) < MAX(self.count, TILE_QUERIES) * direct_seconds(&self);
    if (self.count == 0 || collects_balls(opened) || !pays || !has_room(&self, 0)) {
        return self.count;
    }
    self.keys = memory_allocate(self.count * (i64)(sizeof *self.keys + sizeof *self.rows));
    if (!self.keys) {
        queue_fail(work, NMST_ERROR_MEMORY);
        return 0;
    }
    self.rows = self.keys + self.count;
    queue_read(work, flight->failures, self.rows, self.count * (i64)sizeof *self.rows);
    queue_rewind(work, flight->block_count);
    try_all_thoroughly(&self, 0);
    i64 frame_bytes =
        operand_rows(built->count, RIGHT_ROWS) * (product_depth(opened->arguments.d) + (i64)sizeof(term_chunk)) * 2;
    if (built->filter.bound.length == 0 && has_room(&self, frame_bytes)) {
        try_in_groups(&self);
    }
    try_all_thoroughly(&self, built->count / POINTS_PER_CANDIDATE);
    flight->failures = self.count ? queue_upload(work, self.rows, self.count * (i64)sizeof *self.rows) : NULL;
    memory_free(self.keys);
    return self.count;
}

void gpu_filter_rescue(const gpu_search *self, const gpu_structure *built, gpu_flight *flight, u32 failed) {
    explanation *told = &self->base.owner->explanation;
    u32 left = try_again(self, built, flight, failed);
    told->notes.unfiltered += left;
    explanation_count(told, (i64)left * built->count);
    if (left > 0) {
        gpu_direct_launch(self, built, flight, flight->failures, left);
    }
}

void gpu_filter_finish(const gpu_search *self, const gpu_structure *built, gpu_flight *flight) {
    filter_pass first = gpu_filter_first_pass(self, built, flight);
    gpu_filter_rescue(self, built, flight, gpu_filter_wait(self, flight, &first));
}
