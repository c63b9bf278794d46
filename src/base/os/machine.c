/* What Linux says of the processor, and of this process's part of it. */
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/os.h"

enum {
    PATH_SIZE = 1024
};

static i64 quota_threads = INT32_MAX;
static os_once quota_once = OS_ONCE_INIT;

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

i64 os_cores(void) {
    os_run_once(&quota_once, read_quota);
#ifdef CPU_COUNT
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
        return MIN(quota_threads, CPU_COUNT(&allowed));
    }
#endif
    i64 online = sysconf(_SC_NPROCESSORS_ONLN);
    return MIN(quota_threads, MAX(online, 1));
}

void os_processor_model(char *model, size_t size) {
    char line[160];
    snprintf(model, size, "CPU");
    FILE *file = os_file_open("/proc/cpuinfo");
    while (file && fgets(line, sizeof line, file)) {
        const char *value = strstr(line, ": ");
        if (value && strncmp(line, "model name", 10) == 0) {
            snprintf(model, size, "%.*s", (int)strcspn(value + 2, "\n"), value + 2);
            break;
        }
    }
    if (file) {
        fclose(file);
    }
}
