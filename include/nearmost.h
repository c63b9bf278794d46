/* nearmost: exact nearest neighbours, distance matrices, k-means and swath resampling, on CUDA, OpenCL and SIMD CPUs.
 *
 * Every neighbour is that of a float64 brute force ordered by (squared distance, index), bit for bit, on every device.
 * docs/contract.md states the promise in full.
 *
 * Unless asked not to wait, a call returns when its results are complete. The library never prints, exits or changes
 * its input. A pointer to options may be NULL, for the defaults. Enums only grow, and structs that start with their
 * size only grow at the end. An older, smaller one gets the defaults of the rest, and one larger than the library knows
 * is refused.
 */
#ifndef NEARMOST_H
#define NEARMOST_H

#include <math.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define NMST_VERSION "0.2.0"

#if defined(__GNUC__) && !defined(_WIN32)
#define NMST_API __attribute__((visibility("default")))
#else
#define NMST_API
#endif

/* The version of the library that is running. */
NMST_API const char *nmst_version(void);

/* ---- Status ---------------------------------------------------------------------------------------------------- */

typedef enum nmst_status {
    NMST_OK = 0,
    NMST_ERROR_VALUE = 1,  /* a bad argument, or an invalid row */
    NMST_ERROR_TYPE = 2,   /* an array of a type that the call does not take */
    NMST_ERROR_MEMORY = 3, /* host or device memory ran out, or the memory limit is too low */
    NMST_ERROR_DEVICE = 4, /* the device is absent, cannot reach the arrays, or failed */
    NMST_CANCELLED = 5     /* the progress callback asked to stop */
} nmst_status;

/* Why the call just made on this thread failed. After a failure, outputs are undefined and handles stay usable. */
NMST_API const char *nmst_message(void);

/* ---- Arrays ---------------------------------------------------------------------------------------------------- */

typedef enum nmst_type {
    NMST_FLOAT32 = 1,
    NMST_FLOAT64 = 2,
    NMST_FLOAT16 = 3,
    NMST_BFLOAT16 = 4,
    NMST_BOOL = 5, /* one byte; any value but 0 is true */
    NMST_INT8 = 6,
    NMST_UINT8 = 7,
    NMST_INT16 = 8,
    NMST_UINT16 = 9,
    NMST_INT32 = 10,
    NMST_UINT32 = 11,
    NMST_INT64 = 12,
    NMST_UINT64 = 13
} nmst_type;

#define NMST_HOST (-1)

/* A view of a matrix in native byte order. Host arrays may be unaligned; CUDA arrays are aligned to their type. */
typedef struct nmst_array {
    void *data; /* row 0, column 0 */
    nmst_type type;
    int32_t location; /* NMST_HOST, or a CUDA device number */
    int64_t rows;
    int64_t columns;
    int64_t row_stride; /* in bytes; strides may be negative, and in inputs zero */
    int64_t column_stride;
} nmst_array;

/* The view of a packed, row-major host matrix. */
NMST_API nmst_array nmst_host_array(const void *data, nmst_type type, int64_t rows, int64_t columns);

/* ---- Devices --------------------------------------------------------------------------------------------------- */

/* The strings last as long as the process. */
typedef struct nmst_device_info {
    size_t size;
    const char *name; /* "cpu", "cuda:0", "opencl:0" */
    const char *description;
    int32_t is_gpu;
} nmst_device_info;

#define NMST_DEVICE_INFO_INIT                                                                                          \
    { sizeof(nmst_device_info), NULL, NULL, 0 }

/* The CPU comes first, then CUDA devices, then OpenCL ones with GPUs first. Counting them starts the drivers. */
NMST_API nmst_status nmst_device_count(int32_t *count);
NMST_API nmst_status nmst_device_get(int32_t position, nmst_device_info *info);

/* NMST_OK if the device of this name ("cuda", "opencl:1") can serve. Otherwise the message says why it cannot. */
NMST_API nmst_status nmst_device_check(const char *name);

/* ---- Limits and progress --------------------------------------------------------------------------------------- */

#define NMST_DEFAULT (-1)

typedef struct nmst_progress {
    int64_t done;
    int64_t total;
    void *data; /* progress_data of the call */
} nmst_progress;

/* Runs on the calling thread, after each batch and several times a second. Any result but 0 cancels the call. */
typedef int (*nmst_progress_fn)(const nmst_progress *progress);

