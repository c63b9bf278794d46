/* The host's side of scan.cl. */
#include <stdio.h>

#include "base/settings.h"
#include "search/gpu/scan/arguments.h"
#include "search/gpu/search.h"

enum {
    NEAREST = 0, /* in place of a team, for nearest.cl */
    NAME_BYTES = 32,
    /* The instructions of one thread, as a profiler counts them. */
    STAGING_STEPS = 7, /* for a value */
    STAGE_STEPS = 60,
    CHUNK_STEPS = 230,
    DROPPING_STEPS = 250, /* in each chunk of a later pass */
    LISTING_STEPS = 400,
    LOWERING_STEPS = 500,
    RANKING_STEPS = 3,      /* for a pair of minima or entries */
    EXACT_STEPS = 9,        /* for an axis */
    BALL_EXACT_STEPS = 110, /* where lone threads measure the pairs of a ball */
    GROUP_STEPS = 900,
    NEAREST_CHUNK_STEPS = 60
};

static const int teams[] = {NEAREST, 4, 16, 32, 64, 128, 256};

static int team_queries(int team) {
    return GROUP_SIZE / (team == NEAREST ? NEAREST_TEAM : team) * HELD_QUERIES;
}

static i64 pass_count(int team, search_goal goal, double k) {
    return goal == GOAL_BEST && team >= LEAST_PASSING_TEAM ? divide_up(MAX((i64)k, 1), team) : 1;
}

/* Fewer are quicker to rank, but leave more for the reference, which long rows make dear. */
static u32 minima_of(int team, double k, int d) {
    u32 wanted = (u32)(d <= MOST_SHORT_AXES ? 1.5 * k : 2 * k);
    return (u32)MIN(team * ROOM_PER_THREAD, MAX(FEWEST_MINIMA, 1 << bit_length(wanted - 1)));
}

/* NEARMOST_FILTER may ask for a particular product instead, or for the direct kernel. */
bool gpu_can_scan(const device *on, const search_request *request, bool *is_forced) {
    filter_kind wanted = FILTER_BEST;
    bool can = points_metric(&request->points) == METRIC_EUCLIDEAN && request->k <= MOST_SCAN_NEIGHBORS &&
               request->points.d <= MOST_SCAN_DIMENSIONS && on->local_bytes >= SCAN_LOCAL_BYTES &&
               settings_filter(&wanted) == NMST_OK;
    *is_forced = wanted == FILTER_SCAN;
    return can && (wanted == FILTER_BEST || *is_forced);
}

/* Of one thread, for one cloud and the average pass. */
static double cloud_steps(const workload *work, int team, double k, double passes, double *terms) {
    double d = work->points->d;
    double queries = team_queries(team);
    double chunk = GROUP_SIZE * HELD_QUERIES * HELD_POINTS / queries;
    double halves = fmax(1, ceil(2 * (double)work->points->count / chunk));
    double chunks = ceil(halves / 2);
    *terms = halves * d * HELD_QUERIES * HELD_POINTS / 2;
    double staging =
        chunks * d * (STAGING_STEPS * (chunk + queries) / GROUP_SIZE + STAGE_STEPS / fmin(16, 512.0 / fmax(team, 1)));
    if (team == NEAREST) {
        return 2 * *terms + chunks * NEAREST_CHUNK_STEPS + GROUP_STEPS;
    }
    /* Rows of a few axes at a time waste most of each load. */
    staging *= team == GROUP_SIZE && d > MOST_SHORT_AXES ? 3 : 1;
    double minima = minima_of(team, k, work->points->d);
    double growth = fmax(team * ROOM_PER_THREAD / (2.5 * k + 4), 1.2); /* of the points seen, between overflows */
    double lowerings = k > 1 ? 1 + fmin(chunks, 1 + log(chunks) / log(growth)) : 0;
    double lowering = LOWERING_STEPS + LISTING_STEPS + queries * minima * minima * RANKING_STEPS / GROUP_SIZE;
    double listing = LISTING_STEPS * fmin(chunks, (1 + log(chunks)) * k * fmax(1, (double)WARP_SIZE / team));
    double chunk_steps = CHUNK_STEPS + DROPPING_STEPS * (passes - 1) / passes;
    return 2 * *terms + staging + chunks * chunk_steps + listing + lowerings * lowering;
}

/* That one group takes, on a multiprocessor that is kept busy. */
static double group_seconds(const device *on, const workload *work, int team) {
    double passes = (double)pass_count(team, work->goal, work->k);
    double k = work->goal == GOAL_BEST ? work->k / passes : 1;
    double clouds = ceil(fmin(team_queries(team), work->m) / fmax(work->all.queries, 1));
    double terms = 0;
    double measured = work->goal == GOAL_COUNT ? 0 : work->k / passes;
    double exact_terms = team_queries(team) * measured * work->points->d / GROUP_SIZE;
    double ranking = team_queries(team) * k * k * 2 * RANKING_STEPS / GROUP_SIZE;
    double exact_steps = work->goal == GOAL_BEST ? EXACT_STEPS : BALL_EXACT_STEPS;
    double steps =
        clouds * cloud_steps(work, team, k, passes, &terms) + exact_terms * exact_steps + ranking + GROUP_STEPS;
    double wide_terms = points_are_wide(work->points) ? clouds * terms : exact_terms;
    return passes * GROUP_SIZE * on->units *
           (steps * cost_seconds(on, gpu_costs.scan.narrow_step) +
            wide_terms * cost_seconds(on, gpu_costs.scan.wide_term));
}

