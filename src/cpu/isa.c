#include "cpu/isa.h"

#include <string.h>

#include "base/settings.h"

/* Each build needs all that the one before it needs. */
static const char *const names[] = {"generic", "avx2", "avx512"};

#ifdef __x86_64__

static const cpu_kernels *const builds[] = {&cpu_kernels_generic, &cpu_kernels_avx2, &cpu_kernels_avx512};

static int best_level(void) {
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi") &&
                __builtin_cpu_supports("bmi2");
    bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                  __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw");
    return avx2 ? 1 + avx512 : 0;
}

#else

static const cpu_kernels *const builds[] = {&cpu_kernels_generic};

static int best_level(void) {
    return 0;
}

#endif

const cpu_kernels *isa_best(void) {
    return builds[best_level()];
}

nmst_status isa_chosen(const cpu_kernels **kernels) {
    const char *wanted = settings_text("NEARMOST_ISA");
    *kernels = isa_best();
    if (!wanted) {
        return NMST_OK;
    }
    for (int level = 0; level < (int)(sizeof names / sizeof names[0]); level++) {
        if (strcmp(wanted, names[level]) == 0) {
            if (level > best_level()) {
                return FAIL(NMST_ERROR_DEVICE, "NEARMOST_ISA is %s, which this processor does not have", wanted);
            }
            *kernels = builds[level];
            return NMST_OK;
        }
    }
    return FAIL(NMST_ERROR_VALUE, "NEARMOST_ISA must be generic, avx2 or avx512, not '%s'", wanted);
}
