#include "kmeans/ranking.h"

#include <stdlib.h>

static i64 capacity(ranking_rule rule) {
    return 2 * rule.wanted + 16;
}

i64 ranking_bytes(ranking_rule rule) {
    return (i64)sizeof(ranking) + capacity(rule) * (i64)sizeof(ranked_row);
}

static int compare_ranks(const void *left, const void *right) {
    const ranked_row *a = left;
    const ranked_row *b = right;
    if (a->key != b->key) {
        return a->key > b->key ? -1 : 1;
    }
    return (a->row > b->row) - (a->row < b->row);
}

void ranking_settle(ranking *self, ranking_rule rule) {
    qsort(self->rows, (size_t)self->count, sizeof *self->rows, compare_ranks);
    i64 kept = 0;
    for (i64 i = 0; i < self->count && kept < rule.wanted; i++) {
        if (!rule.is_one_per_key || kept == 0 || self->rows[i].key != self->rows[kept - 1].key) {
            self->rows[kept++] = self->rows[i];
        }
    }
    self->count = kept;
    self->floor = kept == rule.wanted ? self->rows[kept - 1].key : 0;
}

void ranking_offer(ranking *self, ranking_rule rule, ranked_row row) {
    if (row.key >= self->floor) {
        self->rows[self->count++] = row;
        if (self->count == capacity(rule)) {
            ranking_settle(self, rule);
        }
    }
}
