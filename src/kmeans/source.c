#include "kmeans/source.h"

#include "base/memory.h"
#include "device/batch.h"
#include "device/devices.h"
#include "kmeans/checks.h"
#include "kmeans/visit.h"

nmst_status source_open(kmeans_source *self) {
    self->batch = kmeans_host_batch(self->owner, self->points.rows);
    i64 line_bytes = self->batch * (i64)sizeof(double);
    self->scratch = memory_allocate(SCRATCH_LINES * line_bytes);
    /* The extra line is for a device's copy of the weights. */
    self->owner->memory -= (SCRATCH_LINES + 1) * line_bytes;
    return self->scratch ? NMST_OK : NMST_ERROR_MEMORY;
}

static nmst_status drop_state(kmeans_source *self, nmst_status status) {
    status = self->state ? cluster_engine_of(self->serving)->close(self->state, status) : status;
    self->state = NULL;
    return status;
}

nmst_status source_close(kmeans_source *self, nmst_status status) {
    memory_free(self->scratch);
    status = drop_state(self, status);
    owned_free(&self->units);
    return status;
}

/* ---- Reading the rows ------------------------------------------------------------------------------------------ */

/* For the cosine, the points have the shape and type of the unit rows, and load_job supplies their data. */
static cluster_job job_of(const pass *self, i64 first, i64 count) {
    const kmeans_source *source = self->source;
    const pass_header *header = self->header;
    bool has_unit_centres = header->has_unit_centres && cluster_engine_of(source->serving)->makes_units;
    cluster_job job = {.points = array_rows(&source->points, first, count),
                       .weights = header->is_weighted ? array_rows(&source->weights, first, count) : (nmst_array){0},
                       .clouds = header->clouds,
                       .k = header->k,
                       .centre_type = header->has_unit_rows && !has_unit_centres ? NMST_FLOAT64 : header->centre_type,
                       .format = header->format,
                       .has_unit_centres = has_unit_centres};
    job.points.type = header->has_unit_rows ? NMST_FLOAT64 : job.points.type;
    return job;
}

static i64 unit_row_bytes(const pass_header *header) {
    return header->has_unit_rows ? header->d * (i64)sizeof(double) : 0;
}

/* Unit rows are kept until others are needed. */
static nmst_status load_job(const pass *self, i64 first, i64 count, cluster_job *job) {
    kmeans_source *source = self->source;
    *job = job_of(self, first, count);
    if (!self->header->has_unit_rows) {
        return NMST_OK;
    }
    if (source->first_unit != first || source->units.array.rows != count) {
        nmst_array rows = array_rows(&source->points, first, count);
        TRY(drop_state(source, NMST_OK));
        owned_free(&source->units);
        source->first_unit = first;
        TRY(owned_units(&source->units, source->owner, &rows));
    }
    job->points = source->units.array;
    return NMST_OK;
}

/* The exponents that the exact sums must hold. Host arrays are not worth sending to a GPU for this. */
static nmst_status find_range(const pass *self) {
    const kmeans_source *source = self->source;
    i64 n = source->points.rows;
    i64 step = self->header->has_unit_rows ? MAX(1, source->owner->memory / 2 / unit_row_bytes(self->header)) : n;
    pass_range found = {true, exact_no_range()};
    for (i64 first = 0; first < n; first += step) {
        cluster_job job;
        TRY(load_job(self, first, MIN(step, n - first), &job));
        device *reader = source->serving;
        if (job.points.location == NMST_HOST && (!job.weights.data || job.weights.location == NMST_HOST)) {
            TRY(device_at(NMST_HOST, &reader));
        }
        TRY(cluster_engine_of(reader)->range(reader, source->owner, &job.points, &job.weights, &found.range));
    }
    pass_merge(self->header, self->result, &found);
    return NMST_OK;
}

/* ---- Passes over a clustering ---------------------------------------------------------------------------------- */

static nmst_status set_centres(const pass *self, const void *centres) {
    const kmeans_source *source = self->source;
    const pass_header *header = self->header;
    const cluster_engine *clusters = cluster_engine_of(source->serving);
    if (!header->has_unit_centres || clusters->makes_units) {
        return clusters->set_centres(source->state, centres);
    }
    owned_array units = {0};
    nmst_array given = nmst_host_array(centres, header->centre_type, header->k, header->d);
    nmst_status status = owned_units(&units, source->owner, &given);
    status = status == NMST_OK ? clusters->set_centres(source->state, units.array.data) : status;
    owned_free(&units);
    return status;
}

static nmst_status assign(const pass *self, i64 *moved) {
    kmeans_source *source = self->source;
    if (self->payload) {
        TRY(set_centres(self, self->payload));
    }
    if (self->payload || !source->is_assigned) {
        TRY(cluster_engine_of(source->serving)->assign(source->state, moved));
    }
    source->is_assigned = true;
    return NMST_OK;
}

