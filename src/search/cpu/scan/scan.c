/* Divides a scan's queries among the threads. A worker holds one cloud at a time, or else one part of it. */
#include "search/cpu/scan/scan.h"

#include <string.h>

#include "base/memory.h"
#include "base/pool.h"
#include "base/settings.h"
#include "search/cpu/scan/scanner.h"

#define STEP_SECONDS 100e-6 /* less work than this does not repay a thread */
#define NO_OWN_POINT (-((i64)1 << 62))

enum {
    MOST_K = 32,
    MOST_HELD = 2048,
    MOST_HELD_VALUES = 1 << 18,
    MOST_AXES = 4096,
    HELD_VALUE_BYTES = 12,
    HELD_POINT_BYTES = 12 + 4 * SIFTED_ROWS,
    LEAST_MEMORY = 1 << 17,
    LEAST_MEMORY_PER_AXIS = 1 << 12
};

typedef struct {
    scanner held;
    i64 cloud; /* that it holds whole, or -1 */
} scan_worker;

typedef struct {
    cpu_search *search;
    const scan_kernels *kernels;
    atomic_bool has_invalid;
} scan_job;

static i64 most_held(i64 d) {
    return MIN(MOST_HELD, MOST_HELD_VALUES / d);
}

static i64 affordable(i64 memory, i64 d) {
    return memory / 2 / (HELD_VALUE_BYTES * d + HELD_POINT_BYTES);
}

bool cpu_can_scan(const device *on, const search_request *request, bool *is_forced) {
    (void)on;
    const point_set *points = &request->points;
    filter_kind wanted = FILTER_BEST;
    bool can = request->goal == GOAL_BEST && request->k <= MOST_K && !points->are_places &&
               points->metric == METRIC_EUCLIDEAN && points->d <= MOST_AXES && points->count <= most_held(points->d) &&
               settings_filter(&wanted) == NMST_OK;
    *is_forced = wanted == FILTER_SCAN;
    return can && (wanted == FILTER_BEST || *is_forced);
}

/* These two are for one query, on one thread, among `m` of the same cloud. */
static double direct_seconds(const device *on, const point_set *points, double m, double k) {
    double n = (double)points->count;
    double filled = fmin(m / TILE_QUERIES, 1);
    /* A point goes into the lists if any query of a vector takes it. */
    double inserted = k > 1 ? fmin(n, 8 * k * (1 + log(fmax(n / (8 * k), 1)))) : 0;
    double measuring = row_seconds(on, cpu_costs.scan.query, points->d) +
                       n * pair_seconds(on, cpu_costs.scan.direct, points->d) * (points->period ? 2 : 1);
    return measuring / filled + inserted * k * cost_seconds(on, cpu_costs.scan.rank);
}

static double sifted_seconds(const device *on, const point_set *points, double m, double k) {
    if (!points_traits(points).has_product || k >= PANEL_POINTS) {
        return INFINITY;
    }
    double padded = (double)(divide_up(points->count, PANEL_POINTS) * PANEL_POINTS);
    double survivors = fmin((double)points->count, -PANEL_POINTS * log1p(-k / PANEL_POINTS));
    return row_seconds(on, cpu_costs.scan.sifted_query, points->d) +
           padded * (pair_seconds(on, cpu_costs.scan.product, points->d) / fmin(m / SIFTED_ROWS, 1) +
                     row_seconds(on, cpu_costs.scan.holding, points->d) / m) +
           survivors * pair_seconds(on, cpu_costs.scan.survivor, points->d);
}

static double query_seconds(const device *on, const point_set *points, double m, double k, bool *is_sifted) {
    double direct = direct_seconds(on, points, m, k);
    double sifted = sifted_seconds(on, points, m, k);
    *is_sifted = sifted < direct;
    return fmin(direct, sifted) + k * cost_seconds(on, cpu_costs.scan.neighbor) +
           (double)points->count * row_seconds(on, cpu_costs.scan.holding, points->d) / m;
}

search_cost cpu_scan_cost(const device *on, const workload *work) {
    i64 d = work->points->d;
    if (work->memory < LEAST_MEMORY + LEAST_MEMORY_PER_AXIS * d || work->points->count > affordable(work->memory, d)) {
        return (search_cost){0, INFINITY, INFINITY};
    }
    bool is_sifted = false;
    double query = query_seconds(on, work->points, fmax(work->all.queries, 1), fmax(work->k, 1), &is_sifted);
    double seconds = threaded_seconds(on, work->m * query, fmin(work->threads, work->m / TILE_QUERIES));
    return (search_cost){0, seconds, seconds / work->m};
}

/* With no scratch, this only counts the bytes. */
static void *take(u8 *scratch, i64 *used, i64 count, i64 size) {
    u8 *part = scratch ? scratch + *used : NULL;
    *used += memory_lines(count * size);
    return part;
}

static i64 lay_out(const cpu_search *self, u8 *scratch, scanner *held) {
    i64 d = self->base.request.points.d;
    i64 n = self->scan.capacity;
    i64 used = memory_lines(sizeof(scan_worker));
    held->points = take(scratch, &used, n * d, sizeof(double));
    held->numbers = take(scratch, &used, n, sizeof(u32));
    held->rows = take(scratch, &used, TILE_QUERIES * d, sizeof(double));
    held->columns = take(scratch, &used, TILE_QUERIES * d, sizeof(double));
    held->distances = take(scratch, &used, TILE_QUERIES * self->base.request.k, sizeof(double));
    held->indices = take(scratch, &used, TILE_QUERIES * self->base.request.k, sizeof(double));
    if (self->scan.is_sifted) {
        held->narrow.centre = take(scratch, &used, d, sizeof(float));
        held->narrow.panels = take(scratch, &used, n * d, sizeof(float));
        held->narrow.starts = take(scratch, &used, n, sizeof(float));
        held->narrow.margins = take(scratch, &used, n, sizeof(float));
        held->narrow.queries = take(scratch, &used, SIFTED_ROWS * (d + SIFTED_AXES), sizeof(float));
        held->narrow.scores = take(scratch, &used, SIFTED_ROWS * n, sizeof(float));
    }
    return used;
}

