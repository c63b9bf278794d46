/* The passes of k-means over a caller's rows that need no state. */
#include "kmeans/gpu/state.h"

enum {
    GROUPS_PER_UNIT = 16,
    MOST_ROW_THREADS = 32
};

cluster_arguments gpu_cluster_arguments(gpu_view points, gpu_view weights, const nmst_array *rows) {
    return (cluster_arguments){.points = points.layout,
                               .weights = weights.layout,
                               .count = (u32)rows->rows,
                               .d = (i32)rows->columns,
                               .row_threads = (u32)MIN(1 << bit_length((u32)rows->columns - 1), MOST_ROW_THREADS)};
}

kernel_call gpu_cluster_strided(const gpu_queue *work, const char *program, const char *kernel, i64 items) {
    return per_item(program, kernel, MIN(items, (i64)work->device->facts.units * GROUPS_PER_UNIT * GROUP_SIZE));
}

nmst_status gpu_cluster_range(device *target, call *owner, const nmst_array *points, const nmst_array *weights,
                              exponent_range *range) {
    gpu_queue work;
    queue_open(&work, target, owner);
    void *extremes = queue_upload(&work, range, sizeof *range);
    i64 row_bytes = transfer_row_bytes(points) + transfer_row_bytes(weights);
    i64 step = row_bytes ? MIN(MAX(1, owner->memory / 2 / row_bytes), MOST_POINTS) : MOST_POINTS;
    for (i64 first = 0; first < points->rows; first += step) {
        nmst_array rows = array_rows(points, first, MIN(step, points->rows - first));
        nmst_array some_weights = weights->data ? array_rows(weights, first, rows.rows) : (nmst_array){0};
        gpu_view values = transfer_input(&work, &rows);
        gpu_view weight_view = transfer_input(&work, &some_weights);
        cluster_arguments arguments = gpu_cluster_arguments(values, weight_view, &rows);
        LAUNCH(&work, gpu_cluster_strided(&work, "kmeans_sums", "widen_range", rows.rows * arguments.row_threads),
               arguments, values.buffer, weight_view.buffer, extremes);
        queue_rewind(&work, 1);
    }
    queue_read(&work, extremes, range, sizeof *range);
    return queue_close(&work);
}

nmst_status gpu_cluster_gather(device *target, call *owner, const nmst_array *array, const i64 *rows, i64 count,
                               void *packed) {
    gpu_queue work;
    queue_open(&work, target, owner);
    nmst_array gathered = nmst_host_array(packed, array->type, count, array->columns);
    gpu_view source = transfer_input(&work, array);
    gpu_view view = transfer_output(&work, &gathered);
    void *list = queue_upload(&work, rows, count * (i64)sizeof *rows);
    cluster_arguments arguments = gpu_cluster_arguments(source, (gpu_view){0}, &gathered);
    LAUNCH(&work, per_item("kmeans_rows", "gather_rows", array_size(&gathered)), arguments, source.buffer, list,
           view.buffer);
    transfer_deliver(&work, view, &gathered);
    return queue_close(&work);
}
