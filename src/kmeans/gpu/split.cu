/* The scores of clouds.cl, on tensor cores. Each value is split into two bfloat16, and three products of those come
 * within SPLIT_ERROR of the whole.
 *
 * A warp takes SPLIT_WARP_ROWS rows through their cloud's centres, which it reads from the cache, a strip at a time.
 * Four neighbouring threads hold the same rows. Each has a quarter of the axes going in, and of the scores coming out.
 */
#include "kmeans/gpu/clouds.h"

#define STEP_AXES 16
#define HELD_ROWS (SPLIT_WARP_ROWS / 8)
#define POSITIONS (SPLIT_STRIP / 4)

/* Adds to the scores of two rows for two centres. `part` is 0 for the high halves of a split_four, and 2 for the low.
 */
INLINE void multiply(float *scores, float_four upper, float_four lower, int row_part, float_four centre, int part) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
        "{%0, %1, %2, %3};"
        : "+f"(scores[0]), "+f"(scores[1]), "+f"(scores[2]), "+f"(scores[3])
        : "r"(bits_of_float(upper.at[row_part])), "r"(bits_of_float(lower.at[row_part])),
          "r"(bits_of_float(upper.at[row_part + 1])), "r"(bits_of_float(lower.at[row_part + 1])),
          "r"(bits_of_float(centre.at[part])), "r"(bits_of_float(centre.at[part + 1])));
}

typedef struct {
    float_four x[MOST_SHORT_COLUMNS / STEP_AXES];
    float norm; /* of this thread's axes */
    float positions[POSITIONS];
    least_two strips;
} split_row;

INLINE u32 quarter(void) {
    return thread_number() % 4;
}

/* Within a strip. */
INLINE u32 column_at(u32 position) {
    return position / 2 * 8 + quarter() * 2 + position % 2;
}

INLINE split_row load_row(cluster_arguments cluster, const u8 *row, const float *origin, int width) {
    split_row own = {.norm = 0, .strips = {INFINITY, INFINITY, 0}};
    UNROLL
    for (int step = 0; step < width / STEP_AXES; step++) {
        float_four some = centred_four(cluster, row, origin, step * STEP_AXES + (int)quarter() * 4);
        own.x[step] = split_four(some);
        UNROLL
        for (int j = 0; j < 4; j++) {
            own.norm = fma(some.at[j], some.at[j], own.norm);
        }
    }
    UNROLL
    for (int position = 0; position < POSITIONS; position++) {
        own.positions[position] = INFINITY;
    }
    return own;
}

INLINE void score_strip(split_row *rows, int width, const float_four *values, const float *terms, u32 first_centre) {
    float least[HELD_ROWS];
    UNROLL
    for (int position = 0; position < POSITIONS; position += 2) {
        float2 term = *(const float2 *)(terms + column_at(position));
        const float_four *centre = values + (position * 4 + thread_number() % WARP_SIZE / 4) * (width / 4) + quarter();
        UNROLL
        for (int i = 0; i < HELD_ROWS; i += 2) {
            float scores[4] = {term.x, term.y, term.x, term.y};
            UNROLL
            for (int step = 0; step < width / STEP_AXES; step++) {
                multiply(scores, rows[i].x[step], rows[i + 1].x[step], 0, centre[4 * step], 0);
                multiply(scores, rows[i].x[step], rows[i + 1].x[step], 0, centre[4 * step], 2);
                multiply(scores, rows[i].x[step], rows[i + 1].x[step], 2, centre[4 * step], 0);
            }
            UNROLL
            for (int j = 0; j < 4; j++) {
                float *kept = rows[i + j / 2].positions + position + j % 2;
                *kept = fmin(*kept, scores[j]);
                least[i + j / 2] = position + j % 2 ? fmin(least[i + j / 2], scores[j]) : scores[j];
            }
        }
    }
    UNROLL
    for (int i = 0; i < HELD_ROWS; i++) {
        offer(&rows[i].strips, least[i], first_centre);
    }
}

/* The centre is decided if only one column has a score within the margin of the best, and that in only one strip. The
 * thread that holds the first such column reports. */
