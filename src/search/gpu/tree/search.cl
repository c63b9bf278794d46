/* Exact BVH traversal, for the k nearest or within a radius: one thread for each query, depth first with a stack,
 * nearer child first. Queries come in Morton order, or in squares of a grid, so a warp's threads follow much the same
 * path, yet none visits a box for another's sake. Distances come from distance.h, results go to search/gpu/best.h or
 * search/gpu/ball.h, and build.cl gives the tree's layout.
 *
 * For a large k, a warp takes one query instead. Its threads all make the same walk, and divide the points of a leaf.
 */
#include "search/gpu/tree/leaves.h"

/* From DEEP_STACK on, the smaller child goes first. Each push then at least halves the points left, so the rest of
 * the stack is enough for any tree. */
#define DEEP_STACK 48
#define STACK_SIZE (DEEP_STACK + 32)

/* Left to itself, the compiler would spill a periodic walk's registers to fit more groups. */
#if IS_TEAM
#define WALK_KERNEL KERNEL(WARP_SIZE)
#elif PERIODIC && (SHADOWED || QUADS == 0)
#define WALK_KERNEL DENSE_KERNEL(WALK_GROUP, 8)
#else
#define WALK_KERNEL KERNEL(WALK_GROUP)
#endif

/* A node's two boxes, in the order in which to visit them. */
typedef struct {
    pending first;
    pending second;
    contents inside; /* of the first */
    sighting left;
    sighting right;
} branch;

INLINE void branch_order(branch *fork, u32 node, bool right_first) {
    fork->first.rough = right_first ? fork->right.rough : fork->left.rough;
    fork->second.rough = right_first ? fork->left.rough : fork->right.rough;
    fork->first.box = 2 * node + right_first;
    fork->second.box = fork->first.box ^ 1;
    fork->inside.child = right_first ? fork->right.tag : fork->left.tag;
    fork->inside.count = right_first ? fork->right.high_tag : fork->left.high_tag;
}

INLINE branch branch_at(const walker *self, u32 node) {
    branch fork;
    fork.left = sight(&self->query, box_at(&self->query, 2 * node), TO_BOX);
    fork.right = sight(&self->query, box_at(&self->query, 2 * node) + 2 * query_quads(&self->query), TO_BOX);
    branch_order(&fork, node, fork.right.rough < fork.left.rough);
    return fork;
}

/* Removes the seed's points from a leaf. The seed never lies strictly inside one, so what is left is one range. */
INLINE contents without_seed(const walker *self, contents leaf) {
    u32 end = leaf.child + leaf.count;
    if (leaf.count <= LEAF_POINTS && end > self->seed_start && leaf.child < self->seed_end) {
        end = end > self->seed_end ? end : self->seed_start;
        leaf.child = leaf.child < self->seed_start ? leaf.child : self->seed_end;
        leaf.count = (u32)MAX(0, (i32)(end - leaf.child));
    }
    return leaf;
}

/* Returns the child to enter now, and stacks the other. */
INLINE contents enter_node(walker *self, search_arguments search, u32 node, pending *stack, int *top) {
    branch fork = branch_at(self, node);
    if (takes_whole(search) && fork.second.rough <= self->reject && is_wholly_within(self, node)) {
        self->ball_count += fork.left.high_tag + fork.right.high_tag;
        fork.inside.count = 0;
        return fork.inside;
    }
    /* The order of two boxes matters only to a bound that tightens. */
    float clear = STORE == STORE_BALL ? self->accept : fmin(self->accept, rough_floor(&self->query, fork.second.rough));
    bool is_close_call = fork.first.rough >= clear;
    if (fork.first.rough > self->reject) {
        fork.inside.count = 0;
    } else if (is_close_call && *top < DEEP_STACK) {
        neighbor left = box_bound(self, 2 * node);
        neighbor right = box_bound(self, 2 * node + 1);
        bool right_first = neighbor_precedes(right, left);
        branch_order(&fork, node, right_first);
        fork.inside.count = holds_better(self, right_first ? right : left) ? fork.inside.count : 0;
        if (!holds_better(self, right_first ? left : right)) {
            return fork.inside;
        }
    } else if (*top >= DEEP_STACK || search.mask.present) {
        if (*top >= DEEP_STACK) {
            branch_order(&fork, node, fork.right.high_tag < fork.left.high_tag);
        }
        fork.inside.count = is_worth_entering(self, search, fork.first) ? fork.inside.count : 0;
    }
    if (fork.second.rough <= self->reject) {
        stack[(*top)++] = fork.second;
    }
    return fork.inside;
}

