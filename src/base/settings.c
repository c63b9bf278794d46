#include "base/settings.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    PATH_SIZE = 1024
};

static _Atomic i64 chosen_threads = NMST_DEFAULT;
static i64 quota_threads = MOST_THREADS;
static pthread_once_t quota_once = PTHREAD_ONCE_INIT;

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

/* The first two numbers of a file; 0 where there is none. */
static void read_pair(const char *folder, const char *name, i64 pair[2]) {
    char text[2 * PATH_SIZE];
    snprintf(text, sizeof text, "/sys/fs/cgroup%s/%s", folder, name);
    FILE *file = fopen(text, "re");
    pair[0] = 0;
    pair[1] = 0;
    if (file) {
        char *rest = fgets(text, sizeof text, file);
        for (int i = 0; rest && i < 2; i++) {
            pair[i] = strtoll(rest, &rest, 10);
        }
        fclose(file);
    }
}

static void apply_quota(i64 quota, i64 period) {
    if (quota > 0 && period > 0) {
        quota_threads = MIN(quota_threads, divide_up(quota, period));
    }
}

static void find_own_cgroup(char folder[PATH_SIZE]) {
    char line[PATH_SIZE];
    FILE *file = fopen("/proc/self/cgroup", "re");
    while (file && fgets(line, sizeof line, file)) {
        if (strncmp(line, "0::", 3) == 0) {
            snprintf(folder, PATH_SIZE, "%.*s", (int)strcspn(line + 3, "\n"), line + 3);
        }
    }
    if (file) {
        fclose(file);
    }
}

/* The tightest quota of the version 1 controller, and of this process's version 2 group and its ancestors. */
static void read_quota(void) {
    i64 quota[2];
    i64 period[2];
    read_pair("/cpu", "cpu.cfs_quota_us", quota);
    read_pair("/cpu", "cpu.cfs_period_us", period);
    apply_quota(quota[0], period[0]);

    char folder[PATH_SIZE] = "";
    find_own_cgroup(folder);
    for (char *end = folder + strlen(folder); end; end = strrchr(folder, '/')) {
        *end = 0;
        read_pair(folder, "cpu.max", quota);
        apply_quota(quota[0], quota[1]);
    }
}

static i64 machine_threads(void) {
    pthread_once(&quota_once, read_quota);
#ifdef CPU_COUNT
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
        return MIN(quota_threads, CPU_COUNT(&allowed));
    }
#endif
    i64 online = sysconf(_SC_NPROCESSORS_ONLN);
    return MIN(quota_threads, MAX(online, 1));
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
    *threads = count < 1 ? machine_threads() : MIN(count, MOST_THREADS);
    return NMST_OK;
}

nmst_status nmst_threads_set(int64_t threads) {
    if (threads < 1 && threads != NMST_DEFAULT) {
        return FAIL(NMST_ERROR_VALUE, "threads must be at least 1, not %lld", (long long)threads);
    }
    chosen_threads = threads;
    return NMST_OK;
}

nmst_status settings_filter(filter_kind *kind) {
    static const char *const names[] = {"auto", "off", "float32", "int16", "int8", "mma", "wgmma"};
    const char *text = settings_text("NEARMOST_FILTER");
    for (*kind = FILTER_BEST; *kind <= FILTER_WGMMA; ++*kind) {
        if (!text || strcmp(text, names[*kind]) == 0) {
            return NMST_OK;
        }
    }
    return FAIL(NMST_ERROR_VALUE, "NEARMOST_FILTER must be auto, off, float32, int16, int8, mma or wgmma, not '%s'",
                text);
}
