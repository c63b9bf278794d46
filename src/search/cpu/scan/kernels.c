/* The kernels of the scan, for one instruction set. */
#include "search/cpu/scan/direct.h"
#include "search/cpu/scan/sift.h"

/* A list takes only what is nearer than its last, so it starts just beyond the limit. */
static void clear(const scanner *self) {
    vec beyond = vec_splat(metric_of_key(metric_key(self->request->limit) + 1));
    for (i64 at = 0, end = self->request->k * TILE_QUERIES; at < end; at += LANES) {
        vec_store(self->distances + at, beyond);
        vec_store(self->indices + at, vec_splat(-1));
    }
}

INLINE void write_rank(const nmst_array *out, i64 first, i64 count, i64 rank, const double *values, int type) {
    u8 *at = array_at(out, first, rank);
    for (i64 i = 0, stride = out->row_stride; i < count; i++, at += stride) {
        if (type == TYPE_FLOAT32 || type == TYPE_FLOAT64) {
            element_store_real(at, type, values[i]);
        } else {
            element_store_count(at, type, (i64)values[i]);
        }
    }
}

static void write_tile(const scanner *self) {
    const search_batch *batch = self->batch;
    bool is_squared = self->request->form == FORM_SQUARED;
    for (i64 rank = 0; rank < batch->indices.columns; rank++) {
        double *restrict distances = self->distances + MIN(rank, self->request->k - 1) * TILE_QUERIES;
        double *restrict indices = self->indices + MIN(rank, self->request->k - 1) * TILE_QUERIES;
        for (i64 i = 0; rank == self->request->k && i < TILE_QUERIES; i++) {
            indices[i] = -1;
        }
        for (i64 i = 0; !is_squared && batch->distances.columns && i < TILE_QUERIES; i++) {
            distances[i] = metric_report(distances[i], FORM_PLAIN);
        }
        for (i64 i = 0; i < TILE_QUERIES; i++) {
            distances[i] = indices[i] < 0 ? INFINITY : distances[i];
        }
        if (batch->indices.type == NMST_INT64) {
            write_rank(&batch->indices, self->first, self->count, rank, indices, TYPE_INT64);
        } else {
            write_rank(&batch->indices, self->first, self->count, rank, indices, TYPE_INT32);
        }
        if (batch->distances.columns && batch->distances.type == NMST_FLOAT32) {
            write_rank(&batch->distances, self->first, self->count, rank, distances, TYPE_FLOAT32);
        } else if (batch->distances.columns) {
            write_rank(&batch->distances, self->first, self->count, rank, distances, TYPE_FLOAT64);
        }
    }
}

const scan_kernels ISA_TABLE(scan) = {transpose, offer, pack, sift, clear, write_tile};
