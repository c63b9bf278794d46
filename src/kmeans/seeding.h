/* Greedy k-means++, with many centres a round. */
#ifndef KMEANS_SEEDING_H
#define KMEANS_SEEDING_H

#include "kmeans/seeder.h"

/* Chooses k of each cloud's rows. It fills in `first` and `most_trials` itself. Once every row with weight is on a
 * chosen one, the rest repeat the first. */
nmst_status seeding_run(device *on, call *owner, seeding_job job, u64 stream, i64 *chosen);

/* For estimates. */
double seeding_rounds(double k);

#endif
