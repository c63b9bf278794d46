/* Builds a linear BVH. The sort records how many leading bits each pair of adjacent Morton codes shares, as a split
 * depth, and a node splits where they share fewest. One thread takes one point, strip of points, leaf, node or box.
 *
 * Node s is the cut before leaf s. It has boxes 2s and 2s + 1, for the points left and right of the cut, and box 1 is
 * the root. A box's low tag is its child: a node, or a leaf's first position. Its high tag counts its points, and it is
 * a leaf if they are at most LEAF_POINTS.
 *
 * No thread waits for another. Each finds what it needs by range queries on the pyramid: a segment tree over the
 * leaves, whose entries hold a bounding box, tagged with the least split depth and the lowest row number. */
#include "gpu/float_four.h"
#include "gpu/quad.h"
#include "gpu/scan.h"
#include "gpu/shadow.h"
#include "search/gpu/arguments.h"

/* The last point is repeated as padding. */
KERNEL(GROUP_SIZE)
gather_points(build_arguments tree, GLOBAL const quad *RESTRICT records, GLOBAL const u32 *RESTRICT ordered,
              GLOBAL quad *RESTRICT points) {
    i64 position = item_number();
    for (int part = 0; position < tree.count + LEAF_POINTS && part < tree.quads; part++) {
        points[position * tree.quads + part] = records[(i64)ordered[MIN(position, tree.count - 1)] * tree.quads + part];
    }
}

/* Marks where leaves start: at each split whose range is too large for one leaf. A thread writes one byte, with a bit
 * for each position of its strip. */
KERNEL(GROUP_SIZE)
find_cuts(build_arguments tree, GLOBAL const u16 *RESTRICT depths, GLOBAL u8 *RESTRICT cuts,
          GLOBAL u32 *RESTRICT counts) {
    LOCAL u32 words[SCAN_WORDS];
    LOCAL u16 nearby[STRIP_TILE + 2 * LEAF_POINTS];
    for (u32 i = thread_number(); i < STRIP_TILE + 2 * LEAF_POINTS; i += GROUP_SIZE) {
        u32 position = group_number() * STRIP_TILE + i - LEAF_POINTS;
        nearby[i] = position > 0 && position < tree.count ? (u16)curve_final_depth(depths[position], position) : 0;
    }
    group_sync();
    u32 first = (u32)item_number() * STRIP_SIZE;
    u32 bits = 0;
    for (u32 i = 0; i < STRIP_SIZE && first + i < tree.count; i++) {
        IN_LOCAL const u16 *own = nearby + LEAF_POINTS + thread_number() * STRIP_SIZE + i;
        int left = 1;
        int right = 1;
        while (left < LEAF_POINTS && own[-left] > *own) {
            left++;
        }
        while (left + right <= LEAF_POINTS && own[right] > *own) {
            right++;
        }
        bits |= (u32)(left + right > LEAF_POINTS || *own <= tree.cloud_depth) << i;
    }
    cuts[item_number()] = (u8)bits;
    u32 total;
    group_scan((u32)count_ones(bits), words, &total);
    if (thread_number() == 0) {
        counts[group_number()] = total;
    }
}

KERNEL(GROUP_SIZE)
list_leaves(build_arguments tree, GLOBAL const u8 *RESTRICT cuts, GLOBAL const u32 *RESTRICT counts,
            GLOBAL u32 *RESTRICT starts) {
    LOCAL u32 words[SCAN_WORDS];
    u32 bits = cuts[item_number()];
    u32 total;
    u32 leaf = counts[group_number()] + group_scan((u32)count_ones(bits), words, &total);
    for (u32 i = 0; i < STRIP_SIZE; i++) {
        if (bits >> i & 1) {
            starts[leaf++] = (u32)item_number() * STRIP_SIZE + i;
        }
    }
    if (item_number() == 0) {
        starts[tree.leaf_count] = tree.count;
    }
}

INLINE void store_range(GLOBAL quad *box, int quads, int part, quad_range range, u32 low_tag, u32 high_tag) {
    if (part == quads - 1) {
        range.low.lane[3] = real_of_tag(low_tag);
        range.high.lane[3] = real_of_tag(high_tag);
    }
    box[part] = range.low;
    box[quads + part] = range.high;
}

