/* Brute force behind a filter. A task packs a span of the points, and takes a group of queries through it. What the
 * filter lets pass is measured while the span's own rows are still in the cache, and no copy of the set is made.
 *
 * Where a filter separates badly, two things bound the loss. A query that has measured too many points in vain
 * leaves the rest of the span to the direct kernel. And a worker whose span went badly turns to the finer filter. */
#include "base/frame.h"
#include "base/memory.h"
#include "base/pool.h"
#include "cpu/shared_best.h"

enum {
    TASKS_PER_WORKER = 8,
    FEWEST_GROUP_QUERIES = 96,
    WORKER_QUERIES = 512,
    FEWEST_BATCH_QUERIES = 2 * MOST_GROUP_QUERIES,
    LOAD_STEP = 4 * MOST_TILE_ROWS,
    WORKER_TERMS = 1 << 21, /* the least work that is worth a thread */
    READ_QUERIES = 16,      /* reading a point costs as much as this many queries */
    SURVIVOR_AXES = 64,     /* measuring a survivor costs as much as if it had this many more */
    VAIN_SHARE = 6,         /* of a span, in long rows, that a query may measure in vain */
    FINER_SHARE = 32,       /* of the pairs, in long rows, whose measuring costs what the finer filter adds */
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
    const cpu_search *search;
    const search_batch *batch;
    filter_plan plan;
    i64 groups;
    i64 group_size; /* whole panels */
    i64 spans;
    i64 span_step;
    double *queries;
    word *panels[MOST_LEVELS];
    shared_best *shared;
    best_list *lists;
    neighbor *items;
    atomic_bool *is_mismatched;
} filter_job;

typedef struct {
    const filter_job *job;
    i64 first; /* point */
    i64 count;
    i64 vain; /* pairs that the filter failed to rule out */
    i64 leaver_count;
    worker_history *history;
    leaver *leavers;
    double *row;
    void *room; /* for panels and their packing, and then for the direct kernel's block */
} span_task;

static i64 leaver_bytes(void) {
    return memory_lines(MOST_GROUP_QUERIES * (i64)sizeof(leaver));
}

static i64 panel_bytes(const filter_plan *plan) {
    return plan->levels ? plan->span * plan->packings[plan->levels - 1].row_words * (i64)sizeof(word) : 0;
}

static span_task task_for(const filter_job *job, int worker) {
    u8 *scratch = job->search->scratch + worker * job->search->worker_bytes;
    u8 *row = scratch + sizeof(worker_history) + leaver_bytes();
    return (span_task){.job = job,
                       .history = (worker_history *)scratch,
                       .leavers = (leaver *)(scratch + sizeof(worker_history)),
                       .row = (double *)row,
                       .room = row + memory_lines(job->search->base.request.points.d * (i64)sizeof(double))};
}

nmst_status cpu_filter_open(cpu_search *self, const search_batch *like) {
    const filter_plan *plan = &self->filter;
    const search_request *request = &self->base.request;
    int d = request->points.d;
    i64 query_bytes = d * (i64)sizeof(double);
    i64 room = plan->levels ? MAX(panel_bytes(plan) + packing_scratch_bytes(d), block_scratch_bytes(d)) : 0;
    i64 worker_bytes = (i64)sizeof(worker_history) + leaver_bytes() + memory_lines(query_bytes) + room;
    double terms = (double)request->points.count * d * (double)(like->count + READ_QUERIES);
    TRY(cpu_search_hire(self, (i64)fmin(1 + terms / WORKER_TERMS, INT32_MAX), worker_bytes, 0));
    for (int worker = 0; worker < self->workers; worker++) {
        *(worker_history *)(self->scratch + worker * self->worker_bytes) = (worker_history){0};
    }
    batch_cost *cost = &self->base.cost;
    cost->fixed_bytes += query_bytes; /* the centre */
    cost->row_bytes = query_bytes + best_bytes(request->k) + (i64)sizeof(shared_best);
    for (int level = 0; level < plan->levels; level++) {
        i64 packed_bytes = plan->packings[level].row_words * (i64)sizeof(word);
        cost->row_bytes += packed_bytes;
        cost->fixed_bytes += MOST_TILE_ROWS * packed_bytes;
    }
    cost->best_rows = MAX(FEWEST_BATCH_QUERIES, (i64)self->workers * WORKER_QUERIES);
    return NMST_OK;
}

