/* The pinned memory has two halves. While the device copies one, the host's threads fill or empty the other. */
#include "gpu/transfer.h"

#include <string.h>

enum {
    MOST_HALF_BYTES = 16 << 20,
    PAGE_BYTES = 4096
};

/* Pinned memory may count against the device's own, so a small device gets less. */
static i64 half_bytes(const gpu_queue *self) {
    return MIN(MOST_HALF_BYTES, (1 + (self->device->facts.memory >> 20)) * PAGE_BYTES);
}

static u8 *pinned_half(gpu_queue *self, i64 chunk) {
    driver_queue *queue = queue_own(self);
    if (queue && !queue->pinned) {
        self->status = self->device->driver->pin(self->device->facts.context, queue->handle, 2 * half_bytes(self),
                                                 &queue->pin_handle, &queue->pinned);
    }
    return queue && self->status == NMST_OK ? queue->pinned + chunk % 2 * half_bytes(self) : NULL;
}

static gpu_view view_of(const nmst_array *array) {
    return (gpu_view){array->data, array_layout(array)};
}

static gpu_view borrow(gpu_queue *self, const nmst_array *array) {
    const gpu_device *target = self->device;
    if (self->status == NMST_OK) {
        self->status = target->driver->check_pointer(target->facts.context, array->data);
    }
    self->owner->has_device_arrays = true;
    return view_of(array);
}

gpu_view transfer_output(gpu_queue *self, const nmst_array *array) {
    if (array_size(array) == 0) {
        return (gpu_view){.layout.type = array->type}; /* a kernel may size its writes by it */
    }
    if (array->location != NMST_HOST) {
        return borrow(self, array);
    }
    nmst_array packed = array_packed(array, queue_allocate(self, array_bytes(array)), NMST_HOST);
    return view_of(&packed);
}

/* Copies elements [start, start + total) of a host array to the start of a buffer. */
static void upload(gpu_queue *self, const nmst_array *array, i64 start, i64 total, void *buffer) {
    const gpu_device *target = self->device;
    i64 size = element_size(array->type);
    i64 step = half_bytes(self) / size;
    queue_wait(self);
    for (i64 first = 0; first < total && pinned_half(self, 0); first += step) {
        i64 count = MIN(step, total - first);
        u8 *half = pinned_half(self, first / step);
        self->status = array_pack(self->owner, array, start + first, count, half);
        queue_wait(self);
        if (queue_admits(self, true)) {
            self->status =
                target->driver->upload(target->facts.context, self->stream, buffer, first * size, half, count * size);
        }
    }
}

gpu_view transfer_input(gpu_queue *self, const nmst_array *array) {
    gpu_view view = transfer_output(self, array);
    if (array->location == NMST_HOST && view.layout.present) {
        upload(self, array, 0, array_size(array), view.buffer);
    }
    return view;
}

/* On the host, just the wanted places travel, as one column. */
static gpu_view transfer_degrees(gpu_queue *self, const nmst_array *array, i64 first, i64 count) {
    if (array->location != NMST_HOST) {
        return transfer_input(self, array);
    }
    nmst_array column = nmst_host_array(NULL, array->type, count, 1);
    gpu_view view = transfer_output(self, &column);
    upload(self, array, first, count, view.buffer);
    return view;
}

