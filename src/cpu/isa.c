#include "cpu/isa.h"

#include <string.h>

#include "base/os.h"

const char *isa_name(isa_level level) {
    static const char *const names[ISA_LEVELS] = {"generic", "avx2", "avx512", "neon", "dotprod"};
    return names[level];
}

isa_level isa_best(void) {
#if defined(__x86_64__)
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi") &&
                __builtin_cpu_supports("bmi2");
    bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                  __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw");
    return avx2 && avx512 ? ISA_AVX512 : avx2 ? ISA_AVX2 : ISA_GENERIC;
#elif defined(__aarch64__)
    return os_has_dot_products() ? ISA_DOTPROD : ISA_NEON;
#else
    return ISA_GENERIC;
#endif
}

bool isa_is_present(isa_level level) {
    isa_level best = isa_best();
    return level == ISA_GENERIC || (level <= best && (level >= ISA_NEON) == (best >= ISA_NEON));
}

nmst_status isa_chosen(isa_level *level) {
    return isa_named(os_variable("NEARMOST_ISA"), level);
}

nmst_status isa_named(const char *wanted, isa_level *level) {
    *level = isa_best();
    if (!wanted) {
        return NMST_OK;
    }
    for (isa_level named = ISA_GENERIC; named < ISA_LEVELS; named++) {
        if (strcmp(wanted, isa_name(named)) == 0) {
            if (!isa_is_present(named)) {
                return FAIL(NMST_ERROR_DEVICE, "NEARMOST_ISA is %s, which this processor does not have", wanted);
            }
            *level = named;
            return NMST_OK;
        }
    }
    return FAIL(NMST_ERROR_VALUE, "NEARMOST_ISA must be generic, avx2, avx512, neon or dotprod, not '%s'", wanted);
}
