/* What the public calls need from a device. src/cpu and src/gpu each fill this table. */
#ifndef DEVICE_ENGINE_H
#define DEVICE_ENGINE_H

#include "base/points.h"
#include "math/blend.h"
#include "math/reference.h"

typedef struct engine engine;
typedef struct cluster_engine cluster_engine;

typedef struct {
    const engine *engine;
    char name[24];
    char description[200];
    bool is_gpu;
    int location;              /* of the arrays that it reads in place; every device takes host arrays too */
    i64 default_memory;        /* the memory limit of calls that set none */
    double speed;              /* in CPU threads, roughly; 0 for the CPU itself */
    double product_time;       /* the CPU's only: see packing_product_time */
    _Atomic i64 avoided_until; /* the time at which `auto` may try it again, after a failure */
} device;

/* What one pass over an array found. */
typedef struct {
    i64 first_invalid_row; /* or -1 */
    double largest;        /* valid magnitude, to within a factor of two */
} survey;

/* Which structure a search needs. An index keeps one of each kind that it has used. */
typedef struct {
    device *device;
    nmst_method method;
    bool wide; /* coordinates are stored as float64 */
} structure_kind;

/* Engines extend this with their own fields. */
typedef struct structure {
    structure_kind kind;
    struct structure *next;
} structure;

typedef enum {
    GOAL_BEST,  /* the k nearest */
    GOAL_COUNT, /* how many lie within the limit */
    GOAL_FILL   /* and which, in rows whose lengths are known */
} search_goal;

typedef struct {
    point_set points;
    const nmst_array *mask; /* or NULL */
    double limit;           /* on the squared distance: inclusive and finite */
    i64 k;                  /* no more than there are points; further columns of the outputs are padding */
    int form;
    bool skip_own_index;
    search_goal goal; /* k is 1 for all but GOAL_BEST */
} search_request;

/* Queries [first, first + count), and the rows that their answers go to. GOAL_COUNT writes its counts to `indices`.
 * For GOAL_FILL the outputs are single columns, which hold just this batch's entries. */
typedef struct {
    const point_set *queries;
    i64 first;
    i64 count;
    nmst_array distances; /* with no data if they are not wanted */
    nmst_array indices;
    const double *limits; /* NULL, or on the host: one for each query, in place of the request's */
    /* For GOAL_FILL, count + 1 rows. The first is first_entry and the last ends the outputs; the rest are unchecked. */
    nmst_array offsets;
    i64 first_entry;
} search_batch;

INLINE nmst_status refuse_offsets(void) {
    return FAIL(NMST_ERROR_VALUE, "offsets do not match the counts of these queries");
}

/* A batch of m rows needs fixed_bytes + m × row_bytes of temporaries. */
typedef struct {
    i64 fixed_bytes;
    i64 row_bytes;
    i64 best_rows; /* more than this gains nothing */
} batch_cost;

/* Engines extend this with their own fields. */
typedef struct {
    call *owner;
    const structure *structure;
    search_request request;
    batch_cost cost;
    i64 entry_bytes;  /* what GOAL_FILL adds to the cost for each entry */
    i64 most_entries; /* in a batch, unless they are one row */
} search;

/* One blend: see math/blend.h. Optional arrays are all zeros when absent. */
typedef struct {
    nmst_array arrays[BLEND_ARRAYS];
    double sigma;
    u64 fill;
} blend_job;

/* All but the layouts. */
INLINE blend_arguments blend_arguments_of(const blend_job *job) {
    return (blend_arguments){.channels = job->arrays[BLEND_SOURCE].rows,
                             .pixels = job->arrays[BLEND_SOURCE].columns,
                             .k = job->arrays[BLEND_INDICES].columns,
                             .count = job->arrays[BLEND_INDICES].rows,
                             .sigma = job->sigma,
                             .fill = job->fill};
}

/* The distances from each row of x to each row of y. Neither is empty, and all their rows are valid. */
typedef struct {
    nmst_array x;
    nmst_array y;
    nmst_array out; /* float32 or float64, and never narrower than x or y needs */
    double largest; /* magnitude in x and y, to within a factor of two */
    double gamma;
    int form;
    bool is_symmetric; /* y is x */
    bool is_condensed; /* and `out` is one column, of the entries above the diagonal, row by row */
} matrix_job;

struct engine {
    /* Starts the device, and tries what every call needs of it. NULL where nothing can go wrong. */
    nmst_status (*check)(device *self);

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
    /* As nmst_offsets, with no regard for overflow. The total is -1 if a count is negative or over MOST_POINTS. */
    nmst_status (*accumulate)(device *self, call *owner, const nmst_array *counts, const nmst_array *offsets,
                              i64 *total);
    /* The places from `first` on, to the rows of `vectors`, which may be on the host. */
    nmst_status (*unit_vectors)(device *self, call *owner, const point_set *places, i64 first,
                                const nmst_array *vectors);
    /* Only the source and the target, with their masks, must be at the device's location. */
    nmst_status (*blend)(device *self, call *owner, const blend_job *job);
    /* Marks, in BLEND_SPOILED, the pixels that are missing in the source's first channel or set in BLEND_EXCLUDED. */
    nmst_status (*mark_missing)(device *self, call *owner, const blend_job *job);

    /* Any of the arrays may be on the host. Keeps to the memory limit, and reports the rows of x as they are done. */
    nmst_status (*matrix)(device *self, call *owner, const matrix_job *job);

    const cluster_engine *clusters; /* see kmeans/engine.h */

    /* Whether narrow points must be stored wide to serve these queries. */
    bool (*needs_wide)(nmst_method method, const survey *points, const point_set *queries);
    /* The most device memory that one host point takes while it is built in. NULL where that sets no limit. */
    i64 (*point_bytes)(structure_kind kind, const point_set *points);
    /* Leaves out invalid rows. The points outlive the structure. */
    nmst_status (*build)(structure_kind kind, call *owner, const point_set *points, structure **built);
    void (*release)(structure *built);

    /* `like` has the types and locations of the batches to come, and all their rows. */
    nmst_status (*open)(const structure *built, call *owner, const search_request *request, const search_batch *like,
                        search **opened);
    /* May return before the batch is done: its answers are in place after the next `run`, or after `close`. */
    nmst_status (*run)(search *opened, const search_batch *batch);
    /* Passes on a failed `status`. */
    nmst_status (*close)(search *opened, nmst_status status);
};

/* A family of devices. The first call may start a driver. When there are none, the message says why. */
typedef struct {
    const char *name;
    nmst_status (*list)(device *const **devices, int *count);
    bool (*is_started)(void);
} backend;

extern const backend cpu_backend;
extern const backend cuda_backend;
extern const backend opencl_backend;

#endif
