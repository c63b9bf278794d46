#include "kmeans/source.h"

#include "base/memory.h"
#include "device/batch.h"
#include "device/devices.h"
#include "device/validate.h"

enum {
    FEWEST_BATCH_ROWS = 64,
    MOST_BATCH_ROWS = 1 << 18,
    MEMORY_PER_BATCH_ROW = 512
};

/* The scratch is three lines of `batch` float64 each. */
enum {
    SCRATCH_WEIGHTS,
    SCRATCH_STAGING,
    SCRATCH_DISTANCES,
    SCRATCH_LINES
};

typedef struct {
    kmeans_source *source;
    const pass_header *header;
    const void *payload;
    void *result;
} pass;

/* Fills the scratch's weights, for at most a batch. */
static nmst_status read_weights(const kmeans_source *self, bool is_weighted, i64 first, i64 count) {
    if (!is_weighted) {
        for (i64 i = 0; i < count; i++) {
            self->scratch[i] = 1;
        }
        return NMST_OK;
    }
    nmst_array some = array_rows(&self->weights, first, count);
    if (some.location != NMST_HOST) {
        nmst_array staged = array_packed(&some, self->scratch + SCRATCH_STAGING * self->batch, NMST_HOST);
        TRY(device_copy(self->owner, &some, &staged));
        some = staged;
    }
    array_read(&some, 0, count, self->scratch);
    return NMST_OK;
}

static nmst_status check_weights(kmeans_source *self) {
    survey found;
    TRY(validate_rows(self->owner, &self->weights, "weights", NMST_INVALID_RAISE, &found));
    for (i64 first = 0; first < self->points.rows; first += self->batch) {
        i64 count = MIN(self->batch, self->points.rows - first);
        TRY(read_weights(self, true, first, count));
        for (i64 i = 0; i < count; i++) {
            if (self->scratch[i] < 0) {
                return FAIL(NMST_ERROR_VALUE, "weights: row %lld is invalid: %g is negative", (long long)(first + i),
                            self->scratch[i]);
            }
            self->has_weight |= self->scratch[i] > 0;
        }
    }
    return NMST_OK;
}

nmst_status source_open(kmeans_source *self) {
    survey found;
    TRY(validate_rows(self->owner, &self->points, "points", NMST_INVALID_RAISE, &found));
    self->largest = found.largest;
    self->batch = MIN(MIN(self->owner->memory / MEMORY_PER_BATCH_ROW, self->points.rows), MOST_BATCH_ROWS);
    self->batch = MAX(self->batch, FEWEST_BATCH_ROWS);
    i64 line_bytes = self->batch * (i64)sizeof(double);
    self->scratch = memory_allocate(SCRATCH_LINES * line_bytes);
    if (!self->scratch) {
        return NMST_ERROR_MEMORY;
    }
    /* The extra line is for a device's copy of the weights. */
    self->owner->memory -= (SCRATCH_LINES + 1) * line_bytes;
    self->has_weight = !self->weights.data && self->points.rows > 0;
    return self->weights.data ? check_weights(self) : NMST_OK;
}

static nmst_status drop_state(kmeans_source *self, nmst_status status) {
    status = self->state ? cluster_engine_of(self->serving)->close(self->state, status) : status;
    self->state = NULL;
    return status;
}

nmst_status source_close(kmeans_source *self, nmst_status status) {
    memory_free(self->scratch);
    return drop_state(self, status);
}

/* ---- Passes that need no centres ------------------------------------------------------------------------------- */

static cluster_job job_of(const pass *self, i64 first, i64 count) {
    const kmeans_source *source = self->source;
    return (cluster_job){.points = array_rows(&source->points, first, count),
                         .weights =
                             self->header->is_weighted ? array_rows(&source->weights, first, count) : (nmst_array){0},
                         .k = self->header->k,
                         .centre_type = self->header->centre_type,
                         .format = self->header->format,
                         .largest = source->largest};
}

/* Host arrays are not worth sending to a GPU for this. */
static nmst_status find_range(const pass *self) {
    cluster_job job = job_of(self, 0, self->source->points.rows);
    device *reader = self->source->serving;
    if (job.points.location == NMST_HOST && (!job.weights.data || job.weights.location == NMST_HOST)) {
        TRY(device_at(NMST_HOST, &reader));
    }
    pass_range found = {true, exact_no_range()};
    TRY(cluster_engine_of(reader)->range(reader, self->source->owner, &job.points, &job.weights, &found.range));
    pass_merge(self->header, self->result, &found);
    return NMST_OK;
}

