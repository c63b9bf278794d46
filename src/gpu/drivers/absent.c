/* Stands in for each driver that the build could not include, and says why. */
#include "base/os.h"
#include "gpu/driver.h"

#if !HAVE_CUDA
static nmst_status cuda_absent(gpu_facts *found, int *count) {
    (void)found;
    *count = 0;
#ifdef OS_CUDA_LIBRARY
    return FAIL(NMST_ERROR_DEVICE, "this build has no CUDA kernels; install " OS_NVCC_REMEDY);
#else
    return FAIL(NMST_ERROR_DEVICE, "this build has no CUDA kernels, as this system has no CUDA");
#endif
}

const gpu_driver cuda_driver = {.discover = cuda_absent};
#endif

#if !HAVE_OPENCL
static nmst_status opencl_absent(gpu_facts *found, int *count) {
    (void)found;
    *count = 0;
    return FAIL(NMST_ERROR_DEVICE, "this build has no OpenCL driver; install opencl-headers and build again");
}

const gpu_driver opencl_driver = {.discover = opencl_absent};
#endif
