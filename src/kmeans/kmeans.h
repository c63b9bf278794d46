/* What k-means over chunks shares with nmst_kmeans. */
#ifndef KMEANS_KMEANS_H
#define KMEANS_KMEANS_H

#include "kmeans/loop.h"

/* Reads and checks the options, the shapes and the centres, and fills the task but for its device and its callback. It
 * looks at neither the points' data nor the weights. For a batch, the task is that of one cloud. */
nmst_status kmeans_prepare(kmeans_task *task, const nmst_array *points, const nmst_kmeans_options *options,
                           const nmst_array *centres);

#endif
