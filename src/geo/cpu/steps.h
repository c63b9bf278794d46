/* The members of the CPU's engine that have files of their own, and what they share with it. */
#ifndef GEO_CPU_STEPS_H
#define GEO_CPU_STEPS_H

#include "geo/engine.h"

INLINE blender blender_of(const blend_job *job) {
    blender made = {.job = blend_arguments_of(job)};
    for (int i = 0; i < BLEND_ARRAYS; i++) {
        made.job.layouts[i] = array_layout(job->arrays + i);
        made.buffers[i] = job->arrays[i].data;
    }
    return made;
}

nmst_status cpu_find_corners(device *target, call *owner, const corner_job *job);
nmst_status cpu_estimate_cells(device *target, call *owner, const cell_job *job, cell_doubts *doubts);
nmst_status cpu_settle_cells(device *target, call *owner, const cell_job *job, const cell_doubts *doubts);
nmst_status cpu_find_range(device *target, call *owner, const blend_job *job, exponent_range *range);
nmst_status cpu_tally(device *target, call *owner, const tally_job *job);

#endif
