/* Creating indexes of points and of places, reading them back, and drawing their queries. */
#include <string.h>

#include "cases.h"

enum {
    MOST_ROWS = 6000
};

static nmst_index_options draw_index_options(const char *device) {
    nmst_index_options options = NMST_INDEX_OPTIONS_INIT;
    options.device = draw_device(device);
    options.method = (nmst_method)draw_integer(draw_below(3));
    options.invalid = (nmst_invalid)draw_integer(!draw_one_in(4));
    options.copy = draw_integer(draw_below(2));
    return options;
}

static void expect_same_elements(const nmst_array *found, const nmst_array *expected) {
    for (i64 i = 0; i < array_size(expected); i++) {
        i64 row = i / expected->columns;
        i64 column = i % expected->columns;
        EXPECT(!memcmp(host_at(found, row, column), host_at(expected, row, column), element_size(expected->type)));
    }
}

static nmst_array output_like(const nmst_array *array) {
    draw_at(NMST_HOST);
    nmst_array output = *bent(draw_output(array->type, array->rows, array->columns));
    draw_at(ANYWHERE);
    return output;
}

static const nmst_array *draw_period(const nmst_array *points) {
    double usual = array_size(points) ? fabs(real_at(points, 0, 0)) : 1;
    usual = usual > 1e-30 && usual < 1e30 ? usual : 1;
    i64 rows = draw_one_in(2) ? 1 : points->columns;
    draw_at(NMST_HOST);
    const nmst_array *period = bent(draw_between(draw_real_type(), rows, 1, usual / 4, usual * 4));
    draw_at(ANYWHERE);
    return period;
}

/* The cosine gets no row of zeros refused, and an inner product no tree. */
static void draw_metric(nmst_index_options *options) {
    if (!options->period && draw_one_in(3)) {
        options->metric = draw_integer(1 + draw_below(2));
        options->invalid = NMST_INVALID_SKIP;
        options->method = options->metric == NMST_METRIC_INNER_PRODUCT ? NMST_METHOD_AUTO : options->method;
    }
}

static bool take_change(nmst_status status, nmst_index **index, nmst_index *const *changed) {
    bool is_changed = succeeded(status);
    EXPECT(is_changed == (*changed != NULL));
    if (is_changed) {
        nmst_index_destroy(*index);
        *index = *changed;
    }
    return is_changed;
}

static void remove_some(nmst_index **index, i64 rows, bool *removed) {
    draw_at(NMST_HOST);
    nmst_array drawn = draw_output(draw_index_type(), draw_size(0, 4 * rows), 1);
    draw_at(ANYWHERE);
    for (i64 i = 0; i < drawn.rows; i++) {
        element_store_count(host_at(&drawn, i, 0), drawn.type, draw_below(rows));
    }
    const nmst_array *indices = bent_or_null(drawn);
    nmst_index *changed = NULL;
    bool is_changed = take_change(nmst_index_remove(*index, indices, draw_call(), &changed), index, &changed);
    for (i64 i = 0; is_changed && i < indices->rows; i++) {
        removed[index_at(indices, i, 0)] = true;
    }
}

/* Makes the same index again in steps, which remove rows too. */
static void rebuild(nmst_index **index, question *asked, const nmst_index_options *options) {
    static bool removed[MOST_ROWS];
    i64 n = asked->points.rows;
    i64 rows = n - draw_size(0, n);
    nmst_array first = array_rows(&asked->points, 0, rows);
    nmst_index_destroy(*index);
    EXPECT_OK(nmst_index_create(&first, options, NULL, index));
    asked->removed = memset(removed, 0, sizeof removed);
    asked->once = NULL;
    while (rows < n) {
        nmst_array some = array_rows(&asked->points, rows, MAX(draw_size(1, n - rows), (n - rows) / 2));
        nmst_index *changed = NULL;
        if (!take_change(nmst_index_add(*index, &some, draw_call(), &changed), index, &changed)) {
            EXPECT(take_change(nmst_index_add(*index, &some, NULL, &changed), index, &changed));
        }
        rows += some.rows;
        if (draw_one_in(4)) {
            remove_some(index, rows, removed);
        }
    }
    draw_at(NMST_HOST);
    nmst_array flags = draw_output(NMST_BOOL, n, 1);
    draw_at(ANYWHERE);
    EXPECT_OK(nmst_index_removed(*index, &flags));
    for (i64 row = 0; row < n; row++) {
        EXPECT(*host_at(&flags, row, 0) == removed[row]);
    }
}

