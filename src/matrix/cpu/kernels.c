/* The matrix kernels, for one instruction set and one value of REAL_BITS. */
#include <string.h>

#include "matrix/cpu/entry.h"
#include "matrix/cpu/tile.h"

/* Costs, in doubts: each takes one reference distance. */
enum {
    MOST_DOUBTS = TILE_SUMS / 3, /* a tile of direct differences */
    PRODUCT_SAVING = MOST_DOUBTS / 3,
    FIRST_CREDIT = 4 * MOST_DOUBTS
};

#define LARGEST_REAL BY_TYPE(FLT_MAX, DBL_MAX)

/* What turns a scaled squared distance into an entry. */
typedef struct {
    int form;
    real factor;
    real ceiling; /* beyond it, the reference says whether an entry overflows */
} finish;

static finish finish_of(const matrix_frame *frame) {
    const matrix_job *job = frame->job;
    double scale = frame->scale;
    if (job->form == FORM_RBF) {
        return (finish){FORM_RBF, (real)-fmin(job->gamma / scale / scale, LARGEST_REAL), LARGEST_REAL};
    }
    double safe = 0.999 * LARGEST_REAL * scale;
    double ceiling = fmin(safe * (job->form == FORM_SQUARED ? scale : safe), LARGEST_REAL);
    return (finish){job->form, (real)(1 / scale), (real)ceiling};
}

INLINE void finish_as(int form, real factor, const real *squares, u8 *to, i64 row_stride) {
    UNROLLED for (int i = 0; i < TILE_SUMS; i++) {
        real_vec squared = real_load(squares + i * REAL_LANES);
        real_vec scaled = (form == FORM_PLAIN ? real_sqrt(squared) : squared) * factor;
        if (form != FORM_PLAIN) {
            scaled = form == FORM_RBF ? real_exp(scaled) : scaled * factor;
        }
        real_store(to + i / TILE_VECS * row_stride + i % TILE_VECS * sizeof(real_vec), scaled);
    }
}

INLINE void finish_tile(finish how, const real *squares, u8 *to, i64 row_stride) {
    if (how.form == FORM_PLAIN) {
        finish_as(FORM_PLAIN, how.factor, squares, to, row_stride);
    } else if (how.form == FORM_SQUARED) {
        finish_as(FORM_SQUARED, how.factor, squares, to, row_stride);
    } else {
        finish_as(FORM_RBF, how.factor, squares, to, row_stride);
    }
}

INLINE int count_doubts(const u32 doubts[TILE_SUMS]) {
    int count = 0;
    for (int i = 0; i < TILE_SUMS; i++) {
        count += count_ones(doubts[i]);
    }
    return count;
}

/* The part of a tile that lies within the matrix. */
typedef struct {
    i64 row;
    i64 column;
    i64 rows;
    i64 columns;
} tile_extent;

static void settle_doubts(const matrix_job *job, tile_extent extent, const u32 doubts[TILE_SUMS], u8 *to,
                          i64 row_stride) {
    for (int i = 0; i < extent.rows * TILE_VECS; i++) {
        for (u32 bits = doubts[i]; bits; bits &= bits - 1) {
            i64 row = i / TILE_VECS;
            i64 column = i % TILE_VECS * REAL_LANES + __builtin_ctz(bits);
            if (column < extent.columns) {
                ELEMENT(real, to + row * row_stride + column * sizeof(real)) =
                    (real)reference_entry(job, extent.row + row, extent.column + column);
            }
        }
    }
}

INLINE void write_tile(finish how, real *squares, tile_extent extent, u8 *to, i64 row_stride) {
    bool is_whole = extent.rows == TILE_ROWS && extent.columns == REAL_COLUMNS;
    finish_tile(how, squares, is_whole ? to : (u8 *)squares, is_whole ? row_stride : (i64)sizeof(real) * REAL_COLUMNS);
    for (i64 i = 0; i < extent.rows && !is_whole; i++) {
        memcpy(to + i * row_stride, squares + i * REAL_COLUMNS, (size_t)extent.columns * sizeof(real));
    }
}

static void fill(const matrix_frame *frame, const matrix_operand *x, const matrix_operand *y, u8 *to, i64 row_stride) {
    i64 d = frame->job->x.columns;
    i64 lines = d + PANEL_EXTRA_LINES;
    finish how = finish_of(frame);
    /* What the product has saved so far, counted in doubts. Once it is spent, the rest of the block goes without. */
    i64 credit = frame->centre ? FIRST_CREDIT : 0;
    for (i64 row = 0; row < x->count; row += TILE_ROWS) {
        for (i64 column = 0; column < y->count; column += REAL_COLUMNS) {
            _Alignas(real_vec) real squares[TILE_ROWS * REAL_COLUMNS];
            u32 doubts[TILE_SUMS];
            bool in_doubt = false;
            bool is_direct = credit <= 0;
            if (!is_direct) {
                in_doubt =
                    measure_tile((const real *)x->centred + row * lines, (const real *)y->centred + column * lines, d,
                                 true, how.ceiling, squares, doubts);
                int count = in_doubt ? count_doubts(doubts) : 0;
                is_direct = count > MOST_DOUBTS;
                credit += PRODUCT_SAVING - MIN(count, MOST_DOUBTS + 1);
            }
            if (is_direct) {
                in_doubt = measure_tile((const real *)x->plain + row * lines, (const real *)y->plain + column * lines,
                                        d, false, how.ceiling, squares, doubts);
            }
            tile_extent extent = {x->first + row, y->first + column, MIN(TILE_ROWS, x->count - row),
                                  MIN(REAL_COLUMNS, y->count - column)};
            u8 *corner = to + row * row_stride + column * sizeof(real);
            write_tile(how, squares, extent, corner, row_stride);
            if (in_doubt) {
                settle_doubts(frame->job, extent, doubts, corner, row_stride);
            }
        }
    }
}

static void fill_tiny(const matrix_job *job) {
    const nmst_array out = job->out;
    i64 d = job->x.columns;
    double x[MOST_TINY_VALUES];
    double y[MOST_TINY_VALUES];
    array_read(&job->x, 0, out.rows * d, x);
    array_read(&job->y, 0, out.columns * d, y);
    for (i64 first = 0; first < out.columns; first += 8) {
        i64 count = MIN(8, out.columns - first);
        double columns[MOST_TINY_VALUES];
        for (i64 i = 0; i < 8 * d; i++) {
            columns[i] = y[(first + MIN(i % 8, count - 1)) * d + i / 8];
        }
        for (i64 row = 0; row < out.rows; row++) {
            octet squares;
            double entries[8];
            measure_octets(x + row * d, (const u8 *)columns, 8, (int)d, WIDE_POINTS, 1, &squares);
            octet_store(entries, squares);
            if (job->form == FORM_PLAIN) {
#pragma GCC unroll 1
                for (int i = 0; i < 8; i++) {
                    entries[i] = metric_report(entries[i], FORM_PLAIN);
                }
            }
            for (i64 i = 0; i < count; i++) {
                ELEMENT(real, array_at(&out, row, first + i)) = (real)entries[i];
            }
        }
    }
}

const matrix_kernels ISA_TABLE(TABLE) = {TILE_ROWS, REAL_COLUMNS, pack, fill, reference_entry, fill_tiny};
