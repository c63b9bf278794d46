/* Assignment behind the filter of math/filter.h. A row's distance to its old centre, or else to the centre that scores
 * best, sets its threshold. Other centres that reach the threshold get the reference distance, and the best score among
 * the rest gives the row's Hamerly lower bound. */
#ifndef KMEANS_CPU_FILTER_H
#define KMEANS_CPU_FILTER_H

#include "cpu/product/sift.h"
#include "kmeans/cpu/bounds.h"
#include "kmeans/cpu/sums.h"

_Static_assert(ASSIGN_ROWS % TILE_ROWS == 0, "blocks start at panels");

/* The rows of a block that their bounds do not settle. Each step is a loop over many rows, so that their long chains of
 * arithmetic overlap, or vectorise. */
typedef struct {
    i64 first;
    int count;
    u8 rows[ASSIGN_ROWS]; /* counted from `first` */
    i32 labels[ASSIGN_ROWS];
    double best[ASSIGN_ROWS];   /* D to that centre */
    double second[ASSIGN_ROWS]; /* the least D of the others that were measured */
    float terms[ASSIGN_ROWS];
    float thresholds[ASSIGN_ROWS];
    float rest[ASSIGN_ROWS]; /* the best score of the centres that were not measured */
    i64 measured;
} contests;

/* Consecutive contests that were scored together, against `width` centres from `start` on. */
typedef struct {
    int first;
    int count;
    i64 start;
    i64 width;
    float *lines[TILE_ROWS];
} scored_panel;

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
        float_vec turned;
        UNROLLED for (i32 lane = 0; lane < FLOAT_LANES; lane++) {
            turned[lane] = all[lane ^ half];
        }
        all = floats_max(all, turned);
    }
    return all[0];
}

INLINE float best_score(const float *scores, i64 count) {
    float_vec low = floats_load(scores);
    float_vec high = floats_load(scores + FLOAT_LANES);
    for (i64 i = TILE_COLUMNS; i < count; i += TILE_COLUMNS) {
        low = floats_max(low, floats_load(scores + i));
        high = floats_max(high, floats_load(scores + i + FLOAT_LANES));
    }
    return floats_most(floats_max(low, high));
}

/* A bit for each of up to 64 scores that is at least `least`. */
INLINE u64 scores_reaching(const float *scores, i64 count, float least) {
    u64 bits = 0;
    UNROLLED for (i64 i = 0; i < 64; i += FLOAT_LANES) {
        bits |= i < count ? (u64)floats_at_most(floats_splat(least), floats_load(scores + i)) << i : 0;
    }
    return bits;
}

/* The position of a score that is there. It looks at them all, to spare a mispredicted branch. */
INLINE i64 find_score(const float *scores, i64 count, float best) {
    i64 position = 0;
    for (i64 start = 0; start < count; start += 64) {
        u64 bits = scores_reaching(scores + start, count - start, best);
        i64 found = start + __builtin_ctzll(bits | (u64)1 << 63);
        position = MAX(position, found & -(i64)(bits != 0));
    }
    return position;
}

INLINE double measure_row(const cpu_clustering *self, i64 row, i32 centre, double *spare) {
    return measure(row_at(&self->base.job.points, row, spare), wide_row(self->centres + (i64)centre * self->d),
                   self->d);
}

INLINE void offer_centre(const cpu_clustering *self, contests *all, int at, i32 centre, double distance) {
    double best = all->best[at];
    i32 wins = (distance < best) | ((distance == best) & (centre < all->labels[at]));
    all->labels[at] += (centre - all->labels[at]) & -wins;
    all->best[at] = MIN(distance, best);
    all->second[at] = MIN(all->second[at], MAX(distance, best));
    all->thresholds[at] = filter_threshold(self->bound, all->terms[at], all->best[at]);
    all->measured++;
}

/* Finds the best score of each listed row, and keeps in the list those for which it reaches the threshold. */
INLINE int keep_passing(const contests *all, const scored_panel *panel, int *listed, int count, float *most) {
    u32 passing = 0;
    for (int i = 0; i < count; i++) {
        float best = best_score(panel->lines[listed[i]], panel->width);
        passing |= (u32)(best >= all->thresholds[panel->first + listed[i]]) << listed[i];
        most[listed[i]] = best;
    }
    int kept = 0;
    for (; passing; passing &= passing - 1) {
        listed[kept++] = __builtin_ctz(passing);
    }
    return kept;
}