/* A request for memory on a CUDA device, to the caller's own allocator. */
typedef struct nmst_block {
    void *memory; /* to be set, aligned to 256 bytes */
    int64_t bytes;
    int32_t location;
    void *cuda_stream; /* of the call */
    void *data;        /* allocator_data of the call */
} nmst_block;

/* Runs on the calling thread. Any result but 0 means that there is no room. */
typedef int (*nmst_allocate_fn)(nmst_block *block);
/* Work in the block's stream may still use it. An index's blocks come back on the thread that destroys it. */
typedef void (*nmst_release_fn)(void *memory, void *data);

typedef struct nmst_call_options {
    size_t size;
    int64_t threads; /* the most CPU threads to use */
    int64_t memory;  /* the most bytes of temporaries; inputs, results and indexes do not count */
    nmst_progress_fn progress;
    void *progress_data;
    void *cuda_stream; /* CUDA arrays are touched only after the work already in this stream */
    /* NULL, or room for text that says how the call ran: lines of "name: value", such as "device: cuda:0". Whole lines
     * are written while they fit; 2,048 bytes are plenty. It is for people and tests: any release may change it. */
    char *explanation;
    size_t explanation_size;
    /* NULL, or both: the source of the call's CUDA memory, but for a few small blocks that the library keeps. Its CUDA
     * work then runs in `cuda_stream` itself. */
    nmst_allocate_fn allocate;
    nmst_release_fn release;
    void *allocator_data;
    /* If not 0, and with an allocator, a call that takes no index may return once its work is in the stream. Small work
     * that skips invalid rows waits for nothing, and so can be captured in a CUDA graph. What cannot is refused. */
    int64_t no_wait;
} nmst_call_options;

#define NMST_CALL_OPTIONS_INIT                                                                                         \
    { sizeof(nmst_call_options), NMST_DEFAULT, NMST_DEFAULT, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, 0 }

/* The process-wide thread count of calls that name none. NMST_DEFAULT goes back to NEARMOST_THREADS, else
 * OMP_NUM_THREADS, else the affinity and cgroup limits. */
NMST_API nmst_status nmst_threads_get(int64_t *threads);
NMST_API nmst_status nmst_threads_set(int64_t threads);

/* ---- Nearest neighbours ---------------------------------------------------------------------------------------- */

typedef struct nmst_index nmst_index;

typedef enum nmst_method {
    NMST_METHOD_AUTO = 0,
    NMST_METHOD_TREE = 1,
    NMST_METHOD_BRUTE = 2
} nmst_method;

/* What to do with a row that holds NaN, infinity or a magnitude over 1e150. */
typedef enum nmst_invalid {
    NMST_INVALID_RAISE = 0, /* fail, naming the first such row */
    NMST_INVALID_SKIP = 1   /* such points are never returned, and such queries get no neighbour */
} nmst_invalid;

/* Only the first may be squared, or have a period. */
typedef enum nmst_metric {
    NMST_METRIC_EUCLIDEAN = 0,
    NMST_METRIC_COSINE = 1,       /* 1 - cos, from 0 to 2. A row of length 0 is invalid. */
    NMST_METRIC_INNER_PRODUCT = 2 /* minus the inner product. It has no tree, and a radius may be negative. */
} nmst_metric;

typedef struct nmst_index_options {
    size_t size;
    const char *device; /* NULL or "auto", "cpu", "cuda", "cuda:N", "opencl", "opencl:N" */
    nmst_method method;
    nmst_invalid invalid;
    int64_t copy; /* if 0, the caller keeps the points alive and unchanged until the index is destroyed */
    /* NULL, or a host column with one period for all axes or one for each: more than 0 and at most 1e150, or +inf for
     * an open axis. Points and queries may lie outside the box, and a point is found once, at its nearest image. */
    const nmst_array *period;
    /* A batch of clouds, each of which is searched by itself, for its own queries. If `clouds` is not 0, the rows are
     * so many clouds of one size, and indices count within each. Or `offsets` is an NMST_INT64 or NMST_INT32 column
     * that rises from 0 to the number of rows: cloud i is rows [offsets[i], offsets[i + 1]), and indices count all
     * rows. */
    int64_t clouds;
    const nmst_array *offsets;
    int64_t metric; /* an nmst_metric */
} nmst_index_options;

#define NMST_INDEX_OPTIONS_INIT                                                                                        \
    { sizeof(nmst_index_options), NULL, NMST_METHOD_AUTO, NMST_INVALID_RAISE, 1, NULL, 0, NULL, NMST_METRIC_EUCLIDEAN }

