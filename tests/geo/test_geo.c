/* Resampling through the C interface: its values, its memory limit and its failures. */
#include <string.h>

#include "base/memory.h"
#include "support.h"

enum {
    ROWS = 67,
    COLUMNS = 70,
    PIXELS = ROWS * COLUMNS
};

static float lon[PIXELS];
static float shifted[PIXELS];
static float lat[PIXELS];
static float values[2][PIXELS];
static float resampled[2][PIXELS];

/* Each target lies just east of its own pixel. The second channel lacks the even columns, so the next one serves. */
static void draw(void) {
    for (int pixel = 0; pixel < PIXELS; pixel++) {
        int row = pixel / COLUMNS;
        lon[pixel] = 0.1F * (float)(pixel % COLUMNS);
        shifted[pixel] = lon[pixel] + 0.02F;
        lat[pixel] = 0.2F * (float)row;
        values[0][pixel] = (float)pixel;
        values[1][pixel] = pixel % 2 ? (float)pixel : NAN;
    }
}

static nmst_status resample(nmst_index *index, int64_t memory, double sigma) {
    nmst_places targets = {nmst_host_array(shifted, NMST_FLOAT32, ROWS, COLUMNS),
                           nmst_host_array(lat, NMST_FLOAT32, ROWS, COLUMNS)};
    nmst_image source = {nmst_host_array(values, NMST_FLOAT32, 2, PIXELS), NULL};
    nmst_image target = {nmst_host_array(resampled, NMST_FLOAT32, 2, PIXELS), NULL};
    nmst_resample_options options = {sizeof options, 20000, 3, NULL, 1};
    nmst_blend_options blend = {sizeof blend, sigma, NULL, NMST_BLEND_BY_SIGMA, 2};
    nmst_call_options limits = NMST_CALL_OPTIONS_INIT;
    limits.memory = memory;
    memset(resampled, 0, sizeof resampled);
    nmst_status status = nmst_geo_resample(index, &source, &targets, &options, &blend, &limits, &target);
    for (int pixel = 0; status == NMST_OK && pixel < PIXELS; pixel++) {
        EXPECT(resampled[0][pixel] == (float)pixel && resampled[1][pixel] == (float)(pixel | 1));
    }
    return status;
}

static nmst_status resample_plainly(void *index) {
    return resample(index, NMST_DEFAULT, 0);
}

/* Pixels of a fiftieth of a degree, with a slanted limb. */
static int project(const nmst_projection *pixels) {
    for (int64_t i = 0; i < pixels->count; i++) {
        pixels->x[i] = pixels->x[i] + pixels->y[i] < 200 ? pixels->x[i] / 50 : NAN;
        pixels->y[i] /= 50;
    }
    return 0;
}

static nmst_status fit(const nmst_places *near, int64_t memory) {
    nmst_grid_options options = {sizeof options, 150, 150, project, NULL, NULL, near, 20000, 1};
    nmst_call_options limits = NMST_CALL_OPTIONS_INIT;
    limits.memory = memory;
    nmst_grid *grid = NULL;
    nmst_window window;
    nmst_status status = nmst_geo_grid_create(&options, &limits, &grid, &window);
    EXPECT(status == NMST_OK ? window.rows == 150 && window.columns == 150 : grid == NULL);
    nmst_geo_grid_destroy(grid);
    return status;
}

static nmst_status fit_plainly(void *near) {
    return fit(near, NMST_DEFAULT);
}

static nmst_status interpolate(nmst_index *index, int64_t memory) {
    nmst_places targets = {nmst_host_array(shifted, NMST_FLOAT32, ROWS, COLUMNS),
                           nmst_host_array(lat, NMST_FLOAT32, ROWS, COLUMNS)};
    nmst_image source = {nmst_host_array(lon, NMST_FLOAT32, 1, PIXELS), NULL};
    nmst_image target = {nmst_host_array(resampled, NMST_FLOAT32, 1, PIXELS), NULL};
    nmst_resample_options options = {sizeof options, 20000, 1, NULL, 0};
    nmst_blend_options blend = {sizeof blend, 0, NULL, NMST_BLEND_BILINEAR, 2};
    nmst_call_options limits = NMST_CALL_OPTIONS_INIT;
    limits.memory = memory;
    nmst_status status = nmst_geo_resample(index, &source, &targets, &options, &blend, &limits, &target);
    for (int pixel = 0; status == NMST_OK && pixel < PIXELS; pixel++) {
        float found = resampled[0][pixel];
        EXPECT(pixel % COLUMNS == COLUMNS - 1 ? isnan(found) : fabsf(found - shifted[pixel]) < 1e-5F);
    }
    return status;
}

static nmst_status interpolate_plainly(void *index) {
    return interpolate(index, NMST_DEFAULT);
}

/* A cell for each pixel, whose tenths of a degree are a hundred times closer here. */
static int into_cells(const nmst_projection *places) {
    for (int64_t i = 0; i < places->count; i++) {
        places->x[i] = 1000 * places->x[i] + 0.5;
        places->y[i] = 500 * places->y[i] + 0.5;
    }
    return 0;
}

