#include "search/cpu/tree/tree.h"

#include <string.h>

#include "base/memory.h"
#include "base/pool.h"
#include "math/curve.h"

enum {
    FILL_STEP = 64
};

typedef struct {
    u32 child;
    u16 height;
    u8 size;
} member;

/* Neighbouring subtrees that will share a parent. */
typedef struct {
    member members[FAN_OUT];
    int count;
    u32 depth; /* of the boundary before the group */
} group;

static u32 depth_at(const ordering *order, u32 position) {
    return position < order->valid ? curve_final_depth(order->depths[position], position) : 0;
}

/* The end of the largest subtree that starts here and fits in a leaf. */
static u32 leaf_end(const ordering *order, u32 start) {
    u32 own = depth_at(order, start);
    u32 end = start + 1;
    u32 shallowest = UINT32_MAX;
    for (u32 position = start + 1; position <= start + LEAF_SIZE && shallowest > own; position++) {
        u32 depth = depth_at(order, position);
        end = depth < shallowest ? position : end;
        shallowest = MIN(shallowest, depth);
    }
    return end;
}

/* Replaces the group's members by one new node. */
static void wrap(cpu_tree *tree, group *siblings) {
    tree_node *node = tree_node_at(tree, tree->node_count, tree->shape.d);
    memset(node, 0, sizeof *node);
    int height = 0;
    for (int i = 0; i < siblings->count; i++) {
        node->child[i] = siblings->members[i].child;
        node->size[i] = siblings->members[i].size;
        height = MAX(height, siblings->members[i].height);
    }
    node->used = (u8)((1U << siblings->count) - 1);
    siblings->members[0] = (member){(u32)tree->node_count++, (u16)(height + 1), 0};
    siblings->count = 1;
}

/* Only a group of more than half a node is ever wrapped here, which bounds the number of nodes. */
static void join(cpu_tree *tree, group *left, group *right) {
    while (left->count + right->count > FAN_OUT) {
        wrap(tree, left->count >= right->count ? left : right);
    }
    memcpy(left->members + left->count, right->members, (size_t)right->count * sizeof(member));
    left->count += right->count;
}

/* Builds the nodes bottom-up with a stack, like an operator-precedence parser: a deeper split binds tighter. */
static void link_leaves(cpu_tree *tree, const ordering *order, const u8 *sizes, i64 leaf_count, group *stack) {
    group *top = stack;
    *top = (group){.count = 0};
    u32 start = 0;
    for (i64 leaf = 0; leaf < leaf_count; leaf++) {
        top += leaf > 0;
        *top = (group){{{start, 0, sizes[leaf]}}, 1, depth_at(order, start)};
        start += sizes[leaf];
        for (u32 next = depth_at(order, start); top > stack && top->depth > next; top--) {
            join(tree, top - 1, top);
        }
    }
    wrap(tree, stack);
    tree->height = stack->members[0].height;
}

typedef struct {
    cpu_tree *tree;
    const u8 *records;
} filling;

INLINE void fill_leaf(const filling *job, tree_node *node, int lane, record_shape shape) {
    i64 size = node->size[lane];
    const u8 *records = job->records + node->child[lane] * record_bytes(shape);
    u8 *coordinates = job->tree->coordinates + node->child[lane] * (shape.d * real_bytes(shape.wide));
    for (i64 axis = 0; axis < shape.d; axis++) {
        double low = INFINITY;
        double high = -INFINITY;
        for (i64 i = 0; i < size; i++) {
            double x = real_load(records + i * record_bytes(shape), axis, shape.wide);
            real_store(coordinates, axis * size + i, shape.wide, x);
            low = MIN(low, x);
            high = MAX(high, x);
        }
        node->edges[2 * axis * FAN_OUT + lane] = low;
        node->edges[(2 * axis + 1) * FAN_OUT + lane] = high;
    }
    u32 lowest = NO_INDEX;
    for (i64 i = 0; i < size; i++) {
        u32 row = record_row(records + i * record_bytes(shape), shape);
        job->tree->rows[node->child[lane] + i] = row;
        lowest = MIN(lowest, row);
    }
    node->lowest[lane] = lowest;
    node->held[lane] = (u32)size;
}

