/* Instruction sets. A file of kernels is compiled once for each, with ISA set to its name, and defines one table. */
#ifndef CPU_ISA_H
#define CPU_ISA_H

#include "base/status.h"

/* Within an architecture, each needs all that the one before it needs. */
typedef enum {
    ISA_GENERIC,
    ISA_AVX2,
    ISA_AVX512,
    ISA_NEON,
    ISA_DOTPROD, /* NEON with the dot products of Armv8.2 */
    ISA_LEVELS
} isa_level;

/* The best that this processor has. */
isa_level isa_best(void);

bool isa_is_present(isa_level level);

/* The one that NEARMOST_ISA names, else the best. */
nmst_status isa_chosen(isa_level *level);
/* The same, from that variable's text, which may be NULL. */
nmst_status isa_named(const char *wanted, isa_level *level);

const char *isa_name(isa_level level);

#define ISA_JOIN(name, isa) name##_##isa
#define ISA_EXPAND(name, isa) ISA_JOIN(name, isa)
/* What a file of kernels calls its table. */
#define ISA_TABLE(name) ISA_EXPAND(name, ISA)

/* Declares every build of a table, and lists them by level. */
#define ISA_DECLARE(type, name)                                                                                        \
    extern const type name##_generic, name##_avx2, name##_avx512, name##_neon, name##_dotprod
#if defined(__x86_64__)
#define ISA_BUILDS(name)                                                                                               \
    { &name##_generic, &name##_avx2, &name##_avx512 }
#elif defined(__aarch64__)
#define ISA_BUILDS(name)                                                                                               \
    { &name##_generic, [ISA_NEON] = &name##_neon, &name##_dotprod }
#else
#define ISA_BUILDS(name)                                                                                               \
    { &name##_generic }
#endif

#endif
