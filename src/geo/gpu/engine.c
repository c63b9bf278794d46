/* The host's side of geo.cl and corners.cl. */
#include "device/batch.h"
#include "geo/gpu/steps.h"

enum {
    CORNER_BATCH_ROWS = 1 << 23,
    SMALL_ALLOCATIONS = 4096
};

static nmst_status gpu_unit_vectors(device *target, call *owner, const point_set *places, i64 first,
                                    const nmst_array *vectors) {
    gpu_queue work;
    queue_open(&work, target, owner);
    gpu_source source = transfer_points(&work, places, first, vectors->rows);
    gpu_view result = transfer_output(&work, vectors);
    source.pack.vectors = result.layout;
    LAUNCH(&work, per_item("geo", "convert_places", vectors->rows), source.pack, source.values, source.extras,
           result.buffer);
    transfer_deliver(&work, result, vectors);
    return queue_close(&work);
}

static nmst_status run_blend_kernel(device *target, call *owner, const blend_job *job, const char *kernel, i64 items) {
    gpu_queue work;
    queue_open(&work, target, owner);
    gpu_blender images = blender_open(&work, job);
    queue_launch(&work, per_item("geo", kernel, items), &images.arguments, sizeof images.arguments, images.buffers,
                 BLEND_ARRAYS);
    blender_deliver(&images, &work, job, BLEND_SPOILED);
    return queue_close(&work);
}

static nmst_status gpu_blend(device *target, call *owner, const blend_job *job) {
    const char *kernel = job->rule.columns              ? "take_bilinear"
                         : blend_is_weighted(job->rule) ? "take_means"
                                                        : "take_nearest";
    return run_blend_kernel(target, owner, job, kernel, job->arrays[BLEND_INDICES].rows);
}

static nmst_status gpu_mark_missing(device *target, call *owner, const blend_job *job) {
    return run_blend_kernel(target, owner, job, "mark_missing", job->arrays[BLEND_SOURCE].columns);
}

static void find_some_corners(gpu_queue *work, const corner_job *job, gpu_source source, i64 first, i64 count) {
    nmst_array starts = array_rows(&job->nearest, first, count);
    nmst_array corners = array_rows(&job->corners, first, count);
    nmst_array fractions = array_rows(&job->fractions, first, count);
    gpu_source targets = transfer_points(work, job->targets, job->first + first, count);
    gpu_view nearest = transfer_input(work, &starts);
    gpu_view found = transfer_output(work, &corners);
    gpu_view shares = transfer_output(work, &fractions);
    corner_launch launch = {source.pack, targets.pack, {nearest.layout, found.layout, shares.layout, job->shape}};
    LAUNCH(work, per_item("corners", "find_corners", count), launch, source.values, source.extras, targets.values,
           targets.extras, nearest.buffer, found.buffer, shares.buffer);
    transfer_deliver(work, found, &corners);
    transfer_deliver(work, shares, &fractions);
}

static nmst_status gpu_find_corners(device *target, call *owner, const corner_job *job) {
    double places = points_host_bytes(job->source) + (job->targets->grid ? points_host_bytes(job->targets) : 0);
    batch_cost cost = {(i64)places + SMALL_ALLOCATIONS,
                       transfer_point_bytes(job->targets) + transfer_row_bytes(&job->nearest) +
                           transfer_row_bytes(&job->corners) + transfer_row_bytes(&job->fractions),
                       CORNER_BATCH_ROWS};
    i64 total = job->nearest.rows;
    i64 rows = 0;
    TRY(batch_rows(owner, cost, total, &rows));
    gpu_queue work;
    queue_open(&work, target, owner);
    gpu_source source = transfer_points(&work, job->source, 0, job->source->count);
    int lasting = work.block_count;
    for (i64 first = 0; first < total && work.status == NMST_OK; first += rows) {
        find_some_corners(&work, job, source, first, MIN(rows, total - first));
        queue_pause(&work);
        queue_rewind(&work, lasting);
    }
    return queue_close(&work);
}

const geo_engine gpu_geo_engine = {gpu_unit_vectors,   gpu_blend,        gpu_mark_missing, gpu_find_corners,
                                   gpu_estimate_cells, gpu_settle_cells, gpu_find_range,   gpu_tally};
