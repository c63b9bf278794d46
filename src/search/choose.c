#include "search/choose.h"

#include "base/fork.h"
#include "device/devices.h"
#include "search/cost.h"
#include "search/dimension.h"

/* Seconds, whatever the GPU. */
#define GPU_START 0.4
#define GPU_CALL 200e-6
#define TRANSFER_START 50e-6
#define TRANSFER_BYTE 0.08e-9
#define SHORT_TRANSFER_BYTES 8e6 /* go at half the speed, since few threads share them */

/* The points are sampled only if that takes at most this share of the search, and might save a third of it. */
#define SAMPLING_FRACTION 0.05
#define HOPED_FOR_DIMENSIONS 2

static double transfer_seconds(double bytes) {
    return bytes > 0 ? TRANSFER_START + (bytes + fmin(bytes, SHORT_TRANSFER_BYTES)) * TRANSFER_BYTE : 0;
}

/* The best GPU, if `saving` seconds are worth the start of a driver. */
static device *gpu_worth(double saving) {
    bool is_started = cuda_backend.is_started() || opencl_backend.is_started();
    return fork_generation() == 0 && saving > (is_started ? 0 : GPU_START) ? device_best_gpu() : NULL;
}

device *choose_faster_gpu(double cpu_seconds, double moved_bytes, double gpu_work) {
    double overhead = GPU_CALL + transfer_seconds(moved_bytes);
    device *gpu = gpu_worth(cpu_seconds - overhead);
    return gpu && overhead + gpu_work / gpu->speed < cpu_seconds ? gpu : NULL;
}

typedef struct {
    const nmst_index *index;
    const point_set *queries;
    int threads;
    workload work;
    double patience; /* seconds of set-up that earlier queries on the index have already justified */
} question;

typedef struct {
    choice choice;
    double seconds;
} estimate;

static double moved_bytes(const point_set *rows) {
    return rows->array.location == NMST_HOST ? (double)array_bytes(&rows->array) * (rows->are_places ? 2 : 1) : 0;
}

static estimate estimate_of(const question *asked, device *serving, nmst_method method) {
    const nmst_index *index = asked->index;
    bool wide = points_are_wide(&index->points) ||
                (serving && search_engine_of(serving)->needs_wide(method, &index->survey, asked->queries));
    structure_kind kind = {serving, method, wide};
    search_cost cost = cost_of_search(&asked->work, method, serving, asked->threads);
    if (!serving || serving->is_gpu) {
        double query_bytes = moved_bytes(asked->queries);
        cost.call += transfer_seconds(query_bytes + (query_bytes > 0 ? 12 * asked->work.m * asked->work.k : 0));
        cost.setup += transfer_seconds(moved_bytes(&index->points));
    }
    return (estimate){{kind, cost.query},
                      cost.call + (index_find(index, kind) ? 0 : fmax(0, cost.setup - asked->patience))};
}

/* The better method on `serving`, or on a typical GPU if that is NULL. */
static estimate best_on(const question *asked, device *serving) {
    if (asked->index->method != NMST_METHOD_AUTO) {
        return estimate_of(asked, serving, asked->index->method);
    }
    estimate tree = estimate_of(asked, serving, NMST_METHOD_TREE);
    estimate brute = estimate_of(asked, serving, NMST_METHOD_BRUTE);
    return tree.seconds < brute.seconds ? tree : brute;
}

static estimate best_of_all(const question *asked, device *serving) {
    estimate best = best_on(asked, serving ? serving : asked->index->home);
    if (serving || best.seconds < GPU_CALL) {
        return best;
    }
    /* A typical GPU speaks for one that has not been started. One that has been speaks for itself. */
    device *gpu = gpu_worth(fmax(GPU_CALL, best.seconds - best_on(asked, NULL).seconds + asked->patience));
    estimate other = gpu ? best_on(asked, gpu) : best;
    return other.seconds < best.seconds ? other : best;
}

choice choose_search(nmst_index *index, call *owner, device *serving, const point_set *queries, i64 k) {
    const point_set *points = &index->points;
    metric_traits traits = points_traits(points);
    double d = points->d;
    workload work = {(double)points->count,
                     (double)queries->count,
                     d,
                     (double)k,
                     traits.most_dimensions ? traits.most_dimensions : d,
                     traits.has_product};
    question asked = {index, queries, owner->threads, work, 1e-9 * (double)index->spent_nanoseconds};
    estimate best = best_of_all(&asked, serving);
    if (work.filled > 2 * HOPED_FOR_DIMENSIONS && index->method != NMST_METHOD_BRUTE &&
        dimension_seconds(points->d) < SAMPLING_FRACTION * best.seconds) {
        asked.work.filled = HOPED_FOR_DIMENSIONS;
        if (best_of_all(&asked, serving).seconds < best.seconds * 2 / 3) {
            asked.work.filled = dimension_filled(owner, &points->array);
            best = best_of_all(&asked, serving);
        }
    }
    index->spent_nanoseconds += (i64)(1e9 * fmin(best.seconds, 100));
    return best.choice;
}
