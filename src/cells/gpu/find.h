/* Finds the neighbours of a group's few queries. A thread takes one line of one query, or a part of a line if threads
 * are to spare. A first test in float32 settles all but the points at the very edge: see docs/bounds.md. */
#ifndef CELLS_GPU_FIND_H
#define CELLS_GPU_FIND_H

#include "cells/gpu/arguments.h"
#include "gpu/prelude.h"

#define ROUGH_MARGIN 0x1p-20F
#define NO_POSITION 0xC0000000U /* far from any */
#define CHUNK 32                /* points, with a bit each */

/* The first buffers of every kernel that finds neighbours. */
#define LIST_PARAMETERS                                                                                                \
    GLOBAL const cell_frame *RESTRICT frames, GLOBAL const u32 *RESTRICT starts,                                       \
        GLOBAL const rough_point *RESTRICT roughs, GLOBAL const exact_point *RESTRICT exacts,                          \
        GLOBAL const cell_shift *RESTRICT outside, GLOBAL const rough_point *RESTRICT rough_queries,                   \
        GLOBAL const exact_point *RESTRICT exact_queries
#define LIST_VIEW                                                                                                      \
    { frames, starts, roughs, exacts, outside, rough_queries, exact_queries }

typedef struct {
    GLOBAL const cell_frame *frames;
    GLOBAL const u32 *starts;
    GLOBAL const rough_point *roughs;
    GLOBAL const exact_point *exacts;
    GLOBAL const cell_shift *outside;
    GLOBAL const rough_point *rough_queries;
    GLOBAL const exact_point *exact_queries;
} list_view;

typedef struct {
    double x[3];
    i64 bin[3];
    i64 start; /* of its row in the outputs */
    float rough[3];
    cell_shift cells; /* that it lies outside, along the given vectors */
    u32 row;
    u32 position;
    u32 cloud;
    u32 lines;  /* 0 if it is not to be visited */
    u32 length; /* the room in its row */
    u32 base;   /* the entries of the group's queries before it */
    u32 found;
} held_query;

/* Where a neighbour goes, beyond being counted. */
typedef enum {
    SINK_NONE,
    SINK_LOCAL,
    SINK_GLOBAL
} sink_kind;

typedef struct {
    IN_LOCAL u32 *positions;
    IN_LOCAL u32 *codes; /* the image, and above it the number of the query in the group */
    u32 base;            /* of the first query whose entries these two hold */
    GLOBAL long_entry *entries;
} sink;

INLINE held_query query_load(list_view list, u32 position) {
    exact_point exact = list.exact_queries[position];
    rough_point rough = list.rough_queries[position];
    GLOBAL const cell_frame *frame = list.frames + exact.cloud;
    cell_place place = cell_locate(frame, exact.x);
    held_query query;
    for (int axis = 0; axis < 3; axis++) {
        query.x[axis] = exact.x[axis];
        query.bin[axis] = place.bin[axis];
        query.rough[axis] = rough.x[axis];
    }
    query.cells = shift_as_given(frame, place.cells);
    query.row = rough.row;
    query.position = position;
    query.cloud = exact.cloud;
    query.lines = cell_lines(frame);
    query.start = query.length = query.base = query.found = 0;
    return query;
}

INLINE u32 image_pack(GLOBAL const cell_frame *frame, cell_shift image) {
    u32 code = 0;
    for (int axis = 2; axis >= 0; axis--) {
        code = code << frame->image_bits[axis] | ((u32)image.along[axis] & ((1U << frame->image_bits[axis]) - 1));
    }
    return code;
}

/* The shift of a pair, from the packed image in which it was found. `second` may have OUTSIDE_ROW. */
INLINE cell_shift pair_shift(list_view list, IN_LOCAL const held_query *query, u32 code, u32 second) {
    cell_shift shift = query->cells;
    if (code & ((1U << IMAGE_BITS) - 1)) {
        GLOBAL const cell_frame *frame = list.frames + query->cloud;
        cell_shift image;
        for (int axis = 0; axis < 3; axis++) {
            u32 values = 1U << frame->image_bits[axis];
            image.along[axis] = (i32)((code & (values - 1)) ^ values / 2) - (i32)(values / 2);
            code >>= frame->image_bits[axis];
        }
        shift = shift_add(shift, 1, shift_as_given(frame, image));
    }
    return second & OUTSIDE_ROW ? shift_add(shift, -1, list.outside[second - OUTSIDE_ROW]) : shift;
}

INLINE long_entry pair_measure(list_view list, IN_LOCAL const held_query *query, u32 code, exact_point point) {
    double x[3] = {query->x[0], query->x[1], query->x[2]};
    long_entry entry = {0, point.row, pair_shift(list, query, code, point.row)};
    entry.distance = metric_key(pair_distance(list.frames + query->cloud, x, point.x, entry.shift));
    return entry;
}

/* A query, as the points of one image see it. */
typedef struct {
    float x[3];
    float accept;     /* a rough distance below this is surely within the limit */
    float reject;     /* and one above this, surely beyond */
    u32 least_row;    /* of a half list */
    u32 own_position; /* to be left out, or NO_POSITION */
    u32 code;
} sighting;

