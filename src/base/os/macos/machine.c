/* What macOS says of the processor. It has neither affinities nor quotas. */
#include <sys/sysctl.h>
#undef MIN
#undef MAX

#include "base/os.h"

/* 0 if the system does not say. Some are of 32 bits, which fill the low half. */
static i64 number_named(const char *name) {
    i64 value = 0;
    size_t size = sizeof value;
    return sysctlbyname(name, &value, &size, NULL, 0) == 0 ? value : 0;
}

i64 os_cores(void) {
    i64 cores = number_named("hw.logicalcpu");
    return MAX(cores, 1);
}

i64 os_memory(void) {
    i64 bytes = number_named("hw.memsize");
    return bytes > 0 ? bytes : INT64_MAX;
}

i64 os_memory_quota(void) {
    return INT64_MAX;
}

void os_processor_model(char *model, size_t size) {
    size_t room = size;
    if (sysctlbyname("machdep.cpu.brand_string", model, &room, NULL, 0) != 0) {
        snprintf(model, size, "CPU");
    }
}

/* All of Apple's own processors have them, though macOS 11 has no name by which to ask. */
bool os_has_dot_products(void) {
#ifdef __aarch64__
    return true;
#else
    return false;
#endif
}
