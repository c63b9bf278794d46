/* Chooses how the CPU will assign one part's rows, and lays out the memory for it. */
#include <string.h>

#include "base/memory.h"
#include "kmeans/cpu/state.h"
#include "math/short_score.h"

enum {
    MOST_DIRECT_AXES = 4,
    FEWEST_FILTERED_CENTRES = 8,
    ACROSS_CENTRE_STEPS = 5, /* vector operations, beside one for each axis */
    DIRECT_ROW_STEPS = 32,   /* what a row costs the other ways, in such operations */
    FILTERED_ROW_STEPS = 128,
    FEWEST_COARSE_AXES = 32,
    FEWEST_COARSE_TERMS = 1 << 13,
    MOST_LISTED_AXES = 8,
    ROWS_PER_LIST = 8, /* with fewer, making the lists costs more than they save */
    SPAN_BYTES = 192 << 10,
    WORKER_TERMS = 1 << 19, /* the least work that is worth a thread */
    ROW_TERMS = 256,        /* what a row costs, apart from its pairs */
    MOST_COPY_BYTES = 64 << 20
};

/* The best balance is near residual / distance, and a row is usually far from all the centres, even its own. */
#define INT16_BALANCE 0x1p-11

nmst_status cpu_cluster_arithmetic(int d, filter_kind usual, bool pays, cluster_arithmetic *chosen) {
    static const cluster_kernels *const builds[ISA_LEVELS] = ISA_BUILDS(clusters);
    isa_level isa = ISA_GENERIC;
    filter_kind wanted = FILTER_BEST;
    TRY(isa_chosen(&isa));
    TRY(settings_filter(&wanted));
    bool is_forced = packing_is_named(wanted);
    *chosen =
        (cluster_arithmetic){.kernels = builds[isa], .filter = packing_kernels(isa), .is_free = wanted == FILTER_BEST};
    chosen->has_filter = wanted != FILTER_OFF && d <= MOST_FILTER_DIMENSIONS && (is_forced || pays);
    if (chosen->has_filter) {
        usual = packing_offered(chosen->filter, usual);
        TRY(packing_choose(chosen->filter, is_forced ? wanted : usual, d, &chosen->packed));
    }
    return NMST_OK;
}

static i64 room_bytes(const cpu_clustering *self) {
    i64 inertia = FULL_LIMBS * (i64)sizeof(i64);
    if (!self->has_filter) {
        return MAX(inertia, (self->base.job.k + NEARBY_CENTRES) * (i64)sizeof(double));
    }
    i64 scores = MOST_TILE_ROWS * self->span * (i64)sizeof(float);
    i64 gathered = ASSIGN_ROWS * self->finer.row_words * (i64)sizeof(word);
    return MAX(scores + gathered, packing_scratch_bytes(self->d));
}

static nmst_status plan_filter(cpu_clustering *self) {
    i64 k = self->base.job.k;
    i64 fitting = MIN(SPAN_BYTES / (i64)sizeof(word) / MAX(self->finer.row_words, 1), MOST_SCORES);
    self->span = divide_up(MAX(1, MIN(fitting, k)), MOST_TILE_COLUMNS) * MOST_TILE_COLUMNS;
    if (product_values_per_word(self->finer.kind) == 2) {
        self->finer.bound.balance = INT16_BALANCE;
    }
    const nmst_array *points = &self->base.job.points;
    if (points->type == NMST_FLOAT32 && rows_are_read_in_place(points) && self->base.job.centre_type == NMST_FLOAT32) {
        self->slack = (self->d + 8) * 0x1p-23;
    }
    bool is_long = self->d >= FEWEST_COARSE_AXES && k * self->d >= FEWEST_COARSE_TERMS;
    cluster_arithmetic first;
    TRY(cpu_cluster_arithmetic(self->d, is_long ? FILTER_INT8 : FILTER_INT16, true, &first));
    self->is_coarse = product_values_per_word(first.packed.kind) == 4;
    self->may_turn_finer = first.packed.kind != self->finer.kind;
    self->packed = self->is_coarse ? first.packed : self->finer;
    if (self->is_coarse) {
        self->packed.bound.balance = TELLING_BALANCE;
    }
    return NMST_OK;
}

/* Compares the vector operations for each row. A tile has as many columns as two vectors have lanes. */
static bool across_pays(const cluster_arithmetic *chosen, i64 k, int d) {
    i64 steps = k * (d + ACROSS_CENTRE_STEPS) * 2 / chosen->filter->tile_columns;
    return chosen->is_free && k > 1 && d <= MOST_SHORT_COLUMNS &&
           steps <= (d > MOST_DIRECT_AXES ? FILTERED_ROW_STEPS : DIRECT_ROW_STEPS);
}

