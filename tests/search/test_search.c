/* Small searches that reach every kernel, for the sanitizers and Oclgrind. The Python suite holds the wide cases. */
#include <stdlib.h>
#include <string.h>

#include "device/devices.h"
#include "support.h"

typedef struct {
    nmst_type type;
    int n;
    int m;
    int d;
    int k;
    bool is_masked;
    bool is_self;
} search_case;

enum {
    FILTERED_POINTS = 1030,
    FEWEST_TALLIED = 12
};

static const search_case cases[] = {
    {NMST_FLOAT32, 0, 3, 3, 2, true, false},      {NMST_FLOAT32, 1, 1, 1, 3, false, true},
    {NMST_FLOAT32, 4200, 33, 3, 1, false, false}, {NMST_FLOAT32, 90, 1030, 2, 5, true, false},
    {NMST_FLOAT64, 150, 150, 3, 4, true, true},   {NMST_FLOAT32, 1500, 2, 6, 70, false, false},
    {NMST_FLOAT64, 300, 5, 19, 2, false, false},  {NMST_FLOAT32, FILTERED_POINTS, 3, 4, 2, true, false},
};

/* A GPU selects these: in registers, and by a tally. With the mask, a team walks. */
static const search_case tree_cases[] = {{NMST_FLOAT32, 40, 40, 3, 5, false, true},
                                         {NMST_FLOAT32, 70, 2, 3, 20, false, false},
                                         {NMST_FLOAT32, 170, 1, 2, 170, true, false}};

static const search_case scanned_cases[] = {{NMST_FLOAT32, 150, 3, 3, 1, false, false},
                                            {NMST_FLOAT32, 40, 40, 20, 2, true, true},
                                            {NMST_FLOAT64, 140, 2, 2, 5, false, false},
                                            {NMST_FLOAT32, 260, 1, 2, 258, true, false}};

/* Oclgrind is slow to build a tree or to sort a long row, so there are few of either. */
static const struct {
    search_case shape;
    double squared_radius;
    double period;
    bool is_for_trees;
} ball_cases[] = {
    {{NMST_FLOAT32, 0, 2, 3, 2, false, false}, 1, 1, false},
    {{NMST_FLOAT32, 260, 1, 3, 260, false, false}, 1, 1, true}, /* a row that is merged twice */
    {{NMST_FLOAT32, 12, 12, 2, 12, true, true}, 0.05, 0.7, true},
    {{NMST_FLOAT64, FILTERED_POINTS, 1, 5, 400, false, false}, 1e-15, INFINITY, false},
};

static void choose_filter(const char *name, const char *filter) {
    if (strcmp(name, "cpu") != 0) {
        set_variable("NEARMOST_FILTER", filter);
    }
}

/* A GPU would otherwise scan all of these. */
static trial trial_of(const char *name, nmst_method method, search_case shape) {
    choose_filter(name, shape.n == FILTERED_POINTS ? "float32" : "off");
    trial attempt = trial_new(name, method, shape.type, shape.n, shape.m, shape.d, shape.k);
    attempt.is_masked = shape.is_masked;
    attempt.is_self = shape.is_self;
    return attempt;
}

static void verify(trial attempt) {
    EXPECT_OK(trial_run(&attempt));
    trial_verify(&attempt);
    trial_free(&attempt);
}

static void search_balls(const char *name, nmst_method method) {
    for (size_t i = 0; i < sizeof ball_cases / sizeof ball_cases[0]; i++) {
        if (method == NMST_METHOD_TREE && !ball_cases[i].is_for_trees) {
            continue;
        }
        trial attempt = trial_of(name, method, ball_cases[i].shape);
        nmst_array period = repeated(&ball_cases[i].period, 1);
        nmst_array radii = repeated(&ball_cases[i].squared_radius, attempt.queries.rows);
        attempt.options.period = &period;
        nmst_index *index = NULL;
        EXPECT_OK(trial_create(&attempt, &index));
        if (attempt.is_self) {
            EXPECT_OK(trial_query(&attempt, index));
            trial_verify(&attempt);
        }
        attempt.radii = &radii;
        EXPECT_OK(trial_query(&attempt, index));
        trial_verify(&attempt);
        nmst_index_destroy(index);
        trial_free(&attempt);
    }
}

