/* The CUDA driver API. Each call pushes the device's primary context, which torch, CuPy and JAX use too, and pops it
 * again, so the caller's own context is never disturbed. */
#include <cuda.h>
#include <stdio.h>

#include "gpu/driver.h"
#include "gpu/drivers/symbols.h"

/* clang-format off */
#define FUNCTIONS(X) \
    X(cuInit) X(cuDriverGetVersion) X(cuGetErrorString) X(cuDeviceGetCount) X(cuDeviceGet) X(cuDeviceGetName) \
    X(cuDeviceGetAttribute) X(cuDeviceTotalMem) X(cuDevicePrimaryCtxRetain) X(cuCtxPushCurrent) X(cuCtxPopCurrent) \
    X(cuMemAlloc) X(cuMemFree) X(cuMemHostAlloc) X(cuMemFreeHost) X(cuPointerGetAttribute) X(cuStreamCreate) \
    X(cuStreamDestroy) X(cuStreamSynchronize) X(cuStreamWaitEvent) X(cuEventCreate) X(cuEventRecord) \
    X(cuEventDestroy) X(cuMemcpyHtoDAsync) X(cuMemcpyDtoHAsync) X(cuMemsetD32Async) X(cuModuleLoadData) \
    X(cuModuleGetFunction) X(cuFuncGetAttribute) X(cuFuncSetAttribute) X(cuLaunchKernel) X(cuMemGetInfo) \
    X(cuStreamIsCapturing) X(cuEventSynchronize)
/* clang-format on */

enum {
    MOST_PARAMETERS = 24
};

typedef struct {
    int ordinal;
    CUdevice device;
    CUcontext context;
    int local_bytes;
} cuda_context;

static struct { FUNCTIONS(SYMBOL_FIELD) } api;
static cuda_context contexts[MOST_DEVICES];

static nmst_status checked(CUresult result, const char *action) {
    if (result == CUDA_SUCCESS) {
        return NMST_OK;
    }
    const char *text = NULL;
    api.cuGetErrorString(result, &text);
    nmst_status status = result == CUDA_ERROR_OUT_OF_MEMORY ? NMST_ERROR_MEMORY : NMST_ERROR_DEVICE;
    return FAIL(status, "CUDA could not %s: %s (error %d)", action, text ? text : "unknown cause", (int)result);
}

static CUresult enter(void *context) {
    return api.cuCtxPushCurrent(((cuda_context *)context)->context);
}

static CUresult leave(CUresult result) {
    CUcontext popped = NULL;
    api.cuCtxPopCurrent(&popped);
    return result;
}

/* Makes a call inside the context. */
#define INSIDE(context, call) (enter(context) == CUDA_SUCCESS ? leave(call) : CUDA_ERROR_INVALID_CONTEXT)

static CUdeviceptr address(const void *buffer, i64 offset) {
    return (CUdeviceptr)(uintptr_t)buffer + (CUdeviceptr)offset;
}

/* 0 if the driver does not say. */
static int attribute(const cuda_context *context, CUdevice_attribute asked) {
    int value = 0;
    api.cuDeviceGetAttribute(&value, asked, context->device);
    return value;
}

