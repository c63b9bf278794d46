/* The steps of a round of greedy k-means++ that follow math/seeding.h: finding the trials, and measuring the pairs that
 * marks.cl has left, for the trials' gains or for the rows' new gaps. REFERENCE_SUMS threads measure a pair. */
#include "gpu/scan.h"
#include "kmeans/gpu/tile_sum.h"

#define LINE_WORDS (RIGHT_ROWS / 32)
#define SHORT_COLUMNS 8
#define LISTED_PAIRS 1024
#define TEAMS (GROUP_SIZE / REFERENCE_SUMS)

/* A group finds one trial, copies its row, and clears its gains. */
KERNEL(GROUP_SIZE)
take_trials(seed_arguments seed, GLOBAL const u8 *RESTRICT rows, GLOBAL const double *RESTRICT weights,
            GLOBAL const double *RESTRICT gaps, GLOBAL const seeding_draw *RESTRICT draws,
            GLOBAL seeding_trial *RESTRICT found, GLOBAL u8 *RESTRICT trials) {
    LOCAL double terms[SEEDING_TILE];
    LOCAL i64 row;
    const i64 start = (i64)(group_number() / seed.count) * seed.rows;
    const bool is_drawn = seed.first_row == NO_INDEX;
    const seeding_draw none = {0, 0};
    const seeding_draw draw = is_drawn ? draws[group_number()] : none;
    const i64 position = draw.tile * SEEDING_TILE + thread_number();
    terms[thread_number()] = is_drawn && position < seed.rows ? weights[position] * gaps[start + position] : 0;
    group_sync();
    if (thread_number() == 0) {
        seeding_search search = {0, 0};
        _Pragma("unroll 16") for (int i = 0; i < SEEDING_TILE; i++) {
            seeding_pass_over(&search, draw, i, terms[i]);
        }
        row = is_drawn ? position + search.found : seed.first_row;
    }
    group_sync();
    seeding_trial own = {0, row};
    if (thread_number() < seed.copies) {
        found[gains_start(seed, thread_number()) + group_number()] = own;
    }
    for (int axis = (int)thread_number(); axis < seed.d; axis += GROUP_SIZE) {
        element_copy(
            trials + layout_offset(seed.trials, group_number(), axis),
            /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): the first thread wrote the row. */
            rows + layout_offset(seed.source, start + own.row, axis), element_size(seed.source.type));
    }
}

KERNEL(GROUP_SIZE)
find_rivals(seed_arguments seed, GLOBAL const u8 *RESTRICT trials, GLOBAL const u32 *RESTRICT listed,
            GLOBAL const seeding_trial *RESTRICT found, GLOBAL const double *RESTRICT gaps,
            GLOBAL u8 *RESTRICT rivals) {
    LOCAL double sums[GROUP_SIZE];
    u32 pair = (u32)(item_number() / REFERENCE_SUMS);
    u32 cloud = pair / seed.winners / seed.winners;
    u32 a = pair / seed.winners;
    u32 b = cloud * seed.winners + pair % seed.winners;
    u32 first = cloud * seed.count;
    bool is_wanted = cloud < seed.clouds && a < b;
    sums[thread_number()] =
        is_wanted ? measure_sum(trials, seed.trials, first + listed[a], trials, seed.trials, first + listed[b], seed.d)
                  : 0;
    warp_sync();
    if (cloud < seed.clouds && thread_number() % REFERENCE_SUMS == 0) {
        rivals[pair] = measure_total(sums) < gaps[(i64)cloud * seed.rows + found[first + listed[b]].row];
    }
}

typedef struct {
    u32 is_winner[MOST_TRIALS / 32]; /* a bit for each trial */
    u32 wanted[MOST_TRIALS / 32];    /* the marks that count, in their own order */
    u32 scan[SCAN_WORDS];
    u32 pairs[LISTED_PAIRS]; /* trial × GROUP_SIZE + the row's thread */
    double distances[LISTED_PAIRS];
    double sums[GROUP_SIZE];
} mark_room;

INLINE u32 mark_words(seed_arguments seed) {
    return (u32)(seed.has_marks ? divide_up(seed.count, RIGHT_ROWS) * LINE_WORDS : divide_up(seed.count, 32));
}

INLINE u32 trial_at(seed_arguments seed, GLOBAL const u8 *columns, u32 position) {
    return seed.has_marks ? position - position % RIGHT_ROWS + columns[position % RIGHT_ROWS] : position;
}

/* Those of the winners, if there are any, and else of all the trials. */
INLINE void find_wanted(seed_arguments seed, GLOBAL const u8 *columns, GLOBAL const u32 *listed,
                        IN_LOCAL mark_room *room) {
    if (thread_number() < MOST_TRIALS / 32) {
        room->is_winner[thread_number()] = seed.winners ? 0 : ~0U;
        room->wanted[thread_number()] = 0;
    }
    group_sync();
    if (thread_number() < seed.winners) {
        atomic_or(room->is_winner + listed[thread_number()] / 32, 1U << listed[thread_number()] % 32);
    }
    group_sync();
    const u32 own = MOST_TRIALS / GROUP_SIZE;
    u32 bits = 0;
    for (u32 position = thread_number() * own; position < (thread_number() + 1) * own; position++) {
        u32 trial = trial_at(seed, columns, position);
        bits |= (trial < seed.count ? room->is_winner[trial / 32] >> trial % 32 & 1 : 0) << position % 32;
    }
    if (bits) {
        atomic_or(room->wanted + thread_number() * own / 32, bits);
    }
    group_sync();
}

