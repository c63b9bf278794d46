/* A matrix on a GPU. engine.c cuts it into blocks and moves them; block.c chooses and runs the kernels. */
#ifndef MATRIX_GPU_BLOCK_H
#define MATRIX_GPU_BLOCK_H

#include "gpu/product/product.h"
#include "matrix/engine.h"
#include "matrix/gpu/arguments.h"

typedef enum {
    MATRIX_DIRECT,
    MATRIX_SPLIT, /* float32, on tensor cores */
    MATRIX_WIDE   /* float64, on tensor cores */
} matrix_method;

typedef struct {
    matrix_method method;
    filter_kind loop;
    bool is_wide; /* direct differences are in float64 */
    bool refuses_invalid;
    bool is_folded;
    u32 depth;
    u32 blocks;
    void *centre;
    matrix_arguments arguments; /* those that all blocks share */
} matrix_plan;

/* Some rows of x or y on the device, and their operand if the method has one. */
typedef struct {
    gpu_source rows;
    void *operand;
    void *norms;
} matrix_side;

/* Leaves the plan's scale and centre to gpu_matrix_frame. */
matrix_plan gpu_matrix_plan(const device *on, const matrix_job *job, filter_kind loop, bool is_forced);
double gpu_matrix_pair_seconds(const device *on, const matrix_job *job, const matrix_plan *plan);
void gpu_matrix_frame(gpu_queue *work, const matrix_job *job, matrix_plan *plan);

i64 gpu_matrix_side_bytes(const matrix_plan *plan, i64 rows);
i64 gpu_matrix_mark_bytes(const matrix_plan *plan, i64 rows, i64 columns);

matrix_side gpu_matrix_side(gpu_queue *work, const matrix_plan *plan, const nmst_array *rows, int tile_rows);

/* `arguments` are the plan's, with the block's position, its clouds and its `out`. */
void gpu_matrix_block(gpu_queue *work, const matrix_plan *plan, matrix_arguments arguments, const matrix_side *x,
                      const matrix_side *y, void *out);

#endif
