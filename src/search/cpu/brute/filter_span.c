/* What the filter lets pass is measured while the span's own rows are still in the cache.
 *
 * Where a filter separates badly, two things bound the loss. A query that has measured too many points in vain
 * leaves the rest of the span to the direct kernel. And a worker whose last span let too much pass turns to the finer
 * filter. */
#include "search/cpu/brute/filter_span.h"

#include "base/memory.h"

enum {
    SURVIVOR_AXES = 64, /* measuring a survivor costs as much as if it had this many more */
    VAIN_DIVISOR = 6,   /* of a span, in long rows, that a query may measure in vain */
    FINER_DIVISOR = 32, /* of the pairs, in long rows, whose measuring costs what the finer filter adds */
    LONGEST_STAY = 64
};

/* The queries of a group that left a span, and the first point of it that each has not seen. */
typedef struct {
    i32 query;
    i32 resume;
} leaver;

/* The start of a worker's scratch. The rest is named in `span_task`. */
typedef struct {
    _Alignas(64) int stay; /* spans still to be done with the finer filter */
    int last_stay;
} worker_history;

typedef struct {
    const filter_batch *job;
    i64 first; /* point */
    i64 count;
    i64 vain; /* pairs that the filter failed to rule out */
    i64 measured;
    i64 leaver_count;
    worker_history *history;
    leaver *leavers;
    double *row;        /* room for a point, and then for a query */
    float *own_limits;  /* NULL, or the thresholds of the span's points, as queries */
    const word *panels; /* of the span's points */
    void *room;         /* for panels and their packing, and then for the direct kernel's block */
} span_task;

static i64 leaver_bytes(void) {
    return memory_lines(MOST_GROUP_QUERIES * (i64)sizeof(leaver));
}

static i64 panel_bytes(const filter_plan *plan) {
    return plan->levels ? plan->span * plan->packings[plan->levels - 1].row_words * (i64)sizeof(word) : 0;
}

i64 filter_worker_bytes(const filter_plan *plan, int d) {
    i64 room = plan->levels ? MAX(panel_bytes(plan) + packing_scratch_bytes(d), block_scratch_bytes(d)) : 0;
    return (i64)sizeof(worker_history) + leaver_bytes() + memory_lines(2 * (i64)d * (i64)sizeof(double)) + room;
}

static span_task task_for(const cpu_search *opened, int worker) {
    u8 *scratch = opened->scratch + worker * opened->worker_bytes;
    u8 *row = scratch + sizeof(worker_history) + leaver_bytes();
    return (span_task){.history = (worker_history *)scratch,
                       .leavers = (leaver *)(scratch + sizeof(worker_history)),
                       .row = (double *)row,
                       .room = row + memory_lines(2 * (i64)opened->base.request.points.d * (i64)sizeof(double))};
}

void filter_worker_start(const cpu_search *opened, int worker) {
    *task_for(opened, worker).history = (worker_history){0};
}

void *filter_worker_room(const cpu_search *opened, int worker) {
    return task_for(opened, worker).room;
}

static row_view point_at(const point_set *points, i64 row, double *spare) {
    if (points_are_scaled(points)) {
        points_read(points, row, 1, spare);
        return wide_row(spare);
    }
    return row_at(&points->array, row, spare);
}

/* In float64. A mutual search holds no copy of them. */
static const double *wide_query(const span_task *self, i64 query) {
    const brute_batch *held = &self->job->held;
    i64 d = held->batch->queries->d;
    if (held->queries) {
        return held->queries + query * d;
    }
    points_read(held->batch->queries, query, 1, self->row + d);
    return self->row + d;
}

/* Float32 queries are read where they are, which halves the traffic. */
static row_view query_at(const span_task *self, i64 query) {
    const search_batch *batch = self->job->held.batch;
    const nmst_array *queries = &batch->queries->array;
    if (queries->type == NMST_FLOAT32 && !points_are_scaled(batch->queries) && rows_are_read_in_place(queries) &&
        !self->job->is_reordered) {
        return row_in_place(queries, batch->first + query);
    }
    return wide_row(wide_query(self, query));
}

/* Offers a query to a point that is one too. Returns whether it was taken. */
static bool offer_back(const span_task *self, i64 point, i64 query, double distance) {
    shared_best *best = self->job->shared + point;
    bool is_taken = shared_may_admit(best, distance, (u32)query);
    if (is_taken) {
        shared_offer(best, self->job->held.search->kernels, &distance, 1, query);
    }
    return is_taken;
}

