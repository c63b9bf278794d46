/* A search on a GPU, and the table that each method fills for it. */
#ifndef SEARCH_GPU_SEARCH_H
#define SEARCH_GPU_SEARCH_H

#include <float.h>

#include "gpu/product/product.h"
#include "gpu/sort/order.h"
#include "search/engine.h"
#include "search/gpu/arguments.h"

/* The operand in int8, which an index keeps once it has answered a few queries often enough. The one search that
 * brings `asked` to that number makes it. */
typedef struct {
    _Atomic i64 asked;
    atomic_bool is_ready;
    gpu_block operand;
    gpu_block terms;
} gpu_coarse_copy;

/* The points as the right operand of a product. It has no buffers where no filter is used. */
typedef struct {
    filter_kind loop;
    bool is_forced;
    bool is_coarse; /* forced to int8 */
    filter_bound bound;
    row_shuffle shuffle;
    gpu_block centre;
    gpu_block operand;
    gpu_block terms;
    gpu_coarse_copy *copy; /* the one part of a structure that searches may change */
} gpu_filter;

typedef struct {
    structure base;
    u32 count; /* points held */
    gpu_block points;

    u32 leaf_count; /* these belong to a tree */
    gpu_block boxes;
    gpu_block lowest;
    gpu_block parents;
    gpu_block roots;         /* of a batch */
    gpu_block shadow_points; /* these three, to one in float64 */
    gpu_block shadow_boxes;
    double shadow_scale;

    gpu_source rows; /* and these to brute force, of which a scan is a kind */
    gpu_block extras;
    gpu_filter filter;
    gpu_coarse_copy copy;
} gpu_structure;

/* The buffers of ball.h, for one batch of a search by radius. */
typedef struct {
    void *limits;
    void *starts;
    void *found;
    void *slots;
    void *verdict;
} gpu_balls;

/* As a kernel's BALL_PARAMETERS. */
#define BALL_BUFFERS(balls) (balls).limits, (balls).starts, (balls).found, (balls).slots

/* One batch on its way through a queue. */
typedef struct {
    gpu_queue work;
    search_batch batch;
    gpu_view distances;
    gpu_view indices;
    search_arguments arguments;
    bool is_pending;
    gpu_balls balls;

    void *failure_count; /* of the queries that a first attempt has left */
    void *failures;

    gpu_order order;     /* of the queries, for a tree */
    void *rough_queries; /* their records, or the shadows of those */

    gpu_source queries; /* these belong to brute force */
    bool is_coarse;
    i64 filter_rows; /* the queries that the filter has memory for */
    int block_count; /* before the filter's own */
    void *candidate_counts;
    void *invalid_flag; /* this belongs to a scan */
} gpu_flight;

typedef struct {
    u32 sample_tiles;
    u32 slices; /* the fewest that the sample needs */
    u32 rank;
    u32 capacity;     /* 0 if the search is not filtered */
    void *terms;      /* of the points, with the mask applied */
    double allowance; /* see gpu_coarse_allowance */
    void *coarse_points;
    void *coarse_terms;
    u32 fine_capacity; /* of a list in float16 */
    u32 step_rows;     /* these two are 0 unless the search is mutual: see filter_mutual.c */
    u32 most_carried;
} filter_plan;

typedef struct {
    search base;
    gpu_queue shared; /* holds what every batch reads */
    search_arguments arguments;
    i64 query_count;  /* of all the batches */
    i64 answer_bytes; /* that one query's answer takes on its way to the host */
    bool is_own;      /* the queries are all the points */
    void *mask;
    void *periods;      /* NULL for the open metric */
    void *point_starts; /* of ragged clouds */
    void *query_starts;
    int team; /* of a scan */
    void *lowest;
    filter_plan filter;
    gpu_flight flights[2];
    i64 batch_count;
} gpu_search;

typedef struct {
    /* Leaves out what every call costs, and leaves `call` without the queries. A scan's is complete. */
    search_cost (*estimate)(const device *on, const workload *work);
    void (*build)(gpu_queue *work, const point_set *points, gpu_structure *built);
    /* Does the work that all batches share, and adds the method's own needs to the cost. */
    void (*prepare)(gpu_search *self, const gpu_structure *built);
    /* Queues one batch. */
    void (*launch)(const gpu_search *self, const gpu_structure *built, gpu_flight *flight);
    /* Queues whatever the first work turns out to have left. May be NULL. */
    void (*finish)(const gpu_search *self, const gpu_structure *built, gpu_flight *flight);
} gpu_method;

extern const gpu_method gpu_tree_method;
extern const gpu_method gpu_brute_method;
extern const gpu_method gpu_scan_method;

bool gpu_can_scan(const device *on, const search_request *request, bool *is_forced);

/* The points stay in their own type. Those already on the device are not copied. */
void gpu_hold_rows(gpu_queue *work, const point_set *points, gpu_structure *built);

void gpu_tree_build(gpu_queue *work, const point_set *points, gpu_structure *built);
/* The shadows of some float64 records, in the frame of a tree: a temporary, unless a block is given to keep them. */
void *gpu_tree_shadows(gpu_queue *work, const gpu_structure *built, int d, void *records, i64 count, gpu_block *kept);
nmst_status gpu_count_visits(const structure *tree, call *owner, const point_set *queries, const double *limits,
                             i64 *visits);

/* What periods add to the blur of shadows that have this scale. */
INLINE float gpu_wrap_blur(const point_set *points, double scale) {
    const double largest = 0x1p99; /* beyond, a shadow may be clamped */
    double length = 0;
    for (int axis = 0; points->period && axis < points->d; axis++) {
        length = hypot(length, points->period[axis] < INFINITY ? points->period[axis] : 0);
    }
    return length * scale < largest ? (float)(3 * FLT_EPSILON * length * scale) : INFINITY;
}

INLINE bool collects_balls(const gpu_search *self) {
    return self->base.request.goal != GOAL_BEST;
}

/* A method's work on balls comes between these two. */
void gpu_balls_begin(gpu_flight *flight);
void gpu_balls_finish(gpu_flight *flight);
/* Adds their needs to the cost. */
void gpu_balls_prepare(gpu_search *self);

/* How much longer a kernel with a heap for each query takes, as the heaps crowd out threads. */
INLINE double heap_crowding(const workload *work) {
    const double most = 5;
    return work->goal == GOAL_BEST ? fmin(fmax(1, work->k / gpu_costs.tree.crowding), most) : 1;
}

/* One slot of a heap: a distance and an index. */
#define SLOT_BYTES 12

#endif
