/* nmst_geo_resample: search and blend, a batch of targets at a time. The neighbours of a batch stay beside the images,
 * so host images never travel to a GPU: only places go there, and indices come back. */
#include <string.h>

#include "device/batch.h"
#include "device/devices.h"
#include "geo/blend.h"
#include "geo/corners.h"
#include "search/search.h"

enum {
    GPU_BATCH_ROWS = 1 << 24,
    CPU_BATCH_ROWS = 1 << 22
};

/* The temporaries. Those from SPOILED on serve skip_missing. */
enum {
    INDICES,
    DISTANCES, /* or the fractions of a bilinear blend */
    SPOILED,   /* channels × rows */
    VECTORS,   /* of the batch's targets */
    RETRIED_VECTORS,
    RETRIED_COLUMNS,
    MISSING, /* source pixels */
    TEMPORARIES
};

typedef struct {
    call *owner;
    point_set targets;
    search_plan search;
    blend_plan blend;
    const point_set *pixels; /* the source's places, for a bilinear blend */
    corner_shape shape;
    bool skips_missing; /* by searching again */
    owned_array temporaries[TEMPORARIES];
} resampling;

static nmst_array rows_of(const resampling *self, int temporary, i64 count) {
    return array_rows(&self->temporaries[temporary].array, 0, count);
}

static nmst_status search_and_blend(const resampling *self, const search_plan *plan, const point_set *queries,
                                    i64 first, blend_job *job) {
    search_batch batch = {.queries = queries,
                          .first = first,
                          .count = job->arrays[BLEND_INDICES].rows,
                          .distances = self->pixels ? (nmst_array){0} : job->arrays[BLEND_DISTANCES],
                          .indices = job->arrays[BLEND_INDICES]};
    TRY(search_run(plan, self->owner, &batch));
    if (self->pixels) {
        corner_job corners = {self->pixels, queries, first, batch.indices, batch.indices, job->arrays[BLEND_DISTANCES],
                              self->shape};
        TRY(corners_find(plan->chosen.kind.device, self->owner, &corners));
    }
    return geo_engine_of(self->blend.home)->blend(self->blend.home, self->owner, job);
}

/* Lists the batch's targets whose neighbours this channel lacks, and returns their number. */
static i64 list_spoiled(const resampling *self, const u8 *spoiled, i64 count) {
    const double *vectors = self->temporaries[VECTORS].array.data;
    double *retried = self->temporaries[RETRIED_VECTORS].array.data;
    i64 *columns = self->temporaries[RETRIED_COLUMNS].array.data;
    i64 listed = 0;
    for (i64 row = 0; row < count; row++) {
        if (spoiled[row]) {
            memcpy(retried + 3 * listed, vectors + 3 * row, 3 * sizeof(double));
            columns[listed++] = row;
        }
    }
    return listed;
}

/* Searches again for some targets of one channel, with its missing pixels masked. */
static nmst_status retry_channel(const resampling *self, i64 first, i64 count, i64 channel, i64 retried) {
    nmst_array distances = rows_of(self, DISTANCES, retried);
    nmst_array indices = rows_of(self, INDICES, retried);
    nmst_array vectors = rows_of(self, RETRIED_VECTORS, retried);
    blend_job job = blend_part(&self->blend, first, count, &distances, &indices);
    blend_keep_channel(&job, channel);

    search_plan masked = self->search;
    blend_job marking = {0};
    marking.arrays[BLEND_SOURCE] = job.arrays[BLEND_SOURCE];
    marking.arrays[BLEND_SOURCE_MASKED] = job.arrays[BLEND_SOURCE_MASKED];
    marking.arrays[BLEND_EXCLUDED] = masked.request.mask ? *masked.request.mask : (nmst_array){0};
    marking.arrays[BLEND_SPOILED] = self->temporaries[MISSING].array;
    TRY(geo_engine_of(self->blend.home)->mark_missing(self->blend.home, self->owner, &marking));

    point_set queries = points_of(&vectors);
    masked.request.mask = marking.arrays + BLEND_SPOILED;
    job.arrays[BLEND_COLUMNS] = rows_of(self, RETRIED_COLUMNS, retried);
    return search_and_blend(self, &masked, &queries, 0, &job);
}

static nmst_status retry_spoiled(const resampling *self, i64 first, const nmst_array *spoiled) {
    i64 count = spoiled->columns;
    bool has_vectors = false;
    for (i64 channel = 0; channel < spoiled->rows; channel++) {
        const u8 *flags = array_at(spoiled, channel, 0);
        if (!memchr(flags, true, (size_t)count)) {
            continue;
        }
        if (!has_vectors) {
            device *home = NULL;
            nmst_array vectors = rows_of(self, VECTORS, count);
            TRY(device_at(self->targets.array.location, &home));
            TRY(geo_engine_of(home)->unit_vectors(home, self->owner, &self->targets, first, &vectors));
            has_vectors = true;
        }
        TRY(retry_channel(self, first, count, channel, list_spoiled(self, flags, count)));
    }
    return NMST_OK;
}

static nmst_status resample_batch(void *context, i64 first, i64 count) {
    const resampling *self = context;
    nmst_array distances = rows_of(self, DISTANCES, count);
    nmst_array indices = rows_of(self, INDICES, count);
    blend_job job = blend_part(&self->blend, first, count, &distances, &indices);
    job.arrays[BLEND_SPOILED] = array_columns(&self->temporaries[SPOILED].array, 0, count);
    self->owner->ceiling = MAX(first + count, self->owner->progress.done);
    TRY(search_and_blend(self, &self->search, &self->targets, first, &job));
    return retry_spoiled(self, first, job.arrays + BLEND_SPOILED);
}

