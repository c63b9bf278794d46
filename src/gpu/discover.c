/* Finding the devices of CUDA and OpenCL. */
#include <stdio.h>

#include "base/fork.h"
#include "gpu/arrays.h"
#include "gpu/device.h"
#include "gpu/rating.h"

typedef struct {
    const char *name;
    const gpu_driver *driver;
    gate discovering;
    atomic_int tried_in; /* one more than the generation that asked the driver */
    nmst_status status;
    char problem[MESSAGE_SIZE];
    int count;
    gpu_device devices[MOST_DEVICES];
    device *list[MOST_DEVICES];
    atomic_bool is_listed;
} family;

static family cuda;
static family opencl;
static const gpu_driver *driver_of_cuda = &cuda_driver;

void gpu_replace_cuda(const gpu_driver *driver) {
    driver_of_cuda = driver;
}

static void add_device(family *self, int ordinal, const gpu_facts *facts) {
    gpu_device *added = self->devices + ordinal;
    added->base = (device){.kind = ENGINE_GPU,
                           .arrays = &gpu_arrays,
                           .is_gpu = facts->is_gpu,
                           .location = self->driver->follow ? ordinal : NMST_HOST,
                           .memory = facts->memory,
                           .default_memory = MIN(facts->memory / 4, facts->largest_block),
                           .is_integrated = facts->is_integrated,
                           .has_watchdog = facts->has_watchdog,
                           .units = MAX(facts->units, 1),
                           .capability = facts->capability,
                           .local_bytes = facts->local_bytes,
                           .rates = gpu_rates_of(facts)};
    snprintf(added->base.name, sizeof added->base.name, "%s:%d", self->name, ordinal);
    snprintf(added->base.description, sizeof added->base.description, "%s, %d units, %lld MiB", facts->model,
             facts->units, (long long)(facts->memory >> 20));
    added->driver = self->driver;
    added->facts = *facts;
    added->generation = fork_generation();
    os_mutex_init(&added->loading);
    os_mutex_init(&added->lending);
    self->list[ordinal] = &added->base;
}

static void discover(family *self) {
    gpu_facts found[MOST_DEVICES] = {0};
    self->status = self->driver->discover(found, &self->count);
    snprintf(self->problem, sizeof self->problem, "%s", nmst_message());
    for (int ordinal = 0; self->status == NMST_OK && ordinal < self->count; ordinal++) {
        add_device(self, ordinal, found + ordinal);
    }
    self->is_listed = true;
}

static nmst_status list_family(family *self, const char *name, const gpu_driver *driver, device *const **devices,
                               int *count) {
    gate_enter(&self->discovering);
    if (!self->tried_in) {
        self->name = name;
        self->driver = driver;
        self->tried_in = fork_generation() + 1;
        discover(self);
    }
    gate_leave(&self->discovering);
    if (self->status != NMST_OK) {
        return FAIL(NMST_ERROR_DEVICE, "%s", self->problem);
    }
    if (self->tried_in != fork_generation() + 1) {
        return FAIL(NMST_ERROR_DEVICE, FORKED);
    }
    *devices = self->list;
    *count = self->count;
    return NMST_OK;
}

static nmst_status list_cuda(device *const **devices, int *count) {
    return list_family(&cuda, "cuda", driver_of_cuda, devices, count);
}

static nmst_status list_opencl(device *const **devices, int *count) {
    return list_family(&opencl, "opencl", &opencl_driver, devices, count);
}

static bool cuda_is_listed(void) {
    return cuda.is_listed;
}

static bool opencl_is_listed(void) {
    return opencl.is_listed;
}

const backend cuda_backend = {"cuda", list_cuda, cuda_is_listed, NULL};
const backend opencl_backend = {"opencl", list_opencl, opencl_is_listed, opencl.problem};
