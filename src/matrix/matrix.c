/* The public matrices: distances, condensed distances and RBF values. */
#include <stdlib.h>

#include "device/devices.h"
#include "device/planner.h"
#include "device/validate.h"
#include "matrix/engine.h"

#define MOST_CONDENSED_ROWS INT32_MAX /* so that the number of pairs cannot overflow */

typedef struct {
    uintptr_t first;
    uintptr_t end;
} span;

static span span_of(const nmst_array *array) {
    i64 down = (array->rows - 1) * array->row_stride;
    i64 across = (array->columns - 1) * array->column_stride;
    uintptr_t start = (uintptr_t)array->data;
    return (span){start + (uintptr_t)(MIN(down, 0) + MIN(across, 0)),
                  start + (uintptr_t)(MAX(down, 0) + MAX(across, 0) + element_size(array->type))};
}

static nmst_status check_apart(const nmst_array *out, const nmst_array *input, const char *name) {
    if (out->location != input->location || array_size(out) == 0) {
        return NMST_OK;
    }
    span written = span_of(out);
    span read = span_of(input);
    if (written.first < read.end && read.first < written.end) {
        return FAIL(NMST_ERROR_VALUE, "out must not share memory with %s", name);
    }
    return NMST_OK;
}

/* Rows that run into one another, as those of a sliding window do, would have threads write the same element. */
static bool has_tangled_axes(const nmst_array *out) {
    i64 down = llabs(out->row_stride);
    i64 across = llabs(out->column_stride);
    return out->rows > 1 && out->columns > 1 && down < across * (out->columns - 1) + element_size(out->type) &&
           across < down * (out->rows - 1) + element_size(out->type);
}

static nmst_status check_inputs(const nmst_array *x, const nmst_array *y) {
    TRY(array_check(x, "x"));
    TRY(array_check(y, "y"));
    TRY(points_check_columns(x, "x"));
    if (y->columns != x->columns) {
        return FAIL(NMST_ERROR_VALUE, "y has %lld columns, but x has %lld", (long long)y->columns,
                    (long long)x->columns);
    }
    return NMST_OK;
}

static nmst_status check_output(const matrix_job *job, const nmst_array *out) {
    i64 m = job->x.rows;
    if (job->is_condensed && m > MOST_CONDENSED_ROWS) {
        return FAIL(NMST_ERROR_VALUE, "x has too many rows for their pairs to be counted: %lld", (long long)m);
    }
    bool is_wide = element_is_wide(job->x.type) || element_is_wide(job->y.type);
    TRY(array_check_output(out, "out", is_wide ? NMST_FLOAT64 : NMST_FLOAT32, NMST_FLOAT64,
                           job->is_condensed ? m * (m - 1) / 2 : m, job->is_condensed ? 1 : job->y.rows));
    if (has_tangled_axes(out)) {
        return FAIL(NMST_ERROR_VALUE, "out has strides that make its elements overlap, or its rows interleave");
    }
    TRY(check_apart(out, &job->x, "x"));
    return check_apart(out, &job->y, "y");
}

static nmst_status validate(call *owner, matrix_job *job) {
    survey found;
    TRY(validate_rows(owner, &job->x, "x", NMST_INVALID_RAISE, &found));
    job->largest = found.largest;
    if (!job->is_symmetric) {
        TRY(validate_rows(owner, &job->y, "y", NMST_INVALID_RAISE, &found));
        job->largest = MAX(job->largest, found.largest);
    }
    return NMST_OK;
}

typedef struct {
    call *owner;
    const matrix_job *job;
} planned_matrix;

static double seconds_on(void *context, const device *on) {
    const planned_matrix *self = context;
    const matrix_job *job = self->job;
    double moved =
        array_host_bytes(&job->x) + (job->is_symmetric ? 0 : array_host_bytes(&job->y)) + array_host_bytes(&job->out);
    return matrix_engine_of(on)->seconds(on, self->owner->threads, job) + transfer_seconds(on, moved);
}

static nmst_status compute_on(void *context, device *on) {
    const planned_matrix *self = context;
    return matrix_engine_of(on)->compute(on, self->owner, self->job);
}

static nmst_status compute(call *owner, matrix_job *job, const char *device_name) {
    device *serving = NULL;
    TRY(device_named(device_name, &serving));
    TRY(device_reach(&serving, &job->x, "x"));
    TRY(device_reach(&serving, &job->y, "y"));
    TRY(device_reach(&serving, &job->out, "out"));
    call_expect(owner, job->x.rows);
    TRY(validate(owner, job));
    if (array_size(&job->out) > 0) {
        planned_job planned = {"matrix", &(planned_matrix){owner, job}, seconds_on, compute_on, false};
        TRY(planner_run(owner, &planned, serving));
    }
    return call_report(owner, job->x.rows);
}

/* `job` comes with what sets the public calls apart. */
static nmst_status run(matrix_job job, const nmst_array *x, const nmst_array *y, const nmst_matrix_options *options,
                       const nmst_call_options *call_options, const nmst_array *out) {
    nmst_matrix_options chosen = NMST_MATRIX_OPTIONS_INIT;
    TRY(options_read(&chosen, options, "nmst_matrix_options"));
    if (chosen.squared && job.form == FORM_RBF) {
        return FAIL(NMST_ERROR_VALUE, "squared does not apply to RBF values");
    }
    TRY(check_inputs(x, y ? y : x));
    job.form = chosen.squared ? FORM_SQUARED : job.form;
    job.is_symmetric = !y;
    job.x = *x;
    job.y = y ? *y : *x;
    TRY(check_output(&job, out));
    job.out = *out;
    call owner;
    TRY(call_begin(&owner, call_options));
    return call_end(&owner, compute(&owner, &job, chosen.device));
}

nmst_status nmst_cdist(const nmst_array *x, const nmst_array *y, const nmst_matrix_options *options,
                       const nmst_call_options *call_options, const nmst_array *out) {
    return run((matrix_job){.form = FORM_PLAIN}, x, y, options, call_options, out);
}

nmst_status nmst_pdist(const nmst_array *x, const nmst_matrix_options *options, const nmst_call_options *call_options,
                       const nmst_array *out) {
    return run((matrix_job){.form = FORM_PLAIN, .is_condensed = true}, x, NULL, options, call_options, out);
}

nmst_status nmst_rbf(const nmst_array *x, const nmst_array *y, double gamma, const nmst_matrix_options *options,
                     const nmst_call_options *call_options, const nmst_array *out) {
    if (!isfinite(gamma) || gamma < 0) {
        return FAIL(NMST_ERROR_VALUE, "gamma must be finite and 0 or more, not %g", gamma);
    }
    return run((matrix_job){.form = FORM_RBF, .gamma = gamma}, x, y, options, call_options, out);
}
