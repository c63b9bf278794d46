/* The measure_marks of seed.cl, for the short rows of many clouds at once. It needs no marks.
 *
 * A group takes a tile of one cloud, and stages that cloud's trials in local memory, a strip at a time. A thread holds
 * one row. It scores the strip in float32, as in math/short_score.h, and measures the trials that may be within its
 * gap.
 */
#include "kmeans/gpu/clouds.h"
#include "kmeans/gpu/tile_sum.h"

#define STRIP_TRIALS 32
#define LOW_GAIN_BITS 24 /* A tile's gain is summed in two parts, each of which fits 32 bits. */

typedef struct {
    float_four values[STRIP_TRIALS * MOST_SHORT_COLUMNS / 4]; /* centred and negated */
    float_four terms[STRIP_TRIALS / 4];
    double exact[MOST_SHORT_COLUMNS][STRIP_TRIALS + 1];
    double origin[MOST_SHORT_COLUMNS];
    u32 gains[2][STRIP_TRIALS];
} trial_strip;

typedef struct {
    double exact[MOST_SHORT_COLUMNS];
    float x[MOST_SHORT_COLUMNS];
    float threshold; /* A trial that scores above it is beyond the gap. */
} seeding_row;

INLINE double padded_value(GLOBAL const u8 *rows, layout array, i64 row, int axis, int d) {
    return axis < d ? element_load(rows + layout_offset(array, row, axis), array.type) : 0;
}

INLINE void load_exact(seed_arguments seed, GLOBAL const u8 *row, int width, seeding_row *own) {
    if (seed.is_aligned) {
        UNROLL
        for (int first = 0; first < width; first += 4) {
            float_four some = ((GLOBAL const float_four *)row)[MIN(first, seed.d - 4) / 4];
            UNROLL
            for (int j = 0; j < 4; j++) {
                own->exact[first + j] = double_of_float(first < seed.d ? some.at[j] : 0);
            }
        }
    } else {
        UNROLL
        for (int axis = 0; axis < width; axis++) {
            own->exact[axis] = padded_value(row, seed.source, 0, axis, seed.d);
        }
    }
}

/* docs/bounds.md derives the threshold. */
INLINE void centre_row(IN_LOCAL const trial_strip *strip, double gap, int width, seeding_row *own) {
    float norm = 0;
    UNROLL
    for (int axis = 0; axis < width; axis++) {
        /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): other threads wrote the origin. */
        own->x[axis] = (float)(own->exact[axis] - strip->origin[axis]);
        norm = fma(own->x[axis], own->x[axis], norm);
    }
    float threshold = (float)(gap * (0.5 + SHORT_ERROR) - norm * (0.5 - 2 * SHORT_ERROR)) + SHORT_UNDERFLOW;
    own->threshold = norm < LARGEST_SHORT_NORM ? threshold : INFINITY;
}

/* Takes `count` of the cloud's winners, if there are any, and else of its trials, from `first` on. */
INLINE void stage_strip(seed_arguments seed, GLOBAL const u8 *trials, GLOBAL const u32 *listed, u32 first, u32 count,
                        int width, IN_LOCAL trial_strip *strip) {
    IN_LOCAL float *values = (IN_LOCAL float *)strip->values;
    for (u32 i = thread_number(); i < (count + 3) / 4 * 4 * width; i += GROUP_SIZE) {
        u32 trial = first + MIN(i / width, count - 1);
        double value = padded_value(trials, seed.trials, seed.winners ? listed[trial] : trial, (int)i % width, seed.d);
        strip->exact[i % width][i / width] = value;
        values[i] = -(float)(value - strip->origin[i % width]);
    }
    group_sync();
    if (thread_number() < (count + 3) / 4 * 4) {
        float norm = 0;
        UNROLL
        for (u32 i = 0; i < (u32)width; i++) {
            float value = values[thread_number() * width + (i + thread_number()) % width]; /* spread over the banks */
            norm = fma(value, value, norm);
        }
        ((IN_LOCAL float *)strip->terms)[thread_number()] = short_term(SHORT_ERROR, norm);
        strip->gains[0][thread_number()] = strip->gains[1][thread_number()] = 0;
    }
    group_sync();
}

/* A bit for each trial that passes. One that is too large scores −∞ or NaN. */
INLINE u32 mark_strip(IN_LOCAL const trial_strip *strip, u32 count, int width, const seeding_row *own) {
    u32 marks = 0;
    NO_UNROLL
    for (u32 first = 0; first < count; first += 4) {
        float_four scores = strip->terms[first / 4];
        u32 bits = 0;
        UNROLL
        for (int j = 0; j < 4; j++) {
            UNROLL
            for (int axis = 0; axis < width; axis++) {
                /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): other threads wrote it. */
                float value = strip->values[(first + j) * (width / 4) + axis / 4].at[axis % 4];
                scores.at[j] = fma(own->x[axis], value, scores.at[j]);
            }
            bits |= scores.at[j] > own->threshold ? 0 : 1U << j;
        }
        marks |= bits << first;
    }
    return marks & ~0U >> (STRIP_TRIALS - count);
}

