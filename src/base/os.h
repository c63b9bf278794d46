/* All that differs between operating systems. No file outside os/ includes a system header beyond standard C. */
#ifndef BASE_OS_H
#define BASE_OS_H

#include <fenv.h>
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

/* Has the compiler check a format. To MinGW's, "printf" means an old one of Microsoft's, which is not the one used. */
#ifdef __MINGW32__
#define OS_PRINTS(text, first) __attribute__((format(__MINGW_PRINTF_FORMAT, text, first)))
#else
#define OS_PRINTS(text, first) __attribute__((format(printf, text, first)))
#endif

/* ---- Threads --------------------------------------------------------------------------------------------------- */

#ifdef _WIN32
/* Each is one pointer in windows.h, whose macros are kept from the other files. */
typedef struct {
    void *state;
} os_mutex, os_condition, os_once;
#define OS_MUTEX_INIT                                                                                                  \
    { NULL }
#define OS_CONDITION_INIT                                                                                              \
    { NULL }
#define OS_ONCE_INIT                                                                                                   \
    { NULL }
#else
#include <pthread.h>
typedef pthread_mutex_t os_mutex;
typedef pthread_cond_t os_condition;
typedef pthread_once_t os_once;
#define OS_MUTEX_INIT PTHREAD_MUTEX_INITIALIZER
#define OS_CONDITION_INIT PTHREAD_COND_INITIALIZER
#define OS_ONCE_INIT PTHREAD_ONCE_INIT
#endif

#define OS_BRIEF_MILLISECONDS 50
/* Of a thread that the library starts. macOS would give a quarter of it. */
#define OS_LEAST_STACK_BYTES ((size_t)2 << 20)

/* These two also revive one that a forked child inherits. */
void os_mutex_init(os_mutex *mutex);
void os_condition_init(os_condition *condition);

void os_lock(os_mutex *mutex);
void os_unlock(os_mutex *mutex);
void os_wait(os_condition *condition, os_mutex *mutex);
/* For at most OS_BRIEF_MILLISECONDS, so that the progress callback can have a turn between waits. */
void os_wait_briefly(os_condition *condition, os_mutex *mutex);
void os_wake_all(os_condition *condition);
void os_run_once(os_once *once, void (*function)(void));
void os_yield(void);

/* A thread that nobody joins, and that leaves signals to the program's own threads. False if it cannot start. */
bool os_start_thread(void *(*function)(void *));

/* Has `function` run in the child after each fork, where there is such a thing. */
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

/* If several threads touch a fresh huge page at once, each clears one, and all but one are thrown away. */
#define HUGE_PAGE_BYTES (2 << 20)

#define OS_LINE_BYTES 64

/* Aligned to a cache line, or NULL. */
void *os_allocate(size_t bytes);
void os_free(void *block);

/* ---- The machine ----------------------------------------------------------------------------------------------- */

/* The cores that this process may use, by its affinity and its quota. At least 1. */
i64 os_cores(void);

/* A variable of the environment, or NULL if it is unset or empty. It lasts at least until the variable changes. */
const char *os_variable(const char *name);
/* The same for several, in one pass where that is faster. Each name has two letters or more. */
void os_variables(int count, const char *const *names, const char **values);

/* The bytes that the machine has, or INT64_MAX if it does not say. */
i64 os_memory(void);

/* The bytes that this process may hold, or INT64_MAX if only the machine limits them. */
i64 os_memory_quota(void);

/* The processor's name, or "CPU". */
void os_processor_model(char *model, size_t size);

/* Whether this is an Arm processor with the dot-product instructions of Armv8.2 (FEAT_DotProd). */
bool os_has_dot_products(void);

/* ---- Drivers and their cache ----------------------------------------------------------------------------------- */

/* The remedies follow the word "install". */
#if defined(_WIN32)
#define OS_CUDA_LIBRARY "nvcuda.dll"
#define OS_NVCC_REMEDY "a build that was cross-compiled on Linux, with nvcc"
#define OS_OPENCL_LIBRARY "OpenCL.dll"
#define OS_OPENCL_REMEDY "your GPU's driver"
#elif defined(__APPLE__) /* which has no CUDA */
#define OS_OPENCL_LIBRARY "/System/Library/Frameworks/OpenCL.framework/OpenCL"
#define OS_OPENCL_REMEDY "a macOS that has OpenCL"
#else
#define OS_CUDA_LIBRARY "libcuda.so.1"
#define OS_NVCC_REMEDY "the CUDA toolkit (nvcc) and build again"
#define OS_OPENCL_LIBRARY "libOpenCL.so.1"
#define OS_OPENCL_REMEDY "ocl-icd-libopencl1 and an OpenCL driver, such as pocl-opencl-icd"
#endif

/* Paths are in UTF-8 on Windows. */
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
