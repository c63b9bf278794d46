/* The matrix kernels that each instruction set supplies, once for each type of result. They compute in that type. */
#ifndef MATRIX_CPU_KERNELS_H
#define MATRIX_CPU_KERNELS_H

#include "cpu/isa.h"
#include "matrix/engine.h"

/* A panel holds a tile's rows of x, or of y, with one line of values for each axis. These lines follow the d axes. */
enum {
    PANEL_NORM,  /* the row's squared norm, for the product */
    PANEL_FLOOR, /* an entry is trusted only if it is at least the sum of its two rows' floors */
    PANEL_EXTRA_LINES
};

/* The most that `fill_tiny` takes. Each side's values count in rows rounded up to a multiple of eight. */
enum {
    MOST_TINY_ENTRIES = 512,
    MOST_TINY_VALUES = 512
};

typedef struct {
    const matrix_job *job;
    const double *centre; /* NULL for direct differences alone */
    double scale;         /* a power of two, which multiplies every packed value */
} matrix_frame;

/* Rows [first, first + count) of an input, as a run of panels. */
typedef struct {
    i64 first;
    i64 count;
    u8 *plain;
    u8 *centred; /* unused without a centre */
} matrix_operand;

typedef struct {
    int tile_rows;
    int tile_columns;
    /* Fills an operand's panels, of `width` rows each. */
    void (*pack)(const matrix_frame *frame, const nmst_array *rows, const matrix_operand *operand, int width);
    /* Writes the entries between two operands. Each row of the output is contiguous. */
    void (*fill)(const matrix_frame *frame, const matrix_operand *x, const matrix_operand *y, u8 *to, i64 row_stride);
    /* One entry, from the reference distance. */
    double (*entry)(const matrix_job *job, i64 row, i64 column);
    /* All of a matrix that is not condensed, from the reference distance, with no memory but the stack. */
    void (*fill_tiny)(const matrix_job *job);
} matrix_kernels;

ISA_DECLARE(matrix_kernels, matrix_32);
ISA_DECLARE(matrix_kernels, matrix_64);

#endif
