/* OpenCL 1.2, through the system's loader. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "gpu/arguments.h"
#include "gpu/driver.h"
#include "gpu/drivers/disk_cache.h"
#include "gpu/drivers/symbols.h"

/* clang-format off */
#define FUNCTIONS(X) \
    X(clGetPlatformIDs) X(clGetPlatformInfo) X(clGetDeviceIDs) X(clGetDeviceInfo) X(clCreateContext) X(clCreateBuffer) \
    X(clReleaseMemObject) X(clEnqueueMapBuffer) X(clEnqueueUnmapMemObject) X(clCreateCommandQueue) \
    X(clReleaseCommandQueue) X(clFinish) X(clFlush) X(clEnqueueWriteBuffer) X(clEnqueueReadBuffer) \
    X(clEnqueueFillBuffer) X(clCreateProgramWithSource) X(clCreateProgramWithBinary) X(clBuildProgram) \
    X(clGetProgramInfo) X(clGetProgramBuildInfo) X(clReleaseProgram) X(clCreateKernel) X(clSetKernelArg) \
    X(clEnqueueNDRangeKernel) X(clEnqueueMarkerWithWaitList) X(clWaitForEvents) X(clReleaseEvent)
/* clang-format on */

#define BUILD_OPTIONS "-cl-std=CL1.2 -w"
enum {
    MOST_PLATFORMS = 16,
    FEWEST_LOCAL_BYTES = 32 << 10,
    TEXT_SIZE = 256
};

typedef struct {
    cl_device_id device;
    cl_context context;
} opencl_context;

static struct { FUNCTIONS(SYMBOL_FIELD) } api;
static opencl_context contexts[MOST_DEVICES];
/* A kernel object holds its arguments, so setting them and launching must not interleave. */
static os_mutex launching = OS_MUTEX_INIT;

static nmst_status checked(cl_int result, const char *action) {
    if (result == CL_SUCCESS) {
        return NMST_OK;
    }
    if (result == CL_MEM_OBJECT_ALLOCATION_FAILURE || result == CL_OUT_OF_HOST_MEMORY ||
        result == CL_INVALID_BUFFER_SIZE) {
        return FAIL(NMST_ERROR_MEMORY, "OpenCL could not %s: out of memory (error %d)", action, result);
    }
    return FAIL(NMST_ERROR_DEVICE, "OpenCL could not %s (error %d)", action, result);
}

/* Any numeric property; 0 if the device does not say. OpenCL is used on little-endian hosts only. */
static u64 device_number(cl_device_id device, cl_device_info property) {
    u64 value = 0;
    api.clGetDeviceInfo(device, property, sizeof value, &value, NULL);
    return value;
}

static const char *device_text(cl_device_id device, cl_device_info property, char text[TEXT_SIZE]) {
    memset(text, 0, TEXT_SIZE);
    api.clGetDeviceInfo(device, property, TEXT_SIZE - 1, text, NULL);
    return text;
}

/* Mesa 25.0.7 drops stores that only a copy of their struct reads, and so gives wrong answers; 26.1.6 does not. Its
 * software device also makes the loads of a branch that no thread takes, and so crashes on an absent buffer. */
static const char *mesa_shortcoming(cl_platform_id platform, cl_device_id device) {
    char text[TEXT_SIZE] = "";
    api.clGetPlatformInfo(platform, CL_PLATFORM_NAME, TEXT_SIZE - 1, text, NULL);
    if (strcmp(text, "rusticl") != 0) {
        return NULL;
    }
    if (strstr(device_text(device, CL_DEVICE_NAME, text), "llvmpipe")) {
        return "is Mesa's software device, which crashes on some kernels";
    }
    device_text(device, CL_DRIVER_VERSION, text);
    i64 version = 0;
    char *rest = text;
    for (int part = 0; part < 3; part++, rest += *rest == '.') {
        version = 100 * version + strtol(rest, &rest, 10);
    }
    return version < 260106 ? "needs Mesa 26.1.6 or later, since older ones miscompile some kernels" : NULL;
}

static const char *shortcoming(cl_platform_id platform, cl_device_id device) {
    if (!device_number(device, CL_DEVICE_DOUBLE_FP_CONFIG)) {
        return "has no float64";
    }
    if (!(device_number(device, CL_DEVICE_DOUBLE_FP_CONFIG) & CL_FP_DENORM)) {
        return "flushes small float64 values to zero";
    }
    if (!device_number(device, CL_DEVICE_AVAILABLE) || !device_number(device, CL_DEVICE_COMPILER_AVAILABLE)) {
        return "is busy or has no compiler";
    }
    bool roomy = device_number(device, CL_DEVICE_MAX_WORK_GROUP_SIZE) >= GROUP_SIZE &&
                 device_number(device, CL_DEVICE_LOCAL_MEM_SIZE) >= FEWEST_LOCAL_BYTES;
    return roomy ? mesa_shortcoming(platform, device) : "has too small work-groups";
}

