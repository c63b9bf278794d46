#include "support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef _WIN32
#include <windows.h>
#endif

#include "base/memory.h"

enum {
    SKIPPED = 77,
    VERIFIED_ROWS = 40
};

void expect_at(bool holds, const char *text, const char *file, int line) {
    if (!holds) {
        fprintf(stderr, "%s:%d: expected %s\nlast message: %s\n", file, line, text, nmst_message());
        _Exit(1);
    }
}

static bool is_on_gpu_engine;

const char *device_or_skip(int count, char **arguments) {
    const char *device = count > 1 ? arguments[1] : "cpu";
    if (strcmp(device, "located") == 0) {
        located_install();
        device = "cuda";
    }
    if (nmst_device_check(device) != NMST_OK) {
        fprintf(stderr, "%s\n", nmst_message());
        _Exit(SKIPPED);
    }
    is_on_gpu_engine = strcmp(device, "cpu") != 0;
    return device;
}

void set_variable(const char *name, const char *value) {
#ifdef _WIN32
    wchar_t wide[2][OS_PATH_SIZE];
    MultiByteToWideChar(CP_UTF8, 0, name, -1, wide[0], OS_PATH_SIZE);
    MultiByteToWideChar(CP_UTF8, 0, value, -1, wide[1], OS_PATH_SIZE);
    EXPECT(SetEnvironmentVariableW(wide[0], wide[1]));
#else
    EXPECT(setenv(name, value, 1) == 0); /* NOLINT(concurrency-mt-unsafe): no other thread is at work */
#endif
}

nmst_array new_array(nmst_type type, int64_t rows, int64_t columns) {
    nmst_array array = nmst_host_array(NULL, type, rows, columns);
    array.data = calloc(1, (size_t)(rows * array.row_stride) + (rows == 0));
    EXPECT(array.data);
    return array;
}

static double random_unit(void) {
    static _Thread_local uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (double)(state >> 11) * 0x1p-53;
}

nmst_array random_points(nmst_type type, int64_t rows, int64_t columns) {
    nmst_array array = new_array(type, rows, columns);
    for (int64_t i = 0; i < rows * columns; i++) {
        double values[] = {random_unit(), 1e-7 * random_unit(), 0.5};
        if (type == NMST_FLOAT32) {
            ((float *)array.data)[i] = (float)values[i / columns % 3];
        } else {
            ((double *)array.data)[i] = values[i / columns % 3];
        }
    }
    return array;
}

nmst_array repeated(const double *value, int64_t rows) {
    nmst_array array = nmst_host_array(value, NMST_FLOAT64, rows, 1);
    array.row_stride = 0;
    return array;
}

void expect_farthest(const nmst_array *cloud, i64 start, const nmst_array *indices, i64 row, i64 shift) {
    double *gaps = new_array(NMST_FLOAT64, cloud->rows, 1).data;
    for (i64 point = 0; point < cloud->rows; point++) {
        gaps[point] = isnan(oracle_squared(cloud, point, cloud, point, NULL)) ? -1 : INFINITY;
    }
    for (i64 rank = 0; rank < indices->columns; rank++) {
        i64 best = rank == 0 && start < cloud->rows && gaps[start] > 0 ? start : -1;
        for (i64 point = 0; point < cloud->rows; point++) {
            best = gaps[point] > (best < 0 ? -1 : gaps[best]) ? point : best;
        }
        EXPECT(element_load_index(host_at(indices, row, rank), indices->type) == (best < 0 ? -1 : best + shift));
        for (i64 point = 0; best >= 0 && point < cloud->rows; point++) {
            gaps[point] = point == best ? -1 : fmin(gaps[point], oracle_squared(cloud, point, cloud, best, NULL));
        }
    }
    free(gaps);
}

typedef struct {
    double squared;
    i64 key[4]; /* second, then the shift */
} image;

static int compare_images(const void *one, const void *other) {
    const image *a = one;
    const image *b = other;
    int order = (a->squared > b->squared) - (a->squared < b->squared);
    for (int i = 0; i < 4 && !order; i++) {
        order = (a->key[i] > b->key[i]) - (a->key[i] < b->key[i]);
    }
    return order;
}

