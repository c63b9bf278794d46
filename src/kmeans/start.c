/* The first centres: the caller's, random rows, or greedy k-means++ on a sample. */
#include <stdlib.h>

#include "base/memory.h"
#include "device/devices.h"
#include "device/owned.h"
#include "device/validate.h"
#include "kmeans/centres.h"
#include "kmeans/seeding.h"
#include "kmeans/start.h"

enum {
    FEWEST_SAMPLE_ROWS = 1 << 16,
    SAMPLE_ROWS_PER_CENTRE = 64,
    MOST_TOGETHER = 1 << 12,
    MEMORY_DIVISOR = 4,    /* of the limit goes to the clouds that are seeded together */
    CLOUD_BYTES = 1 << 18, /* for a round's lists */
    HUGE_ROW_MARGIN = 40   /* bits that keep a potential finite, at the largest distances */
};
#define HUGE_COORDINATE 1e100

/* Each run has these streams of random draws. */
enum {
    STREAM_SAMPLE,
    STREAM_TRIALS
};

typedef struct {
    const kmeans_task *task;
    pass_header header; /* with the first cloud of those that are seeded together */
    i64 clouds;         /* how many those are */
    u64 stream;
    i64 count; /* of the rows in a cloud's sample */
    i64 *numbers;
    double *weights;
    i64 *chosen; /* positions in the sample */
    void *fetched;
    owned_array gathered;
    owned_array units;
} start;

static i64 sample_size(const kmeans_task *task) {
    i64 k = task->shape.k;
    return task->options.seeding == NMST_SEEDING_GREEDY
               ? MIN(task->n, MAX(FEWEST_SAMPLE_ROWS, SAMPLE_ROWS_PER_CENTRE * k))
               : k;
}

