/* Lowering the gaps of some points for a new choice. Every distance is the reference's. */
#ifndef FARTHEST_GPU_GAPS_H
#define FARTHEST_GPU_GAPS_H

#include "farthest/gpu/candidates.h"
#include "gpu/quad.h"

#define FRESH_GAP 0x7FF0000000000001UL /* of infinity */
/* Several loads are then in flight. */
#define UNROLL_BY_FOUR _Pragma("unroll 4")

typedef struct {
    GLOBAL const u8 *values;
    layout layout;
} row_source;

typedef struct {
    row_source point; /* its own row is row 0 */
    u32 row;
    int d;
    bool has_quads;
} choice;

/* Positions first, first + step, ... before `end`. */
typedef struct {
    u32 first;
    u32 end;
    u32 step;
} position_range;

/* CALL(type, has_few_axes), with constants where that pays. OpenCL C has no variadic macros. */
#define WITH_KIND(type, d, CALL)                                                                                       \
    ((type) == TYPE_FLOAT32 ? ((d) <= FEW_AXES ? CALL(TYPE_FLOAT32, true) : CALL(TYPE_FLOAT32, false))                 \
     : (type) == TYPE_FLOAT64 && (d) <= FEW_AXES ? CALL(TYPE_FLOAT64, true)                                            \
                                                 : CALL(type, false))

INLINE double coordinate_of(row_source rows, u32 row, int axis, int type) {
    return element_load(rows.values + layout_offset(rows.layout, row, axis), type);
}

INLINE u64 gap_of(double distance) {
    return metric_key(distance) + 1;
}

INLINE void add_quad(double *sums, quad x, quad y) {
    UNROLL
    for (int lane = 0; lane < 4; lane++) {
        sums[lane] = reference_add(sums[lane], double_of_real(x.lane[lane]), double_of_real(y.lane[lane]));
    }
}

/* Each thread reads a row of its own, so wide loads save most of the memory's work. */
INLINE void add_quads(double *sums, GLOBAL const quad *x, GLOBAL const quad *y, int quads) {
    UNROLL_BY_FOUR
    for (int part = 0; part + 1 < quads; part += 2) {
        add_quad(sums, x[part], y[part]);
        add_quad(sums + 4, x[part + 1], y[part + 1]);
    }
    if (quads % 2) {
        add_quad(sums, x[quads - 1], y[quads - 1]);
    }
}

/* Axes beyond d are loaded too, from the last, so that no load waits for a branch. */
INLINE u64 gap_to_point(choice chosen, row_source rows, u32 position, int type, bool has_few_axes) {
    const int width = has_few_axes ? FEW_AXES : REFERENCE_SUMS;
    double sums[REFERENCE_SUMS] = {0};
    bool has_quads = type == TYPE_FLOAT32 && !has_few_axes && chosen.has_quads;
    if (has_quads) {
        add_quads(sums, (GLOBAL const quad *)chosen.point.values,
                  (GLOBAL const quad *)(rows.values + layout_offset(rows.layout, position, 0)), chosen.d / 4);
    }
    for (int first = 0; first < (has_few_axes ? 1 : has_quads ? 0 : chosen.d); first += REFERENCE_SUMS) {
        UNROLL
        for (int i = 0; i < width; i++) {
            int axis = MIN(first + i, chosen.d - 1);
            double sum = reference_add(sums[i], coordinate_of(chosen.point, 0, axis, type),
                                       coordinate_of(rows, position, axis, type));
            sums[i] = first + i < chosen.d ? sum : sums[i];
        }
    }
    UNROLL
    for (int i = 1; i < width; i++) {
        sums[0] += sums[i];
    }
    return gap_of(sums[0]);
}

/* No point in the box gets a smaller one: see math/reference.h. */
INLINE u64 gap_to_box(choice chosen, row_source boxes, u32 leaf, int type, bool has_few_axes) {
    double total = 0;
    for (int i = 0; i < (has_few_axes ? FEW_AXES : chosen.d); i++) {
        int axis = MIN(i, chosen.d - 1);
        double x = coordinate_of(chosen.point, 0, axis, type);
        double low = coordinate_of(boxes, leaf, 2 * axis, type);
        double high = coordinate_of(boxes, leaf, 2 * axis + 1, type);
        /* NOLINTNEXTLINE(clang-diagnostic-constant-logical-operand): the build chooses it. */
        double nearest = type == TYPE_FLOAT32 && !FLUSHES_FLOAT32 ? fmin(fmax((float)x, (float)low), (float)high)
                                                                  : fmin(fmax(x, low), high);
        double sum = reference_add(total, x, nearest);
        total = i < chosen.d ? sum : total;
    }
    return gap_of(total);
}

/* Returns the best of the range. Unless `is_sorted`, a point's position is its row. */
INLINE candidate lower_gaps(choice chosen, row_source points, bool is_sorted, GLOBAL const u32 *rows, GLOBAL u64 *gaps,
                            position_range range, int type, bool has_few_axes) {
    const u32 held = has_few_axes ? HELD_POINTS : 1;
    candidate best = candidate_of(0, NO_INDEX);
    for (u32 first = range.first; first < range.end; first += held * range.step) {
        candidate before[HELD_POINTS];
        u64 found[HELD_POINTS];
        UNROLL
        for (u32 i = 0; i < held; i++) {
            u32 position = first + i * range.step < range.end ? first + i * range.step : first;
            before[i] = candidate_of(gaps[position], is_sorted ? rows[position] : position);
            found[i] = gap_to_point(chosen, points, position, type, has_few_axes);
        }
        UNROLL
        for (u32 i = 0; i < held; i++) {
            u64 gap = before[i].row == chosen.row ? 0 : MIN(found[i], before[i].gap);
            if (gap != before[i].gap && first + i * range.step < range.end) {
                gaps[first + i * range.step] = gap;
            }
            best = better_of(best, candidate_of(gap, before[i].row));
        }
    }
    return best;
}

#endif
