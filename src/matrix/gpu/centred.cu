/* A float64 matrix from the product of centred rows, on the float64 tensor cores of Ampere and later. A group takes
 * half a tile. Its 4 × 2 warps hold 32 × 32 accumulators each, and prefetch the next chunks with cp.async. Two groups
 * run on each multiprocessor, so that one multiplies while the other writes. Doubts are marked as in split.cu. */
#include "gpu/product/bands.h"
#include "gpu/product/ptx.h"
#include "matrix/gpu/entries.h"

#define WARP_SIDE 32
#define EIGHTS (WARP_SIDE / 8)
#define PART_COLUMNS (MATRIX_TILE / 2)
#define ROW_PAIRS (WIDE_CHUNK_COLUMNS / 2)
#define STAGES 4
#define BAND_TILES 16

typedef struct {
    double2 at[EIGHTS][EIGHTS];
} wide_sums;

typedef struct {
    double2 x[MATRIX_TILE * ROW_PAIRS];
    double2 y[PART_COLUMNS * ROW_PAIRS];
} wide_stage;

/* Adds the product of 16 rows and 8 columns. Hopper needs the larger instruction for full speed. */
INLINE void multiply_eights(double2 *upper, double2 *lower, const double2 *x, double2 y) {
#if __CUDA_ARCH__ >= 900
    asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
        "{%0, %1, %2, %3};"
        : "+d"(upper->x), "+d"(upper->y), "+d"(lower->x), "+d"(lower->y)
        : "d"(x[0].x), "d"(x[1].x), "d"(x[0].y), "d"(x[1].y), "d"(y.x), "d"(y.y));
#else
    UNROLL
    for (int i = 0; i < 4; i++) {
        double2 *pair = i % 2 ? lower : upper;
        asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
            : "+d"(pair->x), "+d"(pair->y)
            : "d"(i / 2 ? x[i % 2].y : x[i % 2].x), "d"(i / 2 ? y.y : y.x));
    }
#endif
}

INLINE u32 warp_row(void) {
    return thread_number() / WARP_SIZE / 2 * WARP_SIDE;
}

INLINE u32 warp_column(void) {
    return thread_number() / WARP_SIZE % 2 * WARP_SIDE;
}

INLINE void multiply_stage(wide_sums *sums, const wide_stage *stage) {
    double2 x[EIGHTS];
    UNROLL
    for (u32 i = 0; i < EIGHTS; i++) {
        x[i] = stage->x[(warp_row() + 8 * i) * ROW_PAIRS + thread_number() % WARP_SIZE];
    }
    UNROLL
    for (u32 j = 0; j < EIGHTS; j++) {
        double2 y = stage->y[(warp_column() + 8 * j) * ROW_PAIRS + thread_number() % WARP_SIZE];
        multiply_eights(&sums->at[0][j], &sums->at[1][j], x, y);
        multiply_eights(&sums->at[2][j], &sums->at[3][j], x + 2, y);
    }
}

INLINE void copy_stage(wide_stage *stages, const double2 *x, const double2 *y, u32 chunk, u32 count) {
    if (chunk < count) {
        wide_stage *stage = stages + chunk % STAGES;
        u32 own = chunk * MATRIX_TILE * ROW_PAIRS + thread_number();
        copy_start(stage->x + thread_number(), x + own);
        copy_start(stage->x + GROUP_SIZE + thread_number(), x + GROUP_SIZE + own);
        copy_start(stage->y + thread_number(), y + own);
    }
    copies_commit();
}

