/* What the environment and the machine say about threads and memory. */
#ifndef BASE_SETTINGS_H
#define BASE_SETTINGS_H

#include "base/portable.h"
#include "base/status.h"

#define MOST_THREADS 1024

/* An environment variable, or NULL if it is unset or empty. */
const char *settings_text(const char *name);

/* NEARMOST_MEMORY, or NMST_DEFAULT. */
nmst_status settings_memory(i64 *bytes);

#endif
