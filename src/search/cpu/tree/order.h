/* Sorts points by the Morton code of math/curve.h, for building trees and for visiting queries coherently. */
#ifndef SEARCH_CPU_TREE_ORDER_H
#define SEARCH_CPU_TREE_ORDER_H

#include "base/points.h"

/* A record is d coordinates, float32 or float64, then a slot of the same size that starts with the row number. */
typedef struct {
    int d;
    bool wide;
} record_shape;

typedef struct {
    record_shape shape;
    i64 count;
    i64 valid; /* the valid rows come first, sorted; equal rows keep their order */
    u8 *records;
    u8 *spare;   /* as large as `records`; either may be read ORDER_PADDING bytes past its end */
    u16 *depths; /* the split depth before each valid record: see math/curve.h */
} ordering;

#define ORDER_PADDING 256
#define INVALID_ROW 0x80000000U /* marks a record's row number until the records are sorted */
#define LEAF_SIZE 32
#define QUERY_CELL 64 /* queries need only be near their predecessors */

typedef enum {
    ORDER_FOR_TREE,   /* of all the points, until at most LEAF_SIZE share a cell; the invalid ones may be lost */
    ORDER_FOR_QUERIES /* until at most QUERY_CELL do */
} order_use;

/* Calls function(arguments, shape) with a constant shape where that pays. */
#define WITH_SHAPE(shape, function, ...)                                                                               \
    ((shape).d == 3   ? WITH_WIDTH((shape).wide, 3, function, __VA_ARGS__)                                             \
     : (shape).d == 2 ? WITH_WIDTH((shape).wide, 2, function, __VA_ARGS__)                                             \
                      : WITH_WIDTH((shape).wide, (shape).d, function, __VA_ARGS__))
#define WITH_WIDTH(wide, d, function, ...)                                                                             \
    ((wide) ? function(__VA_ARGS__, (record_shape){d, true}) : function(__VA_ARGS__, (record_shape){d, false}))

INLINE i64 real_bytes(bool wide) {
    return wide ? sizeof(double) : sizeof(float);
}

INLINE double real_load(const u8 *values, i64 position, bool wide) {
    return wide ? ((const double *)values)[position] : ((const float *)values)[position];
}

INLINE void real_store(u8 *values, i64 position, bool wide, double value) {
    if (wide) {
        ((double *)values)[position] = value;
    } else {
        ((float *)values)[position] = (float)value;
    }
}

INLINE i64 record_bytes(record_shape shape) {
    return (shape.d + 1) * real_bytes(shape.wide);
}

INLINE u32 record_row(const u8 *record, record_shape shape) {
    return ELEMENT(u32, record + shape.d * real_bytes(shape.wide));
}

/* Orders points [first, first + count), numbering them from 0. Call order_free afterwards, whatever the status. */
nmst_status order_points(call *owner, int workers, const point_set *points, i64 first, i64 count, bool wide,
                         order_use use, ordering *order);
/* Makes room for `most` records, which order_listed may then fill any number of times. */
nmst_status order_allocate(ordering *order, record_shape shape, i64 most);
/* Orders some queries of plain rows, numbering them as `list` does. */
nmst_status order_listed(call *owner, int workers, const nmst_array *rows, const u32 *list, i64 count, ordering *order);
void order_free(ordering *order);

/* The temporaries of order_points. */
i64 order_row_bytes(record_shape shape);
i64 order_worker_bytes(record_shape shape);

#endif
