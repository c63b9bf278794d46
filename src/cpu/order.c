/* A most-significant-digit sort. Each pass fits a short key to the box of one run of records, so outliers and nested
 * clumps cost one more pass and no more. All threads share the passes over long runs; short runs are tasks. */
#include "cpu/order.h"

#include <string.h>

#include "base/curve.h"
#include "base/memory.h"
#include "base/pool.h"

enum {
    KEY_BITS = 11,
    KEY_COUNT = 1 << KEY_BITS,
    MOST_ROUNDS = 64,
    LOAD_VALUES = 2048,
    LOAD_STEP = 16384,
    LONG_RUN = 32768,
    SLICE_BYTES = 4 << 20, /* of records, between looks at whether the call was cancelled */
    SMALLEST_RUN = 16      /* bounds the list of runs */
};
#define INVALID_ROW 0x80000000U

typedef struct {
    u32 first;
    u32 count;
    int round;
} run;

typedef struct {
    u32 counts[KEY_COUNT];
    u16 spread[KEY_COUNT + 2 * KEY_BITS]; /* for each used axis in turn, the key bits of each cell */
    int used[KEY_BITS];
    int used_count;
    double *low; /* max(LOAD_VALUES, 2 d) values, which also serve the load */
    double *high;
    curve_axis *axes;
} scratch;

typedef struct {
    call *owner;
    ordering *order;
    const point_set *points;
    i64 first_point;
    _Atomic i64 invalid;
    int workers;
    i64 smallest;
    u16 *keys;
    u8 *scratch;
    run *short_runs;
    i64 short_run_count;
} sorter;

/* One pass over one run, cut into parts that each have their own scratch. The first part's scratch holds the fit. */
typedef struct {
    sorter *sorter;
    run run;
    int worker;
    int parts;
} pass;

static i64 scratch_values(int d) {
    return MAX(LOAD_VALUES, 2 * (i64)d);
}

i64 order_row_bytes(record_shape shape) {
    return 2 * record_bytes(shape) + 2 * (i64)sizeof(u16) + 1;
}

i64 order_worker_bytes(record_shape shape) {
    return memory_lines((i64)sizeof(scratch) + scratch_values(shape.d) * 8 + shape.d * (i64)sizeof(curve_axis));
}

static scratch *scratch_of(const sorter *self, i64 worker) {
    return (scratch *)(self->scratch + worker * order_worker_bytes(self->order->shape));
}

INLINE void load_rows(sorter *self, i64 first, i64 end, double *values, record_shape shape) {
    i64 step = scratch_values(shape.d) / shape.d;
    i64 invalid = 0;
    for (; first < end; first += step) {
        i64 count = MIN(step, end - first);
        points_read(self->points, self->first_point + first, count, values);
        u8 *record = self->order->records + first * record_bytes(shape);
        for (i64 i = 0; i < count; i++, record += record_bytes(shape)) {
            const double *point = values + i * shape.d;
            bool valid = point_is_valid(point, shape.d);
            for (int axis = 0; axis < shape.d; axis++) {
                real_store(record, axis, shape.wide, point[axis]);
            }
            ELEMENT(u32, record + shape.d * real_bytes(shape.wide)) = (u32)(first + i) | (valid ? 0 : INVALID_ROW);
            invalid += !valid;
        }
    }
    self->invalid += invalid;
}

static void load_task(void *context, i64 first, i64 end, int worker) {
    sorter *self = context;
    WITH_SHAPE(self->order->shape, load_rows, self, first, end, scratch_of(self, worker)->low);
}

INLINE void move_invalid_last(call *owner, ordering *order, record_shape shape) {
    i64 size = record_bytes(shape);
    i64 next[2] = {0, order->valid};
    for (i64 i = 0; i < order->count && !call_stops_at(owner, i); i++) {
        u32 row = record_row(order->records + i * size, shape);
        u8 *record = order->spare + next[row / INVALID_ROW]++ * size;
        memcpy(record, order->records + i * size, (size_t)size);
        ELEMENT(u32, record + shape.d * real_bytes(shape.wide)) = row & ~INVALID_ROW;
    }
}

