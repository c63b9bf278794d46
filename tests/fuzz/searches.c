/* The k nearest, and then count, offsets and fill, on an index of either kind. */
#include "cases.h"

double draw_radius(const question *asked) {
    if (asked->points.rows == 0 || asked->queries.rows == 0 || draw_one_in(6)) {
        return draw_one_in(2) ? 0 : INFINITY;
    }
    i64 point = draw_below(asked->points.rows);
    double squared = oracle_distance(asked, 0, point);
    return isnan(squared) ? 1 : oracle_reported(asked, squared) * (draw_one_in(2) ? 1 : draw_unit());
}

const nmst_array *draw_mask(i64 rows, i64 columns) {
    return draw_one_in(3) ? bent(draw_between(NMST_BOOL, rows, columns, 0, 1)) : NULL;
}

static void check_entry(const question *asked, const ranked *expected, const nmst_array *distances,
                        const nmst_array *indices, i64 row, i64 column) {
    EXPECT(index_at(indices, row, column) == (expected ? expected->index : -1));
    if (distances) {
        bool is_narrow = distances->type == NMST_FLOAT32;
        double distance = expected ? oracle_reported(asked, expected->squared) : INFINITY;
        double slack = asked->are_places && expected ? (is_narrow ? 2e-7 : 1e-14) : 0;
        EXPECT(is_close(real_at(distances, row, column), is_narrow ? (float)distance : distance, slack, 0));
    }
}

static void fuzz_nearest(nmst_index *index, question asked, const nmst_places *places) {
    const nmst_query_options defaults = NMST_QUERY_OPTIONS_INIT;
    nmst_query_options options = defaults;
    i64 m = asked.queries.rows;
    i64 k = draw_size(1, m > 300 ? 9 : 300);
    options.max_distance = draw_real(draw_one_in(2) ? INFINITY : draw_radius(&asked));
    options.mask = draw_mask(asked.points.rows, 1);
    options.squared = draw_integer(asked.is_squared);
    options.offsets = asked.query_offsets;
    const nmst_query_options *given = options.offsets ? &options : draw_options(&options, &defaults);
    const nmst_array *distances = draw_one_in(5) ? NULL : bent(draw_output(draw_real_type(), m, k));
    const nmst_array *indices = bent_or_null(draw_output(draw_index_type(), m, k));
    const nmst_array *queries = asked.is_self ? NULL : &asked.queries;
    if (!succeeded(asked.are_places ? nmst_geo_index_query(index, places, given, draw_call(), distances, indices)
                   : asked.once ? nmst_knn(&asked.points, queries, asked.once, given, draw_call(), distances, indices)
                                : nmst_index_query(index, queries, given, draw_call(), distances, indices))) {
        return;
    }
    asked.mask = options.mask;
    asked.is_squared = options.squared;
    for (i64 row = m - 1; row >= 0; row -= checked_step(m)) {
        const ranked *list = NULL;
        i64 count = oracle_neighbors(&asked, row, options.max_distance, &list);
        for (i64 rank = 0; rank < indices->columns; rank++) {
            check_entry(&asked, rank < count ? list + rank : NULL, distances, indices, row, rank);
        }
    }
}

/* NULL if the call fails. */
static const nmst_array *fuzz_offsets(const nmst_array *counts, i64 *total) {
    draw_at(counts->location);
    const nmst_array *offsets = bent_or_null(draw_output(draw_index_type(), counts->rows + 1, 1));
    draw_at(ANYWHERE);
    bool has_total = !draw_folly();
    if (!succeeded(nmst_offsets(counts, draw_call(), offsets, has_total ? total : NULL))) {
        return NULL;
    }
    EXPECT(index_at(offsets, 0, 0) == 0 && index_at(offsets, counts->rows, 0) == *total);
    for (i64 row = 0; row < counts->rows; row++) {
        EXPECT(index_at(offsets, row + 1, 0) - index_at(offsets, row, 0) == index_at(counts, row, 0));
    }
    return offsets;
}

