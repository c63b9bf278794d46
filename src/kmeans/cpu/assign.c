/* An assignment: prepares the centres for the kernels, and hands out the rows. */
#include <string.h>

#include "base/pool.h"
#include "kmeans/cpu/state.h"

enum {
    LIST_STEP = 32,
    STEP_TERMS = 1 << 21,
    STEPS_PER_WORKER = 8,
    PACK_STEP_VALUES = 1 << 14,
    TYPICAL_ROWS = 64,
    TRIAL_DIVISOR = 32, /* of the rows, on which int8 is first tried */
    UNSETTLED_DIVISOR = 4,
    MEASURE_AXES = 100, /* measuring a pair costs as much as if it had this many more */
    MEASURE_PAIRS = 32  /* and as much as int8 saves on this many pairs; twice as many with dot products */
};

static void pack_side(const cpu_clustering *self, const nmst_array *all, i64 first, i64 end, tile_side side,
                      int worker) {
    bool is_rows = side == SIDE_ROWS;
    word *panels = is_rows ? self->row_panels : self->centre_panels;
    i64 width = is_rows ? self->filter->tile_rows : self->filter->tile_columns;
    nmst_array rows = array_rows(all, first, end - first);
    self->filter->pack(&self->packed, &rows, NULL, side, panels + first * self->packed.row_words,
                       worker_room(self, worker));
    for (i64 row = first; self->is_coarse && row < end; row++) {
        double squared =
            self->filter->measure(row_at(all, row, worker_row(self, worker)), wide_row(self->frame), self->d);
        self->norms[(is_rows ? 0 : self->base.job.points.rows) + row] =
            norms_of(self->packed.bound, squared, *packing_term(&self->packed, panels, width, row));
    }
}

static void pack_rows_task(void *context, i64 first, i64 end, int worker) {
    const cpu_clustering *self = context;
    pack_side(self, &self->base.job.points, first, end, SIDE_ROWS, worker);
}

static void pack_centres_task(void *context, i64 first, i64 end, int worker) {
    const cpu_clustering *self = context;
    nmst_array centres = nmst_host_array(self->centres, NMST_FLOAT64, self->base.job.k, self->d);
    pack_side(self, &centres, first, end, SIDE_COLUMNS, worker);
    for (i64 i = first * self->d; self->slack > 0 && i < end * self->d; i++) {
        self->narrow_centres[i] = (float)self->centres[i];
    }
}

/* The mean logarithms, which outliers hardly move, of a sample's norms and residuals. */
static void typical_logs(const row_norms *norms, i64 count, double *norm, double *residual) {
    int taken = 0;
    *norm = *residual = 0;
    for (i64 i = 0; i < count; i += divide_up(count, TYPICAL_ROWS)) {
        if (norms[i].least > 0) {
            taken++;
            *norm += (log2((double)norms[i].most) / 2 - *norm) / taken;
            *residual += (log2((double)norms[i].residual) / 2 - *residual) / taken;
        }
    }
}

static coarse_balances fit_balances(const cpu_clustering *self) {
    i64 n = self->base.job.points.rows;
    double row_norm = 0;
    double row_residual = 0;
    double centre_norm = 0;
    double centre_residual = 0;
    typical_logs(self->norms, n, &row_norm, &row_residual);
    typical_logs(self->norms + n, self->base.job.k, &centre_norm, &centre_residual);
    return (coarse_balances){exp2(row_residual - centre_norm), exp2(centre_residual - row_norm)};
}

/* Padding must score lowest. A mean that rounded to just past the largest valid value must still pass. */
static void set_centre_terms(const cpu_clustering *self) {
    i64 k = self->base.job.k;
    i64 width = self->filter->tile_columns;
    for (i64 centre = 0; centre < divide_up(k, width) * width; centre++) {
        float *term = packing_term(&self->packed, self->centre_panels, width, centre);
        if (centre >= k) {
            *term = INFINITY;
        } else if (self->is_coarse) {
            *term = coarse_term(self->norms[self->base.job.points.rows + centre], self->balances.for_centres,
                                self->balances.for_rows);
        } else if (isnan(*term)) {
            *term = -LARGEST_FLOAT;
        }
    }
}

/* The coarse bound gains from centres of small norm, so the frame moves from its rough median to a mean, of values
 * clipped against outliers. */
