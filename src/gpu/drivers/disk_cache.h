/* Built OpenCL programs, kept under $XDG_CACHE_HOME/nearmost. Any trouble with the cache only means a fresh build. */
#ifndef GPU_DRIVERS_DISK_CACHE_H
#define GPU_DRIVERS_DISK_CACHE_H

#include <stddef.h>

#include "math/portable.h"

/* Folds bytes into a key. Start from 0. */
u64 disk_cache_hash(u64 key, const void *bytes, size_t size);

/* The entry's bytes, for memory_free; or NULL if it is absent or damaged. */
u8 *disk_cache_read(u64 key, size_t *size);

void disk_cache_write(u64 key, const u8 *bytes, size_t size);

#endif
