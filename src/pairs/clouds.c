#include "pairs/clouds.h"

#include <stdio.h>

#include "base/memory.h"
#include "cells/frame.h"
#include "device/owned.h"
#include "device/validate.h"

enum {
    GUESSED_NEIGHBORS = 30
};

/* On the host. An array that was not given has no columns. */
typedef struct {
    nmst_array cell;
    nmst_array periodic;
    owned_array copies[2];
    int d;
    bool is_batch;
} given_cells;

static nmst_status bring_to_host(call *owner, const nmst_array *array, owned_array *copy, nmst_array *local) {
    *local = *array;
    return array->location == NMST_HOST || array_size(array) == 0 ? NMST_OK : owned_copy(copy, owner, NMST_HOST, local);
}

static nmst_status read_cells(given_cells *self, call *owner, const nmst_pairs_options *options, i64 clouds) {
    const nmst_array *cell = options->cell;
    const nmst_array *periodic = options->periodic;
    int d = self->d;
    if (periodic) {
        TRY(array_check(periodic, "periodic"));
        if (periodic->type != NMST_BOOL) {
            return FAIL(NMST_ERROR_TYPE, "periodic must be bool, not %s", array_type_name(periodic->type));
        }
        if ((periodic->columns != 1 && periodic->columns != d) || (periodic->rows != 1 && periodic->rows != clouds)) {
            return FAIL(
                NMST_ERROR_VALUE,
                "periodic must be one truth value, or %d for all clouds or for each of the %lld, not %lld × %lld", d,
                (long long)clouds, (long long)periodic->rows, (long long)periodic->columns);
        }
        TRY(bring_to_host(owner, periodic, self->copies, &self->periodic));
    }
    if (!cell) {
        return NMST_OK;
    }
    TRY(array_check(cell, "cell"));
    if (cell->columns != d || (cell->rows != d && cell->rows != d * clouds)) {
        return FAIL(NMST_ERROR_VALUE,
                    "cell must be %d vectors of %d columns, for all clouds or for each of the %lld, not %lld of %lld",
                    d, d, (long long)clouds, (long long)cell->rows, (long long)cell->columns);
    }
    TRY(bring_to_host(owner, cell, self->copies + 1, &self->cell));
    cloud_set each = {.layout = {cell->rows > d ? clouds : 0, d}};
    return validate_clouds(owner, &self->cell, &each, "cell", NMST_INVALID_RAISE, &(survey){0});
}

static lattice lattice_of(const given_cells *self, i64 cloud) {
    const nmst_array *periodic = &self->periodic;
    lattice own = {0};
    for (int axis = 0; self->cell.columns && axis < self->d; axis++) {
        own.is_periodic[axis] =
            !periodic->columns || *array_at(periodic, periodic->rows > 1 ? cloud : 0, periodic->columns > 1 ? axis : 0);
        i64 row = (self->cell.rows > self->d ? cloud * self->d : 0) + axis;
        for (int i = 0; own.is_periodic[axis] && i < self->d; i++) {
            own.cell[axis][i] = array_value(&self->cell, row, i);
        }
    }
    return own;
}

static nmst_status refuse(const given_cells *self, i64 cloud, const frame_subject *subject, frame_verdict verdict) {
    char name[48] = "the cell";
    if (self->is_batch) {
        snprintf(name, sizeof name, "the cell of cloud %lld", (long long)cloud);
    }
    if (!subject) {
        return FAIL(NMST_ERROR_VALUE,
                    "%s is singular: its periodic vectors must be independent, and none may be 0; for an axis that "
                    "does not repeat, set periodic to false",
                    name);
    }
    if (verdict == FRAME_TOO_FAR) {
        return FAIL(NMST_ERROR_VALUE,
                    "coordinates of about %.1g lie too far outside %s, or it is too skewed, for shifts to fit int32; "
                    "wrap the points into it, and check that both are in one unit",
                    subject->largest / 2, name);
    }
    return FAIL(NMST_ERROR_VALUE,
                "a radius of %g spans more images of %s than could be stored; check that both are in one unit",
                sqrt(subject->limit), name);
}

static nmst_status fit_each(cell_job *job, call *owner, const given_cells *given, double largest,
                            pair_forecast *forecast) {
    const cloud_set *clouds = &job->points.clouds;
    bool is_shared = given->cell.rows <= given->d && given->periodic.rows <= 1;
    lattice own;
    for (i64 cloud = 0; cloud < clouds->layout.count && !call_stops_at(owner, cloud); cloud++) {
        if (cloud == 0 || !is_shared) {
            own = lattice_of(given, cloud);
            TRY(lattice_reduce(&own) ? NMST_OK : refuse(given, cloud, NULL, FRAME_FITS));
        }
        i64 count = clouds_size(clouds, cloud);
        frame_subject subject = {given->d, count, job->limit, largest};
        job->frames[cloud] = (cell_frame){0};
        frame_verdict verdict = count ? cell_frame_fit(job->frames + cloud, &own, subject) : FRAME_FITS;
        TRY(verdict == FRAME_FITS ? NMST_OK : refuse(given, cloud, &subject, verdict));
        cell_job_enter(job, job->frames + cloud);
        if (count) {
            double n = (double)count;
            double usual = lattice_usual_neighbors(&own, given->d, n, sqrt(job->limit));
            double share = job->is_half ? 0.5 : 1;
            forecast->fewest += share * fmax(0, lattice_fewest_pairs(&own, given->d, n, sqrt(job->limit)));
            forecast->usual += share * n * (usual > 0 ? usual : fmin(n, GUESSED_NEIGHBORS));
        }
    }
    return call_status(owner);
}

nmst_status pairs_fit_frames(cell_job *job, call *owner, const nmst_pairs_options *options, double largest,
                             pair_forecast *forecast) {
    i64 clouds = job->points.clouds.layout.count;
    given_cells given = {.d = job->points.d, .is_batch = options->clouds || options->offsets};
    *forecast = (pair_forecast){0, 0};
    job->frames = memory_allocate(clouds * (i64)sizeof *job->frames);
    nmst_status status = job->frames ? read_cells(&given, owner, options, clouds) : NMST_ERROR_MEMORY;
    status = status == NMST_OK ? fit_each(job, owner, &given, largest, forecast) : status;
    owned_free(given.copies);
    owned_free(given.copies + 1);
    return status;
}
