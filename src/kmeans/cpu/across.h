/* Assignment of short rows to few centres, with a row in each lane and no bounds: scoring them all costs less than
 * deciding which to skip. See math/short_score.h. */
#ifndef KMEANS_CPU_ACROSS_H
#define KMEANS_CPU_ACROSS_H

#include "cpu/product/tile.h"
#include "kmeans/cpu/direct.h"
#include "math/short_score.h"

enum {
    HELD_VECS = VECTOR_REGISTERS / 8,
    HELD_LANES = HELD_VECS * FLOAT_LANES
};

_Static_assert(ACROSS_ROWS <= 64, "a panel has a bit for each row");
_Static_assert(ASSIGN_ROWS % ACROSS_ROWS == 0 && ACROSS_ROWS % HELD_LANES == 0, "blocks start at panels");

/* Negated scores, so that the best is the highest. */
typedef struct {
    float_vec best;
    float_vec second;
    int_vec later; /* how many centres have been offered since the best */
} lane_contest;

/* The lesser of two numbers is the one that is not their maximum. */
INLINE void lanes_offer(lane_contest *self, float_vec scores) {
    float_vec best = floats_max(self->best, scores);
    self->second = floats_max(self->second, (float_vec)((int_vec)self->best ^ (int_vec)scores ^ (int_vec)best));
    self->later = (self->later + 1) & (scores <= self->best);
    self->best = best;
}

/* `count` is 1 or 2. Two centres share each load of the rows. */
INLINE void offer_centres(lane_contest *contests, const float *rows, const float *centres, i64 count, int d) {
    float_vec scores[2 * HELD_VECS];
    UNROLLED for (i64 i = 0; i < count * HELD_VECS; i++) {
        scores[i] = floats_splat(centres[i / HELD_VECS * (d + 1) + d]);
    }
    for (i64 axis = 0; axis < d; axis++) {
        UNROLLED for (i64 i = 0; i < count * HELD_VECS; i++) {
            scores[i] = floats_multiply_add(floats_load(rows + axis * ACROSS_ROWS + i % HELD_VECS * FLOAT_LANES),
                                            floats_splat(centres[i / HELD_VECS * (d + 1) + axis]), scores[i]);
        }
    }
    UNROLLED for (i64 i = 0; i < count * HELD_VECS; i++) {
        lanes_offer(contests + i % HELD_VECS, scores[i]);
    }
}

/* Writes HELD_LANES labels, with NO_LABEL for the rows that their scores do not settle. */
INLINE void judge_lanes(const cpu_clustering *self, const float *rows, i32 *labels, int d) {
    i32 k = (i32)self->base.job.k;
    lane_contest contests[HELD_VECS];
    UNROLLED for (i64 i = 0; i < HELD_VECS; i++) {
        contests[i] = (lane_contest){floats_splat(-INFINITY), floats_splat(-INFINITY), {0}};
    }
    if (k % 2) {
        offer_centres(contests, rows, self->across_centres, 1, d);
    }
    for (i64 centre = k % 2; centre < k; centre += 2) {
        offer_centres(contests, rows, self->across_centres + centre * (d + 1), 2, d);
    }
    UNROLLED for (i64 i = 0; i < HELD_VECS; i++) {
        float_vec norms = floats_load(rows + (i64)d * ACROSS_ROWS + i * FLOAT_LANES);
        float_vec margins = SHORT_MARGIN(SHORT_ERROR, norms, -contests[i].best);
        margins = floats_max(margins, -margins) + self->across_underflow;
        int_vec is_settled = (contests[i].best - contests[i].second > margins) & (norms < LARGEST_SHORT_NORM);
        floats_store(labels + i * FLOAT_LANES, (float_vec)((k - 1 - contests[i].later) | ~is_settled));
    }
}

INLINE i32 measure_every_centre(const cpu_clustering *self, i64 row, int worker) {
    double *x = worker_row(self, worker);
    array_read(&self->base.job.points, row * self->d, self->d, x);
    return judge_octets(x, self->octets, divide_up(self->base.job.k, 8), NULL, self->d, worker_room(self, worker))
        .label;
}

/* A bit for each of `count` rows, at most ACROSS_ROWS, whose fresh label is missing or differs from its old one. */
INLINE u64 find_changed(const i32 *fresh, const i32 *old, i64 count) {
    u64 bits = 0;
    i64 i = 0;
    for (; i + FLOAT_LANES <= count; i += FLOAT_LANES) {
        int_vec is_same = (int_vec)floats_load(fresh + i) == (int_vec)floats_load(old + i);
        bits |= (u64)floats_at_most(floats_splat(0), (float_vec)is_same) << i; /* all ones is a NaN */
    }
    for (; i < count; i++) {
        bits |= (u64)(fresh[i] != old[i]) << i;
    }
    return bits;
}

static assign_counts assign_across(const cpu_clustering *self, i64 first, i64 count, int worker) {
    assign_counts counts = {.scored = count};
    for (i64 row = first; !self->has_labels && row < first + count; row++) {
        self->labels[row] = NO_LABEL;
    }
    for (i64 end = first + count; first < end; first += ACROSS_ROWS) {
        i64 rows = MIN(ACROSS_ROWS, end - first);
        i32 fresh[ACROSS_ROWS];
        for (i64 i = 0; i < rows; i += HELD_LANES) {
            WITH_AXES(self->d, judge_lanes, self, across_row(self, first + i), fresh + i);
        }
        u64 changed = self->has_labels ? find_changed(fresh, self->labels + first, rows) : ~(u64)0 >> (64 - rows);
        for (; changed; changed &= changed - 1) {
            i64 row = first + __builtin_ctzll(changed);
            i32 label = fresh[row - first];
            counts.measured += label == NO_LABEL;
            label = label == NO_LABEL ? measure_every_centre(self, row, worker) : label;
            counts.moved += relabel(self, row, label, worker);
        }
    }
    return counts;
}

#endif
