/* The scan behind a float32 product, with a panel of points across the lanes. docs/bounds.md, "The CPU's scan", has the
 * bound. */
#ifndef SEARCH_CPU_SCAN_SIFT_H
#define SEARCH_CPU_SCAN_SIFT_H

#include <float.h>

#include "cpu/simd/measure.h"
#include "cpu/simd/words.h"
#include "search/cpu/scan/scanner.h"

#define LARGEST_NORM 0x1p100F /* squared */
#define SCORE_UNDERFLOW 0x1p-99F
#define SURE_SCORE 0x1p120F

enum {
    PANEL_VECS = PANEL_POINTS / FLOAT_LANES,
    PRODUCT_ROWS = SIFTED_ROWS / PANEL_VECS,
    PIECE_VALUES = PRODUCT_ROWS * SIFTED_AXES,
    ROWS_AHEAD = 16,
    MOST_SCALE_EXPONENT = 100
};

INLINE float score_error(i64 d) {
    return (float)(d + 16) * 0x1.08p-24F;
}

/* Centre and scale come from three of the points, and affect only speed. */
INLINE void fit_sieve(scanner *self, i64 d) {
    double spread = 0;
    for (i64 axis = 0; axis < d; axis++) {
        double a = self->points[axis];
        double b = self->points[self->held / 2 * d + axis];
        double c = self->points[(self->held - 1) * d + axis];
        double median = MAX(MIN(a, b), MIN(MAX(a, b), c));
        self->narrow.centre[axis] = fabs(median) <= FLT_MAX ? (float)median : 0;
        spread += MIN(MAX(MAX(a, b), c) - median, median - MIN(MIN(a, b), c));
    }
    int exponent = spread > 0 ? ilogb(spread) : 0;
    self->narrow.scale = ldexpf(1, -MAX(-MOST_SCALE_EXPONENT, MIN(exponent, MOST_SCALE_EXPONENT)));
}

static void pack(scanner *self) {
    i64 d = self->request->points.d;
    const sieve *narrow = &self->narrow;
    fit_sieve(self, d);
    memset(narrow->queries, 0, (size_t)(divide_up(d, SIFTED_AXES) * PIECE_VALUES) * sizeof(float));
    for (i64 point = 0; point < divide_up(self->held, PANEL_POINTS) * PANEL_POINTS; point++) {
        float *values = narrow->panels + point / PANEL_POINTS * PANEL_POINTS * d + point % PANEL_POINTS;
        bool is_padding = point >= self->held;
        double norm = is_padding ? INFINITY : 0;
        for (i64 axis = 0; !is_padding && axis < d; axis++) {
            double value = (self->points[point * d + axis] - narrow->centre[axis]) * narrow->scale;
            values[axis * PANEL_POINTS] = (float)value;
            norm += value * value;
        }
        if (norm <= LARGEST_NORM) {
            narrow->starts[point] = (float)((score_error(d) - 0.5) * norm);
            narrow->margins[point] = (float)(2 * score_error(d) * norm);
            continue;
        }
        for (i64 axis = 0; axis < d; axis++) {
            values[axis * PANEL_POINTS] = 0;
        }
        narrow->starts[point] = SURE_SCORE;
        narrow->margins[point] = INFINITY;
    }
}

INLINE float centred_value(row_view row, const sieve *narrow, i64 axis) {
    return row.wide ? (float)((((const double *)row.values)[axis] - narrow->centre[axis]) * narrow->scale)
                    : (((const float *)row.values)[axis] - narrow->centre[axis]) * narrow->scale;
}

INLINE float_vec centred_values(row_view row, const sieve *narrow, i64 axis) {
    if (!row.wide) {
        return (floats_load((const float *)row.values + axis) - floats_load(narrow->centre + axis)) * narrow->scale;
    }
    float values[FLOAT_LANES];
#pragma GCC unroll 1
    for (i64 i = 0; i < FLOAT_LANES; i++) {
        values[i] = centred_value(row, narrow, axis + i);
    }
    return floats_load(values);
}

