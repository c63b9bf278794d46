/* Finds the quadrilateral of adjacent pixels that holds a target, and where in it the target lies. docs/internals.md
 * has the method.
 *
 * The file that includes this first defines the type `pixel_reader`, and `pixel_read(reader, pixel)` for a unit vector.
 */
#ifndef MATH_QUADRILATERAL_H
#define MATH_QUADRILATERAL_H

#include "math/corners.h"

/* A quadrilateral holds the targets that miss it by at most this much of the way to its farthest corner. */
#define CORNER_SLACK 0x1p-24
#define WALKED_TURNS (1 + 4 * CORNER_WALK_STEPS)

typedef struct {
    double x;
    double y;
} flat_point;

typedef struct {
    i32 row;
    i32 column;
} pixel_place;

typedef struct {
    i32 corner; /* the pixel at the top left, or -1 */
    double down;
    double across;
    double farthest; /* the squared chord from the target to a corner */
} quad_spot;

/* The 3 × 3 pixels round one, row by row, as the target sees them. */
typedef struct {
    flat_point points[9];
    double chords[9]; /* squared; NaN for a pixel with no position */
} pixel_ring;

/* For numbers that are at most one count outside. */
INLINE i32 wrapped(i32 number, i32 count) {
    return number < 0 ? number + count : number >= count ? number - count : number;
}

INLINE pixel_place pixel_beside(corner_shape shape, pixel_place at, int down, int across) {
    pixel_place moved = {wrapped(at.row + down, shape.rows), wrapped(at.column + across, shape.columns)};
    return moved;
}

INLINE i32 pixel_number(corner_shape shape, pixel_place at) {
    return at.row * shape.columns + at.column;
}

INLINE unit_vector vector_step(unit_vector from, unit_vector to) {
    unit_vector step = {to.x - from.x, to.y - from.y, to.z - from.z};
    return step;
}

INLINE double squared_chord(unit_vector a, unit_vector b) {
    unit_vector step = vector_step(a, b);
    return step.x * step.x + step.y * step.y + step.z * step.z;
}

/* Projects along the target's own vector, onto the plane of its two lesser axes. The target itself goes to exactly 0.
 */
INLINE flat_point seen_from(unit_vector target, unit_vector v) {
    double about_x = v.y * target.z - v.z * target.y;
    double about_y = v.z * target.x - v.x * target.z;
    double about_z = v.x * target.y - v.y * target.x;
    bool is_x = fabs(target.x) > fabs(target.y) && fabs(target.x) > fabs(target.z);
    bool is_y = !is_x && fabs(target.y) > fabs(target.z);
    flat_point point = {is_x ? about_z : about_x, is_y ? about_z : about_y};
    return point;
}

INLINE flat_point flat_add(flat_point a, double times, flat_point b) {
    flat_point sum = {a.x + times * b.x, a.y + times * b.y};
    return sum;
}

INLINE double flat_cross(flat_point a, flat_point b) {
    return a.x * b.y - a.y * b.x;
}

INLINE double flat_dot(flat_point a, flat_point b) {
    return a.x * b.x + a.y * b.y;
}

/* NaN becomes 0. */
INLINE double fraction_of(double value) {
    return value > 0 ? MIN(value, 1.0) : 0;
}

INLINE double largest_of(double a, double b, double c, double d) {
    double first = MAX(a, b);
    double second = MAX(c, d);
    return MAX(first, second);
}

/* Solves a + across·(b − a) + down·(c − a) + across·down·(d − c − b + a) = 0, within the unit square. The quadrilateral
 * may be concave, twisted or a triangle, so each root is judged by how far it misses. */
