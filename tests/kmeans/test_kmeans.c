/* k-means through the C interface, and through its passes over separate chunks. Small enough for Oclgrind. */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "device/devices.h"
#include "kmeans/loop.h"
#include "kmeans/source.h"
#include "support.h"

enum {
    CHUNKS = 4,
    CLOUDS = 3
};

typedef struct {
    nmst_array points;
    nmst_array weights;
    nmst_array init;
    nmst_array centres;
    nmst_array labels;
    nmst_kmeans_options options;
    nmst_call_options call;
    nmst_kmeans_result result;
} fit;

static fit fit_new(const char *device_name, nmst_type type, int n, int d, int k) {
    fit self = {.points = random_points(type, n, d),
                .weights = random_points(NMST_FLOAT64, n, 1),
                .init = random_points(type, k, d), /* with duplicates, so that some clusters are empty */
                .centres = new_array(type, k, d),
                .labels = new_array(NMST_INT32, n, 1),
                .options = NMST_KMEANS_OPTIONS_INIT,
                .call = NMST_CALL_OPTIONS_INIT,
                .result = NMST_KMEANS_RESULT_INIT};
    self.options.device = device_name;
    self.options.max_iter = 2;
    return self;
}

static void fit_free(fit *self) {
    free(self->points.data);
    free(self->weights.data);
    free(self->init.data);
    free(self->centres.data);
    free(self->labels.data);
}

static nmst_status fit_run(void *context) {
    fit *self = context;
    if (strcmp(self->options.device, "cpu") == 0) {
        return nmst_kmeans(&self->points, &self->options, &self->call, &self->centres, &self->labels, &self->result);
    }
    return nmst_kmeans(LOCATED(self->points), &self->options, &self->call, LOCATED(self->centres),
                       LOCATED(self->labels), &self->result);
}

static double oracle_distance(const fit *self, i64 row, i64 centre) {
    return oracle_squared(&self->points, row, &self->centres, centre, NULL);
}

/* Checks the labels by brute force, and everything against one CPU thread. Then wipes the labels. */
static void fit_verify(const fit *self) {
    double inertia = 0;
    for (i64 row = 0; row < self->points.rows; row++) {
        i64 best = 0;
        for (i64 centre = 1; centre < self->centres.rows; centre++) {
            best = oracle_distance(self, row, centre) < oracle_distance(self, row, best) ? centre : best;
        }
        EXPECT(((const i32 *)self->labels.data)[row] == best);
        inertia += (self->options.weights ? real_at(&self->weights, row, 0) : 1) * oracle_distance(self, row, best);
    }
    EXPECT(fabs(self->result.inertia - inertia) <= 1e-12 * inertia);
    fit plain = *self;
    plain.options.device = "cpu";
    plain.call = (nmst_call_options)NMST_CALL_OPTIONS_INIT;
    plain.call.threads = 1;
    plain.centres = new_array(self->centres.type, self->centres.rows, self->centres.columns);
    EXPECT_OK(fit_run(&plain));
    EXPECT(memcmp(plain.centres.data, self->centres.data, (size_t)array_bytes(&plain.centres)) == 0);
    EXPECT(plain.result.inertia == self->result.inertia && plain.result.n_iter == self->result.n_iter);
    free(plain.centres.data);
    memset(self->labels.data, 0, (size_t)array_bytes(&self->labels));
}

/* Verifying allocates, so it waits for a fit that has met its failure and recovered. */
static nmst_status run_and_verify(void *context) {
    bool was_pending = memory_failure_is_pending();
    TRY(fit_run(context));
    if (was_pending && !memory_failure_is_pending()) {
        fit_verify(context);
    }
    return NMST_OK;
}

static void fail_fit(fit *self) {
    fail_each_allocation(run_and_verify, self);
    fit_verify(self);
}

static int stop_once_begun(const nmst_progress *progress) {
    return progress->done > 0;
}

static void limit_and_cancel(fit *self, i64 limit) {
    self->call.memory = limit;
    i64 held = memory_in_use();
    memory_take_peak();
    EXPECT_OK(fit_run(self));
    EXPECT(memory_take_peak() - held <= limit);
    fit_verify(self);
    held = memory_in_use();
    self->call.progress = stop_once_begun;
    EXPECT(fit_run(self) == NMST_CANCELLED);
    EXPECT(memory_in_use() == held);
    self->call.progress = NULL;
}

