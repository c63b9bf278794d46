#include "search/trial.h"

#include <string.h>

#include "base/memory.h"
#include "device/devices.h"
#include "search/each_structure.h"

#define GROWTH 2.1 /* of the points that a walk visits, with each dimension */

/* Beyond its way down to one leaf, a walk's visits grow as some power of the points' number. The power rises with the
 * one between two samples, most steeply near 1, where the tree does not prune at all. These were fitted to Gaussian,
 * low-rank and clustered sets, and are mostly within a factor of two. */
#define LEAST_POWER 0.35
#define LEAST_BALL_POWER 0.65
#define ADDED_POWER 0.4
#define STEEPNESS 6
#define POWER_OF_K 0.38

enum {
    SIZE_RATIO = 4, /* of the two samples */
    MOST_DIMENSIONS_THAT_TELL = 60,
    BYTES_PER_VALUE = 48,     /* of a sample, its copy in a tree, and the tree's boxes */
    MOST_UNTHREADED = 1 << 17 /* values in a sample */
};

/* A walk visits `unbounded` points of an endless set, and at most all of a small one. */
query_size trial_guess(const point_set *points, double k) {
    int filled = points_traits(points).most_dimensions ? points_traits(points).most_dimensions : points->d;
    double unbounded = (32 + 4 * pow(k, 0.7)) * pow(GROWTH, MIN(filled, MOST_DIMENSIONS_THAT_TELL));
    double root = 1 / sqrt(unbounded) + 1 / sqrt(1 + (double)points->count);
    return (query_size){.visited = 1 / (root * root), .found = k};
}

static int trial_threads(int threads, i64 size, int d) {
    return size * d > MOST_UNTHREADED ? threads : 1;
}

double trial_seconds(const search_subject *subject, int threads, i64 size) {
    device *cpu = NULL;
    device *home = NULL;
    point_set sample = subject->request->points;
    sample.count = size + size / SIZE_RATIO;
    workload work = {.points = &sample,
                     .m = (double)MIN(PROBES, subject->queries->count),
                     .k = 1,
                     .visited = trial_guess(&sample, 1).visited,
                     .threads = trial_threads(threads, size, sample.d)};
    if (device_at(NMST_HOST, &cpu) != NMST_OK || device_at(sample.array.location, &home) != NMST_OK) {
        return INFINITY;
    }
    search_cost walks = cpu_search_engine.estimate(cpu, NMST_METHOD_TREE, &work);
    return walks.setup + walks.call + 2 * transfer_seconds(home, (double)size * sample.d * sizeof(float));
}

typedef struct {
    double descent; /* the visits on the way to one leaf */
    double beyond;
    double found;
} sample_walk;

static nmst_status walk_sample(const probe_set *probes, point_set sample, nmst_array rows, i64 k, sample_walk *seen) {
    probe_set own = *probes;
    structure_kind kind = {.method = NMST_METHOD_TREE, .wide = element_is_wide(rows.type)};
    TRY(device_at(NMST_HOST, &kind.device));
    sample.array = rows;
    sample.metric = METRIC_EUCLIDEAN;
    sample.count = rows.rows;
    structure *built = NULL;
    TRY(structure_build(kind, &own.quiet, &sample, &built));
    query_size asked = {0};
    query_size pinpoint = {0};
    nmst_status status = probes_search(&own, built, &sample, k, false, &asked);
    memset(own.limits, 0, sizeof own.limits);
    status = status == NMST_OK ? probes_search(&own, built, &sample, 0, false, &pinpoint) : status;
    structure_release(built);
    *seen = (sample_walk){pinpoint.visited, fmax(asked.visited - pinpoint.visited, 0), asked.found};
    return status;
}

static query_size extrapolate(const search_request *asked, i64 size, i64 sampled_k, sample_walk small,
                              sample_walk large) {
    double n = (double)asked->points.count;
    double scale = n / (double)size;
    double descent = large.descent * log(n) / log((double)size);
    double between = fmin(fmax(log(fmax(large.beyond, 1) / fmax(small.beyond, 1)) / log(SIZE_RATIO), 0), 1);
    double added = ADDED_POWER * pow(between, STEEPNESS);
    double in_ball = descent + large.beyond * pow(scale, fmin(LEAST_BALL_POWER + added, 1));
    if (asked->goal != GOAL_BEST) {
        double found = large.found * scale;
        return (query_size){.visited = fmax(in_ball, asked->goal == GOAL_FILL ? found : 0), .found = found};
    }
    double k = (double)asked->k;
    if (large.found < (double)sampled_k / 2) {
        /* It is max_distance that ends most walks. */
        return (query_size){.visited = fmin(in_ball, trial_guess(&asked->points, k).visited), .found = k};
    }
    if (large.descent + large.beyond >= (double)size) {
        /* Nothing was pruned, so nothing says that the points fill fewer dimensions than they have. */
        return trial_guess(&asked->points, k);
    }
    double growth = pow(scale, LEAST_POWER + added) * pow(k / (double)sampled_k, POWER_OF_K);
    return (query_size){.visited = fmax(descent + large.beyond * fmin(growth, scale), 2 * k), .found = k};
}

/* `room` is for the sample's unit rows, if it has them, and then for a sample that lies on a GPU. */
static nmst_status measure(probe_set *probes, const search_request *asked, nmst_array sample, void *room,
                           query_size *whole) {
    i64 units = points_are_scaled(&asked->points) ? array_size(&sample) : 0;
    if (sample.location != NMST_HOST) {
        nmst_array local = array_packed(&sample, (double *)room + units, NMST_HOST);
        TRY(device_copy(&probes->quiet, &sample, &local));
        sample = local;
    }
    if (units) {
        array_read(&sample, 0, units, room);
        points_make_units(room, sample.rows, (int)sample.columns);
        sample = nmst_host_array(room, NMST_FLOAT64, sample.rows, sample.columns);
    }
    i64 fewer = sample.rows / SIZE_RATIO;
    i64 k = asked->goal == GOAL_BEST ? MAX(1, MIN(asked->k * sample.rows / asked->points.count, fewer)) : 0;
    sample_walk small;
    sample_walk large;
    TRY(walk_sample(probes, asked->points, spaced_rows(&sample, 0, SIZE_RATIO - 1, fewer), k, &small));
    TRY(walk_sample(probes, asked->points, sample, k, &large));
    *whole = extrapolate(asked, sample.rows, k, small, large);
    return NMST_OK;
}

bool trial_measure(const call *owner, const search_subject *subject, i64 size, query_size *whole) {
    const nmst_array *points = &subject->request->points.array;
    if (owner->memory != NMST_DEFAULT && size * (points->columns + 1) * BYTES_PER_VALUE > owner->memory / 2) {
        return false;
    }
    i64 step = spaced_step(points->rows, size);
    nmst_array sample = spaced_rows(points, 0, step, size);
    i64 unit_bytes = points_are_scaled(&subject->request->points) ? array_size(&sample) * (i64)sizeof(double) : 0;
    void *room = memory_allocate(unit_bytes + (sample.location == NMST_HOST ? 0 : array_bytes(&sample)));
    if (!room) {
        return false;
    }
    probe_set probes;
    /* A query that was in the sample would find itself. */
    nmst_status status = probes_read(&probes, owner, subject, step);
    probes.quiet.threads = trial_threads(owner->threads, size, (int)points->columns);
    status = status == NMST_OK ? measure(&probes, subject->request, sample, room, whole) : status;
    probes_free(&probes);
    memory_free(room);
    return status == NMST_OK;
}
