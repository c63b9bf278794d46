/* Passes over a caller's array, of any type and strides: validating, packing, wrapping, scaling, gathering and prefix
 * sums. Most are grid-stride loops over the elements in row-major order. In a prefix sum, each group takes a
 * contiguous portion of the rows. */
#include "gpu/measure.h"
#include "math/row_class.h"

#define LOADS_IN_FLIGHT 8

INLINE i64 element_offset(array_arguments array, i64 element) {
    return layout_element(array.source, array.columns, element);
}

INLINE survey_result survey_thread(array_arguments array, GLOBAL const u8 *source, int type) {
    i64 size = array.rows * array.columns;
    i64 stride = (i64)group_count() * GROUP_SIZE;
    survey_result own = {size, 0};
    for (i64 first = item_number(); first < size; first += LOADS_IN_FLIGHT * stride) {
        double values[LOADS_IN_FLIGHT];
        UNROLL
        for (int i = 0; i < LOADS_IN_FLIGHT; i++) {
            values[i] = element_load(source + element_offset(array, MIN(first + i * stride, size - 1)), type);
        }
        UNROLL
        for (int i = 0; i < LOADS_IN_FLIGHT; i++) {
            if (coordinate_is_valid(values[i])) {
                own.largest = MAX(own.largest, fabs(values[i]));
            } else {
                own.first_invalid = MIN(own.first_invalid, MIN(first + i * stride, size - 1));
            }
        }
    }
    return own;
}

/* Each group reports the first invalid element and the largest valid magnitude that it saw. */
KERNEL(GROUP_SIZE)
survey_array(array_arguments array, GLOBAL const u8 *RESTRICT source, GLOBAL survey_result *results) {
    LOCAL survey_result shared[GROUP_SIZE];
    u32 thread = thread_number();
    shared[thread] = array.source.type == TYPE_FLOAT32 ? survey_thread(array, source, TYPE_FLOAT32)
                                                       : survey_thread(array, source, array.source.type);
    for (u32 step = GROUP_SIZE / 2; step > 0; step /= 2) {
        group_sync();
        if (thread < step) {
            shared[thread].first_invalid = MIN(shared[thread].first_invalid, shared[thread + step].first_invalid);
            shared[thread].largest = MAX(shared[thread].largest, shared[thread + step].largest);
        }
    }
    if (thread == 0) {
        results[group_number()] = shared[0];
    }
}

KERNEL(GROUP_SIZE) pack_array(array_arguments array, GLOBAL const u8 *RESTRICT source, GLOBAL u8 *RESTRICT packed) {
    int size = element_size(array.source.type);
    for (i64 i = item_number(); i < array.rows * array.columns; i += (i64)group_count() * GROUP_SIZE) {
        element_copy(packed + i * size, source + element_offset(array, i), size);
    }
}

/* `wrapped` may be NULL. */
KERNEL(GROUP_SIZE)
wrap_array(array_arguments array, GLOBAL const u8 *source, GLOBAL const double *periods, GLOBAL u32 *is_changed,
           GLOBAL double *wrapped) {
    bool changes = false;
    for (i64 i = item_number(); i < array.rows * array.columns; i += (i64)group_count() * GROUP_SIZE) {
        double x = element_load(source + element_offset(array, i), array.source.type);
        double inside = coordinate_is_valid(x) ? reference_wrap(x, periods[i % array.columns]) : x;
        changes |= coordinate_is_valid(x) && inside != x;
        if (wrapped) {
            wrapped[i] = inside;
        }
    }
    if (changes) {
        atomic_or(is_changed, 1U);
    }
}

