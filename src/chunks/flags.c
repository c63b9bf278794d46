/* The queries and chunks that bounding boxes rule out. Every step of the reference distance is monotone, so the same
 * formula over the gaps between two boxes is an exact lower bound for their points. */
#include "base/memory.h"
#include "chunks/boxes.h"
#include "search/radius.h"

INLINE bool is_within(const box_job *job, box one, box other, double limit) {
    /* A sum only grows, so one gap past the limit settles it. That is how nearly every test ends. */
    for (int axis = 0; axis < job->points.d && !job->period; axis++) {
        double gap = MAX(one.low[axis] - other.high[axis], other.low[axis] - one.high[axis]);
        if (gap > 0 && gap * gap > limit) {
            return false;
        }
    }
    double sums[REFERENCE_SUMS] = {0};
    for (int axis = 0; axis < job->points.d; axis++) {
        double above = one.low[axis] - other.high[axis];
        double below = other.low[axis] - one.high[axis];
        double way = MAX(MAX(above, below), 0);
        way = job->period ? reference_way(way, -MIN(above, below), job->period[axis]) : way;
        sums[axis % REFERENCE_SUMS] += way * way;
    }
    double total = 0;
    for (int i = 0; i < REFERENCE_SUMS; i++) {
        total += sums[i];
    }
    return total <= limit;
}

static bool is_inside(box inner, box outer, int d) {
    bool inside = true;
    for (int axis = 0; axis < d; axis++) {
        inside &= outer.low[axis] <= inner.low[axis] && inner.high[axis] <= outer.high[axis];
    }
    return inside;
}

/* Whether to flag all the queries of a run that is in reach of a box, with no test of each. Testing a place means
 * computing its sines, which is much of what searching for it costs. */
static bool is_worth_sending(const box_job *job, box run, box source) {
    int d = job->points.d;
    return is_inside(run, source, d) || (job->points.are_places && longest_side(run, d) < longest_side(source, d));
}

/* The largest limit on D among queries [first, end). It is finite, so an empty box is never in reach. */
static double limit_of(const box_job *job, i64 first, i64 end) {
    double widest = job->bounds ? 0 : job->limit;
    for (i64 row = first; job->bounds && row < end; row++) {
        widest = MAX(widest, job->bounds[row]);
    }
    return MIN(widest, job->limit);
}

/* Tests each query of a run against the sources that are listed. */
static void flag_singly(const box_job *job, i64 run, const i64 *listed, i64 listed_count, double *block) {
    int d = job->points.d;
    for (i64 first = run * job->runs->run; first < run_end(job, run); first += job->block_rows) {
        i64 count = MIN(job->block_rows, run_end(job, run) - first);
        read_block(job, first, count, block);
        for (i64 row = first; row < first + count; row++) {
            const double *point = block + (row - first) * d;
            double limit = limit_of(job, row, row + 1);
            for (i64 i = 0; i < listed_count && !job->flags[row] && point_is_valid(point, d); i++) {
                job->flags[row] = is_within(job, (box){point, point}, box_at(job, job->sources, listed[i]), limit);
            }
        }
    }
}

static void flag_queries_task(void *context, i64 first, i64 end, int worker) {
    const box_job *job = context;
    double *block = block_of(job, worker);
    i64 *listed = (i64 *)(block + job->block_rows * job->points.d);
    for (i64 run = first; run < end; run++) {
        box own = box_at(job, job->runs, run);
        double limit = limit_of(job, run * job->runs->run, run_end(job, run));
        i64 count = 0;
        bool is_covered = false;
        for (i64 source = 0; source < job->sources->count && !is_covered; source++) {
            box other = box_at(job, job->sources, source);
            if (is_within(job, own, other, limit)) {
                listed[count++] = source;
                is_covered = is_worth_sending(job, own, other);
            }
        }
        for (i64 row = run * job->runs->run; is_covered && row < run_end(job, run); row++) {
            job->flags[row] = true;
        }
        if (count && !is_covered) {
            flag_singly(job, run, listed, count, block);
        }
    }
}

static void flag_runs_task(void *context, i64 first, i64 end, int worker) {
    (void)worker;
    const box_job *job = context;
    for (i64 run = first; run < end; run++) {
        bool is_near = false;
        for (i64 source = 0; source < job->sources->count && !is_near; source++) {
            is_near = is_within(job, box_at(job, job->runs, run), box_at(job, job->sources, source), job->limit);
        }
        job->flags[run] = is_near;
    }
}

/* Tests each source against the bounding box of all the runs, so that the cost is not runs × sources. */
static nmst_status flag_boxes(const box_job *job) {
    int d = job->points.d;
    double *hull = memory_allocate(2 * (i64)d * (i64)sizeof(double));
    TRY(hull ? NMST_OK : NMST_ERROR_MEMORY);
    empty(hull, d);
    widen(hull, hull + d, job->runs->edges, 2 * job->runs->count, d);
    double limit = limit_of(job, 0, job->points.count);
    for (i64 source = 0; source < job->sources->count; source++) {
        job->flags[source] = is_within(job, (box){hull, hull + d}, box_at(job, job->sources, source), limit);
    }
    memory_free(hull);
    return NMST_OK;
}

/* With no task for the runs, it flags the sources. */
static nmst_status flag(box_job job, const nmst_private_chunk *queries, const nmst_private_limit *limit,
                        const nmst_call_options *call_options, pool_task *task) {
    call owner;
    TRY(chunk_points(queries, &job.points));
    TRY(call_begin(&owner, call_options));
    job.period = queries->period;
    job.limit = radius_limit(limit->max_distance, metric_form(points_metric(&job.points), limit->squared));
    job.bounds = limit->bounds;
    return call_end(&owner, task ? for_each_run(&owner, &job, task) : flag_boxes(&job));
}

nmst_status nmst_private_flag_runs(const nmst_private_chunk *queries, const nmst_private_boxes *runs,
                                   const nmst_private_limit *limit, const nmst_private_boxes *sources,
                                   const nmst_call_options *call_options, uint8_t *flags) {
    return flag((box_job){.runs = runs, .sources = sources, .flags = flags}, queries, limit, call_options,
                flag_runs_task);
}

nmst_status nmst_private_flag_queries(const nmst_private_chunk *queries, const nmst_private_boxes *runs,
                                      const nmst_private_limit *limit, const nmst_private_boxes *sources,
                                      const nmst_call_options *call_options, uint8_t *flags) {
    return flag((box_job){.runs = runs, .sources = sources, .flags = flags}, queries, limit, call_options,
                flag_queries_task);
}

nmst_status nmst_private_flag_boxes(const nmst_private_chunk *queries, const nmst_private_boxes *runs,
                                    const nmst_private_limit *limit, const nmst_private_boxes *sources,
                                    const nmst_call_options *call_options, uint8_t *flags) {
    return flag((box_job){.runs = runs, .sources = sources, .flags = flags}, queries, limit, call_options, NULL);
}