/* The public calls use these where the arrays are, so only CUDA arrays would reach a GPU's. */
static void wrap_and_accumulate(const char *name) {
    enum {
        ROWS = 600
    };
    device *target = NULL;
    call owner;
    EXPECT_OK(device_named(name, &target));
    EXPECT_OK(call_begin(&owner, NULL));
    const float values[] = {0.5F, -7, 7, NAN, -1, 1, -1e-30F, 2};
    const double period[] = {3, INFINITY};
    double inside[8] = {0};
    bool is_changed = true;
    nmst_array rows = nmst_host_array(values, NMST_FLOAT32, 1, 2);
    nmst_array wrapped = nmst_host_array(inside, NMST_FLOAT64, 4, 2);
    EXPECT(target->arrays->wrap(target, &owner, &rows, period, NULL, &is_changed) == NMST_OK && !is_changed);
    rows.rows = 4;
    EXPECT(target->arrays->wrap(target, &owner, &rows, period, &wrapped, &is_changed) == NMST_OK && is_changed);
    EXPECT(inside[0] == 0.5 && inside[1] == -7 && inside[2] == 1 && isnan(inside[3]) && inside[4] == 2 &&
           inside[6] == 0);

    int32_t each[ROWS];
    int64_t sums[ROWS + 1] = {0};
    int64_t total = 0;
    nmst_array counts = nmst_host_array(each, NMST_INT32, ROWS, 1);
    nmst_array offsets = nmst_host_array(sums, NMST_INT64, ROWS + 1, 1);
    for (int row = 0; row < ROWS; row++) {
        each[row] = row << 20;
    }
    EXPECT_OK(target->arrays->accumulate(target, &owner, &counts, &offsets, &total));
    for (int64_t row = 0; row <= ROWS; row++) {
        EXPECT(sums[row] == row * (row - 1) << 19);
    }
    EXPECT(total == sums[ROWS]);
    offsets = nmst_host_array(sums, NMST_INT32, ROWS + 1, 1);
    EXPECT(nmst_offsets(&counts, NULL, &offsets, &total) == NMST_ERROR_VALUE && strstr(nmst_message(), "int32"));
    each[300] = -1;
    EXPECT(target->arrays->accumulate(target, &owner, &counts, &offsets, &total) == NMST_OK && total == -1);
    call_end(&owner, NMST_OK);
}

static void search_places(const char *name, nmst_method method) {
    const float lon[] = {179, -179, 0, 999};
    const float lat[] = {0, 0, 0, 0};
    int64_t found[4] = {0};
    nmst_places places = {nmst_host_array(lon, NMST_FLOAT32, 2, 2), nmst_host_array(lat, NMST_FLOAT32, 2, 2)};
    nmst_array indices = nmst_host_array(found, NMST_INT64, 4, 1);
    nmst_index_options options = {sizeof options, name, method, NMST_INVALID_RAISE, 1, NULL, 0, NULL, 0};
    nmst_index *index = NULL;
    EXPECT_OK(nmst_geo_index_create(&places, &options, NULL, &index));
    EXPECT_OK(nmst_geo_index_query(index, NULL, NULL, NULL, NULL, &indices));
    EXPECT(found[0] == 1 && found[1] == 0 && found[2] == 0 && found[3] == -1);
    nmst_index_destroy(index);
}

int main(int count, char **arguments) {
    const char *name = device_or_skip(count, arguments);
    /* Oclgrind builds the kernels of selection in another way, so a second argument runs them alone, or leaves them
     * out. */
    const char *part = count > 2 ? arguments[2] : "";
    for (size_t i = 0; strcmp(part, "rest") != 0 && i < sizeof tree_cases / sizeof tree_cases[0]; i++) {
        verify(trial_of(name, NMST_METHOD_TREE, tree_cases[i]));
    }
    if (strcmp(part, "selection") == 0) {
        return 0;
    }
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        for (nmst_method method = NMST_METHOD_TREE; method <= NMST_METHOD_BRUTE; method++) {
            if (method != NMST_METHOD_TREE || cases[i].k < FEWEST_TALLIED || strcmp(part, "rest") != 0) {
                verify(trial_of(name, method, cases[i]));
            }
        }
    }
    if (strcmp(name, "cpu") != 0) {
        trial mutual = trial_of(name, NMST_METHOD_BRUTE, (search_case){NMST_FLOAT32, 5, 5, 4, 1, false, true});
        choose_filter(name, "float32");
        verify(mutual);
    }
    for (size_t i = 0; i < sizeof scanned_cases / sizeof scanned_cases[0]; i++) {
        trial attempt = trial_of(name, NMST_METHOD_BRUTE, scanned_cases[i]);
        choose_filter(name, "scan");
        verify(attempt);
    }
    for (nmst_method method = NMST_METHOD_TREE; method <= NMST_METHOD_BRUTE; method++) {
        search_places(name, method);
        search_balls(name, method);
    }
    wrap_and_accumulate(name);
    return 0;
}
