/* nmst_geo_aggregate. Where the tallies of all the cells do not fit, the pixels are read again for each batch of them.
 */
#include "device/batch.h"
#include "device/devices.h"
#include "device/planner.h"
#include "geo/blend.h"

enum {
    BATCH_CELLS = 1 << 26,
    SMALL_ALLOCATIONS = 4096
};

typedef struct {
    call *owner;
    device *serving;
    blend_plan plan;
    nmst_array cells;
    sum_format format;
    int statistic;
} aggregation;

static nmst_status tally_batch(void *context, i64 first, i64 count) {
    const aggregation *self = context;
    tally_job job = {blend_part(&self->plan, first, count, &(nmst_array){0}, &self->cells), first, self->format,
                     self->statistic};
    return geo_engine_of(self->serving)->tally(self->serving, self->owner, &job);
}

/* Host images pass through a GPU a channel at a time. */
static batch_cost cost_on(const aggregation *self, const device *on) {
    batch_cost cost = {SMALL_ALLOCATIONS, tally_words(self->format) * (i64)sizeof(i64), BATCH_CELLS};
    const nmst_array *arrays = self->plan.job.arrays;
    if (on->kind == ENGINE_GPU) {
        double source = array_host_bytes(arrays + BLEND_SOURCE) + array_host_bytes(arrays + BLEND_SOURCE_MASKED);
        cost.fixed_bytes += (i64)source / MAX(arrays[BLEND_SOURCE].rows, 1);
        cost.fixed_bytes += (i64)(array_host_bytes(&self->cells) + array_host_bytes(arrays + BLEND_EXCLUDED));
        cost.row_bytes += arrays[BLEND_TARGET].location == NMST_HOST ? (i64)sizeof(double) + 1 : 0;
    }
    return cost;
}

static nmst_status tally_all(void *context, device *on) {
    aggregation *self = context;
    call *owner = self->owner;
    const blend_job *images = &self->plan.job;
    i64 total = images->arrays[BLEND_TARGET].columns;
    self->serving = on;
    call_expect(owner, total);
    if (self->statistic == STATISTIC_MEAN || self->statistic == STATISTIC_SUM) {
        exponent_range range;
        TRY(geo_engine_of(self->plan.home)->find_range(self->plan.home, owner, images, &range));
        self->format = exact_format(range);
    }
    i64 rows = 0;
    TRY(batch_rows(owner, cost_on(self, on), total, &rows));
    TRY(batch_loop(owner, 0, total, rows, tally_batch, self));
    return call_report(owner, total);
}

nmst_status nmst_geo_aggregate(const nmst_array *cells, const nmst_image *source, const nmst_aggregate_options *options,
                               const nmst_call_options *call_options, const nmst_image *target) {
    static const blend_result results[] = {RESULT_REAL, RESULT_REAL, RESULT_COUNT, RESULT_AS_SOURCE, RESULT_AS_SOURCE};
    nmst_aggregate_options chosen = NMST_AGGREGATE_OPTIONS_INIT;
    TRY(options_read(&chosen, options, "nmst_aggregate_options"));
    if ((u64)chosen.statistic > NMST_STATISTIC_MAX) {
        return FAIL(NMST_ERROR_VALUE, "unknown value %lld for statistic", (long long)chosen.statistic);
    }
    call owner;
    aggregation self = {.owner = &owner, .statistic = (int)chosen.statistic};
    i64 cell_count = target ? target->values.columns : 0;
    TRY(blend_take_images(&self.plan, source, results[self.statistic], chosen.fill_value, target, cell_count));
    if (source->values.columns > MOST_POINTS) {
        return FAIL(NMST_ERROR_VALUE, "the source may have at most %d pixels, not %lld", MOST_POINTS,
                    (long long)source->values.columns);
    }
    TRY(array_check_output(cells, "cells", NMST_INT64, NMST_INT32, source->values.columns, 1));
    TRY(blend_exclude(&self.plan, chosen.mask));
    self.cells = *cells;
    TRY(device_named(chosen.device, &self.serving));
    TRY(device_reach(&self.serving, &source->values, "data"));
    TRY(device_reach(&self.serving, cells, "cells"));
    TRY(self.serving ? device_check(self.serving) : device_at(NMST_HOST, &self.serving));
    TRY(call_begin(&owner, call_options));
    planned_job planned = {.name = "aggregate", .context = &self, .run = tally_all};
    return call_end(&owner, planner_run(&owner, &planned, self.serving));
}