typedef struct nmst_query_options {
    size_t size;
    double max_distance;    /* inclusive; a squared distance if `squared` */
    const nmst_array *mask; /* NULL, or NMST_BOOL with a row per point and one column: true leaves the point out */
    int64_t squared;        /* if not 0, distances are squared */
    /* For a batch: the queries of each cloud, as in nmst_index_options. If NULL, clouds of one size share them evenly.
     */
    const nmst_array *offsets;
} nmst_query_options;

#define NMST_QUERY_OPTIONS_INIT                                                                                        \
    { sizeof(nmst_query_options), HUGE_VAL, NULL, 0, NULL }

/* Checks the points, one to a row. Search structures are built by the first query that needs them. */
NMST_API nmst_status nmst_index_create(const nmst_array *points, const nmst_index_options *options,
                                       const nmst_call_options *call, nmst_index **index);

/* Finds each query's k nearest points, where k is the number of columns of the outputs. A missing neighbour has
 * index -1 and distance +inf. Many threads may query one index at once.
 *
 * queries    any type, or NULL to search the points against themselves, leaving out each point's own index
 * distances  NMST_FLOAT32 or NMST_FLOAT64, a row per query; or NULL
 * indices    NMST_INT64 or NMST_INT32, a row per query
 */
NMST_API nmst_status nmst_index_query(nmst_index *index, const nmst_array *queries, const nmst_query_options *options,
                                      const nmst_call_options *call, const nmst_array *distances,
                                      const nmst_array *indices);

/* Makes an index with no copy, queries it and destroys it. On a GPU, small work is then one launch and one wait. */
NMST_API nmst_status nmst_knn(const nmst_array *points, const nmst_array *queries,
                              const nmst_index_options *index_options, const nmst_query_options *options,
                              const nmst_call_options *call, const nmst_array *distances, const nmst_array *indices);

/* Copies the index's points to a host array of their type and shape. */
NMST_API nmst_status nmst_index_points(const nmst_index *index, const nmst_call_options *call,
                                       const nmst_array *points);

/* These two leave `index` as it is, and give a new index that shares its memory, so queries may run meanwhile. Each is
 * destroyed by itself, in any order. Points that were not copied must outlive both. A batch of clouds is refused.
 *
 * The added points are copied, and numbered on from the last row. If their type is another, the index's is then
 * NMST_FLOAT64. */
NMST_API nmst_status nmst_index_add(nmst_index *index, const nmst_array *points, const nmst_call_options *call,
                                    nmst_index **changed);
/* The removed rows keep their numbers, and are left out as if by a mask. Removing a row again does nothing.
 *
 * indices  NMST_INT64 or NMST_INT32, one column, on the host
 */
NMST_API nmst_status nmst_index_remove(nmst_index *index, const nmst_array *indices, const nmst_call_options *call,
                                       nmst_index **changed);
/* Writes which rows are removed, to a host column of NMST_BOOL with a row per point. */
NMST_API nmst_status nmst_index_removed(const nmst_index *index, const nmst_array *mask);

/* No query may be running. NULL is allowed. */
NMST_API void nmst_index_destroy(nmst_index *index);

/* ---- Neighbours within a radius -------------------------------------------------------------------------------- */

/* Count, turn the counts into offsets, allocate, then fill:
 *
 *     nmst_index_count(index, queries, options, call, counts);
 *     nmst_offsets(counts, call, offsets, &total);
 *     nmst_index_within(index, queries, options, call, offsets, distances, indices);
 */
typedef struct nmst_radius_options {
    size_t size;
    double radius;             /* inclusive; a squared distance if `squared` */
    const nmst_array *radii;   /* NULL, or one column of any type with a radius for each query, in place of `radius` */
    const nmst_array *mask;    /* as in nmst_query_options */
    int64_t squared;           /* if not 0, distances are squared */
    const nmst_array *offsets; /* as in nmst_query_options */
} nmst_radius_options;

#define NMST_RADIUS_OPTIONS_INIT                                                                                       \
    { sizeof(nmst_radius_options), 0.0, NULL, NULL, 0, NULL }

/* Counts the points within each query's radius. `queries` is as for nmst_index_query.
 *
 * counts  NMST_INT64 or NMST_INT32, one column with a row per query
 */
NMST_API nmst_status nmst_index_count(nmst_index *index, const nmst_array *queries, const nmst_radius_options *options,
                                      const nmst_call_options *call, const nmst_array *counts);

/* Writes 0, then the running sums of `counts`, and gives the last of them in `total`.
 *
 * offsets  NMST_INT64 or NMST_INT32, with one more row than `counts`, and at its location. To save memory, `counts`
 *          may be the view of its rows from 1 on.
 */
