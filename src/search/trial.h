/* How much of a tree a walk will visit, told before the tree is built. That depends on the radius, on how many
 * dimensions the points really fill, and on where the queries lie. So the probes walk a tree of a sample, on the CPU.
 */
#ifndef SEARCH_TRIAL_H
#define SEARCH_TRIAL_H

#include "search/probes.h"

/* With no trial: for points that fill all their dimensions evenly, and queries among them. */
query_size trial_guess(const point_set *points, double k);

/* About how long a trial on `size` points takes. */
double trial_seconds(const search_subject *subject, int threads, i64 size);

/* Extrapolates from `size` points, at most half of them all. False if that cannot be done, as for want of memory. */
bool trial_measure(const call *owner, const search_subject *subject, i64 size, query_size *whole);

#endif
