/* The CPU's state while it seeds. */
#ifndef KMEANS_CPU_SEED_H
#define KMEANS_CPU_SEED_H

#include "kmeans/cpu/state.h"
#include "kmeans/seeder.h"

enum {
    STRIP_ROWS = 32,
    MARK_BITS = 32,
    TILE_MARKS = SEEDING_TILE / MARK_BITS
};

typedef enum {
    SEED_BY_PAIRS,  /* measures every pair, one at a time */
    SEED_BY_STRIPS, /* measures every pair, for a strip of rows at once */
    SEED_BY_FILTER  /* measures the pairs that a coarse product leaves */
} seeding_way;

struct cpu_seeder {
    seeder base;
    cluster_arithmetic arithmetic;
    seeding_way way;
    int d;
    int workers;
    i64 tiles;
    i64 worker_bytes;

    int trial_count;
    double scale;
    const u32 *winners; /* NULL for the first row, which is trial 0 and marks every row */
    int winner_count;

    u8 *scratch;
    double *weights; /* these two are padded to whole tiles, with zeros */
    double *gaps;
    double *trials;
    double *trial_gaps;
    u32 *marks;     /* for each tile and trial, a bit for each row; by strips, one word that is not 0 if any is */
    double *strips; /* the rows in strips, axis by axis */
    double *frame;
    float *terms;
    word *trial_panels;
    word *row_panels; /* each term stands in for the row's threshold */
};

/* A worker's scratch is a gain for each trial, and then room for a row or for packing. */
INLINE i64 *seeder_gains(const cpu_seeder *self, int worker) {
    return (i64 *)(self->scratch + worker * self->worker_bytes);
}

INLINE double *seeder_room(const cpu_seeder *self, int worker) {
    return (double *)(seeder_gains(self, worker) + packing_padded(self->base.job.most_trials));
}

INLINE i64 seeder_mark_words(const cpu_seeder *self) {
    return self->way == SEED_BY_STRIPS ? 1 : TILE_MARKS;
}

INLINE u32 *seeder_marks(const cpu_seeder *self, i64 tile_number, i64 trial) {
    return self->marks + (tile_number * self->base.job.most_trials + trial) * seeder_mark_words(self);
}

#endif
