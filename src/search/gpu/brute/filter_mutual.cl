/* The steps that make a filtered search mutual: see filter_mutual.c, and "A search of the points themselves" in
 * docs/bounds.md. A row's reach is its term less its guessed threshold, and its key is that reach, rounded up. */
#include "gpu/product/operand.h"
#include "search/gpu/brute/arguments.h"

#define DROPPED_MASK ((1U << REACH_DROPPED_BITS) - 1)
#define LARGEST_REACH 0x1p126F

/* The row's list will hold every point whose D is at most this. It rises with the key. */
INLINE double limit_of(mutual_arguments step, u32 key) {
    return fmin(float_of_bits(key) * step.limit_per_reach, step.limit);
}

/* One thread keys one of the rows from `first` on. A row with no threshold gets the lowest key. */
KERNEL(GROUP_SIZE)
key_rows(mutual_arguments step, GLOBAL const term_chunk *RESTRICT terms, GLOBAL const float *RESTRICT thresholds,
         GLOBAL u32 *RESTRICT keys, GLOBAL u32 *RESTRICT rows) {
    u32 query = (u32)item_number();
    if (query < step.count) {
        float reach = term_value(terms[query]) - thresholds[query];
        keys[step.first + query] = reach > 0 ? ((bits_of_float(fmin(reach, LARGEST_REACH)) + 1) | DROPPED_MASK) + 1 : 0;
        rows[step.first + query] = step.first + query;
    }
}

/* One thread copies one item of a list, from `first` on. */
KERNEL(GROUP_SIZE) slice_list(mutual_arguments step, GLOBAL const u32 *RESTRICT list, GLOBAL u32 *RESTRICT slice) {
    if (item_number() < step.count) {
        slice[item_number()] = list[step.first + item_number()];
    }
}

/* Puts `count` listed rows in whole tiles of the columns, from position `first` on. One thread copies one chunk. */
KERNEL(GROUP_SIZE)
place_columns(mutual_arguments step, GLOBAL const u32 *RESTRICT list, GLOBAL const half_chunk *RESTRICT operand,
              GLOBAL const term_chunk *RESTRICT terms, GLOBAL half_chunk *RESTRICT columns,
              GLOBAL term_chunk *RESTRICT column_terms, GLOBAL u32 *RESTRICT column_rows) {
    u32 chunk = (u32)(item_number() / RIGHT_ROWS % step.chunks);
    u32 item = (u32)(item_number() / RIGHT_ROWS / step.chunks * RIGHT_ROWS + item_number() % RIGHT_ROWS);
    u32 row = list[MIN(item, step.count - 1)];
    u32 from = shuffled_row(step.unshuffle, row);
    columns[(i64)step.first * step.chunks + item_number()] =
        operand[((i64)(from / RIGHT_ROWS) * step.chunks + chunk) * RIGHT_ROWS + from % RIGHT_ROWS];
    if (chunk == 0) {
        term_chunk never = step.is_coarse ? term_with_step(INFINITY, 0) : term_split(INFINITY);
        column_terms[step.first + item] = item < step.count ? terms[from] : never;
        column_rows[step.first + item] = row;
    }
}

/* One thread starts one query's list. */
KERNEL(GROUP_SIZE)
open_lists(mutual_arguments step, GLOBAL const u32 *RESTRICT keys, GLOBAL const term_chunk *RESTRICT terms,
           GLOBAL float *RESTRICT thresholds, GLOBAL u32 *RESTRICT counts) {
    u32 query = (u32)item_number();
    if (query < step.count) {
        float term = term_value(terms[query]);
        float threshold = filter_threshold(step.bound, term, limit_of(step, keys[step.first + query]));
        thresholds[query] = fabs(term) <= LARGEST_FLOAT ? threshold : NAN;
        counts[query] = 0;
    }
}

/* At least score + term, and more by what a threshold near the score may have been rounded down. */
INLINE float shifted_score(float score, float term) {
    double raised = (double)score + term + fabs((double)score) * 0x1p-21 + 4 * FILTER_UNDERFLOW;
    return score < INFINITY ? -float_below(-raised) : score;
}

/* A group takes one query, after the main pass. It hands each candidate that has yet to take its turn the pair, if that
 * is within the candidate's own limit, and then adds to its own list the pairs that it was handed.
 *
 * A query whose list is incomplete hands on nothing, and is listed as a stray. */
KERNEL(DECIDE_GROUP)
exchange_candidates(mutual_arguments step, GLOBAL const u32 *RESTRICT keys, GLOBAL const u32 *RESTRICT column_rows,
                    GLOBAL const term_chunk *RESTRICT terms, GLOBAL float *RESTRICT thresholds,
                    GLOBAL u32 *RESTRICT counts, GLOBAL candidate *RESTRICT lists, GLOBAL u32 *carried_counts,
                    GLOBAL candidate *carried, GLOBAL u32 *stray_count, GLOBAL u32 *RESTRICT strays) {
    u32 query = group_number();
    u32 own = step.first + query;
    float term = term_value(terms[query]);
    u32 count = counts[query];
    u32 handed = carried_counts[own];
    bool is_stray = count > step.capacity || term == -INFINITY;
    bool is_whole = !is_stray && handed <= step.most_carried && count + handed <= step.capacity;
    lists += (i64)query * step.capacity;
    for (u32 i = thread_number(); !is_stray && i < count; i += DECIDE_GROUP) {
        candidate found = lists[i];
        if (found.position < step.first &&
            found.score >= filter_threshold(step.bound, term, limit_of(step, keys[found.position]))) {
            u32 slot = atomic_add(carried_counts + found.position, 1U);
            candidate pair = {shifted_score(found.score, -term), column_rows[own]};
            if (slot < step.most_carried) {
                carried[(i64)found.position * step.most_carried + slot] = pair;
            }
        }
        lists[i].position = column_rows[found.position];
    }
    for (u32 i = thread_number(); is_whole && i < handed; i += DECIDE_GROUP) {
        candidate pair = carried[(i64)own * step.most_carried + i];
        pair.score = shifted_score(pair.score, term);
        lists[count + i] = pair;
    }
    group_sync_all();
    if (thread_number() == 0) {
        counts[query] = is_whole ? count + handed : step.capacity + 1;
        /* An answer then stands only if its k-th distance is within the limit, and not merely near it. */
        float threshold = thresholds[query];
        thresholds[query] = limit_of(step, keys[own]) < step.limit ? -float_below(-(double)threshold) : threshold;
        if (is_stray) {
            strays[atomic_add(stray_count, 1U)] = column_rows[own];
        }
    }
}
