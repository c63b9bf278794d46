/* Marks the pairs of a row and a trial centre in which the trial may be within the row's gap, by the filter of
 * math/filter.h. It is an epilogue of gpu/product/loop.h, and each thread stores a bit for each score that it holds.
 *
 * Marks are laid out [tile of trials][row][bit]. A thread's bits lie together, so they are not in the order of the
 * columns: map_columns writes which column each one stands for. */
#include "gpu/product/loop.h"
#include "kmeans/gpu/arguments.h"

#define PART_COLUMNS (HELD_COLUMNS * COLUMN_THREADS)

#if HELD_COLUMNS == 8
typedef u8 held_marks;
#elif HELD_COLUMNS == 16
typedef u16 held_marks;
#else
typedef u64 held_marks;
#endif

struct epilogue {
    u32 rows;
    GLOBAL const float *all_thresholds;
    GLOBAL held_marks *marks;
    u32 first_row;
    float thresholds[HELD_ROWS];
};

INLINE void epilogue_begin(epilogue *self, u32 first_row) {
    self->first_row = first_row;
    UNROLL
    for (u32 i = 0; i < HELD_ROWS; i++) {
        self->thresholds[i] = self->all_thresholds[MIN(first_row + held_row(i), self->rows - 1)];
    }
}

INLINE void epilogue_take(epilogue *self, held_sums *sums, product_part part) {
    UNROLL
    for (u32 i = 0; i < HELD_ROWS; i++) {
        u32 halves[2] = {0, 0};
        UNROLL
        for (u32 j = 0; j < HELD_COLUMNS; j++) {
            if (sums->at[i][j] >= self->thresholds[i]) {
                halves[j / 32] |= 1U << j % 32;
            }
        }
        i64 line = marks_line(self->rows, part.first_column / RIGHT_ROWS, self->first_row + held_row(i));
        self->marks[(line * RIGHT_ROWS + part.first_column % RIGHT_ROWS) / HELD_COLUMNS + column_thread()] =
            (held_marks)((u64)halves[1] << 32 | halves[0]);
    }
}

INLINE void epilogue_end(epilogue *self, u32 slice) {
    (void)self;
    (void)slice;
}

PRODUCT_KERNEL
mark_pairs(seed_arguments seed, GLOBAL const half_chunk *RESTRICT rows, GLOBAL const half_chunk *RESTRICT trials,
           GLOBAL const term_chunk *RESTRICT terms, GLOBAL const float *RESTRICT thresholds,
           GLOBAL held_marks *RESTRICT marks) {
    PRODUCT_WORKSPACE(shared);
    product_operands operands = {rows, trials, terms};
    epilogue results = {seed.rows, thresholds, marks};
    run_product(seed.product, operands, &shared, &results);
}

/* One group, of which the threads that would hold the first row write. */
KERNEL(GROUP_SIZE) map_columns(seed_arguments seed, GLOBAL u8 *RESTRICT columns) {
    (void)seed;
    for (u32 first = 0; held_row(0) == 0 && first < RIGHT_ROWS; first += PART_COLUMNS) {
        for (u32 j = 0; j < HELD_COLUMNS; j++) {
            columns[first + column_thread() * HELD_COLUMNS + j] = (u8)(first + held_column(j));
        }
    }
}
