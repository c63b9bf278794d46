/* An estimate only spares the projection, and decides nothing that is in doubt. So which tiles have one, which depends
 * on the places and on the memory limit, never changes a cell. */
#include "geo/cubics.h"

#include <string.h>

#include "base/memory.h"
#include "device/devices.h"
#include "geo/fit.h"
#include "geo/polynomial.h"

/* A fit reaches past its tile, so that a limb or a cut that only clips the tile still shows. */
#define HALF_SPAN 0.625
#define ERROR_FACTOR 16      /* times the worst error at the checks */
#define LEAST_MARGIN 0x1p-20 /* cells */

enum {
    TILE_COUNT = TILE_ROWS * TILE_COLUMNS,
    CHECKS = CUBIC_TERMS + 1, /* along each axis */
    TILE_SAMPLES = CUBIC_WORDS + CHECKS * CHECKS,
    FEWEST_PLACES = 1 << 12,
    MOST_SAMPLED = 1 << 16,
    SAMPLE_STEP = 61,
    FEWEST_REPAYING = 3 * TILE_SAMPLES, /* places in a tile */
    MAP_BYTES = TILE_COUNT * sizeof(i32),
    TILE_BYTES = (CUBIC_RECORD_WORDS + 2 * TILE_SAMPLES) * sizeof(double),
    SAMPLED_BYTES = 2 * sizeof(double)
};

/* Chebyshev's nodes, and the points where a fit at those is worst. */
static const double nodes[CUBIC_TERMS] = {-0.9239 * HALF_SPAN, -0.3827 * HALF_SPAN, 0.3827 * HALF_SPAN,
                                          0.9239 * HALF_SPAN};
static const double checks[CHECKS] = {-HALF_SPAN, -0.7071 * HALF_SPAN, 0, 0.7071 * HALF_SPAN, HALF_SPAN};

static tile_place sample_at(int number) {
    int check = number - CUBIC_WORDS;
    return check < 0 ? (tile_place){0, nodes[number % CUBIC_TERMS], nodes[number / CUBIC_TERMS]}
                     : (tile_place){0, checks[check % CHECKS], checks[check / CHECKS]};
}

static nmst_array thinned(nmst_array array, i64 down, i64 across) {
    array.rows = divide_up(array.rows, down);
    array.columns = divide_up(array.columns, across);
    array.row_stride *= array.rows > 1 ? down : 1;
    array.column_stride *= array.columns > 1 ? across : 1;
    return array;
}

/* Writes to the map about how many places each tile holds, from a sample of at most about `most`. */
static nmst_status count_places(i32 *map, call *owner, const point_set *places, i64 most) {
    i64 step = MAX(SAMPLE_STEP, divide_up(places->count, most));
    i64 down = MIN(places->array.rows, MAX((i64)sqrt((double)step), divide_up(step, places->array.columns)));
    i64 across = MIN(places->array.columns, divide_up(step, down));
    nmst_array given[2] = {thinned(places->array, down, across), thinned(places->latitudes, down, across)};
    i64 count = array_size(given);
    u8 *memory = memory_allocate(count * SAMPLED_BYTES);
    if (!memory) {
        return NMST_ERROR_MEMORY;
    }
    nmst_array lon = array_packed(given, memory, NMST_HOST);
    nmst_array lat = array_packed(given + 1, memory + count * (i64)sizeof(double), NMST_HOST);
    nmst_status status = device_copy(owner, given, &lon);
    status = status == NMST_OK ? device_copy(owner, given + 1, &lat) : status;
    for (i64 i = 0; i < count && status == NMST_OK; i++) {
        double degrees[2];
        array_read(&lon, i, 1, degrees);
        array_read(&lat, i, 1, degrees + 1);
        if (place_has_position(degrees[0], degrees[1])) {
            i32 *held = map + tile_of(degrees[0], degrees[1]).number;
            *held = (i32)MIN(*held + down * across, FEWEST_REPAYING);
        }
    }
    memory_free(memory);
    return status;
}