INLINE sighting sight_from(pair_arguments pairs, GLOBAL const cell_frame *frame, IN_LOCAL const held_query *query,
                           cell_shift image) {
    sighting seen = {{query->rough[0], query->rough[1], query->rough[2]}, 0, 0, query->row + 1,
                     pairs.is_own ? query->position : NO_POSITION,        0};
    float size = 2 + fabs(seen.x[0]) + fabs(seen.x[1]) + fabs(seen.x[2]);
    if (!shift_is_zero(image)) {
        for (int axis = 0; axis < 3; axis++) {
            for (int k = 0; k < 3; k++) {
                float step = (float)image.along[k] * frame->rough_basis[k][axis];
                seen.x[axis] -= step;
                size += fabs(step);
            }
        }
        seen.code = image_pack(frame, image);
        cell_shift zeros = {{0, 0, 0}};
        seen.least_row -= pairs.is_half && shift_precedes(zeros, shift_as_given(frame, image));
        seen.own_position = NO_POSITION;
    }
    float margin = ROUGH_MARGIN * size + frame->rough_slack;
    float inner = fmax(frame->rough_radius - margin, 0.0F);
    seen.accept = inner * inner;
    seen.reject = (frame->rough_radius + margin) * (frame->rough_radius + margin);
    return seen;
}

/* A bit for each of at most CHUNK points that may be a neighbour, and above those one for each that surely is. */
INLINE u64 sift_roughly(list_view list, sighting seen, u32 first, u32 count, bool is_half) {
    u32 passed = 0;
    u32 sure = 0;
    NO_UNROLL
    for (u32 step = 0; step < count; step += SIFT_STEP) {
        GLOBAL const rough_point *points = list.roughs + (first + step);
        u32 bits = 0;
        u32 sure_bits = 0;
        UNROLL
        for (u32 i = 0; i < SIFT_STEP; i++) {
            rough_point point = points[i];
            float x = point.x[0] - seen.x[0];
            float y = point.x[1] - seen.x[1];
            float z = point.x[2] - seen.x[2];
            float rough = fma(z, z, fma(y, y, x * x));
            bits |= rough <= seen.reject && (!is_half || point.row >= seen.least_row) ? 1U << i : 0;
            sure_bits |= rough < seen.accept ? 1U << i : 0;
        }
        passed |= bits << step;
        sure |= sure_bits << step;
    }
    return (u64)sure << CHUNK | passed;
}

/* A bit for each neighbour among them. */
INLINE u32 sift(pair_arguments pairs, list_view list, IN_LOCAL const held_query *query, sighting seen, u32 first,
                u32 count) {
    u64 rough =
        pairs.is_half ? sift_roughly(list, seen, first, count, true) : sift_roughly(list, seen, first, count, false);
    u32 passed = (u32)(rough & (((u64)1 << count) - 1));
    if (seen.own_position - first < CHUNK) {
        passed &= ~(1U << (seen.own_position - first));
    }
    for (u32 doubts = passed & ~(u32)(rough >> CHUNK); doubts; doubts &= doubts - 1) {
        u32 i = lowest_bit(doubts);
        passed ^= (u32)(pair_measure(list, query, seen.code, list.exacts[first + i]).distance > metric_key(pairs.limit))
                  << i;
    }
    return passed;
}

/* A row that overflows is only counted. */
INLINE void offer(list_view list, IN_LOCAL held_query *query, u32 code, u32 first, u32 bits, sink to, sink_kind kind) {
    u32 entry = atomic_add(&query->found, (u32)count_ones(bits));
    if (kind == SINK_NONE || entry + (u32)count_ones(bits) > query->length) {
        return;
    }
    entry += query->base - to.base;
    do {
        u32 i = 31 - (u32)leading_zeros(bits);
        if (kind == SINK_LOCAL) {
            to.positions[entry] = first + i;
            to.codes[entry] = code;
        } else {
            to.entries[entry] = pair_measure(list, query, code, list.exacts[first + i]);
        }
        bits ^= 1U << i;
        entry++;
    } while (bits);
}

/* Visits queries [first, end) of the group's, none of which has more than `lines`. */
INLINE void find_neighbors(pair_arguments pairs, list_view list, IN_LOCAL held_query *queries, u32 first, u32 end,
                           u32 lines, sink to, sink_kind kind) {
    u32 count = end - first;
    u32 parts = MAX(1U, GROUP_SIZE / MAX(count * lines, 1U));
    for (u32 item = thread_number(); item < count * lines * parts; item += GROUP_SIZE) {
        /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): there would be no item */
        u32 own = first + item % count;
        u32 part = parts > 1 ? item / count / MAX(lines, 1U) : 0;
        u32 number = item / count - part * lines;
        IN_LOCAL held_query *query = queries + own;
        if (number >= query->lines) {
            continue;
        }
        GLOBAL const cell_frame *frame = list.frames + query->cloud;
        GLOBAL const u32 *starts = list.starts + frame->first_slot;
        cell_place place = {{query->bin[0], query->bin[1], query->bin[2]}, {{0, 0, 0}}};
        cell_line line = line_numbered(frame, place, number);
        while (line.next < line.end) {
            slot_run run = line_take(frame, &line);
            u32 position = starts[run.first] + part * CHUNK;
            u32 last = starts[run.end];
            sighting seen = sight_from(pairs, frame, query, line.image);
            for (; position < last; position += parts * CHUNK) {
                u32 bits = sift(pairs, list, query, seen, position, MIN(last - position, CHUNK));
                if (bits) {
                    offer(list, query, seen.code | own << IMAGE_BITS, position, bits, to, kind);
                }
            }
        }
    }
}

#endif
