/* The slabs are cut at the quantiles of a sample, along the axis where it is most spread. A counting sort lists them.
 */
#include "search/cpu/tree/slabs.h"

#include <stdlib.h>
#include <string.h>

#include "base/pool.h"

enum {
    SAMPLE_ROWS = 1024,
    MOST_TRIED_AXES = 8,
    PART_COUNT = 64,
    READ_ROWS = 256
};

typedef struct {
    nmst_array column;
    double cuts[SLAB_COUNT - 1];
    u32 places[PART_COUNT][SLAB_COUNT]; /* counts, and then where the next row goes */
    u32 *list;                          /* NULL while counting */
} slab_job;

static int compare_reals(const void *one, const void *other) {
    double a = *(const double *)one;
    double b = *(const double *)other;
    return (a > b) - (a < b);
}

static void choose_cuts(slab_job *job, const nmst_array *rows) {
    double widest = -1;
    for (i64 axis = 0; axis < MIN(rows->columns, MOST_TRIED_AXES); axis++) {
        double sample[SAMPLE_ROWS];
        for (i64 i = 0; i < SAMPLE_ROWS; i++) {
            double x = array_value(rows, i * (rows->rows / SAMPLE_ROWS | 1) % rows->rows, axis);
            sample[i] = coordinate_is_valid(x) ? x : 0;
        }
        qsort(sample, SAMPLE_ROWS, sizeof *sample, compare_reals);
        double spread = sample[3 * SAMPLE_ROWS / 4] - sample[SAMPLE_ROWS / 4];
        if (spread > widest) {
            widest = spread;
            job->column = array_columns(rows, axis, 1);
            for (int cut = 1; cut < SLAB_COUNT; cut++) {
                job->cuts[cut - 1] = sample[cut * SAMPLE_ROWS / SLAB_COUNT];
            }
        }
    }
}

static void slab_task(void *context, i64 part, i64 after, int worker) {
    (void)worker;
    slab_job *job = context;
    u32 places[SLAB_COUNT];
    memcpy(places, job->places[part], sizeof places);
    i64 end = job->column.rows * after / PART_COUNT;
    for (i64 first = job->column.rows * part / PART_COUNT; first < end; first += READ_ROWS) {
        double values[READ_ROWS];
        double slabs[READ_ROWS];
        i64 count = MIN(READ_ROWS, end - first);
        array_read(&job->column, first, count, values);
        for (i64 i = 0; i < count; i++) {
            slabs[i] = 0;
            for (int cut = 0; cut < SLAB_COUNT - 1; cut++) {
                slabs[i] += values[i] >= job->cuts[cut] ? 1 : 0;
            }
        }
        for (i64 i = 0; i < count; i++) {
            u32 place = places[(int)slabs[i]]++;
            if (job->list) {
                job->list[place] = (u32)(first + i);
            }
        }
    }
    memcpy(job->places[part], places, sizeof places);
}

nmst_status slabs_list(call *owner, int workers, const nmst_array *rows, u32 *list, i64 ends[SLAB_COUNT]) {
    slab_job job = {0};
    choose_cuts(&job, rows);
    TRY(pool_run(owner, workers, PART_COUNT, 1, slab_task, &job));
    u32 place = 0;
    for (int slab = 0; slab < SLAB_COUNT; slab++) {
        for (int part = 0; part < PART_COUNT; part++) {
            u32 count = job.places[part][slab];
            job.places[part][slab] = place;
            place += count;
        }
        ends[slab] = place;
    }
    job.list = list;
    return pool_run(owner, workers, PART_COUNT, 1, slab_task, &job);
}
