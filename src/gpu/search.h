/* A search on a GPU, and the table that each method fills for it. */
#ifndef GPU_SEARCH_H
#define GPU_SEARCH_H

#include "gpu/transfer.h"

typedef struct {
    structure base;
    u32 count; /* points held */
    u32 leaf_count;
    gpu_block points;
    gpu_block boxes; /* this and the rest belong to a tree */
    gpu_block lowest;
    gpu_block parents;
} gpu_structure;

/* One batch on its way through a lane. */
typedef struct {
    lane work;
    search_batch batch;
    gpu_view distances;
    gpu_view indices;
    bool is_pending;
} gpu_flight;

typedef struct {
    search base;
    lane shared; /* holds what every batch reads */
    search_arguments arguments;
    void *mask;
    void *lowest;
    gpu_flight flights[2];
    i64 batch_count;
} gpu_search;

typedef struct {
    void (*build)(lane *work, const point_set *points, gpu_structure *built);
    /* Does the work that all batches share, and adds the method's own needs to the cost. */
    void (*prepare)(gpu_search *self, const gpu_structure *built);
    /* Queues one batch. `arguments` describes its outputs. */
    void (*launch)(const gpu_search *self, const gpu_structure *built, gpu_flight *flight, search_arguments arguments);
} gpu_method;

extern const gpu_method gpu_tree_method;
extern const gpu_method gpu_brute_method;

void gpu_tree_build(lane *work, const point_set *points, gpu_structure *built);

/* One slot of a heap: a distance and an index. */
#define SLOT_BYTES 12

#endif
