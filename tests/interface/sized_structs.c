/* Passes every struct that carries its size, with poison behind it, and prints each refusal. test_interface.py builds
 * this against older and newer headers, so it names no field that is the last of its struct. */
#include <nearmost.h>
#include <stdio.h>
#include <string.h>

enum {
    POISON = 0xFF,
    MOST_STRUCTS = 24,
    SLOT_BYTES = 128
};

static _Alignas(max_align_t) unsigned char slots[MOST_STRUCTS][SLOT_BYTES];
static size_t sizes[MOST_STRUCTS];
static int slot_count;

static void *poisoned(const void *value, size_t size) {
    memset(slots[slot_count], POISON, SLOT_BYTES);
    sizes[slot_count] = size;
    return memcpy(slots[slot_count++], value, size);
}

#define DEFAULTS(type, ...) ((type *)poisoned(&(type)__VA_ARGS__, sizeof(type)))

static void report(nmst_status status) {
    if (status != NMST_OK) {
        printf("status %d: %s\n", (int)status, nmst_message());
    }
}

static double line[] = {0, 3, 4};
static double values[3];
static int64_t integers[3];

static nmst_array column(void *data, nmst_type type, int64_t rows) {
    return nmst_host_array(data, type, rows, 1);
}

static void search(void) {
    nmst_array points = column(line, NMST_FLOAT64, 3);
    nmst_array distances = column(values, NMST_FLOAT64, 3);
    nmst_array found = column(integers, NMST_INT64, 3);
    nmst_index *index = NULL;
    report(nmst_index_create(&points, DEFAULTS(nmst_index_options, NMST_INDEX_OPTIONS_INIT),
                             DEFAULTS(nmst_call_options, NMST_CALL_OPTIONS_INIT), &index));
    if (index) {
        report(nmst_index_query(index, NULL, DEFAULTS(nmst_query_options, NMST_QUERY_OPTIONS_INIT), NULL, &distances,
                                &found));
        printf("nearest %g\n", values[0]);
        nmst_radius_options *ball = DEFAULTS(nmst_radius_options, NMST_RADIUS_OPTIONS_INIT);
        ball->radius = 3.5;
        report(nmst_index_count(index, NULL, ball, NULL, &found));
        printf("count %d\n", (int)integers[0]);
    }
    nmst_index_destroy(index);
    report(nmst_pdist(&points, DEFAULTS(nmst_matrix_options, NMST_MATRIX_OPTIONS_INIT), NULL, &distances));
    printf("pair %g\n", values[1]);
    nmst_array chosen = nmst_host_array(integers, NMST_INT64, 1, 2);
    report(nmst_farthest_points(&points, DEFAULTS(nmst_farthest_options, NMST_FARTHEST_OPTIONS_INIT), NULL, &chosen));
    printf("farthest %d\n", (int)integers[1]);
}

static void list_pairs(void) {
    nmst_array points = nmst_host_array((double[]){0, 0, 3, 4}, NMST_FLOAT64, 2, 2);
    nmst_pairs_options *options = DEFAULTS(nmst_pairs_options, NMST_PAIRS_OPTIONS_INIT);
    options->radius = 5;
    nmst_pairs *pairs = NULL;
    report(nmst_pairs_create(&points, options, NULL, &pairs, integers));
    nmst_pairs_destroy(pairs);
    printf("pairs %d\n", (int)integers[0]);
}

static void cluster(void) {
    nmst_array points = column(line, NMST_FLOAT64, 3);
    nmst_array centers = column(values, NMST_FLOAT64, 2);
    nmst_kmeans_result *result = DEFAULTS(nmst_kmeans_result, NMST_KMEANS_RESULT_INIT);
    report(nmst_kmeans(&points, DEFAULTS(nmst_kmeans_options, NMST_KMEANS_OPTIONS_INIT), NULL, &centers, NULL, result));
    printf("inertia %g\n", result->inertia);
}

