#include "search/probes.h"

#include "base/memory.h"
#include "device/devices.h"
#include "search/radius.h"

enum {
    MOST_MEMORY = 1 << 30
};

static bool is_prime(i64 number) {
    for (i64 divisor = 2; divisor * divisor <= number; divisor++) {
        if (number % divisor == 0) {
            return false;
        }
    }
    return true;
}

i64 spaced_step(i64 rows, i64 count) {
    i64 step = rows / count;
    while (!is_prime(step)) {
        step--;
    }
    return step;
}

nmst_status probes_read(probe_set *self, const call *owner, const search_subject *subject, i64 step) {
    const nmst_array *queries = &subject->queries->array;
    i64 count = MIN(PROBES, queries->rows);
    i64 first = subject->request->skip_own_index;
    step = first ? (queries->rows - 1) / count / step * step : spaced_step(queries->rows, count);
    nmst_array spaced = spaced_rows(queries, first, step, count);
    i64 bytes = array_size(&spaced) * (i64)sizeof(double);
    double *values = memory_allocate(bytes + array_bytes(&spaced));
    nmst_array rows = nmst_host_array(values, NMST_FLOAT64, count, queries->columns);
    i64 limit = owner->memory == NMST_DEFAULT ? MOST_MEMORY : owner->memory / 2;
    *self = (probe_set){.quiet = {.threads = owner->threads,
                                  .memory = limit,
                                  .isa = owner->isa,
                                  .cuda_stream = owner->cuda_stream,
                                  .lender = owner->lender,
                                  .has_device_arrays = owner->has_device_arrays},
                        .rows = points_of(&rows)};
    if (!values) {
        return NMST_ERROR_MEMORY;
    }
    nmst_array local = array_packed(&spaced, (u8 *)values + bytes, NMST_HOST);
    TRY(device_copy(&self->quiet, &spaced, &local));
    array_read(&local, 0, array_size(&local), values);
    const double *period = self->rows.period = subject->request->points.period;
    for (i64 i = 0; period && i < array_size(&local); i++) {
        values[i] = reference_wrap(values[i], period[i % local.columns]);
    }
    if (points_are_scaled(&subject->request->points)) {
        points_make_units(values, count, (int)local.columns);
    }
    if (subject->radii) {
        nmst_array radii = spaced_rows(subject->radii, first, step, count);
        return radius_limits(&self->quiet, &radii, 0, count, subject->radius_form, self->limits);
    }
    for (i64 row = 0; row < count; row++) {
        self->limits[row] = subject->request->limit;
    }
    return NMST_OK;
}

void probes_free(probe_set *self) {
    memory_free(self->rows.array.data);
}

static nmst_status run_batch(probe_set *self, const structure *built, const search_request *request,
                             const search_batch *batch) {
    const search_engine *engine = search_engine_of(built->kind.device);
    search *opened = NULL;
    self->quiet.explanation.notes = (attempt_notes){0};
    TRY(engine->open(built, &self->quiet, request, batch, &opened));
    i64 rows = 0;
    nmst_status status = batch_rows(&self->quiet, opened->cost, batch->count, &rows);
    status = status == NMST_OK && rows < batch->count
                 ? batch_refuse(&self->quiet, opened->cost.fixed_bytes + batch->count * opened->cost.row_bytes)
                 : status;
    return engine->close(opened, status == NMST_OK ? engine->run(opened, batch) : status);
}

nmst_status probes_search(probe_set *self, const structure *built, const point_set *points, i64 k, bool narrows,
                          query_size *seen) {
    i64 count = self->rows.count;
    search_request request = {
        .points = *points, .limit = self->limits[0], .k = MAX(k, 1), .goal = k ? GOAL_BEST : GOAL_COUNT};
    double *distances = memory_allocate(count * request.k * (i64)(sizeof(double) + sizeof(i32)));
    if (!distances) {
        return NMST_ERROR_MEMORY;
    }
    i32 *answers = (i32 *)(distances + count * request.k);
    search_batch batch = {.queries = &self->rows,
                          .count = count,
                          .distances =
                              narrows && k ? nmst_host_array(distances, NMST_FLOAT64, count, k) : (nmst_array){0},
                          .indices = nmst_host_array(answers, NMST_INT32, count, request.k),
                          .limits = k ? NULL : self->limits};
    nmst_status status = run_batch(self, built, &request, &batch);
    if (status == NMST_OK) {
        i64 found = 0;
        for (i64 i = 0; i < count * request.k; i++) {
            found += k ? answers[i] >= 0 : answers[i];
        }
        for (i64 row = 0; batch.distances.data && row < count; row++) {
            self->limits[row] = fmin(self->limits[row], distances[row * k + k - 1]);
        }
        const attempt_notes *notes = &self->quiet.explanation.notes;
        *seen = (query_size){.visited = (double)notes->candidates / (double)count,
                             .found = (double)found / (double)count,
                             .unfiltered = (double)notes->unfiltered / (double)count};
    }
    memory_free(distances);
    return status;
}
