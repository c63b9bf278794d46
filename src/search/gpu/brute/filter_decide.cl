/* Two steps of a filtered search, each with one group for each query. guess_thresholds turns the sample's maxima into a
 * threshold, and decide_neighbors re-ranks the candidates by the reference distance.
 *
 * A bad guess can only cost time. An answer stands only if its k-th distance shows that no point below the threshold
 * could belong to it. Other queries are listed as failures. */
#define STORE STORE_GLOBAL
#include "gpu/product/operand.h"
#include "search/gpu/best.h"
#include "search/gpu/brute/pairs.h"

#define MOST_HALVINGS 32
#define MEASURED_AT_ONCE (DECIDE_GROUP / REFERENCE_SUMS)

typedef struct {
    u32 lowest;
    u32 highest;
    u32 counts[MOST_HALVINGS + 1];
} cut_workspace;

/* An integer that sorts as the score does. Infinite scores, which say nothing of a distance, get 0. */
INLINE u32 score_key(float score) {
    u32 bits = bits_of_float(score);
    return fabs(score) <= LARGEST_FLOAT ? (bits >> 31 ? ~bits : bits | 0x80000000U) : 0;
}

/* Selection by bisection: a score that `rank` of the finite scores reach and, but for ties, few more do. The lowest
 * float if there are too few. */
INLINE float find_cut(GLOBAL const float *scores, u32 stride, u32 count, u32 rank, IN_LOCAL cut_workspace *shared) {
    if (thread_number() <= MOST_HALVINGS) {
        shared->counts[thread_number()] = 0;
    }
    if (thread_number() == 0) {
        shared->lowest = ~0U;
        shared->highest = 0;
    }
    group_sync();
    u32 low = ~0U;
    u32 high = 0;
    u32 reached = 0;
    for (u32 i = thread_number(); i < count; i += DECIDE_GROUP) {
        u32 key = score_key(scores[(i64)i * stride]);
        low = MIN(low, key ? key : ~0U);
        high = MAX(high, key);
        reached += key > 0;
    }
    atomic_min(&shared->lowest, low);
    atomic_max(&shared->highest, high);
    atomic_add(shared->counts, reached);
    group_sync();
    low = shared->lowest;
    high = shared->highest;
    reached = shared->counts[0];
    for (u32 round = 1; reached > rank + rank / 16 && low < high; round++) {
        u32 middle = high - (high - low) / 2;
        u32 own = 0;
        for (u32 i = thread_number(); i < count; i += DECIDE_GROUP) {
            own += score_key(scores[(i64)i * stride]) >= middle;
        }
        atomic_add(shared->counts + round, own);
        group_sync();
        u32 all = shared->counts[round];
        low = all >= rank ? middle : low;
        high = all >= rank ? high : middle - 1;
        reached = all >= rank ? all : reached;
    }
    return reached < rank ? -LARGEST_FLOAT : float_of_bits(low >> 31 ? low & 0x7FFFFFFFU : ~low);
}

/* Lowers `cut` by about twice the bound's usual slack, so that the guess passes the final check even if the point that
 * scored `cut` is the k-th neighbour. */
INLINE float lower_cut(decide_arguments decide, float term, float cut) {
    if (is_inner(decide)) {
        return float_below(cut -
                           1.3 * inner_slack(decide, 1.5 * decide.bound.balance + decide.bound.product_error, cut));
    }
    double usual_slack = decide.bound.product_error / 2 + 0x1p-14 * MIN(4.0, 1 + 32.0 / decide.search.d);
    double half_distance = fmax((double)term - cut, 0.0);
    return float_below(cut - 2 * decide.bound.balance * half_distance -
                       3 * usual_slack * (2 * fabs((double)term) + half_distance) - 0x1p-12);
}

KERNEL(DECIDE_GROUP)
guess_thresholds(decide_arguments decide, GLOBAL const float *RESTRICT maxima, GLOBAL const term_chunk *RESTRICT terms,
                 GLOBAL const u8 *RESTRICT query_extras, GLOBAL float *RESTRICT thresholds, GLOBAL u32 *RESTRICT counts,
                 GLOBAL u32 *RESTRICT failure_count, GLOBAL u32 *doomed) {
    LOCAL cut_workspace shared;
    LOCAL float threshold;
    LOCAL u32 passed;
    u32 query = group_number();
    float cut = find_cut(maxima + (i64)query * decide.maxima, 1, decide.maxima, decide.rank, &shared);
    if (thread_number() == 0) {
        float term = term_value(terms[query]);
        float guess =
            fmax(lower_cut(decide, term, cut), threshold_for(decide, query_extras, query, term, decide.search.limit));
        thresholds[query] = threshold = fabs(term) <= LARGEST_FLOAT ? guess : NAN;
        counts[query] = passed = 0;
        if (query == 0) {
            *failure_count = 0;
        }
    }
    group_sync();
    for (u32 i = thread_number(); decide.doom && i < decide.maxima; i += DECIDE_GROUP) {
        /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): the first thread has set it */
        if (!(maxima[(i64)query * decide.maxima + i] < threshold) && atomic_add(&passed, 1U) + 1 == decide.doom) {
            atomic_add(doomed, 1U);
        }
    }
}

