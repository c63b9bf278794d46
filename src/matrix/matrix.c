/* The public matrices: distances, condensed distances and RBF values. */
#include "device/clouds.h"
#include "device/devices.h"
#include "device/each_cloud.h"
#include "device/planner.h"
#include "device/validate.h"
#include "matrix/cosines.h"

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
                           job->is_condensed ? m * (m - 1) / 2 : m, job->is_condensed ? 1 : job->y.rows / job->clouds));
    TRY(check_apart(out, &job->x, "x"));
    return check_apart(out, &job->y, "y");
}

typedef struct {
    call *owner;
    matrix_job job;
    cloud_set x_clouds;
    cloud_set y_clouds;
    nmst_invalid invalid;
    bool is_cosine;
    bool is_surveyed;
    device *on;
} planned_matrix;

static nmst_status validate(planned_matrix *self) {
    matrix_job *job = &self->job;
    if (self->is_cosine) {
        self->is_surveyed = true;
        job->refuses_invalid = false;
        TRY(validate_directions(self->owner, &job->x, &self->x_clouds, "x", self->invalid, (normal_rows){0}));
        return job->is_symmetric
                   ? NMST_OK
                   : validate_directions(self->owner, &job->y, &self->y_clouds, "y", self->invalid, (normal_rows){0});
    }
    survey x;
    TRY(validate_clouds(self->owner, &job->x, &self->x_clouds, "x", self->invalid, &x));
    survey y = x;
    TRY(job->is_symmetric ? NMST_OK : validate_clouds(self->owner, &job->y, &self->y_clouds, "y", self->invalid, &y));
    job->largest = MAX(x.largest, y.largest);
    job->has_invalid = x.first_invalid_row >= 0 || y.first_invalid_row >= 0;
    job->refuses_invalid = false;
    self->is_surveyed = true;
    return NMST_OK;
}

static double seconds_on(void *context, const device *on) {
    const planned_matrix *self = context;
    const matrix_job *job = &self->job;
    double moved =
        array_host_bytes(&job->x) + (job->is_symmetric ? 0 : array_host_bytes(&job->y)) + array_host_bytes(&job->out);
    return matrix_engine_of(on)->seconds(on, self->owner->threads, job) + transfer_seconds(on, moved);
}

static nmst_status compute_cloud(void *context, call *part, i64 cloud) {
    const planned_matrix *self = context;
    matrix_job own = matrix_clouds(&self->job, cloud, 1);
    return matrix_engine_of(self->on)->compute(self->on, part, &own);
}

static nmst_status compute_on(void *context, device *on) {
    planned_matrix *self = context;
    matrix_job *job = &self->job;
    const matrix_engine *engine = matrix_engine_of(on);
    self->on = on;
    if (self->is_cosine) {
        return matrix_cosines(on, self->owner, job);
    }
    job->is_swept = engine->can_sweep && engine->can_sweep(on, self->owner, job);
    TRY(job->is_swept || self->is_surveyed ? NMST_OK : validate(self));
    if (job->clouds > 1 && !job->is_swept) {
        i64 row_bytes = 4 * (i64)sizeof(double) * job->x.columns;
        return each_cloud_run(self->owner, &(cloud_loop){on, &self->y_clouds, &self->x_clouds, (int)job->x.columns,
                                                         row_bytes, compute_cloud, self});
    }
    nmst_status status = engine->compute(on, self->owner, job);
    TRY(status == NMST_ERROR_VALUE && !self->is_surveyed ? validate(self) : NMST_OK); /* names the row */
    return status;
}

/* Whether a GPU's kernel can check the rows as it goes. It treats invalid rows of x and of y alike. */
static bool may_leave_unchecked(const planned_matrix *self) {
    const matrix_job *job = &self->job;
    return !self->is_cosine && job->x.location != NMST_HOST && job->y.location != NMST_HOST &&
           array_size(&job->out) > 0 &&
           validate_skips(&job->x, self->invalid) == validate_skips(&job->y, self->invalid);
}

static nmst_status compute(planned_matrix *self, const char *device_name) {
    matrix_job *job = &self->job;
    device *serving = NULL;
    TRY(device_named(device_name, &serving));
    TRY(device_reach(&serving, &job->x, "x"));
    TRY(device_reach(&serving, &job->y, "y"));
    TRY(device_reach(&serving, &job->out, "out"));
    call_expect(self->owner, job->x.rows);
    job->largest = 1;
    job->refuses_invalid = !validate_skips(&job->x, self->invalid);
    TRY(may_leave_unchecked(self) ? NMST_OK : validate(self));
    if (array_size(&job->out) > 0) {
        TRY(planner_run(self->owner, &(planned_job){"matrix", self, seconds_on, compute_on, false}, serving));
    }
    return call_report(self->owner, job->x.rows);
}

static nmst_status check_options(const matrix_job *job, const nmst_matrix_options *options) {
    if (options->squared && job->form == FORM_RBF) {
        return FAIL(NMST_ERROR_VALUE, "squared does not apply to RBF values");
    }
    metric_kind metric = METRIC_EUCLIDEAN;
    TRY(validate_metric(options->metric, &metric));
    if (metric == METRIC_INNER || (metric == METRIC_COSINE && job->form == FORM_RBF)) {
        return FAIL(NMST_ERROR_VALUE, "%s",
                    metric == METRIC_INNER ? "the inner product serves only searches; its matrix is x @ y.T"
                                           : "RBF values are only of Euclidean distances");
    }
    if (metric == METRIC_COSINE && options->squared) {
        return FAIL(NMST_ERROR_VALUE, "cosine distances cannot be squared");
    }
    if (options->clouds && job->is_condensed) {
        return FAIL(NMST_ERROR_VALUE, "condensed distances cannot be those of a batch of clouds");
    }
    return validate_rule(options->invalid);
}

/* `job` comes with only the fields in which the three public calls differ. */
static nmst_status run(matrix_job job, const nmst_array *x, const nmst_array *y, const nmst_matrix_options *options,
                       const nmst_call_options *call_options, const nmst_array *out) {
    nmst_matrix_options chosen = NMST_MATRIX_OPTIONS_INIT;
    TRY(options_read(&chosen, options, "nmst_matrix_options"));
    TRY(check_options(&job, &chosen));
    TRY(check_inputs(x, y ? y : x));
    job.form = chosen.squared || chosen.metric ? FORM_SQUARED : job.form;
    job.is_symmetric = !y;
    job.x = *x;
    job.y = y ? *y : *x;
    job.clouds = MAX(chosen.clouds, 1);
    call owner;
    planned_matrix self = {.owner = &owner, .job = job, .invalid = chosen.invalid};
    TRY(clouds_read(&self.x_clouds, NULL, chosen.clouds, NULL, job.x.rows, "x"));
    TRY(clouds_read(&self.y_clouds, NULL, chosen.clouds, NULL, job.y.rows, "y"));
    TRY(check_output(&job, out));
    self.job.out = *out;
    self.job.is_wide = out->type == NMST_FLOAT64 || chosen.metric;
    self.is_cosine = chosen.metric;
    TRY(call_begin_unwaited(&owner, call_options));
    owner.no_wait &= !self.is_cosine;
    return call_end(&owner, compute(&self, chosen.device));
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
