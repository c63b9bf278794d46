/* The host's side of farthest.cl. A batch is as many whole clouds as fit the memory limit. */
#include "farthest/engine.h"

#include "device/batch.h"
#include "farthest/gpu/arguments.h"
#include "gpu/sort/order.h"

enum {
    MOST_UNSORTED_POINTS = 4096, /* the sort waits for the GPU, which small work must not */
    FEWEST_SORTED_CHOICES = 64,
    LEAST_LEAF = HELD_POINTS * WARP_SIZE,
    MOST_GROUP_TERMS = 1 << 16, /* of a choice: more repay a launch for each */
    LONG_ROW_COST = 2,          /* of an axis, beside that of a row with FEW_AXES */
    SLICE_TERMS = 1 << 13,
    GROUPS_PER_UNIT = 2,
    IDLE_CLOUDS = 16, /* whose groups, with nothing to do, take as long as those of a long cloud */
    MOST_BATCH_CLOUDS = 1 << 20,
    UNSORTED_SHARE = 16, /* one point in so many may be left among its ties */
    SMALL_ALLOCATIONS = 8 << 10
};

typedef struct {
    bool is_sorted;
    u32 slices;
    u32 leaf_size;
} farthest_plan;

typedef struct {
    gpu_queue work;
    const farthest_job *job;
    farthest_plan plan;
    void *starts;
} farthest_run;

typedef struct {
    void *points;
    void *gaps;
    void *leaders;
    void *indices;
    void *invalid_flag;
    void *rows;
    void *sorted;
    void *boxes;
    void *leaf_leaders;
} farthest_buffers;

/* Testing the boxes and measuring the leaves reached then take about as long. */
static u32 leaf_size_of(i64 points) {
    i64 size = MAX((i64)sqrt((double)points) / 2, divide_up(points, (i64)MOST_LEAVES));
    return (u32)(LEAST_LEAF * MAX(1, divide_up(size, LEAST_LEAF)));
}

/* Of one choice in the longest cloud, on average over [first, end). */
static double choice_terms(const farthest_job *job, farthest_plan plan, i64 first, i64 end) {
    double n = (double)job->longest;
    int d = job->points.d;
    i64 terms = d <= FEW_AXES ? FEW_AXES : divide_up(d, REFERENCE_SUMS) * REFERENCE_SUMS * LONG_ROW_COST;
    return (double)terms *
           (plan.is_sorted ? farthest_reach(n, d, plan.leaf_size, (double)first, (double)end) + n / plan.leaf_size : n);
}

static farthest_plan plan_of(const device *on, const farthest_job *job, bool may_sort) {
    farthest_plan plan = {may_sort && job->points.d <= MOST_BOXED_AXES && job->longest > MOST_UNSORTED_POINTS &&
                              farthest_choices(job) >= FEWEST_SORTED_CHOICES,
                          1, leaf_size_of(job->longest)};
    double terms = choice_terms(job, plan, 0, farthest_choices(job));
    if (terms > MOST_GROUP_TERMS) {
        i64 busy_clouds = MAX(job->points.count / job->longest, job->points.clouds.layout.count / IDLE_CLOUDS);
        i64 room = MIN(GROUP_SIZE, (i64)on->units * GROUPS_PER_UNIT / busy_clouds);
        plan.slices = (u32)MAX(1, MIN(room, (i64)(terms / SLICE_TERMS)));
        plan.leaf_size = leaf_size_of(divide_up(job->longest, plan.slices));
    }
    return plan;
}

static double choice_seconds(const device *on, const farthest_job *job, farthest_plan plan, i64 first, i64 end) {
    double groups = (double)job->points.count / (double)MAX(job->longest, 1) * plan.slices;
    double terms = choice_terms(job, plan, first, end) / plan.slices;
    double alone =
        cost_seconds(on, gpu_costs.farthest.choice) + terms * on->units * cost_seconds(on, gpu_costs.farthest.term);
    return fmax(1, groups / on->units) * alone + (plan.slices > 1 ? cost_seconds(on, gpu_costs.farthest.launch) : 0);
}

static i64 batch_bytes(const farthest_job *job, farthest_plan plan, i64 first, i64 end) {
    const point_set *points = &job->points;
    bool is_wide = points_are_wide(points);
    i64 rows = clouds_start(&points->clouds, end) - clouds_start(&points->clouds, first);
    i64 groups = (end - first) * plan.slices;
    i64 bytes = rows * (transfer_point_bytes(points) + (i64)sizeof(u64)) + 2 * groups * (i64)sizeof(candidate) +
                (end - first) * transfer_row_bytes(&job->indices) +
                (points->clouds.layout.size == RAGGED ? (points->clouds.layout.count + 1) * (i64)sizeof(i64) : 0);
    if (plan.is_sorted) {
        i64 record = record_size(points->d, is_wide);
        bytes += rows * (gpu_order_row_bytes(points->d, is_wide) + (i64)sizeof(u32) + record) +
                 (rows / plan.leaf_size + groups) * (2 * record + (i64)sizeof(candidate));
    }
    return bytes + bytes / 16 + SMALL_ALLOCATIONS;
}

