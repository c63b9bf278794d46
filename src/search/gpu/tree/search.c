/* A search in a GPU's tree: by selection where that serves, and by the exact walk of search.cl for what is left. */
#include <float.h>
#include <stdio.h>

#include "base/memory.h"
#include "gpu/sort/order.h"
#include "search/gpu/tree/selection.h"

enum {
    MOST_HEAP_SLOTS = 160,
    MOST_UNTEAMED = 64, /* neighbours, up to which a team saves a query little time */
    MOST_TEAM_BYTES = 48 << 10,
    FEWEST_SORTED = 1024,
    TOLERATED_DIVISOR = 64 /* of the queries may stay unsorted within their ties */
};

typedef enum {
    WALK_SINGLE,
    WALK_HEAPS,
    WALK_TEAM, /* in shared memory */
    WALK_GLOBAL_TEAM
} walk_kind;

static walk_kind walk_of(const gpu_search *self) {
    i64 k = self->arguments.k;
    i64 room = self->shared.device->facts.local_bytes - SPARE_LOCAL_BYTES;
    if (k <= MOST_HEAP_SLOTS && k * (WALK_GROUP + 1) * SLOT_BYTES <= room) {
        return k == 1 && !self->periods ? WALK_SINGLE : WALK_HEAPS;
    }
    return !self->periods && team_capacity((u32)k) * (i64)SLOT_BYTES <= MIN(room, MOST_TEAM_BYTES) ? WALK_TEAM
                                                                                                   : WALK_GLOBAL_TEAM;
}

/* Of a query, in global memory. */
static i64 global_slots(const gpu_search *self) {
    return walk_of(self) == WALK_GLOBAL_TEAM ? team_capacity(self->arguments.k) : 0;
}

/* As distance.h reads them. See "Periodic boxes" in docs/bounds.md for the rough ones. */
static void send_periods(gpu_search *self, const gpu_structure *built) {
    const point_set *points = &self->base.request.points;
    i64 lanes = 4 * (i64)record_quads(points->d);
    i64 bytes = record_size(points->d, true) + record_size(points->d, false);
    double *exact = memory_allocate(bytes);
    if (!exact) {
        queue_fail(&self->shared, NMST_ERROR_MEMORY);
        return;
    }
    double slack = 0;
    for (i64 axis = 0; axis < lanes; axis++) {
        double period = exact[axis] = axis < points->d ? points->period[axis] : INFINITY;
        if (built->base.kind.wide || period == INFINITY) {
            ((float *)(exact + lanes))[axis] = (float)(period * built->shadow_scale);
        } else {
            ((float *)(exact + lanes))[axis] = (float)fmin(period * (1 - 2 * FLT_EPSILON), FLT_MAX);
            slack += pow(4 * FLT_EPSILON * period, 2) / WRAP_BALANCE;
        }
    }
    self->arguments.wrap_slack = slack < FLT_MAX ? (float)slack : INFINITY;
    self->arguments.wrap_blur = gpu_wrap_blur(points, built->shadow_scale);
    self->periods = queue_upload(&self->shared, exact, bytes);
    memory_free(exact);
}

static void prepare(gpu_search *self, const gpu_structure *built) {
    bool wide = built->base.kind.wide;
    self->base.owner->explanation.notes.arithmetic = "float32";
    self->arguments.squared_scale = built->shadow_scale * built->shadow_scale;
    self->arguments.quads = record_quads(self->arguments.d);
    self->arguments.leaf_count = built->leaf_count;
    self->lowest = built->lowest.buffer;
    self->base.cost.row_bytes +=
        gpu_order_row_bytes(self->arguments.d, wide) + (wide ? record_size(self->arguments.d, false) : 0);
    if (self->base.request.points.period) {
        send_periods(self, built);
    }
    self->base.cost.row_bytes +=
        global_slots(self) * SLOT_BYTES + (gpu_selects(self) ? gpu_selection_row_bytes(self) : 0);
    if (self->arguments.mask.present) {
        i64 box_count = 2 * (i64)built->leaf_count;
        self->lowest = queue_allocate(&self->shared, box_count * (i64)sizeof(u32));
        queue_fill(&self->shared, self->lowest, NO_INDEX, box_count);
        LAUNCH(&self->shared, per_item(wide ? "tree_build_wide" : "tree_build_narrow", "mask_boxes", box_count),
               self->arguments, built->points.buffer, built->boxes.buffer, built->parents.buffer, self->mask,
               self->lowest);
    }
}

/* Only the open search with a thread for each query has a program for every size of record. */
static const char *program_of(const gpu_search *self, char *name) {
    static const char *const stores[] = {"single", "local", "team", "global"};
    const search_arguments *arguments = &self->arguments;
    walk_kind kind = walk_of(self);
    bool is_tuned = !collects_balls(self) && !self->periods && kind <= WALK_HEAPS;
    int most_quads = is_tuned ? MOST_HELD_QUADS : kind == WALK_GLOBAL_TEAM ? 0 : 1;
    snprintf(name, NAME_BYTES, "tree_%s_%s_%d_%s", self->periods ? "periodic" : "search",
             arguments->wide ? "wide" : "narrow", arguments->quads <= most_quads ? arguments->quads : 0,
             collects_balls(self) ? "ball" : stores[kind]);
    return name;
}

