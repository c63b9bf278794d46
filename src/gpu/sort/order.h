/* Turns points into records on the device, and sorts them by Morton code. */
#ifndef GPU_SORT_ORDER_H
#define GPU_SORT_ORDER_H

#include "gpu/sort/radix.h"
#include "gpu/transfer.h"

/* All the buffers are the queue's temporaries. */
typedef struct {
    bool wide;
    int d;
    u32 count;
    void *records;
    void *clouds; /* NULL, or each record's */
    int cloud_bits;
    u32 valid;     /* this and the rest are set by gpu_order_sort */
    void *ordered; /* record numbers: the valid ones first */
    void *depths;
    u32 cloud_depth; /* splits this shallow lie between clouds */
} gpu_order;

INLINE int record_quads(int d) {
    return d / 4 + 1;
}

INLINE i64 record_size(int d, bool wide) {
    return (i64)record_quads(d) * (wide ? 32 : 16);
}

gpu_order gpu_order_pack(gpu_queue *work, const point_set *points, i64 first, i64 count, bool wide);

/* For rows of a batch, from `first` on: the sort then keeps each cloud's together. Does nothing for any others. */
void gpu_order_divide(gpu_queue *work, gpu_order *order, cloud_layout clouds, void *starts, i64 first);

/* Repeats rounds until at most `tolerated` records are left in long runs of equal keys. */
void gpu_order_sort(gpu_queue *work, gpu_order *order, u32 tolerated);

/* The temporaries of packing and sorting one record. */
i64 gpu_order_row_bytes(int d, bool wide);

#endif
