/* One CUDA or OpenCL device, and what it keeps between calls: kernels, queues and freed memory. */
#ifndef GPU_DEVICE_H
#define GPU_DEVICE_H

#include "device/device.h"
#include "gpu/driver.h"

#define FORKED "the parent process started this driver, which does not survive fork; use the CPU, or spawn the process"

enum {
    MOST_PROGRAMS = 160,
    MOST_KERNELS = 320,
    MOST_IDLE_BLOCKS = 96,
    MOST_IDLE_QUEUES = 8
};

typedef struct {
    void *buffer;
    i64 bytes;
    allocator lender; /* if it is the caller's */
} gpu_block;

typedef struct {
    void *handle;
    void *pin_handle;
    u8 *pinned; /* NULL until a host array is moved */
    void *flag_handle;
    u8 *flag; /* pinned too, and NULL until a kernel needs it */
} driver_queue;

typedef struct {
    int program;
    const char *name;
    void *handle;
} gpu_kernel;

typedef struct {
    device base;
    const gpu_driver *driver;
    gpu_facts facts;
    int generation; /* of the process that started the driver */

    os_mutex loading; /* guards starting, and additions to the kernels */
    atomic_bool is_started;
    atomic_bool is_checked;
    void *modules[MOST_PROGRAMS];
    gpu_kernel kernels[MOST_KERNELS];
    atomic_int kernel_count;
    atomic_int verdicts[2]; /* of the tensor-core loops' self-tests */

    os_mutex lending;                        /* guards the idle things */
    gpu_block idle_blocks[MOST_IDLE_BLOCKS]; /* oldest first */
    int idle_block_count;
    i64 idle_bytes;
    driver_queue idle_queues[MOST_IDLE_QUEUES];
    int idle_queue_count;
} gpu_device;

/* Creates the device's context on first use. */
nmst_status gpu_start(gpu_device *self);

bool gpu_has_program(const char *program);

/* Loads the kernel on first use. `name` must last as long as the process. */
nmst_status gpu_find_kernel(gpu_device *self, const char *program, const char *name, void **kernel);

/* What the driver has left, and the idle blocks; or -1. */
i64 gpu_free_memory(device *target);

bool gpu_is_captured(device *target, const call *owner);

/* Only the arrays of CUDA have an allocator of the caller's. */
INLINE bool gpu_borrows_memory(const gpu_device *self, const call *owner) {
    return owner && owner->lender.allocate && self->base.location != NMST_HOST;
}

/* A queue, or a block that is not the caller's, may be given back only when no work on it is under way. An empty block
 * is ignored. `owner` may be NULL. */
nmst_status gpu_take_block(gpu_device *self, const call *owner, i64 bytes, gpu_block *block);
void gpu_give_block(gpu_device *self, gpu_block block);
nmst_status gpu_take_queue(gpu_device *self, driver_queue *queue);
void gpu_give_queue(gpu_device *self, driver_queue queue);

#endif
