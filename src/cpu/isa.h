/* Which build of the kernels this processor runs. */
#ifndef CPU_ISA_H
#define CPU_ISA_H

#include "cpu/search.h"

const cpu_kernels *isa_best(void);

/* The build that NEARMOST_ISA names, else the best. */
nmst_status isa_chosen(const cpu_kernels **kernels);

#endif