static void resample(void) {
    double degrees[] = {3.9, 1000};
    nmst_places source = {column(line, NMST_FLOAT64, 3), column(line, NMST_FLOAT64, 3)};
    nmst_places target = {column(degrees, NMST_FLOAT64, 2), column(degrees, NMST_FLOAT64, 2)};
    nmst_image from = {nmst_host_array(line, NMST_FLOAT64, 1, 3), NULL};
    nmst_image to = {nmst_host_array(values, NMST_FLOAT64, 1, 2), NULL};
    nmst_index *index = NULL;
    report(nmst_geo_index_create(&source, NULL, NULL, &index));
    report(nmst_geo_resample(index, &from, &target, DEFAULTS(nmst_resample_options, NMST_RESAMPLE_OPTIONS_INIT),
                             DEFAULTS(nmst_blend_options, NMST_BLEND_OPTIONS_INIT), NULL, &to));
    nmst_index_destroy(index);
    printf("image %g %g\n", values[0], values[1]);
}

static int degrees_are_pixels(const nmst_projection *projection) {
    return projection->count < 0;
}

static void fit(void) {
    nmst_grid_options *options = DEFAULTS(nmst_grid_options, NMST_GRID_OPTIONS_INIT);
    options->rows = options->columns = 2;
    options->project = degrees_are_pixels;
    nmst_grid *grid = NULL;
    report(nmst_geo_grid_create(options, NULL, &grid, NULL));
    nmst_geo_grid_destroy(grid);
}

static void interpolate(void) {
    double degrees[] = {0, 1, 0, 1, 0, 0, 1, 1, 0.5};
    int32_t corner = 0;
    nmst_places source = {nmst_host_array(degrees, NMST_FLOAT64, 2, 2),
                          nmst_host_array(degrees + 4, NMST_FLOAT64, 2, 2)};
    nmst_places target = {column(degrees + 8, NMST_FLOAT64, 1), column(degrees + 8, NMST_FLOAT64, 1)};
    nmst_array corners = column(&corner, NMST_INT32, 1);
    nmst_array fractions = nmst_host_array(values, NMST_FLOAT64, 1, 2);
    nmst_image from = {nmst_host_array(degrees, NMST_FLOAT64, 1, 4), NULL};
    nmst_image to = {column(degrees + 8, NMST_FLOAT64, 1), NULL};
    report(nmst_geo_corners(&source, &target, &corners, DEFAULTS(nmst_corner_options, NMST_CORNER_OPTIONS_INIT), NULL,
                            &corners, &fractions));
    nmst_interpolate_options *options = DEFAULTS(nmst_interpolate_options, NMST_INTERPOLATE_OPTIONS_INIT);
    options->columns = 2;
    report(nmst_geo_interpolate(&corners, &fractions, &from, options, NULL, &to));
    printf("between %g\n", degrees[8]);
}

static void aggregate(void) {
    nmst_cell_options *options = DEFAULTS(nmst_cell_options, NMST_CELL_OPTIONS_INIT);
    options->rows = options->columns = 2;
    options->project = degrees_are_pixels;
    nmst_places source = {column(line, NMST_FLOAT64, 3), column(line, NMST_FLOAT64, 3)};
    int32_t numbers[3] = {0};
    nmst_array cells = column(numbers, NMST_INT32, 3);
    nmst_image from = {nmst_host_array(line, NMST_FLOAT64, 1, 3), NULL};
    nmst_image to = {nmst_host_array(values, NMST_FLOAT64, 1, 1), NULL};
    report(nmst_geo_cells(&source, options, NULL, &cells));
    report(nmst_geo_aggregate(&cells, &from, DEFAULTS(nmst_aggregate_options, NMST_AGGREGATE_OPTIONS_INIT), NULL, &to));
    printf("mean %g\n", values[0]);
}

int main(void) {
    search();
    list_pairs();
    fit();
    cluster();
    resample();
    interpolate();
    aggregate();
    nmst_device_info *info = DEFAULTS(nmst_device_info, NMST_DEVICE_INFO_INIT);
    report(nmst_device_get(0, info));
    printf("device %s\n", info->name ? info->name : "none");
    for (int slot = 0; slot < slot_count; slot++) {
        for (size_t at = sizes[slot]; at < SLOT_BYTES; at++) {
            if (slots[slot][at] != POISON) {
                printf("struct %d was overrun at byte %zu\n", slot, at);
            }
        }
    }
    return 0;
}
