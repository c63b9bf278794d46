/* Collects the points within a query's radius, and counts them in `found`. In a fill it also lists them, in any order,
 * in the slots of the query's row, which balls.cl then checks and sorts. */
#ifndef SEARCH_GPU_BALL_H
#define SEARCH_GPU_BALL_H

#include "search/gpu/best.h"

/* The last buffers of every kernel that collects balls. */
#define BALL_PARAMETERS                                                                                                \
    GLOBAL const double *RESTRICT limits, GLOBAL const u32 *RESTRICT starts, GLOBAL u32 *found,                        \
        GLOBAL ball_slot *RESTRICT slots

typedef struct {
    GLOBAL ball_slot *slots;
    u32 room;
    u32 row;
} ball_list;

INLINE double ball_limit(search_arguments search, GLOBAL const double *limits, u32 row) {
    return search.has_limits ? limits[row] : search.limit;
}

INLINE ball_list ball_open(search_arguments search, GLOBAL const u32 *starts, GLOBAL ball_slot *slots, u32 row) {
    ball_list ball = {slots, 0, row};
    if (search.is_fill) {
        ball.slots += starts[row];
        ball.room = starts[row + 1] - starts[row];
    }
    return ball;
}

INLINE void ball_put(ball_list ball, u32 slot, neighbor item) {
    if (slot < ball.room) {
        ball_slot whole = {item.distance, item.index, ball.row};
        ball.slots[slot] = whole;
    }
}

#endif
