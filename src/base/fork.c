#include "base/fork.h"

#include "base/os.h"

static os_mutex mutex = OS_MUTEX_INIT;
static os_condition opened = OS_CONDITION_INIT;
static int generation;

static void restart_in_child(void) {
    os_mutex_init(&mutex);
    os_condition_init(&opened);
    generation++;
}

__attribute__((constructor)) static void watch_forks(void) {
    os_after_fork(restart_in_child);
}

int fork_generation(void) {
    return generation;
}

bool gate_enter_soon(gate *lock) {
    os_lock(&mutex);
    if (lock->held_in == generation + 1) {
        os_wait_briefly(&opened, &mutex);
    }
    bool is_open = lock->held_in != generation + 1;
    lock->held_in = generation + 1;
    os_unlock(&mutex);
    return is_open;
}

void gate_enter(gate *lock) {
    while (!gate_enter_soon(lock)) {
    }
}

void gate_leave(gate *lock) {
    os_lock(&mutex);
    lock->held_in = 0;
    os_wake_all(&opened);
    os_unlock(&mutex);
}