NMST_API nmst_status nmst_offsets(const nmst_array *counts, const nmst_call_options *call, const nmst_array *offsets,
                                  int64_t *total);

/* Writes query i's neighbours, nearest first, to rows [offsets[i], offsets[i + 1]) of the outputs. Offsets that leave
 * the outputs, or do not match the counts, are refused, and nothing is ever written outside the outputs.
 *
 * distances  NMST_FLOAT32 or NMST_FLOAT64, one column as long as `indices`; or NULL
 * indices    NMST_INT64 or NMST_INT32, one column
 */
NMST_API nmst_status nmst_index_within(nmst_index *index, const nmst_array *queries, const nmst_radius_options *options,
                                       const nmst_call_options *call, const nmst_array *offsets,
                                       const nmst_array *distances, const nmst_array *indices);

/* ---- Pairs, with their periodic images ------------------------------------------------------------------------- */

/* The neighbour list of a simulation: create it, allocate for its count, write it, and destroy it.
 *
 * With the cell's rows a, b and c, a pair's vector is (x[second] - x[first]) + ((p·a + q·b) + r·c), for a shift
 * (p, q, r). Every image within the radius is listed, a point's own included, but not the point itself. The order is
 * (first, distance, second, shift). */
typedef struct nmst_pairs nmst_pairs;

typedef struct nmst_pairs_options {
    size_t size;
    const char *device; /* as in nmst_index_options */
    double radius;      /* inclusive; a squared distance if `squared` */
    int64_t squared;    /* if not 0, distances are squared */
    /* NULL for open space. Or any type, with d columns and a vector to a row: d rows, or d for each cloud. The periodic
     * vectors must be independent, and the others are not used. Points may lie outside the cell. */
    const nmst_array *cell;
    /* NULL if every vector is periodic. Or NMST_BOOL, with one column or d, and one row or one for each cloud. */
    const nmst_array *periodic;
    /* If not 0, keeps only first < second, and the own images whose first shift that is not 0 is positive. */
    int64_t half;
    int64_t clouds; /* these two are as in nmst_index_options, but `first` and `second` always count all rows */
    const nmst_array *offsets;
} nmst_pairs_options;

#define NMST_PAIRS_OPTIONS_INIT                                                                                        \
    { sizeof(nmst_pairs_options), NULL, 0.0, 0, NULL, NULL, 0, 0, NULL }

/* Counts the pairs among points of d = 2 or 3 columns, which must stay alive and unchanged until the pairs are
 * destroyed. More pairs than the points' memory could hold are refused. */
NMST_API nmst_status nmst_pairs_create(const nmst_array *points, const nmst_pairs_options *options,
                                       const nmst_call_options *call, nmst_pairs **pairs, int64_t *count);

/* Each output has a row for each pair, or is NULL. They lie where the points do.
 *
 * first, second  NMST_INT64 or NMST_INT32, one column
 * distances      NMST_FLOAT32 or NMST_FLOAT64, one column
 * shifts         NMST_INT32, d columns
 */
NMST_API nmst_status nmst_pairs_write(const nmst_pairs *pairs, const nmst_call_options *call, const nmst_array *first,
                                      const nmst_array *second, const nmst_array *distances, const nmst_array *shifts);

/* NULL is allowed. */
NMST_API void nmst_pairs_destroy(nmst_pairs *pairs);

/* ---- Farthest points ------------------------------------------------------------------------------------------- */

typedef struct nmst_farthest_options {
    size_t size;
    const char *device;   /* as in nmst_index_options */
    nmst_invalid invalid; /* a skipped row is never chosen */
    /* The first choice, counted within each cloud. Every cloud that has rows must have this one. If it is skipped, the
     * cloud's first valid row stands in. */
    int64_t start;
    int64_t clouds; /* these two are as in nmst_index_options */
    const nmst_array *offsets;
} nmst_farthest_options;

#define NMST_FARTHEST_OPTIONS_INIT                                                                                     \
    { sizeof(nmst_farthest_options), NULL, NMST_INVALID_RAISE, 0, 0, NULL }

/* Farthest point sampling. Each choice after the first is the row not yet chosen that is farthest from the nearest
 * chosen one, by the reference distance, and the lowest index in a tie. Once a cloud's valid rows run out, the rest are
 * -1. Progress counts choices.
 *
 * indices  NMST_INT64 or NMST_INT32, with a column for each choice, and one row, or one for each cloud
 */
