#include "search/radius.h"

#include <float.h>

#include "base/pool.h"
#include "device/devices.h"
#include "math/sine.h"

enum {
    STEP_RADII = 1 << 14,
    ROUNDING_STEPS = 8 /* in the last place of a chord, on its way to an arc and back */
};

/* From half way round there is no limit: rounding could make the longest chord exceed 2.
 *
 * The sine and the reported arc both round. So the chord is lengthened to the last that is reported as within the
 * radius, and a distance that comes back as a radius finds its own neighbour. */
static double chord_of(double metres) {
    double half_angle = metres / (2 * SPHERE_RADIUS);
    if (half_angle >= HALF_PI) {
        return INFINITY;
    }
    u64 least = bits_of_double(2 * rounded_sine(fabs(half_angle)));
    u64 chord = least + ROUNDING_STEPS;
    while (chord > least && sphere_arc(double_of_bits(chord)) > metres) {
        chord--;
    }
    return double_of_bits(chord);
}

double radius_limit(double radius, int form) {
    if (form == FORM_SQUARED || form == FORM_SIGNED) {
        return MAX(MIN(radius, DBL_MAX), -DBL_MAX) + 0.0;
    }
    if (form == FORM_HALF) {
        /* Halving rounds only among the subnormal numbers. */
        double limit = MIN(2 * fabs(radius), DBL_MAX);
        double next = double_of_bits(bits_of_double(limit) + 1);
        return limit < 1 && next / 2 <= radius ? next : limit;
    }
    double distance = form == FORM_ARC ? chord_of(radius) : radius;
    u64 limit = bits_of_double(MIN(distance * distance, DBL_MAX));
    while (sqrt(double_of_bits(limit)) > distance) {
        limit--;
    }
    while (limit < bits_of_double(DBL_MAX) && sqrt(double_of_bits(limit + 1)) <= distance) {
        limit++;
    }
    return double_of_bits(limit);
}

typedef struct {
    nmst_array radii;
    int form;
    double *limits;
    atomic_bool has_bad;
} limit_job;

/* A bad radius is passed on as it is. */
static void limit_task(void *context, i64 first, i64 end, int worker) {
    (void)worker;
    limit_job *job = context;
    for (i64 row = first; row < end; row++) {
        const u8 *at = array_at(&job->radii, row, 0);
        /* element_load would turn a huge negative integer into +inf. */
        double radius = job->radii.type == NMST_INT64 ? (double)ELEMENT(i64, at) : element_load(at, job->radii.type);
        job->limits[row] = radius_is_valid(radius, job->form) ? radius_limit(radius, job->form) : radius;
        if (!radius_is_valid(radius, job->form)) {
            job->has_bad = true;
        }
    }
}

nmst_status radius_limits(call *owner, const nmst_array *radii, i64 first, i64 count, int form, double *limits) {
    limit_job job = {.radii = array_rows(radii, first, count), .form = form, .limits = limits};
    if (radii->location != NMST_HOST) {
        /* Each lands where its own limit will be. */
        nmst_array local = nmst_host_array(limits, radii->type, count, 1);
        local.row_stride = sizeof *limits;
        TRY(device_copy(owner, &job.radii, &local));
        job.radii = local;
    }
    TRY(pool_run(owner, owner->threads, count, STEP_RADII, limit_task, &job));
    for (i64 row = 0; job.has_bad && row < count; row++) {
        if (!radius_is_valid(limits[row], form)) {
            return FAIL(NMST_ERROR_VALUE, "radius must be %s, not %g in row %lld", radius_rule(form), limits[row],
                        (long long)(first + row));
        }
    }
    return NMST_OK;
}
