/* What Windows says of the processor, and of this process's part of it. */
#include <string.h>
#include <windows.h>

#include "base/os.h"

/* A mask describes one group of up to 64 processors. A process that has not narrowed it may use every group. */
i64 os_cores(void) {
    DWORD_PTR own = 0;
    DWORD_PTR all = 0;
    if (GetProcessAffinityMask(GetCurrentProcess(), &own, &all) && own && own != all) {
        return __builtin_popcountll(own);
    }
    i64 active = GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
    return MAX(active, 1);
}

i64 os_memory(void) {
    MEMORYSTATUSEX status = {.dwLength = sizeof status};
    return GlobalMemoryStatusEx(&status) ? (i64)status.ullTotalPhys : INT64_MAX;
}

/* Containers and batch schedulers set theirs on the process's job. */
i64 os_memory_quota(void) {
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION job = {0};
    QueryInformationJobObject(NULL, JobObjectExtendedLimitInformation, &job, sizeof job, NULL);
    DWORD limits = job.BasicLimitInformation.LimitFlags;
    i64 of_job = limits & JOB_OBJECT_LIMIT_JOB_MEMORY ? (i64)job.JobMemoryLimit : INT64_MAX;
    i64 of_process = limits & JOB_OBJECT_LIMIT_PROCESS_MEMORY ? (i64)job.ProcessMemoryLimit : INT64_MAX;
    return MIN(of_job, of_process);
}

/* Some makers pad the name with spaces. */
void os_processor_model(char *model, size_t size) {
    DWORD room = (DWORD)size;
    if (RegGetValueA(HKEY_LOCAL_MACHINE, "HARDWARE\\DESCRIPTION\\System\\CentralProcessor\\0", "ProcessorNameString",
                     RRF_RT_REG_SZ, NULL, model, &room) != ERROR_SUCCESS) {
        snprintf(model, size, "CPU");
    }
    for (size_t length = strlen(model); length > 0 && model[length - 1] == ' '; length--) {
        model[length - 1] = 0;
    }
}

bool os_has_dot_products(void) {
    enum {
        ARM_DOT_PRODUCTS = 43 /* PF_ARM_V82_DP_INSTRUCTIONS_AVAILABLE, which older headers lack */
    };
    return IsProcessorFeaturePresent(ARM_DOT_PRODUCTS);
}