/* One thread makes one leaf's box, in the pyramid's lowest level. */
KERNEL(GROUP_SIZE)
box_leaves(build_arguments tree, GLOBAL const quad *RESTRICT points, GLOBAL const u16 *RESTRICT depths,
           GLOBAL const u32 *RESTRICT starts, GLOBAL quad *RESTRICT pyramid) {
    i64 leaf = item_number();
    if (leaf >= tree.leaf_count) {
        return;
    }
    u32 start = starts[leaf];
    u32 end = starts[leaf + 1];
    u32 depth = curve_final_depth(depths[start], start);
    for (int part = 0; part < tree.quads; part++) {
        quad_range range = range_empty();
        u32 lowest = NO_INDEX;
        for (i64 position = start; position < end; position++) {
            quad values = points[position * tree.quads + part];
            range_grow(&range, values, values);
            lowest = MIN(lowest, quad_tag(values));
        }
        store_range(pyramid + 2 * leaf * tree.quads, tree.quads, part, range, depth, lowest);
    }
}

/* One quad of the union of some pyramid entries. The tags mean something only for the last quad. */
typedef struct {
    quad_range range;
    u32 depth;
    u32 lowest;
} summary;

INLINE summary summary_empty(void) {
    summary all = {range_empty(), NO_INDEX, NO_INDEX};
    return all;
}

INLINE void summary_add(summary *all, GLOBAL const quad *pyramid, int quads, int part, i64 entry) {
    quad low = pyramid[2 * entry * quads + part];
    quad high = pyramid[(2 * entry + 1) * quads + part];
    range_grow(&all->range, low, high);
    all->depth = MIN(all->depth, quad_tag(low));
    all->lowest = MIN(all->lowest, quad_tag(high));
}

/* One thread makes one entry of the level above the given one. */
KERNEL(GROUP_SIZE) raise_pyramid(build_arguments tree, GLOBAL quad *pyramid) {
    i64 first = item_number() * PYRAMID_FAN;
    i64 entry = (i64)tree.level_start + tree.level_size + item_number();
    for (int part = 0; first < tree.level_size && part < tree.quads; part++) {
        summary all = summary_empty();
        UNROLL
        for (int i = 0; i < PYRAMID_FAN; i++) {
            summary_add(&all, pyramid, tree.quads, part, tree.level_start + MIN(first + i, (i64)tree.level_size - 1));
        }
        store_range(pyramid + 2 * entry * tree.quads, tree.quads, part, all.range, all.depth, all.lowest);
    }
}

INLINE u32 level_size(build_arguments tree, int level) {
    return (u32)((u64)(tree.leaf_count - 1) >> 2 * level) + 1;
}

INLINE u32 entry_depth(build_arguments tree, GLOBAL const quad *pyramid, u32 entry) {
    return record_tag(pyramid + 2 * (i64)entry * tree.quads, tree.quads);
}

/* The nearest cut that is shallower than `cut`, to the left (step -1) or right (step 1); leaf_count if none. */
INLINE u32 find_shallower(build_arguments tree, GLOBAL const quad *pyramid, u32 cut, int step) {
    u32 depth = entry_depth(tree, pyramid, cut);
    u32 last_child = step > 0 ? PYRAMID_FAN - 1 : 0;
    u32 start = 0;
    int level = 0;
    u32 at = cut;
    do {
        if (at % PYRAMID_FAN == last_child) {
            at /= PYRAMID_FAN;
            start += level_size(tree, level++);
        }
        at += (u32)step;
        if (at >= level_size(tree, level)) {
            return tree.leaf_count;
        }
    } while (entry_depth(tree, pyramid, start + at) >= depth);
    while (level > 0) {
        start -= level_size(tree, --level);
        at = at * PYRAMID_FAN + (PYRAMID_FAN - 1 - last_child);
        while (entry_depth(tree, pyramid, start + at) >= depth) {
            at += (u32)step;
        }
    }
    return at;
}

/* One thread finds one node's range of leaves, which ends at the nearest shallower cut on each side. Its parent is the
 * deeper of those two cuts. */
