/* What farthest point sampling needs from a device. */
#ifndef FARTHEST_ENGINE_H
#define FARTHEST_ENGINE_H

#include "device/costs.h"

/* There is at least one cloud, and one choice. */
typedef struct {
    point_set points;
    nmst_array indices; /* a row for each cloud */
    i64 start;
    i64 longest;          /* of the clouds */
    bool refuses_invalid; /* with NMST_ERROR_VALUE; only for rows on a device. Otherwise they are skipped. */
    bool has_limit;       /* on memory, of the caller's own */
} farthest_job;

typedef struct {
    /* An estimate, without transfers. */
    double (*seconds)(const device *self, int threads, const farthest_job *job);
    nmst_status (*choose)(device *self, call *owner, const farthest_job *job);
} farthest_engine;

extern const farthest_engine cpu_farthest_engine;
extern const farthest_engine gpu_farthest_engine;

/* The most choices that any cloud can make. */
INLINE i64 farthest_choices(const farthest_job *job) {
    return MIN(job->indices.columns, job->longest);
}

/* What a cloud adds to its own row numbers. */
INLINE i64 farthest_shift(const farthest_job *job, i64 cloud) {
    return job->points.clouds.starts ? job->points.clouds.starts[cloud] : 0;
}

/* A cloud cannot be cut into batches, so like an index it may outgrow a limit that nobody asked for. */
INLINE bool farthest_is_bound(const farthest_job *job, const device *on, const call *owner) {
    return job->has_limit || owner->memory < on->default_memory;
}

/* About how many of n points lie in the leaves that a choice reaches, on average over choices [first, end). */
INLINE double farthest_reach(double n, int d, double leaf, double first, double end) {
    double spill = pow(2, d);
    return fmin(n, spill * (n * log((end + 1) / (first + 1)) / fmax(end - first, 1) + leaf));
}

#endif