static const char *build_options(cl_device_id device) {
    bool keeps_subnormals = device_number(device, CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_DENORM;
    return keeps_subnormals ? BUILD_OPTIONS : BUILD_OPTIONS " -DFLUSHES_FLOAT32=1";
}

/* Only NVIDIA's driver tells whether there is a watchdog, so any other GPU is taken to have one. */
static void describe_make(cl_device_id device, gpu_facts *facts) {
    enum {
        NVIDIA = 0x10DE,
        AMD = 0x1002,
        INTEL = 0x8086,
        NVIDIA_MAJOR = 0x4000, /* from cl_nv_device_attribute_query */
        NVIDIA_MINOR = 0x4001,
        NVIDIA_TIMEOUT = 0x4005
    };
    u64 vendor = device_number(device, CL_DEVICE_VENDOR_ID);
    facts->maker = vendor == AMD ? MAKER_AMD : vendor == INTEL ? MAKER_INTEL : MAKER_OTHER;
    facts->clock = 1e6 * (double)device_number(device, CL_DEVICE_MAX_CLOCK_FREQUENCY);
    facts->is_integrated = device_number(device, CL_DEVICE_HOST_UNIFIED_MEMORY) != 0;
    facts->has_watchdog = facts->is_gpu;
    if (vendor == NVIDIA) {
        facts->maker = MAKER_NVIDIA;
        facts->architecture = (int)(10 * device_number(device, NVIDIA_MAJOR) + device_number(device, NVIDIA_MINOR));
        facts->has_watchdog = device_number(device, NVIDIA_TIMEOUT) != 0;
    }
}

static void add_devices(cl_platform_id platform, bool gpus, gpu_facts *found, int *count) {
    cl_device_id devices[MOST_DEVICES];
    cl_uint listed = 0;
    if (api.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MOST_DEVICES, devices, &listed) != CL_SUCCESS) {
        return;
    }
    for (cl_uint i = 0; i < MIN(listed, MOST_DEVICES) && *count < MOST_DEVICES; i++) {
        char name[TEXT_SIZE];
        cl_device_id device = devices[i];
        u64 type = device_number(device, CL_DEVICE_TYPE);
        bool is_gpu = (type & CL_DEVICE_TYPE_GPU) && !(type & CL_DEVICE_TYPE_CPU);
        if (is_gpu != gpus) {
            continue;
        }
        const char *reason = shortcoming(platform, device);
        if (reason) {
            message_set("%s%s%s %s", nmst_message(), *nmst_message() ? "; " : "",
                        device_text(device, CL_DEVICE_NAME, name), reason);
        } else {
            contexts[*count].device = device;
            gpu_facts *facts = found + *count;
            *facts = (gpu_facts){.context = contexts + (*count)++,
                                 .is_gpu = is_gpu,
                                 .units = (int)device_number(device, CL_DEVICE_MAX_COMPUTE_UNITS),
                                 .local_bytes = (int)MIN(device_number(device, CL_DEVICE_LOCAL_MEM_SIZE), INT32_MAX),
                                 .memory = (i64)device_number(device, CL_DEVICE_GLOBAL_MEM_SIZE),
                                 .largest_block = (i64)device_number(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE)};
            snprintf(facts->model, sizeof facts->model, "%.150s", device_text(device, CL_DEVICE_NAME, name));
            describe_make(device, facts);
        }
    }
}

static nmst_status opencl_discover(gpu_facts *found, int *count) {
    static const char *const names[] = {FUNCTIONS(SYMBOL_NAME) NULL};
    TRY(symbols_load(OS_OPENCL_LIBRARY, OS_OPENCL_REMEDY, names, &api));
    cl_platform_id platforms[MOST_PLATFORMS];
    cl_uint listed = 0;
    if (api.clGetPlatformIDs(MOST_PLATFORMS, platforms, &listed) != CL_SUCCESS) {
        listed = 0;
    }
    message_set("%s", "");
    *count = 0;
    for (int gpus = 1; gpus >= 0; gpus--) {
        for (cl_uint i = 0; i < MIN(listed, MOST_PLATFORMS); i++) {
            add_devices(platforms[i], gpus, found, count);
        }
    }
    if (!*count && !*nmst_message()) {
        message_set("no OpenCL device was found; install your GPU's OpenCL driver, or pocl-opencl-icd");
    }
    return *count ? NMST_OK : NMST_ERROR_DEVICE;
}

