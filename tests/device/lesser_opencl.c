/* A layer for the OpenCL loader, which makes the real devices less able, as LESSER_OPENCL says:
 *
 *   flushing    They flush float32 subnormals, and say so.
 *   secretly    They flush them, and do not say so.
 *   twin        Each platform also lists a device that has no float64.
 *   narrow      They have no float64.
 *   mesa        They say that they are Mesa's, with the name in LESSER_NAME and the version in LESSER_VERSION. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* NOLINTBEGIN: the names and signatures are Khronos's */
static const cl_icd_dispatch *real;
static char twin;

static bool is_mode(const char *name) {
    const char *mode = getenv("LESSER_OPENCL");
    return mode && strcmp(mode, name) == 0;
}

static cl_int describe_platform(cl_platform_id platform, cl_platform_info property, size_t size, void *value,
                                size_t *written) {
    if (value && property == CL_PLATFORM_NAME && is_mode("mesa")) {
        snprintf(value, size, "rusticl");
        return CL_SUCCESS;
    }
    return real->clGetPlatformInfo(platform, property, size, value, written);
}

static cl_int list_devices(cl_platform_id platform, cl_device_type type, cl_uint room, cl_device_id *devices,
                           cl_uint *count) {
    bool has_twin = is_mode("twin") && devices && count && room > 1;
    cl_int result = real->clGetDeviceIDs(platform, type, room - has_twin, has_twin ? devices + 1 : devices, count);
    if (has_twin && result == CL_SUCCESS) {
        devices[0] = (cl_device_id)&twin;
        ++*count;
    }
    return result;
}

static cl_int describe(cl_device_id device, cl_device_info property, size_t size, void *value, size_t *written) {
    if (device == (cl_device_id)&twin) {
        memset(value, 0, size);
        snprintf(value, size, "%s", property == CL_DEVICE_NAME ? "The twin" : "");
        return CL_SUCCESS;
    }
    if (value && (property == CL_DEVICE_NAME || property == CL_DRIVER_VERSION) && is_mode("mesa")) {
        snprintf(value, size, "%s", getenv(property == CL_DEVICE_NAME ? "LESSER_NAME" : "LESSER_VERSION"));
        return CL_SUCCESS;
    }
    cl_int result = real->clGetDeviceInfo(device, property, size, value, written);
    if (value && property == CL_DEVICE_SINGLE_FP_CONFIG && is_mode("flushing")) {
        *(cl_device_fp_config *)value &= ~(cl_device_fp_config)CL_FP_DENORM;
    }
    if (value && property == CL_DEVICE_DOUBLE_FP_CONFIG && is_mode("narrow")) {
        *(cl_device_fp_config *)value = 0;
    }
    return result;
}

static cl_int build(cl_program program, cl_uint count, const cl_device_id *devices, const char *options,
                    void (*notify)(cl_program, void *), void *data) {
    bool flushes = is_mode("flushing") || is_mode("secretly");
    char longer[512];
    snprintf(longer, sizeof longer, "%s%s", options, flushes ? " -cl-denorms-are-zero" : "");
    return real->clBuildProgram(program, count, devices, longer, notify, data);
}

cl_int clGetLayerInfo(cl_layer_info property, size_t size, void *value, size_t *written) {
    if (property != CL_LAYER_API_VERSION || size != sizeof(cl_layer_api_version) || written) {
        return CL_INVALID_VALUE;
    }
    *(cl_layer_api_version *)value = CL_LAYER_API_VERSION_100;
    return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint entries, const cl_icd_dispatch *target, cl_uint *own_entries, const cl_icd_dispatch **own) {
    static cl_icd_dispatch table = {.clGetPlatformInfo = describe_platform,
                                    .clGetDeviceIDs = list_devices,
                                    .clGetDeviceInfo = describe,
                                    .clBuildProgram = build};
    (void)entries;
    real = target;
    *own_entries = sizeof table / sizeof(void *);
    *own = &table;
    return CL_SUCCESS;
}
/* NOLINTEND */
