/* Waiting in steps, between which the progress callback can have a turn. */
#ifndef BASE_WAIT_H
#define BASE_WAIT_H

#include <pthread.h>
#include <time.h>

enum {
    NANOSECONDS = 1000000000,
    WAIT_NANOSECONDS = 50000000
};

/* As pthread_cond_wait, but for one step at most. */
static inline void wait_briefly(pthread_cond_t *condition, pthread_mutex_t *mutex) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += (until.tv_nsec + WAIT_NANOSECONDS) / NANOSECONDS;
    until.tv_nsec = (until.tv_nsec + WAIT_NANOSECONDS) % NANOSECONDS;
    pthread_cond_timedwait(condition, mutex, &until);
}

#endif
