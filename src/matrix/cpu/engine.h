/* Matrices on the CPU. */
#ifndef MATRIX_CPU_ENGINE_H
#define MATRIX_CPU_ENGINE_H

#include "device/engine.h"

nmst_status cpu_matrix(device *target, call *owner, const matrix_job *job);

#endif
