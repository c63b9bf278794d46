#include "base/pool.h"

#include "base/os.h"

typedef struct loop {
    struct loop *next;
    call *owner;
    pool_task *task;
    void *context;
    i64 count;
    i64 step;
    bool is_shared;
    _Atomic i64 claimed;
    int workers; /* this and the rest are guarded by the mutex */
    int joined;
    int running;
} loop;

static os_mutex mutex = OS_MUTEX_INIT;
static os_condition posted = OS_CONDITION_INIT;
static os_condition finished = OS_CONDITION_INIT;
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
    os_mutex_init(&mutex);
    os_condition_init(&posted);
    os_condition_init(&finished);
    loops = NULL;
    thread_count = 0;
}

__attribute__((constructor)) static void watch_forks(void) {
    os_after_fork(restart_in_child);
}

static void work_on(loop *self, int worker) {
    duty outer = own_duty; /* a progress callback may make calls of its own */
    own_duty = (duty){self->owner, worker};
    for (i64 end = 0; !call_should_stop(self->owner, worker) && end < self->count;) {
        i64 first = self->is_shared ? atomic_fetch_add(&self->claimed, self->step) : end;
        end = MIN(first + self->step, self->count);
        if (first < end) {
            self->task(self->context, first, end, worker);
        }
    }
    own_duty = outer;
}

static void *serve(void *unused) {
    os_use_default_arithmetic();
    os_lock(&mutex);
    for (;;) {
        loop *open = loops;
        while (open && open->joined == open->workers) {
            open = open->next;
        }
        if (!open) {
            os_wait(&posted, &mutex);
            continue;
        }
        int worker = open->joined++;
        open->running++;
        os_unlock(&mutex);
        work_on(open, worker);
        os_lock(&mutex);
        open->workers = open->joined;
        if (--open->running == 0) {
            os_wake_all(&finished);
        }
    }
    return unused;
}

/* A thread that cannot start is no error: the others do its part. */
static void start_threads(int wanted) {
    while (thread_count < wanted && os_start_thread(serve)) {
        thread_count++;
    }
}

static void post(loop *self) {
    os_lock(&mutex);
    start_threads(self->workers - 1);
    self->next = loops;
    loops = self;
    os_wake_all(&posted);
    os_unlock(&mutex);
}

/* Waits for the other workers, waking now and then so that the progress callback can still cancel them. */
static void withdraw(loop *self) {
    os_lock(&mutex);
    loop **link = &loops;
    while (*link != self) {
        link = &(*link)->next;
    }
    *link = self->next;
    while (self->running) {
        /* Other callers' loops wake this one too, so a wait may never run to its end. */
        os_wait_briefly(&finished, &mutex);
        if (self->running) {
            os_unlock(&mutex);
            call_should_stop(self->owner, 0);
            os_lock(&mutex);
        }
    }
    os_unlock(&mutex);
}

nmst_status pool_run(call *owner, int workers, i64 count, i64 step, pool_task *task, void *context) {
    loop self = {.owner = owner, .task = task, .context = context, .count = count, .step = step, .joined = 1};
    self.is_shared = workers > 1 && count > step;
    if (self.is_shared) {
        self.workers = (int)MIN(workers, divide_up(count, step));
        post(&self);
        work_on(&self, 0);
        withdraw(&self);
    } else {
        work_on(&self, 0);
    }
    return call_status(owner);
}
