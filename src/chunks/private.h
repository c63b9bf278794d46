/* Calls for work on chunks that live in many processes.
 *
 * These are exported for the Python package of the same version, and are NOT part of the library's promise: any release
 * may change or remove them. Arrays are on the host, and bare pointers are packed and trusted. */
#ifndef CHUNKS_PRIVATE_H
#define CHUNKS_PRIVATE_H

#include "nearmost.h"

/* ---- Searching ------------------------------------------------------------------------------------------------- */

typedef struct nmst_private_chunk {
    nmst_array values;           /* points, or longitudes */
    const nmst_array *latitudes; /* NULL for points */
    const double *period;        /* NULL, or one for each axis */
} nmst_private_chunk;

/* A box is d lows and then d highs, in float64. One with no point has lows of +inf and highs of -inf. */
typedef struct nmst_private_boxes {
    double *edges;
    int64_t count;
    int64_t run;   /* the consecutive points that each box holds, where it matters */
    int64_t lines; /* 0; or boxes tile an image of places row by row, each with `run` columns of so many lines */
} nmst_private_boxes;

/* How far a query looks. */
typedef struct nmst_private_limit {
    double max_distance;
    int64_t squared;
    const double *bounds; /* NULL, or for each query a D that its k-th neighbour cannot exceed */
} nmst_private_limit;

/* Fills boxes that hold the chunk's valid points. Those of places may be a little loose. */
NMST_API nmst_status nmst_private_bound(const nmst_private_chunk *chunk, const nmst_call_options *call,
                                        const nmst_private_boxes *boxes);

/* Flags each of the `sources` that may hold a neighbour of some query. `runs` are the queries' own boxes. */
NMST_API nmst_status nmst_private_flag_boxes(const nmst_private_chunk *queries, const nmst_private_boxes *runs,
                                             const nmst_private_limit *limit, const nmst_private_boxes *sources,
                                             const nmst_call_options *call, uint8_t *flags);

/* Flags each of the `runs` that may have a neighbour in one of the `sources`. It ignores the limit's bounds. */
NMST_API nmst_status nmst_private_flag_runs(const nmst_private_chunk *queries, const nmst_private_boxes *runs,
                                            const nmst_private_limit *limit, const nmst_private_boxes *sources,
                                            const nmst_call_options *call, uint8_t *flags);

/* The same for each query, from runs that are not tiles. The flags start as zeros. */
NMST_API nmst_status nmst_private_flag_queries(const nmst_private_chunk *queries, const nmst_private_boxes *runs,
                                               const nmst_private_limit *limit, const nmst_private_boxes *sources,
                                               const nmst_call_options *call, uint8_t *flags);

/* Rows of k neighbours in (D, index) order. A missing one has D = +inf and a negative index. */
typedef struct nmst_private_neighbors {
    double *squares;
    int64_t *indices;
    int64_t count;
    int64_t k;
} nmst_private_neighbors;

/* As nmst_index_query or nmst_geo_index_query, but it gives D itself, whatever form the limit has. */
NMST_API nmst_status nmst_private_search(nmst_index *index, const nmst_private_chunk *queries,
                                         const nmst_query_options *options, const nmst_call_options *call,
                                         const nmst_private_neighbors *found);

typedef struct nmst_private_offer {
    nmst_private_neighbors found;
    const int64_t *rows; /* each row's query, or NULL for all. That of a row that found nothing is not used. */
    int64_t first_index; /* is added to each index */
    int64_t first_own;   /* query i leaves out the index first_own + i, unless this is negative */
    int64_t first_slot;  /* the entries of `found` are numbered from this */
} nmst_private_offer;

/* Merges an offer into `best`. Unless `slots` is NULL, it keeps the number of each entry of `best`. */
NMST_API nmst_status nmst_private_merge(const nmst_private_offer *offer, const nmst_call_options *call,
                                        const nmst_private_neighbors *best, int64_t *slots);

/* Rounds each D to the distance that a query would report, in a packed float32 or float64 array. */
NMST_API nmst_status nmst_private_report(const double *squares, int64_t squared, int64_t of_places, int64_t metric,
                                         const nmst_call_options *call, const nmst_array *distances);

/* ---- k-means --------------------------------------------------------------------------------------------------- */

typedef enum nmst_private_duty {
    NMST_PRIVATE_CHECK = 0, /* call nmst_private_kmeans_check on each chunk; the result is an int64: any weight? */
    NMST_PRIVATE_ROWS = 1,  /* the payload is int64 row numbers, and the result those rows of the points, packed */
    NMST_PRIVATE_PASS = 2,  /* call nmst_private_kmeans_pass on each chunk, and merge the results */
    NMST_PRIVATE_LABELS = 3 /* the same; the last such pass gives the labels */
} nmst_private_duty;

/* Plain bytes, which only a library of the same version may read. The result starts as zeros. */
typedef struct nmst_private_request {
    nmst_private_duty duty;
    int32_t is_served; /* set by the callback. One that fails in any way leaves it 0, which cancels the call. */
    const void *header;
    int64_t header_bytes;
    const void *payload;
    int64_t payload_bytes;
    void *result;
    int64_t result_bytes;
} nmst_private_request;

typedef void (*nmst_private_serve_fn)(nmst_private_request *request);

/* As nmst_kmeans, over points that only `serve` can reach. Of `points` it reads the type and the shape, and of the
 * options' weights only whether there are any. */
NMST_API nmst_status nmst_private_kmeans(const nmst_array *points, const nmst_kmeans_options *options,
                                         nmst_private_serve_fn serve, const nmst_call_options *call,
                                         const nmst_array *centers, nmst_kmeans_result *result);

typedef struct nmst_private_portion {
    nmst_array points;
    const nmst_array *weights; /* or NULL */
    const nmst_array *labels;  /* or NULL */
    int64_t first_row;
    const char *device;
} nmst_private_portion;

/* Refuses invalid points and weights, by their rows in the chunk. */
NMST_API nmst_status nmst_private_kmeans_check(const nmst_private_portion *portion, int64_t metric,
                                               const nmst_call_options *call, int64_t *has_weight);

NMST_API nmst_status nmst_private_kmeans_pass(const nmst_private_portion *portion, const void *header,
                                              const void *payload, const nmst_call_options *call, void *result);

NMST_API nmst_status nmst_private_kmeans_merge(const void *header, const nmst_call_options *call, void *into,
                                               const void *from);

#endif