static void centre_frame(const cpu_clustering *self) {
    enum {
        MEAN_ROWS = 512
    };
    const nmst_array *points = &self->base.job.points;
    i64 count = MIN(points->rows, MEAN_ROWS);
    double most = 1 / self->packed.bound.scale;
    double *sums = memset(worker_room(self, 0), 0, (size_t)self->d * sizeof(double));
    for (i64 i = 0; i < count; i++) {
        row_view x = row_at(points, i * points->rows / count, worker_row(self, 0));
        for (i64 axis = 0; axis < self->d; axis++) {
            double offset = row_value(x, axis) - self->frame[axis];
            sums[axis] += MAX(-most, MIN(offset, most));
        }
    }
    for (i64 axis = 0; axis < self->d; axis++) {
        self->frame[axis] += sums[axis] / (double)count;
    }
}

static nmst_status pack_all(cpu_clustering *self) {
    const cluster_job *job = &self->base.job;
    if (!self->is_packed) {
        packing_fit(&self->packed, &job->points, METRIC_EUCLIDEAN, self->frame);
        if (self->is_coarse) {
            centre_frame(self);
        }
        self->bound = self->packed.bound;
        self->bound.balance = self->is_coarse ? 0 : self->bound.balance;
        i64 step = ASSIGN_ROWS * divide_up(PACK_STEP_VALUES, (i64)ASSIGN_ROWS * self->d);
        TRY(pool_run(self->base.owner, self->workers, job->points.rows, step, pack_rows_task, self));
        self->is_packed = true;
    }
    i64 step = MOST_TILE_COLUMNS * divide_up((i64)2 * PACK_STEP_VALUES, (i64)MOST_TILE_COLUMNS * self->d);
    TRY(pool_run(self->base.owner, self->workers, job->k, step, pack_centres_task, self));
    if (self->is_coarse) {
        self->balances = fit_balances(self);
    }
    set_centre_terms(self);
    return NMST_OK;
}

/* `centre` is NULL for padding. */
static void store_in_octets(double *octets, i64 position, const double *centre, i64 d) {
    for (i64 axis = 0; axis < d; axis++) {
        octets[(position / 8 * d + axis) * 8 + position % 8] = centre ? centre[axis] : INFINITY;
    }
}

static void find_drifts(cpu_clustering *self) {
    i64 k = self->base.job.k;
    i64 d = self->d;
    double most = 0;
    double next = 0;
    for (i64 centre = 0; centre < k; centre++) {
        double own = 0;
        if (self->has_labels) {
            row_view before = wide_row(self->assigned + centre * d);
            own = distance_above(self->filter->measure(before, wide_row(self->centres + centre * d), self->d));
        }
        self->drifts[centre] = (centre_drift){.own = own, .reach = INFINITY};
        next = MAX(next, MIN(most, own));
        most = MAX(most, own);
    }
    for (i64 centre = 0; centre < k; centre++) {
        self->drifts[centre].others = self->drifts[centre].own == most ? next : most;
    }
    memcpy(self->assigned, self->centres, (size_t)(k * d) * sizeof(double));
}

/* The nearest centres so far, in order: enough for a list, and the next. */
typedef struct {
    double distances[NEARBY_CENTRES + 1];
    i32 centres[NEARBY_CENTRES + 1];
    int count;
} nearest_centres;

/* Returns the distance that the next must beat. */
INLINE double take_centre(nearest_centres *self, i32 centre, double distance) {
    int position = self->count <= NEARBY_CENTRES ? self->count++ : NEARBY_CENTRES;
    for (; position > 0 && self->distances[position - 1] > distance; position--) {
        self->distances[position] = self->distances[position - 1];
        self->centres[position] = self->centres[position - 1];
    }
    self->distances[position] = distance;
    self->centres[position] = centre;
    return self->count > NEARBY_CENTRES ? self->distances[NEARBY_CENTRES] : INFINITY;
}

/* The centre's last list goes first: it is still nearly in order, and few others beat it. */
static nearest_centres find_nearest(const cpu_clustering *self, i64 centre, double *distances) {
    nearest_centres nearest = {0};
    self->kernels->measure_all(self, self->centres + centre * self->d, distances);
    distances[centre] = -1; /* before its own copies */
    for (int i = 0; self->has_labels && i < NEARBY_CENTRES; i++) {
        i32 other = self->lists[centre].centres[i];
        take_centre(&nearest, other, distances[other]);
        distances[other] = INFINITY;
    }
    double limit = INFINITY;
    for (i32 other = 0, k = (i32)self->base.job.k; other < k; other++) {
        if (distances[other] < limit) {
            limit = take_centre(&nearest, other, distances[other]);
        }
    }
    return nearest;
}

