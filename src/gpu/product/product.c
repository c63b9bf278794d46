#include "gpu/product/product.h"

#include <stdio.h>

#include "base/frame.h"
#include "base/memory.h"

enum {
    ITEMS_PER_UNIT = 48,       /* so that the last few weigh little */
    FEWEST_SLICE_TILES = 4,    /* beside the cost of starting an item */
    MOST_SLICE_BYTES = 4 << 20 /* of the right operand, which a band of rows shares through the cache */
};

static const char *loop_name(filter_kind loop) {
    return loop == FILTER_WGMMA ? "wgmma" : loop == FILTER_MMA ? "mma" : "plain";
}

static bool has_loop(const gpu_device *target, filter_kind loop) {
    int capability = target->facts.capability;
    if (loop == FILTER_WGMMA) {
        return capability == 90 && gpu_has_program("probe_wgmma");
    }
    return capability >= 75 && gpu_has_program("probe_mma");
}

filter_kind gpu_product_loop(gpu_queue *work, bool *is_forced) {
    filter_kind wanted = FILTER_OFF;
    if (work->status == NMST_OK) {
        work->status = settings_filter(&wanted);
    }
    bool names_tensor = work->device->facts.capability > 0 && (wanted == FILTER_MMA || wanted == FILTER_WGMMA);
    *is_forced = wanted == FILTER_FLOAT32 || names_tensor;
    if (work->status != NMST_OK || wanted == FILTER_OFF || wanted == FILTER_FLOAT32) {
        return work->status == NMST_OK ? wanted : FILTER_OFF;
    }
    for (filter_kind loop = FILTER_WGMMA; loop >= FILTER_MMA; loop--) {
        if ((!names_tensor || loop == wanted) && has_loop(work->device, loop) && gpu_probe_passes(work, loop)) {
            return loop;
        }
    }
    if (names_tensor && work->status == NMST_OK) {
        work->status = FAIL(NMST_ERROR_DEVICE, "NEARMOST_FILTER is %s, which %s on %s", loop_name(wanted),
                            has_loop(work->device, wanted) ? "failed its self-test" : "this build does not have",
                            work->device->base.name);
    }
    return work->status == NMST_OK ? FILTER_FLOAT32 : FILTER_OFF;
}

double gpu_frame_fit(gpu_queue *work, const nmst_array *rows, void *centre) {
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
        work->status = gpu_engine.copy(&work->device->base, work->owner, &sample, &local);
        sample = local;
    }
    double scale = frame_fit(&sample, (double *)memory);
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
    return (product_arguments){(u32)rows, (u32)tiles, (u32)slices, depth, blocks, 0};
}

kernel_call gpu_product_call(const gpu_queue *work, filter_kind loop, const char *file, const char *kernel,
                             product_arguments product, program_name *program) {
    snprintf(program->name, sizeof program->name, "%s_%s", file, loop_name(loop));
    i64 items = divide_up(product.row_count, LEFT_ROWS) * product.slices;
    if (loop != FILTER_WGMMA) {
        size_t bytes = loop == FILTER_MMA ? MMA_STAGES(work->device->facts.capability) * MMA_STAGE_BYTES : 0;
        return (kernel_call){program->name, kernel, items * GROUP_SIZE, GROUP_SIZE, bytes};
    }
    i64 groups = 2 * MIN(divide_up(items, 2), MAX(work->device->facts.units / 2, 1));
    return (kernel_call){program->name, kernel, groups * WGMMA_GROUP, WGMMA_GROUP, WGMMA_LOCAL_BYTES};
}
