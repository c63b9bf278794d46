/* Brute force behind a filter. A task packs spans of the points in turn, and takes a group of queries through each, so
 * no copy of the set is made. */
#include "base/memory.h"
#include "base/pool.h"
#include "search/cpu/brute/far_groups.h"

enum {
    WORKER_QUERIES = 512,
    FEWEST_BATCH_QUERIES = 2 * MOST_GROUP_QUERIES,
    LOAD_STEP = 4 * MOST_TILE_ROWS,
    WORKER_TERMS = 1 << 21, /* the least work that is worth a thread */
    FEWEST_MUTUAL_POINTS = 384,
    FEWEST_MUTUAL_COLUMNS = 24, /* with fewer, the second test takes what the products save */
    READ_QUERIES = 16           /* reading a point costs as much as this many queries */
};

typedef struct {
    const filter_batch *work;
    filter_tasks tasks;
    i64 span_step;
} sift_job;

/* Every row's list must then be held at once. */
static void consider_mutual(cpu_search *self, const search_batch *like) {
    const search_request *request = &self->base.request;
    filter_plan *plan = &self->filter;
    batch_cost *cost = &self->base.cost;
    i64 row_bytes = cost->row_bytes - (request->points.d - 3) * (i64)sizeof(double); /* with the cosine's scales */
    plan->is_mutual = plan->levels && !plan->copy && searches_itself(request, like) && request->goal == GOAL_BEST &&
                      !request->mask && request->points.metric != METRIC_INNER &&
                      request->points.d >= FEWEST_MUTUAL_COLUMNS && like->count >= FEWEST_MUTUAL_POINTS &&
                      cost->fixed_bytes + like->count * row_bytes <= self->base.owner->memory &&
                      !far_groups_exist(self, &request->points, 0, like->count);
    plan->span = plan->is_mutual ? filter_mutual_span(plan, like->count) : plan->span;
    self->base.takes_all = plan->is_mutual;
}

nmst_status cpu_filter_open(cpu_search *self, const search_batch *like) {
    const filter_plan *plan = &self->filter;
    const search_request *request = &self->base.request;
    int d = request->points.d;
    double terms = (double)request->points.count * d * (double)(like->count + READ_QUERIES);
    TRY(cpu_search_hire(self, (i64)fmin(1 + terms / WORKER_TERMS, INT32_MAX), filter_worker_bytes(plan, d), 0));
    for (int worker = 0; worker < self->workers; worker++) {
        filter_worker_start(self, worker);
    }
    batch_cost *cost = &self->base.cost;
    cost->fixed_bytes += d * (i64)sizeof(double); /* the centre */
    cost->row_bytes = brute_row_bytes(request) + (i64)(sizeof(shared_best) + sizeof(query_aim));
    for (int level = 0; level < plan->levels; level++) {
        i64 packed_bytes = plan->packings[level].row_words * (i64)sizeof(word);
        cost->row_bytes += packed_bytes;
        cost->fixed_bytes += MOST_TILE_ROWS * packed_bytes;
    }
    cost->best_rows = MAX(FEWEST_BATCH_QUERIES, (i64)self->workers * WORKER_QUERIES);
    consider_mutual(self, like);
    return NMST_OK;
}

static void aim_query(const filter_batch *work, i64 row) {
    const packing *packed = work->plan.packings;
    const double *query = work->held.queries + row * packed->d;
    double sums[3] = {0};
    for (int axis = 0; axis < packed->d; axis++) {
        sums[0] += query[axis] * query[axis];
        sums[1] += query[axis] * packed->centre[axis];
        sums[2] += fabs(query[axis] * packed->centre[axis]);
    }
    query_aim aim = inner_aim(packed->bound, packed->d, sums[0], sums[1], sums[2]);
    work->scales[row] = aim.scale;
    work->offsets[row] = aim.offset;
}

static void load_task(void *context, i64 first, i64 end, int worker) {
    (void)worker;
    const filter_batch *work = context;
    brute_batch_load(&work->held, first, end);
    for (i64 row = first; row < end; row++) {
        shared_start(work->shared + row, work->held.lists + row);
    }
}

static void pack_task(void *context, i64 first, i64 end, int worker) {
    const filter_batch *work = context;
    const brute_batch *held = &work->held;
    const point_set *queries = held->batch->queries;
    nmst_array rows = array_rows(&queries->array, held->batch->first + first, end - first);
    const double *scales = points_scales(queries, held->batch->first + first);
    if (work->is_reordered) {
        rows = nmst_host_array(held->queries + first * queries->d, NMST_FLOAT64, end - first, queries->d);
        scales = NULL;
    }
    for (i64 row = first; work->plan.levels && work->plan.packings->bound.length > 0 && row < end; row++) {
        aim_query(work, row);
        scales = work->scales + first;
    }
    for (int level = 0; level < work->plan.levels; level++) {
        const packing *packed = work->plan.packings + level;
        held->search->product->pack(packed, &rows, scales, SIDE_ROWS, work->panels[level] + first * packed->row_words,
                                    filter_worker_room(held->search, worker));
    }
}

