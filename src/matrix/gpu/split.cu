/* A float32 matrix on tensor cores, as D = |x|² + |y|² − 2x·y, from rows that support.cu has split into high and low
 * float16. It is an epilogue of gpu/product/loop.h, so each thread finishes and stores the entries that it holds.
 *
 * An entry that is small beside its rows' norms has lost digits to cancellation, and is listed as a doubt. Long rows
 * are multiplied in blocks, whose sums are carried in thread-private memory and added there, with rounding where tensor
 * cores would truncate. */
#include "matrix/gpu/entries.h"

#define KEEPS_TERMS 1
#define EPILOGUE_LOCAL_BYTES TURNING_BYTES
#include "gpu/product/loop.h"

#define HELD_COUNT (HELD_ROWS * HELD_COLUMNS)
#define STRIP_COLUMNS MIN(HELD_COLUMNS, 32) /* all in one tile */
#define SECTOR_BYTES 32

struct epilogue {
    matrix_arguments matrix;
    const float *all_norms;
    u32 *marks;
    u8 *out;
    float4 *carried;
    float *scratch; /* this warp's: 8 rows of TURNED_COLUMNS */
    u32 first_row;
    float norms[HELD_ROWS];
};

/* Undoes position_of_column in support.cu. */
INLINE u32 own_column(u32 j) {
    return held_column(0) / 8 * 8 + j / 4 * 16 + thread_number() % 4 * 4 + j % 4;
}

INLINE void epilogue_begin(epilogue *self, u32 first_row) {
    self->first_row = first_row;
    UNROLL
    for (u32 i = 0; i < HELD_ROWS; i++) {
        self->norms[i] = self->all_norms[first_row + held_row(i)];
    }
}

INLINE float4 four_at(const float *values) {
    return make_float4(values[0], values[1], values[2], values[3]);
}

INLINE void carry_sums(epilogue *self, held_sums *sums, u32 block) {
    if (block > 0) {
        UNROLL
        for (u32 i = 0; i < HELD_COUNT; i += 4) {
            float4 before = self->carried[i / 4];
            float *four = sums->at[i / HELD_COLUMNS] + i % HELD_COLUMNS;
            four[0] += before.x;
            four[1] += before.y;
            four[2] += before.z;
            four[3] += before.w;
        }
    }
    if (block + 1 < self->matrix.product.blocks) {
        UNROLL
        for (u32 i = 0; i < HELD_COUNT; i += 4) {
            self->carried[i / 4] = four_at(sums->at[i / HELD_COLUMNS] + i % HELD_COLUMNS);
        }
    }
}

/* Turns a strip's sums into squared distances. */
INLINE void expand_strip(epilogue *self, held_sums *sums, product_part part, u32 first) {
    float fraction = (float)self->matrix.doubt_fraction;
    float floor = (float)self->matrix.doubt_floor;
    u32 doubts[HELD_ROWS] = {0};
    UNROLL
    for (u32 j = first; j < first + STRIP_COLUMNS; j++) {
        float norm = sums->terms[j];
        UNROLL
        for (u32 i = 0; i < HELD_ROWS; i++) {
            float both = self->norms[i] + norm;
            sums->at[i][j] = fma(-2.0F, sums->at[i][j], both);
            doubts[i] |= sums->at[i][j] <= fma(fraction, both, floor) ? 1U << (j - first) : 0;
        }
    }
    UNROLL
    for (u32 i = 0; i < HELD_ROWS; i++) {
        u32 row = self->first_row + held_row(i);
        u32 bits = doubts[i];
        u16 *slot = bits ? add_doubts(self->matrix, self->marks, row, part.first_column + own_column(first),
                                      (u32)count_ones(bits))
                         : NULL;
        for (; slot && bits; bits &= bits - 1) {
            *slot++ = doubt_of(row, own_column(first + lowest_bit(bits)));
        }
    }
}

INLINE void finish_all(const epilogue *self, held_sums *sums, int form) {
    UNROLL
    for (u32 i = 0; i < HELD_COUNT; i++) {
        float *sum = sums->at[i / HELD_COLUMNS] + i % HELD_COLUMNS;
        *sum = finish_narrow(self->matrix, form, *sum);
    }
}