NMST_API nmst_status nmst_farthest_points(const nmst_array *points, const nmst_farthest_options *options,
                                          const nmst_call_options *call, const nmst_array *indices);

/* ---- Matrices -------------------------------------------------------------------------------------------------- */

/* Each distance is within a relative 1e-5 (float32) or 1e-12 (float64) of the reference, twice that if squared, and
 * each RBF value within the same figure, absolute. Equal rows give exactly 0. Bits may differ between devices.
 *
 * x, y  any types, one point to a row. If y is NULL it is x, and the result is exactly symmetric.
 * out   NMST_FLOAT64; or NMST_FLOAT32, if every input is float32 or has at most 16 bits. It lies apart from x and y.
 */
typedef struct nmst_matrix_options {
    size_t size;
    const char *device;   /* as in nmst_index_options */
    int64_t squared;      /* if not 0, distances are squared; nmst_rbf refuses it */
    nmst_invalid invalid; /* the entries of a skipped row are NaN */
    /* If not 0, x and y are each so many clouds of one size, and a row of x meets only the rows of its own cloud in y:
     * `out` has a column for each of those. nmst_pdist refuses it. */
    int64_t clouds;
    int64_t metric; /* NMST_METRIC_EUCLIDEAN, or NMST_METRIC_COSINE, which nmst_rbf refuses */
} nmst_matrix_options;

#define NMST_MATRIX_OPTIONS_INIT                                                                                       \
    { sizeof(nmst_matrix_options), NULL, 0, NMST_INVALID_RAISE, 0, NMST_METRIC_EUCLIDEAN }

/* Distances, with a row for each row of x and a column for each row of y. */
NMST_API nmst_status nmst_cdist(const nmst_array *x, const nmst_array *y, const nmst_matrix_options *options,
                                const nmst_call_options *call, const nmst_array *out);

/* The n(n - 1)/2 distances between the rows of x, as one column: (0, 1), (0, 2), ..., (1, 2), ... */
NMST_API nmst_status nmst_pdist(const nmst_array *x, const nmst_matrix_options *options, const nmst_call_options *call,
                                const nmst_array *out);

/* As nmst_cdist, but exp(-gamma × squared distance). gamma is finite, and 0 or more. */
NMST_API nmst_status nmst_rbf(const nmst_array *x, const nmst_array *y, double gamma,
                              const nmst_matrix_options *options, const nmst_call_options *call, const nmst_array *out);

/* ---- k-means --------------------------------------------------------------------------------------------------- */

typedef enum nmst_seeding {
    NMST_SEEDING_GREEDY = 0, /* "k-means++": its greedy variant, on a sample that the memory limit does not cover */
    NMST_SEEDING_RANDOM = 1  /* k different rows, with odds that follow their weights */
} nmst_seeding;

typedef struct nmst_kmeans_options {
    size_t size;
    const char *device;        /* as in nmst_index_options */
    const nmst_array *weights; /* NULL, or one column of any type: from 0 to 1e150, and not all 0 */
    const nmst_array *init;    /* NULL, or the k centres of a single run, in place of seeding */
    nmst_seeding seeding;
    int64_t n_init;   /* runs, of which the first with the least inertia is kept */
    int64_t max_iter; /* with 0, the points are only labelled */
    double tol;       /* stop once the centres' squared shifts sum to at most tol × the mean variance of the columns */
    uint64_t seed;
    /* If not 0, centres of the best run then move from where they are least needed to where they are most, for as long
     * as that lowers the inertia. */
    int64_t refine;
    /* NMST_METRIC_EUCLIDEAN, or NMST_METRIC_COSINE: rows count by their direction alone, the centres that are found
     * have length 1, and the inertia sums 1 - cos. */
    int64_t metric;
    /* If not 0, the points are so many clouds of one size, and each is clustered as it would be alone. `centers` and
     * `init` then hold the k rows of each cloud in turn, and labels count within each. */
    int64_t clouds;
} nmst_kmeans_options;

#define NMST_KMEANS_OPTIONS_INIT                                                                                       \
    { sizeof(nmst_kmeans_options), NULL, NULL, NULL, NMST_SEEDING_GREEDY, 1, 300, 1e-4, 0, 0, NMST_METRIC_EUCLIDEAN, 0 }

typedef struct nmst_kmeans_result {
    size_t size;
    double inertia; /* the weighted sum of squared distances from the points to their centres */
    int64_t n_iter;
    int64_t n_distinct; /* centres that differ */
} nmst_kmeans_result;

