/* Which build of the kernels this processor runs. */
#ifndef CPU_ISA_H
#define CPU_ISA_H

#include "kmeans/cpu/state.h"
#include "matrix/cpu/kernels.h"
#include "search/cpu/search.h"

typedef struct {
    const char *name;
    const cpu_kernels *search;
    const cluster_kernels *clusters;
    const matrix_kernels *matrix[2]; /* for float32 results, and for float64 */
} isa_build;

const isa_build *isa_best(void);

/* The build that NEARMOST_ISA names, else the best. */
nmst_status isa_chosen(const isa_build **build);

#endif
