/* Finding and starting devices, and loading their kernels. */
#include "gpu/device.h"

#include <stdio.h>
#include <string.h>

#include "base/fork.h"

#define FORKED "the parent process started this driver, which does not survive fork; use the CPU, or spawn the process"
#define UNIT_SPEED 3.0 /* CPU threads that one unit of a GPU is worth */
#define EMULATED_UNIT_SPEED 0.1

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
    atomic_bool is_usable;
} family;

static family cuda;
static family opencl;

static void add_device(family *self, int ordinal, const gpu_facts *facts) {
    gpu_device *added = self->devices + ordinal;
    added->base = (device){.engine = &gpu_engine,
                           .is_gpu = facts->is_gpu,
                           .location = self->driver->follow ? ordinal : NMST_HOST,
                           .default_memory = MIN(facts->memory / 4, facts->largest_block),
                           .speed = MAX(facts->units, 1) * (facts->is_gpu ? UNIT_SPEED : EMULATED_UNIT_SPEED)};
    snprintf(added->base.name, sizeof added->base.name, "%s:%d", self->name, ordinal);
    snprintf(added->base.description, sizeof added->base.description, "%s, %d units, %lld MiB", facts->model,
             facts->units, (long long)(facts->memory >> 20));
    added->driver = self->driver;
    added->facts = *facts;
    added->generation = fork_generation();
    pthread_mutex_init(&added->loading, NULL);
    pthread_mutex_init(&added->lending, NULL);
    self->list[ordinal] = &added->base;
}

static void discover(family *self) {
    gpu_facts found[MOST_DEVICES];
    self->status = self->driver->discover(found, &self->count);
    snprintf(self->problem, sizeof self->problem, "%s", nmst_message());
    for (int ordinal = 0; self->status == NMST_OK && ordinal < self->count; ordinal++) {
        add_device(self, ordinal, found + ordinal);
    }
    self->is_usable = self->status == NMST_OK && found[0].is_gpu;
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
    return list_family(&cuda, "cuda", &cuda_driver, devices, count);
}

static nmst_status list_opencl(device *const **devices, int *count) {
    return list_family(&opencl, "opencl", &opencl_driver, devices, count);
}

static bool cuda_is_started(void) {
    return cuda.is_usable;
}

static bool opencl_is_started(void) {
    return opencl.is_usable;
}

const backend cuda_backend = {"cuda", list_cuda, cuda_is_started};
const backend opencl_backend = {"opencl", list_opencl, opencl_is_started};

nmst_status gpu_start(gpu_device *self) {
    if (self->generation != fork_generation()) {
        return FAIL(NMST_ERROR_DEVICE, "%s is not available: " FORKED, self->base.name);
    }
    if (self->is_started) {
        return NMST_OK;
    }
    pthread_mutex_lock(&self->loading);
    nmst_status status = self->is_started ? NMST_OK : self->driver->start(self->facts.context);
    self->is_started = status == NMST_OK;
    pthread_mutex_unlock(&self->loading);
    return status;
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
    pthread_mutex_lock(&self->loading);
    *kernel = loaded_kernel(self, program, name);
    nmst_status status = *kernel ? NMST_OK : load_kernel(self, program, name, kernel);
    pthread_mutex_unlock(&self->loading);
    return status;
}

nmst_status gpu_check(device *target) {
    gpu_device *self = (gpu_device *)target;
    TRY(gpu_start(self));
    if (!self->is_checked) {
        gpu_block block;
        void *kernel = NULL;
        TRY(gpu_take_block(self, 1, &block));
        gpu_give_block(self, block);
        TRY(gpu_find_kernel(self, "arrays", "survey_array", &kernel));
        self->is_checked = true;
    }
    return NMST_OK;
}
