/* Finding devices by name, and by where an array lives. */
#ifndef DEVICE_DEVICES_H
#define DEVICE_DEVICES_H

#include "device/device.h"

/* NULL and "auto" mean NEARMOST_DEVICE; if that leaves the choice open too, *found is NULL. */
nmst_status device_named(const char *name, device **found);

/* The device that reads arrays at this location in place. */
nmst_status device_at(int location, device **found);

/* Narrows *serving, which is NULL while the choice is open, to a device that can reach the array. */
nmst_status device_reach(device **serving, const nmst_array *array, const char *name);

/* Copies by whichever device is the home of one of the arrays. The other is on the host, or there too. */
nmst_status device_copy(call *owner, const nmst_array *from, const nmst_array *to);

/* Starts the device, and tries what every call needs of it. NULL passes. */
nmst_status device_check(device *found);

#endif
