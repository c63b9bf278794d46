/* Rectangles of pixels. */
#ifndef GEO_WINDOW_H
#define GEO_WINDOW_H

#include "math/portable.h"
#include "nearmost.h"

INLINE bool window_is_empty(nmst_window window) {
    return window.rows <= 0 || window.columns <= 0;
}

INLINE nmst_window window_between(i64 top, i64 left, i64 bottom, i64 right) {
    return (nmst_window){top, left, bottom - top, right - left};
}

INLINE nmst_window window_common(nmst_window a, nmst_window b) {
    return window_between(MAX(a.first_row, b.first_row), MAX(a.first_column, b.first_column),
                          MIN(a.first_row + a.rows, b.first_row + b.rows),
                          MIN(a.first_column + a.columns, b.first_column + b.columns));
}

/* The least that holds both. */
INLINE nmst_window window_round(nmst_window a, nmst_window b) {
    if (window_is_empty(a) || window_is_empty(b)) {
        return window_is_empty(a) ? b : a;
    }
    return window_between(MIN(a.first_row, b.first_row), MIN(a.first_column, b.first_column),
                          MAX(a.first_row + a.rows, b.first_row + b.rows),
                          MAX(a.first_column + a.columns, b.first_column + b.columns));
}

INLINE bool window_holds(nmst_window outer, nmst_window inner) {
    nmst_window both = window_common(outer, inner);
    return both.rows == inner.rows && both.columns == inner.columns;
}

/* A square whose side is a power of two, and whose corner is a multiple of that. */
typedef struct {
    i64 row;
    i64 column;
    i64 side;
} square;

INLINE nmst_window square_within(square whole, nmst_window window) {
    return window_common((nmst_window){whole.row, whole.column, whole.side, whole.side}, window);
}

INLINE square square_quarter(square whole, int number) {
    i64 half = whole.side / 2;
    return (square){whole.row + number / 2 * half, whole.column + number % 2 * half, half};
}

#endif
