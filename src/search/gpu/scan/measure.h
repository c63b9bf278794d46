/* The distances of a scan: rough ones for a chunk of points, and the reference for single pairs. */
#ifndef SEARCH_GPU_SCAN_MEASURE_H
#define SEARCH_GPU_SCAN_MEASURE_H

#include "search/gpu/scan/workspace.h"

/* Of the rows that are staged, those in [low, high) exist. */
typedef struct {
    GLOBAL const u8 *values;
    layout layout;
    u32 low;
    u32 high;
} row_range;

/* Copies `axes` axes of `room` rows to shared memory. What is absent or invalid becomes NaN. False if any is invalid.
 */
INLINE bool stage_typed(row_range rows, int type, u32 axes, u32 room, int d, int first_axis, IN_LOCAL quad *staged) {
    u32 column = thread_number() % axes;
    u32 step = GROUP_SIZE / axes;
    u32 first = thread_number() / axes;
    bool are_valid = true;
    if (first_axis + (int)column < d && first < room) {
        GLOBAL const u8 *at = rows.values + layout_offset(rows.layout, first, first_axis + (int)column);
        IN_LOCAL real *line = (IN_LOCAL real *)(staged + column * (room / 4 + 1)) + first;
        UNROLL
        for (u32 row = 0; row < room; row += step, at += step * rows.layout.row_stride) {
            bool exists = first + row - rows.low < rows.high - rows.low;
            real value = !exists ? 0 : type == USUAL_TYPE ? ELEMENT(real, at) : (real)element_load(at, type);
            bool is_valid = fabs(value) <= (WIDE ? (real)LARGEST_COORDINATE : FLT_MAX);
            are_valid &= is_valid;
            line[row] = exists && is_valid ? value : NAN;
        }
    }
    return are_valid;
}

INLINE bool stage_rows(row_range rows, u32 room, int d, int first_axis, IN_LOCAL quad *staged) {
    if (rows.layout.type != USUAL_TYPE) {
        return stage_typed(rows, rows.layout.type, STAGED_AXES, room, d, first_axis, staged);
    }
    if (STAGED_AXES > 4 && d <= 4) {
        return stage_typed(rows, USUAL_TYPE, 4, room, d, first_axis, staged);
    }
    return stage_typed(rows, USUAL_TYPE, STAGED_AXES, room, d, first_axis, staged);
}

typedef struct {
    real at[HELD_QUERIES][HELD_POINTS];
} held_sums;

INLINE void add_axes(held_sums *sums, IN_LOCAL const staged_rows *staged, int axes, u32 held_points) {
    for (int axis = 0; axis < axes; axis++) {
        quad x = staged->queries[axis][thread_number() / TEAM];
        UNROLL
        for (u32 part = 0; part < held_points / 4; part++) {
            quad y = staged->points[axis][part * TEAM + thread_number() % TEAM];
            UNROLL
            for (u32 pair = 0; pair < 4 * HELD_QUERIES; pair++) {
                real difference = x.lane[pair / 4] - y.lane[pair % 4];
                real *sum = sums->at[pair / 4] + 4 * part + pair % 4;
                *sum = fma(difference, difference, *sum);
            }
        }
    }
}

/* Fills `pending`. The scratch must be free. False if this thread met an invalid row. */
INLINE bool measure_chunk(scanner *self, int d, row_range points, row_range queries) {
    IN_LOCAL staged_rows *staged = &self->shared->scratch.staged;
    bool is_short = points.high <= CHUNK / 2;
    bool are_valid = true;
    held_sums sums = {{{0}}};
    int first = 0;
    do {
        are_valid &= stage_rows(points, CHUNK, d, first, staged->points[0]);
        are_valid &= stage_rows(queries, QUERIES, d, first, staged->queries[0]);
        group_sync();
        if (is_short) {
            add_axes(&sums, staged, MIN(STAGED_AXES, d - first), HELD_POINTS / 2);
        } else {
            add_axes(&sums, staged, MIN(STAGED_AXES, d - first), HELD_POINTS);
        }
        group_sync();
        first += STAGED_AXES;
    } while (first < d);
    UNROLL
    for (u32 pair = 0; pair < HELD_QUERIES * HELD_POINTS; pair++) {
        u32 j = pair % HELD_POINTS;
        self->pending[pair / HELD_POINTS][j] =
            is_short && j >= HELD_POINTS / 2 ? NAN : (float)sums.at[pair / HELD_POINTS][j];
    }
    return are_valid;
}

/* One of the reference's sums. */
INLINE double exact_sum(const scanner *self, scan_arguments scan, u32 query, u32 point, int number) {
    GLOBAL const u8 *x = self->queries + layout_offset(scan.queries, query, number);
    GLOBAL const u8 *y = self->points + layout_offset(scan.points, point, number);
    i64 x_step = REFERENCE_SUMS * scan.queries.column_stride;
    i64 y_step = REFERENCE_SUMS * scan.points.column_stride;
    int count = (scan.search.d - number + REFERENCE_SUMS - 1) / REFERENCE_SUMS;
    double sum = 0;
    if (scan.queries.type == USUAL_TYPE && scan.points.type == USUAL_TYPE) {
        for (int i = 0; i < count; i++) {
            sum = reference_add(sum, ELEMENT(real, x + i * x_step), ELEMENT(real, y + i * y_step));
        }
        return sum;
    }
    NO_UNROLL
    for (int i = 0; i < count; i++) {
        sum = reference_add(sum, element_load(x + i * x_step, scan.queries.type),
                            element_load(y + i * y_step, scan.points.type));
    }
    return sum;
}

INLINE u64 exact_key(const scanner *self, scan_arguments scan, u32 query, u32 point) {
    double total = 0;
    NO_UNROLL
    for (int number = 0; number < MIN(scan.search.d, REFERENCE_SUMS); number++) {
        total += exact_sum(self, scan, query, point, number);
    }
    return metric_key(total);
}

#endif