/* One of the reference's accumulators of a row's norm, or NaN if it meets an invalid value. */
INLINE double norm_sum(array_arguments array, GLOBAL const u8 *row, int type) {
    double sum = 0;
    for (i64 first = thread_number() % REFERENCE_SUMS; first < array.columns;
         first += (i64)LOADS_IN_FLIGHT * REFERENCE_SUMS) {
        double values[LOADS_IN_FLIGHT];
        UNROLL
        for (i64 i = 0; i < LOADS_IN_FLIGHT; i++) {
            values[i] = element_load(
                row + layout_offset(array.source, 0, MIN(first + i * REFERENCE_SUMS, array.columns - 1)), type);
        }
        UNROLL
        for (i64 i = 0; i < LOADS_IN_FLIGHT; i++) {
            double x = first + i * REFERENCE_SUMS < array.columns ? values[i] : 0;
            sum = coordinate_is_valid(x) ? reference_add(sum, x, 0) : NAN;
        }
    }
    return sum;
}

/* REFERENCE_SUMS threads take a row. `out` may be NULL. */
KERNEL(GROUP_SIZE)
normalise_rows(normal_arguments normal, GLOBAL const u8 *RESTRICT source, GLOBAL u32 *first_invalid,
               GLOBAL double *RESTRICT out) {
    LOCAL double sums[GROUP_SIZE];
    array_arguments array = normal.array;
    i64 row = item_number() / REFERENCE_SUMS;
    u32 lane = thread_number() % REFERENCE_SUMS;
    source += layout_offset(array.source, MIN(row, array.rows - 1), 0);
    sums[thread_number()] = array.source.type == TYPE_FLOAT32 ? norm_sum(array, source, TYPE_FLOAT32)
                                                              : norm_sum(array, source, array.source.type);
    group_sync();
    if (row >= array.rows || (lane > 0 && normal.length == 0)) {
        return;
    }
    double scale = metric_scale(measure_total(sums - lane));
    if (isnan(scale)) {
        atomic_min(first_invalid, (u32)MIN(row, (i64)NO_INDEX - 1));
    }
    for (i64 axis = lane; normal.length != 0 && axis < array.columns; axis += REFERENCE_SUMS) {
        double x = element_load(source + layout_offset(array.source, 0, axis), array.source.type);
        out[row * array.columns + axis] = x * scale * normal.length;
    }
    if (out && normal.length == 0) {
        out[row] = scale;
    }
}

INLINE double value_at(array_arguments array, GLOBAL const u8 *source, i64 row, i64 axis) {
    GLOBAL const u8 *at = source + layout_offset(array.source, row, axis);
    return array.source.type == TYPE_FLOAT32 ? element_load(at, TYPE_FLOAT32) : element_load(at, array.source.type);
}

/* REFERENCE_SUMS threads take a row. */
KERNEL(GROUP_SIZE)
classify_rows(array_arguments array, GLOBAL const u8 *RESTRICT source, GLOBAL const row_class *RESTRICT table,
              GLOBAL u16 *RESTRICT classes) {
    LOCAL u64 sums[GROUP_SIZE];
    LOCAL u32 differences[GROUP_SIZE];
    i64 row = MIN(item_number() / REFERENCE_SUMS, array.rows - 1);
    u32 lane = thread_number() % REFERENCE_SUMS;
    u64 hash = 0;
    for (i64 axis = lane; axis < array.columns; axis += REFERENCE_SUMS) {
        hash += class_term(value_at(array, source, row, axis), axis);
    }
    sums[thread_number()] = hash;
    group_sync();
    for (u32 other = 1; other < REFERENCE_SUMS; other++) {
        hash += sums[thread_number() ^ other];
    }
    u32 slot = class_slot(table, hash | 1);
    row_class known = table[slot];
    u32 differs = !known.hash;
    for (i64 axis = lane; known.hash && axis < array.columns; axis += REFERENCE_SUMS) {
        differs |= value_at(array, source, row, axis) != value_at(array, source, known.row, axis);
    }
    differences[thread_number()] = differs;
    group_sync();
    if (lane == 0 && item_number() / REFERENCE_SUMS < array.rows) {
        for (u32 other = 1; other < REFERENCE_SUMS; other++) {
            differs |= differences[thread_number() + other];
        }
        classes[row] = (u16)(differs ? NO_CLASS : slot);
    }
}

