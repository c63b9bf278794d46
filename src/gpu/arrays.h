/* Arrays in a GPU's memory. */
#ifndef GPU_ARRAYS_H
#define GPU_ARRAYS_H

#include "device/device.h"

extern const array_engine gpu_arrays;

#endif
