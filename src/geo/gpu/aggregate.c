/* The host's side of aggregate.cl. */
#include "geo/gpu/steps.h"

enum {
    MOST_RANGE_THREADS = 1 << 19
};

enum {
    DOUBT_ROWS,
    DOUBT_X,
    DOUBT_Y,
    DOUBT_ARRAYS
};

static nmst_array doubt_array(const cell_doubts *doubts, int array, i64 count) {
    if (array == DOUBT_ROWS) {
        return nmst_host_array(doubts->rows, NMST_INT32, count, 1);
    }
    return nmst_host_array(array == DOUBT_X ? doubts->x : doubts->y, NMST_FLOAT64, count, 1);
}

nmst_status gpu_estimate_cells(device *target, call *owner, const cell_job *job, cell_doubts *doubts) {
    gpu_queue work;
    queue_open(&work, target, owner);
    i64 count = job->cells.rows;
    gpu_source places = transfer_points(&work, job->places, job->first, count);
    nmst_array map = nmst_host_array(job->map, NMST_INT32, job->shape.has_map ? TILE_ROWS : 0, TILE_COLUMNS);
    nmst_array records = nmst_host_array(job->records, NMST_FLOAT64, job->record_count, CUBIC_RECORD_WORDS);
    void *map_buffer = transfer_input(&work, &map).buffer;
    void *record_buffer = transfer_input(&work, &records).buffer;
    gpu_view cells = transfer_output(&work, &job->cells);
    gpu_view lists[DOUBT_ARRAYS];
    for (int i = 0; i < DOUBT_ARRAYS; i++) {
        nmst_array room = doubt_array(doubts, i, count);
        lists[i] = transfer_output(&work, &room);
    }
    u32 listed = 0;
    void *counter = queue_upload(&work, &listed, sizeof listed);
    cell_launch launch = {places.pack, {cells.layout, job->shape, count}};
    LAUNCH(&work, per_item("aggregate", "estimate_cells", count), launch, places.values, places.extras, map_buffer,
           record_buffer, cells.buffer, counter, lists[DOUBT_ROWS].buffer, lists[DOUBT_X].buffer,
           lists[DOUBT_Y].buffer);
    queue_read(&work, counter, &listed, sizeof listed);
    doubts->count = listed;
    for (int i = 0; i < DOUBT_ARRAYS && listed > 0; i++) {
        nmst_array used = doubt_array(doubts, i, listed);
        transfer_deliver(&work, lists[i], &used);
    }
    transfer_deliver(&work, cells, &job->cells);
    return queue_close(&work);
}

nmst_status gpu_settle_cells(device *target, call *owner, const cell_job *job, const cell_doubts *doubts) {
    gpu_queue work;
    queue_open(&work, target, owner);
    void *lists[DOUBT_ARRAYS];
    for (int i = 0; i < DOUBT_ARRAYS; i++) {
        nmst_array used = doubt_array(doubts, i, doubts->count);
        lists[i] = transfer_input(&work, &used).buffer;
    }
    gpu_view cells = transfer_output(&work, &job->cells);
    cell_arguments arguments = {cells.layout, job->shape, doubts->count};
    LAUNCH(&work, per_item("aggregate", "settle_cells", doubts->count), arguments, lists[DOUBT_ROWS], lists[DOUBT_X],
           lists[DOUBT_Y], cells.buffer);
    return queue_close(&work);
}

nmst_status gpu_find_range(device *target, call *owner, const blend_job *job, exponent_range *range) {
    gpu_queue work;
    queue_open(&work, target, owner);
    blend_job inputs = {0};
    inputs.arrays[BLEND_SOURCE] = job->arrays[BLEND_SOURCE];
    inputs.arrays[BLEND_SOURCE_MASKED] = job->arrays[BLEND_SOURCE_MASKED];
    inputs.arrays[BLEND_EXCLUDED] = job->arrays[BLEND_EXCLUDED];
    gpu_blender images = blender_open(&work, &inputs);
    i32 ends[2] = {-exact_no_range().lowest, exact_no_range().highest};
    images.buffers[BLEND_ARRAYS] = queue_upload(&work, ends, sizeof ends);
    kernel_call kernel = per_item("aggregate", "find_range", MIN(images.arguments.pixels, MOST_RANGE_THREADS));
    queue_launch(&work, kernel, &images.arguments, sizeof images.arguments, images.buffers, BLEND_ARRAYS + 1);
    queue_read(&work, images.buffers[BLEND_ARRAYS], ends, sizeof ends);
    *range = (exponent_range){-ends[0], ends[1]};
    return queue_close(&work);
}

nmst_status gpu_tally(device *target, call *owner, const tally_job *job) {
    gpu_queue work;
    queue_open(&work, target, owner);
    i64 cells = job->images.arrays[BLEND_TARGET].columns;
    i64 bytes = cells * tally_words(job->format) * (i64)sizeof(i64);
    gpu_blender images = {.arguments = blend_arguments_of(&job->images)};
    blender_transfer(&images, &work, &job->images, BLEND_INDICES);
    blender_transfer(&images, &work, &job->images, BLEND_EXCLUDED);
    images.buffers[BLEND_ARRAYS] = queue_allocate(&work, bytes);
    int lasting = work.block_count;
    for (i64 channel = 0; channel < images.arguments.channels && work.status == NMST_OK; channel++) {
        blend_job own = job->images;
        blend_keep_channel(&own, channel);
        blender_transfer(&images, &work, &own, BLEND_SOURCE);
        blender_transfer(&images, &work, &own, BLEND_SOURCE_MASKED);
        blender_transfer(&images, &work, &own, BLEND_TARGET);
        blender_transfer(&images, &work, &own, BLEND_TARGET_MASKED);
        tally_arguments arguments = {images.arguments, job->first_cell, cells, job->format, job->statistic, 0};
        queue_fill(&work, images.buffers[BLEND_ARRAYS], 0, bytes / (i64)sizeof(u32));
        queue_launch(&work, per_item("aggregate", "add_pixels", divide_up(images.arguments.pixels, STRIP_SIZE)),
                     &arguments, sizeof arguments, images.buffers, BLEND_ARRAYS + 1);
        queue_launch(&work, per_item("aggregate", "finish_cells", cells), &arguments, sizeof arguments, images.buffers,
                     BLEND_ARRAYS + 1);
        blender_deliver(&images, &work, &own, BLEND_TARGET);
        blender_deliver(&images, &work, &own, BLEND_TARGET_MASKED);
        queue_pause(&work);
        queue_rewind(&work, lasting);
    }
    return queue_close(&work);
}