INLINE bool quad_solve(flat_point a, flat_point b, flat_point c, flat_point d, quad_spot *spot) {
    double size = largest_of(flat_dot(a, a), flat_dot(b, b), flat_dot(c, c), flat_dot(d, d));
    double slack = CORNER_SLACK * CORNER_SLACK * size;
    double aside = largest_of(-largest_of(a.x, b.x, c.x, d.x), -largest_of(-a.x, -b.x, -c.x, -d.x),
                              -largest_of(a.y, b.y, c.y, d.y), -largest_of(-a.y, -b.y, -c.y, -d.y));
    if (aside * fabs(aside) > 2 * slack) {
        return false;
    }
    flat_point top = flat_add(b, -1, a);
    flat_point left = flat_add(c, -1, a);
    flat_point twist = flat_add(flat_add(d, -1, c), -1, top);
    double fixed = flat_cross(a, top);
    double linear = flat_cross(a, twist) + flat_cross(left, top);
    double square = flat_cross(left, twist);
    double discriminant = linear * linear - 4 * square * fixed;
    double root = sqrt(MAX(discriminant, 0.0));
    double pivot = -0.5 * (linear < 0 ? linear - root : linear + root);
    for (int turn = 0; turn < 2; turn++) {
        spot->down = fraction_of(turn == 0 ? fixed / pivot : pivot / square);
        flat_point start = flat_add(a, spot->down, left);
        flat_point line = flat_add(top, spot->down, twist);
        spot->across = fraction_of(-flat_dot(start, line) / flat_dot(line, line));
        flat_point miss = flat_add(start, spot->across, line);
        if (flat_dot(miss, miss) <= slack) {
            return true;
        }
    }
    return false;
}

/* Whether the image's first row (or column) lies where the one after its last would, to within half a step. */
INLINE bool seam_is_closed(pixel_reader *reader, corner_shape shape, pixel_place corner, int down) {
    int across = 1 - down;
    unit_vector line[6];
    for (int i = 0; i < 6; i++) {
        int along = i % 3 - 1;
        pixel_place at = pixel_beside(shape, corner, down ? along : i / 3, across ? along : i / 3);
        line[i] = pixel_read(reader, pixel_number(shape, at));
    }
    double bend = 0;
    double step = 0;
    for (int i = 0; i < 6; i += 3) {
        bend += squared_chord(vector_step(line[i], line[i + 1]), vector_step(line[i + 1], line[i + 2]));
        step += squared_chord(line[i], line[i + 1]);
    }
    return 4 * bend < step;
}

INLINE bool quad_is_joined(pixel_reader *reader, corner_shape shape, pixel_place corner) {
    for (int down = 0; down < 2; down++) {
        bool is_last = down ? corner.row == shape.rows - 1 : corner.column == shape.columns - 1;
        if (is_last && !seam_is_closed(reader, shape, corner, down)) {
            return false;
        }
    }
    return true;
}

INLINE void ring_read(pixel_reader *reader, corner_shape shape, unit_vector target, pixel_place middle,
                      pixel_ring *ring) {
    for (int down = 0; down < 3; down++) {
        for (int across = 0; across < 3; across++) {
            pixel_place at = pixel_beside(shape, middle, down - 1, across - 1);
            unit_vector vector = pixel_read(reader, pixel_number(shape, at));
            ring->points[3 * down + across] = seen_from(target, vector);
            ring->chords[3 * down + across] = squared_chord(target, vector);
        }
    }
}

/* Of the four quadrilaterals that hold the target, the one whose farthest corner is nearest. */
INLINE quad_spot ring_choose(pixel_reader *reader, corner_shape shape, pixel_place middle, const pixel_ring *ring) {
    quad_spot best = {-1, 0, 0, INFINITY};
    for (int quad = 0; quad < 4; quad++) {
        int first = quad / 2 * 3 + quad % 2;
        const double *chords = ring->chords + first;
        const flat_point *points = ring->points + first;
        pixel_place corner = pixel_beside(shape, middle, quad / 2 - 1, quad % 2 - 1);
        quad_spot spot = {pixel_number(shape, corner), 0, 0, largest_of(chords[0], chords[1], chords[3], chords[4])};
        bool is_near = !isnan(chords[0] + chords[1] + chords[3] + chords[4]) && spot.farthest <= shape.reach;
        if (is_near && quad_solve(points[0], points[1], points[3], points[4], &spot) && spot.farthest < best.farthest &&
            quad_is_joined(reader, shape, corner)) {
            best = spot;
        }
    }
    return best;
}

