#include "geo/polynomial.h"

#include <string.h>

#define ROUNDING_SLACK 1e-13

/* cos(jπ/16). They are written out, since a C library's cosine differs between systems in its last bit. */
static const double cosines[2 * FIT_TERMS + 1] = {1,
                                                  0.9807852804032304,
                                                  0.9238795325112867,
                                                  0.8314696123025452,
                                                  0.7071067811865476,
                                                  0.5555702330196022,
                                                  0.3826834323650898,
                                                  0.19509032201612828,
                                                  0,
                                                  -0.19509032201612828,
                                                  -0.3826834323650898,
                                                  -0.5555702330196022,
                                                  -0.7071067811865476,
                                                  -0.8314696123025452,
                                                  -0.9238795325112867,
                                                  -0.9807852804032304,
                                                  -1};

static double node_at(int number) {
    return cosines[2 * number + 1];
}

static double half_span(i64 count) {
    return (double)(count - 1) / 2;
}

grid_point polynomial_sample(nmst_window tile, int number) {
    int check = number - NODE_COUNT;
    double down = check < 0 ? node_at(number % FIT_TERMS) : cosines[2 * (check % (FIT_TERMS - 1)) + 2];
    double across = check < 0 ? node_at(number / FIT_TERMS) : cosines[2 * (check / (FIT_TERMS - 1)) + 2];
    return (grid_point){(double)tile.first_row + half_span(tile.rows) * (1 + down),
                        (double)tile.first_column + half_span(tile.columns) * (1 + across)};
}

/* From values at the nodes to coefficients of powers, in place: Newton's divided differences, multiplied out. */
static void interpolate(double *values, i64 stride, const double *nodes, int terms) {
    for (int order = 1; order < terms; order++) {
        for (int i = terms - 1; i >= order; i--) {
            values[i * stride] = (values[i * stride] - values[(i - 1) * stride]) / (nodes[i] - nodes[i - order]);
        }
    }
    for (int node = terms - 2; node >= 0; node--) {
        for (int i = node; i < terms - 1; i++) {
            values[i * stride] -= nodes[node] * values[(i + 1) * stride];
        }
    }
}

void polynomial_interpolate(double *values, const double *nodes, int terms) {
    for (i64 line = 0; line < terms; line++) {
        interpolate(values + line * terms, 1, nodes, terms);
    }
    for (i64 line = 0; line < terms; line++) {
        interpolate(values + line, terms, nodes, terms);
    }
}

void polynomial_fit(nmst_window tile, i64 side, const unit_vector *nodes, double *record) {
    memset(record, 0, FIT_COEFFICIENTS * sizeof *record);
    record[FIT_ROW_MIDDLE] = (double)tile.first_row + half_span(tile.rows);
    record[FIT_ROW_SCALE] = tile.rows > 1 ? 1 / half_span(tile.rows) : 0;
    record[FIT_COLUMN_MIDDLE] = (double)tile.first_column + half_span(tile.columns);
    record[FIT_COLUMN_SCALE] = tile.columns > 1 ? 1 / half_span(tile.columns) : 0;
    record[FIT_SIDE] = (double)side;
    double *terms = record + FIT_COEFFICIENTS;
    for (int i = 0; i < NODE_COUNT; i++) {
        terms[i] = nodes[i].x;
        terms[NODE_COUNT + i] = nodes[i].y;
        terms[2 * NODE_COUNT + i] = nodes[i].z;
    }
    double along[FIT_TERMS];
    for (int i = 0; i < FIT_TERMS; i++) {
        along[i] = node_at(i);
    }
    for (i64 component = 0; component < 3; component++) {
        polynomial_interpolate(terms + component * NODE_COUNT, along, FIT_TERMS);
    }
}

/* A function leaves the bilinear blend of its corners by at most h²/8 times its second derivative, along each axis. */
vector_box polynomial_box(const double *record, nmst_window part) {
    vector_box box = box_empty();
    for (int corner = 0; corner < 4; corner++) {
        i64 row = part.first_row + corner / 2 * (part.rows - 1);
        i64 column = part.first_column + corner % 2 * (part.columns - 1);
        unit_vector vector = fitted_polynomial(record, (double)row, (double)column);
        box_add(&box, (double[]){vector.x, vector.y, vector.z});
    }
    double height = (double)(part.rows - 1) * record[FIT_ROW_SCALE];
    double width = (double)(part.columns - 1) * record[FIT_COLUMN_SCALE];
    double bulge = 0;
    for (int term = 0; term < 3 * NODE_COUNT; term++) {
        int down = term % FIT_TERMS;
        int across = term / FIT_TERMS % FIT_TERMS;
        bulge += fabs(record[FIT_COEFFICIENTS + term]) *
                 (down * (down - 1) * height * height + across * (across - 1) * width * width) / 8;
    }
    return box_widened(box, bulge + ROUNDING_SLACK);
}
