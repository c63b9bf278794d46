/* Boxes round chunks, and which queries they rule out. Every step of the reference distance is monotone, so the same
 * formula over the gaps between two boxes is an exact lower bound for their points. */
#include "base/memory.h"
#include "base/pool.h"
#include "ops/private_chunk.h"
#include "ops/radius.h"

enum {
    BLOCK_VALUES = 768,
    SMOOTH_PLACES = 64,
    STEP_VALUES = 1 << 15
};
#define ROUNDING_SLACK 1e-13 /* far over the 1e-15 of a unit vector, and the rounding of a few angles up to 720° */
#define LOOSEST_SHARE 0.1

typedef struct {
    point_set points;
    const double *period;
    const nmst_private_boxes *runs;
    const nmst_private_boxes *sources;
    double limit;
    const double *bounds;
    u8 *flags;
    i64 block_rows;
    i64 scratch_bytes; /* for each worker: a block of points, then a list of sources */
    u8 *scratch;
} box_job;

typedef struct {
    const double *low;
    const double *high;
} box;

static box box_at(const box_job *job, const nmst_private_boxes *boxes, i64 number) {
    const double *low = boxes->edges + 2 * number * job->points.d;
    return (box){low, low + job->points.d};
}

static i64 run_end(const box_job *job, i64 run) {
    return MIN((run + 1) * job->runs->run, job->points.count);
}

static double *block_of(const box_job *job, int worker) {
    return (double *)(job->scratch + worker * job->scratch_bytes);
}

/* Wrapped, as a search would see them. */
static void read_block(const box_job *job, i64 first, i64 count, double *values) {
    int d = job->points.d;
    points_read(&job->points, first, count, values);
    for (i64 i = 0; job->period && i < count * d; i++) {
        values[i] = coordinate_is_valid(values[i]) ? reference_wrap(values[i], job->period[i % d]) : NAN;
    }
}

INLINE void widen(double *restrict low, double *restrict high, const double *points, i64 count, int d) {
    for (const double *point = points; point < points + count * d; point += d) {
        if (!point_is_valid(point, d)) {
            continue;
        }
        for (int axis = 0; axis < d; axis++) {
            low[axis] = MIN(low[axis], point[axis]);
            high[axis] = MAX(high[axis], point[axis]);
        }
    }
}

static double longest_side(box some, int d) {
    double longest = 0;
    for (int axis = 0; axis < d; axis++) {
        longest = MAX(longest, some.high[axis] - some.low[axis]);
    }
    return longest;
}

/* Two corners of a box round some places, from the sines of the first and the last alone. False if it would be loose.
 *
 * Take the straight line between those two in (lon, lat), and let s = |Δlon| + |Δlat| in radians. Along it, no
 * component of the unit vector has a second derivative over s², so none leaves its chord by over s²/8. No first
 * derivative is over 1, so a place that strays from the line moves a component by at most as much as it strays. */
static bool bound_smooth(const box_job *job, i64 first, i64 count, double *block) {
    double *lon = block;
    double *lat = block + count;
    array_read(&job->points.array, first, count, lon);
    array_read(&job->points.latitudes, first, count, lat);
    double east = lon[count - 1] - lon[0];
    double north = lat[count - 1] - lat[0];
    double pace = 1 / (double)(count - 1);
    double stray = 0;
    for (i64 i = 0; i < count; i++) {
        double own = fabs(lon[i] - lon[0] - (double)i * pace * east) + fabs(lat[i] - lat[0] - (double)i * pace * north);
        stray = own > stray ? own : stray; /* NaN has no position to cover */
    }
    double span = (fabs(east) + fabs(north)) * RADIANS_PER_DEGREE;
    double slack = span * span / 8 + stray * RADIANS_PER_DEGREE + ROUNDING_SLACK;
    unit_vector one = sphere_vector(lon[0], lat[0]);
    unit_vector other = sphere_vector(lon[count - 1], lat[count - 1]);
    double ends[2][3] = {{one.x, one.y, one.z}, {other.x, other.y, other.z}};
    for (int axis = 0; axis < 3; axis++) {
        block[axis] = MIN(ends[0][axis], ends[1][axis]) - slack;
        block[3 + axis] = MAX(ends[0][axis], ends[1][axis]) + slack;
    }
    return !isnan(one.x + other.x) && slack < LOOSEST_SHARE * longest_side((box){block, block + 3}, 3);
}

/* An image is smooth only along each of its rows. */
static i64 block_length(const box_job *job, i64 first) {
    i64 columns = job->points.array.columns;
    return job->points.are_places ? MIN(SMOOTH_PLACES, columns - first % columns) : job->block_rows;
}

