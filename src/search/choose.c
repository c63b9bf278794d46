#include "search/choose.h"

enum {
    ANSWER_BYTES = 12
};

choice choose_way(const search_question *asked, const device *on, nmst_method method) {
    const nmst_index *index = asked->index;
    const search_engine *engine = search_engine_of(on);
    workload work = {.points = &index->points,
                     .m = (double)asked->seen->count,
                     .k = asked->usual_neighbors > 0 ? asked->usual_neighbors : asked->size.found,
                     .visited = asked->size.visited,
                     .unfiltered = asked->size.unfiltered,
                     .goal = asked->subject.request->goal,
                     .threads = asked->owner->threads,
                     .memory = asked->owner->memory == NMST_DEFAULT ? INT64_MAX : asked->owner->memory};
    bool wide = points_are_wide(&index->points) || engine->needs_wide(method, &index->survey, asked->seen);
    choice way = {{(device *)on, method, wide}, engine->estimate(on, method, &work)};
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

choice choose_method(const search_question *asked, const device *on) {
    if (asked->index->method != NMST_METHOD_AUTO) {
        return choose_way(asked, on, asked->index->method);
    }
    choice tree = choose_way(asked, on, NMST_METHOD_TREE);
    choice brute = choose_way(asked, on, NMST_METHOD_BRUTE);
    return choose_seconds(asked, tree) < choose_seconds(asked, brute) ? tree : brute;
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
