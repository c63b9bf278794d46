/* The passes over host arrays that device/device.h lists. */
#ifndef CPU_ARRAYS_H
#define CPU_ARRAYS_H

#include "device/device.h"

extern const array_engine cpu_arrays;

#endif
