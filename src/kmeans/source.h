/* Runs the passes of k-means over one chunk of rows, on one device, in as many parts as the memory limit calls for. */
#ifndef KMEANS_SOURCE_H
#define KMEANS_SOURCE_H

#include "kmeans/chunk.h"

/* Subtracts the source's scratch from owner->memory. The rows and weights must be valid. */
nmst_status source_open(kmeans_source *self);
/* A pass_callback, whose data is the source. */
nmst_status source_pass(void *source, const pass_header *header, const void *payload, void *result);
/* Follows source_open, whatever its status. Passes on a failed `status`. */
nmst_status source_close(kmeans_source *self, nmst_status status);

#endif
