/* A driver for tests that runs arrays "on a GPU" where there is none. It takes CUDA's name and gives its location to an
 * OpenCL CPU device. That device shares the host's memory, so a device address is just a host address with one high bit
 * set. Host code that follows such an address crashes, and a kernel that is given any other is refused. */
#ifndef TESTS_DEVICE_LOCATED_H
#define TESTS_DEVICE_LOCATED_H

#include "base/array.h"

#define DEVICE_BIT ((uintptr_t)1 << 54)

/* Puts the driver in the place of CUDA's. Call it before anything looks for devices. */
NMST_API void located_install(void);
bool located_is_installed(void);

/* NOLINTBEGIN(performance-no-int-to-ptr) */
INLINE void *device_address(const void *host) {
    return host ? (void *)((uintptr_t)host | DEVICE_BIT) : NULL;
}

/* Leaves a host address as it is. */
INLINE void *host_address(const void *address) {
    return (void *)((uintptr_t)address & ~DEVICE_BIT);
}
/* NOLINTEND(performance-no-int-to-ptr) */

/* A host array's memory, as an array on the device. Without the driver, the array itself. */
INLINE nmst_array located(nmst_array array) {
    if (located_is_installed()) {
        array.data = device_address(array.data);
        array.location = 0;
    }
    return array;
}

INLINE nmst_array on_host(nmst_array array) {
    array.data = host_address(array.data);
    array.location = NMST_HOST;
    return array;
}

/* The same two, as pointers that last to the end of the block. */
#define LOCATED(array) ((const nmst_array[]){located(array)})
#define ON_HOST(array) ((const nmst_array[]){on_host(array)})

#endif
