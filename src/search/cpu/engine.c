/* The CPU's entry in the engine table. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "cpu/arrays.h"
#include "cpu/isa.h"
#include "geo/cpu/engine.h"
#include "kmeans/cpu/state.h"
#include "matrix/cpu/engine.h"

enum {
    DEFAULT_MEMORY = 1 << 30,
    SMALL_ALLOCATIONS = 1024 /* bytes of headers and padding */
};

/* The kernels compute in float64, whatever they store. */
static bool cpu_needs_wide(nmst_method method, const survey *points, const point_set *queries) {
    (void)method;
    (void)points;
    (void)queries;
    return false;
}

static void cpu_release(structure *built) {
    cpu_tree *tree = (cpu_tree *)built;
    memory_free(tree->coordinates);
    memory_free(tree->nodes);
    memory_free(tree);
}

/* Brute force reads the points where they are, so its structure is an empty tree. */
static nmst_status cpu_build(structure_kind kind, call *owner, const point_set *points, structure **built) {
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

nmst_status cpu_search_hire(cpu_search *self, i64 most_workers, i64 worker_bytes, i64 other_worker_bytes) {
    const call *owner = self->base.owner;
    self->worker_bytes = memory_lines(worker_bytes);
    i64 each = self->worker_bytes + other_worker_bytes;
    self->workers = (int)MAX(1, MIN(MIN(owner->threads, most_workers), owner->memory / 4 / each));
    self->base.cost.fixed_bytes = self->workers * each + SMALL_ALLOCATIONS;
    self->scratch = memory_allocate(self->workers * self->worker_bytes);
    return self->scratch ? NMST_OK : NMST_ERROR_MEMORY;
}

static nmst_status cpu_close(search *opened, nmst_status status) {
    cpu_search *self = (cpu_search *)opened;
    memory_free(self->scratch);
    memory_free(self->alive);
    memory_free(self);
    return status;
}

static nmst_status cpu_open(const structure *built, call *owner, const search_request *request,
                            const search_batch *like, search **opened) {
    const isa_build *build = NULL;
    TRY(isa_chosen(&build));
    cpu_search *self = memory_allocate(sizeof *self);
    if (!self) {
        return NMST_ERROR_MEMORY;
    }
    *self = (cpu_search){.base = {.owner = owner, .structure = built, .request = *request}, .kernels = build->search};
    *opened = &self->base;
    self->base.entry_bytes = sizeof(neighbor);
    self->base.most_entries = INT64_MAX;
    bool tree = built->kind.method == NMST_METHOD_TREE;
    nmst_status status = tree ? cpu_tree_open(self, like) : cpu_brute_open(self, like);
    return status == NMST_OK ? status : cpu_close(*opened, status);
}

static nmst_status cpu_run(search *opened, const search_batch *batch) {
    cpu_search *self = (cpu_search *)opened;
    for (i64 row = 0; opened->request.goal == GOAL_FILL && row < batch->count; row++) {
        if (batch_offset(batch, row + 1) < batch_offset(batch, row)) {
            return refuse_offsets();
        }
    }
    TRY(opened->structure->kind.method == NMST_METHOD_TREE ? cpu_tree_run(self, batch) : cpu_brute_run(self, batch));
    return self->is_mismatched ? refuse_offsets() : NMST_OK;
}

static const engine cpu_engine = {.allocate = cpu_allocate,
                                  .free = cpu_free,
                                  .copy = cpu_copy,
                                  .survey = cpu_survey,
                                  .wrap = cpu_wrap,
                                  .accumulate = cpu_accumulate,
                                  .unit_vectors = cpu_unit_vectors,
                                  .blend = cpu_blend,
                                  .mark_missing = cpu_mark_missing,
                                  .matrix = cpu_matrix,
                                  .clusters = &cpu_clusters,
                                  .needs_wide = cpu_needs_wide,
                                  .build = cpu_build,
                                  .release = cpu_release,
                                  .open = cpu_open,
                                  .run = cpu_run,
                                  .close = cpu_close};

static device cpu = {.engine = &cpu_engine, .name = "cpu", .location = NMST_HOST, .default_memory = DEFAULT_MEMORY};
static device *const devices[] = {&cpu};

static void describe(void) {
    char line[160];
    const char *model = "CPU";
    FILE *file = fopen("/proc/cpuinfo", "re");
    while (file && fgets(line, sizeof line, file)) {
        const char *value = strstr(line, ": ");
        if (value && strncmp(line, "model name", 10) == 0) {
            model = value + 2;
            break;
        }
    }
    snprintf(cpu.description, sizeof cpu.description, "%.*s, %s", (int)strcspn(model, "\n"), model, isa_best()->name);
    cpu.product_time = packing_product_time(&isa_best()->search->filter);
    if (file) {
        fclose(file);
    }
}

static nmst_status cpu_list(device *const **found, int *count) {
    static pthread_once_t described = PTHREAD_ONCE_INIT;
    pthread_once(&described, describe);
    *found = devices;
    *count = 1;
    return NMST_OK;
}

static bool cpu_is_started(void) {
    return true;
}

const backend cpu_backend = {"cpu", cpu_list, cpu_is_started};