INLINE void decide_row(split_row *own, u32 row, bool is_real, u32 first_centre, u32 *counts, row_pair *undecided,
                       u32 *fresh) {
    float best = own->strips.best;
    UNROLL
    for (int gap = 1; gap < 4; gap *= 2) {
        best = fmin(best, __shfl_xor_sync(EVERY_LANE, best, gap));
        own->norm += __shfl_xor_sync(EVERY_LANE, own->norm, gap);
    }
    float margin = margin_of(SPLIT_ERROR, own->norm, best);
    u32 columns = 0;
    UNROLL
    for (u32 position = 0; position < POSITIONS; position++) {
        if (!(own->positions[position] - best > margin)) {
            columns |= 1U << (column_at(position) - column_at(0));
        }
    }
    columns <<= column_at(0);
    columns |= __shfl_xor_sync(EVERY_LANE, columns, 1);
    columns |= __shfl_xor_sync(EVERY_LANE, columns, 2);
    u32 first = lowest_bit(columns);
    if (is_real && first / 2 % 4 == quarter()) {
        report_row(row, columns == 1U << first && own->strips.second - best > margin,
                   first_centre + own->strips.where + first, columns, counts, undecided, fresh);
    }
}

INLINE void load_rows(cluster_arguments cluster, bool is_aligned, const u8 *points, u32 first_row, const float *origin,
                      int width, split_row *rows) {
    cluster.is_aligned = is_aligned;
    UNROLL
    for (int i = 0; i < HELD_ROWS; i++) {
        u32 row = MIN(first_row + 8 * i, cluster.cloud_rows - 1);
        rows[i] = load_row(cluster, points + layout_offset(cluster.points, row, 0), origin, width);
    }
}

INLINE void score_rows(cluster_arguments cluster, const u8 *points, const float *staged, const u8 *is_resting,
                       u32 *counts, row_pair *undecided, u32 *fresh, int width) {
    const u32 groups = (u32)cloud_groups(cluster.cloud_rows, width, true);
    const u32 cloud = group_number() / groups;
    const u32 warp = (group_number() % groups * GROUP_SIZE + thread_number()) / WARP_SIZE;
    const u32 first_row = warp * SPLIT_WARP_ROWS + thread_number() % WARP_SIZE / 4;
    const u32 padded = cloud_padded_centres(cluster.cloud_centres, true);
    if (is_resting[cloud] || warp * SPLIT_WARP_ROWS >= cluster.cloud_rows) {
        return;
    }
    staged += cloud * cloud_staged_floats(cluster.cloud_centres, width, true);
    split_row rows[HELD_ROWS];
    points += layout_offset(cluster.points, cloud * cluster.cloud_rows, 0);
    if (cluster.is_aligned) { /* with no branch between them, the rows' loads overlap */
        load_rows(cluster, true, points, first_row, staged, width, rows);
    } else {
        load_rows(cluster, false, points, first_row, staged, width, rows);
    }
    const float *terms = staged + width;
    NO_UNROLL
    for (u32 centre = 0; centre < padded; centre += SPLIT_STRIP) {
        score_strip(rows, width, (const float_four *)(terms + padded + (i64)centre * width), terms + centre, centre);
    }
    UNROLL
    for (int i = 0; i < HELD_ROWS; i++) {
        decide_row(rows + i, cloud * cluster.cloud_rows + first_row + 8 * i, first_row + 8 * i < cluster.cloud_rows,
                   cloud * cluster.cloud_centres, counts, undecided, fresh);
    }
}

#define SCORE_ROWS(width)                                                                                              \
    DENSE_KERNEL(GROUP_SIZE, 2)                                                                                        \
    score_rows_##width(cluster_arguments cluster, const u8 *RESTRICT points, const float *RESTRICT staged,             \
                       const u8 *RESTRICT is_resting, u32 *counts, row_pair *RESTRICT undecided,                       \
                       u32 *RESTRICT fresh) {                                                                          \
        score_rows(cluster, points, staged, is_resting, counts, undecided, fresh, width);                              \
    }

SCORE_ROWS(16)
SCORE_ROWS(32)