static nmst_status opencl_start(void *context) {
    opencl_context *self = context;
    cl_int result = CL_SUCCESS;
    self->context = api.clCreateContext(NULL, 1, &self->device, NULL, NULL, &result);
    return checked(result, "create a context");
}

static nmst_status create_buffer(void *context, cl_mem_flags flags, i64 bytes, void **buffer) {
    cl_int result = CL_SUCCESS;
    *buffer = api.clCreateBuffer(((opencl_context *)context)->context, flags, (size_t)bytes, NULL, &result);
    return checked(result, "allocate");
}

static nmst_status opencl_allocate(void *context, i64 bytes, void **buffer) {
    return create_buffer(context, CL_MEM_READ_WRITE, bytes, buffer);
}

static void opencl_free(void *context, void *buffer) {
    (void)context;
    api.clReleaseMemObject(buffer);
}

/* OpenCL has no call that pins, but drivers pin a mapped buffer that was allocated on the host. */
static nmst_status opencl_pin(void *context, void *queue, i64 bytes, void **handle, u8 **memory) {
    TRY(create_buffer(context, CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, bytes, handle));
    cl_int result = CL_SUCCESS;
    *memory = api.clEnqueueMapBuffer(queue, *handle, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, (size_t)bytes, 0, NULL,
                                     NULL, &result);
    if (result != CL_SUCCESS) {
        opencl_free(context, *handle);
    }
    return checked(result, "pin host memory");
}

static void opencl_unpin(void *context, void *queue, void *handle, u8 *memory) {
    api.clEnqueueUnmapMemObject(queue, handle, memory, 0, NULL, NULL);
    api.clFinish(queue);
    opencl_free(context, handle);
}

static nmst_status opencl_create_queue(void *context, void **queue) {
    const opencl_context *self = context;
    cl_int result = CL_SUCCESS;
    *queue = api.clCreateCommandQueue(self->context, self->device, 0, &result);
    return checked(result, "create a queue");
}

static void opencl_destroy_queue(void *context, void *queue) {
    (void)context;
    api.clReleaseCommandQueue(queue);
}

static nmst_status opencl_finish(void *context, void *queue) {
    (void)context;
    return checked(api.clFinish(queue), "finish its work");
}

static nmst_status opencl_mark(void *context, void *queue, void **marker) {
    (void)context;
    return checked(api.clEnqueueMarkerWithWaitList(queue, 0, NULL, (cl_event *)marker), "record an event");
}

static nmst_status opencl_wait_for(void *context, void *marker) {
    (void)context;
    cl_int result = api.clWaitForEvents(1, (cl_event *)&marker);
    api.clReleaseEvent(marker);
    return checked(result, "finish its work");
}

/* A queue may hold its work back until it is flushed, and the host counts on overlapping with it. */
static nmst_status submitted(void *queue, cl_int result, const char *action) {
    return checked(result == CL_SUCCESS ? api.clFlush(queue) : result, action);
}

static nmst_status opencl_upload(void *context, void *queue, void *buffer, i64 offset, const void *host, i64 bytes) {
    (void)context;
    cl_int result =
        api.clEnqueueWriteBuffer(queue, buffer, CL_FALSE, (size_t)offset, (size_t)bytes, host, 0, NULL, NULL);
    return submitted(queue, result, "copy to the device");
}

static nmst_status opencl_download(void *context, void *queue, void *buffer, i64 offset, void *host, i64 bytes) {
    (void)context;
    cl_int result =
        api.clEnqueueReadBuffer(queue, buffer, CL_FALSE, (size_t)offset, (size_t)bytes, host, 0, NULL, NULL);
    return submitted(queue, result, "copy from the device");
}

static nmst_status opencl_fill(void *context, void *queue, void *buffer, u32 word, i64 words) {
    (void)context;
    size_t bytes = (size_t)words * sizeof word;
    return checked(api.clEnqueueFillBuffer(queue, buffer, &word, sizeof word, 0, bytes, 0, NULL, NULL), "fill memory");
}

static u64 cache_key(cl_device_id device, const char *const *source) {
    static const cl_device_info identity[] = {CL_DEVICE_NAME, CL_DEVICE_VERSION, CL_DRIVER_VERSION};
    u64 key = disk_cache_hash(0, build_options(device), strlen(build_options(device)));
    for (size_t i = 0; i < sizeof identity / sizeof identity[0]; i++) {
        char text[TEXT_SIZE];
        key = disk_cache_hash(key, device_text(device, identity[i], text), TEXT_SIZE);
    }
    for (; *source; source++) {
        key = disk_cache_hash(key, *source, strlen(*source));
    }
    return key;
}

