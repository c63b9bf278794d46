#include "kmeans/merge.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "kmeans/centres.h"
#include "search/query.h"

#define FEWEST_GPU_TERMS 1e9 /* in the search among the centres */

enum {
    NEIGHBOURS = 4 /* that a centre may be joined to */
};

enum {
    CENTRE_FREE,
    CENTRE_GROWN,
    CENTRE_GONE
};

typedef struct {
    double cost; /* at first, D */
    i32 own;
    i32 other;
} joining;

typedef struct {
    const kmeans_task *task;
    nmst_array centres;
    double *weights;
    joining *joinings;
    double *row;
    u8 *fates;
} merger;

i64 kmeans_merge_bytes(const pass_header *shape) {
    return shape->k * (NEIGHBOURS * (i64)sizeof(joining) + 1) + shape->d * (i64)sizeof(double);
}

/* Like the seeding, the search is outside the memory limit. A mean may lie just past the valid range of coordinates,
 * and then has no neighbours. */
static nmst_status find_neighbours(const merger *self) {
    const kmeans_task *task = self->task;
    i64 count = self->centres.rows;
    nmst_array distances = {&self->joinings->cost,        NMST_FLOAT64,   NMST_HOST, count, NEIGHBOURS,
                            NEIGHBOURS * sizeof(joining), sizeof(joining)};
    nmst_array indices = distances;
    indices.data = &self->joinings->other;
    indices.type = NMST_INT32;
    nmst_index_options where = NMST_INDEX_OPTIONS_INIT;
    nmst_query_options how = NMST_QUERY_OPTIONS_INIT;
    where.device = (double)count * (double)array_size(&self->centres) < FEWEST_GPU_TERMS ? "cpu" : task->seeder->name;
    where.invalid = NMST_INVALID_SKIP;
    how.squared = true;
    call part = call_part(task->owner, 0, task->owner->threads, NMST_DEFAULT);
    return search_once(&part, &self->centres, NULL, &where, &how, &distances, &indices);
}

static int compare_joinings(const void *left, const void *right) {
    const joining *a = left;
    const joining *b = right;
    if (a->cost != b->cost) {
        return a->cost < b->cost ? -1 : 1;
    }
    return a->own != b->own ? a->own - b->own : a->other - b->other;
}

/* The part of a pair's weight that is the other's. */
static double other_share(const merger *self, joining pair) {
    double total = self->weights[pair.own] + self->weights[pair.other];
    return total > 0 ? self->weights[pair.other] / total : 0;
}

/* A missing neighbour keeps its infinite cost, and becomes the next centre, so that every sweep can join some pair. */
static void rank_joinings(const merger *self) {
    i64 count = self->centres.rows;
    for (i64 i = 0; i < count * NEIGHBOURS; i++) {
        joining *pair = self->joinings + i;
        pair->own = (i32)(i / NEIGHBOURS);
        if (pair->other < 0) {
            pair->other = (i32)((pair->own + 1) % count);
        } else {
            pair->cost *= self->weights[pair->own] * other_share(self, *pair);
        }
    }
    qsort(self->joinings, (size_t)count * NEIGHBOURS, sizeof(joining), compare_joinings);
}

static void join(const merger *self, joining pair) {
    double share = other_share(self, pair);
    for (i64 axis = 0; axis < self->centres.columns; axis++) {
        double own = value_at(&self->centres, pair.own, axis);
        self->row[axis] = own + share * (value_at(&self->centres, pair.other, axis) - own);
    }
    kmeans_store_centre(&self->task->shape, self->row, &self->centres, pair.own);
    self->weights[pair.own] += self->weights[pair.other];
    self->fates[pair.own] = CENTRE_GROWN;
    self->fates[pair.other] = CENTRE_GONE;
}

/* No centre is joined twice, so one sweep may leave too many. The last centres fill the gaps. */
static void sweep(merger *self, i64 kept) {
    i64 count = self->centres.rows;
    i64 left = count;
    memset(self->fates, CENTRE_FREE, (size_t)count);
    for (i64 i = 0; i < count * NEIGHBOURS && left > kept; i++) {
        joining pair = self->joinings[i];
        if (self->fates[pair.own] == CENTRE_FREE && self->fates[pair.other] == CENTRE_FREE) {
            join(self, pair);
            left--;
        }
    }
    for (i64 gap = 0; gap < left; gap++) {
        while (self->fates[gap] == CENTRE_GONE) {
            count--;
            kmeans_copy_row(&self->centres, count, &self->centres, gap);
            self->weights[gap] = self->weights[count];
            self->fates[gap] = self->fates[count];
        }
    }
    self->centres.rows = left;
}

nmst_status kmeans_merge(const kmeans_task *task, const nmst_array *centres, double *weights, i64 kept) {
    merger self = {.task = task,
                   .centres = *centres,
                   .joinings = memory_allocate(centres->rows * NEIGHBOURS * (i64)sizeof(joining)),
                   .row = memory_allocate(centres->columns * (i64)sizeof(double)),
                   .fates = memory_allocate(centres->rows)};
    self.weights = weights;
    nmst_status status = self.joinings && self.row && self.fates ? NMST_OK : NMST_ERROR_MEMORY;
    while (status == NMST_OK && self.centres.rows > kept) {
        status = find_neighbours(&self);
        if (status == NMST_OK) {
            rank_joinings(&self);
            sweep(&self, kept);
        }
    }
    memory_free(self.joinings);
    memory_free(self.row);
    memory_free(self.fates);
    return status;
}
