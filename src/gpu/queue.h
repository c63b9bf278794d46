/* A lane is one queue of work on a device, with the temporaries that the work needs.
 *
 * Its first failure sticks: later steps do nothing, and lane_close returns it. So host code can list its steps with
 * no checks between them, and need only look at `status` before it trusts what it has read back. */
#ifndef GPU_QUEUE_H
#define GPU_QUEUE_H

#include "gpu/arguments.h"
#include "gpu/device.h"

enum {
    MOST_LANE_BLOCKS = 48
};

typedef struct {
    gpu_device *device;
    call *owner;
    nmst_status status;
    gpu_queue queue;
    bool follows_caller;
    gpu_block blocks[MOST_LANE_BLOCKS];
    int block_count;
} lane;

/* An array as a kernel sees it. */
typedef struct {
    void *buffer;
    layout layout;
} gpu_view;

void lane_open(lane *self, device *target, call *owner);
/* Waits for the work, and frees the temporaries. Harmless on a lane of zeros. */
nmst_status lane_close(lane *self);

void lane_fail(lane *self, nmst_status status);
void lane_wait(lane *self);
/* Waits too, and gives the progress callback a turn, in which it may cancel. */
void lane_pause(lane *self);

void *lane_allocate(lane *self, i64 bytes);
/* Waits for the work, then frees all but the first `block_count` temporaries. */
void lane_rewind(lane *self, int block_count);
/* Allocates a block that outlives the lane. Its owner gives it back, whatever the status. */
void *lane_allocate_lasting(lane *self, i64 bytes, gpu_block *block);
/* Makes such a block of a temporary. Does nothing for any other buffer. */
void lane_keep(lane *self, const void *buffer, gpu_block *block);

void lane_fill(lane *self, void *buffer, u32 word, i64 words);
/* Waits for the work, and copies a few bytes to the host. Zeros after a failure. */
void lane_read(lane *self, void *buffer, void *host, i64 bytes);
/* Copies a few bytes from the host, and waits for that. */
void lane_write(lane *self, void *buffer, const void *host, i64 bytes);
/* The same, to a new temporary. */
void *lane_upload(lane *self, const void *host, i64 bytes);

typedef struct {
    const char *program;
    const char *name;
    i64 items; /* threads, rounded up to whole groups */
    int group_size;
    size_t local_bytes;
} kernel_call;

void lane_launch(lane *self, kernel_call kernel, const void *arguments, size_t argument_bytes, void *const *buffers,
                 size_t buffer_count);

/* Launches a kernel with its struct of arguments, then its buffers. */
#define LAUNCH(lane, kernel, arguments, ...)                                                                           \
    lane_launch(lane, kernel, &(arguments), sizeof(arguments), (void *[]){__VA_ARGS__},                                \
                sizeof((void *[]){__VA_ARGS__}) / sizeof(void *))

INLINE kernel_call per_item(const char *program, const char *name, i64 items) {
    return (kernel_call){program, name, items, GROUP_SIZE, 0};
}

INLINE kernel_call per_group(const char *program, const char *name, i64 groups) {
    return per_item(program, name, groups * GROUP_SIZE);
}

#endif
