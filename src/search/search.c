#include "search/search.h"

#include "device/devices.h"
#include "device/validate.h"
#include "search/batches.h"
#include "search/by_cells.h"
#include "search/each_search.h"
#include "search/evidence.h"
#include "search/parts.h"
#include "search/radius.h"

nmst_status search_plan_start(const nmst_index *index, const nmst_query_options *options, i64 k, search_plan *plan) {
    const point_set *points = &index->points;
    if (k < 1) {
        return FAIL(NMST_ERROR_VALUE, "k must be at least 1");
    }
    int form = metric_form(points_metric(points), options->squared);
    if (!radius_is_valid(options->max_distance, form)) {
        return FAIL(NMST_ERROR_VALUE, "max_distance must be %s, not %g", radius_rule(form), options->max_distance);
    }
    if (options->squared && !points_traits(points).may_square) {
        return FAIL(NMST_ERROR_VALUE, "%s cannot be squared",
                    points->are_places          ? "distances between places"
                    : points_are_scaled(points) ? "cosine distances"
                                                : "inner products");
    }
    if (options->mask) {
        TRY(array_check_shape(options->mask, "mask", points->count, 1));
        if (options->mask->type != NMST_BOOL) {
            return FAIL(NMST_ERROR_TYPE, "mask must be bool, not %s", array_type_name(options->mask->type));
        }
    }
    cloud_layout clouds = points->clouds.layout;
    i64 longest = clouds.count ? clouds.size : points->count;
    for (i64 cloud = 0; clouds.size == RAGGED && cloud < clouds.count; cloud++) {
        longest = MAX(longest, clouds_size(&points->clouds, cloud));
    }
    memory_clear(plan, sizeof *plan);
    plan->request.points = *points;
    plan->request.mask = points->count ? options->mask : NULL;
    plan->request.limit = radius_limit(options->max_distance, form);
    plan->request.k = MIN(k, MAX(longest, 1));
    plan->request.form = form;
    plan->request.numbering.cycle = (u32)MAX(clouds.size, 0);
    plan->radius_form = form;
    return NMST_OK;
}

typedef struct {
    search_question asked;
    search_plan *plan;
    search_use use;
} planned_search;

typedef struct {
    const search_plan *plan;
    search_use use;
} settled_search;

static double seconds_on(void *context, const device *on) {
    planned_search *self = context;
    return choose_seconds(&self->asked, choose_method(&self->asked, on));
}

static nmst_status validate(search_plan *plan, nmst_index *index, call *owner) {
    const point_set *queries = plan->unchecked_queries;
    TRY(index_validate(index, owner));
    if (queries && points_are_scaled(&index->points)) {
        TRY(validate_directions(owner, &queries->array, &queries->clouds, "queries", index->invalid, (normal_rows){0}));
    } else if (queries && !validate_skips(&queries->array, index->invalid)) {
        survey found;
        TRY(validate_clouds(owner, &queries->array, &queries->clouds, "queries", index->invalid, &found));
    }
    plan->unchecked_queries = NULL;
    return NMST_OK;
}

/* Whether a scan's own checks suffice. It skips a cloud with no query, and treats invalid points and queries alike. */
static bool scan_can_validate(const search_plan *plan, const nmst_index *index) {
    const cloud_set *asking = &plan->request.query_clouds;
    bool can = index->invalid == NMST_INVALID_RAISE ||
               (validate_skips(&index->points.array, index->invalid) &&
                (!plan->unchecked_queries || validate_skips(&plan->unchecked_queries->array, index->invalid)));
    for (i64 cloud = 0; can && index->invalid == NMST_INVALID_RAISE && asking->starts && cloud < asking->layout.count;
         cloud++) {
        can = clouds_size(asking, cloud) > 0;
    }
    return can;
}

static nmst_status run_on(void *context, device *on) {
    planned_search *self = context;
    search_plan *plan = self->plan;
    search_question *asked = &self->asked;
    nmst_index *index = asked->index;
    call *owner = asked->owner;
    attempt_notes *notes = &owner->explanation.notes;
    bool is_unchecked = index->is_unchecked || plan->unchecked_queries;
    bool is_scan = (is_unchecked || owner->no_wait) && choose_method(asked, on).kind.method == METHOD_SCAN;
    owner->no_wait &= is_scan; /* any other method waits all along */
    bool travels =
        on->kind == ENGINE_GPU && plan->unchecked_queries && plan->unchecked_queries->array.location == NMST_HOST;
    if (is_unchecked && !(is_scan && !travels && scan_can_validate(plan, index))) {
        TRY(validate(plan, index, owner));
        is_unchecked = false;
    }
    plan->request.refuses_invalid = is_unchecked && index->invalid == NMST_INVALID_RAISE;
    if (asked->doubt > 1 && !is_unchecked && !points_are_batch(&index->points) &&
        parts_are_needless(index, choose_way(asked, on, NMST_METHOD_TREE).kind)) {
        TRY(evidence_rehearse(asked, on));
    }
    plan->chosen = choose_method(asked, on);
    bool is_tree = plan->chosen.kind.method == NMST_METHOD_TREE;
    notes->method = is_tree ? "tree" : plan->chosen.kind.method == METHOD_SCAN ? "scan" : "brute";
    notes->estimate = plan->chosen.cost.setup + plan->chosen.cost.call;
    TRY(parts_prepare(plan, asked->index, owner));
    nmst_status status = self->use.run(self->use.context, plan);
    TRY(status == NMST_ERROR_VALUE ? validate(plan, index, owner) : NMST_OK); /* names the row that a scan met */
    TRY(status);
    if (plan->part_points) {
        explanation_fall_back(&owner->explanation, "searched in parts, because %s cannot hold the index", on->name);
    } else if (is_tree && notes->has_candidates && !plan->request.mask) {
        evidence_learn(asked, (double)notes->candidates);
        evidence_settle(index, plan, asked->subject.queries);
    }
    return NMST_OK;
}

