#include "ops/matrix_choice.h"

#include "ops/choose.h"

/* Seconds on one CPU thread, for each byte of the result. A GPU counts as device.speed threads. */
#define WRITE_BYTE 0.12e-9
#define TERM_BYTE 0.005e-9 /* for each axis */

device *matrix_choose_gpu(const call *owner, const matrix_job *job) {
    double bytes = (double)array_bytes(&job->out);
    bool is_mirrored = job->is_symmetric && !job->is_condensed;
    double arithmetic = bytes * (double)job->x.columns * TERM_BYTE / (is_mirrored ? 2 : 1);
    double on_cpu = (bytes * WRITE_BYTE + arithmetic) / owner->threads;
    double inputs = (double)array_bytes(&job->x) + (job->is_symmetric ? 0 : (double)array_bytes(&job->y));
    return choose_faster_gpu(on_cpu, inputs + bytes, arithmetic);
}
