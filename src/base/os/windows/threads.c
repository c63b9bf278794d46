/* Threads, time and memory, on Windows. */
#include <malloc.h>
#include <process.h>
#include <windows.h>

#include "base/os.h"

_Static_assert(sizeof(SRWLOCK) == sizeof(os_mutex) && sizeof(CONDITION_VARIABLE) == sizeof(os_condition) &&
                   sizeof(INIT_ONCE) == sizeof(os_once),
               "os.h takes each of these for one pointer");

void os_mutex_init(os_mutex *mutex) {
    InitializeSRWLock((SRWLOCK *)mutex);
}

void os_condition_init(os_condition *condition) {
    InitializeConditionVariable((CONDITION_VARIABLE *)condition);
}

void os_lock(os_mutex *mutex) {
    AcquireSRWLockExclusive((SRWLOCK *)mutex);
}

void os_unlock(os_mutex *mutex) {
    ReleaseSRWLockExclusive((SRWLOCK *)mutex);
}

void os_wait(os_condition *condition, os_mutex *mutex) {
    SleepConditionVariableSRW((CONDITION_VARIABLE *)condition, (SRWLOCK *)mutex, INFINITE, 0);
}

void os_wait_briefly(os_condition *condition, os_mutex *mutex) {
    SleepConditionVariableSRW((CONDITION_VARIABLE *)condition, (SRWLOCK *)mutex, OS_BRIEF_MILLISECONDS, 0);
}

void os_wake_all(os_condition *condition) {
    WakeAllConditionVariable((CONDITION_VARIABLE *)condition);
}

void os_run_once(os_once *once, void (*function)(void)) {
    BOOL is_first = FALSE;
    InitOnceBeginInitialize((INIT_ONCE *)once, 0, &is_first, NULL);
    if (is_first) {
        function();
        InitOnceComplete((INIT_ONCE *)once, 0, NULL);
    }
}

void os_yield(void) {
    SwitchToThread();
}

static unsigned __stdcall run_thread(void *function) {
    ((void *(*)(void *))function)(NULL);
    return 0;
}

bool os_start_thread(void *(*function)(void *)) {
    /* The thread outlives any FreeLibrary, so its code must too. */
    HMODULE own = NULL;
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN, (void *)function, &own);
    uintptr_t thread = _beginthreadex(NULL, OS_LEAST_STACK_BYTES, run_thread, (void *)function,
                                      STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    if (thread) {
        CloseHandle((HANDLE)thread); /* NOLINT(performance-no-int-to-ptr) */
    }
    return thread != 0;
}

void os_after_fork(void (*function)(void)) {
    (void)function;
}

double os_clock(void) {
    LARGE_INTEGER ticks;
    LARGE_INTEGER ticks_a_second;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&ticks_a_second);
    return (double)ticks.QuadPart / (double)ticks_a_second.QuadPart;
}

/* Large pages would need a privilege that few users have. */
void *os_allocate(size_t bytes) {
    return _aligned_malloc(bytes, OS_LINE_BYTES);
}

void os_free(void *block) {
    _aligned_free(block);
}
