/* What each step of each job costs. Engines build their estimates from these, and a device's rates turn them into
 * seconds. They never affect an answer. `python -m bench 'auto*'` shows how well they choose. */
#ifndef DEVICE_COSTS_H
#define DEVICE_COSTS_H

#include "device/device.h"

/* Operations and bytes, as device_rates counts them. A step takes the sum of their times. */
typedef struct {
    double seconds; /* that no rate shortens: a latency on a GPU, and scalar code on the CPU */
    double float32;
    double float64;
    double tensor;
    double wide_tensor;
    double bytes;
} step_cost;

/* A pair is a row of each side, and a term is one axis of a pair. */
typedef struct {
    step_cost pair;
    step_cost term;
} pair_cost;

typedef struct {
    step_cost row;
    step_cost coordinate;
} row_cost;

/* Of a cell list, to count and then to fill. */
typedef struct {
    step_cost point;
    step_cost query;
    step_cost neighbor;
} cell_costs;

/* On one thread. */
typedef struct {
    step_cost waking; /* of the other threads, over a call */
    struct {
        row_cost build;
        row_cost query;
        step_cost neighbor;
        pair_cost visit;
        double counting;      /* times the cost of a visit, where no list is kept */
        double cached;        /* times the cost of a query, in a small tree of few dimensions */
        double build_scaling; /* t threads are t to this power times as fast as one */
        double walk_scaling;
    } tree;
    struct {
        row_cost query;       /* checking it, reading it and starting its list */
        row_cost transposing; /* for the direct kernel */
        pair_cost direct;
        pair_cost in_place;  /* row by row */
        pair_cost converted; /* the same, for rows of another type or stride */
        row_cost packing;
        pair_cost product;
        pair_cost survivor;
        step_cost counting;   /* of a point within a radius */
        step_cost listing;    /* of a point that enters a query's list */
        step_cost skipping;   /* a masked row */
        step_cost fresh_byte; /* of memory that is written for the first time */
        step_cost sharing;    /* on top of that, if another core last wrote to the list */
    } brute;
    struct {
        row_cost holding; /* of a point, and as much again to sift it */
        row_cost query;
        pair_cost direct;
        step_cost rank; /* of a list that a point enters */
        row_cost sifted_query;
        pair_cost product;
        pair_cost survivor;
        step_cost neighbor;
    } scan;
    struct {
        step_cost byte; /* of the result */
        step_cost narrow_term;
        step_cost wide_term;
    } matrix;
    struct {
        step_cost row; /* in an average iteration, when the bounds spare most rows */
        pair_cost product;
    } kmeans;
    struct {
        step_cost choice;
        pair_cost visit;
    } farthest;
    cell_costs cells;
} cpu_cost_table;

typedef struct {
    step_cost call;
    step_cost setup;
    step_cost transfer; /* to start one */
    struct {
        step_cost sorting; /* the launches that sort points or queries */
        row_cost build;
        row_cost query;
        step_cost neighbor;
        pair_cost visit;
        double long_rows; /* times the cost of a visit, where a query does not fit the registers */
        double uncached;  /* likewise, for the part of a tree of long rows that is beyond `cached_bytes` */
        double cached_bytes;
        double crowding; /* the k beyond which the heaps leave room for ever fewer threads */
        double fill;     /* the queries that keep one multiprocessor busy: fewer take as long */
    } tree;
    struct {
        step_cost rounding; /* of a coordinate, once */
        step_cost reading;  /* of a coordinate, in each call */
        step_cost query;
        step_cost ranking; /* what a pair adds to the product, where the k best are wanted */
        pair_cost survivor;
        pair_cost direct;
        pair_cost tested; /* the same, where the first test settles nearly all */
        step_cost neighbor;
        step_cost merging; /* the launches that the direct kernel adds */
        double fill;
    } brute;
    struct {
        step_cost call;
        step_cost pass;        /* the launch of each after the first */
        step_cost narrow_step; /* one instruction of one thread */
        step_cost wide_term;   /* on top of that, for an axis of a pair in float64 */
        step_cost reading;     /* of a query's coordinate */
        double fill;           /* the groups that keep one multiprocessor busy */
    } scan;
    struct {
        pair_cost plain;
        pair_cost mma;
        pair_cost wgmma;
    } product;
    struct {
        step_cost byte;
        step_cost narrow_term;
        step_cost wide_term;
        step_cost wide_product_term;
    } matrix;
    struct {
        step_cost iteration;
        step_cost screening; /* the launches and the wait that let an iteration skip rows */
        step_cost seeding_round;
        step_cost seeding_term;
        row_cost row;
    } kmeans;
    struct {
        step_cost choice; /* the barriers and reductions of one group */
        step_cost launch; /* on top of that, where several groups share a cloud */
        step_cost term;
    } farthest;
    cell_costs cells;
} gpu_cost_table;

extern const cpu_cost_table cpu_costs;
extern const gpu_cost_table gpu_costs;

double cost_seconds(const device *on, step_cost step);

INLINE double pair_seconds(const device *on, pair_cost step, double d) {
    return cost_seconds(on, step.pair) + d * cost_seconds(on, step.term);
}

INLINE double row_seconds(const device *on, row_cost step, double d) {
    return cost_seconds(on, step.row) + d * cost_seconds(on, step.coordinate);
}

/* On the CPU, for work that takes `alone` on one thread, and that its threads do `speed` times as fast. */
double threaded_seconds(const device *on, double alone, double speed);

/* To move host arrays to a device, or back. 0 on the CPU. */
double transfer_seconds(const device *on, double bytes);

/* How long a launch may be. It cannot be interrupted, so cancelling waits for it, and a watchdog kills a long one. */
double launch_seconds(const device *on);

#endif
