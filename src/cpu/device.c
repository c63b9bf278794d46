/* The processor, as a device. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "cpu/arrays.h"
#include "cpu/product/packing.h"

enum {
    DEFAULT_MEMORY = 1 << 30
};

static device cpu = {
    .kind = ENGINE_CPU, .arrays = &cpu_arrays, .name = "cpu", .location = NMST_HOST, .default_memory = DEFAULT_MEMORY};
static device *const devices[] = {&cpu};

static void describe(void) {
    char line[160];
    const char *model = "CPU";
    FILE *file = fopen("/proc/cpuinfo", "re");
    while (file && fgets(line, sizeof line, file)) {
        const char *value = strstr(line, ": ");
        if (value && strncmp(line, "model name", 10) == 0) {
            model = value + 2;
            break;
        }
    }
    snprintf(cpu.description, sizeof cpu.description, "%.*s, %s", (int)strcspn(model, "\n"), model,
             isa_name(isa_best()));
    cpu.product_time = packing_product_time(packing_kernels(isa_best()));
    if (file) {
        fclose(file);
    }
}

static nmst_status cpu_list(device *const **found, int *count) {
    static pthread_once_t described = PTHREAD_ONCE_INIT;
    pthread_once(&described, describe);
    *found = devices;
    *count = 1;
    return NMST_OK;
}

static bool cpu_is_started(void) {
    return true;
}

const backend cpu_backend = {"cpu", cpu_list, cpu_is_started};
