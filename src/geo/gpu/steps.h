/* The members of the GPU's engine that have a file of their own, and what they share with it. */
#ifndef GEO_GPU_STEPS_H
#define GEO_GPU_STEPS_H

#include "geo/engine.h"
#include "geo/gpu/arguments.h"
#include "gpu/transfer.h"

/* A blend's arrays as its kernels take them, with room for one more buffer. */
typedef struct {
    blend_arguments arguments;
    void *buffers[BLEND_ARRAYS + 1];
} gpu_blender;

INLINE void blender_transfer(gpu_blender *self, gpu_queue *work, const blend_job *job, int array) {
    const nmst_array *given = job->arrays + array;
    gpu_view view = array < BLEND_TARGET ? transfer_input(work, given) : transfer_output(work, given);
    self->arguments.layouts[array] = view.layout;
    self->buffers[array] = view.buffer;
}

INLINE gpu_blender blender_open(gpu_queue *work, const blend_job *job) {
    gpu_blender self = {.arguments = blend_arguments_of(job)};
    for (int array = 0; array < BLEND_ARRAYS; array++) {
        blender_transfer(&self, work, job, array);
    }
    return self;
}

INLINE void blender_deliver(const gpu_blender *self, gpu_queue *work, const blend_job *job, int array) {
    transfer_deliver(work, (gpu_view){self->buffers[array], self->arguments.layouts[array]}, job->arrays + array);
}

nmst_status gpu_estimate_cells(device *target, call *owner, const cell_job *job, cell_doubts *doubts);
nmst_status gpu_settle_cells(device *target, call *owner, const cell_job *job, const cell_doubts *doubts);
nmst_status gpu_find_range(device *target, call *owner, const blend_job *job, exponent_range *range);
nmst_status gpu_tally(device *target, call *owner, const tally_job *job);

#endif
