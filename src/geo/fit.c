/* Tiles form a quadtree that is anchored at the grid's origin, and what becomes of one depends on its own samples
 * alone. So a pixel's position is the same in every window. The samples of many tiles go to the callback together. */
#include "geo/fit.h"

#include <string.h>

#include "base/memory.h"
#include "device/batch.h"
#include "geo/polynomial.h"
#include "geo/window.h"

#define TOLERANCE (2.5e-5 / SPHERE_RADIUS) /* at the samples: a quarter of what is promised between them */
/* Within this, inverse projections lose digits that no sample may show. */
#define POLE_DISTANCE (1000 / SPHERE_RADIUS)

/* Where no polynomial fits, a tile's bounds are those of its samples, widened by this much of their size and this many
 * of the longest step between adjacent pixels. The way from the last pixel to a limb is at most 2.4 such steps. */
#define SIZE_MARGIN 0.5
#define STEP_MARGIN 4

enum {
    LARGEST_SIDE = 2048,
    MOST_UNFITTED_PIXELS = 256, /* of a clipped cell, which are fewer than a fit would ask for */
    MOST_RIM_SAMPLES = 64,      /* of each edge */
    FEWEST_BOUNDING_SAMPLES = 16,
    LATTICE_SIDE = 17,
    STEP_SAMPLES = CELL_SIDE * CELL_SIDE, /* the most that a tile asks for at once */
    MOST_SAMPLES = 1 << 17,
    SAMPLE_BYTES = 2 * sizeof(double)
};

typedef enum {
    STAGE_NODES, /* fits a polynomial, and checks it between the nodes */
    STAGE_RIM,   /* checks it along the edges */
    STAGE_EDGE,  /* no fit: reads every pixel of the edges, to show that the tile is empty or far away */
    STAGE_EXACT  /* no fit, and no smaller tile: reads every pixel */
} tile_stage;

typedef struct {
    square square;
    tile_stage stage;
    i64 word;   /* of its polynomial */
    i64 cursor; /* round the edge */
    i64 valid;  /* samples so far that have a position, and the box round them */
    vector_box box;
    double longest_step;
    unit_vector last;
} tile;

typedef struct {
    fit_job job;
    nmst_grid *grid;
    i64 word_room;
    tile *tiles; /* a stack of those that wait for samples */
    i64 tile_count;
    i64 tile_room;
    double *x;
    double *y;
    i64 sample_room;
    i64 held_bytes;
    nmst_window lattice; /* round the points of a coarse lattice that have positions */
    nmst_window kept;
} fitter;

/* Makes room for `wanted` items, by doubling while the memory limit allows that. */
static nmst_status grow(fitter *self, void **items, i64 *room, i64 wanted, i64 item_bytes) {
    if (wanted <= *room) {
        return NMST_OK;
    }
    i64 count = MIN(2 * wanted, (self->job.owner->memory - self->held_bytes) / item_bytes);
    if (count < wanted) {
        return batch_refuse(self->job.owner, self->held_bytes + wanted * item_bytes);
    }
    void *larger = memory_allocate(count * item_bytes);
    if (!larger) {
        return NMST_ERROR_MEMORY;
    }
    if (*items) {
        memcpy(larger, *items, (size_t)(*room * item_bytes));
    }
    memory_free(*items);
    self->held_bytes += (count - *room) * item_bytes;
    *items = larger;
    *room = count;
    return NMST_OK;
}

static nmst_status add_record(fitter *self, i64 words, i64 *first) {
    nmst_grid *grid = self->grid;
    if (grid->word_count + words > (i64)INT32_MAX / 2 * RECORD_GRAIN) {
        return FAIL(NMST_ERROR_MEMORY, "too much of the grid fits no polynomial: take a smaller window");
    }
    TRY(grow(self, (void **)&grid->words, &self->word_room, grid->word_count + words, sizeof(double)));
    *first = grid->word_count;
    grid->word_count += words;
    return NMST_OK;
}

static nmst_status push(fitter *self, tile waiting, tile_stage stage) {
    TRY(grow(self, (void **)&self->tiles, &self->tile_room, self->tile_count + 1, sizeof waiting));
    waiting.stage = stage;
    self->tiles[self->tile_count++] = waiting;
    return NMST_OK;
}

static nmst_window pixels_of(const fitter *self, const tile *own) {
    return square_within(own->square, self->job.whole);
}

