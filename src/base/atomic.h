/* What stdatomic.h lacks. */
#ifndef BASE_ATOMIC_H
#define BASE_ATOMIC_H

#include <stdatomic.h>

#include "math/portable.h"

INLINE void atomic_raise(_Atomic i64 *shared, i64 value) {
    i64 seen = *shared;
    while (value > seen && !atomic_compare_exchange_weak(shared, &seen, value)) {
    }
}

#endif