KERNEL(GROUP_SIZE)
link_nodes(build_arguments tree, GLOBAL const quad *RESTRICT pyramid, GLOBAL u32 *RESTRICT far_ends,
           GLOBAL u32 *RESTRICT children, GLOBAL u32 *RESTRICT parents) {
    u32 node = (u32)item_number();
    if (node == 0) {
        far_ends[1] = tree.leaf_count;
        parents[0] = 0;
    } else if (node < tree.leaf_count) {
        u32 left = find_shallower(tree, pyramid, node, -1);
        u32 right = find_shallower(tree, pyramid, node, 1);
        bool under_left =
            right == tree.leaf_count || entry_depth(tree, pyramid, left) > entry_depth(tree, pyramid, right);
        u32 parent = under_left ? 2 * left + 1 : 2 * right;
        far_ends[2 * node] = left;
        far_ends[2 * node + 1] = right;
        children[parent] = node;
        parents[node] = parent;
    }
}

/* One thread makes one box, by a range query on the pyramid. */
KERNEL(GROUP_SIZE)
fill_boxes(build_arguments tree, GLOBAL const quad *RESTRICT pyramid, GLOBAL const u32 *RESTRICT starts,
           GLOBAL const u32 *RESTRICT far_ends, GLOBAL const u32 *RESTRICT children, GLOBAL quad *RESTRICT boxes,
           GLOBAL u32 *RESTRICT lowest) {
    i64 box = item_number();
    if (box == 0 || box >= 2 * (i64)tree.leaf_count) {
        return;
    }
    u32 first_leaf = MIN((u32)(box / 2), far_ends[box]);
    u32 end_leaf = MAX((u32)(box / 2), far_ends[box]);
    u32 child = end_leaf - first_leaf == 1 ? starts[first_leaf] : children[box];
    /* Only a node over several small clouds can hold as few points as a leaf, and it must not pass for one. */
    u32 count = MAX(starts[end_leaf] - starts[first_leaf], end_leaf - first_leaf > 1 ? LEAF_POINTS + 1U : 0);
    for (int part = 0; part < tree.quads; part++) {
        summary all = summary_empty();
        u32 first = first_leaf;
        u32 end = end_leaf;
        u32 start = 0;
        for (int level = 0; first < end; level++) {
            while (first < end && first % PYRAMID_FAN) {
                summary_add(&all, pyramid, tree.quads, part, start + first++);
            }
            while (first < end && end % PYRAMID_FAN) {
                summary_add(&all, pyramid, tree.quads, part, start + --end);
            }
            first /= PYRAMID_FAN;
            end /= PYRAMID_FAN;
            start += level_size(tree, level);
        }
        store_range(boxes + 2 * box * tree.quads, tree.quads, part, all.range, child, count);
        lowest[box] = all.lowest;
    }
}

/* One thread tells whether one box holds just one whole cloud of a batch. */
KERNEL(GROUP_SIZE)
find_roots(build_arguments tree, GLOBAL const u32 *RESTRICT starts, GLOBAL const u32 *RESTRICT far_ends,
           GLOBAL const u16 *RESTRICT depths, GLOBAL const u32 *RESTRICT ordered, GLOBAL const u32 *RESTRICT clouds,
           GLOBAL cloud_root *RESTRICT roots) {
    i64 box = item_number();
    if (box == 0 || box >= 2 * (i64)tree.leaf_count) {
        return;
    }
    u32 first = starts[MIN((u32)(box / 2), far_ends[box])];
    u32 end = starts[MAX((u32)(box / 2), far_ends[box])];
    bool is_whole = depths[first] <= tree.cloud_depth && (end == tree.count || depths[end] <= tree.cloud_depth);
    if (is_whole && clouds[ordered[first]] == clouds[ordered[end - 1]]) {
        cloud_root root = {(u32)box, first};
        roots[clouds[ordered[first]]] = root;
    }
}

/* The lowest unmasked row number in each box; `lowest` starts as NO_INDEX. One thread takes one leaf, and propagates
 * its minimum towards the root for as long as that lowers a box's. */
KERNEL(GROUP_SIZE)
mask_boxes(search_arguments search, GLOBAL const quad *RESTRICT points, GLOBAL const quad *RESTRICT boxes,
           GLOBAL const u32 *RESTRICT parents, GLOBAL const u8 *RESTRICT mask, GLOBAL u32 *lowest) {
    i64 box = item_number();
    if (box == 0 || box >= 2 * (i64)search.leaf_count) {
        return;
    }
    i64 start = record_tag(boxes + 2 * box * search.quads, search.quads);
    u32 count = record_tag(boxes + (2 * box + 1) * search.quads, search.quads);
    u32 own = NO_INDEX;
    for (u32 i = 0; count <= LEAF_POINTS && i < count; i++) {
        u32 row = record_tag(points + (start + i) * search.quads, search.quads);
        own = row < own && !mask[layout_offset(search.mask, row, 0)] ? row : own;
    }
    while (own != NO_INDEX && box > 0 && atomic_min(&lowest[box], own) > own) {
        box = parents[box / 2];
    }
}

