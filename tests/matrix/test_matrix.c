/* Small matrices that reach every kernel, for the sanitizers and Oclgrind; then refusals, failures and limits. */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "support.h"

#define GAMMA 0.25

typedef enum {
    PLAIN,
    SQUARED,
    RBF,
    CONDENSED
} matrix_form;

typedef struct {
    nmst_type type;
    int m;
    int n; /* 0 for x against itself */
    int d;
    matrix_form form;
    const char *filter;
} matrix_case;

static const matrix_case cases[] = {
    {NMST_FLOAT32, 1, 1, 1, PLAIN, "auto"},      {NMST_FLOAT32, 37, 131, 3, PLAIN, "auto"},
    {NMST_FLOAT64, 35, 0, 2, RBF, "auto"},       {NMST_FLOAT32, 40, 0, 3, CONDENSED, "auto"},
    {NMST_FLOAT32, 13, 18, 133, SQUARED, "off"}, {NMST_FLOAT32, 33, 0, 35, PLAIN, "float32"},
    {NMST_FLOAT32, 7, 19, 133, RBF, "float32"},  {NMST_FLOAT64, 21, 0, 35, CONDENSED, "float32"},
    {NMST_FLOAT32, 19, 13, 70, SQUARED, "mma"},  {NMST_FLOAT32, 19, 0, 70, PLAIN, "wgmma"},
};

typedef struct {
    matrix_case shape;
    nmst_array x;
    nmst_array y;
    nmst_array out;
    nmst_matrix_options options;
    nmst_call_options call;
} matrix;

static matrix matrix_new(const char *device, matrix_case shape) {
    matrix self = {.shape = shape, .options = NMST_MATRIX_OPTIONS_INIT, .call = NMST_CALL_OPTIONS_INIT};
    self.x = random_points(shape.type, shape.m, shape.d);
    self.y = shape.n ? random_points(shape.type, shape.n, shape.d) : self.x;
    self.out = shape.form == CONDENSED ? new_array(shape.type, shape.m * (shape.m - 1) / 2, 1)
                                       : new_array(shape.type, shape.m, self.y.rows);
    self.options.device = device;
    self.options.squared = shape.form == SQUARED;
    set_variable("NEARMOST_FILTER", shape.filter);
    return self;
}

static void matrix_free(matrix *self) {
    free(self->x.data);
    free(self->shape.n ? self->y.data : NULL);
    free(self->out.data);
}

static nmst_status matrix_run(void *context) {
    const matrix *self = context;
    const nmst_array *x = LOCATED(self->x);
    const nmst_array *y = self->shape.n ? LOCATED(self->y) : NULL;
    const nmst_array *out = LOCATED(self->out);
    memset(self->out.data, 0xFF, (size_t)(self->out.rows * self->out.row_stride));
    if (self->shape.form == CONDENSED) {
        return nmst_pdist(x, &self->options, &self->call, out);
    }
    return self->shape.form == RBF ? nmst_rbf(x, y, GAMMA, &self->options, &self->call, out)
                                   : nmst_cdist(x, y, &self->options, &self->call, out);
}

static void matrix_verify(const matrix *self) {
    matrix_case shape = self->shape;
    double bound = shape.type == NMST_FLOAT32 ? 1e-5 : 1e-12;
    int64_t position = 0;
    for (int64_t i = 0; i < shape.m; i++) {
        for (int64_t j = shape.form == CONDENSED ? i + 1 : 0; j < self->y.rows; j++) {
            double squared = oracle_squared(&self->x, i, &self->y, j, NULL);
            double found = shape.form == CONDENSED ? real_at(&self->out, position++, 0) : real_at(&self->out, i, j);
            if (shape.form == RBF) {
                EXPECT(fabs(found - exp(-GAMMA * squared)) <= bound);
            } else {
                EXPECT(fabs((shape.form == SQUARED ? sqrt(found) : found) - sqrt(squared)) <= bound * sqrt(squared));
            }
            EXPECT(shape.n || shape.form == CONDENSED || found == real_at(&self->out, j, i));
        }
    }
}

static nmst_status run_and_verify(void *context) {
    matrix *self = context;
    memset(self->out.data, 0xFF, (size_t)array_bytes(&self->out));
    TRY(matrix_run(self));
    matrix_verify(self);
    return NMST_OK;
}

static void fail_matrix(matrix *self) {
    fail_each_allocation(run_and_verify, self);
}

static int stop(const nmst_progress *progress) {
    return progress->done > 0;
}

/* The result alone is larger than the limit. */
static void limit_and_cancel(matrix *self) {
    self->call.memory = 120000;
    self->call.threads = 3;
    i64 before = memory_in_use();
    memory_take_peak();
    EXPECT_OK(matrix_run(self));
    EXPECT(memory_take_peak() - before <= self->call.memory);
    matrix_verify(self);
    before = memory_in_use();
    self->call.progress = stop;
    EXPECT(matrix_run(self) == NMST_CANCELLED);
    EXPECT(memory_in_use() == before);
}

static void refuse(const matrix *self) {
    nmst_matrix_options squared = {.size = sizeof squared, .squared = 1};
    nmst_matrix_options unsized = {0};
    nmst_array endless = {self->x.data, NMST_FLOAT32, NMST_HOST, 1LL << 40, 1, 0, 0};
    EXPECT(nmst_cdist(NULL, &self->y, NULL, NULL, &self->out) == NMST_ERROR_VALUE);
    EXPECT(nmst_cdist(&self->x, &self->y, NULL, NULL, NULL) == NMST_ERROR_VALUE);
    EXPECT(nmst_cdist(&self->y, &self->x, NULL, NULL, &self->out) == NMST_ERROR_VALUE);
    EXPECT(nmst_cdist(&self->x, &self->y, &unsized, NULL, &self->out) == NMST_ERROR_VALUE);
    EXPECT(nmst_pdist(&self->x, NULL, NULL, &self->out) == NMST_ERROR_VALUE);
    EXPECT(nmst_pdist(&endless, NULL, NULL, &self->out) == NMST_ERROR_VALUE);
    EXPECT(nmst_rbf(&self->x, &self->y, 1, &squared, NULL, &self->out) == NMST_ERROR_VALUE);
    EXPECT(nmst_rbf(&self->x, &self->y, NAN, NULL, NULL, &self->out) == NMST_ERROR_VALUE);
}

int main(int count, char **arguments) {
    const char *device = device_or_skip(count, arguments);
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        matrix next = matrix_new(device, cases[i]);
        EXPECT_OK(matrix_run(&next));
        matrix_verify(&next);
        matrix_free(&next);
    }

    matrix small = matrix_new(device, (matrix_case){NMST_FLOAT32, 7, 9, 33, PLAIN, "float32"});
    fail_matrix(&small);
    refuse(&small);
    matrix_free(&small);
    small = matrix_new(device, (matrix_case){NMST_FLOAT64, 6, 0, 2, CONDENSED, "off"});
    fail_matrix(&small);
    matrix_free(&small);

    matrix large = matrix_new(device, (matrix_case){NMST_FLOAT64, 130, 0, 3, PLAIN, "auto"});
    limit_and_cancel(&large);
    matrix_free(&large);
    return 0;
}
