/* One query's exact walk: what it holds, and its tests of boxes against its bound. */
#ifndef SEARCH_GPU_TREE_WALKER_H
#define SEARCH_GPU_TREE_WALKER_H

#include "search/gpu/ball.h"
#include "search/gpu/tree/queries.h"

typedef struct {
    GLOBAL const u32 *lowest;
    GLOBAL const u8 *mask;
    u32 root;
    query_point query;
    u32 own_index;
    best_list best;
    float reject;   /* a rough distance above this is surely beyond the bound */
    float accept;   /* and one below this, surely within */
    u32 seed_start; /* the seed: the points that were offered before the walk */
    u32 seed_end;
    ball_list ball;
    u32 ball_count;
    IN_LOCAL u32 *listed; /* counts a team's candidates */
    u32 listed_count;     /* as of the last barrier */
} walker;

typedef struct __attribute__((aligned(8))) {
    float rough;
    u32 box;
} pending;

/* What a box holds: a node, or a leaf's points if `count` is at most LEAF_POINTS. A count of 0 is nothing. */
typedef struct {
    u32 child;
    u32 count;
} contents;

INLINE contents box_contents(const walker *self, u32 box) {
    int quads = query_quads(&self->query);
    contents inside = {record_tag(box_at(&self->query, box), quads),
                       record_tag(box_at(&self->query, box) + quads, quads)};
    return inside;
}

INLINE void follow_bound(walker *self) {
    float bound = rough_of(&self->query, metric_of_key(self->best.bound.distance));
    self->reject = rough_ceiling(&self->query, bound);
    self->accept = rough_floor(&self->query, bound);
}

/* A lower bound on (distance, index) for the box's points. */
INLINE neighbor box_bound(const walker *self, u32 box) {
    neighbor bound = {exact_distance(&self->query, box_at(&self->query, box), TO_BOX), self->lowest[box]};
    return bound;
}

/* A box that the mask has emptied has no lowest row. */
INLINE bool holds_better(const walker *self, neighbor bound) {
    return bound.index != NO_INDEX && neighbor_precedes(bound, self->best.bound);
}

/* For a box that the first test has not rejected. */
INLINE bool is_worth_entering(const walker *self, search_arguments search, pending next) {
    if (search.mask.present && self->lowest[next.box] == NO_INDEX) {
        return false;
    }
    return next.rough < self->accept || holds_better(self, box_bound(self, next.box));
}

/* A count with no mask adds what is surely within the ball, with no exact test. */
INLINE bool takes_whole(search_arguments search) {
    return STORE == STORE_BALL && !search.is_fill && !search.mask.present;
}

INLINE bool is_wholly_within(const walker *self, u32 node) {
    bool is_within = true;
    NO_UNROLL
    for (u32 box = 2 * node; box < 2 * node + 2 && is_within; box++) {
        is_within = sight(&self->query, box_at(&self->query, box), TO_FAR_CORNER).rough <= self->reject &&
                    exact_distance(&self->query, box_at(&self->query, box), TO_FAR_CORNER) <= self->best.bound.distance;
    }
    return is_within;
}

#endif
