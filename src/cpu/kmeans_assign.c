/* An assignment: prepares the centres for the kernels, and hands out the rows. */
#include <string.h>

#include "base/frame.h"
#include "base/pool.h"
#include "cpu/kmeans.h"

enum {
    LIST_STEP = 32,
    STEP_TERMS = 1 << 21,
    STEPS_PER_WORKER = 8,
    PACK_STEP_VALUES = 1 << 14
};

static void pack_rows_task(void *context, i64 first, i64 end, int worker) {
    const cpu_clustering *self = context;
    nmst_array rows = array_rows(&self->base.job.points, first, end - first);
    self->filter->pack(&self->packed, &rows, SIDE_ROWS, self->row_panels + first * self->packed.row_words,
                       worker_room(self, worker));
}

static void pack_centres_task(void *context, i64 first, i64 end, int worker) {
    const cpu_clustering *self = context;
    nmst_array rows = nmst_host_array(self->centres + first * self->d, NMST_FLOAT64, end - first, self->d);
    word *panels = self->centre_panels + first * self->packed.row_words;
    self->filter->pack(&self->packed, &rows, SIDE_COLUMNS, panels, worker_room(self, worker));
    /* Padding must score lowest. A mean that rounded to just past the largest valid value must still pass. */
    i64 width = self->filter->tile_columns;
    for (i64 i = 0; i < divide_up(rows.rows, width) * width; i++) {
        float *term = &panels[(i / width * self->packed.row_words + WORD_TERM) * width + i % width].real;
        if (isnan(*term)) {
            *term = i < rows.rows ? -LARGEST_FLOAT : INFINITY;
        }
    }
}

static nmst_status pack_all(cpu_clustering *self) {
    const cluster_job *job = &self->base.job;
    if (!self->is_packed) {
        nmst_array sample = frame_sample(&job->points);
        self->packed.bound.scale = frame_fit(&sample, self->frame);
        self->packed.centre = self->frame;
        i64 step = ASSIGN_ROWS * divide_up(PACK_STEP_VALUES, (i64)ASSIGN_ROWS * self->d);
        TRY(pool_run(self->base.owner, self->workers, job->points.rows, step, pack_rows_task, self));
        self->is_packed = true;
    }
    i64 step = MOST_TILE_COLUMNS * divide_up((i64)2 * PACK_STEP_VALUES, (i64)MOST_TILE_COLUMNS * self->d);
    return pool_run(self->base.owner, self->workers, job->k, step, pack_centres_task, self);
}

/* `centre` is NULL for padding. */
static void place_in_octets(double *octets, i64 place, const double *centre, i64 d) {
    for (i64 axis = 0; axis < d; axis++) {
        octets[(place / 8 * d + axis) * 8 + place % 8] = centre ? centre[axis] : INFINITY;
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

static void list_task(void *context, i64 first, i64 end, int worker) {
    const cpu_clustering *self = context;
    i64 d = self->d;
    double *distances = worker_room(self, worker);
    for (i64 centre = first; centre < end; centre++) {
        self->kernels->measure_all(self, self->centres + centre * d, distances);
        distances[centre] = -1; /* before its own copies */
        i32 nearest[NEARBY_CENTRES + 1] = {0};
        int count = 0;
        double limit = INFINITY;
        for (i32 other = 0; other < self->base.job.k; other++) {
            if (distances[other] < limit) {
                int place = count <= NEARBY_CENTRES ? count++ : NEARBY_CENTRES;
                for (; place > 0 && distances[nearest[place - 1]] > distances[other]; place--) {
                    nearest[place] = nearest[place - 1];
                }
                nearest[place] = other;
                limit = count > NEARBY_CENTRES ? distances[nearest[NEARBY_CENTRES]] : INFINITY;
            }
        }
        nearby_list *list = self->lists + centre;
        centre_drift *drift = self->drifts + centre;
        drift->others = 0;
        for (int i = 0; i < NEARBY_CENTRES; i++) {
            list->centres[i] = nearest[i];
            list->reach[i / 8] = distance_below(distances[nearest[i + 1]]);
            place_in_octets(self->list_octets + centre * NEARBY_CENTRES * d, i, self->centres + nearest[i] * d, d);
            drift->others = i ? MAX(drift->others, self->drifts[nearest[i]].own) : 0;
        }
        drift->reach = list->reach[NEARBY_CENTRES / 8 - 1];
        drift->closest = distance_below(distances[nearest[1]]);
    }
}

static nmst_status arrange_octets(cpu_clustering *self) {
    i64 k = self->base.job.k;
    for (i64 centre = 0; centre < divide_up(k, 8) * 8; centre++) {
        place_in_octets(self->octets, centre, centre < k ? self->centres + centre * self->d : NULL, self->d);
    }
    return self->has_lists ? pool_run(self->base.owner, self->workers, k, LIST_STEP, list_task, self) : NMST_OK;
}

static void assign_task(void *context, i64 first, i64 end, int worker) {
    cpu_clustering *self = context;
    i64 moved = 0;
    for (; first < end; first += ASSIGN_ROWS) {
        moved += self->kernels->assign(self, first, MIN(ASSIGN_ROWS, end - first), worker);
    }
    self->moved += moved;
}

nmst_status cpu_cluster_assign(clustering *state, i64 *moved) {
    cpu_clustering *self = (cpu_clustering *)state;
    i64 n = state->job.points.rows;
    find_drifts(self);
    TRY(self->has_filter ? pack_all(self) : arrange_octets(self));
    i64 rows = MIN(STEP_TERMS / (state->job.k * self->d), n / self->workers / STEPS_PER_WORKER);
    self->moved = 0;
    TRY(pool_run(state->owner, self->workers, n, MAX(1, rows / ASSIGN_ROWS) * ASSIGN_ROWS, assign_task, self));
    self->has_labels = true;
    *moved = self->moved;
    return NMST_OK;
}