static bool is_pair(const listed_pairs *listed, i64 first, image *tried) {
    const i64 *shift = tried->key + 1;
    i64 leading = shift[0] ? shift[0] : shift[1] ? shift[1] : shift[2];
    if (tried->key[0] == first ? leading == 0 || (listed->is_half && leading < 0)
                               : listed->is_half && tried->key[0] < first) {
        return false;
    }
    tried->squared = 0;
    for (i64 axis = 0; axis < listed->points.columns; axis++) {
        double v = (real_at(&listed->points, tried->key[0], axis) - real_at(&listed->points, first, axis)) +
                   (((double)shift[0] * listed->cell[0][axis] + (double)shift[1] * listed->cell[1][axis]) +
                    (double)shift[2] * listed->cell[2][axis]);
        tried->squared += v * v;
    }
    return (listed->is_squared ? tried->squared : sqrt(tried->squared)) <= listed->radius;
}

static void expect_pair(const listed_pairs *listed, i64 entry, i64 first, image wanted) {
    const nmst_array *distances = listed->distances;
    double distance = listed->is_squared ? wanted.squared : sqrt(wanted.squared);
    EXPECT(entry < listed->second->rows);
    EXPECT(!listed->first || real_at(listed->first, entry, 0) == (double)(listed->first_row + first));
    EXPECT(real_at(listed->second, entry, 0) == (double)(listed->first_row + wanted.key[0]));
    EXPECT(!distances ||
           real_at(distances, entry, 0) == (distances->type == NMST_FLOAT32 ? (float)distance : distance));
    for (i64 axis = 0; listed->shifts && axis < listed->points.columns; axis++) {
        EXPECT(real_at(listed->shifts, entry, axis) == (double)wanted.key[1 + axis]);
    }
}

i64 expect_pairs(const listed_pairs *listed, i64 entry) {
    i64 most[3];
    i64 tries = listed->points.rows;
    for (int k = 0; k < 3; k++) {
        most[k] =
            listed->cell[k][0] != 0 || listed->cell[k][1] != 0 || listed->cell[k][2] != 0 ? listed->most_shift : 0;
        tries *= 2 * most[k] + 1;
    }
    image *found = malloc((size_t)(tries + 1) * sizeof *found);
    EXPECT(found);
    for (i64 first = 0; first < listed->points.rows; first++) {
        size_t count = 0;
        for (i64 i = 0; i < tries; i++) {
            i64 rest = i;
            for (int k = 0; k < 3; rest /= 2 * most[k++] + 1) {
                found[count].key[1 + k] = rest % (2 * most[k] + 1) - most[k];
            }
            found[count].key[0] = rest;
            count += is_pair(listed, first, found + count);
        }
        qsort(found, count, sizeof *found, compare_images);
        for (size_t i = 0; i < count; i++) {
            expect_pair(listed, entry++, first, found[i]);
        }
    }
    free(found);
    return entry;
}

int fail_each_allocation(nmst_status (*attempt)(void *context), void *context) {
    EXPECT_OK(attempt(context)); /* builds what is kept for good */
    i64 held = memory_in_use();
    for (int failures = 0;; failures++) {
        memory_fail_after(failures);
        nmst_status status = attempt(context);
        bool was_spared = memory_failure_is_pending();
        memory_fail_after(-1);
        EXPECT(memory_in_use() == held);
        if (was_spared) {
            EXPECT(status == NMST_OK && failures > 0);
            return failures;
        }
        /* A GPU tries again with smaller batches, and the attempt then checks the answer. */
        EXPECT((status == NMST_OK && is_on_gpu_engine) ||
               (status == NMST_ERROR_MEMORY && strstr(nmst_message(), "memory")));
    }
}

trial trial_new(const char *device, nmst_method method, nmst_type type, int n, int m, int d, int k) {
    trial self = {.points = random_points(type, n, d),
                  .queries = random_points(type, m, d),
                  .mask = new_array(NMST_BOOL, n, 1),
                  .distances = new_array(NMST_FLOAT64, m, k),
                  .indices = new_array(NMST_INT64, m, k),
                  .offsets = new_array(NMST_INT64, m + 1, 1),
                  .options = NMST_INDEX_OPTIONS_INIT,
                  .call = NMST_CALL_OPTIONS_INIT};
    self.options.device = device;
    self.options.method = method;
    for (int i = 0; i < n; i++) {
        ((bool *)self.mask.data)[i] = random_unit() < 0.5;
    }
    return self;
}

