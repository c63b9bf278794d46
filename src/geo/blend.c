#include "geo/blend.h"

#include <string.h>

#include "device/batch.h"
#include "device/devices.h"
#include "device/planner.h"

enum {
    BATCH_ROWS = 1 << 25
};

/* NaN, or the largest value. */
static u64 default_fill(nmst_type type) {
    int bits = 8 * element_size(type);
    switch (type) {
    case NMST_FLOAT32:
        return bits_of_float(NAN);
    case NMST_FLOAT64:
        return bits_of_double(NAN);
    case NMST_FLOAT16:
        return 0x7E00;
    case NMST_BFLOAT16:
        return bits_of_float(NAN) >> 16;
    case NMST_BOOL:
        return 1;
    case NMST_INT8:
    case NMST_INT16:
    case NMST_INT32:
    case NMST_INT64:
        return UINT64_MAX >> (65 - bits);
    default:
        return UINT64_MAX >> (64 - bits);
    }
}

static nmst_status check_images(const nmst_image *source, const nmst_image *target, i64 target_count,
                                blend_result result) {
    if (!source || !target) {
        return FAIL(NMST_ERROR_VALUE, "%s is NULL", source ? "target" : "source");
    }
    const nmst_array *values = &source->values;
    TRY(array_check(values, "source"));
    const nmst_type types[][2] = {{values->type, values->type}, {NMST_FLOAT32, NMST_FLOAT64}, {NMST_INT64, NMST_INT32}};
    TRY(array_check_output(&target->values, "target", types[result][0], types[result][1], values->rows, target_count));
    if (source->masked) {
        TRY(array_check_shape(source->masked, "the source's mask", values->rows, values->columns));
        if (source->masked->type != NMST_BOOL) {
            return FAIL(NMST_ERROR_TYPE, "the source's mask must be bool");
        }
    }
    if (target->masked) {
        TRY(array_check_output(target->masked, "the target's mask", NMST_BOOL, NMST_BOOL, values->rows, target_count));
    }
    const nmst_array *others[] = {source->masked, &target->values, target->masked};
    for (size_t i = 0; i < sizeof others / sizeof(void *); i++) {
        if (others[i] && others[i]->location != values->location) {
            return FAIL(NMST_ERROR_DEVICE, "the source and target images must be on the same device");
        }
    }
    return NMST_OK;
}

nmst_status blend_take_images(blend_plan *plan, const nmst_image *source, blend_result result, const void *fill_value,
                              const nmst_image *target, i64 target_count) {
    TRY(check_images(source, target, target_count, result));
    blend_job job = {.fill = default_fill(target->values.type)};
    if (fill_value) {
        memcpy(&job.fill, fill_value, (size_t)element_size(target->values.type));
    }
    job.arrays[BLEND_SOURCE] = source->values;
    job.arrays[BLEND_SOURCE_MASKED] = source->masked ? *source->masked : (nmst_array){0};
    job.arrays[BLEND_TARGET] = target->values;
    job.arrays[BLEND_TARGET_MASKED] = target->masked ? *target->masked : (nmst_array){0};
    plan->job = job;
    return device_at(source->values.location, &plan->home);
}

nmst_status blend_prepare(blend_plan *plan, const nmst_image *source, const nmst_blend_options *options, i64 columns,
                          const nmst_image *target, i64 target_count) {
    nmst_blend_options chosen = NMST_BLEND_OPTIONS_INIT;
    TRY(options_read(&chosen, options, "nmst_blend_options"));
    if (!(chosen.sigma >= 0)) {
        return FAIL(NMST_ERROR_VALUE, "sigma must be 0 or more, not %g", chosen.sigma);
    }
    if ((u64)chosen.method > NMST_BLEND_BILINEAR) {
        return FAIL(NMST_ERROR_VALUE, "unknown value %lld for method", (long long)chosen.method);
    }
    if (chosen.sigma > 0 && chosen.method != NMST_BLEND_BY_SIGMA) {
        return FAIL(NMST_ERROR_VALUE, "sigma must be 0 with another method");
    }
    if (!(chosen.power > 0 && chosen.power < INFINITY)) {
        return FAIL(NMST_ERROR_VALUE, "power must be finite and more than 0, not %g", chosen.power);
    }
    if (chosen.method == NMST_BLEND_BILINEAR && columns == 0) {
        return FAIL(NMST_ERROR_VALUE, "neighbours are not enough for bilinear: use nmst_geo_interpolate");
    }
    blend_result result = chosen.sigma > 0 || chosen.method != NMST_BLEND_BY_SIGMA ? RESULT_REAL : RESULT_AS_SOURCE;
    TRY(blend_take_images(plan, source, result, chosen.fill_value, target, target_count));
    plan->job.rule = (blend_rule){.sigma = chosen.sigma,
                                  .power = chosen.method == NMST_BLEND_INVERSE_DISTANCE ? chosen.power : 0,
                                  .columns = chosen.method == NMST_BLEND_BILINEAR ? columns : 0};
    return NMST_OK;
}

