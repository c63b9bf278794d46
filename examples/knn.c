/* The two nearest points to each of two queries.
 *
 *     cc examples/knn.c -lnearmost -o knn && ./knn
 */
#include <nearmost.h>
#include <stdio.h>

enum {
    N = 4,
    M = 2,
    D = 2,
    K = 2
};

int main(void) {
    const float points[N][D] = {{0, 0}, {3, 4}, {6, 8}, {-3, -4}};
    const float queries[M][D] = {{0, 0}, {6, 7}};
    float distances[M][K] = {{0}};
    int64_t indices[M][K] = {{0}};
    nmst_array point_view = nmst_host_array(points, NMST_FLOAT32, N, D);
    nmst_array query_view = nmst_host_array(queries, NMST_FLOAT32, M, D);
    nmst_array distance_view = nmst_host_array(distances, NMST_FLOAT32, M, K);
    nmst_array index_view = nmst_host_array(indices, NMST_INT64, M, K);

    nmst_query_options options = NMST_QUERY_OPTIONS_INIT;
    options.max_distance = 10;

    nmst_index *index = NULL;
    nmst_status status = nmst_index_create(&point_view, NULL, NULL, &index);
    if (status == NMST_OK) {
        status = nmst_index_query(index, &query_view, &options, NULL, &distance_view, &index_view);
    }
    nmst_index_destroy(index);
    if (status != NMST_OK) {
        fprintf(stderr, "%s\n", nmst_message());
        return 1;
    }
    for (int query = 0; query < M; query++) {
        for (int rank = 0; rank < K; rank++) {
            printf("query %d: point %d at %g\n", query, (int)indices[query][rank], distances[query][rank]);
        }
    }
    return 0;
}
