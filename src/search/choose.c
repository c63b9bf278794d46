#include "search/choose.h"

/* Brute force's figures are for even data. Where a tree prunes well, neighbours crowd together, and more of them pass a
 * first test. It then takes 1.3 to 2 times as long, on every device. */
#define UNEVEN_SLOWDOWN 1.35

enum {
    ANSWER_BYTES = 12
};

void choose_by_heaviest(search_question *asked, heaviest_cloud *room) {
    search_subject *subject = &asked->subject;
    const cloud_set *points = &subject->request->points.clouds;
    const cloud_set *queries = &subject->queries->clouds;
    i64 differing = points->starts || queries->starts ? points->layout.count : 1;
    i64 heaviest = 0;
    double most = -1;
    asked->pairs = 0;
    for (i64 cloud = 0; cloud < differing; cloud++) {
        double pairs = (double)MAX(clouds_size(points, cloud), 1) * (double)clouds_size(queries, cloud);
        heaviest = pairs > most ? cloud : heaviest;
        most = fmax(most, pairs);
        asked->pairs += pairs * (double)points->layout.count / (double)differing;
    }
    room->request = *subject->request;
    room->request.points = points_cloud(&subject->request->points, heaviest);
    room->queries = points_cloud(subject->queries, heaviest);
    if (subject->radii) {
        room->radii = array_rows(subject->radii, clouds_start(queries, heaviest), room->queries.count);
    }
    *subject =
        (search_subject){&room->request, &room->queries, subject->radii ? &room->radii : NULL, subject->radius_form};
}

/* Scales up the heaviest cloud's estimate. */
static search_cost cost_of_each(const search_question *asked, structure_kind kind, workload work) {
    double count = (double)asked->index->points.clouds.layout.count;
    double n = fmax((double)work.points->count, 1);
    double setups = work.all.points / n;
    double calls =
        kind.method == NMST_METHOD_TREE ? work.m / work.all.queries : work.all.pairs / (n * work.all.queries);
    bool is_shared = kind.device->kind == ENGINE_CPU && calls >= work.threads;
    double speed = is_shared ? work.threads : 1;
    work.threads = is_shared ? 1 : work.threads;
    work.m = work.all.queries;
    search_cost one = search_engine_of(kind.device)->estimate(kind.device, kind.method, &work);
    double starts = kind.device->kind == ENGINE_GPU ? count * cost_seconds(kind.device, gpu_costs.call) : 0;
    return (search_cost){one.setup * setups / speed, fmax(one.call * calls / speed, starts), one.query};
}

choice choose_way(const search_question *asked, const device *on, nmst_method method) {
    const nmst_index *index = asked->index;
    const search_engine *engine = search_engine_of(on);
    workload work = {.points = &asked->subject.request->points,
                     .m = (double)asked->seen->count,
                     .k = asked->usual_neighbors > 0 ? asked->usual_neighbors : asked->size.found,
                     .visited = asked->size.visited,
                     .unfiltered = asked->size.unfiltered,
                     .goal = asked->subject.request->goal,
                     .leaves_some_out = asked->subject.request->mask || asked->subject.request->skip_own_index,
                     .left_out = asked->subject.request->left_out,
                     .threads = asked->owner->threads,
                     .memory = asked->owner->memory == NMST_DEFAULT ? INT64_MAX : asked->owner->memory,
                     .all = {(double)index->points.count, asked->pairs, (double)asked->subject.queries->count}};
    bool wide = points_are_wide(&index->points) || engine->needs_wide(method, &index->survey, asked->seen);
    bool is_each = points_are_batch(&index->points) && !(engine->takes_batch && engine->takes_batch(method));
    choice way = {.kind = {(device *)on, method, wide, is_each}};
    way.cost = is_each ? cost_of_each(asked, way.kind, work) : engine->estimate(on, method, &work);
    way.cost.call *= asked->size.is_uneven && method != NMST_METHOD_TREE ? UNEVEN_SLOWDOWN : 1;
    double query_bytes = points_host_bytes(asked->seen);
    double answer_bytes = ANSWER_BYTES * work.m * (work.goal == GOAL_COUNT ? 1 : work.k);
    way.cost.call += query_bytes > 0 ? transfer_seconds(on, query_bytes + answer_bytes) : 0;
    way.cost.setup =
        index_find(index, way.kind) ? 0 : way.cost.setup + transfer_seconds(on, points_host_bytes(&index->points));
    return way;
}

double choose_seconds(const search_question *asked, choice way) {
    return way.cost.call + (asked->is_setup_repaid ? 0 : way.cost.setup);
}

static choice faster(const search_question *asked, choice one, choice other) {
    return choose_seconds(asked, one) < choose_seconds(asked, other) ? one : other;
}

choice choose_method(const search_question *asked, const device *on) {
    const search_engine *engine = search_engine_of(on);
    nmst_method method = asked->index->method;
    if (method == NMST_METHOD_TREE) {
        return choose_way(asked, on, method);
    }
    bool is_forced = false;
    bool can_scan = engine->can_scan && engine->can_scan(on, asked->subject.request, &is_forced);
    choice best = choose_way(asked, on, can_scan ? METHOD_SCAN : NMST_METHOD_BRUTE);
    /* No other method gets by with so few launches. */
    if (can_scan && on->kind == ENGINE_GPU &&
        (asked->is_captured || choose_seconds(asked, best) < cost_seconds(on, gpu_costs.call))) {
        return best;
    }
    if (can_scan && !is_forced) {
        best = faster(asked, best, choose_way(asked, on, NMST_METHOD_BRUTE));
    }
    if (engine->has_copy && asked->index->is_kept && !points_are_batch(&asked->index->points) && !is_forced) {
        best = faster(asked, choose_way(asked, on, METHOD_COPY), best);
    }
    return method == NMST_METHOD_AUTO ? faster(asked, choose_way(asked, on, NMST_METHOD_TREE), best) : best;
}

static double seconds_on(void *question, const device *on) {
    return choose_seconds(question, choose_method(question, on));
}

choice choose_ahead(search_question asked, const device *serving) {
    planned_job job = {.context = &asked, .seconds = seconds_on, .is_start_repaid = asked.is_setup_repaid};
    forecast fastest = serving ? (forecast){.device = serving} : planner_forecast(&job);
    choice way = choose_method(&asked, fastest.device);
    way.cost.setup += fastest.start;
    return way;
}

bool choose_to_invest(const search_question *asked, const device *serving) {
    search_question unbounded = *asked;
    unbounded.is_setup_repaid = true;
    unbounded.size.visited *= asked->caution;
    choice ready = choose_ahead(unbounded, serving);
    if (ready.cost.setup == 0) {
        return false;
    }
    choice now = choose_ahead(*asked, serving);
    if (ready.cost.call >= CLEAR_GAIN * now.cost.call) {
        return false;
    }
    nmst_index *index = asked->index;
    gate_enter(&index->learning);
    index->forgone_seconds += now.cost.call - ready.cost.call;
    bool is_repaid = index->forgone_seconds >= ready.cost.setup;
    index->forgone_seconds = is_repaid ? 0 : index->forgone_seconds;
    gate_leave(&index->learning);
    return is_repaid;
}