static void list_task(void *context, i64 first, i64 end, int worker) {
    const cpu_clustering *self = context;
    i64 d = self->d;
    for (i64 centre = first; centre < end; centre++) {
        nearest_centres nearest = find_nearest(self, centre, worker_room(self, worker));
        centre_list *list = self->lists + centre;
        centre_drift *drift = self->drifts + centre;
        drift->others = 0;
        for (int i = 0; i < NEARBY_CENTRES; i++) {
            list->centres[i] = nearest.centres[i];
            store_in_octets(self->list_octets + centre * NEARBY_CENTRES * d, i, self->centres + nearest.centres[i] * d,
                            d);
            drift->others = i ? MAX(drift->others, self->drifts[nearest.centres[i]].own) : 0;
        }
        for (int i = 0; i < NEARBY_CENTRES / 8; i++) {
            list->reach[i] = distance_below(nearest.distances[8 * (i64)(i + 1)]);
        }
        drift->reach = list->reach[NEARBY_CENTRES / 8 - 1];
        drift->closest = distance_below(nearest.distances[1]);
    }
}

static nmst_status arrange_octets(cpu_clustering *self) {
    i64 k = self->base.job.k;
    for (i64 centre = 0; centre < divide_up(k, 8) * 8; centre++) {
        store_in_octets(self->octets, centre, centre < k ? self->centres + centre * self->d : NULL, self->d);
    }
    return self->has_lists ? pool_run(self->base.owner, self->workers, k, LIST_STEP, list_task, self) : NMST_OK;
}

typedef struct {
    cpu_clustering *state;
    i64 start;
} assign_job;

static void assign_task(void *context, i64 first, i64 end, int worker) {
    const assign_job *job = context;
    cpu_clustering *self = job->state;
    assign_counts all = {0};
    for (; first < end; first += ASSIGN_ROWS) {
        assign_counts some = self->kernels->assign(self, job->start + first, MIN(ASSIGN_ROWS, end - first), worker);
        all = (assign_counts){all.moved + some.moved, all.scored + some.scored, all.measured + some.measured};
    }
    self->moved += all.moved;
    self->scored += all.scored;
    self->measured += all.measured;
    if (self->has_filter) {
        explanation_count(&self->base.owner->explanation, all.measured);
    }
}

/* Once too many pairs have passed int8, the state turns to the finer filter for good. Returns whether it just did. */
static bool review_coarse(cpu_clustering *self) {
    i64 pairs = self->packed.kind == PRODUCT_INT8_DOT ? 2 * MEASURE_PAIRS : MEASURE_PAIRS;
    i64 allowed = 1 + self->base.job.k * self->d / (pairs * (self->d + MEASURE_AXES));
    bool went_badly = self->may_turn_finer && self->measured > allowed * MAX(self->scored, self->base.job.k);
    self->scored = self->measured = 0;
    if (went_badly) {
        self->packed = self->finer;
        self->is_coarse = self->may_turn_finer = self->is_packed = false;
    }
    return went_badly;
}

/* Once scores have left too many rows unsettled, the state turns direct for good, with bounds that say nothing. */
static void review_across(cpu_clustering *self) {
    self->is_across = self->measured <= self->scored / UNSETTLED_DIVISOR;
    for (i64 row = 0; !self->is_across && row < self->base.job.points.rows; row++) {
        self->bounds[row] = (row_bounds){LARGEST_COORDINATE * LARGEST_COORDINATE, 0};
    }
}

static nmst_status assign_rows(cpu_clustering *self, i64 start, i64 end) {
    assign_job job = {self, start};
    i64 rows = MIN(STEP_TERMS / (self->base.job.k * self->d), (end - start) / self->workers / STEPS_PER_WORKER);
    return pool_run(self->base.owner, self->workers, end - start, MAX(1, rows / ASSIGN_ROWS) * ASSIGN_ROWS, assign_task,
                    &job);
}

nmst_status cpu_cluster_assign(clustering *state, i64 *moved) {
    cpu_clustering *self = (cpu_clustering *)state;
    i64 n = state->job.points.rows;
    find_drifts(self);
    if (self->is_across) {
        review_across(self);
    }
    review_coarse(self);
    TRY(self->has_filter ? pack_all(self) : arrange_octets(self));
    TRY(self->is_across ? cpu_cluster_round_across(self) : NMST_OK);
    self->moved = 0;
    i64 done = 0;
    if (self->may_turn_finer && !self->has_labels) {
        done = MIN(n, divide_up(n, (i64)TRIAL_DIVISOR * ASSIGN_ROWS) * ASSIGN_ROWS);
        TRY(assign_rows(self, 0, done));
        TRY(review_coarse(self) ? pack_all(self) : NMST_OK);
    }
    TRY(assign_rows(self, done, n));
    attempt_notes *notes = &state->owner->explanation.notes;
    notes->method = self->has_filter || self->is_across ? "product" : "direct";
    notes->arithmetic = self->has_filter ? packing_name(&self->packed) : self->is_across ? "float32" : "float64";
    self->has_labels = true;
    *moved = self->moved;
    return NMST_OK;
}
