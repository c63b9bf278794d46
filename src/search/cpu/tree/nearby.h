/* Packet traversal under a fixed limit. Nearby queries walk the tree once, as their bounding box, and gather the
 * points in reach of it. Each query then scans that flat list, which takes far fewer branches than its own walk. */
#ifndef SEARCH_CPU_TREE_NEARBY_H
#define SEARCH_CPU_TREE_NEARBY_H

#include "search/cpu/ball.h"
#include "search/cpu/tree/packet.h"

/* With more points than this, the packet is spread too widely, and its queries walk alone. */
#define MOST_NEARBY 1024
#define NEARBY_ROOM (MOST_NEARBY + LEAF_SIZE + BLOCK_SIZE)

typedef struct {
    _Alignas(64) double coordinates[PACKET_AXES][NEARBY_ROOM];
    u32 rows[NEARBY_ROOM];
    int count;
} nearby_list;

INLINE void nearby_gather(nearby_list *self, const packet *all, const u8 *coordinates, const u32 *rows, int size,
                          double limit, record_shape shape) {
    int count = self->count;
    for (u32 bits = packet_reached(all, coordinates, size, limit, shape); bits; bits &= bits - 1, count++) {
        int position = __builtin_ctz(bits);
        for (int axis = 0; axis < shape.d; axis++) {
            self->coordinates[axis][count] = real_load(coordinates, axis * size + position, shape.wide);
        }
        self->rows[count] = rows[position];
    }
    self->count = count;
}

/* Pads the list to whole blocks, with points that pass no test. */
INLINE void nearby_close(nearby_list *self, int d) {
    for (int i = self->count; i < self->count + BLOCK_SIZE; i++) {
        for (int axis = 0; axis < d; axis++) {
            self->coordinates[axis][i] = NAN;
        }
    }
}

/* Sets a bit for each distance of one block that is within the limit. */
INLINE u32 nearby_measure(const nearby_list *self, int first, const double *query, double limit, int d,
                          double *distances) {
    u32 bits = 0;
    for (int at = 0; at < BLOCK_SIZE; at += 8) {
        octet some;
        measure_octets(query, (const u8 *)(self->coordinates[0] + first + at), NEARBY_ROOM, d, WIDE_POINTS, 1, &some);
        octet_store(distances + at, some);
        bits |= octet_within(some, limit) << at;
    }
    return bits;
}

INLINE void nearby_offer(const nearby_list *self, const double *query, best_list *best, int d) {
    for (int first = 0; first < self->count; first += BLOCK_SIZE) {
        double distances[BLOCK_SIZE];
        u32 bits = nearby_measure(self, first, query, best->limit, d, distances);
        best_offer(best, distances, bits, self->rows + first, 0, false);
    }
}

INLINE void nearby_scan(const nearby_list *self, const double *query, best_list *ball, int d) {
    /* Finding the query's own position here, in vectors, spares a test of every neighbour. */
    int own = -1;
    for (int i = 0; i < (ball->own_index == NO_INDEX ? 0 : self->count); i++) {
        own += self->rows[i] == ball->own_index ? i + 1 : 0;
    }
    ball->own_index = NO_INDEX;
    for (int first = 0; first < self->count; first += BLOCK_SIZE) {
        double distances[BLOCK_SIZE];
        u32 bits = nearby_measure(self, first, query, ball->limit, d, distances);
        bits &= (u32)(own - first) < BLOCK_SIZE ? ~(1U << (own - first)) : ~0U;
        ball_offer(ball, distances, bits, self->rows + first, 0, false);
    }
}

#endif
