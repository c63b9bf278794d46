/* A queue is one CUDA stream or OpenCL command queue, with the temporaries that the work needs.
 *
 * Its first failure sticks: later steps do nothing, and queue_close returns it. So host code can list its steps with
 * no checks between them, and need only look at `status` before it trusts what it has read back. */
#ifndef GPU_QUEUE_H
#define GPU_QUEUE_H

#include "gpu/arguments.h"
#include "gpu/device.h"

enum {
    MOST_QUEUE_BLOCKS = 48
};

typedef struct {
    gpu_device *device;
    call *owner;
    nmst_status status;
    bool is_open;
    driver_queue own; /* taken only once it is needed, if the work goes to the caller's stream */
    void *stream;     /* where the work goes */
    bool is_callers;
    bool follows_caller;
    bool knows_capture;
    bool is_captured;
    bool is_busy; /* work has been queued since the last wait */
    gpu_block blocks[MOST_QUEUE_BLOCKS];
    int block_count;
} gpu_queue;

/* An array as a kernel sees it. */
typedef struct {
    void *buffer;
    layout layout;
} gpu_view;

void queue_open(gpu_queue *self, device *target, call *owner);
/* Settles the work, and frees the temporaries. Harmless on a queue of zeros. */
nmst_status queue_close(gpu_queue *self);

void queue_fail(gpu_queue *self, nmst_status status);
/* Comes before each step on the device, and tells whether it may be queued. One that involves the host cannot be
 * captured in a graph. */
bool queue_admits(gpu_queue *self, bool involves_host);
void queue_wait(gpu_queue *self);
/* Waits, unless the call may leave its work in the caller's stream. Later work of the call then follows it anyway. */
void queue_settle(gpu_queue *self);
/* Settles too, and gives the progress callback a turn, in which it may cancel. */
void queue_pause(gpu_queue *self);

void *queue_allocate(gpu_queue *self, i64 bytes);
/* Settles the work, then frees all but the first `block_count` temporaries. */
void queue_rewind(gpu_queue *self, int block_count);
/* Allocates a block that outlives the queue. Its owner gives it back, whatever the status. */
void *queue_allocate_lasting(gpu_queue *self, i64 bytes, gpu_block *block);
/* Makes such a block of a temporary. Does nothing for any other buffer. */
void queue_keep(gpu_queue *self, const void *buffer, gpu_block *block);

void queue_fill(gpu_queue *self, void *buffer, u32 word, i64 words);
/* Waits for the work, and copies a few bytes to the host. Zeros after a failure. */
void queue_read(gpu_queue *self, void *buffer, void *host, i64 bytes);
/* Copies a few bytes from the host, and waits for that. */
void queue_write(gpu_queue *self, void *buffer, const void *host, i64 bytes);
/* The same, to a new temporary. */
void *queue_upload(gpu_queue *self, const void *host, i64 bytes);

/* A word of 0, which kernels may set with a plain store. Where it can lie on the host, it costs no launch or copy. A
 * queue has one at a time. */
void *queue_flag(gpu_queue *self);
/* Waits for the work. False after a failure. */
bool queue_flag_is_set(gpu_queue *self, void *flag);
/* For the pinned memory that belongs to a queue of the library's own. NULL after a failure. */
driver_queue *queue_own(gpu_queue *self);

typedef struct {
    const char *program;
    const char *name;
    i64 items; /* threads, rounded up to whole groups */
    int group_size;
    size_t local_bytes;
} kernel_call;

void queue_launch(gpu_queue *self, kernel_call kernel, const void *arguments, size_t argument_bytes,
                  void *const *buffers, size_t buffer_count);

/* Launches a kernel with its struct of arguments, then its buffers. */
#define LAUNCH(queue, kernel, arguments, ...)                                                                          \
    queue_launch(queue, kernel, &(arguments), sizeof(arguments), (void *[]){__VA_ARGS__},                              \
                 sizeof((void *[]){__VA_ARGS__}) / sizeof(void *))

INLINE kernel_call per_item(const char *program, const char *name, i64 items) {
    return (kernel_call){program, name, items, GROUP_SIZE, 0};
}

INLINE kernel_call per_group(const char *program, const char *name, i64 groups) {
    return per_item(program, name, groups * GROUP_SIZE);
}

#endif
