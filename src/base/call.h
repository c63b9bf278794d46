/* One public call: its limits, its floating-point mode, its progress and whether it was cancelled. */
#ifndef BASE_CALL_H
#define BASE_CALL_H

#include <stdatomic.h>

#include "base/explanation.h"
#include "base/os.h"
#include "base/status.h"
#include "math/portable.h"

/* The caller's source of CUDA memory. */
typedef struct {
    nmst_allocate_fn allocate; /* NULL if there is none */
    nmst_release_fn release;
    void *data;
} allocator;

/* Memory on the calling thread's stack, which is handed out once from its start. */
typedef struct {
    u8 *start; /* aligned to a cache line */
    i64 bytes;
    i64 used;
} stack_room;

typedef struct call {
    int threads;
    i64 memory; /* NMST_DEFAULT until the planner settles it */
    void *cuda_stream;
    allocator lender;
    bool no_wait;           /* work may be left in the caller's stream */
    bool has_device_arrays; /* so that work must follow that stream */
    nmst_progress_fn callback;
    nmst_progress progress;
    _Atomic i64 advanced; /* work finished inside the current batch */
    i64 ceiling;          /* the most progress to report, since some steps go over their rows again */
    double next_report;
    atomic_bool cancelled;
    atomic_uint *callback_turns; /* NULL, or a count that rises as the callback starts, and again as it ends */
    explanation explanation;
    os_arithmetic caller_mode;
    const char *isa; /* NEARMOST_ISA, or NULL */
    stack_room room;
    struct call *parent; /* NULL, or the call that this is a part of, on one of its workers */
    int parent_worker;
} call;

/* Copies the caller's option struct over `options`, which holds the defaults. */
nmst_status options_read(void *options, const void *given, const char *name);

/* Turns off flush-to-zero and directed rounding until call_end, which must follow a success. */
nmst_status call_begin(call *self, const nmst_call_options *given);
/* The same, for a call that obeys `no_wait`. call_begin ignores that option. */
nmst_status call_begin_unwaited(call *self, const nmst_call_options *given);
nmst_status call_end(call *self, nmst_status status);

/* A call within a call. It stops when its parent does, and reports neither progress nor notes. */
call call_part(call *parent, int worker, int threads, i64 memory);

/* As memory_allocate, but from the call's room while that lasts. Only on the calling thread. */
void *call_allocate(call *self, i64 bytes);
void call_free(const call *self, void *memory);

/* Sets the total of the work to come. */
void call_expect(call *self, i64 total);

/* Tells the callback, on the calling thread. What it is told never goes down. */
nmst_status call_report(call *self, i64 done);

/* For long tasks to ask often. Worker 0 is the calling thread, and gives the callback a turn when one is due. */
bool call_should_stop(call *self, int worker);

/* The same, for every turn of a plain loop on the calling thread: it asks only once in many turns. */
INLINE bool call_stops_at(call *self, i64 turn) {
    return (turn & 0xFFF) == 0xFFF && call_should_stop(self, 0);
}

/* NMST_CANCELLED once the callback has asked to stop. */
nmst_status call_status(const call *self);

#endif
