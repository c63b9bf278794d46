/* Assigns the short rows of many clouds at once, each to its own cloud's centres, by a product in float32. See
 * math/short_score.h.
 *
 * In score_rows a thread holds a few rows in registers, and its group stages a tile of centres in local memory. As in
 * assign.cl, scores form a grid of strips and positions, and only the least of each is kept. The best is where the
 * least of both cross, and the second best is the second least of either. settle_rows measures the rows for which those
 * two are too close. */
#include "gpu/measure.h"
#include "kmeans/gpu/clouds.h"

#define TILE_CENTRES 256

/* A group takes a cloud. Any origin is right, and the mean of some centres keeps the norms small. */
KERNEL(GROUP_SIZE)
stage_centres(cluster_arguments cluster, GLOBAL const u8 *RESTRICT centres, GLOBAL float *RESTRICT staged) {
    LOCAL float origin[MOST_SHORT_COLUMNS];
    const u32 k = cluster.cloud_centres;
    const int width = cloud_width(cluster.d, cluster.is_split);
    const u32 padded = cloud_padded_centres(k, cluster.is_split);
    centres += layout_offset(cluster.centres, (i64)group_number() * k, 0);
    staged += group_number() * cloud_staged_floats(k, width, cluster.is_split);
    if (thread_number() < (u32)width) {
        float mean = 0;
        u32 count = MIN(k, WARP_SIZE);
        for (u32 i = 0; i < count && thread_number() < (u32)cluster.d; i++) {
            mean += centred(centres + layout_offset(cluster.centres, (i64)i * k / count, thread_number()),
                            cluster.centres.type, 0) /
                    (float)count;
        }
        staged[thread_number()] = origin[thread_number()] = fabs(mean) < LARGEST_SHORT_NORM ? mean : 0;
    }
    group_sync();
    GLOBAL float *terms = staged + width;
    for (u32 centre = thread_number(); centre < padded; centre += GROUP_SIZE) {
        GLOBAL float_four *values = (GLOBAL float_four *)(terms + padded + (i64)centre * width);
        float norm = 0;
        for (int first = 0; first < width; first += 4) {
            float_four some;
            UNROLL
            for (int axis = first; axis < first + 4; axis++) {
                float value = centre < k && axis < cluster.d
                                  /* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): other threads wrote it. */
                                  ? centred(centres + layout_offset(cluster.centres, centre, axis),
                                            cluster.centres.type, origin[axis])
                                  : 0;
                some.at[axis - first] = -short_value(value);
                norm = fma(value, value, norm);
            }
            values[first / 4] = cluster.is_split ? split_four(some) : some;
        }
        terms[centre] = centre >= k ? INFINITY : short_term(cluster.is_split ? SPLIT_ERROR : SHORT_ERROR, norm);
    }
}

typedef struct {
    float x[MOST_SHORT_COLUMNS];
    float positions[CLOUD_STRIP];
    least_two strips;
} held_row;

INLINE void load_row(cluster_arguments cluster, GLOBAL const u8 *row, GLOBAL const float *origin, int width,
                     held_row *own) {
    UNROLL
    for (int axis = 0; axis < width; axis += 4) {
        float_four some = centred_four(cluster, row, origin, axis);
        UNROLL
        for (int j = 0; j < 4; j++) {
            own->x[axis + j] = some.at[j];
        }
    }
    UNROLL
    for (int i = 0; i < CLOUD_STRIP; i++) {
        own->positions[i] = INFINITY;
    }
    least_two none = {INFINITY, INFINITY, 0};
    own->strips = none;
}

INLINE void score_strip(held_row *rows, int width, IN_LOCAL const float_four *values, IN_LOCAL const float_four *terms,
                        u32 first_centre) {
    float least[MOST_CLOUD_HELD_ROWS];
    UNROLL
    for (int position = 0; position < CLOUD_STRIP; position++) {
        float scores[MOST_CLOUD_HELD_ROWS];
        UNROLL
        for (int axis = 0; axis < width; axis++) {
            float value = values[(position * width + axis) / 4].at[axis % 4];
            UNROLL
            for (int i = 0; i < cloud_held_rows(width); i++) {
                scores[i] = fma(rows[i].x[axis], value, axis ? scores[i] : terms[position / 4].at[position % 4]);
            }
        }
        UNROLL
        for (int i = 0; i < cloud_held_rows(width); i++) {
            /* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): the width is never 0. */
            rows[i].positions[position] = fmin(rows[i].positions[position], scores[i]);
            least[i] = position ? fmin(least[i], scores[i]) : scores[i];
        }
    }
    UNROLL
    for (int i = 0; i < cloud_held_rows(width); i++) {
        offer(&rows[i].strips, least[i], first_centre);
    }
}

