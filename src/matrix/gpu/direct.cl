/* A matrix by direct differences, in float32 or, if WIDE, float64. The rows are read in place.
 *
 * A group takes a tile in two passes. A warp holds HELD_ROWS rows, and its threads hold neighbouring columns, so that
 * writes coalesce at any alignment. Summation is blocked, SUM_COLUMNS terms at a time, which bounds its error.
 *
 * In float32, values are scaled by a power of two. While all but zeros lie between NARROW_LEAST and NARROW_MOST, no
 * square or sum can leave the normal range. A tile that meets any other value is listed for the float64 build,
 * which reads an invalid value as NaN. Either build sets the flag, if there is one, for a value out of its range. */
#include "gpu/quad.h"
#include "matrix/gpu/entries.h"

#define HELD_ROWS 8
#define HELD_COLUMNS (MATRIX_TILE / WARP_SIZE)
#define PASS_ROWS (GROUP_SIZE / WARP_SIZE * HELD_ROWS)
#define STAGED_COLUMNS (FEW ? FEW_COLUMNS : 16)
#define SUM_COLUMNS 128
#define NARROW_LEAST 0x1p-39F
#define NARROW_MOST 0x1p50F

/* The extra quad is padding against bank conflicts. */
typedef struct {
    quad x[STAGED_COLUMNS][PASS_ROWS / 4 + 1];
    quad y[STAGED_COLUMNS][MATRIX_TILE / 4 + 1];
    u32 is_unfit;
} workspace;

typedef struct {
    real at[HELD_ROWS][HELD_COLUMNS];
} held_block;

typedef struct {
    GLOBAL const u8 *values;
    layout layout;
    u32 first;
    u32 count;
} row_source;

/* Copies one column of this thread's rows to shared memory, and returns whether they are in this build's range. */
INLINE bool stage_rows(matrix_arguments matrix, row_source rows, int type, int axis, u32 row_count,
                       IN_LOCAL quad *staged) {
    const u32 step = GROUP_SIZE / STAGED_COLUMNS;
    real values[MATRIX_TILE / (GROUP_SIZE / STAGED_COLUMNS)];
    bool fits = true;
    UNROLL
    for (u32 i = 0; i < row_count / step; i++) {
        u32 row = MIN(rows.first + i * step + thread_number() / STAGED_COLUMNS, rows.count - 1);
        GLOBAL const u8 *at = rows.values + layout_offset(rows.layout, row, axis);
        /* NOLINTNEXTLINE(clang-diagnostic-constant-logical-operand): the build chooses it. */
        values[i] = type == TYPE_FLOAT32 && !(WIDE && FLUSHES_FLOAT32) ? ELEMENT(float, at)
                                                                       : real_of_double(element_load(at, type));
    }
    UNROLL
    for (u32 i = 0; i < row_count / step; i++) {
        u32 row = i * step + thread_number() / STAGED_COLUMNS;
        u32 position = row_count == PASS_ROWS ? row : row % WARP_SIZE * HELD_COLUMNS + row / WARP_SIZE;
        real scaled = WIDE ? values[i] : values[i] * (real)matrix.scale;
        bool is_in_range =
            WIDE ? coordinate_is_valid(scaled)
                 : float_is_zero(values[i]) || (fabs(scaled) >= NARROW_LEAST && fabs(scaled) <= NARROW_MOST);
        fits &= is_in_range;
        staged[position / 4].lane[position % 4] = WIDE && !is_in_range ? NAN : scaled;
    }
    return fits;
}

INLINE bool stage_columns(matrix_arguments matrix, row_source x, row_source y, int first, IN_LOCAL workspace *shared) {
    int column = (int)(thread_number() % STAGED_COLUMNS);
    int usual = WIDE ? TYPE_FLOAT64 : TYPE_FLOAT32;
    if (first + column >= matrix.d) {
        return true;
    }
    bool is_usual = x.layout.type == usual && y.layout.type == usual;
    bool x_fits = is_usual ? stage_rows(matrix, x, usual, first + column, PASS_ROWS, shared->x[column])
                           : stage_rows(matrix, x, x.layout.type, first + column, PASS_ROWS, shared->x[column]);
    bool y_fits = is_usual ? stage_rows(matrix, y, usual, first + column, MATRIX_TILE, shared->y[column])
                           : stage_rows(matrix, y, y.layout.type, first + column, MATRIX_TILE, shared->y[column]);
    return x_fits && y_fits;
}

/* In float64, squares are rounded as the reference rounds them, which matters where they are subnormal. */
INLINE void add_columns(held_block *sums, IN_LOCAL const workspace *shared, int count) {
    u32 warp = thread_number() / WARP_SIZE;
    for (int column = 0; column < count; column++) {
        quad x[2] = {shared->x[column][2 * warp], shared->x[column][2 * warp + 1]};
        quad y = shared->y[column][thread_number() % WARP_SIZE];
        UNROLL
        for (u32 pair = 0; pair < HELD_ROWS * HELD_COLUMNS; pair++) {
            u32 i = pair / HELD_COLUMNS;
            u32 j = pair % HELD_COLUMNS;
            real difference = x[i / 4].lane[i % 4] - y.lane[j];
            real sum = sums->at[i][j];
            sums->at[i][j] = WIDE ? sum + difference * difference : fma(difference, difference, sum);
        }
    }
}

INLINE real finish_entry(matrix_arguments matrix, int form, real total) {
    return WIDE ? (real)matrix_report(total, form, matrix.gamma) : finish_narrow(matrix, form, (float)total);
}