KERNEL(GROUP_SIZE)
gather_rows(array_arguments array, GLOBAL const u8 *RESTRICT source, GLOBAL const u32 *RESTRICT list,
            GLOBAL u8 *RESTRICT packed) {
    int size = element_size(array.source.type);
    for (i64 i = item_number(); i < array.rows * array.columns; i += item_count()) {
        element_copy(packed + i * size,
                     source + layout_offset(array.source, list[i / array.columns], i % array.columns), size);
    }
}

KERNEL(GROUP_SIZE) renumber_indices(array_arguments array, GLOBAL u8 *indices, GLOBAL const u32 *RESTRICT list) {
    for (i64 i = item_number(); i < array.rows * array.columns; i += item_count()) {
        GLOBAL u8 *at = indices + element_offset(array, i);
        i64 index = element_load_index(at, array.source.type);
        element_store_index(at, array.source.type, index < 0 ? NO_INDEX : list[index]);
    }
}

/* An inclusive prefix sum over the group's threads (Hillis-Steele). */
INLINE i64 running_sum(i64 value, IN_LOCAL i64 *sums, i64 *total) {
    u32 thread = thread_number();
    for (u32 step = 1; step < GROUP_SIZE; step *= 2) {
        sums[thread] = value;
        group_sync();
        value += thread >= step ? sums[thread - step] : 0;
        group_sync();
    }
    sums[thread] = value;
    group_sync();
    *total = sums[GROUP_SIZE - 1];
    group_sync();
    return value;
}

INLINE i64 count_at(sum_arguments sum, GLOBAL const u8 *counts, i64 row) {
    return row < sum.rows ? element_load_index(counts + layout_offset(sum.counts, row, 0), sum.counts.type) : 0;
}

/* Each group totals its portion of the counts, or gives -1 for a bad one. A portion is a multiple of GROUP_SIZE. */
KERNEL(GROUP_SIZE) total_portions(sum_arguments sum, GLOBAL const u8 *RESTRICT counts, GLOBAL i64 *RESTRICT totals) {
    LOCAL i64 sums[GROUP_SIZE];
    i64 own = 0;
    i64 bad = 0;
    for (i64 done = 0; done < sum.portion; done += GROUP_SIZE) {
        i64 count = count_at(sum, counts, group_number() * sum.portion + done + thread_number());
        bool is_good = count >= 0 && count <= sum.most;
        own += is_good ? count : 0;
        bad += !is_good;
    }
    running_sum(own, sums, &own);
    running_sum(bad, sums, &bad);
    if (thread_number() == 0) {
        totals[group_number()] = bad ? -1 : own;
    }
}

/* A thread reads count i and writes offset i + 1, so the two may be one element. */
KERNEL(GROUP_SIZE)
write_offsets(sum_arguments sum, GLOBAL const u8 *counts, GLOBAL const i64 *RESTRICT totals, GLOBAL u8 *offsets) {
    LOCAL i64 sums[GROUP_SIZE];
    i64 before = 0;
    for (u32 other = thread_number(); other < group_number(); other += GROUP_SIZE) {
        before += totals[other];
    }
    running_sum(before, sums, &before);
    if (item_number() == 0) {
        element_store_count(offsets, sum.offsets.type, 0);
    }
    for (i64 done = 0; done < sum.portion; done += GROUP_SIZE) {
        i64 row = group_number() * sum.portion + done + thread_number();
        i64 total;
        i64 end = before + running_sum(count_at(sum, counts, row), sums, &total);
        if (row < sum.rows) {
            element_store_count(offsets + layout_offset(sum.offsets, row + 1, 0), sum.offsets.type, end);
        }
        before += total;
    }
}
