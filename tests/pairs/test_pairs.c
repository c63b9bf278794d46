/* Small cells that reach every kernel, for the sanitizers; then failing allocations, limits and cancelling. */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "support.h"

typedef struct {
    listed_pairs listed;
    nmst_pairs_options options;
    nmst_call_options call;
} listing;

static nmst_status write_and_verify(listing *self, const nmst_pairs *pairs, i64 count) {
    listed_pairs *listed = &self->listed;
    nmst_array out[] = {new_array(NMST_INT64, count, 1), new_array(NMST_INT32, count, 1),
                        new_array(NMST_FLOAT64, count, 1), new_array(NMST_INT32, count, listed->points.columns)};
    i64 before = memory_in_use();
    memory_take_peak();
    nmst_status status =
        nmst_pairs_write(pairs, &self->call, LOCATED(out[0]), LOCATED(out[1]), LOCATED(out[2]), LOCATED(out[3]));
    EXPECT(self->call.memory == NMST_DEFAULT || memory_take_peak() - before <= self->call.memory);
    listed->first = out;
    listed->second = out + 1;
    listed->distances = out + 2;
    listed->shifts = out + 3;
    EXPECT(status != NMST_OK || expect_pairs(listed, 0) == count);
    for (int i = 0; i < 4; i++) {
        free(out[i].data);
    }
    return status;
}

static nmst_status run_and_verify(void *context) {
    listing *self = context;
    i64 d = self->listed.points.columns;
    nmst_array cell = nmst_host_array(self->listed.cell, NMST_FLOAT64, d, d);
    cell.row_stride = sizeof self->listed.cell[0];
    nmst_pairs_options options = self->options;
    options.cell = self->listed.most_shift ? &cell : NULL;
    options.radius = self->listed.radius;
    options.half = self->listed.is_half;
    nmst_pairs *pairs = NULL;
    int64_t count = 0;
    TRY(nmst_pairs_create(LOCATED(self->listed.points), &options, &self->call, &pairs, &count));
    EXPECT(count > 0);
    nmst_status status = write_and_verify(self, pairs, count);
    nmst_pairs_destroy(pairs);
    return status;
}

static int stop(const nmst_progress *progress) {
    return progress->done > 0;
}

static void fail_limit_and_cancel(listing *self, i64 memory) {
    EXPECT(fail_each_allocation(run_and_verify, self) > 0);
    i64 before = memory_in_use();
    self->call.memory = memory;
    self->call.threads = 3;
    EXPECT_OK(run_and_verify(self));
    self->call.progress = stop;
    EXPECT(run_and_verify(self) == NMST_CANCELLED);
    self->call.progress = NULL;
    self->call.memory = 100;
    EXPECT(run_and_verify(self) == NMST_ERROR_MEMORY);
    EXPECT(memory_in_use() == before);
}

typedef struct {
    nmst_index *index;
    nmst_radius_options options;
    nmst_call_options call;
    nmst_array offsets;
    nmst_array indices;
} filling;

static nmst_status fill(void *context) {
    const filling *self = context;
    return nmst_index_within(self->index, NULL, &self->options, &self->call, LOCATED(self->offsets), NULL,
                             LOCATED(self->indices));
}

/* A search by radius that goes to the cell list trusts the caller's offsets no more than any other. */
static void refuse_wrong_offsets(const char *device) {
    const i64 side = 96;
    char said[2048];
    nmst_array points = new_array(NMST_FLOAT32, side * side, 2);
    for (i64 row = 0; row < points.rows; row++) {
        i64 line = row / side;
        memcpy(array_at(&points, row, 0), (float[2]){(float)line, (float)(row % side)}, 2 * sizeof(float));
    }
    nmst_index_options options = NMST_INDEX_OPTIONS_INIT;
    nmst_array period = repeated(&(double){(double)side}, 1);
    options.device = device;
    options.period = &period;
    filling self = {NULL, NMST_RADIUS_OPTIONS_INIT, NMST_CALL_OPTIONS_INIT, new_array(NMST_INT64, points.rows + 1, 1),
                    new_array(NMST_INT32, 12 * points.rows, 1)};
    self.options.radius = 2;
    self.call.explanation = said;
    self.call.explanation_size = sizeof said;
    EXPECT_OK(nmst_index_create(LOCATED(points), &options, NULL, &self.index));
    i64 *offsets = self.offsets.data;
    const i64 errors[] = {1, -12, 13, 5000, -100000, INT64_MAX / 2, 0};
    for (size_t i = 0; i < sizeof errors / sizeof errors[0]; i++) {
        for (i64 row = 0; row <= points.rows; row++) {
            i64 shifted = row == 70 ? errors[i] : 0;
            /* With the largest error that fits, row 69 is long, and those that it covers are empty. */
            offsets[row] = errors[i] == 5000 && row >= 70 ? MAX(12 * row, (i64)5840) : 12 * row + shifted;
        }
        EXPECT(fill(&self) == (errors[i] ? NMST_ERROR_VALUE : NMST_OK));
    }
    EXPECT(strstr(said, "method: cells"));
    EXPECT(real_at(&self.indices, 0, 0) == 1 && real_at(&self.indices, 1, 0) == (double)side - 1);
    EXPECT(fail_each_allocation(fill, &self) > 0);
    nmst_index_destroy(self.index);
    free(points.data);
    free(self.offsets.data);
    free(self.indices.data);
}

int main(int count, char **arguments) {
    const char *device = device_or_skip(count, arguments);
    /* For Oclgrind, which has time to run each case once. */
    bool is_brief = count > 2 && strcmp(arguments[2], "brief") == 0;
    /* A skewed cell with points outside it, open space, and rows too long for a GPU's shared memory. */
    const listed_pairs cases[] = {{random_points(NMST_FLOAT64, is_brief ? 24 : 70, 3),
                                   .cell = {{0.9, 0, 0}, {0.1, 0.8, 0}, {0.1, -0.1, 0.9}}, .most_shift = 2,
                                   .radius = 0.3},
                                  {random_points(NMST_FLOAT32, is_brief ? 66 : 150, 2), .radius = 0.1, .is_half = true},
                                  {random_points(NMST_FLOAT64, is_brief ? 1 : 3, 2), .cell = {{1, 0}, {0, 1}},
                                   .most_shift = 24, .radius = is_brief ? 22.3 : 13.5}};
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        listing self = {.listed = cases[i], .options = NMST_PAIRS_OPTIONS_INIT, .call = NMST_CALL_OPTIONS_INIT};
        self.options.device = device;
        if (is_brief) {
            EXPECT_OK(run_and_verify(&self));
        } else {
            fail_limit_and_cancel(&self, i < 2 ? 40000 : 150000);
        }
        free(self.listed.points.data);
    }
    if (!is_brief) {
        refuse_wrong_offsets(device);
    }
    return 0;
}
