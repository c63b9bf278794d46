/* Starting a device, and loading its kernels. */
#include "gpu/device.h"

#include <string.h>

#include "base/fork.h"

nmst_status gpu_start(gpu_device *self) {
    if (self->generation != fork_generation()) {
        return FAIL(NMST_ERROR_DEVICE, "%s is not available: " FORKED, self->base.name);
    }
    if (self->is_started) {
        return NMST_OK;
    }
    os_lock(&self->loading);
    nmst_status status = self->is_started ? NMST_OK : self->driver->start(self->facts.context);
    self->is_started = status == NMST_OK;
    os_unlock(&self->loading);
    return status;
}

bool gpu_is_captured(device *target, const call *owner) {
    gpu_device *self = (gpu_device *)target;
    return self->driver->is_capturing && (owner->has_device_arrays || owner->lender.allocate) &&
           gpu_start(self) == NMST_OK && self->driver->is_capturing(self->facts.context, owner->cuda_stream);
}

static void *loaded_kernel(const gpu_device *self, int program, const char *name) {
    for (int i = self->kernel_count - 1; i >= 0; i--) {
        if (self->kernels[i].program == program && strcmp(self->kernels[i].name, name) == 0) {
            return self->kernels[i].handle;
        }
    }
    return NULL;
}

static nmst_status load_kernel(gpu_device *self, int program, const char *name, void **kernel) {
    if (!self->modules[program]) {
        void *module = NULL; /* a failed load may leave anything here */
        TRY(self->driver->load(self->facts.context, gpu_programs + program, &module));
        self->modules[program] = module;
    }
    TRY(self->driver->find(self->facts.context, self->modules[program], name, kernel));
    self->kernels[self->kernel_count] = (gpu_kernel){program, name, *kernel};
    self->kernel_count++;
    return NMST_OK;
}

static int program_number(const char *name) {
    int program = 0;
    while (program < gpu_program_count && strcmp(gpu_programs[program].name, name) != 0) {
        program++;
    }
    return program;
}

bool gpu_has_program(const char *program) {
    return program_number(program) < gpu_program_count;
}

nmst_status gpu_find_kernel(gpu_device *self, const char *program_name, const char *name, void **kernel) {
    int program = program_number(program_name);
    if (program == gpu_program_count || program >= MOST_PROGRAMS || self->kernel_count == MOST_KERNELS) {
        return FAIL(NMST_ERROR_DEVICE, "this build has no room for the kernel %s of %s", name, program_name);
    }
    *kernel = loaded_kernel(self, program, name);
    if (*kernel) {
        return NMST_OK;
    }
    os_lock(&self->loading);
    *kernel = loaded_kernel(self, program, name);
    nmst_status status = *kernel ? NMST_OK : load_kernel(self, program, name, kernel);
    os_unlock(&self->loading);
    return status;
}