/* Returns its squared norm. */
INLINE float centre_row(row_view row, const sieve *narrow, i64 d, float *pieces) {
    float_vec sums = {0};
    i64 axis = 0;
    for (; axis + SIFTED_AXES <= d; axis += SIFTED_AXES, pieces += PIECE_VALUES) {
        for (i64 i = 0; i < SIFTED_AXES; i += FLOAT_LANES) {
            float_vec values = centred_values(row, narrow, axis + i);
            floats_store(pieces + i, values);
            sums = floats_multiply_add(values, values, sums);
        }
    }
    float norm = floats_total(sums);
    for (; axis < d; axis++, pieces++) {
        *pieces = centred_value(row, narrow, axis);
        norm += *pieces * *pieces;
    }
    return norm;
}

INLINE void add_axis(float_vec sums[PRODUCT_ROWS][PANEL_VECS], const float *x, const float *line) {
#pragma GCC unroll 8
    for (i64 i = 0; i < SIFTED_ROWS; i++) {
        float_vec *sum = &sums[i / PANEL_VECS][i % PANEL_VECS];
        *sum = floats_multiply_add(floats_splat(x[i / PANEL_VECS * SIFTED_AXES]),
                                   floats_load(line + i % PANEL_VECS * FLOAT_LANES), *sum);
    }
}

/* Scores one panel. Meanwhile it fetches as many rows of `ahead`, if that is not NULL. */
INLINE void multiply_panel(const sieve *narrow, i64 first, i64 padded, i64 d, const nmst_array *ahead) {
    float_vec sums[PRODUCT_ROWS][PANEL_VECS];
    for (i64 i = 0; i < SIFTED_ROWS; i++) {
        sums[i / PANEL_VECS][i % PANEL_VECS] = floats_load(narrow->starts + first + i % PANEL_VECS * FLOAT_LANES);
    }
    const float *line = narrow->panels + first * d;
    for (i64 axis = 0; axis < d; axis += SIFTED_AXES) {
        const float *x = narrow->queries + axis * PRODUCT_ROWS;
        if (axis + SIFTED_AXES > d) {
            for (i64 i = 0; i < d - axis; i++) {
                add_axis(sums, x + i, line + i * PANEL_POINTS);
            }
            break;
        }
#pragma GCC unroll 16
        for (i64 i = 0; i < SIFTED_AXES; i++, line += PANEL_POINTS) {
            if (ahead && i % (SIFTED_AXES / PRODUCT_ROWS) == 0) {
                __builtin_prefetch(array_at(ahead, i / (SIFTED_AXES / PRODUCT_ROWS), axis), 0, 2);
            }
            add_axis(sums, x + i, line);
        }
    }
#pragma GCC unroll 8
    for (i64 i = 0; i < SIFTED_ROWS; i++) {
        floats_store(narrow->scores + i / PANEL_VECS * padded + first + i % PANEL_VECS * FLOAT_LANES,
                     sums[i / PANEL_VECS][i % PANEL_VECS]);
    }
}

/* A bit for each of a panel's values that is at least `floor`. */
INLINE u32 panel_reaching(const float *values, float floor) {
    u32 bits = 0;
    for (i64 i = 0; i < PANEL_POINTS; i += FLOAT_LANES) {
        bits |= floats_at_most(floats_splat(floor), floats_load(values + i)) << i;
    }
    return bits;
}

/* A true score that `wanted` points surely reach: each lane of the panels offers its best. */
INLINE float sure_score(const float *scores, const float *margins, i64 padded, i64 wanted) {
    float best[PANEL_POINTS];
    for (i64 i = 0; i < PANEL_POINTS; i += FLOAT_LANES) {
        float_vec most = floats_splat(-INFINITY);
        for (i64 at = i; at < padded; at += PANEL_POINTS) {
            most = floats_max(most, floats_load(scores + at) - floats_load(margins + at));
        }
        floats_store(best + i, most);
    }
    float sure[4] = {-INFINITY, -INFINITY, -INFINITY, -INFINITY};
    if (wanted == 1) {
#pragma GCC unroll 1
        for (int i = 0; i < 4; i++) {
            sure[i] = MAX(MAX(best[i], best[i + 4]), MAX(best[i + 8], best[i + 12]));
        }
    } else {
        for (int i = 0; i < PANEL_POINTS; i++) {
            const float offered[] = {-INFINITY, best[i]};
            float reached = offered[count_ones(panel_reaching(best, best[i])) >= wanted];
            sure[i % 4] = MAX(sure[i % 4], reached);
        }
    }
    return MAX(MAX(sure[0], sure[1]), MAX(sure[2], sure[3]));
}