void trial_free(trial *self) {
    free(self->points.data);
    free(self->queries.data);
    free(self->mask.data);
    free(self->distances.data);
    free(self->indices.data);
    free(self->offsets.data);
}

nmst_status trial_create(const trial *self, nmst_index **index) {
    return nmst_index_create(LOCATED(self->points), &self->options, &self->call, index);
}

nmst_status trial_fill(const trial *self, nmst_index *index) {
    nmst_radius_options options = {
        sizeof options, 0, LOCATED(*self->radii), self->is_masked ? LOCATED(self->mask) : NULL, 1, NULL};
    int64_t room = self->indices.rows * self->indices.columns;
    nmst_array distances = nmst_host_array(self->distances.data, NMST_FLOAT64, room, 1);
    nmst_array indices = nmst_host_array(self->indices.data, NMST_INT64, room, 1);
    return nmst_index_within(index, self->is_self ? NULL : LOCATED(self->queries), &options, &self->call,
                             LOCATED(self->offsets), LOCATED(distances), LOCATED(indices));
}

static nmst_status count_then_fill(const trial *self, nmst_index *index) {
    nmst_radius_options options = {
        sizeof options, 0, LOCATED(*self->radii), self->is_masked ? LOCATED(self->mask) : NULL, 1, NULL};
    const nmst_array *counts =
        LOCATED(nmst_host_array((int64_t *)self->offsets.data + 1, NMST_INT64, self->queries.rows, 1));
    int64_t total = 0;
    TRY(nmst_index_count(index, self->is_self ? NULL : LOCATED(self->queries), &options, &self->call, counts));
    TRY(nmst_offsets(counts, &self->call, LOCATED(self->offsets), &total));
    return trial_fill(self, index);
}

nmst_status trial_query(const trial *self, nmst_index *index) {
    if (self->radii) {
        return count_then_fill(self, index);
    }
    nmst_query_options options = NMST_QUERY_OPTIONS_INIT;
    options.squared = 1;
    options.mask = self->is_masked ? LOCATED(self->mask) : NULL;
    return nmst_index_query(index, self->is_self ? NULL : LOCATED(self->queries), &options, &self->call,
                            LOCATED(self->distances), LOCATED(self->indices));
}

nmst_status trial_run(const trial *self) {
    nmst_index *index = NULL;
    nmst_status status = trial_create(self, &index);
    status = status == NMST_OK ? trial_query(self, index) : status;
    nmst_index_destroy(index);
    return status;
}

/* Infinite for a point that is left out. */
static double oracle_distance(const trial *self, int64_t query, int64_t point) {
    if ((self->is_self && query == point) || (self->is_masked && ((const bool *)self->mask.data)[point])) {
        return INFINITY;
    }
    return oracle_squared(self->is_self ? &self->points : &self->queries, query, &self->points, point,
                          self->options.period);
}

static void verify_row(const trial *self, int64_t row, double *all) {
    const int64_t *offsets = self->offsets.data;
    int64_t first = self->radii ? offsets[row] : row * self->indices.columns;
    int64_t length = self->radii ? offsets[row + 1] - first : self->indices.columns;
    int64_t within = 0;
    for (int64_t point = 0; point < self->points.rows; point++) {
        all[point] = oracle_distance(self, row, point);
        within += self->radii && all[point] <= *(const double *)self->radii->data;
    }
    EXPECT(!self->radii || length == within);
    for (int64_t rank = 0; rank < length; rank++) {
        int64_t best = -1;
        double least = INFINITY;
        for (int64_t point = 0; point < self->points.rows; point++) {
            if (all[point] < least) {
                best = point;
                least = all[point];
            }
        }
        EXPECT(((const int64_t *)self->indices.data)[first + rank] == best);
        EXPECT(((const double *)self->distances.data)[first + rank] == least);
        if (best >= 0) {
            all[best] = INFINITY;
        }
    }
}

void trial_verify(const trial *self) {
    nmst_array all = new_array(NMST_FLOAT64, self->points.rows, 1);
    for (int64_t row = self->indices.rows - 1; row >= 0; row -= 1 + self->indices.rows / VERIFIED_ROWS) {
        verify_row(self, row, all.data);
    }
    free(all.data);
    memset(self->indices.data, 0, (size_t)(self->indices.rows * self->indices.row_stride));
}
