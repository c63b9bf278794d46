#include "kmeans/visit.h"

#include "base/memory.h"
#include "device/devices.h"
#include "kmeans/checks.h"

/* Fills the scratch's weights, for at most a batch. */
static nmst_status read_weights(const kmeans_source *self, bool is_weighted, i64 first, i64 count) {
    if (is_weighted) {
        nmst_array some = array_rows(&self->weights, first, count);
        return kmeans_read_weights(self->owner, &some, self->scratch + SCRATCH_STAGING * self->batch, self->scratch);
    }
    for (i64 i = 0; i < count; i++) {
        self->scratch[i] = 1;
    }
    return NMST_OK;
}

static i64 cloud_rows(const pass *self) {
    return self->source->points.rows / self->header->clouds;
}

/* This and the next take a batch of rows, whose weights, distances and labels are in the scratch. */
static void tally_batch(const pass *self, i64 count) {
    const kmeans_source *source = self->source;
    const double *distances = source->scratch + SCRATCH_DISTANCES * source->batch;
    const i32 *labels = (const i32 *)(source->scratch + SCRATCH_STAGING * source->batch);
    for (i64 i = 0; i < count; i++) {
        i64 *own = (i64 *)self->result + labels[i] * pass_tally_limbs(self->header);
        exact_add(own, 1, LOWEST_EXPONENT, source->scratch[i] * distances[i]);
        exact_add(own + FULL_LIMBS, 1, self->header->format.lowest, source->scratch[i]);
    }
}

/* Ranks rows by their distances, or by random draws. */
static void rank_batch(const pass *self, i64 first, i64 count) {
    const kmeans_source *source = self->source;
    const double *distances = source->scratch + SCRATCH_DISTANCES * source->batch;
    ranking *best = self->result;
    first += source->first_row - self->header->cloud * cloud_rows(self);
    for (i64 i = 0; i < count; i++) {
        ranked_row next = {.weight = source->scratch[i], .row = first + i};
        next.key = self->header->kind == PASS_DRAW ? next.weight / (1 - random_draw(self->header->stream, next.row))
                                                   : distances[i];
        if (next.key >= best->floor && next.key > 0 && next.weight > 0) {
            ranking_offer(best, pass_ranking_rule(self->header), next);
        }
    }
}

nmst_status pass_visit_rows(const pass *self, clustering *state, i64 part_start, i64 part_rows) {
    const kmeans_source *source = self->source;
    bool is_tally = self->header->kind == PASS_TALLY;
    i64 start = part_start + self->header->cloud * cloud_rows(self);
    i64 end = start + part_rows / self->header->clouds;
    for (i64 first = start; first < end && !call_should_stop(source->owner, 0); first += source->batch) {
        i64 count = MIN(source->batch, end - first);
        TRY(read_weights(source, self->header->is_weighted, first, count));
        if (state) {
            TRY(cluster_engine_of(source->serving)
                    ->distances(state, first - part_start, count, source->scratch + SCRATCH_DISTANCES * source->batch,
                                is_tally ? (i32 *)(source->scratch + SCRATCH_STAGING * source->batch) : NULL));
        }
        if (is_tally) {
            tally_batch(self, count);
        } else {
            rank_batch(self, first, count);
        }
    }
    return call_status(source->owner);
}

/* Each run of listed rows that lie in this chunk is one gather. */
nmst_status pass_gather_rows(const pass *self) {
    const kmeans_source *source = self->source;
    nmst_array points = array_rows(&source->points, self->header->cloud * cloud_rows(self), cloud_rows(self));
    const i64 *rows = self->payload;
    i64 count = self->header->count;
    device *home = NULL;
    TRY(device_at(source->points.location, &home));
    i64 *own = memory_allocate(count * (i64)sizeof(i64));
    nmst_status status = own ? NMST_OK : NMST_ERROR_MEMORY;
    i64 row_bytes = source->points.columns * element_size(source->points.type);
    for (i64 first = 0; status == NMST_OK && first < count;) {
        i64 length = 0;
        for (; first + length < count && (u64)(rows[first + length] - source->first_row) < (u64)points.rows; length++) {
            own[length] = rows[first + length] - source->first_row;
        }
        if (length) {
            status = cluster_engine_of(home)->gather(home, source->owner, &points, own, length,
                                                     (u8 *)self->result + first * row_bytes);
        }
        first += length + 1;
    }
    memory_free(own);
    return status;
}
