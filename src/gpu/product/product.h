/* The host's side of loop.h: choosing a main loop, making operands, and launching. */
#ifndef GPU_PRODUCT_PRODUCT_H
#define GPU_PRODUCT_PRODUCT_H

#include "base/settings.h"
#include "device/costs.h"
#include "gpu/product/arguments.h"
#include "gpu/transfer.h"

INLINE const char *loop_name(filter_kind loop) {
    return loop == FILTER_WGMMA ? "wgmma" : loop == FILTER_MMA ? "mma" : "plain";
}

/* The best loop that a device should have, for an estimate. Nothing is tried. */
INLINE filter_kind gpu_likely_loop(const device *on) {
    if (on->rates.tensor == 0) {
        return FILTER_FLOAT32;
    }
    return on->capability == 90 ? FILTER_WGMMA : FILTER_MMA;
}

/* For one pair of rows in a product. */
INLINE double gpu_product_seconds(const device *on, filter_kind loop, double d) {
    if (loop < FILTER_MMA) {
        return pair_seconds(on, gpu_costs.product.plain, d);
    }
    return pair_seconds(on, loop == FILTER_WGMMA ? gpu_costs.product.wgmma : gpu_costs.product.mma, d);
}

/* As an explanation names the arithmetic of a loop. */
INLINE const char *gpu_loop_arithmetic(filter_kind loop) {
    return loop >= FILTER_MMA ? "float16" : "float32";
}

/* The loop that NEARMOST_FILTER names, else the fastest that passes its self-test. FILTER_OFF after a failure. */
filter_kind gpu_product_loop(gpu_queue *work, bool *is_forced);

/* Swapping two columns this far apart, on both sides, changes no bit of a product. The self-test checks that. */
INLINE u32 gpu_pair_gap(filter_kind loop) {
    return loop == FILTER_WGMMA ? CHUNK_COLUMNS : 1;
}

/* Whether a tensor-core loop keeps to the bound on its sums, and to symmetry. Tested once for each device. */
bool gpu_probe_passes(gpu_queue *work, filter_kind loop);

INLINE u32 product_depth(i64 columns) {
    return (u32)(divide_up(columns, STEP_COLUMNS) * STEP_COLUMNS);
}

/* κ in docs/bounds.md: a product's error, relative to its rows' norms. */
INLINE double product_error(u32 depth) {
    return depth * 0x1p-22;
}

INLINE i64 operand_rows(i64 count, int tile_rows) {
    return divide_up(count, tile_rows) * tile_rows;
}

/* Writes the centre of base/frame.h to a buffer of product_depth(columns) doubles, and returns the scale. */
double gpu_frame_fit(gpu_queue *work, const nmst_array *rows, metric_kind metric, void *centre);

/* The arguments that turn these rows into an operand, in their own order. */
round_arguments gpu_round_arguments(const gpu_source *rows, filter_bound bound, int tile_rows);

/* The arguments of a product, with its columns cut into enough slices to fill the device evenly. */
product_arguments gpu_product_of(const gpu_queue *work, i64 rows, i64 columns, u32 depth, u32 blocks);

typedef struct {
    char name[32];
} program_name;

/* The launch of a kernel from the build of `file` for this loop. `program` must outlive the launch. */
kernel_call gpu_product_call(const gpu_queue *work, filter_kind loop, const char *file, const char *kernel,
                             product_arguments product, program_name *program);

#endif
