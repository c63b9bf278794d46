/* Makes the float32 rows and centres that across.h reads. */
#include "base/frame.h"
#include "base/pool.h"
#include "kmeans/cpu/state.h"
#include "math/short_score.h"

enum {
    STEP_VALUES = 1 << 15
};

/* Writes d values `stride` apart, and returns their squared norm. */
static float round_row(const cpu_clustering *self, row_view x, float *values, i64 stride) {
    double norm = 0;
    for (i64 axis = 0; axis < self->d; axis++) {
        double value = (row_value(x, axis) - self->frame[axis]) * self->across_scale;
        values[axis * stride] = short_value((float)value);
        norm += value * value;
    }
    return norm < LARGEST_SHORT_NORM ? (float)norm : LARGEST_SHORT_NORM;
}

/* The last row stands in for the padding. */
static void round_task(void *context, i64 first, i64 end, int worker) {
    const cpu_clustering *self = context;
    const nmst_array *points = &self->base.job.points;
    for (i64 row = first; row < end; row++) {
        float *values = across_row(self, row);
        row_view x = row_at(points, MIN(row, points->rows - 1), worker_row(self, worker));
        values[(i64)self->d * ACROSS_ROWS] = round_row(self, x, values, ACROSS_ROWS);
    }
}

nmst_status cpu_cluster_round_across(cpu_clustering *self) {
    const cluster_job *job = &self->base.job;
    i64 d = self->d;
    if (!self->is_packed) {
        nmst_array sample = frame_sample(&job->points);
        double scale = self->across_scale = frame_fit(&sample, METRIC_EUCLIDEAN, self->frame);
        self->across_underflow = (float)fmin(SHORT_UNDERFLOW + 2 * REFERENCE_UNDERFLOW * scale * scale, LARGEST_FLOAT);
        TRY(pool_run(self->base.owner, self->workers, divide_up(job->points.rows, ACROSS_ROWS) * ACROSS_ROWS,
                     divide_up(STEP_VALUES, d * ACROSS_ROWS) * ACROSS_ROWS, round_task, self));
        self->is_packed = true;
    }
    for (i64 centre = 0; centre < job->k; centre++) {
        float *values = self->across_centres + centre * (d + 1);
        values[d] = -short_term(SHORT_ERROR, round_row(self, wide_row(self->centres + centre * d), values, 1));
    }
    return NMST_OK;
}