static nmst_status run_settled(void *context, device *on) {
    (void)on;
    const settled_search *self = context;
    return self->use.run(self->use.context, self->plan);
}

nmst_status search_plan_and_use(search_plan *plan, nmst_index *index, call *owner, device *serving,
                                const point_set *queries, search_use use) {
    TRY(device_reach(&serving, &index->points.array, "points"));
    TRY(device_reach(&serving, &queries->array, "queries"));
    TRY(device_reach(&serving, plan->request.mask, "mask"));
    bool may_skip_plan = !owner->explanation.text && (!serving || serving->kind == ENGINE_CPU);
    plan->built = may_skip_plan ? evidence_settled(index, plan, queries) : NULL;
    if (plan->built) {
        TRY(validate(plan, index, owner));
        plan->chosen.kind = plan->built->kind;
        planned_job settled = {use.name, &(settled_search){plan, use}, NULL, run_settled, false};
        return planner_run(owner, &settled, plan->built->kind.device);
    }
    point_set seen = engine_queries(plan, queries);
    planned_search self = {.asked = {.index = index,
                                     .owner = owner,
                                     .subject = {&plan->request, queries, plan->radii, plan->radius_form},
                                     .seen = &seen,
                                     .usual_neighbors = (double)plan->usual_neighbors,
                                     .pairs = (double)queries->count * (double)index->points.count,
                                     .is_captured = device_is_captured(serving, owner)},
                           .plan = plan,
                           .use = use};
    heaviest_cloud heaviest;
    if (points_are_batch(&index->points)) {
        choose_by_heaviest(&self.asked, &heaviest);
    }
    if (queries->count > 0 && !self.asked.is_captured) {
        evidence_gather(&self.asked, serving);
        self.asked.is_setup_repaid = choose_to_invest(&self.asked, serving);
    }
    planned_job job = {use.name, &self, seconds_on, run_on, self.asked.is_setup_repaid};
    return planner_run(owner, &job, serving);
}

nmst_status search_run(const search_plan *plan, call *owner, const search_batch *whole) {
    if (plan->chosen.kind.is_each) {
        return each_search_run(plan, owner, whole);
    }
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

nmst_status search_reach(device **serving, const search_request *request, const search_batch *whole) {
    TRY(device_reach(serving, &whole->queries->array, "queries"));
    TRY(device_reach(serving, whole->offsets.rows ? &whole->offsets : NULL, "offsets"));
    TRY(device_reach(serving, whole->distances.columns ? &whole->distances : NULL, "distances"));
    return device_reach(serving, &whole->indices, request->goal == GOAL_COUNT ? "counts" : "indices");
}

nmst_status search_index(search_plan *plan, nmst_index *index, call *owner, const search_batch *whole) {
    const point_set *queries = whole->queries;
    device *serving = index->device;
    TRY(search_reach(&serving, &plan->request, whole));
    plan->request.query_clouds = queries->clouds;
    bool is_given = !plan->request.skip_own_index && !queries->are_places;
    plan->unchecked_queries = is_given ? queries : NULL;
    bool tries_cells = cells_may_suit(plan, index, whole);
    if (queries->count == 0 || index->points.period || tries_cells) {
        TRY(validate(plan, index, owner));
    }
    TRY(is_given ? index_must_wrap(index, owner, &queries->array, &plan->wraps_queries) : NMST_OK);
    plan->scales_queries = is_given && points_are_scaled(&index->points);
    bool is_done = queries->count == 0;
    TRY(tries_cells ? cells_search(plan, index, owner, serving, whole, &is_done) : NMST_OK);
    static const char *const names[] = {[GOAL_BEST] = "query", [GOAL_COUNT] = "count", [GOAL_FILL] = "within"};
    search_use use = {names[plan->request.goal], run_whole, &(whole_search){owner, whole}};
    return is_done ? NMST_OK : search_plan_and_use(plan, index, owner, serving, queries, use);
}

search_plan search_plan_for(const search_plan *plan, const nmst_index *part, const nmst_array *mask) {
    search_plan own = *plan;
    own.request.points = part->points;
    own.request.mask = part->points.count ? mask : NULL;
    own.request.k = MIN(own.request.k, MAX(part->points.count, 1));
    own.usual_neighbors = MIN(own.usual_neighbors, part->points.count);
    return own;
}
