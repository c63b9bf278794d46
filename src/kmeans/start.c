/* The first centres: the caller's, random rows, or greedy k-means++ on a sample. */
#include <stdlib.h>

#include "base/memory.h"
#include "device/validate.h"
#include "kmeans/centres.h"
#include "kmeans/start.h"

enum {
    FEWEST_SAMPLE_ROWS = 1 << 16,
    SAMPLE_ROWS_PER_CENTRE = 64,
    FEWEST_TRIALS = 8,
    HUGE_ROW_MARGIN = 40 /* bits that keep a potential finite, at the largest distances */
};
#define HUGE_COORDINATE 1e100

/* Each run has these streams of random draws. */
enum {
    STREAM_SAMPLE,
    STREAM_FIRST,
    STREAM_TRIALS
};

typedef struct {
    const kmeans_task *task;
    u64 stream;
    i64 count; /* of the sample's rows */
    i64 *numbers;
    double *weights;
    void *rows;
    double *draws;
    i64 *chosen; /* positions in the sample */
} start;

/* Stratified sampling: one row from each of `count` equal ranges, which needs no pass over the points. */
static void sample_evenly(start *self) {
    i64 n = self->task->n;
    u64 stream = random_bits(self->stream, STREAM_SAMPLE);
    for (i64 i = 0; i < self->count; i++) {
        i64 first = i * n / self->count;
        u64 length = (u64)((i + 1) * n / self->count - first);
        self->numbers[i] = first + (i64)(random_bits(stream, (u64)first) % length);
        self->weights[i] = 1;
    }
}

static int compare_numbers(const void *left, const void *right) {
    i64 a = ((const ranked_row *)left)->row;
    i64 b = ((const ranked_row *)right)->row;
    return (a > b) - (a < b);
}

/* Priority sampling: heavy rows are sure to be taken, and each light one stands for as much weight as the best key that
 * was left out. The sample is smaller than asked for if too few rows have weight. */
static nmst_status sample_by_weight(start *self) {
    pass_header header = self->task->shape;
    header.kind = PASS_DRAW;
    header.count = self->count + 1;
    header.stream = random_bits(self->stream, STREAM_SAMPLE);
    void *result = NULL;
    nmst_status status = kmeans_fetch(self->task, &header, NULL, &result);
    if (status == NMST_OK) {
        ranking *best = result;
        ranking_settle(best, pass_ranking_rule(&header));
        self->count = MIN(self->count, best->count);
        qsort(best->rows, (size_t)self->count, sizeof(ranked_row), compare_numbers);
        for (i64 i = 0; i < self->count; i++) {
            self->numbers[i] = best->rows[i].row;
            self->weights[i] = MAX(best->rows[i].weight, best->floor);
        }
    }
    memory_free(result);
    return status;
}

static void scale_weights(const start *self, double largest_coordinate) {
    double heaviest = 0;
    for (i64 i = 0; i < self->count; i++) {
        heaviest = MAX(heaviest, self->weights[i]);
    }
    int shift = -ilogb(heaviest) - (largest_coordinate > HUGE_COORDINATE ? HUGE_ROW_MARGIN : 0);
    for (i64 i = 0; shift && i < self->count; i++) {
        self->weights[i] = ldexp(self->weights[i], shift);
    }
}

static i64 draw_by_weight(const start *self) {
    double total = seeding_potential(self->weights, self->count);
    double target = seeding_target(total, random_draw(self->stream, STREAM_FIRST));
    i64 row = 0;
    double passed = self->weights[0];
    while (passed <= target) {
        passed += self->weights[++row];
    }
    return row;
}

/* About 2 + ln k, in integers. Up to FEWEST_TRIALS cost no more than one, since they share a vector. */
static int trial_count(i64 k) {
    return MIN(MAX(FEWEST_TRIALS, 2 + (bit_length((u32)k) - 1) * 7 / 10), MOST_TRIALS);
}

static nmst_status choose_greedily(start *self, const nmst_array *sample) {
    const kmeans_task *task = self->task;
    survey found;
    TRY(validate_rows(task->owner, sample, "points", NMST_INVALID_RAISE, &found));
    scale_weights(self, found.largest);
    self->chosen[0] = draw_by_weight(self);
    seeding_job job = {*sample, self->weights, NULL, found.largest, task->shape.k, trial_count(task->shape.k)};
    if (job.k == 1) {
        return NMST_OK;
    }
    i64 draw_count = (job.k - 1) * job.trials;
    job.draws = self->draws = memory_allocate(draw_count * (i64)sizeof(double));
    if (!self->draws) {
        return NMST_ERROR_MEMORY;
    }
    for (i64 i = 0; i < draw_count; i++) {
        self->draws[i] = random_draw(random_bits(self->stream, STREAM_TRIALS), i);
    }
    return cluster_engine_of(task->seeder)->seed(task->seeder, task->owner, &job, self->chosen);
}

static nmst_status choose(start *self, const nmst_array *centres) {
    const kmeans_task *task = self->task;
    pass_header header = task->shape;
    bool is_greedy = task->options.seeding == NMST_SEEDING_GREEDY;
    self->count = is_greedy ? MIN(task->n, MAX(FEWEST_SAMPLE_ROWS, SAMPLE_ROWS_PER_CENTRE * header.k)) : header.k;
    self->numbers = memory_allocate(self->count * (i64)sizeof(i64));
    self->weights = memory_allocate(self->count * (i64)sizeof(double));
    self->chosen = memory_allocate(header.k * (i64)sizeof(i64));
    if (!self->numbers || !self->weights || !self->chosen) {
        return NMST_ERROR_MEMORY;
    }
    if (is_greedy && !header.is_weighted) {
        sample_evenly(self);
    } else {
        TRY(sample_by_weight(self));
    }
    header.kind = PASS_ROWS;
    header.count = self->count;
    TRY(kmeans_fetch(task, &header, self->numbers, &self->rows));
    nmst_array sample = nmst_host_array(self->rows, header.point_type, self->count, header.d);
    if (is_greedy) {
        TRY(choose_greedily(self, &sample));
    }
    for (i64 centre = 0; centre < header.k; centre++) {
        kmeans_copy_row(&sample, is_greedy ? self->chosen[centre] : MIN(centre, self->count - 1), centres, centre);
    }
    return NMST_OK;
}

nmst_status kmeans_start(const kmeans_task *task, i64 run, const nmst_array *centres) {
    const nmst_array *given = task->options.init;
    if (given && given->type == centres->type) {
        return array_pack(task->owner, given, 0, array_size(given), centres->data);
    }
    if (given) {
        for (i64 centre = 0; centre < centres->rows; centre++) {
            kmeans_copy_row(given, centre, centres, centre);
        }
        return NMST_OK;
    }
    /* A sample that shrank with the memory limit would change the answer. */
    i64 limit = task->owner->memory;
    task->owner->memory = MAX(limit, task->seeder->default_memory);
    start self = {.task = task, .stream = random_bits(random_bits(task->options.seed, 0), (u64)run)};
    nmst_status status = choose(&self, centres);
    task->owner->memory = limit;
    memory_free(self.numbers);
    memory_free(self.weights);
    memory_free(self.rows);
    memory_free(self.draws);
    memory_free(self.chosen);
    return status;
}
