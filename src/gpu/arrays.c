#include "gpu/arrays.h"

#include "base/memory.h"
#include "gpu/transfer.h"

enum {
    MOST_GROUPS = 1024
};

static i64 group_count(const nmst_array *array) {
    return MIN(divide_up(array_size(array), GROUP_SIZE), MOST_GROUPS);
}

static void launch_over(gpu_queue *work, const char *kernel, const nmst_array *array, void *result) {
    gpu_view source = transfer_input(work, array);
    array_arguments arguments = {source.layout, array->rows, array->columns};
    LAUNCH(work, per_group("arrays", kernel, group_count(array)), arguments, source.buffer, result);
}

static nmst_status gpu_survey(device *target, call *owner, const nmst_array *array, survey *found) {
    survey_result results[MOST_GROUPS];
    i64 bytes = group_count(array) * (i64)sizeof results[0];
    gpu_queue work;
    owner->has_device_arrays = true;
    queue_open(&work, target, owner);
    void *buffer = queue_allocate(&work, bytes);
    launch_over(&work, "survey_array", array, buffer);
    queue_read(&work, buffer, results, bytes);
    TRY(queue_close(&work));
    survey_result all = {array_size(array), 0};
    for (i64 i = 0; i < group_count(array); i++) {
        all.first_invalid = MIN(all.first_invalid, results[i].first_invalid);
        all.largest = MAX(all.largest, results[i].largest);
    }
    *found = (survey){all.first_invalid < array_size(array) ? all.first_invalid / array->columns : -1, all.largest};
    return NMST_OK;
}

static nmst_status gpu_allocate(device *target, call *owner, i64 bytes, void **data, void **handle) {
    gpu_block *block = *handle = memory_allocate(sizeof *block);
    if (!block) {
        return NMST_ERROR_MEMORY;
    }
    gpu_queue work;
    queue_open(&work, target, owner);
    *data = queue_allocate_lasting(&work, bytes, block);
    return queue_close(&work);
}

static void gpu_free(device *target, void *handle) {
    gpu_give_block((gpu_device *)target, *(gpu_block *)handle);
    memory_free(handle);
}

static nmst_status gpu_copy(device *target, call *owner, const nmst_array *from, const nmst_array *to) {
    gpu_queue work;
    queue_open(&work, target, owner);
    gpu_view packed = transfer_output(&work, to);
    launch_over(&work, "pack_array", from, packed.buffer);
    transfer_deliver(&work, packed, to);
    return queue_close(&work);
}

static nmst_status gpu_wrap(device *target, call *owner, const nmst_array *rows, const double *period,
                            const nmst_array *wrapped, bool *is_changed) {
    gpu_queue work;
    queue_open(&work, target, owner);
    nmst_array out = wrapped ? *wrapped : (nmst_array){0};
    gpu_view source = transfer_input(&work, rows);
    gpu_view result = transfer_output(&work, &out);
    void *periods = queue_upload(&work, period, rows->columns * (i64)sizeof(double));
    void *flag = queue_allocate(&work, sizeof(u32));
    queue_fill(&work, flag, 0, 1);
    array_arguments arguments = {source.layout, rows->rows, rows->columns};
    LAUNCH(&work, per_group("arrays", "wrap_array", group_count(rows)), arguments, source.buffer, periods, flag,
           result.buffer);
    u32 changed = 0;
    queue_read(&work, flag, &changed, sizeof changed);
    *is_changed = changed != 0;
    transfer_deliver(&work, result, &out);
    return queue_close(&work);
}

static nmst_status gpu_normalise(device *target, call *owner, const nmst_array *rows, normal_rows out,
                                 i64 *first_invalid) {
    gpu_queue work;
    queue_open(&work, target, owner);
    nmst_array wanted = out.array ? *out.array : (nmst_array){0};
    gpu_view source = transfer_input(&work, rows);
    gpu_view result = transfer_output(&work, &wanted);
    void *least = queue_allocate(&work, sizeof(u32));
    queue_fill(&work, least, NO_INDEX, 1);
    normal_arguments arguments = {{source.layout, rows->rows, rows->columns}, out.length};
    LAUNCH(&work, per_item("arrays", "normalise_rows", rows->rows * REFERENCE_SUMS), arguments, source.buffer, least,
           result.buffer);
    u32 row = NO_INDEX;
    queue_read(&work, least, &row, sizeof row);
    *first_invalid = row == NO_INDEX ? -1 : (i64)row;
    return queue_close(&work);
}

