/* Prints a digest of each answer whose bits the contract fixes, for builds to be compared. Each is computed twice:
 * in the default floating-point mode, and flushing subnormals and rounding upward. */
#include <fenv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support.h"

enum {
    N = 1500,
    K = 7
};

typedef uint64_t (*job)(const nmst_array *points);

#if defined(__x86_64__)
#define READ_MODE() __builtin_ia32_stmxcsr()
#define WRITE_MODE(mode) __builtin_ia32_ldmxcsr(mode)
#define FLUSH_BITS 0x8040U
#elif defined(__aarch64__)
#include <fpu_control.h>
static unsigned read_fpcr(void) {
    fpu_control_t mode = 0;
    _FPU_GETCW(mode);
    return mode;
}
#define READ_MODE() read_fpcr()
#define WRITE_MODE(mode) _FPU_SETCW(mode)
#define FLUSH_BITS 0x1000000U
#else
#define READ_MODE() 0U
#define WRITE_MODE(mode) (void)(mode)
#define FLUSH_BITS 0U
#endif

/* Adds an array's bytes to an FNV-1a hash, and frees it. */
static uint64_t absorb(uint64_t hash, nmst_array array) {
    for (int64_t i = 0; i < array.rows * array.row_stride; i++) {
        hash = (hash ^ ((const uint8_t *)array.data)[i]) * 0x100000001b3U;
    }
    free(array.data);
    return hash;
}

static uint64_t search(const nmst_array *points, nmst_method method) {
    nmst_index_options options = NMST_INDEX_OPTIONS_INIT;
    options.device = "cpu";
    options.method = method;
    nmst_array distances = new_array(points->type == NMST_FLOAT64 ? NMST_FLOAT64 : NMST_FLOAT32, N, K);
    nmst_array indices = new_array(NMST_INT64, N, K);
    nmst_index *index = NULL;
    EXPECT_OK(nmst_index_create(points, &options, NULL, &index));
    EXPECT_OK(nmst_index_query(index, NULL, NULL, NULL, &distances, &indices));
    nmst_index_destroy(index);
    return absorb(absorb(1, distances), indices);
}

static uint64_t tree(const nmst_array *points) {
    return search(points, NMST_METHOD_TREE);
}

static uint64_t brute(const nmst_array *points) {
    return search(points, NMST_METHOD_BRUTE);
}

static uint64_t kmeans(const nmst_array *points) {
    nmst_kmeans_options options = NMST_KMEANS_OPTIONS_INIT;
    options.device = "cpu";
    options.max_iter = 5;
    nmst_array centers = new_array(NMST_FLOAT64, K, points->columns);
    nmst_array labels = new_array(NMST_INT64, N, 1);
    nmst_array inertia = new_array(NMST_FLOAT64, 1, 1);
    nmst_kmeans_result result = NMST_KMEANS_RESULT_INIT;
    EXPECT_OK(nmst_kmeans(points, &options, NULL, &centers, &labels, &result));
    memcpy(inertia.data, &result.inertia, sizeof result.inertia);
    return absorb(absorb(absorb(1, centers), labels), inertia);
}

/* The first two columns are the longitude and the latitude. */
static uint64_t unit_vectors(const nmst_array *points) {
    nmst_places places = {*points, *points};
    places.lon.columns = places.lat.columns = 1;
    places.lat.data = (char *)points->data + points->column_stride;
    nmst_array vectors = new_array(NMST_FLOAT64, N, 3);
    EXPECT_OK(nmst_geo_unit_vectors(&places, NULL, &vectors));
    return absorb(1, vectors);
}

/* Values from -90 to 90, times the scale. */
static nmst_array signed_points(nmst_type type, int d, double scale) {
    nmst_array points = new_array(type, N, d);
    uint64_t state = 1;
    for (int i = 0; i < N * d; i++) {
        state = state * 2862933555777941757U + 3037000493U;
        double value = ((double)(state >> 11) * 0x1p-53 - 0.5) * 180 * scale;
        if (type == NMST_FLOAT64) {
            ((double *)points.data)[i] = value;
        } else if (type == NMST_FLOAT32) {
            ((float *)points.data)[i] = (float)value;
        } else {
            ((int8_t *)points.data)[i] = (int8_t)value;
        }
    }
    return points;
}

static void report(const char *name, job run, const nmst_array *points) {
    uint64_t hash = run(points);
    fesetround(FE_UPWARD);
    WRITE_MODE(READ_MODE() | FLUSH_BITS);
    EXPECT(run(points) == hash);
    EXPECT(fegetround() == FE_UPWARD && (READ_MODE() & FLUSH_BITS) == FLUSH_BITS);
    WRITE_MODE(READ_MODE() & ~FLUSH_BITS);
    fesetround(FE_TONEAREST);
    printf("  %s %016llx\n", name, (unsigned long long)hash);
}

int main(void) {
    /* The small scales make the float64 squares, and the float32 values themselves, subnormal. */
    static const struct {
        nmst_type type;
        double scale;
    } inputs[] = {{NMST_FLOAT64, 1}, {NMST_FLOAT64, 1e-160}, {NMST_FLOAT32, 1}, {NMST_FLOAT32, 1e-41}, {NMST_INT8, 1}};
    for (size_t i = 0; i < sizeof inputs / sizeof inputs[0]; i++) {
        for (int d = 3; d <= 19; d += 16) {
            nmst_array points = signed_points(inputs[i].type, d, inputs[i].scale);
            printf("type %d, scale %g, %d columns\n", (int)inputs[i].type, inputs[i].scale, d);
            report("tree", tree, &points);
            report("brute", brute, &points);
            report("k-means", kmeans, &points);
            report("unit vectors", unit_vectors, &points);
            free(points.data);
        }
    }
    return 0;
}
