/* work JOB N M D K RUNS: does one job RUNS times, on N uniform float32 points of D columns. M is the number of queries,
 * of a matrix's columns, or of iterations, and K that of neighbours or centres. */
#include <nearmost.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static nmst_array empty(nmst_type type, int64_t rows, int64_t columns) {
    return nmst_host_array(malloc((size_t)(rows * columns) * 8), type, rows, columns);
}

static nmst_array uniform(int64_t rows, int64_t columns) {
    nmst_array array = empty(NMST_FLOAT32, rows, columns);
    for (int64_t i = 0; i < rows * columns; i++) {
        ((float *)array.data)[i] = (float)drand48();
    }
    return array;
}

static nmst_status search(const nmst_array *points, const nmst_array *queries, int64_t k, nmst_method method) {
    nmst_array distances = empty(NMST_FLOAT32, queries->rows, k);
    nmst_array indices = empty(NMST_INT64, queries->rows, k);
    nmst_index_options options = NMST_INDEX_OPTIONS_INIT;
    options.method = method;
    nmst_index *index = NULL;
    nmst_status status = nmst_index_create(points, &options, NULL, &index);
    return status == NMST_OK ? nmst_index_query(index, queries, NULL, NULL, &distances, &indices) : status;
}

static nmst_status cluster(const nmst_array *points, int64_t iterations, int64_t k) {
    nmst_array centers = empty(NMST_FLOAT32, k, points->columns);
    nmst_array labels = empty(NMST_INT64, points->rows, 1);
    nmst_kmeans_options options = NMST_KMEANS_OPTIONS_INIT;
    options.max_iter = iterations;
    options.tol = 0;
    return nmst_kmeans(points, &options, NULL, &centers, &labels, NULL);
}

static nmst_status run(const char *job, const nmst_array *points, const nmst_array *others, int64_t k) {
    if (strcmp(job, "kmeans") == 0) {
        return cluster(points, others->rows, k);
    }
    if (strcmp(job, "matrix") == 0) {
        nmst_array out = empty(NMST_FLOAT32, points->rows, others->rows);
        return nmst_cdist(points, others, NULL, NULL, &out);
    }
    return search(points, others, k, strcmp(job, "tree") == 0 ? NMST_METHOD_TREE : NMST_METHOD_BRUTE);
}

int main(int count, char **arguments) {
    if (count != 7) {
        fprintf(stderr, "usage: work tree|brute|matrix|kmeans N M D K RUNS\n");
        return 2;
    }
    nmst_array points = uniform(atol(arguments[2]), atol(arguments[4]));
    nmst_array others = uniform(atol(arguments[3]), atol(arguments[4]));
    for (long i = 0; i < atol(arguments[6]); i++) {
        if (run(arguments[1], &points, &others, atol(arguments[5])) != NMST_OK) {
            fprintf(stderr, "%s\n", nmst_message());
            return 1;
        }
    }
    return 0;
}