INLINE void write_block(matrix_arguments matrix, int form, const held_block *totals, GLOBAL u8 *out, u32 first_row,
                        u32 first_column) {
    u32 own_column = first_column + thread_number() % WARP_SIZE;
    bool is_whole = !matrix.condensed_rows && matrix.out.column_stride == sizeof(real) &&
                    element_size(matrix.out.type) == sizeof(real) && first_row + HELD_ROWS <= matrix.rows &&
                    first_column + MATRIX_TILE <= matrix.columns;
    if (is_whole) {
        GLOBAL u8 *row = out + layout_offset(matrix.out, first_row, own_column);
        UNROLL
        for (u32 pair = 0; pair < HELD_ROWS * HELD_COLUMNS; pair++) {
            u32 j = pair % HELD_COLUMNS;
            store_streaming((GLOBAL real *)row + j * WARP_SIZE,
                            finish_entry(matrix, form, totals->at[pair / HELD_COLUMNS][j]));
            row += j + 1 == HELD_COLUMNS ? matrix.out.row_stride : 0;
        }
        return;
    }
    UNROLL
    for (u32 i = 0; i < HELD_ROWS; i++) {
        row_span span = span_of_row(matrix, out, first_row + i);
        UNROLL
        for (u32 j = 0; j < HELD_COLUMNS; j++) {
            real value = finish_entry(matrix, form, totals->at[i][j]);
            if (span_holds(span, own_column + j * WARP_SIZE)) {
                element_store_real(span_at(matrix, span, own_column + j * WARP_SIZE),
                                   WIDE ? matrix.out.type : TYPE_FLOAT32, double_of_real(value));
            }
        }
    }
}

INLINE bool compute_pass(matrix_arguments matrix, row_source x, row_source y, GLOBAL u8 *out,
                         IN_LOCAL workspace *shared) {
    u32 first_row = x.first + thread_number() / WARP_SIZE * HELD_ROWS;
    held_block totals = {{{0}}};
    bool fits = true;
    int end = FEW ? FEW_COLUMNS : matrix.d;
    for (int start = 0; start < end; start += SUM_COLUMNS) {
        held_block sums = {{{0}}};
        for (int first = start; first < MIN(end, start + SUM_COLUMNS); first += STAGED_COLUMNS) {
            group_sync();
            fits &= stage_columns(matrix, x, y, first, shared);
            group_sync();
            add_columns(&sums, shared, first_row < matrix.rows ? MIN(STAGED_COLUMNS, matrix.d - first) : 0);
        }
        UNROLL
        for (u32 pair = 0; pair < HELD_ROWS * HELD_COLUMNS; pair++) {
            real *total = totals.at[pair / HELD_COLUMNS] + pair % HELD_COLUMNS;
            real sum = sums.at[pair / HELD_COLUMNS][pair % HELD_COLUMNS];
            *total = FEW ? sum : *total + sum;
        }
    }
    if (matrix.form == FORM_PLAIN) {
        write_block(matrix, FORM_PLAIN, &totals, out, first_row, y.first);
    } else if (matrix.form == FORM_RBF) {
        write_block(matrix, FORM_RBF, &totals, out, first_row, y.first);
    } else {
        write_block(matrix, FORM_SQUARED, &totals, out, first_row, y.first);
    }
    return fits;
}

DENSE_KERNEL(GROUP_SIZE, (WIDE ? 1 : 2) * (FEW ? 2 : 1))
compute_tiles(matrix_arguments matrix, GLOBAL const u8 *RESTRICT x, GLOBAL const u8 *RESTRICT y, GLOBAL u32 *marks,
              GLOBAL u8 *RESTRICT out, GLOBAL u32 *unfit_flag) {
    LOCAL workspace shared;
    int list = matrix.selection == SELECT_UNFIT ? UNFIT_TILES : DOUBTED_TILES;
    u32 count = matrix.selection == SELECT_ALL ? matrix.tile_count : marks[list];
    for (u32 number = group_number(); number < count; number += group_count()) {
        u32 tile = matrix.selection == SELECT_ALL ? number : tile_list(matrix, marks, list)[number];
        i64 cloud = matrix.clouds > 1 ? tile / matrix.cloud_tiles : 0;
        u32 own_tile = tile - (u32)cloud * matrix.cloud_tiles;
        row_source rows = {x + layout_offset(matrix.x, cloud * matrix.rows, 0), matrix.x,
                           own_tile / matrix.tile_pitch * MATRIX_TILE, matrix.rows};
        row_source columns = {y + layout_offset(matrix.y, cloud * matrix.columns, 0), matrix.y,
                              own_tile % matrix.tile_pitch * MATRIX_TILE, matrix.columns};
        bool is_skipped = tile_is_unused(matrix, rows.first, columns.first) ||
                          (matrix.selection == SELECT_CROWDED && doubt_counts(marks)[tile] <= MOST_DOUBTS);
        if (thread_number() == 0) {
            shared.is_unfit = 0;
        }
        bool fits = true;
        for (u32 end = is_skipped ? 0 : MIN(rows.first + MATRIX_TILE, matrix.rows); rows.first < end;
             rows.first += PASS_ROWS) {
            fits &= compute_pass(matrix, rows, columns, out + cloud * matrix.cloud_stride, &shared);
        }
        after_synced_loop();
        if (!fits && atomic_or(&shared.is_unfit, 1U) == 0) {
            if (!WIDE) {
                list_tile(matrix, marks, UNFIT_TILES, tile);
            }
            if (unfit_flag) {
                *unfit_flag = 1;
            }
        }
        group_sync();
    }
}
