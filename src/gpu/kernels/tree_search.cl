/* The tree walk: one thread for each query, nearest box first. Queries come sorted, so a team walks much the same
 * path, yet no thread pays for a neighbour that lies far away. The walk knows the metric through metric.h, the
 * collector through best.h, and the tree's layout from tree_build.cl. */
#include "gpu/kernels/best.h"
#include "gpu/kernels/metric.h"

/* From DEEP_STACK on, the smaller child goes first. Each push then at least halves the points left, so the rest of
 * the stack is enough for any tree. */
#define DEEP_STACK 48
#define STACK_SIZE (DEEP_STACK + 32)
#define ROOT_BOX 1

typedef struct {
    GLOBAL const quad *points;
    GLOBAL const quad *boxes;
    GLOBAL const u32 *lowest;
    GLOBAL const u8 *mask;
    query_point query;
    u32 own_index;
    best_list best;
    real reject; /* a rough distance above this is surely beyond the bound */
    real accept; /* and one below this, surely within */
} walker;

typedef struct __attribute__((aligned(8))) {
    real rough;
    u32 box;
} pending;

INLINE GLOBAL const quad *box_at(const walker *self, u32 box) {
    return self->boxes + 2 * (i64)box * query_quads(&self->query);
}

INLINE void follow_bound(walker *self) {
    real bound = (real)double_of_bits(self->best.bound.distance);
    self->reject = rough_ceiling(&self->query, bound);
    self->accept = rough_floor(&self->query, bound);
}

/* No point of the box precedes this. */
INLINE neighbor box_bound(const walker *self, u32 box) {
    neighbor bound = {exact_distance(&self->query, box_at(self, box), true), self->lowest[box]};
    return bound;
}

INLINE bool is_worth_entering(const walker *self, search_arguments search, pending next) {
    if (next.rough > self->reject || (search.mask.present && self->lowest[next.box] == NO_INDEX)) {
        return false;
    }
    return next.rough < self->accept || neighbor_precedes(box_bound(self, next.box), self->best.bound);
}

INLINE void offer_point(walker *self, search_arguments search, GLOBAL const quad *point) {
    neighbor item = {exact_distance(&self->query, point, false), record_tag(point, query_quads(&self->query))};
    if (neighbor_precedes(item, self->best.bound) && !is_left_out(search, self->mask, self->own_index, item.index)) {
        best_take(&self->best, item);
    }
}

/* First a cheap pass that all threads make in step, then the exact test on the few points that it leaves. */
INLINE void scan_leaf(walker *self, search_arguments search, u32 start, u32 count) {
    int quads = query_quads(&self->query);
    GLOBAL const quad *points = self->points + (i64)start * quads;
    u32 passed = 0;
    u32 nearest = 0;
    real least = INFINITY;
    real second = INFINITY;
    for (u32 first = 0; first < count; first += 4) {
        UNROLL
        for (u32 i = 0; i < 4; i++) {
            u32 point = MIN(first + i, count - 1);
            real rough = sight(&self->query, points + point * quads, false).rough;
            passed |= (u32)(rough <= self->reject) << point;
            if (STORE == STORE_SINGLE && first + i < count) {
                nearest = rough < least ? point : nearest;
                second = fmin(second, fmax(least, rough));
                least = fmin(least, rough);
            }
        }
    }
    if (STORE == STORE_SINGLE && passed) {
        offer_point(self, search, points + nearest * quads);
        follow_bound(self);
        passed = second <= self->reject ? passed & ~(1U << nearest) : 0;
    }
    if (passed) {
        do {
            u32 point = (u32)bit_length(passed) - 1;
            passed ^= 1U << point;
            offer_point(self, search, points + point * quads);
        } while (passed);
        follow_bound(self);
    }
}

INLINE bool right_goes_first(const walker *self, u32 node, sighting left, sighting right, int top) {
    real near = fmin(left.rough, right.rough);
    real far = fmax(left.rough, right.rough);
    if (top >= DEEP_STACK) {
        return right.high_tag < left.high_tag;
    }
    if (near >= rough_floor(&self->query, far) && near <= self->reject) {
        return neighbor_precedes(box_bound(self, 2 * node + 1), box_bound(self, 2 * node));
    }
    return right.rough < left.rough;
}

