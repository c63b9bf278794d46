#include "base/array.h"

#include <stdlib.h>
#include <string.h>

#include "base/pool.h"

_Static_assert((int)NMST_UINT64 == TYPE_UINT64 && (int)NMST_BOOL == TYPE_BOOL, "math/element.h follows nmst_type");

#define LARGEST_SPAN 0x1p56 /* bytes: beyond any address space, and far from overflow */

enum {
    COPY_STEP_BYTES = 256 << 10
};

nmst_array nmst_host_array(const void *data, nmst_type type, int64_t rows, int64_t columns) {
    i64 size = element_size(type);
    return (nmst_array){(void *)data, type, NMST_HOST, rows, columns, (i64)((u64)columns * (u64)size), size};
}

const char *array_type_name(nmst_type type) {
    static const char *const names[] = {"float32", "float64", "float16", "bfloat16", "bool",  "int8",  "uint8",
                                        "int16",   "uint16",  "int32",   "uint32",   "int64", "uint64"};
    return names[type - NMST_FLOAT32];
}

nmst_status array_check(const nmst_array *array, const char *name) {
    if (!array) {
        return FAIL(NMST_ERROR_VALUE, "%s is NULL", name);
    }
    if (array->type < NMST_FLOAT32 || array->type > NMST_UINT64) {
        return FAIL(NMST_ERROR_TYPE, "%s has the unknown type %d", name, (int)array->type);
    }
    double rows = (double)array->rows;
    double columns = (double)array->columns;
    double span = rows * fabs((double)array->row_stride) + columns * fabs((double)array->column_stride);
    if (rows < 0 || columns < 0 || rows * columns > LARGEST_SPAN || span > LARGEST_SPAN) {
        return FAIL(NMST_ERROR_VALUE, "%s has an impossible shape (%lld, %lld) or strides", name,
                    (long long)array->rows, (long long)array->columns);
    }
    if (array->location < NMST_HOST) {
        return FAIL(NMST_ERROR_VALUE, "%s has the unknown location %d", name, array->location);
    }
    if (!array->data && array_size(array) > 0) {
        return FAIL(NMST_ERROR_VALUE, "%s has no data", name);
    }
    u64 offsets = (uintptr_t)array->data | (u64)array->row_stride | (u64)array->column_stride;
    if (array->location != NMST_HOST && offsets % (u64)element_size(array->type)) {
        return FAIL(NMST_ERROR_VALUE, "%s is on a GPU, and is not aligned to its type", name);
    }
    return NMST_OK;
}

nmst_status array_check_shape(const nmst_array *array, const char *name, i64 rows, i64 columns) {
    TRY(array_check(array, name));
    if (array->rows != rows || array->columns != columns) {
        return FAIL(NMST_ERROR_VALUE, "%s must have shape (%lld, %lld), not (%lld, %lld)", name, (long long)rows,
                    (long long)columns, (long long)array->rows, (long long)array->columns);
    }
    return NMST_OK;
}

nmst_status array_check_index_type(const nmst_array *array, const char *name) {
    if (array->type != NMST_INT64 && array->type != NMST_INT32) {
        return FAIL(NMST_ERROR_TYPE, "%s must be int64 or int32, not %s", name, array_type_name(array->type));
    }
    return NMST_OK;
}

/* Whether two elements share a byte, as in a sliding window. Only lines that interleave enter the loop. */
static bool overlaps_itself(const nmst_array *array) {
    i64 size = element_size(array->type);
    i64 down = llabs(array->row_stride);
    i64 across = llabs(array->column_stride);
    if ((array->rows > 1 && down < size) || (array->columns > 1 && across < size)) {
        return true;
    }
    if (array->rows == 1 || array->columns == 1) {
        return false;
    }
    /* A line runs along the shorter stride. It is enough to test where each line starts against the first line. */
    i64 step = MIN(down, across);
    i64 pitch = MAX(down, across);
    i64 length = down < across ? array->rows : array->columns;
    i64 lines = down < across ? array->columns : array->rows;
    for (i64 line = 1; line < lines && line * pitch < (length - 1) * step + size; line++) {
        i64 past = line * pitch % step;
        if (past < size || step - past < size) {
            return true;
        }
    }
    return false;
}

nmst_status array_check_output(const nmst_array *array, const char *name, nmst_type type, nmst_type other_type,
                               i64 rows, i64 columns) {
    TRY(array_check_shape(array, name, rows, columns));
    if (array->type != type && array->type != other_type) {
        return FAIL(NMST_ERROR_TYPE, "%s must be %s%s%s, not %s", name, array_type_name(type),
                    type == other_type ? "" : " or ", type == other_type ? "" : array_type_name(other_type),
                    array_type_name(array->type));
    }
    if (array_size(array) > 0 && overlaps_itself(array)) {
        return FAIL(NMST_ERROR_VALUE, "%s has strides that make its elements overlap", name);
    }
    return NMST_OK;
}

nmst_array array_columns(const nmst_array *array, i64 first, i64 count) {
    nmst_array part = *array;
    part.data = array->data ? array_at(array, 0, first) : NULL;
    part.columns = count;
    return part;
}

nmst_array array_packed(const nmst_array *like, void *data, int location) {
    nmst_array packed = nmst_host_array(data, like->type, like->rows, like->columns);
    packed.location = location;
    return packed;
}