/* Returns the room that the outputs need. */
static i64 move_offsets(const nmst_array *offsets, i64 total) {
    i64 start = draw_one_in(4) ? draw_below(9) : 0;
    for (i64 row = 0; row < offsets->rows; row++) {
        element_store_count(host_at(offsets, row, 0), offsets->type, index_at(offsets, row, 0) + start);
    }
    for (int i = 0; i < 3; i++) {
        i64 row = draw_below(offsets->rows);
        i64 moved = draw_folly() ? draw_below(total + 2) : index_at(offsets, row, 0);
        element_store_count(host_at(offsets, row, 0), offsets->type, draw_integer(moved));
    }
    return start + total + draw_below(2);
}

static double radius_of(const nmst_radius_options *options, i64 row) {
    return options->radii ? real_at(options->radii, row, 0) : options->radius;
}

static void fuzz_fill(nmst_index *index, const question *asked, const nmst_places *places,
                      const nmst_radius_options *options, const nmst_array *counts) {
    i64 total = 0;
    const nmst_array *offsets = fuzz_offsets(counts, &total);
    if (!offsets || total > 100000) {
        return;
    }
    i64 room = move_offsets(offsets, total);
    const nmst_array *distances = draw_one_in(5) ? NULL : bent(draw_output(draw_real_type(), room, 1));
    const nmst_array *indices = bent_or_null(draw_output(draw_index_type(), room, 1));
    const nmst_array *queries = asked->is_self ? NULL : &asked->queries;
    offsets = bent_or_null(*offsets);
    if (!succeeded(asked->are_places
                       ? nmst_geo_index_within(index, places, options, draw_call(), offsets, distances, indices)
                       : nmst_index_within(index, queries, options, draw_call(), offsets, distances, indices))) {
        return;
    }
    for (i64 row = 0; row < counts->rows; row++) {
        EXPECT(index_at(offsets, row + 1, 0) - index_at(offsets, row, 0) == index_at(counts, row, 0));
    }
    for (i64 row = counts->rows - 1; row >= 0; row -= checked_step(counts->rows)) {
        const ranked *list = NULL;
        i64 count = oracle_neighbors(asked, row, radius_of(options, row), &list);
        for (i64 rank = 0; rank < count; rank++) {
            check_entry(asked, list + rank, distances, indices, index_at(offsets, row, 0) + rank, 0);
        }
    }
}

static void fuzz_balls(nmst_index *index, question asked, const nmst_places *places) {
    const nmst_radius_options defaults = NMST_RADIUS_OPTIONS_INIT;
    nmst_radius_options options = defaults;
    i64 m = asked.queries.rows;
    double radius = draw_radius(&asked);
    options.radius = draw_real(radius);
    options.radii = draw_one_in(3) ? bent(draw_between(draw_type(), m, 1, 0, 2 * fmin(fabs(radius), 1e140))) : NULL;
    options.mask = draw_mask(asked.points.rows, 1);
    options.squared = draw_integer(asked.is_squared);
    options.offsets = asked.query_offsets;
    const nmst_radius_options *given = options.offsets ? &options : draw_options(&options, &defaults);
    const nmst_array *counts = bent_or_null(draw_output(draw_index_type(), m, 1));
    const nmst_array *queries = asked.is_self ? NULL : &asked.queries;
    if (!succeeded(asked.are_places ? nmst_geo_index_count(index, places, given, draw_call(), counts)
                                    : nmst_index_count(index, queries, given, draw_call(), counts))) {
        return;
    }
    asked.mask = options.mask;
    asked.is_squared = options.squared;
    for (i64 row = m - 1; row >= 0; row -= checked_step(m)) {
        const ranked *list = NULL;
        EXPECT(index_at(counts, row, 0) == oracle_neighbors(&asked, row, radius_of(&options, row), &list));
    }
    fuzz_fill(index, &asked, places, &options, counts);
}

void fuzz_searches(nmst_index *index, question asked, const nmst_places *places) {
    for (int i = 0; i < 3; i++) {
        asked.is_squared = !asked.are_places && !asked.metric && draw_one_in(2);
        (draw_one_in(2) ? fuzz_nearest : fuzz_balls)(draw_one_in(4) && draw_folly() ? NULL : index, asked, places);
    }
}
