#include "search/cpu/tree/order_pass.h"

#include <string.h>

#include "base/memory.h"
#include "base/pool.h"
#include "math/curve.h"

enum {
    KEY_BITS = 11,
    KEY_COUNT = 1 << KEY_BITS,
    KEYED_ROWS = 512,
    SLICE_BYTES = 4 << 20 /* of records, between checks for cancelling */
};

/* One part's scratch. The first part's also holds the fitted Morton code, which all the parts use. */
typedef struct {
    u32 counts[KEY_COUNT];
    u16 spread[KEY_COUNT + 2 * KEY_BITS]; /* for each used axis in turn, the key bits of each cell */
    int used[KEY_BITS];
    int used_count;
    double *low; /* this and `high` are stored after `axes` */
    double *high;
    curve_axis axes[];
} scratch;

i64 order_worker_bytes(record_shape shape) {
    return memory_lines((i64)sizeof(scratch) + shape.d * (i64)(sizeof(curve_axis) + 2 * sizeof(double)));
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
    for (i64 first = 0; first < count; first += KEYED_ROWS) {
        i64 end = MIN(count, first + KEYED_ROWS);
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

static int key_bits(order_run whole) {
    return MIN(KEY_BITS, MAX(1, bit_length(whole.count) - 2));
}

typedef struct {
    i64 first;
    i64 count;
    u8 *records;
    scratch *scratch;
    bool is_begun; /* an earlier slice of this part has already started the scratch */
} part;

static part part_of(const order_pass *self, i64 number) {
    const ordering *order = self->room->order;
    i64 first = self->run.first + self->run.count * number / self->parts;
    i64 end = self->run.first + self->run.count * (number + 1) / self->parts;
    return (part){first, end - first, order->records + first * record_bytes(order->shape),
                  order_scratch(self->room, self->worker + number), false};
}

typedef void pass_stage(const order_pass *self, part own);

static void measure_stage(const order_pass *self, part own) {
    int d = self->room->order->shape.d;
    own.scratch->low = (double *)(own.scratch->axes + d);
    own.scratch->high = own.scratch->low + d;
    for (int axis = 0; !own.is_begun && axis < d; axis++) {
        own.scratch->low[axis] = INFINITY;
        own.scratch->high[axis] = -INFINITY;
    }
    WITH_SHAPE(self->room->order->shape, measure, own.records, own.count, own.scratch->low, own.scratch->high);
}

static void count_stage(const order_pass *self, part own) {
    u16 *keys = self->room->keys + own.first;
    const scratch *fit = order_scratch(self->room, self->worker);
    WITH_SHAPE(self->room->order->shape, make_keys, own.records, own.count, fit, keys);
    if (!own.is_begun) {
        memset(own.scratch->counts, 0, sizeof(u32) << key_bits(self->run));
    }
    for (i64 i = 0; i < own.count; i++) {
        own.scratch->counts[keys[i]]++;
    }
    memset(self->room->order->depths + own.first + (own.first == self->run.first), 0xFF,
           (size_t)(own.count - (own.first == self->run.first)) * sizeof(u16));
}

static void scatter_stage(const order_pass *self, part own) {
    const ordering *order = self->room->order;
    WITH_SHAPE(order->shape, scatter, own.records, own.count, self->room->keys + own.first, own.scratch->counts,
               order->spare);
}

static void return_stage(const order_pass *self, part own) {
    const ordering *order = self->room->order;
    i64 size = record_bytes(order->shape);
    memcpy(own.records, order->spare + own.first * size, (size_t)(own.count * size));
}

typedef struct {
    const order_pass *pass;
    pass_stage *stage;
} staged;

/* False if the call was cancelled. */
static bool run_part(const order_pass *self, pass_stage *stage, part rest, int worker) {
    i64 size = record_bytes(self->room->order->shape);
    while (rest.count > 1 && rest.count * size > SLICE_BYTES) {
        part slice = rest;
        slice.count = divide_up(SLICE_BYTES / 2, size);
        stage(self, slice);
        if (call_should_stop(self->room->owner, worker)) {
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
static bool run_stage(const order_pass *self, pass_stage *stage) {
    if (self->parts == 1) {
        return run_part(self, stage, part_of(self, 0), self->worker);
    }
    staged job = {self, stage};
    return pool_run(self->room->owner, self->parts, self->parts, 1, stage_task, &job) == NMST_OK;
}

/* Fits keys to the union of the parts' boxes. False if all the records are equal. */
static bool fit_keys(const order_pass *self) {
    int d = self->room->order->shape.d;
    scratch *fit = order_scratch(self->room, self->worker);
    for (int axis = 0; axis < d; axis++) {
        for (int i = 1; i < self->parts; i++) {
            const scratch *other = order_scratch(self->room, i);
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

/* A prefix sum turns the parts' histograms into offsets. Also records the split depth before each cell. */
static void start_cells(const order_pass *self) {
    u16 *depths = self->room->order->depths;
    i64 stride = order_worker_bytes(self->room->order->shape) / (i64)sizeof(u32);
    u32 *counts = ((scratch *)order_scratch(self->room, self->worker))->counts;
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

bool order_pass_run(const order_pass *self) {
    ordering *order = self->room->order;
    if (!run_stage(self, measure_stage) || !fit_keys(self) || !run_stage(self, count_stage)) {
        return false;
    }
    start_cells(self);
    if (!run_stage(self, scatter_stage)) {
        return false;
    }
    if (self->parts > 1 && self->run.count == order->count) {
        order_swap_buffers(order);
        return true;
    }
    return run_stage(self, return_stage);
}
