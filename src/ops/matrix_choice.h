/* What `auto` means for a matrix of host arrays. */
#ifndef OPS_MATRIX_CHOICE_H
#define OPS_MATRIX_CHOICE_H

#include "engine.h"

/* A GPU, if the job repays its start and the result's way back; else NULL. */
device *matrix_choose_gpu(const call *owner, const matrix_job *job);

#endif