void fuzz_points(const char *device) {
    const nmst_index_options defaults = NMST_INDEX_OPTIONS_INIT;
    nmst_index_options options = draw_index_options(device);
    i64 d = draw_size(1, 140);
    i64 n = draw_size(0, MIN(MOST_ROWS, 40000 / d));
    nmst_array drawn = draw_points(draw_type(), n, d);
    options.period = draw_one_in(4) ? draw_period(&drawn) : NULL;
    draw_metric(&options);
    const nmst_array *points = bent_or_null(drawn);
    const nmst_index_options *given = draw_options(&options, &defaults);
    nmst_index *index = NULL;
    if (!succeeded(nmst_index_create(points, given, draw_call(), &index))) {
        EXPECT(!index);
        return;
    }
    question asked = {.points = *points, .queries = *points, .period = options.period, .metric = options.metric};
    asked.once = draw_one_in(2) ? &options : NULL;
    if (points->rows <= MOST_ROWS && draw_one_in(3)) {
        rebuild(&index, &asked, &options);
    }
    asked.is_self = n < 1200 && draw_one_in(4);
    if (!asked.is_self) {
        i64 m = draw_size(0, MIN(5000, 3000000 / (1 + n * d)));
        asked.queries = draw_points(draw_one_in(2) ? drawn.type : draw_type(), m, d);
        const nmst_array *queries = bent(asked.queries);
        nmst_array counts = draw_output(NMST_INT32, m, 1);
        if (succeeded(nmst_index_count(index, queries, NULL, draw_call(), &counts))) {
            asked.queries = *queries;
        }
    }
    if (asked.queries.columns == points->columns) {
        fuzz_searches(index, asked, NULL);
    }
    nmst_array copy = output_like(points);
    if (succeeded(nmst_index_points(index, draw_call(), &copy))) {
        expect_same_elements(&copy, points);
    }
    nmst_index_destroy(index);
}

const nmst_array *draw_clouds(i64 count, i64 most_rows, bool is_even, i64 *starts) {
    i64 size = draw_size(0, most_rows / count);
    starts[0] = 0;
    for (i64 cloud = 0; cloud < count; cloud++) {
        starts[cloud + 1] = starts[cloud] + (is_even ? size : draw_size(0, MIN(most_rows - starts[cloud], 4 * size)));
    }
    if (is_even) {
        return NULL;
    }
    nmst_array offsets = draw_output(draw_index_type(), count + 1, 1);
    for (i64 cloud = 0; cloud <= count; cloud++) {
        bool is_wrong = draw_one_in(count) && draw_folly();
        element_store_count(host_at(&offsets, cloud, 0), offsets.type,
                            is_wrong ? (draw_one_in(2) ? -1 : INT32_MAX) : starts[cloud]);
    }
    return kept(offsets);
}

void fuzz_clouds(const char *device) {
    nmst_index_options options = draw_index_options(device);
    i64 count = draw_size(1, MOST_CLOUDS);
    i64 d = draw_size(1, 40);
    i64 point_starts[MOST_CLOUDS + 1];
    i64 query_starts[MOST_CLOUDS + 1];
    options.offsets = draw_clouds(count, MIN(4000, 20000 / d), draw_one_in(2), point_starts);
    options.clouds = options.offsets ? 0 : count;
    question asked = {.points = draw_points(draw_type(), point_starts[count], d),
                      .is_self = draw_one_in(3),
                      .point_starts = point_starts,
                      .query_starts = point_starts,
                      .counts_within_clouds = !options.offsets,
                      .once = draw_one_in(2) ? &options : NULL};
    asked.period = options.period = draw_one_in(5) ? draw_period(&asked.points) : NULL;
    draw_metric(&options);
    asked.metric = options.metric;
    asked.queries = asked.points;
    if (!asked.is_self) {
        asked.query_offsets = draw_clouds(count, 1500, !options.offsets && draw_one_in(2), query_starts);
        asked.query_starts = query_starts;
        asked.queries = draw_points(draw_one_in(2) ? asked.points.type : draw_type(), query_starts[count], d);
    }
    nmst_index *index = NULL;
    if (succeeded(nmst_index_create(&asked.points, &options, draw_call(), &index))) {
        fuzz_searches(index, asked, NULL);
    }
    nmst_index_destroy(index);
}

