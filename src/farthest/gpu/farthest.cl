/* Farthest point sampling. A group takes one slice of one cloud, and leaves that slice's best candidate in `leaders`.
 * With one slice to a cloud, a launch makes many choices. With more it makes one, from the leaders of the launch
 * before.
 *
 * choose_directly measures every point at every choice. It reads the caller's rows in place, and checks them first.
 * choose_by_leaves takes sorted points in leaves: a thread tests a leaf's box, and a warp measures each leaf reached.
 */
#include "farthest/gpu/gaps.h"

typedef struct {
    u32 cloud;
    u32 first; /* of its rows */
    u32 end;
    u64 start;
} cloud_span;

INLINE cloud_span own_cloud(farthest_arguments job, GLOBAL const i64 *starts) {
    u32 cloud = group_number() / job.slices;
    u32 first = (u32)(cloud_start(job.clouds, starts, job.first_cloud + cloud) - job.origin);
    cloud_span span = {cloud, first, (u32)(cloud_start(job.clouds, starts, job.first_cloud + cloud + 1) - job.origin),
                       first + (u64)job.start};
    return span;
}

INLINE position_range own_slice(farthest_arguments job, u32 first, u32 end) {
    u64 slice = group_number() % job.slices;
    position_range range = {first + (u32)((end - first) * slice / job.slices),
                            first + (u32)((end - first) * (slice + 1) / job.slices), 1};
    return range;
}

/* A valid row's claim to be the first choice. */
INLINE candidate first_claim(cloud_span span, u32 row) {
    return candidate_of(FRESH_GAP + (row == span.start), row);
}

/* The leader that this thread brings to a launch. The first launch pads the result instead. */
INLINE candidate resume(farthest_arguments job, cloud_span span, GLOBAL const candidate *leaders, GLOBAL u8 *indices) {
    bool pads = job.first_step == 0 && group_number() == span.cloud * job.slices;
    for (i64 column = thread_number(); column < (pads ? job.columns : 0); column += job.threads) {
        element_store_index(indices + layout_offset(job.indices, span.cloud, column), job.indices.type, NO_INDEX);
    }
    candidate best = candidate_of(0, NO_INDEX);
    if (job.first_step > 0 && thread_number() < job.slices) {
        best = leaders[(job.turn + 1) % 2 * group_count() + span.cloud * job.slices + thread_number()];
    }
    return best;
}

/* A cloud that has run out of points goes straight to the launch's end. */
INLINE u32 step_for(farthest_arguments job, u32 step, candidate leader) {
    return step > 0 && leader.gap == 0 ? job.end_step : step;
}

/* Writes the step's choice, or the slice's leader after the last step. Returns whether gaps are to be lowered. */
INLINE bool publish(farthest_arguments job, cloud_span span, u32 step, candidate best, GLOBAL candidate *leaders,
                    GLOBAL u8 *indices) {
    bool is_choice = step > 0 && step < job.end_step;
    if (thread_number() == 0 && is_choice && group_number() == span.cloud * job.slices) {
        element_store_index(indices + layout_offset(job.indices, span.cloud, step - 1), job.indices.type,
                            job.clouds.size == RAGGED ? best.row + (u32)job.origin : best.row - span.first);
    }
    if (thread_number() == 0 && step == job.end_step) {
        leaders[job.turn % 2 * group_count() + group_number()] = best;
    }
    return is_choice && step < job.choices;
}

INLINE choice choice_of(farthest_arguments job, GLOBAL const u8 *points, u32 row) {
    choice chosen = {{points + layout_offset(job.points, row, 0), job.points}, row, job.d, job.has_quads != 0};
    return chosen;
}

INLINE candidate open_rows(farthest_arguments job, cloud_span span, row_source rows, position_range range,
                           GLOBAL u64 *gaps, GLOBAL u32 *invalid_flag) {
    candidate best = candidate_of(0, NO_INDEX);
    for (u32 row = range.first; row < range.end; row += range.step) {
        bool is_valid = true;
        for (int axis = 0; axis < job.d; axis++) {
            is_valid &= coordinate_is_valid(coordinate_of(rows, row, axis, rows.layout.type));
        }
        gaps[row] = is_valid ? FRESH_GAP : 0;
        if (is_valid) {
            best = better_of(best, first_claim(span, row));
        } else if (invalid_flag) {
            *invalid_flag = 1;
        }
    }
    return best;
}

