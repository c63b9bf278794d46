/* Foolish arguments to the C interface get a status and a message that names the cause. */
#include <string.h>

#include "support.h"

#define EXPECT_REFUSED(call, status, words) EXPECT((call) == (status) && strstr(nmst_message(), words))

/* Runs a copy of `good` with one field changed. */
#define EXPECT_CHANGE_REFUSED(field, value, status, words)                                                             \
    do {                                                                                                               \
        trial bad = *good;                                                                                             \
        bad.field = value;                                                                                             \
        EXPECT_REFUSED(trial_run(&bad), status, words);                                                                \
    } while (0)

static void refuse_arrays(const trial *good) {
    EXPECT_CHANGE_REFUSED(points.data, NULL, NMST_ERROR_VALUE, "points has no data");
    EXPECT_CHANGE_REFUSED(points.type, (nmst_type)0, NMST_ERROR_TYPE, "unknown type");
    EXPECT_CHANGE_REFUSED(points.rows, -1, NMST_ERROR_VALUE, "impossible shape");
    EXPECT_CHANGE_REFUSED(points.rows, INT64_MAX, NMST_ERROR_VALUE, "impossible shape");
    EXPECT_CHANGE_REFUSED(points.rows, (int64_t)1 << 31, NMST_ERROR_VALUE, "at most");
    EXPECT_CHANGE_REFUSED(points.row_stride, INT64_MIN, NMST_ERROR_VALUE, "strides");
    EXPECT_CHANGE_REFUSED(points.columns, 0, NMST_ERROR_VALUE, "columns");
    EXPECT_CHANGE_REFUSED(points.location, -2, NMST_ERROR_VALUE, "location");
    EXPECT_CHANGE_REFUSED(points.location, 99, NMST_ERROR_DEVICE, "cuda:99");
    EXPECT_CHANGE_REFUSED(queries.columns, 2, NMST_ERROR_VALUE, "queries have 2 columns");
    EXPECT_CHANGE_REFUSED(queries.location, 0, NMST_ERROR_DEVICE, "cannot reach");
    EXPECT_CHANGE_REFUSED(mask.rows, 3, NMST_ERROR_VALUE, "mask must have shape");
    EXPECT_CHANGE_REFUSED(mask.type, NMST_UINT8, NMST_ERROR_TYPE, "mask must be bool");
    EXPECT_CHANGE_REFUSED(indices.columns, 0, NMST_ERROR_VALUE, "k must be");
    EXPECT_CHANGE_REFUSED(indices.type, NMST_UINT64, NMST_ERROR_TYPE, "int64 or int32");
    EXPECT_CHANGE_REFUSED(distances.rows, 1, NMST_ERROR_VALUE, "distances must have shape");
    EXPECT_CHANGE_REFUSED(distances.row_stride, 0, NMST_ERROR_VALUE, "overlap");
    EXPECT_CHANGE_REFUSED(indices.row_stride, good->indices.column_stride, NMST_ERROR_VALUE, "overlap");
}

static void refuse_options(const trial *good) {
    EXPECT_CHANGE_REFUSED(options.size, 0, NMST_ERROR_VALUE, "INIT macro");
    EXPECT_CHANGE_REFUSED(call.size, 4096, NMST_ERROR_VALUE, "as new as the header");
    EXPECT_CHANGE_REFUSED(options.method, (nmst_method)9, NMST_ERROR_VALUE, "method");
    EXPECT_CHANGE_REFUSED(options.invalid, (nmst_invalid)9, NMST_ERROR_VALUE, "invalid");
    EXPECT_CHANGE_REFUSED(options.device, "cuda:", NMST_ERROR_VALUE, "device must be");
    EXPECT_CHANGE_REFUSED(call.threads, 0, NMST_ERROR_VALUE, "threads");
    EXPECT_CHANGE_REFUSED(call.memory, 0, NMST_ERROR_VALUE, "memory");
}

static void refuse_nulls(const trial *good) {
    nmst_index *index = NULL;
    nmst_device_info info = NMST_DEVICE_INFO_INIT;
    EXPECT_REFUSED(nmst_index_create(NULL, NULL, NULL, &index), NMST_ERROR_VALUE, "points is NULL");
    EXPECT_REFUSED(nmst_index_create(&good->points, NULL, NULL, NULL), NMST_ERROR_VALUE, "index is NULL");
    EXPECT_REFUSED(trial_query(good, NULL), NMST_ERROR_VALUE, "index is NULL");
    EXPECT_REFUSED(nmst_index_points(NULL, NULL, &good->points), NMST_ERROR_VALUE, "index is NULL");
    EXPECT_REFUSED(nmst_device_count(NULL), NMST_ERROR_VALUE, "NULL");
    EXPECT_REFUSED(nmst_device_get(0, NULL), NMST_ERROR_VALUE, "NULL");
    EXPECT_REFUSED(nmst_device_get(-1, &info), NMST_ERROR_VALUE, "no device");
    EXPECT_REFUSED(nmst_threads_get(NULL), NMST_ERROR_VALUE, "NULL");
    EXPECT_REFUSED(nmst_threads_set(0), NMST_ERROR_VALUE, "at least 1");
    nmst_index_destroy(NULL);
}

static void accept_strided_int32_without_distances(void) {
    const double line[] = {0, 10, 11};
    int32_t found[3][2] = {{0}};
    nmst_array points = nmst_host_array(line, NMST_FLOAT64, 3, 1);
    nmst_array backward = {&found[2][1], NMST_INT32, NMST_HOST, 3, 1, -8, 4};
    nmst_index *index = NULL;
    EXPECT_OK(nmst_index_create(&points, NULL, NULL, &index));
    EXPECT_OK(nmst_index_query(index, NULL, NULL, NULL, NULL, &backward));
    EXPECT(found[2][1] == 1 && found[1][1] == 2 && found[0][1] == 1 && found[1][0] == 0);
    nmst_index_destroy(index);
}

static bool shares_a_byte(const nmst_array *array) {
    memset(array_at(array, 0, 0) - 128, 0, 256);
    bool shares = false;
    for (i64 i = 0; i < array_size(array); i++) {
        u8 *element = array_at(array, i / array->columns, i % array->columns);
        shares |= memchr(element, 1, sizeof(int32_t)) != NULL;
        memset(element, 1, sizeof(int32_t));
    }
    return shares;
}

static void refuse_exactly_the_outputs_that_overlap(void) {
    u8 bytes[256];
    nmst_array out = nmst_host_array(bytes + 128, NMST_INT32, 0, 0);
    for (int shape = 0; shape < 16; shape++) {
        out.rows = 1 + shape / 4;
        out.columns = 1 + shape % 4;
        for (out.row_stride = -20; out.row_stride <= 20; out.row_stride++) {
            for (out.column_stride = -20; out.column_stride <= 20; out.column_stride++) {
                nmst_status status = array_check_output(&out, "out", NMST_INT32, NMST_INT32, out.rows, out.columns);
                EXPECT(status == (shares_a_byte(&out) ? NMST_ERROR_VALUE : NMST_OK));
            }
        }
    }
}

int main(void) {
    trial good = trial_new("cpu", NMST_METHOD_AUTO, NMST_FLOAT32, 50, 5, 3, 2);
    good.is_masked = true;
    refuse_arrays(&good);
    refuse_options(&good);
    refuse_nulls(&good);
    refuse_exactly_the_outputs_that_overlap();
    accept_strided_int32_without_distances();
    EXPECT_OK(trial_run(&good));
    trial_verify(&good);
    trial_free(&good);
    return 0;
}