INLINE u32 wanted_marks(seed_arguments seed, GLOBAL const u32 *marks, IN_LOCAL const mark_room *room, u32 row, u32 at) {
    u32 all = seed.has_marks ? marks[marks_line(seed.rows, at / LINE_WORDS, row) * LINE_WORDS + at % LINE_WORDS] : ~0U;
    /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): other threads wrote it. */
    return all & room->wanted[at];
}

INLINE void measure_listed(seed_arguments seed, GLOBAL const u8 *rows, GLOBAL const u8 *trials, u32 first_row,
                           u32 count, IN_LOCAL mark_room *room) {
    for (u32 first = 0; first < count; first += TEAMS) {
        u32 i = first + thread_number() / REFERENCE_SUMS;
        if (i < count) {
            room->sums[thread_number()] = measure_sum(rows, seed.source, first_row + room->pairs[i] % GROUP_SIZE,
                                                      trials, seed.trials, room->pairs[i] / GROUP_SIZE, seed.d);
        }
        warp_sync();
        if (i < count && thread_number() % REFERENCE_SUMS == 0) {
            room->distances[i] = measure_total(room->sums);
        }
        warp_sync();
    }
    group_sync();
}

/* One thread's row, and how far it has come through its marks. */
typedef struct {
    u32 row;
    double weight;
    double gap;
    double least;
    u32 filled; /* a bit for each word to come that has marks */
    u32 at;
    u32 bits;
} marked_row;

INLINE u32 next_trial(seed_arguments seed, GLOBAL const u32 *marks, GLOBAL const u8 *columns,
                      IN_LOCAL const mark_room *room, marked_row *own) {
    if (!own->bits) {
        own->at = lowest_bit(own->filled);
        own->filled &= own->filled - 1;
        own->bits = wanted_marks(seed, marks, room, own->row, own->at);
    }
    u32 position = own->at * 32 + lowest_bit(own->bits);
    own->bits &= own->bits - 1;
    return trial_at(seed, columns, position);
}

/* With winners, a distance may lower the row's gap. Without, it adds to its trial's gain. */
INLINE void take_distance(seed_arguments seed, marked_row *own, double distance, GLOBAL seeding_trial *trial) {
    if (seed.winners) {
        own->least = MIN(own->least, distance);
    } else if (distance < own->gap) {
        atomic_add_wide(&trial->gain, (i64)seeding_gain(own->weight, own->gap, distance, seed.scale));
    }
}

/* A group takes a tile, and a thread a row. It measures a short row by itself. Otherwise the threads list their marks
 * together, a stretch at a time; the group measures those; and each thread takes its own distances back. */
KERNEL(GROUP_SIZE)
measure_marks(seed_arguments seed, GLOBAL const u8 *RESTRICT rows, GLOBAL const double *RESTRICT weights,
              GLOBAL const u8 *RESTRICT trials, GLOBAL const u32 *RESTRICT marks, GLOBAL const u8 *RESTRICT columns,
              GLOBAL const u32 *RESTRICT listed, GLOBAL const term_chunk *RESTRICT terms, GLOBAL double *RESTRICT gaps,
              GLOBAL float *RESTRICT thresholds, GLOBAL seeding_trial *found, GLOBAL double *RESTRICT tile_sums) {
    LOCAL mark_room room;
    u32 tile = seed.first_tile + group_number();
    u32 row = tile * SEEDING_TILE + thread_number();
    double gap = row >= seed.rows ? 0 : seed.first_row != NO_INDEX ? INFINITY : gaps[row];
    marked_row own = {row, row < seed.rows ? weights[row] : 0, gap, gap, 0, 0, 0};
    found += gains_start(seed, tile % seed.copies);
    find_wanted(seed, columns, listed, &room);
    u32 count = 0;
    u32 words = gap > 0 ? mark_words(seed) : 0;
    _Pragma("unroll 8") for (u32 at = 0; at < words; at++) {
        u32 bits = wanted_marks(seed, marks, &room, row, at);
        count += (u32)count_ones(bits);
        own.filled |= (u32)(bits != 0) << at;
    }
    for (; seed.d <= SHORT_COLUMNS && count > 0; count--) {
        u32 trial = next_trial(seed, marks, columns, &room, &own);
        take_distance(seed, &own, measure_alone(rows, seed.source, row, trials, seed.trials, trial, seed.d),
                      found + trial);
    }
    u32 total = 0;
    u32 next = group_scan(count, room.scan, &total);
    u32 end = next + count;
    for (u32 start = 0; start < total; start += LISTED_PAIRS) {
        u32 first = next;
        for (; next < MIN(end, start + LISTED_PAIRS); next++) {
            room.pairs[next - start] = next_trial(seed, marks, columns, &room, &own) * GROUP_SIZE + thread_number();
        }
        group_sync();
        measure_listed(seed, rows, trials, tile * SEEDING_TILE, MIN(total - start, LISTED_PAIRS), &room);
        for (; first < next; first++) {
            take_distance(seed, &own, room.distances[first - start], found + room.pairs[first - start] / GROUP_SIZE);
        }
        group_sync();
    }
    after_synced_loop();
    if (own.least < gap) {
        gaps[row] = own.least;
        if (seed.has_product) {
            thresholds[row] = filter_threshold(seed.bound, term_value(terms[row]), own.least);
        }
    }
    sum_tile(own.weight * own.least, room.sums, tile_sums + tile);
}
