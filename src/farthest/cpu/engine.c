/* One thread walks a cloud's tree. Where a tree would not pay, or does not fit, all the cloud's threads measure every
 * row in place. */
#include "farthest/engine.h"

#include "base/memory.h"
#include "base/pool.h"
#include "cpu/row.h"
#include "device/batch.h"
#include "device/each_cloud.h"
#include "farthest/cpu/tree.h"

enum {
    FEWEST_TREE_CHOICES = 8, /* repay the sort */
    FEWEST_TREE_POINTS = 24,
    TASK_TERMS = 1 << 18,
    ROW_TERMS = 24, /* a row costs as much as this many more axes */
    CHOICES_PER_REPORT = 16
};

typedef struct {
    call *owner;
    const farthest_job *job;
    const farthest_kernels *kernels;
    bool is_bound;
    atomic_bool has_tree;
} farthest_run;

typedef struct {
    farthest_run *run;
    call *part;
    point_set points;
    i64 cloud;
    i64 made;
    double *gaps; /* the rest is for sweeps of all the rows */
    u8 *scratch;  /* for each worker, its best candidate and then two rows */
    i64 chosen;
} cloud_run;

static bool tree_pays(i64 count, int d, i64 choices) {
    return d <= MOST_TREE_DIMENSIONS && count >= FEWEST_TREE_POINTS && choices >= FEWEST_TREE_CHOICES;
}

static i64 sweep_step(int d) {
    return divide_up(TASK_TERMS, d + ROW_TERMS);
}

static i64 scratch_bytes(int d) {
    return memory_lines((i64)sizeof(candidate) + 2 * (i64)sizeof(double) * d);
}

static candidate *best_of(const cloud_run *self, int worker) {
    return (candidate *)(self->scratch + worker * scratch_bytes(self->points.d));
}

/* Returns whether to go on. */
static bool record(cloud_run *self, u32 row) {
    const nmst_array *indices = &self->run->job->indices;
    element_store_index(array_at(indices, self->cloud, self->made++), indices->type,
                        row + (u32)farthest_shift(self->run->job, self->cloud));
    if (self->made % CHOICES_PER_REPORT == 0) {
        self->run->owner->advanced += CHOICES_PER_REPORT;
    }
    return self->made < indices->columns && !call_should_stop(self->part, 0);
}

static nmst_status choose_by_tree(cloud_run *self) {
    gap_tree tree;
    u32 position = NO_INDEX;
    nmst_status status = gap_tree_build(&tree, self->part, &self->points, self->run->job->start, &position);
    while (position != NO_INDEX && record(self, tree.rows[position])) {
        position = self->run->kernels->choose_in_tree(&tree, position).position;
    }
    gap_tree_free(&tree);
    self->run->has_tree = true;
    return status;
}

static void keep_better(candidate *best, candidate other) {
    if (other.gap > best->gap || (other.gap == best->gap && other.position < best->position)) {
        *best = other;
    }
}

static void open_task(void *context, i64 first, i64 end, int worker) {
    const cloud_run *self = context;
    candidate *best = best_of(self, worker);
    for (i64 row = first; row < end; row++) {
        bool is_valid = row_is_valid(row_at(&self->points.array, row, (double *)(best + 1)), self->points.d);
        self->gaps[row] = is_valid ? INFINITY : NO_GAP;
        if (is_valid) {
            keep_better(best, (candidate){row == self->run->job->start, (u32)row});
        }
    }
}

static void sweep_task(void *context, i64 first, i64 end, int worker) {
    const cloud_run *self = context;
    candidate *best = best_of(self, worker);
    keep_better(best, self->run->kernels->choose_in_rows(&self->points.array, self->chosen, first, end, self->gaps,
                                                         (double *)(best + 1)));
}

static nmst_status sweep_all(cloud_run *self, int workers) {
    for (pool_task *task = open_task;; task = sweep_task) {
        for (int worker = 0; worker < workers; worker++) {
            *best_of(self, worker) = (candidate){NO_GAP, NO_INDEX};
        }
        TRY(pool_run(self->part, workers, self->points.count, sweep_step(self->points.d), task, self));
        for (int worker = 1; worker < workers; worker++) {
            keep_better(best_of(self, 0), *best_of(self, worker));
        }
        self->chosen = best_of(self, 0)->position;
        if (self->chosen == NO_INDEX || !record(self, (u32)self->chosen)) {
            return NMST_OK;
        }
        self->gaps[self->chosen] = NO_GAP;
    }
}

