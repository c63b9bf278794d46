/* Answers a worker's queries with the walk, and picks for each the cheapest way to start it. */
#ifndef SEARCH_CPU_TREE_QUERIES_H
#define SEARCH_CPU_TREE_QUERIES_H

#include <float.h>

#include "search/cpu/tree/walk.h"

#define MOST_PACKET_K 64

INLINE void prefetch_row(const nmst_array *array, i64 row) {
    if (array->data) {
        __builtin_prefetch(array_at(array, row, 0), 1);
        __builtin_prefetch(array_at(array, row, array->columns / 2), 1);
        __builtin_prefetch(array_at(array, row, array->columns - 1), 1);
    }
}

/* The least distance that the root allows, if its children are too far away for float64 to tell apart. Else 0. */
INLINE double tied_distance(const cpu_tree *tree, visitor who, record_shape shape) {
    const tree_node *root = tree_node_at(tree, tree->node_count - 1, shape.d);
    octet bounds;
    measure_ways(who.query, who.period, (const u8 *)root->edges, 2 * (i64)FAN_OUT, shape.d, BOXES, 1, &bounds);
    double least = vec_least(octet_fold(bounds, root->used));
    return root->used & ~octet_within(bounds, least * (1 + 0x1p-46)) ? 0 : least;
}

/* Walks under limits that are likely to hold just over k points, so that the list is sorted only once.
 *
 * Usually the limit is a guess from the last queries, which is widened once, then dropped. Among ties it is a row
 * number, which rises: a depth-first walk is slow to find the lowest rows by itself. */
INLINE void find_best(const walker *self, visitor who, best_list *best, double guess, double margin,
                      record_shape shape) {
    const best_list start = *best;
    i64 k = self->request->k;
    double tied = tied_distance(self->tree, who, shape);
    i64 row_limit = k + 1;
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
        walk_tree(self, who, best, COLLECT_LIST, shape);
        if (best->count >= k || !is_limited) {
            return;
        }
        *best = start;
        row_limit *= 4;
    }
}

INLINE best_list start_query(const walker *self, i64 held) {
    prefetch_row(&self->batch->distances, self->rows[held]);
    prefetch_row(&self->batch->indices, self->rows[held]);
    return best_start(self->request, self->batch->first + self->rows[held], self->items);
}

/* Whether some way round the box may be short enough for the ball. If none is, the open metric finds the same points
 * at the same distances. No difference is larger than that to the farther face. */
INLINE bool reaches_a_face(const double *query, const double *period, double limit, int d) {
    bool reaches = false;
    for (int axis = 0; axis < d; axis++) {
        double around = period[axis] - MAX(query[axis], period[axis] - query[axis]);
        reaches |= around * around <= limit; /* never on an open axis, where it is NaN */
    }
    return reaches;
}

/* False if the packet's queries had better walk alone. It may not reach a face, since its box is measured as open. */
INLINE bool gather_nearby(const walker *self, i64 first, double limit, nearby_list *nearby, record_shape shape) {
    const double *queries = self->queries + first * shape.d;
    const double *period = self->request->points.period;
    best_list widest = best_start(self->request, 0, NULL);
    widest.limit = limit;
    packet all = {0};
    nearby->count = 0;
    if (!packet_start(&all, queries, &widest, shape.d) ||
        (period && (reaches_a_face(all.low, period, widest.limit, shape.d) ||
                    reaches_a_face(all.high, period, widest.limit, shape.d)))) {
        return false;
    }
    walk_tree(self, (visitor){.packet = &all, .nearby = nearby}, &widest, COLLECT_NEARBY, shape);
    nearby_close(nearby, shape.d);
    return nearby->count <= MOST_NEARBY;
}

/* Packets gather under the guess, for as long as most of their queries find enough that way. */
INLINE void answer_lists(const walker *self, i64 count, const double *period, record_shape shape) {
    i64 k = self->request->k;
    double margin = pow(1 + 2.5 / sqrt((double)k), 2.0 / shape.d);
    double guess = 0;
    nearby_list nearby;
    nearby.count = 0;
    double reach = -1; /* of `nearby`, if it was gathered */
    int credit = shape.d <= PACKET_AXES && !period && k <= MOST_PACKET_K ? 2 * PACKET_SIZE : 0;
    for (i64 held = 0; held < count; held++) {
        if (shape.d <= PACKET_AXES && !period && held % PACKET_SIZE == 0) {
            reach = guess > 0 ? MIN(guess * margin, self->request->limit) : self->request->limit;
            bool is_tried = credit > 0 && held + PACKET_SIZE <= count && reach < DBL_MAX;
            reach = is_tried && gather_nearby(self, held, reach, &nearby, shape) ? reach : -1;
            credit -= is_tried && reach < 0 && guess > 0 && nearby.count > 0 ? PACKET_SIZE : 0;
        }
        const double *query = self->queries + held * shape.d;
        best_list best = start_query(self, held);
        bool is_done = !point_is_valid(query, shape.d);
        if (shape.d <= PACKET_AXES && !period && !is_done && reach >= 0) {
            best_list tried = best;
            tried.limit = reach;
            tried.trigger = best_room(k);
            nearby_offer(&nearby, query, &tried, shape.d);
            is_done = tried.count >= k || reach == best.limit;
            best = is_done ? tried : best;
            credit += is_done ? 1 : -2;
        }
        if (!is_done) {
            find_best(self, (visitor){.query = query, .period = period}, &best, guess, margin, shape);
        }
        best_write(&best, self->batch, self->rows[held]);
        double last = best.count >= k ? best.items[k - 1].distance : 0;
        guess = last < 2 * guess && guess < 2 * last ? 0.5 * (guess + last) : last;
    }
}

