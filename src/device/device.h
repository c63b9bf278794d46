/* A device, and what it does with arrays. Each job has an engine for each kind of device: see its engine.h. */
#ifndef DEVICE_DEVICE_H
#define DEVICE_DEVICE_H

#include "base/points.h"
#include "math/row_class.h"

/* Which engines serve a device. OpenCL runs the GPU's, even on a processor. */
typedef enum {
    ENGINE_CPU,
    ENGINE_GPU
} engine_kind;

typedef struct array_engine array_engine;

/* Operations a second, where a fused multiply-add is two, and bytes a second. The CPU's are those of one thread. */
typedef struct {
    double float32;
    double float64;
    double tensor;      /* in products of float16 on tensor cores, or the CPU's best product; else 0 */
    double wide_tensor; /* in products of float64 on tensor cores; else 0 */
    double bandwidth;   /* of its own memory */
    double link;        /* from host arrays to that memory, or back */
} device_rates;

typedef struct {
    engine_kind kind;
    const array_engine *arrays;
    char name[24];
    char description[200];
    bool is_gpu;
    bool is_integrated; /* its memory is the host's */
    bool has_watchdog;  /* it drives a display, and a long launch is killed */
    int units;          /* multiprocessors */
    int capability;     /* CUDA's, as 90 for 9.0; else 0 */
    int local_bytes;    /* of shared memory, for one group */
    device_rates rates;
    int location;              /* of the arrays that it reads in place; every device takes host arrays too */
    i64 memory;                /* in all */
    i64 default_memory;        /* the memory limit of calls that set none, unless less is free */
    _Atomic i64 avoided_until; /* the time at which `auto` may try it again, after a failure */
} device;

/* What one pass over an array found. */
typedef struct {
    i64 first_invalid_row; /* or -1 */
    double largest;        /* valid magnitude, to within a factor of two */
} survey;

/* What `normalise` writes: packed float64, at the rows' location. */
typedef struct {
    const nmst_array *array; /* NULL for nothing */
    double length;           /* to which whole rows are scaled; 0 for a column of their scales */
} normal_rows;

struct array_engine {
    /* Starts the device, and tries what every call needs of it. NULL where nothing can go wrong. */
    nmst_status (*check)(device *self);
    /* The bytes that a call could take now, or -1 if that is not known. NULL on the CPU. */
    i64 (*free_memory)(device *self);
    /* Whether the call's work would go into a CUDA graph, where nothing can be waited for. NULL on the CPU. */
    bool (*is_captured)(device *self, const call *owner);

    /* These serve arrays at the device's own location. Where it says so, an array may be on the host instead. */
    nmst_status (*allocate)(device *self, call *owner, i64 bytes, void **data, void **handle);
    void (*free)(device *self, void *handle);
    /* `to` is packed, or on the host. */
    nmst_status (*copy)(device *self, call *owner, const nmst_array *from, const nmst_array *to);
    nmst_status (*survey)(device *self, call *owner, const nmst_array *array, survey *found);
    /* Tells whether wrapping changes any valid coordinate. Unless `wrapped` is NULL, writes them all to its packed
     * float64 rows. `period` is on the host. */
    nmst_status (*wrap)(device *self, call *owner, const nmst_array *rows, const double *period,
                        const nmst_array *wrapped, bool *is_changed);
    /* Finds each row's metric_scale, which is NaN for an invalid row, and the first such row or -1. */
    nmst_status (*normalise)(device *self, call *owner, const nmst_array *rows, normal_rows out, i64 *first_invalid);
    /* Gives each row the slot of the table's row that it equals, or NO_CLASS. Table and classes are on the host. */
    nmst_status (*classify)(device *self, call *owner, const nmst_array *rows, const row_class *table, u16 *classes);
    /* Row i of the packed `to` becomes row list[i]. The list is on the host. */
    nmst_status (*gather)(device *self, call *owner, const nmst_array *rows, const u32 *list, const nmst_array *to);
    /* Each index but -1 becomes list[index]. */
    nmst_status (*renumber)(device *self, call *owner, const nmst_array *indices, const u32 *list, i64 length);
    /* As nmst_offsets, with no regard for overflow. The total is -1 if a count is negative or over MOST_POINTS. */
    nmst_status (*accumulate)(device *self, call *owner, const nmst_array *counts, const nmst_array *offsets,
                              i64 *total);
};

INLINE bool device_is_captured(device *on, const call *owner) {
    return on && on->arrays->is_captured && on->arrays->is_captured(on, owner);
}

/* A family of devices. The first call may start a driver. When there are none, the message says why. */
typedef struct {
    const char *name;
    nmst_status (*list)(device *const **devices, int *count);
    bool (*is_listed)(void); /* so that listing starts nothing */
    const char *left_out;    /* once listed: the devices that cannot serve, with the reasons. May be NULL or empty. */
} backend;

extern const backend cpu_backend;
extern const backend cuda_backend;
extern const backend opencl_backend;

#endif