nmst_status cpu_scan_open(cpu_search *self, const search_batch *like) {
    const search_request *request = &self->base.request;
    const cloud_set *clouds = &request->points.clouds;
    call *owner = self->base.owner;
    point_set usual = request->points;
    i64 cloud_count = MAX(clouds->layout.count, 1);
    usual.count = divide_up(usual.count, cloud_count);
    i64 longest = MAX(usual.count, 1);
    for (i64 cloud = 0; clouds->starts && cloud < clouds->layout.count; cloud++) {
        longest = MAX(longest, clouds_size(clouds, cloud));
    }
    i64 capacity = MAX(1, MIN(longest, MIN(most_held(usual.d), affordable(owner->memory, usual.d))));
    self->scan.capacity = divide_up(capacity, PANEL_POINTS) * PANEL_POINTS;
    double query = query_seconds(self->base.structure->kind.device, &usual, (double)divide_up(like->count, cloud_count),
                                 (double)request->k, &self->scan.is_sifted);
    self->scan.step = TILE_QUERIES * (1 + (i64)(STEP_SECONDS / TILE_QUERIES / query));
    owner->explanation.notes.arithmetic = self->scan.is_sifted ? "float32" : "float64";
    self->base.cost.best_rows = INT32_MAX;
    return cpu_search_hire(self, 1 + like->count / self->scan.step / 2, lay_out(self, NULL, &(scanner){0}), 0);
}

/* Rows [first, first + count) of the points. The caller calls the first of them `number`. */
static void hold(const scan_job *job, scanner *held, i64 first, i64 count, i64 number) {
    const search_request *request = held->request;
    i64 d = request->points.d;
    points_read(&request->points, first, count, held->points);
    held->held = 0;
    for (i64 i = 0; i < count; i++) {
        const double *point = held->points + i * d;
        if (point_is_valid(point, (int)d) && !(request->mask && *array_at(request->mask, first + i, 0))) {
            if (held->held < i) {
                memcpy(held->points + held->held * d, point, (size_t)d * sizeof *point);
            }
            held->numbers[held->held++] = (u32)(number + i);
        }
    }
    if (job->search->scan.is_sifted && held->held) {
        job->kernels->pack(held);
    }
}

static void answer_tile(const scan_job *job, scan_worker *own, i64 cloud) {
    scanner *held = &own->held;
    const search_request *request = held->request;
    const point_set *points = &request->points;
    i64 capacity = job->search->scan.capacity;
    i64 start = points_are_batch(points) ? clouds_start(&points->clouds, cloud) : 0;
    i64 size = points_are_batch(points) ? clouds_size(&points->clouds, cloud) : points->count;
    i64 shift = request->numbering.cycle ? -start : request->numbering.shift;
    held->first_own = request->skip_own_index ? held->batch->first + held->first + shift : NO_OWN_POINT;
    job->kernels->clear(held);
    bool is_read = false;
    for (i64 done = 0; done == 0 || (done < size && !pool_should_stop()); done += capacity) {
        if (own->cloud != cloud) {
            hold(job, held, start + done, MIN(capacity, size - done), start + done + shift);
            own->cloud = size <= capacity ? cloud : -1;
        }
        if (job->search->scan.is_sifted && held->held) {
            job->kernels->sift(held);
            continue;
        }
        if (!is_read) {
            job->kernels->transpose(held);
            is_read = true;
        }
        job->kernels->offer(held);
    }
    job->kernels->write(held);
}

static scan_worker *worker_at(const cpu_search *self, int worker) {
    return (scan_worker *)(self->scratch + worker * self->worker_bytes);
}

static void scan_task(void *context, i64 first, i64 end, int worker) {
    scan_job *job = context;
    scan_worker *own = worker_at(job->search, worker);
    scanner *held = &own->held;
    const cloud_set *asking = &held->request->query_clouds;
    bool is_batch = points_are_batch(&held->request->points);
    i64 origin = held->batch->origin;
    held->measured = 0;
    for (held->first = first; held->first < end; held->first += held->count) {
        i64 cloud = is_batch ? cloud_of_row(asking->layout, asking->starts, origin + held->first) : 0;
        i64 cloud_end = is_batch ? clouds_start(asking, cloud + 1) - origin : end;
        held->count = MIN(TILE_QUERIES, MIN(end, cloud_end) - held->first);
        answer_tile(job, own, cloud);
    }
    if (held->has_invalid) {
        job->has_invalid = true;
    }
    call *owner = job->search->base.owner;
    explanation_count(&owner->explanation, held->measured);
    owner->advanced += end - first;
}

nmst_status cpu_scan_run(cpu_search *self, const search_batch *batch) {
    static const scan_kernels *const builds[ISA_LEVELS] = ISA_BUILDS(scan);
    for (int worker = 0; worker < self->workers; worker++) {
        scan_worker *own = worker_at(self, worker);
        *own = (scan_worker){.held = {.request = &self->base.request, .batch = batch}, .cloud = -1};
        lay_out(self, (u8 *)own, &own->held);
    }
    scan_job job = {self, builds[self->isa], false};
    TRY(pool_run(self->base.owner, self->workers, batch->count, self->scan.step, scan_task, &job));
    return job.has_invalid && self->base.request.refuses_invalid ? FAIL(NMST_ERROR_VALUE, "a query is invalid")
                                                                 : NMST_OK;
}
