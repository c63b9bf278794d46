/* Threads, time and memory, by POSIX. */
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

#include "base/os.h"

enum {
    NANOSECONDS = 1000000000,
    WAIT_NANOSECONDS = 50000000,
    LINE_BYTES = 64
};

void os_mutex_init(os_mutex *mutex) {
    pthread_mutex_init(mutex, NULL);
}

void os_condition_init(os_condition *condition) {
    pthread_cond_init(condition, NULL);
}

void os_lock(os_mutex *mutex) {
    pthread_mutex_lock(mutex);
}

void os_unlock(os_mutex *mutex) {
    pthread_mutex_unlock(mutex);
}

void os_wait(os_condition *condition, os_mutex *mutex) {
    pthread_cond_wait(condition, mutex);
}

void os_wait_briefly(os_condition *condition, os_mutex *mutex) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += (until.tv_nsec + WAIT_NANOSECONDS) / NANOSECONDS;
    until.tv_nsec = (until.tv_nsec + WAIT_NANOSECONDS) % NANOSECONDS;
    pthread_cond_timedwait(condition, mutex, &until);
}

void os_wake_all(os_condition *condition) {
    pthread_cond_broadcast(condition);
}

void os_run_once(os_once *once, void (*function)(void)) {
    pthread_once(once, function);
}

void os_yield(void) {
    sched_yield();
}

bool os_start_thread(void *(*function)(void *)) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    bool is_started = pthread_create(&thread, NULL, function, NULL) == 0;
    if (is_started) {
        pthread_detach(thread);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return is_started;
}

void os_after_fork(void (*function)(void)) {
    pthread_atfork(NULL, NULL, function);
}

double os_clock(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

#ifdef __x86_64__
enum {
    DEFAULT_MXCSR = 0x1F80,
    MXCSR_FLAGS = 0x3F,
    DEFAULT_X87_CONTROL = 0x37F
};

static unsigned read_flags(void) {
    return __builtin_ia32_stmxcsr();
}

static void write_flags(unsigned flags) {
    __builtin_ia32_ldmxcsr(flags);
}

static bool is_default_arithmetic(unsigned flags) {
    u16 control = 0;
    __asm__ volatile("fnstcw %0" : "=m"(control));
    return control == DEFAULT_X87_CONTROL && (flags & ~(unsigned)MXCSR_FLAGS) == DEFAULT_MXCSR;
}
#else
static unsigned read_flags(void) {
    return 0;
}

static void write_flags(unsigned flags) {
    (void)flags;
}

static bool is_default_arithmetic(unsigned flags) {
    (void)flags;
    return false;
}
#endif

void os_use_default_arithmetic(void) {
    if (!is_default_arithmetic(read_flags())) {
        fesetenv(FE_DFL_ENV);
#ifdef __x86_64__
        write_flags(DEFAULT_MXCSR); /* an old glibc, such as 2.17, leaves flush-to-zero on */
#endif
    }
}

void os_save_arithmetic(os_arithmetic *saved) {
    saved->flags = read_flags();
    saved->is_default = is_default_arithmetic(saved->flags);
    if (!saved->is_default) {
        fegetenv(&saved->whole);
        os_use_default_arithmetic();
    }
}

void os_restore_arithmetic(const os_arithmetic *saved) {
    if (!saved->is_default) {
        fesetenv(&saved->whole);
    } else if (read_flags() != saved->flags) {
        write_flags(saved->flags);
    }
}

/* Large blocks ask for huge pages: faulting in small ones costs as much as sorting their contents. */
void *os_allocate(size_t bytes) {
    bool huge = bytes >= 2 * (size_t)HUGE_PAGE_BYTES;
    void *block = NULL;
    if (posix_memalign(&block, huge ? HUGE_PAGE_BYTES : LINE_BYTES, bytes) != 0) {
        return NULL;
    }
#ifdef MADV_HUGEPAGE
    if (huge) {
        madvise(block, bytes, MADV_HUGEPAGE);
    }
#endif
    return block;
}

void os_free(void *block) {
    free(block);
}
