/* Which main loop a device runs. */
#include "gpu/product/product.h"

static bool has_loop(const gpu_device *target, filter_kind loop) {
    int capability = target->facts.capability;
    if (loop == FILTER_WGMMA) {
        return capability == 90 && gpu_has_program("probe_wgmma");
    }
    return capability >= 75 && target->facts.local_bytes >= MMA_LOCAL_BYTES(capability) && gpu_has_program("probe_mma");
}

filter_kind gpu_product_loop(gpu_queue *work, bool *is_forced) {
    filter_kind wanted = FILTER_OFF;
    if (work->status == NMST_OK) {
        work->status = settings_filter(&wanted);
    }
    wanted = wanted == FILTER_MMA_INT8 ? FILTER_MMA : wanted;
    bool names_tensor = work->device->facts.capability > 0 && (wanted == FILTER_MMA || wanted == FILTER_WGMMA);
    *is_forced = wanted == FILTER_FLOAT32 || names_tensor;
    if (work->status != NMST_OK || wanted == FILTER_OFF || wanted == FILTER_FLOAT32) {
        return work->status == NMST_OK ? wanted : FILTER_OFF;
    }
    for (filter_kind loop = FILTER_WGMMA; loop >= FILTER_MMA; loop--) {
        /* A card of capability 7.5 with no tensor cores runs the loop too, but slowly. */
        bool is_wanted = names_tensor ? loop == wanted : work->device->base.rates.tensor > 0;
        if (is_wanted && has_loop(work->device, loop) && gpu_probe_passes(work, loop)) {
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