/* Numbers the tiles to fit. Round a pole, projections lose digits that no sample may show. */
static i64 choose_tiles(i32 *map, i64 most) {
    i32 count = 0;
    for (int tile = 0; tile < TILE_COUNT; tile++) {
        bool is_polar = tile < TILE_COLUMNS || tile >= TILE_COUNT - TILE_COLUMNS;
        map[tile] = map[tile] >= FEWEST_REPAYING && !is_polar && count < most ? count++ : -1;
    }
    return count;
}

/* From the positions of a tile's samples. False if one of them has none. */
static bool fit_tile(double *record, const double *x, const double *y) {
    double worst = 0;
    for (i64 axis = 0; axis < 2; axis++) {
        const double *values = axis ? y : x;
        double *terms = record + axis * CUBIC_WORDS;
        memcpy(terms, values, CUBIC_WORDS * sizeof *terms);
        polynomial_interpolate(terms, nodes, CUBIC_TERMS);
        for (int i = CUBIC_WORDS; i < TILE_SAMPLES; i++) {
            double error = fabs(cubic_at(terms, sample_at(i).east, sample_at(i).north) - values[i]);
            if (!isfinite(error)) {
                return false;
            }
            worst = MAX(worst, error);
        }
    }
    record[CUBIC_MARGIN] = ERROR_FACTOR * worst + LEAST_MARGIN;
    return true;
}

static nmst_status fit_tiles(cubic_set *self, call *owner, const nmst_cell_options *options, double *x) {
    double *y = x + self->count * TILE_SAMPLES;
    for (int tile = 0; tile < TILE_COUNT; tile++) {
        int row = tile / TILE_COLUMNS;
        for (int i = 0; i < TILE_SAMPLES && self->map[tile] >= 0; i++) {
            x[(i64)self->map[tile] * TILE_SAMPLES + i] = tile % TILE_COLUMNS - 179.5 + sample_at(i).east;
            y[(i64)self->map[tile] * TILE_SAMPLES + i] = row - 89.5 + sample_at(i).north;
        }
    }
    TRY(projection_run(owner, options->project,
                       (nmst_projection){self->count * TILE_SAMPLES, x, y, options->project_data}));
    for (int tile = 0; tile < TILE_COUNT; tile++) {
        i64 own = self->map[tile];
        if (own >= 0 &&
            !fit_tile(self->records + own * CUBIC_RECORD_WORDS, x + own * TILE_SAMPLES, y + own * TILE_SAMPLES)) {
            self->map[tile] = -1;
        }
    }
    return NMST_OK;
}

nmst_status cubics_fit(cubic_set *self, call *owner, const point_set *places, const nmst_cell_options *options) {
    i64 room = owner->memory / 2 - MAP_BYTES;
    if (places->count < FEWEST_PLACES || room < MAP_BYTES) {
        return NMST_OK;
    }
    self->map = memory_allocate_zeroed(MAP_BYTES);
    if (!self->map) {
        return NMST_ERROR_MEMORY;
    }
    TRY(count_places(self->map, owner, places, MIN(MOST_SAMPLED, room / SAMPLED_BYTES / 4)));
    self->count = choose_tiles(self->map, room / TILE_BYTES);
    self->bytes = MAP_BYTES + self->count * CUBIC_RECORD_WORDS * (i64)sizeof(double);
    if (self->count == 0) {
        return NMST_OK;
    }
    self->records = memory_allocate(self->bytes - MAP_BYTES);
    double *samples = self->records ? memory_allocate(self->count * TILE_SAMPLES * SAMPLED_BYTES) : NULL;
    nmst_status status = samples ? fit_tiles(self, owner, options, samples) : NMST_ERROR_MEMORY;
    memory_free(samples);
    return status;
}

void cubics_free(cubic_set *self) {
    memory_free(self->map);
    memory_free(self->records);
}
