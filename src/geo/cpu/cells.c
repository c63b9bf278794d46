/* The cells that hold places. */
#include "base/pool.h"
#include "geo/cpu/steps.h"

enum {
    BLOCK_ROWS = 256,
    STEP_ROWS = 16384
};

typedef struct {
    const cell_job *job;
    const cell_doubts *doubts;
    _Atomic i64 listed;
} estimation;

static void estimate_task(void *context, i64 first, i64 end, int worker) {
    (void)worker;
    estimation *self = context;
    const cell_job job = *self->job;
    for (; first < end; first += BLOCK_ROWS) {
        double lon[BLOCK_ROWS];
        double lat[BLOCK_ROWS];
        int doubtful[BLOCK_ROWS];
        int doubt_count = 0;
        int count = (int)MIN(BLOCK_ROWS, end - first);
        array_read(&job.places->array, job.first + first, count, lon);
        array_read(&job.places->latitudes, job.first + first, count, lat);
        for (int i = 0; i < count; i++) {
            i32 cell = cell_estimate(job.shape, job.map, job.records, lon[i], lat[i]);
            element_store_count(array_at(&job.cells, first + i, 0), job.cells.type, cell);
            doubtful[doubt_count] = i;
            doubt_count += cell == DOUBTFUL_CELL;
        }
        i64 start = doubt_count ? atomic_fetch_add(&self->listed, doubt_count) : 0;
        for (int i = 0; i < doubt_count; i++) {
            self->doubts->rows[start + i] = (i32)first + doubtful[i];
            self->doubts->x[start + i] = lon[doubtful[i]];
            self->doubts->y[start + i] = lat[doubtful[i]];
        }
    }
}

nmst_status cpu_estimate_cells(device *target, call *owner, const cell_job *job, cell_doubts *doubts) {
    (void)target;
    estimation self = {job, doubts, 0};
    TRY(pool_run(owner, owner->threads, job->cells.rows, STEP_ROWS, estimate_task, &self));
    doubts->count = self.listed;
    return NMST_OK;
}

nmst_status cpu_settle_cells(device *target, call *owner, const cell_job *job, const cell_doubts *doubts) {
    (void)target;
    (void)owner;
    for (i64 i = 0; i < doubts->count; i++) {
        i32 cell = cell_at(job->shape, doubts->x[i], doubts->y[i]);
        element_store_count(array_at(&job->cells, doubts->rows[i], 0), job->cells.type, cell);
    }
    return NMST_OK;
}
