/* Centres rows, rounds them to a short type, and measures what the rounding dropped: see cpu/product/packing.h. */
#ifndef CPU_PRODUCT_PACK_H
#define CPU_PRODUCT_PACK_H

#include "cpu/product/packing.h"
#include "cpu/product/tile.h"

/* These keep every product, term and score far from float32's overflow, and from its slow subnormal numbers. */
#define LARGEST_NORM 0x1p80F
#define LEAST_STEP 0x1p-40F
#define LEAST_VALUE 0x1p-60F

typedef struct {
    float step;
    float term;
} row_header;

INLINE bool is_aimed(const packing *self, tile_side side) {
    return self->bound.length > 0 && side == SIDE_ROWS;
}

INLINE void centre_row(const packing *self, row_view row, const double *own_scale, tile_side side,
                       float *restrict values) {
    const double *centre = self->centre;
    double scale = self->bound.scale;
    double own = own_scale ? *own_scale : 1;
    if (is_aimed(self, side)) {
        for (i64 axis = 0; axis < self->d; axis++) {
            values[axis] = (float)(row_value(row, axis) * own);
        }
    } else if (own_scale) {
        for (i64 axis = 0; axis < self->d; axis++) {
            values[axis] = (float)((row_value(row, axis) * own - centre[axis]) * scale);
        }
    } else {
        for (i64 axis = 0; axis < self->d; axis++) {
            values[axis] = (float)((row_value(row, axis) - centre[axis]) * scale);
        }
    }
}

INLINE row_header header_of(const packing *self, tile_side side, float step, double norm, double residual) {
    if (is_aimed(self, side)) {
        float shortening = inner_shortening(self->bound, residual);
        return (row_header){step * shortening, shortening};
    }
    return (row_header){step, self->bound.length > 0 ? inner_term(self->bound, norm, residual)
                                                     : filter_term(self->bound, norm, residual)};
}

typedef struct {
    float largest;   /* in magnitude */
    float norm;      /* squared */
    float half_norm; /* the largest squared norm of the values that feed one 16-bit sum of PRODUCT_INT8 */
} row_extent;

INLINE row_extent extent_of(const float *values, i64 d) {
    row_extent found = {0};
    float_vec largest = {0};
    for (i64 first = 0; first < d; first += 4 * (i64)SEGMENT_WORDS) {
        float_vec squares = {0};
        for (i64 axis = first; axis < MIN(d, first + 4 * (i64)SEGMENT_WORDS); axis += FLOAT_LANES) {
            float_vec some = floats_load(values + axis);
            squares = floats_multiply_add(some, some, squares);
            largest = floats_max(largest, (float_vec)((int_vec)some & INT32_MAX));
        }
        four_floats sums = floats_fold(squares);
        float low = sums[0] + sums[1];
        float high = sums[2] + sums[3];
        found.norm += low + high;
        found.half_norm = MAX(found.half_norm, MAX(low, high));
    }
    i32 magnitudes[FLOAT_LANES];
    i32 most = 0;
    floats_store(magnitudes, largest);
    for (int lane = 0; lane < FLOAT_LANES; lane++) {
        most = MAX(most, magnitudes[lane]);
    }
    found.largest = float_of_bits((u32)most);
    return found;
}

INLINE row_header round_to_floats(const packing *self, tile_side side, float *values) {
    for (i64 axis = 0; axis < self->d; axis++) {
        values[axis] = fabsf(values[axis]) < LEAST_VALUE ? 0 : values[axis];
    }
    vec squares = vec_splat(0);
    for (i64 axis = 0; axis < self->d; axis += LANES) {
        squares += vec_widen(values + axis) * vec_widen(values + axis);
    }
    double norm = 0;
    for (int lane = 0; lane < LANES; lane++) {
        norm += squares[lane];
    }
    return header_of(self, side, 1, norm, self->d * (double)LEAST_VALUE * LEAST_VALUE);
}

#if HAS_INTEGER_PRODUCTS

/* By Cauchy-Schwarz, a dot product fits its accumulator if each row's norm is below the square root of that type's
 * range: 46,340 for int32, and 181 for int16. The margins are for rounding. PRODUCT_INT8 also needs a sum of two biased
 * products, 2·180·90, to fit in int16. */
#define INT16_LARGEST 32000
#define INT16_NORM 46000
#define INT8_LARGEST 90
#define INT8_HALF_NORM 176
#define INT8_DOT_LARGEST 127

typedef u16 half_vec __attribute__((vector_size(sizeof(vec))));

/* Adding this makes a tile's rows unsigned, for the int8 instructions that need it. */
INLINE int bias_of(product_kind kind) {
    return kind == PRODUCT_INT8 ? INT8_LARGEST : INT8_DOT_LARGEST;
}

INLINE float step_of(row_extent extent, product_kind kind) {
    if (kind == PRODUCT_INT8_DOT) {
        return extent.largest / INT8_DOT_LARGEST;
    }
    if (kind == PRODUCT_INT8) {
        return MAX(extent.largest / INT8_LARGEST, sqrtf(extent.half_norm) / INT8_HALF_NORM);
    }
    return MAX(extent.largest / INT16_LARGEST, sqrtf(extent.norm) / INT16_NORM);
}