/* A processor takes long to compile each, and gains little by having them all. */
static bool team_serves(const device *on, int team, const workload *work) {
    if (team == NEAREST) {
        return work->goal == GOAL_BEST && work->k == 1 && work->points->d <= MOST_SHORT_AXES && !work->leaves_some_out;
    }
    bool has_room = work->goal != GOAL_BEST || team >= work->k || team >= LEAST_PASSING_TEAM;
    return has_room && (on->is_gpu || team == NEAREST_TEAM || team == GROUP_SIZE);
}

/* Returns the team that is fastest, and its time. */
static int best_team(const device *on, const workload *work, double *seconds) {
    double heaviest_pairs = fmax((double)work->points->count, 1) * work->all.queries;
    double heaviest_share = fmin(1, work->all.pairs / heaviest_pairs * work->all.queries / work->m);
    int best = GROUP_SIZE;
    *seconds = INFINITY;
    for (const int *team = teams; team < teams + sizeof teams / sizeof teams[0]; team++) {
        double rounds = fmax(work->m / team_queries(*team) * heaviest_share / on->units, gpu_costs.scan.fill);
        double launches = (double)(pass_count(*team, work->goal, work->k) - 1) * cost_seconds(on, gpu_costs.scan.pass);
        double own = team_serves(on, *team, work) ? launches + rounds * group_seconds(on, work, *team) : INFINITY;
        best = own < *seconds ? *team : best;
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

static bool is_packed(layout rows, bool wide) {
    return rows.type == (wide ? TYPE_FLOAT64 : TYPE_FLOAT32) && rows.column_stride == element_size(rows.type);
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
                     .leaves_some_out = request->mask || request->skip_own_index || self->arguments.columns > 1,
                     .all = {.pairs = m * (double)MAX(usual.count, 1), .queries = m / (double)clouds}};
    double seconds = 0;
    self->team = best_team(built->base.kind.device, &work, &seconds);
    self->point_starts = transfer_starts(&self->shared, &request->points.clouds);
    self->base.cost.row_bytes += pass_count(self->team, request->goal, work.k) > 1 ? 2 * LAST_BYTES : 0;
}

static void launch_passes(const gpu_search *self, const gpu_structure *built, gpu_flight *flight, scan_arguments scan,
                          void *queries) {
    gpu_queue *work = &flight->work;
    char program[NAME_BYTES];
    snprintf(program, sizeof program, "scan_%s_%d", is_wide(built, scan.queries.type) ? "wide" : "narrow", self->team);
    kernel_call kernel = per_group(program, "scan_points", divide_up(flight->batch.count, team_queries(self->team)));
    i64 k = scan.search.k;
    i64 passes = pass_count(self->team, self->base.request.goal, (double)k);
    void *lasts[2] = {NULL, NULL};
    for (i64 i = 0; i < MIN(passes - 1, 2); i++) {
        lasts[i] = queue_allocate(work, flight->batch.count * LAST_BYTES);
    }
    for (i64 pass = 0; pass < passes; pass++) {
        scan.first_rank = (u16)(k * pass / passes);
        scan.has_next = pass + 1 < passes;
        scan.search.k = (u32)(k * (pass + 1) / passes) - scan.first_rank;
        scan.search.columns = scan.has_next ? scan.search.k : flight->arguments.columns - scan.first_rank;
        scan.minima = minima_of(self->team, scan.search.k, scan.search.d);
        LAUNCH(work, kernel, scan, built->rows.values, queries, self->point_starts, self->query_starts, self->mask,
               flight->invalid_flag, flight->distances.buffer, flight->indices.buffer, lasts[(pass + 1) % 2],
               lasts[pass % 2], BALL_BUFFERS(flight->balls));
    }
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
                           .refuses_invalid = request->refuses_invalid};
    flight->invalid_flag = request->refuses_invalid ? queue_flag(work) : NULL;
    bool wide = is_wide(built, scan.queries.type);
    scan.is_packed = is_packed(scan.points, wide) && is_packed(scan.queries, wide);
    self->base.owner->explanation.notes.arithmetic = wide ? "float64" : "float32";
    if (self->team != NEAREST) {
        launch_passes(self, built, flight, scan, queries.values);
        return;
    }
    i64 groups = divide_up(batch->count, team_queries(NEAREST));
    LAUNCH(work, per_group(wide ? "scan_wide_nearest" : "scan_narrow_nearest", "scan_nearest", groups), scan,
           built->rows.values, queries.values, self->point_starts, self->query_starts, flight->invalid_flag,
           flight->distances.buffer, flight->indices.buffer);
}

static void finish(const gpu_search *self, const gpu_structure *built, gpu_flight *flight) {
    (void)built;
    if (self->base.request.refuses_invalid && queue_flag_is_set(&flight->work, flight->invalid_flag)) {
        queue_fail(&flight->work, FAIL(NMST_ERROR_VALUE, "a row is invalid"));
    }
}

const gpu_method gpu_scan_method = {estimate, gpu_hold_rows, prepare, launch, finish};
