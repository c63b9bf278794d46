/* What the environment and the machine say about threads, memory and arithmetic. */
#ifndef BASE_SETTINGS_H
#define BASE_SETTINGS_H

#include "base/status.h"
#include "math/portable.h"

#define MOST_THREADS 1024

/* The variables that every call reads, each as os_variable gives it, from one pass over the environment. */
typedef struct {
    const char *threads;
    const char *openmp_threads;
    const char *memory;
    const char *isa;
} call_settings;

call_settings settings_read(void);

/* As nmst_threads_get at the time `now`, but a change of affinity may take a millisecond to show. */
nmst_status settings_threads(const call_settings *given, double now, i64 *threads);

/* NEARMOST_MEMORY, or NMST_DEFAULT. */
nmst_status settings_memory(const call_settings *given, i64 *bytes);

/* NEARMOST_INDEX_MEMORY, or NMST_DEFAULT. */
nmst_status settings_index_memory(i64 *bytes);

/* The arithmetic of a product. A device takes another family's name as FILTER_BEST. */
typedef enum {
    FILTER_BEST,
    FILTER_OFF,
    FILTER_FLOAT32,
    FILTER_INT16, /* these two are the CPU's, and the second is CUDA's too */
    FILTER_INT8,
    FILTER_MMA, /* and these three CUDA's */
    FILTER_WGMMA,
    FILTER_MMA_INT8, /* FILTER_INT8 in the loop of FILTER_MMA, even on Hopper */
    FILTER_SCAN      /* no product, but the scan */
} filter_kind;

const char *filter_name(filter_kind kind);

/* NEARMOST_FILTER. A filter that is named is used even where the job is too small to repay it. */
nmst_status settings_filter(filter_kind *kind);

#endif
