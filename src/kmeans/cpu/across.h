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

_Static_assert(ASSIGN_ROWS % ACROSS_ROWS == 0 && ACROSS_ROWS % HELD_LANES == 0, "blocks start at panels");

/* Negated scores, so that the best is the highest. */
typedef struct {
    float_vec best;
    float_vec second;
    int_vec label;
} lane_contest;

INLINE int_vec lanes_choose(int_vec mask, int_vec then, int_vec otherwise) {
    return (mask & then) | (~mask & otherwise);
}

INLINE void lanes_offer(lane_contest *self, float_vec scores, i32 centre) {
    int_vec wins = scores > self->best;
    self->second = floats_max(self->second, (float_vec)lanes_choose(wins, (int_vec)self->best, (int_vec)scores));
    self->label = lanes_choose(wins, centre + (int_vec){0}, self->label);
    self->best = floats_max(self->best, scores);
}

/* Writes HELD_LANES labels, with NO_LABEL for the rows that their scores do not settle. */
INLINE void judge_lanes(const cpu_clustering *self, const float *rows, i32 *labels, int d) {
    lane_contest contests[HELD_VECS];
    UNROLLED for (i64 i = 0; i < HELD_VECS; i++) {
        contests[i] = (lane_contest){floats_splat(-INFINITY), floats_splat(-INFINITY), {0}};
    }
    for (i32 centre = 0, k = (i32)self->base.job.k; centre < k; centre++) {
        const float *values = self->across_centres + (i64)centre * (d + 1);
        float_vec scores[HELD_VECS];
        UNROLLED for (i64 i = 0; i < HELD_VECS; i++) {
            scores[i] = floats_splat(values[d]);
        }
        for (i64 axis = 0; axis < d; axis++) {
            UNROLLED for (i64 i = 0; i < HELD_VECS; i++) {
                scores[i] = floats_multiply_add(floats_load(rows + axis * ACROSS_ROWS + i * FLOAT_LANES),
                                                floats_splat(values[axis]), scores[i]);
            }
        }
        UNROLLED for (i64 i = 0; i < HELD_VECS; i++) {
            lanes_offer(contests + i, scores[i], centre);
        }
    }
    UNROLLED for (i64 i = 0; i < HELD_VECS; i++) {
        float_vec norms = floats_load(rows + (i64)d * ACROSS_ROWS + i * FLOAT_LANES);
        float_vec margins = SHORT_MARGIN(norms, -contests[i].best);
        margins = floats_max(margins, -margins) + self->across_underflow;
        int_vec is_settled = (contests[i].best - contests[i].second > margins) & (norms < LARGEST_SHORT_NORM);
        floats_store(labels + i * FLOAT_LANES, (float_vec)(contests[i].label | ~is_settled));
    }
}

INLINE i32 measure_every_centre(const cpu_clustering *self, i64 row, int worker) {
    double *x = worker_row(self, worker);
    array_read(&self->base.job.points, row * self->d, self->d, x);
    return judge_octets(x, self->octets, divide_up(self->base.job.k, 8), NULL, self->d, worker_room(self, worker))
        .label;
}

static assign_counts assign_across(const cpu_clustering *self, i64 first, i64 count, int worker) {
    i32 fresh[ASSIGN_ROWS];
    for (i64 i = 0; i < count; i += HELD_LANES) {
        WITH_AXES(self->d, judge_lanes, self, across_row(self, first + i), fresh + i);
    }
    u8 changed[ASSIGN_ROWS] = {0};
    int listed = 0;
    for (i64 i = 0; i < count; i++) {
        changed[listed] = (u8)i;
        listed += !self->has_labels | (fresh[i] != self->labels[first + i]);
    }
    assign_counts counts = {.scored = count};
    for (int i = 0; i < listed; i++) {
        i64 row = first + changed[i];
        i32 label = fresh[changed[i]];
        counts.measured += label == NO_LABEL;
        self->labels[row] = self->has_labels ? self->labels[row] : NO_LABEL;
        counts.moved += relabel(self, row, label == NO_LABEL ? measure_every_centre(self, row, worker) : label, worker);
    }
    return counts;
}

#endif