static cl_program load_cached(const opencl_context *self, u64 key) {
    size_t size = 0;
    const u8 *binary = disk_cache_read(key, &size);
    cl_program program =
        binary ? api.clCreateProgramWithBinary(self->context, 1, &self->device, &size, &binary, NULL, NULL) : NULL;
    memory_free((void *)binary);
    if (program &&
        api.clBuildProgram(program, 1, &self->device, build_options(self->device), NULL, NULL) != CL_SUCCESS) {
        api.clReleaseProgram(program);
        return NULL;
    }
    return program;
}

static void save_cached(cl_program program, u64 key) {
    size_t size = 0;
    api.clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL);
    u8 *binary = size ? memory_allocate((i64)size) : NULL;
    if (binary && api.clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL) == CL_SUCCESS) {
        disk_cache_write(key, binary, size);
    }
    memory_free(binary);
}

static nmst_status explain_build(const opencl_context *self, cl_program program, const char *name, cl_int result) {
    size_t size = 0;
    api.clGetProgramBuildInfo(program, self->device, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = memory_allocate_zeroed((i64)size + 1);
    if (log) {
        api.clGetProgramBuildInfo(program, self->device, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    }
    message_set("OpenCL could not build %s (error %d): %s", name, result, log ? log : "");
    memory_free(log);
    api.clReleaseProgram(program);
    return NMST_ERROR_DEVICE;
}

static nmst_status opencl_load(void *context, const gpu_program *program, void **module) {
    const opencl_context *self = context;
    u64 key = cache_key(self->device, program->source);
    *module = load_cached(self, key);
    if (*module) {
        return NMST_OK;
    }
    cl_int result = CL_SUCCESS;
    cl_uint strings = 0;
    while (program->source[strings]) {
        strings++;
    }
    cl_program built =
        api.clCreateProgramWithSource(self->context, strings, (const char **)program->source, NULL, &result);
    TRY(checked(result, "read the kernels"));
    result = api.clBuildProgram(built, 1, &self->device, build_options(self->device), NULL, NULL);
    if (result != CL_SUCCESS) {
        return explain_build(self, built, program->name, result);
    }
    save_cached(built, key);
    *module = built;
    return NMST_OK;
}

static nmst_status opencl_find(void *context, void *module, const char *name, void **kernel) {
    (void)context;
    cl_int result = CL_SUCCESS;
    *kernel = api.clCreateKernel(module, name, &result);
    return checked(result, "find a kernel");
}

static nmst_status opencl_launch(void *context, void *queue, const gpu_launch *launch) {
    (void)context;
    size_t group_size = (size_t)launch->group_size;
    size_t items = (size_t)launch->groups * group_size;
    os_lock(&launching);
    cl_int result = api.clSetKernelArg(launch->kernel, 0, launch->argument_bytes, launch->arguments);
    for (int i = 0; i < launch->buffer_count && result == CL_SUCCESS; i++) {
        result = api.clSetKernelArg(launch->kernel, (cl_uint)i + 1, sizeof(cl_mem), launch->buffers + i);
    }
    if (launch->local_bytes && result == CL_SUCCESS) {
        result = api.clSetKernelArg(launch->kernel, (cl_uint)launch->buffer_count + 1, launch->local_bytes, NULL);
    }
    if (result == CL_SUCCESS) {
        result = api.clEnqueueNDRangeKernel(queue, launch->kernel, 1, NULL, &items, &group_size, 0, NULL, NULL);
    }
    os_unlock(&launching);
    return submitted(queue, result, "launch a kernel");
}

/* Callers' arrays never live on an OpenCL device, so there is no check_pointer and no follow. */
const gpu_driver opencl_driver = {.discover = opencl_discover,
                                  .start = opencl_start,
                                  .allocate = opencl_allocate,
                                  .free = opencl_free,
                                  .pin = opencl_pin,
                                  .unpin = opencl_unpin,
                                  .create_queue = opencl_create_queue,
                                  .destroy_queue = opencl_destroy_queue,
                                  .finish = opencl_finish,
                                  .mark = opencl_mark,
                                  .wait_for = opencl_wait_for,
                                  .upload = opencl_upload,
                                  .download = opencl_download,
                                  .fill = opencl_fill,
                                  .load = opencl_load,
                                  .find = opencl_find,
                                  .launch = opencl_launch};
