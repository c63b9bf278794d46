/* Projected grids: their fits, their windows and their culling, and searches of them. */
#include <stdlib.h>

#include "cases.h"
#include "geo/window.h"

/* An orthographic view of the globe, which has a limb and may show a pole. */
typedef struct {
    double pixel; /* in the globe's radii */
    double row;   /* of the view's centre */
    double column;
    double tilt;
} view;

static void see(const view *self, double *x, double *y) {
    double right = (*x - self->column) * self->pixel;
    double up = (self->row - *y) * self->pixel;
    double out = sqrt(1 - right * right - up * up);
    double front = out * cos(self->tilt) - up * sin(self->tilt);
    *x = atan2(right, front) * 180 / M_PI;
    *y = atan2(up * cos(self->tilt) + out * sin(self->tilt), hypot(right, front)) * 180 / M_PI;
}

static int project(const nmst_projection *asked) {
    for (i64 i = 0; i < asked->count; i++) {
        see(asked->data, asked->x + i, asked->y + i);
    }
    return 0;
}

static double gap_between(const double *a, const double *b) {
    return sqrt(pow(a[0] - b[0], 2) + pow(a[1] - b[1], 2) + pow(a[2] - b[2], 2)) * NMST_EARTH_RADIUS;
}

static void true_vector(const view *seen, i64 row, i64 column, double *vector) {
    double degrees[2] = {(double)column, (double)row};
    see(seen, degrees, degrees + 1);
    nmst_places place = {nmst_host_array(degrees, NMST_FLOAT64, 1, 1),
                         nmst_host_array(degrees + 1, NMST_FLOAT64, 1, 1)};
    nmst_array out = nmst_host_array(vector, NMST_FLOAT64, 1, 3);
    EXPECT_OK(nmst_geo_unit_vectors(&place, NULL, &out));
}

/* Only a pixel beyond the radius may have lost its position, or lie outside a cropped window. */
static void check_positions(const nmst_grid_options *options, nmst_window held, const double *vectors,
                            const double *near) {
    nmst_window asked = options->window ? *options->window : (nmst_window){0, 0, options->rows, options->columns};
    for (i64 pixel = 0; pixel < asked.rows * asked.columns; pixel += 1 + draw_below(200)) {
        i64 row = asked.first_row + pixel / asked.columns - held.first_row;
        i64 column = asked.first_column + pixel % asked.columns - held.first_column;
        bool is_held = row >= 0 && row < held.rows && column >= 0 && column < held.columns;
        const double *found = is_held ? vectors + 3 * (row * held.columns + column) : (double[]){NAN, NAN, NAN};
        double expected[3] = {0};
        true_vector(options->project_data, row + held.first_row, column + held.first_column, expected);
        bool may_be_lost = isnan(expected[0]) || (options->near && !(gap_between(expected, near) < options->radius));
        EXPECT(isnan(found[0]) ? may_be_lost : gap_between(found, expected) <= 1e-4);
    }
}

/* Each pixel that has a position is its own nearest, or as near as one that comes before it. */
static void search_itself(const char *device, const nmst_places *places, const double *vectors, i64 count) {
    nmst_index_options options = NMST_INDEX_OPTIONS_INIT;
    options.device = device;
    options.method = count < 2000 ? (nmst_method)draw_below(3) : NMST_METHOD_TREE;
    nmst_index *index = NULL;
    nmst_array distances = draw_output(NMST_FLOAT64, count, 1);
    nmst_array indices = draw_output(NMST_INT32, count, 1);
    if (succeeded(nmst_geo_index_create(places, &options, draw_call(), &index)) &&
        succeeded(nmst_geo_index_query(index, places, NULL, draw_call(), &distances, &indices))) {
        for (i64 pixel = 0; pixel < count; pixel++) {
            i64 found = index_at(&indices, pixel, 0);
            EXPECT(isnan(vectors[3 * pixel]) ? found == -1
                                             : found >= 0 && found <= pixel && real_at(&distances, pixel, 0) == 0);
        }
    }
    nmst_index_destroy(index);
}

void fuzz_grid(const char *device) {
    draw_at(NMST_HOST);
    i64 rows = 1 + draw_size(0, 150);
    i64 columns = 1 + draw_size(0, 150);
    view seen = {pow(10, -1 - 5 * draw_unit()), 300 * draw_unit() - 75, 300 * draw_unit() - 75,
                 M_PI / 2 * fmin(1, 1.2 * draw_unit())};
    nmst_window window = {draw_below(rows), draw_below(columns), 0, 0};
    window.rows = draw_integer(1 + draw_below(rows - window.first_row));
    window.columns = draw_integer(1 + draw_below(columns - window.first_column));
    double degrees[2] = {(double)draw_below(columns), (double)draw_below(rows)};
    double near_vector[3] = {0};
    true_vector(&seen, (i64)degrees[1], (i64)degrees[0], near_vector);
    see(&seen, degrees, degrees + 1);
    nmst_places near = {nmst_host_array(degrees, NMST_FLOAT64, 1, 1), nmst_host_array(degrees + 1, NMST_FLOAT64, 1, 1)};
    nmst_grid_options options = {sizeof options,
                                 draw_folly() ? -rows : rows,
                                 columns,
                                 draw_folly() ? NULL : project,
                                 &seen,
                                 draw_one_in(2) ? &window : NULL,
                                 draw_one_in(2) ? &near : NULL,
                                 draw_real(40 * draw_unit() * seen.pixel * NMST_EARTH_RADIUS),
                                 draw_below(2)};
    nmst_grid *grid = NULL;
    nmst_window held;
    nmst_places places;
    nmst_status status = nmst_geo_grid_create(&options, draw_call(), &grid, &held);
    if (succeeded(status)) {
        i64 count = held.rows * held.columns;
        nmst_array vectors = new_array(NMST_FLOAT64, count, 3);
        EXPECT_OK(nmst_geo_grid_places(grid, &places));
        EXPECT_OK(nmst_geo_unit_vectors(&places, NULL, &vectors));
        check_positions(&options, held, vectors.data, near_vector);
        search_itself(device, &places, vectors.data, count);
        if (succeeded(nmst_geo_overlap(&places, &near, options.radius, draw_call(), &window))) {
            for (i64 pixel = 0; pixel < count; pixel++) {
                nmst_window own = {pixel / held.columns, pixel % held.columns, 1, 1};
                EXPECT(window_holds(window, own) ||
                       !(gap_between((double *)vectors.data + 3 * pixel, near_vector) < options.radius));
            }
        }
        free(vectors.data);
    }
    nmst_geo_grid_destroy(grid);
}
