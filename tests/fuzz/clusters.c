/* k-means. */
#include <string.h>

#include "cases.h"

static void check_labels(const nmst_array *points, const nmst_array *weights, const nmst_array *centres,
                         const nmst_array *labels, double found_inertia) {
    double inertia = 0;
    for (i64 row = 0; row < points->rows; row++) {
        ranked best = {INFINITY, -1};
        for (i64 centre = 0; centre < centres->rows; centre++) {
            double squared = oracle_squared(points, row, centres, centre, NULL);
            best = squared < best.squared ? (ranked){squared, centre} : best;
        }
        EXPECT(!labels || index_at(labels, row, 0) == best.index);
        inertia += (weights ? real_at(weights, row, 0) : 1) * best.squared;
    }
    EXPECT(is_close(found_inertia, inertia, 1e-11, 0));
}

/* One CPU thread with no limit must give the same bits. */
static nmst_kmeans_result check_centres(const nmst_array *points, nmst_kmeans_options options,
                                        const nmst_array *centres) {
    nmst_call_options alone = NMST_CALL_OPTIONS_INIT;
    nmst_kmeans_result result = NMST_KMEANS_RESULT_INIT;
    draw_at(NMST_HOST);
    nmst_array plain = draw_output(centres->type, centres->rows, centres->columns);
    alone.threads = 1;
    options.device = "cpu";
    options.weights = options.weights ? ON_HOST(*options.weights) : NULL;
    options.init = options.init ? ON_HOST(*options.init) : NULL;
    EXPECT_OK(nmst_kmeans(ON_HOST(*points), &options, &alone, &plain, NULL, &result));
    for (i64 i = 0; i < array_size(centres); i++) {
        i64 d = centres->columns;
        EXPECT(real_at(centres, i / d, i % d) == real_at(&plain, i / d, i % d));
    }
    EXPECT(result.n_iter <= options.max_iter && result.n_distinct >= 1 && result.n_distinct <= centres->rows);
    return result;
}

static const nmst_array *draw_weights(i64 n) {
    double most = draw_one_in(4) ? 1e-30 : 10;
    nmst_type type = draw_type();
    return bent(draw_between(type <= NMST_BFLOAT16 || draw_folly() ? type : NMST_FLOAT64, n, 1, most / 1000, most));
}

static bool have_directions(const nmst_array *rows) {
    for (i64 row = 0; row < rows->rows; row++) {
        double norm = 0;
        for (i64 axis = 0; axis < rows->columns; axis++) {
            norm += real_at(rows, row, axis) * real_at(rows, row, axis);
        }
        if (norm == 0) {
            return false;
        }
    }
    return true;
}

/* Batches and the cosine are checked against each cloud alone, on one CPU thread. */
static void fuzz_batch(const char *device) {
    enum {
        MOST_FITS = 5
    };
    nmst_kmeans_options options = NMST_KMEANS_OPTIONS_INIT;
    nmst_kmeans_result results[MOST_FITS] = {NMST_KMEANS_RESULT_INIT};
    i64 clouds = draw_size(1, MOST_FITS);
    i64 d = draw_size(1, 40);
    i64 n = draw_size(1, 2000 / d / clouds);
    i64 k = draw_size(1, MIN(n, 20));
    nmst_array points = draw_points(draw_type(), clouds * n, d);
    nmst_array init = draw_points(points.type, clouds * k, d);
    nmst_array centres = on_host(draw_output(NMST_FLOAT64, clouds * k, d));
    options.device = draw_device(device);
    options.init = draw_one_in(2) ? &init : NULL;
    options.seeding = (nmst_seeding)draw_below(2);
    options.max_iter = draw_size(0, 8);
    options.refine = draw_one_in(6);
    bool is_cosine = draw_one_in(3) && have_directions(&points) && have_directions(&init);
    options.metric = is_cosine ? NMST_METRIC_COSINE : NMST_METRIC_EUCLIDEAN;
    options.clouds = clouds;
    if (succeeded(nmst_kmeans(&points, &options, draw_call(), &centres, NULL, results))) {
        options.clouds = 0;
        for (i64 cloud = 0; cloud < clouds; cloud++) {
            nmst_array rows = array_rows(ON_HOST(points), cloud * n, n);
            nmst_array own_init = array_rows(ON_HOST(init), cloud * k, k);
            nmst_array own = array_rows(&centres, cloud * k, k);
            options.init = options.init ? &own_init : NULL;
            nmst_kmeans_result alone = check_centres(&rows, options, &own);
            EXPECT(alone.inertia == results[cloud].inertia && alone.n_iter == results[cloud].n_iter);
        }
    }
}

static void fuzz_fit(const char *device) {
    const nmst_kmeans_options defaults = NMST_KMEANS_OPTIONS_INIT;
    nmst_kmeans_options options = defaults;
    i64 d = draw_size(1, 70);
    i64 n = draw_size(1, MIN(3000, 10000 / d));
    i64 k = draw_size(1, MIN(n, 70));
    nmst_array drawn = draw_points(draw_type(), n, d);
    nmst_type init_type = draw_one_in(2) ? drawn.type : draw_type();
    options.device = draw_device(device);
    options.weights = draw_one_in(3) ? draw_weights(n) : NULL;
    options.init = draw_one_in(3) ? bent(draw_points(init_type, k, d)) : NULL;
    options.seeding = (nmst_seeding)draw_integer(draw_below(2));
    options.n_init = draw_folly() ? -draw_below(2) : 1 + draw_one_in(4);
    options.max_iter = draw_integer(draw_size(0, 8));
    options.tol = draw_real(draw_one_in(2) ? 0 : 1e-2);
    options.seed = (u64)draw_below(INT64_MAX);
    options.refine = draw_one_in(4);
    const nmst_kmeans_options *given = draw_options(&options, &defaults);
    bool is_wide = element_is_wide(drawn.type) || element_is_wide(init_type) || draw_one_in(4);
    const nmst_array *points = bent_or_null(drawn);
    nmst_array room = draw_output(is_wide ? NMST_FLOAT64 : NMST_FLOAT32, k, d);
    /* A device takes only packed centres. */
    const nmst_array *centres = bent_or_null(array_is_packed(&room) || draw_folly() ? room : on_host(room));
    const nmst_array *labels = draw_one_in(5) ? NULL : bent(draw_output(draw_index_type(), n, 1));
    const nmst_kmeans_result empty = NMST_KMEANS_RESULT_INIT;
    nmst_kmeans_result whole = empty;
    nmst_kmeans_result *result = draw_options(&whole, &empty);
    if (succeeded(nmst_kmeans(points, given, draw_call(), centres, labels, result))) {
        nmst_kmeans_result plain = check_centres(points, options, centres);
        check_labels(points, options.weights, centres, labels, plain.inertia);
        plain.size = result ? result->size : 0;
        EXPECT(!result || !memcmp(result, &plain, plain.size));
    }
}

void fuzz_kmeans(const char *device) {
    (draw_one_in(4) ? fuzz_batch : fuzz_fit)(device);
}