/* Planning for fewer rows never takes more fixed memory, so the cost of the whole job covers any part of it. */
static nmst_status plan(cpu_clustering *self, call *owner, const cluster_job *job) {
    int d = (int)job->points.columns;
    i64 k = job->k;
    cluster_arithmetic chosen;
    TRY(cpu_cluster_arithmetic(d, FILTER_INT16, d > MOST_DIRECT_AXES && k >= FEWEST_FILTERED_CENTRES, &chosen));
    i64 across_bytes = (2 * (i64)ACROSS_ROWS + k) * (d + 1) * (i64)sizeof(float);
    bool is_across = across_pays(&chosen, k, d) && across_bytes <= owner->memory / 8;
    *self = (cpu_clustering){.base = {.owner = owner, .job = *job},
                             .kernels = chosen.kernels,
                             .filter = chosen.filter,
                             .d = d,
                             .has_filter = chosen.has_filter && k > 1 && !is_across,
                             .is_across = is_across,
                             .finer = chosen.packed};
    if (self->has_filter) {
        TRY(plan_filter(self));
    }
    i64 list_bytes = (i64)sizeof(centre_list) + (i64)sizeof(double) * NEARBY_CENTRES * d;
    self->has_lists = !self->has_filter && !is_across && d <= MOST_LISTED_AXES && k > NEARBY_CENTRES &&
                      job->points.rows >= ROWS_PER_LIST * k && k * list_bytes <= owner->memory / 4;
    self->worker_bytes = memory_lines(worker_row_bytes(d) + room_bytes(self));
    double terms = (double)job->points.rows * ((double)(k + FEWEST_FILTERED_CENTRES) * d + ROW_TERMS);
    i64 useful = (i64)fmin(1 + terms / WORKER_TERMS, owner->threads);
    self->workers = (int)MAX(1, MIN(useful, owner->memory / 4 / self->worker_bytes));
    self->copy_bytes = memory_lines(cluster_sum_count(k, d, job->format) * (i64)sizeof(i64) + k);
    self->copies = (int)MAX(1, MIN(self->workers, MIN(owner->memory / 8, MOST_COPY_BYTES) / self->copy_bytes));
    return NMST_OK;
}

static i64 lay_out(cpu_clustering *self, u8 *block, i64 rows) {
    carver all = {.block = block};
    i64 k = self->base.job.k;
    i64 d = self->d;
    carve(&all, 1, sizeof *self);
    self->scratch = carve(&all, self->workers * self->worker_bytes, 1);
    self->sums = carve(&all, self->copies * self->copy_bytes, 1);
    self->centres = carve(&all, k * d, sizeof(double));
    self->assigned = carve(&all, k * d, sizeof(double));
    self->drifts = carve(&all, k, sizeof(centre_drift));
    self->labels = carve(&all, rows, sizeof(i32));
    self->bounds = carve(&all, k > 1 ? rows : 0, sizeof(row_bounds));
    if (self->has_filter) {
        self->frame = carve(&all, d, sizeof(double));
        self->centre_panels = carve(&all, (k + MOST_TILE_COLUMNS) * self->finer.row_words, sizeof(word));
        self->row_panels = carve(&all, (rows + MOST_TILE_ROWS) * self->finer.row_words, sizeof(word));
        self->narrow_centres = carve(&all, self->slack > 0 ? k * d : 0, sizeof(float));
        self->norms = carve(&all, self->is_coarse ? rows + k : 0, sizeof(row_norms));
    } else {
        self->octets = carve(&all, divide_up(k, 8) * 8 * d, sizeof(double));
    }
    if (self->is_across) {
        self->frame = carve(&all, d, sizeof(double));
        self->across_rows = carve(&all, (rows + ACROSS_ROWS) * (d + 1), sizeof(float));
        self->across_centres = carve(&all, k * (d + 1), sizeof(float));
    }
    if (self->has_lists) {
        self->lists = carve(&all, k, sizeof(centre_list));
        self->list_octets = carve(&all, k * NEARBY_CENTRES * d, sizeof(double));
    }
    return all.used;
}

double cpu_cluster_seconds(const device *on, int threads, const cluster_workload *work) {
    double products = work->d > MOST_DIRECT_AXES ? work->k * pair_seconds(on, cpu_costs.kmeans.product, work->d) : 0;
    return work->iterations *
           threaded_seconds(on, work->n * (cost_seconds(on, cpu_costs.kmeans.row) + products), threads);
}

nmst_status cpu_cluster_cost(device *target, call *owner, const cluster_job *job, batch_cost *cost) {
    (void)target;
    enum {
        LINE_ROWS = 64 /* these fill whole cache lines, and cover the padding of any other number */
    };
    cpu_clustering planned;
    TRY(plan(&planned, owner, job));
    i64 fixed = lay_out(&planned, NULL, LINE_ROWS);
    *cost = (batch_cost){fixed, (fixed - lay_out(&planned, NULL, 0)) / LINE_ROWS, INT64_MAX};
    return NMST_OK;
}

nmst_status cpu_cluster_open(device *target, call *owner, const cluster_job *job, clustering **opened) {
    (void)target;
    cpu_clustering planned;
    TRY(plan(&planned, owner, job));
    cpu_clustering *self = memory_allocate(lay_out(&planned, NULL, job->points.rows));
    if (!self) {
        return NMST_ERROR_MEMORY;
    }
    memcpy(self, &planned, sizeof planned);
    lay_out(self, (u8 *)self, job->points.rows);
    memset(self->sums, 0, (size_t)(self->copies * self->copy_bytes));
    *opened = &self->base;
    return NMST_OK;
}

nmst_status cpu_cluster_close(clustering *state, nmst_status status) {
    memory_free(state);
    return status;
}
