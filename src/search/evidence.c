#include "search/evidence.h"

#include "base/atomic.h"
#include "search/trial.h"

/* What evidence may cost, as fractions of a search's time. */
#define FIRST_TRIAL_FRACTION 0.15
#define LATER_TRIAL_FRACTION 0.05
#define HOPEFUL_TRIAL_FRACTION 0.2   /* once a trial has shown far fewer visits than even points would take */
#define REPEATED_TRIAL_FRACTION 0.01 /* of all the searches since the last */
#define GPU_REHEARSAL_FRACTION 0.15
#define CPU_REHEARSAL_FRACTION 0.3

#define MOST_SETTLED_SECONDS 100e-6 /* a longer search may come to repay a GPU */

#define HOPEFUL_VISITS 0.3 /* these two are fractions of the visits in even data */
#define UNEVEN_VISITS 0.6
#define CAUTION 2.0
#define LEAST_DOUBT 1.5 /* a dearer rehearsal needs a tree that would win within this */

/* A walk for the k best starts with looser bounds than it ends with, and so visits more. In long rows the curve orders
 * few of the axes, so its first leaves are seldom near, and the bounds stay loose for longer. */
#define FIRST_BOUNDS 1.2
#define FIRST_BOUNDS_PER_AXIS (1.0 / 32)

enum {
    MOST_PLAIN_DIMENSIONS = 4, /* up to here a tree prunes well, whatever the data */
    GUESSED_NEIGHBORS = 32,    /* of a ball */
    FEWEST_VISITED = 64,
    FEWEST_TRIAL_POINTS = 256,
    FIRST_TRIAL_POINTS = 1024,
    FIRST_TRIAL_VALUES = 1 << 15,
    MOST_TRIAL_VALUES = 1 << 23,
    POINTS_PER_TRIED = 8,
    TRIAL_GROWTH = 4,
    QUERIES_PER_PROBE = 16,
    MOST_REHEARSED_K = 1024,
    RECORD_WEIGHT = 16 /* queries */
};

static bool is_plain(const search_question *asked) {
    return asked->index->points.d <= MOST_PLAIN_DIMENSIONS || asked->index->method == NMST_METHOD_BRUTE;
}

static choice way_with(search_question asked, const device *serving, double visited) {
    asked.size.visited = visited;
    return choose_ahead(asked, serving);
}

static double seconds_with(search_question asked, const device *serving, double visited) {
    return choose_seconds(&asked, way_with(asked, serving, visited));
}

/* Returns what the index knew before, and adds this search's time to it. */
static walk_record take_record(const search_question *asked, double seconds) {
    nmst_index *index = asked->index;
    gate_enter(&index->learning);
    walk_record record = index->record;
    index->record.seconds_since += seconds;
    gate_leave(&index->learning);
    return record;
}

static void keep_record(const search_question *asked, query_size size, bool is_fresh) {
    nmst_index *index = asked->index;
    const search_request *request = asked->subject.request;
    gate_enter(&index->learning);
    index->record =
        (walk_record){request->goal, request->k, request->limit, size, is_fresh ? 0 : index->record.seconds_since};
    gate_leave(&index->learning);
}

/* Keeps what a trial or a rehearsal has measured. Returns its visits over those in even data. */
static double keep_measured(search_question *asked) {
    double fraction = asked->size.visited / trial_guess(&asked->subject.request->points, asked->size.found).visited;
    asked->size.is_uneven = fraction < UNEVEN_VISITS;
    keep_record(asked, asked->size, true);
    return fraction;
}

/* Even data gives about the longest walks for the k best. A ball may hold any number of points. */
static bool tree_wins_anyway(search_question asked, const device *serving) {
    const search_request *request = asked.subject.request;
    if (request->goal != GOAL_BEST) {
        return false;
    }
    double longest = LEAST_DOUBT * trial_guess(&request->points, (double)request->k).visited;
    structure_kind worst = way_with(asked, serving, longest).kind;
    return worst.method == NMST_METHOD_TREE && worst.device == way_with(asked, serving, FEWEST_VISITED).kind.device;
}

/* Whether the best way for short walks is clearly better than that for long ones. With the method given, the estimate
 * still sizes a GPU's launches. */
