/* What a matrix needs from a device. */
#ifndef MATRIX_ENGINE_H
#define MATRIX_ENGINE_H

#include "device/costs.h"
#include "math/metric.h"

/* The distances from each row of x to each row of its own cloud in y. Neither is empty. */
typedef struct {
    nmst_array x;
    nmst_array y;
    nmst_array out; /* float32 or float64, and narrower than x or y needs only if the job is wide */
    bool is_wide;   /* the arithmetic is float64, as it always is for a result of that type */
    i64 clouds;     /* of one size, on each side: at least 1 */
    double largest; /* magnitude in x and y, to within a factor of two */
    double gamma;
    int form;
    bool is_symmetric;    /* y is x */
    bool is_condensed;    /* and `out` is one column, of the entries above the diagonal, row by row */
    bool has_invalid;     /* rows, as far as is known; their entries are NaN */
    bool refuses_invalid; /* with NMST_ERROR_VALUE instead; only in a job that is swept */
    bool is_swept;        /* see can_sweep */
} matrix_job;

/* Clouds [first, first + count), as a job of their own. */
INLINE matrix_job matrix_clouds(const matrix_job *job, i64 first, i64 count) {
    i64 m = job->x.rows / job->clouds;
    i64 n = job->y.rows / job->clouds;
    matrix_job part = *job;
    part.clouds = count;
    part.x = array_rows(&job->x, first * m, count * m);
    part.y = array_rows(&job->y, first * n, count * n);
    part.out = job->is_condensed ? job->out : array_rows(&job->out, first * m, count * m);
    return part;
}

typedef struct {
    /* An estimate, without transfers. */
    double (*seconds)(const device *self, int threads, const matrix_job *job);
    /* Any of the arrays may be on the host. Keeps to the memory limit, and reports the rows of x as they are done. */
    nmst_status (*compute)(device *self, call *owner, const matrix_job *job);
    /* Whether to sweep the job: to take all its clouds together, with no need of `largest` or of valid rows. Any other
     * job comes to `compute` surveyed, and a cloud at a time. NULL on the CPU. */
    bool (*can_sweep)(device *self, const call *owner, const matrix_job *job);
} matrix_engine;

extern const matrix_engine cpu_matrix_engine;
extern const matrix_engine gpu_matrix_engine;

INLINE const matrix_engine *matrix_engine_of(const device *serving) {
    return serving->kind == ENGINE_CPU ? &cpu_matrix_engine : &gpu_matrix_engine;
}

#endif
