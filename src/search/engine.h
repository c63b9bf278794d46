/* What a search needs from a device. */
#ifndef SEARCH_ENGINE_H
#define SEARCH_ENGINE_H

#include "device/batch.h"
#include "device/costs.h"
#include "math/metric.h"

/* A kind of brute force for small work: one launch on a GPU, and few points on the CPU. Callers cannot name it. */
#define METHOD_SCAN ((nmst_method)(NMST_METHOD_BRUTE + 1))

/* Another, for a kept index that answers a few queries at a time: from a short copy of the points. */
#define METHOD_COPY ((nmst_method)(NMST_METHOD_BRUTE + 2))

/* Which structure a search needs. An index keeps one of each kind that it has used. */
typedef struct {
    device *device;
    nmst_method method;
    bool wide;    /* coordinates are stored as float64 */
    bool is_each; /* a batch has one for each cloud: see each_structure.h */
} structure_kind;

/* Engines extend this with their own fields. */
typedef struct structure {
    structure_kind kind;
    struct structure *next;
} structure;

typedef enum {
    GOAL_BEST,  /* the k nearest */
    GOAL_COUNT, /* how many lie within the limit */
    GOAL_FILL   /* and which, in rows whose lengths are known */
} search_goal;

typedef struct {
    point_set points;
    const nmst_array *mask; /* or NULL */
    double left_out;        /* the fraction that a sample of the mask leaves out; 0 if none was taken */
    double limit;           /* on the squared distance: inclusive and finite */
    i64 k;                  /* no more than there are points; further columns of the outputs are padding */
    cloud_set query_clouds; /* if the points are a batch */
    numbering numbering;
    search_goal goal; /* k is 1 for all but GOAL_BEST */
    int form;
    bool skip_own_index;
    bool refuses_invalid; /* a scan fails with NMST_ERROR_VALUE if it meets an invalid row */
} search_request;

/* Queries [first, first + count), and the rows that their answers go to. GOAL_COUNT writes its counts to `indices`.
 * For GOAL_FILL the outputs are single columns, which hold just this batch's entries. */
typedef struct {
    const point_set *queries;
    i64 first;
    i64 count;
    nmst_array distances; /* with no data if they are not wanted */
    nmst_array indices;
    const double *limits; /* NULL, or on the host: one for each query, in place of the request's */
    /* For GOAL_FILL, count + 1 rows. The first is first_entry and the last ends the outputs; the rest are unchecked. */
    nmst_array offsets;
    i64 first_entry;
    i64 origin; /* the number of the first query among the request's clouds */
} search_batch;

/* With no outputs yet. */
INLINE void search_batch_start(search_batch *batch, const point_set *queries, i64 first, i64 count) {
    memory_clear(batch, sizeof *batch);
    batch->queries = queries;
    batch->first = first;
    batch->count = count;
}

/* Whether the queries are all the points, in their order. */
INLINE bool searches_itself(const search_request *request, const search_batch *batch) {
    const nmst_array *points = &request->points.array;
    const nmst_array *queries = &batch->queries->array;
    return batch->first == 0 && batch->count == request->points.count && !request->points.are_places &&
           queries->data == points->data && queries->type == points->type && queries->location == points->location &&
           queries->row_stride == points->row_stride && queries->column_stride == points->column_stride;
}

/* Engines extend this with their own fields. */
typedef struct {
    call *owner;
    const structure *structure;
    search_request request;
    batch_cost cost;
    i64 entry_bytes;  /* what GOAL_FILL adds to the cost for each entry */
    i64 most_entries; /* in a batch, unless they are one row */
    bool takes_all;   /* the queries as one batch, which it paces and keeps within the memory limit by itself */
} search;

/* The size of a search, for an estimate. */
typedef struct {
    const point_set *points; /* of a batch, the cloud that takes the most work */
    double m;
    double k;          /* or, in a search by radius, how many points a ball holds */
    double visited;    /* the points that one walk of a tree measures, where a box counts as two */
    double unfiltered; /* the fraction of the queries that a GPU's filter leaves to the direct kernel */
    search_goal goal;
    bool leaves_some_out; /* by a mask, or in a search of the points themselves */
    double left_out;      /* as in search_request */
    int threads;
    i64 memory; /* the limit */
    struct {
        double points;
        double pairs;   /* of a query and a point of its own cloud */
        double queries; /* of the cloud above */
    } all;              /* over a whole batch; only scans and the GPUs' engine read these */
} workload;

/* In seconds, without transfers. */
typedef struct {
    double setup; /* of the structure */
    double call;
    double query; /* one more, in a long call */
} search_cost;

typedef struct {
    search_cost (*estimate)(const device *on, nmst_method method, const workload *work);
    /* NULL for an engine with no scan. */
    bool (*can_scan)(const device *on, const search_request *request, bool *is_forced);
    bool has_copy; /* METHOD_COPY */
    /* Whether it searches a batch of clouds as a whole by this method. NULL for never. */
    bool (*takes_batch)(nmst_method method);
    /* Whether narrow points must be stored wide to serve these queries. */
    bool (*needs_wide)(nmst_method method, const survey *points, const point_set *queries);
    /* The most device memory that one host point takes while it is built in. NULL where that sets no limit. */
    i64 (*point_bytes)(structure_kind kind, const point_set *points);
    /* Leaves out invalid rows. The points outlive the structure. */
    nmst_status (*build)(structure_kind kind, call *owner, const point_set *points, structure **built);
    void (*release)(structure *built);
    /* Totals the visits of walks that reach only as far as `limits`, for packed float64 queries on the host. NULL
     * where a search counts its own. */
    nmst_status (*count_visits)(const structure *tree, call *owner, const point_set *queries, const double *limits,
                                i64 *visits);

    /* `like` has the types and locations of the batches to come, and all their rows. */
    nmst_status (*open)(const structure *built, call *owner, const search_request *request, const search_batch *like,
                        search **opened);
    /* May return before the batch is done: its answers are in place after the next `run`, or after `close`. */
    nmst_status (*run)(search *opened, const search_batch *batch);
    /* Passes on a failed `status`. */
    nmst_status (*close)(search *opened, nmst_status status);
} search_engine;

extern const search_engine cpu_search_engine;
extern const search_engine gpu_search_engine;

INLINE const search_engine *search_engine_of(const device *serving) {
    return serving->kind == ENGINE_CPU ? &cpu_search_engine : &gpu_search_engine;
}

#endif
