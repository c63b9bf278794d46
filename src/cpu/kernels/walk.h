/* The tree walk: one query at a time, nearest child first, with a node's children or a leaf's points across the
 * vector lanes. It knows the metric through distance.h and the collector through best.h. */
#ifndef CPU_KERNELS_WALK_H
#define CPU_KERNELS_WALK_H

#include "cpu/kernels/best.h"
#include "cpu/kernels/distance.h"

INLINE void scan_leaf(const cpu_tree *tree, u32 start, int size, const double *query, best_list *best, bool single,
                      record_shape shape) {
    const u8 *coordinates = tree->coordinates + start * (shape.d * real_bytes(shape.wide));
    u32 present = (u32)(((u64)1 << size) - 1);
    double distances[LEAF_SIZE];
    vec least = vec_splat(INFINITY);
    u32 bits = 0;
    for (int first = 0; first < size; first += 16) {
        octet pair[2];
        measure_octets(query, coordinates + first * real_bytes(shape.wide), size, shape.d,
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
    best_offer(best, distances, bits & present, tree->rows + start, 0, single);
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

INLINE void walk_tree(const walker *self, const double *query, best_list *best, bool single, record_shape shape) {
    const cpu_tree *tree = self->tree;
    walk_frame *top = self->frames;
    i64 number = tree->node_count - 1;
    for (;;) {
        const tree_node *node = tree_node_at(tree, number, shape.d);
        octet bounds;
        measure_octets(query, (const u8 *)node->edges, 2 * (i64)FAN_OUT, shape.d, BOXES, 1, &bounds);
        u32 waiting = self->alive ? self->alive[number] : node->used;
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
            double bound = vec_least(octet_fold(bounds, waiting));
            int lane = nearest_child(node, octet_within(bounds, bound) & waiting);
            waiting &= ~(1U << lane);
            if (!best_admits(best, bound, node->lowest[lane])) {
                waiting = 0;
            } else if (node->size[lane]) {
                scan_leaf(tree, node->child[lane], node->size[lane], query, best, single, shape);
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

INLINE void prefetch_row(const nmst_array *array, i64 row) {
    if (array->data) {
        __builtin_prefetch(array_at(array, row, 0), 1);
        __builtin_prefetch(array_at(array, row, array->columns / 2), 1);
        __builtin_prefetch(array_at(array, row, array->columns - 1), 1);
    }
}

/* The least distance that the root allows, if its children are too far away for float64 to tell apart. Else 0. */
INLINE double tied_distance(const cpu_tree *tree, const double *query, record_shape shape) {
    const tree_node *root = tree_node_at(tree, tree->node_count - 1, shape.d);
    octet bounds;
    measure_octets(query, (const u8 *)root->edges, 2 * (i64)FAN_OUT, shape.d, BOXES, 1, &bounds);
    double least = vec_least(octet_fold(bounds, root->used));
    return root->used & ~octet_within(bounds, least * (1 + 0x1p-46)) ? 0 : least;
}

/* Walks under limits that are likely to hold just over k points, so that the list is sorted only once.
 *
 * Usually the limit is a guess from the last queries, which is widened once, then dropped. Among ties it is a row
 * number, which rises: a depth-first walk is slow to find the lowest rows by itself. */
INLINE void find_best(const walker *self, const double *query, best_list *best, double guess, double margin,
                      record_shape shape) {
    const best_list start = *best;
    i64 k = self->request->k;
    double tied = tied_distance(self->tree, query, shape);
    i64 row_limit = 2 * k;
    for (int attempt = 0;; attempt++) {
        double limit = guess * (attempt ? margin * margin * margin : margin);
        bool is_limited = attempt < 2 && limit > 0 && limit < start.limit;
        if (tied > 0) {
            limit = tied;
            is_limited = row_limit < self->request->points.count && tied <= start.limit;
        }
        if (is_limited) {
            best->limit = limit;
            best->limit_index = tied > 0 ? (u32)row_limit : NO_INDEX;
            best->trigger = best_room(k);
        }
        walk_tree(self, query, best, false, shape);
        if (best->count >= k || !is_limited) {
            return;
        }
        *best = start;
        row_limit *= 4;
    }
}

INLINE void walk_queries(const walker *self, i64 count, bool single, record_shape shape) {
    i64 k = self->request->k;
    double margin = single ? 1 : pow(1 + 2.5 / sqrt((double)k), 2.0 / shape.d);
    double guess = 0;
    for (i64 i = 0; i < count; i++) {
        i64 row = self->rows[i];
        const double *query = self->queries + i * shape.d;
        prefetch_row(&self->batch->distances, row);
        prefetch_row(&self->batch->indices, row);
        best_list best = best_start(self->request, self->batch->first + row, self->items);
        if (point_is_valid(query, shape.d)) {
            if (single) {
                walk_tree(self, query, &best, true, shape);
            } else {
                find_best(self, query, &best, guess, margin, shape);
            }
        }
        best_write(&best, self->batch, row);
        if (!single) {
            double last = best.count >= k ? best.items[k - 1].distance : 0;
            guess = last < 2 * guess && guess < 2 * last ? 0.5 * (guess + last) : last;
        }
    }
}

#endif
