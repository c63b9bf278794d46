/* A periodic box is a diagonal cell. Where the radius is under half of it, at most one image of a point is in reach,
 * and the formula of pairs gives that image the reference's own bits. The list depends on the radius, so it is a
 * temporary of the call. */
#include "search/by_cells.h"

#include "base/frame.h"
#include "cells/engine.h"
#include "cells/frame.h"
#include "device/planner.h"
#include "device/validate.h"

enum {
    FEWEST_POINTS = 1 << 13,
    MOST_POINTS_PER_QUERY = 4, /* more would not repay the building */
    /* Points in one slot. In a crowd, a tree counts whole boxes at once, and passes over those just out of reach. */
    MOST_COUNTED = 48,
    MOST_LISTED = 90,       /* a ball is under 17 slots, so its row fits the 1,536 that a GPU sorts quickly */
    FEWEST_NEIGHBORS = 8,   /* with fewer, the CPU's tree is faster */
    COUNTED_PER_LISTED = 4, /* neighbours, in the same time */
    ANSWER_BYTES = 12
};

typedef struct {
    const search_plan *plan;
    const search_batch *whole;
    call *owner;
    cell_job job;
    bool *is_done;
    double neighbors; /* a guess, for points on the host */
} cell_search;

bool cells_may_suit(const search_plan *plan, const nmst_index *index, const search_batch *whole) {
    const search_request *request = &plan->request;
    const point_set *points = &index->points;
    metric_kind metric = points_metric(points);
    int location = points->array.location;
    bool is_together = whole->queries->array.location == location && whole->indices.location == location &&
                       (!whole->offsets.rows || whole->offsets.location == location) &&
                       (!whole->distances.columns || whole->distances.location == location);
    return request->goal != GOAL_BEST && points->count >= FEWEST_POINTS && index->method == NMST_METHOD_AUTO &&
           (metric == METRIC_EUCLIDEAN || metric == METRIC_PERIODIC) && (points->d == 2 || points->d == 3) &&
           !plan->radii && !request->mask && !points_are_batch(points) && !request->numbering.shift &&
           whole->first == 0 && whole->count == whole->queries->count && whole->count <= MOST_POINTS &&
           whole->count >= points->count / MOST_POINTS_PER_QUERY && is_together;
}

static bool fit_frame(cell_job *job) {
    const point_set *points = &job->points;
    lattice box = {0};
    frame_subject subject = {points->d, points->count, job->limit, 0};
    for (int axis = 0; points->period && axis < points->d; axis++) {
        box.is_periodic[axis] = points->period[axis] < INFINITY;
        box.cell[axis][axis] = box.is_periodic[axis] ? points->period[axis] : 0;
        subject.largest = fmax(subject.largest, box.cell[axis][axis]);
    }
    bool fits =
        lattice_reduce(&box) && cell_frame_fit(job->frames, &box, subject) == FRAME_FITS && !job->frames->may_repeat;
    if (fits) {
        cell_job_enter(job, job->frames);
    }
    return fits;
}

/* As if the host points filled the box of a few of them. Scans and clusters come out low, and are left to the tree. */
static double even_neighbors(const cell_job *job) {
    nmst_array sample = frame_sample(&job->points.array);
    double neighbors = (double)job->points.count * (job->points.d == 2 ? M_PI / 4 : M_PI / 6);
    for (int axis = 0; axis < job->points.d; axis++) {
        double low = INFINITY;
        double high = -INFINITY;
        for (i64 row = 0; row < sample.rows; row++) {
            double x = array_value(&sample, row, axis);
            low = fmin(low, x);
            high = fmax(high, x);
        }
        neighbors *= fmin(1, 2 * sqrt(job->limit) / (high - low));
    }
    return neighbors;
}

static double seconds_on(void *context, const device *on) {
    const cell_search *self = context;
    const point_set *points = &self->job.points;
    bool is_count = self->plan->request.goal == GOAL_COUNT;
    double answers = ANSWER_BYTES * (double)self->whole->count * (is_count ? 1 : self->neighbors);
    double moved = points_host_bytes(points) + (self->job.queries ? points_host_bytes(self->job.queries) : 0);
    double neighbors = self->neighbors / (is_count ? COUNTED_PER_LISTED : 1);
    return cell_engine_of(on)->seconds(on, self->owner->threads, &self->job, neighbors) +
           transfer_seconds(on, moved > 0 ? moved + answers : 0);
}

static nmst_status use_list(const cell_search *self, const cell_engine *engine, const cell_list *list) {
    const search_batch *whole = self->whole;
    bool is_count = self->plan->request.goal == GOAL_COUNT;
    if (list->fullest > (is_count ? MOST_COUNTED : MOST_LISTED)) {
        return NMST_OK;
    }
    pair_arrays out = {.second = whole->indices, .distances = whole->distances};
    self->owner->explanation.notes.method = "cells";
    TRY(is_count ? engine->count(list, self->owner, INT64_MAX, &whole->indices)
                 : engine->fill(list, self->owner, &whole->offsets, whole->indices.rows, &out));
    *self->is_done = true;
    return NMST_OK;
}

/* The list may take half of the memory limit. */
static nmst_status run_on(void *context, device *on) {
    const cell_search *self = context;
    const cell_job *job = &self->job;
    const cell_engine *engine = cell_engine_of(on);
    i64 bytes = engine->bytes(&job->points, job->slot_count) +
                (job->queries ? engine->bytes(job->queries, job->slot_count) : 0);
    if (bytes > self->owner->memory / 2) {
        return NMST_OK;
    }
    self->owner->memory -= bytes;
    cell_list *list = NULL;
    nmst_status status = engine->build(on, self->owner, job, &list);
    status = status == NMST_OK ? use_list(self, engine, list) : status;
    engine->release(list);
    return status;
}

nmst_status cells_search(const search_plan *plan, const nmst_index *index, call *owner, device *serving,
                         const search_batch *whole, bool *is_done) {
    const search_request *request = &plan->request;
    cell_frame frame;
    point_set queries = *whole->queries;
    queries.clouds.layout = (cloud_layout){1, queries.count};
    cell_search self = {plan, whole, owner,
                        .job = {.points = index->points,
                                .queries = request->skip_own_index ? NULL : &queries,
                                .frames = &frame,
                                .limit = request->limit,
                                .form = request->form},
                        .is_done = is_done};
    self.job.points.clouds.layout = (cloud_layout){1, index->points.count};
    *is_done = false;
    if (plan->wraps_queries || index->survey.first_invalid_row >= 0 || !fit_frame(&self.job)) {
        return NMST_OK;
    }
    if (index->points.array.location == NMST_HOST) {
        self.neighbors = even_neighbors(&self.job);
        if (self.neighbors < FEWEST_NEIGHBORS) {
            return NMST_OK;
        }
    }
    survey found = {.first_invalid_row = -1};
    if (self.job.queries && validate_skips(&queries.array, index->invalid)) {
        TRY(validate_rows(owner, &queries.array, "queries", index->invalid, &found));
    }
    planned_job job = {request->goal == GOAL_COUNT ? "count" : "within", &self, seconds_on, run_on, false};
    return found.first_invalid_row < 0 ? planner_run(owner, &job, serving) : NMST_OK;
}