/* Measures the points whose bits are set, which count up from `first`. Returns how many were measured in vain. */
static int decide(span_task *self, i64 query, i64 first, u32 bits) {
    const cpu_search *opened = self->job->held.search;
    const point_set *points = &opened->base.request.points;
    shared_best *best = self->job->shared + query;
    const nmst_array *mask = opened->base.request.mask;
    for (u32 rest = mask ? bits : 0; rest; rest &= rest - 1) {
        bits ^= *array_at(mask, first + __builtin_ctz(rest), 0) ? rest & -rest : 0;
    }
    row_view x = query_at(self, query);
    double distances[MOST_TILE_COLUMNS];
    u32 taken = 0;
    int vain = 0;
    double (*measure)(row_view, row_view, int) =
        points->metric == METRIC_INNER ? opened->product->measure_inner : opened->product->measure;
    self->measured += count_ones(bits);
    for (; bits; bits &= bits - 1) {
        int lane = __builtin_ctz(bits);
        row_view y = point_at(points, first + lane, self->row);
        distances[lane] = measure(x, y, points->d);
        /* A filter has already left out the invalid rows. */
        bool is_taken = shared_may_admit(best, distances[lane], (u32)(first + lane)) &&
                        (self->job->plan.levels || row_is_valid(y, points->d));
        taken |= (u32)is_taken << lane;
        bool is_returned = self->own_limits && offer_back(self, first + lane, query, distances[lane]);
        vain += !is_taken && !is_returned;
    }
    if (taken) {
        shared_offer(best, opened->kernels, distances, taken, first);
    }
    return vain;
}

static void measure_span(span_task *self, i64 first_query, i64 end_query) {
    int d = self->job->held.search->base.request.points.d;
    for (i64 query = first_query; query < end_query; query++) {
        bool is_valid = row_is_valid(query_at(self, query), d);
        for (i64 done = 0; is_valid && done < self->count; done += MOST_TILE_COLUMNS) {
            decide(self, query, self->first + done, (u32)(((u64)1 << MIN(MOST_TILE_COLUMNS, self->count - done)) - 1));
        }
    }
}

static void pack_span(span_task *self, const packing *packed) {
    const short_copy *copy = self->job->plan.copy;
    self->panels = copy ? copy->panels + self->first * packed->row_words : self->room;
    if (copy) {
        return;
    }
    const search_request *request = &self->job->held.search->base.request;
    const filter_kernels *kernels = self->job->held.search->product;
    nmst_array rows = array_rows(&request->points.array, self->first, self->count);
    word *panels = self->room;
    kernels->pack(packed, &rows, points_scales(&request->points, self->first), SIDE_COLUMNS, panels,
                  (u8 *)self->room + panel_bytes(&self->job->plan));
    for (i64 i = 0; request->mask && i < self->count; i++) {
        if (*array_at(request->mask, self->first + i, 0)) {
            *packing_term(packed, panels, kernels->tile_columns, i) = NAN;
        }
    }
}

/* Nothing reaches an infinite threshold. */
static float threshold_of(const filter_batch *job, const packing *packed, float term, i64 query) {
    if (isnan(term)) {
        return INFINITY;
    }
    double limit = shared_limit(job->shared + query);
    if (packed->bound.length > 0) {
        return inner_threshold(packed->bound, (query_aim){job->scales[query], job->offsets[query]}, term, limit);
    }
    return filter_threshold(packed->bound, term, limit);
}

/* For the span's points whose bits are set, which count up from `first`. */
static void renew_own_limits(span_task *self, const packing *packed, i64 first, u32 bits) {
    for (; self->own_limits && bits; bits &= bits - 1) {
        i64 i = first + __builtin_ctz(bits);
        float term = *packing_term(packed, self->room, self->job->held.search->product->tile_columns, i);
        self->own_limits[i] = threshold_of(self->job, packed, term, self->first + i);
    }
}

/* Takes the panel that starts at `first_query` through the span. */
static void sift_panel(span_task *self, int level, i64 first_query) {
    const filter_batch *job = self->job;
    const filter_kernels *kernels = job->held.search->product;
    const packing *packed = job->plan.packings + level;
    const word *rows = job->panels[level] + first_query * packed->row_words;
    const word *terms = rows + (i64)WORD_TERM * kernels->tile_rows;
    i64 width = kernels->tile_columns;
    i64 allowance = job->plan.span * packed->d / (packed->d + SURVIVOR_AXES) / VAIN_DIVISOR;
    float thresholds[MOST_TILE_ROWS];
    sift_return back = {.thresholds = self->own_limits};
    i64 vain[MOST_TILE_ROWS] = {0};
    for (int row = 0; row < kernels->tile_rows; row++) {
        thresholds[row] = threshold_of(job, packed, terms[row].real, first_query + row);
        back.terms[row] = isnan(terms[row].real) ? INFINITY : terms[row].real;
    }
    u32 passed[MOST_TILE_ROWS];
    i64 end = divide_up(self->count, width);
    for (i64 panel = 0; panel < end;) {
        panel = self->own_limits ? kernels->sift_both(packed, rows, thresholds, &back, self->panels, panel, end, passed)
                                 : kernels->sift(packed, rows, thresholds, self->panels, panel, end, passed);
        if (panel == end) {
            break;
        }
        i64 first = self->first + panel++ * width;
        for (int row = 0; row < kernels->tile_rows; row++) {
            if (!passed[row]) {
                continue;
            }
            int missed = decide(self, first_query + row, first, passed[row]);
            renew_own_limits(self, packed, first - self->first, passed[row]);
            /* A ball never tightens, so even its hits are cheaper in the direct kernel once they are many. */
            vain[row] += job->held.search->base.request.goal == GOAL_BEST ? missed : count_ones(passed[row]);
            self->vain += missed;
            thresholds[row] = threshold_of(job, packed, terms[row].real, first_query + row);
            if (vain[row] > allowance && panel < end) {
                self->leavers[self->leaver_count++] = (leaver){(i32)(first_query + row), (i32)(panel * width)};
                self->vain += (end - panel) * width;
                thresholds[row] = back.terms[row] = INFINITY;
            }
        }
        bool is_anyone_left = false;
        for (int row = 0; row < kernels->tile_rows; row++) {
            is_anyone_left |= thresholds[row] < INFINITY;
        }
        end = is_anyone_left ? end : panel;
    }
}

