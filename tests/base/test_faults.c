/* Failed allocations, memory limits, cancelling and wrong offsets: a status, no leak, and an index that still works. */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "cpu/product/packing.h"
#include "support.h"

/* An index that has seen a failure must still work. */
static nmst_status search_and_recover(void *context) {
    const trial *search = context;
    nmst_index *index = NULL;
    nmst_status status = trial_create(search, &index);
    if (status == NMST_OK) {
        status = trial_query(search, index);
        EXPECT(status == NMST_OK || trial_query(search, index) == NMST_OK);
        trial_verify(search);
    }
    nmst_index_destroy(index);
    return status;
}

static void fail_search(trial *search) {
    EXPECT(fail_each_allocation(search_and_recover, search) > 4);
}

static void stay_within_limits(trial *search, nmst_index *index) {
    for (i64 limit = 120000; limit < 4000000; limit *= 3) {
        search->call.memory = limit;
        i64 before = memory_in_use();
        memory_take_peak();
        EXPECT_OK(trial_query(search, index));
        EXPECT(memory_take_peak() - before <= limit);
        trial_verify(search);
    }
    search->call.memory = 100;
    EXPECT(trial_query(search, index) == NMST_ERROR_MEMORY);
    EXPECT(strstr(nmst_message(), "limit is too low: it leaves 100 bytes"));
}

/* Every allocation would fail, and a helper thread would need scratch of its own. */
static void query_alone_without_memory(nmst_method method, int n, int d, bool is_ball) {
    const double squared_radius = 1e-15;
    nmst_array radii = repeated(&squared_radius, 1);
    trial search = trial_new("cpu", method, NMST_FLOAT32, n, 1, d, is_ball ? n : 10);
    search.radii = is_ball ? &radii : NULL;
    search.call.threads = 8;
    nmst_index *index = NULL;
    EXPECT_OK(trial_create(&search, &index));
    for (int i = 0; i < 2000; i++) { /* until the index has built all that it wants */
        EXPECT_OK(trial_query(&search, index));
    }
    i64 before = memory_in_use();
    memory_take_peak();
    memory_fail_after(0);
    EXPECT_OK(trial_query(&search, index));
    EXPECT(memory_failure_is_pending() && memory_take_peak() == before);
    memory_fail_after(-1);
    trial_verify(&search);
    nmst_index_destroy(index);
    trial_free(&search);
}

static void scan_within_limits(void) {
    trial search = trial_new("cpu", NMST_METHOD_BRUTE, NMST_FLOAT32, 300, 5000, 20, 5);
    search.call.threads = 5;
    nmst_index *index = NULL;
    EXPECT_OK(trial_create(&search, &index));
    stay_within_limits(&search, index);
    nmst_index_destroy(index);
    trial_free(&search);
}

static int stop_halfway(const nmst_progress *progress) {
    int64_t *last = progress->data;
    EXPECT(progress->done >= *last && progress->done <= progress->total);
    *last = progress->done;
    return 2 * progress->done > progress->total;
}

static void cancel(trial *search, nmst_index *index) {
    int64_t last = 0;
    i64 before = memory_in_use();
    search->call.memory = 150000;
    search->call.progress = stop_halfway;
    search->call.progress_data = &last;
    EXPECT(trial_query(search, index) == NMST_CANCELLED);
    EXPECT(last > 0 && last < search->queries.rows);
    EXPECT(memory_in_use() == before);
    search->call.progress = NULL;
    search->call.progress_data = NULL;
    EXPECT_OK(trial_query(search, index));
    trial_verify(search);
}

/* Queries outside the box and a radius for each take the most temporaries. A third of the rows are long. */
static void strain_balls(const char *device, nmst_method method, double length) {
    const double squared_radius = 0.01;
    trial search = trial_new(device, method, NMST_FLOAT32, 420, 12, 3, 150);
    nmst_array period = repeated(&length, 1);
    nmst_array radii = repeated(&squared_radius, 12);
    search.options.period = &period;
    search.radii = &radii;
    fail_search(&search);
    trial_free(&search);

    search = trial_new(device, method, NMST_FLOAT32, 420, 900, 3, 150);
    radii.rows = 900;
    search.options.period = &period;
    search.radii = &radii;
    search.call.threads = 5;
    nmst_index *index = NULL;
    EXPECT_OK(trial_create(&search, &index));
    EXPECT_OK(trial_query(&search, index));
    stay_within_limits(&search, index);
    nmst_index_destroy(index);
    trial_free(&search);
}

/* Every row has all 9 points, and the outputs have room for exactly that. The sanitizers see any write beyond. */
static void refuse_wrong_offsets(const char *device, nmst_method method) {
    const int64_t wrong[][4] = {
        {0, 8, 18, 27},  {0, 0, 0, 0},           {27, 27, 27, 27},       {0, 18, 9, 27}, {-9, 0, 9, 18},
        {9, 18, 27, 36}, {0, INT64_MAX, 18, 27}, {0, INT64_MIN, 18, 27}, {27, 18, 9, 0}, {0, 9 + (1LL << 32), 18, 27}};
    const double squared_radius = 4;
    trial search = trial_new(device, method, NMST_FLOAT32, 9, 3, 3, 9);
    nmst_array radii = repeated(&squared_radius, 3);
    search.radii = &radii;
    nmst_index *index = NULL;
    EXPECT_OK(trial_create(&search, &index));
    for (size_t i = 0; i < sizeof wrong / sizeof wrong[0]; i++) {
        memcpy(search.offsets.data, wrong[i], sizeof wrong[i]);
        EXPECT(trial_fill(&search, index) == NMST_ERROR_VALUE && strstr(nmst_message(), "offsets"));
    }
    EXPECT_OK(trial_query(&search, index));
    trial_verify(&search);
    nmst_index_destroy(index);
    trial_free(&search);
}