/* As workers would: each chunk starts afresh for each pass, and the last chunk's result arrives first. */
static nmst_status pass_over_chunks(void *data, const pass_header *header, const void *payload, void *result) {
    const fit *self = data;
    i64 n = self->points.rows;
    i64 starts[CHUNKS + 1] = {0, 1, n / 3, n / 3, n};
    for (int i = CHUNKS - 1; i >= 0; i--) {
        call owner;
        EXPECT_OK(call_begin(&owner, NULL));
        i64 count = starts[i + 1] - starts[i];
        kmeans_source chunk = {.owner = &owner,
                               .points = array_rows(&self->points, starts[i], count),
                               .weights = array_rows(&self->weights, starts[i], count),
                               .labels = array_rows(&self->labels, starts[i], count),
                               .first_row = starts[i]};
        EXPECT_OK(device_named(i == 1 ? self->options.device : "cpu", &chunk.serving));
        owner.memory = chunk.serving->default_memory;
        void *partial = memory_allocate_zeroed(pass_result_bytes(header));
        EXPECT(partial);
        EXPECT_OK(source_open(&chunk));
        EXPECT_OK(call_end(&owner, source_close(&chunk, source_pass(&chunk, header, payload, partial))));
        pass_merge(header, result, partial);
        memory_free(partial);
    }
    return NMST_OK;
}

static void drive_chunks(fit *self) {
    call owner;
    EXPECT_OK(call_begin(&owner, NULL));
    kmeans_task task = {.owner = &owner,
                        .points = {pass_over_chunks, self},
                        .n = self->points.rows,
                        .shape = {.point_type = self->points.type,
                                  .centre_type = self->centres.type,
                                  .is_weighted = true,
                                  .clouds = 1,
                                  .k = self->centres.rows,
                                  .d = self->centres.columns},
                        .options = self->options};
    EXPECT_OK(device_named("cpu", &task.seeder));
    EXPECT_OK(call_end(&owner, kmeans_loop(&task, self->centres.data, &self->result)));
    fit_verify(self);
}

static void refuse(const fit *self) {
    const nmst_array *points = &self->points;
    nmst_kmeans_options unknown = NMST_KMEANS_OPTIONS_INIT;
    unknown.seeding = (nmst_seeding)(NMST_SEEDING_RANDOM + 1); // NOLINT(clang-analyzer-optin.core.EnumCastOutOfRange)
    nmst_kmeans_result unsized = {0};
    nmst_array none = array_rows(&self->centres, 0, 0);
    nmst_array narrow = self->centres;
    narrow.type = NMST_FLOAT32;
    EXPECT(nmst_kmeans(NULL, NULL, NULL, &self->centres, NULL, NULL) == NMST_ERROR_VALUE);
    EXPECT(nmst_kmeans(points, NULL, NULL, NULL, NULL, NULL) == NMST_ERROR_VALUE);
    EXPECT(nmst_kmeans(points, NULL, NULL, &none, NULL, NULL) == NMST_ERROR_VALUE);
    EXPECT(nmst_kmeans(&self->init, NULL, NULL, points, NULL, NULL) == NMST_ERROR_VALUE);
    EXPECT(nmst_kmeans(points, &unknown, NULL, &self->centres, NULL, NULL) == NMST_ERROR_VALUE);
    EXPECT(nmst_kmeans(points, NULL, NULL, &self->centres, NULL, &unsized) == NMST_ERROR_VALUE);
    EXPECT(nmst_kmeans(points, NULL, NULL, &narrow, NULL, NULL) == NMST_ERROR_TYPE);
    EXPECT(nmst_kmeans(points, NULL, NULL, &self->centres, &self->weights, NULL) == NMST_ERROR_TYPE);
    EXPECT_OK(nmst_kmeans(points, NULL, NULL, &self->centres, NULL, NULL));
}

typedef struct {
    fit all;
    nmst_kmeans_result results[CLOUDS];
} batch;

static nmst_status batch_run(void *context) {
    batch *self = context;
    fit *all = &self->all;
    return nmst_kmeans(&all->points, &all->options, NULL, &all->centres, &all->labels, self->results);
}

static void fail_batch(const char *device_name, nmst_metric metric) {
    enum {
        N = 20,
        K = 3
    };
    batch self = {fit_new(device_name, NMST_FLOAT32, CLOUDS * N, 5, CLOUDS * K), {NMST_KMEANS_RESULT_INIT}};
    self.all.options.clouds = CLOUDS;
    self.all.options.metric = metric;
    if (strcmp(device_name, "cpu") == 0 || strcmp(device_name, "cuda") == 0) {
        fail_each_allocation(batch_run, &self);
    }
    EXPECT_OK(batch_run(&self));
    for (i64 cloud = 0; cloud < CLOUDS; cloud++) {
        fit alone = self.all;
        alone.options.clouds = 0;
        alone.options.device = "cpu";
        alone.points = array_rows(&self.all.points, cloud * N, N);
        alone.centres = array_rows(&self.all.init, 0, K);
        i32 labels[N];
        alone.labels = nmst_host_array(labels, NMST_INT32, N, 1);
        EXPECT_OK(fit_run(&alone));
        EXPECT(!memcmp(alone.centres.data, array_at(&self.all.centres, cloud * K, 0),
                       (size_t)array_bytes(&alone.centres)));
        EXPECT(!memcmp(alone.labels.data, array_at(&self.all.labels, cloud * N, 0), N * sizeof(i32)));
        EXPECT(alone.result.inertia == self.results[cloud].inertia);
    }
    self.all.options.clouds = CLOUDS + 1;
    EXPECT(batch_run(&self) == NMST_ERROR_VALUE);
    fit_free(&self.all);
}