DENSE_KERNEL(GROUP_SIZE, 2)
choose_directly(farthest_arguments job, GLOBAL const u8 *RESTRICT points, GLOBAL const i64 *RESTRICT starts,
                GLOBAL u64 *gaps, GLOBAL candidate *leaders, GLOBAL u8 *indices, GLOBAL u32 *invalid_flag) {
    LOCAL contest shared;
    cloud_span span = own_cloud(job, starts);
    position_range range = own_slice(job, span.first, span.end);
    range.first += thread_number();
    range.step = GROUP_SIZE;
    row_source rows = {points, job.points};
    candidate best = resume(job, span, leaders, indices);
    u32 step = job.first_step;
    do {
        candidate leader = best_in_group(best, &shared, step);
        step = step_for(job, step, leader);
        best = candidate_of(0, NO_INDEX);
        if (publish(job, span, step, leader, leaders, indices)) {
#define LOWER_RANGE(type, few) lower_gaps(choice_of(job, points, leader.row), rows, false, 0, gaps, range, type, few)
            best = WITH_KIND(job.points.type, job.d, LOWER_RANGE);
        } else if (step == 0) {
            best = open_rows(job, span, rows, range, gaps, invalid_flag);
        }
    } while (step++ < job.end_step);
}

/* One thread copies one point to its sorted position. */
KERNEL(GROUP_SIZE)
gather_points(farthest_arguments job, GLOBAL const u8 *RESTRICT points, GLOBAL const u32 *RESTRICT rows,
              GLOBAL u8 *RESTRICT sorted, GLOBAL u64 *RESTRICT gaps) {
    i64 position = item_number();
    if (position < job.valid) {
        for (int axis = 0; axis < job.d; axis++) {
            element_copy(sorted + layout_offset(job.sorted, position, axis),
                         points + layout_offset(job.points, rows[position], axis), (int)job.sorted.row_stride);
        }
        gaps[position] = FRESH_GAP;
    }
}

/* The first sorted position of the cloud that starts at `row`. */
INLINE u32 position_of_cloud(farthest_arguments job, GLOBAL const u32 *rows, u32 row) {
    u32 low = 0;
    for (u32 high = job.valid; low < high;) {
        u32 middle = low + (high - low) / 2;
        bool is_before = rows[middle] < row;
        low = is_before ? middle + 1 : low;
        high = is_before ? high : middle;
    }
    return low;
}

typedef struct {
    position_range positions;
    u32 first; /* of its leaves, among all */
    u32 count;
} leaf_span;

INLINE position_range leaf_positions(farthest_arguments job, leaf_span leaves, u32 leaf, u32 lane, u32 step) {
    u32 first = leaves.positions.first + leaf * job.leaf_size;
    position_range range = {first + lane, MIN(first + job.leaf_size, leaves.positions.end), step};
    return range;
}

INLINE void open_leaves(farthest_arguments job, cloud_span span, leaf_span leaves, row_source sorted,
                        GLOBAL const u32 *rows, GLOBAL u8 *boxes, GLOBAL candidate *leaf_leaders) {
    for (u32 leaf = thread_number(); leaf < leaves.count; leaf += job.threads) {
        position_range range = leaf_positions(job, leaves, leaf, 0, 1);
        for (int axis = 0; axis < job.d; axis++) {
            double low = INFINITY;
            double high = -INFINITY;
            for (u32 position = range.first; position < range.end; position++) {
                double x = job.sorted.type == TYPE_FLOAT32 ? coordinate_of(sorted, position, axis, TYPE_FLOAT32)
                                                           : coordinate_of(sorted, position, axis, TYPE_FLOAT64);
                low = fmin(low, x);
                high = fmax(high, x);
            }
            GLOBAL u8 *edge = boxes + layout_offset(job.boxes, leaves.first + leaf, 2 * (i64)axis);
            element_store_real(edge, job.boxes.type, low);
            element_store_real(edge + job.boxes.column_stride, job.boxes.type, high);
        }
        candidate best = candidate_of(0, NO_INDEX);
        for (u32 position = range.first; position < range.end; position++) {
            best = better_of(best, first_claim(span, rows[position]));
        }
        leaf_leaders[leaves.first + leaf] = best;
    }
}

