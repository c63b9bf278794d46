#include "cpu/isa.h"

#include <string.h>

#include "base/settings.h"

/* Each build needs all that the one before it needs. */
static const isa_build builds[] = {
    {"generic", &cpu_kernels_generic, &cluster_kernels_generic, {&matrix_generic_32, &matrix_generic_64}},
#ifdef __x86_64__
    {"avx2", &cpu_kernels_avx2, &cluster_kernels_avx2, {&matrix_avx2_32, &matrix_avx2_64}},
    {"avx512", &cpu_kernels_avx512, &cluster_kernels_avx512, {&matrix_avx512_32, &matrix_avx512_64}},
#else
    {.name = "avx2"},
    {.name = "avx512"},
#endif
};

static int best_level(void) {
#ifdef __x86_64__
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi") &&
                __builtin_cpu_supports("bmi2");
    bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                  __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw");
    return avx2 ? 1 + avx512 : 0;
#else
    return 0;
#endif
}

const isa_build *isa_best(void) {
    return builds + best_level();
}

nmst_status isa_chosen(const isa_build **build) {
    const char *wanted = settings_text("NEARMOST_ISA");
    *build = isa_best();
    if (!wanted) {
        return NMST_OK;
    }
    for (int level = 0; level < (int)(sizeof builds / sizeof builds[0]); level++) {
        if (strcmp(wanted, builds[level].name) == 0) {
            if (level > best_level()) {
                return FAIL(NMST_ERROR_DEVICE, "NEARMOST_ISA is %s, which this processor does not have", wanted);
            }
            *build = builds + level;
            return NMST_OK;
        }
    }
    return FAIL(NMST_ERROR_VALUE, "NEARMOST_ISA must be generic, avx2 or avx512, not '%s'", wanted);
}
