/* The unit vectors of 32 consecutive pixels of a fitted grid, by one warp. Most of a polynomial's work depends on the
 * row alone, so the warp does that once for its first pixel and once for its last. Nearly always, every other pixel has
 * the row and the polynomial of one of those. */
#ifndef GPU_PIXELS_H
#define GPU_PIXELS_H

#include "gpu/prelude.h"

#define ROW_TERMS (3 * FIT_TERMS)

typedef struct {
    fitted_pixel pixels[WARP_SIZE];
    double terms[2][ROW_TERMS];
} warp_pixels;

INLINE bool shares_terms(fitted_pixel one, fitted_pixel other) {
    return one.row == other.row && one.entry == other.entry;
}

INLINE bool has_terms(fitted_pixel pixel) {
    return pixel.entry != NO_RECORD && !fitted_is_exact(pixel.entry);
}

INLINE void make_terms(GLOBAL const double *words, fitted_pixel pixel, IN_LOCAL double *terms) {
    int lane = (int)(thread_number() % WARP_SIZE);
    if (has_terms(pixel) && lane < ROW_TERMS) {
        GLOBAL const double *record = words + fitted_word(pixel.entry);
        terms[lane] = fitted_on_row(record, lane / FIT_TERMS, lane % FIT_TERMS, fitted_down(record, pixel.row));
    }
}

INLINE double sum_terms(IN_LOCAL const double *terms, double across) {
    double sum = terms[FIT_TERMS - 1];
    for (int power = FIT_TERMS - 2; power >= 0; power--) {
        sum = sum * across + terms[power];
    }
    return sum;
}

/* Every thread of the group must call it. */
INLINE unit_vector pixel_vector(GLOBAL const double *words, fitted_pixel own, IN_LOCAL warp_pixels *shared) {
    shared->pixels[thread_number() % WARP_SIZE] = own;
    warp_sync();
    fitted_pixel first = shared->pixels[0];
    fitted_pixel last = shared->pixels[WARP_SIZE - 1];
    make_terms(words, first, shared->terms[0]);
    if (!shares_terms(first, last)) {
        make_terms(words, last, shared->terms[1]);
    }
    warp_sync();
    if (!has_terms(own) || !(shares_terms(own, first) || shares_terms(own, last))) {
        return fitted_vector(words, own);
    }
    IN_LOCAL const double *terms = shared->terms[!shares_terms(own, first)];
    double across = fitted_across(words + fitted_word(own.entry), own.column);
    unit_vector vector = {sum_terms(terms, across), sum_terms(terms + FIT_TERMS, across),
                          sum_terms(terms + 2 * FIT_TERMS, across)};
    return vector;
}

#endif
