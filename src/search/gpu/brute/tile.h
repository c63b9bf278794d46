/* Measures a tile of queries against a tile of points, staged in shared memory, with 4 × 4 pairs in each thread. A
 * first test on their shadows mostly leaves a few doubts, and a thread measures each by the reference. Where it leaves
 * many, the whole tile is measured in float64, and so are the next few.
 *
 * Tiles are packed column by column, with the columns grouped by the reference's accumulators: 0, 8, 16, ..., then 1,
 * 9, 17, ... A pair then needs only one running sum and one total. Periods come in the same order. */
#ifndef SEARCH_GPU_BRUTE_TILE_H
#define SEARCH_GPU_BRUTE_TILE_H

#include "gpu/shadow.h"
#include "search/gpu/arguments.h"

#define LONGEST_PAUSE 32
#define STAGED_COLUMNS 16
#define HELD 4
#define POINT_THREADS (TILE_POINTS / HELD)
#define PASS_WORDS (TILE_POINTS / 32)

/* Up to REFERENCE_SUMS columns, the reference is one plain sum. */
INLINE int sum_length(int d, int sum) {
    return d <= REFERENCE_SUMS ? d : (d - sum + REFERENCE_SUMS - 1) / REFERENCE_SUMS;
}

typedef struct __attribute__((aligned(16))) {
    double value[2];
} double_pair;

typedef struct {
    double_pair queries[STAGED_COLUMNS * TILE_QUERIES / 2];
    double_pair points[STAGED_COLUMNS * TILE_POINTS / 2];
} exact_columns;

typedef struct __attribute__((aligned(16))) {
    float value[HELD];
} held_floats;

typedef struct {
    held_floats queries[STAGED_COLUMNS * TILE_QUERIES / HELD];
    held_floats points[STAGED_COLUMNS * TILE_POINTS / HELD];
    float periods[STAGED_COLUMNS];
    float norms[DIRECT_GROUP]; /* each thread's part of one query's */
    u16 doubts[DIRECT_GROUP];
} rough_columns;

typedef struct {
    union {
        exact_columns exact;
        rough_columns rough;
    } staged;
    double passed[TILE_POINTS][TILE_QUERIES];
    double limits[TILE_QUERIES];
    float rough_limits[TILE_QUERIES];
    u32 passed_bits[PASS_WORDS][TILE_QUERIES];
    u32 doubt_count;
} workspace;

/* The first buffers of a kernel that measures tiles. Points in float32 are their own shadows. */
#define TILE_PARAMETERS                                                                                                \
    GLOBAL const u8 *RESTRICT points, GLOBAL const u8 *RESTRICT queries, GLOBAL const float *RESTRICT shadow_points,   \
        GLOBAL const float *RESTRICT shadow_queries, GLOBAL const double *RESTRICT periods
#define TILE_ARGUMENTS points, queries, shadow_points, shadow_queries, periods

typedef struct {
    GLOBAL const u8 *points;
    GLOBAL const u8 *queries;
    GLOBAL const float *shadow_points;
    GLOBAL const float *shadow_queries;
    GLOBAL const double *periods;
    IN_LOCAL workspace *shared;
    u32 query_tile;
    u32 pause;      /* the tiles that will go without a first test */
    u32 next_pause; /* doubles for as long as that test fails */
} tile_measurer;

INLINE void set_limit(IN_LOCAL workspace *shared, double limit) {
    shared->limits[thread_number()] = limit;
    shared->rough_limits[thread_number()] = (float)limit;
}

INLINE void open_posts(IN_LOCAL workspace *shared, double limit) {
    if (thread_number() < TILE_QUERIES) {
        set_limit(shared, limit);
        for (u32 word = 0; word < PASS_WORDS; word++) {
            shared->passed_bits[word][thread_number()] = 0;
        }
    }
}

INLINE void post(IN_LOCAL workspace *shared, u32 query, u32 point, double total) {
    double distance = metric_finish(METRIC, total);
    if (distance < shared->limits[query]) {
        shared->passed[point][query] = distance;
        atomic_or(&shared->passed_bits[point / 32][query], 1U << point % 32);
    }
}

INLINE double tile_value(GLOBAL const u8 *tiles, bool wide, i64 element) {
    return wide ? ((GLOBAL const double *)tiles)[element] : double_of_float(((GLOBAL const float *)tiles)[element]);
}

/* Copies `count` ≤ `most` values from element `first`. All the loads start before the first store. */
INLINE void stage(IN_LOCAL double_pair *staged, GLOBAL const u8 *tiles, bool wide, i64 first, u32 count, u32 most) {
    double values[STAGED_COLUMNS * TILE_POINTS / DIRECT_GROUP];
    UNROLL
    for (u32 i = 0; i < most / DIRECT_GROUP; i++) {
        values[i] = tile_value(tiles, wide, first + MIN(i * DIRECT_GROUP + thread_number(), count - 1));
    }
    UNROLL
    for (u32 i = 0; i < most / DIRECT_GROUP; i++) {
        staged[(i * DIRECT_GROUP + thread_number()) / 2].value[thread_number() % 2] = values[i];
    }
}

