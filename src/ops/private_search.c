/* Searching one chunk, merging the answers of several on (D, index), and rounding them once at the end. */
#include "base/pool.h"
#include "ops/private_chunk.h"
#include "ops/search.h"

enum {
    STEP_ENTRIES = 1 << 15
};

static nmst_status search_chunk(nmst_index *index, call *owner, const point_set *queries,
                                const nmst_query_options *options, const nmst_private_neighbors *found) {
    search_plan plan = {0};
    TRY(search_request_of(index, options, found->k, &plan.request));
    plan.request.form = FORM_SQUARED;
    search_batch whole = {.queries = queries,
                          .count = queries->count,
                          .distances = nmst_host_array(found->squares, NMST_FLOAT64, found->count, found->k),
                          .indices = nmst_host_array(found->indices, NMST_INT64, found->count, found->k)};
    return search_answer(&plan, index, owner, &whole);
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

/* Both are positions in the whole arrays. A missing neighbour is at +inf, and a real one never is. */
INLINE bool offer_precedes(const merge_job *job, i64 offered, i64 kept) {
    double square = job->offer.found.squares[offered];
    return square < job->best.squares[kept] ||
           (square == job->best.squares[kept] &&
            job->offer.found.indices[offered] + job->offer.first_index < job->best.indices[kept]);
}

/* Finds how many of each list survive, and then merges in place from the back. */
INLINE void merge_row(const merge_job *job, i64 row) {
    const nmst_private_offer *offer = &job->offer;
    const i64 *indices = offer->found.indices;
    i64 query = offer->rows ? offer->rows[row] : row;
    i64 own = offer->first_own < 0 ? -1 : offer->first_own + query - offer->first_index;
    i64 first_offered = row * offer->found.k;
    i64 first_kept = query * job->best.k;
    i64 offered = first_offered;
    i64 kept = first_kept;
    i64 end = first_kept + job->best.k;
    i64 taken = 0;
    while (kept + taken < end && offered < first_offered + offer->found.k && indices[offered] >= 0) {
        if (indices[offered] == own) {
            offered++;
        } else if (offer_precedes(job, offered, kept)) {
            offered++;
            taken++;
        } else {
            kept++;
        }
    }
    kept = end - taken - 1;
    offered--;
    for (i64 to = end - 1; to > kept; to--) {
        offered -= indices[offered] == own;
        bool is_kept = kept >= first_kept && offer_precedes(job, offered, kept);
        job->best.squares[to] = is_kept ? job->best.squares[kept] : offer->found.squares[offered];
        job->best.indices[to] = is_kept ? job->best.indices[kept] : indices[offered] + offer->first_index;
        if (job->slots) {
            job->slots[to] = is_kept ? job->slots[kept] : offer->first_slot + offered;
        }
        kept -= is_kept;
        offered -= !is_kept;
    }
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
                           square < INFINITY ? reference_report(square, job->form) : INFINITY);
    }
}

nmst_status nmst_private_report(const double *squares, int64_t squared, int64_t of_places,
                                const nmst_call_options *call_options, const nmst_array *distances) {
    report_job job = {squares, distances, chunk_form(of_places, squared)};
    return run_loop(call_options, array_size(distances), STEP_ENTRIES, report_task, &job);
}