#define NMST_KMEANS_RESULT_INIT                                                                                        \
    { sizeof(nmst_kmeans_result), 0.0, 0, 0 }

/* Lloyd's algorithm with exact sums, where k is the number of rows of `centers`. One seed gives the same bits on every
 * device. Progress counts iterations, or a batch's clouds. docs/kmeans.md states the rules.
 *
 * centers  NMST_FLOAT64; or NMST_FLOAT32, if points and init are float32 or have at most 16 bits. Packed, on a GPU.
 * labels   NMST_INT64 or NMST_INT32, one column: each point's nearest centre, and the first of a tie; or NULL
 * result   started from its INIT macro, and for a batch an array of one for each cloud; or NULL
 */
NMST_API nmst_status nmst_kmeans(const nmst_array *points, const nmst_kmeans_options *options,
                                 const nmst_call_options *call, const nmst_array *centers, const nmst_array *labels,
                                 nmst_kmeans_result *result);

/* ---- Places on the globe --------------------------------------------------------------------------------------- */

#define NMST_EARTH_RADIUS 6370997.0 /* metres */

/* Longitudes and latitudes in degrees: two arrays of one shape and location, numbered in row-major order. A longitude
 * beyond ±360, a latitude beyond ±90, or NaN marks a place with no position, which is never found and finds nothing. */
typedef struct nmst_places {
    nmst_array lon;
    nmst_array lat;
} nmst_places;

/* Writes x, y and z for each place, or NaN, to NMST_FLOAT64 rows at the places' location. */
NMST_API nmst_status nmst_geo_unit_vectors(const nmst_places *places, const nmst_call_options *call,
                                           const nmst_array *vectors);

/* As their nmst_index_ namesakes, over the unit vectors of places. Distances are great-circle metres, and cannot be
 * squared. `invalid` is ignored, and a period is refused. An index of places takes only these calls, and
 * nmst_index_destroy. */
NMST_API nmst_status nmst_geo_index_create(const nmst_places *places, const nmst_index_options *options,
                                           const nmst_call_options *call, nmst_index **index);
NMST_API nmst_status nmst_geo_index_query(nmst_index *index, const nmst_places *queries,
                                          const nmst_query_options *options, const nmst_call_options *call,
                                          const nmst_array *distances, const nmst_array *indices);
NMST_API nmst_status nmst_geo_index_count(nmst_index *index, const nmst_places *queries,
                                          const nmst_radius_options *options, const nmst_call_options *call,
                                          const nmst_array *counts);
NMST_API nmst_status nmst_geo_index_within(nmst_index *index, const nmst_places *queries,
                                           const nmst_radius_options *options, const nmst_call_options *call,
                                           const nmst_array *offsets, const nmst_array *distances,
                                           const nmst_array *indices);
NMST_API nmst_status nmst_geo_index_places(const nmst_index *index, const nmst_call_options *call,
                                           const nmst_places *places);

/* ---- Projected grids ------------------------------------------------------------------------------------------- */

/* A grid in any projection, as places. The library asks a callback for a few of its pixels, and fits the rest with
 * polynomials, within 0.1 mm. Positions depend on neither the window nor the device. Threads may share a grid. */
typedef struct nmst_grid nmst_grid;

typedef struct nmst_window {
    int64_t first_row;
    int64_t first_column;
    int64_t rows;
    int64_t columns;
} nmst_window;

typedef struct nmst_projection {
    int64_t count;
    double *x;  /* columns, to be replaced by longitudes in degrees; pixel centres are at whole numbers from 0 */
    double *y;  /* rows, to be replaced by latitudes; NaN or infinity in either means no position */
    void *data; /* project_data of the options */
} nmst_projection;

/* Runs on the calling thread. Any result but 0 cancels the call. The pixels that have positions must be connected, or
 * reach the grid's edge. */
typedef int (*nmst_project_fn)(const nmst_projection *projection);

typedef struct nmst_grid_options {
    size_t size;
    int64_t rows; /* of the whole grid: from 1 to 2^30 each */
    int64_t columns;
    nmst_project_fn project;
    void *project_data;
    const nmst_window *window; /* NULL for the whole grid */
    /* NULL, or host places. Pixels beyond `radius` metres from them all may then be left with no position, which saves
     * projecting and searching them. */
    const nmst_places *near;
    double radius;
    int64_t crop; /* if not 0, the window shrinks round the pixels that are left, though to no fewer than one */
} nmst_grid_options;

