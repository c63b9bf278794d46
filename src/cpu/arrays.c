#include "cpu/arrays.h"

#include <string.h>

#include "base/atomic.h"
#include "base/memory.h"
#include "base/pool.h"
#include "math/reference.h"

enum {
    BLOCK_VALUES = 1024,
    STEP_VALUES = 1 << 17
};

typedef struct {
    const nmst_array *array;
    _Atomic i64 first_invalid; /* element, negated */
    _Atomic i64 largest;       /* the high half of its bits */
} survey_job;

static nmst_status cpu_allocate(device *target, call *owner, i64 bytes, void **data, void **handle) {
    (void)target;
    (void)owner;
    *data = *handle = memory_allocate(bytes);
    return *data ? NMST_OK : NMST_ERROR_MEMORY;
}

static void cpu_free(device *target, void *handle) {
    (void)target;
    memory_free(handle);
}

static nmst_status cpu_copy(device *target, call *owner, const nmst_array *from, const nmst_array *to) {
    (void)target;
    if (array_is_packed(to) || array_size(to) == 0) {
        return array_pack(owner, from, 0, array_size(from), to->data);
    }
    for (i64 row = 0; row < from->rows; row++) {
        array_copy_line(array_at(to, row, 0), to->column_stride, array_at(from, row, 0), from->column_stride,
                        from->columns, element_size(from->type));
    }
    return NMST_OK;
}

/* Grows with the magnitude, is highest for NaN, and compares as an integer, which vectorises. */
static i32 magnitude_bits(double value) {
    return (i32)(bits_of_double(value) >> 32) & INT32_MAX;
}

/* Returns the first invalid element, or INT64_MAX. */
INLINE i64 survey_elements(const nmst_array *array, i64 first, i64 end, i64 *largest_bits) {
    double values[BLOCK_VALUES];
    i64 first_invalid = INT64_MAX;
    i32 largest = 0;
    for (; first < end; first += BLOCK_VALUES) {
        i64 count = MIN(BLOCK_VALUES, end - first);
        array_read(array, first, count, values);
        i32 block_largest = 0;
        for (i64 i = 0; i < count; i++) {
            block_largest = MAX(block_largest, magnitude_bits(values[i]));
        }
        if (block_largest < magnitude_bits(LARGEST_COORDINATE)) {
            largest = MAX(largest, block_largest);
            continue;
        }
        for (i64 i = 0; i < count; i++) {
            if (coordinate_is_valid(values[i])) {
                largest = MAX(largest, magnitude_bits(values[i]));
            } else {
                first_invalid = MIN(first_invalid, first + i);
            }
        }
    }
    *largest_bits = largest;
    return first_invalid;
}

static void survey_task(void *context, i64 first, i64 end, int worker) {
    (void)worker;
    survey_job *job = context;
    i64 largest = 0;
    atomic_raise(&job->first_invalid, -survey_elements(job->array, first, end, &largest));
    atomic_raise(&job->largest, largest);
}

static nmst_status cpu_survey(device *target, call *owner, const nmst_array *array, survey *found) {
    (void)target;
    i64 first_invalid = 0;
    i64 largest = 0;
    if (array_size(array) <= BLOCK_VALUES) {
        first_invalid = survey_elements(array, 0, array_size(array), &largest);
    } else {
        survey_job job = {array, -INT64_MAX, 0};
        TRY(pool_run(owner, owner->threads, array_size(array), STEP_VALUES, survey_task, &job));
        first_invalid = -job.first_invalid;
        largest = job.largest;
    }
    found->first_invalid_row = first_invalid == INT64_MAX ? -1 : first_invalid / array->columns;
    found->largest = double_of_bits((u64)largest << 32);
    return NMST_OK;
}

typedef struct {
    const nmst_array *rows;
    const double *period;
    double *wrapped;
    atomic_bool is_changed;
} wrap_job;

static void wrap_task(void *context, i64 first, i64 end, int worker) {
    (void)worker;
    wrap_job *job = context;
    i64 axis = first % job->rows->columns;
    bool is_changed = false;
    for (; first < end; first += BLOCK_VALUES) {
        double block[BLOCK_VALUES];
        double *values = job->wrapped ? job->wrapped + first : block;
        i64 count = MIN(BLOCK_VALUES, end - first);
        array_read(job->rows, first, count, values);
        for (i64 i = 0; i < count; i++) {
            if (coordinate_is_valid(values[i])) {
                double wrapped = reference_wrap(values[i], job->period[axis]);
                is_changed |= wrapped != values[i];
                values[i] = wrapped;
            }
            axis = axis + 1 < job->rows->columns ? axis + 1 : 0;
        }
    }
    if (is_changed) {
        job->is_changed = true;
    }
}

static nmst_status cpu_wrap(device *target, call *owner, const nmst_array *rows, const double *period,
                            const nmst_array *wrapped, bool *is_changed) {
    (void)target;
    wrap_job job = {rows, period, wrapped ? wrapped->data : NULL, false};
    TRY(pool_run(owner, owner->threads, array_size(rows), STEP_VALUES, wrap_task, &job));
    *is_changed = job.is_changed;
    return NMST_OK;
}

typedef struct {
    const nmst_array *rows;
    normal_rows out;
    double *scratch;           /* a row for each worker */
    _Atomic i64 first_invalid; /* negated */
} normal_job;

