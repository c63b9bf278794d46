/* A most-significant-digit radix sort by Morton code. Each pass fits a short code to the bounding box of one run of
 * records, so an outlier or a nested cluster costs only one more pass. All threads work together on a long run, and
 * each short run is a task for one thread. */
#include "search/cpu/tree/order.h"

#include <string.h>

#include "base/memory.h"
#include "base/pool.h"
#include "math/curve.h"
#include "search/cpu/tree/image_order.h"
#include "search/cpu/tree/order_pass.h"

enum {
    MOST_ROUNDS = 64,
    LOAD_STEP = 16384,
    LONG_RUN = 32768,
    FETCHED_AHEAD = 16
};

typedef struct {
    order_room room;
    const point_set *points;
    i64 first_point;
    const u32 *list; /* NULL, or the rows to take */
    _Atomic i64 invalid;
    int workers;
    i64 smallest;
    bool is_for_tree;
    order_run *short_runs;
    i64 short_run_count;
} sorter;

i64 order_row_bytes(record_shape shape) {
    return 2 * record_bytes(shape) + 2 * (i64)sizeof(u16) + 1;
}

INLINE void read_listed(const sorter *self, i64 first, i64 count, double *values, record_shape shape) {
    const nmst_array rows = self->points->array;
    const u32 *list = self->list + first;
    for (i64 i = 0; i < count; i++) {
        __builtin_prefetch(array_at(&rows, list[MIN(i + FETCHED_AHEAD, count - 1)], 0));
        for (int axis = 0; axis < shape.d; axis++) {
            values[i * shape.d + axis] = array_value(&rows, list[i], axis);
        }
    }
}

INLINE void load_rows(sorter *self, i64 first, i64 end, double *values, record_shape shape) {
    i64 step = order_worker_bytes(shape) / (shape.d * (i64)sizeof(double));
    i64 invalid = 0;
    for (; first < end; first += step) {
        i64 count = MIN(step, end - first);
        if (self->list) {
            read_listed(self, first, count, values, shape);
        } else {
            points_read(self->points, self->first_point + first, count, values);
        }
        u8 *record = self->room.order->records + first * record_bytes(shape);
        for (i64 i = 0; i < count; i++, record += record_bytes(shape)) {
            const double *point = values + i * shape.d;
            bool valid = point_is_valid(point, shape.d);
            for (int axis = 0; axis < shape.d; axis++) {
                real_store(record, axis, shape.wide, point[axis]);
            }
            ELEMENT(u32, record + shape.d * real_bytes(shape.wide)) =
                (self->list ? self->list[first + i] : (u32)(first + i)) | (valid ? 0 : INVALID_ROW);
            invalid += !valid;
        }
    }
    self->invalid += invalid;
}

static void load_task(void *context, i64 first, i64 end, int worker) {
    sorter *self = context;
    WITH_SHAPE(self->room.order->shape, load_rows, self, first, end, order_scratch(&self->room, worker));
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

/* The next run of more than `smallest` tied records that starts in [position, end); count 0 if there is none. */
static order_run next_run(const sorter *self, u32 position, u32 end, int round) {
    const u16 *depths = self->room.order->depths;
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
            return (order_run){position, last - position, round};
        }
        position = last;
    }
    return (order_run){end, 0, round};
}

/* With `shared`, all the workers do each pass together, and short runs are listed for later. */
static void sort_run(sorter *self, order_run whole, int worker, bool shared) {
    if (shared &&
        (self->workers == 1 || whole.count < MAX(LONG_RUN, self->room.order->valid / (8 * (i64)self->workers)))) {
        self->short_runs[self->short_run_count++] = whole;
        return;
    }
    order_pass current = {&self->room, whole, worker, shared ? self->workers : 1};
    if (whole.round == MOST_ROUNDS || (whole.count >= LONG_RUN && call_should_stop(self->room.owner, worker)) ||
        !order_pass_run(&current)) {
        return;
    }
    u32 end = whole.first + whole.count;
    order_run tied = next_run(self, whole.first, end, whole.round + 1);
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
    ordering *order = self->room.order;
    TRY(pool_run(self->room.owner, self->workers, order->count, LOAD_STEP, load_task, self));
    order->valid = order->count - self->invalid;
    bool is_done = false;
    TRY(self->is_for_tree ? image_order(self->room.owner, self->workers, self->points, order, &is_done) : NMST_OK);
    if (is_done) {
        order_swap_buffers(order);
        return NMST_OK;
    }
    if (self->invalid) {
        WITH_SHAPE(order->shape, move_invalid_last, self->room.owner, order);
        TRY(call_status(self->room.owner));
        order_swap_buffers(order);
    }
    memset(order->depths, 0xFF, (size_t)order->valid * sizeof(u16));
    order->depths[0] = 0;
    if (order->valid > self->smallest) {
        sort_run(self, (order_run){0, (u32)order->valid, 0}, 0, true);
    }
    i64 step = 1 + self->short_run_count / (256 * (i64)self->workers);
    return pool_run(self->room.owner, self->workers, self->short_run_count, step, short_run_task, self);
}

nmst_status order_allocate(ordering *order, record_shape shape, i64 most) {
    *order = (ordering){.shape = shape};
    order->records = memory_allocate(most * record_bytes(shape) + ORDER_PADDING);
    order->spare = memory_allocate(most * record_bytes(shape) + ORDER_PADDING);
    order->depths = memory_allocate((most + 1) * (i64)sizeof(u16));
    return order->records && order->spare && order->depths ? NMST_OK : NMST_ERROR_MEMORY;
}

static nmst_status order_rows(sorter self, int workers, i64 count, order_use use) {
    self.room.order->count = count;
    self.workers = (int)MIN(workers, 1 + count / (LONG_RUN / 8));
    self.is_for_tree = use == ORDER_FOR_TREE;
    self.smallest = self.is_for_tree ? LEAF_SIZE : QUERY_CELL;
    self.room.keys = memory_allocate(count * (i64)sizeof(u16));
    self.short_runs = memory_allocate((count / self.smallest + 1) * (i64)sizeof(order_run));
    self.room.scratch = memory_allocate(self.workers * order_worker_bytes(self.room.order->shape));
    nmst_status status =
        self.room.keys && self.short_runs && self.room.scratch ? load_and_sort(&self) : NMST_ERROR_MEMORY;
    memory_free(self.room.keys);
    memory_free(self.short_runs);
    memory_free(self.room.scratch);
    return status;
}

nmst_status order_points(call *owner, int workers, const point_set *points, i64 first, i64 count, bool wide,
                         order_use use, ordering *order) {
    sorter self = {.room = {.owner = owner, .order = order}, .points = points, .first_point = first};
    TRY(order_allocate(order, (record_shape){points->d, wide}, count));
    return order_rows(self, workers, count, use);
}

nmst_status order_listed(call *owner, int workers, const nmst_array *rows, const u32 *list, i64 count,
                         ordering *order) {
    point_set points = points_of(rows);
    sorter self = {.room = {.owner = owner, .order = order}, .points = &points, .list = list};
    return order_rows(self, workers, count, ORDER_FOR_QUERIES);
}

void order_free(ordering *order) {
    memory_free(order->records);
    memory_free(order->spare);
    memory_free(order->depths);
}
