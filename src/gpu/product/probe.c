/* The self-test of a tensor-core loop. Makers do not promise how these units round, so each device is asked.
 *
 * A row starts with a large pair, and goes on with values so much smaller that their products fall near the last
 * digit of the sum, where truncation loses most. The right operand holds the same rows with each pair swapped, so
 * the product is also symmetric, unless the order inside a pair matters. Matrices rely on that. Its second half
 * repeats the first, with terms from far below the products to far above. */
#include "base/memory.h"
#include "gpu/product/product.h"

enum {
    MOST_DEPTH = 208, /* several stages of either loop, and a part of one */
    LARGE_EXPONENT = 28,
    UNTESTED = 0,
    PASSED,
    FAILED
};

typedef struct {
    u16 left[MOST_DEPTH * LEFT_ROWS];
    u16 right[MOST_DEPTH * RIGHT_ROWS];
    term_chunk terms[RIGHT_ROWS];
    float products[LEFT_ROWS][RIGHT_ROWS];
    double values[LEFT_ROWS][MOST_DEPTH];
    double norms[LEFT_ROWS];
    u32 gap;
} probe;

/* A quarter of the rows have mixed signs, so that their sums cancel. */
static u16 probe_value(u32 row, u32 column, u32 gap) {
    bool is_large = column == 0 || column == gap;
    u32 hash = (u32)((row * MOST_DEPTH + column + 1) * 0x9E3779B97F4A7C15U >> 40);
    u32 exponent = LARGE_EXPONENT - (is_large ? 0 : row / 4 % 16);
    u32 sign = row % 4 == 3 ? hash >> 12 & 1 : 0;
    return (u16)(sign << 15 | exponent << 10 | (row % 4 == 0 && !is_large ? 1023 : hash & 1023));
}

static i64 operand_position(i64 row, i64 column, i64 tile_rows) {
    return (column / CHUNK_COLUMNS * tile_rows + row) * CHUNK_COLUMNS + column % CHUNK_COLUMNS;
}

static void fill_operands(probe *self, u32 depth) {
    for (u32 row = 0; row < LEFT_ROWS; row++) {
        double norm = 0;
        for (u32 column = 0; column < depth; column++) {
            u16 bits = probe_value(row, column, self->gap);
            self->left[operand_position(row, column, LEFT_ROWS)] = bits;
            self->right[operand_position(row, column ^ self->gap, RIGHT_ROWS)] = bits;
            self->right[operand_position(RIGHT_ROWS - 1 - row, column ^ self->gap, RIGHT_ROWS)] = bits;
            self->values[row][column] = double_of_half(bits);
            norm += double_of_half(bits) * double_of_half(bits);
        }
        self->norms[row] = sqrt(norm);
        self->terms[RIGHT_ROWS - 1 - row] = term_split((float)ldexp(row % 3 ? norm : -norm, (int)(row / 2) - 32));
    }
}

static bool products_are_right(const probe *self, u32 depth) {
    bool right = true;
    for (u32 i = 0; i < LEFT_ROWS; i++) {
        for (u32 j = 0; j < LEFT_ROWS; j++) {
            float found = self->products[i][j];
            double term = term_value(self->terms[RIGHT_ROWS - 1 - j]);
            double slip = self->products[i][RIGHT_ROWS - 1 - j] - (found - term);
            right &= found == self->products[j][i] && fabs(slip) <= SUBTRACTION_ERROR * fmax(fabsf(found), fabs(term));
            if (j <= i) {
                double exact = 0;
                for (u32 column = 0; column < depth; column++) {
                    exact += self->values[i][column] * self->values[j][column ^ self->gap];
                }
                right &= fabs(found - exact) <= product_error(depth) * self->norms[i] * self->norms[j];
            }
        }
    }
    return right;
}

static bool passes_at(gpu_queue *work, filter_kind loop, probe *self, u32 depth) {
    int block_count = work->block_count;
    self->gap = gpu_pair_gap(loop);
    fill_operands(self, depth);
    void *left = queue_upload(work, self->left, sizeof self->left);
    void *right = queue_upload(work, self->right, sizeof self->right);
    void *terms = queue_upload(work, self->terms, sizeof self->terms);
    void *products = queue_allocate(work, sizeof self->products);
    product_arguments product = gpu_product_of(work, LEFT_ROWS, RIGHT_ROWS, depth, 1);
    program_name program;
    LAUNCH(work, gpu_product_call(work, loop, "probe", "store_products", product, &program), product, left, right,
           terms, products);
    queue_read(work, products, self->products, sizeof self->products);
    queue_rewind(work, block_count);
    return products_are_right(self, depth);
}

bool gpu_probe_passes(gpu_queue *work, filter_kind loop) {
    atomic_int *verdict = work->device->verdicts + (loop == FILTER_WGMMA);
    if (*verdict == UNTESTED && work->status == NMST_OK) {
        probe *self = memory_allocate_zeroed(sizeof *self);
        queue_fail(work, self ? NMST_OK : NMST_ERROR_MEMORY);
        bool passes = self && passes_at(work, loop, self, STEP_COLUMNS) && passes_at(work, loop, self, MOST_DEPTH);
        memory_free(self);
        if (work->status == NMST_OK) {
            *verdict = passes ? PASSED : FAILED;
        }
    }
    return *verdict == PASSED;
}
