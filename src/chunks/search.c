/* Searching one chunk, merging the answers of several on (D, index), and rounding them once at the end. */
#include "base/pool.h"
#include "chunks/chunk.h"
#include "device/validate.h"
#include "search/answer.h"
#include "search/merge.h"

enum {
    STEP_ENTRIES = 1 << 15
};

static nmst_status search_chunk(nmst_index *index, call *owner, const point_set *queries,
                                const nmst_query_options *options, const nmst_private_neighbors *found) {
    search_plan plan;
    TRY(search_plan_start(index, options, found->k, &plan));
    plan.request.form = metric_exact_form(plan.request.form);
    search_batch whole = {.queries = queries,
                          .count = queries->count,
                          .distances = nmst_host_array(found->squares, NMST_FLOAT64, found->count, found->k),
                          .indices = nmst_host_array(found->indices, NMST_INT64, found->count, found->k)};
    return search_answer(&plan, index, owner, &whole, NULL);
}

nmst_status nmst_private_search(nmst_index *index, const nmst_private_chunk *queries, const nmst_query_options *options,
                                const nmst_call_options *call_options, const nmst_private_neighbors *found) {
    call owner;
    point_set points;
    TRY(index_check(index, queries->latitudes != NULL));
    TRY(queries->latitudes ? chunk_points(queries, &points) : index_queries(index, &queries->values, &points));
    TRY(call_begin(&owner, call_options));
    return call_end(&owner, search_chunk(index, &owner, &points, options, found));
}

typedef struct {
    nmst_private_offer offer;
    nmst_private_neighbors best;
    i64 *slots;
} merge_job;

INLINE void merge_row(const merge_job *job, i64 row) {
    const nmst_private_offer *offer = &job->offer;
    i64 first = row * offer->found.k;
    if (offer->found.indices[first] < 0) {
        return;
    }
    i64 query = offer->rows ? offer->rows[row] : row;
    i64 start = query * job->best.k;
    kept_row best = {.squares = job->best.squares + start,
                     .indices = job->best.indices + start,
                     .slots = job->slots ? job->slots + start : NULL,
                     .length = job->best.k,
                     .room = job->best.k};
    offered_row offered = {.squares = offer->found.squares + first,
                           .indices = offer->found.indices + first,
                           .length = offer->found.k,
                           .first_index = offer->first_index,
                           .own_index = offer->first_own < 0 ? -1 : offer->first_own + query - offer->first_index,
                           .first_slot = offer->first_slot + first};
    merge_rows(best, offered);
}

static void merge_task(void *context, i64 first, i64 end, int worker) {
    (void)worker;
    const merge_job job = *(const merge_job *)context;
    for (i64 row = first; row < end; row++) {
        merge_row(&job, row);
    }
}

static nmst_status run_loop(const nmst_call_options *call_options, i64 count, i64 step, pool_task *task, void *job) {
    call owner;
    TRY(call_begin(&owner, call_options));
    return call_end(&owner, pool_run(&owner, owner.threads, count, step, task, job));
}

nmst_status nmst_private_merge(const nmst_private_offer *offer, const nmst_call_options *call_options,
                               const nmst_private_neighbors *best, int64_t *slots) {
    merge_job job = {*offer, *best, slots};
    return run_loop(call_options, offer->found.count, divide_up(STEP_ENTRIES, best->k), merge_task, &job);
}

typedef struct {
    const double *squares;
    const nmst_array *distances;
    int form;
} report_job;

static void report_task(void *context, i64 first, i64 end, int worker) {
    (void)worker;
    const report_job *job = context;
    int type = job->distances->type;
    for (i64 i = first; i < end; i++) {
        double square = job->squares[i];
        element_store_real((u8 *)job->distances->data + i * element_size(type), type,
                           square < INFINITY ? metric_report(square, job->form) : INFINITY);
    }
}

nmst_status nmst_private_report(const double *squares, int64_t squared, int64_t of_places, int64_t metric,
                                const nmst_call_options *call_options, const nmst_array *distances) {
    metric_kind kind = METRIC_EUCLIDEAN;
    TRY(validate_metric(metric, &kind));
    report_job job = {squares, distances, metric_form(of_places ? METRIC_ARC : kind, squared)};
    return run_loop(call_options, array_size(distances), STEP_ENTRIES, report_task, &job);
}
