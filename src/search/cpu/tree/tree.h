/* The CPU's tree: an 8-wide BVH with tight boxes, whose leaves store their points axis by axis. */
#ifndef SEARCH_CPU_TREE_TREE_H
#define SEARCH_CPU_TREE_TREE_H

#include "search/cpu/tree/order.h"
#include "search/engine.h"

#define FAN_OUT 8

typedef struct {
    u32 child[FAN_OUT];  /* a node's number, or a leaf's first position */
    u32 lowest[FAN_OUT]; /* the lowest row number in each child, for pruning ties */
    u32 held[FAN_OUT];   /* the number of points in each child, for counting it whole */
    u8 size[FAN_OUT];    /* a leaf's number of points; 0 for a node */
    u8 used;             /* a bit for each child */
    /* For each axis, FAN_OUT low edges then FAN_OUT high edges. */
    _Alignas(64) double edges[];
} tree_node;

typedef struct {
    structure base;
    record_shape shape;
    u8 *coordinates; /* a leaf of c points at position p has its axis j at p·d + j·c */
    u32 *rows;       /* shares the allocation of `coordinates` */
    u8 *nodes;       /* children come before their parent */
    i64 node_count;
    int height;
} cpu_tree;

INLINE i64 tree_node_bytes(int d) {
    return (i64)sizeof(tree_node) + (i64)d * 2 * FAN_OUT * (i64)sizeof(double);
}

INLINE tree_node *tree_node_at(const cpu_tree *tree, i64 number, int d) {
    return (tree_node *)(tree->nodes + number * tree_node_bytes(d));
}

/* On failure too, the owner frees `coordinates` and `nodes`. */
nmst_status cpu_tree_build(cpu_tree *tree, call *owner, const point_set *points, bool wide);

/* For each node, the children that still hold a point under the mask. */
nmst_status cpu_tree_mark_alive(const cpu_tree *tree, call *owner, const nmst_array *mask, u8 *alive);

#endif
