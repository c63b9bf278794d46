/* Rows quantised to a short type, and packed into panels as in a GEMM. docs/bounds.md derives the limits and errors.
 *
 * A panel holds as many rows as one side of the register tile, interleaved in 32-bit words. A row's words are its
 * quantisation step, its filter term, the first value of each segment's accumulator, and then its values. A value
 * stands for itself times the step. */
#ifndef CPU_PRODUCT_PACKING_H
#define CPU_PRODUCT_PACKING_H

#include "base/settings.h"
#include "cpu/isa.h"
#include "cpu/row.h"
#include "cpu/simd/word.h"
#include "math/filter.h"
#include "math/metric.h"

enum {
    WORD_STEP,
    WORD_TERM, /* NaN for a row that never passes, and the lowest float32 for one that always does */
    WORD_STARTS
};

enum {
    MOST_TILE_ROWS = 12,
    MOST_TILE_COLUMNS = 32,
    SEGMENT_WORDS = 32 /* PRODUCT_INT8 widens its 16-bit sums after this many. Other kinds have one segment. */
};

/* Queries are a tile's rows, and points its columns. */
typedef enum {
    SIDE_ROWS,
    SIDE_COLUMNS
} tile_side;

typedef struct {
    product_kind kind;
    int d;
    i64 depth;       /* words of values */
    i64 first_value; /* the position of a row's first word of values */
    i64 row_words;
    filter_bound bound;
    const double *centre;
} packing;

/* The test of a panel's queries as points, for the points as queries. */
typedef struct {
    float terms[MOST_TILE_ROWS]; /* infinite for a row that never passes */
    const float *thresholds;     /* one for each column of the panels */
} sift_return;

/* What one instruction set supplies. */
typedef struct {
    int tile_rows;
    int tile_columns;
    bool has_pairs; /* see cpu/simd/words_generic.h */
    bool has_dots;  /* compiled in; an x86 processor may still lack them */
    /* Packs all the rows, and fills the last panel with rows that never pass. `scales` is NULL, or has one for each
     * row, which comes before the centring. The queries of an inner product have only that. */
    void (*pack)(const packing *self, const nmst_array *rows, const double *scales, tile_side side, word *panels,
                 void *scratch);
    /* Scores one panel of queries against the panels of points from `first` to `end`. Stops at the first panel in which
     * a score reaches its query's threshold, and returns its number, with a bit in passed[query] for each such point.
     * Returns `end` if there is none. */
    i64 (*sift)(const packing *self, const word *rows, const float *thresholds, const word *columns, i64 first, i64 end,
                u32 *passed);
    /* The same, but a pair passes by either test. */
    i64 (*sift_both)(const packing *self, const word *rows, const float *thresholds, const sift_return *back,
                     const word *columns, i64 first, i64 end, u32 *passed);
    /* The reference distance. */
    double (*measure)(row_view x, row_view y, int d);
    double (*measure_inner)(row_view x, row_view y, int d);
} filter_kernels;

ISA_DECLARE(filter_kernels, product);
const filter_kernels *packing_kernels(isa_level isa);

/* Whether a value of NEARMOST_FILTER is one of the CPU's products. */
INLINE bool packing_is_named(filter_kind wanted) {
    return wanted == FILTER_FLOAT32 || wanted == FILTER_INT16 || wanted == FILTER_INT8;
}

/* `wanted` must satisfy packing_is_named. Call packing_fit before using the result. */
nmst_status packing_choose(const filter_kernels *kernels, filter_kind wanted, int d, packing *chosen);

/* The integer type if these kernels have it, and else float32. */
filter_kind packing_offered(const filter_kernels *kernels, filter_kind wanted);

/* Whether both the code and the processor have the DOT kinds. */
bool packing_runs_dots(const filter_kernels *kernels);

/* As NEARMOST_FILTER would name it. */
const char *packing_name(const packing *self);

/* Chooses the centre and scale from a sample of the rows. `centre` is room for one row, and outlives the packing. */
void packing_fit(packing *self, const nmst_array *rows, metric_kind metric, double *centre);

/* The same, from a packing of another kind. */
void packing_share(packing *self, const packing *fitted);

/* The first word of a row, in panels of `width` rows. Its others follow every `width` words. */
INLINE word *packing_row(const packing *self, word *panels, i64 width, i64 row) {
    return panels + row / width * width * self->row_words + row % width;
}

INLINE float *packing_term(const packing *self, word *panels, i64 width, i64 row) {
    return &packing_row(self, panels, width, row)[WORD_TERM * width].real;
}

/* A row padded to whole vectors of any type. */
INLINE i64 packing_padded(int d) {
    return divide_up(d, 64) * 64;
}

INLINE i64 packing_scratch_bytes(int d) {
    return packing_padded(d) * (i64)(sizeof(double) + sizeof(float) + sizeof(i32));
}

INLINE int product_values_per_word(product_kind kind) {
    if (kind == PRODUCT_FLOAT32) {
        return 1;
    }
    return kind == PRODUCT_INT16 || kind == PRODUCT_INT16_DOT ? 2 : 4;
}

#endif
