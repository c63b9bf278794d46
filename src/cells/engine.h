/* What a cell list needs from a device. It serves `pairs`, and the searches by radius that suit it. */
#ifndef CELLS_ENGINE_H
#define CELLS_ENGINE_H

#include "device/batch.h"
#include "device/costs.h"
#include "math/cells.h"

/* Every row is valid, and has two or three columns. */
typedef struct {
    point_set points;         /* at least one row, in at least one cloud */
    const point_set *queries; /* NULL for the points themselves; else there is one cloud */
    cell_frame *frames;       /* on the host, one for each cloud */
    i64 slot_count;           /* of all their tables */
    double most_bins;         /* that any query visits */
    double limit;             /* on D: inclusive and finite */
    int form;
    bool is_half;
} cell_job;

/* Engines extend this with their own fields. */
typedef struct {
    device *device;
    const cell_job *job;
    i64 fullest; /* the most points in one slot */
} cell_list;

/* Columns of one length, but for `shifts`, which has one for each axis. One that is not wanted has no rows. */
typedef struct {
    nmst_array first;
    nmst_array second;
    nmst_array distances;
    nmst_array shifts;
} pair_arrays;

typedef struct {
    /* Of building, counting and filling, without transfers, where each query lists so many `neighbors`. */
    double (*seconds)(const device *on, int threads, const cell_job *job, double neighbors);
    /* The most that sorting the points, or the queries, into so many slots takes. */
    i64 (*bytes)(const point_set *points, i64 slots);
    /* The job outlives the list, which must be released whatever the status. */
    nmst_status (*build)(device *on, call *owner, const cell_job *job, cell_list **built);
    void (*release)(cell_list *list);
    /* Once the total is over `most`, it may give up, and write -1 for some queries. */
    nmst_status (*count)(const cell_list *list, call *owner, i64 most, const nmst_array *counts);
    /* Refuses offsets that fall, leave the `room` rows of the outputs, or do not match the counts. All these arrays are
     * at one location. */
    nmst_status (*fill)(const cell_list *list, call *owner, const nmst_array *offsets, i64 room,
                        const pair_arrays *out);
} cell_engine;

extern const cell_engine cpu_cell_engine;
extern const cell_engine gpu_cell_engine;

INLINE const cell_engine *cell_engine_of(const device *on) {
    return on->kind == ENGINE_CPU ? &cpu_cell_engine : &gpu_cell_engine;
}

INLINE const point_set *cell_queries(const cell_job *job) {
    return job->queries ? job->queries : &job->points;
}

/* No query measures more points. */
INLINE double cell_most_candidates(const cell_list *list) {
    return list->job->most_bins * (double)list->fullest;
}

/* Refuses host offsets that fall, or leave the `room` rows of the outputs. */
INLINE nmst_status cell_longest_row(const nmst_array *offsets, i64 room, i64 *longest) {
    *longest = 0;
    for (i64 row = 0; row < offsets->rows - 1; row++) {
        i64 start = array_index(offsets, row);
        i64 end = array_index(offsets, row + 1);
        if (start < 0 || end < start || end > room || end - start > MOST_POINTS) {
            return refuse_offsets();
        }
        *longest = MAX(*longest, end - start);
    }
    return NMST_OK;
}

/* Gives a fitted frame its slots, after those of the clouds before it. */
INLINE void cell_job_enter(cell_job *job, cell_frame *frame) {
    frame->first_slot = job->slot_count;
    job->slot_count += frame->slots;
    job->most_bins = fmax(job->most_bins, cell_lines(frame) * (2.0 * frame->reach[0] + 1));
}

#endif
