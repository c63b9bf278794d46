#include "base/settings.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/os.h"

static _Atomic i64 chosen_threads = NMST_DEFAULT;

const char *settings_text(const char *name) {
    const char *text = getenv(name);
    return text && *text ? text : NULL;
}

static nmst_status read_count(const char *name, const char *unit, i64 *count) {
    const char *text = settings_text(name);
    *count = NMST_DEFAULT;
    if (text) {
        char *end = NULL;
        errno = 0;
        *count = strtoll(text, &end, 10);
        if (*end || errno || *count < 1) {
            return FAIL(NMST_ERROR_VALUE, "%s must be a positive whole number of %s, not '%s'", name, unit, text);
        }
    }
    return NMST_OK;
}

nmst_status settings_memory(i64 *bytes) {
    return read_count("NEARMOST_MEMORY", "bytes", bytes);
}

nmst_status settings_index_memory(i64 *bytes) {
    return read_count("NEARMOST_INDEX_MEMORY", "bytes", bytes);
}

nmst_status nmst_threads_get(int64_t *threads) {
    if (!threads) {
        return FAIL(NMST_ERROR_VALUE, "threads is NULL");
    }
    i64 count = chosen_threads;
    if (count < 1) {
        TRY(read_count("NEARMOST_THREADS", "threads", &count));
    }
    /* This variable belongs to OpenMP: it may be a list, and a bad value is not ours to refuse. */
    const char *openmp = settings_text("OMP_NUM_THREADS");
    if (count < 1 && openmp) {
        count = strtoll(openmp, NULL, 10);
    }
    count = count < 1 ? os_cores() : count;
    *threads = MIN(count, MOST_THREADS);
    return NMST_OK;
}

nmst_status nmst_threads_set(int64_t threads) {
    if (threads < 1 && threads != NMST_DEFAULT) {
        return FAIL(NMST_ERROR_VALUE, "threads must be at least 1, not %lld", (long long)threads);
    }
    chosen_threads = threads;
    return NMST_OK;
}

const char *filter_name(filter_kind kind) {
    static const char *const names[] = {"auto", "off", "float32", "int16", "int8", "mma", "wgmma", "scan"};
    return names[kind];
}

nmst_status settings_filter(filter_kind *kind) {
    const char *text = settings_text("NEARMOST_FILTER");
    for (*kind = FILTER_BEST; *kind <= FILTER_SCAN; ++*kind) {
        if (!text || strcmp(text, filter_name(*kind)) == 0) {
            return NMST_OK;
        }
    }
    return FAIL(NMST_ERROR_VALUE,
                "NEARMOST_FILTER must be auto, off, float32, int16, int8, mma, wgmma or scan, not '%s'", text);
}
