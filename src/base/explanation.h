/* How a call ran. The planner and the engines take notes as they go, and the call's end writes them out on request. */
#ifndef BASE_EXPLANATION_H
#define BASE_EXPLANATION_H

#include <stdatomic.h>
#include <stddef.h>

#include "base/os.h"

/* Of one try on one device. */
typedef struct {
    const char *job; /* NULL in a call that plans nothing, and so has nothing to explain */
    const char *device;
    const char *method;
    const char *arithmetic;
    double estimate; /* seconds */
    i64 memory;
    i64 batches;
    atomic_bool has_candidates;
    _Atomic i64 candidates; /* pairs that the reference distance measured */
    _Atomic i64 unfiltered; /* times that a filter left a row to the direct kernel */
} attempt_notes;

typedef struct {
    char *text; /* NULL if nobody asked */
    size_t size;
    double start;
    attempt_notes notes;
} explanation;

/* `size` is at least 1. */
explanation explanation_start(char *text, size_t size);

/* Says why the call left its first plan. Only on the calling thread. */
void explanation_fall_back(explanation *self, const char *format, ...) OS_PRINTS(2, 3);

void explanation_finish(explanation *self);

INLINE void explanation_count(explanation *self, i64 candidates) {
    atomic_store_explicit(&self->notes.has_candidates, true, memory_order_relaxed);
    atomic_fetch_add_explicit(&self->notes.candidates, candidates, memory_order_relaxed);
}

#endif