/* One step down, up, right or left, to the nearest of the three pixels there. Returns its squared chord. */
INLINE double walk_on(pixel_reader *reader, corner_shape shape, unit_vector target, int way, pixel_place *at) {
    int ahead = way % 2 ? -1 : 1;
    pixel_place from = *at;
    double least = INFINITY;
    for (int i = 0; i < 3; i++) {
        int aside = (i + 1) % 3 - 1;
        pixel_place next = pixel_beside(shape, from, way < 2 ? ahead : aside, way < 2 ? aside : ahead);
        double chord = squared_chord(target, pixel_read(reader, pixel_number(shape, next)));
        if (i == 0 || chord < least) {
            *at = next;
            least = chord < least ? chord : least;
        }
    }
    return least;
}

/* How many pixels to look round, when the quadrilaterals of the nearest do not hold a target at this squared chord.
 * None more, if it is farther than all the pixel's neighbours. All of the row too, if the pixel lies on the next in it.
 */
INLINE i32 turns_from(pixel_reader *reader, corner_shape shape, pixel_place start, double chord) {
    unit_vector own = pixel_read(reader, pixel_number(shape, start));
    bool is_near = false;
    bool is_pole = false;
    for (i32 row = MAX(start.row - 1, 0); row < MIN(start.row + 2, shape.rows); row++) {
        for (i32 column = MAX(start.column - 1, 0); column < MIN(start.column + 2, shape.columns); column++) {
            double gap = squared_chord(own, pixel_read(reader, row * shape.columns + column));
            is_near = is_near || chord <= gap;
            is_pole = is_pole || (row == start.row && column != start.column && gap == 0);
        }
    }
    return is_near ? WALKED_TURNS + (is_pole ? shape.columns : 0) : 1;
}

/* Looks round the nearest pixel, then round those of four walks from it, and at a pole round all of its row. */
INLINE quad_spot quad_find(pixel_reader *reader, corner_shape shape, unit_vector target, i64 nearest) {
    quad_spot spot = {-1, 0, 0, INFINITY};
    if ((u64)nearest >= (u64)shape.rows * (u64)shape.columns) {
        return spot;
    }
    const pixel_place start = {(i32)nearest / shape.columns, (i32)nearest % shape.columns};
    pixel_place walks[4] = {start, start, start, start};
    for (i32 turn = 0, turns = 1; turn < turns && spot.corner < 0; turn++) {
        pixel_place middle = {start.row, turn < WALKED_TURNS ? start.column : turn - WALKED_TURNS};
        if (turn > 0 && turn < WALKED_TURNS) {
            int way = (turn - 1) % 4;
            if (!(walk_on(reader, shape, target, way, walks + way) <= shape.reach)) {
                continue;
            }
            middle = walks[way];
        }
        pixel_ring ring;
        ring_read(reader, shape, target, middle, &ring);
        if (ring.chords[4] == 0) {
            quad_spot own = {pixel_number(shape, middle), 0, 0, 0};
            return own;
        }
        spot = ring_choose(reader, shape, middle, &ring);
        if (turn == 0 && spot.corner < 0) {
            turns = turns_from(reader, shape, start, ring.chords[4]);
        }
    }
    return spot;
}

INLINE void quad_store(corner_arguments job, quad_spot spot, i64 row, GLOBAL u8 *corners, GLOBAL u8 *fractions) {
    element_store_count(corners + layout_offset(job.corners, row, 0), job.corners.type, spot.corner);
    ELEMENT(double, fractions + layout_offset(job.fractions, row, 0)) = spot.down;
    ELEMENT(double, fractions + layout_offset(job.fractions, row, 1)) = spot.across;
}

#endif
