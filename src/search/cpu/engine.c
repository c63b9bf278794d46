/* The search engine of the CPU. */
#include "base/memory.h"
#include "search/cpu/brute/short_copy.h"
#include "search/cpu/scan/scan.h"

enum {
    MOST_CACHED_POINTS = 4096,
    MOST_CACHED_DIMENSIONS = 4
};

static const struct {
    nmst_status (*open)(cpu_search *self, const search_batch *like);
    nmst_status (*run)(cpu_search *self, const search_batch *batch);
} methods[] = {[NMST_METHOD_TREE] = {cpu_tree_open, cpu_tree_run},
               [NMST_METHOD_BRUTE] = {cpu_brute_open, cpu_brute_run},
               [METHOD_SCAN] = {cpu_scan_open, cpu_scan_run},
               [METHOD_COPY] = {cpu_brute_open, cpu_brute_run}};

static search_cost tree_cost(const device *on, const workload *work) {
    double d = work->points->d;
    double build = (double)work->points->count * row_seconds(on, cpu_costs.tree.build, d);
    double listed = work->goal == GOAL_COUNT ? 0 : work->k;
    double visit = pair_seconds(on, cpu_costs.tree.visit, d) * (work->goal == GOAL_COUNT ? cpu_costs.tree.counting : 1);
    double query = row_seconds(on, cpu_costs.tree.query, d) + listed * cost_seconds(on, cpu_costs.tree.neighbor) +
                   work->visited * visit;
    query *= work->points->count <= MOST_CACHED_POINTS && d <= MOST_CACHED_DIMENSIONS ? cpu_costs.tree.cached : 1;
    double speed = pow(work->threads, cpu_costs.tree.walk_scaling);
    return (search_cost){threaded_seconds(on, build, pow(work->threads, cpu_costs.tree.build_scaling)),
                         threaded_seconds(on, work->m * query, fmin(speed, work->m)), query / speed};
}

static search_cost cpu_estimate(const device *on, nmst_method method, const workload *work) {
    if (method == NMST_METHOD_TREE) {
        return tree_cost(on, work);
    }
    if (method == METHOD_SCAN) {
        return cpu_scan_cost(on, work);
    }
    if (method == METHOD_COPY) {
        return filter_copy_cost(on, work);
    }
    double seconds = threaded_seconds(on, brute_thread_seconds(on, work), work->threads);
    return (search_cost){0, seconds, seconds / work->m};
}

static bool cpu_takes_batch(nmst_method method) {
    return method == METHOD_SCAN;
}

/* The kernels compute in float64, whatever they store. */
static bool cpu_needs_wide(nmst_method method, const survey *points, const point_set *queries) {
    (void)method;
    (void)points;
    (void)queries;
    return false;
}

static void cpu_release(structure *built) {
    if (built->kind.method == METHOD_COPY) {
        memory_free(built);
        return;
    }
    cpu_tree *tree = (cpu_tree *)built;
    memory_free(tree->coordinates);
    memory_free(tree->nodes);
    memory_free(tree);
}

/* Brute force reads the points where they are, so its structure is an empty tree. */
static nmst_status cpu_build(structure_kind kind, call *owner, const point_set *points, structure **built) {
    if (kind.method == METHOD_COPY) {
        return short_copy_build(kind, owner, points, built);
    }
    cpu_tree *tree = memory_allocate_zeroed(sizeof *tree);
    if (!tree) {
        return NMST_ERROR_MEMORY;
    }
    nmst_status status = kind.method == NMST_METHOD_TREE ? cpu_tree_build(tree, owner, points, kind.wide) : NMST_OK;
    if (status != NMST_OK) {
        cpu_release(&tree->base);
        return status;
    }
    *built = &tree->base;
    return NMST_OK;
}

static nmst_status cpu_close(search *opened, nmst_status status) {
    cpu_search *self = (cpu_search *)opened;
    call_free(opened->owner, self->scratch);
    memory_free(self->alive);
    call_free(opened->owner, self);
    return status;
}

static nmst_status cpu_open(const structure *built, call *owner, const search_request *request,
                            const search_batch *like, search **opened) {
    isa_level isa = ISA_GENERIC;
    TRY(isa_named(owner->isa, &isa));
    cpu_search *self = call_allocate(owner, sizeof *self);
    if (!self) {
        return NMST_ERROR_MEMORY;
    }
    memory_clear(self, sizeof *self);
    self->isa = isa;
    self->base.owner = owner;
    self->base.structure = built;
    self->base.request = *request;
    self->base.entry_bytes = sizeof(neighbor);
    self->base.most_entries = INT64_MAX;
    *opened = &self->base;
    nmst_status status = methods[built->kind.method].open(self, like);
    return status == NMST_OK ? status : cpu_close(*opened, status);
}

static nmst_status cpu_run(search *opened, const search_batch *batch) {
    cpu_search *self = (cpu_search *)opened;
    for (i64 row = 0; opened->request.goal == GOAL_FILL && row < batch->count; row++) {
        if (array_index(&batch->offsets, row + 1) < array_index(&batch->offsets, row)) {
            return refuse_offsets();
        }
    }
    TRY(methods[opened->structure->kind.method].run(self, batch));
    return self->is_mismatched ? refuse_offsets() : NMST_OK;
}

const search_engine cpu_search_engine = {.estimate = cpu_estimate,
                                         .can_scan = cpu_can_scan,
                                         .has_copy = true,
                                         .takes_batch = cpu_takes_batch,
                                         .needs_wide = cpu_needs_wide,
                                         .build = cpu_build,
                                         .release = cpu_release,
                                         .open = cpu_open,
                                         .run = cpu_run,
                                         .close = cpu_close};
