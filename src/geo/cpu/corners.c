/* The corners of targets. Neighbouring targets read the same pixels, so each thread keeps the vectors that it has made.
 */
#include <string.h>

#include "base/pool.h"
#include "geo/cpu/steps.h"

enum {
    RUN_PIXELS = 8,
    KEPT_BITS = 7,
    KEPT_RUNS = 1 << KEPT_BITS,
    BLOCK_ROWS = 32,
    LONGEST_LINE = 1 << 15,
    STEP_LINES = 16,
    STEP_ROWS = 4096
};

typedef struct {
    const point_set *source;
    i32 runs[KEPT_RUNS]; /* or -1 */
    unit_vector vectors[KEPT_RUNS][RUN_PIXELS];
} pixel_reader;

INLINE unit_vector pixel_read(pixel_reader *reader, i32 pixel) {
    i32 run = (i32)((u32)pixel / RUN_PIXELS);
    u32 slot = (u32)run * 0x9E3779B1U >> (32 - KEPT_BITS);
    if (reader->runs[slot] != run) {
        i64 first = (i64)run * RUN_PIXELS;
        points_read(reader->source, first, MIN(RUN_PIXELS, reader->source->count - first), &reader->vectors[slot]->x);
        reader->runs[slot] = run;
    }
    return reader->vectors[slot][(u32)pixel % RUN_PIXELS];
}

#include "math/quadrilateral.h"

INLINE void find_block(const corner_job *job, pixel_reader *reader, i64 first, i64 count) {
    corner_arguments arguments = {array_layout(&job->nearest), array_layout(&job->corners),
                                  array_layout(&job->fractions), job->shape};
    unit_vector targets[BLOCK_ROWS];
    bool is_read = false;
    for (i64 row = first; row < first + count; row++) {
        i64 nearest = element_load_index(array_at(&job->nearest, row, 0), job->nearest.type);
        quad_spot spot = {-1, 0, 0, 0};
        if (nearest >= 0) {
            if (!is_read) {
                points_read(job->targets, job->first + first, count, &targets->x);
                is_read = true;
            }
            spot = quad_find(reader, arguments.shape, targets[row - first], nearest);
        }
        quad_store(arguments, spot, row, job->corners.data, job->fractions.data);
    }
}

/* Of an image of targets; or of a block, if they are a list. */
static i64 line_length(const corner_job *job) {
    i64 columns = job->targets->array.columns;
    return columns > BLOCK_ROWS && columns <= LONGEST_LINE ? columns : BLOCK_ROWS;
}

/* Goes down the lines a block at a time, since each reads nearly the same pixels as the one above. */
WITH_WIDER_VECTORS static void corner_task(void *context, i64 first, i64 end, int worker) {
    (void)worker;
    const corner_job job = *(const corner_job *)context;
    i64 length = line_length(&job);
    pixel_reader reader;
    reader.source = job.source;
    memset(reader.runs, -1, sizeof reader.runs);
    for (i64 left = 0; left < length && !pool_should_stop(); left += BLOCK_ROWS) {
        for (i64 start = first + left; start < end; start += length) {
            find_block(&job, &reader, start, MIN(MIN(BLOCK_ROWS, length - left), end - start));
        }
    }
}

nmst_status cpu_find_corners(device *target, call *owner, const corner_job *job) {
    (void)target;
    i64 step = MAX(STEP_ROWS, STEP_LINES * line_length(job));
    return pool_run(owner, owner->threads, job->nearest.rows, step, corner_task, (void *)job);
}