#define NMST_GRID_OPTIONS_INIT                                                                                         \
    { sizeof(nmst_grid_options), 0, 0, NULL, NULL, NULL, NULL, HUGE_VAL, 0 }

/* The grid itself counts against the memory limit. Where no polynomial fits, as at a limb, a pixel takes 24 bytes.
 * `window` may be NULL, and gets the window that the grid holds. */
NMST_API nmst_status nmst_geo_grid_create(const nmst_grid_options *options, const nmst_call_options *call,
                                          nmst_grid **grid, nmst_window *window);

/* Places in the shape of the grid's window, for any call that reads places. Their fields are the library's own. They
 * last as long as the grid, and an index of them keeps the grid alive. */
NMST_API nmst_status nmst_geo_grid_places(const nmst_grid *grid, nmst_places *places);

/* NULL is allowed. */
NMST_API void nmst_geo_grid_destroy(nmst_grid *grid);

/* A window that holds all of `places` that are within `radius` metres of any of `near`, and at least one of them if
 * there are any. It is the whole unless most can be left out. Both are on the host. */
NMST_API nmst_status nmst_geo_overlap(const nmst_places *places, const nmst_places *near, double radius,
                                      const nmst_call_options *call, nmst_window *window);

/* ---- Resampling ------------------------------------------------------------------------------------------------ */

/* A row for each channel and a column for each pixel. A value is missing if it is NaN or `masked`. */
typedef struct nmst_image {
    nmst_array values;
    const nmst_array *masked; /* NULL, or NMST_BOOL of the same shape and location */
} nmst_image;

typedef enum nmst_blend_method {
    NMST_BLEND_BY_SIGMA = 0,         /* the nearest value if sigma is 0, and else weights of exp(-r² / sigma²) */
    NMST_BLEND_INVERSE_DISTANCE = 1, /* weights of 1 / r^power; neighbours at distance 0 take them all */
    /* Only for nmst_geo_resample: as nmst_geo_corners and then nmst_geo_interpolate, from the nearest pixel that the
     * mask leaves. The index's places must have the image's rows and columns, and k is ignored. */
    NMST_BLEND_BILINEAR = 2
} nmst_blend_method;

/* A target takes its nearest neighbour's value, in the source's type; or a weighted mean of its neighbours, as
 * NMST_FLOAT32 or NMST_FLOAT64.
 *
 * A target with no neighbour, or with a masked one, gets the fill value and is masked. NaN spreads as NaN. */
typedef struct nmst_blend_options {
    size_t size;
    double sigma;           /* metres */
    const void *fill_value; /* one host element of the target's type; NULL means NaN, or the type's largest value */
    int64_t method;         /* an nmst_blend_method */
    double power;           /* finite, and more than 0 */
} nmst_blend_options;

#define NMST_BLEND_OPTIONS_INIT                                                                                        \
    { sizeof(nmst_blend_options), 0.0, NULL, NMST_BLEND_BY_SIGMA, 2.0 }

/* Resamples with the answers of an earlier query. `distances` may be NULL for nearest values. An index that is no pixel
 * of the source ends its row. The work is done where the source is, and the target must be there too. */
NMST_API nmst_status nmst_geo_blend(const nmst_array *distances, const nmst_array *indices, const nmst_image *source,
                                    const nmst_blend_options *options, const nmst_call_options *call,
                                    const nmst_image *target);

typedef struct nmst_resample_options {
    size_t size;
    double radius;          /* inclusive, in metres */
    int64_t k;              /* the neighbours of a weighted mean */
    const nmst_array *mask; /* as in nmst_query_options */
    int64_t skip_missing;   /* if not 0, each channel's neighbours are the nearest that are not missing */
} nmst_resample_options;

#define NMST_RESAMPLE_OPTIONS_INIT                                                                                     \
    { sizeof(nmst_resample_options), HUGE_VAL, 1, NULL, 0 }

/* Searches and blends in one streaming pass. The index holds the source's places. */
NMST_API nmst_status nmst_geo_resample(nmst_index *index, const nmst_image *source, const nmst_places *places,
                                       const nmst_resample_options *options, const nmst_blend_options *blend,
                                       const nmst_call_options *call, const nmst_image *target);

/* ---- Bilinear resampling --------------------------------------------------------------------------------------- */

typedef struct nmst_corner_options {
    size_t size;
    const char *device; /* as in nmst_index_options, but "auto" is where the arrays are */
    double radius;      /* of the search, in metres: every corner must be within twice this of its target */
} nmst_corner_options;

