/* One pass of the radix sort: fits a short Morton code to the box of one run of records, and sorts the run by it. */
#ifndef SEARCH_CPU_TREE_ORDER_PASS_H
#define SEARCH_CPU_TREE_ORDER_PASS_H

#include "search/cpu/tree/order.h"

typedef struct {
    u32 first;
    u32 count;
    int round;
} order_run;

/* What all the passes of one sort share. */
typedef struct {
    call *owner;
    ordering *order;
    u16 *keys;   /* one for each record */
    u8 *scratch; /* order_worker_bytes for each worker. It keeps nothing between passes. */
} order_room;

/* The run is cut into parts, which take the scratch of the workers from `worker` on. */
typedef struct {
    const order_room *room;
    order_run run;
    int worker;
    int parts;
} order_pass;

/* False if the records are all equal, or the call was cancelled. */
bool order_pass_run(const order_pass *self);

INLINE void *order_scratch(const order_room *room, i64 worker) {
    return room->scratch + worker * order_worker_bytes(room->order->shape);
}

INLINE void order_swap_buffers(ordering *order) {
    u8 *records = order->records;
    order->records = order->spare;
    order->spare = records;
}

#endif
