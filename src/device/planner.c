#include "device/planner.h"

#include "base/fork.h"
#include "device/devices.h"

#define DRIVER_START_SECONDS 0.4
/* Shorter jobs never add up to a driver's start: what they would save is within the doubt about an unseen GPU. */
#define FEWEST_STARTING_SECONDS 2e-3
/* Asking a driver for its free memory takes time, so shorter jobs learn that it is short by running out. */
#define FEWEST_ASKING_SECONDS 20e-3

enum {
    AVOIDED_SECONDS = 60, /* a failure can take as long as a start, and its cause may pass */
    MOST_PASSED_OVER = 8,
    LEAST_LOWERED_LIMIT = 1 << 20
};

/* A mid-range card. */
static const device typical_gpu = {
    .kind = ENGINE_GPU,
    .arrays = &(const array_engine){0},
    .is_gpu = true,
    .units = 64,
    .capability = 86,
    .local_bytes = 99 << 10,
    .rates = {.float32 = 25e12, .float64 = 5e12, .tensor = 100e12, .bandwidth = 700e9, .link = 12.5e9}};

/* The GPUs that have run out of memory for this job. That says little about the next, which may be smaller. */
typedef struct {
    const device *devices[MOST_PASSED_OVER];
    int count;
} passed_over;

static bool is_passed_over(const passed_over *passed, const device *gpu) {
    for (int i = 0; i < passed->count; i++) {
        if (passed->devices[i] == gpu) {
            return true;
        }
    }
    return passed->count == MOST_PASSED_OVER;
}

static void consider(const planned_job *job, const device *on, double start, forecast *best) {
    double seconds = job->seconds(job->context, on);
    if (seconds + (job->is_start_repaid ? 0 : start) < best->seconds) {
        *best = (forecast){on, seconds, start};
    }
}

/* Returns whether the family has a sound GPU, even a slow one. */
static bool consider_family(const planned_job *job, const backend *family, const passed_over *passed, forecast *best) {
    device *const *devices = NULL;
    int count = 0;
    bool has_gpu = false;
    if (family->list(&devices, &count) != NMST_OK) {
        return false;
    }
    for (int i = 0; i < count; i++) {
        if (devices[i]->is_gpu && (i64)os_clock() >= devices[i]->avoided_until) {
            has_gpu = true;
            if (!is_passed_over(passed, devices[i])) {
                consider(job, devices[i], 0, best);
            }
        }
    }
    return has_gpu;
}

/* OpenCL is for machines on which CUDA has no sound GPU: it would list the same cards again. */
static forecast find_fastest(const planned_job *job, const passed_over *passed, bool may_start) {
    static const backend *const families[] = {&cuda_backend, &opencl_backend};
    device *cpu = NULL;
    device_at(NMST_HOST, &cpu);
    forecast best = {cpu, job->seconds(job->context, cpu), 0};
    if (fork_generation() > 0 || best.seconds < gpu_costs.call.seconds) {
        return best;
    }
    for (size_t i = 0; i < sizeof families / sizeof families[0]; i++) {
        if (!families[i]->is_listed()) {
            forecast hoped = best;
            if (best.seconds >= FEWEST_STARTING_SECONDS) {
                consider(job, &typical_gpu, DRIVER_START_SECONDS, &hoped);
            }
            if (hoped.device == cpu || !may_start) {
                return hoped;
            }
        }
        if (consider_family(job, families[i], passed, &best)) {
            break;
        }
    }
    return best;
}

forecast planner_forecast(const planned_job *job) {
    return find_fastest(job, &(passed_over){0}, false);
}

/* A caller's allocator may hold much that the driver counts as taken. */
static i64 free_memory(const call *owner, device *on) {
    return on->arrays->free_memory && !owner->lender.allocate ? on->arrays->free_memory(on) : -1;
}

static nmst_status attempt(call *owner, const planned_job *job, forecast chosen, i64 limit) {
    i64 given = owner->memory;
    i64 ceiling = owner->ceiling;
    owner->memory = limit;
    owner->explanation.notes =
        (attempt_notes){.job = job->name, .device = chosen.device->name, .estimate = chosen.seconds, .memory = limit};
    nmst_status status = job->run(job->context, (device *)chosen.device);
    owner->memory = given;
    owner->ceiling = ceiling;
    return status;
}

/* The message of a job that never fits is that of its first try: later ones may only blame the lowered limit. */
static nmst_status run_within_memory(call *owner, const planned_job *job, forecast chosen) {
    device *on = (device *)chosen.device;
    i64 wanted = owner->memory == NMST_DEFAULT ? on->default_memory : owner->memory;
    i64 unused = chosen.seconds >= FEWEST_ASKING_SECONDS ? free_memory(owner, on) : -1;
    i64 limit = unused < 0 ? wanted : MIN(wanted, MAX(unused - unused / 4, LEAST_LOWERED_LIMIT));
    nmst_status status = attempt(owner, job, chosen, limit);
    if (status != NMST_ERROR_MEMORY || on->kind == ENGINE_CPU) {
        return status;
    }
    if (limit < wanted) {
        message_set("%s is out of memory, with %lld bytes free: %s", on->name, (long long)unused, nmst_message());
    }
    char cause[MESSAGE_SIZE];
    snprintf(cause, sizeof cause, "%s", nmst_message());
    while (status == NMST_ERROR_MEMORY && limit > LEAST_LOWERED_LIMIT) {
        unused = free_memory(owner, on);
        limit = MAX(unused < 0 ? limit / 4 : MIN(limit / 4, unused / 2), LEAST_LOWERED_LIMIT);
        status = attempt(owner, job, chosen, limit);
    }
    if (status == NMST_OK) {
        explanation_fall_back(&owner->explanation, "smaller batches, because %s", cause);
    }
    return status == NMST_ERROR_MEMORY ? FAIL(status, "%s", cause) : status;
}

static nmst_status run_on(call *owner, const planned_job *job, device *on) {
    return run_within_memory(owner, job, (forecast){on, job->seconds ? job->seconds(job->context, on) : 0, 0});
}

/* Whether a job that ended so should try another device. If so, it notes why, and avoids a faulty GPU for a while. */
static bool leaves(call *owner, device *on, nmst_status status) {
    if (on->kind == ENGINE_CPU || (status != NMST_ERROR_DEVICE && status != NMST_ERROR_MEMORY)) {
        return false;
    }
    explanation_fall_back(&owner->explanation, "left %s, because %s", on->name, nmst_message());
    if (status == NMST_ERROR_DEVICE) {
        on->avoided_until = (i64)os_clock() + AVOIDED_SECONDS;
    }
    return true;
}

nmst_status planner_resume(call *owner, const planned_job *job, device *chosen) {
    nmst_status status = run_on(owner, job, chosen);
    if (!leaves(owner, chosen, status)) {
        return status;
    }
    TRY(device_at(NMST_HOST, &chosen));
    return run_on(owner, job, chosen);
}

nmst_status planner_run(call *owner, const planned_job *job, device *serving) {
    if (serving) {
        return run_on(owner, job, serving);
    }
    for (passed_over passed = {0};;) {
        forecast chosen = find_fastest(job, &passed, true);
        device *on = (device *)chosen.device;
        nmst_status status = device_check(on);
        status = status == NMST_OK ? run_within_memory(owner, job, chosen) : status;
        if (!leaves(owner, on, status)) {
            return status;
        }
        passed.devices[passed.count++] = on;
    }
}
