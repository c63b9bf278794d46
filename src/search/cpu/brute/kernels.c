/* The kernels of brute force, for one instruction set. */
#define HAS_SIGNED_DISTANCES
#include "cpu/simd/distance.h"
#include "search/cpu/ball.h"
#include "search/cpu/best.h"

INLINE u32 measure_block_in(const double *block, const double *query, const double *period, bool is_inner, int d,
                            double limit, double *distances) {
    /* As many points at once as keep their sums and totals in registers. */
    enum {
        OCTETS = MIN(LANES / 2, BLOCK_SIZE / 8)
    };
    u32 bits = 0;
    for (int start = 0; start < BLOCK_SIZE; start += 8 * OCTETS) {
        octet some[OCTETS];
        measure_ways(query, period, (const u8 *)(block + start), BLOCK_SIZE, d, is_inner ? WIDE_FACTORS : WIDE_POINTS,
                     OCTETS, some);
        for (int i = 0; i < OCTETS; i++) {
            int at = start + 8 * i;
            for (int part = 0; is_inner && part < OCTET_VECS; part++) {
                some[i].part[part] = vec_splat(0) - some[i].part[part];
            }
            octet_store(distances + at, some[i]);
            bits |= octet_within(some[i], limit) << at;
        }
    }
    return bits;
}

static u32 measure_block(const point_set *points, const double *block, const double *query, double limit,
                         double *distances) {
    return points->metric == METRIC_INNER ? measure_block_in(block, query, NULL, true, points->d, limit, distances)
                                          : measure_block_in(block, query, NULL, false, points->d, limit, distances);
}

INLINE void scan_in(const double *block, i64 first, const double *queries, const double *period, bool is_inner,
                    best_list *lists, i64 query_count, int d) {
    for (i64 query = 0; query < query_count; query++) {
        double distances[BLOCK_SIZE];
        u32 bits = measure_block_in(block, queries + query * d, period, is_inner, d, lists[query].limit, distances);
        if (bits && lists->request->goal == GOAL_BEST) {
            best_offer(lists + query, distances, bits, NULL, (u32)first, false);
        } else if (bits) {
            ball_offer(lists + query, distances, bits, NULL, (u32)first, true);
        }
    }
}

static void scan(const double *block, i64 first, const double *queries, best_list *lists, i64 query_count, int d) {
    const double *period = lists->request->points.period;
    if (period) {
        scan_in(block, first, queries, period, false, lists, query_count, d);
    } else if (lists->request->points.metric == METRIC_INNER) {
        scan_in(block, first, queries, NULL, true, lists, query_count, d);
    } else {
        scan_in(block, first, queries, NULL, false, lists, query_count, d);
    }
}

/* Behind a filter a loose limit costs more than sorting does, so the list is cut back sooner. */
static void offer(best_list *best, const double *distances, u32 bits, u32 first) {
    if (best->request->goal != GOAL_BEST) {
        ball_offer(best, distances, bits, NULL, first, false);
        return;
    }
    i64 k = best->request->k;
    best->trigger = MIN(best->trigger, k + 1 + k / 4);
    best_offer(best, distances, bits, NULL, first, false);
}

static void answer(best_list *lists, i64 count, i64 stride, const search_batch *batch, i64 row,
                   atomic_bool *is_mismatched) {
    if (lists->request->goal != GOAL_BEST) {
        ball_write(lists, batch, row, is_mismatched);
        return;
    }
    for (i64 i = 1; i < count; i++) {
        const best_list *other = lists + i * stride;
        for (i64 item = 0; item < other->count; item++) {
            best_offer(lists, &other->items[item].distance, 1, NULL, (u32)other->items[item].index, false);
        }
    }
    best_write(lists, batch, row);
}

const brute_kernels ISA_TABLE(brute) = {scan, measure_block, offer, answer};