static void load_task(void *context, i64 first, i64 end, int worker) {
    const filter_job *job = context;
    const search_request *request = &job->search->base.request;
    i64 d = request->points.d;
    nmst_array rows = array_rows(&job->batch->queries->array, job->batch->first + first, end - first);
    array_read(&rows, 0, array_size(&rows), job->queries + first * d);
    for (int level = 0; level < job->plan.levels; level++) {
        const packing *packed = job->plan.packings + level;
        job->search->kernels->filter.pack(packed, &rows, SIDE_ROWS, job->panels[level] + first * packed->row_words,
                                          task_for(job, worker).room);
    }
    for (i64 row = first; row < end; row++) {
        job->lists[row] = batch_list(request, job->batch, row, job->items);
        shared_start(job->shared + row, job->lists + row);
    }
}

/* Float32 queries are read where they are, which halves the traffic. */
static row_view query_at(const filter_job *job, i64 query) {
    const nmst_array *queries = &job->batch->queries->array;
    if (queries->type == NMST_FLOAT32 && rows_are_read_in_place(queries)) {
        return (row_view){array_at(queries, job->batch->first + query, 0), false};
    }
    return (row_view){(const u8 *)(job->queries + query * queries->columns), true};
}

/* Measures the points whose bits are set, which count up from `first`. Returns how many were measured in vain. */
static int decide(const span_task *self, i64 query, i64 first, u32 bits) {
    const cpu_search *opened = self->job->search;
    const point_set *points = &opened->base.request.points;
    shared_best *best = self->job->shared + query;
    row_view x = query_at(self->job, query);
    double distances[MOST_TILE_COLUMNS];
    u32 taken = 0;
    int vain = 0;
    for (; bits; bits &= bits - 1) {
        int lane = __builtin_ctz(bits);
        row_view y = row_at(&points->array, first + lane, self->row);
        distances[lane] = opened->kernels->filter.measure(x, y, points->d);
        /* A filter has already left out the invalid rows. */
        bool is_taken = shared_may_admit(best, distances[lane], (u32)(first + lane)) &&
                        (self->job->plan.levels || row_is_valid(y, points->d));
        taken |= (u32)is_taken << lane;
        vain += !is_taken;
    }
    if (taken) {
        shared_offer(best, opened->kernels, distances, taken, first);
    }
    return vain;
}

static void measure_span(const span_task *self, i64 first_query, i64 end_query) {
    int d = self->job->search->base.request.points.d;
    for (i64 query = first_query; query < end_query; query++) {
        bool is_valid = row_is_valid(query_at(self->job, query), d);
        for (i64 done = 0; is_valid && done < self->count; done += MOST_TILE_COLUMNS) {
            decide(self, query, self->first + done, (u32)(((u64)1 << MIN(MOST_TILE_COLUMNS, self->count - done)) - 1));
        }
    }
}

static void pack_span(const span_task *self, const packing *packed) {
    const search_request *request = &self->job->search->base.request;
    const filter_kernels *kernels = &self->job->search->kernels->filter;
    nmst_array rows = array_rows(&request->points.array, self->first, self->count);
    word *panels = self->room;
    kernels->pack(packed, &rows, SIDE_COLUMNS, panels, (u8 *)self->room + panel_bytes(&self->job->plan));
    i64 width = kernels->tile_columns;
    for (i64 first = 0; request->mask && first < self->count; first += width) {
        word *terms = panels + first * packed->row_words + WORD_TERM * width;
        for (i64 i = 0; i < MIN(width, self->count - first); i++) {
            terms[i].real = *array_at(request->mask, self->first + first + i, 0) ? NAN : terms[i].real;
        }
    }
}

