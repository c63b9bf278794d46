/* The processor, as a device. */
#include <stdio.h>

#include "cpu/arrays.h"
#include "cpu/product/packing.h"

enum {
    DEFAULT_MEMORY = 1 << 30
};

/* What one thread of a server's core sustains. Its best product is in int8, where it has that. No Arm processor has
 * been timed: a recent one's four NEON units are taken to equal AVX2's two, and an older one has half as many. */
static const device_rates thread_rates[ISA_LEVELS] = {
    [ISA_GENERIC] = {.float32 = 24e9, .float64 = 12e9, .tensor = 24e9, .bandwidth = 8e9},
    [ISA_AVX2] = {.float32 = 64e9, .float64 = 32e9, .tensor = 148e9, .bandwidth = 8e9},
    [ISA_AVX512] = {.float32 = 100e9, .float64 = 50e9, .tensor = 148e9, .bandwidth = 8e9},
    [ISA_NEON] = {.float32 = 32e9, .float64 = 16e9, .tensor = 32e9, .bandwidth = 8e9},
    [ISA_DOTPROD] = {.float32 = 64e9, .float64 = 32e9, .tensor = 148e9, .bandwidth = 8e9},
};

static device cpu = {.kind = ENGINE_CPU, .arrays = &cpu_arrays, .name = "cpu", .location = NMST_HOST};
static device *const devices[] = {&cpu};

static void describe(void) {
    char model[160];
    os_processor_model(model, sizeof model);
    snprintf(cpu.description, sizeof cpu.description, "%s, %s", model, isa_name(isa_best()));
    cpu.rates = thread_rates[isa_best()];
    cpu.rates.tensor *= packing_runs_dots(packing_kernels(isa_best())) ? 2 : 1;
    cpu.memory = MIN(os_memory(), os_memory_quota());
    cpu.default_memory = MIN(DEFAULT_MEMORY, os_memory_quota() / 4);
}

static nmst_status cpu_list(device *const **found, int *count) {
    static os_once described = OS_ONCE_INIT;
    os_run_once(&described, describe);
    *found = devices;
    *count = 1;
    return NMST_OK;
}

static bool cpu_is_listed(void) {
    return true;
}

const backend cpu_backend = {"cpu", cpu_list, cpu_is_listed, NULL};
