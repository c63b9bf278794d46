/* A search on the CPU, and the tables of kernels that each instruction set supplies for it. */
#ifndef SEARCH_CPU_SEARCH_H
#define SEARCH_CPU_SEARCH_H

#include "search/cpu/brute/filter_plan.h"
#include "search/cpu/tree/tree.h"

/* Brute force turns this many points at a time into columns of float64. */
#define BLOCK_SIZE 32
_Static_assert(LEAF_SIZE <= BLOCK_SIZE, "a list has room for one more block or leaf");

typedef struct {
    double distance;
    u64 index;
} neighbor;

/* The collector of the k best. Candidates are appended unsorted, and cut back to k when there are `trigger`.
 *
 * In a search by radius it is a ball instead. Its limit never moves, and it counts all that it is offered, but holds
 * them only while they are at most `trigger`. */
typedef struct {
    double limit; /* only what precedes (limit, limit_index) is taken */
    u32 limit_index;
    u32 own_index; /* left out, or NO_INDEX */
    i64 count;
    i64 trigger;
    const search_request *request;
    neighbor *items;
} best_list;

INLINE i64 best_room(i64 k) {
    return 2 * k + 8;
}

INLINE i64 best_capacity(i64 k) {
    return best_room(k) + BLOCK_SIZE;
}

INLINE i64 best_bytes(i64 k) {
    return (i64)sizeof(best_list) + best_capacity(k) * (i64)sizeof(neighbor);
}

INLINE best_list best_start(const search_request *request, i64 query, neighbor *items) {
    return (best_list){request->limit, NO_INDEX, request->skip_own_index ? (u32)query : NO_INDEX, 0, request->k,
                       request,        items};
}

INLINE i64 batch_row_length(const search_batch *batch, i64 row) {
    return array_index(&batch->offsets, row + 1) - array_index(&batch->offsets, row);
}

INLINE best_list ball_start(const search_request *request, const search_batch *batch, i64 row, neighbor *items) {
    best_list ball = best_start(request, batch->first + row, items);
    ball.limit = batch->limits ? batch->limits[row] : ball.limit;
    ball.trigger = request->goal == GOAL_FILL ? batch_row_length(batch, row) : 0;
    return ball;
}

/* A node whose other children wait their turn. */
typedef struct {
    _Alignas(64) double bounds[FAN_OUT];
    const tree_node *node;
    u32 waiting;
} walk_frame;

/* One worker's view of a batch, and the few queries of it that it holds. */
typedef struct {
    const cpu_tree *tree;
    const search_request *request;
    const search_batch *batch;
    const u8 *alive; /* NULL without a mask */
    walk_frame *frames;
    neighbor *items;
    bool is_in_order; /* the queries were not sorted, so their answers are written in order */
    double *queries;
    u32 *rows; /* of the queries, in the batch */
    atomic_bool *is_mismatched;
    i64 *visited; /* counts the points that the walks measure, and each box as its two corners */
} walker;

typedef struct {
    /* Answers the first `count` queries that the walker holds. */
    void (*walk)(const walker *self, i64 count);
} tree_kernels;

ISA_DECLARE(tree_kernels, walk_singles);
ISA_DECLARE(tree_kernels, walk_lists);
ISA_DECLARE(tree_kernels, walk_periodic);
ISA_DECLARE(tree_kernels, walk_balls);

typedef struct {
    /* Offers a block of points, which starts at row `first`, to the lists of some queries. */
    void (*scan)(const double *block, i64 first, const double *queries, best_list *lists, i64 query_count, int d);
    /* The two halves of an open `scan`, for one query. The first sets a bit for each distance within the limit. */
    u32 (*measure_block)(const point_set *points, const double *block, const double *query, double limit,
                         double *distances);
    void (*offer)(best_list *best, const double *distances, u32 bits, u32 first);
    /* Merges `count` lists, `stride` apart, and writes one row of answers. */
    void (*answer)(best_list *lists, i64 count, i64 stride, const search_batch *batch, i64 row,
                   atomic_bool *is_mismatched);
} brute_kernels;

ISA_DECLARE(brute_kernels, brute);

typedef struct {
    search base;
    isa_level isa;
    const tree_kernels *walks; /* a tree has these, and brute force the next two */
    const brute_kernels *kernels;
    const filter_kernels *product;
    int workers;
    i64 worker_bytes;
    u8 *scratch; /* worker_bytes for each worker */
    u8 *alive;
    filter_plan filter;
    i64 held_rows; /* the most queries that a walker holds */
    struct {
        i64 capacity; /* the most points that a worker holds */
        i64 step;     /* queries */
        bool is_sifted;
    } scan;
    atomic_bool is_mismatched; /* some row's length is not its count */
} cpu_search;

/* Allocates scratch for as many workers as the threads, the work and the memory limit allow. */
nmst_status cpu_search_hire(cpu_search *self, i64 most_workers, i64 worker_bytes, i64 other_worker_bytes);

nmst_status cpu_tree_open(cpu_search *self, const search_batch *like);
nmst_status cpu_tree_run(cpu_search *self, const search_batch *batch);
nmst_status cpu_brute_open(cpu_search *self, const search_batch *like);
nmst_status cpu_brute_run(cpu_search *self, const search_batch *batch);

#endif
