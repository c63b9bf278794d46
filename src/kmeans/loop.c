#include "kmeans/loop.h"

#include <string.h>

#include "kmeans/centres.h"
#include "kmeans/lloyd.h"
#include "kmeans/refine.h"
#include "kmeans/start.h"

enum {
    OVERFLOW_MARGIN = 64 /* bits */
};

i64 kmeans_loop_bytes(const kmeans_task *task) {
    return pass_centre_bytes(&task->shape) + lloyd_bytes(&task->shape) +
           (task->options.refine ? kmeans_refine_bytes(&task->shape) : 0);
}

static nmst_status find_format(const kmeans_task *task, pass_header *header) {
    pass_range found;
    header->kind = PASS_RANGE;
    TRY(kmeans_ask(task, header, NULL, &found));
    header->format = exact_format(found.range);
    return NMST_OK;
}

/* The mean variance of the columns is the inertia of one unweighted cluster, over n·d. */
static nmst_status gather_into_one(lloyd *whole) {
    whole->header.k = 1;
    whole->header.centre_type = NMST_FLOAT64;
    whole->header.has_unit_centres = false;
    if (whole->header.is_weighted) {
        whole->header.is_weighted = false;
        TRY(find_format(whole->task, &whole->header));
    }
    TRY(lloyd_open(whole, false));
    memset(whole->centres.data, 0, (size_t)array_bytes(&whole->centres));
    TRY(lloyd_step(whole));
    return lloyd_finish(whole, false);
}

static double mean_variance(const lloyd *whole, i64 cloud) {
    double values = (double)whole->task->n * (double)whole->header.d;
    sum_format lowered = {LOWEST_EXPONENT - OVERFLOW_MARGIN, FULL_LIMBS};
    double inertia = whole->runs[cloud].inertia;
    return isinf(inertia)
               ? ldexp(exact_round(whole->inertias + cloud * FULL_LIMBS, 1, lowered) / values, OVERFLOW_MARGIN)
               : inertia / values;
}

static nmst_status open_with_tolerances(lloyd *self) {
    const nmst_kmeans_options *options = &self->task->options;
    TRY(find_format(self->task, &self->header));
    if (options->tol == 0 || options->max_iter < 2) {
        return lloyd_open(self, true);
    }
    lloyd whole = {.task = self->task, .header = self->header};
    nmst_status status = gather_into_one(&whole);
    status = status == NMST_OK ? lloyd_open(self, true) : status;
    for (i64 cloud = 0; status == NMST_OK && cloud < self->header.clouds; cloud++) {
        self->runs[cloud].tolerance = options->tol * mean_variance(&whole, cloud);
    }
    return lloyd_close(&whole, status);
}

/* Returns whether every cloud's run was its best so far. */
static bool keep_best(const lloyd *self, bool is_first, const nmst_array *centres, nmst_kmeans_result *best) {
    i64 k = self->header.k;
    bool is_all_kept = true;
    for (i64 cloud = 0; cloud < self->header.clouds; cloud++) {
        const cloud_run *run = self->runs + cloud;
        if (is_first || run->inertia < best[cloud].inertia) {
            memcpy(array_at(centres, cloud * k, 0), array_at(&self->centres, cloud * k, 0),
                   (size_t)(k * centres->row_stride));
            best[cloud].inertia = run->inertia;
            best[cloud].n_iter = run->iterations;
        } else {
            is_all_kept = false;
        }
    }
    return is_all_kept;
}

static nmst_status run_all(lloyd *self, void *kept, nmst_kmeans_result *best) {
    const kmeans_task *task = self->task;
    bool refines = task->options.refine && task->options.max_iter > 0;
    i64 runs = task->options.init ? 1 : MIN(task->options.n_init, INT32_MAX);
    i64 work = MIN(task->options.max_iter, INT32_MAX) + 1;
    call_expect(task->owner, (runs + refines) * work);
    TRY(open_with_tolerances(self));
    nmst_array centres = array_packed(&self->centres, kept, NMST_HOST);
    bool has_labels = false;
    for (i64 run = 0; run < runs; run++) {
        self->work_before = run * work;
        TRY(kmeans_start(task, run, &self->centres));
        TRY(lloyd_iterate(self, task->options.max_iter));
        TRY(lloyd_finish(self, run == runs - 1 && !refines));
        has_labels = keep_best(self, run == 0, &centres, best) && self->header.wants_labels;
    }
    if (refines) {
        self->work_before = runs * work;
        TRY(call_report(task->owner, self->work_before));
        memcpy(self->centres.data, kept, (size_t)array_bytes(&centres));
        TRY(kmeans_refine(self));
        TRY(lloyd_finish(self, true));
        self->runs->iterations = MAX(self->runs->iterations, best->n_iter);
        has_labels = keep_best(self, false, &centres, best) ||
                     memcmp(self->centres.data, kept, (size_t)array_bytes(&centres)) == 0;
    }
    if (!has_labels) {
        memcpy(self->centres.data, kept, (size_t)array_bytes(&centres));
        TRY(lloyd_finish(self, true));
    }
    for (i64 cloud = 0; cloud < self->header.clouds; cloud++) {
        nmst_array own = array_rows(&centres, cloud * self->header.k, self->header.k);
        TRY(kmeans_count_distinct(&own, &best[cloud].n_distinct));
        best[cloud].inertia = metric_report(best[cloud].inertia, self->header.has_unit_rows ? FORM_HALF : FORM_SQUARED);
    }
    return call_report(task->owner, (runs + refines) * work);
}

nmst_status kmeans_loop(const kmeans_task *task, void *centres, nmst_kmeans_result *results) {
    lloyd self = {.task = task, .header = task->shape};
    return lloyd_close(&self, run_all(&self, centres, results));
}
