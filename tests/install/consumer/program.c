/* A user's program, some of whose names the library uses too. */
#include <nearmost.h>
#include <stdio.h>
#include <string.h>

const double pool_run[3][2] = {{0, 0}, {3, 4}, {9, 12}};
double memory_allocate[3];

int main(void) {
    nmst_array points = nmst_host_array(pool_run, NMST_FLOAT64, 3, 2);
    nmst_array distances = nmst_host_array(memory_allocate, NMST_FLOAT64, 3, 1);
    int64_t nearest[3] = {0};
    nmst_array indices = nmst_host_array(nearest, NMST_INT64, 3, 1);
    nmst_index *index = NULL;
    if (nmst_index_create(&points, NULL, NULL, &index) != NMST_OK ||
        nmst_index_query(index, NULL, NULL, NULL, &distances, &indices) != NMST_OK) {
        fprintf(stderr, "%s\n", nmst_message());
        return 1;
    }
    nmst_index_destroy(index);
    int right = nearest[0] == 1 && nearest[1] == 0 && nearest[2] == 1 && memory_allocate[2] == 10;
    printf("nearmost %s %s\n", nmst_version(),
           right && strcmp(nmst_version(), NMST_VERSION) == 0 ? "works" : "is wrong");
    return 0;
}
