/* The CPU's engine of cell lists: it divides the queries among the threads. */
#include <string.h>

#include "base/memory.h"
#include "base/pool.h"
#include "cells/cpu/list.h"

enum {
    MOST_STEP = 128,
    STEP_CANDIDATES = 1 << 20,
    STEP_ENTRIES = 1 << 18,
    MOST_PACKET_ENTRIES = 1 << 16
};

typedef struct {
    const cpu_list *list;
    call *owner;
    const cell_kernels *kernels;
    const nmst_array *counts; /* NULL in a fill, which has the rest */
    i64 most;
    _Atomic i64 total;
    const nmst_array *offsets;
    const pair_arrays *out;
    i64 room; /* of each row */
    int packet_rows;
    u8 *scratch;
    atomic_bool is_mismatched;
} visit;

static i64 worker_bytes(i64 room, i64 rows) {
    return memory_lines(room * (rows * (i64)(2 * sizeof(double) + sizeof(cell_shift)) + 3 * (i64)sizeof(u32)));
}

static void lay_rows(const visit *self, int worker, pair_row *rows) {
    i64 room = self->room;
    double *reals = (double *)(self->scratch + worker * worker_bytes(room, self->packet_rows));
    cell_shift *shifts = (cell_shift *)(reals + 2 * room * self->packet_rows);
    u32 *words = (u32 *)(shifts + room * self->packet_rows);
    for (i64 i = 0; i < self->packet_rows; i++) {
        rows[i] = (pair_row){reals + 2 * i * room,
                             reals + (2 * i + 1) * room,
                             shifts + i * room,
                             words,
                             words + room,
                             words + 2 * room,
                             false};
    }
}

static void hold_queries(const cpu_list *list, i64 first, i64 count, cell_query *held) {
    const cell_job *job = list->base.job;
    const cloud_set *clouds = &cell_queries(job)->clouds;
    const sorted_points *sorted = job->queries ? &list->queries : &list->points;
    i64 cloud = cloud_of_row(clouds->layout, clouds->starts, first);
    for (i64 i = 0; i < count; i++, held++) {
        i64 position = first + i;
        while (position >= clouds_start(clouds, cloud + 1)) {
            cloud++;
        }
        held->frame = job->frames + cloud;
        held->row = label_row(bits_of_double(sorted->labels[position]));
        for (int axis = 0; axis < 3; axis++) {
            held->x[axis] = sorted->coordinates[axis][position];
            held->cells.along[axis] = sorted->cells[0] ? sorted->cells[axis][position] : 0;
        }
        held->place = cell_locate(held->frame, held->x);
        held->count = 0;
        held->has_shifts = false;
    }
}

/* The packet that starts with `first`, of at most `most` queries. */
static packet next_packet(cell_query *first, i64 most, const pair_row *rows) {
    const i64 *bin = first->place.bin;
    packet all = {first, rows, 1};
    for (const cell_query *next = first + 1; all.count < most; next++, all.count++) {
        const i64 *own = next->place.bin;
        if (next->frame != first->frame || own[1] != bin[1] || own[2] != bin[2] || own[0] < next[-1].place.bin[0] ||
            own[0] >= bin[0] + FINE_BINS) {
            break;
        }
    }
    return all;
}

static void count_task(void *context, i64 first, i64 end, int worker) {
    (void)worker;
    visit *self = context;
    cell_query held[MOST_STEP];
    i64 count = end - first;
    hold_queries(self->list, first, count, held);
    bool has_room = self->total <= self->most;
    for (i64 done = 0; has_room && done < count;) {
        packet all = next_packet(held + done, MIN(count - done, PACKET_QUERIES), NULL);
        self->kernels->count(self->list, &all);
        done += all.count;
    }
    i64 total = 0;
    for (i64 i = 0; i < count; i++) {
        element_store_count(array_at(self->counts, held[i].row, 0), self->counts->type, has_room ? held[i].count : -1);
        total += held[i].count;
    }
    self->total += total;
    self->owner->advanced += count;
}

static void fill_task(void *context, i64 first, i64 end, int worker) {
    visit *self = context;
    cell_query held[MOST_STEP];
    pair_row rows[PACKET_QUERIES];
    i64 count = end - first;
    lay_rows(self, worker, rows);
    hold_queries(self->list, first, count, held);
    for (i64 i = 0; i < count; i++) {
        held[i].start = array_index(self->offsets, held[i].row);
        held[i].length = array_index(self->offsets, held[i].row + 1) - held[i].start;
    }
    for (i64 done = 0; done < count;) {
        packet all = next_packet(held + done, MIN(count - done, self->packet_rows), rows);
        if (!self->kernels->fill(self->list, &all, self->out)) {
            self->is_mismatched = true;
        }
        done += all.count;
    }
    self->owner->advanced += count;
}