static nmst_status start_tile(fitter *self, square whole) {
    if (window_is_empty(square_within(whole, self->job.window))) {
        return NMST_OK;
    }
    nmst_window pixels = square_within(whole, self->job.whole);
    while (whole.side > CELL_SIDE && whole.side / 2 >= MAX(pixels.rows, pixels.columns)) {
        whole.side /= 2;
    }
    bool is_small = whole.side == CELL_SIDE && pixels.rows * pixels.columns <= MOST_UNFITTED_PIXELS;
    tile fresh = {.square = whole, .box = box_empty(), .last = {NAN, NAN, NAN}};
    return push(self, fresh, is_small ? STAGE_EXACT : STAGE_NODES);
}

static nmst_status split(fitter *self, const tile *own) {
    if (own->square.side == CELL_SIDE) {
        return push(self, *own, STAGE_EXACT);
    }
    for (int number = 0; number < 4; number++) {
        TRY(start_tile(self, square_quarter(own->square, number)));
    }
    return NMST_OK;
}

/* ---- Which pixels each stage asks for -------------------------------------------------------------------------- */

static i64 edge_length(nmst_window pixels) {
    return MAX(1, 2 * (pixels.rows + pixels.columns - 2));
}

/* Clockwise from the top left. */
static grid_point edge_pixel(nmst_window pixels, i64 number) {
    i64 right = MIN(number, pixels.columns - 1);
    i64 down = MIN(number - right, pixels.rows - 1);
    i64 left = MIN(number - right - down, pixels.columns - 1);
    i64 up = number - right - down - left;
    return (grid_point){(double)(pixels.first_row + down - up), (double)(pixels.first_column + right - left)};
}

static i64 rim_samples(const tile *own) {
    return MIN(own->square.side / 2, MOST_RIM_SAMPLES);
}

static i64 sample_count(const fitter *self, const tile *own) {
    nmst_window pixels = pixels_of(self, own);
    switch (own->stage) {
    case STAGE_NODES:
        return NODE_COUNT + CHECK_COUNT;
    case STAGE_RIM:
        return 4 * rim_samples(own);
    case STAGE_EDGE:
        return MIN(STEP_SAMPLES, edge_length(pixels) - own->cursor);
    default:
        return pixels.rows * pixels.columns;
    }
}

static grid_point sample_at(const tile *own, nmst_window pixels, i64 number) {
    if (own->stage == STAGE_NODES) {
        return polynomial_sample(pixels, (int)number);
    }
    if (own->stage == STAGE_RIM) {
        i64 edge = number / rim_samples(own);
        i64 lengths[2] = {pixels.columns - 1, pixels.rows - 1};
        i64 corner = (edge + 1) / 2 * lengths[0] + edge / 2 * lengths[1];
        return edge_pixel(pixels, corner + number % rim_samples(own) * lengths[edge % 2] / rim_samples(own));
    }
    if (own->stage == STAGE_EDGE) {
        return edge_pixel(pixels, own->cursor + number);
    }
    i64 row = pixels.first_row + number / pixels.columns;
    return (grid_point){(double)row, (double)(pixels.first_column + number % pixels.columns)};
}

/* ---- What each stage makes of them ----------------------------------------------------------------------------- */

static double distance_between(unit_vector a, unit_vector b) {
    return sqrt((a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y) + (a.z - b.z) * (a.z - b.z));
}

static void note_samples(tile *own, const unit_vector *vectors, i64 count) {
    for (i64 i = 0; i < count; i++) {
        own->valid += !isnan(vectors[i].x);
        box_add(&own->box, (double[]){vectors[i].x, vectors[i].y, vectors[i].z});
    }
}

/* For samples [first, end). One with no position fails. */
static bool matches(const tile *own, nmst_window pixels, const double *record, const unit_vector *vectors, i64 first,
                    i64 end) {
    for (i64 i = first; i < end; i++) {
        grid_point at = sample_at(own, pixels, i);
        if (!(distance_between(fitted_polynomial(record, at.row, at.column), vectors[i]) <= TOLERANCE)) {
            return false;
        }
    }
    return true;
}

static bool is_at_a_pole(vector_box box) {
    box = box_widened(box, POLE_DISTANCE);
    return box.low[0] <= 0 && box.high[0] >= 0 && box.low[1] <= 0 && box.high[1] >= 0;
}

static bool is_far(const fitter *self, const tile *own) {
    double margin = SIZE_MARGIN * box_longest_side(own->box) + STEP_MARGIN * own->longest_step;
    return self->job.near && own->valid > 0 && !footprint_reaches(self->job.near, box_widened(own->box, margin));
}

/* The pixels with positions are connected. So if some lie outside this tile, any inside it would show on its edge. */
static bool may_be_empty(const fitter *self, const tile *own) {
    return own->valid == 0 && !window_is_empty(self->lattice) && !window_holds(pixels_of(self, own), self->lattice);
}

