/* The voxels cover a box round a sample of the places. Those at its faces stand for all of space beyond, so a poor
 * sample can only make the footprint loose. */
#include "geo/footprint.h"

#include "base/memory.h"
#include "base/pool.h"
#include "geo/polynomial.h"
#include "geo/window.h"
#include "search/probes.h"
#include "search/radius.h"

#define ROUNDING_SLACK 1e-9

enum {
    VOXELS = 48, /* along each axis */
    BORDER = 3,
    SAMPLED_PLACES = 1024,
    BLOCK_PLACES = 256,
    STEP_PLACES = 1 << 15,
    WIDEST_MARK = 2 /* voxels, for a part of a polynomial's tile */
};

i64 footprint_bytes(void) {
    return (i64)VOXELS * VOXELS * VOXELS;
}

/* It never falls as the coordinate rises. */
static int voxel_of(const footprint *self, int axis, double coordinate) {
    double voxel = (coordinate - self->origin[axis]) * self->scale[axis];
    return (int)MIN(MAX(voxel, 0), VOXELS - 1);
}

static atomic_uchar *voxel_at(const footprint *self, int x, int y, int z) {
    return self->voxels + ((i64)x * VOXELS + y) * VOXELS + z;
}

static bool is_marked(const atomic_uchar *voxel) {
    return atomic_load_explicit(voxel, memory_order_relaxed);
}

/* Returns whether any voxel of the box is marked, or marks them all. */
static bool visit_box(const footprint *self, vector_box box, bool marks) {
    if (!(box.low[0] <= box.high[0])) {
        return false;
    }
    int last[3] = {voxel_of(self, 0, box.high[0]), voxel_of(self, 1, box.high[1]), voxel_of(self, 2, box.high[2])};
    int first_y = voxel_of(self, 1, box.low[1]);
    int first_z = voxel_of(self, 2, box.low[2]);
    for (int x = voxel_of(self, 0, box.low[0]); x <= last[0]; x++) {
        for (int y = first_y; y <= last[1]; y++) {
            for (int z = first_z; z <= last[2]; z++) {
                if (marks) {
                    atomic_store_explicit(voxel_at(self, x, y, z), 1, memory_order_relaxed);
                } else if (is_marked(voxel_at(self, x, y, z))) {
                    return true;
                }
            }
        }
    }
    return false;
}

bool footprint_reaches(const footprint *self, vector_box box) {
    return visit_box(self, box_widened(box, self->reach), false);
}

static void mark_vectors(const footprint *self, const double *vectors, i64 count) {
    for (const double *vector = vectors; vector < vectors + 3 * count; vector += 3) {
        if (!isnan(vector[0])) {
            atomic_uchar *voxel = voxel_at(self, voxel_of(self, 0, vector[0]), voxel_of(self, 1, vector[1]),
                                           voxel_of(self, 2, vector[2]));
            /* Threads that only read a cache line do not fight for it. */
            if (!is_marked(voxel)) {
                atomic_store_explicit(voxel, 1, memory_order_relaxed);
            }
        }
    }
}

typedef struct {
    const footprint *self;
    const point_set *places;
} marking;

static void mark_task(void *context, i64 first, i64 end, int worker) {
    (void)worker;
    const marking *job = context;
    for (; first < end; first += BLOCK_PLACES) {
        double vectors[3 * BLOCK_PLACES];
        points_read(job->places, first, MIN(BLOCK_PLACES, end - first), vectors);
        mark_vectors(job->self, vectors, MIN(BLOCK_PLACES, end - first));
    }
}

/* A polynomial is marked by its bounds, with no need to read its pixels. */
static void mark_square(const footprint *self, const nmst_grid *grid, square whole, double widest) {
    fitted_layout at = grid->layout;
    nmst_window part = square_within(whole, (nmst_window){at.first_row, at.first_column, grid->rows, at.columns});
    if (window_is_empty(part)) {
        return;
    }
    i32 entry = grid->map[fitted_cell(at, (i32)part.first_row, (i32)part.first_column)];
    const double *record = entry == NO_RECORD ? NULL : grid->words + fitted_word(entry);
    if (record && !fitted_is_exact(entry) && record[FIT_SIDE] >= (double)whole.side) {
        vector_box box = polynomial_box(record, part);
        if (whole.side == CELL_SIDE || box_longest_side(box) <= widest) {
            visit_box(self, box, true);
            return;
        }
    }
    if (whole.side == CELL_SIDE && record) {
        mark_vectors(self, record, EXACT_WORDS / 3);
    }
    for (int number = 0; whole.side > CELL_SIDE && number < 4; number++) {
        mark_square(self, grid, square_quarter(whole, number), widest);
    }
}

/* Returns the longest side of a voxel. */
static double fit_voxels(footprint *self, const point_set *places) {
    vector_box box = box_empty();
    i64 step = places->count > SAMPLED_PLACES ? spaced_step(places->count, SAMPLED_PLACES) : 1;
    for (i64 place = 0; place < places->count; place += step) {
        double vector[3];
        points_read(places, place, 1, vector);
        box_add(&box, vector);
    }
    box = box.low[0] <= box.high[0] ? box_widened(box, box_longest_side(box) / VOXELS + ROUNDING_SLACK)
                                    : (vector_box){{-1, -1, -1}, {1, 1, 1}};
    for (int axis = 0; axis < 3; axis++) {
        self->scale[axis] = (VOXELS - 2 * BORDER) / (box.high[axis] - box.low[axis]);
        self->origin[axis] = box.low[axis] - BORDER / self->scale[axis];
    }
    return box_longest_side(box) / (VOXELS - 2 * BORDER);
}

nmst_status footprint_make(footprint *self, call *owner, const nmst_places *places, double radius) {
    *self = (footprint){0};
    point_set points;
    TRY(points_of_places(places, "near", &points));
    if (points.array.location != NMST_HOST) {
        return FAIL(NMST_ERROR_DEVICE, "near must be on the host");
    }
    if (!(radius >= 0)) {
        return FAIL(NMST_ERROR_VALUE, "radius must be 0 or more, not %g", radius);
    }
    self->reach = sqrt(radius_limit(radius, FORM_ARC)) + ROUNDING_SLACK;
    self->voxels = memory_allocate_zeroed(footprint_bytes());
    if (!self->voxels) {
        return NMST_ERROR_MEMORY;
    }
    double voxel = fit_voxels(self, &points);
    if (points.grid) {
        mark_square(self, points.grid, (square){0, 0, MOST_GRID_SIDE}, WIDEST_MARK * voxel);
        return NMST_OK;
    }
    return pool_run(owner, owner->threads, points.count, STEP_PLACES, mark_task, &(marking){self, &points});
}

void footprint_free(footprint *self) {
    memory_free(self->voxels);
}