static void fill_leaves(void *context, i64 first, i64 end, int worker) {
    (void)worker;
    const filling *job = context;
    record_shape shape = job->tree->shape;
    for (i64 number = first; number < end; number++) {
        tree_node *node = tree_node_at(job->tree, number, shape.d);
        memset(node->edges, 0, (size_t)tree_node_bytes(shape.d) - sizeof *node);
        for (int lane = 0; lane < FAN_OUT; lane++) {
            if (node->size[lane]) {
                WITH_SHAPE(shape, fill_leaf, job, node, lane);
            }
        }
    }
}

static void enclose(tree_node *node, int lane, const tree_node *child, int d) {
    int count = bit_length(child->used);
    for (i64 side = 0; side < 2 * (i64)d; side++) {
        const double *edges = child->edges + side * FAN_OUT;
        double edge = edges[0];
        for (int i = 1; i < count; i++) {
            edge = side % 2 ? MAX(edge, edges[i]) : MIN(edge, edges[i]);
        }
        node->edges[side * FAN_OUT + lane] = edge;
    }
    node->lowest[lane] = NO_INDEX;
    for (int i = 0; i < count; i++) {
        node->lowest[lane] = MIN(node->lowest[lane], child->lowest[i]);
        node->held[lane] += child->held[i];
    }
}

static nmst_status link_nodes(cpu_tree *tree, call *owner, const ordering *order) {
    u8 *sizes = order->spare;
    i64 leaf_count = 0;
    u32 deepest = 0;
    for (u32 start = 0; start < order->valid; start += sizes[leaf_count++]) {
        if (call_stops_at(owner, leaf_count)) {
            return call_status(owner);
        }
        sizes[leaf_count] = (u8)(leaf_end(order, start) - start);
        deepest = order->depths[start] != DEPTH_TIED ? MAX(deepest, order->depths[start]) : deepest;
    }
    /* Depths rise strictly along the stack, and splitting by position adds at most 32. */
    group *stack = memory_allocate((deepest + 34) * (i64)sizeof *stack);
    tree->nodes = memory_allocate((leaf_count / (FAN_OUT / 2) + 1) * tree_node_bytes(tree->shape.d));
    bool allocated = stack && tree->nodes;
    if (allocated) {
        link_leaves(tree, order, sizes, leaf_count, stack);
    }
    memory_free(stack);
    return allocated ? NMST_OK : NMST_ERROR_MEMORY;
}

static nmst_status build_from(cpu_tree *tree, call *owner, ordering *order) {
    int d = order->shape.d;
    tree->shape = order->shape;
    TRY(link_nodes(tree, owner, order));
    tree->coordinates = order->spare;
    tree->rows = (u32 *)(order->spare + order->valid * d * real_bytes(order->shape.wide));
    order->spare = NULL;
    filling job = {tree, order->records};
    TRY(pool_run(owner, owner->threads, tree->node_count, FILL_STEP, fill_leaves, &job));
    for (i64 number = 0; number < tree->node_count && !call_stops_at(owner, number); number++) {
        tree_node *node = tree_node_at(tree, number, d);
        for (int lane = 0; node->used >> lane; lane++) {
            if (!node->size[lane]) {
                enclose(node, lane, tree_node_at(tree, node->child[lane], d), d);
            }
        }
    }
    return call_status(owner);
}

nmst_status cpu_tree_build(cpu_tree *tree, call *owner, const point_set *points, bool wide) {
    ordering order;
    nmst_status status = order_points(owner, owner->threads, points, 0, points->count, wide, ORDER_FOR_TREE, &order);
    if (status == NMST_OK) {
        status = build_from(tree, owner, &order);
    }
    order_free(&order);
    return status;
}

nmst_status cpu_tree_mark_alive(const cpu_tree *tree, call *owner, const nmst_array *mask, u8 *alive) {
    for (i64 number = 0; number < tree->node_count && !call_stops_at(owner, number); number++) {
        const tree_node *node = tree_node_at(tree, number, tree->shape.d);
        alive[number] = 0;
        for (int lane = 0; node->used >> lane; lane++) {
            bool holds = !node->size[lane] && alive[node->child[lane]];
            for (u32 i = 0; i < node->size[lane] && !holds; i++) {
                holds = !*array_at(mask, tree->rows[node->child[lane] + i], 0);
            }
            alive[number] |= (u8)(holds << lane);
        }
    }
    return call_status(owner);
}
