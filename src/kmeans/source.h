/* Runs the passes of k-means over one chunk of rows, on one device, in as many parts as the memory limit calls for. */
#ifndef KMEANS_SOURCE_H
#define KMEANS_SOURCE_H

#include "device/owned.h"
#include "kmeans/pass.h"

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

/* Subtracts the source's scratch from owner->memory. The rows and weights must be valid. */
nmst_status source_open(kmeans_source *self);
/* A pass_callback, whose data is the source. */
nmst_status source_pass(void *source, const pass_header *header, const void *payload, void *result);
/* Follows source_open, whatever its status. Passes on a failed `status`. */
nmst_status source_close(kmeans_source *self, nmst_status status);

#endif
