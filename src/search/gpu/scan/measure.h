/* The distances of a scan: rough ones for a chunk of points, and the reference for single pairs. */
#ifndef SEARCH_GPU_SCAN_MEASURE_H
#define SEARCH_GPU_SCAN_MEASURE_H

#include "search/gpu/scan/workspace.h"

typedef struct {
    GLOBAL const u8 *values;
    layout layout;
    u32 count;
    bool is_aligned; /* and packed, so that quads can be loaded */
} row_range;

INLINE row_range rows_from(scan_arguments scan, GLOBAL const u8 *values, layout rows, u32 first, u32 count) {
    row_range range = {values + first * rows.row_stride, rows, count,
                       scan.is_packed && ((u64)values | (u64)rows.row_stride) % (4 * sizeof(float)) == 0};
    return range;
}

/* Adjacent quads, as one array. Oclgrind would hold an index to the first quad, if it could see where that came from.
 */
#ifdef UNDER_OCLGRIND
#define LANES_OF(quads) ((IN_LOCAL real *)((size_t)(quads) + get_global_offset(0)))
#else
#define LANES_OF(quads) ((IN_LOCAL real *)(quads))
#endif

#define MOST_QUICK_STRIDE (1 << 19) /* so that offsets within a chunk fit in 32 bits */

INLINE bool is_quick(row_range rows) {
    return rows.layout.type == USUAL_TYPE && rows.count > 0 && (u64)rows.layout.row_stride <= MOST_QUICK_STRIDE;
}

INLINE real valid_or_nan(real value) {
    return !WIDE ? fma(value, (real)0, value) : fabs(value) <= LARGEST_COORDINATE ? value : NAN;
}

OUTLINED bool stage_any_type(row_range rows, u32 axes, u32 room, int first_axis, int d, IN_LOCAL real *staged) {
    u32 column = thread_number() % axes;
    int axis = first_axis + (int)column;
    bool are_valid = true;
    for (u32 row = thread_number() / axes; axis < d && row < room; row += GROUP_SIZE / axes) {
        GLOBAL const u8 *at = rows.values + layout_offset(rows.layout, row, axis);
        real value = row < rows.count ? valid_or_nan((real)element_load(at, rows.layout.type)) : NAN;
        are_valid &= row >= rows.count || !isnan(value);
        staged[column * 4 * PITCH(room) + row] = value;
    }
    return are_valid;
}

/* Four axes at a time. It has no branch, so that the loads of two calls are under way together. */
INLINE bool stage_quads(row_range rows, u32 axes, u32 room, int first_axis, IN_LOCAL quad *staged) {
    u32 thread = thread_here();
    u32 column = thread % (axes / 4) * 4;
    u32 first = thread / (axes / 4);
    GLOBAL const u8 *values = rows.values + (first_axis + column) * sizeof(real);
    IN_LOCAL real *line = LANES_OF(staged + column * PITCH(room)) + first;
    bool are_valid = true;
    UNROLL
    for (u32 row = 0; row < room; row += GROUP_SIZE / (axes / 4)) {
        quad four = ELEMENT(quad, values + MIN(first + row, rows.count - 1) * (u32)rows.layout.row_stride);
        UNROLL
        for (u32 lane = 0; lane < 4; lane++) {
            real value = valid_or_nan(four.lane[lane]);
            are_valid &= !isnan(value);
            if (room >= GROUP_SIZE / (axes / 4) || first < room) {
                line[lane * 4 * PITCH(room) + row] = value;
            }
        }
    }
    return are_valid;
}

/* Copies `axes` axes of `room` rows to shared memory, with NaN or the last row for those that do not exist. What is
 * invalid becomes NaN, and the result false. */
INLINE bool stage_rows(row_range rows, u32 axes, u32 room, int first_axis, int d, IN_LOCAL quad *staged) {
    if (!is_quick(rows)) {
        return stage_any_type(rows, axes, room, first_axis, d, LANES_OF(staged));
    }
    u32 thread = thread_here();
    u32 first = thread / axes;
    int axis = first_axis + (int)(thread % axes);
    bool are_valid = true;
    if (axis < d && first < room) {
        GLOBAL const u8 *column = rows.values + axis * rows.layout.column_stride;
        IN_LOCAL real *line = LANES_OF(staged + thread % axes * PITCH(room)) + first;
        UNROLL
        for (u32 row = 0; row < room; row += GROUP_SIZE / axes) {
            u32 offset = MIN(first + row, rows.count - 1) * (u32)rows.layout.row_stride;
            real value = valid_or_nan(ELEMENT(real, column + offset));
            are_valid &= !isnan(value);
            line[row] = value;
        }
    }
    return are_valid;
}

typedef struct {
    real at[HELD_QUERIES][HELD_POINTS];
} held_sums;

INLINE void add_axis(held_sums *sums, quad x, IN_LOCAL const quad *points, u32 held_points) {
    UNROLL
    for (u32 part = 0; part < held_points / 4; part++) {
        quad y = points[part * TEAM];
        UNROLL
        for (u32 pair = 0; pair < 4 * HELD_QUERIES; pair++) {
            real difference = x.lane[pair / 4] - y.lane[pair % 4];
            real *sum = sums->at[pair / 4] + 4 * part + pair % 4;
            *sum = fma(difference, difference, *sum);
        }
    }
}

