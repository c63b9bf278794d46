/* Around a point in f dimensions, the count of others grows as the f-th power of the distance. So f is the inverse of
 * the mean logarithm of the ratio between a far neighbour's distance and the nearer ones'. */
#include "search/dimension.h"

#include "base/memory.h"
#include "device/devices.h"

#define TERM_SECONDS 0.5e-9
#define COPY_SECONDS 100e-6
#define SMALL_SAMPLE_BIAS 30.0 /* a sample this small reads f / (1 + f / 30) or so, on Gaussian rows */

enum {
    SAMPLE_ROWS = 512,
    PROBES = 32,
    NEIGHBORS = 9
};

double dimension_seconds(i64 columns) {
    return COPY_SECONDS + TERM_SECONDS * SAMPLE_ROWS * PROBES * (double)(columns + 8);
}

/* In ascending order. Equal and invalid rows are left out. */
static void find_nearest(const double *sample, i64 d, const double *probe, double nearest[NEIGHBORS]) {
    for (int i = 0; i < NEIGHBORS; i++) {
        nearest[i] = INFINITY;
    }
    for (i64 row = 0; row < SAMPLE_ROWS; row++) {
        double distance = point_distance(probe, sample + row * d, d);
        for (int i = NEIGHBORS - 1; i >= 0 && distance > 0 && distance < nearest[i]; i--) {
            nearest[i] = i > 0 ? fmax(distance, nearest[i - 1]) : distance;
        }
    }
}

static double estimate(const double *sample, i64 d) {
    double logarithms = 0;
    int ratios = 0;
    for (i64 probe = 0; probe < PROBES; probe++) {
        double nearest[NEIGHBORS];
        find_nearest(sample, d, sample + probe * (SAMPLE_ROWS / PROBES) * d, nearest);
        for (int i = 0; i < NEIGHBORS - 1 && isfinite(nearest[NEIGHBORS - 1]); i++, ratios++) {
            logarithms += log(nearest[NEIGHBORS - 1] / nearest[i]) / 2;
        }
    }
    double read = logarithms > 0 ? ratios / logarithms : (double)d;
    return fmax(1, fmin(read * (1 + read / SMALL_SAMPLE_BIAS), (double)d));
}

double dimension_filled(call *owner, const nmst_array *rows) {
    double filled = (double)rows->columns;
    if (rows->rows < SAMPLE_ROWS) {
        return filled;
    }
    nmst_array spaced = array_rows(rows, 0, SAMPLE_ROWS);
    spaced.row_stride *= rows->rows / SAMPLE_ROWS;
    i64 value_bytes = array_size(&spaced) * (i64)sizeof(double);
    i64 bytes = value_bytes + array_bytes(&spaced);
    u8 *memory = owner->memory == NMST_DEFAULT || bytes <= owner->memory / 2 ? memory_allocate(bytes) : NULL;
    if (memory) {
        nmst_array local = array_packed(&spaced, memory + value_bytes, NMST_HOST);
        if (device_copy(owner, &spaced, &local) == NMST_OK) {
            array_read(&local, 0, array_size(&local), (double *)memory);
            filled = estimate((double *)memory, rows->columns);
        }
    }
    memory_free(memory);
    return filled;
}