/* A bit for each of this thread's leaves in which a gap may fall. `rest` gets the best of its other leaves. */
INLINE u32 reached_leaves(farthest_arguments job, choice chosen, row_source boxes, leaf_span leaves,
                          GLOBAL const candidate *leaf_leaders, candidate *rest, int type, bool has_few_axes) {
    u32 bits = 0;
    u32 bit = 1;
    UNROLL_BY_FOUR
    for (u32 leaf = thread_number(); leaf < leaves.count; leaf += job.threads) {
        candidate leader = leaf_leaders[leaves.first + leaf];
        u64 gap = gap_to_box(chosen, boxes, leaves.first + leaf, type, has_few_axes);
        bool is_reached = (gap < leader.gap) | (leader.row == chosen.row);
        bits |= is_reached ? bit : 0;
        bit <<= 1;
        *rest = better_of(*rest, candidate_of(is_reached ? 0 : leader.gap, leader.row));
    }
    return bits;
}

/* Sorted points are float32 or float64. */
#define SORTED_TYPE(job) ((job).sorted.type == TYPE_FLOAT32 ? TYPE_FLOAT32 : TYPE_FLOAT64)

DENSE_KERNEL(MOST_THREADS, 1)
choose_by_leaves(farthest_arguments job, GLOBAL const u8 *RESTRICT points, GLOBAL const i64 *RESTRICT starts,
                 GLOBAL u64 *gaps, GLOBAL candidate *leaders, GLOBAL u8 *indices, GLOBAL const u32 *RESTRICT rows,
                 GLOBAL const u8 *RESTRICT sorted_points, GLOBAL u8 *box_edges, GLOBAL candidate *leaf_leaders) {
    LOCAL contest shared;
    LOCAL u16 listed[MOST_LEAVES];
    LOCAL u32 listed_count;
    cloud_span span = own_cloud(job, starts);
    bool is_alone = job.clouds.count == 1;
    leaf_span leaves;
    leaves.positions = own_slice(job, is_alone ? 0 : position_of_cloud(job, rows, span.first),
                                 is_alone ? job.valid : position_of_cloud(job, rows, span.end));
    leaves.first = leaves.positions.first / job.leaf_size + group_number();
    leaves.count = (leaves.positions.end - leaves.positions.first + job.leaf_size - 1) / job.leaf_size;
    row_source sorted = {sorted_points, job.sorted};
    row_source boxes = {box_edges, job.boxes};
    candidate best = resume(job, span, leaders, indices);
    if (thread_number() == 0) {
        listed_count = 0;
    }
    u32 step = job.first_step;
    u32 done = 0; /* of listed_count, which only rises */
    do {
        candidate leader = best_in_group(best, &shared, step);
        step = step_for(job, step, leader);
        bool lowers = publish(job, span, step, leader, leaders, indices);
        choice chosen = choice_of(job, points, lowers ? leader.row : 0);
        chosen.has_quads = false;
        best = candidate_of(0, NO_INDEX);
        if (lowers) {
#define FIND_REACHED(type, few) reached_leaves(job, chosen, boxes, leaves, leaf_leaders, &best, type, few)
            u32 bits = WITH_KIND(SORTED_TYPE(job), job.d, FIND_REACHED);
            for (; bits; bits &= bits - 1) {
                listed[atomic_add(&listed_count, 1U) - done] = (u16)(lowest_bit(bits) * job.threads + thread_number());
            }
        } else if (step == 0) {
            open_leaves(job, span, leaves, sorted, rows, box_edges, leaf_leaders);
            for (u32 leaf = thread_number(); leaf < leaves.count; leaf += job.threads) {
                best = better_of(best, leaf_leaders[leaves.first + leaf]);
            }
        }
        group_sync_all();
        /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): the first thread has set it */
        u32 count = listed_count - done;
        u32 first = 0;
        do {
            u32 item = first + thread_number() / WARP_SIZE;
            u32 leaf = item < count ? listed[item] : 0;
            position_range range = leaf_positions(job, leaves, leaf, thread_number() % WARP_SIZE, WARP_SIZE);
            range.end = item < count ? range.end : 0;
#define LOWER_LEAF(type, few) lower_gaps(chosen, sorted, true, rows, gaps, range, type, few)
            candidate own = best_in_warp(WITH_KIND(SORTED_TYPE(job), job.d, LOWER_LEAF), &shared);
            if (item < count && thread_number() % WARP_SIZE == 0) {
                leaf_leaders[leaves.first + leaf] = own;
            }
            best = better_of(best, own);
            first += job.threads / WARP_SIZE;
        } while (first < count);
        after_synced_loop();
        done += count;
    } while (step++ < job.end_step);
}