static nmst_status choose_by_sweeps(cloud_run *self) {
    i64 gap_bytes = memory_lines(self->points.count * (i64)sizeof(double));
    i64 worker_bytes = scratch_bytes(self->points.d);
    i64 workers = MIN(self->part->threads, divide_up(self->points.count, sweep_step(self->points.d)));
    workers = self->run->is_bound ? MIN(workers, (self->part->memory - gap_bytes) / worker_bytes) : workers;
    if (workers < 1) {
        return batch_refuse(self->part, gap_bytes + worker_bytes);
    }
    self->gaps = memory_allocate(gap_bytes + workers * worker_bytes);
    if (!self->gaps) {
        return NMST_ERROR_MEMORY;
    }
    self->scratch = (u8 *)self->gaps + gap_bytes;
    nmst_status status = sweep_all(self, (int)workers);
    memory_free(self->gaps);
    return status;
}

static nmst_status choose_in_cloud(void *context, call *part, i64 cloud) {
    farthest_run *run = context;
    const nmst_array *indices = &run->job->indices;
    cloud_run self = {.run = run, .part = part, .points = points_cloud(&run->job->points, cloud), .cloud = cloud};
    record_shape shape = {self.points.d, points_are_wide(&self.points)};
    part->explanation.notes.arithmetic = "float64";
    if (tree_pays(self.points.count, shape.d, indices->columns) &&
        (!run->is_bound ||
         gap_tree_bytes(shape, self.points.count) + (part->threads - 1) * order_worker_bytes(shape) <= part->memory)) {
        TRY(choose_by_tree(&self));
    } else if (self.points.count > 0) {
        TRY(choose_by_sweeps(&self));
    }
    TRY(call_status(part));
    run->owner->advanced += indices->columns - self.made + self.made % CHOICES_PER_REPORT;
    for (i64 column = self.made; column < indices->columns; column++) {
        element_store_index(array_at(indices, cloud, column), indices->type, NO_INDEX);
    }
    return NMST_OK;
}

static nmst_status cpu_choose(device *target, call *owner, const farthest_job *job) {
    static const farthest_kernels *const builds[ISA_LEVELS] = ISA_BUILDS(farthest);
    isa_level isa = ISA_GENERIC;
    TRY(isa_named(owner->isa, &isa));
    farthest_run self = {owner, job, builds[isa], farthest_is_bound(job, target, owner), false};
    record_shape shape = {job->points.d, points_are_wide(&job->points)};
    i64 point_bytes = tree_pays(job->longest, shape.d, job->indices.columns)
                          ? divide_up(gap_tree_bytes(shape, job->longest), job->longest)
                          : (i64)sizeof(double);
    nmst_status status = each_cloud_run(
        owner, &(cloud_loop){target, &job->points.clouds, NULL, shape.d, point_bytes, choose_in_cloud, &self});
    owner->explanation.notes.method = self.has_tree ? "tree" : "direct";
    return status;
}

static double cpu_seconds(const device *on, int threads, const farthest_job *job) {
    double clouds = (double)job->points.clouds.layout.count;
    double n = (double)job->points.count / clouds;
    double choices = fmin((double)job->indices.columns, n);
    int d = job->points.d;
    if (!tree_pays(job->longest, d, job->indices.columns)) {
        double speed = fmin(threads, fmax(clouds, n / (double)sweep_step(d)));
        return threaded_seconds(on, clouds * n * choices * pair_seconds(on, cpu_costs.brute.in_place, d), speed);
    }
    double choice = cost_seconds(on, cpu_costs.farthest.choice) +
                    farthest_reach(n, d, LEAF_SIZE, 0, choices) * pair_seconds(on, cpu_costs.farthest.visit, d);
    return threaded_seconds(on, clouds * (n * row_seconds(on, cpu_costs.tree.build, d) + choices * choice),
                            clouds >= threads ? threads : 1);
}

const farthest_engine cpu_farthest_engine = {cpu_seconds, cpu_choose};