#if WIDE

INLINE GLOBAL const quad *shadow_origin(build_arguments tree, GLOBAL const quad *points) {
    return points + (i64)(tree.count / 2) * tree.quads;
}

/* One thread finds a usual distance from the shadows' origin: that of a quartile, unless those are copies of it. */
KERNEL(GROUP_SIZE)
measure_spread(build_arguments tree, GLOBAL const quad *RESTRICT points, GLOBAL build_report *report) {
    u32 positions[] = {tree.count / 4, tree.count - 1 - tree.count / 4, 0, tree.count - 1};
    double spread = 0;
    for (int i = 0; i < 4 && spread == 0 && item_number() == 0; i++) {
        for (int axis = 0; axis < 4 * tree.quads - 1; axis++) {
            spread = fmax(spread, fabs(points[(i64)positions[i] * tree.quads + axis / 4].lane[axis % 4] -
                                       shadow_origin(tree, points)[axis / 4].lane[axis % 4]));
        }
    }
    if (item_number() == 0) {
        report->spread = spread;
    }
}

/* One thread makes the shadow of one record: a point, a query or a box's corner. */
KERNEL(GROUP_SIZE)
cast_shadows(shadow_arguments cast, GLOBAL const quad *points, GLOBAL const quad *records,
             GLOBAL float_four *RESTRICT shadows) {
    i64 first = item_number() * cast.tree.quads;
    for (int part = 0; item_number() < cast.count && part < cast.tree.quads; part++) {
        quad exact = records[first + part];
        quad origin = shadow_origin(cast.tree, points)[part];
        float_four own;
        UNROLL
        for (int lane = 0; lane < 4; lane++) {
            bool is_tag = lane == 3 && part == cast.tree.quads - 1;
            own.at[lane] =
                is_tag ? float_of_bits(quad_tag(exact)) : shadow_of(exact.lane[lane], origin.lane[lane], cast.scale);
        }
        shadows[first + part] = own;
    }
}

#endif

INLINE bool box_is_reached(visit_arguments visit, GLOBAL const quad *box, GLOBAL const double *query,
                           GLOBAL const double *periods, real limit) {
    real total = 0;
    for (int axis = 0; axis < visit.d && total <= limit; axis++) {
        real below = box[axis / 4].lane[axis % 4] - (real)query[axis];
        real above = (real)query[axis] - box[visit.quads + axis / 4].lane[axis % 4];
        real way = fmax(fmax(below, above), (real)0);
        way = visit.is_periodic ? fmin(way, (real)periods[axis] + fmin(below, above)) : way;
        total += way * way;
    }
    return total <= limit;
}

/* What some walks would cost, for the planner. Walks take long one by one, so instead one thread tests one box against
 * one query. A leaf within reach costs its points, and a node the corners of its two boxes. */
KERNEL(GROUP_SIZE)
count_visits(visit_arguments visit, GLOBAL const quad *RESTRICT boxes, GLOBAL const double *RESTRICT queries,
             GLOBAL const double *RESTRICT limits, GLOBAL const double *RESTRICT periods, GLOBAL i64 *visits) {
    LOCAL u32 words[SCAN_WORDS];
    i64 query = item_number() % visit.query_count;
    i64 number = item_number() / visit.query_count + 1;
    u32 own = 0;
    if (number < 2 * (i64)visit.leaf_count) {
        GLOBAL const quad *box = boxes + 2 * number * visit.quads;
        u32 count = record_tag(box + visit.quads, visit.quads);
        if (box_is_reached(visit, box, queries + query * visit.d, periods, (real)limits[query])) {
            own = count <= LEAF_POINTS ? count : 4;
        }
    }
    u32 total = 0;
    group_scan(own, words, &total);
    if (thread_number() == 0 && total > 0) {
        atomic_add_wide(visits, total);
    }
}
