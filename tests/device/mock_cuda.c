/* A libcuda.so.1 for test_drivers.py. It lists one GPU, and fails the call named in MOCK_FAILURE, saying so on
 * standard error. It has no way to run a kernel, so every launch fails too. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    OUT_OF_MEMORY = 2,
    UNKNOWN_ERROR = 999,
    UNITS_ATTRIBUTE = 16,
    MAJOR_ATTRIBUTE = 75
};

/* NOLINTBEGIN: the names and signatures are NVIDIA's */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

static int is_named(const char *name) {
    const char *failing = getenv("MOCK_FAILURE");
    return failing && strcmp(name, failing) == 0;
}

static int refuse(const char *name, int error) {
    fprintf(stderr, "refused %s\n", name);
    return error;
}

static int give_handle(const char *name, void **handle) {
    static char anything;
    *handle = &anything;
    return is_named(name) ? refuse(name, UNKNOWN_ERROR) : 0;
}

int cuInit(void) {
    return is_named("init") ? refuse("init", UNKNOWN_ERROR) : 0;
}

int cuDriverGetVersion(int *version) {
    *version = is_named("version") ? 9020 : 99000;
    return 0;
}

int cuGetErrorString(int error, const char **text) {
    *text = error == OUT_OF_MEMORY ? "out of memory" : "the mock's failure";
    return 0;
}

int cuDeviceGetCount(int *count) {
    *count = !is_named("count");
    return 0;
}

int cuDeviceGetName(char *name, int size) {
    snprintf(name, (size_t)size, "Mock GPU");
    return 0;
}

int cuDeviceGetAttribute(int *value, int attribute) {
    int major = is_named("capability") ? 3 : 12;
    *value = attribute == UNITS_ATTRIBUTE ? 1000 : attribute == MAJOR_ATTRIBUTE ? major : 0;
    return 0;
}

int cuDeviceTotalMem_v2(size_t *bytes) {
    *bytes = (size_t)16 << 30;
    return 0;
}

int cuMemHostAlloc(void **memory, size_t bytes) {
    *memory = calloc(1, bytes);
    return *memory ? 0 : OUT_OF_MEMORY;
}

/* "crowded" is a card that other programs have all but filled. */
int cuMemAlloc_v2(void **memory, size_t bytes) {
    if (is_named("allocate") || (is_named("crowded") && bytes > 1024)) {
        return refuse(getenv("MOCK_FAILURE"), OUT_OF_MEMORY);
    }
    return give_handle("", memory);
}

int cuDevicePrimaryCtxRetain(void **context) {
    return give_handle("context", context);
}

int cuStreamCreate(void **stream) {
    return give_handle("stream", stream);
}

int cuModuleLoadData(void **module) {
    return give_handle("load", module);
}

int cuModuleGetFunction(void **kernel) {
    return give_handle("find", kernel);
}

int cuLaunchKernel(void) {
    return refuse("launch", UNKNOWN_ERROR);
}

#define SUCCEEDS(name)                                                                                                 \
    int name(void) {                                                                                                   \
        return 0;                                                                                                      \
    }

SUCCEEDS(cuDeviceGet)
SUCCEEDS(cuCtxPushCurrent_v2)
SUCCEEDS(cuCtxPopCurrent_v2)
SUCCEEDS(cuMemFree_v2)
SUCCEEDS(cuMemFreeHost)
SUCCEEDS(cuPointerGetAttribute)
SUCCEEDS(cuStreamDestroy_v2)
SUCCEEDS(cuStreamSynchronize)
SUCCEEDS(cuStreamWaitEvent)
SUCCEEDS(cuEventCreate)
SUCCEEDS(cuEventRecord)
SUCCEEDS(cuEventDestroy_v2)
SUCCEEDS(cuMemcpyHtoDAsync_v2)
SUCCEEDS(cuMemcpyDtoHAsync_v2)
SUCCEEDS(cuMemsetD32Async)
SUCCEEDS(cuFuncGetAttribute)
SUCCEEDS(cuFuncSetAttribute)
/* NOLINTEND */