static i64 longest_cloud(const farthest_job *job) {
    i64 cloud = 0;
    while (clouds_size(&job->points.clouds, cloud) < job->longest) {
        cloud++;
    }
    return cloud;
}

/* The sort's records stand in for the caller's rows. */
static void sort_points(farthest_run *self, farthest_arguments *arguments, i64 rows, i64 groups,
                        farthest_buffers *buffers) {
    gpu_queue *work = &self->work;
    const point_set *points = &self->job->points;
    gpu_order order = gpu_order_pack(work, points, arguments->origin, rows, points_are_wide(points));
    if (arguments->clouds.count > 1) {
        gpu_order_divide(work, &order, arguments->clouds, self->starts, arguments->origin);
    }
    gpu_order_sort(work, &order, order.count / UNSORTED_SHARE);
    if (self->job->refuses_invalid && work->status == NMST_OK && order.valid < rows) {
        queue_fail(work, FAIL(NMST_ERROR_VALUE, "a row is invalid"));
    }
    i32 type = order.wide ? TYPE_FLOAT64 : TYPE_FLOAT32;
    i64 size = element_size(type);
    i64 leaves = rows / arguments->leaf_size + groups;
    bool has_many_leaves = self->job->longest > (i64)arguments->slices * arguments->leaf_size * GROUP_SIZE;
    arguments->threads = has_many_leaves && work->device->base.capability > 0 ? LARGE_GROUP_SIZE : GROUP_SIZE;
    arguments->valid = order.valid;
    arguments->points = (layout){record_size(order.d, order.wide), size, type, 1};
    arguments->sorted = (layout){size, rows * size, type, 1};
    arguments->boxes = (layout){size, leaves * size, type, 1};
    buffers->points = order.records;
    buffers->rows = order.ordered;
    buffers->sorted = queue_allocate(work, rows * size * order.d);
    buffers->boxes = queue_allocate(work, leaves * size * order.d * 2);
    buffers->leaf_leaders = queue_allocate(work, leaves * (i64)sizeof(candidate));
    LAUNCH(work, per_item("farthest", "gather_points", order.valid), *arguments, buffers->points, buffers->rows,
           buffers->sorted, buffers->gaps);
}

/* A host array's copy starts its own block. */
static bool has_quads(const nmst_array *rows, layout seen) {
    u64 start = rows->location == NMST_HOST ? 0 : (uintptr_t)rows->data;
    return seen.type == TYPE_FLOAT32 && seen.column_stride == sizeof(float) && rows->columns % 4 == 0 &&
           (start | (u64)seen.row_stride) % (4 * sizeof(float)) == 0;
}

/* Takes the steps before `end`. */
static void launch_steps(farthest_run *self, farthest_arguments *arguments, i64 groups, const farthest_buffers *buffers,
                         u32 end) {
    for (; arguments->first_step < end; arguments->first_step = arguments->end_step, arguments->turn++) {
        arguments->end_step = arguments->slices > 1 ? arguments->first_step + 1 : end;
        if (buffers->sorted) {
            kernel_call kernel = {"farthest", "choose_by_leaves", groups * arguments->threads, (int)arguments->threads,
                                  0};
            LAUNCH(&self->work, kernel, *arguments, buffers->points, self->starts, buffers->gaps, buffers->leaders,
                   buffers->indices, buffers->rows, buffers->sorted, buffers->boxes, buffers->leaf_leaders);
        } else {
            LAUNCH(&self->work, per_group("farthest", "choose_directly", groups), *arguments, buffers->points,
                   self->starts, buffers->gaps, buffers->leaders, buffers->indices, buffers->invalid_flag);
        }
    }
}

/* The end of the steps that may follow `first` with no pause. */
static u32 next_pause(const farthest_run *self, i64 first, i64 last) {
    const device *on = &self->work.device->base;
    i64 steps = last - first;
    while (steps > 1 &&
           (double)steps * choice_seconds(on, self->job, self->plan, first, first + steps) > launch_seconds(on)) {
        steps /= 2;
    }
    return (u32)(first + steps);
}

