/* Corners, interpolation with any corners, and both in one pass. */
#include "cases.h"

typedef struct {
    nmst_places source;
    nmst_places places;
    nmst_image image;
    nmst_interpolate_options options;
    nmst_array corners;
    nmst_array fractions;
    double radius;
} scene;

static nmst_array shaped(nmst_array like, i64 rows, i64 columns) {
    return draw_output(like.type, rows, columns);
}

/* A mesh whose pixels stray, at times so far that it folds. It may go round the globe, and reach a pole. */
static nmst_places draw_mesh(i64 rows, i64 columns, double step, double stray) {
    nmst_places mesh = {.lon = draw_output(draw_real_type(), rows, columns)};
    draw_at(mesh.lon.location);
    mesh.lat = shaped(mesh.lon, rows, columns);
    draw_at(ANYWHERE);
    for (i64 pixel = 0; pixel < rows * columns; pixel++) {
        i64 row = pixel / columns;
        i64 column = pixel % columns;
        double lon = fmod(170 + step * ((double)column + stray * draw_unit()), 360);
        double lat = 90 - step * ((double)row + stray * draw_unit());
        element_store_real(host_at(&mesh.lon, row, column), mesh.lon.type, draw_one_in(60) ? NAN : lon);
        element_store_real(host_at(&mesh.lat, row, column), mesh.lat.type, lat);
    }
    return mesh;
}

static i64 corner_pixel(const scene *self, i64 row, int corner) {
    i64 columns = self->options.columns;
    i64 first = index_at(&self->corners, row, 0);
    return (first / columns + corner / 2) * columns % self->image.values.columns + (first + corner % 2) % columns;
}

static double corner_weight(const scene *self, i64 row, int corner) {
    double down = real_at(&self->fractions, row, 0);
    double across = real_at(&self->fractions, row, 1);
    return (corner / 2 ? down : 1 - down) * (corner % 2 ? across : 1 - across);
}

static void add_vector(const nmst_places *places, i64 number, double weight, double *sum) {
    double lon = real_at(&places->lon, number / places->lon.columns, number % places->lon.columns) * M_PI / 180;
    double lat = real_at(&places->lat, number / places->lon.columns, number % places->lon.columns) * M_PI / 180;
    sum[0] += weight * cos(lat) * cos(lon);
    sum[1] += weight * cos(lat) * sin(lon);
    sum[2] += weight * sin(lat);
}

/* The blend of the corners' own positions points at the target. */
static void check_corners(const scene *self) {
    for (i64 row = 0; row < self->corners.rows; row++) {
        EXPECT(index_at(&self->corners, row, 0) >= -1 && index_at(&self->corners, row, 0) < self->image.values.columns);
        if (index_at(&self->corners, row, 0) < 0) {
            continue;
        }
        double blend[3] = {0};
        double target[3] = {0};
        add_vector(&self->places, row, 1, target);
        for (int corner = 0; corner < 4; corner++) {
            double weight = corner_weight(self, row, corner);
            EXPECT(weight >= 0 && weight <= 1);
            if (weight > 0) {
                add_vector(&self->source, corner_pixel(self, row, corner), weight, blend);
            }
        }
        double length = hypot(hypot(blend[0], blend[1]), blend[2]);
        for (int axis = 0; axis < 3; axis++) {
            EXPECT(is_close(blend[axis] / length, target[axis], 0, 1e-5));
        }
    }
}

static void check_value(const scene *self, const nmst_image *target, i64 channel, i64 row) {
    i64 first = index_at(&self->corners, row, 0);
    double sum = 0;
    double total = 0;
    bool is_void = false;
    for (int corner = 0; corner < 4 && first >= 0 && first < self->image.values.columns; corner++) {
        i64 pixel = corner_pixel(self, row, corner);
        double weight = corner_weight(self, row, corner);
        double value = real_at(&self->image.values, channel, pixel);
        bool is_hidden = is_masked(&self->image, channel, pixel) ||
                         (self->options.mask && real_at(self->options.mask, pixel, 0) != 0);
        if (fabs(value) > 100 || !(weight >= 0 && weight <= 1)) {
            return;
        }
        if (weight > 0 && !(self->options.skip_missing && (is_hidden || isnan(value)))) {
            sum += weight * value;
            total += weight;
            is_void |= is_hidden;
        }
    }
    is_void |= total == 0;
    EXPECT(!target->masked || is_masked(target, channel, row) == is_void);
    EXPECT(is_close(real_at(&target->values, channel, row), is_void ? NAN : sum / total, 0, 1e-4));
}

static void check_values(const scene *self, const nmst_image *target) {
    for (i64 row = 0; row < self->corners.rows; row++) {
        for (i64 channel = 0; channel < self->image.values.rows; channel++) {
            check_value(self, target, channel, row);
        }
    }
}