static void swap_buffers(ordering *order) {
    u8 *records = order->records;
    order->records = order->spare;
    order->spare = records;
}

INLINE void measure(const u8 *records, i64 count, double *restrict low, double *restrict high, record_shape shape) {
    for (i64 i = 0; i < count; i++) {
        for (int axis = 0; axis < shape.d; axis++) {
            double x = real_load(records + i * record_bytes(shape), axis, shape.wide);
            low[axis] = MIN(low[axis], x);
            high[axis] = MAX(high[axis], x);
        }
    }
}

INLINE void make_keys(const u8 *records, i64 count, const scratch *fit, u16 *restrict keys, record_shape shape) {
    /* Axis by axis, over blocks that stay in cache. */
    for (i64 first = 0; first < count; first += LOAD_VALUES / 4) {
        i64 end = MIN(count, first + LOAD_VALUES / 4);
        const u16 *spread = fit->spread;
        memset(keys + first, 0, (size_t)(end - first) * sizeof *keys);
        for (int i = 0; i < fit->used_count; i++) {
            int used = fit->used[i];
            curve_axis axis = fit->axes[used];
            for (i64 row = first; row < end; row++) {
                keys[row] |=
                    spread[curve_cell(&axis, real_load(records + row * record_bytes(shape), used, shape.wide))];
            }
            spread += (int)axis.last_cell + 1;
        }
    }
}

INLINE void scatter(const u8 *records, i64 count, const u16 *keys, u32 *next, u8 *target, record_shape shape) {
    i64 size = record_bytes(shape);
    for (i64 i = 0; i < count; i++) {
        memcpy(target + next[keys[i]]++ * size, records + i * size, (size_t)size);
    }
}

static int key_bits(run whole) {
    return MIN(KEY_BITS, MAX(1, bit_length(whole.count) - 2));
}

typedef struct {
    i64 first;
    i64 count;
    u8 *records;
    scratch *scratch;
    bool is_begun; /* this is the rest of a part, which goes on from the scratch as it is */
} part;

static part part_of(const pass *self, i64 number) {
    const ordering *order = self->sorter->order;
    i64 first = self->run.first + self->run.count * number / self->parts;
    i64 end = self->run.first + self->run.count * (number + 1) / self->parts;
    return (part){first, end - first, order->records + first * record_bytes(order->shape),
                  scratch_of(self->sorter, self->worker + number), false};
}

typedef void pass_stage(const pass *self, part own);

static void measure_stage(const pass *self, part own) {
    for (int axis = 0; !own.is_begun && axis < self->sorter->order->shape.d; axis++) {
        own.scratch->low[axis] = INFINITY;
        own.scratch->high[axis] = -INFINITY;
    }
    WITH_SHAPE(self->sorter->order->shape, measure, own.records, own.count, own.scratch->low, own.scratch->high);
}

static void count_stage(const pass *self, part own) {
    u16 *keys = self->sorter->keys + own.first;
    const scratch *fit = scratch_of(self->sorter, self->worker);
    WITH_SHAPE(self->sorter->order->shape, make_keys, own.records, own.count, fit, keys);
    if (!own.is_begun) {
        memset(own.scratch->counts, 0, sizeof(u32) << key_bits(self->run));
    }
    for (i64 i = 0; i < own.count; i++) {
        own.scratch->counts[keys[i]]++;
    }
    memset(self->sorter->order->depths + own.first + (own.first == self->run.first), 0xFF,
           (size_t)(own.count - (own.first == self->run.first)) * sizeof(u16));
}

static void scatter_stage(const pass *self, part own) {
    const ordering *order = self->sorter->order;
    WITH_SHAPE(order->shape, scatter, own.records, own.count, self->sorter->keys + own.first, own.scratch->counts,
               order->spare);
}

static void return_stage(const pass *self, part own) {
    const ordering *order = self->sorter->order;
    i64 size = record_bytes(order->shape);
    memcpy(own.records, order->spare + own.first * size, (size_t)(own.count * size));
}