INLINE void write_firsts(u32 first, u8 *to, i64 stride, int type, i64 length) {
    for (i64 i = 0; i < length; i++) {
        element_store_count(to + i * stride, type, first);
    }
}

/* Writes what the offsets alone tell: `first`, and shifts of zeros. That streams, where a fill scatters its rows. */
static void preset_task(void *context, i64 first, i64 end, int worker) {
    (void)worker;
    const visit *self = context;
    nmst_array to = self->out->first;
    for (i64 row = first; to.rows && row < end; row++) {
        i64 start = array_index(self->offsets, row);
        i64 length = array_index(self->offsets, row + 1) - start;
        if (is_packed(to, NMST_INT64, 1)) {
            write_firsts((u32)row, array_at(&to, start, 0), sizeof(i64), TYPE_INT64, length);
        } else {
            write_firsts((u32)row, array_at(&to, start, 0), to.row_stride, to.type, length);
        }
    }
    to = self->out->shifts;
    i64 start = array_index(self->offsets, first);
    i64 length = to.rows ? array_index(self->offsets, end) - start : 0;
    if (length && is_packed(to, NMST_INT32, to.columns)) {
        memset(array_at(&to, start, 0), 0, (size_t)(length * to.row_stride));
        return;
    }
    for (i64 entry = start; entry < start + length; entry++) {
        for (i64 axis = 0; axis < to.columns; axis++) {
            ELEMENT(i32, array_at(&to, entry, axis)) = 0;
        }
    }
}

/* Steps must stay short, for balance and for cancelling. */
static nmst_status run(visit *self, int workers, pool_task *task) {
    static const cell_kernels *const builds[ISA_LEVELS] = ISA_BUILDS(cells);
    const cell_list *list = &self->list->base;
    isa_level isa = ISA_GENERIC;
    TRY(isa_named(self->owner->isa, &isa));
    self->kernels = builds[isa];
    self->owner->explanation.notes.arithmetic = "float64";
    i64 step = (i64)fmax(1, fmin(MOST_STEP, STEP_CANDIDATES / cell_most_candidates(list)));
    return pool_run(self->owner, workers, cell_queries(list->job)->count, step, task, self);
}

static nmst_status cpu_count(const cell_list *list, call *owner, i64 most, const nmst_array *counts) {
    visit self = {.list = (const cpu_list *)list, .owner = owner, .counts = counts, .most = most};
    return run(&self, owner->threads, count_task);
}

static nmst_status cpu_fill(const cell_list *list, call *owner, const nmst_array *offsets, i64 room,
                            const pair_arrays *out) {
    visit self = {.list = (const cpu_list *)list, .owner = owner, .offsets = offsets, .out = out};
    TRY(cell_longest_row(offsets, room, &self.room));
    /* Wrong offsets are noticed only at the end of a chunk. */
    self.room += CHUNK_POINTS + LIST_PADDING;
    i64 least_bytes = worker_bytes(self.room, 1);
    i64 workers = MIN(MIN(owner->threads, offsets->rows), owner->memory / least_bytes);
    if (workers < 1) {
        return batch_refuse(owner, least_bytes);
    }
    if (out->first.rows || out->shifts.rows) {
        TRY(pool_run(owner, (int)workers, offsets->rows - 1, divide_up(STEP_ENTRIES, self.room), preset_task, &self));
    }
    self.packet_rows =
        (int)MAX(1, MIN(MIN(PACKET_QUERIES, MOST_PACKET_ENTRIES / self.room), owner->memory / workers / least_bytes));
    self.scratch = memory_allocate(workers * worker_bytes(self.room, self.packet_rows));
    nmst_status status = self.scratch ? run(&self, (int)workers, fill_task) : NMST_ERROR_MEMORY;
    memory_free(self.scratch);
    return status == NMST_OK && self.is_mismatched ? refuse_offsets() : status;
}

static double cpu_seconds(const device *on, int threads, const cell_job *job, double neighbors) {
    double query = cost_seconds(on, cpu_costs.cells.query) + neighbors * cost_seconds(on, cpu_costs.cells.neighbor);
    return (double)job->points.count * cost_seconds(on, cpu_costs.cells.point) +
           threaded_seconds(on, (double)cell_queries(job)->count * query, threads);
}

static i64 cpu_bytes(const point_set *points, i64 slots) {
    return (points->count + LIST_PADDING) * (i64)(4 * sizeof(double) + 4 * sizeof(u32)) + slots * (i64)sizeof(u32) +
           (i64)sizeof(cpu_list);
}

const cell_engine cpu_cell_engine = {.seconds = cpu_seconds,
                                     .bytes = cpu_bytes,
                                     .build = cpu_list_build,
                                     .release = cpu_list_release,
                                     .count = cpu_count,
                                     .fill = cpu_fill};
