/* The kernels' entry points. This file is compiled once for each instruction set, with ISA set to its name. */
#include "cpu/kernels/measure.h"
#include "cpu/kernels/pack.h"
#include "cpu/kernels/queries.h"
#include "cpu/kernels/sift.h"

#define JOINED(a, b) a##b
#define TABLE_NAME(isa) JOINED(cpu_kernels_, isa)
#define QUOTED(word) #word
#define ISA_TEXT(isa) QUOTED(isa)

static void walk(const walker *self, i64 count) {
    if (self->request->k == 1) {
        WITH_SHAPE(self->tree->shape, answer_singles, self, count);
    } else {
        WITH_SHAPE(self->tree->shape, answer_lists, self, count);
    }
}

INLINE u32 measure_block(const double *block, const double *query, int d, double limit, double *distances) {
    /* As many points at once as keep their sums and totals in registers. */
    enum {
        OCTETS = MIN(LANES / 2, BLOCK_SIZE / 8)
    };
    u32 bits = 0;
    for (int start = 0; start < BLOCK_SIZE; start += 8 * OCTETS) {
        octet some[OCTETS];
        measure_octets(query, (const u8 *)(block + start), BLOCK_SIZE, d, WIDE_POINTS, OCTETS, some);
        for (int i = 0; i < OCTETS; i++) {
            int at = start + 8 * i;
            octet_store(distances + at, some[i]);
            bits |= octet_within(some[i], limit) << at;
        }
    }
    return bits;
}

static void scan(const double *block, i64 first, const double *queries, best_list *lists, i64 query_count, int d) {
    for (i64 query = 0; query < query_count; query++) {
        double distances[BLOCK_SIZE];
        u32 bits = measure_block(block, queries + query * d, d, lists[query].limit, distances);
        if (bits) {
            best_offer(lists + query, distances, bits, NULL, (u32)first, false);
        }
    }
}

/* Behind a filter a loose limit costs more than sorting does, so the list is cut back sooner. */
static void offer(best_list *best, const double *distances, u32 bits, u32 first) {
    i64 k = best->request->k;
    best->trigger = MIN(best->trigger, k + 1 + k / 4);
    best_offer(best, distances, bits, NULL, first, false);
}

static void answer(best_list *lists, i64 count, i64 stride, const search_batch *batch, i64 row) {
    for (i64 i = 1; i < count; i++) {
        const best_list *other = lists + i * stride;
        for (i64 item = 0; item < other->count; item++) {
            best_offer(lists, &other->items[item].distance, 1, NULL, (u32)other->items[item].index, false);
        }
    }
    best_write(lists, batch, row);
}

const cpu_kernels TABLE_NAME(ISA) = {
    ISA_TEXT(ISA),
    walk,
    scan,
    measure_block,
    offer,
    answer,
    {TILE_ROWS, TILE_COLUMNS, HAS_INTEGER_PRODUCTS, HAS_VNNI_PRODUCTS, pack, sift, measure}};