static void normalise_task(void *context, i64 first, i64 end, int worker) {
    normal_job *job = context;
    i64 d = job->rows->columns;
    double *out = job->out.array ? job->out.array->data : NULL;
    for (i64 row = first; row < end; row++) {
        double *values = out && job->out.length ? out + row * d : job->scratch + worker * memory_lines(d);
        array_read(job->rows, row * d, d, values);
        double scale = point_scale(values, (int)d);
        if (isnan(scale)) {
            atomic_raise(&job->first_invalid, -row);
        }
        for (i64 axis = 0; job->out.length && axis < d; axis++) {
            values[axis] = values[axis] * scale * job->out.length;
        }
        if (out && !job->out.length) {
            out[row] = scale;
        }
    }
}

static nmst_status cpu_normalise(device *target, call *owner, const nmst_array *rows, normal_rows out,
                                 i64 *first_invalid) {
    (void)target;
    i64 step = divide_up(STEP_VALUES, rows->columns);
    int workers = (int)MAX(1, MIN(owner->threads, MIN(rows->rows / step, STEP_VALUES / rows->columns)));
    normal_job job = {rows, out, memory_allocate(workers * memory_lines(rows->columns) * (i64)sizeof(double)),
                      -INT64_MAX};
    TRY(job.scratch ? NMST_OK : NMST_ERROR_MEMORY);
    nmst_status status = pool_run(owner, workers, rows->rows, step, normalise_task, &job);
    memory_free(job.scratch);
    *first_invalid = job.first_invalid == -INT64_MAX ? -1 : -job.first_invalid;
    return status;
}

typedef struct {
    const nmst_array *rows;
    const row_class *table;
    u16 *classes;
} class_job;

static bool rows_are_equal(const nmst_array *rows, i64 row, i64 other) {
    i64 size = element_size(rows->type);
    i64 run = rows->column_stride == size ? rows->columns : 1;
    bool are_equal = true;
    for (i64 axis = 0; axis < rows->columns && are_equal; axis += run) {
        are_equal = memcmp(array_at(rows, row, axis), array_at(rows, other, axis), (size_t)(run * size)) == 0;
    }
    return are_equal;
}

static void classify_task(void *context, i64 first, i64 end, int worker) {
    (void)worker;
    const class_job *job = context;
    for (i64 row = first; row < end; row++) {
        u32 slot = class_slot(job->table, row_hash(job->rows, row));
        bool is_equal = job->table[slot].hash && rows_are_equal(job->rows, row, job->table[slot].row);
        job->classes[row] = (u16)(is_equal ? slot : NO_CLASS);
    }
}

static nmst_status cpu_classify(device *target, call *owner, const nmst_array *rows, const row_class *table,
                                u16 *classes) {
    (void)target;
    return pool_run(owner, owner->threads, rows->rows, divide_up(STEP_VALUES, rows->columns), classify_task,
                    &(class_job){rows, table, classes});
}

typedef struct {
    const nmst_array *array;
    const u32 *list;
    const nmst_array *to;
} list_job;

static void gather_task(void *context, i64 first, i64 end, int worker) {
    (void)worker;
    const list_job *job = context;
    for (i64 row = first; row < end; row++) {
        array_copy_line(array_at(job->to, row, 0), job->to->column_stride, array_at(job->array, job->list[row], 0),
                        job->array->column_stride, job->to->columns, element_size(job->to->type));
    }
}

static nmst_status cpu_gather(device *target, call *owner, const nmst_array *rows, const u32 *list,
                              const nmst_array *to) {
    (void)target;
    return pool_run(owner, owner->threads, to->rows, divide_up(STEP_VALUES, to->columns), gather_task,
                    &(list_job){rows, list, to});
}

static void renumber_task(void *context, i64 first, i64 end, int worker) {
    (void)worker;
    const list_job *job = context;
    for (i64 row = first; row < end; row++) {
        for (i64 column = 0; column < job->array->columns; column++) {
            u8 *at = array_at(job->array, row, column);
            i64 index = element_load_index(at, job->array->type);
            element_store_index(at, job->array->type, index < 0 ? NO_INDEX : job->list[index]);
        }
    }
}

static nmst_status cpu_renumber(device *target, call *owner, const nmst_array *indices, const u32 *list, i64 length) {
    (void)target;
    (void)length;
    return pool_run(owner, owner->threads, indices->rows, divide_up(STEP_VALUES, indices->columns), renumber_task,
                    &(list_job){indices, list, NULL});
}

static nmst_status cpu_accumulate(device *target, call *owner, const nmst_array *counts, const nmst_array *offsets,
                                  i64 *total) {
    (void)target;
    i64 sum = 0;
    element_store_count(offsets->data, offsets->type, 0);
    for (i64 row = 0; row < counts->rows && sum >= 0 && !call_stops_at(owner, row); row++) {
        i64 count = array_index(counts, row);
        sum = count >= 0 && count <= MOST_POINTS ? sum + count : -1;
        element_store_count(array_at(offsets, row + 1, 0), offsets->type, sum);
    }
    *total = sum;
    return call_status(owner);
}

const array_engine cpu_arrays = {.allocate = cpu_allocate,
                                 .free = cpu_free,
                                 .copy = cpu_copy,
                                 .survey = cpu_survey,
                                 .wrap = cpu_wrap,
                                 .normalise = cpu_normalise,
                                 .classify = cpu_classify,
                                 .gather = cpu_gather,
                                 .renumber = cpu_renumber,
                                 .accumulate = cpu_accumulate};