static bool visits_matter(search_question asked, const device *serving, bool is_kept) {
    double n = (double)asked.subject.request->points.count;
    if (asked.index->method == NMST_METHOD_TREE) {
        const device *on = choose_ahead(asked, serving).kind.device;
        return !serving || (on->kind == ENGINE_GPU && seconds_with(asked, on, asked.size.visited) > launch_seconds(on));
    }
    asked.is_setup_repaid = is_kept;
    return !tree_wins_anyway(asked, serving) &&
           seconds_with(asked, serving, FEWEST_VISITED) < CLEAR_GAIN * seconds_with(asked, serving, n);
}

/* Tries ever larger samples while they are cheap beside the search, as the trials so far foresee it: clusters show only
 * in a sample that has a few points of each. */
static void run_trials(search_question *asked, const device *serving, double allowance, double earlier) {
    const point_set *points = &asked->subject.request->points;
    i64 most = MIN(points->count / POINTS_PER_TRIED, MOST_TRIAL_VALUES / points->d);
    i64 size = MAX(FEWEST_TRIAL_POINTS, MIN(MIN(FIRST_TRIAL_POINTS, FIRST_TRIAL_VALUES / points->d), most));
    if (size > most || trial_seconds(&asked->subject, asked->owner->threads, size) > allowance ||
        !visits_matter(*asked, serving, earlier > 0)) {
        return;
    }
    for (double spent = 0; size <= most; size *= TRIAL_GROWTH) {
        spent += trial_seconds(&asked->subject, asked->owner->threads, size);
        if (spent > allowance || !trial_measure(asked->owner, &asked->subject, size, &asked->size)) {
            return;
        }
        asked->doubt = sqrt((double)points->count / (double)size);
        bool is_hopeful = keep_measured(asked) < HOPEFUL_VISITS && points->array.location == NMST_HOST;
        allowance = (is_hopeful ? HOPEFUL_TRIAL_FRACTION : LATER_TRIAL_FRACTION) *
                    (earlier + seconds_with(*asked, serving, asked->size.visited));
    }
}

void evidence_gather(search_question *asked, const device *serving) {
    const search_request *request = asked->subject.request;
    double k = request->goal == GOAL_BEST ? (double)request->k : fmin(GUESSED_NEIGHBORS, (double)request->points.count);
    asked->size = trial_guess(&request->points, asked->usual_neighbors > 0 ? asked->usual_neighbors : k);
    asked->doubt = 1;
    asked->caution = is_plain(asked) ? 1 : CAUTION;
    if (is_plain(asked)) {
        return;
    }
    walk_record record = take_record(asked, 0);
    bool is_known = record.k == request->k && record.limit == request->limit &&
                    (record.goal == GOAL_BEST) == (request->goal == GOAL_BEST);
    asked->size = is_known ? record.size : asked->size;
    double seconds = seconds_with(*asked, serving, asked->size.visited);
    double earlier = record.seconds_since;
    /* A count has already told the fill that follows it all there is to know. */
    if (!is_known) {
        run_trials(asked, serving, FIRST_TRIAL_FRACTION * seconds + LATER_TRIAL_FRACTION * earlier, earlier);
    } else if (request->goal != GOAL_FILL) {
        run_trials(asked, serving, REPEATED_TRIAL_FRACTION * (seconds + earlier), 0);
    }
    take_record(asked, seconds);
}

static choice tree_with(search_question asked, const device *on, double factor) {
    asked.size.visited *= factor;
    return choose_way(&asked, on, NMST_METHOD_TREE);
}

static bool is_worth_rehearsing(const search_question *asked, const device *on) {
    if (asked->doubt == 1 || asked->index->method != NMST_METHOD_AUTO ||
        asked->seen->count < (i64)PROBES * QUERIES_PER_PROBE || asked->subject.request->k > MOST_REHEARSED_K) {
        return false;
    }
    double brute = choose_seconds(asked, choose_way(asked, on, NMST_METHOD_BRUTE));
    choice worst = tree_with(*asked, on, asked->doubt);
    double price = worst.cost.setup + (on->kind == ENGINE_GPU ? 2 * cost_seconds(on, gpu_costs.call) : 0);
    double fraction = on->kind == ENGINE_GPU ? GPU_REHEARSAL_FRACTION : CPU_REHEARSAL_FRACTION;
    choice best = tree_with(*asked, on, 1 / (price < fraction * brute ? asked->doubt : LEAST_DOUBT));
    return worst.cost.call > brute && choose_seconds(asked, best) < brute;
}

