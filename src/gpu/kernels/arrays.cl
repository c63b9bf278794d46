/* Passes over a caller's array, of any type and strides. Threads stride over the elements in row-major order. */
#include "gpu/kernels/prelude.h"

#define LOADS_IN_FLIGHT 4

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