INLINE void write_single(const search_batch *batch, int form, u32 shift, i64 row, double distance, u32 index) {
    element_store_index(array_at(&batch->indices, row, 0), batch->indices.type, index + (index != NO_INDEX) * shift);
    if (batch->distances.data) {
        element_store_real(array_at(&batch->distances, row, 0), batch->distances.type,
                           index == NO_INDEX ? INFINITY : metric_report(distance, form));
    }
}

/* Returns the leaves that it had to spare: 0 if the packet was given up, and nothing was written. */
INLINE int answer_packet(const walker *self, i64 first, record_shape shape) {
    const search_batch batch = *self->batch;
    const double *queries = self->queries + first * shape.d;
    best_list shared = best_start(self->request, 0, NULL);
    packet all;
    for (i64 lane = 0; !self->is_in_order && lane < PACKET_SIZE; lane++) {
        start_query(self, first + lane);
    }
    if (!packet_start(&all, queries, &shared, shape.d)) {
        return 0;
    }
    walk_tree(self, (visitor){.packet = &all}, &shared, COLLECT_PACKET, shape);
    for (i64 lane = 0; all.leaves_left > 0 && lane < PACKET_SIZE; lane++) {
        u32 index = point_is_valid(queries + lane * shape.d, shape.d) ? (u32)all.indices[lane] : NO_INDEX;
        write_single(&batch, self->request->form, self->request->numbering.shift, self->rows[first + lane],
                     all.distances[lane], index);
    }
    return all.leaves_left;
}

/* For one neighbour. Packets are tried for as long as they save time, which `credit` counts in leaves. */
INLINE void answer_singles(const walker *self, i64 count, record_shape shape) {
    bool may_share = shape.d <= PACKET_AXES && !self->request->skip_own_index && self->batch->indices.columns == 1;
    int credit = may_share ? 2 * PACKET_WORTH : 0;
    for (i64 first = 0; first < count; first += PACKET_SIZE) {
        if (shape.d <= PACKET_AXES && credit > 0 && first + PACKET_SIZE <= count) {
            int spare = answer_packet(self, first, shape);
            credit += (spare ? PACKET_WORTH : 0) - (PACKET_LEAVES - spare);
            if (spare) {
                continue;
            }
        }
        for (i64 held = first; held < MIN(first + PACKET_SIZE, count); held++) {
            visitor who = {.query = self->queries + held * shape.d};
            best_list best = start_query(self, held);
            if (point_is_valid(who.query, shape.d)) {
                walk_tree(self, who, &best, COLLECT_SINGLE, shape);
            }
            best_write(&best, self->batch, self->rows[held]);
        }
    }
}

INLINE void walk_ball(const walker *self, visitor who, best_list *ball, record_shape shape) {
    if (self->request->goal == GOAL_FILL || self->request->mask) {
        walk_tree(self, who, ball, COLLECT_BALL, shape);
    } else {
        walk_tree(self, who, ball, COLLECT_COUNT, shape);
        /* A point is always within its own ball. */
        ball->count -= self->request->skip_own_index;
    }
}

/* Sorted queries' rows lie anywhere, so a row's output is fetched while the query before it walks. */
INLINE void prefetch_ball(const walker *self, i64 held, i64 count) {
    const search_batch *batch = self->batch;
    i64 next = self->rows[MIN(held + 1, count - 1)];
    if (self->request->goal == GOAL_COUNT) {
        prefetch_row(&batch->indices, next);
        return;
    }
    prefetch_row(&batch->offsets, next);
    prefetch_row(&batch->offsets, next + 1);
    i64 start = array_index(&batch->offsets, self->rows[held]) - batch->first_entry;
    i64 end = start + MIN(batch_row_length(batch, self->rows[held]), MOST_RANKED);
    for (i64 entry = start; entry < end; entry += 8) {
        prefetch_row(&batch->distances, entry);
        prefetch_row(&batch->indices, entry);
    }
}

INLINE double widest_limit(const walker *self, i64 first) {
    double widest = self->batch->limits ? 0 : self->request->limit;
    for (i64 lane = 0; self->batch->limits && lane < PACKET_SIZE; lane++) {
        widest = MAX(widest, self->batch->limits[self->rows[first + lane]]);
    }
    return widest;
}

/* Packets are tried for as long as most of them succeed. */
INLINE void answer_balls(const walker *self, i64 count, record_shape shape) {
    const double *period = self->request->points.period;
    nearby_list nearby;
    bool is_gathered = false;
    int credit = 2;
    for (i64 held = 0; held < count; held++) {
        if (shape.d <= PACKET_AXES && held % PACKET_SIZE == 0) {
            bool is_tried = credit > 0 && held + PACKET_SIZE <= count;
            is_gathered = is_tried && gather_nearby(self, held, widest_limit(self, held), &nearby, shape);
            credit += is_gathered ? 1 : -(is_tried && nearby.count > 0);
        }
        const double *query = self->queries + held * shape.d;
        prefetch_ball(self, held, count);
        best_list ball = ball_start(self->request, self->batch, self->rows[held], self->items);
        bool is_valid = point_is_valid(query, shape.d);
        if (shape.d <= PACKET_AXES && is_valid && is_gathered) {
            nearby_scan(&nearby, query, &ball, shape.d);
        } else if (is_valid && period && reaches_a_face(query, period, ball.limit, shape.d)) {
            walk_ball(self, (visitor){.query = query, .period = period}, &ball, shape);
        } else if (is_valid) {
            walk_ball(self, (visitor){.query = query}, &ball, shape);
        }
        ball_write(&ball, self->batch, self->rows[held], self->is_mismatched);
    }
}

#endif
