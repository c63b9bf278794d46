/* Bounding boxes of a chunk's points, and the queries that they rule out. A run is the points that one box covers.
 * Every step of the reference distance is monotone, so the same formula over the gaps between two boxes is an exact
 * lower bound for their points. */
#include "base/memory.h"
#include "base/pool.h"
#include "chunks/chunk.h"
#include "search/radius.h"

enum {
    BLOCK_VALUES = 768,
    PATCH_LINES = 8,
    PATCH_COLUMNS = 32,
    STEP_VALUES = 1 << 15
};
#define ROUNDING_SLACK 1e-13 /* far over the 1e-15 of a unit vector, and the rounding of the slack itself */
#define LOOSEST_FRACTION 0.1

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

/* Reads points, and wraps them into the periodic box as a search would. */
static void read_block(const box_job *job, i64 first, i64 count, double *values) {
    int d = job->points.d;
    points_read(&job->points, first, count, values);
    for (i64 i = 0; job->period && i < count * d; i++) {
        values[i] = coordinate_is_valid(values[i]) ? reference_wrap(values[i], job->period[i % d]) : NAN;
    }
}

static void empty(double *edges, int d) {
    for (int axis = 0; axis < d; axis++) {
        edges[axis] = INFINITY;
        edges[d + axis] = -INFINITY;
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

/* A rectangle of points: `columns` consecutive ones from each of `lines` lines of an image. */
typedef struct {
    i64 first;
    i64 columns;
    i64 lines;
} window;

static i64 line_start(const box_job *job, window some, i64 line) {
    return some.first + line * job->points.array.columns;
}

static window window_of(const box_job *job, i64 run) {
    const nmst_private_boxes *runs = job->runs;
    if (!runs->lines) {
        return (window){run * runs->run, run_end(job, run) - run * runs->run, 1};
    }
    const nmst_array *image = &job->points.array;
    i64 across = divide_up(image->columns, runs->run);
    i64 top = run / across * runs->lines;
    i64 left = run % across * runs->run;
    return (window){top * image->columns + left, MIN(runs->run, image->columns - left),
                    MIN(runs->lines, image->rows - top)};
}

typedef struct {
    double least;
    double most;
} interval;

/* The range of a patch's angles, ignoring NaN. It is kept for each column, so that the comparisons vectorise. */
static interval range_of(const box_job *job, const nmst_array *angles, window patch) {
    double least[PATCH_COLUMNS];
    double most[PATCH_COLUMNS];
    for (i64 i = 0; i < PATCH_COLUMNS; i++) {
        least[i] = INFINITY;
        most[i] = -INFINITY;
    }
    double values[PATCH_COLUMNS];
    for (i64 line = 0; line < patch.lines; line++) {
        array_read(angles, line_start(job, patch, line), patch.columns, values);
        for (i64 i = 0; i < patch.columns; i++) {
            least[i] = values[i] < least[i] ? values[i] : least[i];
            most[i] = values[i] > most[i] ? values[i] : most[i];
        }
    }
    interval range = {INFINITY, -INFINITY};
    for (i64 i = 0; i < patch.columns; i++) {
        range = (interval){MIN(range.least, least[i]), MAX(range.most, most[i])};
    }
    return range;
}

/* Two corners of a box round a patch of places, from their ranges of longitude and latitude. False if it would be
 * loose.
 *
 * No component of the unit vector has a second derivative over 1, in radians. So within those ranges none leaves the
 * bilinear blend of its values at the four corners by over (Δlon² + Δlat²)/8. */
static bool bound_patch(const box_job *job, window patch, double *edges) {
    interval lon = range_of(job, &job->points.array, patch);
    interval lat = range_of(job, &job->points.latitudes, patch);
    empty(edges, 3);
    for (int corner = 0; corner < 4; corner++) {
        unit_vector vector = sphere_vector(corner % 2 ? lon.most : lon.least, corner / 2 ? lat.most : lat.least);
        if (isnan(vector.x)) {
            return false;
        }
        widen(edges, edges + 3, (double[]){vector.x, vector.y, vector.z}, 1, 3);
    }
    double east = (lon.most - lon.least) * RADIANS_PER_DEGREE;
    double north = (lat.most - lat.least) * RADIANS_PER_DEGREE;
    double slack = (east * east + north * north) / 8 + ROUNDING_SLACK;
    for (int axis = 0; axis < 3; axis++) {
        edges[axis] -= slack;
        edges[3 + axis] += slack;
    }
    return slack < LOOSEST_FRACTION * longest_side((box){edges, edges + 3}, 3);
}

static void widen_by_patch(const box_job *job, window patch, double *block, double *low) {
    int d = job->points.d;
    if (points_are_degrees(&job->points) && bound_patch(job, patch, block)) {
        widen(low, low + 3, block, 2, 3);
        return;
    }
    for (i64 line = 0; line < patch.lines; line++) {
        read_block(job, line_start(job, patch, line), patch.columns, block);
        widen(low, low + d, block, patch.columns, d);
    }
}

static void bound_task(void *context, i64 first, i64 end, int worker) {
    const box_job *job = context;
    i64 width = job->points.are_places ? PATCH_COLUMNS : job->block_rows;
    for (i64 run = first; run < end; run++) {
        double *low = job->runs->edges + 2 * run * job->points.d;
        empty(low, job->points.d);
        window whole = window_of(job, run);
        for (i64 top = 0; top < whole.lines; top += PATCH_LINES) {
            for (i64 left = 0; left < whole.columns; left += width) {
                window patch = {line_start(job, whole, top) + left, MIN(width, whole.columns - left),
                                MIN(PATCH_LINES, whole.lines - top)};
                widen_by_patch(job, patch, block_of(job, worker), low);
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

static nmst_status for_each_run(box_job *job, const nmst_call_options *call_options, pool_task *task) {
    call owner;
    TRY(call_begin(&owner, call_options));
    int d = job->points.d;
    job->block_rows = divide_up(BLOCK_VALUES, d);
    job->scratch_bytes = memory_lines(8 * (job->block_rows * d + (job->sources ? job->sources->count : 0)));
    job->scratch = memory_allocate(owner.threads * job->scratch_bytes);
    i64 step = divide_up(STEP_VALUES, job->runs->run * MAX(1, job->runs->lines) * d);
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

nmst_status nmst_private_flag_runs(const nmst_private_chunk *queries, const nmst_private_boxes *runs,
                                   const nmst_private_limit *limit, const nmst_private_boxes *sources,
                                   const nmst_call_options *call_options, uint8_t *flags) {
    box_job job = {.runs = runs, .sources = sources, .flags = flags};
    TRY(prepare(&job, queries, limit, call_options));
    return for_each_run(&job, call_options, flag_runs_task);
}

nmst_status nmst_private_flag_queries(const nmst_private_chunk *queries, const nmst_private_boxes *runs,
                                      const nmst_private_limit *limit, const nmst_private_boxes *sources,
                                      const nmst_call_options *call_options, uint8_t *flags) {
    box_job job = {.runs = runs, .sources = sources, .flags = flags};
    TRY(prepare(&job, queries, limit, call_options));
    return for_each_run(&job, call_options, flag_queries_task);
}

/* Tests each source against the bounding box of all the runs, so that the cost is not runs × sources. */
static void flag_boxes(const box_job *job, double *hull) {
    int d = job->points.d;
    empty(hull, d);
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
