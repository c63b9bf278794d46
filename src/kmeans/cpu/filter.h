/* Assignment behind the filter of math/filter.h. A row's distance to its old centre sets its threshold. Other centres
 * that reach the threshold are measured, and the best score among the rest gives the row's Hamerly lower bound. */
#ifndef KMEANS_CPU_FILTER_H
#define KMEANS_CPU_FILTER_H

#include "cpu/product/sift.h"
#include "kmeans/cpu/bounds.h"
#include "kmeans/cpu/estimate.h"
#include "kmeans/cpu/sums.h"

enum {
    LINE_WORDS = MOST_SCORES / 64,
    FEW_PASSING = 6, /* with more, a row's best score is measured first, in case that raises the threshold */
    MOST_WAITING = 256
};

_Static_assert(ASSIGN_ROWS % TILE_ROWS == 0, "blocks start at panels");

/* The rows of a block that their bounds do not settle. Each step is a loop over many rows, so that their long chains of
 * arithmetic overlap, or vectorise. */
typedef struct {
    i64 first;
    int count;
    u8 rows[ASSIGN_ROWS]; /* counted from `first` */
    i32 labels[ASSIGN_ROWS];
    double best[ASSIGN_ROWS];   /* the estimate of D to that centre */
    double second[ASSIGN_ROWS]; /* the least estimate of the others that were measured */
    float terms[ASSIGN_ROWS];
    float thresholds[ASSIGN_ROWS];
    float rest[ASSIGN_ROWS]; /* the best score of the centres that were not measured */
    i64 measured;
} contests;

/* Centres that passed, and wait to be measured. */
typedef struct {
    int count;
    struct {
        u64 bits; /* not 0 */
        i32 first_centre;
        i32 contest;
    } sets[MOST_WAITING];
} waiting_list;

/* One contest's scores against `width` centres, from `start` on. */
typedef struct {
    const float *scores;
    i64 start;
    i64 width;
} score_line;

/* Memory that will soon be read, and is fetched a little at a time while a product keeps the arithmetic busy. */
typedef struct {
    const u8 *next;
    const u8 *end;
    i64 step; /* bytes for each tile */
} read_ahead;

INLINE void fetch_some(read_ahead *self) {
    const u8 *stop = self->next + MIN(self->step, self->end - self->next);
    for (const u8 *line = self->next; line < stop; line += 64) {
        __builtin_prefetch(line, 0, 2);
    }
    self->next = stop;
}