/* Brute force gives each probe's reach, and shows whether the filter fails. */
static nmst_status probe_by_brute(search_question *asked, device *on, probe_set *probes, i64 k) {
    const structure *built = NULL;
    query_size seen;
    TRY(index_structure(asked->index, asked->owner, choose_way(asked, on, NMST_METHOD_BRUTE).kind, &built));
    TRY(probes_search(probes, built, &asked->index->points, k, true, &seen));
    asked->size.found = k ? asked->size.found : seen.found;
    asked->size.unfiltered = seen.unfiltered;
    return NMST_OK;
}

static nmst_status rehearse(search_question *asked, device *on, probe_set *probes) {
    const search_request *request = asked->subject.request;
    const search_engine *engine = search_engine_of(on);
    i64 k = request->goal == GOAL_BEST ? MIN(request->k + request->skip_own_index, request->points.count) : 0;
    const structure *tree = NULL;
    TRY(index_structure(asked->index, asked->owner, choose_way(asked, on, NMST_METHOD_TREE).kind, &tree));
    if (!engine->count_visits) {
        query_size seen;
        TRY(probes_search(probes, tree, &request->points, k, false, &seen));
        asked->size = (query_size){.visited = seen.visited, .found = k ? asked->size.found : seen.found};
        return NMST_OK;
    }
    i64 visits = 0;
    TRY(k ? probe_by_brute(asked, on, probes, k) : NMST_OK);
    TRY(engine->count_visits(tree, &probes->quiet, &probes->rows, probes->limits, &visits));
    double looseness = k ? fmax(FIRST_BOUNDS, FIRST_BOUNDS_PER_AXIS * request->points.d) : 1;
    asked->size.visited = (double)visits / (double)probes->rows.count * looseness;
    bool is_brute = choose_method(asked, on).kind.method == NMST_METHOD_BRUTE;
    return !k && is_brute ? probe_by_brute(asked, on, probes, 0) : NMST_OK;
}

nmst_status evidence_rehearse(search_question *asked, device *on) {
    if (!is_worth_rehearsing(asked, on)) {
        return NMST_OK;
    }
    asked->doubt = 1;
    probe_set probes;
    if (probes_read(&probes, asked->owner, &asked->subject, 1) == NMST_OK && rehearse(asked, on, &probes) == NMST_OK) {
        keep_measured(asked);
    }
    probes_free(&probes);
    return call_status(asked->owner);
}

void evidence_learn(const search_question *asked, double visits) {
    if (!is_plain(asked)) {
        double m = (double)asked->seen->count;
        query_size size = asked->size;
        size.visited += (visits / m - size.visited) * m / (m + RECORD_WEIGHT);
        keep_record(asked, size, false);
    }
}

static bool is_lone(const nmst_index *index, const search_plan *plan, const point_set *queries) {
    return queries->count == 1 && !plan->request.mask && index->points.d <= MOST_PLAIN_DIMENSIONS &&
           !points_are_batch(&index->points);
}

static i64 neighbors_of(const search_plan *plan) {
    return plan->request.goal == GOAL_BEST ? plan->request.k : plan->usual_neighbors;
}

void evidence_settle(nmst_index *index, const search_plan *plan, const point_set *queries) {
    structure_kind kind = plan->chosen.kind;
    if (is_lone(index, plan, queries) && kind.device->kind == ENGINE_CPU && kind.method == NMST_METHOD_TREE &&
        plan->chosen.cost.call < MOST_SETTLED_SECONDS) {
        index->settled_tree = plan->built;
        atomic_raise(index->settled_below + plan->request.goal, neighbors_of(plan) + 1);
    }
}

const structure *evidence_settled(const nmst_index *index, const search_plan *plan, const point_set *queries) {
    bool is_settled = is_lone(index, plan, queries) && neighbors_of(plan) < index->settled_below[plan->request.goal];
    return is_settled ? index->settled_tree : NULL;
}