bool array_is_packed(const nmst_array *array) {
    i64 size = element_size(array->type);
    return (array->columns <= 1 || array->column_stride == size) &&
           (array->rows <= 1 || array->row_stride == array->columns * size);
}

/* Evenly spaced elements. */
typedef struct {
    u8 *at;
    i64 stride;
    i64 count;
} stretch;

/* The longest stretch that starts at element `first`, up to `most` elements. */
static stretch stretch_at(const nmst_array *array, i64 first, i64 most) {
    if (array->columns == 1) {
        return (stretch){array_at(array, first, 0), array->row_stride, most};
    }
    if (array->row_stride == array->columns * array->column_stride) {
        return (stretch){array_at(array, 0, first), array->column_stride, most};
    }
    i64 column = first % array->columns;
    return (stretch){array_at(array, first / array->columns, column), array->column_stride,
                     MIN(most, array->columns - column)};
}

INLINE void read_stretch(const u8 *at, i64 stride, i64 count, int type, double *restrict values) {
    for (i64 i = 0; i < count; i++) {
        values[i] = element_load(at + i * stride, type);
    }
}

/* As double_of_half, but with no branch, so that it vectorises. A subnormal half is read with the least normal
 * exponent, whose implied bit is then taken off. */
static void read_halves(const u8 *at, i64 count, double *restrict values) {
    for (i64 i = 0; i < count; i++) {
        u32 half = ELEMENT(u16, at + 2 * i);
        u32 is_subnormal = -(u32)((half & 0x7C00) == 0);
        u32 is_special = -(u32)((half & 0x7C00) == 0x7C00);
        u32 bits = ((half & 0x7FFF) << 13) + (112U << 23) + (is_special & 112U << 23) + (is_subnormal & 1U << 23);
        float magnitude = float_of_bits(bits) - float_of_bits(is_subnormal & 113U << 23);
        values[i] = float_of_bits(bits_of_float(magnitude) | (half & 0x8000) << 16);
    }
}

void array_read(const nmst_array *array, i64 first, i64 count, double *values) {
    for (i64 done = 0; done < count;) {
        stretch part = stretch_at(array, first + done, count - done);
        /* Constant types and strides let the common cases vectorise. */
        if (array->type == NMST_FLOAT32 && part.stride == sizeof(float)) {
            read_stretch(part.at, sizeof(float), part.count, TYPE_FLOAT32, values + done);
        } else if (array->type == NMST_FLOAT64 && part.stride == sizeof(double)) {
            read_stretch(part.at, sizeof(double), part.count, TYPE_FLOAT64, values + done);
        } else if (array->type == NMST_UINT8 && part.stride == 1) {
            read_stretch(part.at, 1, part.count, TYPE_UINT8, values + done);
        } else if (array->type == NMST_INT8 && part.stride == 1) {
            read_stretch(part.at, 1, part.count, TYPE_INT8, values + done);
        } else if (array->type == NMST_BFLOAT16 && part.stride == 2) {
            read_stretch(part.at, 2, part.count, TYPE_BFLOAT16, values + done);
        } else if (array->type == NMST_FLOAT16 && part.stride == 2) {
            read_halves(part.at, part.count, values + done);
        } else {
            read_stretch(part.at, part.stride, part.count, array->type, values + done);
        }
        done += part.count;
    }
}

typedef struct {
    const nmst_array *array;
    i64 first;
    u8 *packed;
    bool to_array;
} move;

INLINE void copy_spaced(u8 *to, i64 to_stride, const u8 *from, i64 from_stride, i64 count, int size) {
#pragma GCC unroll 8
    for (i64 i = 0; i < count; i++) {
        element_copy(to + i * to_stride, from + i * from_stride, size);
    }
}

void array_copy_line(u8 *to, i64 to_stride, const u8 *from, i64 from_stride, i64 count, int size) {
    if (to_stride == size && from_stride == size) {
        memcpy(to, from, (size_t)(count * size));
    } else if (size == sizeof(float)) {
        copy_spaced(to, to_stride, from, from_stride, count, sizeof(float));
    } else if (size == sizeof(double)) {
        copy_spaced(to, to_stride, from, from_stride, count, sizeof(double));
    } else {
        copy_spaced(to, to_stride, from, from_stride, count, size);
    }
}

static void move_elements(void *context, i64 first, i64 end, int worker) {
    (void)worker;
    const move *job = context;
    int size = element_size(job->array->type);
    while (first < end) {
        stretch part = stretch_at(job->array, job->first + first, end - first);
        u8 *packed = job->packed + first * size;
        if (job->to_array) {
            array_copy_line(part.at, part.stride, packed, size, part.count, size);
        } else {
            array_copy_line(packed, size, part.at, part.stride, part.count, size);
        }
        first += part.count;
    }
}

static nmst_status run_move(call *owner, move job, i64 count) {
    /* Waking a thread takes as long as copying a few steps. */
    int workers = (int)MIN(owner->threads, 1 + count * element_size(job.array->type) / COPY_STEP_BYTES / 4);
    return pool_run(owner, workers, count, COPY_STEP_BYTES / element_size(job.array->type), move_elements, &job);
}

nmst_status array_pack(call *owner, const nmst_array *array, i64 first, i64 count, void *packed) {
    return run_move(owner, (move){array, first, packed, false}, count);
}

nmst_status array_unpack(call *owner, const nmst_array *array, i64 first, i64 count, const void *packed) {
    return run_move(owner, (move){array, first, (u8 *)packed, true}, count);
}