/* The nearest centre, or NO_INDEX if the scores cannot tell. */
INLINE u32 decide(const held_row *own, int width) {
    least_two across = {INFINITY, INFINITY, 0};
    float norm = 0;
    UNROLL
    for (int i = 0; i < CLOUD_STRIP; i++) {
        offer(&across, own->positions[i], (u32)i);
    }
    UNROLL
    for (int axis = 0; axis < width; axis++) {
        norm = fma(own->x[axis], own->x[axis], norm);
    }
    bool is_decided = fmin(across.second, own->strips.second) - across.best > margin_of(SHORT_ERROR, norm, across.best);
    return is_decided ? own->strips.where + across.where : NO_INDEX;
}

INLINE void score_rows(cluster_arguments cluster, GLOBAL const u8 *points, GLOBAL const float *staged,
                       GLOBAL const u8 *is_resting, GLOBAL u32 *counts, GLOBAL row_pair *undecided, GLOBAL u32 *fresh,
                       int width, IN_LOCAL float_four *values, IN_LOCAL float_four *terms) {
    const u32 groups = (u32)cloud_groups(cluster.cloud_rows, width, false);
    const u32 cloud = group_number() / groups;
    const u32 first_row = group_number() % groups * GROUP_SIZE * cloud_held_rows(width) + thread_number();
    const u32 padded = cloud_padded_centres(cluster.cloud_centres, false);
    const u32 end = is_resting[cloud] ? 0 : padded;
    staged += cloud * cloud_staged_floats(cluster.cloud_centres, width, false);
    held_row rows[MOST_CLOUD_HELD_ROWS];
    UNROLL
    for (int i = 0; i < cloud_held_rows(width); i++) {
        u32 row = cloud * cluster.cloud_rows + (end ? MIN(first_row + i * GROUP_SIZE, cluster.cloud_rows - 1) : 0);
        load_row(cluster, points + layout_offset(cluster.points, row, 0), staged, width, rows + i);
    }
    GLOBAL const float_four *all = (GLOBAL const float_four *)(staged + width);
    for (u32 first = 0; first < end; first += TILE_CENTRES) {
        u32 count = MIN(TILE_CENTRES, end - first);
        for (u32 i = thread_number(); i < count * width / 4; i += GROUP_SIZE) {
            values[i] = all[(padded + (i64)first * width) / 4 + i];
        }
        if (thread_number() < count / 4) {
            terms[thread_number()] = all[first / 4 + thread_number()];
        }
        group_sync();
        NO_UNROLL
        for (u32 centre = 0; centre < count; centre += CLOUD_STRIP) {
            score_strip(rows, width, values + centre * width / 4, terms + centre / 4, first + centre);
        }
        group_sync();
    }
    after_synced_loop();
    UNROLL
    for (int i = 0; i < cloud_held_rows(width); i++) {
        u32 row = cloud * cluster.cloud_rows + first_row + i * GROUP_SIZE;
        u32 centre = decide(rows + i, width);
        if (end && first_row + i * GROUP_SIZE < cluster.cloud_rows) {
            report_row(row, centre != NO_INDEX, cloud * cluster.cloud_centres + centre, EVERY_LANE, counts, undecided,
                       fresh);
        }
    }
}

#define SCORE_ROWS(width)                                                                                              \
    DENSE_KERNEL(GROUP_SIZE, 2)                                                                                        \
    score_rows_##width(cluster_arguments cluster, GLOBAL const u8 *RESTRICT points,                                    \
                       GLOBAL const float *RESTRICT staged, GLOBAL const u8 *RESTRICT is_resting, GLOBAL u32 *counts,  \
                       GLOBAL row_pair *RESTRICT undecided, GLOBAL u32 *RESTRICT fresh) {                              \
        LOCAL float_four values[TILE_CENTRES * (width) / 4];                                                           \
        LOCAL float_four terms[TILE_CENTRES / 4];                                                                      \
        score_rows(cluster, points, staged, is_resting, counts, undecided, fresh, width, values, terms);               \
    }

