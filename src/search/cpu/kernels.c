/* The kernels' entry points. This file is compiled once for each instruction set, with ISA set to its name. */
#include "cpu/product/pack.h"
#include "cpu/product/sift.h"
#include "cpu/simd/measure.h"
#include "search/cpu/tree/queries.h"

#define JOINED(a, b) a##b
#define TABLE_NAME(isa) JOINED(cpu_kernels_, isa)

/* Apart, so that they do not weigh on the registers of the open searches. */
__attribute__((noinline)) static void walk_balls(const walker *self, i64 count) {
    WITH_SHAPE(self->tree->shape, answer_balls, self, count);
}

__attribute__((noinline, nonnull)) static void walk_periodic(const walker *self, i64 count, const double *period) {
    WITH_SHAPE(self->tree->shape, answer_lists, self, count, period);
}

static void walk(const walker *self, i64 count) {
    if (self->request->goal != GOAL_BEST) {
        walk_balls(self, count);
    } else if (self->request->points.period) {
        walk_periodic(self, count, self->request->points.period);
    } else if (self->request->k == 1) {
        WITH_SHAPE(self->tree->shape, answer_singles, self, count);
    } else {
        WITH_SHAPE(self->tree->shape, answer_lists, self, count, NULL);
    }
}

INLINE u32 measure_block_in(const double *block, const double *query, const double *period, int d, double limit,
                            double *distances) {
    /* As many points at once as keep their sums and totals in registers. */
    enum {
        OCTETS = MIN(LANES / 2, BLOCK_SIZE / 8)
    };
    u32 bits = 0;
    for (int start = 0; start < BLOCK_SIZE; start += 8 * OCTETS) {
        octet some[OCTETS];
        measure_ways(query, period, (const u8 *)(block + start), BLOCK_SIZE, d, WIDE_POINTS, OCTETS, some);
        for (int i = 0; i < OCTETS; i++) {
            int at = start + 8 * i;
            octet_store(distances + at, some[i]);
            bits |= octet_within(some[i], limit) << at;
        }
    }
    return bits;
}

static u32 measure_block(const double *block, const double *query, int d, double limit, double *distances) {
    return measure_block_in(block, query, NULL, d, limit, distances);
}

INLINE void scan_in(const double *block, i64 first, const double *queries, const double *period, best_list *lists,
                    i64 query_count, int d) {
    for (i64 query = 0; query < query_count; query++) {
        double distances[BLOCK_SIZE];
        u32 bits = measure_block_in(block, queries + query * d, period, d, lists[query].limit, distances);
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
        scan_in(block, first, queries, period, lists, query_count, d);
    } else {
        scan_in(block, first, queries, NULL, lists, query_count, d);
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

const cpu_kernels TABLE_NAME(ISA) = {
    walk,  scan,   measure_block,
    offer, answer, {TILE_ROWS, TILE_COLUMNS, HAS_INTEGER_PRODUCTS, HAS_VNNI_PRODUCTS, pack, sift, measure}};