/* Under each limit, a fit is refused, or keeps to it and finds the same centres. */
static void sweep_limits(fit *self, i64 least, i64 most) {
    nmst_array expected = new_array(self->centres.type, self->centres.rows, self->centres.columns);
    self->options.init = &self->init;
    EXPECT_OK(nmst_kmeans(&self->points, &self->options, NULL, &expected, NULL, NULL));
    nmst_status status = NMST_ERROR_MEMORY;
    for (self->call.memory = least; self->call.memory <= most; self->call.memory += self->call.memory / 4) {
        i64 held = memory_in_use();
        memory_take_peak();
        status = nmst_kmeans(&self->points, &self->options, &self->call, &self->centres, NULL, NULL);
        EXPECT(status == NMST_OK || status == NMST_ERROR_MEMORY);
        EXPECT(status != NMST_OK || memory_take_peak() - held <= self->call.memory);
        EXPECT(status != NMST_OK || !memcmp(expected.data, self->centres.data, (size_t)array_bytes(&expected)));
    }
    EXPECT_OK(status);
    free(expected.data);
    fit_free(self);
}

static void keep_to_limits(void) {
    fit many = fit_new("cpu", NMST_FLOAT32, 200 * 20, 16, 200 * 16);
    many.options.clouds = 200;
    sweep_limits(&many, 100000, 200000); /* less than all the centres take */

    fit cosine = fit_new("cpu", NMST_FLOAT32, 1500, 20, 24);
    cosine.options.metric = NMST_METRIC_COSINE;
    sweep_limits(&cosine, 20000, 1000000);

    fit apart = fit_new("cpu", NMST_FLOAT32, 2000, 20, 24);
    apart.points.rows = 1000;
    apart.points.row_stride *= 2;
    sweep_limits(&apart, 20000, 2000000);
}

int main(int count, char **arguments) {
    const char *name = device_or_skip(count, arguments);
    bool is_cpu = strcmp(name, "cpu") == 0;

    set_variable("NEARMOST_FILTER", "float32");
    fit dense = fit_new(name, NMST_FLOAT32, 140, 19, 5);
    EXPECT_OK(fit_run(&dense));
    fit_verify(&dense);
    if (is_cpu || strcmp(name, "cuda") == 0) {
        fail_fit(&dense);
    }
    fit_free(&dense);
    set_variable("NEARMOST_FILTER", "");

    fit small = fit_new(name, NMST_FLOAT64, 24, 2, is_cpu ? 6 : 2);
    small.options.weights = &small.weights;
    small.options.n_init = is_cpu ? 2 : 1;
    small.options.max_iter = is_cpu ? 3 : 1;
    fail_fit(&small);
    refuse(&small);
    if (is_cpu) {
        small.options.refine = true;
        small.options.n_init = small.options.max_iter = 1;
        fail_fit(&small);
    }
    fit_free(&small);

    /* The CPU packs rows that lie apart. */
    fit apart = fit_new("cpu", NMST_FLOAT32, 48, 9, 3);
    apart.points.rows = apart.labels.rows = 24;
    apart.points.row_stride *= 2;
    fail_fit(&apart);
    fit_free(&apart);

    fail_batch(name, NMST_METRIC_EUCLIDEAN);
    fail_batch(name, NMST_METRIC_COSINE);
    if (is_cpu) {
        keep_to_limits();
    }

    fit few = fit_new(name, NMST_FLOAT32, 300, 3, 6);
    few.options.weights = &few.weights;
    drive_chunks(&few);
    few.options.init = &few.init;
    drive_chunks(&few);
    EXPECT_OK(fit_run(&few));
    fit_verify(&few);
    limit_and_cancel(&few, is_cpu ? 12000 : 2 << 20);
    /* The limit makes the points stream. */
    if (is_cpu || strcmp(name, "cuda") == 0) {
        fail_fit(&few);
    }
    fit_free(&few);

    /* Threads, with their own sums and then with shared ones. */
    for (int d = 3; is_cpu && d < 40; d += 30) {
        fit large = fit_new(name, NMST_FLOAT32, 6000, d, 48);
        large.call.threads = 4;
        EXPECT_OK(fit_run(&large));
        fit_verify(&large);
        large.options.init = &large.init;
        limit_and_cancel(&large, d == 3 ? 100000 : 600000);
        fit_free(&large);
    }
    return 0;
}