INLINE void measure_point(scanner *self, i64 lane, row_view row, i64 point, int d) {
    double distance = measure(row, wide_row(self->points + point * d), d);
    i64 at = (self->request->k - 1) * TILE_QUERIES + lane;
    self->measured++;
    if (distance < self->distances[at] && self->numbers[point] != self->first_own + lane) {
        for (; at > lane && distance < self->distances[at - TILE_QUERIES]; at -= TILE_QUERIES) {
            self->distances[at] = self->distances[at - TILE_QUERIES];
            self->indices[at] = self->indices[at - TILE_QUERIES];
        }
        self->distances[at] = distance;
        self->indices[at] = self->numbers[point];
    }
}

/* A query that is too large for float32 measures every point. A smaller one is valid. */
INLINE void decide(scanner *self, i64 lane, row_view row, const float *scores, float norm, float floor) {
    int d = self->request->points.d;
    bool is_sifted = norm <= LARGEST_NORM;
    if (!is_sifted && !row_is_valid(row, d)) {
        self->has_invalid = true;
        return;
    }
    for (i64 first = 0; first < self->held; first += 64) {
        i64 count = MIN(64, self->held - first);
        u64 bits = is_sifted ? 0 : UINT64_MAX;
        for (i64 at = 0; at < count; at += PANEL_POINTS) {
            bits |= (u64)panel_reaching(scores + first + at, floor) << at;
        }
        for (bits &= UINT64_MAX >> (64 - count); bits; bits &= bits - 1) {
            measure_point(self, lane, row, first + __builtin_ctzll(bits), d);
        }
    }
}

static void sift(scanner *self) {
    const nmst_array *queries = &self->batch->queries->array;
    const sieve narrow = self->narrow;
    i64 d = queries->columns;
    i64 padded = divide_up(self->held, PANEL_POINTS) * PANEL_POINTS;
    bool is_in_place = rows_are_read_in_place(queries);
    i64 wanted = self->request->k + self->request->skip_own_index;
    for (i64 lane = 0; lane < self->count; lane += PRODUCT_ROWS) {
        i64 first = self->batch->first + self->first + lane;
        i64 count = MIN(PRODUCT_ROWS, self->count - lane);
        row_view rows[PRODUCT_ROWS];
        float norms[PRODUCT_ROWS];
        for (i64 i = 0; i < count; i++) {
            rows[i] = is_in_place ? row_in_place(queries, first + i) : row_at(queries, first + i, self->rows + i * d);
            if (rows[i].wide) {
                norms[i] = centre_row((row_view){rows[i].values, true}, &narrow, d, narrow.queries + i * SIFTED_AXES);
            } else {
                norms[i] = centre_row((row_view){rows[i].values, false}, &narrow, d, narrow.queries + i * SIFTED_AXES);
            }
        }
        i64 point = 0;
        if (first + ROWS_AHEAD + PRODUCT_ROWS <= queries->rows) {
            nmst_array ahead = *queries;
            ahead.data = array_at(queries, first + ROWS_AHEAD, 0);
            multiply_panel(&narrow, point, padded, d, &ahead);
            point += PANEL_POINTS;
        }
        for (; point < padded; point += PANEL_POINTS) {
            multiply_panel(&narrow, point, padded, d, NULL);
        }
        float floors[PRODUCT_ROWS];
        for (i64 i = 0; i < count; i++) {
            floors[i] = sure_score(narrow.scores + i * padded, narrow.margins, padded, wanted) -
                        (2 * score_error(d) * norms[i] + SCORE_UNDERFLOW);
        }
        for (i64 i = 0; i < count; i++) {
            decide(self, lane + i, rows[i], narrow.scores + i * padded, norms[i], floors[i]);
        }
    }
}

#endif
