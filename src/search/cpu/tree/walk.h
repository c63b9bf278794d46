/* The tree walk: nearest child first, with a node's children or a leaf's points across the vector lanes. It knows the
 * metric through cpu/simd/distance.h, and the collectors through search/cpu/best.h, packet.h, search/cpu/ball.h and
 * nearby.h. */
#ifndef SEARCH_CPU_TREE_WALK_H
#define SEARCH_CPU_TREE_WALK_H

#include "search/cpu/tree/nearby.h"

enum {
    NODES_BETWEEN_CHECKS = 256
};

typedef enum {
    COLLECT_LIST,
    COLLECT_SINGLE,
    COLLECT_PACKET,
    COLLECT_NEARBY, /* from here on the limit is fixed, so any order will do */
    COLLECT_BALL,
    COLLECT_COUNT /* a ball that holds nothing and leaves nothing out, and so takes whole boxes */
} collector;

/* Who walks: one query, or a packet of them. */
typedef struct {
    const double *query;
    packet *packet;
    const double *period;
    nearby_list *nearby;
} visitor;

INLINE void scan_leaf(const u8 *coordinates, const u32 *rows, int size, visitor who, best_list *best, collector kind,
                      record_shape shape) {
    bool single = kind == COLLECT_SINGLE;
    u32 present = (u32)(((u64)1 << size) - 1);
    double distances[LEAF_SIZE];
    vec least = vec_splat(INFINITY);
    u32 bits = 0;
    if (single) {
        __builtin_prefetch(rows);
        __builtin_prefetch(rows + size - 1);
    }
    for (int first = 0; first < size; first += 16) {
        octet pair[2];
        measure_ways(who.query, who.period, coordinates + first * real_bytes(shape.wide), size, shape.d,
                     shape.wide ? WIDE_POINTS : NARROW_POINTS, 2, pair);
        for (int i = 0; i < 2; i++) {
            int at = first + 8 * i;
            octet_store(distances + at, pair[i]);
            if (single) {
                least = vec_min(least, octet_fold(pair[i], present >> at));
            } else {
                bits |= octet_within(pair[i], best->limit) << at;
            }
        }
    }
    if (single) {
        double limit = best_leaves_some_out(best) ? best->limit : vec_least(least);
        if (limit > best->limit) {
            return;
        }
        for (int first = 0; first < size; first += 16) {
            bits |= octet_within(octet_load(distances + first), limit) << first;
            bits |= octet_within(octet_load(distances + first + 8), limit) << (first + 8);
        }
    }
    if (kind == COLLECT_COUNT) {
        best->count += count_ones(bits & present);
    } else if (kind == COLLECT_BALL) {
        ball_offer(best, distances, bits & present, rows, 0, false);
    } else {
        best_offer(best, distances, bits & present, rows, 0, single);
    }
}

/* Among equally near children, the one with the lowest row number. */
INLINE int nearest_child(const tree_node *node, u32 nearest) {
    int lane = __builtin_ctz(nearest);
    while ((nearest &= nearest - 1)) {
        int other = __builtin_ctz(nearest);
        lane = node->lowest[other] < node->lowest[lane] ? other : lane;
    }
    return lane;
}

/* Counts the children that lie wholly within the ball, and returns their bits. */
INLINE u32 count_whole(const tree_node *node, visitor who, best_list *ball, int d) {
    octet farthest;
    measure_ways(who.query, who.period, (const u8 *)node->edges, 2 * (i64)FAN_OUT, d, FAR_CORNERS, 1, &farthest);
    u32 whole = octet_within(farthest, ball->limit) & node->used;
    for (u32 rest = whole; rest; rest &= rest - 1) {
        ball->count += node->held[__builtin_ctz(rest)];
    }
    return whole;
}

INLINE void walk_tree(const walker *self, visitor who, best_list *best, collector kind, record_shape shape) {
    const cpu_tree *tree = self->tree;
    walk_frame *top = self->frames;
    bool is_ball = kind >= COLLECT_NEARBY;
    i64 number = tree->node_count - 1;
    /* One walk may visit the whole tree, so it must notice a cancelled call by itself. */
    for (u32 visits = 1; visits % NODES_BETWEEN_CHECKS || !pool_should_stop(); visits++) {
        const tree_node *node = tree_node_at(tree, number, shape.d);
        if (kind == COLLECT_SINGLE) {
            __builtin_prefetch(node->child); /* a lone walk finds little in the cache */
        }
        octet bounds;
        if (kind == COLLECT_PACKET || kind == COLLECT_NEARBY) {
            bounds = packet_gaps(who.packet, (const u8 *)node->edges, 2 * (i64)FAN_OUT, shape.d, BOXES);
        } else {
            measure_ways(who.query, who.period, (const u8 *)node->edges, 2 * (i64)FAN_OUT, shape.d, BOXES, 1, &bounds);
        }
        *self->visited += 2 * (i64)FAN_OUT;
        u32 waiting = self->alive ? self->alive[number] : node->used;
        if (kind == COLLECT_COUNT) {
            waiting &= ~count_whole(node, who, best, shape.d);
        }
        for (;;) {
            waiting &= octet_within(bounds, best->limit);
            if (!waiting) {
                if (top == self->frames) {
                    return;
                }
                top--;
                node = top->node;
                bounds = octet_load(top->bounds);
                waiting = top->waiting;
                continue;
            }
            double bound = is_ball ? 0 : vec_least(octet_fold(bounds, waiting));
            int lane = is_ball ? __builtin_ctz(waiting) : nearest_child(node, octet_within(bounds, bound) & waiting);
            waiting &= ~(1U << lane);
            if (!is_ball && !best_admits(best, bound, node->lowest[lane])) {
                waiting = 0;
            } else if (node->size[lane]) {
                const u8 *coordinates = tree->coordinates + node->child[lane] * (shape.d * real_bytes(shape.wide));
                const u32 *rows = tree->rows + node->child[lane];
                *self->visited +=
                    (i64)node->size[lane] * (kind == COLLECT_PACKET || kind == COLLECT_NEARBY ? PACKET_SIZE : 1);
                if (kind == COLLECT_NEARBY) {
                    nearby_gather(who.nearby, who.packet, coordinates, rows, node->size[lane], best->limit, shape);
                    if (who.nearby->count > MOST_NEARBY) {
                        return;
                    }
                    continue;
                }
                if (kind != COLLECT_PACKET) {
                    scan_leaf(coordinates, rows, node->size[lane], who, best, kind, shape);
                    continue;
                }
                packet_scan(who.packet, coordinates, rows, node->size[lane], best, shape);
                if (who.packet->leaves_left == 0) {
                    return;
                }
            } else {
                octet_store(top->bounds, bounds);
                top->node = node;
                top->waiting = waiting;
                top += waiting != 0;
                number = node->child[lane];
                break;
            }
        }
    }
}

#endif