static void fail_with_setting(trial search, const char *name, const char *value) {
    const double squared_radius = 1e-15;
    nmst_array radii = repeated(&squared_radius, search.queries.rows);
    set_variable(name, value);
    fail_search(&search);
    trial_free(&search);
    search = trial_new(search.options.device, search.options.method, search.points.type, (int)search.points.rows,
                       (int)search.queries.rows, (int)search.points.columns, (int)search.points.rows);
    search.radii = &radii;
    fail_search(&search);
    trial_free(&search);
    set_variable(name, "");
}

/* A scan of arrays on the device has no temporaries, so no memory limit cuts it into batches. */
static void cancel_behind_filter(trial *search, nmst_index *index) {
    set_variable("NEARMOST_FILTER", "float32");
    search->call.memory = NMST_DEFAULT;
    EXPECT_OK(trial_query(search, index));
    cancel(search, index);
    set_variable("NEARMOST_FILTER", "");
}

static void fail_in_filters_and_parts(const char *device) {
    bool is_cpu = strcmp(device, "cpu") == 0;
    const char *filters[] = {"float32", strcmp(device, "cuda") == 0 && !located_is_installed() ? "auto" : NULL, NULL};
    const filter_kernels *kernels = packing_kernels(isa_best());
    if (is_cpu) {
        filters[1] = packing_offered(kernels, FILTER_INT8) == FILTER_INT8 ? "int8" : NULL;
        filters[2] = packing_offered(kernels, FILTER_INT16) == FILTER_INT16 ? "int16" : NULL;
    }
    for (size_t i = 0; i < sizeof filters / sizeof filters[0] && filters[i]; i++) {
        fail_with_setting(trial_new(device, NMST_METHOD_BRUTE, NMST_FLOAT32, 130, 3, 19, 2), "NEARMOST_FILTER",
                          filters[i]);
    }
    for (nmst_method method = NMST_METHOD_TREE; !is_cpu && method <= NMST_METHOD_BRUTE; method++) {
        trial search = trial_new(device, method, NMST_FLOAT32, 40, 3, 3, 3);
        fail_with_setting(search, "NEARMOST_INDEX_MEMORY", "3000");
    }
}

/* Few of the rows are kept, so they are gathered; and then, with no mask, a short copy is made. */
static nmst_status gather_or_copy(void *context) {
    trial *search = context;
    nmst_index *index = NULL;
    nmst_status status = trial_create(search, &index);
    for (int i = 0; i < (search->is_masked ? 1 : 12) && status == NMST_OK; i++) {
        status = trial_query(search, index);
    }
    if (status == NMST_OK) {
        trial_verify(search);
    }
    nmst_index_destroy(index);
    return status;
}

static void fail_with_little_asked(const char *device) {
    trial search = trial_new(device, NMST_METHOD_BRUTE, NMST_FLOAT32, 4100, 3, 5, 2);
    search.is_masked = true;
    for (i64 row = 0; row < search.mask.rows; row++) {
        *host_at(&search.mask, row, 0) = row % 100 != 1;
    }
    EXPECT(fail_each_allocation(gather_or_copy, &search) > 4);
    trial_free(&search);
    if (strcmp(device, "cpu") == 0) {
        search = trial_new(device, NMST_METHOD_BRUTE, NMST_FLOAT32, 2100, 1, 256, 2);
        EXPECT(fail_each_allocation(gather_or_copy, &search) > 4);
        trial_free(&search);
    }
}

int main(int count, char **arguments) {
    const char *device = device_or_skip(count, arguments);
    bool is_slow = strcmp(device, "opencl") == 0 || located_is_installed();
    for (nmst_method method = NMST_METHOD_TREE; method <= NMST_METHOD_BRUTE; method++) {
        trial search = trial_new(device, method, NMST_FLOAT32, 200, 1100, 3, 3);
        search.is_masked = true;
        fail_search(&search);
        trial_free(&search);

        search = trial_new(device, method, NMST_FLOAT32, is_slow ? 1030 : 2000, is_slow ? 5000 : 20000, 3, 5);
        search.call.threads = 5;
        nmst_index *index = NULL;
        EXPECT_OK(trial_create(&search, &index));
        EXPECT_OK(trial_query(&search, index));
        stay_within_limits(&search, index);
        if (located_is_installed() && method == NMST_METHOD_BRUTE) {
            cancel_behind_filter(&search, index);
        } else {
            cancel(&search, index);
        }
        nmst_index_destroy(index);
        trial_free(&search);

        refuse_wrong_offsets(device, method);
        strain_balls(device, method, 0.7);
        strain_balls(device, method, INFINITY);
    }
    if (strcmp(device, "cpu") == 0 && !getenv("NEARMOST_FILTER")) {
        scan_within_limits();
        for (int i = 0; i < 6; i++) {
            query_alone_without_memory((nmst_method)(i / 2), 1500, 3, i % 2);
            query_alone_without_memory((nmst_method)(i / 2), 40, 7, i % 2);
        }
    }
    fail_with_little_asked(device);
    fail_in_filters_and_parts(device);
    return 0;
}