static nmst_image draw_target(const scene *self) {
    draw_at(self->image.values.location);
    nmst_image target = {*bent(draw_output(draw_real_type(), self->image.values.rows, self->corners.rows)), NULL};
    target.masked = draw_one_in(2) ? kept(draw_output(NMST_BOOL, self->image.values.rows, self->corners.rows)) : NULL;
    return target;
}

static void interpolate(scene *self) {
    nmst_image target = draw_target(self);
    nmst_interpolate_options options = self->options;
    options.columns = draw_integer(options.columns);
    if (succeeded(nmst_geo_interpolate(bent_or_null(self->corners), bent_or_null(self->fractions), &self->image,
                                       &options, draw_call(), &target)) &&
        options.columns == self->options.columns && target.values.columns == self->corners.rows) {
        check_values(self, &target);
    }
}

static void use_index(scene *self, nmst_index *index, const char *device) {
    nmst_query_options query = {sizeof query, self->radius, self->options.mask, 0, NULL};
    nmst_corner_options options = {sizeof options, device, self->radius};
    nmst_array nearest = shaped(self->corners, self->corners.rows, 1);
    if (!succeeded(nmst_geo_index_query(index, &self->places, &query, draw_call(), NULL, &nearest)) ||
        !succeeded(nmst_geo_corners(&self->source, &self->places, &nearest, &options, draw_call(), &self->corners,
                                    &self->fractions))) {
        return;
    }
    check_corners(self);
    interpolate(self);
    nmst_image target = draw_target(self);
    nmst_resample_options streamed = {sizeof streamed, self->radius, 0, self->options.mask, self->options.skip_missing};
    nmst_blend_options blend = {sizeof blend, 0, NULL, NMST_BLEND_BILINEAR, 2};
    if (succeeded(nmst_geo_resample(index, &self->image, &self->places, &streamed, &blend, draw_call(), &target))) {
        check_values(self, &target);
    }
}

/* Any nearest pixels will do to start from, and any corners to interpolate in. */
static void use_anything(scene *self, const char *device) {
    i64 count = self->corners.rows;
    nmst_array nearest = shaped(self->corners, count, 1);
    for (i64 row = 0; row < count; row++) {
        i64 pixel = draw_integer(draw_below(self->image.values.columns + 2) - 1);
        element_store_count(host_at(&nearest, row, 0), nearest.type, pixel);
    }
    nmst_corner_options options = {sizeof options, draw_device(device), draw_real(self->radius)};
    if (succeeded(nmst_geo_corners(draw_folly() ? NULL : &self->source, &self->places, bent_or_null(nearest), &options,
                                   draw_call(), &self->corners, &self->fractions))) {
        check_corners(self);
    }
    draw_at(self->image.values.location);
    self->corners = shaped(nearest, count, 1);
    self->fractions = draw_between(NMST_FLOAT64, count, 2, 0, 1);
    for (i64 row = 0; row < count; row++) {
        element_store_count(host_at(&self->corners, row, 0), nearest.type, index_at(&nearest, row, 0));
    }
    if (self->fractions.row_stride && self->fractions.column_stride) {
        interpolate(self);
    }
}

void fuzz_bilinear(const char *device) {
    i64 rows = draw_size(0, 12);
    i64 columns = draw_size(1, 30);
    double step = draw_one_in(2) ? 360.0 / (double)MAX(columns, 14) : pow(10, -3 * draw_unit());
    scene self = {.source = draw_mesh(rows, columns, step, (double)draw_below(3) * 0.7),
                  .places = draw_mesh(draw_size(0, 6), draw_size(0, 40), step * 0.8, 1),
                  .radius = draw_one_in(4) ? INFINITY : step * 2e5 * draw_unit()};
    i64 channels = draw_size(0, 3);
    i64 count = array_size(&self.places.lon);
    self.image.values = draw_between(draw_type(), channels, rows * columns, 1, 100);
    draw_at(self.image.values.location);
    self.image.masked = draw_one_in(2) ? kept(draw_between(NMST_BOOL, channels, rows * columns, 0, 1)) : NULL;
    const nmst_array *mask = draw_one_in(3) ? kept(draw_between(NMST_BOOL, rows * columns, 1, 0, 1)) : NULL;
    self.options = (nmst_interpolate_options){sizeof self.options, columns, mask, draw_below(2), NULL};
    self.corners = draw_output(draw_index_type(), count, 1);
    self.fractions = draw_output(NMST_FLOAT64, count, 2);
    nmst_index_options options = NMST_INDEX_OPTIONS_INIT;
    options.device = device;
    nmst_index *index = NULL;
    if (draw_one_in(3)) {
        use_anything(&self, device);
    } else if (succeeded(nmst_geo_index_create(&self.source, &options, draw_call(), &index))) {
        use_index(&self, index, device);
    }
    nmst_index_destroy(index);
}
