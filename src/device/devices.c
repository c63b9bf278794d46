#include "device/devices.h"

#include <stdio.h>
#include <string.h>

#include "base/os.h"

static const backend *const backends[] = {&cpu_backend, &cuda_backend, &opencl_backend};
enum {
    BACKEND_COUNT = sizeof backends / sizeof backends[0]
};

static nmst_status find_in(const backend *family, const char *name, device **found) {
    device *const *devices = NULL;
    int count = 0;
    nmst_status status = family->list(&devices, &count);
    if (status != NMST_OK) {
        return FAIL(status, "%s is not available: %s", name, nmst_message());
    }
    for (int i = 0; i < count; i++) {
        if (strcmp(name, family->name) == 0 || strcmp(name, devices[i]->name) == 0) {
            *found = devices[i];
            return NMST_OK;
        }
    }
    const char *left_out = family->left_out ? family->left_out : "";
    return FAIL(NMST_ERROR_DEVICE, "%s is not available: the last device of its kind is %s%s%s", name,
                devices[count - 1]->name, *left_out ? "; left out: " : "", left_out);
}

static bool is_number_suffix(const char *text) {
    return text[0] == ':' && text[1] && text[1 + strspn(text + 1, "0123456789")] == 0;
}

nmst_status device_named(const char *name, device **found) {
    const char *source = "device";
    if (!name || strcmp(name, "auto") == 0) {
        source = "NEARMOST_DEVICE";
        name = os_variable(source);
    }
    *found = NULL;
    if (!name || strcmp(name, "auto") == 0) {
        return NMST_OK;
    }
    for (int i = 0; i < BACKEND_COUNT; i++) {
        size_t length = strlen(backends[i]->name);
        if (strncmp(name, backends[i]->name, length) == 0 && (!name[length] || is_number_suffix(name + length))) {
            return find_in(backends[i], name, found);
        }
    }
    return FAIL(NMST_ERROR_VALUE, "%s must be auto, cpu, cuda, cuda:N, opencl or opencl:N, not '%s'", source, name);
}

nmst_status device_at(int location, device **found) {
    if (location == NMST_HOST) {
        device *const *devices = NULL;
        int count = 0;
        TRY(cpu_backend.list(&devices, &count));
        *found = devices[0];
        return NMST_OK;
    }
    char name[24];
    snprintf(name, sizeof name, "cuda:%d", location);
    return find_in(&cuda_backend, name, found);
}

nmst_status device_reach(device **serving, const nmst_array *array, const char *name) {
    if (!array || array->location == NMST_HOST) {
        return NMST_OK;
    }
    if (!*serving) {
        return device_at(array->location, serving);
    }
    if ((*serving)->location != array->location) {
        return FAIL(NMST_ERROR_DEVICE,
                    "%s: the array is on cuda:%d, which %s cannot reach; move it, or use that device", name,
                    array->location, (*serving)->name);
    }
    return NMST_OK;
}

nmst_status device_copy(call *owner, const nmst_array *from, const nmst_array *to) {
    device *home = NULL;
    TRY(device_at(from->location != NMST_HOST ? from->location : to->location, &home));
    return home->arrays->copy(home, owner, from, to);
}

nmst_status device_check(device *found) {
    if (found && found->arrays->check && found->arrays->check(found) != NMST_OK) {
        return FAIL(NMST_ERROR_DEVICE, "%s is not available: %s", found->name, nmst_message());
    }
    return NMST_OK;
}

/* Returns the number of devices, and sets *found if `position` is among them. */
static int list_devices(int position, const device **found) {
    int total = 0;
    for (int i = 0; i < BACKEND_COUNT; i++) {
        device *const *devices = NULL;
        int count = 0;
        if (backends[i]->list(&devices, &count) == NMST_OK) {
            if (position >= total && position < total + count) {
                *found = devices[position - total];
            }
            total += count;
        }
    }
    return total;
}

nmst_status nmst_device_count(int32_t *count) {
    if (!count) {
        return FAIL(NMST_ERROR_VALUE, "count is NULL");
    }
    device *cpu = NULL;
    TRY(device_at(NMST_HOST, &cpu));
    const device *none = NULL;
    *count = list_devices(-1, &none);
    return NMST_OK;
}

nmst_status nmst_device_get(int32_t position, nmst_device_info *info) {
    if (!info) {
        return FAIL(NMST_ERROR_VALUE, "info is NULL");
    }
    nmst_device_info full = NMST_DEVICE_INFO_INIT;
    TRY(options_read(&full, info, "nmst_device_info"));
    const device *found = NULL;
    int count = list_devices(position, &found);
    if (!found) {
        return FAIL(NMST_ERROR_VALUE, "there is no device at position %d of %d", position, count);
    }
    full.name = found->name;
    full.description = found->description;
    full.is_gpu = found->is_gpu;
    memcpy(info, &full, full.size);
    return NMST_OK;
}

nmst_status nmst_device_check(const char *name) {
    device *found = NULL;
    TRY(device_named(name, &found));
    return device_check(found);
}