typedef struct {
    cut_workspace cut;
    double sums[DECIDE_GROUP];
    u32 listed;
} decide_workspace;

/* Gives slots [first, end) their reference distances, with REFERENCE_SUMS threads for each. Those that cannot be
 * answers get NO_INDEX. */
INLINE void measure_slots(decide_arguments decide, const best_list *list, u32 row, u32 first, u32 end, ROW_PARAMETERS,
                          IN_LOCAL double *sums) {
    for (; first < end; first += MEASURED_AT_ONCE) {
        u32 slot = first + thread_number() / REFERENCE_SUMS;
        if (slot < end) {
            sums[thread_number()] = pair_sum(decide, group_number(), list->indices[slot], ROW_ARGUMENTS);
        }
        group_sync_all();
        if (slot < end && thread_number() % REFERENCE_SUMS == 0) {
            double total = pair_distance(decide, sums);
            neighbor item = {metric_key_in(decide.search.form, total), list->indices[slot]};
            bool is_out = item.index == own_index_of(decide.search, row) || total > decide.search.limit;
            heap_set(list, slot, is_out ? list->bound : item);
        }
        group_sync_all();
    }
}

/* The first round measures the k candidates that score highest. Their worst distance sets a tighter threshold, and the
 * second round measures the others that reach it. */
KERNEL(DECIDE_GROUP)
decide_neighbors(decide_arguments decide, ROW_PARAMETERS, GLOBAL const term_chunk *RESTRICT terms,
                 GLOBAL const float *RESTRICT thresholds, GLOBAL const u32 *RESTRICT counts,
                 GLOBAL const candidate *RESTRICT lists, GLOBAL u64 *slot_distances, GLOBAL u32 *slot_indices,
                 GLOBAL const u32 *RESTRICT rows, GLOBAL u32 *failure_count, GLOBAL u32 *RESTRICT failures,
                 GLOBAL u8 *RESTRICT distances, GLOBAL u8 *RESTRICT indices) {
    LOCAL decide_workspace shared;
    search_arguments search = decide.search;
    u32 query = group_number();
    u32 row = search.is_listed ? rows[query] : query; /* in the batch */
    i64 start = (i64)query * decide.capacity;
    u32 count = counts[query] <= decide.capacity ? counts[query] : 0;
    GLOBAL const candidate *candidates = lists + start;
    best_list list = best_start(search, slot_distances + start, slot_indices + start, 1);
    if (thread_number() == 0) {
        shared.listed = 0;
    }
    float least = find_cut(&candidates->score, 2, count, search.k + (search.first_own != NO_INDEX), &shared.cut);
    float taken = NAN;
    u32 listed = 0;
    for (int round = 0; round < 2; round++) {
        for (u32 i = thread_number(); i < count; i += DECIDE_GROUP) {
            if (candidates[i].score >= least && !(candidates[i].score >= taken)) {
                list.indices[atomic_add(&shared.listed, 1U)] = shuffled_row(decide.shuffle, candidates[i].position);
            }
        }
        group_sync_all();
        u32 end = shared.listed;
        measure_slots(decide, &list, row, listed, end, ROW_ARGUMENTS, shared.sums);
        group_sort(&list, end > listed ? end : 0, DECIDE_GROUP);
        listed = end;
        taken = least;
        u64 worst = listed >= search.k ? list.distances[search.k - 1] : list.bound.distance;
        least =
            threshold_for(decide, query_extras, query, term_value(terms[query]), metric_of_key_in(search.form, worst));
        group_sync_all();
    }
    if (term_value(terms[query]) == INFINITY || (counts[query] == count && least >= thresholds[query])) {
        list.k = MIN(listed, search.k);
        best_write(&list, search, distances, indices, row, thread_number(), DECIDE_GROUP);
    } else if (thread_number() == 0) {
        failures[atomic_add(failure_count, 1U)] = row;
    }
}