/* A thread's points are two pairs, half a tile apart, which avoids bank conflicts in a warp's loads. */
INLINE u32 held_point(u32 i) {
    return thread_number() % POINT_THREADS * 2 + i % 2 + i / 2 * (TILE_POINTS / 2);
}

INLINE u32 held_query(u32 i) {
    return thread_number() / POINT_THREADS * HELD + i;
}

typedef struct {
    double sums[HELD][HELD];
    double totals[HELD][HELD];
    int sum;
    int remaining; /* columns left in the current accumulator */
} pair_block;

INLINE void add_columns(pair_block *pairs, IN_LOCAL const workspace *shared, GLOBAL const double *periods, int d,
                        int first, int count) {
    for (int column = 0; column < count;) {
        int stretch = MIN(pairs->remaining, count - column);
        for (int end = column + stretch; column < end; column++) {
            double_pair x[HELD / 2];
            double_pair y[HELD / 2];
            double period = PERIODIC ? periods[first + column] : 0;
            UNROLL
            for (u32 i = 0; i < HELD / 2; i++) {
                x[i] = shared->staged.exact.queries[(column * TILE_QUERIES + held_query(2 * i)) / 2];
                y[i] = shared->staged.exact.points[(column * TILE_POINTS + held_point(2 * i)) / 2];
            }
            UNROLL
            for (u32 i = 0; i < HELD * HELD; i++) {
                u32 q = i / HELD;
                u32 p = i % HELD;
                double from = x[q / 2].value[q % 2];
                double to = y[p / 2].value[p % 2];
                pairs->sums[q][p] = metric_add(METRIC, pairs->sums[q][p], from, to, period);
            }
        }
        pairs->remaining -= stretch;
        if (pairs->remaining == 0) {
            UNROLL
            for (u32 i = 0; i < HELD * HELD; i++) {
                pairs->totals[i / HELD][i % HELD] += pairs->sums[i / HELD][i % HELD];
                pairs->sums[i / HELD][i % HELD] = 0;
            }
            pairs->remaining = sum_length(d, ++pairs->sum);
        }
    }
}

INLINE bool holds_queries(const tile_measurer *self, search_arguments search) {
    return self->query_tile * TILE_QUERIES + held_query(0) < search.query_count;
}

/* This and test_shadows take `end` columns: all, or none. */
INLINE void measure_exactly(const tile_measurer *self, search_arguments search, i64 tile, int end) {
    IN_LOCAL workspace *shared = self->shared;
    pair_block pairs = {{{0}}, {{0}}, 0, sum_length(search.d, 0)};
    for (int first = 0; first < end; first += STAGED_COLUMNS) {
        int count = MIN(STAGED_COLUMNS, search.d - first);
        stage(shared->staged.exact.points, self->points, search.wide, (tile * search.d + first) * TILE_POINTS,
              count * TILE_POINTS, STAGED_COLUMNS * TILE_POINTS);
        stage(shared->staged.exact.queries, self->queries, true,
              ((i64)self->query_tile * search.d + first) * TILE_QUERIES, count * TILE_QUERIES,
              STAGED_COLUMNS * TILE_QUERIES);
        group_sync();
        if (holds_queries(self, search)) {
            add_columns(&pairs, shared, self->periods, search.d, first, count);
            UNROLL
            for (u32 i = 0; i < HELD * HELD && first + count == search.d; i++) {
                post(shared, held_query(i / HELD), held_point(i % HELD), pairs.totals[i / HELD][i % HELD]);
            }
        }
        group_sync();
    }
}

/* Copies `count` ≤ `most` fours, with all the loads before the first store. */
INLINE void stage_shadows(IN_LOCAL held_floats *staged, GLOBAL const float *shadows, u32 count, u32 most) {
    held_floats values[STAGED_COLUMNS * TILE_POINTS / HELD / DIRECT_GROUP];
    UNROLL
    for (u32 i = 0; i < most / DIRECT_GROUP; i++) {
        values[i] = ((GLOBAL const held_floats *)shadows)[MIN(i * DIRECT_GROUP + thread_number(), count - 1)];
    }
    UNROLL
    for (u32 i = 0; i < most / DIRECT_GROUP; i++) {
        staged[i * DIRECT_GROUP + thread_number()] = values[i];
    }
}

/* Here a thread's points are adjacent. */
INLINE void add_shadows(float *sums, IN_LOCAL const rough_columns *staged, int count) {
    for (int column = 0; column < count; column++) {
        held_floats x = staged->queries[column * (TILE_QUERIES / HELD) + thread_number() / POINT_THREADS];
        held_floats y = staged->points[column * POINT_THREADS + thread_number() % POINT_THREADS];
        float period = PERIODIC ? staged->periods[column] : 0;
        UNROLL
        for (u32 i = 0; i < HELD * HELD; i++) {
            float way = fabs(x.value[i / HELD] - y.value[i % HELD]);
            way = PERIODIC && period - way < way ? period - way : way;
            sums[i] = fma(way, way, sums[i]);
        }
    }
}

