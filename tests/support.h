/* What the C tests share: checks, random data and a brute-force oracle. */
#ifndef TESTS_SUPPORT_H
#define TESTS_SUPPORT_H

#include "base/array.h"
#include "device/located.h"

void expect_at(bool holds, const char *text, const char *file, int line);
#define EXPECT(condition) expect_at(condition, #condition, __FILE__, __LINE__)
#define EXPECT_OK(call) EXPECT((call) == NMST_OK)

/* The device named on the command line. Exits with CTest's code for a skip if it is absent.
 * "located" stands for the "cuda" of device/located.h. */
const char *device_or_skip(int count, char **arguments);

/* Sets a variable of the environment. An empty one counts as unset. */
void set_variable(const char *name, const char *value);

/* A zeroed, packed host array, to be freed by its `data`. */
nmst_array new_array(nmst_type type, int64_t rows, int64_t columns);

/* float32 or float64 values in [0, 1). A third of the rows are a tight clump, and a third are duplicates. */
nmst_array random_points(nmst_type type, int64_t rows, int64_t columns);

/* A view that repeats one number. */
nmst_array repeated(const double *value, int64_t rows);

/* An element of an array on the host, or on the located device. */
INLINE u8 *host_at(const nmst_array *array, i64 row, i64 column) {
    return host_address(array_at(array, row, column));
}

INLINE double real_at(const nmst_array *array, i64 row, i64 column) {
    return element_load(host_at(array, row, column), array->type);
}

/* The reference distance. NaN if either row is invalid. `period` may be NULL. */
double oracle_squared(const nmst_array *x, i64 row, const nmst_array *y, i64 other_row, const nmst_array *period);

/* Compares one row of `indices` with the farthest points of a cloud, whose numbers start from `shift`. */
void expect_farthest(const nmst_array *cloud, i64 start, const nmst_array *indices, i64 row, i64 shift);

/* The pairs of one cloud, as nmst_pairs_write gave them. `second` is there; the other outputs may be NULL. */
typedef struct {
    nmst_array points;
    i64 first_row;     /* of the cloud, among all */
    double cell[3][3]; /* zeros for an open axis */
    i64 most_shift;    /* no pair needs more */
    double radius;
    bool is_squared;
    bool is_half;
    const nmst_array *first;
    const nmst_array *second;
    const nmst_array *distances;
    const nmst_array *shifts;
} listed_pairs;

/* Compares the outputs, from `entry` on, with plain loops. Returns the entry after the cloud's. */
i64 expect_pairs(const listed_pairs *listed, i64 entry);

/* Runs `attempt` with its first allocation failing, then its second, and so on until it succeeds. Each failure must be
 * reported, and must leak nothing. Returns how many there were. */
int fail_each_allocation(nmst_status (*attempt)(void *context), void *context);

/* One search, with its inputs and the room for its answers. With the located driver, the calls get them on its device.
 */
typedef struct {
    nmst_array points;
    nmst_array queries;
    nmst_array mask;
    nmst_array distances;
    nmst_array indices;
    nmst_index_options options;
    nmst_call_options call;
    bool is_masked;
    bool is_self;
    const nmst_array *radii; /* squared; makes it a search by radius, whose rows hold k entries on average at most */
    nmst_array offsets;
} trial;

trial trial_new(const char *device, nmst_method method, nmst_type type, int n, int m, int d, int k);
void trial_free(trial *self);
nmst_status trial_create(const trial *self, nmst_index **index);
nmst_status trial_query(const trial *self, nmst_index *index);
/* The second half of a search by radius, with the trial's offsets as they are. */
nmst_status trial_fill(const trial *self, nmst_index *index);
/* Creates an index, queries it and destroys it. */
nmst_status trial_run(const trial *self);
/* Compares a sample of the answers with the oracle, then wipes them all. */
void trial_verify(const trial *self);

#endif
