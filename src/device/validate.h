/* Refusing points that the contract does not cover. */
#ifndef DEVICE_VALIDATE_H
#define DEVICE_VALIDATE_H

#include "device/device.h"

/* Reads the whole array where it lives. Fails on the first row that `invalid` does not allow, and names it. */
nmst_status validate_rows(call *owner, const nmst_array *array, const char *name, nmst_invalid invalid, survey *found);

#endif
