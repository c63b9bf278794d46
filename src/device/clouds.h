/* Reads how a caller's rows are divided into a batch of clouds. */
#ifndef DEVICE_CLOUDS_H
#define DEVICE_CLOUDS_H

#include "base/points.h"

/* `count` and `offsets` are as in nmst_index_options, and `name` is that of the rows. `self` must be freed whatever the
 * status. */
nmst_status clouds_read(cloud_set *self, call *owner, i64 count, const nmst_array *offsets, i64 rows, const char *name);
void clouds_free(cloud_set *self);

#endif