/* This rounds once more than a search does, which the product's error allows for. The last subtraction is monotone. */
INLINE void score_in(const packing *packed, const word *rows, const word *columns, i64 count, float *scores,
                     read_ahead *ahead, product_kind kind) {
    static const float no_offsets[TILE_ROWS];
    for (i64 first = 0; first < count; first += TILE_COLUMNS) {
        const word *panel = columns + first * packed->row_words;
        fetch_some(ahead);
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
                                            float *scores, read_ahead *ahead) {
    WITH_KIND(packed->kind, score_in, packed, rows, columns, count, scores, ahead);
}

/* The greatest lane. None may be NaN. */
INLINE float floats_most(float_vec all) {
    UNROLLED for (i32 half = FLOAT_LANES / 2; half > 0; half /= 2) {
        float_vec turned = all;
        UNROLLED for (i32 lane = 0; lane < FLOAT_LANES; lane++) {
            turned[lane] = all[lane ^ half];
        }
        all = floats_max(all, turned);
    }
    return all[0];
}

/* Sets a bit for each score that reaches the threshold, and returns the best of the others. */
INLINE float split_scores(score_line line, float threshold, u8 *passing) {
    float_vec least = floats_splat(threshold);
    float_vec rest[TILE_VECS] = {floats_splat(-INFINITY), floats_splat(-INFINITY)};
    for (i64 first = 0; first < line.width; first += TILE_COLUMNS) {
        u32 bits = 0;
        UNROLLED for (i64 part = 0; part < TILE_VECS; part++) {
            float_vec some = floats_load(line.scores + first + part * FLOAT_LANES);
            bits |= floats_strike(&some, least) << part * FLOAT_LANES;
            rest[part] = floats_max(some, rest[part]);
        }
        memcpy(passing + (u64)first / 8, &bits, TILE_COLUMNS / 8);
    }
    return floats_most(floats_max(rest[0], rest[1]));
}

INLINE i32 best_scoring(score_line line) {
    float_vec best = floats_load(line.scores);
    for (i64 first = FLOAT_LANES; first < line.width; first += FLOAT_LANES) {
        best = floats_max(best, floats_load(line.scores + first));
    }
    best = floats_splat(floats_most(best));
    for (i64 first = 0;; first += FLOAT_LANES) {
        u32 bits = floats_at_most(best, floats_load(line.scores + first));
        if (bits) {
            return (i32)(line.start + first + __builtin_ctz(bits));
        }
    }
}

/* The centre is not the contest's present one. */
INLINE void offer_centre(const cpu_clustering *self, contests *all, int at, i32 centre, double *spare) {
    row_view x = row_at(&self->base.job.points, all->first + all->rows[at], spare);
    double distance = estimate_distance(self, x, centre);
    double best = all->best[at];
    if (estimates_overlap(self, distance, best)) {
        distance = measure_distance(self, x, centre);
        best = measure_distance(self, x, all->labels[at]);
    }
    i32 wins = (distance < best) | ((distance == best) & (centre < all->labels[at]));
    all->labels[at] += (centre - all->labels[at]) & -wins;
    all->best[at] = MIN(distance, best);
    all->second[at] = MIN(all->second[at], MAX(distance, best));
    all->measured++;
}

/* Each sweep takes one centre from each set, so that no branch depends on how many a set has. */
static void measure_waiting(const cpu_clustering *self, contests *all, waiting_list *waiting, double *spare) {
    while (waiting->count) {
        int count = waiting->count;
        int kept = 0;
        for (int i = 0; i < count; i++) {
            u64 bits = waiting->sets[i].bits;
            offer_centre(self, all, waiting->sets[i].contest, waiting->sets[i].first_centre + __builtin_ctzll(bits),
                         spare);
            waiting->sets[kept] = waiting->sets[i];
            waiting->sets[kept].bits = bits & (bits - 1);
            kept += (bits & (bits - 1)) != 0;
        }
        waiting->count = kept;
    }
}

INLINE float threshold_of(const cpu_clustering *self, const contests *all, int at) {
    return filter_threshold(self->bound, all->terms[at], estimate_above(self, all->best[at]));
}

/* Lists the centres that pass, but for the contest's present one, and returns how many they are. */
INLINE int list_passing(contests *all, int at, score_line line, waiting_list *waiting, float *rest) {
    u64 passing[LINE_WORDS] = {0};
    *rest = split_scores(line, all->thresholds[at], (u8 *)passing);
    int count = 0;
    for (i64 first = 0; first < line.width; first += 64) {
        u64 own = (u64)(all->labels[at] - line.start - first);
        u64 bits = passing[first / 64] & ~((u64)(own < 64) << own % 64);
        waiting->sets[waiting->count].bits = bits;
        waiting->sets[waiting->count].first_centre = (i32)(line.start + first);
        waiting->sets[waiting->count].contest = at;
        waiting->count += bits != 0;
        count += __builtin_popcountll(bits);
    }
    return count;
}

INLINE void judge_line(const cpu_clustering *self, contests *all, int at, score_line line, waiting_list *waiting,
                       double *spare) {
    int listed = waiting->count;
    float rest = 0;
    if (all->labels[at] == NO_LABEL || list_passing(all, at, line, waiting, &rest) > FEW_PASSING) {
        i32 best = best_scoring(line);
        if (best != all->labels[at]) {
            offer_centre(self, all, at, best, spare);
            all->thresholds[at] = threshold_of(self, all, at);
            waiting->count = listed;
            list_passing(all, at, line, waiting, &rest);
        }
    }
    all->rest[at] = MAX(all->rest[at], rest);
    if (waiting->count > MOST_WAITING - LINE_WORDS) {
        measure_waiting(self, all, waiting, spare);
    }
}

INLINE void gather_panels(const cpu_clustering *self, const contests *all, word *panels) {
    i64 words = self->packed.row_words;
    for (i64 i = 0; i < divide_up(all->count, TILE_ROWS) * TILE_ROWS; i++) {
        i64 row = all->first + all->rows[MIN(i, all->count - 1)];
        const word *from = packing_row(&self->packed, self->row_panels, TILE_ROWS, row);
        word *to = packing_row(&self->packed, panels, TILE_ROWS, i);
        for (i64 j = 0; j < words; j++) {
            to[j * TILE_ROWS] = from[j * TILE_ROWS];
        }
    }
}

/* Where most of a block's rows are in doubt, so will be most of the next block's. */
INLINE read_ahead next_block(const cpu_clustering *self, i64 first, i64 count) {
    const nmst_array *points = &self->base.job.points;
    i64 bytes = MIN(count, points->rows - first - count) * points->row_stride;
    if (bytes <= 0 || !array_is_packed(points)) {
        return (read_ahead){points->data, points->data, 0};
    }
    const u8 *next = array_at(points, first + count, 0);
    i64 tiles = MAX(1, count / TILE_ROWS * (self->base.job.k / TILE_COLUMNS));
    return (read_ahead){next, next + bytes, memory_lines(divide_up(bytes, tiles))};
}

/* If few of the block's `count` rows have a contest, they are gathered into new panels first. Gathering a row costs
 * about as much as scoring it against GATHER_CENTRES centres. */
INLINE void judge_all(const cpu_clustering *self, contests *all, i64 count, int worker) {
    enum {
        GATHER_CENTRES = 48
    };
    i64 k = self->base.job.k;
    i64 words = self->packed.row_words;
    double *spare = worker_row(self, worker);
    float *scores = worker_room(self, worker);
    word *panels = self->row_panels + all->first * words;
    bool gathers = all->count * (k + GATHER_CENTRES) < count * k;
    read_ahead ahead = next_block(self, all->first, all->count > count / 2 ? count : 0);
    if (gathers) {
        panels = (word *)(scores + MOST_TILE_ROWS * self->span);
        gather_panels(self, all, panels);
    }
    waiting_list waiting;
    waiting.count = 0;
    for (i64 start = 0; start < k; start += self->span) {
        i64 width = divide_up(MIN(self->span, k - start), TILE_COLUMNS) * TILE_COLUMNS;
        for (int at = 0; at < all->count; at++) {
            all->thresholds[at] = threshold_of(self, all, at);
        }
        for (int at = 0, top = -TILE_ROWS; at < all->count; at++) {
            int position = gathers ? at : all->rows[at];
            if (position >= top + TILE_ROWS) {
                top = position / TILE_ROWS * TILE_ROWS;
                score(&self->packed, panels + top * words, self->centre_panels + start * words, width, scores, &ahead);
            }
            judge_line(self, all, at, (score_line){scores + (position - top) * width, start, width}, &waiting, spare);
        }
        measure_waiting(self, all, &waiting, spare);
    }
}

/* Measures each row's own centre, and drops the rows that a tightened upper bound settles. */
INLINE void measure_own(const cpu_clustering *self, contests *all, double *spare) {
    enum {
        AHEAD = 4
    };
    int listed = all->count;
    for (int i = 0; i < listed; i++) {
        i64 row = all->first + all->rows[i];
        prefetch_point(&self->base.job.points, all->first + all->rows[MIN(i + AHEAD, listed - 1)]);
        all->best[i] = estimate_distance(self, row_at(&self->base.job.points, row, spare), self->labels[row]);
    }
    all->count = drop_settled(self, all->first, all->rows, all->best, listed);
}

INLINE void open_contests(const cpu_clustering *self, contests *all) {
    int count = all->count;
    bool has_labels = self->has_labels;
    for (int i = 0; i < count; i++) {
        i64 row = all->first + all->rows[i];
        all->labels[i] = self->labels[row];
        all->terms[i] = self->is_coarse
                            ? coarse_term(self->norms[row], self->balances.for_rows, self->balances.for_centres)
                            : *packing_term(&self->packed, self->row_panels, TILE_ROWS, row);
    }
    for (int i = 0; i < count; i++) {
        all->best[i] = has_labels ? all->best[i] : INFINITY;
        all->second[i] = INFINITY;
        all->rest[i] = -INFINITY;
    }
}

/* A lower bound on D to the centres that were not measured. It inverts the threshold's formula at their best score, and
 * checks the result with filter_threshold itself, so the inversion needs no error analysis. */
INLINE double least_of_rest(filter_bound bound, float term, float rest) {
    double gap = (double)term - rest - 0x1p-21 * (fabs((double)term) + fabs((double)rest));
    double guess = gap * (2 / (1 + bound.balance)) * (1 / bound.scale) * (1 / bound.scale);
    bool is_proven = (guess > 0) & (filter_threshold(bound, term, guess) > rest);
    return rest == -INFINITY ? INFINITY : is_proven ? guess : 0;
}

INLINE void set_bounds(const cpu_clustering *self, const contests *all) {
    filter_bound bound = self->bound;
    row_bounds found[ASSIGN_ROWS];
    for (int i = 0; i < all->count; i++) {
        double rest = least_of_rest(bound, all->terms[i], all->rest[i]);
        double second = estimate_below(self, all->second[i]);
        found[i] = (row_bounds){distance_above(estimate_above(self, all->best[i])), distance_below(MIN(second, rest))};
    }
    for (int i = 0; i < all->count; i++) {
        self->bounds[all->first + all->rows[i]] = found[i];
    }
}

static assign_counts assign_filtered(const cpu_clustering *self, i64 first, i64 count, int worker) {
    contests all = {.first = first};
    all.count = list_doubtful(self, first, count, all.rows);
    if (self->has_labels) {
        measure_own(self, &all, worker_row(self, worker));
    }
    open_contests(self, &all);
    judge_all(self, &all, count, worker);
    set_bounds(self, &all);
    assign_counts counts = {.scored = all.count, .measured = all.measured};
    for (int i = 0; i < all.count; i++) {
        counts.moved += relabel(self, first + all.rows[i], all.labels[i], worker);
    }
    return counts;
}

#endif
