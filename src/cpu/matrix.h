/* Matrices on the CPU. */
#ifndef CPU_MATRIX_H
#define CPU_MATRIX_H

#include "engine.h"

nmst_status cpu_matrix(device *target, call *owner, const matrix_job *job);

#endif
