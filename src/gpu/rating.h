/* A GPU's rates, from what its driver reports and what its maker publishes for one multiprocessor. */
#ifndef GPU_RATING_H
#define GPU_RATING_H

#include "device/device.h"
#include "gpu/driver.h"

device_rates gpu_rates_of(const gpu_facts *facts);

#endif
