#include "search/gpu/brute/brute.h"

#define RETRY_PASSES 3.0           /* what further passes usually add for a query that the filter failed */
#define UNTESTED_PER_NEIGHBOR 64.0 /* points that the direct kernel measures in float64, while limits are loose */

void gpu_hold_rows(gpu_queue *work, const point_set *points, gpu_structure *built) {
    built->count = (u32)points->count;
    if (points->count > 0) {
        built->rows = transfer_points(work, points, 0, points->count);
        queue_keep(work, built->rows.values, &built->points);
        queue_keep(work, built->rows.extras, &built->extras);
    }
}

static void build(gpu_queue *work, const point_set *points, gpu_structure *built) {
    gpu_hold_rows(work, points, built);
    if (points->count > 0) {
        gpu_filter_build(work, points, built);
    }
}

static void prepare(gpu_search *self, const gpu_structure *built) {
    gpu_direct_prepare(self);
    gpu_filter_prepare(self, built);
    gpu_mutual_prepare(self, built);
    self->base.owner->explanation.notes.arithmetic =
        self->filter.capacity ? gpu_loop_arithmetic(built->filter.loop) : "float64";
}

static void launch(const gpu_search *self, const gpu_structure *built, gpu_flight *flight) {
    const search_batch *batch = &flight->batch;
    if (self->filter.step_rows) {
        gpu_mutual_run(self, built, flight);
        return;
    }
    flight->queries = transfer_points(&flight->work, batch->queries, batch->first, batch->count);
    if (self->filter.capacity) {
        gpu_filter_launch(self, built, flight);
    } else {
        explanation_count(&self->base.owner->explanation, batch->count * built->count);
        gpu_direct_launch(self, built, flight, NULL, (u32)batch->count);
    }
}

static void finish(const gpu_search *self, const gpu_structure *built, gpu_flight *flight) {
    if (self->filter.capacity && !self->filter.step_rows) {
        gpu_filter_finish(self, built, flight);
    }
}

static search_cost estimate(const device *on, const workload *work) {
    double n = (double)work->points->count;
    double d = work->points->d;
    double reading = n * d * cost_seconds(on, gpu_costs.brute.reading);
    double heap = work->goal == GOAL_COUNT ? 0 : work->k * cost_seconds(on, gpu_costs.brute.neighbor);
    double direct = n * pair_seconds(on, gpu_costs.brute.direct, d) + heap * heap_crowding(work);
    search_cost filtered;
    if (gpu_filter_estimate(on, work, &filtered)) {
        bool is_retried = work->goal == GOAL_BEST && work->points->metric != METRIC_INNER;
        double failure = is_retried ? fmin(direct, RETRY_PASSES * filtered.query) : direct;
        return (search_cost){filtered.setup, reading, filtered.query + work->unfiltered * failure};
    }
    double waiting = cost_seconds(on, gpu_costs.brute.merging) + heap * gpu_costs.brute.fill * on->units;
    double tested = work->points->metric == METRIC_INNER ? 0 : fmax(0, n - work->k * UNTESTED_PER_NEIGHBOR);
    direct -= tested * (pair_seconds(on, gpu_costs.brute.direct, d) - pair_seconds(on, gpu_costs.brute.tested, d));
    return (search_cost){0, reading + waiting, direct};
}

const gpu_method gpu_brute_method = {estimate, build, prepare, launch, finish};
