#include "ops/choose.h"

#include "base/fork.h"
#include "ops/devices.h"

/* Seconds on one CPU thread. A GPU counts as device.speed threads. */
#define BRUTE_PAIR 0.25e-9
#define BRUTE_TERM 0.09e-9 /* one axis of one pair */
#define BRUTE_READ 0.6e-9  /* one coordinate, once a call */
#define BUILD_POINT 20e-9
#define BUILD_COORDINATE 5e-9
#define TREE_QUERY 120e-9
#define TREE_TERM 0.3e-9
#define NEIGHBOR 25e-9
#define LEAST_REACH 2.3 /* each further dimension multiplies the points visited, as measured on Gaussian data */

/* Seconds, whatever the GPU. */
#define GPU_START 0.4
#define GPU_CALL 100e-6
#define GPU_BUILD 400e-6
#define GPU_TREE_BATCH 400e-6
#define TRANSFER_BYTE 0.07e-9
#define TYPICAL_GPU_SPEED 150.0 /* in CPU threads, until a driver has been started and can be asked */

nmst_status choose_reach(device **serving, const nmst_array *array, const char *name) {
    if (!array || array->location == NMST_HOST) {
        return NMST_OK;
    }
    if (!*serving) {
        return device_at(array->location, serving);
    }
    if ((*serving)->location != array->location) {
        return FAIL(NMST_ERROR_DEVICE,
                    "%s: the array is on cuda:%d, which %s cannot reach; move it, or use that device", name,
                    array->location, (*serving)->name);
    }
    return NMST_OK;
}

typedef struct {
    double n;
    double m;
    double d;
    double k;
    double patience; /* seconds of set-up that earlier queries on the index have already justified */
} workload;

static double query_work(const workload *work, nmst_method method) {
    if (method == NMST_METHOD_BRUTE) {
        return work->n * (BRUTE_PAIR + BRUTE_TERM * work->d) + NEIGHBOR * work->k * (1 + log(1 + work->n / work->k));
    }
    /* A ball that holds k points cuts about this many points' leaves, in data that fills all its dimensions. */
    double reach = pow(work->k, 1 / work->d) * 0.65 + pow(16, 1 / work->d) * 0.85;
    double visited = fmin(work->n, pow(fmax(reach, LEAST_REACH), fmin(work->d, 100)));
    return TREE_QUERY + visited * work->d * TREE_TERM + NEIGHBOR * work->k;
}

static double call_seconds(const workload *work, nmst_method method, double speed, bool is_gpu, bool is_built) {
    bool tree = method == NMST_METHOD_TREE;
    double seconds = (work->m * query_work(work, method) + (tree ? 0 : work->n * work->d * BRUTE_READ)) / speed;
    double setup = tree ? work->n * (BUILD_POINT + BUILD_COORDINATE * work->d) / speed : 0;
    if (is_gpu) {
        seconds += (tree ? GPU_TREE_BATCH : GPU_CALL) + work->m * (4 * work->d + 12 * work->k) * TRANSFER_BYTE;
        setup += GPU_BUILD + work->n * 4 * work->d * TRANSFER_BYTE;
    }
    return seconds + (is_built ? 0 : fmax(0, setup - work->patience));
}

typedef struct {
    choice choice;
    double seconds;
} estimate;

/* The better method on `serving`, or on a typical GPU if that is NULL. */
static estimate best_on(const nmst_index *index, const call *owner, device *serving, const point_set *queries,
                        const workload *work) {
    double speed = !serving ? TYPICAL_GPU_SPEED : serving->speed > 0 ? serving->speed : owner->threads;
    estimate best = {.seconds = INFINITY};
    for (nmst_method method = NMST_METHOD_TREE; method <= NMST_METHOD_BRUTE; method++) {
        if (index->method != NMST_METHOD_AUTO && index->method != method) {
            continue;
        }
        bool wide = points_are_wide(&index->points) ||
                    (serving && serving->engine->needs_wide(method, &index->survey, queries));
        structure_kind kind = {serving, method, wide};
        double seconds = call_seconds(work, method, speed, !serving || serving->is_gpu, index_find(index, kind));
        if (seconds < best.seconds) {
            best = (estimate){{kind, query_work(work, method) / speed}, seconds};
        }
    }
    return best;
}

choice choose_search(nmst_index *index, const call *owner, device *serving, const point_set *queries, i64 k) {
    workload work = {(double)index->points.count, (double)queries->count, queries->d, (double)k,
                     1e-9 * (double)index->spent_nanoseconds};
    estimate best = best_on(index, owner, serving ? serving : index->home, queries, &work);
    if (!serving && fork_generation() == 0 && best.seconds > GPU_CALL) {
        bool started = cuda_backend.is_started() || opencl_backend.is_started();
        bool repays = started || best.seconds > fmax(0, GPU_START - work.patience) +
                                                    best_on(index, owner, NULL, queries, &work).seconds;
        device *gpu = repays ? device_best_gpu() : NULL;
        if (gpu) {
            estimate other = best_on(index, owner, gpu, queries, &work);
            best = other.seconds < best.seconds ? other : best;
        }
    }
    index->spent_nanoseconds += (i64)(1e9 * fmin(best.seconds, 100));
    return best.choice;
}