INLINE void walk_tree(walker *self, search_arguments search) {
    pending stack[STACK_SIZE];
    int top = 0;
    contents inside = without_seed(self, box_contents(self, self->root));
    for (;;) {
        /* "While-while" traversal: finding the next leaf is its own loop, so a warp scans its leaves together. */
        do {
            while (inside.count > LEAF_POINTS) {
                inside = enter_node(self, search, inside.child, stack, &top);
            }
            inside = without_seed(self, inside);
            while (inside.count == 0 && top > 0) {
                pending next = stack[--top];
                if (next.rough <= self->reject && is_worth_entering(self, search, next)) {
                    inside = without_seed(self, box_contents(self, next.box));
                }
            }
        } while (inside.count > LEAF_POINTS);
        if (inside.count == 0) {
            return;
        }
        scan_points(self, search, inside.child, inside.count);
        inside.count = 0;
    }
}

INLINE walker walker_start(GLOBAL const u32 *lowest, GLOBAL const u8 *mask) {
    walker self;
    self.lowest = lowest;
    self.mask = mask;
    return self;
}

INLINE bool has_work(const walker *self) {
    return query_is_valid(&self->query) && self->root != 0;
}

#if STORE == STORE_BALL

WALK_KERNEL
search_balls(search_arguments search, WALK_PARAMETERS, BALL_PARAMETERS) {
    u32 position = (u32)item_number();
    if (position >= search.query_count) {
        return;
    }
    walker self = walker_start(lowest, mask);
    self.query = query_load(search, RECORD_ARGUMENTS, record_at(search, ordered, position));
    u32 row = query_row(&self.query);
    self.root = root_of(search, clouds, roots, row).box;
    self.own_index = takes_whole(search) ? NO_INDEX : own_index_of(search, row);
    self.best.bound.distance = metric_key(ball_limit(search, limits, row));
    self.best.bound.index = NO_INDEX;
    self.seed_start = self.seed_end = 0;
    self.ball = ball_open(search, starts, slots, row);
    self.ball_count = 0;
    if (has_work(&self)) {
        follow_bound(&self);
        walk_tree(&self, search);
        /* A point is always within its own ball. */
        self.ball_count -= takes_whole(search) && search.first_own != NO_INDEX;
    }
    found[row] = self.ball_count;
}

#else

/* Offers the leaf that a greedy descent reaches, widened to k points. The walk then starts with a tight bound, and
 * so has few boxes to put on its stack. */
INLINE void offer_seed(walker *self, search_arguments search, u32 first_position) {
    contents inside = box_contents(self, self->root);
    u32 held = inside.count;
    while (inside.count > LEAF_POINTS) {
        inside = branch_at(self, inside.child).inside;
    }
    u32 count = MIN(MAX(inside.count, search.k + (search.first_own != NO_INDEX)), held);
    u32 start = (u32)MAX((i32)first_position, (i32)(inside.child - (count - inside.count) / 2));
    self->seed_start = MIN(start, first_position + held - count);
    self->seed_end = self->seed_start + count;
    for (start = self->seed_start; start < self->seed_end; start += 32) {
        scan_points(self, search, start, MIN(self->seed_end - start, 32));
    }
}

INLINE void forget_best(walker *self) {
    self->best.vacant = self->best.k;
#if IS_TEAM
    keep_listed(self, 0);
#endif
}

/* From far enough away, float64 gives every point the same distance, and only row numbers decide. A depth-first walk is
 * slow to find the lowest, so it then runs under a limit on the row number, which rises until k points pass. */