/* Stratified sampling: one row from each of `count` equal ranges, which needs no pass over the points. */
static void sample_evenly(start *self) {
    i64 n = self->task->n;
    u64 stream = random_bits(self->stream, STREAM_SAMPLE);
    for (i64 i = 0, first = 0, end = 0; i < self->count; i++, first = end) {
        end = n == self->count ? i + 1 : (i + 1) * n / self->count;
        u64 length = (u64)(end - first);
        self->numbers[i] = first + (length > 1 ? (i64)(random_bits(stream, (u64)first) % length) : 0);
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
    pass_header header = self->header;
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

/* By a power of two, so that the heaviest is about 1, or less where the distances are huge. */
static void scale_weights(const start *self, bool is_huge) {
    double heaviest = 0;
    for (i64 i = 0; i < self->count; i++) {
        heaviest = MAX(heaviest, self->weights[i]);
    }
    int shift = -ilogb(heaviest) - (is_huge ? HUGE_ROW_MARGIN : 0);
    for (i64 i = 0; shift && i < self->count; i++) {
        self->weights[i] = ldexp(self->weights[i], shift);
    }
}

/* Brings the numbered rows to the host. */
static nmst_status fetch_rows(start *self, const i64 *numbers, i64 count, nmst_array *rows) {
    self->header.kind = PASS_ROWS;
    self->header.count = count;
    TRY(kmeans_fetch(self->task, &self->header, numbers, &self->fetched));
    *rows = nmst_host_array(self->fetched, self->header.point_type, count, self->header.d);
    return NMST_OK;
}

/* Where the task has its points at hand, the sample stays beside them. */
static nmst_status take_sample(start *self, nmst_array *sample) {
    const kmeans_task *task = self->task;
    if (!task->rows) {
        return fetch_rows(self, self->numbers, self->count, sample);
    }
    nmst_array all = *sample = array_rows(task->rows, self->header.cloud * task->n, self->clouds * task->n);
    i64 count = self->clouds * self->count;
    if (self->count == task->n) {
        return NMST_OK;
    }
    TRY(owned_allocate(&self->gathered, task->owner, all.location, all.type, count, all.columns));
    u32 *list = memory_allocate(count * (i64)sizeof *list);
    if (!list) {
        return NMST_ERROR_MEMORY;
    }
    for (i64 cloud = 0; cloud < self->clouds; cloud++) {
        for (i64 i = 0; i < self->count; i++) {
            list[cloud * self->count + i] = (u32)(cloud * task->n + self->numbers[i]);
        }
    }
    device *home = self->gathered.home;
    *sample = self->gathered.array;
    nmst_status status = home->arrays->gather(home, task->owner, &all, list, sample);
    memory_free(list);
    return status;
}

static nmst_status apply_metric(start *self, nmst_array *rows) {
    if (self->header.has_unit_rows) {
        TRY(owned_units(&self->units, self->task->owner, rows));
        *rows = self->units.array;
    }
    return NMST_OK;
}

static nmst_status find_huge(const kmeans_task *task, const nmst_array *rows, bool *is_huge) {
    survey found = {0};
    if (rows->type == NMST_FLOAT64 && !task->shape.has_unit_rows) { /* no other rows can be huge */
        TRY(validate_rows(task->owner, rows, "points", NMST_INVALID_RAISE, &found));
    }
    *is_huge = found.largest > HUGE_COORDINATE;
    return NMST_OK;
}

/* Leaves the chosen rows, packed, on the host. `room` is for the caller to free. */
static nmst_status choose_greedily(start *self, nmst_array *room) {
    const kmeans_task *task = self->task;
    i64 k = self->header.k;
    nmst_array sample;
    bool is_huge = false;
    device *home = NULL;
    TRY(take_sample(self, &sample));
    TRY(apply_metric(self, &sample));
    TRY(find_huge(task, &sample, &is_huge));
    scale_weights(self, is_huge);
    seeding_job job = {.rows = sample, .clouds = self->clouds, .weights = self->weights, .k = k};
    TRY(seeding_run(task->seeder, task->owner, job, random_bits(self->stream, STREAM_TRIALS), self->chosen));
    for (i64 i = k; i < self->clouds * k; i++) {
        self->chosen[i] += i / k * self->count;
    }
    TRY(device_at(sample.location, &home));
    *room = nmst_host_array(NULL, sample.type, self->clouds * k, sample.columns);
    room->data = memory_allocate(array_bytes(room));
    return room->data
               ? cluster_engine_of(home)->gather(home, task->owner, &sample, self->chosen, room->rows, room->data)
               : NMST_ERROR_MEMORY;
}

/* If too few rows have weight, the last one fills the remaining centres. */
static nmst_status copy_rows(call *owner, const nmst_array *rows, const nmst_array *centres) {
    if (rows->type == centres->type && rows->rows == centres->rows) {
        return device_copy(owner, rows, centres);
    }
    for (i64 centre = 0; centre < centres->rows; centre++) {
        kmeans_copy_row(rows, MIN(centre, rows->rows - 1), centres, centre);
    }
    return NMST_OK;
}

/* Without weights, every cloud samples the rows that the first did. */
static nmst_status choose(start *self, const nmst_array *centres) {
    const kmeans_task *task = self->task;
    bool is_greedy = task->options.seeding == NMST_SEEDING_GREEDY;
    if (self->header.is_weighted || self->header.cloud == 0) {
        self->count = sample_size(task);
        if (is_greedy && !self->header.is_weighted) {
            sample_evenly(self);
        } else {
            TRY(sample_by_weight(self));
        }
    }
    nmst_array rows = {0};
    if (!is_greedy) {
        TRY(fetch_rows(self, self->numbers, self->count, &rows));
        TRY(apply_metric(self, &rows));
        return copy_rows(task->owner, &rows, centres);
    }
    nmst_status status = choose_greedily(self, &rows);
    status = status == NMST_OK ? copy_rows(task->owner, &rows, centres) : status;
    memory_free(rows.data);
    return status;
}

/* Clouds share their rounds only if their samples have the same weights. */
static nmst_status count_together(const kmeans_task *task, i64 *clouds) {
    const pass_header *shape = &task->shape;
    bool is_huge = false;
    *clouds = 1;
    if (shape->clouds > 1 && !shape->is_weighted && task->options.seeding == NMST_SEEDING_GREEDY) {
        TRY(find_huge(task, task->rows, &is_huge));
        i64 bytes = CLOUD_BYTES + sample_size(task) * 2 * (shape->d + 1) * (i64)sizeof(double);
        *clouds =
            is_huge ? 1 : MAX(1, MIN(task->owner->memory / MEMORY_DIVISOR / bytes, MIN(shape->clouds, MOST_TOGETHER)));
    }
    return NMST_OK;
}

static nmst_status start_clouds(start *self, const nmst_array *centres) {
    i64 k = self->header.k;
    for (; self->header.cloud < self->header.clouds; self->header.cloud += self->clouds) {
        self->clouds = MIN(self->clouds, self->header.clouds - self->header.cloud);
        nmst_array own = array_rows(centres, self->header.cloud * k, self->clouds * k);
        nmst_status status = choose(self, &own);
        memory_free(self->fetched);
        self->fetched = NULL;
        owned_free(&self->gathered);
        owned_free(&self->units);
        TRY(status);
    }
    return NMST_OK;
}

nmst_status kmeans_start(const kmeans_task *task, i64 run, const nmst_array *centres) {
    if (task->options.init) {
        return copy_rows(task->owner, task->options.init, centres);
    }
    i64 clouds = 1;
    TRY(count_together(task, &clouds));
    /* A sample that shrank with the memory limit would change the answer. */
    i64 limit = task->owner->memory;
    task->owner->memory = MAX(limit, task->seeder->default_memory);
    start self = {.task = task,
                  .header = task->shape,
                  .clouds = clouds,
                  .stream = random_bits(random_bits(task->options.seed, STREAM_OF_RUNS), (u64)run),
                  .numbers = memory_allocate(sample_size(task) * (i64)sizeof(i64)),
                  .weights = memory_allocate(sample_size(task) * (i64)sizeof(double)),
                  .chosen = memory_allocate(clouds * task->shape.k * (i64)sizeof(i64))};
    nmst_status status = self.numbers && self.weights && self.chosen ? start_clouds(&self, centres) : NMST_ERROR_MEMORY;
    task->owner->memory = limit;
    memory_free(self.numbers);
    memory_free(self.weights);
    memory_free(self.chosen);
    return status;
}
