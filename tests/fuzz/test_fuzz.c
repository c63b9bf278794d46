/* A seeded fuzzer over the public calls: test_fuzz DEVICE [CASES [FIRST SEED]]. A failure names its seed. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cpu/product/packing.h"
#include "fuzz/cases.h"

enum {
    USUAL_CASES = 500
};

static void draw_environment(void) {
    static const filter_kind filters[] = {FILTER_BEST,    FILTER_BEST,  FILTER_OFF,
                                          FILTER_FLOAT32, FILTER_INT16, FILTER_INT8};
    static const char *const rooms[] = {"", "", "", "100000"};
    const isa_level sets[] = {isa_best(), ISA_GENERIC, isa_is_present(ISA_NEON) ? ISA_NEON : ISA_AVX2};
    isa_level set = isa_best() != ISA_GENERIC ? sets[draw_below(3)] : ISA_GENERIC;
    filter_kind filter = filters[draw_below(set == ISA_GENERIC ? 4 : 6)];
    set_variable("NEARMOST_ISA", isa_name(set));
    set_variable("NEARMOST_FILTER",
                 filter_name(packing_is_named(filter) ? packing_offered(packing_kernels(set), filter) : filter));
    set_variable("NEARMOST_INDEX_MEMORY", rooms[draw_below(4)]);
}

static void fuzz_settings(const char *name) {
    const nmst_device_info empty = NMST_DEVICE_INFO_INIT;
    nmst_device_info whole = empty;
    nmst_device_info *info = draw_options(&whole, &empty);
    int32_t count = 0;
    int32_t position = (int32_t)draw_integer(0);
    EXPECT_OK(nmst_device_count(&count));
    if (nmst_device_get(position, info) == NMST_OK) {
        EXPECT(position >= 0 && position < count);
        EXPECT(position > 0 || info->size < sizeof *info || (!strcmp(info->name, "cpu") && !info->is_gpu));
    }
    const char *drawn = draw_device(name);
    EXPECT((nmst_device_check(drawn) == NMST_OK) == (!drawn || drawn == name || !strcmp(drawn, "auto")));
    int64_t threads = draw_integer(2);
    EXPECT((nmst_threads_set(threads) == NMST_OK) == (threads > 0 || threads == NMST_DEFAULT));
    EXPECT(nmst_threads_get(&threads) == NMST_OK && threads > 0);
    EXPECT_OK(nmst_threads_set(NMST_DEFAULT));
}

int main(int count, char **arguments) {
    static void (*const kinds[])(const char *) = {
        fuzz_points, fuzz_clouds,   fuzz_points,   fuzz_points, fuzz_points,   fuzz_places,
        fuzz_places, fuzz_matrix,   fuzz_matrix,   fuzz_kmeans, fuzz_kmeans,   fuzz_blend,
        fuzz_grid,   fuzz_settings, fuzz_farthest, fuzz_pairs,  fuzz_bilinear, fuzz_aggregate};
    const char *name = device_or_skip(count, arguments);
    i64 cases = count > 2 ? strtoll(arguments[2], NULL, 10) : USUAL_CASES;
    i64 first = count > 3 ? strtoll(arguments[3], NULL, 10) : 0;
    for (i64 seed = first; seed < first + cases; seed++) {
        /* A sanitizer ends the process without a word from the test. */
        fprintf(stderr, "seed %lld\r", (long long)seed);
        case_begin((u64)seed);
        draw_environment();
        kinds[draw_below(sizeof kinds / sizeof kinds[0])](name);
        case_end();
    }
    printf("%lld cases, in which %lld calls succeeded\n", (long long)cases, (long long)success_count());
    EXPECT(cases < USUAL_CASES || success_count() > cases);
    return 0;
}