/* Ranks rows [start, end) by their distances in the state, which starts there; or by random draws, with no state. */
static nmst_status rank_rows(const pass *self, clustering *state, i64 start, i64 end) {
    const kmeans_source *source = self->source;
    double *distances = source->scratch + SCRATCH_DISTANCES * source->batch;
    ranking *best = self->result;
    for (i64 first = start; first < end && !call_should_stop(source->owner, 0); first += source->batch) {
        i64 count = MIN(source->batch, end - first);
        TRY(read_weights(source, self->header->is_weighted, first, count));
        if (state) {
            TRY(cluster_engine_of(source->serving)->distances(state, first - start, count, distances));
        }
        for (i64 i = 0; i < count; i++) {
            ranked_row next = {.weight = source->scratch[i], .row = source->first_row + first + i};
            next.key = state ? distances[i] : next.weight / (1 - random_draw(self->header->stream, next.row));
            if (next.key >= best->floor && next.key > 0 && next.weight > 0) {
                ranking_offer(best, pass_ranking_rule(self->header), next);
            }
        }
    }
    return call_status(source->owner);
}

/* Each run of listed rows that lie in this chunk is one gather. */
static nmst_status gather_rows(const pass *self) {
    const kmeans_source *source = self->source;
    const i64 *rows = self->payload;
    i64 count = self->header->count;
    device *home = NULL;
    TRY(device_at(source->points.location, &home));
    i64 *own = memory_allocate(count * (i64)sizeof(i64));
    nmst_status status = own ? NMST_OK : NMST_ERROR_MEMORY;
    i64 row_bytes = source->points.columns * element_size(source->points.type);
    for (i64 first = 0; status == NMST_OK && first < count;) {
        i64 length = 0;
        for (; first + length < count && (u64)(rows[first + length] - source->first_row) < (u64)source->points.rows;
             length++) {
            own[length] = rows[first + length] - source->first_row;
        }
        if (length) {
            status = cluster_engine_of(home)->gather(home, source->owner, &source->points, own, length,
                                                     (u8 *)self->result + first * row_bytes);
        }
        first += length + 1;
    }
    memory_free(own);
    return status;
}

/* ---- Passes over a clustering ---------------------------------------------------------------------------------- */

static nmst_status assign(kmeans_source *self, const void *centres, i64 *moved) {
    const cluster_engine *clusters = cluster_engine_of(self->serving);
    if (centres) {
        TRY(clusters->set_centres(self->state, centres));
    }
    if (centres || !self->is_assigned) {
        TRY(clusters->assign(self->state, moved));
    }
    self->is_assigned = true;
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
            TRY(assign(source, self->payload, &moved));
            TRY(clusters->set_centres(state, (const u8 *)self->payload + pass_centre_bytes(self->header)));
        }
        return rank_rows(self, state, first, first + rows);
    }
    TRY(assign(source, self->payload, &moved));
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

static nmst_status run_in_parts(const pass *self, i64 part_rows) {
    kmeans_source *source = self->source;
    bool merges = self->header->kind != PASS_FARTHEST;
    void *partial = merges ? memory_allocate(pass_result_bytes(self->header)) : NULL;
    nmst_status status = merges && !partial ? NMST_ERROR_MEMORY : NMST_OK;
    for (i64 first = 0; status == NMST_OK && first < source->points.rows; first += part_rows) {
        cluster_job job = job_of(self, first, MIN(part_rows, source->points.rows - first));
        clustering *opened = NULL;
        status = cluster_engine_of(source->serving)->open(source->serving, source->owner, &job, &opened);
        if (status == NMST_OK) {
            source->state = opened;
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
 * total sums, and with several parts for one part's sums too. */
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
    TRY(batch_rows(source->owner, cost, n, part_rows));
    cost.fixed_bytes += result_bytes;
    return *part_rows < n ? batch_rows(source->owner, cost, n, part_rows) : NMST_OK;
}

static bool state_serves(const clustering *state, const pass_header *header) {
    const cluster_job *job = &state->job;
    return job->k == header->k && job->centre_type == header->centre_type &&
           (job->weights.data != NULL) == header->is_weighted && job->format.lowest == header->format.lowest &&
           job->format.limbs == header->format.limbs;
}

static nmst_status run_clustering(const pass *self) {
    kmeans_source *source = self->source;
    bool is_hold = self->header->kind == PASS_HOLD;
    if (!source->state || !state_serves(source->state, self->header)) {
        source->is_held = false;
        TRY(drop_state(source, NMST_OK));
        i64 part_rows = 0;
        TRY(plan_parts(self, &part_rows));
        if (part_rows < source->points.rows) {
            return is_hold ? NMST_OK : run_in_parts(self, part_rows);
        }
        cluster_job job = job_of(self, 0, source->points.rows);
        clustering *opened = NULL;
        TRY(cluster_engine_of(source->serving)->open(source->serving, source->owner, &job, &opened));
        source->state = opened;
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
    if (self.source->points.rows == 0 || (header->kind == PASS_HOLD && !self.source->is_whole)) {
        return NMST_OK;
    }
    switch (header->kind) {
    case PASS_RANGE:
        return find_range(&self);
    case PASS_DRAW:
        return rank_rows(&self, NULL, 0, self.source->points.rows);
    case PASS_ROWS:
        return gather_rows(&self);
    default:
        return run_clustering(&self);
    }
}