/* Measures the centre that scores best for each listed row, and strikes that score out. */
INLINE void measure_best(const cpu_clustering *self, contests *all, const scored_panel *panel, const int *listed,
                         int count, const float *most, double *spare) {
    i32 centres[TILE_ROWS];
    double distances[TILE_ROWS];
    for (int i = 0; i < count; i++) {
        i64 position = find_score(panel->lines[listed[i]], panel->width, most[listed[i]]);
        panel->lines[listed[i]][position] = -INFINITY;
        centres[i] = (i32)(panel->start + position);
    }
    for (int i = 0; i < count; i++) {
        distances[i] = measure_row(self, all->first + all->rows[panel->first + listed[i]], centres[i], spare);
    }
    for (int i = 0; i < count; i++) {
        offer_centre(self, all, panel->first + listed[i], centres[i], distances[i]);
    }
}

/* The same, for all of one row's scores that reach its threshold. Returns the best of the others. */
INLINE float measure_passing(const cpu_clustering *self, contests *all, const scored_panel *panel, int row,
                             double *spare) {
    int at = panel->first + row;
    float *scores = panel->lines[row];
    row_view x = row_at(&self->base.job.points, all->first + all->rows[at], spare);
    for (i64 start = 0; start < panel->width; start += 64) {
        for (u64 bits = scores_reaching(scores + start, panel->width - start, all->thresholds[at]); bits;
             bits &= bits - 1) {
            i64 position = start + __builtin_ctzll(bits);
            i64 centre = panel->start + position;
            if (scores[position] >= all->thresholds[at]) {
                scores[position] = -INFINITY;
                offer_centre(self, all, at, (i32)centre,
                             measure(x, wide_row(self->centres + centre * self->d), self->d));
            }
        }
    }
    return best_score(scores, panel->width);
}

/* Few rows have more than BEST_FIRST centres to measure, and finding each of many by a search would be slow. */
INLINE void judge_panel(const cpu_clustering *self, contests *all, const scored_panel *panel, double *spare) {
    enum {
        BEST_FIRST = 2
    };
    int listed[TILE_ROWS];
    float most[TILE_ROWS];
    for (int row = 0; row < panel->count; row++) {
        i64 own = self->labels[all->first + all->rows[panel->first + row]] - panel->start;
        if ((u64)own < (u64)panel->width) {
            panel->lines[row][own] = -INFINITY;
        }
        listed[row] = row;
    }
    int count = keep_passing(all, panel, listed, panel->count, most);
    for (int round = 0; round < BEST_FIRST && count; round++) {
        measure_best(self, all, panel, listed, count, most, spare);
        count = keep_passing(all, panel, listed, count, most);
    }
    for (int i = 0; i < count; i++) {
        most[listed[i]] = measure_passing(self, all, panel, listed[i], spare);
    }
    for (int row = 0; row < panel->count; row++) {
        all->rest[panel->first + row] = MAX(all->rest[panel->first + row], most[row]);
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
    float *scores = worker_room(self, worker);
    word *panels = self->row_panels + all->first * words;
    bool gathers = all->count * (k + GATHER_CENTRES) < count * k;
    read_ahead ahead = next_block(self, all->first, all->count > count / 2 ? count : 0);
    if (gathers) {
        panels = (word *)(scores + MOST_TILE_ROWS * self->span);
        gather_panels(self, all, panels);
    }
    for (i64 start = 0; start < k; start += self->span) {
        scored_panel panel = {.start = start,
                              .width = divide_up(MIN(self->span, k - start), TILE_COLUMNS) * TILE_COLUMNS};
        for (int at = 0; at < all->count;) {
            i64 top = (i64)((gathers ? at : all->rows[at]) / TILE_ROWS) * TILE_ROWS;
            for (panel.first = at; at < all->count && (gathers ? at : all->rows[at]) < top + TILE_ROWS; at++) {
                panel.lines[at - panel.first] = scores + ((gathers ? at : all->rows[at]) - top) * panel.width;
            }
            panel.count = at - panel.first;
            score(&self->packed, panels + top * words, self->centre_panels + start * words, panel.width, scores,
                  &ahead);
            judge_panel(self, all, &panel, worker_row(self, worker));
        }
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
        all->best[i] = measure_row(self, row, self->labels[row], spare);
    }
    all->count = drop_settled(self, all->first, all->rows, all->best, listed);
}

INLINE void open_contests(const cpu_clustering *self, contests *all) {
    int count = all->count;
    filter_bound bound = self->bound;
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
        all->thresholds[i] = filter_threshold(bound, all->terms[i], all->best[i]);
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
        found[i] = (row_bounds){distance_above(all->best[i]), distance_below(MIN(all->second[i], rest))};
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
