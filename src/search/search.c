#include "search/search.h"

#include "device/devices.h"
#include "device/validate.h"
#include "search/batches.h"
#include "search/evidence.h"
#include "search/parts.h"
#include "search/radius.h"

nmst_status search_request_of(const nmst_index *index, const nmst_query_options *options, i64 k,
                              search_request *request) {
    const point_set *points = &index->points;
    if (k < 1) {
        return FAIL(NMST_ERROR_VALUE, "k must be at least 1");
    }
    if (!(options->max_distance >= 0)) {
        return FAIL(NMST_ERROR_VALUE, "max_distance must be 0 or more, not %g", options->max_distance);
    }
    if (options->squared && !points_traits(points).may_square) {
        return FAIL(NMST_ERROR_VALUE, "distances between places cannot be squared");
    }
    if (options->mask) {
        TRY(array_check_shape(options->mask, "mask", points->count, 1));
        if (options->mask->type != NMST_BOOL) {
            return FAIL(NMST_ERROR_TYPE, "mask must be bool, not %s", array_type_name(options->mask->type));
        }
    }
    int form = metric_form(points_metric(points), options->squared);
    *request = (search_request){.points = *points,
                                .mask = points->count ? options->mask : NULL,
                                .limit = radius_limit(options->max_distance, form),
                                .k = MIN(k, MAX(points->count, 1)),
                                .form = form};
    return NMST_OK;
}

typedef struct {
    search_question asked;
    search_plan *plan;
    search_use use;
} planned_search;

static double seconds_on(void *context, const device *on) {
    planned_search *self = context;
    return choose_seconds(&self->asked, choose_method(&self->asked, on));
}

static nmst_status run_on(void *context, device *on) {
    planned_search *self = context;
    search_plan *plan = self->plan;
    search_question *asked = &self->asked;
    call *owner = asked->owner;
    attempt_notes *notes = &owner->explanation.notes;
    if (asked->doubt > 1 && parts_are_needless(asked->index, choose_way(asked, on, NMST_METHOD_TREE).kind)) {
        TRY(evidence_rehearse(asked, on));
    }
    plan->chosen = choose_method(asked, on);
    bool is_tree = plan->chosen.kind.method == NMST_METHOD_TREE;
    notes->method = is_tree ? "tree" : "brute";
    notes->estimate = plan->chosen.cost.setup + plan->chosen.cost.call;
    TRY(parts_prepare(plan, asked->index, owner));
    TRY(self->use.run(self->use.context, plan));
    if (plan->part_points) {
        explanation_fall_back(&owner->explanation, "searched in parts, because %s cannot hold the index", on->name);
    } else if (is_tree && notes->has_candidates && !plan->request.mask) {
        evidence_learn(asked, (double)notes->candidates);
    }
    return NMST_OK;
}

nmst_status search_plan_and_use(search_plan *plan, nmst_index *index, call *owner, device *serving,
                                const point_set *queries, search_use use) {
    TRY(device_reach(&serving, &index->points.array, "points"));
    TRY(device_reach(&serving, &queries->array, "queries"));
    TRY(device_reach(&serving, plan->request.mask, "mask"));
    plan->radius_form = plan->request.form;
    point_set seen = engine_queries(plan, queries);
    planned_search self = {.asked = {.index = index,
                                     .owner = owner,
                                     .subject = {&plan->request, queries, plan->radii, plan->radius_form},
                                     .seen = &seen,
                                     .usual_neighbors = (double)plan->usual_neighbors},
                           .plan = plan,
                           .use = use};
    if (queries->count > 0) {
        evidence_gather(&self.asked, serving);
        self.asked.is_setup_repaid = choose_to_invest(&self.asked, serving);
    }
    planned_job job = {use.name, &self, seconds_on, run_on, self.asked.is_setup_repaid};
    return planner_run(owner, &job, serving);
}

nmst_status search_run(const search_plan *plan, call *owner, const search_batch *whole) {
    return plan->part_points ? parts_run(plan, owner, whole) : batches_run(plan, owner, whole);
}

typedef struct {
    call *owner;
    const search_batch *whole;
} whole_search;

static nmst_status run_whole(void *context, const search_plan *plan) {
    const whole_search *self = context;
    return search_run(plan, self->owner, self->whole);
}

nmst_status search_answer(search_plan *plan, nmst_index *index, call *owner, const search_batch *whole) {
    const point_set *queries = whole->queries;
    device *serving = index->device;
    TRY(device_reach(&serving, &queries->array, "queries"));
    TRY(device_reach(&serving, whole->offsets.rows ? &whole->offsets : NULL, "offsets"));
    TRY(device_reach(&serving, whole->distances.columns ? &whole->distances : NULL, "distances"));
    TRY(device_reach(&serving, &whole->indices, plan->request.goal == GOAL_COUNT ? "counts" : "indices"));
    call_expect(owner, queries->count);
    plan->request.skip_own_index = queries == &index->points;
    if (!plan->request.skip_own_index && !queries->are_places) {
        survey found;
        TRY(validate_rows(owner, &queries->array, "queries", index->invalid, &found));
        TRY(index_must_wrap(index, owner, &queries->array, &plan->wraps_queries));
    }
    if (queries->count > 0) {
        static const char *const names[] = {[GOAL_BEST] = "query", [GOAL_COUNT] = "count", [GOAL_FILL] = "within"};
        search_use use = {names[plan->request.goal], run_whole, &(whole_search){owner, whole}};
        TRY(search_plan_and_use(plan, index, owner, serving, queries, use));
    }
    return call_report(owner, queries->count);
}
