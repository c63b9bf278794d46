/* BVH traversal by rough distances alone, with one thread for each query. It has a collector scan every leaf that the
 * collector's bound does not reject, and may give up. It takes no mask.
 *
 * A kernel file includes this, and defines `struct collector` and scan_leaf. A thread finds a few leaves before
 * it scans them, so that the threads of a warp seldom wait for each other at either task. */
#ifndef SEARCH_GPU_TREE_ROUGH_WALK_H
#define SEARCH_GPU_TREE_ROUGH_WALK_H

#include "search/gpu/tree/grades.h"

#define STACK_SIZE 48

typedef struct {
    u32 record;
    query_point query;
    u32 root;   /* 0 if there is nothing to find */
    u32 limit;  /* the search's own, as a grade */
    u32 reject; /* no neighbour has a higher grade */
    bool has_failed;
} walker;

typedef struct collector collector;

/* May lower the walker's reject. Returns whether to go on. */
INLINE bool scan_leaf(collector *self, walker *walk, graded_box leaf);

INLINE walker walker_start(search_arguments search, u32 position, WALK_PARAMETERS) {
    (void)lowest;
    (void)mask;
    u32 record = record_at(search, ordered, position);
    walker self = {record, query_load(search, RECORD_ARGUMENTS, record)};
    self.root = query_is_valid(&self.query) ? root_of(search, clouds, roots, query_row(&self.query)).box : 0;
    self.reject = self.limit = grade_of(rough_ceiling(&self.query, rough_of(&self.query, search.limit)));
    return self;
}

/* `count` gets the number of its points. */
INLINE graded_box grade_box(const walker *self, u32 box, u32 *count) {
    sighting seen = sight(&self->query, box_at(&self->query, box), TO_BOX);
    graded_box graded = {(grade_of(seen.rough) & ~COUNT_BITS) | MIN(seen.high_tag, LEAF_POINTS + 1U), seen.tag};
    *count = seen.high_tag;
    return graded;
}

INLINE bool is_reached(const walker *self, graded_box box) {
    return box.grade <= (self->reject | COUNT_BITS);
}

INLINE bool is_node(graded_box box) {
    return (box.grade & COUNT_BITS) > LEAF_POINTS;
}

INLINE u32 leaf_size(graded_box leaf) {
    return leaf.grade & COUNT_BITS;
}

/* A leaf's points may be read SCAN_STEP at a time, past its end, for the points are padded. */
INLINE sighting sight_point(const walker *self, graded_box leaf, u32 number) {
    return sight(&self->query, point_at(&self->query, leaf.child) + number * query_quads(&self->query), TO_POINT);
}

/* The grades of a small box near the query. */
typedef struct {
    u32 near;
    u32 far;
    bool has_enough; /* points, so that `far` bounds the neighbours; or else it has them all */
} home_box;

/* A greedy descent, which gives a walk its first bound. The walk then has few boxes to put on its stack. */
INLINE home_box find_home(const walker *self, u32 wanted) {
    u32 box = self->root;
    u32 counts[2];
    graded_box inside = grade_box(self, box, counts);
    bool has_enough = counts[0] >= wanted;
    while (is_node(inside)) {
        graded_box left = grade_box(self, 2 * inside.child, counts);
        graded_box right = grade_box(self, 2 * inside.child + 1, counts + 1);
        bool goes_right = right.grade < left.grade;
        /* A few stray points, such as outliers, are passed by. */
        if ((goes_right ? counts[1] : counts[0]) < wanted) {
            if (counts[0] + counts[1] <= 4 * wanted + 2 * LEAF_POINTS) {
                break;
            }
            goes_right = !goes_right;
        }
        box = 2 * inside.child + goes_right;
        inside = goes_right ? right : left;
    }
    home_box home = {inside.grade & ~COUNT_BITS,
                     grade_of(sight(&self->query, box_at(&self->query, box), TO_FAR_CORNER).rough), has_enough};
    return home;
}

typedef struct {
    graded_box next; /* with the grade 0 if it is no box */
    int depth;
    graded_box *stack;
} walk_place;

/* Lists up to `most` more leaves, nearer child first. */
INLINE u32 find_leaves(walker *self, walk_place *at, graded_box *leaves, u32 most) {
    u32 count = 0;
    at->next.grade = is_reached(self, at->next) ? at->next.grade : 0;
    while (count < most && (at->next.grade || at->depth > 0) && at->depth < STACK_SIZE) {
        if (!at->next.grade) {
            at->next = at->stack[--at->depth];
            at->next.grade = is_reached(self, at->next) ? at->next.grade : 0;
        }
        if (is_node(at->next)) {
            u32 unused;
            graded_box left = grade_box(self, 2 * at->next.child, &unused);
            graded_box right = grade_box(self, 2 * at->next.child + 1, &unused);
            bool goes_right = right.grade < left.grade;
            graded_box other = goes_right ? left : right;
            if (is_reached(self, other)) {
                at->stack[at->depth++] = other;
            }
            at->next = goes_right ? right : left;
            at->next.grade = is_reached(self, at->next) ? at->next.grade : 0;
        }
        if (at->next.grade && !is_node(at->next)) {
            leaves[count++] = at->next;
            at->next.grade = 0;
        }
    }
    self->has_failed |= at->depth >= STACK_SIZE;
    return count;
}

INLINE void walk_tree(walker *self, selection_arguments job, collector *found) {
    graded_box stack[STACK_SIZE];
    graded_box leaves[MOST_FOUND_LEAVES];
    u32 unused;
    walk_place at = {grade_box(self, self->root, &unused), 0, stack};
    bool goes_on = true;
    for (u32 most = job.first_leaves; goes_on && !self->has_failed; most = job.later_leaves) {
        u32 count = find_leaves(self, &at, leaves, most);
        goes_on = count > 0;
        for (u32 i = 0; goes_on && i < count;) {
            graded_box leaf;
            do {
                leaf = leaves[i++];
            } while (i < count && !is_reached(self, leaf));
            goes_on = !is_reached(self, leaf) || scan_leaf(found, self, leaf);
        }
    }
}

#endif