gpu_source transfer_points(gpu_queue *self, const point_set *points, i64 first, i64 count) {
    pack_arguments pack = {.columns = 1, .count = (u32)count, .d = points->d};
    gpu_view values;
    gpu_view latitudes = {0};
    if (points->grid) {
        const nmst_grid *grid = points->grid;
        nmst_array words = nmst_host_array(grid->words, NMST_FLOAT64, grid->word_count, 1);
        nmst_array map = nmst_host_array(grid->map, NMST_INT32, grid->cell_count, 1);
        values = transfer_input(self, &words);
        latitudes = transfer_input(self, &map);
        pack.first = points->first_pixel + first;
        pack.grid = grid->layout;
    } else if (points->vectors) {
        nmst_array rows = nmst_host_array(points->vectors + 3 * first, NMST_FLOAT64, count, 3);
        values = transfer_input(self, &rows);
    } else if (points->are_places) {
        values = transfer_degrees(self, &points->array, first, count);
        latitudes = transfer_degrees(self, &points->latitudes, first, count);
        pack.first = points->array.location == NMST_HOST ? 0 : first;
        pack.columns = points->array.location == NMST_HOST ? 1 : points->array.columns;
    } else {
        nmst_array rows = array_rows(&points->array, first, count);
        values = transfer_input(self, &rows);
    }
    pack.source = values.layout;
    pack.latitudes = latitudes.layout;
    if (points_are_scaled(points)) {
        nmst_array rows = array_rows(&points->scales, first, count);
        gpu_view scales = transfer_input(self, &rows);
        pack.scales = scales.layout;
        return (gpu_source){values.buffer, scales.buffer, pack};
    }
    return (gpu_source){values.buffer, latitudes.buffer, pack};
}

void *transfer_starts(gpu_queue *self, const cloud_set *clouds) {
    return clouds->starts ? queue_upload(self, clouds->starts, (clouds->layout.count + 1) * (i64)sizeof(i64)) : NULL;
}

void transfer_deliver(gpu_queue *self, gpu_view view, const nmst_array *array) {
    transfer_deliver_from(self, view, 0, array);
}

void transfer_deliver_from(gpu_queue *self, gpu_view view, i64 start, const nmst_array *array) {
    if (array->location != NMST_HOST || !view.layout.present) {
        return;
    }
    const gpu_device *target = self->device;
    i64 size = element_size(array->type);
    i64 step = half_bytes(self) / size;
    for (i64 first = 0; first < array_size(array) + step && pinned_half(self, 0); first += step) {
        if (first < array_size(array)) {
            self->status =
                target->driver->download(target->facts.context, self->stream, view.buffer, (start + first) * size,
                                         pinned_half(self, first / step), MIN(step, array_size(array) - first) * size);
        }
        i64 arrived = first - step;
        if (arrived >= 0 && self->status == NMST_OK) {
            self->status = array_unpack(self->owner, array, arrived, MIN(step, array_size(array) - arrived),
                                        pinned_half(self, arrived / step));
        }
        queue_wait(self);
    }
}

gpu_report transfer_report_begin(gpu_queue *self, void *buffer, void *host, i64 bytes) {
    const gpu_device *target = self->device;
    gpu_report report = {NULL, host, bytes};
    if (bytes > half_bytes(self) || !pinned_half(self, 0)) {
        queue_read(self, buffer, host, bytes);
        return report;
    }
    void *marker = NULL;
    self->status = target->driver->download(target->facts.context, self->stream, buffer, 0, self->own.pinned, bytes);
    if (self->status == NMST_OK) {
        self->status = target->driver->mark(target->facts.context, self->stream, &marker);
    }
    report.marker = self->status == NMST_OK ? marker : NULL;
    return report;
}

void transfer_report_end(gpu_queue *self, gpu_report report) {
    if (report.marker) {
        queue_fail(self, self->device->driver->wait_for(self->device->facts.context, report.marker));
        memcpy(report.host, self->own.pinned, (size_t)report.bytes);
    }
    if (self->status != NMST_OK) {
        memset(report.host, 0, (size_t)report.bytes);
    }
}

i64 transfer_row_bytes(const nmst_array *array) {
    return array->location == NMST_HOST ? array->columns * element_size(array->type) : 0;
}

i64 transfer_point_bytes(const point_set *points) {
    if (points->grid || points->vectors) {
        return points->grid ? 0 : 3 * sizeof(double);
    }
    if (points->are_places && points->array.location == NMST_HOST) {
        return element_size(points->array.type) + element_size(points->latitudes.type);
    }
    return transfer_row_bytes(&points->array) + (points_are_scaled(points) ? transfer_row_bytes(&points->scales) : 0);
}
