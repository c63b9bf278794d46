/* Small searches that reach every kernel, for the sanitizers and Oclgrind. The Python suite holds the wide cases. */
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

static const search_case cases[] = {
    {NMST_FLOAT32, 0, 3, 3, 2, true, false},      {NMST_FLOAT32, 1, 1, 1, 3, false, true},
    {NMST_FLOAT32, 4200, 33, 3, 1, false, false}, {NMST_FLOAT32, 90, 1030, 2, 5, true, false},
    {NMST_FLOAT64, 150, 150, 3, 4, true, true},   {NMST_FLOAT32, 1500, 2, 6, 70, false, false},
    {NMST_FLOAT64, 300, 5, 19, 2, false, false},
};

static void search_places(const char *device, nmst_method method) {
    const float lon[] = {179, -179, 0, 999};
    const float lat[] = {0, 0, 0, 0};
    int64_t found[4] = {0};
    nmst_places places = {nmst_host_array(lon, NMST_FLOAT32, 2, 2), nmst_host_array(lat, NMST_FLOAT32, 2, 2)};
    nmst_array indices = nmst_host_array(found, NMST_INT64, 4, 1);
    nmst_index_options options = {sizeof options, device, method, NMST_INVALID_RAISE, 1};
    nmst_index *index = NULL;
    EXPECT_OK(nmst_geo_index_create(&places, &options, NULL, &index));
    EXPECT_OK(nmst_geo_index_query(index, NULL, NULL, NULL, NULL, &indices));
    EXPECT(found[0] == 1 && found[1] == 0 && found[2] == 0 && found[3] == -1);
    nmst_index_destroy(index);
}

int main(int count, char **arguments) {
    const char *device = device_or_skip(count, arguments);
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        for (nmst_method method = NMST_METHOD_TREE; method <= NMST_METHOD_BRUTE; method++) {
            search_case next = cases[i];
            trial search = trial_new(device, method, next.type, next.n, next.m, next.d, next.k);
            search.is_masked = next.is_masked;
            search.is_self = next.is_self;
            EXPECT_OK(trial_run(&search));
            trial_verify(&search);
            trial_free(&search);
        }
    }
    search_places(device, NMST_METHOD_TREE);
    search_places(device, NMST_METHOD_BRUTE);
    return 0;
}
