/* The processor, as a device. */
#include <stdio.h>

#include "cpu/arrays.h"
#include "cpu/product/packing.h"

enum {
    DEFAULT_MEMORY = 1 << 30
};

static device cpu = {
    .kind = ENGINE_CPU, .arrays = &cpu_arrays, .name = "cpu", .location = NMST_HOST, .default_memory = DEFAULT_MEMORY};
static device *const devices[] = {&cpu};

static void describe(void) {
    char model[160];
    os_processor_model(model, sizeof model);
    snprintf(cpu.description, sizeof cpu.description, "%s, %s", model, isa_name(isa_best()));
    cpu.product_time = packing_product_time(packing_kernels(isa_best()));
}

static nmst_status cpu_list(device *const **found, int *count) {
    static os_once described = OS_ONCE_INIT;
    os_run_once(&described, describe);
    *found = devices;
    *count = 1;
    return NMST_OK;
}

static bool cpu_is_started(void) {
    return true;
}

const backend cpu_backend = {"cpu", cpu_list, cpu_is_started};