static void bound_task(void *context, i64 first, i64 end, int worker) {
    const box_job *job = context;
    int d = job->points.d;
    double *block = block_of(job, worker);
    for (i64 run = first; run < end; run++) {
        double *low = job->runs->edges + 2 * run * d;
        for (int axis = 0; axis < d; axis++) {
            low[axis] = INFINITY;
            low[d + axis] = -INFINITY;
        }
        i64 count = 0;
        for (i64 row = run * job->runs->run; row < run_end(job, run); row += count) {
            count = MIN(block_length(job, row), run_end(job, run) - row);
            if (job->points.are_places && count > 2 && bound_smooth(job, row, count, block)) {
                widen(low, low + 3, block, 2, 3);
            } else {
                read_block(job, row, count, block);
                widen(low, low + d, block, count, d);
            }
        }
    }
}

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

/* Whether a run in reach of a box is better sent whole. Testing a place takes its sines, a good part of a search. */
static bool is_worth_sending(const box_job *job, box run, box source) {
    int d = job->points.d;
    return is_inside(run, source, d) || (job->points.are_places && longest_side(run, d) < longest_side(source, d));
}

/* The widest limit of queries [first, end). It is finite, which rules out empty boxes. */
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

static nmst_status for_each_run(box_job *job, const nmst_call_options *call_options, pool_task *task) {
    call owner;
    TRY(call_begin(&owner, call_options));
    int d = job->points.d;
    job->block_rows = divide_up(BLOCK_VALUES, d);
    job->scratch_bytes = memory_lines(8 * (job->block_rows * d + (job->sources ? job->sources->count : 0)));
    job->scratch = memory_allocate(owner.threads * job->scratch_bytes);
    i64 step = divide_up(STEP_VALUES, job->runs->run * d);
    nmst_status status =
        job->scratch ? pool_run(&owner, owner.threads, job->runs->count, step, task, job) : NMST_ERROR_MEMORY;
    memory_free(job->scratch);
    return call_end(&owner, status);
}

nmst_status nmst_private_bound(const nmst_private_chunk *chunk, const nmst_call_options *call_options,
                               const nmst_private_boxes *boxes) {
    box_job job = {.period = chunk->period, .runs = boxes};
    TRY(chunk_points(chunk, &job.points));
    return for_each_run(&job, call_options, bound_task);
}

static nmst_status prepare(box_job *job, const nmst_private_chunk *queries, const nmst_private_limit *limit,
                           const nmst_call_options *call_options) {
    call owner;
    TRY(chunk_points(queries, &job->points));
    TRY(call_begin(&owner, call_options));
    job->period = queries->period;
    job->limit = radius_limit(limit->max_distance, chunk_form(job->points.are_places, limit->squared));
    job->bounds = limit->bounds;
    return call_end(&owner, NMST_OK);
}

nmst_status nmst_private_flag_queries(const nmst_private_chunk *queries, const nmst_private_boxes *runs,
                                      const nmst_private_limit *limit, const nmst_private_boxes *sources,
                                      const nmst_call_options *call_options, uint8_t *flags) {
    box_job job = {.runs = runs, .sources = sources, .flags = flags};
    TRY(prepare(&job, queries, limit, call_options));
    return for_each_run(&job, call_options, flag_queries_task);
}

/* Against one box round all the runs, so that the cost is not runs × sources. */
static void flag_boxes(const box_job *job, double *hull) {
    int d = job->points.d;
    for (int axis = 0; axis < d; axis++) {
        hull[axis] = INFINITY;
        hull[d + axis] = -INFINITY;
    }
    widen(hull, hull + d, job->runs->edges, 2 * job->runs->count, d);
    double limit = limit_of(job, 0, job->points.count);
    for (i64 source = 0; source < job->sources->count; source++) {
        job->flags[source] = is_within(job, (box){hull, hull + d}, box_at(job, job->sources, source), limit);
    }
}

nmst_status nmst_private_flag_boxes(const nmst_private_chunk *queries, const nmst_private_boxes *runs,
                                    const nmst_private_limit *limit, const nmst_private_boxes *sources,
                                    const nmst_call_options *call_options, uint8_t *flags) {
    call owner;
    box_job job = {.runs = runs, .sources = sources, .flags = flags};
    TRY(prepare(&job, queries, limit, call_options));
    TRY(call_begin(&owner, call_options));
    double *hull = memory_allocate(2 * (i64)job.points.d * (i64)sizeof(double));
    nmst_status status = hull ? NMST_OK : NMST_ERROR_MEMORY;
    if (hull) {
        flag_boxes(&job, hull);
    }
    memory_free(hull);
    return call_end(&owner, status);
}
