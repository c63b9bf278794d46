#include "base/fork.h"

#include <pthread.h>

#include "base/wait.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t opened = PTHREAD_COND_INITIALIZER;
static int generation;

static void restart_in_child(void) {
    pthread_mutex_init(&mutex, NULL);
    pthread_cond_init(&opened, NULL);
    generation++;
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, restart_in_child);
}

int fork_generation(void) {
    return generation;
}

bool gate_enter_soon(gate *lock) {
    pthread_mutex_lock(&mutex);
    if (lock->held_in == generation + 1) {
        wait_briefly(&opened, &mutex);
    }
    bool is_open = lock->held_in != generation + 1;
    lock->held_in = generation + 1;
    pthread_mutex_unlock(&mutex);
    return is_open;
}

void gate_enter(gate *lock) {
    while (!gate_enter_soon(lock)) {
    }
}

void gate_leave(gate *lock) {
    pthread_mutex_lock(&mutex);
    lock->held_in = 0;
    pthread_cond_broadcast(&opened);
    pthread_mutex_unlock(&mutex);
}
