/* Makes the float16 operands of assign.cl, with threads mapped as in gpu/product/operand.h. The points are rounded
 * once. The centres are rounded in every iteration, in order of their norms, so that neighbouring columns have similar
 * errors. */
#include "gpu/product/round.h"
#include "gpu/scan.h"
#include "kmeans/gpu/arguments.h"

#define MEAN_ROWS 1024
#define MEAN_CLAMP 256.0 /* scaled; keeps an outlier from pulling the mean far */

/* Moves the origin from the median to a sample's mean: errors grow with the centres' norms, which are least about the
 * mean. A group takes one column. */
KERNEL(GROUP_SIZE)
refine_centre(round_arguments round, GLOBAL const u8 *RESTRICT source, GLOBAL double *RESTRICT centre) {
    LOCAL double sums[GROUP_SIZE];
    double sum = 0;
    for (i64 i = thread_number(); i < MEAN_ROWS; i += GROUP_SIZE) {
        GLOBAL const u8 *at =
            source + layout_offset(round.pack.source, i * round.pack.count / MEAN_ROWS, group_number());
        double offset = (element_load(at, round.pack.source.type) - centre[group_number()]) * round.bound.scale;
        sum += fmin(fmax(offset, -MEAN_CLAMP), MEAN_CLAMP);
    }
    sums[thread_number()] = sum;
    group_sync_all();
    if (thread_number() == 0) {
        for (u32 i = 1; i < GROUP_SIZE; i++) {
            sum += sums[i];
        }
        centre[group_number()] += sum / MEAN_ROWS / round.bound.scale;
    }
}

INLINE float root_above(double squared) {
    return (float)(sqrt(squared + FILTER_UNDERFLOW) * (1 + FILTER_NORM_ERROR));
}

KERNEL(GROUP_SIZE)
round_sized(round_arguments round, GLOBAL const u8 *RESTRICT source, GLOBAL const double_chunk *RESTRICT centre,
            GLOBAL const u32 *RESTRICT order, GLOBAL half_chunk *RESTRICT operand, GLOBAL row_size *RESTRICT sizes,
            GLOBAL term_chunk *RESTRICT terms) {
    LOCAL row_summary shared[GROUP_SIZE];
    i64 position = round.pack.first + MIN(own_position(), round.pack.count - 1);
    GLOBAL const u8 *row =
        source + layout_offset(round.pack.source, round.pack.is_listed ? order[position] : position, 0);
    row_summary all = round_row(round, row, 1, centre, operand, false, shared);
    if (thread_number() % ROW_THREADS == 0) {
        row_size size = {all.flags ? INFINITY : root_above(all.norm), root_above(all.residual)};
        sizes[own_position()] = size;
        if (round.pack.is_listed && round.pack.tile_rows == RIGHT_ROWS) {
            terms[own_position()] = term_split(all.flags ? INFINITY : (float)(all.norm / 2 - score_lift(round.pack.d)));
        }
    }
}

/* A rank sort by norm: ORDER_THREADS threads count the centres that come before one centre. */
KERNEL(GROUP_SIZE)
order_centres(assign_arguments assign, GLOBAL const row_size *RESTRICT sizes, GLOBAL u32 *RESTRICT order) {
    LOCAL u32 counts[GROUP_SIZE];
    u32 centre = (u32)MIN(item_number() / ORDER_THREADS, (i64)assign.k - 1);
    u32 rank = 0;
    for (u32 other = thread_number() % ORDER_THREADS; other < assign.k; other += ORDER_THREADS) {
        rank += reference_precedes(bits_of_float(sizes[other].norm), other, bits_of_float(sizes[centre].norm), centre);
    }
    counts[thread_number()] = rank;
    group_sync();
    if (thread_number() % ORDER_THREADS == 0 && item_number() / ORDER_THREADS < assign.k) {
        for (u32 i = 1; i < ORDER_THREADS; i++) {
            rank += counts[thread_number() + i];
        }
        order[rank] = centre;
    }
}

/* One group divides the centres into the active and the still, in the same order. */
KERNEL(GROUP_SIZE)
divide_centres(assign_arguments assign, GLOBAL const u32 *RESTRICT order, GLOBAL const u8 *RESTRICT is_active,
               GLOBAL u32 *RESTRICT active, GLOBAL u32 *RESTRICT still) {
    LOCAL u32 words[SCAN_WORDS];
    u32 listed = 0;
    for (u32 first = 0; first < assign.k; first += GROUP_SIZE) {
        u32 own = first + thread_number();
        u32 centre = order[MIN(own, assign.k - 1)];
        u32 total = 0;
        u32 position = listed + group_scan(own < assign.k && is_active[centre], words, &total);
        if (own < assign.k) {
            *(is_active[centre] ? active + position : still + own - position) = centre;
        }
        listed += total;
    }
}