static void sift_task(void *context, i64 task, i64 end_task, int worker) {
    (void)end_task;
    const sift_job *job = context;
    const filter_batch *work = job->work;
    call *owner = work->held.search->base.owner;
    i64 spans = job->tasks.spans;
    i64 first_query = task * job->tasks.turns / spans * job->tasks.group_size;
    i64 count = MIN(job->tasks.group_size, work->count - first_query);
    i64 first_turn = task * job->tasks.turns % spans;
    for (i64 turn = first_turn; turn < first_turn + job->tasks.turns && !call_should_stop(owner, worker); turn++) {
        filter_span(work, turn * job->span_step % spans * work->plan.span, first_query, first_query + count, false,
                    worker);
        owner->advanced += count * (turn + 1) / spans - count * turn / spans;
    }
}

/* A group's own spans come first, and give its lists their first limits. */
static void own_spans_task(void *context, i64 group, i64 end_group, int worker) {
    (void)end_group;
    const sift_job *job = context;
    i64 first = group * job->tasks.group_size;
    i64 end = MIN(first + job->tasks.group_size, job->work->count);
    for (i64 point = first; point < end && !call_should_stop(job->work->held.search->base.owner, worker);
         point += job->work->plan.span) {
        filter_span(job->work, point, first, end, false, worker);
    }
}

/* A group meets a span of a later group, or else does nothing. */
static void mutual_task(void *context, i64 task, i64 end_task, int worker) {
    (void)end_task;
    const sift_job *job = context;
    const filter_batch *work = job->work;
    i64 size = job->tasks.group_size;
    i64 spans = job->tasks.spans;
    i64 groups = divide_up(work->count, size);
    i64 first = task % groups * size;
    i64 point = (task / groups * job->span_step + first / work->plan.span) % spans * work->plan.span;
    if (point >= first + size) {
        filter_span(work, point, first, first + size, true, worker);
    }
    work->held.search->base.owner->advanced += task % groups == 0 ? work->count / spans : 0;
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

static nmst_status sift_queries(filter_batch *work) {
    const cpu_search *self = work->held.search;
    call *owner = self->base.owner;
    if (work->count == 0) {
        return NMST_OK;
    }
    filter_tasks tasks = filter_tasks_of(&work->plan, &self->base, work->count, self->workers);
    sift_job job = {work, tasks, scattering_step(tasks.spans)};
    i64 groups = divide_up(work->count, tasks.group_size);
    TRY(pool_run(owner, self->workers, work->count, LOAD_STEP, pack_task, work));
    if (!work->plan.is_mutual) {
        return pool_run(owner, self->workers, groups * tasks.spans / tasks.turns, 1, sift_task, &job);
    }
    TRY(pool_run(owner, self->workers, groups, 1, own_spans_task, &job));
    return pool_run(owner, self->workers, groups * tasks.spans, 1, mutual_task, &job);
}

static nmst_status run_batch(filter_batch *work, double *centre) {
    const cpu_search *self = work->held.search;
    const point_set *points = &self->base.request.points;
    packing *packings = work->plan.packings;
    if (work->plan.levels && !work->plan.copy) {
        packing_fit(packings, &points->array, points->metric, centre);
    }
    for (int level = 1; level < work->plan.levels; level++) {
        packing_share(packings + level, packings);
    }
    TRY(pool_run(self->base.owner, self->workers, work->held.batch->count, LOAD_STEP, load_task, work));
    far_groups groups = far_groups_gather(work);
    work->count = groups.starts[0];
    TRY(sift_queries(work));
    for (int group = 0; group < groups.count; group++) {
        filter_batch part = *work;
        part.held.queries += groups.starts[group] * points->d;
        part.shared += groups.starts[group];
        part.count = groups.starts[group + 1] - groups.starts[group];
        points_read(points, groups.centres[group], 1, centre);
        TRY(sift_queries(&part));
    }
    return brute_batch_answer(&work->held);
}

nmst_status cpu_filter_run(cpu_search *self, const search_batch *batch) {
    filter_batch work = {.plan = self->filter};
    double *centre = memory_allocate(self->base.request.points.d * (i64)sizeof(double));
    work.shared = memory_allocate(batch->count * (i64)sizeof(shared_best));
    work.scales = memory_allocate(batch->count * (i64)sizeof(query_aim));
    work.offsets = work.scales ? work.scales + batch->count : NULL;
    bool is_allocated = brute_batch_open(&work.held, self, batch, 1) == NMST_OK && centre && work.shared && work.scales;
    for (int level = 0; level < work.plan.levels; level++) {
        i64 words = (batch->count + MOST_TILE_ROWS) * work.plan.packings[level].row_words;
        work.panels[level] = memory_allocate(words * (i64)sizeof(word));
        is_allocated = is_allocated && work.panels[level];
    }
    nmst_status status = is_allocated ? run_batch(&work, centre) : NMST_ERROR_MEMORY;
    for (int level = 0; level < work.plan.levels; level++) {
        memory_free(work.panels[level]);
    }
    memory_free(centre);
    memory_free(work.shared);
    memory_free(work.scales);
    brute_batch_close(&work.held);
    return status;
}
