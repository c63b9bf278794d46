/* What the environment and the machine say about threads and memory. */
#ifndef BASE_SETTINGS_H
#define BASE_SETTINGS_H

#include "base/status.h"
#include "math/portable.h"

#define MOST_THREADS 1024

/* An environment variable, or NULL if it is unset or empty. */
const char *settings_text(const char *name);

/* NEARMOST_MEMORY, or NMST_DEFAULT. */
nmst_status settings_memory(i64 *bytes);

/* NEARMOST_INDEX_MEMORY, or NMST_DEFAULT. */
nmst_status settings_index_memory(i64 *bytes);

/* The arithmetic of a product. A device takes another family's name as FILTER_BEST. */
typedef enum {
    FILTER_BEST,
    FILTER_OFF,
    FILTER_FLOAT32,
    FILTER_INT16, /* these two are the CPU's, and the second is Hopper's too */
    FILTER_INT8,
    FILTER_MMA, /* and these two CUDA's */
    FILTER_WGMMA,
    FILTER_SCAN /* no product, but a GPU's scan */
} filter_kind;

const char *filter_name(filter_kind kind);

/* NEARMOST_FILTER. A filter that is named is used even where the job is too small to repay it. */
nmst_status settings_filter(filter_kind *kind);

#endif
