/* Array views: checking them, cutting them, and moving host elements. */
#ifndef BASE_ARRAY_H
#define BASE_ARRAY_H

#include "base/call.h"
#include "math/element.h"

/* Refuses a view that cannot describe real memory. `name` goes in the message. */
nmst_status array_check(const nmst_array *array, const char *name);

/* Also refuses another shape. */
nmst_status array_check_shape(const nmst_array *array, const char *name, i64 rows, i64 columns);

/* Also refuses a type that is neither of the two, and elements that share their memory. */
nmst_status array_check_output(const nmst_array *array, const char *name, nmst_type type, nmst_type other_type,
                               i64 rows, i64 columns);

/* Refuses any type but int64 and int32. */
nmst_status array_check_index_type(const nmst_array *array, const char *name);

const char *array_type_name(nmst_type type);

INLINE u8 *array_at(const nmst_array *array, i64 row, i64 column) {
    return (u8 *)array->data + row * array->row_stride + column * array->column_stride;
}

/* One element of a host array. */
INLINE double array_value(const nmst_array *array, i64 row, i64 column) {
    return element_load(array_at(array, row, column), array->type);
}

/* One row of a host column of int64 or int32. */
INLINE i64 array_index(const nmst_array *column, i64 row) {
    return element_load_index(array_at(column, row, 0), column->type);
}

INLINE i64 array_size(const nmst_array *array) {
    return array->rows * array->columns;
}

INLINE i64 array_bytes(const nmst_array *array) {
    return array_size(array) * element_size(array->type);
}

/* What must travel if a GPU is to read or write the array. */
INLINE double array_host_bytes(const nmst_array *array) {
    return array->location == NMST_HOST ? (double)array_bytes(array) : 0;
}

INLINE nmst_array array_rows(const nmst_array *array, i64 first, i64 count) {
    nmst_array part = *array;
    part.data = array->data ? array_at(array, first, 0) : NULL;
    part.rows = count;
    return part;
}

nmst_array array_columns(const nmst_array *array, i64 first, i64 count);

/* An array with no elements is not present. */
INLINE layout array_layout(const nmst_array *array) {
    return (layout){array->row_stride, array->column_stride, (i32)array->type, array_size(array) > 0};
}

/* A packed view of `data`, with the type and shape of `like`. */
nmst_array array_packed(const nmst_array *like, void *data, int location);

bool array_is_packed(const nmst_array *array);

/* Copies evenly spaced elements of `size` bytes. */
void array_copy_line(u8 *to, i64 to_stride, const u8 *from, i64 from_stride, i64 count, int size);

/* These three take elements [first, first + count) of a host array, counted in row-major order. */
void array_read(const nmst_array *array, i64 first, i64 count, double *values);
nmst_status array_pack(call *owner, const nmst_array *array, i64 first, i64 count, void *packed);
nmst_status array_unpack(call *owner, const nmst_array *array, i64 first, i64 count, const void *packed);

#endif
