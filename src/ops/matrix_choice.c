#include "ops/matrix_choice.h"

#include "base/fork.h"
#include "ops/devices.h"

/* Seconds on one CPU thread, for each byte of the result. A GPU counts as device.speed threads. */
#define WRITE_BYTE 0.12e-9
#define TERM_BYTE 0.005e-9 /* for each axis */

/* Seconds, whatever the GPU. */
#define GPU_START 0.4
#define GPU_CALL 200e-6
#define TRANSFER_BYTE 0.1e-9

device *matrix_choose_gpu(const call *owner, const matrix_job *job) {
    double bytes = (double)array_bytes(&job->out);
    bool is_mirrored = job->is_symmetric && !job->is_condensed;
    double arithmetic = bytes * (double)job->x.columns * TERM_BYTE / (is_mirrored ? 2 : 1);
    double on_cpu = (bytes * WRITE_BYTE + arithmetic) / owner->threads;
    double inputs = (double)array_bytes(&job->x) + (job->is_symmetric ? 0 : (double)array_bytes(&job->y));
    double overhead = GPU_CALL + (inputs + bytes) * TRANSFER_BYTE;
    bool started = cuda_backend.is_started() || opencl_backend.is_started();
    if (fork_generation() > 0 || on_cpu < overhead + (started ? 0 : GPU_START)) {
        return NULL;
    }
    device *gpu = device_best_gpu();
    return gpu && overhead + arithmetic / gpu->speed < on_cpu ? gpu : NULL;
}
