#include "gpu/queue.h"

#include <stdio.h>
#include <string.h>

void lane_open(lane *self, device *target, call *owner) {
    *self = (lane){.device = (gpu_device *)target, .owner = owner};
    self->status = gpu_start(self->device);
    if (self->status == NMST_OK) {
        self->status = gpu_take_queue(self->device, &self->queue);
    }
}

nmst_status lane_close(lane *self) {
    if (self->queue.handle) {
        lane_rewind(self, 0);
        gpu_give_queue(self->device, self->queue);
        self->queue = (gpu_queue){0};
    }
    return self->status;
}

void lane_fail(lane *self, nmst_status status) {
    self->status = self->status == NMST_OK ? status : self->status;
}

/* Waits after a failure too, since earlier work may still use the lane's memory. */
void lane_wait(lane *self) {
    if (!self->queue.handle) {
        return;
    }
    if (self->status == NMST_OK) {
        self->status = self->device->driver->finish(self->device->facts.context, self->queue.handle);
        return;
    }
    char cause[MESSAGE_SIZE];
    snprintf(cause, sizeof cause, "%s", nmst_message());
    self->device->driver->finish(self->device->facts.context, self->queue.handle);
    message_set("%s", cause);
}

void lane_pause(lane *self) {
    lane_wait(self);
    if (self->status == NMST_OK && call_should_stop(self->owner, 0)) {
        self->status = call_status(self->owner);
    }
}

void *lane_allocate_lasting(lane *self, i64 bytes, gpu_block *block) {
    *block = (gpu_block){0};
    if (self->status == NMST_OK) {
        self->status = gpu_take_block(self->device, bytes, block);
    }
    return block->buffer;
}

void *lane_allocate(lane *self, i64 bytes) {
    if (self->block_count == MOST_LANE_BLOCKS) {
        lane_fail(self, FAIL(NMST_ERROR_MEMORY, "a call needs more than %d device buffers", MOST_LANE_BLOCKS));
        return NULL;
    }
    return lane_allocate_lasting(self, bytes, self->blocks + self->block_count++);
}

void lane_keep(lane *self, const void *buffer, gpu_block *block) {
    for (int i = 0; buffer && i < self->block_count; i++) {
        if (self->blocks[i].buffer == buffer) {
            *block = self->blocks[i];
            self->blocks[i] = (gpu_block){0};
        }
    }
}

void lane_rewind(lane *self, int block_count) {
    lane_wait(self);
    while (self->block_count > block_count) {
        gpu_give_block(self->device, self->blocks[--self->block_count]);
    }
}

void lane_fill(lane *self, void *buffer, u32 word, i64 words) {
    if (self->status == NMST_OK && words > 0) {
        self->status = self->device->driver->fill(self->device->facts.context, self->queue.handle, buffer, word, words);
    }
}

void lane_read(lane *self, void *buffer, void *host, i64 bytes) {
    const gpu_device *target = self->device;
    if (self->status == NMST_OK) {
        self->status = target->driver->download(target->facts.context, self->queue.handle, buffer, 0, host, bytes);
    }
    lane_wait(self);
    if (self->status != NMST_OK) {
        memset(host, 0, (size_t)bytes);
    }
}

void lane_write(lane *self, void *buffer, const void *host, i64 bytes) {
    const gpu_device *target = self->device;
    if (self->status == NMST_OK) {
        self->status = target->driver->upload(target->facts.context, self->queue.handle, buffer, 0, host, bytes);
    }
    lane_wait(self);
}

void *lane_upload(lane *self, const void *host, i64 bytes) {
    void *buffer = lane_allocate(self, bytes);
    lane_write(self, buffer, host, bytes);
    return buffer;
}

void lane_launch(lane *self, kernel_call kernel, const void *arguments, size_t argument_bytes, void *const *buffers,
                 size_t buffer_count) {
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
    if (self->status == NMST_OK) {
        self->status = self->device->driver->launch(self->device->facts.context, self->queue.handle, &launch);
    }
}
