/* The host's side of scan.cl. */
#include <stdio.h>

#include "base/settings.h"
#include "search/gpu/scan/arguments.h"
#include "search/gpu/search.h"

enum {
    LEAST_TEAM = 4,
    TEAM_RATIO = 4,
    FEWEST_MINIMA = 16,
    NAME_BYTES = 32,
    /* The instructions of one thread. */
    STAGING_STEPS = 8, /* for a value */
    CHUNK_STEPS = 160,
    LOWERING_STEPS = 450,
    RANKING_STEPS = 3, /* for a pair of minima or entries */
    EXACT_STEPS = 10   /* for an axis */
};

static int team_queries(int team) {
    return GROUP_SIZE / team * HELD_QUERIES;
}

static u32 minima_of(int team, double k) {
    return (u32)MIN(team * ROOM_PER_THREAD, MAX(FEWEST_MINIMA, 2 << bit_length((u32)k - 1)));
}

/* NEARMOST_FILTER asks for a particular product, or for the direct kernel. */
bool gpu_can_scan(const device *on, const search_request *request) {
    filter_kind wanted = FILTER_BEST;
    return points_metric(&request->points) == METRIC_EUCLIDEAN && request->k <= GROUP_SIZE &&
           request->points.d <= MOST_SCAN_DIMENSIONS && on->local_bytes >= SCAN_LOCAL_BYTES &&
           settings_filter(&wanted) == NMST_OK && wanted == FILTER_BEST;
}

/* That one group takes, if it has a multiprocessor to itself and there are no stalls. */
static double group_seconds(const device *on, const workload *work, int team) {
    double d = work->points->d;
    double k = work->goal == GOAL_BEST ? work->k : 1;
    double queries = team_queries(team);
    double chunk = team * HELD_POINTS;
    double clouds = ceil(fmin(queries, work->m) / fmax(work->all.queries, 1));
    double halves = fmax(1, ceil(2 * (double)work->points->count / chunk));
    double chunks = ceil(halves / 2);
    double terms = clouds * halves * d * HELD_QUERIES * HELD_POINTS / 2;
    double staging = clouds * chunks * (CHUNK_STEPS + d * STAGING_STEPS * (chunk + queries) / GROUP_SIZE);
    double minima = minima_of(team, k);
    double growth = fmax(team * ROOM_PER_THREAD / (2 * k + 4), 1.2); /* of the points seen, between overflows */
    double lowerings = k > 1 ? 1 + clouds * fmin(chunks, 1 + log(chunks) / log(growth)) : 0.5;
    double lowering = LOWERING_STEPS + queries * minima * minima * RANKING_STEPS / GROUP_SIZE;
    double deciding = queries * work->k * (d * EXACT_STEPS + 2 * k * RANKING_STEPS) / GROUP_SIZE;
    double steps = 2 * terms + staging + lowerings * lowering + deciding;
    double wide_terms = points_are_wide(work->points) ? terms : queries * work->k * d / GROUP_SIZE;
    return GROUP_SIZE * on->units *
           (steps * cost_seconds(on, gpu_costs.scan.narrow_step) +
            wide_terms * cost_seconds(on, gpu_costs.scan.wide_term));
}

/* Returns the team that is fastest, and its time. */
static int best_team(const device *on, const workload *work, double *seconds) {
    double heaviest_pairs = fmax((double)work->points->count, 1) * work->all.queries;
    double heaviest_share = fmin(1, work->all.pairs / heaviest_pairs * work->all.queries / work->m);
    int best = GROUP_SIZE;
    *seconds = INFINITY;
    for (int team = GROUP_SIZE; team >= LEAST_TEAM && (work->goal != GOAL_BEST || team >= work->k);
         team /= TEAM_RATIO) {
        double rounds = fmax(work->m / team_queries(team) * heaviest_share / on->units, gpu_costs.scan.fill);
        double own = rounds * group_seconds(on, work, team);
        best = own < *seconds ? team : best;
        *seconds = fmin(own, *seconds);
    }
    return best;
}

static search_cost estimate(const device *on, const workload *work) {
    double seconds = 0;
    best_team(on, work, &seconds);
    seconds += work->m * work->points->d * cost_seconds(on, gpu_costs.scan.reading);
    double start = cost_seconds(on, work->goal == GOAL_FILL ? gpu_costs.call : gpu_costs.scan.call);
    return (search_cost){0, start + seconds, seconds / work->m};
}

static cloud_layout clouds_or_one(const cloud_set *clouds, i64 rows) {
    return clouds->layout.count ? clouds->layout : (cloud_layout){1, rows};
}

static bool is_wide(const gpu_structure *built, int query_type) {
    return built->base.kind.wide || element_is_wide(query_type);
}

/* The team suits the average cloud. */
static void prepare(gpu_search *self, const gpu_structure *built) {
    const search_request *request = &self->base.request;
    i64 clouds = MAX(request->points.clouds.layout.count, 1);
    point_set usual = request->points;
    usual.count /= clouds;
    double m = (double)self->query_count;
    workload work = {.points = &usual,
                     .m = m,
                     .k = (double)request->k,
                     .goal = request->goal,
                     .all = {.pairs = m * (double)MAX(usual.count, 1), .queries = m / (double)clouds}};
    double seconds = 0;
    self->team = best_team(built->base.kind.device, &work, &seconds);
    self->point_starts = transfer_starts(&self->shared, &request->points.clouds);
}

static void launch(const gpu_search *self, const gpu_structure *built, gpu_flight *flight) {
    gpu_queue *work = &flight->work;
    const search_request *request = &self->base.request;
    const search_batch *batch = &flight->batch;
    gpu_source queries = transfer_points(work, batch->queries, batch->first, batch->count);
    scan_arguments scan = {.search = flight->arguments,
                           .points = built->rows.pack.source,
                           .queries = queries.pack.source,
                           .point_clouds = clouds_or_one(&request->points.clouds, request->points.count),
                           .query_clouds = clouds_or_one(&request->query_clouds, batch->origin + batch->count),
                           .origin = batch->origin,
                           .minima = minima_of(self->team, (double)request->k),
                           .refuses_invalid = request->refuses_invalid};
    flight->invalid_flag = request->refuses_invalid ? queue_allocate(work, sizeof(u32)) : NULL;
    queue_fill(work, flight->invalid_flag, 0, request->refuses_invalid);
    bool wide = is_wide(built, scan.queries.type);
    self->base.owner->explanation.notes.arithmetic = wide ? "float64" : "float32";
    char program[NAME_BYTES];
    snprintf(program, sizeof program, "scan_%s_%d", wide ? "wide" : "narrow", self->team);
    LAUNCH(work, per_group(program, "scan_points", divide_up(batch->count, team_queries(self->team))), scan,
           built->rows.values, queries.values, self->point_starts, self->query_starts, self->mask, flight->invalid_flag,
           flight->distances.buffer, flight->indices.buffer, BALL_BUFFERS(flight->balls));
}

static void finish(const gpu_search *self, const gpu_structure *built, gpu_flight *flight) {
    (void)built;
    u32 is_invalid = 0;
    if (self->base.request.refuses_invalid) {
        queue_read(&flight->work, flight->invalid_flag, &is_invalid, sizeof is_invalid);
    }
    if (is_invalid) {
        queue_fail(&flight->work, FAIL(NMST_ERROR_VALUE, "a row is invalid"));
    }
}

const gpu_method gpu_scan_method = {estimate, gpu_hold_rows, prepare, launch, finish};
