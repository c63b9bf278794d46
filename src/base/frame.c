#include "base/frame.h"

/* Keeps the scale finite when it is multiplied by a short type's range. */
enum {
    MOST_EXPONENT = 900
};

nmst_array frame_sample(const nmst_array *rows) {
    if (rows->rows <= FRAME_ROWS) {
        return *rows;
    }
    /* An odd step does not fall in with rows that alternate. */
    i64 step = (rows->rows / FRAME_ROWS - 1) | 1;
    nmst_array sample = array_rows(rows, (rows->rows - step * (FRAME_ROWS - 1)) / 2, FRAME_ROWS);
    sample.row_stride *= step;
    return sample;
}

/* The median of three medians of three medians of three. Overwrites the values. */
static double rough_median(double values[FRAME_ROWS]) {
    for (int count = FRAME_ROWS / 3; count > 0; count /= 3) {
        for (int i = 0; i < count; i++) {
            double low = MIN(values[i], values[i + count]);
            double high = MAX(values[i], values[i + count]);
            values[i] = MAX(low, MIN(high, values[i + 2 * count]));
        }
    }
    return values[0];
}

/* The same of the first `count` values, repeated to fill the array; 0 if there are none. */
static double median_of_first(double values[FRAME_ROWS], int count) {
    for (int i = count; i < FRAME_ROWS; i++) {
        values[i] = count ? values[i - count] : 0;
    }
    return rough_median(values);
}

static double sample_scale(const nmst_array *sample, i64 row) {
    double norm = 0;
    for (i64 column = 0; column < sample->columns; column++) {
        norm = reference_add(norm, array_value(sample, row, column), 0);
    }
    return metric_scale(norm);
}

double frame_fit(const nmst_array *sample, metric_kind metric, double *centre) {
    double spreads[FRAME_ROWS] = {0};
    double scales[FRAME_ROWS];
    for (i64 row = 0; row < sample->rows; row++) {
        scales[row] = metric == METRIC_COSINE ? sample_scale(sample, row) : 1;
    }
    for (i64 column = 0; column < sample->columns; column++) {
        double values[FRAME_ROWS];
        double valid[FRAME_ROWS] = {0};
        int count = 0;
        for (i64 row = 0; row < sample->rows; row++) {
            values[row] = valid[count] = array_value(sample, row, column) * scales[row];
            count += coordinate_is_valid(values[row]);
        }
        centre[column] = median_of_first(valid, count);
        for (i64 row = 0; row < sample->rows; row++) {
            double offset = coordinate_is_valid(values[row]) ? fabs(values[row] - centre[column]) : 0;
            spreads[row] = MAX(spreads[row], offset);
        }
    }
    int count = 0;
    double widest = 0;
    for (int row = 0; row < FRAME_ROWS; row++) {
        widest = MAX(widest, spreads[row]);
        spreads[count] = spreads[row];
        count += spreads[count] > 0;
    }
    int exponent = 0;
    frexp(metric == METRIC_INNER ? widest : median_of_first(spreads, count), &exponent);
    return ldexp(1, MIN(-exponent, MOST_EXPONENT));
}
