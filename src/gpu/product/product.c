#include "gpu/product/product.h"

#include <stdio.h>

#include "base/frame.h"
#include "base/memory.h"

enum {
    ITEMS_PER_UNIT = 48,       /* so that the last few weigh little */
    FEWEST_SLICE_TILES = 4,    /* beside the cost of starting an item */
    MOST_SLICE_BYTES = 4 << 20 /* of the right operand, which a band of rows shares through the cache */
};

double gpu_frame_fit(gpu_queue *work, const nmst_array *rows, metric_kind metric, void *centre) {
    nmst_array sample = frame_sample(rows);
    i64 centre_bytes = product_depth(rows->columns) * (i64)sizeof(double);
    bool is_remote = rows->location != NMST_HOST;
    u8 *memory =
        work->status == NMST_OK ? memory_allocate_zeroed(centre_bytes + is_remote * array_bytes(&sample)) : NULL;
    if (!memory) {
        queue_fail(work, NMST_ERROR_MEMORY);
        return 1;
    }
    if (is_remote) {
        nmst_array local = array_packed(&sample, memory + centre_bytes, NMST_HOST);
        work->status = work->device->base.arrays->copy(&work->device->base, work->owner, &sample, &local);
        sample = local;
    }
    double scale = frame_fit(&sample, metric, (double *)memory);
    queue_write(work, centre, memory, centre_bytes);
    memory_free(memory);
    return scale;
}

round_arguments gpu_round_arguments(const gpu_source *rows, filter_bound bound, int tile_rows) {
    layout source = rows->pack.source;
    round_arguments round = {.pack = rows->pack,
                             .bound = bound,
                             .shuffle = {rows->pack.count, 1},
                             .depth = product_depth(rows->pack.d),
                             .blocks = 1};
    round.pack.tile_rows = (u32)tile_rows;
    /* An OpenCL buffer is a handle, whose own alignment says nothing; its memory is always aligned. */
    round.is_aligned = source.type == TYPE_FLOAT32 && source.column_stride == 4 && source.row_stride % 16 == 0 &&
                       (uintptr_t)rows->values % 16 == 0;
    return round;
}

product_arguments gpu_product_of(const gpu_queue *work, i64 rows, i64 columns, u32 depth, u32 blocks) {
    i64 units = work->device->facts.units;
    i64 row_tiles = divide_up(rows, LEFT_ROWS);
    i64 tiles = divide_up(columns, RIGHT_ROWS);
    i64 even = MIN(divide_up(units * ITEMS_PER_UNIT, row_tiles), tiles / FEWEST_SLICE_TILES);
    i64 cached = divide_up(tiles * RIGHT_ROWS * depth * blocks * 2, MOST_SLICE_BYTES);
    i64 slices = MIN(tiles, MAX(MAX(even, cached), divide_up(units, row_tiles)));
    return (product_arguments){(u32)rows, (u32)tiles, (u32)slices, depth, blocks, 0, false};
}

kernel_call gpu_product_call(const gpu_queue *work, filter_kind loop, const char *file, const char *kernel,
                             product_arguments product, program_name *program) {
    snprintf(program->name, sizeof program->name, "%s_%s", file, loop_name(loop));
    i64 items = divide_up(product.row_count, LEFT_ROWS) * product.slices;
    if (loop != FILTER_WGMMA) {
        size_t bytes = loop == FILTER_MMA ? (size_t)MMA_STAGES(work->device->facts.capability, product.epilogue_bytes) *
                                                MMA_STAGE_BYTES
                                          : 0;
        return (kernel_call){program->name, kernel, items * GROUP_SIZE, GROUP_SIZE, bytes};
    }
    i64 groups = 2 * MIN(divide_up(items, 2), MAX(work->device->facts.units / 2, 1));
    return (kernel_call){program->name, kernel, groups * WGMMA_GROUP, WGMMA_GROUP, WGMMA_LOCAL_BYTES};
}
