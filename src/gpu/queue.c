#include "gpu/queue.h"

#include <stdio.h>
#include <string.h>

void queue_open(gpu_queue *self, device *target, call *owner) {
    *self = (gpu_queue){.device = (gpu_device *)target, .owner = owner, .is_open = true};
    const gpu_driver *driver = self->device->driver;
    self->status = gpu_start(self->device);
    self->is_callers = gpu_borrows_memory(self->device, owner) && driver->queue_of_stream;
    if (self->is_callers) {
        self->stream = driver->queue_of_stream(owner->cuda_stream);
    } else if (self->status == NMST_OK) {
        self->status = gpu_take_queue(self->device, &self->own);
        self->stream = self->own.handle;
    }
}

nmst_status queue_close(gpu_queue *self) {
    if (self->is_open) {
        queue_rewind(self, 0);
        if (self->own.handle) {
            gpu_give_queue(self->device, self->own);
        }
        self->is_open = false;
    }
    return self->status;
}

static bool meets_callers_stream(const gpu_queue *self) {
    return self->status == NMST_OK && self->device->driver->follow &&
           (self->is_callers || self->owner->has_device_arrays);
}

static void check_capture(gpu_queue *self, bool involves_host) {
    if (!self->knows_capture && meets_callers_stream(self)) {
        self->is_captured = gpu_is_captured(&self->device->base, self->owner);
        self->knows_capture = true;
    }
    if (self->is_captured && self->status == NMST_OK && (involves_host || !self->owner->no_wait)) {
        self->status =
            FAIL(NMST_ERROR_DEVICE, "this call must wait for the GPU, so it cannot be captured in a CUDA graph");
    }
}

bool queue_admits(gpu_queue *self, bool involves_host) {
    const gpu_device *target = self->device;
    check_capture(self, involves_host);
    if (!self->is_callers && !self->follows_caller && meets_callers_stream(self)) {
        self->status = target->driver->follow(target->facts.context, self->stream, self->owner->cuda_stream);
        self->follows_caller = true;
    }
    self->is_busy |= self->status == NMST_OK;
    return self->status == NMST_OK;
}

void queue_fail(gpu_queue *self, nmst_status status) {
    self->status = self->status == NMST_OK ? status : self->status;
}

/* Waits after a failure too, since earlier work may still use the queue's memory. */
void queue_wait(gpu_queue *self) {
    if (self->is_captured) {
        check_capture(self, true);
    }
    if (!self->is_busy || self->is_captured) {
        return;
    }
    self->is_busy = false;
    if (self->status == NMST_OK) {
        self->status = self->device->driver->finish(self->device->facts.context, self->stream);
        return;
    }
    char cause[MESSAGE_SIZE];
    snprintf(cause, sizeof cause, "%s", nmst_message());
    self->device->driver->finish(self->device->facts.context, self->stream);
    message_set("%s", cause);
}

void queue_settle(gpu_queue *self) {
    if (!(self->is_callers && self->owner->no_wait && !self->own.handle)) {
        queue_wait(self);
    }
}

void queue_pause(gpu_queue *self) {
    queue_settle(self);
    if (self->status == NMST_OK && call_should_stop(self->owner, 0)) {
        self->status = call_status(self->owner);
    }
}

void *queue_allocate_lasting(gpu_queue *self, i64 bytes, gpu_block *block) {
    *block = (gpu_block){0};
    check_capture(self, false); /* the driver's allocator would spoil it */
    if (self->status == NMST_OK) {
        self->status = gpu_take_block(self->device, self->owner, bytes, block);
    }
    return block->buffer;
}

void *queue_allocate(gpu_queue *self, i64 bytes) {
    if (self->block_count == MOST_QUEUE_BLOCKS) {
        queue_fail(self, FAIL(NMST_ERROR_MEMORY, "a call needs more than %d device buffers", MOST_QUEUE_BLOCKS));
        return NULL;
    }
    return queue_allocate_lasting(self, bytes, self->blocks + self->block_count++);
}

void queue_keep(gpu_queue *self, const void *buffer, gpu_block *block) {
    for (int i = 0; buffer && i < self->block_count; i++) {
        if (self->blocks[i].buffer == buffer) {
            *block = self->blocks[i];
            self->blocks[i] = (gpu_block){0};
        }
    }
}

void queue_rewind(gpu_queue *self, int block_count) {
    queue_settle(self);
    while (self->block_count > block_count) {
        gpu_give_block(self->device, self->blocks[--self->block_count]);
    }
}

void queue_fill(gpu_queue *self, void *buffer, u32 word, i64 words) {
    if (words > 0 && queue_admits(self, false)) {
        self->status = self->device->driver->fill(self->device->facts.context, self->stream, buffer, word, words);
    }
}

void queue_read(gpu_queue *self, void *buffer, void *host, i64 bytes) {
    const gpu_device *target = self->device;
    if (queue_admits(self, true)) {
        self->status = target->driver->download(target->facts.context, self->stream, buffer, 0, host, bytes);
    }
    queue_wait(self);
    if (self->status != NMST_OK) {
        memset(host, 0, (size_t)bytes);
    }
}

void queue_write(gpu_queue *self, void *buffer, const void *host, i64 bytes) {
    const gpu_device *target = self->device;
    if (queue_admits(self, true)) {
        self->status = target->driver->upload(target->facts.context, self->stream, buffer, 0, host, bytes);
    }
    queue_wait(self);
}

void *queue_upload(gpu_queue *self, const void *host, i64 bytes) {
    void *buffer = queue_allocate(self, bytes);
    queue_write(self, buffer, host, bytes);
    return buffer;
}

driver_queue *queue_own(gpu_queue *self) {
    if (queue_admits(self, true) && !self->own.handle) {
        self->status = gpu_take_queue(self->device, &self->own);
    }
    return self->status == NMST_OK ? &self->own : NULL;
}

void *queue_flag(gpu_queue *self) {
    const gpu_device *target = self->device;
    driver_queue *own = target->facts.reaches_pinned ? queue_own(self) : NULL;
    if (!own) {
        void *flag = queue_allocate(self, sizeof(u32));
        queue_fill(self, flag, 0, 1);
        return flag;
    }
    if (!own->flag) {
        self->status =
            target->driver->pin(target->facts.context, own->handle, sizeof(u32), &own->flag_handle, &own->flag);
    }
    return self->status == NMST_OK ? memset(own->flag, 0, sizeof(u32)) : NULL;
}

bool queue_flag_is_set(gpu_queue *self, void *flag) {
    u32 word = 0;
    if (!self->device->facts.reaches_pinned) {
        queue_read(self, flag, &word, sizeof word);
        return word != 0;
    }
    queue_wait(self);
    return self->status == NMST_OK && ELEMENT(u32, flag) != 0;
}

void queue_launch(gpu_queue *self, kernel_call kernel, const void *arguments, size_t argument_bytes,
                  void *const *buffers, size_t buffer_count) {
    gpu_launch launch = {.groups = divide_up(kernel.items, kernel.group_size),
                         .group_size = kernel.group_size,
                         .arguments = arguments,
                         .argument_bytes = argument_bytes,
                         .buffers = buffers,
                         .buffer_count = (int)buffer_count,
                         .local_bytes = kernel.local_bytes};
    if (self->status != NMST_OK || launch.groups == 0) {
        return;
    }
    self->status = gpu_find_kernel(self->device, kernel.program, kernel.name, &launch.kernel);
    if (queue_admits(self, false)) {
        self->status = self->device->driver->launch(self->device->facts.context, self->stream, &launch);
    }
}