static nmst_status describe(int ordinal, gpu_facts *facts) {
    cuda_context *context = contexts + ordinal;
    size_t memory = 0;
    context->ordinal = ordinal;
    TRY(checked(api.cuDeviceGet(&context->device, ordinal), "open a device"));
    TRY(checked(api.cuDeviceGetName(facts->model, sizeof facts->model, context->device), "name a device"));
    TRY(checked(api.cuDeviceTotalMem(&memory, context->device), "size a device"));
    context->local_bytes = attribute(context, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
    facts->maker = MAKER_NVIDIA;
    facts->units = attribute(context, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    facts->capability = 10 * attribute(context, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                        attribute(context, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    facts->architecture = facts->capability;
    facts->is_integrated = attribute(context, CU_DEVICE_ATTRIBUTE_INTEGRATED);
    facts->reaches_pinned = attribute(context, CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING);
    facts->has_watchdog = attribute(context, CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT);
    /* Clocks come in kilohertz, and the bus moves its bits twice a cycle. */
    facts->clock = 1e3 * attribute(context, CU_DEVICE_ATTRIBUTE_CLOCK_RATE);
    facts->bandwidth = 2e3 * attribute(context, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) *
                       attribute(context, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 8;
    facts->local_bytes = context->local_bytes;
    facts->context = context;
    facts->is_gpu = true;
    facts->memory = (i64)memory;
    facts->largest_block = (i64)memory;
    return NMST_OK;
}

static nmst_status cuda_discover(gpu_facts *found, int *count) {
    static const char *const names[] = {FUNCTIONS(SYMBOL_NAME) NULL};
    TRY(symbols_load(OS_CUDA_LIBRARY, "the NVIDIA driver", names, &api));
    TRY(checked(api.cuInit(0), "start"));
    int version = 0;
    api.cuDriverGetVersion(&version);
    if (version / 1000 < CUDA_VERSION / 1000) {
        return FAIL(NMST_ERROR_DEVICE, "the NVIDIA driver supports CUDA %d, but this build needs CUDA %d",
                    version / 1000, CUDA_VERSION / 1000);
    }
    TRY(checked(api.cuDeviceGetCount(count), "count its devices"));
    *count = MIN(*count, MOST_DEVICES);
    int newest = 0;
    for (int ordinal = 0; ordinal < *count; ordinal++) {
        TRY(describe(ordinal, found + ordinal));
        newest = MAX(newest, found[ordinal].capability);
    }
    if (newest < LOWEST_CAPABILITY) {
        return FAIL(NMST_ERROR_DEVICE, "no GPU has compute capability %d.%d or later, which this build needs",
                    LOWEST_CAPABILITY / 10, LOWEST_CAPABILITY % 10);
    }
    return NMST_OK;
}

static nmst_status cuda_start(void *context) {
    cuda_context *self = context;
    return checked(api.cuDevicePrimaryCtxRetain(&self->context, self->device), "create a context");
}

static nmst_status cuda_allocate(void *context, i64 bytes, void **buffer) {
    CUdeviceptr pointer = 0;
    TRY(checked(INSIDE(context, api.cuMemAlloc(&pointer, (size_t)bytes)), "allocate"));
    memcpy(buffer, &pointer, sizeof *buffer);
    return NMST_OK;
}

static void cuda_free(void *context, void *buffer) {
    (void)INSIDE(context, api.cuMemFree(address(buffer, 0)));
}

static i64 cuda_free_memory(void *context) {
    size_t unused = 0;
    size_t total = 0;
    return INSIDE(context, api.cuMemGetInfo(&unused, &total)) == CUDA_SUCCESS ? (i64)unused : -1;
}

static nmst_status cuda_pin(void *context, void *queue, i64 bytes, void **handle, u8 **memory) {
    (void)queue;
    TRY(checked(INSIDE(context, api.cuMemHostAlloc(handle, (size_t)bytes, 0)), "pin host memory"));
    *memory = *handle;
    return NMST_OK;
}

static void cuda_unpin(void *context, void *queue, void *handle, u8 *memory) {
    (void)queue;
    (void)memory;
    (void)INSIDE(context, api.cuMemFreeHost(handle));
}

static nmst_status cuda_check_pointer(void *context, const void *pointer) {
    int expected = ((cuda_context *)context)->ordinal;
    int ordinal = -1;
    CUpointer_attribute asked = CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL;
    CUresult result = INSIDE(context, api.cuPointerGetAttribute(&ordinal, asked, address(pointer, 0)));
    if (result == CUDA_ERROR_INVALID_VALUE || (result == CUDA_SUCCESS && ordinal != expected)) {
        return FAIL(NMST_ERROR_VALUE, "an array's location is cuda:%d, but its data is not there", expected);
    }
    return checked(result, "inspect a pointer");
}

static nmst_status cuda_create_queue(void *context, void **queue) {
    return checked(INSIDE(context, api.cuStreamCreate((CUstream *)queue, CU_STREAM_NON_BLOCKING)), "create a stream");
}

static void cuda_destroy_queue(void *context, void *queue) {
    (void)INSIDE(context, api.cuStreamDestroy(queue));
}

static CUresult record_event(CUstream stream, CUevent *event) {
    CUresult result = api.cuEventCreate(event, CU_EVENT_DISABLE_TIMING);
    if (result == CUDA_SUCCESS) {
        result = api.cuEventRecord(*event, stream);
        if (result != CUDA_SUCCESS) {
            api.cuEventDestroy(*event);
        }
    }
    return result;
}

static CUresult wait_for_stream(CUstream queue, CUstream stream) {
    CUevent event = NULL;
    CUresult result = record_event(stream, &event);
    if (result == CUDA_SUCCESS) {
        result = api.cuStreamWaitEvent(queue, event, 0);
        api.cuEventDestroy(event);
    }
    return result;
}

static nmst_status cuda_follow(void *context, void *queue, void *stream) {
    return checked(INSIDE(context, wait_for_stream(queue, stream)), "wait for the caller's stream");
}

static void *cuda_queue_of_stream(void *stream) {
    return stream ? stream : CU_STREAM_LEGACY;
}

/* The default stream gives an error if using it would spoil another's capture. */
static bool cuda_is_capturing(void *context, void *stream) {
    CUstreamCaptureStatus state = CU_STREAM_CAPTURE_STATUS_NONE;
    CUresult result = INSIDE(context, api.cuStreamIsCapturing(stream, &state));
    return state != CU_STREAM_CAPTURE_STATUS_NONE || result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
}

static nmst_status cuda_finish(void *context, void *queue) {
    return checked(INSIDE(context, api.cuStreamSynchronize(queue)), "finish its work");
}

static nmst_status cuda_mark(void *context, void *queue, void **marker) {
    return checked(INSIDE(context, record_event(queue, (CUevent *)marker)), "record an event");
}

static nmst_status cuda_wait_for(void *context, void *marker) {
    CUresult result = INSIDE(context, api.cuEventSynchronize(marker));
    (void)INSIDE(context, api.cuEventDestroy(marker));
    return checked(result, "finish its work");
}

static nmst_status cuda_upload(void *context, void *queue, void *buffer, i64 offset, const void *host, i64 bytes) {
    return checked(INSIDE(context, api.cuMemcpyHtoDAsync(address(buffer, offset), host, (size_t)bytes, queue)),
                   "copy to the device");
}

static nmst_status cuda_download(void *context, void *queue, void *buffer, i64 offset, void *host, i64 bytes) {
    return checked(INSIDE(context, api.cuMemcpyDtoHAsync(host, address(buffer, offset), (size_t)bytes, queue)),
                   "copy from the device");
}

static nmst_status cuda_fill(void *context, void *queue, void *buffer, u32 word, i64 words) {
    return checked(INSIDE(context, api.cuMemsetD32Async(address(buffer, 0), word, (size_t)words, queue)),
                   "fill memory");
}

static nmst_status cuda_load(void *context, const gpu_program *program, void **module) {
    return checked(INSIDE(context, api.cuModuleLoadData((CUmodule *)module, program->image)), "load the kernels");
}

/* A kernel must ask for more than 48 KiB of local memory. Asking once, for all, leaves nothing for launches to race on.
 */
static CUresult find_kernel(const cuda_context *context, CUmodule module, const char *name, CUfunction *kernel) {
    int fixed = 0;
    CUresult result = api.cuModuleGetFunction(kernel, module, name);
    if (result == CUDA_SUCCESS) {
        result = api.cuFuncGetAttribute(&fixed, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, *kernel);
    }
    CUfunction_attribute most = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    return result == CUDA_SUCCESS ? api.cuFuncSetAttribute(*kernel, most, context->local_bytes - fixed) : result;
}

static nmst_status cuda_find(void *context, void *module, const char *name, void **kernel) {
    return checked(INSIDE(context, find_kernel(context, module, name, (CUfunction *)kernel)), "find a kernel");
}

static nmst_status cuda_launch(void *context, void *queue, const gpu_launch *launch) {
    void *parameters[MOST_PARAMETERS] = {(void *)launch->arguments};
    for (int i = 0; i < launch->buffer_count; i++) {
        parameters[i + 1] = (void *)(launch->buffers + i);
    }
    return checked(
        INSIDE(context, api.cuLaunchKernel(launch->kernel, (unsigned)launch->groups, 1, 1, (unsigned)launch->group_size,
                                           1, 1, (unsigned)launch->local_bytes, queue, parameters, NULL)),
        "launch a kernel");
}

const gpu_driver cuda_driver = {.discover = cuda_discover,
                                .start = cuda_start,
                                .allocate = cuda_allocate,
                                .free = cuda_free,
                                .free_memory = cuda_free_memory,
                                .pin = cuda_pin,
                                .unpin = cuda_unpin,
                                .check_pointer = cuda_check_pointer,
                                .create_queue = cuda_create_queue,
                                .destroy_queue = cuda_destroy_queue,
                                .follow = cuda_follow,
                                .queue_of_stream = cuda_queue_of_stream,
                                .is_capturing = cuda_is_capturing,
                                .finish = cuda_finish,
                                .mark = cuda_mark,
                                .wait_for = cuda_wait_for,
                                .upload = cuda_upload,
                                .download = cuda_download,
                                .fill = cuda_fill,
                                .load = cuda_load,
                                .find = cuda_find,
                                .launch = cuda_launch};
