/* The figures were fitted on a Xeon and an H100, and divided among the rates by what each kernel issues. */
#include "device/costs.h"

#define SHORT_TRANSFER_BYTES 8e6 /* go at half the speed, since few threads pack them */
#define LAUNCH_SECONDS 0.2
#define WATCHED_LAUNCH_SECONDS 0.03 /* a watchdog allows 2 s or more, but the display waits too */

const cpu_cost_table cpu_costs =
    {
        .waking = {.seconds = 0.3e-3},
        .tree =
            {
                .build = {.row = {.seconds = 35e-9}, .coordinate = {.seconds = 8.5e-9}},
                .query = {.row = {.seconds = 30e-9}, .coordinate = {.seconds = 20e-9}},
                .neighbor = {.seconds = 70e-9},
                .visit = {.pair = {.seconds = 2.1e-9}, .term = {.seconds = 0.18e-9, .float64 = 5}},
                .counting = 0.55,
                .cached = 0.6,
                .build_scaling = 0.4,
                .walk_scaling = 0.85,
            },
        .brute =
            {
                .query = {.row = {.seconds = 15e-9}, .coordinate = {.seconds = 2e-9}},
                .transposing = {.coordinate = {.seconds = 0.75e-9}},
                .direct = {.pair = {.seconds = 0.1e-9}, .term = {.float64 = 4.5}},
                .in_place = {.pair = {.seconds = 7e-9}, .term = {.seconds = 0.2e-9}},
                .converted = {.pair = {.seconds = 20e-9}, .term = {.seconds = 0.5e-9}},
                .packing = {.row = {.seconds = 40e-9}, .coordinate = {.seconds = 0.7e-9}},
                .product = {.pair = {.seconds = 0.2e-9}, .term = {.tensor = 2}},
                .survivor = {.pair = {.seconds = 30e-9}, .term = {.seconds = 0.4e-9}},
                .counting = {.seconds = 12e-9},
                .listing = {.seconds = 50e-9},
                .skipping = {.seconds = 1e-9},
                .fresh_byte = {.seconds = 0.3e-9},
                .sharing = {.seconds = 100e-9},
            },
        .scan =
            {
                .holding = {.row = {.seconds = 2e-9}, .coordinate = {.seconds = 1e-9}},
                .query = {.row = {.seconds = 1e-9}, .coordinate = {.seconds = 0.7e-9}},
                .direct = {.pair = {.float64 = 3}, .term = {.float64 = 4.5}},
                .rank = {.float64 = 8},
                .sifted_query = {.row = {.seconds = 2e-9}, .coordinate = {.seconds = 0.15e-9}},
                .product = {.pair = {.float32 = 22}, .term = {.float32 = 2}},
                .survivor = {.pair = {.seconds = 35e-9}, .term = {.seconds = 0.15e-9}},
                .neighbor = {.seconds = 3e-9},
            },
        .matrix =
            {
                .byte = {.bytes = 1},
                .narrow_term = {.float32 = 2},
                .wide_term = {.float64 = 2},
            },
        .kmeans =
            {
                .row = {.seconds = 8e-9},
                .product = {.pair = {.seconds = 0.15e-9}, .term = {.tensor = 2}},
            },
        .farthest =
            {
                .choice = {.seconds = 150e-9},
                .visit = {.pair = {.seconds = 0.5e-9}, .term = {.float64 = 5}},
            },
        .cells = {.point = {.seconds = 30e-9}, .query = {.seconds = 200e-9}, .neighbor = {.seconds = 12e-9}},
};

const gpu_cost_table gpu_costs =
    {
        .call = {.seconds = 250e-6},
        .setup = {.seconds = 110e-6},
        .transfer = {.seconds = 50e-6},
        .tree =
            {
                .sorting = {.seconds = 50e-6},
                .build = {.row = {.bytes = 40}, .coordinate = {.float32 = 3000, .bytes = 150}},
                .query = {.row = {.float32 = 1200, .bytes = 60}},
                .neighbor = {.float32 = 2000, .float64 = 180},
                .visit = {.term = {.float32 = 80}},
                .long_rows = 2.4,
                .uncached = 2,
                .cached_bytes = 40e6,
                .crowding = 28,
                .fill = 500,
            },
        .brute =
            {
                .rounding = {.bytes = 16},
                .reading = {.bytes = 2.5},
                .query = {.float32 = 540e3},
                .ranking = {.float32 = 7},
                .survivor = {.pair = {.float32 = 18e3}, .term = {.float64 = 8, .bytes = 4}},
                .direct = {.pair = {.float32 = 175}, .term = {.float32 = 6, .float64 = 5}},
                .tested = {.pair = {.float32 = 175}, .term = {.float32 = 11.5}},
                .neighbor = {.float32 = 16e3},
                .merging = {.seconds = 120e-6},
                .fill = 160,
            },
        .scan =
            {
                .call = {.seconds = 30e-6},
                .pass = {.seconds = 5e-6},
                .narrow_step = {.float32 = 3},
                .wide_term = {.float64 = 4},
                .reading = {.bytes = 2},
                .fill = 2.7,
            },
        .product =
            {
                .plain = {.pair = {.float32 = 69}, .term = {.float32 = 3}},
                .mma = {.pair = {.float32 = 11}, .term = {.tensor = 3}},
                .wgmma = {.pair = {.float32 = 11}, .term = {.tensor = 2}},
            },
        .matrix =
            {
                .byte = {.bytes = 1.1},
                .narrow_term = {.float32 = 5},
                .wide_term = {.float64 = 5},
                .wide_product_term = {.wide_tensor = 2.9},
            },
        .kmeans =
            {
                .iteration = {.seconds = 150e-6},
                .screening = {.seconds = 60e-6},
                .seeding_round = {.seconds = 150e-6},
                .seeding_term = {.float32 = 40, .float64 = 6},
                .row = {.row = {.float32 = 1000, .float64 = 100}, .coordinate = {.float64 = 20, .bytes = 4}},
            },
        .farthest =
            {
                .choice = {.seconds = 0.6e-6},
                .launch = {.seconds = 4e-6},
                .term = {.float32 = 60, .float64 = 8},
            },
        .cells = {.point = {.bytes = 600}, .query = {.float32 = 10e3}, .neighbor = {.float32 = 1500, .float64 = 50}},
};

/* A device is never asked for a rate that it lacks. */
static double time_of(double amount, double rate) {
    return amount > 0 ? amount / rate : 0;
}

double cost_seconds(const device *on, step_cost step) {
    const device_rates *rates = &on->rates;
    return step.seconds + time_of(step.float32, rates->float32) + time_of(step.float64, rates->float64) +
           time_of(step.tensor, rates->tensor) + time_of(step.wide_tensor, rates->wide_tensor) +
           time_of(step.bytes, rates->bandwidth);
}

double threaded_seconds(const device *on, double alone, double speed) {
    return fmin(alone, cost_seconds(on, cpu_costs.waking) + alone / speed);
}

double transfer_seconds(const device *on, double bytes) {
    if (on->kind == ENGINE_CPU || bytes <= 0) {
        return 0;
    }
    return cost_seconds(on, gpu_costs.transfer) + (bytes + fmin(bytes, SHORT_TRANSFER_BYTES)) / on->rates.link;
}

double launch_seconds(const device *on) {
    return on->has_watchdog ? WATCHED_LAUNCH_SECONDS : LAUNCH_SECONDS;
}
