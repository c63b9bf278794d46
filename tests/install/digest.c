/* digest [DEVICE]: prints a digest of each answer whose bits the contract fixes, and last one of them all, for builds
 * and devices to be compared. Each answer is computed twice: in the default floating-point mode, and flushing
 * subnormals and rounding upward. No input comes from the C library's mathematics, which differs between systems. */
#include <fenv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support.h"

enum {
    SWATH_COLUMNS = 50,
    N = 30 * SWATH_COLUMNS,
    K = 7
};

typedef uint64_t (*job)(const nmst_array *points);

static const char *device_name;
static uint64_t whole_digest = 1;

#if defined(__x86_64__)
#define READ_MODE() __builtin_ia32_stmxcsr()
#define WRITE_MODE(mode) __builtin_ia32_ldmxcsr(mode)
#define FLUSH_BITS 0x8040U
#elif defined(__aarch64__)
static uint64_t read_fpcr(void) {
    uint64_t mode = 0;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}
#define READ_MODE() read_fpcr()
#define WRITE_MODE(mode) __asm__ volatile("msr fpcr, %0" : : "r"(mode))
#define FLUSH_BITS 0x1000000U
#else
#define READ_MODE() 0U
#define WRITE_MODE(mode) (void)(mode)
#define FLUSH_BITS 0U
#endif

/* FNV-1a. */
static uint64_t mix(uint64_t hash, const void *bytes, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3U;
    }
    return hash;
}

/* Adds an array's bytes to a hash, and frees it. */
static uint64_t absorb(uint64_t hash, nmst_array array) {
    hash = mix(hash, array.data, array.rows * array.row_stride);
    free(array.data);
    return hash;
}

