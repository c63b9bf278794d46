/* Builds a cell list by a counting sort. Threads place the points and gather them; one counts them. */
#include "cells/cpu/list.h"

#include <string.h>

#include "base/memory.h"
#include "base/pool.h"

enum {
    STEP_ROWS = 1 << 14,
    READ_ROWS = 128
};

typedef struct {
    const cell_job *job;
    const point_set *points;
    sorted_points *sorted;
    u32 *positions; /* of each row; at first its slot in its cloud's table */
    atomic_bool has_outsiders;
} sorting;

/* With three coordinates each. */
static void read_rows(const point_set *points, i64 first, i64 count, double (*rows)[3]) {
    double *values = (double *)rows;
    points_read(points, first, count, values);
    for (i64 i = count - 1; points->d == 2 && i >= 0; i--) {
        double x = values[2 * i];
        double y = values[2 * i + 1];
        memcpy(rows[i], (double[3]){x, y, 0}, sizeof rows[i]);
    }
}

INLINE void visit_rows(sorting *self, i64 first, i64 end,
                       void (*visit)(sorting *, const cell_frame *, const double *, i64)) {
    const cloud_set *clouds = &self->points->clouds;
    i64 cloud = cloud_of_row(clouds->layout, clouds->starts, first);
    for (; first < end; first += READ_ROWS) {
        double rows[READ_ROWS][3];
        i64 count = MIN(READ_ROWS, end - first);
        read_rows(self->points, first, count, rows);
        for (i64 i = 0; i < count; i++) {
            while (first + i >= clouds_start(clouds, cloud + 1)) {
                cloud++;
            }
            visit(self, self->job->frames + cloud, rows[i], first + i);
        }
    }
}

static void place_row(sorting *self, const cell_frame *frame, const double *x, i64 row) {
    cell_place place = cell_locate(frame, x);
    self->positions[row] = (u32)(cell_slot(frame, place) - frame->first_slot);
    if (!shift_is_zero(place.cells) && !self->has_outsiders) {
        self->has_outsiders = true;
    }
}

static void store_row(sorting *self, const cell_frame *frame, const double *x, i64 row) {
    const sorted_points *sorted = self->sorted;
    u32 position = self->positions[row];
    sorted->labels[position] = double_of_bits(label_of((u32)row));
    for (int axis = 0; axis < 3; axis++) {
        sorted->coordinates[axis][position] = x[axis];
    }
    if (sorted->cells[0]) {
        cell_shift cells = shift_as_given(frame, cell_locate(frame, x).cells);
        for (int axis = 0; axis < 3; axis++) {
            sorted->cells[axis][position] = cells.along[axis];
        }
    }
}

static void place_task(void *context, i64 first, i64 end, int worker) {
    (void)worker;
    visit_rows(context, first, end, place_row);
}

static void store_task(void *context, i64 first, i64 end, int worker) {
    (void)worker;
    visit_rows(context, first, end, store_row);
}

/* Turns the rows' slots into positions, and returns the most that share one. */
static i64 count_cloud(sorting *self, call *owner, i64 cloud) {
    const cell_frame *frame = self->job->frames + cloud;
    u32 *starts = self->sorted->starts + frame->first_slot;
    i64 first = clouds_start(&self->points->clouds, cloud);
    i64 end = clouds_start(&self->points->clouds, cloud + 1);
    memset(starts, 0, frame->slots * sizeof *starts);
    for (i64 row = first; row < end && !call_stops_at(owner, row); row++) {
        starts[self->positions[row]]++;
    }
    u32 fullest = 0;
    u32 position = (u32)first;
    for (u32 slot = 0; slot < frame->slots; slot++) {
        fullest = MAX(fullest, starts[slot]);
        starts[slot] = position += starts[slot];
    }
    for (i64 row = end - 1; row >= first && !call_stops_at(owner, row); row--) {
        self->positions[row] = --starts[self->positions[row]];
    }
    return fullest;
}

/* Several arrays in one block, with their padding cleared. */
static void *allocate_arrays(i64 arrays, i64 count, i64 size) {
    u8 *block = memory_allocate(arrays * (count + LIST_PADDING) * size);
    for (i64 i = 0; block && i < arrays; i++) {
        memset(block + (i * (count + LIST_PADDING) + count) * size, 0, (size_t)(LIST_PADDING * size));
    }
    return block;
}

static nmst_status run_sort(sorting *self, call *owner, i64 *fullest) {
    sorted_points *sorted = self->sorted;
    i64 count = self->points->count;
    TRY(pool_run(owner, owner->threads, count, STEP_ROWS, place_task, self));
    for (i64 cloud = 0; cloud < self->points->clouds.layout.count; cloud++) {
        i64 most = count_cloud(self, owner, cloud);
        *fullest = MAX(*fullest, most);
        TRY(call_status(owner));
    }
    sorted->starts[self->job->slot_count] = (u32)count;
    sorted->labels = allocate_arrays(4, count, sizeof(double));
    sorted->cells[0] = self->has_outsiders ? allocate_arrays(3, count, sizeof(i32)) : NULL;
    if (!sorted->labels || (self->has_outsiders && !sorted->cells[0])) {
        return NMST_ERROR_MEMORY;
    }
    for (int axis = 0; axis < 3; axis++) {
        sorted->coordinates[axis] = sorted->labels + (axis + 1) * (count + LIST_PADDING);
        sorted->cells[axis] = self->has_outsiders ? sorted->cells[0] + axis * (count + LIST_PADDING) : NULL;
    }
    return pool_run(owner, owner->threads, count, STEP_ROWS, store_task, self);
}

static nmst_status sort_points(call *owner, const cell_job *job, const point_set *points, sorted_points *sorted,
                               i64 *fullest) {
    sorting self = {.job = job, .points = points, .sorted = sorted};
    sorted->starts = memory_allocate((job->slot_count + 1) * (i64)sizeof(u32));
    self.positions = memory_allocate(points->count * (i64)sizeof(u32));
    nmst_status status = sorted->starts && self.positions ? run_sort(&self, owner, fullest) : NMST_ERROR_MEMORY;
    memory_free(self.positions);
    return status;
}

nmst_status cpu_list_build(device *on, call *owner, const cell_job *job, cell_list **built) {
    cpu_list *self = memory_allocate_zeroed(sizeof *self);
    *built = (cell_list *)self;
    if (!self) {
        return NMST_ERROR_MEMORY;
    }
    self->base = (cell_list){on, job, 0};
    TRY(sort_points(owner, job, &job->points, &self->points, &self->base.fullest));
    return job->queries ? sort_points(owner, job, job->queries, &self->queries, &(i64){0}) : NMST_OK;
}

static void free_sorted(const sorted_points *sorted) {
    memory_free(sorted->starts);
    memory_free(sorted->labels);
    memory_free(sorted->cells[0]);
}

void cpu_list_release(cell_list *list) {
    if (list) {
        free_sorted(&((cpu_list *)list)->points);
        free_sorted(&((cpu_list *)list)->queries);
        memory_free(list);
    }
}
