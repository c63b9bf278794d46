/* Rounds rows to float16 for a filter, with threads mapped as in gpu/product/operand.h. Each row gets its term: +inf if
 * it must never pass, and -inf if it is too large for float16. See docs/bounds.md. In mask_terms, one thread copies one
 * term, or makes it +inf if the point is masked. */
#include "gpu/product/round.h"
#include "search/gpu/brute/arguments.h"

KERNEL(GROUP_SIZE)
round_rows(round_arguments round, GLOBAL const u8 *RESTRICT source, GLOBAL const double_chunk *RESTRICT centre,
           GLOBAL half_chunk *RESTRICT operand, GLOBAL term_chunk *RESTRICT terms) {
    LOCAL row_summary shared[GROUP_SIZE];
    row_summary all = round_row(round, own_row(round, source), centre, operand, true, shared);
    if (thread_number() % ROW_THREADS == 0) {
        float flagged = all.flags & ROW_IS_INVALID ? INFINITY : -INFINITY;
        terms[own_position()] = term_split(all.flags ? flagged : filter_term(round.bound, all.norm, all.residual));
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
