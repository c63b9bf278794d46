/* What a matrix needs from a device. */
#ifndef MATRIX_ENGINE_H
#define MATRIX_ENGINE_H

#include "device/costs.h"
#include "math/metric.h"

/* The distances from each row of x to each row of y. Neither is empty, and all their rows are valid. */
typedef struct {
    nmst_array x;
    nmst_array y;
    nmst_array out; /* float32 or float64, and never narrower than x or y needs */
    double largest; /* magnitude in x and y, to within a factor of two */
    double gamma;
    int form;
    bool is_symmetric; /* y is x */
    bool is_condensed; /* and `out` is one column, of the entries above the diagonal, row by row */
} matrix_job;

typedef struct {
    /* An estimate, without transfers. */
    double (*seconds)(const device *self, int threads, const matrix_job *job);
    /* Any of the arrays may be on the host. Keeps to the memory limit, and reports the rows of x as they are done. */
    nmst_status (*compute)(device *self, call *owner, const matrix_job *job);
} matrix_engine;

extern const matrix_engine cpu_matrix_engine;
extern const matrix_engine gpu_matrix_engine;

INLINE const matrix_engine *matrix_engine_of(const device *serving) {
    return serving->kind == ENGINE_CPU ? &cpu_matrix_engine : &gpu_matrix_engine;
}

#endif
