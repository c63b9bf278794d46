/* Small clouds that reach every kernel, for the sanitizers; then failing allocations, limits and cancelling. */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "support.h"

typedef struct {
    nmst_array points;
    nmst_array indices;
    nmst_farthest_options options;
    nmst_call_options call;
} sampling;

static sampling sampling_new(const char *device, nmst_type type, i64 clouds, i64 n, i64 d, i64 count) {
    sampling self = {random_points(type, clouds * n, d), new_array(NMST_INT32, clouds, count),
                     NMST_FARTHEST_OPTIONS_INIT, NMST_CALL_OPTIONS_INIT};
    self.options.device = device;
    self.options.clouds = clouds;
    self.options.start = n / 2;
    return self;
}

static void sampling_free(sampling *self) {
    free(self->points.data);
    free(self->indices.data);
}

static nmst_status run_and_verify(void *context) {
    const sampling *self = context;
    i64 n = self->points.rows / self->options.clouds;
    memset(self->indices.data, 0x7F, (size_t)array_bytes(&self->indices));
    TRY(nmst_farthest_points(LOCATED(self->points), &self->options, &self->call, LOCATED(self->indices)));
    for (i64 cloud = 0; cloud < self->options.clouds; cloud++) {
        nmst_array rows = array_rows(&self->points, cloud * n, n);
        expect_farthest(&rows, self->options.start, &self->indices, cloud, 0);
    }
    return NMST_OK;
}

static int stop(const nmst_progress *progress) {
    return progress->done > 0;
}

static void limit_and_cancel(sampling *self, i64 memory) {
    self->call.memory = memory;
    self->call.threads = 3;
    i64 before = memory_in_use();
    memory_take_peak();
    EXPECT_OK(run_and_verify(self));
    EXPECT(memory_take_peak() - before <= memory);
    before = memory_in_use();
    self->call.progress = stop;
    EXPECT(run_and_verify(self) == NMST_CANCELLED);
    self->call.memory = 100;
    EXPECT(run_and_verify(self) == NMST_ERROR_MEMORY);
    EXPECT(memory_in_use() == before);
}

int main(int count, char **arguments) {
    const char *device = device_or_skip(count, arguments);
    sampling cases[] = {
        sampling_new(device, NMST_FLOAT32, 3, 300, 3, 20), sampling_new(device, NMST_FLOAT64, 2, 4100, 2, 64),
        sampling_new(device, NMST_FLOAT32, 1, 700, 100, 4), sampling_new(device, NMST_FLOAT32, 1, 9000, 8, 64),
        sampling_new(device, NMST_FLOAT64, 40, 5, 9, 7)};
    const i64 limits[] = {20000, 600000, 400000, 500000, 12000};
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        EXPECT(fail_each_allocation(run_and_verify, cases + i) > 0);
        limit_and_cancel(cases + i, limits[i]);
        sampling_free(cases + i);
    }
    return 0;
}
