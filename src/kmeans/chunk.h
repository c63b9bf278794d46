/* One chunk of rows on one device, and a pass that is under way over it. */
#ifndef KMEANS_CHUNK_H
#define KMEANS_CHUNK_H

#include "device/owned.h"
#include "kmeans/pass.h"

/* The scratch is three lines of `batch` float64 each. */
enum {
    SCRATCH_WEIGHTS,
    SCRATCH_STAGING, /* of weights from a device, and then labels */
    SCRATCH_DISTANCES,
    SCRATCH_LINES
};

typedef struct {
    call *owner;
    device *serving;
    nmst_array points;
    nmst_array weights; /* this and the next have no data if they are absent */
    nmst_array labels;
    i64 first_row; /* the chunk's position among all the rows */
    bool is_whole; /* there is no other chunk */

    /* The rest start as zeros. */
    i64 batch; /* rows whose weights or distances are on the host at once */
    double *scratch;
    clustering *state; /* kept between passes if the whole chunk fits */
    owned_array units; /* for the cosine: the rows from `first_unit` on */
    i64 first_unit;
    bool is_held;
    bool is_assigned; /* the state's labels are those of its centres */
} kmeans_source;

typedef struct {
    kmeans_source *source;
    const pass_header *header;
    const void *payload;
    void *result;
} pass;

#endif
