#include "gpu/rating.h"

#include <string.h>

#define USUAL_CLOCK 1.2e9
/* The host's threads pack each chunk into pinned memory, which is slower than a recent bus. */
#define BUS_RATE 12.5e9
/* OpenCL does not report bandwidth. These are the operations in float32 for each byte, on usual cards. */
#define OPERATIONS_PER_BYTE 40.0
#define STACKED_OPERATIONS_PER_BYTE 18.0 /* the cards with fast float64 have stacked memory */
#define HOST_BANDWIDTH 30e9

/* Fused multiply-adds that one unit issues in a clock. */
typedef struct {
    double float32;
    double float64;
    double tensor;
    double wide_tensor;
} unit_width;

/* Each row holds up to the next. */
static const struct {
    int architecture;
    unit_width width;
} nvidia_units[] = {
    {0, {.float32 = 128, .float64 = 4}},
    {60, {.float32 = 64, .float64 = 32}},
    {61, {.float32 = 128, .float64 = 4}},
    {70, {.float32 = 64, .float64 = 32}}, /* the library has no loop for Volta's tensor cores */
    {75, {.float32 = 64, .float64 = 2, .tensor = 512}},
    {80, {.float32 = 64, .float64 = 32, .tensor = 1024, .wide_tensor = 64}},
    {86, {.float32 = 128, .float64 = 2, .tensor = 512}},
    {90, {.float32 = 128, .float64 = 64, .tensor = 2048, .wide_tensor = 128}},
    {100, {.float32 = 128, .float64 = 64, .tensor = 1024, .wide_tensor = 64}}, /* by mma.sync */
    {101, {.float32 = 128, .float64 = 2, .tensor = 512}},
};

/* Turing's small chips have capability 7.5 too. Only their names tell them apart. */
static bool lacks_tensor_cores(const gpu_facts *facts) {
    static const char *const models[] = {"GTX",  "MX",   "30HX",  "T400",  "T500",
                                         "T550", "T600", "T1000", "T1200", "T2000"};
    bool is_named = false;
    for (size_t i = 0; i < sizeof models / sizeof models[0]; i++) {
        is_named |= strstr(facts->model, models[i]) != NULL;
    }
    return is_named && facts->architecture == 75;
}

static unit_width nvidia_width(const gpu_facts *facts) {
    size_t row = sizeof nvidia_units / sizeof nvidia_units[0] - 1;
    while (nvidia_units[row].architecture > facts->architecture) {
        row--;
    }
    unit_width width = nvidia_units[row].width;
    /* A GeForce card accumulates in float32 at half the rate. */
    width.tensor /= strstr(facts->model, "GeForce") ? 2 : 1;
    /* OpenCL cannot reach them. */
    if (facts->capability == 0 || lacks_tensor_cores(facts)) {
        width.tensor = width.wide_tensor = 0;
    }
    return width;
}

static unit_width width_of(const gpu_facts *facts) {
    if (!facts->is_gpu) {
        return (unit_width){.float32 = 2, .float64 = 1};
    }
    switch (facts->maker) {
    case MAKER_NVIDIA:
        return nvidia_width(facts);
    case MAKER_AMD:
        return (unit_width){.float32 = 64, .float64 = 4};
    case MAKER_INTEL:
        return (unit_width){.float32 = 8, .float64 = 2};
    default:
        return (unit_width){.float32 = 16, .float64 = 1};
    }
}

device_rates gpu_rates_of(const gpu_facts *facts) {
    unit_width width = width_of(facts);
    double issues = 2 * MAX(facts->units, 1) * (facts->clock > 0 ? facts->clock : USUAL_CLOCK);
    device_rates rates = {.float32 = issues * width.float32,
                          .float64 = issues * width.float64,
                          .tensor = issues * width.tensor,
                          .wide_tensor = issues * width.wide_tensor,
                          .bandwidth = facts->bandwidth};
    if (rates.bandwidth == 0) {
        double per_byte = 2 * width.float64 >= width.float32 ? STACKED_OPERATIONS_PER_BYTE : OPERATIONS_PER_BYTE;
        rates.bandwidth = facts->is_integrated ? HOST_BANDWIDTH : rates.float32 / per_byte;
    }
    /* In memory that is the host's own, a byte on its way is read and written twice. */
    rates.link = facts->is_integrated ? fmin(BUS_RATE, rates.bandwidth / 4) : BUS_RATE;
    return rates;
}