/* A search of all the points themselves takes them as the tree has sorted them. */
static void order_queries(const gpu_search *self, const gpu_structure *built, gpu_flight *flight) {
    gpu_queue *work = &flight->work;
    search_arguments *arguments = &flight->arguments;
    const search_batch *batch = &flight->batch;
    gpu_order *queries = &flight->order;
    arguments->is_forest = built->roots.buffer != NULL;
    if (self->is_own && batch->count == self->query_count && batch->count == built->count && !arguments->is_forest) {
        *queries = (gpu_order){.records = built->points.buffer};
        flight->rough_queries = (built->base.kind.wide ? built->shadow_points : built->points).buffer;
        return;
    }
    *queries = gpu_order_pack(work, batch->queries, batch->first, batch->count, built->base.kind.wide);
    flight->rough_queries = queries->wide
                                ? gpu_tree_shadows(work, built, queries->d, queries->records, batch->count, NULL)
                                : queries->records;
    gpu_order_divide(work, queries, self->base.request.query_clouds.layout, self->query_starts, batch->origin);
    arguments->is_listed = batch->count >= FEWEST_SORTED && !batch->queries->grid;
    if (batch->queries->grid) {
        i64 pitch = batch->queries->array.columns;
        arguments->pitch = (u32)pitch;
        arguments->banded_count = (u32)(batch->count - batch->count % (BAND_ROWS * pitch));
    }
    if (arguments->is_listed) {
        gpu_order_sort(work, queries, queries->count / TOLERATED_DIVISOR);
    }
}

static void walk(const gpu_search *self, const gpu_structure *built, gpu_flight *flight) {
    gpu_queue *work = &flight->work;
    search_arguments arguments = flight->arguments;
    char program[NAME_BYTES];
    kernel_call kernel = {program_of(self, program), "search_balls", arguments.query_count, WALK_GROUP, 0};
    if (collects_balls(self)) {
        LAUNCH(work, kernel, arguments, WALK_BUFFERS(self, built, flight), BALL_BUFFERS(flight->balls));
        return;
    }
    walk_kind kind = walk_of(self);
    i64 slots = global_slots(self) * arguments.query_count;
    void *slot_distances = queue_allocate(work, slots * (i64)sizeof(u64));
    void *slot_indices = queue_allocate(work, slots * (i64)sizeof(u32));
    i64 local_slots = kind == WALK_HEAPS  ? arguments.k * (i64)(WALK_GROUP + 1)
                      : kind == WALK_TEAM ? team_capacity(arguments.k)
                                          : 1;
    kernel.name = "search_tree";
    kernel.local_bytes = (size_t)local_slots * SLOT_BYTES;
    if (kind >= WALK_TEAM) {
        kernel.items *= WARP_SIZE;
        kernel.group_size = WARP_SIZE;
    }
    LAUNCH(work, kernel, arguments, WALK_BUFFERS(self, built, flight), slot_distances, slot_indices,
           flight->distances.buffer, flight->indices.buffer);
}

static void launch(const gpu_search *self, const gpu_structure *built, gpu_flight *flight) {
    order_queries(self, built, flight);
    (gpu_selects(self) ? gpu_selection_launch : walk)(self, built, flight);
}

/* Walks exactly for the queries that selection has left. */
static void finish(const gpu_search *self, const gpu_structure *built, gpu_flight *flight) {
    search_arguments *arguments = &flight->arguments;
    if (!gpu_selects(self)) {
        return;
    }
    queue_read(&flight->work, flight->failure_count, &arguments->query_count, sizeof arguments->query_count);
    arguments->is_listed = true;
    arguments->banded_count = 0;
    flight->order.ordered = flight->failures;
    if (arguments->query_count > 0) {
        explanation_fall_back(&self->base.owner->explanation, "selection left %u queries to the exact walk",
                              arguments->query_count);
        walk(self, built, flight);
    }
}

static search_cost estimate(const device *on, const workload *work) {
    double d = work->points->d;
    bool is_tuned = work->goal == GOAL_BEST && !work->points->period;
    bool is_held = record_quads(work->points->d) <= (is_tuned ? MOST_HELD_QUADS : 1);
    double visit = pair_seconds(on, gpu_costs.tree.visit, d) * (is_held ? 1 : gpu_costs.tree.long_rows);
    double bytes = (double)(work->points->count * record_size(work->points->d, false));
    double uncached = record_quads(work->points->d) > 2 ? fmax(0, 1 - gpu_costs.tree.cached_bytes / bytes) : 0;
    visit *= 1 + uncached * (gpu_costs.tree.uncached - 1);
    double listed = work->goal == GOAL_COUNT ? 0 : work->k;
    double walk = work->visited * visit + listed * cost_seconds(on, gpu_costs.tree.neighbor);
    bool selects = is_held && work->left_out == 0;
    /* Fewer queries than fill the device take as long, but for what teams do. */
    double serial = selects && work->goal == GOAL_BEST && work->k > MOST_UNTEAMED ? work->visited * visit : walk;
    double sorting = cost_seconds(on, gpu_costs.tree.sorting);
    return (search_cost){sorting + work->all.points * row_seconds(on, gpu_costs.tree.build, d),
                         (work->m >= FEWEST_SORTED ? sorting : 0) + serial * gpu_costs.tree.fill * on->units,
                         row_seconds(on, gpu_costs.tree.query, d) + walk * (selects ? 1 : heap_crowding(work))};
}

const gpu_method gpu_tree_method = {estimate, gpu_tree_build, prepare, launch, finish};
