#include "search/cost.h"

#define TYPICAL_GPU_SPEED 150.0 /* until a driver has been started and can be asked */

/* Seconds on one CPU thread, of which a GPU counts as device.speed; but the first three are plain seconds. */
typedef struct {
    double call; /* on the CPU, only once there are threads to wake */
    double setup;
    double tree_setup; /* on top of that */
    double crowding;   /* the k beyond which a GPU's heaps leave room for ever fewer threads */
    struct {
        double point; /* these two build it */
        double coordinate;
        double query;
        double neighbor;
        double term;       /* one axis of one point visited */
        double growth;     /* of the points visited, with each dimension */
        double looseness;  /* dimensions added as the axes outnumber those filled, for each factor of e */
        double long_rows;  /* what a term costs beyond UNROLLED_COLUMNS, beside its usual cost */
        double first_walk; /* a lone walk's time, beside its share of a full device's */
    } tree;
    struct {
        double coordinate; /* to build it */
        double read;       /* one coordinate, once a call */
        double pair;
        double term;
        double query;
        double survivor;
        double survivor_term;
    } filter;
    struct {
        double pair;
        double term;
        double neighbor;
        double first_heap; /* as first_walk */
    } direct;
} rates;

enum {
    UNROLLED_COLUMNS = 11,
    MOST_CROWDING = 5,
    FEWEST_FILTERED_COLUMNS = 3, /* on the CPU */
    FILTER_LEVELS = 700,         /* the points along one axis that a GPU's filter tells apart */
    FEWEST_FILTERED_POINTS = 1024,
    POINTS_PER_NEIGHBOR = 32,
    SPARE_SURVIVORS = 8
};

static const rates cpu_rates = {0.6e-3,
                                0,
                                0,
                                INFINITY,
                                {280e-9, 60e-9, 60e-9, 210e-9, 0.8e-9, 2.5, 0.3, 1, 2},
                                {0, 1.3e-9, 0.29e-9, 7.6e-12, 40e-9, 900e-9, 8e-9},
                                {0.3e-9, 0.2e-9, 500e-9, 0}};
static const rates cuda_rates = {250e-6,
                                 110e-6,
                                 0,
                                 28,
                                 {5e-9, 35e-9, 14e-9, 30e-9, 0.3e-9, 2.7, 0.7, 2.7, 6.6e4},
                                 {1.9e-9, 0.3e-9, 0.12e-9, 0.6e-12, 3200e-9, 120e-9, 1.4e-9},
                                 {0.28e-9, 0.19e-9, 95e-9, 2.1e4}};
static const rates opencl_rates = {300e-6,
                                   120e-6,
                                   100e-6,
                                   28,
                                   {50e-9, 45e-9, 50e-9, 60e-9, 0.5e-9, 2.8, 0.7, 2.7, 4e4},
                                   {1.5e-9, 4e-9, 0.46e-9, 18e-12, 3200e-9, 150e-9, 1.4e-9},
                                   {0.5e-9, 0.19e-9, 150e-9, 2.1e4}};

static double crowding(const workload *work, const rates *rate) {
    return fmin(fmax(1, work->k / rate->crowding), MOST_CROWDING);
}

/* In the seconds of one thread. */
static search_cost tree_work(const workload *work, const rates *rate) {
    double dimensions = work->filled + rate->tree.looseness * log(work->d / work->filled);
    double unbounded = (8 + pow(work->k, 0.7)) * pow(rate->tree.growth, fmin(dimensions, 60));
    double root = 1 / sqrt(unbounded) + 1 / sqrt(1 + work->n);
    double terms = work->d * (work->d > UNROLLED_COLUMNS ? rate->tree.long_rows : 1) / (root * root);
    double walk = rate->tree.term * terms + rate->tree.neighbor * work->k;
    return (search_cost){work->n * (rate->tree.point + rate->tree.coordinate * work->d), walk * rate->tree.first_walk,
                         rate->tree.query + walk * crowding(work, rate)};
}

/* `direct_scale` multiplies the direct kernel's time. */
static search_cost brute_work(const workload *work, const rates *rate, bool is_gpu, double direct_scale) {
    double heap = rate->direct.neighbor * work->k;
    double direct = work->n * (rate->direct.pair + rate->direct.term * work->d) + heap * crowding(work, rate);
    double filtered = rate->filter.query + work->n * (rate->filter.pair + rate->filter.term * work->d) +
                      (work->k + SPARE_SURVIVORS) * (rate->filter.survivor + rate->filter.survivor_term * work->d);
    direct *= direct_scale;
    /* A GPU filters wherever it has points enough, and the CPU wherever that is cheaper. */
    bool is_gpu_filtered = work->n >= fmax(FEWEST_FILTERED_POINTS, POINTS_PER_NEIGHBOR * work->k) &&
                           log(work->n) < work->d * log(FILTER_LEVELS);
    bool is_cpu_filtered = work->d >= FEWEST_FILTERED_COLUMNS && filtered < direct;
    bool is_filtered = work->may_filter && (is_gpu ? is_gpu_filtered : is_cpu_filtered);
    double coordinates = work->n * work->d;
    return (search_cost){coordinates * rate->filter.coordinate,
                         coordinates * rate->filter.read + (is_filtered ? 0 : heap * rate->direct.first_heap),
                         is_filtered ? filtered : direct};
}

/* The rates are those of 16 threads. The speeds meet them there, and meet timings on one core at one thread: walks and
 * the direct kernel gain less than a filter from more threads, and a tree's build gains least. */
static search_cost cpu_cost(const workload *work, nmst_method method, const device *cpu, int threads) {
    rates rate = cpu_rates;
    rate.filter.term *= cpu->product_time;
    bool is_tree = method == NMST_METHOD_TREE;
    double walk_speed = 2 * pow(threads, 0.75);
    double build_speed = 8 * pow(threads, 0.25);
    double speed = is_tree ? walk_speed : threads;
    search_cost own = is_tree ? tree_work(work, &rate) : brute_work(work, &rate, false, threads / walk_speed);
    double alone = own.call + work->m * own.query;
    return (search_cost){own.setup / build_speed, fmin(alone, rate.call + alone / speed), own.query / speed};
}

search_cost cost_of_search(const workload *work, nmst_method method, const device *serving, int threads) {
    if (serving && serving->speed == 0) {
        return cpu_cost(work, method, serving, threads);
    }
    const rates *rate = !serving || serving->location != NMST_HOST ? &cuda_rates : &opencl_rates;
    double speed = serving ? serving->speed : TYPICAL_GPU_SPEED;
    bool is_tree = method == NMST_METHOD_TREE;
    search_cost own = is_tree ? tree_work(work, rate) : brute_work(work, rate, true, 1);
    double setup = rate->setup + (is_tree ? rate->tree_setup : 0);
    return (search_cost){setup + own.setup / speed, rate->call + (own.call + work->m * own.query) / speed,
                         own.query / speed};
}
