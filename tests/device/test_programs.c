/* Every OpenCL program compiles: test_programs DEVICE [PART PARTS]. This also fills the caches, so that tests which
 * run side by side do not each compile the same program. */
#include <stdlib.h>

#include "device/devices.h"
#include "gpu/device.h"
#include "support.h"

int main(int count, char **arguments) {
    device *found = NULL;
    EXPECT_OK(device_named(device_or_skip(count, arguments), &found));
    if (!found || found->kind != ENGINE_GPU) {
        return EXIT_FAILURE;
    }
    const gpu_device *target = (gpu_device *)found;
    i64 part = count > 3 ? strtoll(arguments[2], NULL, 10) : 0;
    i64 parts = count > 3 ? strtoll(arguments[3], NULL, 10) : 1;
    for (i64 i = part; i < gpu_program_count; i += parts) {
        void *module = NULL;
        bool is_for_cuda_only = !gpu_programs[i].source[0];
        EXPECT(is_for_cuda_only || target->driver->load(target->facts.context, gpu_programs + i, &module) == NMST_OK);
    }
    return 0;
}
