/* A libOpenCL.so.1 that lists one integrated GPU, an Intel UHD Graphics 630, and gives it no context. */
#include <stdint.h>
#include <string.h>

/* NOLINTBEGIN: the names, signatures and numbers are Khronos's */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"
#pragma GCC diagnostic ignored "-Wunused-parameter"

static int give_one(void **handles, uint32_t *count) {
    static char anything;
    *handles = &anything;
    *count = 1;
    return 0;
}

int clGetPlatformIDs(uint32_t room, void **platforms, uint32_t *count) {
    return give_one(platforms, count);
}

int clGetDeviceIDs(void *platform, uint64_t type, uint32_t room, void **devices, uint32_t *count) {
    return give_one(devices, count);
}

int clGetDeviceInfo(void *device, uint32_t property, size_t size, void *value) {
    static const uint64_t numbers[0x40] = {
        [0x00] = 4,          /* a GPU */
        [0x01] = 0x8086,     /* vendor */
        [0x02] = 24,         /* units */
        [0x04] = 256,        /* work-group */
        [0x0C] = 1150,       /* MHz */
        [0x10] = 2ULL << 30, /* largest block */
        [0x1B] = 1,          /* float32 subnormals */
        [0x1F] = 6ULL << 30, /* memory */
        [0x23] = 64 << 10,   /* local memory */
        [0x27] = 1,          /* available */
        [0x28] = 1,          /* compiler */
        [0x32] = 1,          /* float64 */
        [0x35] = 1,          /* the host's memory */
    };
    if (property == 0x102B) {
        strcpy(value, "Intel(R) UHD Graphics 630");
    } else if (property >> 6 == 0x1000 >> 6) {
        memcpy(value, numbers + property % 0x40, sizeof(uint64_t));
    }
    return 0;
}

void *clCreateContext(void *properties, uint32_t count, void *devices, void *notify, void *data, int *result) {
    *result = -2;
    return NULL;
}

/* clang-format off */
#define UNUSED(name) void name(void) {}
UNUSED(clCreateBuffer) UNUSED(clReleaseMemObject) UNUSED(clEnqueueMapBuffer) UNUSED(clEnqueueUnmapMemObject)
UNUSED(clCreateCommandQueue) UNUSED(clReleaseCommandQueue) UNUSED(clFinish) UNUSED(clFlush)
UNUSED(clEnqueueWriteBuffer) UNUSED(clEnqueueReadBuffer) UNUSED(clEnqueueFillBuffer) UNUSED(clCreateProgramWithSource)
UNUSED(clCreateProgramWithBinary) UNUSED(clBuildProgram) UNUSED(clGetProgramInfo) UNUSED(clGetProgramBuildInfo)
UNUSED(clReleaseProgram) UNUSED(clCreateKernel) UNUSED(clSetKernelArg) UNUSED(clEnqueueNDRangeKernel)
UNUSED(clGetPlatformInfo)
UNUSED(clEnqueueMarkerWithWaitList) UNUSED(clWaitForEvents) UNUSED(clReleaseEvent)
    /* clang-format on */
    /* NOLINTEND */