nmst_status blend_exclude(blend_plan *plan, const nmst_array *mask) {
    if (mask) {
        TRY(array_check_shape(mask, "mask", plan->job.arrays[BLEND_SOURCE].columns, 1));
        if (mask->type != NMST_BOOL) {
            return FAIL(NMST_ERROR_TYPE, "mask must be bool, not %s", array_type_name(mask->type));
        }
        TRY(device_reach(&plan->home, mask, "mask"));
        plan->job.arrays[BLEND_EXCLUDED] = *mask;
    }
    return NMST_OK;
}

blend_job blend_part(const blend_plan *plan, i64 first, i64 count, const nmst_array *distances,
                     const nmst_array *indices) {
    blend_job part = plan->job;
    part.arrays[BLEND_TARGET] = array_columns(plan->job.arrays + BLEND_TARGET, first, count);
    part.arrays[BLEND_TARGET_MASKED] = array_columns(plan->job.arrays + BLEND_TARGET_MASKED, first, count);
    part.arrays[BLEND_DISTANCES] = *distances;
    part.arrays[BLEND_INDICES] = *indices;
    return part;
}

typedef struct {
    call *owner;
    blend_plan plan;
    nmst_array distances;
    nmst_array indices;
} kept_blend;

static nmst_status blend_batch(void *context, i64 first, i64 count) {
    const kept_blend *self = context;
    nmst_array distances = array_rows(&self->distances, first, count);
    nmst_array indices = array_rows(&self->indices, first, count);
    blend_job part = blend_part(&self->plan, first, count, &distances, &indices);
    return geo_engine_of(self->plan.home)->blend(self->plan.home, self->owner, &part);
}

static nmst_status blend_all(void *context, device *on) {
    kept_blend *self = context;
    call *owner = self->owner;
    i64 total = self->indices.rows;
    /* Neighbours on the host pass through the memory of a GPU. */
    batch_cost cost = {.best_rows = BATCH_ROWS};
    if (on->kind == ENGINE_GPU) {
        cost.fixed_bytes = (i64)array_host_bytes(self->plan.job.arrays + BLEND_EXCLUDED);
        cost.row_bytes = 17 * MAX(self->indices.columns, self->distances.columns);
    }
    i64 rows = 0;
    call_expect(owner, total);
    TRY(batch_rows(owner, cost, total, &rows));
    TRY(batch_loop(owner, 0, total, rows, blend_batch, self));
    return call_report(owner, total);
}

static nmst_status blend_kept(kept_blend self, const nmst_call_options *call_options) {
    call owner;
    self.owner = &owner;
    TRY(call_begin(&owner, call_options));
    planned_job planned = {.name = "blend", .context = &self, .run = blend_all};
    return call_end(&owner, planner_run(&owner, &planned, self.plan.home));
}

nmst_status nmst_geo_blend(const nmst_array *distances, const nmst_array *indices, const nmst_image *source,
                           const nmst_blend_options *options, const nmst_call_options *call_options,
                           const nmst_image *target) {
    kept_blend self = {0};
    TRY(array_check(indices, "indices"));
    if (indices->columns < 1) {
        return FAIL(NMST_ERROR_VALUE, "k must be at least 1");
    }
    TRY(array_check_output(indices, "indices", NMST_INT64, NMST_INT32, indices->rows, indices->columns));
    TRY(blend_prepare(&self.plan, source, options, 0, target, indices->rows));
    TRY(device_reach(&self.plan.home, indices, "indices"));
    self.indices = array_columns(indices, 0, 1);
    if (blend_is_weighted(self.plan.job.rule)) {
        TRY(array_check_output(distances, "distances", NMST_FLOAT32, NMST_FLOAT64, indices->rows, indices->columns));
        TRY(device_reach(&self.plan.home, distances, "distances"));
        self.indices = *indices;
        self.distances = *distances;
    }
    return blend_kept(self, call_options);
}

nmst_status nmst_geo_interpolate(const nmst_array *corners, const nmst_array *fractions, const nmst_image *source,
                                 const nmst_interpolate_options *options, const nmst_call_options *call_options,
                                 const nmst_image *target) {
    nmst_interpolate_options chosen = NMST_INTERPOLATE_OPTIONS_INIT;
    kept_blend self = {0};
    TRY(options_read(&chosen, options, "nmst_interpolate_options"));
    TRY(array_check(corners, "corners"));
    TRY(array_check_output(corners, "corners", NMST_INT64, NMST_INT32, corners->rows, 1));
    TRY(array_check_output(fractions, "fractions", NMST_FLOAT64, NMST_FLOAT64, corners->rows, 2));
    TRY(blend_take_images(&self.plan, source, RESULT_REAL, chosen.fill_value, target, corners->rows));
    i64 pixels = source->values.columns;
    if (chosen.columns < 1 || pixels % chosen.columns != 0 || pixels > MOST_POINTS) {
        return FAIL(NMST_ERROR_VALUE, "the source's %lld pixels must be whole rows of %lld columns, and at most %d",
                    (long long)pixels, (long long)chosen.columns, MOST_POINTS);
    }
    self.plan.job.rule = (blend_rule){.columns = chosen.columns, .skips_missing = chosen.skip_missing};
    TRY(blend_exclude(&self.plan, chosen.mask));
    TRY(device_reach(&self.plan.home, corners, "corners"));
    TRY(device_reach(&self.plan.home, fractions, "fractions"));
    self.indices = *corners;
    self.distances = *fractions;
    return blend_kept(self, call_options);
}
