/* Threads, time and memory, by POSIX. */
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

#include "base/os.h"

enum {
    NANOSECONDS = 1000000000,
    WAIT_NANOSECONDS = OS_BRIEF_MILLISECONDS * 1000000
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
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    size_t usual = 0;
    pthread_attr_getstacksize(&attributes, &usual);
    pthread_attr_setstacksize(&attributes, MAX(usual, OS_LEAST_STACK_BYTES));
    pthread_t thread;
    bool is_started = pthread_create(&thread, &attributes, function, NULL) == 0;
    pthread_attr_destroy(&attributes);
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

/* Large blocks ask for huge pages: faulting in small ones costs as much as sorting their contents. */
void *os_allocate(size_t bytes) {
    bool huge = bytes >= 2 * (size_t)HUGE_PAGE_BYTES;
    void *block = NULL;
    if (posix_memalign(&block, huge ? HUGE_PAGE_BYTES : OS_LINE_BYTES, bytes) != 0) {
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
