/* Refinement, after Fritzke's breathing k-means (arXiv 2006.15666). A breath splits the clusters of greatest error,
 * lets the centres settle, and merges as many pairs of neighbours: those whose union costs least. */
#ifndef KMEANS_REFINE_H
#define KMEANS_REFINE_H

#include "kmeans/lloyd.h"

/* What it allocates, on top of lloyd_bytes. */
i64 kmeans_refine_bytes(const pass_header *shape);

/* `run` has one cloud, and holds the centres of a finished run. If breathing finds better ones, it runs from those. */
nmst_status kmeans_refine(lloyd *run);

#endif