INLINE void list_doubts(const float *sums, search_arguments search, IN_LOCAL workspace *shared) {
    IN_LOCAL rough_columns *staged = &shared->staged.rough;
    u32 doubts = 0;
    UNROLL
    for (u32 i = 0; i < HELD; i++) {
        float norm = 0;
        UNROLL
        for (u32 part = 0; part < DIRECT_GROUP; part += TILE_QUERIES) {
            norm += staged->norms[part + held_query(i)];
        }
        float limit = blurred(shared->rough_limits[held_query(i)], shadow_blur(norm, search.d, search.wrap_blur));
        float reject = fma(limit, 1 + shadow_slack(search.d), (float)(2 * search.d + 2) * FLT_MIN);
        UNROLL
        for (u32 j = 0; j < HELD; j++) {
            doubts |= sums[i * HELD + j] <= reject ? 1U << (i * HELD + j) : 0;
        }
    }
    u32 slot = doubts ? atomic_add(&shared->doubt_count, (u32)count_ones(doubts)) : 0;
    for (; doubts && slot < DIRECT_GROUP; doubts &= doubts - 1) {
        u32 point = thread_number() % POINT_THREADS * HELD + lowest_bit(doubts) % HELD;
        staged->doubts[slot++] = (u16)(point * TILE_QUERIES + held_query(lowest_bit(doubts) / HELD));
    }
}

/* Returns the number of doubts, which are listed if each can have a thread. */
INLINE u32 test_shadows(const tile_measurer *self, search_arguments search, i64 tile, int end) {
    IN_LOCAL workspace *shared = self->shared;
    IN_LOCAL rough_columns *staged = &shared->staged.rough;
    u32 thread = thread_number();
    float sums[HELD * HELD] = {0};
    float norm = 0;
    for (int first = 0; first < end; first += STAGED_COLUMNS) {
        int count = MIN(STAGED_COLUMNS, search.d - first);
        stage_shadows(staged->points, self->shadow_points + (tile * search.d + first) * TILE_POINTS,
                      count * POINT_THREADS, STAGED_COLUMNS * POINT_THREADS);
        stage_shadows(staged->queries, self->shadow_queries + ((i64)self->query_tile * search.d + first) * TILE_QUERIES,
                      count * TILE_QUERIES / HELD, STAGED_COLUMNS * TILE_QUERIES / HELD);
        if (PERIODIC && thread < (u32)count) {
            staged->periods[thread] = (float)self->periods[first + (int)thread];
        }
        group_sync();
        for (u32 i = thread; i < (u32)count * TILE_QUERIES; i += DIRECT_GROUP) {
            norm = fma(staged->queries[i / HELD].value[i % HELD], staged->queries[i / HELD].value[i % HELD], norm);
        }
        staged->norms[thread] = norm;
        if (thread == 0) {
            shared->doubt_count = 0;
        }
        if (holds_queries(self, search)) {
            add_shadows(sums, staged, count);
        }
        group_sync();
    }
    after_synced_loop();
    if (end > 0 && holds_queries(self, search)) {
        list_doubts(sums, search, shared);
    }
    group_sync();
    return end > 0 ? shared->doubt_count : NO_INDEX;
}

INLINE void settle_doubt(const tile_measurer *self, search_arguments search, i64 tile, u32 doubt) {
    u32 query = doubt % TILE_QUERIES;
    u32 point = doubt / TILE_QUERIES;
    double total = 0;
    for (int sum = 0, column = 0; column < search.d; sum++) {
        double own = 0;
        for (int end = column + sum_length(search.d, sum); column < end; column++) {
            double x =
                tile_value(self->queries, true, ((i64)self->query_tile * search.d + column) * TILE_QUERIES + query);
            double y = tile_value(self->points, search.wide, (tile * search.d + column) * TILE_POINTS + point);
            own = metric_add(METRIC, own, x, y, PERIODIC ? self->periods[column] : 0);
        }
        total += own;
    }
    post(self->shared, query, point, total);
}

/* Posts the pairs of one tile of points that are below their queries' limits. An inner product has no first test. */
INLINE void measure_tile(tile_measurer *self, search_arguments search, i64 tile) {
    u32 doubts = NO_INDEX;
    if (METRIC != METRIC_INNER) {
        doubts = test_shadows(self, search, tile, self->pause ? 0 : search.d);
        if (doubts <= DIRECT_GROUP && thread_number() < doubts) {
            settle_doubt(self, search, tile, self->shared->staged.rough.doubts[thread_number()]);
        }
        bool has_failed = !self->pause && doubts > DIRECT_GROUP;
        self->pause = has_failed ? self->next_pause : self->pause - (self->pause > 0);
        self->next_pause = has_failed           ? MIN(2 * self->next_pause, LONGEST_PAUSE)
                           : doubts == NO_INDEX ? self->next_pause
                                                : 1;
        group_sync();
    }
    measure_exactly(self, search, tile, doubts > DIRECT_GROUP ? search.d : 0);
}

#endif
