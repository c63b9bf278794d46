/* The thread pool. Many calls may use it at once, and a forked child starts a fresh one. */
#ifndef BASE_POOL_H
#define BASE_POOL_H

#include "base/call.h"

/* Does items [first, end). `worker` is below the loop's number of workers, and unique among running tasks. */
typedef void pool_task(void *context, i64 first, i64 end, int worker);

/* Runs `task` over [0, count) in steps of `step`, on at most `workers` threads, the caller among them as worker 0.
 * Fails only by being cancelled, which leaves some steps undone. */
nmst_status pool_run(call *owner, int workers, i64 count, i64 step, pool_task *task, void *context);

/* For code deep inside a task, to ask now and then: call_should_stop, for this thread's task. False outside any. */
bool pool_should_stop(void);

#endif