static uint64_t search(const nmst_array *points, nmst_method method) {
    nmst_index_options options = NMST_INDEX_OPTIONS_INIT;
    options.device = device_name;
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

static uint64_t cluster(const nmst_array *points, bool refines) {
    nmst_kmeans_options options = NMST_KMEANS_OPTIONS_INIT;
    options.device = device_name;
    options.max_iter = 5;
    options.refine = refines;
    nmst_array centers = new_array(NMST_FLOAT64, K, points->columns);
    nmst_array labels = new_array(NMST_INT64, N, 1);
    nmst_array inertia = new_array(NMST_FLOAT64, 1, 1);
    nmst_kmeans_result result = NMST_KMEANS_RESULT_INIT;
    EXPECT_OK(nmst_kmeans(points, &options, NULL, &centers, &labels, &result));
    memcpy(inertia.data, &result.inertia, sizeof result.inertia);
    return absorb(absorb(absorb(1, centers), labels), inertia);
}

static uint64_t kmeans(const nmst_array *points) {
    return cluster(points, false);
}

static uint64_t refined_kmeans(const nmst_array *points) {
    return cluster(points, true);
}

/* Two columns from `first` on, as the longitudes and latitudes of a swath. */
static nmst_places places_in(const nmst_array *points, int first) {
    nmst_array lon = *points;
    lon.data = array_at(points, 0, first);
    lon.rows = N / SWATH_COLUMNS;
    lon.columns = SWATH_COLUMNS;
    lon.row_stride = SWATH_COLUMNS * points->row_stride;
    lon.column_stride = points->row_stride;
    nmst_array lat = lon;
    lat.data = array_at(points, 0, first + 1);
    return (nmst_places){lon, lat};
}

static uint64_t unit_vectors(const nmst_array *points) {
    nmst_places places = places_in(points, 0);
    nmst_array vectors = new_array(NMST_FLOAT64, N, 3);
    EXPECT_OK(nmst_geo_unit_vectors(&places, NULL, &vectors));
    return absorb(1, vectors);
}

/* A row of `swaths` has a source's place, a target's place, and the source's value. */
static nmst_index *index_of_source(const nmst_array *swaths) {
    nmst_places source = places_in(swaths, 0);
    nmst_index_options options = NMST_INDEX_OPTIONS_INIT;
    options.device = device_name;
    nmst_index *index = NULL;
    EXPECT_OK(nmst_geo_index_create(&source, &options, NULL, &index));
    return index;
}

/* Each radius is one step short of a neighbour's distance, where the last bit of its chord decides. */
static uint64_t near_places(const nmst_array *swaths) {
    nmst_index *index = index_of_source(swaths);
    nmst_places targets = places_in(swaths, 2);
    nmst_array distances = new_array(NMST_FLOAT64, N, K);
    nmst_array indices = new_array(NMST_INT64, N, K);
    nmst_array radii = new_array(NMST_FLOAT64, N, 1);
    nmst_array counts = new_array(NMST_INT64, N, 1);
    EXPECT_OK(nmst_geo_index_query(index, &targets, NULL, NULL, &distances, &indices));
    for (int i = 0; i < N; i++) {
        ((double *)radii.data)[i] = double_of_bits(bits_of_double(real_at(&distances, i, K - 1)) - 1);
    }
    nmst_radius_options options = NMST_RADIUS_OPTIONS_INIT;
    options.radii = &radii;
    EXPECT_OK(nmst_geo_index_count(index, &targets, &options, NULL, &counts));
    nmst_index_destroy(index);
    free(radii.data);
    return absorb(absorb(absorb(1, distances), indices), counts);
}

static uint64_t resampled(const nmst_array *swaths) {
    static const double fill = -1000; /* the bits of a NaN are not fixed */
    static const nmst_blend_options blends[] = {{sizeof *blends, 0, &fill, NMST_BLEND_BY_SIGMA, 2},
                                                {sizeof *blends, 9e4, &fill, NMST_BLEND_BY_SIGMA, 2},
                                                {sizeof *blends, 0, &fill, NMST_BLEND_INVERSE_DISTANCE, 1.7},
                                                {sizeof *blends, 0, &fill, NMST_BLEND_BILINEAR, 2}};
    nmst_index *index = index_of_source(swaths);
    nmst_places targets = places_in(swaths, 2);
    nmst_image source = {nmst_host_array(array_at(swaths, 0, 4), NMST_FLOAT64, 1, N), NULL};
    source.values.column_stride = swaths->row_stride;
    nmst_resample_options options = {sizeof options, 2e5, K, NULL, 0};
    uint64_t hash = 1;
    for (size_t i = 0; i < sizeof blends / sizeof blends[0]; i++) {
        nmst_image target = {new_array(NMST_FLOAT64, 1, N), NULL};
        EXPECT_OK(nmst_geo_resample(index, &source, &targets, &options, blends + i, NULL, &target));
        EXPECT(real_at(&target.values, 0, N / 2 + SWATH_COLUMNS / 2) != fill);
        hash = absorb(hash, target.values);
    }
    nmst_index_destroy(index);
    return hash;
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

/* The source is a slanted swath across the date line, and the targets are strewn over it and beyond. */
static nmst_array made_up_swaths(void) {
    nmst_array swaths = signed_points(NMST_FLOAT64, 5, 1);
    for (int i = 0; i < N; i++) {
        double *row = (double *)array_at(&swaths, i, 0);
        int line = i / SWATH_COLUMNS;
        int column = i % SWATH_COLUMNS;
        row[0] = 150 + column + 0.3 * line + row[0] / 900;
        row[1] = 35 + line - 0.1 * column + row[1] / 900;
        row[2] = 145 + 1.4 * column + row[2] / 90;
        row[3] = 25 + 1.5 * line + row[3] / 90;
    }
    return swaths;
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
    whole_digest = mix(whole_digest, &hash, sizeof hash);
}

int main(int count, char **arguments) {
    device_name = device_or_skip(count, arguments);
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
            report("refined k-means", refined_kmeans, &points);
            report("unit vectors", unit_vectors, &points);
            free(points.data);
        }
    }
    nmst_array swaths = made_up_swaths();
    printf("swaths\n");
    report("places", near_places, &swaths);
    report("resampling", resampled, &swaths);
    free(swaths.data);
    printf("digest %016llx\n", (unsigned long long)whole_digest);
    return 0;
}
