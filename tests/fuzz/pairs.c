/* Pairs, in cells that are small enough for plain loops to try every image. */
#include "cases.h"

enum {
    MOST_PAIR_CLOUDS = 4,
    MOST_SHIFT = 3
};

/* The range of the coordinates, or a thousandth of their size if that is more. */
static double extent_of(const nmst_array *points) {
    double low = INFINITY;
    double high = -INFINITY;
    for (i64 i = 0; i < array_size(points); i++) {
        low = fmin(low, real_at(points, i / points->columns, i % points->columns));
        high = fmax(high, real_at(points, i / points->columns, i % points->columns));
    }
    return high >= low ? fmax(high - low, 1e-3 * fmax(fabs(low), fabs(high))) : 0;
}

/* Its rows have at least `side` on the diagonal, and at most an eighth of that beside it. */
static nmst_array draw_cells(i64 count, i64 d, double side) {
    nmst_array cells = draw_output(NMST_FLOAT64, count * d, d);
    bool is_skewed = !draw_one_in(3);
    for (i64 i = 0; i < count * d * d; i++) {
        double value = i / d % d == i % d ? (1 + (double)draw_below(3) / 2) * (draw_one_in(4) ? -1 : 1)
                                          : is_skewed * (draw_unit() - 0.5) / 4;
        element_store_real(host_at(&cells, i / d, i % d), TYPE_FLOAT64, side * value);
    }
    return cells;
}

static void read_cell(listed_pairs *listed, const nmst_pairs_options *options, i64 cloud) {
    const nmst_array *flags = options->periodic;
    i64 d = listed->points.columns;
    for (i64 k = 0; options->cell && k < d; k++) {
        bool repeats = !flags || real_at(flags, flags->rows > 1 ? cloud : 0, flags->columns > 1 ? k : 0) != 0;
        for (i64 axis = 0; axis < d; axis++) {
            listed->cell[k][axis] =
                repeats ? real_at(options->cell, (options->cell->rows > d) * cloud * d + k, axis) : 0;
        }
    }
}

static const nmst_array *draw_result(nmst_type type, i64 rows, i64 columns) {
    return draw_one_in(6) ? NULL : bent(draw_output(type, rows, columns));
}

void fuzz_pairs(const char *device) {
    nmst_pairs_options options = NMST_PAIRS_OPTIONS_INIT;
    bool is_batch = draw_one_in(2);
    bool has_cell = !draw_one_in(4);
    i64 clouds = is_batch ? draw_size(1, MOST_PAIR_CLOUDS) : 1;
    i64 d = 2 + draw_below(2);
    i64 starts[MOST_CLOUDS + 1];
    options.offsets = draw_clouds(clouds, has_cell && d == 3 ? 100 : 400, !is_batch || draw_one_in(2), starts);
    options.clouds = options.offsets || !is_batch ? 0 : clouds;
    nmst_array sound = draw_points(draw_type(), starts[clouds], d);
    double extent = extent_of(&sound);
    has_cell &= extent > 1e-100 && extent < 1e148;
    /* No two points are more than about two cells apart, and the radius is under one more. */
    options.cell = has_cell ? kept(draw_cells(draw_one_in(2) ? clouds : 1, d, 0.7 * extent)) : NULL;
    options.periodic = draw_one_in(2)
                           ? kept(draw_between(NMST_BOOL, draw_one_in(2) ? clouds : 1, draw_one_in(4) ? 1 : d, 0, 1))
                           : NULL;
    double radius =
        extent < 1e151 ? 0.7 * extent * (draw_one_in(2) ? pow(draw_unit(), 2) : (double)draw_below(3) / 2) : 1;
    options.squared = draw_below(2);
    options.radius = options.squared ? radius * radius : radius;
    options.radius = has_cell ? options.radius : draw_real(options.radius);
    options.half = draw_below(2);
    options.device = draw_device(device);
    const nmst_array *points = bent_or_null(sound);
    nmst_pairs *pairs = NULL;
    int64_t count = -1;
    if (!succeeded(nmst_pairs_create(points, &options, draw_call(), &pairs, &count))) {
        EXPECT(!pairs);
        return;
    }
    draw_at(points->location);
    listed_pairs listed = {
        .most_shift = MOST_SHIFT, .radius = options.radius, .is_squared = options.squared, .is_half = options.half};
    listed.first = draw_result(draw_index_type(), count, 1);
    listed.second = bent(draw_output(draw_index_type(), count, 1));
    listed.distances = draw_result(draw_real_type(), count, 1);
    listed.shifts = draw_result(NMST_INT32, count, points->columns);
    bool is_written =
        succeeded(nmst_pairs_write(pairs, draw_call(), listed.first, listed.second, listed.distances, listed.shifts));
    nmst_pairs_destroy(pairs);
    /* Points that were bent to another type no longer suit the cell. */
    if (is_written && points->type == sound.type) {
        i64 entry = 0;
        for (i64 cloud = 0; cloud < clouds; cloud++) {
            i64 size = options.offsets ? starts[cloud + 1] - starts[cloud] : points->rows / clouds;
            listed.first_row = options.offsets ? starts[cloud] : cloud * size;
            listed.points = array_rows(points, listed.first_row, size);
            read_cell(&listed, &options, cloud);
            entry = expect_pairs(&listed, entry);
        }
        EXPECT(entry == count);
    }
}