INLINE void write_row(matrix_arguments matrix, int form, const double2 *sums, u32 row, u32 first_column, double norm,
                      const double *y_norms, u32 *marks, u8 *out) {
    row_span span = span_of_row(matrix, out, row);
    bool takes_pairs = matrix.out.type == TYPE_FLOAT64 && matrix.out.column_stride == sizeof(double) &&
                       (size_t)span.start % sizeof(double2) == 0;
    u32 bits = 0;
    UNROLL
    for (u32 j = 0; j < EIGHTS; j++) {
        u32 column = first_column + 8 * j;
        double values[2];
        UNROLL
        for (u32 i = 0; i < 2; i++) {
            double both = norm + y_norms[column + i];
            double squared = fma(-2.0, i ? sums[j].y : sums[j].x, both);
            bool is_sure = squared > fma(matrix.doubt_fraction, both, matrix.doubt_floor);
            bits |= is_sure ? 0 : 1U << (8 * j + i);
            values[i] = matrix_report(is_sure ? squared : 1, form, matrix.gamma);
        }
        if (takes_pairs && column >= span.first && column + 1 < span.end) {
            store_streaming((double2 *)span_at(matrix, span, column), make_double2(values[0], values[1]));
            continue;
        }
        UNROLL
        for (u32 i = 0; i < 2; i++) {
            if (span_holds(span, column + i)) {
                element_store_real(span_at(matrix, span, column + i),
                                   matrix.out.type == TYPE_FLOAT64 ? TYPE_FLOAT64 : TYPE_FLOAT32, values[i]);
            }
        }
    }
    u16 *slot = bits ? add_doubts(matrix, marks, row, first_column, (u32)count_ones(bits)) : NULL;
    for (; slot && bits; bits &= bits - 1) {
        *slot++ = doubt_of(row, first_column + lowest_bit(bits));
    }
}

/* The loop is not unrolled, so that it fits the instruction cache. Each turn shifts the next row's accumulators up. */
INLINE void write_rows(matrix_arguments matrix, int form, wide_sums *sums, u32 first_row, u32 first_column,
                       const double *x_norms, const double *y_norms, u32 *marks, u8 *out) {
    NO_UNROLL
    for (u32 i = 0; i < EIGHTS; i++) {
        u32 row = first_row + warp_row() + 8 * i + thread_number() % WARP_SIZE / 4;
        write_row(matrix, form, sums->at[0], row, first_column + warp_column() + thread_number() % 4 * 2, x_norms[row],
                  y_norms, marks, out);
        UNROLL
        for (u32 j = 0; j < (EIGHTS - 1) * EIGHTS; j++) {
            sums->at[j / EIGHTS][j % EIGHTS] = sums->at[j / EIGHTS + 1][j % EIGHTS];
        }
    }
}

DENSE_KERNEL(GROUP_SIZE, 2)
multiply_rows(matrix_arguments matrix, const double2 *RESTRICT x, const double2 *RESTRICT y,
              const double *RESTRICT x_norms, const double *RESTRICT y_norms, u32 *marks, u8 *RESTRICT out) {
    LOCAL wide_stage stages[STAGES];
    grid_position part =
        banded_position(group_number(), matrix.tile_count / matrix.tile_pitch, 2 * matrix.tile_pitch, BAND_TILES);
    u32 first_row = part.row * MATRIX_TILE;
    u32 tile_column = part.column / 2 * MATRIX_TILE;
    u32 offset = part.column % 2 * PART_COLUMNS;
    if (tile_is_unused(matrix, first_row, tile_column)) {
        return;
    }
    x += (i64)first_row * matrix.product.depth / 2;
    y += (i64)tile_column * matrix.product.depth / 2 + offset * ROW_PAIRS;
    u32 count = matrix.product.depth / WIDE_CHUNK_COLUMNS;
    wide_sums sums = {{{{0}}}};
    for (u32 chunk = 0; chunk < STAGES - 1; chunk++) {
        copy_stage(stages, x, y, chunk, count);
    }
    for (u32 chunk = 0; chunk < count; chunk++) {
        COPIES_WAIT_BUT(STAGES - 2);
        group_sync();
        copy_stage(stages, x, y, chunk + STAGES - 1, count);
        multiply_stage(&sums, stages + chunk % STAGES);
    }
    if (matrix.form == FORM_PLAIN) {
        write_rows(matrix, FORM_PLAIN, &sums, first_row, tile_column + offset, x_norms, y_norms, marks, out);
    } else {
        write_rows(matrix, matrix.form == FORM_RBF ? FORM_RBF : FORM_SQUARED, &sums, first_row, tile_column + offset,
                   x_norms, y_norms, marks, out);
    }
}
