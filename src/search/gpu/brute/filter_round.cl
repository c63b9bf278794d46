/* Rounds rows to float16 for a filter, with threads mapped as in gpu/product/operand.h. Each row gets its term: +inf if
 * it must never pass, and -inf if it is too large for float16. See docs/bounds.md. In mask_terms, one thread copies one
 * term, or makes it +inf if the point is masked. */
#include "gpu/measure.h"
#include "gpu/product/round.h"
#include "search/gpu/brute/arguments.h"

/* ROW_THREADS threads take a query of an inner product. */
KERNEL(GROUP_SIZE)
aim_queries(round_arguments round, GLOBAL const u8 *RESTRICT source, GLOBAL const double *RESTRICT centre,
            GLOBAL query_aim *RESTRICT aims) {
    LOCAL double shared[3][GROUP_SIZE];
    GLOBAL const u8 *row = own_row(round, source);
    double sums[3] = {0, 0, 0};
    for (int axis = (int)(thread_number() % ROW_THREADS); axis < round.pack.d; axis += ROW_THREADS) {
        double x = element_load(row + layout_offset(round.pack.source, 0, axis), round.pack.source.type);
        sums[0] += x * x;
        sums[1] += x * centre[axis];
        sums[2] += fabs(x * centre[axis]);
    }
    for (int i = 0; i < 3; i++) {
        shared[i][thread_number()] = sums[i];
    }
    group_sync();
    if (thread_number() % ROW_THREADS == 0 && own_position() < round.pack.count) {
        aims[own_position()] = inner_aim(round.bound, round.pack.d, measure_total(shared[0]), measure_total(shared[1]),
                                         measure_total(shared[2]));
    }
}

INLINE float term_of(round_arguments round, row_summary all, double own_scale) {
    if (all.flags || own_scale == 0) {
        return all.flags & ROW_IS_INVALID ? INFINITY : -INFINITY;
    }
    if (round.bound.length == 0) {
        return filter_term(round.bound, all.norm, all.residual);
    }
    /* Rounding to float16 always keeps a query within the bound's balance. */
    return round.is_aimed ? 1 : inner_term(round.bound, all.norm, all.residual);
}

KERNEL(GROUP_SIZE)
round_rows(round_arguments round, GLOBAL const u8 *RESTRICT source, GLOBAL const u8 *RESTRICT extras,
           GLOBAL const double_chunk *RESTRICT centre, GLOBAL half_chunk *RESTRICT operand,
           GLOBAL term_chunk *RESTRICT terms) {
    LOCAL row_summary shared[GROUP_SIZE];
    double own_scale = source_scale(round.pack.scales, extras, own_row_number(round));
    row_summary all = round_row(round, own_row(round, source), own_scale, centre, operand, true, shared);
    if (thread_number() % ROW_THREADS == 0) {
        terms[own_position()] = term_split(term_of(round, all, own_scale));
    }
}

KERNEL(GROUP_SIZE)
mask_terms(decide_arguments decide, GLOBAL const u8 *RESTRICT mask, GLOBAL const term_chunk *RESTRICT terms,
           GLOBAL term_chunk *RESTRICT masked) {
    u32 position = (u32)item_number();
    bool is_out = position >= decide.shuffle.count ||
                  mask[layout_offset(decide.search.mask, shuffled_row(decide.shuffle, position), 0)];
    masked[position] = is_out ? term_split(INFINITY) : terms[position];
}

/* REFERENCE_SUMS threads measure a listed query from the pivot, which the first group copies to `centre`. The
 * keys fall as the distances rise. */
KERNEL(GROUP_SIZE)
measure_from_pivot(pivot_arguments job, GLOBAL const u8 *RESTRICT source, GLOBAL const u8 *RESTRICT extras,
                   GLOBAL const u32 *RESTRICT list, GLOBAL u32 *RESTRICT keys, GLOBAL u32 *RESTRICT rows,
                   GLOBAL double *RESTRICT centre) {
    LOCAL double sums[GROUP_SIZE];
    i64 position = item_number() / REFERENCE_SUMS;
    u32 row = list[MIN(position, (i64)job.pack.count - 1)];
    source_row own = source_open(job.pack, source, extras, row);
    source_row pivot = source_open(job.pack, source, extras, job.pivot);
    double sum = 0;
    for (int axis = (int)(thread_number() % REFERENCE_SUMS); axis < job.pack.d; axis += REFERENCE_SUMS) {
        sum = reference_add(sum, source_coordinate(job.pack, own, axis), source_coordinate(job.pack, pivot, axis));
    }
    sums[thread_number()] = sum;
    for (int axis = (int)thread_number(); group_number() == 0 && axis < (int)job.depth; axis += GROUP_SIZE) {
        centre[axis] = axis < job.pack.d ? source_coordinate(job.pack, pivot, axis) : 0;
    }
    group_sync();
    if (thread_number() % REFERENCE_SUMS == 0 && position < job.pack.count) {
        keys[position] = ~(u32)(bits_of_double(measure_total(sums)) >> 32);
        rows[position] = row;
    }
}
