/* The host's side of geo.cl. */
#include "geo/engine.h"

#include "gpu/transfer.h"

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
    blend_arguments arguments = blend_arguments_of(job);
    void *buffers[BLEND_ARRAYS];
    for (int i = 0; i < BLEND_ARRAYS; i++) {
        gpu_view view =
            i < BLEND_TARGET ? transfer_input(&work, job->arrays + i) : transfer_output(&work, job->arrays + i);
        arguments.layouts[i] = view.layout;
        buffers[i] = view.buffer;
    }
    queue_launch(&work, per_item("geo", kernel, items), &arguments, sizeof arguments, buffers, BLEND_ARRAYS);
    gpu_view spoiled = {buffers[BLEND_SPOILED], arguments.layouts[BLEND_SPOILED]};
    transfer_deliver(&work, spoiled, job->arrays + BLEND_SPOILED);
    return queue_close(&work);
}

static nmst_status gpu_blend(device *target, call *owner, const blend_job *job) {
    const char *kernel = job->sigma > 0 ? "take_means" : "take_nearest";
    return run_blend_kernel(target, owner, job, kernel, job->arrays[BLEND_INDICES].rows);
}

static nmst_status gpu_mark_missing(device *target, call *owner, const blend_job *job) {
    return run_blend_kernel(target, owner, job, "mark_missing", job->arrays[BLEND_SOURCE].columns);
}

const geo_engine gpu_geo_engine = {gpu_unit_vectors, gpu_blend, gpu_mark_missing};