static nmst_places draw_places(double spread) {
    i64 rows = draw_size(0, 30);
    i64 columns = draw_size(0, 140);
    nmst_places places;
    places.lon = *bent(draw_between(draw_type(), rows, columns, 180 - 550 * spread, 180 + 190 * spread));
    draw_at(places.lon.location);
    places.lat = *bent(draw_between(draw_type(), rows, columns, 89 - 181 * spread, 89 + 3 * spread));
    draw_at(ANYWHERE);
    return places;
}

/* False if the call fails. */
static bool fuzz_vectors(const nmst_places *places, nmst_array *vectors) {
    const nmst_array *lon = &places->lon;
    bool is_possible = lon->rows >= 0 && lon->rows < INT32_MAX && lon->columns >= 0 && lon->columns < INT32_MAX;
    draw_at(lon->location);
    *vectors = *bent(draw_output(NMST_FLOAT64, is_possible ? array_size(lon) : 0, 3));
    draw_at(ANYWHERE);
    bool has_places = !draw_folly();
    if (!succeeded(nmst_geo_unit_vectors(has_places ? places : NULL, draw_call(), vectors))) {
        return false;
    }
    for (i64 i = 0; i < vectors->rows; i++) {
        double east = real_at(lon, i / lon->columns, i % lon->columns);
        double north = real_at(&places->lat, i / lon->columns, i % lon->columns);
        double radian = fabs(east) <= 360 && fabs(north) <= 90 ? M_PI / 180 : NAN;
        double expected[] = {cos(north * radian) * cos(east * radian), cos(north * radian) * sin(east * radian),
                             sin(north * radian)};
        for (int axis = 0; axis < 3; axis++) {
            EXPECT(is_close(real_at(vectors, i, axis), expected[axis], 0, 3e-15));
        }
    }
    return true;
}

static void use_places(nmst_index *index, const nmst_places *places, double spread) {
    nmst_places copy;
    copy.lon = output_like(&places->lon);
    copy.lat = output_like(&places->lat);
    if (succeeded(nmst_geo_index_places(index, draw_call(), &copy))) {
        expect_same_elements(&copy.lon, &places->lon);
        expect_same_elements(&copy.lat, &places->lat);
    }
    EXPECT(nmst_index_points(index, NULL, &copy.lon) == NMST_ERROR_TYPE);
    question asked = {.are_places = true, .is_self = draw_one_in(4)};
    nmst_places queries = asked.is_self ? *places : draw_places(spread);
    if (fuzz_vectors(places, &asked.points) && fuzz_vectors(&queries, &asked.queries)) {
        fuzz_searches(index, asked, asked.is_self ? NULL : &queries);
        asked.is_self = false;
        fuzz_resample(index, asked, &queries);
    }
}

void fuzz_places(const char *device) {
    const nmst_index_options defaults = NMST_INDEX_OPTIONS_INIT;
    nmst_index_options options = draw_index_options(device);
    double spread = draw_one_in(2) ? 1 : 1e-3;
    nmst_places places = draw_places(spread);
    options.period = draw_folly() ? &places.lon : NULL;
    const nmst_index_options *given = draw_options(&options, &defaults);
    nmst_index *index = NULL;
    if (succeeded(nmst_geo_index_create(&places, given, draw_call(), &index))) {
        use_places(index, &places, spread);
    }
    nmst_index_destroy(index);
}