INLINE void walk_tree(walker *self, search_arguments search) {
    int quads = query_quads(&self->query);
    pending stack[STACK_SIZE];
    stack[0].rough = 0;
    stack[0].box = ROOT_BOX;
    int top = 1;
    follow_bound(self);
    for (;;) {
        /* Finding the next leaf is a loop of its own, so that a team's threads scan their leaves together. */
        u32 child = 0;
        u32 count = 0;
        do {
            while (count == 0 && top > 0) {
                pending next = stack[--top];
                if (is_worth_entering(self, search, next)) {
                    child = record_tag(box_at(self, next.box), quads);
                    count = record_tag(box_at(self, next.box) + quads, quads);
                }
            }
            if (count > LEAF_POINTS) {
                sighting left = sight(&self->query, box_at(self, 2 * child), true);
                sighting right = sight(&self->query, box_at(self, 2 * child) + 2 * quads, true);
                bool swap = right_goes_first(self, child, left, right, top);
                pending first = {swap ? right.rough : left.rough, 2 * child + swap};
                pending second = {swap ? left.rough : right.rough, first.box ^ 1};
                if (second.rough <= self->reject) {
                    stack[top++] = second;
                }
                child = swap ? right.tag : left.tag;
                count = swap ? right.high_tag : left.high_tag;
                count = is_worth_entering(self, search, first) ? count : 0;
            }
        } while (count > LEAF_POINTS || (count == 0 && top > 0));
        if (count == 0) {
            return;
        }
        scan_leaf(self, search, child, count);
    }
}

#define LOCAL_STRIDE (WALK_GROUP + 1) /* odd, so that one heap's slots fall in different banks */
#define WRITE_THREADS 8               /* that share the writing of one row */

KERNEL(WALK_GROUP)
search_tree(search_arguments search, GLOBAL const quad *RESTRICT points, GLOBAL const quad *RESTRICT boxes,
            GLOBAL const u32 *RESTRICT lowest, GLOBAL const u8 *RESTRICT mask, GLOBAL const quad *RESTRICT queries,
            GLOBAL const u32 *RESTRICT ordered, GLOBAL u64 *heap_distances, GLOBAL u32 *heap_indices,
            GLOBAL u8 *RESTRICT distances, GLOBAL u8 *RESTRICT indices SIZED_LOCAL_PARAMETER) {
    u32 position = (u32)item_number();
    walker self;
    self.points = points;
    self.boxes = boxes;
    self.lowest = lowest;
    self.mask = mask;
#if STORE == STORE_LOCAL
    IN_LOCAL u32 *local_indices = (IN_LOCAL u32 *)(sized_local + search.k * LOCAL_STRIDE);
    self.best = best_start(search, sized_local + thread_number(), local_indices + thread_number(), LOCAL_STRIDE);
#else
    self.best = best_start(search, heap_distances + position, heap_indices + position, search.query_count);
#endif
    if (position < search.query_count) {
        u32 row = search.is_sorted ? ordered[position] : position;
        self.query = query_load(queries, row, search.quads);
        self.own_index = own_index_of(search, row);
        bool valid = !(quad_tag(query_part(&self.query, query_quads(&self.query) - 1)) & INVALID_ROW);
        if (valid && search.point_count > 0) {
            walk_tree(&self, search);
        }
        if (STORE != STORE_SINGLE) {
            best_close(&self.best);
            best_sort(&self.best);
        }
        if (STORE != STORE_LOCAL) {
            best_write(&self.best, search, distances, indices, row, 0, 1);
        }
    }
#if STORE == STORE_LOCAL
    team_sync();
    u32 lane = thread_number() % WRITE_THREADS;
    for (u32 thread = thread_number() - lane; thread < thread_number() - lane + WRITE_THREADS; thread++) {
        position = group_number() * WALK_GROUP + thread;
        if (position < search.query_count) {
            best_list other = best_start(search, sized_local + thread, local_indices + thread, LOCAL_STRIDE);
            u32 row = search.is_sorted ? ordered[position] : position;
            best_write(&other, search, distances, indices, row, lane, WRITE_THREADS);
        }
    }
#endif
}
