/* All that differs between operating systems. No other file includes a system header beyond standard C. */
#ifndef BASE_OS_H
#define BASE_OS_H

#include <fenv.h>
#include <pthread.h>
#include <stddef.h>
#include <stdio.h>

#include "math/portable.h"

/* Builds a function a second time for AVX2, where the loader can pick. Wider vectors give the same bits, since nothing
 * is fused or reordered. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define WITH_WIDER_VECTORS __attribute__((target_clones("default", "avx2")))
#else
#define WITH_WIDER_VECTORS
#endif

/* ---- Threads --------------------------------------------------------------------------------------------------- */

typedef pthread_mutex_t os_mutex;
typedef pthread_cond_t os_condition;
typedef pthread_once_t os_once;
#define OS_MUTEX_INIT PTHREAD_MUTEX_INITIALIZER
#define OS_CONDITION_INIT PTHREAD_COND_INITIALIZER
#define OS_ONCE_INIT PTHREAD_ONCE_INIT

/* These two also revive one that a forked child inherits. */
void os_mutex_init(os_mutex *mutex);
void os_condition_init(os_condition *condition);

void os_lock(os_mutex *mutex);
void os_unlock(os_mutex *mutex);
void os_wait(os_condition *condition, os_mutex *mutex);
/* For at most 50 ms, so that the progress callback can have a turn between waits. */
void os_wait_briefly(os_condition *condition, os_mutex *mutex);
void os_wake_all(os_condition *condition);
void os_run_once(os_once *once, void (*function)(void));
void os_yield(void);

/* A thread that nobody joins, and that leaves signals to the program's own threads. False if it cannot start. */
bool os_start_thread(void *(*function)(void *));

/* Has `function` run in the child after each fork. */
void os_after_fork(void (*function)(void));

/* Seconds from some fixed time. It never goes back. */
double os_clock(void);

/* Rounds to nearest and keeps subnormals, on this thread. */
void os_use_default_arithmetic(void);

/* A thread's floating-point mode and flags. Where the mode is the default, only the flags are kept, which is faster. */
typedef struct {
    bool is_default;
    unsigned flags;
    fenv_t whole;
} os_arithmetic;

/* As os_use_default_arithmetic, until os_restore_arithmetic. */
void os_save_arithmetic(os_arithmetic *saved);
void os_restore_arithmetic(const os_arithmetic *saved);

/* ---- Memory ---------------------------------------------------------------------------------------------------- */

/* Threads that touch a fresh one at the same time each clear a page, and all but one in vain. */
#define HUGE_PAGE_BYTES (2 << 20)

/* Aligned to a cache line, or NULL. */
void *os_allocate(size_t bytes);
void os_free(void *block);

/* ---- The machine ----------------------------------------------------------------------------------------------- */

/* The cores that this process may use, by its affinity and its quota. At least 1. */
i64 os_cores(void);

/* The environment, as "NAME=value" up to a NULL. */
char *const *os_environment(void);

/* The bytes that the machine has, or INT64_MAX if it does not say. */
i64 os_memory(void);

/* The bytes that this process may hold, or INT64_MAX if only the machine limits them. */
i64 os_memory_quota(void);

/* The tightest quotas of a process's control groups and their ancestors, in either version; INT64_MAX for none. The
 * paths are those of /proc/self/cgroup and /sys/fs/cgroup, but in tests. */
typedef struct {
    i64 cores;
    i64 memory;
} os_quota;

os_quota os_read_quota(const char *membership, const char *root);

/* The processor's name, or "CPU". */
void os_processor_model(char *model, size_t size);

/* Whether this is an Arm processor with the dot-product instructions of Armv8.2 (FEAT_DotProd). */
bool os_has_dot_products(void);

/* ---- Drivers and their cache ----------------------------------------------------------------------------------- */

#define OS_CUDA_LIBRARY "libcuda.so.1"
#define OS_OPENCL_LIBRARY "libOpenCL.so.1"
#define OS_PATH_SIZE 4096

/* False in a static program, where a library would bring a second C library, and crash. */
bool os_can_load_libraries(void);
/* These two give NULL for what is absent. */
void *os_library_open(const char *name);
void *os_library_symbol(void *library, const char *name);

/* Where the user's cache keeps our file of this name. False if there is no such folder. */
bool os_cache_path(const char *name, char path[OS_PATH_SIZE]);
/* To read, hidden from child processes. NULL if it cannot be opened. */
FILE *os_file_open(const char *path);
/* Writes two runs of bytes as one file, and makes its folders. A reader sees all of it or none. Failure is silent. */
void os_file_replace(const char *path, const void *head, size_t head_size, const void *tail, size_t tail_size);

#endif