/* Writing part of a 32-byte sector is slow. So where a row's four threads would not fill one, the warp transposes its
 * eight rows through shared memory, and writes each with coalesced stores. */
INLINE void write_turned(const epilogue *self, const float *values, row_span own, u32 first_column) {
    u32 lane = thread_number() % WARP_SIZE;
    UNROLL
    for (u32 first = 0; first < HELD_COLUMNS; first += TURNED_COLUMNS / 4) {
        warp_sync();
        UNROLL
        for (u32 j = 0; j < TURNED_COLUMNS / 4; j += 4) {
            u32 position = lane / 4 * TURNED_COLUMNS + ((4 * j + lane % 4 * 4) ^ lane / 4 % 2 * 16);
            *(float4 *)(self->scratch + position) = four_at(values + first + j);
        }
        warp_sync();
        u32 column = first_column + own_column(first) - lane % 4 * 4 + lane;
        _Pragma("unroll 4") for (u32 row = 0; row < 8; row++) {
            row_span span = {(u8 *)__shfl_sync(~0U, (size_t)own.start, 4 * row), __shfl_sync(~0U, own.first, 4 * row),
                             __shfl_sync(~0U, own.end, 4 * row)};
            UNROLL
            for (u32 offset = 0; offset < TURNED_COLUMNS; offset += WARP_SIZE) {
                float value = self->scratch[row * TURNED_COLUMNS + offset + (lane ^ row % 2 * 16)];
                if (span_holds(span, column + offset)) {
                    store_streaming((float *)span_at(self->matrix, span, column + offset), value);
                }
            }
        }
    }
}

INLINE void write_row(const epilogue *self, const float *values, u32 row, u32 first_column) {
    row_span span = span_of_row(self->matrix, self->out, row);
    bool is_whole = self->matrix.out.column_stride == sizeof(float) && span.first <= first_column &&
                    first_column + RIGHT_ROWS <= span.end;
    if (!__all_sync(~0U, is_whole && (size_t)span.start % SECTOR_BYTES == 0)) {
        write_turned(self, values, span, first_column);
        return;
    }
    float *start = (float *)span.start + first_column + own_column(0);
    UNROLL
    for (u32 j = 0; j < HELD_COLUMNS; j += 4) {
        store_streaming((float4 *)(start + 4 * j), four_at(values + j));
    }
}

INLINE void epilogue_take(epilogue *self, held_sums *sums, product_part part) {
    carry_sums(self, sums, part.block);
    if (part.block + 1 < self->matrix.product.blocks) {
        return;
    }
    UNROLL
    for (u32 first = 0; first < HELD_COLUMNS; first += STRIP_COLUMNS) {
        expand_strip(self, sums, part, first);
    }
    if (self->matrix.form == FORM_PLAIN) {
        finish_all(self, sums, FORM_PLAIN);
    } else if (self->matrix.form == FORM_RBF) {
        finish_all(self, sums, FORM_RBF);
    } else {
        finish_all(self, sums, FORM_SQUARED);
    }
    UNROLL
    for (u32 i = 0; i < HELD_ROWS; i++) {
        write_row(self, sums->at[i], self->first_row + held_row(i), part.first_column);
    }
}

INLINE void epilogue_end(epilogue *, u32) {
}

PRODUCT_KERNEL
multiply_rows(matrix_arguments matrix, const half_chunk *RESTRICT x, const half_chunk *RESTRICT y,
              const float *RESTRICT x_norms, const float *RESTRICT y_norms, u32 *marks, u8 *RESTRICT out) {
    PRODUCT_WORKSPACE(shared);
    LOCAL __align__(16) float scratch[GROUP_SIZE / WARP_SIZE][8 * TURNED_COLUMNS];
    static_assert(sizeof scratch == EPILOGUE_LOCAL_BYTES, "the ring must leave this room");
    product_operands operands = {x, y, y_norms};
    /* An offset that the compiler cannot know to be 0 keeps this out of the registers. */
    float4 carried[HELD_COUNT / 4 + 1];
    epilogue results = {matrix,
                        x_norms,
                        marks,
                        out,
                        carried + (matrix.product.blocks == 0),
                        scratch[thread_number() % GROUP_SIZE / WARP_SIZE]};
    run_product(matrix.product, operands, &shared, &results);
}