/* The direct kernel, for what the leavers have not seen. */
static void scan_rest(span_task *self, int worker) {
    const cpu_search *opened = self->job->held.search;
    const point_set *points = &opened->base.request.points;
    i64 earliest = self->count;
    for (i64 i = 0; i < self->leaver_count; i++) {
        earliest = MIN(earliest, self->leavers[i].resume);
        self->measured += self->count - self->leavers[i].resume;
    }
    for (i64 done = earliest / BLOCK_SIZE * BLOCK_SIZE; done < self->count; done += BLOCK_SIZE) {
        if (call_should_stop(opened->base.owner, worker)) {
            return;
        }
        i64 first = self->first + done;
        block_load(points, first, MIN(BLOCK_SIZE, self->count - done), self->room);
        for (i64 i = 0; i < self->leaver_count; i++) {
            i64 seen = MAX(0, self->leavers[i].resume - done);
            if (seen >= BLOCK_SIZE) {
                continue;
            }
            i64 query = self->leavers[i].query;
            shared_best *best = self->job->shared + query;
            double distances[BLOCK_SIZE];
            u32 bits = opened->kernels->measure_block(points, self->room, wide_query(self, query),
                                                      self->own_limits ? INFINITY : shared_limit(best), distances);
            u32 taken = bits >> seen << seen;
            for (bits = self->own_limits ? taken : 0; bits; bits &= bits - 1) {
                offer_back(self, first + __builtin_ctz(bits), query, distances[__builtin_ctz(bits)]);
            }
            /* A ball takes every tie, and a list need not be locked to refuse one. */
            for (bits = opened->base.request.goal == GOAL_BEST ? taken : 0; bits; bits &= bits - 1) {
                int lane = __builtin_ctz(bits);
                taken ^= (u32)!shared_may_admit(best, distances[lane], (u32)(first + lane)) << lane;
            }
            if (taken) {
                shared_offer(best, opened->kernels, distances, taken, first);
            }
        }
    }
}

/* The coarse filter gets another try after each stay, since thresholds tighten as the search goes on. */
static void learn(worker_history *history, bool went_badly) {
    if (history->stay > 0) {
        history->stay--;
    } else {
        history->last_stay = went_badly ? MIN(2 * history->last_stay + 1, LONGEST_STAY) : 0;
        history->stay = history->last_stay / 2;
    }
}

static void sift_span(span_task *self, i64 first_query, i64 end_query, int worker) {
    const filter_batch *job = self->job;
    int level = self->history->stay > 0 ? job->plan.levels - 1 : 0;
    pack_span(self, job->plan.packings + level);
    i64 width = job->held.search->product->tile_columns;
    for (i64 first = 0; first < self->count; first += width) {
        renew_own_limits(self, job->plan.packings + level, first, (u32)(((u64)1 << width) - 1));
    }
    i64 height = job->held.search->product->tile_rows;
    i64 panels = divide_up(end_query - first_query, height);
    /* Workers start at different queries, or they would queue for the same lists. */
    i64 start = panels * worker / job->held.search->workers;
    for (i64 i = 0; i < panels; i++) {
        sift_panel(self, level, first_query + (start + i) % panels * height);
    }
    scan_rest(self, worker);
    i64 d = job->plan.packings[level].d;
    learn(self->history, self->vain * FINER_DIVISOR * (d + SURVIVOR_AXES) > self->count * panels * height * d);
}

void filter_span(const filter_batch *job, i64 first_point, i64 first_query, i64 end_query, bool serves_both,
                 int worker) {
    span_task self = task_for(job->held.search, worker);
    float own_limits[MOST_SPAN];
    self.own_limits = serves_both ? own_limits : NULL;
    self.job = job;
    self.first = first_point;
    self.count = MIN(job->plan.span, job->held.search->base.request.points.count - first_point);
    if (job->plan.levels) {
        sift_span(&self, first_query, end_query, worker);
    } else {
        measure_span(&self, first_query, end_query);
    }
    explanation_count(&job->held.search->base.owner->explanation, self.measured);
}