/* `result` is for this part alone, and `first` is the part's first row. */
static nmst_status run_on_state(const pass *self, i64 first, void *result) {
    kmeans_source *source = self->source;
    const cluster_engine *clusters = cluster_engine_of(source->serving);
    clustering *state = source->state;
    pass_kind kind = self->header->kind;
    i64 rows = state->job.points.rows;
    i64 moved = 0;
    if (kind == PASS_CENTRES) {
        return clusters->get_centres(state, result);
    }
    if (kind == PASS_FARTHEST) {
        if (!source->is_held) {
            TRY(assign(self, &moved));
            TRY(set_centres(self, (const u8 *)self->payload + pass_centre_bytes(self->header)));
        }
        return pass_visit_rows(self, state, first, rows);
    }
    if (kind == PASS_REST) {
        source->is_assigned = false;
        return clusters->rest(state, self->payload);
    }
    state->will_go_on = kind == PASS_STEP;
    TRY(assign(self, &moved));
    if (kind == PASS_TALLY) {
        return pass_visit_rows(self, state, first, rows);
    }
    if (kind == PASS_STEP) {
        /* If no row moved, an update would give the same centres again. */
        source->is_assigned = moved == 0 && !self->payload;
        return source->is_assigned ? NMST_OK : clusters->update(state, result);
    }
    if (kind == PASS_SUMS) {
        return clusters->sums(state, result);
    }
    if (self->header->wants_labels && source->labels.data) {
        nmst_array labels = array_rows(&source->labels, first, rows);
        TRY(clusters->labels(state, &labels));
    }
    return clusters->inertia(state, result);
}

static nmst_status open_state(const pass *self, i64 first, i64 count) {
    kmeans_source *source = self->source;
    cluster_job job;
    clustering *opened = NULL;
    TRY(load_job(self, first, count, &job));
    TRY(cluster_engine_of(source->serving)->open(source->serving, source->owner, &job, &opened));
    source->state = opened;
    return NMST_OK;
}

static nmst_status run_in_parts(const pass *self, i64 part_rows) {
    kmeans_source *source = self->source;
    bool merges = self->header->kind != PASS_FARTHEST && self->header->kind != PASS_TALLY;
    void *partial = merges ? memory_allocate(pass_result_bytes(self->header)) : NULL;
    nmst_status status = merges && !partial ? NMST_ERROR_MEMORY : NMST_OK;
    for (i64 first = 0; status == NMST_OK && first < source->points.rows; first += part_rows) {
        status = open_state(self, first, MIN(part_rows, source->points.rows - first));
        if (status == NMST_OK) {
            status = drop_state(source, run_on_state(self, first, partial));
        }
        if (status == NMST_OK && merges) {
            pass_merge(self->header, self->result, partial);
        }
        call_should_stop(source->owner, 0);
        status = status == NMST_OK ? call_status(source->owner) : status;
    }
    memory_free(partial);
    return status;
}

/* Finds how many rows fit the memory limit. Unless the clustering is held on the device, the host needs room for the
 * total sums, and with several parts for one part's sums too. Several clouds must fit whole. */
static nmst_status plan_parts(const pass *self, i64 *part_rows) {
    const kmeans_source *source = self->source;
    i64 n = source->points.rows;
    cluster_job job = job_of(self, 0, n);
    batch_cost cost;
    TRY(cluster_engine_of(source->serving)->cost(source->serving, source->owner, &job, &cost));
    pass_header sums = *self->header;
    sums.kind = PASS_SUMS;
    i64 result_bytes = MAX(pass_result_bytes(&sums), FULL_LIMBS * (i64)sizeof(i64));
    cost.fixed_bytes += self->header->kind == PASS_HOLD ? 0 : result_bytes;
    cost.fixed_bytes += job.k * unit_row_bytes(self->header);
    cost.row_bytes += unit_row_bytes(self->header);
    TRY(batch_rows(source->owner, cost, n, part_rows));
    if (*part_rows < n && job.clouds > 1) {
        return batch_refuse(source->owner, cost.fixed_bytes + n * cost.row_bytes);
    }
    cost.fixed_bytes += result_bytes;
    return *part_rows < n ? batch_rows(source->owner, cost, n, part_rows) : NMST_OK;
}

static bool state_serves(const pass *self) {
    const cluster_job *job = &self->source->state->job;
    cluster_job wanted = job_of(self, 0, job->points.rows);
    return job->k == wanted.k && job->centre_type == wanted.centre_type && job->weights.data == wanted.weights.data &&
           job->format.lowest == wanted.format.lowest && job->format.limbs == wanted.format.limbs &&
           job->has_unit_centres == wanted.has_unit_centres;
}

static nmst_status run_clustering(const pass *self) {
    kmeans_source *source = self->source;
    bool is_hold = self->header->kind == PASS_HOLD;
    if (!source->state || !state_serves(self)) {
        source->is_held = false;
        TRY(drop_state(source, NMST_OK));
        i64 part_rows = 0;
        TRY(plan_parts(self, &part_rows));
        if (part_rows < source->points.rows) {
            owned_free(&source->units); /* an earlier pass may have made more than a part's */
            return is_hold ? NMST_OK : run_in_parts(self, part_rows);
        }
        TRY(open_state(self, 0, source->points.rows));
    }
    if (is_hold) {
        source->is_held = true;
        *(i64 *)self->result = 1;
        return NMST_OK;
    }
    return run_on_state(self, 0, self->result);
}

nmst_status source_pass(void *source, const pass_header *header, const void *payload, void *result) {
    pass self = {source, header, payload, result};
    /* A held clustering is updated by its engine. */
    bool may_hold =
        self.source->is_whole && (!header->has_unit_centres || cluster_engine_of(self.source->serving)->makes_units);
    if (self.source->points.rows == 0 || (header->kind == PASS_HOLD && !may_hold)) {
        return NMST_OK;
    }
    switch (header->kind) {
    case PASS_RANGE:
        return find_range(&self);
    case PASS_DRAW:
        return pass_visit_rows(&self, NULL, 0, self.source->points.rows);
    case PASS_ROWS:
        return pass_gather_rows(&self);
    default:
        return run_clustering(&self);
    }
}