/* Nothing reaches an infinite threshold. */
static float threshold_of(const packing *packed, float term, const shared_best *best) {
    return isnan(term) ? INFINITY : filter_threshold(packed->bound, term, shared_limit(best));
}

/* Takes the panel that starts at `first_query` through the span. */
static void sift_panel(span_task *self, int level, i64 first_query) {
    const filter_job *job = self->job;
    const filter_kernels *kernels = &job->search->kernels->filter;
    const packing *packed = job->plan.packings + level;
    const word *rows = job->panels[level] + first_query * packed->row_words;
    const word *terms = rows + (i64)WORD_TERM * kernels->tile_rows;
    const shared_best *shared = job->shared + first_query;
    i64 width = kernels->tile_columns;
    i64 allowance = job->plan.span * packed->d / (packed->d + SURVIVOR_AXES) / VAIN_SHARE;
    float thresholds[MOST_TILE_ROWS];
    i64 vain[MOST_TILE_ROWS] = {0};
    for (int row = 0; row < kernels->tile_rows; row++) {
        thresholds[row] = threshold_of(packed, terms[row].real, shared + row);
    }
    u32 passed[MOST_TILE_ROWS];
    i64 end = divide_up(self->count, width);
    for (i64 panel = 0; (panel = kernels->sift(packed, rows, thresholds, self->room, panel, end, passed)) < end;) {
        i64 first = self->first + panel++ * width;
        for (int row = 0; row < kernels->tile_rows; row++) {
            if (!passed[row]) {
                continue;
            }
            int missed = decide(self, first_query + row, first, passed[row]);
            /* A ball never tightens, so even its hits are cheaper in the direct kernel once they are many. */
            vain[row] += job->search->base.request.goal == GOAL_BEST ? missed : count_ones(passed[row]);
            self->vain += missed;
            thresholds[row] = threshold_of(packed, terms[row].real, shared + row);
            if (vain[row] > allowance && panel < end) {
                self->leavers[self->leaver_count++] = (leaver){(i32)(first_query + row), (i32)(panel * width)};
                self->vain += (end - panel) * width;
                thresholds[row] = INFINITY;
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
static void scan_rest(const span_task *self, int worker) {
    const cpu_search *opened = self->job->search;
    const point_set *points = &opened->base.request.points;
    i64 earliest = self->count;
    for (i64 i = 0; i < self->leaver_count; i++) {
        earliest = MIN(earliest, self->leavers[i].resume);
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
            u32 bits = opened->kernels->measure_block(self->room, self->job->queries + query * points->d, points->d,
                                                      shared_limit(best), distances);
            u32 taken = 0;
            for (bits = bits >> seen << seen; bits; bits &= bits - 1) {
                int lane = __builtin_ctz(bits);
                taken |= (u32)shared_may_admit(best, distances[lane], (u32)(first + lane)) << lane;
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
    const filter_job *job = self->job;
    int level = self->history->stay > 0 ? job->plan.levels - 1 : 0;
    pack_span(self, job->plan.packings + level);
    i64 height = job->search->kernels->filter.tile_rows;
    i64 panels = divide_up(end_query - first_query, height);
    /* Workers start at different queries, or they would queue for the same lists. */
    i64 start = panels * worker / job->search->workers;
    for (i64 i = 0; i < panels; i++) {
        sift_panel(self, level, first_query + (start + i) % panels * height);
    }
    scan_rest(self, worker);
    i64 d = job->plan.packings[level].d;
    learn(self->history, self->vain * FINER_SHARE * (d + SURVIVOR_AXES) > self->count * panels * height * d);
}

static void search_task(void *context, i64 task, i64 end_task, int worker) {
    (void)end_task;
    const filter_job *job = context;
    i64 first_query = task / job->spans * job->group_size;
    i64 count = MIN(job->group_size, job->batch->count - first_query);
    i64 turn = task % job->spans;
    span_task self = task_for(job, worker);
    self.first = turn * job->span_step % job->spans * job->plan.span;
    self.count = MIN(job->plan.span, job->search->base.request.points.count - self.first);
    if (job->plan.levels) {
        sift_span(&self, first_query, first_query + count, worker);
    } else {
        measure_span(&self, first_query, first_query + count);
    }
    job->search->base.owner->advanced += count * (turn + 1) / job->spans - count * turn / job->spans;
}

static void answer_task(void *context, i64 first, i64 end, int worker) {
    (void)worker;
    const filter_job *job = context;
    for (i64 row = first; row < end; row++) {
        job->search->kernels->answer(job->lists + row, 1, 0, job->batch, row, job->is_mismatched);
    }
}

/* Steps of about the golden ratio visit every span, and scatter them: in sorted rows, each would beat the last. */
static i64 scattering_step(i64 spans) {
    for (i64 step = 1 + (i64)(0.618 * (double)spans);; step++) {
        i64 divisor = spans;
        for (i64 rest = step; rest;) {
            i64 next = divisor % rest;
            divisor = rest;
            rest = next;
        }
        if (divisor == 1) {
            return step;
        }
    }
}

static nmst_status run_job(filter_job *job, double *centre) {
    const point_set *points = &job->search->base.request.points;
    call *owner = job->search->base.owner;
    int workers = job->search->workers;
    i64 count = job->batch->count;
    nmst_array sample = frame_sample(&points->array);
    double scale = job->plan.levels ? frame_fit(&sample, centre) : 1;
    for (int level = 0; level < job->plan.levels; level++) {
        job->plan.packings[level].centre = centre;
        job->plan.packings[level].bound.scale = scale;
    }
    job->spans = divide_up(points->count, job->plan.span);
    job->span_step = scattering_step(job->spans);
    i64 wanted = workers > 1 ? divide_up((i64)workers * TASKS_PER_WORKER, job->spans) : 1;
    i64 groups = MAX(divide_up(count, MOST_GROUP_QUERIES), MIN(wanted, count / FEWEST_GROUP_QUERIES));
    job->group_size = divide_up(divide_up(count, groups), MOST_TILE_ROWS) * MOST_TILE_ROWS;
    job->groups = divide_up(count, job->group_size);
    TRY(pool_run(owner, workers, count, LOAD_STEP, load_task, job));
    TRY(pool_run(owner, workers, job->groups * job->spans, 1, search_task, job));
    return pool_run(owner, workers, count, LOAD_STEP, answer_task, job);
}

nmst_status cpu_filter_run(cpu_search *self, const search_batch *batch) {
    const search_request *request = &self->base.request;
    i64 query_bytes = request->points.d * (i64)sizeof(double);
    filter_job job = {.search = self, .batch = batch, .plan = self->filter, .is_mismatched = &self->is_mismatched};
    double *centre = memory_allocate(query_bytes);
    job.queries = memory_allocate(batch->count * query_bytes);
    job.shared = memory_allocate(batch->count * (i64)sizeof(shared_best));
    job.lists = memory_allocate(batch->count * (i64)sizeof(best_list));
    job.items = memory_allocate(batch_items(request, batch, 1) * (i64)sizeof(neighbor));
    bool is_allocated = centre && job.queries && job.shared && job.lists && job.items;
    for (int level = 0; level < job.plan.levels; level++) {
        i64 words = (batch->count + MOST_TILE_ROWS) * job.plan.packings[level].row_words;
        job.panels[level] = memory_allocate(words * (i64)sizeof(word));
        is_allocated = is_allocated && job.panels[level];
    }
    nmst_status status = is_allocated ? run_job(&job, centre) : NMST_ERROR_MEMORY;
    for (int level = 0; level < job.plan.levels; level++) {
        memory_free(job.panels[level]);
    }
    memory_free(centre);
    memory_free(job.queries);
    memory_free(job.shared);
    memory_free(job.lists);
    memory_free(job.items);
    return status;
}