static nmst_status give_up_fit(fitter *self, const tile *own) {
    return may_be_empty(self, own) || is_far(self, own) ? push(self, *own, STAGE_EDGE) : split(self, own);
}

static void map_cells(fitter *self, nmst_window part, i32 entry) {
    for (i64 row = part.first_row / CELL_SIDE * CELL_SIDE; row < part.first_row + part.rows; row += CELL_SIDE) {
        for (i64 column = part.first_column / CELL_SIDE * CELL_SIDE; column < part.first_column + part.columns;
             column += CELL_SIDE) {
            self->grid->map[fitted_cell(self->grid->layout, (i32)row, (i32)column)] = entry;
        }
    }
    self->kept = window_round(self->kept, part);
}

/* Gives the polynomial to the cells of a square that are not far away. Squares of a sixteenth of the tile's side are
 * fine enough for that. */
static void map_polynomial(fitter *self, square whole, i64 word) {
    const double *record = self->grid->words + word;
    nmst_window part = square_within(whole, self->job.window);
    const footprint *near = self->job.near;
    if (window_is_empty(part) || (near && !footprint_reaches(near, polynomial_box(record, part)))) {
        return;
    }
    if (!near || whole.side <= MAX(CELL_SIDE, (i64)record[FIT_SIDE] / 16)) {
        map_cells(self, part, fitted_entry(word, false));
        return;
    }
    for (int number = 0; number < 4; number++) {
        map_polynomial(self, square_quarter(whole, number), word);
    }
}

static nmst_status take_nodes(fitter *self, tile *own, const unit_vector *vectors, i64 count) {
    nmst_window pixels = pixels_of(self, own);
    double record[FIT_WORDS];
    polynomial_fit(pixels, own->square.side, vectors, record);
    if (!matches(own, pixels, record, vectors, NODE_COUNT, count)) {
        return give_up_fit(self, own);
    }
    TRY(add_record(self, FIT_WORDS, &own->word));
    memcpy(self->grid->words + own->word, record, sizeof record);
    return push(self, *own, STAGE_RIM);
}

static nmst_status take_rim(fitter *self, const tile *own, const unit_vector *vectors, i64 count) {
    if (is_at_a_pole(own->box) ||
        !matches(own, pixels_of(self, own), self->grid->words + own->word, vectors, 0, count)) {
        return give_up_fit(self, own);
    }
    map_polynomial(self, own->square, own->word);
    return NMST_OK;
}

static nmst_status take_edge(fitter *self, tile *own, const unit_vector *vectors, i64 count) {
    for (i64 i = 0; i < count; i++) {
        own->longest_step = fmax(own->longest_step, distance_between(own->last, vectors[i]));
        own->last = vectors[i];
    }
    own->cursor += count;
    if (own->valid > 0 && !is_far(self, own)) {
        return split(self, own);
    }
    if (own->cursor < edge_length(pixels_of(self, own))) {
        return push(self, *own, STAGE_EDGE);
    }
    bool is_settled = own->valid == 0 || (own->valid >= FEWEST_BOUNDING_SAMPLES && own->longest_step > 0);
    return is_settled ? NMST_OK : split(self, own);
}

static nmst_status take_exact(fitter *self, const tile *own, const unit_vector *vectors) {
    if (own->valid == 0 || (self->job.near && !footprint_reaches(self->job.near, own->box))) {
        return NMST_OK;
    }
    nmst_window pixels = pixels_of(self, own);
    i64 word = 0;
    TRY(add_record(self, EXACT_WORDS, &word));
    double *record = self->grid->words + word;
    for (int i = 0; i < EXACT_WORDS; i++) {
        record[i] = NAN;
    }
    for (i32 row = 0; row < pixels.rows; row++) {
        memcpy(record + fitted_exact_word(row, 0), vectors + row * pixels.columns,
               (size_t)pixels.columns * sizeof *vectors);
    }
    map_cells(self, square_within(own->square, self->job.window), fitted_entry(word, true));
    return NMST_OK;
}

/* The tile's samples are at `first` in the projected ones. */
static nmst_status take_samples(fitter *self, tile own, i64 first, i64 count) {
    unit_vector vectors[STEP_SAMPLES];
    nmst_places places = {nmst_host_array(self->x + first, NMST_FLOAT64, 1, count),
                          nmst_host_array(self->y + first, NMST_FLOAT64, 1, count)};
    point_set samples;
    TRY(points_of_places(&places, "samples", &samples));
    points_read(&samples, 0, count, (double *)vectors);
    note_samples(&own, vectors, count);
    switch (own.stage) {
    case STAGE_NODES:
        return take_nodes(self, &own, vectors, count);
    case STAGE_RIM:
        return take_rim(self, &own, vectors, count);
    case STAGE_EDGE:
        return take_edge(self, &own, vectors, count);
    default:
        return take_exact(self, &own, vectors);
    }
}

