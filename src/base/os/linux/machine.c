/* What Linux says of the processor, and of this process's part of it. */
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/os.h"
#include "base/os/linux/quota.h"

enum {
    LINE_SIZE = 1024
};

static os_quota own_quota;
static os_once quota_once = OS_ONCE_INIT;

/* The first two numbers of a file; 0 where there is none. */
static void read_pair(const char *folder, const char *name, i64 pair[2]) {
    char text[2 * OS_PATH_SIZE];
    snprintf(text, sizeof text, "%s/%s", folder, name);
    FILE *file = os_file_open(text);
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

static void tighten(i64 *quota, i64 amount, i64 unit) {
    if (amount > 0 && unit > 0) {
        *quota = MIN(*quota, amount / unit + (amount % unit > 0));
    }
}

/* A group has only the files of its own version and controllers. */
static void read_group(const char *folder, os_quota *quota) {
    i64 pair[2];
    i64 period[2];
    read_pair(folder, "cpu.max", pair);
    tighten(&quota->cores, pair[0], pair[1]);
    read_pair(folder, "cpu.cfs_quota_us", pair);
    read_pair(folder, "cpu.cfs_period_us", period);
    tighten(&quota->cores, pair[0], period[0]);
    read_pair(folder, "memory.max", pair);
    tighten(&quota->memory, pair[0], 1);
    read_pair(folder, "memory.limit_in_bytes", pair);
    tighten(&quota->memory, pair[0], 1);
}

static void read_lineage(const char *root, const char *controller, const char *group, os_quota *quota) {
    char folder[OS_PATH_SIZE];
    int top = snprintf(folder, sizeof folder, "%s/%s", root, controller);
    snprintf(folder + top, sizeof folder - (size_t)top, "%s", group);
    for (char *end = folder + strlen(folder); end; end = strrchr(folder + top, '/')) {
        *end = 0;
        read_group(folder, quota);
    }
}

/* Whether a list such as "cpu,cpuacct" has the name. */
static bool is_listed(const char *list, const char *name) {
    for (const char *at = list; at; at = strchr(at, ',')) {
        at += *at == ',';
        if (strcspn(at, ",") == strlen(name) && strncmp(at, name, strlen(name)) == 0) {
            return true;
        }
    }
    return false;
}

/* Each line is "number:controllers:group". Version 2 names no controllers. */
os_quota os_read_quota(const char *membership, const char *root) {
    static const char *const controllers[] = {"", "cpu", "memory"};
    os_quota quota = {INT64_MAX, INT64_MAX};
    char line[LINE_SIZE];
    FILE *file = os_file_open(membership);
    while (file && fgets(line, sizeof line, file)) {
        line[strcspn(line, "\n")] = 0;
        char *list = strchr(line, ':');
        char *group = list ? strchr(++list, ':') : NULL;
        if (!group) {
            continue;
        }
        *group++ = 0;
        for (size_t i = 0; i < sizeof controllers / sizeof controllers[0]; i++) {
            if (is_listed(list, controllers[i])) {
                read_lineage(root, controllers[i], group, &quota);
            }
        }
    }
    if (file) {
        fclose(file);
    }
    return quota;
}

static void read_own_quota(void) {
    own_quota = os_read_quota("/proc/self/cgroup", "/sys/fs/cgroup");
}

i64 os_memory(void) {
    i64 pages = sysconf(_SC_PHYS_PAGES);
    return pages > 0 ? pages * sysconf(_SC_PAGESIZE) : INT64_MAX;
}

i64 os_memory_quota(void) {
    os_run_once(&quota_once, read_own_quota);
    return own_quota.memory;
}

i64 os_cores(void) {
    os_run_once(&quota_once, read_own_quota);
#ifdef CPU_COUNT
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
        return MIN(own_quota.cores, CPU_COUNT(&allowed));
    }
#endif
    i64 online = sysconf(_SC_NPROCESSORS_ONLN);
    return MIN(own_quota.cores, MAX(online, 1));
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

bool os_has_dot_products(void) {
#ifdef __aarch64__
    return getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
#else
    return false;
#endif
}
