/* nmst_geo_cells. Estimates settle most places, and the projection is asked for the rest. */
#include "base/memory.h"
#include "device/batch.h"
#include "device/devices.h"
#include "device/planner.h"
#include "geo/cubics.h"
#include "geo/engine.h"
#include "geo/fit.h"

enum {
    CPU_BATCH_ROWS = 1 << 20,
    GPU_BATCH_ROWS = 1 << 23,
    DOUBT_BYTES = 2 * sizeof(double) + sizeof(i32),
    PASSING_BYTES = 3 * sizeof(double), /* of a place and its cell, on their way through a GPU */
    SMALL_ALLOCATIONS = 4096
};

typedef struct {
    call *owner;
    device *serving;
    nmst_cell_options options;
    point_set places;
    nmst_array cells;
    cubic_set cubics;
    cell_doubts doubts;
} cell_search;

static nmst_status find_batch(void *context, i64 first, i64 count) {
    cell_search *self = context;
    const nmst_cell_options *options = &self->options;
    cell_doubts *doubts = &self->doubts;
    cell_job job = {.places = &self->places,
                    .first = first,
                    .cells = array_rows(&self->cells, first, count),
                    .shape = {(i32)options->rows, (i32)options->columns, self->cubics.count > 0, 0},
                    .map = self->cubics.map,
                    .records = self->cubics.records,
                    .record_count = self->cubics.count};
    TRY(geo_engine_of(self->serving)->estimate_cells(self->serving, self->owner, &job, doubts));
    if (doubts->count == 0) {
        return NMST_OK;
    }
    TRY(projection_run(self->owner, options->project,
                       (nmst_projection){doubts->count, doubts->x, doubts->y, options->project_data}));
    device *home = NULL;
    TRY(device_at(job.cells.location, &home));
    return geo_engine_of(home)->settle_cells(home, self->owner, &job, doubts);
}

static nmst_status find_in_batches(cell_search *self) {
    call *owner = self->owner;
    bool is_gpu = self->serving->kind == ENGINE_GPU;
    TRY(cubics_fit(&self->cubics, owner, &self->places, &self->options));
    batch_cost cost = {self->cubics.bytes + SMALL_ALLOCATIONS, DOUBT_BYTES, CPU_BATCH_ROWS};
    if (is_gpu) {
        cost = (batch_cost){cost.fixed_bytes + self->cubics.bytes, 2 * DOUBT_BYTES + PASSING_BYTES, GPU_BATCH_ROWS};
    }
    i64 rows = 0;
    TRY(batch_rows(owner, cost, self->places.count, &rows));
    self->doubts.x = memory_allocate(rows * DOUBT_BYTES);
    if (!self->doubts.x) {
        return NMST_ERROR_MEMORY;
    }
    self->doubts.y = self->doubts.x + rows;
    self->doubts.rows = (i32 *)(self->doubts.y + rows);
    TRY(batch_loop(owner, 0, self->places.count, rows, find_batch, self));
    return call_report(owner, self->places.count);
}

static nmst_status find_all(void *context, device *on) {
    cell_search self = *(const cell_search *)context;
    self.serving = on;
    call_expect(self.owner, self.places.count);
    nmst_status status = find_in_batches(&self);
    memory_free(self.doubts.x);
    cubics_free(&self.cubics);
    return status;
}

nmst_status nmst_geo_cells(const nmst_places *places, const nmst_cell_options *options,
                           const nmst_call_options *call_options, const nmst_array *cells) {
    call owner;
    cell_search self = {.owner = &owner, .options = NMST_CELL_OPTIONS_INIT};
    const nmst_cell_options *chosen = &self.options;
    TRY(options_read(&self.options, options, "nmst_cell_options"));
    if (chosen->rows < 1 || chosen->columns < 1 || chosen->rows > MOST_POINTS / chosen->columns) {
        return FAIL(NMST_ERROR_VALUE, "the grid must have from 1 to %d cells, not %lld by %lld", MOST_POINTS,
                    (long long)chosen->rows, (long long)chosen->columns);
    }
    if (!chosen->project) {
        return FAIL(NMST_ERROR_VALUE, "project is NULL");
    }
    TRY(points_of_places(places, "places", &self.places));
    if (!points_are_degrees(&self.places)) {
        return FAIL(NMST_ERROR_TYPE, "places must be longitudes and latitudes, not those of a grid");
    }
    TRY(array_check_output(cells, "cells", NMST_INT64, NMST_INT32, self.places.count, 1));
    self.cells = *cells;
    TRY(device_named(chosen->device, &self.serving));
    TRY(device_reach(&self.serving, &self.places.array, "places"));
    TRY(device_reach(&self.serving, cells, "cells"));
    TRY(self.serving ? device_check(self.serving) : device_at(NMST_HOST, &self.serving));
    TRY(call_begin(&owner, call_options));
    planned_job planned = {.name = "cells", .context = &self, .run = find_all};
    return call_end(&owner, planner_run(&owner, &planned, self.serving));
}