/* ---- The rounds ------------------------------------------------------------------------------------------------ */

nmst_status projection_run(call *owner, nmst_project_fn callback, nmst_projection asked) {
    int refusal = callback(&asked);
    os_use_default_arithmetic();
    explanation_count(&owner->explanation, asked.count);
    if (refusal) {
        return FAIL(NMST_CANCELLED, "cancelled by the projection callback");
    }
    call_should_stop(owner, 0);
    return call_status(owner);
}

static nmst_status project(const fitter *self, i64 count) {
    return projection_run(self->job.owner, self->job.project,
                          (nmst_projection){count, self->x, self->y, self->job.project_data});
}

static i64 lattice_line(i64 number, i64 count) {
    return number * (count - 1) / (LATTICE_SIDE - 1);
}

static nmst_window lattice_pixel(nmst_window whole, i64 number) {
    return (nmst_window){lattice_line(number / LATTICE_SIDE, whole.rows),
                         lattice_line(number % LATTICE_SIDE, whole.columns), 1, 1};
}

static nmst_status survey_lattice(fitter *self) {
    const i64 count = (i64)LATTICE_SIDE * LATTICE_SIDE;
    for (i64 i = 0; i < count; i++) {
        self->x[i] = (double)lattice_pixel(self->job.whole, i).first_column;
        self->y[i] = (double)lattice_pixel(self->job.whole, i).first_row;
    }
    TRY(project(self, count));
    for (i64 i = 0; i < count; i++) {
        if (!isnan(sphere_vector(self->x[i], self->y[i]).x)) {
            self->lattice = window_round(self->lattice, lattice_pixel(self->job.whole, i));
        }
    }
    return NMST_OK;
}

/* Serves as many tiles from the top of the stack as there is room for. What they push then moves down over them. */
static nmst_status run_round(fitter *self) {
    i64 end = self->tile_count;
    i64 start = end;
    i64 total = 0;
    while (start > 0 && total + sample_count(self, self->tiles + start - 1) <= self->sample_room) {
        const tile *own = self->tiles + --start;
        nmst_window pixels = pixels_of(self, own);
        for (i64 i = 0, count = sample_count(self, own); i < count; i++, total++) {
            grid_point at = sample_at(own, pixels, i);
            self->x[total] = at.column;
            self->y[total] = at.row;
        }
    }
    TRY(project(self, total));
    for (i64 number = end - 1, first = 0; number >= start; number--) {
        i64 count = sample_count(self, self->tiles + number);
        TRY(take_samples(self, self->tiles[number], first, count));
        first += count;
    }
    memmove(self->tiles + start, self->tiles + end, (size_t)(self->tile_count - end) * sizeof(tile));
    self->tile_count -= end - start;
    return NMST_OK;
}

static nmst_status run_fit(fitter *self) {
    nmst_window window = self->job.window;
    i64 wanted = MAX(STEP_SAMPLES,
                     MIN(MIN(self->job.owner->memory / 8 / SAMPLE_BYTES, window.rows * window.columns), MOST_SAMPLES));
    self->sample_room = wanted;
    self->held_bytes = wanted * SAMPLE_BYTES;
    if (self->held_bytes > self->job.owner->memory) {
        return batch_refuse(self->job.owner, self->held_bytes);
    }
    self->x = memory_allocate(self->held_bytes);
    if (!self->x) {
        return NMST_ERROR_MEMORY;
    }
    self->y = self->x + wanted;
    TRY(survey_lattice(self));
    for (i64 row = window.first_row / LARGEST_SIDE * LARGEST_SIDE; row < window.first_row + window.rows;
         row += LARGEST_SIDE) {
        for (i64 column = window.first_column / LARGEST_SIDE * LARGEST_SIDE;
             column < window.first_column + window.columns; column += LARGEST_SIDE) {
            TRY(start_tile(self, (square){row, column, LARGEST_SIDE}));
        }
    }
    while (self->tile_count > 0) {
        TRY(run_round(self));
    }
    return NMST_OK;
}

nmst_status fit_grid(const fit_job *job, nmst_grid *grid, nmst_window *kept) {
    fitter self = {.job = *job, .grid = grid};
    nmst_status status = run_fit(&self);
    *kept = self.kept;
    memory_free(self.x);
    memory_free(self.tiles);
    return status;
}
