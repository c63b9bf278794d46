#include "base/settings.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/os.h"

#define CORES_KNOWN_SECONDS 1e-3

static _Atomic i64 chosen_threads = NMST_DEFAULT;

call_settings settings_read(void) {
    static const char *const names[] = {"NEARMOST_THREADS", "OMP_NUM_THREADS", "NEARMOST_MEMORY", "NEARMOST_ISA"};
    const char *values[sizeof names / sizeof names[0]];
    os_variables(sizeof names / sizeof names[0], names, values);
    return (call_settings){.threads = values[0], .openmp_threads = values[1], .memory = values[2], .isa = values[3]};
}

static nmst_status read_count(const char *name, const char *text, const char *unit, i64 *count) {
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

nmst_status settings_memory(const call_settings *given, i64 *bytes) {
    return read_count("NEARMOST_MEMORY", given->memory, "bytes", bytes);
}

nmst_status settings_index_memory(i64 *bytes) {
    const char *name = "NEARMOST_INDEX_MEMORY";
    return read_count(name, os_variable(name), "bytes", bytes);
}

/* Asking the system takes longer than a small call. The affinity is the thread's own. */
static i64 recent_cores(double now) {
    static _Thread_local struct {
        i64 count;
        double until;
    } known;
    if (now >= known.until) {
        known.count = os_cores();
        known.until = now + CORES_KNOWN_SECONDS;
    }
    return known.count;
}

/* Less than 1 if nothing but the machine limits it. */
static nmst_status wanted_threads(const call_settings *given, i64 *count) {
    *count = chosen_threads;
    if (*count < 1) {
        TRY(read_count("NEARMOST_THREADS", given->threads, "threads", count));
    }
    /* This variable belongs to OpenMP: it may be a list, and a bad value is not ours to refuse. */
    if (*count < 1 && given->openmp_threads) {
        *count = strtoll(given->openmp_threads, NULL, 10);
    }
    return NMST_OK;
}

nmst_status settings_threads(const call_settings *given, double now, i64 *threads) {
    TRY(wanted_threads(given, threads));
    *threads = *threads < 1 ? recent_cores(now) : *threads;
    return NMST_OK;
}

nmst_status nmst_threads_get(int64_t *threads) {
    if (!threads) {
        return FAIL(NMST_ERROR_VALUE, "threads is NULL");
    }
    call_settings given = settings_read();
    i64 count = 0;
    TRY(wanted_threads(&given, &count));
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
    static const char *const names[] = {"auto", "off", "float32", "int16", "int8", "mma", "wgmma", "mma-int8", "scan"};
    return names[kind];
}

nmst_status settings_filter(filter_kind *kind) {
    const char *text = os_variable("NEARMOST_FILTER");
    for (*kind = FILTER_BEST; *kind <= FILTER_SCAN; ++*kind) {
        if (!text || strcmp(text, filter_name(*kind)) == 0) {
            return NMST_OK;
        }
    }
    return FAIL(NMST_ERROR_VALUE,
                "NEARMOST_FILTER must be auto, off, float32, int16, int8, mma, wgmma, mma-int8 or scan, not '%s'",
                text);
}
