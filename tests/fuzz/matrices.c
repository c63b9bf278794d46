/* Distances, condensed distances and RBF values. */
#include <float.h>

#include "cases.h"

typedef enum {
    PLAIN,
    CONDENSED,
    RBF
} matrix_kind;

typedef struct {
    matrix_kind kind;
    const nmst_array *x;
    const nmst_array *y;
    const nmst_array *out;
    double gamma;
    bool is_squared;
} matrix;

static void check_value(const matrix *self, double found, double squared) {
    bool is_narrow = self->out->type == NMST_FLOAT32;
    double bound = is_narrow ? 1e-5 : 1e-12;
    double expected = self->is_squared ? squared : sqrt(squared);
    if (isnan(squared)) {
        EXPECT(isnan(found));
        return;
    }
    EXPECT(found >= 0);
    if (self->kind == RBF) {
        EXPECT(is_close(found, exp(-self->gamma * squared), 0, bound));
    } else if (expected >= (is_narrow ? FLT_MIN : DBL_MIN) && expected < (is_narrow ? FLT_MAX / 2 : INFINITY)) {
        EXPECT(is_close(found, expected, self->is_squared ? 2 * bound : bound, 0));
    }
}

static void check_matrix(const matrix *self) {
    const nmst_array *y = self->y ? self->y : self->x;
    i64 m = self->x->rows;
    for (i64 row = m - 1; row >= 0; row -= checked_step(m)) {
        for (i64 column = self->kind == CONDENSED ? row + 1 : 0; column < y->rows; column++) {
            double found = self->kind == CONDENSED
                               ? real_at(self->out, row * m - row * (row + 1) / 2 + column - row - 1, 0)
                               : real_at(self->out, row, column);
            check_value(self, found, oracle_squared(self->x, row, y, column, NULL));
            if (!self->y && self->kind != CONDENSED && !isnan(found)) {
                EXPECT(found == real_at(self->out, column, row) && (row != column || found == (self->kind == RBF)));
            }
        }
    }
}

static void check_clouds(matrix whole, i64 clouds) {
    i64 m = whole.x->rows / clouds;
    i64 n = whole.y ? whole.y->rows / clouds : m;
    for (i64 cloud = 0; cloud < clouds && m > 0; cloud++) {
        nmst_array x = array_rows(whole.x, cloud * m, m);
        nmst_array y = whole.y ? array_rows(whole.y, cloud * n, n) : x;
        nmst_array out = clouds > 1 ? array_rows(whole.out, cloud * m, m) : *whole.out;
        check_matrix(&(matrix){whole.kind, &x, whole.y ? &y : NULL, &out, whole.gamma, whole.is_squared});
    }
}

void fuzz_matrix(const char *device) {
    const nmst_matrix_options defaults = NMST_MATRIX_OPTIONS_INIT;
    nmst_matrix_options options = defaults;
    matrix self = {.kind = (matrix_kind)draw_below(3)};
    i64 d = draw_size(1, 300);
    i64 clouds = self.kind != CONDENSED && draw_one_in(3) ? draw_size(1, 20) : 1;
    i64 m = clouds * draw_size(0, 270 / clouds);
    bool has_y = self.kind != CONDENSED && !draw_one_in(3);
    i64 n = has_y ? clouds * draw_size(0, 270 / clouds) : m;
    nmst_array x = draw_points(draw_type(), m, d);
    nmst_array y = has_y ? draw_points(draw_one_in(2) ? x.type : draw_type(), n, d) : x;
    nmst_type type = element_is_wide(x.type) || element_is_wide(y.type) || draw_one_in(4) ? NMST_FLOAT64 : NMST_FLOAT32;
    double usual = m && n ? oracle_squared(&x, 0, &y, n - 1, NULL) : 1;
    self.gamma = draw_real(usual > 1e-300 ? 1 / usual : 1);
    self.x = bent_or_null(x);
    self.y = has_y ? bent(y) : NULL;
    self.out =
        bent_or_null(self.kind == CONDENSED ? draw_output(type, m * (m - 1) / 2, 1) : draw_output(type, m, n / clouds));
    options.device = draw_device(device);
    options.squared = draw_integer(self.kind != RBF && draw_one_in(2));
    options.invalid = (nmst_invalid)draw_integer(draw_below(2));
    options.clouds = draw_integer(clouds > 1 ? clouds : 0);
    const nmst_matrix_options *given = clouds > 1 ? &options : draw_options(&options, &defaults);
    const nmst_call_options *limits = draw_call();
    self.is_squared = options.squared;
    if (succeeded(self.kind == PLAIN       ? nmst_cdist(self.x, self.y, given, limits, self.out)
                  : self.kind == CONDENSED ? nmst_pdist(self.x, given, limits, self.out)
                                           : nmst_rbf(self.x, self.y, self.gamma, given, limits, self.out))) {
        check_clouds(self, MAX(options.clouds, 1));
    }
}
