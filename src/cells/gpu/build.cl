/* Builds a cell list by a counting sort, with a thread for each point. The points of one slot come in any order. */
#include "cells/gpu/arguments.h"
#include "gpu/prelude.h"

/* Keeps the squares of the first test finite. */
#define LARGEST_ROUGH 0x1p60F

INLINE exact_point read_point(bin_arguments bins, GLOBAL const u8 *source, GLOBAL const i64 *cloud_starts, u32 row) {
    exact_point point;
    for (int axis = 0; axis < 3; axis++) {
        point.x[axis] =
            axis < bins.d ? element_load(source + layout_offset(bins.source, row, axis), bins.source.type) : 0;
    }
    point.row = row;
    point.cloud = (u32)cloud_of_row(bins.clouds, cloud_starts, row);
    return point;
}

/* Counts the points of each slot, and notes how many came before each. In open space, a cloud's first point becomes its
 * origin. */
KERNEL(GROUP_SIZE)
count_slots(bin_arguments bins, GLOBAL const u8 *RESTRICT source, GLOBAL const i64 *RESTRICT cloud_starts,
            GLOBAL cell_frame *frames, GLOBAL u32 *counts, GLOBAL u32 *RESTRICT arrivals, GLOBAL u32 *fullest) {
    LOCAL u32 most;
    u32 row = (u32)item_number();
    if (thread_number() == 0) {
        most = 0;
    }
    group_sync();
    if (row < bins.count) {
        exact_point point = read_point(bins, source, cloud_starts, row);
        GLOBAL cell_frame *frame = frames + point.cloud;
        u32 arrival = atomic_add(counts + cell_slot(frame, cell_locate(frame, point.x)), 1U);
        arrivals[row] = arrival;
        atomic_max(&most, arrival + 1);
        bool is_open = (frame->bins[0] | frame->bins[1] | frame->bins[2]) == 0;
        if (bins.sets_origins && is_open && row == cloud_start(bins.clouds, cloud_starts, point.cloud)) {
            for (int axis = 0; axis < 3; axis++) {
                frame->origin[axis] = point.x[axis];
            }
        }
    }
    group_sync();
    if (thread_number() == 0) {
        atomic_max(fullest, most); /* NOLINT(clang-analyzer-core.CallAndMessage): this thread has set it */
    }
}

/* A point is one whole sector of memory, so that scattering it reads nothing. `outside` is written only for the rows
 * that are. */
KERNEL(GROUP_SIZE)
store_points(bin_arguments bins, GLOBAL const u8 *RESTRICT source, GLOBAL const i64 *RESTRICT cloud_starts,
             GLOBAL const cell_frame *RESTRICT frames, GLOBAL const u32 *RESTRICT starts,
             GLOBAL const u32 *RESTRICT arrivals, GLOBAL exact_point *RESTRICT exacts,
             GLOBAL cell_shift *RESTRICT outside) {
    u32 row = (u32)item_number();
    if (row >= bins.count) {
        return;
    }
    exact_point point = read_point(bins, source, cloud_starts, row);
    GLOBAL const cell_frame *frame = frames + point.cloud;
    cell_place place = cell_locate(frame, point.x);
    if (!shift_is_zero(place.cells)) {
        outside[row] = shift_as_given(frame, place.cells);
        point.row |= OUTSIDE_ROW;
    }
    exacts[starts[cell_slot(frame, place)] + arrivals[row]] = point;
}

/* Rounds the sorted points for the first test, and pads them with copies of the last. */
KERNEL(GROUP_SIZE)
round_points(bin_arguments bins, GLOBAL const cell_frame *RESTRICT frames, GLOBAL const exact_point *RESTRICT exacts,
             GLOBAL rough_point *RESTRICT roughs) {
    u32 position = (u32)item_number();
    if (position >= bins.count + SIFT_STEP) {
        return;
    }
    exact_point point = exacts[MIN(position, bins.count - 1)];
    GLOBAL const cell_frame *frame = frames + point.cloud;
    double inside[3] = {point.x[0] - frame->origin[0], point.x[1] - frame->origin[1], point.x[2] - frame->origin[2]};
    if (point.row & OUTSIDE_ROW) {
        cell_shift cells = cell_locate(frame, point.x).cells;
        for (int axis = 0; axis < 3; axis++) {
            for (int k = 0; k < 3; k++) {
                inside[axis] -= cells.along[k] * frame->basis[k][axis];
            }
        }
    }
    rough_point rough = {{0, 0, 0}, point.row & ~OUTSIDE_ROW};
    for (int axis = 0; axis < 3; axis++) {
        rough.x[axis] = fmin(fmax((float)(inside[axis] * frame->scale), -LARGEST_ROUGH), LARGEST_ROUGH);
    }
    roughs[position] = rough;
}
