/* Thread-block swizzling. Groups take a grid of tiles column by column within a band of rows, so that neighbouring
 * groups find both operands in the L2 cache. */
#ifndef GPU_PRODUCT_BANDS_H
#define GPU_PRODUCT_BANDS_H

#include "gpu/prelude.h"

typedef struct {
    u32 row;
    u32 column;
} grid_position;

INLINE grid_position banded_position(u32 number, u32 rows, u32 columns, u32 band_rows) {
    u32 band = number / (band_rows * columns) * band_rows;
    u32 within = number - band * columns;
    u32 height = MIN(band_rows, rows - band);
    u32 column = within / height;
    grid_position position = {band + within - column * height, column};
    return position;
}

#endif
