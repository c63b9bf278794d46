/* The cells of places, and the statistics of cells. */
#include "cases.h"

/* A curved map with a cut along the date line, and nothing beyond a latitude. */
typedef struct {
    double cells_in_degree;
    double limb;
} flat_map;

static void flatten(const flat_map *map, double *x, double *y) {
    double lon = remainder(*x, 360);
    bool is_seen = *y < map->limb;
    *x = is_seen ? (lon * cos(*y * M_PI / 180) + 3) * map->cells_in_degree : NAN;
    *y = (sin(*y * M_PI / 180) * 60 + 0.01 * lon * lon) * map->cells_in_degree;
}

static int project(const nmst_projection *asked) {
    for (i64 i = 0; i < asked->count; i++) {
        flatten(asked->data, asked->x + i, asked->y + i);
    }
    return 0;
}

static void fuzz_cells(const char *device) {
    i64 rows = draw_one_in(4) ? 70 : draw_size(0, 20);
    i64 columns = draw_size(0, 150);
    double west = draw_one_in(3) ? 178.3 : -2;
    flat_map map = {pow(10, 2 * draw_unit()), 8 * draw_unit()};
    nmst_places places = {.lon = *bent(draw_between(draw_type(), rows, columns, west, west + 3))};
    draw_at(places.lon.location);
    places.lat = *bent(draw_between(draw_type(), rows, columns, -1, 3));
    draw_at(ANYWHERE);
    nmst_cell_options options = {sizeof options,
                                 draw_device(device),
                                 draw_integer(draw_size(1, 40000)),
                                 draw_integer(draw_size(1, 40000)),
                                 draw_folly() ? NULL : project,
                                 &map};
    const nmst_array *cells = bent_or_null(draw_output(draw_index_type(), rows * columns, 1));
    if (!succeeded(nmst_geo_cells(&places, &options, draw_call(), cells))) {
        return;
    }
    for (i64 i = 0; i < cells->rows; i++) {
        double x = real_at(&places.lon, i / places.lon.columns, i % places.lon.columns);
        double y = real_at(&places.lat, i / places.lon.columns, i % places.lon.columns);
        bool has_position = fabs(x) <= 360 && fabs(y) <= 90;
        flatten(&map, &x, &y);
        bool is_inside = has_position && x >= 0 && y >= 0 && x < (double)options.columns && y < (double)options.rows;
        EXPECT(index_at(cells, i, 0) == (is_inside ? (i64)y * options.columns + (i64)x : -1));
    }
}

static void check_cell(const nmst_array *cells, const nmst_image *source, const nmst_aggregate_options *options,
                       const nmst_image *target, i64 channel, i64 cell) {
    double results[] = {0, 0, 0, INFINITY, -INFINITY};
    for (i64 pixel = 0; pixel < cells->rows; pixel++) {
        double value = real_at(&source->values, channel, pixel);
        if (index_at(cells, pixel, 0) != cell || isnan(value) || is_masked(source, channel, pixel) ||
            (options->mask && real_at(options->mask, pixel, 0) != 0)) {
            continue;
        }
        if (fabs(value) > 100) {
            return; /* a plain sum would be no match for an exact one */
        }
        results[NMST_STATISTIC_SUM] += value;
        results[NMST_STATISTIC_COUNT]++;
        results[NMST_STATISTIC_MIN] = fmin(results[NMST_STATISTIC_MIN], value);
        results[NMST_STATISTIC_MAX] = fmax(results[NMST_STATISTIC_MAX], value);
    }
    results[NMST_STATISTIC_MEAN] = results[NMST_STATISTIC_SUM] / results[NMST_STATISTIC_COUNT];
    bool is_void = results[NMST_STATISTIC_COUNT] == 0 && options->statistic != NMST_STATISTIC_COUNT;
    double found = real_at(&target->values, channel, cell);
    EXPECT(!target->masked || is_masked(target, channel, cell) == is_void);
    if (is_void) {
        EXPECT(options->fill_value ? found == 0 : target->values.type <= NMST_BFLOAT16 ? isnan(found) : found >= 1);
    } else {
        EXPECT(is_close(found, results[options->statistic], 1e-6, 1e-9));
    }
}

static void fuzz_statistics(const char *device) {
    static const u64 zero = 0;
    const nmst_aggregate_options defaults = NMST_AGGREGATE_OPTIONS_INIT;
    i64 channels = draw_size(0, 3);
    i64 pixels = draw_size(0, 400);
    i64 count = draw_size(0, 150);
    nmst_array drawn = draw_output(draw_index_type(), pixels, 1);
    for (i64 pixel = 0, cell = 0; pixel < pixels; pixel++) {
        cell = draw_one_in(2) ? cell : draw_integer(draw_below(count + 2) - 1);
        element_store_count(host_at(&drawn, pixel, 0), drawn.type, cell);
    }
    nmst_type type = draw_type();
    nmst_image source = {*bent(draw_between(type, channels, pixels, -100, 100)), NULL};
    draw_at(source.values.location);
    source.masked = draw_mask(channels, pixels);
    nmst_aggregate_options options = {sizeof options, draw_device(device), draw_integer(draw_below(5)),
                                      draw_mask(pixels, 1), draw_one_in(2) ? &zero : NULL};
    const nmst_aggregate_options *given = draw_options(&options, &defaults);
    type = options.statistic < NMST_STATISTIC_COUNT ? draw_real_type() : type;
    type = options.statistic == NMST_STATISTIC_COUNT ? draw_index_type() : type;
    nmst_image target = {*bent(draw_output(type, channels, count)), NULL};
    target.masked = draw_one_in(2) ? bent(draw_output(NMST_BOOL, channels, count)) : NULL;
    const nmst_array *cells = bent_or_null(drawn);
    if (!succeeded(nmst_geo_aggregate(cells, draw_folly() ? NULL : &source, given, draw_call(), &target))) {
        return;
    }
    for (i64 channel = 0; channel < source.values.rows; channel++) {
        for (i64 cell = target.values.columns - 1; cell >= 0; cell -= checked_step(count)) {
            check_cell(cells, &source, &options, &target, channel, cell);
        }
    }
}

void fuzz_aggregate(const char *device) {
    (draw_one_in(3) ? fuzz_cells : fuzz_statistics)(device);
}
