#include "base/pool.h"

#include <pthread.h>
#include <signal.h>

#include "base/wait.h"

typedef struct loop {
    struct loop *next;
    call *owner;
    pool_task *task;
    void *context;
    i64 count;
    i64 step;
    _Atomic i64 claimed;
    int workers; /* this and the rest are guarded by the mutex */
    int joined;
    int running;
} loop;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t posted = PTHREAD_COND_INITIALIZER;
static pthread_cond_t finished = PTHREAD_COND_INITIALIZER;
static loop *loops;
static int thread_count;

typedef struct {
    call *owner;
    int worker;
} duty;

static _Thread_local duty own_duty;

bool pool_should_stop(void) {
    return own_duty.owner && call_should_stop(own_duty.owner, own_duty.worker);
}

static void restart_in_child(void) {
    pthread_mutex_init(&mutex, NULL);
    pthread_cond_init(&posted, NULL);
    pthread_cond_init(&finished, NULL);
    loops = NULL;
    thread_count = 0;
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, restart_in_child);
}

static void work_on(loop *self, int worker) {
    duty outer = own_duty; /* a progress callback may make calls of its own */
    own_duty = (duty){self->owner, worker};
    while (!call_should_stop(self->owner, worker)) {
        i64 first = atomic_fetch_add(&self->claimed, self->step);
        if (first >= self->count) {
            break;
        }
        self->task(self->context, first, MIN(first + self->step, self->count), worker);
    }
    own_duty = outer;
}

static void *serve(void *unused) {
    fesetenv(FE_DFL_ENV);
    pthread_mutex_lock(&mutex);
    for (;;) {
        loop *open = loops;
        while (open && open->joined == open->workers) {
            open = open->next;
        }
        if (!open) {
            pthread_cond_wait(&posted, &mutex);
            continue;
        }
        int worker = open->joined++;
        open->running++;
        pthread_mutex_unlock(&mutex);
        work_on(open, worker);
        pthread_mutex_lock(&mutex);
        open->workers = open->joined;
        if (--open->running == 0) {
            pthread_cond_broadcast(&finished);
        }
    }
    return unused;
}

/* A thread that cannot start is no error: the others do its part. Signals are left to the program's own threads. */
static void start_threads(int wanted) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    while (thread_count < wanted && pthread_create(&thread, NULL, serve, NULL) == 0) {
        pthread_detach(thread);
        thread_count++;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void post(loop *self) {
    pthread_mutex_lock(&mutex);
    if (thread_count < self->workers - 1) {
        start_threads(self->workers - 1);
    }
    self->next = loops;
    loops = self;
    pthread_cond_broadcast(&posted);
    pthread_mutex_unlock(&mutex);
}

/* Waits for the helpers, waking now and then so that the progress callback can still cancel them. */
static void withdraw(loop *self) {
    pthread_mutex_lock(&mutex);
    loop **link = &loops;
    while (*link != self) {
        link = &(*link)->next;
    }
    *link = self->next;
    while (self->running) {
        /* Other callers' loops wake this one too, so a wait may never run to its end. */
        wait_briefly(&finished, &mutex);
        if (self->running) {
            pthread_mutex_unlock(&mutex);
            call_should_stop(self->owner, 0);
            pthread_mutex_lock(&mutex);
        }
    }
    pthread_mutex_unlock(&mutex);
}

nmst_status pool_run(call *owner, int workers, i64 count, i64 step, pool_task *task, void *context) {
    loop self = {.owner = owner, .task = task, .context = context, .count = count, .step = step, .joined = 1};
    self.workers = (int)MIN(workers, divide_up(count, step));
    if (self.workers > 1) {
        post(&self);
        work_on(&self, 0);
        withdraw(&self);
    } else {
        work_on(&self, 0);
    }
    return call_status(owner);
}
