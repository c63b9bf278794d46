/* A list of the k best that many workers fill at once, so that what one finds tightens the filter for all. */
#ifndef SEARCH_CPU_BRUTE_SHARED_BEST_H
#define SEARCH_CPU_BRUTE_SHARED_BEST_H

#include "search/cpu/search.h"

typedef struct {
    /* Copies of the list's own, for reading without the lock. */
    _Atomic double limit;
    _Atomic u32 limit_index;
    atomic_bool is_locked;
    best_list *list;
} shared_best;

INLINE void shared_start(shared_best *self, best_list *list) {
    atomic_init(&self->limit, list->limit);
    atomic_init(&self->limit_index, list->limit_index);
    atomic_init(&self->is_locked, false);
    self->list = list;
}

/* Never below the list's limit. */
INLINE double shared_limit(const shared_best *self) {
    return atomic_load_explicit(&self->limit, memory_order_acquire);
}

/* The index is written before the limit and read after it. So it belongs to this limit, or to a lower one that
 * refuses every point at this one. */
INLINE bool shared_may_admit(const shared_best *self, double distance, u32 index) {
    double limit = shared_limit(self);
    return distance < limit ||
           (distance == limit && index < atomic_load_explicit(&self->limit_index, memory_order_relaxed));
}

/* Offers the points whose bits are set, which count up from `first_row`. */
INLINE void shared_offer(shared_best *self, const brute_kernels *kernels, const double *distances, u32 bits,
                         i64 first_row) {
    enum {
        SPINS = 1 << 12
    };
    while (atomic_exchange_explicit(&self->is_locked, true, memory_order_acquire)) {
        for (int spin = 1; atomic_load_explicit(&self->is_locked, memory_order_relaxed); spin++) {
            if (spin == SPINS) {
                os_yield();
                spin = 0;
            }
        }
    }
    kernels->offer(self->list, distances, bits, (u32)first_row);
    atomic_store_explicit(&self->limit_index, self->list->limit_index, memory_order_relaxed);
    atomic_store_explicit(&self->limit, self->list->limit, memory_order_release);
    atomic_store_explicit(&self->is_locked, false, memory_order_release);
}

#endif
