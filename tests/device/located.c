#include "device/located.h"

#include <stdlib.h>

#include "device/devices.h"
#include "gpu/device.h"
#include "gpu/drivers/symbols.h"

enum {
    ALIGNMENT = 256, /* as CUDA's */
    GARBAGE = 0xA5
};

/* Declared here, so that the tests build without OpenCL's headers. */
static struct {
    int32_t (*set_value)(void *kernel, u32 position, size_t bytes, const void *value);
    int32_t (*set_pointer)(void *kernel, u32 position, const void *pointer);
} api;
static gpu_driver located_driver;
static gpu_device *borrowed;
static os_mutex launching = OS_MUTEX_INIT;

static nmst_status located_discover(gpu_facts *found, int *count) {
    static const char *const names[] = {"clSetKernelArg", "clSetKernelArgSVMPointer", NULL};
    device *const *devices = NULL;
    int listed = 0;
    TRY(opencl_backend.list(&devices, &listed));
    TRY(symbols_load(OS_OPENCL_LIBRARY, OS_OPENCL_REMEDY, names, &api));
    borrowed = (gpu_device *)devices[listed - 1]; /* GPUs come first */
    if (borrowed->facts.is_gpu) {
        return FAIL(NMST_ERROR_DEVICE, "no OpenCL CPU device was found; install pocl-opencl-icd");
    }
    *found = borrowed->facts;
    *count = 1;
    return NMST_OK;
}

static nmst_status located_start(void *context) {
    (void)context;
    return gpu_start(borrowed);
}

/* Memory on the device, or NULL. */
static void *located_block(i64 bytes) {
    void *memory = NULL;
#ifdef _WIN32
    memory = _aligned_malloc((size_t)bytes, ALIGNMENT);
#else
    memory = posix_memalign(&memory, ALIGNMENT, (size_t)bytes) == 0 ? memory : NULL;
#endif
    return memory ? device_address(memset(memory, GARBAGE, (size_t)bytes)) : NULL;
}

static void located_release(void *block) {
#ifdef _WIN32
    _aligned_free(host_address(block));
#else
    free(host_address(block));
#endif
}

static nmst_status located_allocate(void *context, i64 bytes, void **buffer) {
    (void)context;
    *buffer = bytes > borrowed->facts.largest_block ? NULL : located_block(bytes);
    if (!*buffer) {
        return FAIL(NMST_ERROR_MEMORY, "the located driver is out of memory");
    }
    return NMST_OK;
}

static void located_free(void *context, void *buffer) {
    (void)context;
    located_release(buffer);
}

static nmst_status located_check_pointer(void *context, const void *pointer) {
    (void)context;
    if (pointer == host_address(pointer)) {
        return FAIL(NMST_ERROR_VALUE, "an array's location is cuda:0, but its data is not there");
    }
    return NMST_OK;
}

static nmst_status located_follow(void *context, void *queue, void *stream) {
    (void)context;
    (void)queue;
    (void)stream;
    return NMST_OK;
}

/* The host makes the copies and fills, once the work before them is done. */
static nmst_status take_turn(void *context, void *queue, const void *buffer) {
    TRY(located_check_pointer(context, buffer));
    return opencl_driver.finish(context, queue);
}

static nmst_status located_upload(void *context, void *queue, void *buffer, i64 offset, const void *host, i64 bytes) {
    TRY(take_turn(context, queue, buffer));
    memcpy((u8 *)host_address(buffer) + offset, host, (size_t)bytes);
    return NMST_OK;
}

static nmst_status located_download(void *context, void *queue, void *buffer, i64 offset, void *host, i64 bytes) {
    TRY(take_turn(context, queue, buffer));
    memcpy(host, (u8 *)host_address(buffer) + offset, (size_t)bytes);
    return NMST_OK;
}

static nmst_status located_fill(void *context, void *queue, void *buffer, u32 word, i64 words) {
    TRY(take_turn(context, queue, buffer));
    u32 *memory = host_address(buffer);
    for (i64 i = 0; i < words; i++) {
        memory[i] = word;
    }
    return NMST_OK;
}

/* Buffers go in as shared virtual memory, since only that may start at any byte and be read at negative offsets. */
static nmst_status set_buffers(void *context, const gpu_launch *launch) {
    int32_t result = 0;
    for (int i = 0; i < launch->buffer_count && result == 0; i++) {
        void *buffer = launch->buffers[i];
        TRY(buffer ? located_check_pointer(context, buffer) : NMST_OK);
        result = buffer ? api.set_pointer(launch->kernel, (u32)i + 1, host_address(buffer))
                        : api.set_value(launch->kernel, (u32)i + 1, sizeof buffer, NULL);
    }
    if (launch->local_bytes && result == 0) {
        result = api.set_value(launch->kernel, (u32)launch->buffer_count + 1, launch->local_bytes, NULL);
    }
    return result == 0 ? NMST_OK : FAIL(NMST_ERROR_DEVICE, "OpenCL refused a buffer (error %d)", result);
}

static nmst_status located_launch(void *context, void *queue, const gpu_launch *launch) {
    gpu_launch rest = *launch;
    rest.buffer_count = 0;
    rest.local_bytes = 0;
    os_lock(&launching);
    nmst_status status = set_buffers(context, launch);
    status = status == NMST_OK ? opencl_driver.launch(context, queue, &rest) : status;
    os_unlock(&launching);
    return status;
}

/* Programs are loaded by OpenCL's own calls, and so come from the same caches. */
void located_install(void) {
    located_driver = opencl_driver;
    located_driver.discover = located_discover;
    located_driver.start = located_start;
    located_driver.allocate = located_allocate;
    located_driver.free = located_free;
    located_driver.check_pointer = located_check_pointer;
    located_driver.follow = located_follow;
    located_driver.upload = located_upload;
    located_driver.download = located_download;
    located_driver.fill = located_fill;
    located_driver.launch = located_launch;
    gpu_replace_cuda(&located_driver);
}

bool located_is_installed(void) {
    return located_driver.discover == located_discover;
}