typedef struct {
    const pass *pass;
    pass_stage *stage;
} staged;

/* False if the call was cancelled. */
static bool run_part(const pass *self, pass_stage *stage, part rest, int worker) {
    i64 size = record_bytes(self->sorter->order->shape);
    while (rest.count > 1 && rest.count * size > SLICE_BYTES) {
        part slice = rest;
        slice.count = divide_up(SLICE_BYTES / 2, size);
        stage(self, slice);
        if (call_should_stop(self->sorter->owner, worker)) {
            return false;
        }
        rest = (part){rest.first + slice.count, rest.count - slice.count, rest.records + slice.count * size,
                      rest.scratch, true};
    }
    stage(self, rest);
    return true;
}

static void stage_task(void *context, i64 first, i64 end, int worker) {
    (void)end;
    const staged *job = context;
    run_part(job->pass, job->stage, part_of(job->pass, first), worker);
}

/* False if the call was cancelled. */
static bool run_stage(const pass *self, pass_stage *stage) {
    if (self->parts == 1) {
        return run_part(self, stage, part_of(self, 0), self->worker);
    }
    staged job = {self, stage};
    return pool_run(self->sorter->owner, self->parts, self->parts, 1, stage_task, &job) == NMST_OK;
}

/* Fits keys to the union of the parts' boxes. False if all the records are equal. */
static bool fit_keys(const pass *self) {
    int d = self->sorter->order->shape.d;
    scratch *fit = scratch_of(self->sorter, self->worker);
    for (int axis = 0; axis < d; axis++) {
        for (int i = 1; i < self->parts; i++) {
            const scratch *other = scratch_of(self->sorter, i);
            fit->low[axis] = MIN(fit->low[axis], other->low[axis]);
            fit->high[axis] = MAX(fit->high[axis], other->high[axis]);
        }
        fit->axes[axis] = (curve_axis){.low = fit->low[axis], .width = fit->high[axis] - fit->low[axis]};
    }
    bool has_extent = curve_fit(fit->axes, d, key_bits(self->run));
    u16 *spread = fit->spread;
    fit->used_count = 0;
    for (int axis = 0; axis < d; axis++) {
        u32 bits = (u32)fit->axes[axis].key_bits;
        if (bits) {
            fit->used[fit->used_count++] = axis;
            u32 key = 0;
            do {
                *spread++ = (u16)key;
                key = (key - bits) & bits; /* counts upward within the set bits */
            } while (key);
        }
    }
    return has_extent;
}

/* Turns the parts' counts into their first positions, and records the depth before each cell. */
static void place_cells(const pass *self) {
    u16 *depths = self->sorter->order->depths;
    i64 stride = order_worker_bytes(self->sorter->order->shape) / (i64)sizeof(u32);
    u32 *counts = scratch_of(self->sorter, self->worker)->counts;
    u32 position = self->run.first;
    u32 previous = 0;
    u16 first_depth = depths[position];
    for (u32 key = 0; key < 1U << key_bits(self->run); key++) {
        u32 start = position;
        for (int i = 0; i < self->parts; i++) {
            u32 count = counts[i * stride + key];
            counts[i * stride + key] = position;
            position += count;
        }
        if (position > start) {
            depths[start] = start == self->run.first ? first_depth : curve_depth(self->run.round, previous, key);
            previous = key;
        }
    }
}

/* False if there is nothing more to do for this run. */
static bool run_pass(const pass *self) {
    ordering *order = self->sorter->order;
    if (self->run.round == MOST_ROUNDS || !run_stage(self, measure_stage) || !fit_keys(self) ||
        !run_stage(self, count_stage)) {
        return false;
    }
    place_cells(self);
    if (!run_stage(self, scatter_stage)) {
        return false;
    }
    if (self->parts > 1 && self->run.count == order->count) {
        swap_buffers(order);
        return true;
    }
    return run_stage(self, return_stage);
}

