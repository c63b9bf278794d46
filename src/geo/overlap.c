/* nmst_geo_overlap. */
#include "base/atomic.h"
#include "base/pool.h"
#include "geo/footprint.h"
#include "geo/window.h"
#include "search/probes.h"

enum {
    RUN_PLACES = 32, /* along a row, which are tested as one box */
    SAMPLED_RUNS = 256,
    STEP_RUNS = 1024
};

typedef struct {
    point_set places;
    footprint near;
    i64 runs_in_row;
    _Atomic i64 edges[4]; /* the top and the left, negated, then the bottom and the right */
} overlap_job;

static nmst_window run_window(const overlap_job *job, i64 run) {
    i64 column = run % job->runs_in_row * RUN_PLACES;
    return (nmst_window){run / job->runs_in_row, column, 1, MIN(RUN_PLACES, job->places.array.columns - column)};
}

static bool is_reached(const overlap_job *job, nmst_window run) {
    double vectors[3 * RUN_PLACES];
    points_read(&job->places, run.first_row * job->places.array.columns + run.first_column, run.columns, vectors);
    vector_box box = box_empty();
    for (i64 i = 0; i < run.columns; i++) {
        box_add(&box, vectors + 3 * i);
    }
    return footprint_reaches(&job->near, box);
}

static void overlap_task(void *context, i64 first, i64 end, int worker) {
    (void)worker;
    overlap_job *job = context;
    nmst_window found = {0};
    for (i64 run = first; run < end; run++) {
        nmst_window own = run_window(job, run);
        found = is_reached(job, own) ? window_round(found, own) : found;
    }
    if (!window_is_empty(found)) {
        atomic_raise(job->edges, -found.first_row);
        atomic_raise(job->edges + 1, -found.first_column);
        atomic_raise(job->edges + 2, found.first_row + found.rows);
        atomic_raise(job->edges + 3, found.first_column + found.columns);
    }
}

static nmst_status find_overlap(overlap_job *job, call *owner, nmst_window *window) {
    const nmst_array *shape = &job->places.array;
    *window = (nmst_window){0, 0, shape->rows, shape->columns};
    job->runs_in_row = divide_up(shape->columns, RUN_PLACES);
    i64 runs = shape->rows * job->runs_in_row;
    /* A sample often shows already that little can be left out, which spares reading the rest. */
    nmst_window sampled = {0};
    i64 step = runs > SAMPLED_RUNS ? spaced_step(runs, SAMPLED_RUNS) : 1;
    for (i64 run = 0; run < runs; run += step) {
        sampled = is_reached(job, run_window(job, run)) ? window_round(sampled, run_window(job, run)) : sampled;
    }
    if (2 * sampled.rows * sampled.columns >= job->places.count) {
        return NMST_OK;
    }
    job->edges[0] = job->edges[1] = -INT64_MAX;
    TRY(pool_run(owner, owner->threads, runs, STEP_RUNS, overlap_task, job));
    *window = job->edges[2] ? window_between(-job->edges[0], -job->edges[1], job->edges[2], job->edges[3])
                            : (nmst_window){0, 0, 1, 1};
    return NMST_OK;
}

nmst_status nmst_geo_overlap(const nmst_places *places, const nmst_places *near, double radius,
                             const nmst_call_options *call_options, nmst_window *window) {
    overlap_job job = {0};
    TRY(points_of_places(places, "places", &job.places));
    if (job.places.array.location != NMST_HOST) {
        return FAIL(NMST_ERROR_DEVICE, "places must be on the host");
    }
    if (!window) {
        return FAIL(NMST_ERROR_VALUE, "window is NULL");
    }
    call owner;
    TRY(call_begin(&owner, call_options));
    nmst_status status = footprint_make(&job.near, &owner, near, radius);
    status = status == NMST_OK ? find_overlap(&job, &owner, window) : status;
    footprint_free(&job.near);
    return call_end(&owner, status);
}
