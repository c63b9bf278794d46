#ifndef BASE_OS_LINUX_QUOTA_H
#define BASE_OS_LINUX_QUOTA_H

#include "math/portable.h"

/* The tightest quotas of a process's control groups and their ancestors, in either version; INT64_MAX for none. The
 * paths are those of /proc/self/cgroup and /sys/fs/cgroup, but in tests. */
typedef struct {
    i64 cores;
    i64 memory;
} os_quota;

os_quota os_read_quota(const char *membership, const char *root);

#endif