SCORE_ROWS(4)
SCORE_ROWS(8)
SCORE_ROWS(16)
SCORE_ROWS(32)

/* The reference distance. The usual rows are read four values at a time. */
INLINE double measure_short(cluster_arguments cluster, GLOBAL const u8 *points, u32 row, GLOBAL const u8 *centres,
                            u32 centre) {
    if (!cluster.is_aligned || cluster.centres.type != TYPE_FLOAT32) {
        return measure_alone(points, cluster.points, row, centres, cluster.centres, centre, cluster.d);
    }
    GLOBAL const float_four *xs = (GLOBAL const float_four *)(points + layout_offset(cluster.points, row, 0));
    GLOBAL const float_four *ys = (GLOBAL const float_four *)(centres + layout_offset(cluster.centres, centre, 0));
    double sums[REFERENCE_SUMS] = {0};
    UNROLL
    for (int first = 0; first < MOST_SHORT_COLUMNS; first += 4) {
        if (first < cluster.d) {
            float_four x = xs[first / 4];
            float_four y = ys[first / 4];
            UNROLL
            for (int j = 0; j < 4; j++) {
                int own = (first + j) % REFERENCE_SUMS;
                sums[own] = reference_add(sums[own], double_of_float(x.at[j]), double_of_float(y.at[j]));
            }
        }
    }
    double total = 0;
    UNROLL
    for (int i = 0; i < REFERENCE_SUMS; i++) {
        total += sums[i];
    }
    return total;
}

/* A team measures one undecided row against those of its cloud's centres that may be nearest. They form a grid of the
 * listed remainders and all the strips, whose cells the team takes in turn. */
KERNEL(GROUP_SIZE)
settle_rows(cluster_arguments cluster, GLOBAL const u8 *RESTRICT points, GLOBAL const u8 *RESTRICT centres,
            GLOBAL const u32 *RESTRICT counts, GLOBAL const row_pair *RESTRICT undecided, GLOBAL u32 *RESTRICT fresh) {
    LOCAL u64 keys[GROUP_SIZE];
    LOCAL u32 nearest[GROUP_SIZE];
    const u32 step = GROUP_SIZE / SETTLE_THREADS;
    const u32 count = counts[COUNT_UNDECIDED];
    const u32 strips = (u32)divide_up(cluster.cloud_centres, SPLIT_STRIP);
    for (i64 first = (i64)group_number() * step; first < count; first += (i64)group_count() * step) {
        u32 i = (u32)first + thread_number() / SETTLE_THREADS;
        row_pair entry = undecided[MIN(i, count - 1)];
        u32 start = entry.row / cluster.cloud_rows * cluster.cloud_centres;
        u64 least = metric_key(INFINITY);
        u32 best = NO_INDEX;
        u32 remainders = entry.centre;
        for (u32 strip = thread_number() % SETTLE_THREADS; remainders; strip += SETTLE_THREADS) {
            for (; strip >= strips; strip -= strips) {
                remainders &= remainders - 1;
            }
            u32 centre = remainders ? start + strip * SPLIT_STRIP + lowest_bit(remainders) : NO_INDEX;
            if (centre < start + cluster.cloud_centres) {
                u64 key = metric_key(measure_short(cluster, points, entry.row, centres, centre));
                best = reference_precedes(key, centre, least, best) ? centre : best;
                least = MIN(least, key);
            }
        }
        keys[thread_number()] = least;
        nearest[thread_number()] = best;
        warp_sync();
        if (i < count && thread_number() % SETTLE_THREADS == 0) {
            for (u32 other = thread_number() + 1; other < thread_number() + SETTLE_THREADS; other++) {
                best = reference_precedes(keys[other], nearest[other], least, best) ? nearest[other] : best;
                least = MIN(least, keys[other]);
            }
            fresh[entry.row] = best;
        }
        warp_sync();
    }
}

KERNEL(GROUP_SIZE)
keep_labels(cluster_arguments cluster, GLOBAL const u8 *RESTRICT is_resting, GLOBAL const u32 *RESTRICT labels,
            GLOBAL u32 *RESTRICT fresh) {
    i64 row = item_number();
    if (row < cluster.count && is_resting[(u32)row / cluster.cloud_rows]) {
        fresh[row] = labels[row];
    }
}