/* The next run of more than `smallest` tied records that starts in [position, end); count 0 if there is none. */
static run next_run(const sorter *self, u32 position, u32 end, int round) {
    const u16 *depths = self->order->depths;
    while (position + self->smallest < end) {
        u32 last = position + (u32)self->smallest;
        while (last > position && depths[last] == DEPTH_TIED) {
            last--;
        }
        if (last == position) {
            last += (u32)self->smallest;
            while (last < end && depths[last] == DEPTH_TIED) {
                last++;
            }
            return (run){position, last - position, round};
        }
        position = last;
    }
    return (run){end, 0, round};
}

/* With `shared`, all the workers do each pass, and short runs are put aside. */
static void sort_run(sorter *self, run whole, int worker, bool shared) {
    if (shared && (self->workers == 1 || whole.count < MAX(LONG_RUN, self->order->valid / (8 * (i64)self->workers)))) {
        self->short_runs[self->short_run_count++] = whole;
        return;
    }
    pass current = {self, whole, worker, shared ? self->workers : 1};
    if ((whole.count >= LONG_RUN && call_should_stop(self->owner, worker)) || !run_pass(&current)) {
        return;
    }
    u32 end = whole.first + whole.count;
    run tied = next_run(self, whole.first, end, whole.round + 1);
    for (; tied.count; tied = next_run(self, tied.first + tied.count, end, tied.round)) {
        sort_run(self, tied, worker, shared);
    }
}

static void short_run_task(void *context, i64 first, i64 end, int worker) {
    sorter *self = context;
    for (i64 i = first; i < end; i++) {
        sort_run(self, self->short_runs[i], worker, false);
    }
}

static nmst_status load_and_sort(sorter *self) {
    ordering *order = self->order;
    for (int worker = 0; worker < self->workers; worker++) {
        scratch *own = scratch_of(self, worker);
        own->low = (double *)(own + 1);
        own->high = own->low + order->shape.d;
        own->axes = (curve_axis *)(own->low + scratch_values(order->shape.d));
    }
    TRY(pool_run(self->owner, self->workers, order->count, LOAD_STEP, load_task, self));
    order->valid = order->count - self->invalid;
    if (self->invalid) {
        WITH_SHAPE(order->shape, move_invalid_last, self->owner, order);
        TRY(call_status(self->owner));
        swap_buffers(order);
    }
    memset(order->depths, 0xFF, (size_t)order->valid * sizeof(u16));
    order->depths[0] = 0;
    if (order->valid > self->smallest) {
        sort_run(self, (run){0, (u32)order->valid, 0}, 0, true);
    }
    i64 step = 1 + self->short_run_count / (256 * (i64)self->workers);
    return pool_run(self->owner, self->workers, self->short_run_count, step, short_run_task, self);
}

nmst_status order_points(call *owner, int workers, const point_set *points, i64 first, i64 count, bool wide,
                         i64 smallest, ordering *order) {
    record_shape shape = {points->d, wide};
    *order = (ordering){.shape = shape, .count = count};
    sorter self = {.owner = owner, .order = order, .points = points, .first_point = first};
    self.workers = (int)MIN(workers, 1 + count / (LONG_RUN / 8));
    self.smallest = MAX(smallest, SMALLEST_RUN);
    order->records = memory_allocate(count * record_bytes(shape) + ORDER_PADDING);
    order->spare = memory_allocate(count * record_bytes(shape) + ORDER_PADDING);
    order->depths = memory_allocate((count + 1) * (i64)sizeof(u16));
    self.keys = memory_allocate(count * (i64)sizeof(u16));
    self.short_runs = memory_allocate((count / self.smallest + 1) * (i64)sizeof(run));
    self.scratch = memory_allocate(self.workers * order_worker_bytes(shape));
    bool allocated = order->records && order->spare && order->depths && self.keys && self.short_runs && self.scratch;
    nmst_status status = allocated ? load_and_sort(&self) : NMST_ERROR_MEMORY;
    memory_free(self.keys);
    memory_free(self.short_runs);
    memory_free(self.scratch);
    return status;
}

void order_free(ordering *order) {
    memory_free(order->records);
    memory_free(order->spare);
    memory_free(order->depths);
}