static nmst_status gpu_classify(device *target, call *owner, const nmst_array *rows, const row_class *table,
                                u16 *classes) {
    gpu_queue work;
    queue_open(&work, target, owner);
    nmst_array out = nmst_host_array(classes, NMST_UINT16, rows->rows, 1);
    gpu_view source = transfer_input(&work, rows);
    gpu_view result = transfer_output(&work, &out);
    void *known = queue_upload(&work, table, CLASS_SLOTS * sizeof *table);
    array_arguments arguments = {source.layout, rows->rows, rows->columns};
    LAUNCH(&work, per_item("arrays", "classify_rows", rows->rows * REFERENCE_SUMS), arguments, source.buffer, known,
           result.buffer);
    transfer_deliver(&work, result, &out);
    return queue_close(&work);
}

static nmst_status gpu_gather(device *target, call *owner, const nmst_array *rows, const u32 *list,
                              const nmst_array *to) {
    gpu_queue work;
    queue_open(&work, target, owner);
    gpu_view source = transfer_input(&work, rows);
    gpu_view packed = transfer_output(&work, to);
    void *listed = queue_upload(&work, list, to->rows * (i64)sizeof *list);
    array_arguments arguments = {source.layout, to->rows, to->columns};
    LAUNCH(&work, per_group("arrays", "gather_rows", group_count(to)), arguments, source.buffer, listed, packed.buffer);
    return queue_close(&work);
}

static nmst_status gpu_renumber(device *target, call *owner, const nmst_array *indices, const u32 *list, i64 length) {
    gpu_queue work;
    queue_open(&work, target, owner);
    launch_over(&work, "renumber_indices", indices, queue_upload(&work, list, length * (i64)sizeof *list));
    return queue_close(&work);
}

static i64 portion_count(i64 rows) {
    return MIN(divide_up(rows + 1, GROUP_SIZE), MOST_GROUPS);
}

void *gpu_sum_counts(gpu_queue *work, gpu_view counts, gpu_view offsets, i64 rows) {
    i64 groups = portion_count(rows);
    sum_arguments sum = {counts.layout, offsets.layout, rows, divide_up(rows, groups * GROUP_SIZE) * GROUP_SIZE,
                         MOST_POINTS};
    void *totals = queue_allocate(work, groups * (i64)sizeof(i64));
    LAUNCH(work, per_group("arrays", "total_portions", groups), sum, counts.buffer, totals);
    LAUNCH(work, per_group("arrays", "write_offsets", groups), sum, counts.buffer, totals, offsets.buffer);
    return totals;
}

static nmst_status gpu_accumulate(device *target, call *owner, const nmst_array *counts, const nmst_array *offsets,
                                  i64 *total) {
    i64 totals[MOST_GROUPS];
    i64 groups = portion_count(counts->rows);
    gpu_queue work;
    queue_open(&work, target, owner);
    gpu_view from = transfer_input(&work, counts);
    gpu_view to = transfer_output(&work, offsets);
    queue_read(&work, gpu_sum_counts(&work, from, to, counts->rows), totals, groups * (i64)sizeof totals[0]);
    *total = 0;
    for (i64 i = 0; i < groups && *total >= 0; i++) {
        *total = totals[i] < 0 ? -1 : *total + totals[i];
    }
    transfer_deliver(&work, to, offsets);
    return queue_close(&work);
}

/* A driver may list a device that then gives no context, no memory or no kernels. */
static nmst_status gpu_check(device *target) {
    gpu_device *self = (gpu_device *)target;
    TRY(gpu_start(self));
    if (!self->is_checked) {
        gpu_block block;
        void *kernel = NULL;
        TRY(gpu_take_block(self, NULL, 1, &block));
        gpu_give_block(self, block);
        TRY(gpu_find_kernel(self, "arrays", "survey_array", &kernel));
        self->is_checked = true;
    }
    return NMST_OK;
}

const array_engine gpu_arrays = {.check = gpu_check,
                                 .free_memory = gpu_free_memory,
                                 .is_captured = gpu_is_captured,
                                 .allocate = gpu_allocate,
                                 .free = gpu_free,
                                 .copy = gpu_copy,
                                 .survey = gpu_survey,
                                 .wrap = gpu_wrap,
                                 .normalise = gpu_normalise,
                                 .classify = gpu_classify,
                                 .gather = gpu_gather,
                                 .renumber = gpu_renumber,
                                 .accumulate = gpu_accumulate};
