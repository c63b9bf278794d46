/* What bounding a chunk's points and flagging its queries share. A run is the points that one box covers. */
#ifndef CHUNKS_BOXES_H
#define CHUNKS_BOXES_H

#include "base/pool.h"
#include "chunks/chunk.h"

typedef struct {
    point_set points;
    const double *period;
    const nmst_private_boxes *runs;
    const nmst_private_boxes *sources;
    double limit;
    const double *bounds;
    u8 *flags;
    i64 block_rows;
    i64 scratch_bytes; /* for each worker: a block of points, then a list of sources */
    u8 *scratch;
} box_job;

typedef struct {
    const double *low;
    const double *high;
} box;

INLINE box box_at(const box_job *job, const nmst_private_boxes *boxes, i64 number) {
    const double *low = boxes->edges + 2 * number * job->points.d;
    return (box){low, low + job->points.d};
}

INLINE i64 run_end(const box_job *job, i64 run) {
    return MIN((run + 1) * job->runs->run, job->points.count);
}

INLINE double *block_of(const box_job *job, int worker) {
    return (double *)(job->scratch + worker * job->scratch_bytes);
}

/* Reads points, and wraps them into the periodic box as a search would. */
INLINE void read_block(const box_job *job, i64 first, i64 count, double *values) {
    int d = job->points.d;
    points_read(&job->points, first, count, values);
    for (i64 i = 0; job->period && i < count * d; i++) {
        values[i] = coordinate_is_valid(values[i]) ? reference_wrap(values[i], job->period[i % d]) : NAN;
    }
}

INLINE void empty(double *edges, int d) {
    for (int axis = 0; axis < d; axis++) {
        edges[axis] = INFINITY;
        edges[d + axis] = -INFINITY;
    }
}

INLINE void widen(double *restrict low, double *restrict high, const double *points, i64 count, int d) {
    for (const double *point = points; point < points + count * d; point += d) {
        if (!point_is_valid(point, d)) {
            continue;
        }
        for (int axis = 0; axis < d; axis++) {
            low[axis] = MIN(low[axis], point[axis]);
            high[axis] = MAX(high[axis], point[axis]);
        }
    }
}

INLINE double longest_side(box some, int d) {
    double longest = 0;
    for (int axis = 0; axis < d; axis++) {
        longest = MAX(longest, some.high[axis] - some.low[axis]);
    }
    return longest;
}

/* Gives the runs to the threads, with scratch for each. */
nmst_status for_each_run(call *owner, box_job *job, pool_task *task);

#endif