static nmst_status average(const char *device, int64_t memory) {
    static double close[2][PIXELS];
    static int32_t numbers[PIXELS];
    for (int pixel = 0; pixel < PIXELS; pixel++) {
        close[0][pixel] = lon[pixel] / 100;
        close[1][pixel] = lat[pixel] / 100;
    }
    nmst_places places = {nmst_host_array(close[0], NMST_FLOAT64, ROWS, COLUMNS),
                          nmst_host_array(close[1], NMST_FLOAT64, ROWS, COLUMNS)};
    nmst_array cells = nmst_host_array(numbers, NMST_INT32, PIXELS, 1);
    nmst_image source = {nmst_host_array(values, NMST_FLOAT32, 2, PIXELS), NULL};
    nmst_image target = {nmst_host_array(resampled, NMST_FLOAT32, 2, PIXELS), NULL};
    nmst_cell_options grid = {sizeof grid, device, ROWS, COLUMNS, into_cells, NULL};
    nmst_aggregate_options options = {sizeof options, device, NMST_STATISTIC_MEAN, NULL, NULL};
    nmst_call_options limits = NMST_CALL_OPTIONS_INIT;
    limits.memory = memory;
    nmst_status status = nmst_geo_cells(&places, &grid, &limits, &cells);
    status = status == NMST_OK ? nmst_geo_aggregate(&cells, &source, &options, &limits, &target) : status;
    for (int pixel = 0; status == NMST_OK && pixel < PIXELS; pixel++) {
        EXPECT(resampled[0][pixel] == (float)pixel && (bool)isnan(resampled[1][pixel]) == (pixel % 2 == 0));
    }
    return status;
}

static nmst_status average_plainly(void *device) {
    return average(device, NMST_DEFAULT);
}

static void refuse_foolishness(nmst_index *index, const nmst_places *places) {
    int32_t far[1] = {PIXELS};
    float out[2] = {0, 0};
    nmst_array indices = nmst_host_array(far, NMST_INT32, 1, 1);
    nmst_image source = {nmst_host_array(values, NMST_FLOAT32, 2, PIXELS), NULL};
    nmst_image target = {nmst_host_array(out, NMST_FLOAT32, 2, 1), NULL};
    nmst_blend_options mean = {sizeof mean, 1, NULL, NMST_BLEND_BY_SIGMA, 2};
    EXPECT_OK(nmst_geo_blend(NULL, &indices, &source, NULL, NULL, &target));
    EXPECT(isnan(out[0]) && isnan(out[1]));
    EXPECT(nmst_geo_blend(NULL, &indices, &source, &mean, NULL, &target) == NMST_ERROR_VALUE);
    EXPECT(nmst_geo_blend(NULL, &indices, NULL, NULL, NULL, &target) == NMST_ERROR_VALUE);
    EXPECT(nmst_geo_resample(index, &source, places, NULL, NULL, NULL, &target) == NMST_ERROR_VALUE);
    EXPECT(nmst_geo_resample(index, &source, NULL, NULL, NULL, NULL, &target) == NMST_ERROR_VALUE);
    EXPECT(nmst_index_query(index, NULL, NULL, NULL, NULL, &indices) == NMST_ERROR_TYPE);
    EXPECT(nmst_geo_index_places(index, NULL, NULL) == NMST_ERROR_VALUE);
    EXPECT(nmst_geo_unit_vectors(places, NULL, &indices) == NMST_ERROR_VALUE);
}

int main(int count, char **arguments) {
    nmst_index_options options = NMST_INDEX_OPTIONS_INIT;
    options.device = device_or_skip(count, arguments);
    options.method = NMST_METHOD_TREE;
    draw();
    nmst_places places = {nmst_host_array(lon, NMST_FLOAT32, ROWS, COLUMNS),
                          nmst_host_array(lat, NMST_FLOAT32, ROWS, COLUMNS)};
    nmst_index *index = NULL;
    EXPECT_OK(nmst_geo_index_create(&places, &options, NULL, &index));
    /* The tree and the programs are built before anything is counted. */
    EXPECT_OK(resample(index, NMST_DEFAULT, 0));
    EXPECT_OK(resample(index, NMST_DEFAULT, 1));
    EXPECT_OK(interpolate_plainly(index));
    EXPECT_OK(average(options.device, NMST_DEFAULT));
    i64 before = memory_in_use();
    memory_take_peak();
    EXPECT_OK(resample(index, 250000, 1));
    EXPECT(memory_take_peak() - before <= 250000);
    EXPECT_OK(interpolate(index, 250000));
    EXPECT(memory_take_peak() - before <= 250000);
    fail_each_allocation(resample_plainly, index);
    fail_each_allocation(interpolate_plainly, index);
    fail_each_allocation(average_plainly, (void *)options.device);
    for (i64 limit = 100000; limit <= 1600000; limit *= 2) {
        memory_take_peak();
        nmst_status status = fit(&places, limit);
        EXPECT(status == NMST_OK || (status == NMST_ERROR_MEMORY && limit < 1600000));
        EXPECT(memory_take_peak() - before <= limit);
        EXPECT_OK(average(options.device, limit));
        EXPECT(memory_take_peak() - before <= limit);
    }
    fail_each_allocation(fit_plainly, &places);
    refuse_foolishness(index, &places);
    nmst_index_destroy(index);
    return 0;
}