static void run_batch(farthest_run *self, i64 first, i64 clouds) {
    gpu_queue *work = &self->work;
    const farthest_job *job = self->job;
    farthest_arguments arguments = {.clouds = job->points.clouds.layout,
                                    .first_cloud = first,
                                    .origin = clouds_start(&job->points.clouds, first),
                                    .start = job->start,
                                    .columns = job->indices.columns,
                                    .choices = (u32)farthest_choices(job),
                                    .slices = self->plan.slices,
                                    .leaf_size = self->plan.leaf_size,
                                    .d = job->points.d,
                                    .threads = GROUP_SIZE};
    i64 rows = clouds_start(&job->points.clouds, first + clouds) - arguments.origin;
    i64 groups = clouds * self->plan.slices;
    nmst_array part = array_rows(&job->indices, first, clouds);
    gpu_view indices = transfer_output(work, &part);
    arguments.indices = indices.layout;
    farthest_buffers buffers = {.indices = indices.buffer};
    buffers.gaps = queue_allocate(work, MAX(rows, 1) * (i64)sizeof(u64));
    buffers.leaders = queue_allocate(work, 2 * groups * (i64)sizeof(candidate));
    if (self->plan.is_sorted && rows > 0) {
        sort_points(self, &arguments, rows, groups, &buffers);
    } else {
        gpu_source source = transfer_points(work, &job->points, arguments.origin, rows);
        arguments.points = source.pack.source;
        arguments.has_quads = has_quads(&job->points.array, source.pack.source);
        buffers.points = source.values;
        buffers.invalid_flag = job->refuses_invalid ? queue_flag(work) : NULL;
    }
    while (arguments.first_step <= arguments.choices && work->status == NMST_OK) {
        if (first > 0 || arguments.first_step > 0) {
            work->status =
                call_report(work->owner, first * arguments.columns + clouds * MAX((i64)arguments.first_step - 1, 0));
        }
        launch_steps(self, &arguments, groups, &buffers, next_pause(self, arguments.first_step, arguments.choices + 1));
        if (buffers.invalid_flag && queue_flag_is_set(work, buffers.invalid_flag)) {
            queue_fail(work, FAIL(NMST_ERROR_VALUE, "a row is invalid"));
        }
        queue_settle(work);
    }
    transfer_deliver(work, indices, &part);
}

/* The most clouds from `first` on that fit, or else one. */
static i64 batch_clouds(const farthest_run *self, i64 first) {
    i64 low = 1;
    for (i64 high = MIN(MOST_BATCH_CLOUDS, self->job->points.clouds.layout.count - first); low < high;) {
        i64 middle = high - (high - low) / 2;
        bool fits = batch_bytes(self->job, self->plan, first, first + middle) <= self->work.owner->memory;
        low = fits ? middle : low;
        high = fits ? high : middle - 1;
    }
    return low;
}

static nmst_status gpu_choose(device *target, call *owner, const farthest_job *job) {
    farthest_run self = {.job = job, .plan = plan_of(target, job, true)};
    i64 longest = longest_cloud(job);
    i64 room = farthest_is_bound(job, target, owner) ? owner->memory : INT64_MAX;
    if (self.plan.is_sorted &&
        (batch_bytes(job, self.plan, longest, longest + 1) > room || device_is_captured(target, owner))) {
        self.plan = plan_of(target, job, false);
    }
    if (batch_bytes(job, self.plan, longest, longest + 1) > room) {
        return batch_refuse(owner, batch_bytes(job, self.plan, longest, longest + 1));
    }
    attempt_notes *notes = &owner->explanation.notes;
    notes->method = self.plan.is_sorted ? "tree" : "direct";
    notes->arithmetic = "float64";
    queue_open(&self.work, target, owner);
    self.starts = transfer_starts(&self.work, &job->points.clouds);
    int kept = self.work.block_count;
    for (i64 first = 0; first < job->points.clouds.layout.count && self.work.status == NMST_OK; notes->batches++) {
        i64 clouds = batch_clouds(&self, first);
        run_batch(&self, first, clouds);
        queue_rewind(&self.work, kept);
        first += clouds;
    }
    return queue_close(&self.work);
}

static double gpu_seconds(const device *on, int threads, const farthest_job *job) {
    (void)threads;
    farthest_plan plan = plan_of(on, job, true);
    i64 choices = farthest_choices(job);
    double start = cost_seconds(on, gpu_costs.scan.call);
    if (plan.is_sorted) {
        start = cost_seconds(on, gpu_costs.call) +
                (double)job->points.count * row_seconds(on, gpu_costs.tree.build, job->points.d);
    }
    return start + (double)choices * choice_seconds(on, job, plan, 0, choices);
}

const farthest_engine gpu_farthest_engine = {gpu_seconds, gpu_choose};