/* Takes half the memory limit, and leaves the other half to the searches. */
static nmst_status allocate_temporaries(resampling *self, i64 *rows) {
    call *owner = self->owner;
    const nmst_array *source = self->blend.job.arrays + BLEND_SOURCE;
    i64 k = self->search.request.k;
    i64 reals = self->pixels ? 2 : blend_is_weighted(self->blend.job.rule) ? k : 0;
    batch_cost cost = {.row_bytes = k * (i64)sizeof(i32) + reals * (i64)sizeof(double)};
    cost.best_rows = self->search.chosen.kind.device->is_gpu ? GPU_BATCH_ROWS : CPU_BATCH_ROWS;
    cost.best_rows = MIN(cost.best_rows, self->blend.home->default_memory / cost.row_bytes);
    if (self->skips_missing) {
        cost.row_bytes += source->rows + 7 * (i64)sizeof(double);
        cost.fixed_bytes = 2 * source->columns;
    }
    cost.row_bytes *= 2;
    TRY(batch_rows(owner, cost, self->targets.count, rows));
    owner->memory -= (cost.fixed_bytes + *rows * cost.row_bytes) / 2;

    owned_array *own = self->temporaries;
    TRY(owned_allocate(own + INDICES, owner, source->location, NMST_INT32, *rows, k));
    if (reals > 0) {
        TRY(owned_allocate(own + DISTANCES, owner, source->location, NMST_FLOAT64, *rows, reals));
    }
    if (self->skips_missing) {
        TRY(owned_allocate(own + SPOILED, owner, NMST_HOST, NMST_BOOL, source->rows, *rows));
        TRY(owned_allocate(own + VECTORS, owner, NMST_HOST, NMST_FLOAT64, *rows, 3));
        TRY(owned_allocate(own + RETRIED_VECTORS, owner, NMST_HOST, NMST_FLOAT64, *rows, 3));
        TRY(owned_allocate(own + RETRIED_COLUMNS, owner, NMST_HOST, NMST_INT64, *rows, 1));
        TRY(owned_allocate(own + MISSING, owner, source->location, NMST_BOOL, source->columns, 1));
    }
    return NMST_OK;
}

static nmst_status resample_by(void *context, const search_plan *plan) {
    resampling self = *(const resampling *)context;
    self.search = *plan;
    i64 rows = 0;
    nmst_status status = allocate_temporaries(&self, &rows);
    status = status == NMST_OK ? batch_loop(self.owner, 0, self.targets.count, rows, resample_batch, &self) : status;
    for (int i = 0; i < TEMPORARIES; i++) {
        owned_free(self.temporaries + i);
    }
    return status;
}

static nmst_status resample(resampling *self, nmst_index *index, const nmst_resample_options *options) {
    device *serving = index->device;
    const nmst_array *source = self->blend.job.arrays + BLEND_SOURCE;
    if (source->columns != index->points.count) {
        return FAIL(NMST_ERROR_VALUE, "the source image has %lld pixels, but the index has %lld places",
                    (long long)source->columns, (long long)index->points.count);
    }
    if (!(options->radius >= 0)) {
        return FAIL(NMST_ERROR_VALUE, "radius must be 0 or more, not %g", options->radius);
    }
    nmst_query_options query = {sizeof query, options->radius, options->mask, 0, NULL};
    bool is_bilinear = self->blend.job.rule.columns > 0;
    i64 k = blend_is_weighted(self->blend.job.rule) ? options->k : is_bilinear ? 1 : MIN(options->k, 1);
    TRY(search_plan_start(index, &query, k, &self->search));
    if (is_bilinear) {
        self->pixels = &index->points;
        self->blend.job.rule.skips_missing = options->skip_missing;
        TRY(corner_shape_of(self->pixels, options->radius, &self->shape));
        TRY(blend_exclude(&self->blend, options->mask));
    } else if (options->skip_missing) {
        self->skips_missing = true;
        TRY(device_reach(&self->blend.home, options->mask, "mask"));
    }
    TRY(device_reach(&serving, source, "data"));
    call_expect(self->owner, self->targets.count);
    search_use use = {"resample", resample_by, self};
    TRY(search_plan_and_use(&self->search, index, self->owner, serving, &self->targets, use));
    return call_report(self->owner, self->targets.count);
}

nmst_status nmst_geo_resample(nmst_index *index, const nmst_image *source, const nmst_places *places,
                              const nmst_resample_options *options, const nmst_blend_options *blend,
                              const nmst_call_options *call_options, const nmst_image *target) {
    call owner;
    resampling self = {.owner = &owner};
    nmst_resample_options chosen = NMST_RESAMPLE_OPTIONS_INIT;
    TRY(options_read(&chosen, options, "nmst_resample_options"));
    TRY(index_check(index, true));
    TRY(points_of_places(places, "places", &self.targets));
    TRY(blend_prepare(&self.blend, source, blend, MAX(index->points.array.columns, 1), target, self.targets.count));
    TRY(call_begin(&owner, call_options));
    return call_end(&owner, resample(&self, index, &chosen));
}
