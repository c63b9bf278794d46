/* Assignment behind the filter of math/filter.h. A row's distance to its old centre, or else to the centre that scores
 * best, sets its threshold. Other centres that reach the threshold get the reference distance, and the best score among
 * the rest gives the row's Hamerly lower bound. */
#ifndef KMEANS_CPU_FILTER_H
#define KMEANS_CPU_FILTER_H

#include "cpu/product/sift.h"
#include "kmeans/cpu/bounds.h"
#include "kmeans/cpu/sums.h"

_Static_assert(ASSIGN_ROWS % TILE_ROWS == 0, "blocks start at panels");

typedef struct {
    verdict found;
    float term;
    float threshold;
    float rest; /* the best score of the centres that were not measured */
    i32 measured;
    i64 row;
} contest;

/* This rounds once more than a search does, which the product's error allows for. The last subtraction is monotone. */
INLINE void score_in(const packing *packed, const word *rows, const word *columns, i64 count, float *scores,
                     product_kind kind) {
    static const float no_offsets[TILE_ROWS];
    for (i64 first = 0; first < count; first += TILE_COLUMNS) {
        const word *panel = columns + first * packed->row_words;
        tile products = panel_products(packed, rows, panel, no_offsets, kind);
        UNROLLED for (i64 part = 0; part < TILE_VECS; part++) {
            float_vec terms = floats_load(panel + (i64)WORD_TERM * TILE_COLUMNS + part * FLOAT_LANES);
            UNROLLED for (i64 row = 0; row < TILE_ROWS; row++) {
                floats_store(scores + row * count + first + part * FLOAT_LANES, products.sums[row][part] - terms);
            }
        }
    }
}

/* Writes a line of `count` scores for each of a panel's rows. */
__attribute__((noinline)) static void score(const packing *packed, const word *rows, const word *columns, i64 count,
                                            float *scores) {
    WITH_KIND(packed->kind, score_in, packed, rows, columns, count, scores);
}

INLINE float best_score(const float *scores, i64 count) {
    float_vec low = floats_load(scores);
    float_vec high = floats_load(scores + FLOAT_LANES);
    for (i64 i = TILE_COLUMNS; i < count; i += TILE_COLUMNS) {
        low = floats_max(low, floats_load(scores + i));
        high = floats_max(high, floats_load(scores + i + FLOAT_LANES));
    }
    float lanes[FLOAT_LANES];
    floats_store(lanes, floats_max(low, high));
    UNROLLED for (i64 half = FLOAT_LANES / 2; half > 0; half /= 2) {
        UNROLLED for (i64 i = 0; i < half; i++) {
            lanes[i] = MAX(lanes[i], lanes[i + half]);
        }
    }
    return lanes[0];
}

INLINE void contest_offer(const cpu_clustering *self, contest *one, row_view x, i32 centre) {
    double distance = measure(x, wide_row(self->centres + (i64)centre * self->d), self->d);
    verdict *found = &one->found;
    double loser = MAX(distance, found->best);
    found->second = MIN(found->second, loser);
    if (distance < found->best || (distance == found->best && centre < found->label)) {
        found->best = distance;
        found->label = centre;
        one->threshold = filter_threshold(self->bound, one->term, distance);
    }
}

/* Measures the centres whose scores reach both the threshold and `floor`, and strikes those scores out. */
INLINE void measure_passing(const cpu_clustering *self, contest *one, row_view x, float *scores, i64 first, i64 count,
                            float floor) {
    for (i64 start = 0; start < count; start += 64) {
        float_vec least = floats_splat(MAX(floor, one->threshold));
        u64 bits = 0;
        for (i64 i = 0; i < MIN(64, count - start); i += FLOAT_LANES) {
            bits |= (u64)floats_at_most(least, floats_load(scores + start + i)) << i;
        }
        for (; bits; bits &= bits - 1) {
            i64 position = start + __builtin_ctzll(bits);
            if (scores[position] >= one->threshold) {
                scores[position] = -INFINITY;
                one->measured++;
                contest_offer(self, one, x, (i32)(first + position));
            }
        }
    }
}

/* Updates a row's contest with the scores of centres [first, first + count). */
INLINE void judge_scores(const cpu_clustering *self, contest *one, float *scores, i64 first, i64 count, double *spare) {
    i64 own = self->labels[one->row] - first;
    if (own >= 0 && own < count) {
        scores[own] = -INFINITY;
    }
    float most = best_score(scores, count);
    if (most >= one->threshold) {
        row_view x = row_at(&self->base.job.points, one->row, spare);
        measure_passing(self, one, x, scores, first, count, most);
        most = best_score(scores, count);
        if (most >= one->threshold) {
            measure_passing(self, one, x, scores, first, count, -LARGEST_FLOAT);
            most = best_score(scores, count);
        }
    }
    one->rest = MAX(one->rest, most);
}