#define NMST_CORNER_OPTIONS_INIT                                                                                       \
    { sizeof(nmst_corner_options), NULL, HUGE_VAL }

/* Finds the quadrilateral of adjacent pixels of `source` that holds each of `places`. The last column is adjacent to
 * the first where the image closes round the globe, and so is the last row. docs/resampling.md states the rules.
 *
 * nearest    NMST_INT64 or NMST_INT32, one column: each place's nearest pixel, or -1
 * corners    likewise: the quadrilateral's pixel at the top left, or -1 if there is none
 * fractions  NMST_FLOAT64, two columns: how far down it and how far across it the place lies, from 0 to 1
 */
NMST_API nmst_status nmst_geo_corners(const nmst_places *source, const nmst_places *places, const nmst_array *nearest,
                                      const nmst_corner_options *options, const nmst_call_options *call,
                                      const nmst_array *corners, const nmst_array *fractions);

typedef struct nmst_interpolate_options {
    size_t size;
    int64_t columns;        /* of the source's places */
    const nmst_array *mask; /* as in nmst_query_options: these pixels are masked in every channel */
    int64_t skip_missing;   /* if not 0, the corners that are not missing share the weight */
    const void *fill_value; /* as in nmst_blend_options */
} nmst_interpolate_options;

#define NMST_INTERPOLATE_OPTIONS_INIT                                                                                  \
    { sizeof(nmst_interpolate_options), 0, NULL, 0, NULL }

/* As a mean of nmst_geo_blend, over the four corners with their bilinear weights. A corner of weight 0 is not read. */
NMST_API nmst_status nmst_geo_interpolate(const nmst_array *corners, const nmst_array *fractions,
                                          const nmst_image *source, const nmst_interpolate_options *options,
                                          const nmst_call_options *call, const nmst_image *target);

/* ---- Aggregates ------------------------------------------------------------------------------------------------ */

typedef struct nmst_cell_options {
    size_t size;
    const char *device; /* as in nmst_corner_options */
    int64_t rows;       /* of the grid */
    int64_t columns;
    /* The other way from a grid's: it replaces longitudes and latitudes by columns and rows, where cell j reaches from
     * j up to j + 1. Longitudes that differ by 360 must give the same. */
    nmst_project_fn project;
    void *project_data;
} nmst_cell_options;

#define NMST_CELL_OPTIONS_INIT                                                                                         \
    { sizeof(nmst_cell_options), NULL, 0, 0, NULL, NULL }

/* Finds the cell of a grid that holds each place. Where places are many, the callback gets only a few samples, and the
 * places that polynomials through those leave in doubt.
 *
 * cells  NMST_INT64 or NMST_INT32, one column: numbered in row-major order, or -1
 */
NMST_API nmst_status nmst_geo_cells(const nmst_places *places, const nmst_cell_options *options,
                                    const nmst_call_options *call, const nmst_array *cells);

typedef enum nmst_statistic {
    NMST_STATISTIC_MEAN = 0,  /* the float64 sum over the count, as NMST_FLOAT32 or NMST_FLOAT64 */
    NMST_STATISTIC_SUM = 1,   /* exact, and then rounded to float64; in the same types */
    NMST_STATISTIC_COUNT = 2, /* as NMST_INT64 or NMST_INT32 */
    NMST_STATISTIC_MIN = 3,   /* these two are in the source's type */
    NMST_STATISTIC_MAX = 4
} nmst_statistic;

typedef struct nmst_aggregate_options {
    size_t size;
    const char *device;     /* as in nmst_corner_options */
    int64_t statistic;      /* an nmst_statistic */
    const nmst_array *mask; /* as in nmst_query_options */
    const void *fill_value; /* as in nmst_blend_options */
} nmst_aggregate_options;

#define NMST_AGGREGATE_OPTIONS_INIT                                                                                    \
    { sizeof(nmst_aggregate_options), NULL, NMST_STATISTIC_MEAN, NULL, NULL }

/* A statistic of the pixels in each cell, which is a column of the target. Missing values are left out. An empty cell
 * counts 0, and otherwise gets the fill value and is masked. The bits depend on neither the order nor the device.
 *
 * cells  NMST_INT64 or NMST_INT32, one column with a row per pixel. A number that is no cell leaves its pixel out.
 */
NMST_API nmst_status nmst_geo_aggregate(const nmst_array *cells, const nmst_image *source,
                                        const nmst_aggregate_options *options, const nmst_call_options *call,
                                        const nmst_image *target);

#ifdef __cplusplus
}
#endif

#endif
