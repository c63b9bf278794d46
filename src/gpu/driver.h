/* All that the GPU engine asks of CUDA or OpenCL: memory, copies and launches. Work in a queue runs in order, and is
 * complete only after a wait. Any thread may make any call, but a queue serves one thread at a time. */
#ifndef GPU_DRIVER_H
#define GPU_DRIVER_H

#include "base/status.h"
#include "math/portable.h"

#define MOST_DEVICES 32

/* One kernel file, built with one choice of its macros. */
typedef struct {
    const char *name;
    const char *const *source;  /* for OpenCL: strings up to a NULL, or none in a program for CUDA alone */
    const unsigned char *image; /* for CUDA */
} gpu_program;

extern const gpu_program gpu_programs[];
extern const int gpu_program_count;

typedef enum {
    MAKER_OTHER,
    MAKER_NVIDIA,
    MAKER_AMD,
    MAKER_INTEL
} gpu_maker;

typedef struct {
    void *context; /* the driver's own record of the device */
    char model[160];
    bool is_gpu;
    bool is_integrated;
    bool has_watchdog;
    bool reaches_pinned; /* kernels can write pinned memory, at its host address */
    gpu_maker maker;
    int units;
    int local_bytes;  /* the most for one group */
    int capability;   /* CUDA's, as 90 for 9.0; else 0 */
    int architecture; /* the same number for an NVIDIA card, under either driver */
    double clock;     /* in hertz; this and the next are 0 if the driver does not say */
    double bandwidth; /* in bytes a second */
    i64 memory;
    i64 largest_block;
} gpu_facts;

typedef struct {
    void *kernel;
    i64 groups;
    int group_size;
    const void *arguments;
    size_t argument_bytes;
    void *const *buffers;
    int buffer_count;
    size_t local_bytes; /* not 0 exactly when the kernel has SIZED_LOCAL_PARAMETER */
} gpu_launch;

typedef struct {
    /* Called once. Finds at least one usable device, or fails with the reason. OpenCL's also leaves a message when it
     * succeeds, which names the devices that it left out, and why. */
    nmst_status (*discover)(gpu_facts *found, int *count);
    /* Called before any of the rest, by one thread at a time, until it succeeds. */
    nmst_status (*start)(void *context);

    nmst_status (*allocate)(void *context, i64 bytes, void **buffer);
    void (*free)(void *context, void *buffer);
    /* The bytes that no program holds, or -1. NULL if the driver cannot tell. */
    i64 (*free_memory)(void *context);
    nmst_status (*pin)(void *context, void *queue, i64 bytes, void **handle, u8 **memory);
    void (*unpin)(void *context, void *queue, void *handle, u8 *memory);
    /* Fails unless a caller's pointer is memory of this device. */
    nmst_status (*check_pointer)(void *context, const void *pointer);

    nmst_status (*create_queue)(void *context, void **queue);
    void (*destroy_queue)(void *context, void *queue);
    /* Makes the queue wait for the work now in a caller's stream. */
    nmst_status (*follow)(void *context, void *queue, void *stream);
    /* A caller's stream as a queue, and whether it is being captured in a graph. NULL where it cannot be one. */
    void *(*queue_of_stream)(void *stream);
    bool (*is_capturing)(void *context, void *stream);
    nmst_status (*finish)(void *context, void *queue);
    /* A marker is an event that follows the work now in a queue. Waiting for it frees it. */
    nmst_status (*mark)(void *context, void *queue, void **marker);
    nmst_status (*wait_for)(void *context, void *marker);

    nmst_status (*upload)(void *context, void *queue, void *buffer, i64 offset, const void *host, i64 bytes);
    nmst_status (*download)(void *context, void *queue, void *buffer, i64 offset, void *host, i64 bytes);
    nmst_status (*fill)(void *context, void *queue, void *buffer, u32 word, i64 words);

    nmst_status (*load)(void *context, const gpu_program *program, void **module);
    nmst_status (*find)(void *context, void *module, const char *name, void **kernel);
    nmst_status (*launch)(void *context, void *queue, const gpu_launch *launch);
} gpu_driver;

extern const gpu_driver cuda_driver;
extern const gpu_driver opencl_driver;

/* For tests: gives another driver the name "cuda", before anything looks for devices. */
void gpu_replace_cuda(const gpu_driver *driver);

#endif
