#include "device/owned.h"

#include "device/devices.h"

nmst_status owned_allocate(owned_array *self, call *owner, int location, nmst_type type, i64 rows, i64 columns) {
    self->array = nmst_host_array(NULL, type, rows, columns);
    self->array.location = location;
    TRY(device_at(location, &self->home));
    return self->home->arrays->allocate(self->home, owner, array_bytes(&self->array), &self->array.data, &self->handle);
}

nmst_status owned_copy(owned_array *self, call *owner, int location, nmst_array *rows) {
    TRY(owned_allocate(self, owner, location, rows->type, rows->rows, rows->columns));
    TRY(device_copy(owner, rows, &self->array));
    *rows = self->array;
    return NMST_OK;
}

nmst_status owned_units(owned_array *self, call *owner, const nmst_array *rows) {
    i64 first_invalid = -1;
    TRY(owned_allocate(self, owner, rows->location, NMST_FLOAT64, rows->rows, rows->columns));
    return self->home->arrays->normalise(self->home, owner, rows, (normal_rows){&self->array, 1}, &first_invalid);
}

void owned_free(owned_array *self) {
    if (self->handle) {
        self->home->arrays->free(self->home, self->handle);
    }
    *self = (owned_array){0};
}