INLINE void add_axes(held_sums *sums, IN_LOCAL const quad *queries, IN_LOCAL const quad *points, u32 pitch, int axes,
                     u32 held_points) {
    UNROLL_TWICE
    for (int axis = 0; axis < axes; axis++, queries += PITCH(QUERIES), points += pitch) {
        add_axis(sums, *queries, points, held_points);
    }
}

/* Fills `pending` for the chunk that `points` starts with. False if this thread met an invalid row. */
INLINE bool measure_chunk(scanner *self, int d, row_range points, row_range queries) {
    IN_LOCAL staged_rows *staged = &self->shared->scratch.staged;
    bool is_short = SHORT_AXES > 0 && d <= SHORT_AXES;
    bool are_valid = true;
    held_sums sums = {{{0}}};
    int first = 0;
    do {
        if (worth_syncing(self->first_point >= self->staged_end)) {
            group_sync();
            bool has_quads = points.is_aligned && queries.is_aligned && is_quick(points) && is_quick(queries);
            if (STAGED_AXES >= 4 && !is_short && has_quads && first + STAGED_AXES <= d) {
                are_valid &= stage_quads(queries, MAX(STAGED_AXES, 4), QUERIES, first, staged->queries);
                are_valid &= stage_quads(points, MAX(STAGED_AXES, 4), CHUNK, first, staged->points);
            } else {
                if (SHORT_AXES > 0 && is_short) {
                    are_valid &= stage_rows(points, MOST_SHORT_AXES, SHORT_POINTS, 0, d, staged->points);
                    self->staged_end = self->first_point + SHORT_POINTS;
                } else {
                    are_valid &= stage_rows(points, STAGED_AXES, CHUNK, first, d, staged->points);
                }
                are_valid &= stage_rows(queries, STAGED_AXES, QUERIES, first, d, staged->queries);
            }
            self->staged_first = self->first_point;
            group_sync();
        }
        u32 thread = thread_here();
        IN_LOCAL const quad *x = staged->queries + thread / TEAM;
        IN_LOCAL const quad *y = staged->points + (self->first_point - self->staged_first) / 4 + thread % TEAM;
        u32 pitch = is_short ? PITCH(SHORT_POINTS) : PITCH(CHUNK);
        if (points.count <= CHUNK / 2) {
            add_axes(&sums, x, y, pitch, MIN(STAGED_AXES, d - first), HELD_POINTS / 2);
        } else {
            add_axes(&sums, x, y, pitch, MIN(STAGED_AXES, d - first), HELD_POINTS);
        }
        first += STAGED_AXES;
    } while (first < d);
    UNROLL
    for (u32 pair = 0; pair < HELD_QUERIES * HELD_POINTS; pair++) {
        self->pending[pair / HELD_POINTS][pair % HELD_POINTS] = (float)sums.at[pair / HELD_POINTS][pair % HELD_POINTS];
    }
    return are_valid;
}

OUTLINED double sum_any_type(GLOBAL const u8 *x, layout x_layout, GLOBAL const u8 *y, layout y_layout, int axis,
                             int d) {
    double sum = 0;
    NO_UNROLL
    for (; axis < d; axis += REFERENCE_SUMS) {
        sum = reference_add(sum, element_load(x + axis * x_layout.column_stride, x_layout.type),
                            element_load(y + axis * y_layout.column_stride, y_layout.type));
    }
    return sum;
}

/* One of the reference's sums. `at_once` terms are loaded together. */
INLINE double exact_sum(const scanner *self, scan_arguments scan, u32 query, u32 point, int axis, int at_once) {
    GLOBAL const u8 *x = self->queries + query * scan.queries.row_stride;
    GLOBAL const u8 *y = self->points + point * scan.points.row_stride;
    int d = scan.search.d;
    if (!scan.is_packed) {
        return sum_any_type(x, scan.queries, y, scan.points, axis, d);
    }
    GLOBAL const real *own = (GLOBAL const real *)x + axis;
    GLOBAL const real *other = (GLOBAL const real *)y + axis;
    double sum = 0;
    int step = at_once * REFERENCE_SUMS;
    NO_UNROLL
    for (; at_once > 1 && axis + step - REFERENCE_SUMS < d; axis += step, own += step, other += step) {
        UNROLL
        for (int i = 0; i < step; i += REFERENCE_SUMS) {
            sum = reference_add(sum, double_of_real(own[i]), double_of_real(other[i]));
        }
    }
    NO_UNROLL
    for (int i = 0; axis + i < d; i += REFERENCE_SUMS) {
        sum = reference_add(sum, double_of_real(own[i]), double_of_real(other[i]));
    }
    return sum;
}

INLINE u64 exact_key(const scanner *self, scan_arguments scan, u32 query, u32 point) {
    double total = 0;
    NO_UNROLL
    for (int axis = 0; axis < MIN(scan.search.d, REFERENCE_SUMS); axis++) {
        total += exact_sum(self, scan, query, point, axis, 1);
    }
    return metric_key(total);
}

#endif