INLINE void walk_for_best(walker *self, search_arguments search, u32 first_position) {
    follow_bound(self);
    offer_seed(self, search, first_position);
    u64 distance = self->best.bound.distance;
    bool is_tied = STORE != STORE_SINGLE && self->best.vacant == 0 && distance > 0 &&
                   distance == box_bound(self, self->root).distance;
    u64 row_limit = (u64)search.k + 1;
    do {
        if (is_tied) {
            forget_best(self);
            self->best.bound.index = (u32)MIN(row_limit, (u64)NO_INDEX);
            self->seed_end = 0;
            row_limit *= 4;
        }
        walk_tree(self, search);
    } while (is_tied && self->best.vacant > 0);
}

/* Returns the query's row. */
INLINE u32 find_best(walker *self, search_arguments search, GLOBAL const u32 *clouds, GLOBAL const cloud_root *roots) {
    u32 row = query_row(&self->query);
    cloud_root root = root_of(search, clouds, roots, row);
    self->own_index = own_index_of(search, row);
    self->root = root.box;
    if (has_work(self)) {
        walk_for_best(self, search, root.first_position);
    }
    return row;
}

#define LOCAL_STRIDE (WALK_GROUP + 1) /* odd, so that one heap's slots fall in different banks */
#define WRITE_THREADS 8               /* threads that write one row together */

WALK_KERNEL
search_tree(search_arguments search, WALK_PARAMETERS, GLOBAL u64 *heap_distances, GLOBAL u32 *heap_indices,
            GLOBAL u8 *RESTRICT distances, GLOBAL u8 *RESTRICT indices SIZED_LOCAL_PARAMETER) {
    (void)heap_distances; /* only for a team's list in global memory */
    (void)heap_indices;
    walker self = walker_start(lowest, mask);
#if IS_TEAM
    LOCAL u32 listed;
    if (thread_number() >= TEAM_THREADS) {
        return;
    }
    u32 capacity = team_capacity(search.k);
#if STORE == STORE_TEAM_LOCAL
    self.best = best_start(search, sized_local, (IN_LOCAL u32 *)(sized_local + capacity), 1);
#else
    i64 start = (i64)group_number() * capacity;
    self.best = best_start(search, heap_distances + start, heap_indices + start, 1);
#endif
    self.listed = &listed;
    keep_listed(&self, 0);
    self.query = query_load(search, RECORD_ARGUMENTS, record_at(search, ordered, group_number()));
    u32 row = find_best(&self, search, clouds, roots);
    group_sort(&self.best, self.listed_count, TEAM_THREADS);
    self.best.k = MIN(self.listed_count, search.k);
    best_write(&self.best, search, distances, indices, row, thread_number(), TEAM_THREADS);
#else
    u32 position = (u32)item_number();
#if STORE == STORE_LOCAL
    IN_LOCAL u32 *local_indices = (IN_LOCAL u32 *)(sized_local + search.k * LOCAL_STRIDE);
    self.best = best_start(search, sized_local + thread_number(), local_indices + thread_number(), LOCAL_STRIDE);
#else
    self.best = best_start(search, heap_distances, heap_indices, 0);
#endif
    if (position < search.query_count) {
        self.query = query_load(search, RECORD_ARGUMENTS, record_at(search, ordered, position));
        /* NOLINTNEXTLINE(clang-analyzer-deadcode.DeadStores): the build for k = 1 reads it */
        u32 row = find_best(&self, search, clouds, roots);
        if (STORE == STORE_LOCAL) {
            best_close(&self.best);
            best_sort(&self.best);
        } else {
            best_write(&self.best, search, distances, indices, row, 0, 1);
        }
    }
#if STORE == STORE_LOCAL
    warp_sync();
    u32 lane = thread_number() % WRITE_THREADS;
    for (u32 thread = thread_number() - lane; thread < thread_number() - lane + WRITE_THREADS; thread++) {
        position = group_number() * WALK_GROUP + thread;
        if (position < search.query_count) {
            best_list other = best_start(search, sized_local + thread, local_indices + thread, LOCAL_STRIDE);
            u32 row = record_tag(queries + (i64)record_at(search, ordered, position) * search.quads, search.quads) &
                      ~INVALID_ROW;
            best_write(&other, search, distances, indices, row, lane, WRITE_THREADS);
        }
    }
#endif
#endif
}

#endif