INLINE double measure_trial(IN_LOCAL const trial_strip *strip, u32 trial, int width, const seeding_row *own) {
    double total = 0;
    UNROLL
    for (int first = 0; first < MIN(width, REFERENCE_SUMS); first++) {
        double sum = 0;
        UNROLL
        for (int axis = first; axis < width; axis += REFERENCE_SUMS) {
            sum = reference_add(sum, own->exact[axis], strip->exact[axis][trial]);
        }
        total += sum;
    }
    return total;
}

INLINE void measure_tile(seed_arguments seed, GLOBAL const u8 *rows, GLOBAL const double *weights,
                         GLOBAL const u8 *trials, GLOBAL const u32 *listed, GLOBAL const double *scales,
                         GLOBAL double *gaps, GLOBAL seeding_trial *found, GLOBAL double *tile_sums, int width,
                         IN_LOCAL trial_strip *strip, IN_LOCAL double *terms) {
    const u32 tiles = (u32)divide_up(seed.rows, SEEDING_TILE);
    const u32 tile = seed.first_tile + group_number();
    const u32 cloud = tile / tiles;
    const u32 position = tile % tiles * SEEDING_TILE + thread_number();
    const i64 row = (i64)cloud * seed.rows + MIN(position, seed.rows - 1);
    const u32 total = seed.winners ? seed.winners : seed.count;
    const double weight = weights[MIN(position, seed.rows - 1)];
    const double gap = position >= seed.rows ? 0 : seed.first_row != NO_INDEX ? INFINITY : gaps[row];
    const double scale = seed.winners ? 0 : scales[cloud];
    trials += layout_offset(seed.trials, (i64)cloud * seed.count, 0);
    found += gains_start(seed, tile % seed.copies) + (i64)cloud * seed.count;
    seeding_row own;
    load_exact(seed, rows + layout_offset(seed.source, row, 0), width, &own);
    if (thread_number() < (u32)width) {
        strip->origin[thread_number()] = padded_value(trials, seed.trials, 0, (int)thread_number(), seed.d);
    }
    group_sync();
    centre_row(strip, gap, width, &own);
    double least = gap;
    for (u32 first = 0; first < total; first += STRIP_TRIALS) {
        u32 count = MIN(STRIP_TRIALS, total - first);
        stage_strip(seed, trials, listed + (i64)cloud * seed.winners, first, count, width, strip);
        for (u32 marks = gap > 0 ? mark_strip(strip, count, width, &own) : 0; marks; marks &= marks - 1) {
            u32 trial = lowest_bit(marks);
            double distance = measure_trial(strip, trial, width, &own);
            least = MIN(least, distance);
            if (!seed.winners && distance < gap) {
                u64 gain = (u64)seeding_gain(weight, gap, distance, scale);
                atomic_add(&strip->gains[0][trial], (u32)gain & ((1U << LOW_GAIN_BITS) - 1));
                atomic_add(&strip->gains[1][trial], (u32)(gain >> LOW_GAIN_BITS));
            }
        }
        group_sync();
        if (!seed.winners && thread_number() < count) {
            atomic_add_wide(&found[first + thread_number()].gain,
                            ((i64)strip->gains[1][thread_number()] << LOW_GAIN_BITS) +
                                strip->gains[0][thread_number()]);
        }
    }
    after_synced_loop();
    if (seed.winners && least < gap) {
        gaps[row] = least;
    }
    if (worth_syncing(seed.winners)) {
        sum_tile(weight * (seed.winners ? least : gap), terms, tile_sums + tile);
    }
}

#define MEASURE_TILE(width)                                                                                            \
    DENSE_KERNEL(GROUP_SIZE, (width) > 16 ? 2 : 3)                                                                     \
    measure_tile_##width(seed_arguments seed, GLOBAL const u8 *RESTRICT rows, GLOBAL const double *RESTRICT weights,   \
                         GLOBAL const u8 *RESTRICT trials, GLOBAL const u32 *RESTRICT listed,                          \
                         GLOBAL const double *RESTRICT scales, GLOBAL double *RESTRICT gaps,                           \
                         GLOBAL seeding_trial *found, GLOBAL double *RESTRICT tile_sums) {                             \
        LOCAL trial_strip strip;                                                                                       \
        LOCAL double terms[SEEDING_TILE];                                                                              \
        measure_tile(seed, rows, weights, trials, listed, scales, gaps, found, tile_sums, width, &strip, terms);       \
    }

MEASURE_TILE(4)
MEASURE_TILE(8)
MEASURE_TILE(16)
MEASURE_TILE(32)