/* A lower bound on D to the centres that were not measured. It inverts the threshold's formula at their best score, and
 * checks the result with filter_threshold itself, so the inversion needs no error analysis. */
INLINE double least_of_rest(filter_bound bound, const contest *one) {
    if (one->rest == -INFINITY) {
        return INFINITY;
    }
    double gap = (double)one->term - one->rest - 0x1p-21 * (fabs((double)one->term) + fabs((double)one->rest));
    double guess = 2 * gap / (1 + bound.balance) / bound.scale / bound.scale;
    return guess > 0 && filter_threshold(bound, one->term, guess) > one->rest ? guess : 0;
}

INLINE contest contest_start(const cpu_clustering *self, i64 row, double *spare) {
    float term = self->is_coarse ? coarse_term(self->norms[row], self->balances.for_rows, self->balances.for_centres)
                                 : *packing_term(&self->packed, self->row_panels, TILE_ROWS, row);
    contest one = {{INFINITY, INFINITY, NO_LABEL}, term, -LARGEST_FLOAT, -INFINITY, 0, row};
    if (self->has_labels) {
        contest_offer(self, &one, row_at(&self->base.job.points, row, spare), self->labels[row]);
    }
    return one;
}

INLINE void gather_panels(const cpu_clustering *self, const contest *contests, i64 count, word *panels) {
    i64 words = self->packed.row_words;
    for (i64 i = 0; i < divide_up(count, TILE_ROWS) * TILE_ROWS; i++) {
        const word *from = packing_row(&self->packed, self->row_panels, TILE_ROWS, contests[MIN(i, count - 1)].row);
        word *to = packing_row(&self->packed, panels, TILE_ROWS, i);
        for (i64 j = 0; j < words; j++) {
            to[j * TILE_ROWS] = from[j * TILE_ROWS];
        }
    }
}

/* Of the `count` rows from `first` on, `open` have a contest. If they are few, they are gathered into new panels first.
 * Gathering a row costs about as much as scoring it against GATHER_CENTRES centres. */
INLINE void judge_all(const cpu_clustering *self, contest *contests, i64 open, i64 first, i64 count, int worker) {
    enum {
        GATHER_CENTRES = 48
    };
    i64 k = self->base.job.k;
    i64 words = self->packed.row_words;
    float *scores = worker_room(self, worker);
    word *panels = self->row_panels + first * words;
    bool gathers = open * (k + GATHER_CENTRES) < count * k;
    if (gathers) {
        panels = (word *)(scores + MOST_TILE_ROWS * self->span);
        gather_panels(self, contests, open, panels);
    }
    for (i64 start = 0; start < k; start += self->span) {
        i64 width = divide_up(MIN(self->span, k - start), TILE_COLUMNS) * TILE_COLUMNS;
        i64 scored = -1; /* the panel whose scores these are */
        for (i64 i = 0; i < open; i++) {
            i64 position = gathers ? i : contests[i].row - first;
            if (position / TILE_ROWS != scored) {
                scored = position / TILE_ROWS;
                score(&self->packed, panels + scored * TILE_ROWS * words, self->centre_panels + start * words, width,
                      scores);
            }
            judge_scores(self, contests + i, scores + position % TILE_ROWS * width, start, width,
                         worker_row(self, worker));
        }
    }
}

static assign_counts assign_filtered(const cpu_clustering *self, i64 first, i64 count, int worker) {
    enum {
        AHEAD = 4
    };
    u8 doubtful[ASSIGN_ROWS] = {0};
    contest contests[ASSIGN_ROWS];
    double *spare = worker_row(self, worker);
    int listed = list_doubtful(self, first, count, doubtful);
    int open = 0;
    for (int i = 0; i < listed; i++) {
        i64 row = first + doubtful[i];
        prefetch_point(&self->base.job.points, first + doubtful[MIN(i + AHEAD, listed - 1)]);
        contests[open] = contest_start(self, row, spare);
        open += !self->has_labels || !tighten(self, row, contests[open].found.best);
    }
    judge_all(self, contests, open, first, count, worker);
    assign_counts counts = {.scored = open};
    for (int i = 0; i < open; i++) {
        const contest *one = contests + i;
        double rest = least_of_rest(self->bound, one);
        self->bounds[one->row] =
            (row_bounds){distance_above(one->found.best), distance_below(MIN(one->found.second, rest))};
        counts.moved += relabel(self, one->row, one->found.label, worker);
        counts.measured += one->measured;
    }
    return counts;
}

#endif
