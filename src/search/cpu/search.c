#include "search/cpu/search.h"

#include "base/memory.h"

enum {
    SMALL_ALLOCATIONS = 1024 /* bytes of headers and padding */
};

nmst_status cpu_search_hire(cpu_search *self, i64 most_workers, i64 worker_bytes, i64 other_worker_bytes) {
    call *owner = self->base.owner;
    self->worker_bytes = memory_lines(worker_bytes);
    i64 each = self->worker_bytes + other_worker_bytes;
    self->workers =
        most_workers > 1 ? (int)MAX(1, MIN(MIN(owner->threads, most_workers), owner->memory / 4 / each)) : 1;
    self->base.cost.fixed_bytes = self->workers * each + SMALL_ALLOCATIONS;
    self->scratch = call_allocate(owner, self->workers * self->worker_bytes);
    return self->scratch ? NMST_OK : NMST_ERROR_MEMORY;
}
