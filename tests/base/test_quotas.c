/* The quotas of Linux's control groups, from made-up files. */
#include <ftw.h>
#include <stdlib.h>
#include <string.h>

#include "base/os.h"
#include "base/os/linux/quota.h"
#include "support.h"

static char root[] = "quotas-XXXXXX";

static const char *write_file(const char *name, const char *text) {
    static char path[OS_PATH_SIZE];
    snprintf(path, sizeof path, "%s/%s", root, name);
    os_file_replace(path, text, strlen(text), "\n", 1);
    return path;
}

static void expect_quota(const char *membership, i64 cores, i64 memory) {
    os_quota quota = os_read_quota(write_file("membership", membership), root);
    EXPECT(quota.cores == cores && quota.memory == memory);
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place) {
    (void)facts;
    (void)kind;
    (void)place;
    return remove(path);
}

int main(void) {
    EXPECT(mkdtemp(root));
    write_file("cpu/cpu.cfs_quota_us", "-1");
    write_file("cpu/cpu.cfs_period_us", "100000");
    write_file("cpu/slurm/job_7/cpu.cfs_quota_us", "250000");
    write_file("cpu/slurm/job_7/cpu.cfs_period_us", "100000");
    write_file("memory/slurm/job_7/memory.limit_in_bytes", "4000000000");
    write_file("memory/slurm/job_7/step_0/memory.limit_in_bytes", "9223372036854771712");
    write_file("pod/cpu.max", "200000 100000");
    write_file("pod/memory.max", "max");
    write_file("pod/box/cpu.max", "max 100000");
    write_file("pod/box/memory.max", "500000000");
    expect_quota("5:memory:/slurm/job_7/step_0\n3:cpu,cpuacct:/slurm/job_7/step_0\n0::/", 3, 4000000000);
    expect_quota("3:cpuacct,cpu:/slurm/job_7", 3, INT64_MAX);
    expect_quota("2:cpuset:/slurm/job_7\n1:name=systemd:/pod\n3:cpu:/slurm/job_8", INT64_MAX, INT64_MAX);
    expect_quota("0::/pod/box", 2, 500000000);
    expect_quota("nonsense", INT64_MAX, INT64_MAX);
    EXPECT(nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0);
    return 0;
}
