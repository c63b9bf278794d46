/* Keeps freed blocks and queues for the next call, since making them costs more than a search. */
#include <string.h>

#include "base/fork.h"
#include "base/memory.h"
#include "gpu/device.h"

enum {
    IDLE_DIVISOR = 16,              /* idle blocks hold at most this fraction of the device's memory */
    LEAST_BORROWED_BYTES = 4 << 20, /* a caller's allocator is slower than a small kernel */
    GRAIN_BYTES = 256,
    GRAINS_PER_OCTAVE = 16
};

/* Rounds up to one of a few sizes in each octave, so that similar calls find each other's blocks. */
static i64 size_class(i64 bytes) {
    i64 grain = GRAIN_BYTES;
    while (grain * 2 * GRAINS_PER_OCTAVE <= bytes) {
        grain *= 2;
    }
    return divide_up(MAX(bytes, 1), grain) * grain;
}

static gpu_block remove_idle(gpu_device *self, int position) {
    gpu_block *idle = self->idle_blocks + position;
    gpu_block block = *idle;
    memmove(idle, idle + 1, (size_t)(--self->idle_block_count - position) * sizeof *idle);
    self->idle_bytes -= block.bytes;
    return block;
}

static void trim_idle(gpu_device *self, int most_blocks, i64 most_bytes) {
    while (self->idle_block_count > most_blocks || self->idle_bytes > most_bytes) {
        self->driver->free(self->facts.context, remove_idle(self, 0).buffer);
    }
}

static nmst_status find_block(gpu_device *self, gpu_block *block) {
    for (int i = self->idle_block_count - 1; i >= 0; i--) {
        if (self->idle_blocks[i].bytes == block->bytes) {
            *block = remove_idle(self, i);
            return NMST_OK;
        }
    }
    nmst_status status = self->driver->allocate(self->facts.context, block->bytes, &block->buffer);
    if (status == NMST_ERROR_MEMORY) {
        trim_idle(self, 0, 0);
        status = self->driver->allocate(self->facts.context, block->bytes, &block->buffer);
    }
    return status;
}

static nmst_status borrow_block(const gpu_device *self, const call *owner, gpu_block *block) {
    block->lender = owner->lender;
    nmst_block asked = {NULL, block->bytes, self->base.location, owner->cuda_stream, owner->lender.data};
    int refusal = owner->lender.allocate(&asked);
    os_use_default_arithmetic();
    block->buffer = asked.memory;
    return refusal || !asked.memory ? NMST_ERROR_MEMORY : NMST_OK;
}

static nmst_status own_block(gpu_device *self, gpu_block *block) {
    os_lock(&self->lending);
    nmst_status status = find_block(self, block);
    os_unlock(&self->lending);
    return status;
}

nmst_status gpu_take_block(gpu_device *self, const call *owner, i64 bytes, gpu_block *block) {
    *block = (gpu_block){.bytes = MAX(bytes, MIN(size_class(bytes), self->facts.largest_block))};
    nmst_status status = NMST_ERROR_MEMORY;
    if (memory_admit(block->bytes)) {
        bool may_borrow = gpu_borrows_memory(self, owner);
        bool must_borrow = may_borrow && (owner->no_wait || bytes >= LEAST_BORROWED_BYTES);
        status = must_borrow ? status : own_block(self, block);
        status = may_borrow && status == NMST_ERROR_MEMORY ? borrow_block(self, owner, block) : status;
        if (status != NMST_OK) {
            memory_retire(block->bytes);
            block->buffer = NULL;
        }
    }
    if (status == NMST_ERROR_MEMORY) {
        message_set("%s is out of memory: cannot allocate %lld bytes", self->base.name, (long long)bytes);
    }
    return status;
}

void gpu_give_block(gpu_device *self, gpu_block block) {
    /* In a forked child the block is the parent's, and the driver must not be touched. */
    if (!block.buffer || self->generation != fork_generation()) {
        return;
    }
    memory_retire(block.bytes);
    if (block.lender.release) {
        block.lender.release(block.buffer, block.lender.data);
        return;
    }
    i64 room = self->facts.memory / IDLE_DIVISOR - block.bytes;
    os_lock(&self->lending);
    if (room < 0) {
        self->driver->free(self->facts.context, block.buffer);
    } else {
        trim_idle(self, MOST_IDLE_BLOCKS - 1, room);
        self->idle_blocks[self->idle_block_count++] = block;
        self->idle_bytes += block.bytes;
    }
    os_unlock(&self->lending);
}

i64 gpu_free_memory(device *target) {
    gpu_device *self = (gpu_device *)target;
    /* An integrated GPU counts the system's file cache as taken. */
    if (!self->driver->free_memory || target->is_integrated || gpu_start(self) != NMST_OK) {
        return -1;
    }
    os_lock(&self->lending);
    i64 unused = self->driver->free_memory(self->facts.context);
    unused += unused < 0 ? 0 : self->idle_bytes;
    os_unlock(&self->lending);
    return unused;
}

nmst_status gpu_take_queue(gpu_device *self, driver_queue *queue) {
    os_lock(&self->lending);
    *queue = self->idle_queue_count ? self->idle_queues[--self->idle_queue_count] : (driver_queue){0};
    os_unlock(&self->lending);
    void *handle = queue->handle;
    TRY(handle ? NMST_OK : self->driver->create_queue(self->facts.context, &handle));
    queue->handle = handle;
    return NMST_OK;
}

void gpu_give_queue(gpu_device *self, driver_queue queue) {
    os_lock(&self->lending);
    bool kept = self->idle_queue_count < MOST_IDLE_QUEUES;
    if (kept) {
        self->idle_queues[self->idle_queue_count++] = queue;
    }
    os_unlock(&self->lending);
    if (!kept) {
        if (queue.pinned) {
            self->driver->unpin(self->facts.context, queue.handle, queue.pin_handle, queue.pinned);
        }
        if (queue.flag) {
            self->driver->unpin(self->facts.context, queue.handle, queue.flag_handle, queue.flag);
        }
        self->driver->destroy_queue(self->facts.context, queue.handle);
    }
}