INLINE row_header round_to_integers(const packing *self, tile_side side, const float *values, row_extent extent,
                                    i32 *whole) {
    float step = MAX(step_of(extent, self->kind), LEAST_STEP);
    float inverse = 1 / step;
    float_vec residuals = {0};
    int_vec squares = {0};
    for (i64 axis = 0; axis < self->d; axis += FLOAT_LANES) {
        float_vec some = floats_load(values + axis);
        int_vec rounded = floats_round(some * inverse);
        float_vec dropped = floats_multiply_add(__builtin_convertvector(rounded, float_vec), floats_splat(-step), some);
        residuals = floats_multiply_add(dropped, dropped, residuals);
        squares += rounded * rounded;
        floats_store(whole + axis, (float_vec)rounded);
    }
    i32 norm = 0;
    for (int lane = 0; lane < FLOAT_LANES; lane++) {
        norm += squares[lane];
    }
    return header_of(self, side, step, (double)step * step * norm, floats_total(residuals));
}

INLINE void narrow_integers(const packing *self, const i32 *restrict whole, tile_side side, void *restrict words) {
    i64 count = packing_padded(self->d);
    if (product_values_per_word(self->kind) == 2) {
        for (i64 axis = 0; axis < count; axis++) {
            ELEMENT(i16, (u8 *)words + 2 * axis) = (i16)whole[axis];
        }
        return;
    }
    int bias = HAS_UNSIGNED_ROWS && side == SIDE_ROWS ? bias_of(self->kind) : 0;
    for (i64 axis = 0; axis < count; axis++) {
        ((u8 *)words)[axis] = (u8)(whole[axis] + bias);
    }
}

/* Sets each accumulator's first value to minus what the rows' bias will add to it. */
INLINE void cancel_bias(const packing *self, word *panel, product_kind kind) {
    const word biases[TILE_ROWS] = {{.bits = (u32)bias_of(kind) * 0x01010101}};
    i64 length = kind == PRODUCT_INT8 ? SEGMENT_WORDS : self->depth;
    for (i64 first = 0; first < self->depth; first += length) {
        for (i64 lane = 0; lane < TILE_COLUMNS; lane += FLOAT_LANES) {
            float_vec sums = {0};
            for (i64 j = first; j < MIN(first + length, self->depth); j++) {
                float_vec some = floats_load(panel + (self->first_value + j) * TILE_COLUMNS + lane);
                sums = words_multiply_add(biases, 0, some, sums, kind);
            }
            sums = kind == PRODUCT_INT8 ? (float_vec)(-(half_vec)sums) : (float_vec)(-(int_vec)sums);
            floats_store(panel + (WORD_STARTS + first / length) * TILE_COLUMNS + lane, sums);
        }
    }
}

#endif

/* Packs one row into a zeroed panel, in which the row's words are `width` apart. */
INLINE void pack_row(const packing *self, row_view row, const double *own_scale, tile_side side, word *packed,
                     i64 width, float *values) {
    i64 padded = packing_padded(self->d);
    if (row.wide) {
        centre_row(self, (row_view){row.values, true}, own_scale, side, values);
    } else {
        centre_row(self, (row_view){row.values, false}, own_scale, side, values);
    }
    row_extent extent = extent_of(values, self->d);
    bool fits = extent.norm <= LARGEST_NORM;
    /* Invalid rows have a norm that does not fit, except that scaling can bring an invalid float64 into range. */
    if (own_scale ? isnan(*own_scale) : (row.wide || !fits) && !row_is_valid(row, self->d)) {
        packed[WORD_TERM * width].real = NAN;
        return;
    }
    if (!fits) {
        packed[WORD_TERM * width].real = -LARGEST_FLOAT;
        return;
    }
    row_header header = {0};
    const u8 *words = (const u8 *)values;
    if (self->kind == PRODUCT_FLOAT32) {
        header = round_to_floats(self, side, values);
    }
#if HAS_INTEGER_PRODUCTS
    if (self->kind != PRODUCT_FLOAT32) {
        i32 *whole = (i32 *)(values + padded);
        header = round_to_integers(self, side, values, extent, whole);
        narrow_integers(self, whole, side, whole + padded);
        words = (const u8 *)(whole + padded);
    }
#else
    (void)side;
    (void)padded;
#endif
    packed[WORD_STEP * width].real = header.step;
    packed[WORD_TERM * width].real = header.term;
    word *to = packed + self->first_value * width;
    for (i64 j = 0, depth = self->depth; j < depth; j++) {
        memcpy(to + j * width, words + j * (i64)sizeof(word), sizeof(word));
    }
}

/* The scratch holds a row three times: as float32, as int32 and as float64. The int8 or int16 values then overwrite the
 * float64 ones. */
static void pack(const packing *self, const nmst_array *rows, const double *scales, tile_side side, word *panels,
                 void *scratch) {
    i64 width = side == SIDE_ROWS ? TILE_ROWS : TILE_COLUMNS;
    float *values = memset(scratch, 0, (size_t)packing_scratch_bytes(self->d));
    double *spare = (double *)(values + 2 * packing_padded(self->d));
    for (i64 first = 0; first < rows->rows; first += width) {
        word *panel = memset(panels + first * self->row_words, 0, (size_t)(width * self->row_words) * sizeof(word));
        for (i64 i = 0; i < width; i++) {
            if (first + i < rows->rows) {
                pack_row(self, row_at(rows, first + i, spare), scales ? scales + first + i : NULL, side, panel + i,
                         width, values);
            } else {
                panel[WORD_TERM * width + i].real = NAN;
            }
        }
#if HAS_INTEGER_PRODUCTS
        if (HAS_UNSIGNED_ROWS && side == SIDE_COLUMNS && product_values_per_word(self->kind) == 4) {
            cancel_bias(self, panel, self->kind);
        }
#endif
    }
}

#endif
