#include "search/merger.h"

#include "base/memory.h"
#include "base/pool.h"
#include "device/devices.h"
#include "search/merge.h"

enum {
    STEP_ROWS = 1024
};

/* Outputs on a GPU are put together on the host first, one at a time. */
static i64 staging_bytes(const search_batch *batch) {
    bool is_remote =
        batch->indices.location != NMST_HOST || (batch->distances.data && batch->distances.location != NMST_HOST);
    return is_remote ? array_size(&batch->indices) * (i64)sizeof(i64) : 0;
}

i64 merger_bytes(const search_batch *batch, i64 entries) {
    return 4 * (batch->count + 1 + entries) * (i64)sizeof(i64) + staging_bytes(batch);
}

static nmst_status read_starts(merger *self, call *owner, const search_batch *batch) {
    nmst_array local = array_packed(&batch->offsets, self->found_starts, NMST_HOST);
    TRY(device_copy(owner, &batch->offsets, &local));
    for (i64 row = 0; row <= self->rows; row++) {
        i64 offset = array_index(&local, row);
        if (offset < batch->first_entry + (row ? self->starts[row - 1] : 0)) {
            return refuse_offsets();
        }
        self->starts[row] = offset - batch->first_entry;
    }
    return NMST_OK;
}

nmst_status merger_open(merger *self, call *owner, const search_request *request, const search_batch *batch,
                        i64 entries) {
    i64 *words = memory_allocate_zeroed(merger_bytes(batch, entries));
    if (!words) {
        return NMST_ERROR_MEMORY;
    }
    i64 column = batch->count + 1;
    i64 *lists = words + 4 * column;
    *self = (merger){.goal = request->goal,
                     .rows = batch->count,
                     .k = request->k,
                     .starts = words,
                     .lengths = words + column,
                     .found_counts = words + 2 * column,
                     .found_starts = words + 3 * column,
                     .kept = {(double *)lists, lists + entries},
                     .found = {(double *)(lists + 2 * entries), lists + 3 * entries},
                     .staging = lists + 4 * entries};
    for (i64 row = 0; self->goal == GOAL_BEST && row <= self->rows; row++) {
        self->starts[row] = self->found_starts[row] = row * self->k;
    }
    return self->goal == GOAL_FILL ? read_starts(self, owner, batch) : NMST_OK;
}

void merger_close(merger *self) {
    memory_free(self->starts);
}

nmst_status merger_aim(merger *self, search_goal goal, i64 row, search_batch *some) {
    if (goal == GOAL_COUNT) {
        some->distances = (nmst_array){0};
        some->indices = nmst_host_array(self->found_counts + row, NMST_INT64, some->count, 1);
        return NMST_OK;
    }
    i64 start = goal == GOAL_BEST ? row * self->k : 0;
    i64 rows = some->count;
    if (goal == GOAL_FILL) {
        self->found_starts[row] = 0;
        for (i64 i = row; i < row + some->count; i++) {
            if (self->found_counts[i] > self->starts[i + 1] - self->starts[i] - self->lengths[i]) {
                return refuse_offsets();
            }
            rows = self->found_starts[i + 1] = self->found_starts[i] + self->found_counts[i];
        }
        some->offsets = nmst_host_array(self->found_starts + row, NMST_INT64, some->count + 1, 1);
    }
    some->distances = nmst_host_array(self->found.squares + start, NMST_FLOAT64, rows, self->k);
    some->indices = nmst_host_array(self->found.indices + start, NMST_INT64, rows, self->k);
    return NMST_OK;
}

typedef struct {
    merger *self;
    i64 first_row;
    i64 first_point;
} take_job;

static void merge_row(merger *self, i64 row, i64 first_point) {
    i64 start = self->starts[row];
    i64 first = self->found_starts[row];
    kept_row best = {.squares = self->kept.squares + start,
                     .indices = self->kept.indices + start,
                     .length = self->lengths[row],
                     .room = self->starts[row + 1] - start};
    offered_row offer = {.squares = self->found.squares + first,
                         .indices = self->found.indices + first,
                         .length = self->found_starts[row + 1] - first,
                         .first_index = first_point,
                         .own_index = -1};
    self->lengths[row] = merge_rows(best, offer);
}

static void take_task(void *context, i64 first, i64 end, int worker) {
    (void)worker;
    const take_job *job = context;
    for (i64 row = job->first_row + first; row < job->first_row + end; row++) {
        if (job->self->goal == GOAL_COUNT) {
            job->self->lengths[row] += job->self->found_counts[row];
        } else {
            merge_row(job->self, row, job->first_point);
        }
    }
}

nmst_status merger_take(merger *self, call *owner, i64 row, i64 count, i64 first_point) {
    take_job job = {self, row, first_point};
    return pool_run(owner, owner->threads, count, STEP_ROWS, take_task, &job);
}

typedef struct {
    const merger *self;
    nmst_array out;
    int form;
} write_job;

static void write_task(void *context, i64 first, i64 end, int worker) {
    (void)worker;
    const write_job *job = context;
    const merger *self = job->self;
    int type = job->out.type;
    for (i64 row = first; row < end; row++) {
        bool is_fill = self->goal == GOAL_FILL;
        for (i64 rank = 0; rank < (is_fill ? self->lengths[row] : job->out.columns); rank++) {
            i64 entry = self->starts[row] + rank;
            bool is_found = rank < self->lengths[row];
            u8 *at = is_fill ? array_at(&job->out, entry, 0) : array_at(&job->out, row, rank);
            if (self->goal == GOAL_COUNT) {
                element_store_index(at, type, (u32)self->lengths[row]);
            } else if (type == TYPE_INT32 || type == TYPE_INT64) {
                element_store_index(at, type, is_found ? (u32)self->kept.indices[entry] : NO_INDEX);
            } else {
                element_store_real(at, type, is_found ? metric_report(self->kept.squares[entry], job->form) : INFINITY);
            }
        }
    }
}

static nmst_status write_output(const merger *self, call *owner, int form, const nmst_array *out) {
    if (array_size(out) == 0) {
        return NMST_OK;
    }
    bool is_remote = out->location != NMST_HOST;
    if (is_remote && !array_is_packed(out)) {
        return FAIL(NMST_ERROR_VALUE, "results on a GPU must be packed when the points are too many for it to hold");
    }
    write_job job = {self, is_remote ? array_packed(out, self->staging, NMST_HOST) : *out, form};
    TRY(pool_run(owner, owner->threads, self->rows, STEP_ROWS, write_task, &job));
    return is_remote ? device_copy(owner, &job.out, out) : NMST_OK;
}

nmst_status merger_write(merger *self, call *owner, int form, const search_batch *batch) {
    for (i64 row = 0; self->goal == GOAL_FILL && row < self->rows; row++) {
        if (self->lengths[row] != self->starts[row + 1] - self->starts[row]) {
            return refuse_offsets();
        }
    }
    TRY(write_output(self, owner, form, &batch->distances));
    return write_output(self, owner, form, &batch->indices);
}
